"""CatBoost on numeric features, from its JSON export. The library need not be installed."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tree2code.analysis.labels import positive_class
from tree2code.errors import Tree2CodeError
from tree2code.importers.boundaries import cutoff_where, float32_at_most
from tree2code.importers.imported import Imported, plain_features, provenance_of, refuse
from tree2code.ir import Bools, Cutoff, Label, Link, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.json_text import parse_json
from tree2code.ir.limits import check_limit
from tree2code.ir.links import LinkName

_IDENTITY = (
    "RMSE",
    "MAE",
    "MAPE",
    "Quantile",
    "Huber",
    "Expectile",
    "Lq",
    "LogCosh",
    "YetiRank",
    "PairLogit",
    "QueryRMSE",
)
_LINKS: dict[str, LinkName] = {
    **dict.fromkeys(_IDENTITY, "identity"),
    **dict.fromkeys(("Poisson", "Tweedie"), "exp"),
    **dict.fromkeys(("Logloss", "CrossEntropy", "MultiClassOneVsAll"), "sigmoid"),
    "MultiClass": "softmax",
}


def from_object(fitted: Any) -> Imported:
    if not fitted.is_fitted():
        raise Tree2CodeError(f"This {type(fitted).__name__} is not fitted. Call fit first.")
    if fitted.get_cat_feature_indices() or fitted.get_text_feature_indices() or fitted.get_embedding_feature_indices():
        _refuse_other_features()
    with TemporaryDirectory(prefix="tree2code-") as scratch:
        fitted.save_model(str(Path(scratch, "model.json")), format="json")
        return from_document(parse_json(Path(scratch, "model.json").read_bytes()))


def _refuse_other_features() -> None:
    refuse("CatBoost's categorical, text or embedding features", "Encode them in a pipeline before CatBoost.")


def from_document(document: dict[str, Any]) -> Imported:
    info, inputs = document["model_info"], document["features_info"]
    if any(kind != "float_features" and listed for kind, listed in inputs.items()):
        _refuse_other_features()
    loss = info["params"]["loss_function"]["type"]
    if loss not in _LINKS:
        refuse(f"the CatBoost loss {loss}", f"Use one of {', '.join(_LINKS)}.")
    scale, bias = document.get("scale_and_bias", (1, [0]))
    if scale != 1:
        refuse(f"a CatBoost model with the scale {scale}", "Set it to 1, and scale the output afterwards.")
    names = [each["feature_id"] for each in inputs["float_features"]]
    named = all(names) and names != [str(at) for at in range(len(names))]
    features = plain_features(names if named else None, len(names))
    missing_left = np.array([each["nan_value_treatment"] != "AsTrue" for each in inputs["float_features"]])
    trees = [_symmetric(tree, missing_left) for tree in document.get("oblivious_trees", ())]
    trees += [_nested(tree, missing_left) for tree in document.get("trees", ())]
    scores, link = trees[0].width, Link(_LINKS[loss])
    classes = _classes(info, scores) if link.name in ("sigmoid", "softmax") else ()
    cutoff = Cutoff() if classes and scores == 1 else None
    if cutoff and (threshold := float(info.get("binclass_probability_threshold", 0.5))) != 0.5:
        cutoff = cutoff_where(lambda raw: link(raw) <= threshold)
    model = Model(
        tuple(features),
        (*trees, *[Tree.constant(np.array(bias, np.float64))] * bool(np.any(bias))),  # the bias is added last
        base=(0.0,) * scores,
        link=link,
        classes=classes,
        positive=positive_class(classes),
        cutoff=cutoff,
        named=named,
        provenance=provenance_of("CatBoost", features),
    )
    return Imported(model)


def _classes(info: dict[str, Any], scores: int) -> tuple[Label, ...]:
    settings = info.get("class_params", {})
    classes = tuple(settings.get("class_names") or range(max(scores, 2)))
    if settings.get("class_label_type") == "Float":
        classes = tuple(map(float, classes))
    if list(classes) != sorted(classes) or len(classes) != max(scores, 2):
        refuse(
            "class names that are out of order, or absent from the data",
            "Leave out class_names and classes_count.",
        )
    return classes


def _tree(splits: list[dict[str, Any] | None], values: Any, missing_left: Bools) -> Tree:
    """Nodes level by level, with None for a leaf."""
    if kinds := {split["split_type"] for split in splits if split} - {"FloatFeature"}:
        raise ValueError(f"it has a split of the unknown type {kinds.pop()!r}")
    is_split = np.array([split is not None for split in splits])
    feature = np.array([split["float_feature_index"] if split else 0 for split in splits])
    with np.errstate(over="raise"):
        borders = np.array([split["border"] if split else 0 for split in splits], np.float32)
    left = np.where(is_split, 2 * is_split.cumsum() - 1, -1)
    return build_tree(feature, float32_at_most(borders), left, left + 1, missing_left[feature], values)


def _symmetric(tree: dict[str, Any], missing_left: Bools) -> Tree:
    """A level shares one split. The last one listed gives the highest bit of the leaf's number."""
    levels = (tree["splits"] or [])[::-1]
    check_limit("A tree", 2 ** min(len(levels), 62), "nodes")
    leaves = np.reshape(tree["leaf_values"], (2 ** len(levels), -1))
    splits = [split for depth, split in enumerate(levels) for _ in range(2**depth)]
    return _tree(splits + [None] * len(leaves), np.vstack([np.zeros_like(leaves[1:]), leaves]), missing_left)


def _nested(root: dict[str, Any], missing_left: Bools) -> Tree:
    nodes = [root]
    for node in nodes:  # it grows as it is read
        nodes += [node["left"], node["right"]] if "split" in node else []
    blank = np.zeros_like(nodes[-1]["value"], np.float64)
    return _tree([node.get("split") for node in nodes], [node.get("value", blank) for node in nodes], missing_left)
