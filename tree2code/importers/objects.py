"""Importing a fitted Python object of any library.

An estimator goes to its library's reader. A wrapper, such as a grid search or a pipeline, is unwrapped: the estimator
inside it is imported, and what the wrapper adds is then applied to the model.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.errors import Tree2CodeError
from tree2code.importers.boundaries import cutoff_where
from tree2code.importers.hints import NO_HINTS, Hints
from tree2code.importers.imported import Imported, SourceCategories, not_fitted_error, refuse
from tree2code.importers.installed import class_name, is_library_class, package_of
from tree2code.importers.libraries import from_catboost, from_lightgbm, from_xgboost, sklearn_trees
from tree2code.importers.pipelines.converting import from_pipeline
from tree2code.ir import Bools, Cutoff, Floats, Model

_REMEDIES = {
    "AdaBoostRegressor": "It takes a weighted median, and not a sum. Use gradient boosting or a forest.",
    "IsolationForest": "It has no target. Fit a tree to its scores, and convert that.",
}


def from_object(fitted: Any, hints: Hints = NO_HINTS) -> Imported:
    """Import a fitted estimator, booster, pipeline or wrapper. One of our own gives its model as it is."""
    try:
        return _dispatch(fitted, hints)
    except AttributeError as error:
        if not error.name or not is_library_class(error.obj):
            raise
        raise Tree2CodeError(
            f"This {type(error.obj).__name__} lacks {error.name!r}, so another version of its library fitted it. "
            "Install that version, and load it again."
        ) from error


def _dispatch(fitted: Any, hints: Hints) -> Imported:
    model = getattr(fitted, "model_", fitted)
    if isinstance(model, Model):
        return _from_our_estimator(model)
    if package_of(fitted) in _BOOSTING_LIBRARIES:
        return _BOOSTING_LIBRARIES[package_of(fitted)](fitted, hints)
    name = class_name(fitted)
    if name not in sklearn_trees.CONVERTERS and name not in _WRAPPERS:
        refuse(name, _REMEDIES.get(name, "docs/importing.md lists the models that can be converted."))

    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(fitted)
    except NotFittedError:
        raise not_fitted_error(name) from None
    if name in _WRAPPERS:
        return _WRAPPERS[name](fitted, hints)
    return sklearn_trees.CONVERTERS[name](fitted)


def _from_our_estimator(model: Model) -> Imported:
    """Return the model of a TreeClassifier or a TreeRegressor, which takes categories by their names."""
    categories = {
        index: SourceCategories(feature.categories)
        for index, feature in enumerate(model.features)
        if feature.kind == "category"
    }
    return Imported(model, categories)


def _from_search(fitted: Any, hints: Hints) -> Imported:
    if not hasattr(fitted, "best_estimator_"):
        refuse("a search that kept no model", "Run it with refit=True.")
    return from_object(fitted.best_estimator_, hints)


def _from_threshold_classifier(fitted: Any, hints: Hints) -> Imported:
    """Import the classifier inside, with the wrapper's threshold as its cut-off."""
    inner = from_object(getattr(fitted, "estimator_", fitted.estimator), hints)
    model = inner.model
    if hasattr(fitted, "best_threshold_"):  # it was tuned
        threshold = fitted.best_threshold_
        positive_label = fitted._curve_scorer._get_pos_label()
    else:
        threshold = fitted.threshold
        positive_label = fitted.pos_label
    tests_raw_score = fitted.response_method == "decision_function"
    if threshold == "auto":
        threshold = 0.0 if tests_raw_score else 0.5
    threshold = float(threshold)
    if len(model.classes) != 2:
        refuse("a threshold on other than two classes", "Convert the classifier inside it.")
    positive = 1 if positive_label is None else model.classes.index(positive_label)

    def score_of_positive(raw: Floats) -> Floats:
        if not tests_raw_score:
            return model.outputs(raw[:, None])[:, positive]
        return raw if positive == 1 else -raw

    def gives_first_class(raw: Floats) -> Bools:
        gives_positive = np.asarray(score_of_positive(raw) >= threshold)
        return gives_positive if positive == 0 else ~gives_positive

    if model.n_scores == 1:
        cutoff = cutoff_where(gives_first_class)
    else:  # each class has a score of its own. The wrapper tests `>=`, and a cut-off tests `>`.
        just_below = float(np.nan_to_num(np.nextafter(threshold, -np.inf)))
        cutoff = Cutoff(positive, just_below, positive)
    return replace(inner, model=replace(model, cutoff=cutoff, positive=positive))


def _from_calibrated_classifier(fitted: Any, hints: Hints) -> Imported:
    """Import the tree of each fold with calibrated probabilities in its leaves, and average those trees."""
    folds = [from_object(calibrated.estimator, hints) for calibrated in fitted.calibrated_classifiers_]
    first = folds[0].model
    trees = []
    for calibrated, fold in zip(fitted.calibrated_classifiers_, folds, strict=True):
        model = fold.model
        if not model.is_single_tree or hasattr(calibrated.estimator, "decision_function"):
            refuse("calibration of an ensemble", "Convert the ensemble, and calibrate its output afterwards.")
        if (model.features, model.classes) != (first.features, first.classes):
            refuse("calibration whose folds saw different categories or classes", "Pass ensemble=False.")
        trees.append(replace(model.only_tree, value=_calibrate(calibrated, model.outputs(model.node_scores))))
    source = f"{first.provenance.source or 'A tree'}, calibrated ({fitted.method})"
    provenance = structs.replace(first.provenance, source=source)
    averaged = replace(first, trees=tuple(trees), divisor=float(len(trees)), cutoff=None, provenance=provenance)
    return replace(folds[0], model=averaged)


def _calibrate(calibrated: Any, probabilities: Floats) -> Any:
    """Return what one fold's calibrator makes of these probabilities.

    It only calibrates what its own classifier predicts, so a copy of it gets a classifier that returns its input.
    """
    from sklearn.dummy import DummyClassifier

    def predict_proba(X: Floats) -> Floats:
        return X

    identity = DummyClassifier()
    identity.classes_ = calibrated.estimator.classes_
    identity.predict_proba = predict_proba
    calibrator = copy(calibrated)
    calibrator.estimator = identity
    return calibrator.predict_proba(probabilities)


_BOOSTING_LIBRARIES: dict[str, Callable[[Any, Hints], Imported]] = {
    "lightgbm": lambda fitted, _: from_lightgbm.from_object(fitted),
    "xgboost": from_xgboost.from_object,
    "catboost": lambda fitted, _: from_catboost.from_object(fitted),
}
_WRAPPERS: dict[str, Callable[[Any, Hints], Imported]] = {
    "Pipeline": lambda fitted, hints: from_pipeline(fitted, hints, from_object),
    "FrozenEstimator": lambda fitted, hints: from_object(fitted.estimator, hints),
    "CalibratedClassifierCV": _from_calibrated_classifier,
    "FixedThresholdClassifier": _from_threshold_classifier,
    "TunedThresholdClassifierCV": _from_threshold_classifier,
    "GridSearchCV": _from_search,
    "RandomizedSearchCV": _from_search,
    "HalvingGridSearchCV": _from_search,
    "HalvingRandomSearchCV": _from_search,
}
