"""How to train: an optimiser, a schedule, a sampler and a stopping rule, as one set of settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from coface.tasks import Loss, Task
from coface.training.optimisers import Optimiser
from coface.training.sampler import Sampler
from coface.training.schedules import Schedule
from coface.training.stopping import Stopping


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Optimiser, Schedule, Sampler, Stopping):
    """The settings of `Optimiser`, `Schedule`, `Sampler` and `Stopping`, and the loss.

    The defaults are the challenge's protocol.

    Parameters
    ----------
    loss : {"cross_entropy", "mse", "l1", "huber"}, optional
        By default the first of these that suits the task; "l1" if ``monitor`` is "mae".
    """

    loss: Loss | None = None

    def __post_init__(self) -> None:
        for part in (Optimiser, Schedule, Sampler, Stopping):
            part.__post_init__(self)

    @classmethod
    def implied(cls, settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
        """Return what follows from a user's settings, after refusing those that cannot act."""
        values = {"schedule": cls.schedule, "epochs": cls.epochs, **defaults, **settings}
        for name, owner in (("halve_every", "halving"), ("ramp", "decay")):
            if name in settings and values["schedule"] != owner:
                raise ValueError(f"Expected schedule={owner} with `{name}`, or it does nothing.")
        for name in settings.keys() & {"sampled_neighbours", "sampled_hops"}:
            if values.get("part_nodes") is None:
                raise ValueError(f"Expected `part_nodes` with `{name}`, or it does nothing.")
        # The last epochs of a decay are its best. These settings ask for the choice of an epoch.
        is_decay = values["schedule"] == "decay"
        implied = {"patience": values["epochs"]} if is_decay else {}
        if not is_decay or settings.keys() & {"patience", "loss_weight", "monitor"}:
            implied["keep"] = "best"
        if settings.get("schedule") == "halving":
            implied["halve_every"] = cls.halve_every
        if settings.get("keep") == "last" and (
            idle := settings.keys() & {"patience", "loss_weight"}
        ):
            raise ValueError(f"Expected no `{min(idle)}`, which does nothing: keep is last.")
        return implied

    def check(self, task: Task) -> None:
        """Refuse a loss or a score that the task does not have."""
        if self.monitor not in (None, "loss", *task.metrics):
            known = ", ".join((*task.metrics, "loss"))
            raise ValueError(f"Expected a metric to monitor among {known}; got {self.monitor!r}.")
        if self.loss not in (None, *task.losses):
            raise ValueError(f"Expected a loss among {', '.join(task.losses)}; got {self.loss!r}.")
        if task.is_regression and self.loss_weight is not None:
            raise ValueError("Expected no `loss_weight`, which does nothing: it is for classes.")

    def loss_on(self, task: Task) -> Loss:
        """Return the loss to train a task with."""
        return self.loss or task.loss_for(self.monitor)

    def rate(self, epoch: float) -> float:
        """Return the learning rate after so many epochs, fractions included."""
        return self.learning_rate * self.factor(epoch, self.epochs)

    def rates(self, epoch: int, steps: int) -> list[float]:
        """Return the learning rate of each step of an epoch, counted from 0."""
        return [self.rate(epoch + (step + 0.5) / steps) for step in range(steps)]
