"""Fuse a PyTorch formula that treats each row on its own into one pass over memory."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from coface.ops import draws
from coface.ops._compiler import partial_sums, parts_for, summed
from coface.ops._compiler.fusion import WIDEST, Fusion, Slot, constant_fusion, fusion
from coface.ops.backends import Function, Op, check_alike, first_order
from coface.ops.sparse import Index


@dataclass
class Take:
    """The rows ``x[index]``, as an argument of a fused formula, which never copies them."""

    x: Tensor
    index: Index


class Random(NamedTuple):
    """One random draw per entry, as an argument of a fused formula, which never stores them."""

    distribution: Literal["uniform", "normal"]
    seed: Tensor


Argument = Tensor | Take | Random | float


def rowwise(formula: Callable[..., Any]) -> Callable[..., Any]:
    """Compile ``formula``, and its gradient, into one kernel each.

    The formula is ordinary PyTorch, and is the op's plain definition. It may use arithmetic,
    ``<`` and ``>``, the methods abs, asinh, clamp, detach, exp, log, relu, rsqrt, sigmoid, sqrt,
    square and tanh, and along the last axis sum, mean, softmax and log_softmax.

    Each argument is a ``[rows, width]`` or ``[rows, 1]`` tensor, a ``[width]`` tensor or a number
    shared by all rows, a `Take` or a `Random`. The first is a tensor or a `Take`, and has the
    full shape. The result is a ``[rows, width]`` or ``[rows, 1]`` tensor, or a tuple of them.

    The formula follows any outer variable that it reads, and compiles again for each new value.
    A number that changes often is better passed as an argument.

    Examples
    --------
    >>> @rowwise
    ... def unit_rows(x):
    ...     return x * x.square().sum(-1, keepdim=True).rsqrt()
    >>> unit_rows(torch.tensor([[3.0, 4.0]]))
    tensor([[0.6000, 0.8000]])
    """

    @functools.wraps(formula)
    def fused(*args: Argument) -> Any:
        first: Any = args[0]
        like = first.x if isinstance(first, Take) else first
        rows = len(first.index) if isinstance(first, Take) else like.shape[0]
        return evaluate(like, formula, rows, args)

    return fused


@Op
def evaluate(like: Tensor, formula: Callable[..., Any], rows: int, args: tuple[Any, ...]) -> Any:
    """Apply a formula to ``rows`` rows, as wide as those of ``like``."""

    def dense(arg: Argument) -> Tensor | float:
        if isinstance(arg, Take):
            return arg.x.index_select(0, arg.index.on(like.device))
        if isinstance(arg, Random):
            row, column = (torch.arange(n, device=like.device) for n in (rows, like.shape[1]))
            first, second = arg.seed.to(like.device)
            word = draws.bits(first, second, row[:, None], column)
            return getattr(draws, arg.distribution)(word, like.dtype)
        return arg

    return formula(*map(dense, args))


_OWN, _SHARED, _TAKEN = (
    (Slot(source, False), Slot(source, True)) for source in ("own", "shared", "taken")
)


@functools.lru_cache
def _slots(rows: int, width: int) -> dict[tuple[int, ...], Slot]:
    """Return how a tensor of each shape that fits is read."""
    return {(rows, 1): _OWN[0], (1,): _SHARED[0], (rows, width): _OWN[1], (width,): _SHARED[1]}


def describe(
    like: Tensor, formula: Callable[..., Any], rows: int, args: tuple[Any, ...]
) -> tuple[Fusion, list[Tensor], list[Any]]:
    """Check the arguments. Return how kernels read them, their tensors, and each `Take`'s index."""
    width, dtype, slots, tensors, indices = like.shape[1], like.dtype, [], [], []
    by_shape = _slots(rows, width)
    for x in args:
        if isinstance(x, Random):
            slots.append(Slot(x.distribution, True))
            tensors.append(x.seed)
            continue
        if isinstance(x, Take):
            index, x = x.index, x.x
            indices.append(index.array)
            fits = len(index) == rows and x.shape in ((index.bound, width), (index.bound, 1))
            slot = _TAKEN[x.shape[1] == width] if fits else None
        else:
            x = like.new_full((1,), x) if isinstance(x, (int, float)) else x if x.ndim else x[None]
            slot = by_shape.get(x.shape)
        if slot is None:
            raise ValueError(f"Expected {rows} rows of width {width}, got {tuple(x.shape)}.")
        if x.dtype is not dtype:
            check_alike(like, x)
        slots.append(slot)
        tensors.append(x)
    # Tracing takes as long as a small kernel, and our own formulas read nothing that changes.
    is_ours = formula.__module__.startswith("coface.")
    return (constant_fusion if is_ours else fusion)(formula, tuple(slots)), tensors, indices


class _Fused(Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Fusion, list[Any], int, int], *tensors: Tensor) -> Any:
        # No tensor outside those saved: the backward pass then frees each as soon as it can.
        fused, indices, rows, width = ctx.call = call
        ctx.save_for_backward(*tensors)
        outputs = [tensors[0].new_empty(rows, width if wide else 1) for wide in fused.wide]
        fused.run(parts_for(rows * width), None, rows, width, *tensors, *indices, *outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    @staticmethod
    @first_order
    def backward(ctx: Any, *incoming: Tensor) -> Any:
        (fused, indices, rows, width), tensors = ctx.call, ctx.saved_tensors
        wanted, parts = ctx.needs_input_grad[1:], parts_for(rows * width)
        if fused.passes_gradient and not any(wanted[1:]):
            return None, incoming[0], *[None] * len(wanted[1:])
        needed = [(n, fused.slots[n].source, tensors[n]) for n, w in enumerate(wanted) if w]
        # Each thread sums into its own copy of a taken array; the copies must stay small.
        if parts > 1 and any(s == "taken" and parts * len(x) > 4 * rows for _, s, x in needed):
            parts = 1
        found: list[Any] = [
            x.new_empty(*x.shape) if s == "own" else partial_sums(parts, x.shape, x)
            for _, s, x in needed
        ]
        fused.run(parts, wanted, rows, width, *tensors, *indices, *incoming, *found)
        results: list[Tensor | None] = [None] * len(wanted)
        for (n, source, _), gradient in zip(needed, found, strict=True):
            results[n] = gradient if source == "own" else summed(gradient)
        return None, *results


@evaluate.kernel("numba")
def _(like: Tensor, formula: Callable[..., Any], rows: int, args: tuple[Any, ...]) -> Any:
    fused, tensors, indices = describe(like, formula, rows, args)
    width = like.shape[1]
    if fused.whole_rows and width > WIDEST:  # Such rows are efficient in plain PyTorch.
        return evaluate.plain(like, formula, rows, args)
    return _Fused.apply((fused, indices, rows, width), *tensors)
