"""The settings that every model has: its width and its lifting."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from coface.complexes import Complex, Domain
from coface.liftings import Lifting, LiftingName
from coface.liftings.lifting import MAX_SIZE
from coface.models.settings import Built, field_names, parse_settings
from coface.nn import Predictor, Problem, checks
from coface.tasks import PAIR_LEVELS

LIFTING_SETTINGS = ("lifting", "max_rank", "max_length", "max_size", "hops", "edges_per_node")
#: The tasks whose items are all still there if some edges are left out.
THINNABLE_LEVELS = ("node", "graph", "link")
_FOR_CELLS = ("lifting", "max_length", "max_size", "edges_per_node")


class Situation(NamedTuple):
    """What `coface.train` adapts a ``tuned`` preset to."""

    one_graph: bool
    #: The nodes have so many features, such as words, that a model can overfit them.
    wide_features: bool
    node_classes: bool
    graphs: int = 1
    regression: bool = False
    #: The graph is so large that each step trains on a sample of it.
    is_sampled: bool = False


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """Settings common to all models. The defaults of each model are its ``tuned`` preset.

    A setting that you change either acts on the problem, or `build` refuses it.

    Parameters
    ----------
    width : int
        Channels per cell.
    lifting, max_rank, max_length, max_size, hops, edges_per_node
        See `coface.liftings.Lifting`.
    averaging : float
        The trained model is the moving average of the weights, with this decay per step; 0 is none.
    """

    #: The settings that a user has changed. It is no field: neither a file nor a copy has it.
    chosen = frozenset[str]()
    #: Whether the model's code may draw from torch's global generator, and not only through ops.
    draws_from_torch: ClassVar[bool] = False
    #: What the model works on. One that needs only incidences takes any `Domain`.
    domain: ClassVar[type[Domain]] = Complex

    width: int = 64
    lifting: LiftingName = "clique"
    max_rank: int = 2
    max_length: int | None = None
    max_size: int = MAX_SIZE
    hops: int = 1
    edges_per_node: int | None = None
    averaging: float = 0.99

    def __post_init__(self) -> None:
        checks.at_least(1, width=self.width)
        checks.within(0, 1, averaging=self.averaging)
        if self.rule.gives_hypergraph:
            if self.domain is Complex:
                raise ValueError(
                    "Expected another lifting than khop: this model reads no hyperedges."
                )
            object.__setattr__(self, "max_rank", 1)

    @classmethod
    def names(cls, fixed: Mapping[str, Any]) -> list[str]:
        """Return the settings that a user can change, given those that its entry fixes."""
        return field_names(cls)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Build the config from values that may be text."""
        return parse_settings(cls, values)

    @classmethod
    def implied(cls, settings: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values without which a user's ``settings`` could not act.

        ``usual`` holds the values of the preset, and those that suit the data.
        """
        is_khop = {**usual, **settings}.get("lifting", cls.lifting) == "khop"
        if is_khop and str(settings.get("max_rank", 1)) != "1":
            raise ValueError("Expected no `max_rank`, which does nothing: hyperedges have rank 1.")
        return {}

    @classmethod
    def suited(cls, situation: Situation) -> dict[str, Any]:
        """Return how the ``tuned`` preset, and its training, adapt to some data."""
        return {}

    @property
    def rule(self) -> Lifting:
        """The lifting that the model expects."""
        return Lifting(*(getattr(self, name) for name in LIFTING_SETTINGS))

    @property
    def ranks(self) -> int:
        """How many ranks, from the nodes up, have a state."""
        return 1

    @property
    def code(self) -> list[Path]:
        """The files, outside any installed package, that another machine needs for the model."""
        return []

    def check_source(self, outside: Path) -> None:
        """Check any code of the user's before the run in the folder ``outside`` loads it."""

    def widened(self, width: int, problem: Problem) -> Self:
        """Return the settings with another value of the width that sets the model's size."""
        return replace(self, width=width)

    def working_memory(self, cells: Sequence[int], problem: Problem) -> int:
        """Estimate, on the low side, the bytes of a training step on so many cells per rank."""
        return 4 * 10 * self.width * sum(cells[: self.ranks])

    def idle(self, problem: Problem) -> dict[str, str]:
        """Return the settings that do nothing on a problem, each with the reason."""
        if self.rule.gives_hypergraph:
            no_edges = {"edges_per_node": "the model reads hyperedges"}
            return {"max_length": "hyperedges have no length"} | no_edges
        idle = {"hops": "it is for the khop lifting"}
        if self.max_rank == 1:
            return idle | dict.fromkeys(_FOR_CELLS, "max_rank is 1")
        has_length = self.lifting in ("cycle", "ring")
        return idle | ({} if has_length else {"max_length": "simplices have no length"})

    def space(self) -> dict[str, Any]:
        """Return what `coface.tune` tries for each setting: a list, or the lowest and highest."""
        space: dict[str, Any] = {}
        for name, value in vars(self).items():
            if name.endswith("width"):
                space[name] = sorted({max(4, value // 2), value, 2 * value})
            elif name.endswith("layers") and value:
                space[name] = max(1, value // 3), max(3, 2 * value)
            elif name.endswith("dropout"):
                space[name] = 0.0, 0.6
        return space

    def idle_without_cells(self, problem: Problem) -> dict[str, str]:
        """Return the `idle` settings of a model that reads a cell only for its signals or label."""
        highest = max(problem.rank, 1 + len(problem.cell_features))
        if highest >= self.max_rank:
            return {}
        unread = LIFTING_SETTINGS if highest == 1 else ["max_rank"]
        return dict.fromkeys(unread, f"the model reads no cell above rank {highest}")

    def refuse_idle(self, *problems: Problem) -> None:
        """Raise if a setting that the user has changed does nothing on any of the problems."""
        reasons = [self.idle(problem) for problem in problems]
        for name in sorted(self.chosen):
            if all(name in idle for idle in reasons):
                raise ValueError(f"Expected no `{name}`, which does nothing: {reasons[0][name]}.")

    def build(self, problem: Problem) -> Predictor:
        """Return a new, untrained model."""
        self.refuse_idle(problem)
        reads_cells = problem.level == "cell" or (self.ranks > 1 and problem.level in PAIR_LEVELS)
        if self.rule.gives_hypergraph and reads_cells:
            raise ValueError(
                f"Expected another lifting than khop for {problem.level} labels: it replaces the "
                "edges and the 2-cells."
            )
        if self.edges_per_node is not None and problem.level not in THINNABLE_LEVELS:
            raise ValueError(f"Expected no `edges_per_node` with {problem.level} labels.")
        return self.predictor(problem)

    def predictor(self, problem: Problem) -> Predictor:
        """Do the work of `build`. Each kind of model defines this."""
        raise NotImplementedError

    def _construct(self, kind: Callable[..., Built], **others: Any) -> Built:
        """Call ``kind`` with each of its arguments that names a setting, and with ``others``."""
        settings = vars(self) | {"ranks": self.ranks}
        named = {key: settings[key] for key in signature(kind).parameters if key in settings}
        return kind(**named | others)
