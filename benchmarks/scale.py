"""Start-up, a graph of ten million edges, two threads, and steps on other shapes of data."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import torch
from common import HEAVY, command, first_batch, record_each, seconds, side_by_side

import coface
from coface import Complex
from coface.training.runtime import reusing_memory, using_threads

MODELS = ("gcn", "polynormer", "airtnn", "biscnn", "mpsn", "belief")
COFACE = "-m", "coface"


def random_edges(nodes: int, edges: int) -> np.ndarray:
    """Draw edges with hubs and with triangles: half are between nearby nodes, in a hidden order."""
    random = np.random.default_rng(0)
    first = random.integers(nodes, size=edges)
    near, far = first + random.integers(1, 30, edges), nodes * random.random(edges) ** 2
    second = np.where(random.random(edges) < 0.5, near % nodes, far.astype(int))
    return random.permutation(nodes)[np.stack([first, second])]


def pass_on(name: str, graphs: Complex, width: int = 64) -> tuple[Callable[[], Any], int]:
    """Return a forward and backward pass of a tuned model, and the cells that it reads."""
    config = (
        coface.configure(name, "small") if name == "belief" else coface.configure(name, width=width)
    )
    complex, model = config.rule(graphs), config.build(coface.Problem(features=15, outputs=4))
    x, weights = torch.randn(complex.num_cells[0], 15), list(model.parameters())
    return (
        lambda: torch.autograd.grad(model(x, complex).sum(), weights, allow_unused=True),
        sum(complex.num_cells),
    )


def start_up(folder: Path) -> dict[str, Any]:
    """Time whole commands. A cold start has empty caches of kernels and of data."""
    found = {"coface --help": seconds(partial(command, *COFACE, "--help"))}
    train = *COFACE, "train", "MUTAG", "--epochs", 1, "--threads", 1, "--model"
    command(*train, "gcn", "--out", folder / "first")
    predict = (
        *COFACE,
        "predict",
        folder / "first",
        "MUTAG",
        "--threads",
        1,
        "--out",
        folder / "p.csv",
    )
    works = {"import torch": ("-c", "import torch"), "coface predict, warm": predict}
    found |= side_by_side(
        {key: partial(command, *arguments) for key, arguments in works.items()}, 2
    )
    found["coface report"] = command(*COFACE, "report", folder / "first")["seconds"]
    for name in ("belief", "mpsn"):
        data = (
            f"graphuniverse:{HEAVY}",
            "--graphs",
            7,
            "--epochs",
            1,
            "--threads",
            1,
            "--model",
            name,
        )
        coface.Universe(graphs=7).load(HEAVY)
        for start in ("cold", "warm"):
            arguments = *COFACE, "train", *data, "--out", folder / f"{name}-{start}"
            took = command(*arguments, NUMBA_CACHE_DIR=str(folder / f"kernels-{name}"))
            found[f"coface train, one epoch of {name}, {start}"] = took["seconds"]
    return found


def large_file(folder: Path) -> dict[str, Any]:
    """Read, lift to triangles and cache, through the command line."""
    found = {}
    for nodes, file in ((10**5, "small.csv"), (10**6, "large.csv"), (10**6, "large.txt")):
        source, target = random_edges(nodes, 10 * nodes)
        options = {"header": False, "sep": "\t"} if file.endswith("txt") else {}
        table = duckdb.connect().register("edges", {"source": source, "target": target})
        table.table("edges").write_csv(str(folder / file), **options)
        took = command(
            *COFACE, "inspect", folder / file, COFACE_CACHE=str(folder / f"cache-{file}")
        )
        found[f"{nodes:,} nodes, {10 * nodes:,} edges, {file[-3:]}"] = took
    return found


def readers(folder: Path) -> dict[str, Any]:
    """Time `coface.read` on a file of each format."""
    names = "NCI1", "IMDB-BINARY", "tolokers", "cora", "wiki-Vote", "grateful-dead", "germany50"
    names += "chesapeake", "sr351668", "ocean-drifters"
    return {name: seconds(partial(coface.read, name), 1, 0.1) for name in names}


def threads(folder: Path) -> dict[str, Any]:
    """Time a pass over one graph of 40,000 nodes and 200,000 edges."""
    graph, found = coface.lift(random_edges(40_000, 200_000), 40_000, max_rank=1), {}
    for name in MODELS:
        work = pass_on(name, graph)[0]

        def on(count: int, work: Callable[[], Any] = work) -> None:
            with using_threads(count):
                work()

        found[name] = side_by_side({str(count): partial(on, count) for count in (1, 2)}, 2)
    return found


def shapes(folder: Path) -> dict[str, Any]:
    """Return the microseconds per cell of a pass over a batch, and over ten copies of it."""
    tiny, hubs = coface.read("NCI1").complex, coface.read("as20").complex
    batches = {
        "32 molecules (NCI1)": tiny.take(range(32)),
        "8 dense graphs (IMDB-BINARY)": coface.read("IMDB-BINARY").complex.take(range(8)),
        "Hubs (as20)": hubs,
        "Cora and 500 molecules": Complex.batch(
            [coface.read("cora").complex, tiny.take(range(500))]
        ),
    }
    found: dict[str, Any] = {label: {} for label in batches}
    for label, batch in batches.items():
        for name in MODELS:
            passes = (pass_on(name, Complex.batch([batch] * copies)) for copies in (1, 10))
            found[label][name] = [1e6 * seconds(work, 1, 0.1) / cells for work, cells in passes]
    return found


def widths(folder: Path) -> dict[str, Any]:
    """Return the seconds of a pass over a heavy batch."""
    graphs = first_batch(HEAVY, coface.configure("gcn"))[0].complex
    return {
        name: {
            width: seconds(pass_on(name, graphs, width)[0], 1, 0.1) for width in (16, 64, 256, 512)
        }
        for name in MODELS[:4]
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = {
        part.__name__: part for part in (start_up, large_file, readers, threads, shapes, widths)
    }
    with tempfile.TemporaryDirectory() as scratch, reusing_memory():
        record_each("scale", parts, lambda name: parts[name](Path(scratch)))
