"""Norms, dropout and noise, each as one fused pass."""

import numpy as np
import torch
from torch import Tensor

from coface.ops.draws import new_seed
from coface.ops.rowwise import Random, Take, rowwise
from coface.ops.segments import Segments
from coface.ops.sparse import Index

EPSILON = 1e-5
#: That of `leaky_relu` below 0, as in GAT.
SLOPE = 0.2


def standardise(x: Tensor) -> Tensor:
    """Give each row mean 0 and variance 1. A building block for fused formulas."""
    centred = x - x.mean(-1, keepdim=True)
    # This factor cancels. Without it, the square of an unnormalised shift at a hub can overflow.
    shrink = 1 / (1 + centred.detach().abs().mean(-1, keepdim=True))
    small = centred * shrink
    return small * (small.square().mean(-1, keepdim=True) + EPSILON * shrink.square()).rsqrt()


def elu(x: Tensor) -> Tensor:
    """Return ``x`` above 0, and ``exp(x) - 1`` elsewhere. A building block for fused formulas."""
    return x.relu() + ((x - x.relu()).exp() - 1)


def leaky_relu(x: Tensor) -> Tensor:
    """Return ``x`` above 0, and ``0.2 * x`` elsewhere. A building block for fused formulas."""
    return SLOPE * x + (1 - SLOPE) * x.relu()


def drop(x: Tensor, uniform: Tensor, rate: Tensor) -> Tensor:
    """Apply dropout, given uniform draws. A building block for fused formulas."""
    return x * (uniform > rate) / (1 - rate)


def uniform() -> Random:
    """Return fresh uniform draws for a fused formula."""
    return Random("uniform", new_seed())


@rowwise
def standardised(x: Tensor) -> Tensor:
    """Give each row of ``x``, ``[rows, width]``, mean 0 and variance 1."""
    return standardise(x)


@rowwise
def lerp(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    """Go a share of the way from ``start`` to ``end``, both ``[rows, width]``."""
    return start + share * (end - start)


@rowwise
def layer_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    """Normalise each row of ``x``, ``[rows, width]``, then scale and shift each channel."""
    return standardise(x) * gain + bias


@rowwise
def residual_norm(x: Tensor, residual: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    """Return ``layer_norm(x + residual, gain, bias)``."""
    return standardise(x + residual) * gain + bias


_dropout = rowwise(drop)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Zero each entry of ``x``, ``[rows, width]``, with probability ``rate``; scale the rest."""
    return _dropout(x, uniform(), rate) if rate else x


@rowwise
def _add_noise(x: Tensor, deviation: Tensor, normal: Tensor) -> Tensor:
    return x + deviation * normal


def add_noise(
    x: Tensor,
    deviation: Tensor | Take,
    generator: torch.Generator | None = None,
    apart: Segments | None = None,
) -> Tensor:
    """Add white Gaussian noise to ``x``, with one standard deviation, or one per row.

    Each segment of ``apart`` gets the draws that it would get alone.
    """
    if apart is None:
        return _add_noise(x, deviation, Random("normal", new_seed(generator)))
    longest = x.new_zeros(int(apart.sizes.max()), x.shape[1])
    places = Index(np.arange(apart.num_rows, dtype=np.int32) - apart.origins.array, len(longest))
    return _add_noise(x, deviation, Take(add_noise(longest, x.new_ones(1), generator), places))


@rowwise
def _squared_distance(x: Tensor, mean: Tensor) -> Tensor:
    return (x - mean).square()


def graph_norm_scale(mean: Tensor, variance: Tensor, alpha: Tensor) -> Tensor:
    """Return the factor by which `graph_norm` scales a channel with these moments."""
    return (variance + ((1 - alpha) * mean).square() + EPSILON).rsqrt()


@rowwise
def _rescale(
    x: Tensor, mean: Tensor, variance: Tensor, alpha: Tensor, gain: Tensor, bias: Tensor
) -> Tensor:
    return (x - alpha * mean) * graph_norm_scale(mean, variance, alpha) * gain + bias


def graph_norm(x: Tensor, segments: Segments, alpha: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    r"""Normalise each channel of ``x``, ``[rows, width]``, over each graph (Cai et al., 2021).

    .. math:: C = X - \alpha \odot \mathrm{mean}(X), \quad
              Z = \mathrm{gain} \odot C / \sqrt{\mathrm{mean}(C^2) + 10^{-5}} + \mathrm{bias}
    """
    mean = Take(segments.mean(x), segments.index)
    variance = Take(segments.mean(_squared_distance(x, mean)), segments.index)
    return _rescale(x, mean, variance, alpha, gain, bias)


def batch_moments(x: Tensor, segments: Segments) -> tuple[Tensor, Tensor]:
    """Return each channel's mean and variance, ``[width]``, over the rows of all segments.

    The padding of a batch on a GPU lies in no segment, and so does not count.
    """
    mean = segments.overall_mean(x)[0]
    return mean, segments.overall_mean(_squared_distance(x, mean))[0]


@rowwise
def batch_norm(x: Tensor, mean: Tensor, variance: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    r"""Normalise each channel of ``x``, ``[rows, width]``, by its `batch_moments` or running ones.

    .. math:: Z = \mathrm{gain} \odot (X - \mu) / \sqrt{\sigma^2 + 10^{-5}} + \mathrm{bias}
    """
    return (x - mean) * (variance + EPSILON).rsqrt() * gain + bias
