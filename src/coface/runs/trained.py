"""What a single model and an ensemble both do: read new data, predict for it, and be scored."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from coface.complexes import find_edges
from coface.data import Coding, Dataset, Graphs
from coface.data.candidates import best_pairs, named_pairs, shortlist
from coface.data.hyperedges import Hyperedges, set_keys
from coface.data.membership import Membership
from coface.data.readers.dispatch import read_like
from coface.data.set_candidates import best_sets, likely_sets, named_sets
from coface.data.sides import sides_of
from coface.liftings import Lifting
from coface.nn import checks
from coface.runs.experiment import Experiment
from coface.runs.held_out import Scored, labels_to_show, split_number, to_score, values_to_show
from coface.runs.question import Question, own_cells
from coface.storage import read_json
from coface.tasks import AnyTask, Links
from coface.training import scoring
from coface.training.predictions import Predictions, as_listed

METRICS, SPLIT, WEIGHTS = "metrics.json", "split.json", "model.safetensors"
CALIBRATION, DIAGNOSTICS = "calibration.json", "diagnostics.json"
#: The files of a trained model that a user's own folder might have too.
OWN_FILES = SPLIT, CALIBRATION, DIAGNOSTICS


class Estimates(NamedTuple):
    """A model's outputs and, for an ensemble, the deviations of their expected values."""

    outputs: NDArray
    deviations: NDArray | None = None
    #: Marks the outputs that are the data's own values.
    are_known: NDArray | None = None

    def keeping(self, known: NDArray) -> "Estimates":
        """Put known values, with NaN for a blank, in the place of their estimates."""
        are_known = ~np.isnan(known)
        deviations = None if self.deviations is None else self.deviations * ~are_known
        return Estimates(np.where(are_known, known, self.outputs), deviations, are_known)

    def take(self, rows: NDArray) -> "Estimates":
        """Return some rows."""
        return Estimates(*(None if x is None else x[rows] for x in self))  # type: ignore[arg-type]


def stored_calibration(folder: Path) -> AnyTask | None:
    """Return the calibrated task of a folder, if it has one."""
    if not (folder / CALIBRATION).exists():
        return None
    try:
        return msgspec.convert(read_json(folder / CALIBRATION).get("task"), AnyTask)
    except msgspec.ValidationError as error:
        raise ValueError(f"{folder / CALIBRATION} is damaged: {error}") from None


class Trained:
    """A `Run` or an `Ensemble`. `coface.train` returns one, and `coface.load` reads one.

    Attributes
    ----------
    folder : Path
    experiment : Experiment
    coding : Coding
    data_digest : str
        Identifies the training data.
    calibration : Task, optional
        The result of `coface.tasks.Task.calibrated` on the validation part.
    """

    folder: Path
    experiment: Experiment
    coding: Coding
    data_digest: str
    calibration: AnyTask | None

    @property
    def task(self) -> AnyTask:
        """What is predicted, with any `calibration`."""
        return self.calibration or self.coding.task

    @property
    def metrics(self) -> dict[str, Any]:
        """The contents of ``metrics.json``."""
        return read_json(self.folder / METRICS)

    @property
    def membership(self) -> Membership | None:
        """The ids in each part of the split, from ``split.json``."""
        path = self.folder / SPLIT
        return msgspec.convert(read_json(path), Membership) if path.exists() else None

    def with_channel(self, **settings: Any) -> Self:
        """Return the model on another channel. Only an AirTNN has one."""
        if settings:
            raise ValueError(f"Only an AirTNN has a channel, and this is {self.experiment.model}.")
        return self

    def read(self, data: Any, graphs: int | None = None, **layout: Any) -> Graphs:
        """Call `coface.read` with this run's label and task, and its layout wherever that fits."""
        task = self.coding.task
        found = read_like(self.coding.layout, data, task.labels, task.name, graphs, layout)
        if self.coding.of_molecules and found.molecules is None:
            raise ValueError(
                f"The model is for molecules, and {found.name} has no column 'smiles'."
            )
        if found.are_points and not self.coding.layout.point_lifting:
            raise ValueError(f"{found.name} lists nodes alone, and the model needs their links.")
        if self.coding.of_hypergraphs != (found.hyperedges is not None):
            kinds = "graphs", "hypergraphs"
            needed, given = kinds[self.coding.of_hypergraphs], kinds[not self.coding.of_hypergraphs]
            raise ValueError(f"The model is for {needed}, and {found.name} holds {given}.")
        return found

    def predict(self, data: Any, pairs: Any = None, *, top: int = 10) -> Predictions:
        """Predict for every item of ``data``, such as a node, in its order and under its ids.

        Parameters
        ----------
        data : path, name or object
            Anything that `coface.read` reads. Its columns are matched by name.
        pairs : path, data frame, or sequence of ``([graph,] source, target)``, optional
            For link prediction: the pairs to score, by their ids. For new hyperedges: a table of
            hyperedge and id, or a list of lists of ids.
        top : int
            For link prediction without ``pairs``: how many candidates to give for each node. They
            are the best-scored among the unlinked nodes near it.
        """
        graphs = self.visible(self.read(data), pairs)
        asked, found = self._answers(graphs, pairs, top)
        return Predictions.of(graphs, self.task, pairs=asked, **found._asdict())

    def embed(self, data: Any, pairs: Any = None, *, top: int = 10) -> NDArray:
        """Return what the model's last layer reads, with a row for each row of `predict`.

        The arguments are those of `predict`, and the result is a float32 matrix. An ensemble
        gives that of its best network.
        """
        graphs = self.visible(self.read(data), pairs)
        if not isinstance(self.task, Links):
            found = as_listed(graphs, self.task, self._embedded(graphs, None))[1]
            return found if graphs.molecules is None else graphs.molecules.by_row(found)
        asked = self._answers(graphs, None, top)[0] if pairs is None else asked_for(graphs, pairs)
        if isinstance(asked, Hyperedges):
            return self._embedded(graphs, asked.hypergraph)[asked.listed]
        order = asked[0].argsort(kind="stable")
        return self._embedded(graphs, asked[:, order])[order.argsort()]

    def visible(self, graphs: Graphs, pairs: Any = None) -> Graphs:
        """Hide the links that the model may be asked about. Other tasks take no ``pairs``."""
        task = self.task
        if isinstance(task, Links) and task.stored_split:
            return graphs.without_held_out_edges(split_number(graphs, self.experiment))
        if pairs is not None and not isinstance(task, Links):
            raise ValueError(f"Pairs are for link prediction, and this run does {task.name}.")
        return graphs

    def _answers(self, graphs: Graphs, pairs: Any, top: int) -> tuple[Any, Estimates]:
        """Return the pairs or sets that are predicted for, if the task is links, and estimates."""
        task = self.task
        if not isinstance(task, Links):
            return None, self._estimates(graphs, None)
        if task.level == "hyperlink":
            return self._answers_for_sets(graphs, task, pairs, top)
        if pairs is not None:
            asked = asked_for(graphs, pairs)
            order = asked[0].argsort(kind="stable")  # A data set has its items graph by graph.
            return asked, self._estimates(graphs, asked[:, order]).take(order.argsort())
        checks.at_least(1, top=top)
        across = task.two_sided and graphs.layout.two_sided is not False
        asked = shortlist(graphs.complex, sides_of(graphs, required=True) if across else None, top)
        found = self._estimates(graphs, asked)
        asked, places = best_pairs(asked, task.margins(found.outputs), top, across)
        return asked, found.take(places)

    def _answers_for_sets(
        self, graphs: Graphs, task: Links, sets: Any, top: int
    ) -> tuple[Hyperedges, Estimates]:
        checks.at_least(1, top=top)
        asked, starts = (
            likely_sets(graphs, top) if sets is None else (asked_for(graphs, sets), None)
        )
        found = self._estimates(graphs, asked.hypergraph)
        if starts is not None:
            asked = best_sets(asked, starts, task.margins(found.outputs), top)
        return asked, found.take(asked.listed)

    def _lifting(self, graphs: Graphs) -> Lifting:
        raise NotImplementedError

    def coded(
        self, graphs: Graphs, rule: Lifting, asked: Any = None, hidden: int | None = None
    ) -> Dataset:
        """Return graphs as the model reads them: see `coface.data.Coding.encode`.

        If known values are inputs, that of the item ``hidden`` is none.
        """
        coded = self.coding.encode(graphs, rule, None, asked)
        if not self.experiment.training.label_inputs:
            return coded
        if coded.blanks is None:
            coded.targets, shown = labels_to_show(
                graphs, coded.task, self.experiment, self.membership
            )
            return coded.showing_labels(shown)
        values, shown = values_to_show(graphs, coded.task, self.experiment)
        if not shown.any() and not coded.blanks.of_whole_graphs:
            warnings.warn(
                f"{graphs.name} has no known value of {coded.task.labels[0]!r}, and the model has "
                "learnt to fill in the blanks between some. Its scores do not hold here: train "
                "with --set label_inputs=false.",
                stacklevel=2,
            )
        shown &= np.arange(len(shown)) != hidden
        coded.targets = np.where(shown[:, None], values, np.nan)
        return coded.showing_labels(shown)

    def _estimates(self, graphs: Graphs, asked: Any) -> Estimates:
        data = self.coded(graphs, own_cells(graphs), asked)
        found = self.answer(Question(graphs, self.coding, data, np.arange(len(data.owners))))
        return found if data.blanks is None or data.targets is None else found.keeping(data.targets)

    def answer(self, question: Question) -> Estimates:
        """Return the outputs for some items, before any calibration."""
        raise NotImplementedError

    def on_altered(self, question: Question) -> NDArray:
        """Return the outputs for coded data that has been changed, and that no file lists."""
        return self.answer(question).outputs

    @property
    def cell_lifting(self) -> Lifting:
        """The rule that gives the model its 2-cells."""
        raise NotImplementedError

    def _embedded(self, graphs: Graphs, asked: Any) -> NDArray:
        raise NotImplementedError

    def evaluate(self, data: Any) -> dict[str, Any]:
        """Score the model on labelled data, but never on labels that it was trained on.

        On the training data, also in another order or with additions, on data with a stored split
        and for links, only the test part counts. On any other data all labels count. The entry
        "part" says which, and "items" how many.
        """
        graphs = self.coding.read_by_model(self.read(data))
        is_same = graphs.digest == self.data_digest
        membership, rule = None if is_same else self.membership, self._lifting(graphs)
        scored = to_score(graphs, self.coding, self.experiment, rule, is_same, membership)
        scores = self.score_outputs(self._outputs_to_score(graphs, scored), scored.data)
        return scores | {"part": scored.name, "items": int(scored.part.items.sum())}

    def _outputs_to_score(self, graphs: Graphs, scored: Scored) -> scoring.Outputs:
        raise NotImplementedError

    def score_outputs(
        self, outputs: scoring.Outputs, data: Dataset, *, quiet: bool = False
    ) -> dict[str, float]:
        """Score any outputs, with the run's own metric first."""
        training, task, data = self.experiment.training, self.task, replace(data, task=self.task)
        new = np.count_nonzero(task.is_new(scoring.Pooled.of(outputs, data).targets))
        if new and not quiet:
            message = f"{new:,} scored labels are classes that training has not seen"
            warnings.warn(f"{message}. They count as wrong.", stacklevel=2)
        scores = scoring.scores(outputs, data, training.loss_on(task))
        first = self.experiment.metric or task.headline or training.monitor or task.metrics[0]
        return {first: scores[first]} | scores


def asked_for(graphs: Graphs, named: Any) -> Any:
    """Return the pairs or the sets that a user names, with a warning if some are in the data."""
    asked: Any
    if graphs.hyperedges is None:
        asked, kind = named_pairs(graphs, named), "pairs are edges"
        are_known = find_edges(graphs.complex, asked) >= 0
    else:
        asked, kind = named_sets(graphs, named), "sets are hyperedges"
        are_known = np.isin(
            set_keys(asked.hypergraph.members), set_keys(graphs.domain.coboundary(1))
        )
    if are_known.any():
        message = f"{are_known.sum():,} of the {kind} of {graphs.name}, which the model sees"
        warnings.warn(f"{message}. To test it on them, remove them first.", stacklevel=2)
    return asked
