"""The arithmetic of every model. Each op has a plain PyTorch definition, and kernels."""

from importlib import import_module

from coface.ops.attention import linear_attention, neighbour_attention
from coface.ops.backends import GPUKernels, backend, kernels_for
from coface.ops.bits import Signs, pack_signs, sign_product
from coface.ops.blocks import segment_gram, segment_matmul
from coface.ops.classes import class_sums, class_update
from coface.ops.convert import as_edge_index, as_indices, as_operator
from coface.ops.dense import linear
from coface.ops.draws import new_seed
from coface.ops.fading import faded_shift
from coface.ops.links import gather, link_softmax, weighted_shift
from coface.ops.maxima import neighbour_max
from coface.ops.messages import pair_messages, triple_messages
from coface.ops.orthogonal import orthogonalised
from coface.ops.pair_scores import pair_scores
from coface.ops.pointwise import (
    add_noise,
    batch_moments,
    batch_norm,
    dropout,
    graph_norm,
    layer_norm,
    lerp,
    residual_norm,
    standardised,
)
from coface.ops.rowwise import Random, Take, rowwise
from coface.ops.segments import Segments
from coface.ops.shifts import check_signal, constant, shift
from coface.ops.smoothing import page_rank
from coface.ops.sparse import Index, Operator, Product, Sparse, normalised, pattern
from coface.ops.sparse_rows import Rows, SparseRows, codes, moved

__all__ = [
    "Index",
    "Operator",
    "Product",
    "Random",
    "Rows",
    "Segments",
    "Signs",
    "Sparse",
    "SparseRows",
    "Take",
    "add_noise",
    "as_edge_index",
    "as_indices",
    "as_operator",
    "backend",
    "batch_moments",
    "batch_norm",
    "check_signal",
    "class_sums",
    "class_update",
    "codes",
    "constant",
    "dropout",
    "faded_shift",
    "gather",
    "graph_norm",
    "kernels_for",
    "layer_norm",
    "lerp",
    "linear",
    "linear_attention",
    "link_softmax",
    "moved",
    "neighbour_attention",
    "neighbour_max",
    "new_seed",
    "normalised",
    "orthogonalised",
    "pack_signs",
    "page_rank",
    "pair_messages",
    "pair_scores",
    "pattern",
    "residual_norm",
    "rowwise",
    "segment_gram",
    "segment_matmul",
    "shift",
    "sign_product",
    "standardised",
    "triple_messages",
    "weighted_shift",
]


# Triton is slow to import, and may be absent.
GPUKernels.register = lambda: import_module("coface.ops.gpu")
GPUKernels.faults = lambda device: import_module("coface.ops.checkup").faults(device)
