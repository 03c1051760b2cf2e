"""One way to build a model: an encoder, a backbone, a residual wrapper and a readout."""

from inspect import signature
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from coface.complexes import Batch
from coface.complexes.sample import Sample
from coface.nn.inputs import Structure, node_inputs
from coface.nn.layers import Dropout, LayerNorm
from coface.nn.predictor import Predictor, Problem
from coface.nn.readouts import CountReadout, PassDown, readout_for
from coface.nn.targets import TargetScale

Wrapper = Literal["residual", "none", "idle", "doubled"]


class Network(Predictor):
    r"""A backbone between an encoder and a readout.

    .. math:: H = \mathrm{encoder}(X), \quad Y = \mathrm{backbone}(H), \quad
              R_r = \mathrm{LN}(Y_r + H_r)

    Each rank of :math:`R` then passes down into the one below, and a head reads the result.

    Parameters
    ----------
    problem : Problem
    encoder, backbone : nn.Module
        Both return one ``[cells, width]`` tensor for each of the lowest ``ranks`` ranks. If the
        backbone's ``forward`` has an argument ``signals``, it gets `Batch.signals`.
    width, ranks : int
    max_rank : int
        The highest rank of the complexes.
    structure : {"none", "degree", "triangles"}
        Structural inputs: see `node_inputs`.
    wrapper : {"residual", "none", "idle", "doubled"}
        Without the residual, :math:`R = Y`. An idle wrapper owns norms that it never applies, and
        a doubled one adds :math:`Y` in place of :math:`H`.
    readout : {"nodes", "counts", "fitted_counts"}
        "nodes" sums the nodes for a graph's prediction, and leaves regression targets unscaled.
        The others use `CountReadout` and `TargetScale`, which for "fitted_counts" reads the counts.
    dropout : float
        Applied to the nodes' embeddings that the readout receives.
    state_dropout : float
        Applied to :math:`H`.
    pass_down, signed : bool
        Whether each rank passes down into the one below, and whether through signed boundaries.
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
        wrapper: Wrapper,
        readout: Literal["nodes", "counts", "fitted_counts"],
        dropout: float,
        state_dropout: float = 0.0,
        pass_down: bool = True,
        signed: bool = False,
    ) -> None:
        super().__init__(problem)
        self.structure, self.wrapper, self.signed = structure, wrapper, signed
        self.state_dropout = Dropout(state_dropout)
        self.encoder, self.backbone, self.dropout = encoder, backbone, Dropout(dropout)
        self.norms = nn.ModuleList(LayerNorm(width) for _ in range(ranks) if wrapper != "none")
        self.downs = nn.ModuleList(PassDown(width) for _ in range(1, ranks) if pass_down)
        self.capturable = getattr(backbone, "capturable", False)
        self.reads_signals = "signals" in signature(backbone.forward).parameters
        self.head = readout_for(problem, width, ranks, None if readout == "nodes" else max_rank + 1)
        self.scale = None
        if problem.regression and readout != "nodes":
            fits_counts = problem.level == "graph" and readout == "fitted_counts"
            self.scale = TargetScale(problem.outputs, max_rank + 1 if fits_counts else 0)

    def calibrate(self, targets: NDArray, sizes: NDArray) -> None:
        """See `Predictor`."""
        if isinstance(self.head, CountReadout):
            self.head.typical.copy_(torch.from_numpy(np.maximum(sizes.mean(0), 1)))
        if self.scale is not None:
            self.scale.calibrate(targets, sizes, signed=self.problem.level == "flow")

    @property
    def target_deviation(self) -> Tensor | float:
        """See `Predictor`."""
        return 1.0 if self.scale is None else self.scale.unit

    def hidden_layers(self) -> list[nn.Module]:
        """See `Predictor`."""
        return [self.backbone, self.downs]

    def states(self, batch: Batch) -> list[Tensor]:
        """Return what the readout receives: one ``[cells, width]`` tensor per rank."""
        complex = batch.domain
        blocks = node_inputs(batch, self.structure)
        if getattr(self.encoder, "edges_alone", False):
            del blocks[1]
        inputs = list(map(self.state_dropout, self.encoder(blocks, complex, batch.inputs)))
        named = {"signals": batch.signals} if self.reads_signals else {}
        outputs = list(self.backbone(list(inputs), complex, **named))
        if isinstance(complex, Sample) and outputs and len(outputs[0]) == len(complex.seeds):
            inputs[0] = batch.select(inputs[0])  # The backbone has used `Domain.hops`.
        expected, got = ([tuple(y.shape) for y in tensors] for tensors in (inputs, outputs))
        if got != expected:
            raise ValueError(f"Expected the backbone to return the shapes {expected}, got {got}.")
        if self.wrapper in ("residual", "doubled"):
            added = inputs if self.wrapper == "residual" else outputs
            outputs = [norm(y, h) for norm, y, h in zip(self.norms, outputs, added, strict=True)]
        for rank in range(len(self.downs), 0, -1):
            boundary = complex.boundary(rank, signed=self.signed)
            outputs[rank - 1] = self.downs[rank - 1](outputs[rank], outputs[rank - 1], boundary)
        return [self.dropout(outputs[0]), *outputs[1:]]

    def embed(self, batch: Batch) -> Tensor:
        """See `Predictor`."""
        return torch.cat(self.head.describe(self.states(batch), batch), 1)

    def predict(self, batch: Batch) -> Tensor:
        """See `Predictor`."""
        output = self.head.predict(self.states(batch), batch)
        return output if self.scale is None else self.scale(output, batch.domain)
