"""The wireless channel that AirTNN's cells talk over."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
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
    generator : torch.Generator, optional
        Seeds the draws. By default they come from torch's global generator.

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
        if x.ndim == 3:
            return self._transmit_signals(x, links)
        if self.ideal:
            return ops.shift(x, links)
        segments = Segments.from_batch(None, len(x)) if segments is None else segments
        mean = segments.overall_mean if self.power_over == "batch" else segments.mean
        power = mean(_power(x if self.power_gradient else x.detach()))
        return self.add_noise(self.fade(x, links), ops.Take(self._deviation(power), segments.index))

    def _deviation(self, power: Tensor) -> Tensor:
        return (power * 10 ** (-self.snr_db / 10) + 1e-12).sqrt()

    def _transmit_signals(self, x: Tensor, links: Operator) -> Tensor:
        (cells, signals, _), wide = x.shape, x.flatten(1)
        if self.ideal:
            return ops.shift(wide, links).view(x.shape)
        sent = x if self.power_gradient else x.detach()
        if narrow := wide.shape[1] <= 512:
            power = sent.square().mean((0, 2))[:, None]
        else:
            power = _power(sent.flatten(0, 1)).view(cells, signals).mean(0)[:, None]
        deviation = self._deviation(
            power.mean().expand_as(power) if self.power_over == "batch" else power
        )
        rows, owners = self.fade(wide, links), np.zeros(cells, np.int32)
        if narrow:  # The signals stay side by side, so that the noise is drawn for whole vectors.
            deviation = deviation.expand(x.shape[1:]).reshape(1, -1)
        else:
            rows, owners = (
                rows.view(-1, x.shape[2]),
                np.tile(np.arange(signals, dtype=np.int32), cells),
            )
        return self.add_noise(rows, ops.Take(deviation, ops.Index(owners, len(deviation)))).view(
            x.shape
        )

    def fade(self, x: Tensor, links: Operator) -> Tensor:
        """Return ``(G * links) @ x``. Override this for another law of fading."""
        rms = self.delta * (math.sqrt(2) if self.delta_is == "mode" else 1)
        return ops.faded_shift(x, links, rms, ops.new_seed(self.generator))

    def add_noise(self, received: Tensor, deviation: ops.Take) -> Tensor:
        """Add noise with each cell's standard deviation. Override this for another law of noise."""
        return ops.add_noise(received, deviation, self.generator)
