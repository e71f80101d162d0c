"""TreeClassifier and TreeRegressor: our CART trainer behind scikit-learn's interface.

Unlike scikit-learn's own trees, these take text columns as categories. Missing values are allowed in any column.
"""

import math
from collections.abc import Mapping, Sequence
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
from tree2code.ir.metadata import Criterion, Search
from tree2code.tables import Dataset, dataset_from_memory
from tree2code.tables.frames import as_matrix, frame_names
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.fitting import Alpha, ClassWeight, directions_by_feature, fit, with_class_weights
from tree2code.training.parameter_checks import check_parameters
from tree2code.training.pruning import importances, pruning_path
from tree2code.training.special_codes import with_special_codes

Directions = Sequence[int] | Mapping[str, int] | None
SpecialCodes = Sequence[float] | None


class _TreeEstimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share, which is nearly everything."""

    _criteria: ClassVar[tuple[str, ...]]
    model_: Model

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow and prune the tree. X may be an array, a list of rows, or a pandas, polars or Arrow frame."""
        check_parameters(self, self._criteria)
        X = self._validate_features(X, reset=True)
        target_name = getattr(y, "name", None)
        y = self._validate_target(X, y)
        weights = None if sample_weight is None else _row_weights(sample_weight, len(y))
        names = _column_names(X)
        data = self._as_dataset(X, y, weights, names)
        data = replace(data, target_name=target_name if isinstance(target_name, str) else None)
        if is_classifier(self):
            self.classes_ = np.array(data.classes, dtype=y.dtype)
            self.n_classes_ = len(data.classes)

        settings = self._growth_settings(len(y), names)
        has_folds = self.ccp_alpha == "cv" or self.search == "guided"
        groups = repeat_groups(data.features, data.encoded, data.target) if has_folds else None
        model, self._grown = fit(data, settings, self.ccp_alpha, groups=groups)
        self.model_ = model.with_seal()
        assert model.provenance.settings
        self.ccp_alpha_ = model.provenance.settings.ccp_alpha
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class, or its value in a regression."""
        raw = self._raw_scores(X)
        return self.classes_[self.model_.class_indices(raw)] if self.model_.classes else raw[:, 0]

    def apply(self, X: Any) -> Ints:
        """Return the leaf that each row reaches, as a node number."""
        encoded = self._encode(X)
        return self.model_.walker.leaves(encoded)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return the `ccp_alphas` at which the pruned tree changes, and the `impurities` of its leaves at each."""
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(unpruned._grown)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """Return the number of splits on the tree's longest path."""
        check_is_fitted(self)
        return int(self.model_.only_tree.depths.max())

    def get_n_leaves(self) -> int:
        """Return the number of the tree's leaves."""
        check_is_fitted(self)
        return len(self.model_.only_tree.leaves)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the impurity that the tree removes."""
        check_is_fitted(self)
        return importances(self._grown, self.n_features_in_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _raw_scores(self, X: Any) -> Floats:
        encoded = self._encode(X)  # first, so that an unfitted estimator raises NotFittedError
        return self.model_.raw_scores(encoded)

    def _encode(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.model_.encode_to_score(self._validate_features(X, reset=False))

    def _validate_features(self, X: Any, reset: bool) -> Any:
        """Return X as a frame or a 2-D array. With `reset`, record its columns, and otherwise check them."""
        is_frame = frame_names(X) is not None
        if not is_frame:
            if isinstance(X, list) and X and isinstance(X[0], list | tuple):
                X = as_matrix(X)
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        if reset or self._needs_column_check(X, is_frame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _needs_column_check(self, X: Any, is_frame: bool) -> bool:
        """Return whether scikit-learn should compare the columns of X with those that were fitted.

        It would object to two things that the model handles: a frame with its columns in another order, and an array
        of the right width after fitting on a frame.
        """
        if is_frame:
            return False
        return not self.model_.named or X.shape[1] != self.n_features_in_

    def _validate_target(self, X: Any, y: Any) -> NDArray[Any]:
        if y is None:
            raise Tree2CodeError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        dtype = None if is_classifier(self) else np.float64
        target: NDArray[Any] = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype)
        check_consistent_length(X, target)
        if is_classifier(self) and target.dtype.kind not in "biu":  # Booleans and integers always pass
            check_classification_targets(target)
        return target

    def _as_dataset(self, X: Any, y: NDArray[Any], weights: Floats | None, names: list[str]) -> Dataset:
        categorical = []
        if self.categorical_features is not None:
            categorical = [column if isinstance(column, str) else names[column] for column in self.categorical_features]
        data = dataset_from_memory(X, y, classify=is_classifier(self), weights=weights, categorical=categorical)
        if self.special_codes is not None:
            data = with_special_codes(data, list(map(float, self.special_codes)))
        return with_class_weights(data, self.class_weight) if is_classifier(self) else data

    def _growth_settings(self, n_rows: int, names: list[str]) -> GrowthSettings:
        return GrowthSettings(
            criterion="entropy" if self.criterion == "log_loss" else self.criterion,
            max_depth=None if self.max_depth is None else int(self.max_depth),
            min_samples_split=max(2, _row_count(self.min_samples_split, n_rows)),
            min_samples_leaf=_row_count(self.min_samples_leaf, n_rows),
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease),
            monotonic=_monotone_directions(self.monotonic_cst, names),
            n_jobs=effective_n_jobs(self.n_jobs),
            max_leaf_nodes=None if self.max_leaf_nodes is None else int(self.max_leaf_nodes),
            search=self.search,
            seed=_seed(self.random_state),
        )


class TreeClassifier(ClassifierMixin, _TreeEstimator):  # type: ignore[misc]
    """A CART classifier. `model_` is the fitted tree, ready for `tree2code.emit`.

    Its parameters mean what they do in scikit-learn's DecisionTreeClassifier, with these additions:

    - `ccp_alpha="cv"` picks alpha by cross-validation; `random_state` seeds its folds.
    - `monotonic_cst` may be a dict by column name.
    - `categorical_features` lists the numeric columns to treat as categories. Text columns always are.
    - `special_codes` lists numbers that are codes and not amounts, in any numeric column that holds them.
    - `search="guided"` finds a better tree than CART does for the same `max_leaf_nodes`, and takes longer.
    - `n_jobs` is the number of threads that search for splits. The tree is the same for any number.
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
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: Alpha = 0.0,
        monotonic_cst: Directions = None,
        categorical_features: Sequence[str | int] | None = None,
        special_codes: SpecialCodes = None,
        search: Search = "cart",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        _store_parameters(self, locals())

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class, in the order of `classes_`."""
        return self._raw_scores(X)


class TreeRegressor(RegressorMixin, _TreeEstimator):  # type: ignore[misc]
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
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: Alpha = 0.0,
        monotonic_cst: Directions = None,
        categorical_features: Sequence[str | int] | None = None,
        special_codes: SpecialCodes = None,
        search: Search = "cart",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        _store_parameters(self, locals())


def _store_parameters(estimator: _TreeEstimator, arguments: dict[str, Any]) -> None:
    """Keep each argument of `__init__` unchanged under its own name, as scikit-learn requires."""
    for name, value in arguments.items():
        if name != "self":
            setattr(estimator, name, value)


def _column_names(X: Any) -> list[str]:
    names = frame_names(X)
    return names if names else [f"x{index}" for index in range(X.shape[1])]


def _row_weights(sample_weight: Any, n_rows: int) -> Floats:
    if isinstance(sample_weight, Real):
        return np.full(n_rows, float(sample_weight))
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise Tree2CodeError(
            f"sample_weight has the shape {weights.shape}. Give one weight for each of {n_rows:,} rows."
        )
    return weights


def _row_count(size: float, n_rows: int) -> int:
    """Return a number of rows. As in scikit-learn, an integer is a count and a float is a share."""
    return int(size) if isinstance(size, Integral) else math.ceil(size * n_rows)


def _seed(random_state: Any) -> int:
    """Return the seed of the folds. None gives 0, so that the same data always gives the same tree."""
    if random_state is None:
        return 0
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _monotone_directions(constraints: Directions, names: list[str]) -> tuple[int, ...] | None:
    if constraints is None:
        return None
    if isinstance(constraints, Mapping):
        constraints = directions_by_feature(constraints, names)
    if len(constraints) != len(names) or not set(constraints) <= {-1, 0, 1}:
        raise Tree2CodeError(f"monotonic_cst needs -1, 0 or 1 for each of the {len(names)} columns.")
    return tuple(map(int, constraints))
