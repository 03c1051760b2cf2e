"""From the user's options to the data, the task and the experiment of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

from coface.complexes import Complex
from coface.data import Graphs, Layout, infer_task
from coface.data.blanks import with_blanks
from coface.data.coding import is_label
from coface.data.graphs import rank_of
from coface.data.labels import label_names, task_name
from coface.data.readers.dispatch import read_like
from coface.data.selection import with_inputs
from coface.layout import POINT_LIFTINGS
from coface.models import ModelEntry, find_entry
from coface.models.config import THINNABLE_LEVELS
from coface.models.settings import field_names, parse_settings
from coface.nn import checks
from coface.runs import transfer
from coface.runs.defaults import (
    MOLECULE_MODEL,
    default_model,
    defaults_for,
    edges_per_node,
    lifting_with_cells,
)
from coface.runs.experiment import DEFAULT_MODEL, Experiment
from coface.runs.folders import earlier
from coface.runs.resuming import kept_known_values, kept_options
from coface.runs.run import Run
from coface.tasks import AnyTask, Metric
from coface.training.recipe import check_names
from coface.training.sampler import Sampler

#: The model that stands for an ensemble: see `coface.search`.
AUTO = "auto"
#: The model that stands for the one network of `default_model`.
SINGLE = "single"
_LAYOUT = field_names(Layout)


def _check_names(model: str | None, settings: Mapping[str, Any]) -> None:
    """Refuse a setting that the model lacks or, until the data chooses one, that each may lack."""
    if model in (None, SINGLE):
        of_molecules = find_entry(MOLECULE_MODEL).config.names({})
        settings = {key: value for key, value in settings.items() if key not in of_molecules}
    if model != AUTO:  # That checks them against its members.
        check_names(DEFAULT_MODEL if model in (None, SINGLE) else str(model), settings)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `coface.train` that say what to train, and on which columns."""

    model: str | None = None
    preset: str = "tuned"
    task: str | None = None
    label: str | Sequence[str] = "label"
    features: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    metric: str | None = None
    seed: int = 42
    split: int = 0
    folds: int | None = None
    start_from: Run | None = None
    #: The default of ``label_inputs`` for values, if a folder from an earlier coface fixes it.
    known_values: bool | None = None
    layout: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """Sort keyword arguments, and refuse a mistyped one before any slow work."""
        own = set(field_names(cls)) - {"known_values", "layout", "settings"}
        named = {key: value for key, value in given.items() if key in own}
        layout = {key: value for key, value in given.items() if key in _LAYOUT}
        settings = {key: value for key, value in given.items() if key not in (*own, *_LAYOUT)}
        if settings.get("lifting") in POINT_LIFTINGS:  # It makes the data's edges, for any model.
            layout["point_lifting"] = settings.pop("lifting")
        if named.get("start_from") is not None:
            named |= transfer.options_from(named["start_from"], named.get("model"))
        _check_names(named.get("model"), settings)
        if (metric := named.get("metric")) is not None:
            named["metric"] = metric = metric.lower().replace("-", "_")
            checks.one_of(get_args(Metric), metric=metric)
            if settings.setdefault("monitor", metric) != metric:
                raise ValueError("Expected either `metric` or `monitor`: both name that score.")
        return cls(**named, layout=layout, settings=settings)

    def continuing(self, out: Path) -> "Options":
        """Return the options for work in ``out``, which may have begun with other defaults."""
        return replace(self, known_values=kept_known_values(out))

    def read(self, data: Any, out: Path | None) -> Graphs:
        """Read the data, as the run in ``out`` or the run to start from did, wherever that fits."""
        usual = kept_options(out)[0]
        if self.start_from is not None:
            usual = usual.over(self.start_from.coding.layout)
        return read_like(usual, data, self.label, self.task, None, dict(self.layout))


class Plan(NamedTuple):
    """The graphs with their inputs and labels alone, the task, and how to train for it."""

    graphs: Graphs
    task: AnyTask
    experiment: Experiment
    start: Run | None = None


def _usable_molecules(graphs: Graphs, labels: list[str], options: Options) -> Graphs:
    """Refuse a task that molecules do not have, and take their rings from a model of bonds."""
    if not graphs.complex.num_graphs:
        raise ValueError(f"RDKit can read none of the molecules in {graphs.name}.")
    graphs.refuse_unreadable(*labels)
    if task_name(options.task) == "link-prediction":
        raise ValueError(f"{graphs.name} holds molecules, which have labels and no links to find.")
    if missing := [label for label in labels if label not in graphs.tables["graph"]]:
        raise ValueError(
            f"{graphs.name} has no column {missing[0]!r} to predict (its columns: "
            f"{', '.join(list(graphs.tables['graph'])[:30]) or 'none'}). Name one with --label."
        )
    if str(options.settings.get("max_rank")) == "1":
        return graphs.with_columns(lambda unit, name: unit != "cell")
    return graphs


def _wants_known_values(graphs: Graphs, task: AnyTask, options: Options) -> bool | None:
    """Say whether known values are to be inputs, unless that is for the data to decide."""
    settings, entry = options.settings, find_entry(options.model or DEFAULT_MODEL)
    if "label_inputs" in settings:
        return parse_settings(Sampler, {"label_inputs": settings["label_inputs"]}).label_inputs
    if options.start_from is not None:
        return options.start_from.task.fills_blanks
    if entry.needs_known_values:
        return True
    is_sampled = (graphs.is_large and task.level == "node") or "part_nodes" in settings
    return False if is_sampled or _reads_hyperedges(entry, options) else options.known_values


def _reads_hyperedges(entry: ModelEntry, options: Options) -> bool:
    usual = entry.presets.get(options.preset, {}).get("lifting", entry.config.lifting)
    return bool(options.settings.get("lifting", usual) == "khop")


def _may_sample(entry: ModelEntry, options: Options) -> bool:
    """Say whether the user's settings allow steps on samples of a large graph."""
    given = {k: v for k, v in options.settings.items() if k in ("part_nodes", "label_inputs")}
    sampler = parse_settings(Sampler, given)
    wants_whole = sampler.label_inputs or ("part_nodes" in given and sampler.part_nodes is None)
    return not wants_whole and not _reads_hyperedges(entry, options)


def select(graphs: Graphs, options: Options, kept: dict[str, Any]) -> tuple[Graphs, AnyTask]:
    """Choose the inputs and the task. This takes its entries out of ``kept``."""
    labels, features, usual = (
        label_names(options.label),
        options.features,
        kept.pop("features", None),
    )
    if not kept.pop("cell_columns", True):
        graphs = graphs.with_columns(lambda unit, name: (rank_of(unit) or 0) < 2)
    columns = {name for table in graphs.tables.values() for name in table}
    if options.start_from is not None:
        labels, usual = transfer.columns_from(options.start_from, columns, labels)
    if features is None and usual is not None:
        features = [name for name in usual if name in columns and name not in labels]
    name, structure = kept.pop("task", None), None
    if graphs.molecules is not None:
        graphs = _usable_molecules(graphs, labels, options)
        structure = find_entry(options.model or MOLECULE_MODEL).inputs.get(options.preset)
    graphs = with_inputs(graphs, labels, features, options.exclude, structure)
    task = infer_task(
        graphs, options.task or name, labels, None if options.folds else options.split
    )
    wanted = _wants_known_values(graphs, task, options)
    task = with_blanks(graphs, task, wanted, folds=bool(options.folds))
    return graphs.with_columns(lambda u, name: name not in labels or is_label(task, u, name)), task


def _for_hypergraphs(graphs: Graphs, entry: ModelEntry, options: Options) -> dict[str, Any]:
    """Leave a model the hyperedges if it can read them, or else choose its conversion."""
    settings = options.settings
    for name in sorted(settings.keys() & {"hops", "edges_per_node"}):
        raise ValueError(f"Expected no `{name}`, which does nothing: {graphs.name} has hyperedges.")
    if "lifting" in settings:
        return {}
    if "max_length" in settings:
        return {"lifting": "ring"}
    config = entry.configure(options.preset, {}, {})
    rank = str(settings.get("max_rank", config.max_rank))
    weighs_pairs = settings.get("convolution") == "attention"
    if rank == "1":
        return {} if config.domain is Complex or weighs_pairs else {"lifting": "khop"}
    return {"lifting": "closure"} if config.lifting in ("clique", "khop") else {}


def _lifting_defaults(
    graphs: Graphs, task: AnyTask, model: str, options: Options
) -> dict[str, Any]:
    """Return a lifting that keeps the data's own signals, or finds cells for a user's model."""
    settings, needed = options.settings, max(rank_of(unit) or 0 for unit in graphs.tables)
    entry = find_entry(model)
    if graphs.hyperedges is not None:
        return _for_hypergraphs(graphs, entry, options)
    usual = entry.presets.get(options.preset, {})
    if _reads_hyperedges(entry, options):
        return {}
    if graphs.complex.max_rank > 1:
        if named := settings.keys() & {"lifting", "max_length", "edges_per_node"}:
            reason = f"{graphs.name} lists its own cells"
            raise ValueError(f"Expected no `{min(named)}`, which does nothing: {reason}.")
        return {"max_rank": needed} if needed > 1 else {}
    is_open = not (graphs.has_protocol or settings.keys() & {"lifting", "max_rank"})
    if not (is_open and entry.chooses_lifting and "lifting" not in usual):
        return {}
    if "max_length" in settings:
        return {"lifting": "ring"}
    if task.level == "link" and not options.folds:
        graphs = graphs.without_held_out_edges(options.split)
    return {"lifting": lifting_with_cells(graphs.complex)}


def _thinning(graphs: Graphs, task: AnyTask, model: str, options: Options) -> dict[str, Any]:
    """Give a model with a state on each cell a sample of a graph that is too rich for it."""
    if graphs.complex.max_rank > 1 or graphs.hyperedges or task.level not in THINNABLE_LEVELS:
        return {}
    if (count := edges_per_node(graphs.complex)) is None:
        return {}
    entry = find_entry(model)
    own = entry.config.names(entry.fixed)
    settings = {name: value for name, value in options.settings.items() if name in own}
    config = entry.configure(options.preset, settings, {})
    return {"edges_per_node": count} if config.ranks > 1 and config.max_rank > 1 else {}


def plan(graphs: Graphs, options: Options, out: Path | None) -> Plan:
    """Apply the options to graphs that have been read, for a run in the folder ``out``."""
    options = replace(options, model=None) if options.model == SINGLE else options
    kept, settings, start = kept_options(out)[1], dict(options.settings), options.start_from
    if options.model == AUTO:
        raise ValueError("Expected a single model, such as ring; auto is for `coface.train`.")
    is_continued = out is not None and bool(earlier(out))
    graphs, task = select(graphs, options, kept)
    model, preset = options.model, options.preset
    model = model or (DEFAULT_MODEL if preset == "small" else default_model(graphs, task))
    find_entry(model).check(task.level)
    may_sample = _may_sample(find_entry(model), options)
    defaults = defaults_for(graphs, task, model, preset, may_sample=may_sample)
    if "monitor" in settings and "loss_weight" in defaults:
        defaults["loss_weight"] = 0.0  # The user's score decides, and the loss only settles ties.
    if "lifting" not in kept:
        defaults |= _lifting_defaults(graphs, task, model, options)
    defaults |= _thinning(graphs, task, model, options)
    if start is not None:
        preset, defaults = start.experiment.preset, defaults | transfer.settings_from(start)
    experiment = replace(
        Experiment.create(model, preset, settings, defaults | kept),
        seed=options.seed,
        split=options.split,
        folds=options.folds,
        metric=options.metric,  # type: ignore[arg-type]
        start=None if start is None else transfer.weights_digest(start),
    )
    for unit in () if experiment.lifting.gives_hypergraph else graphs.tables:
        if (rank := rank_of(unit) or 0) > experiment.config.max_rank:
            names = ", ".join(map(repr, graphs.tables[unit]))
            raise ValueError(
                f"Expected a max_rank of {rank} or more, for the {unit} columns {names}."
            )
    # A folder is compared with its own settings, among which an earlier coface allowed idle ones.
    return Plan(graphs, task, experiment.accepted() if is_continued else experiment, start)
