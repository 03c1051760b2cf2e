"""Bi-SCNN: simplicial convolutions that pass on clipped signs and keep their magnitudes aside."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from coface import ops
from coface.complexes import Complex
from coface.models.config import TOPOBENCH, ModelConfig
from coface.nn import checks
from coface.nn.layers import glorot, uniform
from coface.ops import Operator


@ops.rowwise
def _binarise(p: Tensor, magnitude: Tensor) -> tuple[Tensor, Tensor]:
    return p.clamp(-1.0, 1.0), magnitude * p.abs().mean(-1, keepdim=True)


@ops.rowwise
def _restore(p: Tensor, magnitude: Tensor) -> Tensor:
    return p.clamp(-1.0, 1.0) * (magnitude * p.abs().mean(-1, keepdim=True))


class BinaryStack(nn.Module):
    r"""The layers of one rank, with full-precision weights [1]_.

    .. math:: P^l = Q^{l-1} W_h + L_\downarrow Q^{l-1} W_\downarrow
                    + L_\uparrow Q^{l-1} W_\uparrow, \quad
              Q^l = \mathrm{clip}(P^l, -1, 1), \quad
              Y = Q^L \prod_l \mathrm{mean}|P^l|

    The means run along each row. Each of ``weights`` stacks one layer's ``terms`` matrices.

    References
    ----------
    .. [1] Yan, Kuruoglu. arXiv:2405.04098.
    """

    def __init__(self, inputs: int, width: int, layers: int, terms: int) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            uniform(terms * size, width, bound=glorot(size, width))
            for size in [inputs] + [width] * (layers - 1)
        )
        self.terms = terms

    def forward(self, x: Tensor, laplacians: Sequence[Operator]) -> Tensor:
        """Map ``[cells, inputs]`` to ``[cells, width]``. Missing Laplacians count as zero."""
        magnitude: Tensor | float = 1.0
        for depth, weight in enumerate(self.weights, 1):
            terms = [x, *(ops.shift(x, laplacian) for laplacian in laplacians)]
            if len(terms) < self.terms:
                weight = weight[: len(weight) // self.terms * len(terms)]
            p = ops.linear(terms, weight)
            if depth < len(self.weights):
                x, magnitude = _binarise(p, magnitude)
        return _restore(p, magnitude)


class BiSCNN(nn.Module):
    """One `BinaryStack` per rank. The ranks do not mix.

    Parameters
    ----------
    width : int or sequence of int
        Channels between the layers and out, for all ranks or for each.
    in_channels : int or sequence of int, optional
        Channels in, by default ``width``.
    ranks : int, optional
        The number of ranks from the nodes up: by default 3, or as many as there are widths.
    layers : int
    normalise : bool
        Scale the Laplacians so that no signal grows.
    signed : bool
        For a `Complex`: keep the Laplacians' signs, as flows need. Features that do not change
        sign with a cell's orientation need the unsigned ones.
    top_upper : bool
        Give the highest rank an upper weight. It only acts if the complex has a rank above.
    """

    capturable = True

    def __init__(
        self,
        width: int | Sequence[int],
        *,
        in_channels: int | Sequence[int] | None = None,
        ranks: int | None = None,
        layers: int = 2,
        normalise: bool = True,
        signed: bool = False,
        top_upper: bool = True,
    ) -> None:
        super().__init__()
        sizes = [width if in_channels is None else in_channels, width]
        if ranks is None:
            ranks = next((len(size) for size in sizes if isinstance(size, Sequence)), 3)
        checks.at_least(1, ranks=ranks, layers=layers)
        inputs, widths = (size if isinstance(size, Sequence) else [size] * ranks for size in sizes)
        if not len(inputs) == len(widths) == ranks:
            raise ValueError(f"Expected {ranks} widths, one per rank; got {inputs} and {widths}.")
        self.normalise, self.signed, self.stacks = normalise, signed, nn.ModuleList()
        self.top_upper = top_upper
        for rank in range(ranks):
            checks.at_least(1, width=widths[rank], in_channels=inputs[rank])
            terms = 1 + (rank > 0) + (top_upper or rank < ranks - 1)
            self.stacks.append(BinaryStack(inputs[rank], widths[rank], layers, terms))

    def forward(
        self, x_all: Sequence[Tensor], laplacian_all: Any, incidence_all: Any = None
    ) -> tuple[Tensor, ...]:
        """Map one ``[cells, in_channels]`` tensor per rank to one ``[cells, width]`` per rank.

        Parameters
        ----------
        x_all : sequence of Tensor
        laplacian_all : Complex or sequence of operators
            ``(L0, lower L1, upper L1, lower L2, ...)``, dense or sparse. The upper Laplacian of
            the highest rank may be left out.
        incidence_all : optional
            Unused, as the ranks do not mix. TopoBench passes it.
        """
        ranks = len(self.stacks)
        if len(x_all) != ranks:
            raise ValueError(f"Expected features for {ranks} ranks, got {len(x_all)}.")
        counts = (2 * ranks - 2, 2 * ranks - 1)[: 1 + self.top_upper]
        # Laplacian i acts on rank (i + 1) // 2: the odd ones are lower, the even ones upper.
        if isinstance(laplacian_all, Complex):
            options = {"signed": self.signed, "normalised": self.normalise}
            laplacians = [
                laplacian_all.laplacian((i + 1) // 2, "lower" if i % 2 else "upper", **options)
                for i in range(counts[-1] if laplacian_all.max_rank >= ranks else counts[0])
            ]
        elif len(laplacian_all) in counts:
            laplacians = [
                ops.as_operator(given, len(x_all[(i + 1) // 2]), f"laplacian_all[{i}]")
                for i, given in enumerate(laplacian_all)
            ]
            laplacians = [ops.normalised(op) if self.normalise else op for op in laplacians]
        else:
            raise ValueError(
                f"Expected {' or '.join(map(str, counts))} Laplacians for {ranks} ranks, as "
                f"(L0, lower L1, upper L1, ...); got {len(laplacian_all)}."
            )
        return tuple(
            stack(x, laplacians[max(2 * rank - 1, 0) : 2 * rank + 1])
            for rank, (stack, x) in enumerate(zip(self.stacks, x_all, strict=True))
        )


@dataclass(frozen=True, kw_only=True)
class BiSCNNConfig(ModelConfig):
    """The settings of `BiSCNN`, and those of `ModelConfig`."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "tuned": {},
        "published": TOPOBENCH | {"normalise": False, "top_upper": True},
    }

    layers: int = 2
    normalise: bool = True
    top_upper: bool = False

    def backbone(self) -> nn.Module:
        """Return a new `BiSCNN`."""
        return BiSCNN(
            self.width,
            ranks=self.ranks,
            layers=self.layers,
            normalise=self.normalise,
            top_upper=self.top_upper,
        )
