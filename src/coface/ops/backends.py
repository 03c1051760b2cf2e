"""Choose, call by call, between an op's plain definition and its kernels."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Generic, Literal, ParamSpec, TypeVar

import torch
from torch import Tensor

P = ParamSpec("P")
R = TypeVar("R")
_plain: ContextVar[bool] = ContextVar("plain", default=False)


@contextlib.contextmanager
def backend(name: Literal["auto", "plain"]) -> Iterator[None]:
    """Select the ops' implementation within a ``with`` block.

    Parameters
    ----------
    name : {"auto", "plain"}
        ``"auto"``, the default, runs a kernel wherever the device has one. ``"plain"`` runs the
        PyTorch definitions, which also support higher derivatives and `torch.compile`.
    """
    if name not in ("auto", "plain"):
        raise ValueError(f"Expected the backend 'auto' or 'plain', got {name!r}.")
    token = _plain.set(name == "plain")
    try:
        yield
    finally:
        _plain.reset(token)


class Op(Generic[P, R]):
    """A plain PyTorch function, whose first argument is a tensor, and its kernels by device."""

    def __init__(self, plain: Callable[P, R]) -> None:
        self.plain = plain
        self._kernels: dict[str, Callable[P, R]] = {}
        functools.update_wrapper(self, plain)

    def kernel(self, device: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Register the float32 and float64 implementation for one type of device."""
        return lambda function: self._kernels.setdefault(device, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run the implementation that suits the first argument."""
        x = args[0]
        assert isinstance(x, Tensor)
        if _plain.get() or x.dtype not in (torch.float32, torch.float64):
            return self.plain(*args, **kwargs)
        return self._kernels.get(x.device.type, self.plain)(*args, **kwargs)


def check_alike(x: Tensor, *others: Tensor) -> None:
    """Refuse tensors of different number types: a kernel would misread their memory."""
    for other in others:
        if other.dtype != x.dtype:
            raise TypeError(
                f"Expected tensors of one dtype, got {x.dtype} and {other.dtype}. "
                "Convert the features or the model with `.to(dtype)`."
            )
