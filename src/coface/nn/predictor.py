"""What training expects of a model, and the shapes that a model is built for."""

from collections.abc import Iterator
from dataclasses import dataclass

from numpy.typing import NDArray
from torch import Tensor, nn

from coface import ops
from coface.complexes import Batch, Domain, Signal
from coface.nn import checks
from coface.nn.layers import Linear, WarmUp
from coface.tasks import LEVELS, Blanks, Level
from coface.tasks.task import rank_at


@dataclass(frozen=True, kw_only=True)
class Problem:
    """The shapes of what a model reads and predicts.

    Parameters
    ----------
    features, edge_features : int
        Input columns per node, and per edge or hyperedge.
    cell_features : tuple of int
        Input columns per cell, for each rank from 2 up.
    level : {"node", "edge", "row", "flow", "link", "cell", "graph", "hyperedge", "hyperlink"}
        What has a label. A row is one line of the table of edges, and a cell has rank 2 or
        more. A flow is an edge's value that changes sign with its direction, and a link is a pair
        of nodes that need not be an edge. A hyperlink is a set of nodes that need not be a
        hyperedge.
    outputs : int
        The number of classes, or of regression targets.
    regression : bool
    labels : int
        For classes: how many labels share the outputs.
    row_features : int
        The columns of `Batch.item_inputs`.
    directed : bool
        For rows: it matters which node is the source.
    signals : tuple of Signal
        What the input columns hold.
    cell_rank : int
        For the level "cell".
    blanks : Blanks, optional
        If known values are among the signals: their scale.
    """

    features: int
    outputs: int
    level: Level = "node"
    regression: bool = False
    edge_features: int = 0
    cell_features: tuple[int, ...] = ()
    labels: int = 1
    row_features: int = 0
    directed: bool = False
    signals: tuple[Signal, ...] = ()
    cell_rank: int = 2
    blanks: Blanks | None = None

    def __post_init__(self) -> None:
        checks.at_least(1, features=self.features, outputs=self.outputs, labels=self.labels)
        checks.at_least(0, edge_features=self.edge_features, row_features=self.row_features)
        checks.one_of(LEVELS, level=self.level)

    @property
    def rank(self) -> int:
        """The rank of what has a label, if that is a cell."""
        return rank_at(self.level, self.cell_rank)

    @property
    def has_node_classes(self) -> bool:
        """Whether the task is to give each node one class."""
        return self.level == "node" and not self.regression and self.labels == 1

    @property
    def all_features(self) -> int:
        """The input columns of all ranks together."""
        return self.features + self.edge_features + sum(self.cell_features)

    def features_on(self, rank: int) -> int:
        """Return the input columns of one rank."""
        counts = self.features, self.edge_features, *self.cell_features
        return counts[rank] if rank < len(counts) else 0


class Predictor(nn.Module):
    """A whole model, from a `Batch` to logits or values.

    Attributes
    ----------
    capturable : bool
        A promise that lets a GPU replay the model's steps on padded batches: rows interact only
        through the complex's operators and segments, all random draws are made by `coface.ops`,
        and Python takes the same path in each step.
    """

    capturable = False

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem

    def calibrate(self, targets: NDArray, sizes: NDArray) -> None:
        """Set constants from the training targets and the training graphs' `Complex.sizes`."""

    def adapt(self, batches: Iterator[Batch]) -> None:
        """To fill in blanks: set constants from an endless run of training batches."""

    @property
    def warm_up(self) -> WarmUp | None:
        """The head of a first phase of training, if the model has one."""
        return next((part for part in self.modules() if isinstance(part, WarmUp)), None)

    @property
    def target_deviation(self) -> Tensor | float:
        """The unit in which the training loss measures regression errors."""
        return 1.0

    def hidden_layers(self) -> list[nn.Module]:
        """Return the parts that neither read the inputs nor give the outputs."""
        return []

    def hidden_matrices(self) -> Iterator[tuple[nn.Parameter, float]]:
        """Yield the weight matrices of those parts, each with the gain that it is used with."""
        for module in nn.ModuleList(self.hidden_layers()).modules():
            is_list = isinstance(module, nn.ParameterList)
            for name, weight in module.named_parameters(recurse=False):
                is_matrix = weight.ndim == 2 and min(weight.shape) > 1
                is_map = (is_list or "weight" in name) and not isinstance(module, nn.Embedding)
                if is_matrix and is_map:
                    yield weight, module.gain if isinstance(module, Linear) else 1.0

    def embed(self, batch: Batch) -> Tensor:
        """Return what the last layer reads: a row for each node, pair, cell or graph."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Tensor:
        """Return logits or values: a row for each node, pair, cell or graph."""
        raise NotImplementedError

    def forward(
        self,
        x: Batch | Tensor,
        complex: Domain | None = None,
        edge_x: Tensor | None = None,
        pairs: NDArray | None = None,
    ) -> Tensor:
        """Return logits or values, given a `Batch` or its parts.

        For a batch there is a row for each of its `Batch.targets`.

        Parameters
        ----------
        x : Batch, or Tensor of shape (nodes, features)
        complex : Complex or Hypergraph
        edge_x : Tensor, shape (edges, edge_features), optional
        pairs : integer array, shape (2, count), optional
            For edge, flow and link problems: the pairs of nodes to predict, by default the edges.
        """
        if isinstance(x, Batch):
            return x.select(self.predict(x))
        if complex is None:
            raise TypeError("Expected a Batch, or the nodes' features and a Complex.")
        ops.check_signal(x, complex.num_cells[0])
        return self.predict(Batch(domain=complex, inputs=(x, edge_x), pairs=pairs))
