"""The groups of options that several commands share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from coface.layout import Layout, PointLifting

Several = Parameter(consume_multiple=True)
LiftingName = Literal["clique", "cycle", "ring", "khop", "closure", "delaunay", "rips", "knn"]


def given(**options: Any) -> dict[str, Any]:
    """Return the options that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def key_values(texts: list[str] | None) -> dict[str, Any]:
    """Read settings that are written as key=value."""
    if malformed := [text for text in texts or () if "=" not in text]:
        raise ValueError(f"Expected key=value after --set, got {malformed[0]!r}.")
    pairs = (text.split("=", 1) for text in texts or ())
    return {key.strip().replace("-", "_"): value.strip() for key, value in pairs}


def settings_for(texts: list[str] | None, reserved: Iterable[str]) -> dict[str, Any]:
    """Read `key_values` for a function whose other arguments have the names ``reserved``."""
    settings = key_values(texts)
    if clash := settings.keys() & {*reserved, *vars(Layout()), *vars(Goal())}:
        name = min(clash)
        raise ValueError(f"Unknown setting {name!r}. It is the option --{name.replace('_', '-')}.")
    return settings


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class Model:
    """The options that choose a model and how to train it.

    Parameters
    ----------
    model
        One that `coface models` lists, or module:Class for a backbone of your own. By default
        `train` uses auto, which tries several and averages the best, and `challenge` uses belief.
        With single, `train` chooses one network.
    preset
        A named set of the model's settings: tuned is the best we know, published the paper's.
    epochs
        The most epochs.
    lifting
        What to add to a graph: triangles (clique), rings or hyperedges (khop). Each preset has its
        default. The last three join points.
    max_rank
        The highest rank of a cell: 1 for edges, 2 for triangles and rings.
    params
        Choose the width that gives about this many parameters, such as 30k.
    set
        Any other settings, as key=value, such as optimiser=muon or an argument of your backbone.
    """

    model: str | None = None
    preset: str = "tuned"
    epochs: int | None = None
    lifting: LiftingName | None = None
    max_rank: int | None = None
    params: str | None = None
    set: Annotated[list[str], Several] = field(default_factory=list)

    def options(self, reserved: Iterable[str]) -> dict[str, Any]:
        """Return the keyword arguments of `coface.train` and `coface.challenge`.

        ``reserved`` are the names of that function's other arguments.
        """
        settings = settings_for(self.set, reserved)
        named = given(epochs=self.epochs, lifting=self.lifting, max_rank=self.max_rank)
        return settings | named | given(model=self.model, preset=self.preset, params=self.params)


@Parameter(name="*", group="Task")
@dataclass(frozen=True, kw_only=True)
class Goal:
    """The options that say what to predict, and from what.

    Parameters
    ----------
    task
        Such as node-classification, graph-regression or link-prediction. By default it is
        inferred from the labels.
    label
        The columns to predict, each with gaps of its own. By default the column "label".
    features
        The columns that are inputs. By default all but the label; for molecules, none of the
        table's.
    exclude
        Columns to leave out, such as those that will not be known when you predict.
    metric
        The score to optimise and to report first: accuracy, roc_auc, average_precision, f1, mse,
        rmse, mae or r2.
    """

    task: str | None = None
    label: Annotated[list[str] | None, Several] = None
    features: Annotated[list[str] | None, Several] = None
    exclude: Annotated[list[str] | None, Several] = None
    metric: str | None = None


@Parameter(name="*", group="Data")
@dataclass(frozen=True, kw_only=True)
class Reading(Layout):
    """The options that say how to read the data, with the command line's words for "no"."""

    two_sided: Annotated[bool | None, Parameter(negative="--one-sided")] = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    day_first: Annotated[bool | None, Parameter(negative="--month-first")] = None
    directed: Annotated[bool | None, Parameter(negative="--undirected")] = None
    categories: Annotated[list[str] | None, Several] = None
    numbers: Annotated[list[str] | None, Several] = None
    coordinates: Annotated[list[str] | None, Several] = None
    point_lifting: Annotated[PointLifting | None, Parameter(show=False)] = None
    no_label: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None


@Parameter(name="*", group="Machine")
@dataclass(frozen=True, kw_only=True)
class Machine:
    """The options that choose where to compute.

    Parameters
    ----------
    device
        Such as cpu or cuda. By default the GPU if there is one.
    threads
        By default all cores.
    """

    device: str | None = None
    threads: int | None = None


@Parameter(name="*", group="Machine")
@dataclass(frozen=True, kw_only=True)
class Machines:
    """The options that spread many runs over cores, GPUs or a cluster.

    Parameters
    ----------
    device
        Such as cpu or cuda:1. By default all GPUs, if there are any.
    workers
        Worker processes. By default one per core, or up to four per GPU.
    threads
        Threads in each worker. By default one.
    scheduler
        The address of a Dask scheduler, whose workers then do the runs.
    """

    device: str | None = None
    workers: int | None = None
    threads: int | None = None
    scheduler: str | None = None
