"""From each stored format to the next. No other module knows an earlier format.

A new setting needs no migration if its default is what coface did before. If a default changes, a
migration lists the old value under "kept", which stands in for the default when that folder is
continued.
"""

from collections.abc import Callable
from typing import Any

Stored = dict[str, Any]


def _feature_1_to_2(old: Stored) -> Stored:
    new = {key: old[key] for key in ("unit", "name", "categories", "width")}
    if old["categories"] is None and old["width"] is None:
        new["scales"] = [{"centre": old["mean"], "spread": old["deviation"], "gaps": old["gaps"]}]
    # Format 1 recorded whether a value was missing in training, but not how many were.
    had_gaps = old["gaps"] or len(old["categories"] or ()) == 256
    return new | {"missing": 0.5 if had_gaps else 0.0}


def _from_1_to_2(old: Stored) -> Stored:
    # Format 1 took the first two columns of any table for nodes of one kind, and the ids of a
    # GraphML file even where its nodes had names. Every label was a class, and only a column named
    # "split" was a split.
    layout = {"two_sided": False, "id_column": "id", "no_label": "", "split_column": "split"}
    if old.get("kind") == "splits":
        return {"kind": "splits", "splits": old["splits"], "kept": layout}
    if old.get("kind") != "run":
        return old
    features, target = old["coding"]["features"], old["coding"]["target"]
    kind = "regression" if target["classes"] is None else "classification"
    kept = layout | {
        "task": "link-prediction" if target["level"] == "link" else f"{target['level']}-{kind}",
        "features": sorted({feature["name"] for feature in features}),
        "lifting": old["experiment"]["config"]["lifting"],
        "loss_weight": None,
    }
    coding = {"features": list(map(_feature_1_to_2, features)), "target": target, "layout": layout}
    return old | {"coding": coding, "kept": kept}


def _task_2_to_3(old: Stored) -> Stored:
    task = {"level": old["level"], "labels": [old["column"]], "no_label": old.get("no_label")}
    if old["level"] == "link":
        flags = {name: old.get(name, False) for name in ("two_sided", "stored_split")}
        return {"type": "Links", **task, "classes": old["classes"], **flags}
    if old["classes"] is not None:
        return {"type": "Classes", **task, "classes": old["classes"]}
    several = old["outputs"] > 1
    return {
        "type": "Flows" if old["level"] == "flow" else "Values",
        **task,
        "names": list(map(str, range(old["outputs"]))) if several else [old["column"]],
        "centre": old.get("centre"),
        "step": old.get("step"),
        "whole_items": several,  # One gap left the whole item out, and so out of the split.
    }


def _experiment_2_to_3(old: Stored) -> tuple[Stored, Stored]:
    """Return the experiment, and the settings whose defaults have changed."""
    config, training = old["config"], old["training"]
    kept = {}
    if old["model"] in ("gcn", "polynormer"):  # Naming a lifting did not give them cells.
        kept = {name: config[name] for name in ("max_rank", "structure")}
    if old["model"] == "belief":  # Naming a width did not change this.
        kept = {"class_width": config["class_width"]}
    if training.get("halve_every", 50) is None:
        training = training | {"schedule": "constant"}
    return old | {"training": training}, kept


def _from_2_to_3(old: Stored) -> Stored:
    if old.get("kind") not in ("run", "grid"):
        return old
    experiment, kept = _experiment_2_to_3(old["experiment"])
    if old["kind"] == "grid":
        return old | {"experiment": experiment, "kept": kept}
    config, problem = experiment["config"], old["problem"]
    task = _task_2_to_3(old["coding"]["target"])
    kept |= {"cell_columns": False, "lifting": config["lifting"]}  # No reader gave cells any.
    if problem["edge_features"] and experiment["model"] not in ("gcn", "polynormer"):
        # The edges' inputs reached only the nodes.
        experiment["config"], kept["cell_signals"] = config | {"cell_signals": False}, False
    if experiment["model"] == "belief" and (problem["level"] != "node" or problem["regression"]):
        # It had the depth and the encoder of node classes on every task.
        kept |= {name: config[name] for name in ("layers", "raw_features", "encoder_layers")}
    if task.get("whole_items"):  # A matrix of labels always held values, which the MSE judged.
        kept |= {
            "task": f"{task['level']}-regression",
            "monitor": experiment["training"]["monitor"],
        }
    coding = {name: old["coding"][name] for name in ("features", "layout")} | {"task": task}
    return old | {"experiment": experiment, "coding": coding, "kept": old.get("kept", {}) | kept}


def _from_3_to_4(old: Stored) -> Stored:
    # Known values were never inputs.
    if old.get("kind") not in ("run", "ensemble", "seeds", "splits", "comparison", "tuning"):
        return old
    return old | {"kept": old.get("kept", {}) | {"known_values": False}}


#: The step from format 1, from format 2, and so on.
_STEPS: tuple[Callable[[Stored], Stored], ...] = (_from_1_to_2, _from_2_to_3, _from_3_to_4)
#: The version of every file that coface writes.
FORMAT = len(_STEPS) + 1


def migrated(content: Stored, version: int) -> Stored:
    """Return the contents of a JSON file of an earlier ``version`` in the current format."""
    for step in _STEPS[version - 1 :]:
        content = step(content) | {"format": FORMAT}
    return content
