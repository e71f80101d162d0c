"""Importing XGBoost models, from their JSON or UBJSON document. The library need not be installed.

XGBoost sends a row left if `float32(x) < condition`, and right if its category is in the split's set. It computes
everything in float32. Its thresholds translate exactly, but it also sums the leaves in float32, where we use float64,
so the verifier allows for that rounding.

"The wrapper" is XGBoost's scikit-learn interface. It holds the class labels and the value that means missing, which
only the files of XGBoost 1.x record.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.analysis.labels import positive_class
from tree2code.importers.boundaries import cutoff_where, float32_at_most, float32_below
from tree2code.importers.hints import Hints
from tree2code.importers.imported import (
    Imported,
    integer_categories,
    left_set,
    not_fitted_error,
    numeric_features,
    provenance_of,
    python_labels,
    refuse,
    with_absent_as_missing,
)
from tree2code.importers.libraries import ubjson
from tree2code.importers.libraries.xgboost_categories import columns_from_encodings, columns_from_hints
from tree2code.importers.pipelines.derived import ContinuousColumn
from tree2code.importers.pipelines.folding import fold
from tree2code.ir import Bools, Feature, Floats, Label, Link, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.json_text import parse_json
from tree2code.ir.limits import check_limit
from tree2code.ir.links import LinkName

_LINK_OF_OBJECTIVE: dict[str, LinkName] = {
    **dict.fromkeys(("reg:squarederror", "reg:linear", "reg:absoluteerror", "reg:pseudohubererror"), "identity"),
    **dict.fromkeys(("reg:squaredlogerror", "reg:quantileerror"), "identity"),
    **dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"), "identity"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"), "exp"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "sigmoid"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
}
_CATEGORICAL_SPLIT = 1  # in a tree's `split_type`
_ONE = np.float32(1)

_JsonObject = dict[str, Any]


def from_object(fitted: Any, hints: Hints) -> Imported:
    """Import a Booster or a wrapper. As in their own `predict`, only the wrapper stops at the best round."""
    if hasattr(fitted, "save_raw"):
        return from_document(_export_document(fitted), hints, stop_early=False)
    if getattr(fitted, "_Booster", None) is None:
        raise not_fitted_error(type(fitted).__name__)
    wrapper = {"missing": fitted.missing, "classes_": getattr(fitted, "classes_", ())}
    return from_document(_export_document(fitted.get_booster()), hints, wrapper=wrapper)


def wrapper_settings(attribute: str | None) -> dict[str, Any]:
    """Return what a wrapper of XGBoost 1.x saved in the attribute `scikit_learn`: `missing`, `classes_` and more."""
    return dict(parse_json(attribute or "{}"))


def missing_value(wrapper: Mapping[str, Any]) -> float:
    """Return the value that means missing under a wrapper's settings. By default that is NaN."""
    return np.nan if wrapper.get("missing") is None else float(wrapper["missing"])


def from_document(
    document: _JsonObject, hints: Hints, stop_early: bool = True, wrapper: Mapping[str, Any] | None = None
) -> Imported:
    """Import a parsed model file. With `stop_early`, the trees after the best round are left out.

    `wrapper` has the settings of a wrapper that is at hand. By default they are those that the document holds.
    """
    learner = document["learner"]
    parameters = learner["learner_model_param"]
    objective = learner["objective"]["name"]
    booster = learner["gradient_booster"]
    _refuse_unsupported(booster, objective, parameters)
    link = Link(_LINK_OF_OBJECTIVE[objective])
    n_scores = max(1, int(parameters["num_class"]))
    n_features = int(parameters["num_feature"])
    check_limit("The model", n_scores, "classes")
    check_limit("The model", n_features, "inputs")
    if wrapper is None:
        wrapper = wrapper_settings(learner.get("attributes", {}).get("scikit_learn"))
        classes = _classes_in_file(objective, n_scores, wrapper)
    else:
        classes = python_labels(wrapper["classes_"])
    fits_objective = link.name in ("sigmoid", "softmax") if classes else n_scores == 1
    if not fits_objective:
        refuse(
            f"the objective {objective} in this estimator", "Convert its get_booster(), or use its default objective."
        )

    forest = booster.get("gbtree", booster)["model"]  # a dart booster wraps a gbtree
    _check_indexes(forest)
    n_trees = len(forest["trees"])
    weights = _to_float32(booster.get("weight_drop", forest.get("weight_drop", [1] * n_trees)))  # dart's
    n_kept = _count_trees_to_best_round(learner, forest, n_scores) if stop_early else n_trees
    trees = forest["trees"][:n_kept]
    features = _read_features(learner, n_features, trees, _missing_range(missing_value(wrapper), hints.drops_zeros))
    version = ".".join(map(str, document["version"]))
    provenance = provenance_of(f"XGBoost {version}", features, _total_gains(trees, n_features))
    if n_kept < n_trees:
        notice = f"Kept the {n_kept:,} trees up to the best round, of {n_trees:,}."
        provenance = structs.replace(provenance, notices=(notice,))
    base = _base_margins(parameters["base_score"], link)
    scores = forest["tree_info"]  # the raw score that each tree adds to
    model = Model(
        tuple(features),
        tuple(_read_tree(tree, features, weights[index], int(scores[index])) for index, tree in enumerate(trees)),
        base=tuple(np.broadcast_to(base, n_scores).tolist()),
        link=link,
        classes=classes,
        positive=positive_class(classes),
        cutoff=cutoff_where(_gives_first_class) if classes and n_scores == 1 else None,
        named=bool(learner.get("feature_names")),
        provenance=provenance,
    )
    imported = Imported(model, sums_in_float32=True, lacks_missing_value="missing" not in wrapper)
    return with_absent_as_missing(_with_pandas_categories(imported, learner, forest, hints))


def _export_document(booster: Any) -> _JsonObject:
    with suppress(TypeError):  # before 1.6 there is no UBJSON
        return dict(ubjson.loads(bytes(booster.save_raw("ubj"))))
    with TemporaryDirectory(prefix="tree2code-") as scratch:
        path = Path(scratch, "model.json")
        booster.save_model(str(path))
        document = dict(parse_json(path.read_bytes()))
    document["learner"].setdefault("feature_names", booster.feature_names)  # before 1.4 only the object has them
    return document


def _refuse_unsupported(booster: _JsonObject, objective: str, parameters: _JsonObject) -> None:
    if booster["name"] == "gblinear":
        refuse("XGBoost's linear booster", "It has no trees. Use booster='gbtree'.")
    if objective not in _LINK_OF_OBJECTIVE:
        refuse(f"the XGBoost objective {objective}", f"Use one of {', '.join(_LINK_OF_OBJECTIVE)}.")
    if int(parameters.get("num_target", 1)) > 1:
        refuse("a model with several targets or quantiles", "Fit one model for each.")


def _classes_in_file(objective: str, n_scores: int, wrapper: Mapping[str, Any]) -> tuple[Label, ...]:
    """Return the labels that a classifier's file holds, or else 0, 1 and so on. A regressor has none."""
    if objective != "binary:logistic" and n_scores == 1:
        return ()
    return python_labels(wrapper.get("classes_", range(max(n_scores, 2))))


def _check_indexes(forest: _JsonObject) -> None:
    """Raise ValueError for an index that is out of range. XGBoost would follow it, and crash, when it is compared."""
    categories = forest.get("cats", {})
    order = list(map(int, categories.get("sorted_idx", ())))
    _check_segments(forest.get("iteration_indptr", ()), len(forest["trees"]))
    for encoding in categories.get("enc", ()):
        _check_segments(encoding.get("offsets", ()), len(encoding.get("values", ())))
    for start, end in pairwise(_check_segments(categories.get("feature_segments", ()), len(order))):
        if sorted(order[start:end]) != list(range(end - start)):
            raise ValueError("the order of its category names is out of range")


def _check_segments(boundaries: Any, total: int) -> list[int]:
    """Return the boundaries of a list's segments as integers. They must rise from 0 to the list's length."""
    edges = list(map(int, boundaries))
    if edges and (edges != sorted(edges) or (edges[0], edges[-1]) != (0, total)):
        raise ValueError("an index of rounds or categories is out of range")
    return edges


def _to_float32(numbers: Any) -> Any:
    """Return the document's numbers as the float32 values that XGBoost reads.

    JSON's decimal text has been rounded to float64 already. Rounding it again gives the same as rounding once, unless
    the float64 fell exactly halfway between two float32 values. There the decimal text decides.
    """
    wide = np.asarray(numbers, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = wide.astype(np.float32)
        other_neighbour = np.nextafter(narrow, np.where(narrow < wide, np.inf, -np.inf).astype(np.float32))
        is_halfway = (narrow != wide) & (narrow.astype(np.float64) + other_neighbour == 2 * wide)
    for index in np.flatnonzero(is_halfway):
        written = Decimal(repr(float(wide[index])))
        halfway = Decimal(wide[index])
        if written > halfway:
            narrow[index] = max(narrow[index], other_neighbour[index])
        elif written < halfway:
            narrow[index] = min(narrow[index], other_neighbour[index])
    return narrow


def _base_margins(base_score: str, link: Link) -> Any:
    """Return the raw scores to start from. The document has them after the link, as "0.5" or "[0.2,0.8]"."""
    base = _to_float32([float(number) for number in base_score.strip("[]").split(",")])
    with np.errstate(all="ignore"):
        if link.name == "sigmoid":
            odds_against = _ONE / np.clip(base, 1e-6, 1 - 1e-6) - _ONE
            return (-np.log(odds_against, dtype=np.float64)).astype(np.float32)
        if link.name == "exp":
            return np.log(base, dtype=np.float64).astype(np.float32)
    return base


def _gives_first_class(raw: Floats) -> Bools:
    """Return whether the probability, in float32, is at most a half. That is not quite the same as `raw <= 0`."""
    odds_against = np.exp(-raw.astype(np.float32), dtype=np.float64).astype(np.float32)
    return np.asarray(_ONE / (odds_against + _ONE) <= 0.5)


def _count_trees_to_best_round(learner: _JsonObject, forest: _JsonObject, n_scores: int) -> int:
    """Return how many trees there are up to the best round of early stopping. Each version records it otherwise."""
    best_iteration = learner.get("attributes", {}).get("best_iteration")
    if best_iteration is None:
        return len(forest["trees"])
    n_rounds = int(best_iteration) + 1
    if "iteration_indptr" in forest:
        round_starts = forest["iteration_indptr"]
        return int(round_starts[min(n_rounds, len(round_starts) - 1)])
    if "num_parallel_tree" in forest["gbtree_model_param"]:
        return n_rounds * n_scores * int(forest["gbtree_model_param"]["num_parallel_tree"])
    # Before 1.6 only this limit shows that a round is a forest of several trees.
    return int(learner["attributes"].get("best_ntree_limit", n_rounds)) * n_scores


def _missing_range(missing: float, drops_zeros: bool) -> tuple[float, float] | None:
    """Return the range of float64 values that XGBoost takes for missing, besides NaN.

    They are those that round to `missing`, or zero if a pipeline leaves zeros out of a sparse matrix.
    """
    if np.isnan(missing):
        return (0.0, 0.0) if drops_zeros else None
    if drops_zeros and missing != 0:
        refuse(f"missing={missing} on a sparse matrix", "Pass sparse_threshold=0, or leave `missing` alone.")
    return float(np.nextafter(float32_below(missing), np.inf)), float(float32_at_most(np.float32(missing)))


def _categorical_splits(tree: _JsonObject) -> Iterator[tuple[int, list[int]]]:
    """Yield the node of each categorical split, and the codes that go right there."""
    nodes = map(int, tree.get("categories_nodes", ()))
    starts = map(int, tree.get("categories_segments", ()))
    sizes = map(int, tree.get("categories_sizes", ()))
    for node, start, size in zip(nodes, starts, sizes, strict=True):
        codes = list(map(int, tree["categories"][start : start + size]))
        if len(codes) != size or min(node, start, *codes) < 0 or tree["split_type"][node] != _CATEGORICAL_SPLIT:
            raise ValueError("a split's categories are out of range")
        yield node, codes


def _read_features(
    learner: _JsonObject, n_features: int, trees: list[_JsonObject], missing_between: tuple[float, float] | None
) -> list[Feature]:
    """Return the features. One that is declared categorical, or has a categorical split, takes integer codes."""
    features = numeric_features(learner.get("feature_names") or None, n_features)
    types = learner.get("feature_types", ())
    used_codes: dict[int, set[int]] = {index: set() for index, kind in enumerate(types) if kind == "c"}
    for tree in trees:
        for node, codes in _categorical_splits(tree):
            used_codes.setdefault(int(tree["split_indices"][node]), set()).update(codes)
    for index, used in used_codes.items():
        categories = integer_categories(used)
        features[index] = replace(features[index], kind="code", categories=categories, rounding="float32_down")
    return [replace(feature, missing_between=missing_between) for feature in features]


def _total_gains(trees: list[_JsonObject], n_features: int) -> Floats:
    gains = np.zeros(n_features)
    for tree in trees:
        is_split = np.asarray(tree["left_children"]) >= 0
        np.add.at(gains, np.asarray(tree["split_indices"])[is_split], np.asarray(tree["loss_changes"])[is_split])
    return gains


def _read_tree(tree: _JsonObject, features: list[Feature], weight: np.float32, score: int) -> Tree:
    if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
        refuse("XGBoost's vector leaves", "Use multi_strategy='one_output_per_tree'.")
    conditions = _to_float32(tree["split_conditions"])  # a split's threshold, or a leaf's value
    feature = np.asarray(tree["split_indices"], np.intp)
    left = np.array(tree["left_children"], np.intp)
    right = np.array(tree["right_children"], np.intp)
    missing_left = np.array(tree["default_left"], bool)
    threshold = float32_below(conditions)
    sets = {node: left_set(features[feature[node]], codes) for node, codes in _categorical_splits(tree)}

    # Two kinds of split swap their children. Our sets go left, where XGBoost's go right. And `x < -inf` sends every
    # value right, which we write as `x <= inf`, sending every value left.
    tests_presence = conditions == -np.inf
    threshold[tests_presence] = np.inf
    is_swapped = np.isin(np.arange(len(left)), list(sets)) | tests_presence
    left, right = np.where(is_swapped, right, left), np.where(is_swapped, left, right)
    value = np.where(left < 0, conditions, np.float32(0)) * weight
    return build_tree(feature, threshold, left, right, missing_left != is_swapped, value, sets=sets, first_score=score)


def _with_pandas_categories(imported: Imported, learner: _JsonObject, forest: _JsonObject, hints: Hints) -> Imported:
    """Return the import with splits on the categories themselves, where a pandas frame gave XGBoost their codes."""
    model = imported.model
    encodings = forest.get("cats", {}).get("enc", ())
    # A frame gives its columns names, and types such as "float". The type "q" is given by hand, beside real codes.
    was_fitted_on_frame = model.named and "q" not in learner.get("feature_types", ())
    if was_fitted_on_frame and not encodings:
        columns = columns_from_hints(model, hints.categories)
    else:
        columns = columns_from_encodings(encodings, model.features)
    if all(isinstance(column, ContinuousColumn) for column in columns):
        return imported
    return fold(imported, columns, learner["feature_names"] if model.named else None, len(columns))
