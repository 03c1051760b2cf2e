"""The ring and cycle liftings against NetworkX, and every lifting on ten copies of its input."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
from common import random_edges, record_parts, seconds

import coface
from coface import Complex, Lifting


def against_networkx(folder: Path) -> dict[str, Any]:
    """Time both from their own graph objects. Dense graphs get shorter rings."""
    found = {}
    cases = [("ring", name, 6) for name in ("MUTAG", "NCI1", "PROTEINS", "cora", "germany50")]
    cases += [("ring", "IMDB-BINARY", 4), *(("cycle", name, 10) for name in ("NCI1", "as20"))]
    for lifting, name, length in cases:
        graphs, rule = coface.read(name).complex, Lifting(lifting, max_length=length)
        parts = [nx.Graph(graphs.take([n]).edges.tolist()) for n in range(graphs.num_graphs)]
        search = partial(nx.chordless_cycles, length_bound=length)
        search = search if lifting == "ring" else nx.cycle_basis
        counts = []

        def theirs(search: Callable[..., Any] = search, parts: Any = parts) -> None:
            counts.append(sum(len(list(search(part))) for part in parts))  # noqa: B023

        times = {"coface": seconds(partial(rule, graphs)), "NetworkX": seconds(theirs, 1, 0)}
        assert lifting == "cycle" or counts[0] == rule(graphs).num_cells[2]
        found[f"{lifting}, {name}, up to {length}"] = times
    return found


def ten_times(folder: Path) -> dict[str, Any]:
    """Return the seconds and the cells, on some graphs and on ten times as much."""
    molecules, hubs = coface.read("NCI1").complex, coface.read("as20").complex
    sources: dict[str, Callable[[int], Complex]] = {
        "Molecules (NCI1)": lambda copies: Complex.batch([molecules] * copies),
        "Hubs (as20)": lambda copies: Complex.batch([hubs] * copies),
        "One graph of 200,000 edges": lambda times: coface.lift(
            random_edges(40_000 * times, 200_000 * times), max_rank=1
        ),
    }
    rules = Lifting("clique", 3), Lifting("cycle"), Lifting("ring", max_length=4)
    return {
        label: {
            rule.name: [
                {"seconds": seconds(partial(rule, graphs), 1), "cells": sum(rule(graphs).num_cells)}
                for graphs in map(source, (1, 10))
            ]
            for rule in rules
        }
        for label, source in sources.items()
    }


if __name__ == "__main__":
    record_parts("polygons", against_networkx, ten_times)
