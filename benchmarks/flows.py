"""Fill in the blank flows of generated water and traffic networks, beside tuned least squares.

The baseline minimises ``|B f - demand|^2 + ridge |f|^2`` over the blanks, with the ridge chosen on
hidden known flows. Errors are against the flows that a meter would have shown.
"""

import itertools
import json
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import parser, record, run_all
from numpy.typing import NDArray
from scipy import sparse, spatial
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

import coface

NODES, BLANKS = 400, (0.1, 0.4, 0.7)


class Case(NamedTuple):
    """A kind of network, what its files tell, and what spoils its balance."""

    kind: str
    demands: bool = True
    features: bool = True
    noise: float = 0.0
    unmetered: int = 0


CASES = {
    "Water": Case("water"),
    "Water, no demands": Case("water", demands=False),
    "Water, no pipe sizes": Case("water", features=False),
    "Water, noise and unmetered sources": Case("water", noise=0.05, unmetered=3),
    "Traffic": Case("traffic"),
    "Traffic, noise and no demands": Case("traffic", demands=False, noise=0.05),
}


class Network(NamedTuple):
    """The columns of both tables, the incidence matrix, and every flow."""

    nodes: dict[str, NDArray]
    edges: dict[str, NDArray]
    incidence: Any
    flow: NDArray


def _streets(random: np.random.Generator, count: int) -> tuple[NDArray, NDArray]:
    """Return the ends and lengths of a planar network with about 1.7 edges for each node."""
    places = random.random((count, 2))
    corners = spatial.Delaunay(places).simplices
    ends = np.unique(np.sort(np.r_[corners[:, :2], corners[:, 1:], corners[:, ::2]], 1), axis=0)
    length = np.linalg.norm(places[ends[:, 0]] - places[ends[:, 1]], axis=1) + 0.01
    tree = csgraph.minimum_spanning_tree(sparse.csr_array((length, tuple(ends.T)), (count, count)))
    kept = (tree[ends[:, 0], ends[:, 1]] > 0) | ((random.random(len(ends)) < 0.4) & (length < 0.2))
    return random.permuted(ends[kept], axis=1), length[kept]


def _water(incidence: Any, conductance: NDArray, demand: NDArray) -> NDArray:
    """Return the flows under the law of Hazen and Williams: ``f = c * drop ** 0.54``."""
    flow = np.ones(len(conductance))
    for _ in range(40):
        slope = conductance**1.852 * (np.abs(flow) + 1e-6) ** -0.852
        laplacian = (incidence @ sparse.diags_array(slope) @ incidence.T).tocsc()
        flow = slope * (incidence.T @ np.r_[0, spsolve(laplacian[1:, 1:], demand[1:])])
    return flow


def _traffic(random: np.random.Generator, ends: NDArray, time: NDArray, count: int) -> NDArray:
    """Return the net flows of trips to a few centres, each on its driver's own quickest route."""
    flow, edge = np.zeros(len(ends)), {(u, v): n for n, (u, v) in enumerate(ends.tolist())}
    for centre in random.choice(count, 6).repeat(10):
        felt = sparse.csr_array(
            (time * random.lognormal(0, 0.3, len(time)), tuple(ends.T)), (count, count)
        )
        onward = csgraph.dijkstra(felt, False, centre, True)[1]
        for node in random.choice(count, 60).tolist():
            while (after := int(onward[node])) >= 0:
                flow[edge.get((node, after), edge.get((after, node)))] += (
                    1 if (node, after) in edge else -1
                )
                node = after
    return flow


def generate(case: Case, seed: int, count: int = NODES) -> Network:
    """Draw a network."""
    random = np.random.default_rng(seed)
    ends, length = _streets(random, count)
    signs, numbers = np.tile([-1.0, 1.0], len(ends)), np.arange(len(ends)).repeat(2)
    incidence = sparse.csr_array((signs, (ends.ravel(), numbers)), (count, len(ends)))
    if case.kind == "water":
        sizes = {"length": length, "diameter": random.choice([0.1, 0.15, 0.2, 0.3, 0.5], len(ends))}
        demand, sources = random.gamma(2, 0.5, count), random.choice(count, 6, replace=False)
        demand[sources] -= demand.sum() / len(sources)
        flow = _water(incidence, sizes["diameter"] ** 2.63 / length**0.54, demand)
        demand[sources[: case.unmetered]] = 0
    else:
        sizes = {"length": length, "speed": random.choice([30, 50, 100], len(ends))}
        flow = _traffic(random, ends, length / sizes["speed"], count)
        demand = incidence @ flow
    flow = flow + case.noise * flow.std() * random.normal(size=len(flow))
    nodes = {"id": np.arange(count)} | ({"demand": demand} if case.demands else {})
    edges = {"source": ends[:, 0], "target": ends[:, 1]} | (sizes if case.features else {})
    return Network(nodes, edges, incidence, flow)


def least_squares(network: Network, is_blank: NDArray, random: np.random.Generator) -> NDArray:
    """Return the baseline's flows, with its ridge tuned on five folds of the known ones."""

    def filled(hidden: NDArray, ridge: float) -> NDArray:
        flow, free = np.where(hidden, 0, network.flow), network.incidence[:, hidden]
        normal = free.T @ free + ridge * sparse.eye_array(free.shape[1])
        excess = network.nodes.get("demand", 0) - network.incidence @ flow
        flow[hidden] = spsolve(normal.tocsc(), free.T @ excess)
        return flow

    fold = random.integers(5, size=len(is_blank))
    held_out = [~is_blank & (fold == number) for number in range(5)]

    def cost(ridge: float) -> float:
        return sum(
            np.square(filled(is_blank | own, ridge) - network.flow)[own].sum() for own in held_out
        )

    return filled(is_blank, min(np.logspace(-6, 2, 17), key=cost))


def measure(name: str, share: float, seed: int, file: Path, **options: Any) -> None:
    """Write the errors on one network's blanks, as shares of the mean square of its flows."""
    import pyarrow as pa

    network, random = generate(CASES[name], seed), np.random.default_rng([seed, 1])
    is_blank, start = random.random(len(network.flow)) < share, time.perf_counter()
    edges = pa.table(network.edges | {"flow": np.where(is_blank, np.nan, network.flow)})
    data = {"nodes": pa.table(network.nodes), "edges": edges}
    with tempfile.TemporaryDirectory() as out, warnings.catch_warnings(action="ignore"):
        run = coface.train(data, out, label="flow", progress=False, **options)
        ours, reported = run.predict(data)["prediction"], run.metrics["test"]["mse"]
    found = {
        "seconds": time.perf_counter() - start,
        "reported": reported / np.square(network.flow).mean(),
    }
    for side, flow in ("coface", ours), ("baseline", least_squares(network, is_blank, random)):
        found[side] = (
            np.square(flow - network.flow)[is_blank].mean() / np.square(network.flow).mean()
        )
    file.write_text(json.dumps({"case": name, "blank": share, "seed": seed} | found))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, nargs="+", default=range(100, 104))
    given = arguments.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    runs = itertools.product(given.seeds, CASES, BLANKS)
    files = {
        given.out / f"{name} {share} {seed}.json": (name, share, seed) for seed, name, share in runs
    }
    run_all(
        {f.stem: partial(measure, *run, f) for f, run in files.items() if not f.exists()},
        given.workers,
    )
    record("flows", [json.loads(file.read_text()) for file in files])
