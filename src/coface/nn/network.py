"""A whole model: encoder, backbone, residual wrapper and readout."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from coface import ops
from coface.complexes import Complex
from coface.nn import checks
from coface.nn.encoders import Structure, node_inputs
from coface.nn.layers import Dropout, LayerNorm, Linear, WarmUp
from coface.nn.readouts import CountReadout, PairReadout, PassDown, TargetScale

Level = Literal["node", "edge", "flow", "link", "graph"]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """The shapes of what a model reads and predicts.

    Parameters
    ----------
    features, edge_features : int
        Input columns per node and per edge.
    level : {"node", "edge", "flow", "link", "graph"}
        What has a label. A flow is an edge's value that changes sign with its direction, and a
        link is a pair of nodes that need not be an edge.
    outputs : int
        The number of classes, or of regression targets.
    regression : bool
    """

    features: int
    outputs: int
    level: Level = "node"
    regression: bool = False
    edge_features: int = 0

    def __post_init__(self) -> None:
        checks.at_least(1, features=self.features, outputs=self.outputs)
        checks.at_least(0, edge_features=self.edge_features)
        checks.one_of(("node", "edge", "flow", "link", "graph"), level=self.level)

    @property
    def has_node_classes(self) -> bool:
        """Whether the task is node classification."""
        return self.level == "node" and not self.regression


class Predictor(nn.Module):
    """What the training loop expects of a model.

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

    @property
    def warm_up(self) -> WarmUp | None:
        """The head of a first phase of training, if the model has one."""
        return next((part for part in self.modules() if isinstance(part, WarmUp)), None)

    @property
    def target_deviation(self) -> Tensor | float:
        """The unit in which the training loss measures regression errors."""
        return 1.0

    def forward(
        self,
        x: Tensor,
        complex: Complex,
        edge_x: Tensor | None = None,
        pairs: NDArray | None = None,
    ) -> Tensor:
        """Return logits or values, one row per node, pair or graph.

        Parameters
        ----------
        x : Tensor, shape (nodes, features)
        complex : Complex
        edge_x : Tensor, shape (edges, edge_features), optional
        pairs : integer array, shape (2, count), optional
            For edge, flow and link problems: the pairs of nodes to predict, by default the edges.
        """
        raise NotImplementedError


class Network(Predictor):
    r"""A backbone between an encoder and a readout.

    .. math:: H = \mathrm{encoder}(X), \quad Y = \mathrm{backbone}(H), \quad
              R_r = \mathrm{LN}(Y_r + H_r)

    Each rank of :math:`R` then passes down into the one below, and a head reads the result.

    Parameters
    ----------
    problem : Problem
    encoder, backbone : nn.Module
        Both return one ``[cells, width]`` tensor for each of the lowest ``ranks`` ranks.
    width, ranks : int
    max_rank : int
        The highest rank of the complexes.
    structure : {"none", "degree", "triangles"}
        Structural inputs: see `node_inputs`.
    wrapper : {"residual", "none", "idle"}
        Without the residual, :math:`R = Y`. An idle wrapper owns norms that it never applies.
    readout : {"nodes", "counts", "fitted_counts"}
        "nodes" sums the nodes for a graph's prediction, and leaves regression targets unscaled.
        The others use `CountReadout` and `TargetScale`, which for "fitted_counts" reads the counts.
    dropout : float
        Applied to the embeddings that the readout receives.
    """

    def __init__(
        self,
        problem: Problem,
        encoder: nn.Module,
        backbone: nn.Module,
        *,
        width: int,
        ranks: int,
        max_rank: int,
        structure: Structure,
        wrapper: Literal["residual", "none", "idle"],
        readout: Literal["nodes", "counts", "fitted_counts"],
        dropout: float,
    ) -> None:
        super().__init__(problem)
        self.structure, self.residual = structure, wrapper == "residual"
        self.encoder, self.backbone, self.dropout = encoder, backbone, Dropout(dropout)
        self.norms = nn.ModuleList(LayerNorm(width) for _ in range(ranks * (wrapper != "none")))
        self.downs = nn.ModuleList(PassDown(width) for _ in range(1, ranks))
        self.capturable = getattr(backbone, "capturable", False)
        self.head: nn.Module
        level, outputs = problem.level, problem.outputs
        if level == "graph" and readout != "nodes":
            self.head = CountReadout(width, outputs, ranks, max_rank + 1)
        elif level in ("node", "graph"):
            self.head = Linear(width, outputs)
        else:
            on_edges = 0 if level == "link" else problem.edge_features + width * (ranks > 1)
            self.head = PairReadout(width, outputs, on_edges, flow=level == "flow")
        counted = (max_rank + 1) * (level == "graph" and readout == "fitted_counts")
        scaled = problem.regression and readout != "nodes"
        self.scale = TargetScale(outputs, counted) if scaled else None

    def calibrate(self, targets: NDArray, sizes: NDArray) -> None:
        """Set constants from the training targets and the training graphs' `Complex.sizes`."""
        if isinstance(self.head, CountReadout):
            self.head.typical.copy_(torch.from_numpy(np.maximum(sizes.mean(0), 1)))
        if self.scale is not None:
            if self.problem.level == "flow":  # Either direction of a flow is as good as the other.
                targets = np.concatenate([targets, -targets])
            self.scale.calibrate(targets, sizes if len(self.scale.fit) > 1 else targets[:, :0])

    @property
    def target_deviation(self) -> Tensor | float:
        """The unit in which the training loss measures regression errors."""
        return 1.0 if self.scale is None else self.scale.deviation + (self.scale.deviation == 0)

    def embed(self, x: Tensor, complex: Complex, edge_x: Tensor | None = None) -> list[Tensor]:
        """Return what the head reads: one ``[cells, width]`` tensor per rank."""
        inputs = self.encoder(node_inputs(x, complex, edge_x, self.structure), complex)
        outputs = list(self.backbone(list(inputs), complex))
        expected, got = ([tuple(y.shape) for y in tensors] for tensors in (inputs, outputs))
        if got != expected:
            raise ValueError(f"Expected the backbone to return the shapes {expected}, got {got}.")
        if self.residual:
            outputs = [norm(y, h) for norm, y, h in zip(self.norms, outputs, inputs, strict=True)]
        for rank in range(len(self.downs), 0, -1):
            boundary = complex.boundary(rank, signed=False)
            outputs[rank - 1] = self.downs[rank - 1](outputs[rank], outputs[rank - 1], boundary)
        return outputs

    def forward(
        self,
        x: Tensor,
        complex: Complex,
        edge_x: Tensor | None = None,
        pairs: NDArray | None = None,
    ) -> Tensor:
        """Predict: see `Predictor.forward`."""
        ops.check_signal(x, complex.num_cells[0])
        embeddings = self.embed(x, complex, edge_x)
        nodes = embeddings[0] = self.dropout(embeddings[0])
        if isinstance(self.head, CountReadout):
            output = self.head(embeddings, complex)
        elif isinstance(self.head, PairReadout):
            on_edges = embeddings[1:2] + ([] if edge_x is None else [edge_x])
            on_edges = [] if self.problem.level == "link" else on_edges
            output = self.head(
                nodes, on_edges, complex, complex.edges.T if pairs is None else pairs
            )
        else:
            output = self.head(
                nodes if self.problem.level == "node" else complex.segments(0).sum(nodes)
            )
        return output if self.scale is None else self.scale(output, complex)
