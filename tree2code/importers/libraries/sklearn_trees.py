"""Importing scikit-learn's trees, forests and boosted ensembles.

Every one becomes a sum of trees. A forest divides that sum by its number of trees, and boosting starts from a base
score and applies a link. Leaf values are computed by scikit-learn's own operations, in its order, so that the raw
scores agree to the last bit.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tree2code.analysis.labels import positive_class
from tree2code.importers.boundaries import float32_at_most
from tree2code.importers.imported import Imported, numeric_features, provenance_of, python_labels, refuse
from tree2code.importers.installed import class_name, installed_version, release, require_scikit_learn_up_to
from tree2code.importers.pipelines.derived import ContinuousColumn, DerivedColumn, category_codes
from tree2code.importers.pipelines.folding import fold
from tree2code.ir import LEAF, Counts, Cutoff, Feature, Floats, Ints, Link, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.tables.frames import is_missing

_SINGLE_TREES = ("DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor")
_HISTOGRAM_LINKS = ("IdentityLink", "LogLink", "LogitLink", "MultinomialLogit")


def _is_classifier(fitted: Any) -> bool:
    return hasattr(fitted, "classes_")


def _read_tree(
    fitted: Any, values: Floats | None = None, feature_indices: Ints | None = None, first_score: int = 0
) -> Tree:
    """Return one fitted decision tree.

    `values` replace those of its nodes. For a tree that saw only some of the features, `feature_indices` say which.
    """
    if class_name(fitted) not in _SINGLE_TREES:
        refuse(f"an ensemble of {class_name(fitted)}", "Build it from decision trees.")
    if fitted.n_outputs_ > 1:
        refuse("a model with several targets", "Fit one model for each.")
    tree = fitted.tree_
    return build_tree(
        feature=tree.feature if feature_indices is None else feature_indices[np.maximum(tree.feature, 0)],
        threshold=float32_at_most(tree.threshold),
        left=tree.children_left,
        right=tree.children_right,
        missing_left=getattr(tree, "missing_go_to_left", np.zeros(tree.node_count)),  # before 1.3, NaN was an error
        value=_node_values(fitted) if values is None else values,
        first_score=first_score,
    )


def _node_values(fitted: Any) -> Floats:
    """Return each node's mean, or its share of each class. Before 1.4 a classifier's nodes held counts."""
    values: Floats = fitted.tree_.value[:, 0]
    if not _is_classifier(fitted):
        return values
    totals = values.sum(axis=1, keepdims=True)
    if np.allclose(totals[totals > 0], 1) and hasattr(fitted, "monotonic_cst"):  # that attribute came with 1.4
        return values
    require_scikit_learn_up_to("1.3.2", "has counts in its leaves")
    return values / np.where(totals == 0, 1, totals)


def _assemble(
    fitted: Any, trees: Iterable[Tree], features: list[Feature] | None = None, **model_fields: Any
) -> Imported:
    """Return the import of an estimator with these trees. By default its features are numeric, and its base is 0."""
    names = getattr(fitted, "feature_names_in_", None)
    trees = tuple(trees)
    if features is None:
        features = numeric_features(names, fitted.n_features_in_)
    classes = python_labels(getattr(fitted, "classes_", ()))
    counts = trees[0].counts
    rows_per_class = counts.totals[0].tolist() if counts and counts.totals is not None else None
    gains = getattr(fitted, "feature_importances_", None)
    model_fields.setdefault("base", (0.0,) * max(len(classes), 1))
    model = Model(
        tuple(features),
        trees,
        classes=classes,
        positive=positive_class(classes, rows_per_class),
        named=names is not None,
        provenance=provenance_of(f"scikit-learn {class_name(fitted)}", features, gains),
        **model_fields,
    )
    return Imported(model)


def _classifier_fields(base: list[float], scale: float = 1.0, threshold: float = 0.0) -> dict[str, Any]:
    """Return the fields of a boosted classifier's Model: a sigmoid and a cut-off for one score, and else a softmax."""
    if len(base) == 1:
        return {"base": tuple(base), "link": Link("sigmoid", scale), "cutoff": Cutoff(0, threshold)}
    return {"base": tuple(base), "link": Link("softmax", scale)}


def _from_single_tree(fitted: Any) -> Imported:
    """Import a tree with its counts of rows, and with each node's totals of the target where they can be recovered."""
    tree = _read_tree(fitted)
    rows = _read_tree(fitted, values=fitted.tree_.n_node_samples).value  # in our order of the nodes
    is_unweighted = np.array_equal(fitted.tree_.n_node_samples, fitted.tree_.weighted_n_node_samples)
    is_constrained = getattr(fitted, "monotonic_cst", None) is not None  # then its values are clipped
    totals = None
    if is_unweighted and not is_constrained:
        if _is_classifier(fitted) and fitted.class_weight is None:
            totals = np.rint(tree.value * rows)
        elif fitted.criterion in ("squared_error", "poisson"):  # their nodes hold means
            totals = tree.value * rows
    return _assemble(fitted, [replace(tree, counts=Counts(rows[:, 0].astype(np.int64), totals))])


def _from_forest(fitted: Any) -> Imported:
    return _assemble(fitted, map(_read_tree, fitted.estimators_), divisor=float(len(fitted.estimators_)))


def _from_bagging(fitted: Any) -> Imported:
    trees = []
    for member, feature_indices in zip(fitted.estimators_, fitted.estimators_features_, strict=True):
        tree = _read_tree(member, feature_indices=np.asarray(feature_indices))
        if _is_classifier(fitted):  # a member may not have seen every class
            shares = np.zeros((len(tree), fitted.n_classes_))
            shares[:, member.classes_] = tree.value
            tree = replace(tree, value=shares)
        trees.append(tree)
    return _assemble(fitted, trees, divisor=float(len(trees)))


def _from_ada_boost(fitted: Any) -> Imported:
    """Import AdaBoost by SAMME, in which a leaf votes its tree's weight for one class, and against the others."""
    n_classes = fitted.n_classes_
    if n_classes < 2:
        refuse("AdaBoost on one class", "Fit it on two or more.")
    if getattr(fitted, "algorithm", None) == "SAMME.R":
        return _from_real_ada_boost(fitted)
    if release(installed_version("sklearn")) < (1, 3):
        refuse("AdaBoost by SAMME before scikit-learn 1.3", "Fit it again with a later version.")
    trees = []
    for member, weight in zip(fitted.estimators_, fitted.estimator_weights_, strict=False):
        tree = _read_tree(member)
        is_predicted = tree.value.argmax(axis=1)[:, None] == np.arange(n_classes)
        votes = np.where(is_predicted, weight, -1 / (n_classes - 1) * weight)
        if n_classes == 2:  # the one score is the difference of the two
            votes = 2 * votes[:, 1:]
        trees.append(replace(tree, value=votes))
    fields = _classifier_fields([0.0] * trees[0].width, scale=1 / (n_classes - 1))
    return _assemble(fitted, trees, divisor=float(fitted.estimator_weights_.sum()), **fields)


def _from_real_ada_boost(fitted: Any) -> Imported:
    """Import AdaBoost by SAMME.R, in which each tree adds its centred log-probabilities."""
    require_scikit_learn_up_to("1.5.2", "is an AdaBoost by the algorithm SAMME.R")
    n_classes = fitted.n_classes_
    trees = []
    for tree in map(_read_tree, fitted.estimators_):
        logs = np.log(np.maximum(tree.value, np.finfo(np.float64).eps))
        centred = logs - 1 / n_classes * logs.sum(axis=1, keepdims=True)
        trees.append(replace(tree, value=(n_classes - 1) * centred))
    link = Link("softmax", 1 / (n_classes - 1))
    return _assemble(fitted, trees, divisor=float(fitted.estimator_weights_.sum()), link=link)


def _from_gradient_boosting(fitted: Any) -> Imported:
    if not _starts_from_constant(fitted):
        refuse(f"gradient boosting that starts from {class_name(fitted.init_)}", "Leave `init` at its default.")
    any_row = np.zeros((1, fitted.n_features_in_), np.float32)
    base = fitted._raw_predict_init(any_row)[0].tolist()
    trees = [
        _read_tree(member, values=fitted.learning_rate * member.tree_.value, first_score=score)
        for stage in fitted.estimators_
        for score, member in enumerate(stage)
    ]
    if not _is_classifier(fitted):
        return _assemble(fitted, trees, base=tuple(base))
    scale = 2.0 if fitted.loss == "exponential" else 1.0
    just_below_zero = -math.ulp(0)  # a raw score of exactly 0 gives the second class
    return _assemble(fitted, trees, **_classifier_fields(base, scale, just_below_zero))


def _starts_from_constant(fitted: Any) -> bool:
    if fitted.init_ == "zero":
        return True
    is_dummy = class_name(fitted.init_) in ("DummyClassifier", "DummyRegressor")
    return is_dummy and fitted.init_.strategy != "stratified"


def _from_histogram_boosting(fitted: Any) -> Imported:
    features, columns = _histogram_columns(fitted)
    base = fitted._baseline_prediction.ravel().tolist()
    link_class = class_name(fitted._loss.link)
    if link_class not in _HISTOGRAM_LINKS or (_is_classifier(fitted) and len(fitted.classes_) < 2):
        refuse(f"the loss {class_name(fitted._loss)} on this target", "Use a built-in loss, on two or more classes.")
    trees = [
        _read_histogram_tree(predictor, score, features)
        for stage in fitted._predictors
        for score, predictor in enumerate(stage)
    ]
    if _is_classifier(fitted):
        inner = _assemble(fitted, trees, features, **_classifier_fields(base))
    else:
        link = Link("exp" if link_class == "LogLink" else "identity")
        inner = _assemble(fitted, trees, features, base=tuple(base), link=link)
    return fold(inner, columns, getattr(fitted, "feature_names_in_", None), len(features))


def _histogram_columns(fitted: Any) -> tuple[list[Feature], list[DerivedColumn]]:
    """Return the features that the trees see, and how each derives from a raw input.

    The estimator has an encoder of its own, which turns categories into codes and moves their columns to the front.
    """
    features = numeric_features(None, fitted.n_features_in_)
    if fitted.is_categorical_ is None:
        return features, [ContinuousColumn(index) for index in range(len(features))]
    encoder = fitted._preprocessor.named_transformers_["encoder"]
    categorical_inputs = np.flatnonzero(fitted.is_categorical_).tolist()
    columns: list[DerivedColumn] = []
    for position, (input_index, seen) in enumerate(zip(categorical_inputs, encoder.categories_, strict=True)):
        categories = [value for value in seen if not is_missing(value)]
        columns.append(category_codes(input_index, categories, as_pandas_category=False))
        features[position] = Feature(f"x{position}", "code", tuple(range(len(categories))))
    columns += [ContinuousColumn(input_index) for input_index in np.flatnonzero(~fitted.is_categorical_).tolist()]
    return features, columns


def _read_histogram_tree(predictor: Any, score: int, features: list[Feature]) -> Tree:
    """Return one tree of histogram boosting. It compares in float64, and takes an unseen category as missing."""
    nodes = predictor.nodes
    sets = {}
    for node in np.flatnonzero(nodes["is_categorical"]).tolist():
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4")
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")
        n_categories = len(features[nodes["feature_idx"][node]].categories)
        left_categories = frozenset(np.flatnonzero(bits[:n_categories]).tolist())
        sets[node] = (left_categories, bool(nodes["missing_go_to_left"][node]))
    return build_tree(
        feature=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        left=np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.intp)),
        right=nodes["right"],
        missing_left=nodes["missing_go_to_left"],
        value=nodes["value"],
        sets=sets,
        first_score=score,
    )


# The function that imports each estimator, by the name of its class.
CONVERTERS: dict[str, Callable[[Any], Imported]] = {
    **dict.fromkeys(_SINGLE_TREES, _from_single_tree),
    **dict.fromkeys(("RandomForestClassifier", "RandomForestRegressor"), _from_forest),
    **dict.fromkeys(("ExtraTreesClassifier", "ExtraTreesRegressor"), _from_forest),
    **dict.fromkeys(("BaggingClassifier", "BaggingRegressor"), _from_bagging),
    "AdaBoostClassifier": _from_ada_boost,
    **dict.fromkeys(("GradientBoostingClassifier", "GradientBoostingRegressor"), _from_gradient_boosting),
    **dict.fromkeys(("HistGradientBoostingClassifier", "HistGradientBoostingRegressor"), _from_histogram_boosting),
}
