"""A small case for each op, on which its kernels are held against its plain definition."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from coface.ops.attention import linear_attention, neighbour_attention
from coface.ops.backends import Backend, backend
from coface.ops.classes import class_sums, class_update
from coface.ops.dense import linear
from coface.ops.draws import drawing_from, new_seed
from coface.ops.fading import faded_shift
from coface.ops.links import gather, link_softmax, weighted_shift
from coface.ops.maxima import neighbour_max
from coface.ops.messages import pair_messages, triple_messages
from coface.ops.pair_scores import pair_scores
from coface.ops.pointwise import (
    add_noise,
    batch_moments,
    batch_norm,
    dropout,
    graph_norm,
    residual_norm,
)
from coface.ops.rowwise import Take, rowwise
from coface.ops.segments import Segments
from coface.ops.shifts import shift
from coface.ops.smoothing import page_rank
from coface.ops.sparse import Product, Sparse
from coface.ops.sparse_rows import SparseRows

#: A function of tensors, and the shapes of those tensors.
Case = tuple[Callable[..., Any], list[tuple[int, ...]]]
CELLS = 37
SEGMENTS = Segments(np.array([0, 0, 5, 5, 6, 30, CELLS, CELLS], np.int32))


def random_matrix(rows: int = CELLS, columns: int = CELLS, density: float = 0.15) -> Sparse:
    """Return a matrix with an empty row, and one that is longer than a vector."""
    random = np.random.default_rng([rows, columns])
    is_entry = random.random((rows, columns)) < density
    is_entry[0], is_entry[1] = False, True
    ptr, index = np.r_[0, is_entry.sum(1).cumsum()], is_entry.nonzero()[1]
    weights = random.normal(size=len(index))
    return Sparse(ptr.astype(np.int32), index.astype(np.int32), weights, columns)


def _long_row(columns: int, length: int = 5000) -> Sparse:
    """Return one row that is long enough for a kernel to cut it into pieces."""
    random = np.random.default_rng(0)
    index, weights = random.integers(columns, size=length, dtype="i4"), random.random(length)
    return Sparse(np.array([0, length], np.int32), index, weights / length, columns)


def random_product(*, hollow: bool) -> Product:
    """Return a square operator of two factors; if ``hollow``, without its diagonal."""
    outer, inner = random_matrix(CELLS, 11), random_matrix(11, CELLS)
    diagonal = (outer.to_dense() @ inner.to_dense()).diagonal().numpy().copy()
    return Product(outer, inner, diagonal if hollow else None)


@rowwise
def every_method(x: Any, y: Any, column: Any, vector: Any, number: Any) -> tuple[Any, Any]:
    """Use all that a `rowwise` formula may."""
    mixed = (x.tanh() * vector - y.asinh() / (2 + column.square())).clamp(-1.0, 1.5) * number
    positive = (1 - x.sigmoid() + y.abs().exp()).log() + (y.relu() + 1).sqrt() * (x > y)
    return (mixed.softmax(-1) + y.log_softmax(-1)) * 3, positive.mean(-1, keepdim=True).rsqrt()


def _update_classes(*tensors: Tensor) -> tuple[Tensor, Tensor]:
    arguments: Any = *tensors, SEGMENTS
    return class_update(*arguments)


def cases(w: int) -> dict[str, Case]:
    """Return each op's case, for signals of width ``w``."""
    n, square, tall = (CELLS, w), random_matrix(), random_matrix(CELLS, 11)
    full, hollow = random_product(hollow=False), random_product(hollow=True)
    index, diagonal = SEGMENTS.index, tall.to_dense().square().sum(0).numpy()
    laplacians = [Product(tall.T, tall, d, symmetric=True) for d in (None, diagonal)]
    within = Product(SEGMENTS.members.T, SEGMENTS.members, np.ones(CELLS))
    return {
        "shift": (lambda x: shift(x, tall), [(11, w)]),
        "shift_long_rows": (lambda x: shift(x, _long_row(11)), [(11, w)]),
        "shift_factored": (lambda x: shift(x, hollow) + shift(x, full), [n]),
        "shift_through_many": (lambda x: [shift(x, s) for s in laplacians], [(11, w)]),
        "page_rank": (lambda x: [page_rank(x, s, 0.8, 3) for s in (square, hollow)], [n]),
        "faded": (
            lambda x: [faded_shift(x, s, 0.7, new_seed()) for s in (square, full, hollow)],
            [n],
        ),
        "apart": (
            lambda x, s: add_noise(
                faded_shift(x, within, 0.7, new_seed(), SEGMENTS), s, None, SEGMENTS
            ),
            [n, (CELLS, 1)],
        ),
        "linear": (
            lambda x, y, weight, bias: linear([x, y], weight, bias, relu=True, outputs=3),
            [n, (CELLS, 3), (w + 3, 3 * w), (3 * w,)],
        ),
        "linear_onto_rows": (lambda x, weight, y: linear(x, weight, y), [n, (w, w), n]),
        "linear_attention": (
            lambda key, value: linear_attention(key.sigmoid(), value, SEGMENTS, 3),
            [(CELLS, 3 * w)] * 2,
        ),
        "neighbour_attention": (
            lambda z, s, t: neighbour_attention(z, 5 * s, t, square),
            [(CELLS, 18 * w), (CELLS, 18), (CELLS, 18)],
        ),
        "gather": (lambda x: gather(x, tall.columns), [(11, w)]),
        "link_softmax": (lambda s: link_softmax(5 * s, tall), [(len(tall.index), w)]),
        "pair_scores": (
            lambda source, target, vectors: pair_scores(source, target, vectors, tall),
            [(11, 3 * w), (CELLS, 3 * w), (3, w)],
        ),
        "weighted_shift": (
            lambda x, weights: weighted_shift(x, weights, tall),
            [(11, 3 * w), (len(tall.index), 3)],
        ),
        "maxima": (lambda x, y: [neighbour_max(x, tall), SEGMENTS.max(y.relu())], [(11, w), n]),
        "sparse_rows": (
            lambda values, x, weight, bias: linear(
                [SparseRows(tall, values), x], weight, bias, relu=True
            ),
            [(len(tall.index), 1), (CELLS, 3), (14, w), (w,)],
        ),
        "batch_norm": (
            lambda x, *rest: batch_norm(x, *batch_moments(x, SEGMENTS), *rest),
            [n, (w,), (w,)],
        ),
        "pair_messages": (lambda a, b: pair_messages(a, b, tall), [n, (11, w)]),
        "triple_messages": (lambda a, b, c: triple_messages(a, b, c, tall), [n, n, (11, w)]),
        "class_sums": (lambda x, b: class_sums(x, b, SEGMENTS), [(CELLS * 7, w), (CELLS, 7)]),
        "class_update": (
            _update_classes,
            [
                *((CELLS * 7, w), (CELLS * 7, w), (3, CELLS * 7), (len(SEGMENTS) * 7, w + 5)),
                *((CELLS, w + 5), (2 * w + 3, w + 5), (w + 5, w), (w,)),
            ],
        ),
        "residual_norm": (residual_norm, [n, n, (w,), (w,)]),
        "graph_norm": (lambda x, *rest: graph_norm(x, SEGMENTS, *rest), [n, (w,), (w,), (w,)]),
        "dropout": (lambda x: dropout(x, 0.3), [n]),
        "noise": (lambda x, s: add_noise(x, Take(s, index)), [n, (len(SEGMENTS), 1)]),
        "rowwise": (every_method, [n, n, (CELLS, 1), (w,), ()]),
    }


def outputs_and_gradients(case: Case, like: Tensor, kernels: Backend) -> list[Tensor]:
    """Run a case on numbers of the type and on the device of ``like``: the same in every call."""
    (function, shapes), random = case, torch.Generator().manual_seed(1)

    def draw(shape: tuple[int, ...]) -> Tensor:
        return torch.randn(shape, generator=random).to(like)

    inputs = [draw(shape).requires_grad_() for shape in shapes]
    with backend(kernels), drawing_from(random):
        outputs = function(*inputs)
        outputs = [outputs] if isinstance(outputs, Tensor) else list(outputs)
        return [*outputs, *torch.autograd.grad(outputs, inputs, [draw(y.shape) for y in outputs])]
