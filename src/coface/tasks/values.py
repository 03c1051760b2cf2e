"""One or more numbers for each item."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.columns import (
    GAPS,
    Categories,
    Column,
    number,
    quantities,
    single_columns,
    without_value,
)
from coface.tasks import calibration, diagnostics, measures
from coface.tasks.blanks import Blanks
from coface.tasks.task import Locate, Loss, Metric, Task

#: The square of a larger error would overflow.
_LARGEST = 1e150


def _numbers(column: Column, label: str, locate: Locate) -> NDArray:
    if isinstance(column, Categories):
        amounts = quantities(column)
        values = column.lookup(map(number, column.names), np.nan) if amounts is None else amounts
        is_given = ~column.lookup([name.lower() in GAPS for name in column.names], True)
    else:
        values, is_given = column, ~np.isnan(column)
    if (wrong := is_given & ~(np.abs(values) <= _LARGEST)).any():
        row = int(wrong.argmax())
        got = column.names[column.codes[row]] if isinstance(column, Categories) else column[row]
        raise ValueError(f"{locate(label, row, got)}: not a number of at most {_LARGEST:g}.")
    return values.astype(np.float64)


def _score(metric: Metric, errors: NDArray, actual: NDArray) -> float:
    if not len(errors):
        return np.nan
    if metric == "r2":
        return measures.r2(errors, actual)
    if metric == "mae":
        return float(np.abs(errors).mean())
    mse = np.square(errors).mean()
    return float(np.sqrt(mse) if metric == "rmse" else mse)


class Values(Task, frozen=True, kw_only=True):
    """Regression. Targets are ``[items, outputs]`` float64, and scores the outputs' means.

    Attributes
    ----------
    names : list of str
        One for each output: its label, or its place in a matrix of labels.
    centre, step : list of float, optional
        For values that float32 cannot carry: the model predicts ``(value - centre) / step``.
    whole_items : bool
        An item counts only if it has all of its values.
    radius : list of float, optional
        Half the width of each prediction interval: in outputs, or in an ensemble's deviations. It
        is None for a label that validation data did not have.
    blanks : Blanks, optional
        If the known values are inputs.
    """

    kind: ClassVar[str] = "regression"
    gap: ClassVar[float] = np.nan
    losses: ClassVar[tuple[Loss, ...]] = ("mse", "l1", "huber")
    is_regression: ClassVar[bool] = True

    names: list[str]
    centre: list[float] | None = None
    step: list[float] | None = None
    whole_items: bool = False
    radius: list[float | None] | None = None
    blanks: Blanks | None = None

    @property
    def splits_by_place(self) -> bool:
        """See `Task`."""
        return self.blanks is not None and self.blanks.by_place

    @property
    def fills_blanks(self) -> bool:
        """See `Task`."""
        return self.blanks is not None

    @property
    def outputs(self) -> int:
        """See `Task`."""
        return len(self.names)

    @property
    def entries(self) -> int:
        """See `Task`."""
        return self.outputs

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """See `Task`."""
        return "mse", "rmse", "mae", "r2"

    @property
    def monitor(self) -> Metric:
        """Several targets may have any units, and R² has none."""
        return "mse" if self.outputs == 1 else "r2"

    def loss_for(self, metric: Metric | None) -> Loss:
        """See `Task`."""
        return "l1" if metric == "mae" else "mse"

    def encode(self, columns: Sequence[Column], locate: Locate) -> NDArray:
        """See `Task`."""
        labels = self.labels if len(self.labels) > 1 else self.labels * self.outputs
        pairs = zip(single_columns(columns, self.outputs), labels, strict=True)
        return np.column_stack(
            [_numbers(without_value(y, self.no_label), label, locate) for y, label in pairs]
        )

    def has_label(self, targets: NDArray) -> NDArray:
        """See `Task`."""
        return ~np.isnan(targets)

    def is_labelled(self, targets: NDArray) -> NDArray:
        """See `Task`."""
        given = self.has_label(targets)
        return np.all(given, axis=1) if self.whole_items else np.any(given, axis=1)

    def fitted_to(self, training: NDArray) -> Self:
        """See `Task`."""
        task = self._scaled(training)
        if task.blanks is None:
            return task
        outputs = task.to_outputs(training)
        blanks = task.blanks.fitted_to(outputs, task.constant(outputs))
        return msgspec.structs.replace(task, blanks=blanks)

    def _scaled(self, training: NDArray) -> Self:
        """Return the task with a `centre` and a `step`, if the training values need them."""
        if (is_empty := np.isnan(training).all(0)).any():
            name = self.names[is_empty.argmax()]
            raise ValueError(f"The training part has no value of the label {name!r}.")
        centre = self.constant(training)
        largest = np.nanmax(np.abs(training - centre), 0)
        largest[largest == 0] = 1
        deviation = largest * np.sqrt(np.nanmean(np.square((training - centre) / largest), 0))
        is_ordinary = (np.abs(centre) <= 100 * deviation) & (deviation > 1e-4) & (deviation < 1e6)
        if is_ordinary.all():
            return self
        step = np.where(deviation > 0, deviation, 1)
        return msgspec.structs.replace(self, centre=centre.tolist(), step=step.tolist())

    def to_outputs(self, targets: NDArray) -> NDArray:
        """See `Task`."""
        return targets if self.step is None else (targets - self.centre) / self.step

    def from_outputs(self, values: NDArray) -> NDArray:
        """Invert `to_outputs`, in float64."""
        values = values.astype(np.float64)
        return values if self.step is None else values * self.step + np.array(self.centre)

    def entry_losses(
        self, outputs: Tensor, targets: Tensor, name: Loss | None, unit: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """See `Task`. Huber's loss turns from square to linear at one ``unit``."""
        counted = targets == targets
        errors = (outputs - targets.to(outputs.dtype)).where(counted, 0) / unit
        if name == "huber":
            zeros = torch.zeros_like(errors)
            return torch.nn.functional.huber_loss(errors, zeros, reduction="none"), counted
        return errors.abs() if name == "l1" else errors.square(), counted

    def _reported(
        self, outputs: Tensor, targets: Tensor, name: Loss | None
    ) -> tuple[Tensor, Tensor]:
        """Measure errors in the labels' own units."""
        unit = 1 / torch.tensor(self.step or 1, dtype=torch.float64)
        return self.entry_losses(outputs.double(), targets, name, unit)

    def _errors(self, outputs: NDArray, targets: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield each output's errors and values, in the labels' units, without the gaps."""
        step = self.step or 1
        for errors, actual in zip(((outputs - targets) * step).T, (targets * step).T, strict=True):
            yield errors[~np.isnan(actual)], actual[~np.isnan(actual)]

    def measure(self, metric: Metric, outputs: NDArray, targets: NDArray) -> float:
        """See `Task`."""
        pairs = self._errors(outputs, targets)
        return measures.mean_of_defined(_score(metric, *pair) for pair in pairs)

    def scores_by_label(self, outputs: NDArray, targets: NDArray) -> dict[str, dict[str, float]]:
        """See `Task`."""
        if self.outputs == 1:
            return {}
        return {
            name: {metric: _score(metric, *pair) for metric in self.metrics}
            for name, pair in zip(self.names, self._errors(outputs, targets), strict=True)
        }

    def calibrated(
        self, outputs: NDArray, targets: NDArray, deviations: NDArray | None, metric: Metric | None
    ) -> Self:
        """Return the task with the `radius` of its prediction intervals."""
        errors = outputs - targets
        if deviations is not None:
            errors = errors / np.where(deviations > 0, deviations, 1)
        radius = [calibration.conformal_radius(column) for column in errors.T]
        return msgspec.structs.replace(self, radius=radius)

    def diagnostics(self, outputs: NDArray, targets: NDArray) -> dict[str, dict[str, Any]]:
        """See `Task`."""
        pairs = zip(self.from_outputs(outputs).T, self.from_outputs(targets).T, strict=True)
        named = zip(self.names[: diagnostics.MOST_LABELS], pairs, strict=False)
        return {name: {"scatter": diagnostics.scatter(*pair)} for name, pair in named}

    def constant(self, training: NDArray) -> NDArray:
        """Return the means."""
        return np.nanmean(training, 0)

    def as_values(self, targets: NDArray) -> NDArray:
        """See `Task`."""
        return targets

    def expected(self, outputs: NDArray) -> NDArray:
        """See `Task`."""
        return outputs.astype(np.float64)

    def from_expected(self, values: NDArray) -> NDArray:
        """See `Task`."""
        return values

    def _titled(self, title: str, values: NDArray) -> dict[str, NDArray]:
        titles = [title] if self.outputs == 1 else [f"{title}_{name}" for name in self.names]
        return dict(zip(titles, values.T, strict=True))

    def uncertainty(self, deviations: NDArray) -> dict[str, NDArray]:
        """Return "uncertainty", or "uncertainty_NAME" for each of several, in the labels' units."""
        return self._titled("uncertainty", deviations * (self.step or 1))

    def bounds(self, outputs: NDArray, deviations: NDArray | None) -> dict[str, NDArray]:
        """Return "lower" and "upper", or "lower_NAME" and "upper_NAME" for each of several."""
        if self.radius is None:
            return {}
        half = np.array(self.radius, float) * (1 if deviations is None else deviations)
        lower, upper = (self.from_outputs(outputs + side) for side in (-half, half))
        return self._titled("lower", lower) | self._titled("upper", upper)

    def columns(self, outputs: NDArray) -> dict[str, NDArray]:
        """Return "prediction", or "prediction_NAME" for each of several."""
        return self._titled("prediction", self.from_outputs(outputs))
