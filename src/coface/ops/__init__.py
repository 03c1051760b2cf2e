"""The arithmetic of every model. Each op has a plain PyTorch definition, and kernels."""

from coface.ops.attention import linear_attention, neighbour_attention
from coface.ops.backends import backend, kernels_for
from coface.ops.bits import Signs, pack_signs, sign_product
from coface.ops.blocks import segment_gram, segment_matmul
from coface.ops.classes import class_sums, class_update
from coface.ops.convert import as_edge_index, as_indices, as_operator
from coface.ops.dense import linear
from coface.ops.draws import new_seed
from coface.ops.fading import faded_shift
from coface.ops.messages import pair_messages, triple_messages
from coface.ops.pointwise import add_noise, dropout, graph_norm, layer_norm, residual_norm
from coface.ops.rowwise import Random, Take, rowwise
from coface.ops.segments import Segments
from coface.ops.shifts import check_signal, constant, shift
from coface.ops.sparse import Index, Operator, Product, Sparse, normalised, pattern

__all__ = [
    "Index",
    "Operator",
    "Product",
    "Random",
    "Segments",
    "Signs",
    "Sparse",
    "Take",
    "add_noise",
    "as_edge_index",
    "as_indices",
    "as_operator",
    "backend",
    "check_signal",
    "class_sums",
    "class_update",
    "constant",
    "dropout",
    "faded_shift",
    "graph_norm",
    "kernels_for",
    "layer_norm",
    "linear",
    "linear_attention",
    "neighbour_attention",
    "new_seed",
    "normalised",
    "pack_signs",
    "pair_messages",
    "pattern",
    "residual_norm",
    "rowwise",
    "segment_gram",
    "segment_matmul",
    "shift",
    "sign_product",
    "triple_messages",
]
