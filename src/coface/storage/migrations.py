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


#: The step from format 1, from format 2, and so on.
_STEPS: tuple[Callable[[Stored], Stored], ...] = (_from_1_to_2,)
#: The version of every file that coface writes.
FORMAT = len(_STEPS) + 1


def migrated(content: Stored, version: int) -> Stored:
    """Return the contents of a JSON file of an earlier ``version`` in the current format."""
    for step in _STEPS[version - 1 :]:
        content = step(content) | {"format": FORMAT}
    return content
