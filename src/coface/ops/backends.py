"""Choose, call by call, between an op's plain definition and its kernels."""

import contextlib
import functools
import importlib.util
import inspect
import os
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Generic, Literal, ParamSpec, TypeVar, get_args

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

P = ParamSpec("P")
R = TypeVar("R")
Backend = Literal["auto", "plain", "triton"]
_chosen: ContextVar[Backend] = ContextVar(
    "backend", default="plain" if os.environ.get("COFACE_BACKEND") == "plain" else "auto"
)


class GPUKernels:
    """How to get Triton's kernels. They import the ops, so the package sets this from above.

    Attributes
    ----------
    register : callable
        Registers the kernels with their ops.
    faults : callable
        Says what is wrong with them on a device.
    """

    register: Callable[[], object]
    faults: Callable[[torch.device], list[str]]


@contextlib.contextmanager
def backend(name: Backend) -> Iterator[None]:
    """Select the ops' implementation within a ``with`` block.

    Parameters
    ----------
    name : {"auto", "plain", "triton"}
        ``"auto"``, the default, runs a kernel wherever the device has one. ``"plain"`` runs the
        PyTorch definitions, which also support higher derivatives; `torch.compile` takes them too.
        ``"triton"`` runs the GPU's kernels on any device; the CPU needs ``TRITON_INTERPRET=1``.
        With ``COFACE_BACKEND=plain`` in the environment, "plain" is the default.
    """
    if name not in get_args(Backend):
        raise ValueError(f"Expected the backend 'auto', 'plain' or 'triton', got {name!r}.")
    if name == "triton":
        GPUKernels.register()
    token = _chosen.set(name)
    try:
        yield
    finally:
        _chosen.reset(token)


def chosen_backend() -> Backend:
    """Return the name that `backend` has selected in this thread."""
    return _chosen.get()


@functools.cache
def _trusts_kernels(device: torch.device) -> bool:
    if importlib.util.find_spec("triton") is None:
        return False
    if faults := GPUKernels.faults(device):
        warnings.warn(
            f"Using plain PyTorch on {device}, which is slower: {faults[0]}. "
            "`coface doctor` checks again.",
            stacklevel=2,
        )
        return False
    GPUKernels.register()
    return True


def kernels_for(x: Tensor) -> Literal["numba", "triton"] | None:
    """Return the kernels that run on tensors like ``x``, or None for the plain definitions."""
    chosen = "plain" if torch.compiler.is_compiling() else _chosen.get()
    if chosen == "auto" and x.is_cpu:
        return "numba" if x.dtype in (torch.float32, torch.float64) else None
    wanted = chosen == "triton" or (chosen == "auto" and x.is_cuda and _trusts_kernels(x.device))
    return "triton" if wanted and x.dtype in (torch.float32, torch.int32) else None


class Op(Generic[P, R]):
    """A plain PyTorch function, whose first argument is a tensor, and its kernels."""

    def __init__(self, plain: Callable[P, R]) -> None:
        self.plain = plain
        self._kernels: dict[str | None, Callable[P, R]] = {}
        self._check: Callable[..., None] | None = None
        functools.update_wrapper(self, plain)

    def kernel(self, kind: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Register the "numba" or the "triton" implementation."""
        return lambda function: self._kernels.setdefault(kind, function)

    def guard(self, check: Callable[..., None]) -> None:
        """Register a check of the arguments' shapes, which kernels trust."""
        self._check = check

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run the implementation that suits the first argument."""
        x: Any = args[0]
        if kwargs:  # Kernels and checks take their arguments by position.
            return self(*inspect.signature(self.plain).bind(*args, **kwargs).args)  # type: ignore[call-arg]
        if self._check is not None:
            self._check(*args)
        return self._kernels.get(kernels_for(x), self.plain)(*args, **kwargs)


class Function(torch.autograd.Function):
    """A kernel and its gradient. Kernels are called thousands of times a second, on small inputs.

    So this leaves out the support for `torch.func`, which takes as long as many of them do.
    """

    apply = vars(torch._C._FunctionBase)["apply"]


def first_order(backward: Callable[..., R]) -> Callable[..., R]:
    """Like `once_differentiable`, at no cost unless a second derivative is asked for."""
    refusing = once_differentiable(backward)
    return lambda *args: (refusing if torch.is_grad_enabled() else backward)(*args)


def is_ordinary(x: Tensor) -> bool:
    """Say whether a tensor holds real values, which may be kept and used in any later call."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return False
    return type(x) is Tensor and not x.is_inference()


def check_alike(x: Tensor, *others: Tensor) -> None:
    """Refuse tensors of different number types: a kernel would misread their memory."""
    for other in others:
        if other.dtype != x.dtype:
            raise TypeError(
                f"Expected tensors of one dtype, got {x.dtype} and {other.dtype}. "
                "Convert the features or the model with `.to(dtype)`."
            )
