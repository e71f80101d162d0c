"""scikit-learn estimators over our trainer. X may hold text and gaps."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import Bunch, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tree2code.analysis.repeats import repeat_groups
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Ints, Model
from tree2code.ir.metadata import Criterion
from tree2code.tables import dataset_from_memory
from tree2code.tables.column_names import find_columns
from tree2code.tables.frames import as_matrix, frame_names
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.fitting import Alpha, ClassWeight, fit, with_class_weights
from tree2code.training.pruning import importances, pruning_path

Directions = Sequence[int] | Mapping[str, int] | None


def _is_whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high and math.isfinite(value)


def _is_share(value: Any) -> bool:
    return _is_between(value, 0, 1) and not isinstance(value, Integral) and value > 0


def _is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_collection(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


# For each parameter: what it must be, and the test of that.
_REQUIREMENTS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "max_depth": ("None or a whole number from 1 up", lambda value: value is None or _is_whole(value, 1)),
    "min_samples_split": (
        "a whole number from 2 up, or a share above 0 and up to 1.0",
        lambda value: _is_whole(value, 2) or _is_share(value),
    ),
    "min_samples_leaf": (
        "a whole number from 1 up, or a share between 0 and 1",
        lambda value: _is_whole(value, 1) or (_is_share(value) and value < 1),
    ),
    "min_weight_fraction_leaf": ("a number from 0 to 0.5", lambda value: _is_between(value, 0, 0.5)),
    "min_impurity_decrease": ("a number from 0 up", lambda value: _is_between(value, 0, math.inf)),
    "class_weight": (
        "None, 'balanced' or a dict",
        lambda value: value is None or _is_word(value, "balanced") or isinstance(value, dict),
    ),
    "ccp_alpha": ("'cv' or a number from 0 up", lambda value: _is_word(value, "cv") or _is_between(value, 0, math.inf)),
    "monotonic_cst": ("None, a list or a dict", lambda value: value is None or _is_collection(value)),
    "categorical_features": ("None or a list", lambda value: value is None or _is_collection(value)),
    "random_state": (
        "None, a RandomState or a whole number from 0 to 2**32 - 1",
        lambda value: (
            value is None or isinstance(value, np.random.RandomState) or (_is_whole(value, 0) and value < 2**32)
        ),
    ),
    "n_jobs": ("None or a whole number", lambda value: value is None or isinstance(value, Integral)),
}


class _Tree(BaseEstimator):  # type: ignore[misc]
    _criteria: ClassVar[tuple[str, ...]]
    model_: Model

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        X, name, classify = self._checked(X, reset=True), getattr(y, "name", None), is_classifier(self)
        if y is None:
            raise Tree2CodeError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None if classify else np.float64)
        check_consistent_length(X, y)
        if classify and y.dtype.kind not in "biu":  # whole numbers always pass
            check_classification_targets(y)
        weights = None if sample_weight is None else _row_weights(sample_weight, len(y))
        names = frame_names(X) or [f"x{at}" for at in range(X.shape[1])]
        listed = () if self.categorical_features is None else self.categorical_features
        categorical = [column if isinstance(column, str) else names[column] for column in listed]
        data = dataset_from_memory(X, y, classify=classify, weights=weights, categorical=categorical)
        data = replace(data, target_name=name if isinstance(name, str) else None)
        if classify:
            data = with_class_weights(data, self.class_weight)
            self.classes_ = np.array(data.classes, dtype=y.dtype)
            self.n_classes_ = len(data.classes)
        growth = GrowthSettings(
            "entropy" if self.criterion == "log_loss" else self.criterion,
            self.max_depth and int(self.max_depth),
            max(2, _row_count(self.min_samples_split, len(y))),
            _row_count(self.min_samples_leaf, len(y)),
            float(self.min_weight_fraction_leaf),
            float(self.min_impurity_decrease),
            _directions(self.monotonic_cst, names),
            effective_n_jobs(self.n_jobs),
        )
        seed = self.random_state or 0
        seed = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31))
        groups = repeat_groups(data.features, data.encoded, data.target) if self.ccp_alpha == "cv" else None
        model, self._grown = fit(data, growth, self.ccp_alpha, seed=seed, groups=groups)
        self.model_ = model.sealed()
        assert model.provenance.settings
        self.ccp_alpha_ = model.provenance.settings.ccp_alpha
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        raw = self._raw_scores(X)
        return self.classes_[self.model_.class_indices(raw)] if self.model_.classes else raw[:, 0]

    def apply(self, X: Any) -> Ints:
        """The node at which each row ends."""
        encoded = self._encoded(X)
        return self.model_.walker.leaves(encoded)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """`ccp_alphas` at which the tree changes, and the `impurities` of its leaves at each."""
        alphas, impurities = pruning_path(clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)._grown)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        check_is_fitted(self)
        return int(self.model_.only_tree.depths.max())

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return len(self.model_.only_tree.leaves)

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        return importances(self._grown, self.n_features_in_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_parameters(self) -> None:
        requirements = dict(_REQUIREMENTS)
        criteria = " or ".join(map(repr, self._criteria))
        requirements["criterion"] = (criteria, lambda value: _is_word(value, *self._criteria))
        for name, (expected, is_valid) in requirements.items():
            if hasattr(self, name) and not is_valid(getattr(self, name)):
                raise Tree2CodeError(
                    f"The {name!r} parameter of {type(self).__name__} must be {expected}, not {getattr(self, name)!r}."
                )

    def _raw_scores(self, X: Any) -> Floats:
        encoded = self._encoded(X)
        return self.model_.raw_scores(encoded)

    def _encoded(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.model_.encode_to_score(self._checked(X, reset=False))

    def _checked(self, X: Any, reset: bool) -> Any:
        is_frame = frame_names(X) is not None
        if not is_frame:
            X = as_matrix(X) if isinstance(X, list) and X and isinstance(X[0], list | tuple) else X
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        # A fitted model finds a frame's columns by name, in any order.
        if reset or not (is_frame or self.model_.named) or (not is_frame and X.shape[1] != self.n_features_in_):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X


class TreeClassifier(ClassifierMixin, _Tree):  # type: ignore[misc]
    """A CART classifier. `model_` is the fitted tree, ready for `tree2code.emit`.

    The parameters are those of scikit-learn's DecisionTreeClassifier, and:

    - `ccp_alpha="cv"` picks alpha by cross-validation; `random_state` seeds its folds.
    - `monotonic_cst` may be a dict by column name.
    - `categorical_features` lists columns of numbers that are categories. Text always is.
    - `n_jobs` threads search for splits. The tree is the same at any setting.
    """

    _criteria = ("gini", "entropy", "log_loss")

    def __init__(
        self,
        *,
        criterion: Criterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: Alpha = 0.0,
        monotonic_cst: Directions = None,
        categorical_features: Sequence[str | int] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        _store_parameters(self, locals())

    def predict_proba(self, X: Any) -> Floats:
        return self._raw_scores(X)


class TreeRegressor(RegressorMixin, _Tree):  # type: ignore[misc]
    """A CART regressor, with the parameters of TreeClassifier apart from `class_weight`."""

    _criteria = ("squared_error",)

    def __init__(
        self,
        *,
        criterion: Criterion = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: Alpha = 0.0,
        monotonic_cst: Directions = None,
        categorical_features: Sequence[str | int] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        _store_parameters(self, locals())


def _store_parameters(estimator: _Tree, arguments: dict[str, Any]) -> None:
    for name in arguments.keys() - {"self"}:
        setattr(estimator, name, arguments[name])


def _row_weights(sample_weight: Any, rows: int) -> Floats:
    if isinstance(sample_weight, Real):
        return np.full(rows, float(sample_weight))
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise Tree2CodeError(f"sample_weight has the shape {weights.shape}. Give one weight for each of {rows:,} rows.")
    return weights


def _row_count(size: float, rows: int) -> int:
    return int(size) if isinstance(size, Integral) else math.ceil(size * rows)


def _directions(constraints: Directions, names: list[str]) -> tuple[int, ...] | None:
    if constraints is None:
        return None
    if isinstance(constraints, Mapping):
        given = dict(zip(find_columns(list(constraints), names), constraints.values(), strict=True))
        constraints = [given.get(at, 0) for at in range(len(names))]
    if len(constraints) != len(names) or not set(constraints) <= {-1, 0, 1}:
        raise Tree2CodeError(f"monotonic_cst needs -1, 0 or 1 for each of the {len(names)} columns.")
    return tuple(map(int, constraints))
