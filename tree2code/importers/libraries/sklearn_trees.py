"""scikit-learn's trees and ensembles."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tree2code.analysis.labels import positive_class
from tree2code.importers.boundaries import float32_at_most
from tree2code.importers.imported import Imported, plain_features, plain_labels, provenance_of, refuse
from tree2code.importers.installed import installed_version, release, require_scikit_learn_up_to
from tree2code.importers.pipelines.derived import Continuous, Derived, category_codes
from tree2code.importers.pipelines.folding import fold
from tree2code.importers.pipelines.sklearn_steps import class_name
from tree2code.ir import Counts, Cutoff, Feature, Floats, Ints, Link, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.tables.frames import is_missing

_SINGLE_TREES = (
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
)


def _tree(fitted: Any, values: Floats | None = None, columns: Ints | None = None, first_score: int = 0) -> Tree:
    if class_name(fitted) not in _SINGLE_TREES:
        refuse(f"an ensemble of {class_name(fitted)}", "Build it from decision trees.")
    if fitted.n_outputs_ > 1:
        refuse("a model with several targets", "Fit one model for each.")
    tree = fitted.tree_
    return build_tree(
        tree.feature if columns is None else columns[np.maximum(tree.feature, 0)],
        float32_at_most(tree.threshold),
        tree.children_left,
        tree.children_right,
        getattr(tree, "missing_go_to_left", np.zeros(tree.node_count)),  # before 1.3 a gap was an error
        _node_values(fitted) if values is None else values,
        first_score=first_score,
    )


def _node_values(fitted: Any) -> Floats:
    values: Floats = fitted.tree_.value[:, 0]
    if not hasattr(fitted, "classes_"):
        return values
    totals = values.sum(axis=1, keepdims=True)
    if np.allclose(totals[totals > 0], 1) and hasattr(fitted, "monotonic_cst"):
        return values
    require_scikit_learn_up_to("1.3.2", "has counts in its leaves")
    return values / np.where(totals == 0, 1, totals)


def _model(fitted: Any, trees: Iterable[Tree], features: list[Feature] | None = None, **parts: Any) -> Imported:
    names, all_trees = getattr(fitted, "feature_names_in_", None), tuple(trees)
    features = features or plain_features(names, fitted.n_features_in_)
    classes = plain_labels(getattr(fitted, "classes_", ()))
    counts = all_trees[0].counts
    model = Model(
        tuple(features),
        all_trees,
        classes=classes,
        positive=positive_class(classes, None if not counts or counts.totals is None else counts.totals[0].tolist()),
        named=names is not None,
        provenance=provenance_of(
            f"scikit-learn {class_name(fitted)}", features, getattr(fitted, "feature_importances_", None)
        ),
        **{"base": (0.0,) * (len(classes) or 1), **parts},
    )
    return Imported(model)


def _single(fitted: Any) -> Imported:
    tree, source = _tree(fitted), fitted.tree_
    rows = _tree(fitted, source.n_node_samples).value
    totals = None
    is_constrained = getattr(fitted, "monotonic_cst", None) is not None  # then its values are clipped
    if np.array_equal(source.n_node_samples, source.weighted_n_node_samples) and not is_constrained:
        if hasattr(fitted, "classes_") and fitted.class_weight is None:
            totals = np.rint(tree.value * rows)
        elif fitted.criterion in ("squared_error", "poisson"):
            totals = tree.value * rows
    return _model(fitted, [replace(tree, counts=Counts(rows[:, 0].astype(np.int64), totals))])


def _forest(fitted: Any) -> Imported:
    return _model(fitted, map(_tree, fitted.estimators_), divisor=float(len(fitted.estimators_)))


def _bagging(fitted: Any) -> Imported:
    trees = []
    for member, columns in zip(fitted.estimators_, fitted.estimators_features_, strict=True):
        tree = _tree(member, columns=np.asarray(columns))
        if hasattr(fitted, "classes_"):  # a member may not have seen every class
            shares = np.zeros((len(tree), fitted.n_classes_))
            shares[:, member.classes_] = tree.value
            tree = replace(tree, value=shares)
        trees.append(tree)
    return _model(fitted, trees, divisor=float(len(trees)))


def _ada_boost(fitted: Any) -> Imported:
    count, trees = fitted.n_classes_, []
    if count < 2:
        refuse("AdaBoost on one class", "Fit it on two or more.")
    if getattr(fitted, "algorithm", None) == "SAMME.R":
        return _real_ada_boost(fitted)
    if release(installed_version("sklearn")) < (1, 3):
        refuse("AdaBoost by SAMME before scikit-learn 1.3", "Fit it again with a later version.")
    for member, weight in zip(fitted.estimators_, fitted.estimator_weights_, strict=False):
        tree = _tree(member)
        votes = np.where(tree.value.argmax(axis=1)[:, None] == np.arange(count), weight, -1 / (count - 1) * weight)
        trees.append(replace(tree, value=2 * votes[:, 1:] if count == 2 else votes))
    parts = _class_link([0.0] * trees[0].width, scale=1 / (count - 1))
    return _model(fitted, trees, divisor=float(fitted.estimator_weights_.sum()), **parts)


def _real_ada_boost(fitted: Any) -> Imported:
    """SAMME.R, in which each tree adds its centred log-probabilities."""
    require_scikit_learn_up_to("1.5.2", "is an AdaBoost by the algorithm SAMME.R")
    count, trees = fitted.n_classes_, []
    for tree in map(_tree, fitted.estimators_):
        logs = np.log(np.maximum(tree.value, np.finfo(np.float64).eps))
        trees.append(replace(tree, value=(count - 1) * (logs - 1 / count * logs.sum(axis=1, keepdims=True))))
    link = Link("softmax", 1 / (count - 1))
    return _model(fitted, trees, divisor=float(fitted.estimator_weights_.sum()), link=link)


def _class_link(base: list[float], scale: float = 1.0, threshold: float = 0.0) -> dict[str, Any]:
    if len(base) == 1:
        return {"base": tuple(base), "link": Link("sigmoid", scale), "cutoff": Cutoff(0, threshold)}
    return {"base": tuple(base), "link": Link("softmax", scale)}


def _gradient_boosting(fitted: Any) -> Imported:
    if fitted.init_ != "zero" and (
        class_name(fitted.init_) not in ("DummyClassifier", "DummyRegressor") or fitted.init_.strategy == "stratified"
    ):
        refuse(f"gradient boosting that starts from {class_name(fitted.init_)}", "Leave `init` at its default.")
    base = fitted._raw_predict_init(np.zeros((1, fitted.n_features_in_), np.float32))[0].tolist()
    trees = [
        _tree(member, fitted.learning_rate * member.tree_.value, first_score=score)
        for stage in fitted.estimators_
        for score, member in enumerate(stage)
    ]
    if not hasattr(fitted, "classes_"):
        return _model(fitted, trees, base=tuple(base))
    # A raw score of exactly 0 gives the second class.
    return _model(fitted, trees, **_class_link(base, 2.0 if fitted.loss == "exponential" else 1.0, -math.ulp(0)))


def _histogram_boosting(fitted: Any) -> Imported:
    features = plain_features(None, fitted.n_features_in_)
    columns: list[Derived] = [Continuous(at) for at in range(len(features))]
    if fitted.is_categorical_ is not None:  # its own encoder codes them, and moves them to the front
        encoder = fitted._preprocessor.named_transformers_["encoder"]
        known = [[value for value in each if not is_missing(value)] for each in encoder.categories_]
        coded = zip(np.flatnonzero(fitted.is_categorical_).tolist(), known, strict=True)
        columns = [category_codes(at, values, False) for at, values in coded]
        columns += [Continuous(at) for at in np.flatnonzero(~fitted.is_categorical_).tolist()]
        features[: len(known)] = [Feature(f"x{at}", "code", tuple(range(len(each)))) for at, each in enumerate(known)]

    base, link = fitted._baseline_prediction.ravel().tolist(), class_name(fitted._loss.link)
    if (
        link not in ("IdentityLink", "LogLink", "LogitLink", "MultinomialLogit")
        or len(getattr(fitted, "classes_", "..")) < 2
    ):
        refuse(
            f"the loss {class_name(fitted._loss)} on this target",
            "Use a built-in loss, on two or more classes.",
        )
    parts = {"base": tuple(base), "link": Link("exp" if link == "LogLink" else "identity")}
    trees = [_predictor(each, score, features) for stage in fitted._predictors for score, each in enumerate(stage)]
    inner = _model(fitted, trees, features, **(_class_link(base) if hasattr(fitted, "classes_") else parts))
    return fold(inner, columns, getattr(fitted, "feature_names_in_", None), len(features))


def _predictor(predictor: Any, score: int, features: list[Feature]) -> Tree:
    nodes, sets = predictor.nodes, {}
    for node in np.flatnonzero(nodes["is_categorical"]).tolist():
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4")
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")[
            : len(features[nodes["feature_idx"][node]].categories)
        ]
        sets[node] = frozenset(np.flatnonzero(bits).tolist()), bool(nodes["missing_go_to_left"][node])
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp))
    arrays = (nodes["feature_idx"], nodes["num_threshold"], left, nodes["right"], nodes["missing_go_to_left"])
    return build_tree(*arrays, nodes["value"], sets=sets, first_score=score)


CONVERTERS: dict[str, Callable[[Any], Imported]] = {
    **dict.fromkeys(_SINGLE_TREES, _single),
    "AdaBoostClassifier": _ada_boost,
    **{
        family + task: converter
        for family, converter in {
            "RandomForest": _forest,
            "ExtraTrees": _forest,
            "Bagging": _bagging,
            "GradientBoosting": _gradient_boosting,
            "HistGradientBoosting": _histogram_boosting,
        }.items()
        for task in ("Classifier", "Regressor")
    },
}
