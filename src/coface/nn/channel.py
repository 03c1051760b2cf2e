"""The wireless channel that AirTNN's cells talk over."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from coface import ops
from coface.nn import checks
from coface.ops import Operator, Segments


@ops.rowwise
def _power(x: Tensor) -> Tensor:
    return x.square().mean(-1, keepdim=True)


@dataclass(frozen=True, kw_only=True)
class Channel:
    r"""One transmission between neighbouring cells, with fading and noise [1]_.

    .. math:: \mathrm{hop}(X) = (G \odot S) X + N

    :math:`G` holds a Rayleigh gain for each directed link. :math:`N` is white Gaussian noise whose
    variance is :math:`\mathrm{mean}(X^2) \cdot 10^{-\mathrm{SNR}/10}`. Every transmission draws
    both anew, in training and in inference.

    Parameters
    ----------
    ideal : bool
        No fading and no noise: :math:`\mathrm{hop}(X) = S X`.
    delta : float
        The scale of the gains.
    snr_db : float
        The power of the transmitted signal over that of the noise, in decibels.
    delta_is : {"rms", "mode"}
        Whether :math:`E[G^2]` is :math:`\delta^2`, as in the paper's code, or :math:`2\delta^2`.
    power_over : {"complex", "batch"}
        The cells whose mean power sets the noise. With "batch", batch mates affect each other.
    power_gradient : bool
        Let gradients flow through that mean power.
    apart : bool
        Give each complex of a batch the draws and the noise power that it would have alone.
    generator : torch.Generator, optional
        Seeds the draws. By default they come from the run's generator, or else from torch's.

    References
    ----------
    .. [1] Fiorellino, Battiloro, Di Lorenzo. arXiv:2502.10070.
    """

    ideal: bool = False
    delta: float = 1.0
    snr_db: float = 20.0
    delta_is: Literal["rms", "mode"] = "rms"
    power_over: Literal["complex", "batch"] = "complex"
    power_gradient: bool = False
    apart: bool = False
    generator: torch.Generator | None = None

    def __post_init__(self) -> None:
        checks.within(0, math.inf, delta=self.delta)
        checks.within(-300, math.inf, snr_db=self.snr_db)
        checks.one_of((True, False), ideal=self.ideal, power_gradient=self.power_gradient)
        checks.one_of(("rms", "mode"), delta_is=self.delta_is)
        checks.one_of(("complex", "batch"), power_over=self.power_over)

    def __call__(self, x: Tensor, links: Operator, segments: Segments | None = None) -> Tensor:
        """Transmit ``x``, ``[cells, channels]``. ``segments`` gives each cell's complex.

        Many signals on one complex, ``[cells, signals, channels]``, share the gains. Each has
        its own noise, set by its own power.
        """
        return self.sender(x, segments)(links)

    def sender(self, x: Tensor, segments: Segments | None = None) -> Callable[[Operator], Tensor]:
        """Measure the power of ``x`` once, and return its transmission over any links."""
        wide = x.flatten(1)

        def shaped(y: Tensor) -> Tensor:
            return y if x.ndim == 2 else y.unflatten(1, x.shape[1:])

        if self.ideal:
            return lambda links: shaped(ops.shift(wide, links))
        if segments is None or x.ndim == 3:
            segments = Segments.from_batch(None, len(x))
        deviation = self._deviation(x if self.power_gradient else x.detach(), segments)
        apart = segments if self.apart else None
        return lambda links: shaped(self.add_noise(self.fade(wide, links, apart), deviation, apart))

    def _deviation(self, x: Tensor, segments: Segments) -> ops.Take:
        if x.ndim == 3:  # The signals stay side by side; each column gets its signal's power.
            power = _power(x.flatten(0, 1)).view(x.shape[:2]).mean(0)[:, None]
            power = power.mean() if self.power_over == "batch" else power
            power = power.expand(x.shape[1:]).reshape(1, -1)
        else:
            pooled = self.power_over == "batch" and not self.apart
            power = (segments.overall_mean if pooled else segments.mean)(_power(x))
        return ops.Take((power * 10 ** (-self.snr_db / 10) + 1e-12).sqrt(), segments.index)

    def fade(self, x: Tensor, links: Operator, apart: Segments | None = None) -> Tensor:
        """Return ``(G * links) @ x``. Override this for another law of fading."""
        rms = self.delta * (math.sqrt(2) if self.delta_is == "mode" else 1)
        return ops.faded_shift(x, links, rms, ops.new_seed(self.generator), apart)

    def add_noise(
        self, received: Tensor, deviation: ops.Take, apart: Segments | None = None
    ) -> Tensor:
        """Add noise with each cell's standard deviation. Override this for another law of noise."""
        return ops.add_noise(received, deviation, self.generator, apart)
