"""From a fitted object of any library, through whatever wraps it."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.errors import Tree2CodeError
from tree2code.importers.boundaries import cutoff_where
from tree2code.importers.hints import NO_HINTS, Hints
from tree2code.importers.imported import Imported, refuse
from tree2code.importers.libraries import from_catboost, from_lightgbm, from_xgboost, sklearn_trees
from tree2code.importers.pipelines.converting import from_pipeline
from tree2code.importers.pipelines.sklearn_steps import class_name
from tree2code.ir import Bools, Cutoff, Floats, Model, Tree

_WAYS_OUT = {
    "AdaBoostRegressor": "It takes a weighted median, and not a sum. Use gradient boosting or a forest.",
    "IsolationForest": "It has no target. Fit a tree to its scores, and convert that.",
}


def from_object(fitted: Any, hints: Hints = NO_HINTS) -> Imported:
    try:
        return _translate(fitted, hints)
    except AttributeError as error:
        if not error.name or type(error.obj).__module__.partition(".")[0] not in (*_LIBRARIES, "sklearn"):
            raise
        raise Tree2CodeError(
            f"This {type(error.obj).__name__} lacks {error.name!r}, so another version of its library fitted it. "
            "Install that version, and load it again."
        ) from error


def _translate(fitted: Any, hints: Hints) -> Imported:
    if isinstance(own := getattr(fitted, "model_", fitted), Model):
        return Imported(own)
    name, library = class_name(fitted), type(fitted).__module__.partition(".")[0]
    if library in _LIBRARIES and "." not in name:
        return _LIBRARIES[library](fitted, hints)
    if name not in sklearn_trees.CONVERTERS and name not in _WRAPPERS:
        refuse(name, _WAYS_OUT.get(name, "docs/importing.md lists the models that can be converted."))
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(fitted)
    except NotFittedError:
        raise Tree2CodeError(f"This {name} is not fitted. Call fit first.") from None
    return _WRAPPERS[name](fitted, hints) if name in _WRAPPERS else sklearn_trees.CONVERTERS[name](fitted)


def _search(fitted: Any, hints: Hints) -> Imported:
    if not hasattr(fitted, "best_estimator_"):
        refuse("a search that kept no model", "Run it with refit=True.")
    return from_object(fitted.best_estimator_, hints)


def _thresholded(fitted: Any, hints: Hints) -> Imported:
    estimator = getattr(fitted, "estimator_", fitted.estimator)
    inner = from_object(estimator, hints)
    model = inner.model
    if hasattr(fitted, "best_threshold_"):
        threshold, label = fitted.best_threshold_, fitted._curve_scorer._get_pos_label()
    else:
        threshold, label = fitted.threshold, fitted.pos_label
    on_raw = fitted.response_method == "decision_function"
    threshold = (0.0 if on_raw else 0.5) if threshold == "auto" else float(threshold)
    if len(model.classes) != 2:
        refuse("a threshold on other than two classes", "Convert the classifier inside it.")
    positive = 1 if label is None else model.classes.index(label)

    def first_class(raw: Floats) -> Bools:
        score = (raw if positive else -raw) if on_raw else model.outputs(raw[:, None])[:, positive]
        return np.asarray((score >= threshold) != bool(positive))

    if model.n_scores == 1:
        cutoff = cutoff_where(first_class)
    else:
        cutoff = Cutoff(positive, float(np.nan_to_num(np.nextafter(threshold, -np.inf))), positive)
    return replace(inner, model=replace(model, cutoff=cutoff, positive=positive))


def _calibrated(fitted: Any, hints: Hints) -> Imported:
    """Each fold's tree gets its calibrated probabilities as leaves, and the folds are averaged."""
    members = [from_object(each.estimator, hints) for each in fitted.calibrated_classifiers_]
    first, trees = members[0].model, list[Tree]()
    for calibrated, member in zip(fitted.calibrated_classifiers_, members, strict=True):
        model = member.model
        if not model.is_single_tree or hasattr(calibrated.estimator, "decision_function"):
            refuse("calibration of an ensemble", "Convert the ensemble, and calibrate its output afterwards.")
        if (model.features, model.classes) != (first.features, first.classes):
            refuse("calibration whose folds saw different categories or classes", "Pass ensemble=False.")
        asked = copy(calibrated)
        asked.estimator = _echo(calibrated.estimator.classes_)
        trees.append(replace(model.only_tree, value=asked.predict_proba(model.outputs(model.node_scores))))
    source = f"{first.provenance.source or 'A tree'}, calibrated ({fitted.method})"
    provenance = structs.replace(first.provenance, source=source)
    averaged = replace(first, trees=tuple(trees), divisor=float(len(trees)), cutoff=None, provenance=provenance)
    return replace(members[0], model=averaged)


def _echo(classes: Any) -> Any:
    """A classifier whose probabilities are its input, so that a calibrator can be asked about any."""
    from sklearn.dummy import DummyClassifier

    def predict_proba(X: Floats) -> Floats:
        return X

    echo = DummyClassifier()
    echo.classes_, echo.predict_proba = classes, predict_proba
    return echo


_LIBRARIES: dict[str, Callable[[Any, Hints], Imported]] = {
    "lightgbm": lambda fitted, _: from_lightgbm.from_object(fitted),
    "xgboost": from_xgboost.from_object,
    "catboost": lambda fitted, _: from_catboost.from_object(fitted),
}
_WRAPPERS: dict[str, Callable[[Any, Hints], Imported]] = {
    "Pipeline": lambda fitted, hints: from_pipeline(fitted, hints, from_object),
    "FrozenEstimator": lambda fitted, hints: from_object(fitted.estimator, hints),
    "CalibratedClassifierCV": _calibrated,
    **dict.fromkeys(("FixedThresholdClassifier", "TunedThresholdClassifierCV"), _thresholded),
    **dict.fromkeys(("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"), _search),
}
