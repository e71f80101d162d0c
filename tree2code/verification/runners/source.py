"""Asks the library that fitted the model. An importer's fault would pass any comparison with our own IR."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.importers.installed import library
from tree2code.importers.libraries.from_xgboost import missing_value, wrapper_settings
from tree2code.importers.objects import from_object
from tree2code.ir import Bools, Feature, Floats, Ints, Model
from tree2code.ir.values import category_text
from tree2code.tables.column_names import find_inputs
from tree2code.verification.runners.runner import Answers, Runner
from tree2code.verification.runners.source_tables import SourceTables, hints_for

_HUGE = 1e30  # beyond this, a cast to float32 or a scaler may overflow


class SourceRunner(Runner):
    runs_trees = False
    max_tree_walks = 50_000_000

    def __init__(self, model: Model, source: Any, real_rows: Any = None) -> None:
        """`real_rows` are the user's, as given. The source takes those without our encoding in between."""
        self._model, self._source, self._real_rows = model, source, real_rows
        with _in_our_words():
            self._own = from_object(source, hints_for(model, real_rows))
        self._library = type(source).__module__.partition(".")[0]
        self.engine = f"{self._library} {getattr(sys.modules[self._library], '__version__', '')}".strip()
        names = [feature.name for feature in model.features]
        wanted = [feature.name for feature in self._own.model.features]
        self._order = find_inputs(wanted, names, self._own.model.named and model.named, "The model")
        self._tables = SourceTables(model, self._own, self._order, self._library, self._is_booster)
        self._rejected = self._find_rejected()

    def accepts(self, rows: Floats) -> Bools:
        kept = np.ones(len(rows), bool)
        for at, kind in self._rejected:
            kept &= ~_is_odd(self._model.features[at], rows[:, at], kind)
        return kept

    def run(self, rows: Floats) -> Answers:
        return self._answers(self._tables.derived(rows), rows)

    def run_real(self, rows: Floats, numbers: Ints) -> Answers:
        given = self._tables.real(self._real_rows, numbers)
        if given is not None:
            # Rows in types that the source rejects, such as text for a pandas category, are rebuilt in its own.
            with suppress(Tree2CodeError):
                return self._answers(given, rows)
        return self.run(rows)

    def _find_rejected(self) -> list[tuple[int, str]]:
        """Which odd values the source raises on, found by asking: for all inputs at once, then one by one."""
        features = self._model.features
        plain = np.array([[feature.codes[0] if feature.categories else 1.0 for feature in features]])
        self.run(plain)

        def raises(kind: str, columns: list[int]) -> bool:
            row = plain.copy()
            for at in columns:
                row[0, at] = _odd_value(features[at], kind)
            try:
                self.run(row)
            except Tree2CodeError:
                return True
            return False

        # XGBoost means to raise on a new name, but takes some for their neighbours in the alphabet.
        named = [self._order[place] for place, feed in self._own.feeds.items() if feed.as_pandas_category]
        rejected = [(at, "unseen") for at in named if self._own.sums_in_float32]
        for kind, categorical in (("missing", None), ("unseen", True), ("huge", False)):
            columns = [at for at, feature in enumerate(features) if categorical in (None, feature.is_categorical)]
            if columns and raises(kind, columns):
                rejected += [(at, kind) for at in columns if raises(kind, [at])]
        return rejected

    @property
    def _is_booster(self) -> bool:
        return type(self._source).__name__ == "Booster"

    def _answers(self, table: Any, rows: Floats) -> Answers:
        model = self._model
        with _in_our_words(), warnings.catch_warnings(action="ignore"), _in_one_thread():
            labels, outputs, raw = self._ask(table)
        classes, by_class = None, {}
        if labels is not None:
            index_of = {category_text(label): at for at, label in enumerate(self._own.model.classes)}
            classes = np.array([index_of.get(category_text(label), -1) for label in np.ravel(labels).tolist()])
        if outputs is not None:
            outputs = np.asarray(outputs, np.float64).reshape(len(rows), -1)
            if outputs.shape[1] > model.n_outputs:
                raise Tree2CodeError(f"It has {outputs.shape[1]} outputs, and the model has {model.n_outputs}.")
            by_class = dict(enumerate(outputs.T, model.n_outputs - outputs.shape[1]))
        if raw is not None:
            raw = np.asarray(raw, np.float64).reshape(len(rows), -1)
        return Answers(
            None,
            classes,
            raw,
            by_class,
            raw_tolerance=_float32_slack(model, rows) if self._own.sums_in_float32 else None,
        )

    def _ask(self, table: Any) -> tuple[Any, Any, Any]:
        """Labels, outputs and raw scores, or None for those that the source does not give."""
        source, own = self._source, self._own.model
        if self._library == "catboost":
            ask = partial(source.predict, table)
            linked = {"identity": "RawFormulaVal", "exp": "Exponent"}.get(own.link.name, "Probability")
            return (
                ask(prediction_type="Class") if own.classes else None,
                ask(prediction_type=linked),
                ask(prediction_type="RawFormulaVal"),
            )
        if self._is_booster and self._library == "xgboost":
            types = {"feature_names": source.feature_names, "feature_types": getattr(source, "feature_types", None)}
            types = {} if self._own.feeds else types
            missing = missing_value(wrapper_settings(source.attr("scikit_learn")))
            table = library("xgboost").DMatrix(table, missing=missing, enable_categorical=True, **types)
        raw = None
        if self._library == "xgboost":
            raw = source.predict(table, output_margin=True)
        elif own.divisor == 1 and self._library == "lightgbm":  # it leaves a forest's sum undivided
            raw = source.predict(table, raw_score=True)
        elif hasattr(source, "decision_function") and self._own.decision_function_is_raw:
            raw = source.decision_function(table)
            if raw.ndim == 1 < own.n_scores:  # SAMME.R gives only the difference of its two scores
                raw = None
        predicted = source.predict(table)
        if not self._is_booster:
            return (predicted, source.predict_proba(table), raw) if own.classes else (None, predicted, raw)
        only_labels = own.link.name == "softmax" and predicted.ndim == 1
        return (predicted, None, raw) if only_labels else (None, predicted, raw)


def _in_one_thread() -> AbstractContextManager[Any]:
    """With several, a forest adds its trees in whichever order they finish."""
    joblib = sys.modules.get("joblib")  # only scikit-learn's models need it, and they have loaded it
    return joblib.parallel_backend("sequential") if joblib else nullcontext()


@contextmanager
def _in_our_words() -> Iterator[None]:
    try:
        yield
    except Tree2CodeError:
        raise
    except Exception as error:  # each library has its own
        raise Tree2CodeError(f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}") from error


def _odd_value(feature: Feature, kind: str) -> float:
    unseen = -1.0 if feature.kind == "category" else max(feature.codes, default=0) + 1.0
    return {"missing": np.nan, "unseen": unseen, "huge": np.inf}[kind]


def _is_odd(feature: Feature, encoded: Floats, kind: str) -> Bools:
    if kind == "unseen":
        return np.asarray(feature.prepare(encoded) == len(feature.categories))
    return np.isnan(encoded) if kind == "missing" else np.abs(encoded) > _HUGE


def _float32_slack(model: Model, rows: Floats) -> Floats:
    """How far a sum in float32 can stray: half a unit in the last place of each partial sum.

    XGBoost also rounds the base margin, and under dart it takes each leaf by way of the base.
    """
    base = np.abs(model.base)
    sums, magnitudes = np.tile(model.base, (len(rows), 1)), np.tile(2 * base + 1, (len(rows), 1))
    for part, scores, values in model.walker.contributions(rows):
        sums[part, scores] += values
        magnitudes[part, scores] += np.abs(sums[part, scores]) + np.abs(values) + base[scores]
    return np.asarray(magnitudes * 2.0**-24)
