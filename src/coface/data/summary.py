"""What `coface inspect` reports about a data set."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from coface.columns import Categories, Column
from coface.complexes import Domain, betti_numbers, spectrum
from coface.data.cache import lifted
from coface.data.features import Feature, fit_features
from coface.data.graphs import Graphs
from coface.data.hyperedges import set_keys
from coface.data.labels import infer_task, label_names
from coface.data.listing import listing_of
from coface.data.targets import encode_labels
from coface.liftings import Lifting
from coface.tasks import Classes


def _kind(title: str, column: Column, features: list[Feature], is_quantity: bool) -> str:
    """Describe a column. The labels have no ``features``, and may be quantities."""
    if isinstance(column, Categories):
        text, missing = f"{len(column.respelled(title).names)} categories", (column.codes < 0).sum()
        if not features and is_quantity:
            text = "number"
        elif features and features[0].categories is None:
            text = features[0].kind
    elif column.ndim == 2:
        return ", ".join(feature.kind for feature in features) or f"{column.shape[1]} numbers"
    else:
        text, missing = features[0].kind if features else "number", np.isnan(column).sum()
    return f"{text} ({missing} missing)" if missing else text


def _labels(graphs: Graphs, labels: list[str]) -> dict[str, Any]:
    try:
        task = infer_task(graphs, None, labels, split=None)
    except ValueError as reason:
        has_labels = any(table.keys() & labels for table in graphs.tables.values())
        return {"task": None} | ({"note": str(reason)} if has_labels else {})
    targets = encode_labels(graphs, task)
    facts: dict[str, Any] = {"task": task.name, "labelled": int(task.is_labelled(targets).sum())}
    if isinstance(task, Classes):
        sizes = np.bincount(targets[targets >= 0], minlength=task.outputs).tolist()
        facts["classes"] = dict(zip(task.classes, sizes, strict=True))
    return facts


def _long_cycles(graphs: Graphs, kept: int) -> int:
    from scipy.sparse import csgraph

    nodes, edges = graphs.complex.num_cells[:2]
    links = graphs.complex.neighbours.to_scipy()
    return edges - nodes + csgraph.connected_components(links, directed=False)[0] - kept


def _of_edges(graphs: Graphs, rule: Lifting, shown: Domain, labels: list[str]) -> dict[str, Any]:
    has_cells = graphs.complex.max_rank > 1 and not rule.gives_hypergraph
    origin = graphs.layout.point_lifting or ("the file's own cells" if has_cells else rule.name)
    facts: dict[str, Any] = {"lifting": origin}
    if origin in ("cycle", "ring") and rule.max_rank > 1:
        facts["max_length"] = rule.length
        if rule.name == "cycle":
            facts["longer_cycles"] = int(_long_cycles(graphs, shown.num_cells[2]))
    return facts | {
        "edge_rows": shown.num_cells[1] if graphs.copies else graphs.count("edge"),
        "merged": graphs.merged(),
        "directed": listing_of(graphs, labels).directed,
    }


def _of_sets(graphs: Graphs) -> dict[str, Any]:
    members = graphs.domain.coboundary(1)
    sizes = members.counts if members.shape[0] else np.zeros(1, int)
    return {
        "lifting": graphs.layout.point_lifting or "the file's own hyperedges",
        "incidences": len(members.index),
        "hyperedge_sizes": {"least": int(sizes.min()), "most": int(sizes.max())},
        "same_members": members.shape[0] - len(np.unique(set_keys(members))),
        "merged": {"repeated_members": graphs.count("incidence") - len(members.index)},
    }


def topology(graphs: Graphs, rule: Lifting, *, betti: bool, modes: int | None) -> dict[str, Any]:
    """Return the Betti numbers, and each Laplacian's lowest ``modes``, of all graphs together."""
    if not betti and modes is None:
        return {}
    if rule.gives_hypergraph:
        raise ValueError(
            "Expected a complex, as hyperedges have no boundary: add --lifting closure."
        )
    complex: Any = lifted(graphs.domain.take([0]) if graphs.copies else graphs.domain, rule)
    facts: dict[str, Any] = {"betti": betti_numbers(complex)} if betti else {}
    if modes is not None:
        found = (spectrum(complex, rank, modes).values for rank in range(complex.max_rank + 1))
        facts["spectrum"] = [values.round(8).tolist() for values in found]
    return facts


def summarise(
    graphs: Graphs, rule: Lifting, label: str | Sequence[str] = "label"
) -> dict[str, Any]:
    """Count graphs, cells, merged edges, columns and labels; refuse what training would refuse."""
    names, complex = label_names(label), lifted(graphs.domain, rule)
    # The columns beside molecules are no inputs, so nothing in them calls for a warning.
    with warnings.catch_warnings(action="ignore" if graphs.molecules else None):
        fitted = fit_features(graphs, np.arange(complex.num_graphs), names)
    labels = _labels(graphs, names)
    features: dict[tuple[str, str], list[Feature]] = {}
    for feature in fitted:
        features.setdefault((feature.unit, feature.name), []).append(feature)
    is_quantity = "regression" in (labels["task"] or "")
    for feature in fitted:
        if feature.categories is None:
            feature.encode(graphs)
    shown = complex.take([0]) if graphs.copies else complex
    own = shown if graphs.copies else graphs.domain
    facts: dict[str, Any] = {"graphs": shown.num_graphs, "cells": list(shown.num_cells)}
    if graphs.copies:
        facts["signals"] = complex.num_graphs
    if (molecules := graphs.molecules) is not None:
        facts["rejected"] = len(molecules.written) - len(molecules.rows)
        facts["repeats"] = len(molecules.rows) - len(set(molecules.canonical))
        facts["scaffolds"] = len(set(molecules.scaffolds))
    if graphs.sides is not None:
        facts["sides"] = np.bincount(graphs.sides + 1, minlength=3)[1:].tolist()
    facts |= (
        _of_edges(graphs, rule, shown, names) if graphs.hyperedges is None else _of_sets(graphs)
    )
    if graphs.hyperedges is not None and not rule.gives_hypergraph:
        facts["lifting"] = rule.name
    return facts | {
        "isolated_nodes": int(np.count_nonzero(own.cells_at_nodes(1) == 0)),
        **{
            f"{unit}_columns": {
                name: _kind(
                    f"The {unit} column {name!r}",
                    column,
                    features.get((unit, name), []),
                    is_quantity,
                )
                for name, column in table.items()
            }
            for unit, table in graphs.tables.items()
        },
        **labels,
        "stored_splits": len(graphs.splits),
    }
