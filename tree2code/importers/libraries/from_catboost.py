"""Importing CatBoost models on numeric features, from their JSON export. The library need not be installed.

CatBoost sends a row right if `float32(x) > border`. Its usual trees are symmetric, or "oblivious": all the nodes of a
level share one split, so the file lists a split per level, and each is copied across its level here. Its other grow
policies write nested nodes.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import numpy as np

from tree2code.analysis.labels import positive_class
from tree2code.importers.boundaries import cutoff_where, float32_at_most
from tree2code.importers.imported import Imported, not_fitted_error, numeric_features, provenance_of, refuse
from tree2code.ir import LEAF, Bools, Cutoff, Label, Link, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.json_text import parse_json
from tree2code.ir.limits import check_limit
from tree2code.ir.links import LinkName

_LINK_OF_LOSS: dict[str, LinkName] = {
    **dict.fromkeys(("RMSE", "MAE", "MAPE", "Quantile", "Huber", "Expectile", "Lq", "LogCosh"), "identity"),
    **dict.fromkeys(("YetiRank", "PairLogit", "QueryRMSE"), "identity"),
    **dict.fromkeys(("Poisson", "Tweedie"), "exp"),
    **dict.fromkeys(("Logloss", "CrossEntropy", "MultiClassOneVsAll"), "sigmoid"),
    "MultiClass": "softmax",
}
_DEEPEST_COUNTED = 62  # levels. A damaged file may claim so many that its number of nodes could not be printed.


def from_object(fitted: Any) -> Imported:
    """Import a fitted CatBoost estimator, by way of its JSON export."""
    if not fitted.is_fitted():
        raise not_fitted_error(type(fitted).__name__)
    if fitted.get_cat_feature_indices() or fitted.get_text_feature_indices() or fitted.get_embedding_feature_indices():
        _refuse_non_numeric_features()
    with TemporaryDirectory(prefix="tree2code-") as scratch:
        path = Path(scratch, "model.json")
        fitted.save_model(str(path), format="json")
        return from_document(parse_json(path.read_bytes()))


def from_document(document: dict[str, Any]) -> Imported:
    """Import the parsed content of a JSON export."""
    model_info = document["model_info"]
    features_info = document["features_info"]
    if any(kind != "float_features" and listed for kind, listed in features_info.items()):
        _refuse_non_numeric_features()
    loss = model_info["params"]["loss_function"]["type"]
    if loss not in _LINK_OF_LOSS:
        refuse(f"the CatBoost loss {loss}", f"Use one of {', '.join(_LINK_OF_LOSS)}.")
    scale, bias = document.get("scale_and_bias", (1, [0]))
    if scale != 1:
        refuse(f"a CatBoost model with the scale {scale}", "Set it to 1, and scale the output afterwards.")

    names = [feature["feature_id"] for feature in features_info["float_features"]]
    named = all(names) and names != [str(index) for index in range(len(names))]
    features = numeric_features(names if named else None, len(names))
    missing_left = np.array([feature["nan_value_treatment"] != "AsTrue" for feature in features_info["float_features"]])
    trees = [_symmetric_tree(tree, missing_left) for tree in document.get("oblivious_trees", ())]
    trees += [_nested_tree(tree, missing_left) for tree in document.get("trees", ())]
    n_scores = trees[0].width
    link = Link(_LINK_OF_LOSS[loss])
    classes = _read_classes(model_info, n_scores) if link.name in ("sigmoid", "softmax") else ()
    cutoff = _read_cutoff(model_info, link) if classes and n_scores == 1 else None
    bias_tree = Tree.constant(np.array(bias, np.float64))
    if bias_tree.value.any():
        trees.append(bias_tree)  # CatBoost adds the bias last, so as our base score it would round differently
    model = Model(
        tuple(features),
        tuple(trees),
        base=(0.0,) * n_scores,
        link=link,
        classes=classes,
        positive=positive_class(classes),
        cutoff=cutoff,
        named=named,
        provenance=provenance_of("CatBoost", features),
    )
    return Imported(model)


def _refuse_non_numeric_features() -> NoReturn:
    refuse("CatBoost's categorical, text or embedding features", "Encode them in a pipeline before CatBoost.")


def _read_classes(model_info: dict[str, Any], n_scores: int) -> tuple[Label, ...]:
    settings = model_info.get("class_params", {})
    n_classes = max(n_scores, 2)
    classes = tuple(settings.get("class_names") or range(n_classes))
    if settings.get("class_label_type") == "Float":
        classes = tuple(map(float, classes))
    if list(classes) != sorted(classes) or len(classes) != n_classes:
        refuse("class names that are out of order, or absent from the data", "Leave out class_names and classes_count.")
    return classes


def _read_cutoff(model_info: dict[str, Any], link: Link) -> Cutoff:
    probability = float(model_info.get("binclass_probability_threshold", 0.5))
    return Cutoff() if probability == 0.5 else cutoff_where(lambda raw: link(raw) <= probability)


def _symmetric_tree(tree: dict[str, Any], missing_left: Bools) -> Tree:
    level_splits = (tree["splits"] or [])[::-1]  # the last one listed gives the highest bit of the leaf's number
    check_limit("A tree", 2 ** min(len(level_splits), _DEEPEST_COUNTED), "nodes")
    leaf_values = np.reshape(tree["leaf_values"], (2 ** len(level_splits), -1))
    splits = [split for depth, split in enumerate(level_splits) for _ in range(2**depth)]
    split_values = np.zeros_like(leaf_values[1:])
    return _tree_from_levels(splits + [None] * len(leaf_values), np.vstack([split_values, leaf_values]), missing_left)


def _nested_tree(root: dict[str, Any], missing_left: Bools) -> Tree:
    nodes = [root]
    for node in nodes:  # the list grows as it is read, level by level
        if "split" in node:
            nodes += [node["left"], node["right"]]
    split_value = np.zeros_like(nodes[-1]["value"], np.float64)
    values = [node.get("value", split_value) for node in nodes]
    return _tree_from_levels([node.get("split") for node in nodes], values, missing_left)


def _tree_from_levels(splits: list[dict[str, Any] | None], values: Any, missing_left: Bools) -> Tree:
    """Return a tree, given each node's split, or None for a leaf, level by level. `missing_left` is by feature."""
    unknown_types = {split["split_type"] for split in splits if split} - {"FloatFeature"}
    if unknown_types:
        raise ValueError(f"it has a split of the unknown type {unknown_types.pop()!r}")
    is_split = np.array([split is not None for split in splits])
    feature = np.array([split["float_feature_index"] if split else 0 for split in splits])
    with np.errstate(over="raise"):
        borders = np.array([split["border"] if split else 0 for split in splits], np.float32)
    left = np.where(is_split, 2 * is_split.cumsum() - 1, LEAF)  # the kth split has the children 2k - 1 and 2k
    return build_tree(feature, float32_at_most(borders), left, left + 1, missing_left[feature], values)
