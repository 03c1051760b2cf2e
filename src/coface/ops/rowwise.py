"""Fuse a PyTorch formula that treats each row on its own into one pass over memory."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from coface.ops import draws
from coface.ops.backends import Function, Op, check_alike, first_order
from coface.ops.jit import lanes_for, parts_for
from coface.ops.jit.fusion import Slot, formula_kernel
from coface.ops.sparse import Index

#: A kernel holds a whole row as one vector. Longer rows are efficient in plain PyTorch.
_WIDEST = 512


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

    The formula is ordinary PyTorch, and is the op's plain definition. It may use arithmetic and
    the tensor methods of `coface.ops.jit.rows.Row`, with reductions along the last axis.

    Each argument is a ``[rows, width]`` or ``[rows, 1]`` tensor, a ``[width]`` tensor or a number
    shared by all rows, a `Take` or a `Random`. The first is a tensor or a `Take`, and has the
    full shape. The result is a ``[rows, width]`` or ``[rows, 1]`` tensor, or a tuple of them.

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


def describe(arg: Argument, like: Tensor, rows: int) -> tuple[Slot, Tensor]:
    """Check one argument. Return how a kernel reads it, and the tensor that it reads."""
    if isinstance(arg, Random):
        return Slot(arg.distribution, True), arg.seed
    if isinstance(arg, int | float):
        return Slot("shared", False), like.new_full((1,), arg)
    source: Any
    if isinstance(arg, Take):
        x, source = arg.x, "taken"
        fits = x.ndim == 2 and (len(arg.index), arg.index.bound) == (rows, x.shape[0])
    else:
        x, source = (arg, "own") if arg.ndim == 2 else (arg if arg.ndim else arg[None], "shared")
        fits = x.ndim == 1 or (x.ndim == 2 and x.shape[0] == rows)
    if not fits or x.shape[-1] not in (1, like.shape[-1]):
        raise ValueError(f"Expected {rows} rows of width {like.shape[-1]}, got {tuple(x.shape)}.")
    check_alike(like, x)
    return Slot(source, x.shape[-1] == like.shape[-1]), x


@functools.cache
def wide_outputs(formula: Callable[..., Any], slots: tuple[Slot, ...]) -> tuple[bool, ...]:
    """Say, for each of a formula's outputs, whether it has the full width or one column."""
    result = formula(*(torch.ones(1, 1 + slot.wide) for slot in slots))
    return tuple(y.shape[1] == 2 for y in (result if isinstance(result, tuple) else (result,)))


class _Call(NamedTuple):
    formula: Callable[..., Any]
    slots: tuple[Slot, ...]
    args: tuple[Any, ...]
    rows: int
    like: Tensor

    def run(self, parts: int, wanted: Any, tensors: Any, others: list[Tensor]) -> None:
        arrays = []
        for slot, arg, x in zip(self.slots, self.args, tensors, strict=True):
            arrays.append(x[None] if slot.source == "shared" else x)
            if slot.source == "taken":
                arrays.append(arg.index.array)
        width, kernel = self.like.shape[1], formula_kernel(self.formula, self.slots, wanted)
        kernel(parts, lanes_for(width, _WIDEST), self.rows, width, *arrays, *others)


class _Fused(Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *tensors: Tensor) -> Any:
        ctx.call = call
        ctx.save_for_backward(*tensors)
        width = call.like.shape[1]
        outputs = [
            call.like.new_empty(call.rows, width if wide else 1)
            for wide in wide_outputs(call.formula, call.slots)
        ]
        call.run(parts_for(call.rows * width), None, tensors, outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    @staticmethod
    @first_order
    def backward(ctx: Any, *incoming: Tensor) -> Any:
        call, tensors, wanted = ctx.call, ctx.saved_tensors, ctx.needs_input_grad[1:]
        parts = parts_for(call.rows * call.like.shape[1])
        needed = [(s, x) for s, x, w in zip(call.slots, tensors, wanted, strict=True) if w]
        # Each thread sums into its own copy of a taken array; the copies must stay small.
        if any(s.source == "taken" and parts * x.shape[0] > 4 * call.rows for s, x in needed):
            parts = 1
        sums = [
            x.new_empty(x.shape)
            if slot.source == "own"
            else x.new_zeros(parts, x.shape[0] if x.ndim == 2 else 1, x.shape[-1])
            for slot, x in needed
        ]
        call.run(parts, wanted, tensors, [*incoming, *sums])
        results = (
            (total if slot.source == "own" or parts == 1 else total.sum(0)).view(x.shape)
            for (slot, x), total in zip(needed, sums, strict=True)
        )
        return None, *(next(results) if needs else None for needs in wanted)


@evaluate.kernel("numba")
def _(like: Tensor, formula: Callable[..., Any], rows: int, args: tuple[Any, ...]) -> Any:
    if like.shape[1] > _WIDEST:
        return evaluate.plain(like, formula, rows, args)
    slots, tensors = zip(*(describe(arg, like, rows) for arg in args), strict=True)
    return _Fused.apply(_Call(formula, slots, args, rows, like), *tensors)
