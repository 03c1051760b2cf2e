"""The recipes that `auto` tries on some data. Each wins somewhere."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from coface.models.tables.smoothing import MOST_COLUMNS
from coface.runs.members import LABEL_TREES
from coface.search.survey import Survey

#: Trees learn from at most so many items, which takes about 3 GB for molecules.
TABLE_ROWS = 50_000
#: Trees keep a value for each output in each leaf, and have at most so many leaves.
_MOST_LEAF_VALUES, _LEAVES = 500_000, 5000
#: The angle between two nodes' inputs is telling from so many columns on. All must fit in memory.
_WIDE, _MOST_VALUES = 64, 100_000_000
#: Fewer labels in one graph do not repay the largest networks.
_MANY_LABELS = 200
#: Fewer labels of whole graphs do not repay a wide ring network.
_LABELS_FOR_WIDTH = 2000
#: The twin of a recipe that reads 2-cells has its name, and this.
WITHOUT_CELLS = "-no-cells"
_MUON: dict[str, Any] = {"optimiser": "muon", "schedule": "decay"}


@dataclass(frozen=True)
class Candidate:
    """A recipe, and its place in the race.

    Attributes
    ----------
    name : str
    model : str
        One of `coface.models.MODELS`, or of `coface.runs.members.TABLE_MODELS`.
    seconds : float
        An estimate for one copy on one core: of each epoch, if it is a network.
    settings : mapping
    reads_cells : bool
    after : tuple of str
        It is tried only if one of these cheaper relatives has come within ``reach``.
    reach : float
        By which share that one's squared error may exceed the least.
    copies : int
        How many seeds it gets, if it does well.
    prior : float, optional
        Its weight before any validation data is seen. With one, it is never dropped.
    """

    name: str
    model: str
    seconds: float = 0.0
    settings: Mapping[str, Any] = field(default_factory=dict)
    reads_cells: bool = False
    after: tuple[str, ...] = ()
    reach: float = 0.2
    copies: int = 1
    prior: float | None = None

    def without_cells(self) -> "Candidate":
        """Return the twin that shows what the 2-cells add."""
        return replace(self, name=self.name + WITHOUT_CELLS, reads_cells=False)


def _for_molecules(survey: Survey) -> Iterator[Candidate]:
    networks, trees, kernel = (0.6, 0.05, 0.35) if survey.problem.regression else (0.4, 0.3, 0.3)
    seconds = survey.epoch_seconds(64, 16, 8, 12, ranks=3)
    # Some properties add up over the atoms, and others hang on one group.
    for number, settings in enumerate([{}, {"pooling": "mixed"}, {}], 1):
        yield Candidate(f"ring-{number}", "ring", seconds, settings, True, prior=networks / 3)
    yield Candidate("trees", "descriptor trees", 6e-3 * survey.labels, prior=trees)
    yield Candidate("kernel", "descriptor kernel", 1e-3 * survey.labels, prior=kernel)


def _tables(survey: Survey) -> Iterator[Candidate]:
    problem, rows = survey.problem, min(survey.labels, TABLE_ROWS)
    # Trees cannot turn their answer around with a flow.
    if problem.level != "flow" and problem.outputs * min(rows, _LEAVES) <= _MOST_LEAF_VALUES:
        seconds = 0.3 + 1e-4 * rows * (3 + problem.outputs) + 2e-6 * survey.cells[1]
        trees = Candidate("trees", "neighbourhood trees", seconds)
        if survey.lifting is not None and problem.level != "cell":
            yield trees.without_cells()
        yield replace(trees, reads_cells=survey.lifting is not None)
        if survey.labels_may_spread:
            yield Candidate("propagation", LABEL_TREES, 2 * seconds)
    if problem.level == "graph" and problem.outputs <= 100:
        yield Candidate(
            "subtrees", "subtree kernel", 4e-6 * survey.cells[0] * (2 + problem.outputs)
        )


def _kernels(survey: Survey) -> Iterator[Candidate]:
    problem, columns = survey.problem, min(survey.problem.features, MOST_COLUMNS)
    if problem.level != "node" or columns < _WIDE or survey.cells[0] * columns > _MOST_VALUES:
        return
    rows = min(survey.labels, TABLE_ROWS)
    seconds = 1e-10 * rows * min(rows, 4000) * (min(rows, 4000) + columns)
    yield Candidate("kernel", "side-by-side kernel", seconds)
    if survey.may_be_homophilous:
        yield Candidate(
            "kernel-smoothed", "smoothed kernel", seconds + 2e-8 * survey.cells[1] * columns
        )


def _residual(survey: Survey, name: str, **settings: Any) -> Candidate:
    layers, shifts = settings["layers"], 8 if settings.get("convolution") == "attention" else 1
    seconds = survey.epoch_seconds(settings["width"], 3 * layers, shifts * layers, layers)
    return Candidate(name, "residual", seconds, settings)


def _belief(survey: Survey) -> Candidate:
    classes, layers = survey.problem.outputs, 10
    seconds = survey.epoch_seconds(16, 6 * layers * classes, layers * classes, 4 * layers)
    return Candidate("belief", "belief", seconds + 1e-8 * survey.graphs * classes**3)


def _rings(survey: Survey, after: tuple[str, ...], **settings: Any) -> Iterator[Candidate]:
    seconds = survey.epoch_seconds(settings["width"], 16, 8, 12, ranks=3)
    ring = Candidate("ring", "ring", seconds, settings, survey.lifting is not None, after, copies=3)
    yield ring
    if ring.reads_cells and not (survey.problem.cell_features or survey.problem.level == "cell"):
        yield replace(ring.without_cells(), after=("ring",), reach=0.05, copies=1)


def _of_hyperedges(survey: Survey, **settings: Any) -> Iterator[Candidate]:
    seconds = survey.epoch_seconds(64, 6, 4, 8)
    for name in ("edgnn", "allsettransformer"):
        yield Candidate(name, name, seconds, settings, copies=2)


def _for_one_graph(survey: Survey) -> Iterator[Candidate]:
    is_wide, scouts = survey.situation.wide_features, ("sage", "trees")
    yield Candidate("mlp", "appnp", survey.epoch_seconds(64, 1, 0, 2), {"steps": 0, "layers": 2})
    if survey.may_be_homophilous:
        yield Candidate("appnp", "appnp", survey.epoch_seconds(64, 2, 10, 4), copies=3)
    usual: dict[str, Any] = {
        "width": 32,
        "epochs": 300,
        "learning_rate": 0.02,
        "weight_decay": 0.1,
        "dropout": 0.3,
    }
    usual |= _MUON | ({} if survey.labels >= _MANY_LABELS else {"epochs": 100})
    if is_wide:
        usual = {"width": 64, "optimiser": "adam", "weight_decay": 5e-3, "epochs": 300}
    yield replace(_residual(survey, "sage", layers=2 if is_wide else 4, **usual), copies=3)
    gcn = _residual(survey, "gcn", convolution="gcn", layers=2 if is_wide else 4, **usual)
    yield replace(gcn, after=(*scouts, "appnp"))
    if survey.of_hypergraphs:  # The others below would list the pairs within each hyperedge.
        yield from _of_hyperedges(survey, epochs=300, patience=50, learning_rate=0.01)
        return
    if survey.problem.has_node_classes:
        yield replace(_belief(survey), settings={"epochs": 300, "patience": 50}, after=scouts)
    has_many_labels = survey.labels >= _MANY_LABELS
    if has_many_labels or survey.problem.level != "node" or survey.problem.edge_features:
        yield from _rings(survey, scouts, width=32, epochs=300, patience=50, learning_rate=0.01)
    if has_many_labels:
        attention = _residual(
            survey, "attention", convolution="attention", layers=2 if is_wide else 4, **usual
        )
        yield replace(attention, after=scouts, copies=3)
    if has_many_labels and not is_wide:
        usual |= {"dropout": 0.5, "epochs": 400}
        yield replace(_residual(survey, "sage-12", layers=12, **usual), after=("sage",), reach=0.05)
        deepest = _residual(survey, "sage-32", layers=32, **usual | {"epochs": 700})
        yield replace(deepest, after=("sage-12",), reach=0.0, copies=3)


def _for_many_graphs(survey: Survey) -> Iterator[Candidate]:
    # Few graphs get more epochs, so that training still has some hundred steps.
    epochs = min(200, max(40, 20_000 // survey.graphs))
    usual = _MUON | {"epochs": epochs, "learning_rate": 3e-3, "weight_decay": 0.05}
    alone = {"steps": 0, "layers": 2, "epochs": epochs}
    yield Candidate("mlp", "appnp", survey.epoch_seconds(64, 1, 0, 2), alone)
    yield replace(_residual(survey, "sage", width=64, layers=4, **usual), copies=2)
    if survey.of_hypergraphs:
        yield from _of_hyperedges(survey, **usual)
        return
    if survey.problem.has_node_classes:
        yield replace(_belief(survey), settings={"epochs": 100, "patience": 20})
    if survey.problem.level == "graph" and survey.problem.regression:
        # Its readout starts from a fit to the numbers of cells, which is exact for any count.
        seconds, has_cells = survey.epoch_seconds(64, 5, 2, 5), survey.lifting is not None
        yield Candidate("counts", "gcn", seconds, {"epochs": epochs}, has_cells)
    yield from _rings(survey, (), width=64 if survey.labels >= _LABELS_FOR_WIDTH else 32, **usual)


def _solvers(survey: Survey) -> Iterator[Candidate]:
    has_cells = survey.lifting is not None and survey.problem.level in ("edge", "cell")
    size = sum(survey.cells[: 2 + has_cells]) * survey.problem.outputs
    steps = 1 if survey.situation.one_graph else survey.graphs / 4
    solve = 2e-3 * steps + 1e-6 * size * (1 + (size / survey.graphs) ** 0.25 / 2)
    # Its search takes as long as some tens of epochs.
    plain = {"rounds": 0, "epochs": 10 if survey.situation.one_graph else 1, "learning_rate": 0.05}
    yield Candidate("least-squares", "hodge", 15 * solve, plain, has_cells)
    yield Candidate("hodge", "hodge", 8 * solve, {}, has_cells, copies=3)


def portfolio(survey: Survey) -> list[Candidate]:
    """Return the candidates. Each comes after those that it waits for."""
    if survey.of_molecules:
        return list(_for_molecules(survey))
    if survey.situation.is_sampled:  # The others would need many times the memory of its inputs.
        return [Candidate("graphsage", "graphsage", survey.epoch_seconds(64, 6, 2, 2))]
    networks = _for_one_graph if survey.situation.one_graph else _for_many_graphs
    others = [*_tables(survey), *_kernels(survey), *networks(survey)]
    if not survey.is_solvable:
        return others
    if survey.problem.level == "flow":
        if survey.situation.one_graph:  # Its few labels teach no other network to conserve a flow.
            return list(_solvers(survey))
        # One scout tells whether the laws miss something.
        others = [c if c.name == "sage" else replace(c, after=c.after or ("sage",)) for c in others]
    return [*_solvers(survey), *others]
