"""Linear maps and norms on coface's kernels."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from coface import ops
from coface.nn import checks
from coface.ops.draws import current_generator


def uniform(*shape: int, bound: float) -> nn.Parameter:
    """Return a parameter drawn uniformly between ``-bound`` and ``bound``."""
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=current_generator()))


def normal(*shape: int, deviation: float) -> nn.Parameter:
    """Return a parameter drawn from a normal distribution around zero."""
    return nn.Parameter(torch.empty(shape).normal_(0, deviation, generator=current_generator()))


def glorot(inputs: int, outputs: int) -> float:
    """Return the bound of Glorot's uniform initialisation."""
    return math.sqrt(6 / (inputs + outputs))


class Linear(nn.Module):
    """The map ``cat(inputs, 1) @ weight + bias``, optionally followed by ReLU.

    Parameters
    ----------
    in_channels, out_channels : int
        ``weight`` has this shape, the transpose of `torch.nn.Linear`'s.
    bias, relu : bool
    bound : float, optional
        Weights start uniform within this bound, and the bias at zero. By default both start
        uniform within ``in_channels ** -0.5``, as in torch.
    """

    #: What a subclass or an owner multiplies the stored weights by. Muon has to know.
    gain = 1.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        bias: bool = True,
        relu: bool = False,
        bound: float | None = None,
    ) -> None:
        super().__init__()
        default = in_channels**-0.5
        self.relu = relu
        self.weight = uniform(in_channels, out_channels, bound=default if bound is None else bound)
        self.bias = uniform(out_channels, bound=default if bound is None else 0) if bias else None

    def extra_repr(self) -> str:
        """Describe the layer."""
        return " -> ".join(map(str, self.weight.shape)) + (", relu" if self.relu else "")

    def forward(self, *inputs: ops.Rows, outputs: int = 1) -> Any:
        """Map ``[rows, in_channels]``, in any blocks of columns, to ``outputs`` equal blocks."""
        return ops.linear(inputs, self.weight, self.bias, relu=self.relu, outputs=outputs)


def glorot_plus(width: int) -> Linear:
    """Return a square map without a bias, drawn as TopoModelX draws its matrices."""
    return Linear(width, width, bias=False, bound=1.414 * glorot(width, width))


def scaling(inputs: int, outputs: int, scale: float, **options: bool) -> Linear:
    """Return a `Linear` map that starts by multiplying the size of its input by about ``scale``."""
    return Linear(inputs, outputs, bound=scale * (3 / inputs) ** 0.5, **options)


class Classifier(Linear):
    """A `Linear` map to logits, which starts by multiplying its input's size by about ``scale``.

    Adam moves every weight at about the same speed, and a classifier on few inputs has far to go.
    Its weights are stored divided by a gain of up to 12, so that they arrive within a few epochs.
    """

    def __init__(self, in_channels: int, out_channels: int, *, scale: float) -> None:
        gain = min(12.0, max(1.0, 192 / in_channels))
        super().__init__(in_channels, out_channels, bound=scale / gain * (3 / in_channels) ** 0.5)
        self.gain = gain

    def forward(self, *inputs: ops.Rows, outputs: int = 1) -> Any:
        """Map ``[rows, in_channels]``, in any blocks of columns, to ``[rows, out_channels]``."""
        assert self.bias is not None
        return ops.linear(inputs, self.gain * self.weight, self.gain * self.bias, outputs=outputs)


class WarmUp(Linear):
    """The head that serves a model's early layers for the first ``epochs``, in place of the rest.

    `coface.training.fit` then returns to the best epoch so far, and clears ``active``.
    """

    def __init__(self, in_channels: int, out_channels: int, epochs: int) -> None:
        super().__init__(in_channels, out_channels)
        self.epochs, self.active = epochs, True

    def get_extra_state(self) -> Tensor:
        """Store the phase with the weights."""
        return torch.tensor(self.active)

    def set_extra_state(self, state: Tensor) -> None:
        """Restore the phase."""
        self.active = bool(state)


class LayerNorm(nn.Module):
    """Layer norm over the channels, with a learned gain and bias."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        """Normalise ``x``, or ``x + residual``: ``[rows, width] -> [rows, width]``."""
        if residual is None:
            return ops.layer_norm(x, self.gain, self.bias)
        return ops.residual_norm(x, residual, self.gain, self.bias)


class BatchNorm(nn.Module):
    """`torch.nn.BatchNorm1d` for the cells of one rank. A batch's padding does not count."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int, momentum: float = 0.1) -> None:
        super().__init__()
        self.momentum = momentum
        self.gain, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, x: Tensor, segments: ops.Segments) -> Tensor:
        """Map ``[cells, width]`` to ``[cells, width]``. ``segments`` are those of the rank."""
        if not self.training:
            return ops.batch_norm(x, self.mean, self.variance, self.gain, self.bias)
        return self.by_moments(x, *ops.batch_moments(x, segments), segments.count(x))

    def by_moments(self, x: Tensor, mean: Tensor, variance: Tensor, count: Tensor) -> Tensor:
        """Normalise by the moments of ``count`` rows, and move the running ones towards them."""
        with torch.no_grad():
            step = self.momentum * (count > 1).to(x.dtype)  # Fewer rows have no variance.
            self.mean.lerp_(mean, step)
            self.variance.lerp_(variance * count / (count - 1).clamp(min=1), step)
        return ops.batch_norm(x, mean, variance, self.gain, self.bias)


class HeadVectors(nn.Module):
    """A learned vector for each head of attention. A head owns consecutive channels."""

    owners: Tensor

    def __init__(self, width: int, heads: int, bound: float) -> None:
        super().__init__()
        checks.at_least(1, heads=heads)
        if width % heads:
            raise ValueError(f"Expected a width that {heads} heads divide, got {width}.")
        self.vectors = uniform(width, bound=bound)
        self.register_buffer("owners", torch.eye(heads).repeat_interleave(width // heads, 0), False)

    @property
    def rows(self) -> Tensor:
        """The vectors as ``[heads, width // heads]``."""
        return self.vectors.view(self.owners.shape[1], -1)

    @property
    def matrix(self) -> Tensor:
        """The ``[width, heads]`` matrix that gives each head's dot product."""
        return self.vectors[:, None] * self.owners


class Dropout(nn.Module):
    """Dropout that draws its mask inside a kernel."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    @property
    def current(self) -> float:
        """The rate in training, and zero in evaluation."""
        return self.rate if self.training else 0.0

    def forward(self, x: Any) -> Any:
        """Drop entries of ``x``, ``[rows, width]``, dense or sparse, in training."""
        if isinstance(x, ops.SparseRows):
            return x.dropped(self.current)
        return ops.dropout(x, self.current)
