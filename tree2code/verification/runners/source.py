"""Running the library that fitted an imported model, as the reference for the import.

The other runners compare generated code with our own model, so a fault in an importer would pass them all. This one
compares our model with its source.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.importers.installed import library, package_of
from tree2code.importers.libraries.from_xgboost import missing_value, wrapper_settings
from tree2code.importers.objects import from_object
from tree2code.ir import UNSEEN, Bools, Feature, Floats, Ints, Model
from tree2code.ir.values import category_text
from tree2code.tables.column_names import find_inputs
from tree2code.verification.runners.runner import Answers, Runner
from tree2code.verification.runners.source_tables import SourceTables, hints_for

_HUGE = 1e30  # beyond this, a cast to float32 or a scaler may overflow
_FLOAT32_ROUNDING = 2.0**-24  # half a unit in the last place, as a share of the value

# The kinds of value on which a source may raise an error.
_SpecialValue = Literal["missing", "unseen", "huge"]


class _SourcePredictions(NamedTuple):
    """What a source predicts, in its own types. Whatever it does not give is None."""

    labels: Any
    outputs: Any  # probabilities, or regression values
    raw: Any


class SourceRunner(Runner):
    """A runner for a fitted object of another library. Rows that the library rejects are left out."""

    runs_trees = False
    max_tree_walks = 50_000_000

    def __init__(self, model: Model, source: Any, real_rows: Any = None) -> None:
        """`real_rows` are the user's, as given. The source takes those without our encoding in between."""
        self._model = model
        self._source = source
        self._real_rows = real_rows
        # A fresh import tells how the source takes its inputs. `model` may have renamed or reordered them since.
        with _as_tree2code_errors():
            self._imported = from_object(source, hints_for(model, real_rows))
        self._library = package_of(source)
        self._is_booster = type(source).__name__ == "Booster"
        self.engine = f"{self._library} {getattr(sys.modules[self._library], '__version__', '')}".strip()
        model_names = [feature.name for feature in model.features]
        source_names = [feature.name for feature in self._imported.model.features]
        self._order = find_inputs(source_names, model_names, self._imported.model.named and model.named, "The model")
        self._tables = SourceTables(model, self._imported, self._order, self._library, self._is_booster)
        self._rejected = self._find_rejected_values()
        self.reference = _before_deciding(model, self._imported.model)
        if self.reference:
            self.notes = ["The source is compared with the model as it is before its calibration and cut-off."]

    def accepts(self, rows: Floats) -> Bools:
        """Return which rows hold none of the values that the source rejects."""
        is_accepted = np.ones(len(rows), bool)
        for index, special in self._rejected:
            is_accepted &= ~_is_special(self._model.features[index], rows[:, index], special)
        return is_accepted

    def run(self, rows: Floats) -> Answers:
        """Score encoded rows, which are first rebuilt in the types that the source takes."""
        return self._score(self._tables.from_encoded(rows), rows)

    def run_real(self, rows: Floats, numbers: Ints) -> Answers:
        """Score the user's rows at these positions, as they were given."""
        table = self._tables.from_real(self._real_rows, numbers)
        if table is not None:
            # Rows in types that the source rejects, such as text for a pandas category, are rebuilt in its own.
            with suppress(Tree2CodeError):
                return self._score(table, rows)
        return self.run(rows)

    def _find_rejected_values(self) -> list[tuple[int, _SpecialValue]]:
        """Return each feature and kind of value on which the source raises an error.

        They are found by trying: in all the features at once, and only if that fails, in one at a time.
        """
        features = self._model.features
        ordinary_row = np.array([[feature.codes[0] if feature.categories else 1.0 for feature in features]])
        self.run(ordinary_row)

        def raises(special: _SpecialValue, indices: list[int]) -> bool:
            row = ordinary_row.copy()
            for index in indices:
                row[0, index] = _special_value(features[index], special)
            try:
                self.run(row)
            except Tree2CodeError:
                return True
            return False

        rejected: list[tuple[int, _SpecialValue]] = []
        if self._imported.sums_in_float32:
            # XGBoost means to raise on a new category, but takes some for their neighbours in the alphabet.
            for position, categories in self._imported.source_categories.items():
                if categories.as_pandas_category:
                    rejected.append((self._order[position], "unseen"))
        features_that_can_be: dict[_SpecialValue, list[int]] = {
            "missing": list(range(len(features))),
            "unseen": [index for index, feature in enumerate(features) if feature.is_categorical],
            "huge": [index for index, feature in enumerate(features) if feature.kind == "number"],
        }
        for special, indices in features_that_can_be.items():
            if indices and raises(special, indices):
                rejected += [(index, special) for index in indices if raises(special, [index])]
        return rejected

    def _score(self, table: Any, rows: Floats) -> Answers:
        """Return the source's answers for a table. `rows` has the same rows, encoded."""
        with _as_tree2code_errors(), warnings.catch_warnings(action="ignore"), _in_one_thread():
            labels, outputs, raw = self._predict(table)
        return Answers(
            classes=None if labels is None else self._class_indices(labels),
            outputs={} if outputs is None else self._outputs_by_class(_as_columns(outputs, len(rows))),
            raw=None if raw is None else _as_columns(raw, len(rows)),
            raw_tolerance=_float32_tolerance(self._model, rows) if self._imported.sums_in_float32 else None,
        )

    def _class_indices(self, labels: Any) -> Ints:
        index_of = {category_text(label): index for index, label in enumerate(self._imported.model.classes)}
        return np.array([index_of.get(category_text(label), -1) for label in np.ravel(labels).tolist()])

    def _outputs_by_class(self, outputs: Floats) -> dict[int, Floats]:
        """Return the columns by class index. A binary booster gives only the second class's."""
        n_given = outputs.shape[1]
        if n_given > self._model.n_outputs:
            raise Tree2CodeError(f"It has {n_given} outputs, and the model has {self._model.n_outputs}.")
        return dict(enumerate(outputs.T, start=self._model.n_outputs - n_given))

    def _predict(self, table: Any) -> _SourcePredictions:
        if self._library == "catboost":
            return self._predict_with_catboost(table)
        if self._library == "xgboost" and self._is_booster:
            table = self._as_dmatrix(table)
        model = self._imported.model
        raw = self._predict_raw(table)
        predicted = self._source.predict(table)
        if not self._is_booster and model.classes:
            return _SourcePredictions(labels=predicted, outputs=self._source.predict_proba(table), raw=raw)
        if self._is_booster and model.link.name == "softmax" and predicted.ndim == 1:  # XGBoost's multi:softmax
            return _SourcePredictions(labels=predicted, outputs=None, raw=raw)
        return _SourcePredictions(labels=None, outputs=predicted, raw=raw)

    def _predict_raw(self, table: Any) -> Any:
        """Return the source's raw scores, or None if it has none that are ours."""
        source = self._source
        model = self._imported.model
        if self._library == "xgboost":
            return source.predict(table, output_margin=True)
        if self._library == "lightgbm" and model.divisor == 1:  # it leaves a forest's sum undivided
            return source.predict(table, raw_score=True)
        if not (hasattr(source, "decision_function") and self._imported.decision_function_is_raw):
            return None
        raw = source.decision_function(table)
        if raw.ndim == 1 and model.n_scores > 1:  # SAMME.R gives only the difference of its two scores
            return None
        return raw

    def _predict_with_catboost(self, table: Any) -> _SourcePredictions:
        model = self._imported.model
        output_type = {"identity": "RawFormulaVal", "exp": "Exponent"}.get(model.link.name, "Probability")
        return _SourcePredictions(
            labels=self._source.predict(table, prediction_type="Class") if model.classes else None,
            outputs=self._source.predict(table, prediction_type=output_type),
            raw=self._source.predict(table, prediction_type="RawFormulaVal"),
        )

    def _as_dmatrix(self, table: Any) -> Any:
        """Return the table as an XGBoost Booster takes it."""
        booster = self._source
        description = {}
        if not self._imported.source_categories:  # else the table is a frame, which has names and types itself
            description["feature_names"] = booster.feature_names
            description["feature_types"] = getattr(booster, "feature_types", None)
        missing = missing_value(wrapper_settings(booster.attr("scikit_learn")))
        return library("xgboost").DMatrix(table, missing=missing, enable_categorical=True, **description)


def _before_deciding(model: Model, as_read: Model) -> Model | None:
    """Return an ensemble without the calibration and the cut-off that it was given after its import, if it has any."""
    if model.is_single_tree or model.provenance.data is None or model.n_scores != as_read.n_scores:
        return None
    if model.curve is None and model.cutoff == as_read.cutoff:
        return None
    return replace(model, curve=None, cutoff=as_read.cutoff, policy=None, decisions=None, seal=None)


def _as_columns(values: Any, n_rows: int) -> Floats:
    return np.asarray(values, np.float64).reshape(n_rows, -1)


def _in_one_thread() -> AbstractContextManager[Any]:
    """Return a context in which a forest uses one thread. With several, it adds its trees in a varying order."""
    joblib = sys.modules.get("joblib")  # only scikit-learn's models need it, and they have loaded it
    return joblib.parallel_backend("sequential") if joblib else nullcontext()


@contextmanager
def _as_tree2code_errors() -> Iterator[None]:
    """Turn whatever a library raises into a Tree2CodeError of one line."""
    try:
        yield
    except Tree2CodeError:
        raise
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        raise Tree2CodeError(f"{type(error).__name__}: {first_line}") from error


def _special_value(feature: Feature, special: _SpecialValue) -> float:
    """Return an encoded value of this kind."""
    if special == "missing":
        return np.nan
    if special == "huge":
        return np.inf
    return UNSEEN if feature.kind == "category" else max(feature.codes, default=0) + 1.0


def _is_special(feature: Feature, encoded: Floats, special: _SpecialValue) -> Bools:
    if special == "missing":
        return np.isnan(encoded)
    if special == "huge":
        return np.abs(encoded) > _HUGE
    return np.asarray(feature.prepare(encoded) == len(feature.categories))


def _float32_tolerance(model: Model, rows: Floats) -> Floats:
    """Return how far each raw score can be off if it is summed in float32, which rounds every partial sum.

    XGBoost also rounds the base score, and under dart it adds and subtracts the base for each leaf.
    """
    base_size = np.abs(model.base)
    sums = np.tile(model.base, (len(rows), 1))
    rounded_sizes = np.tile(2 * base_size + 1, (len(rows), 1))  # the total size of all that is rounded
    for batch, scores, values in model.walker.leaf_values(rows):
        sums[batch, scores] += values
        rounded_sizes[batch, scores] += np.abs(sums[batch, scores]) + np.abs(values) + base_size[scores]
    return np.asarray(rounded_sizes * _FLOAT32_ROUNDING)
