"""The estimators accept and refuse the parameters and weights that scikit-learn's trees do."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tree2code import Tree2CodeError, TreeClassifier, TreeRegressor

X, y = np.arange(8.0)[:, None], np.array([0, 1] * 4)
VALUES = [None, -1, 0, 1, 2, np.int64(3), 0.0, 0.5, 0.6, 1.0, 2.5, np.nan, np.inf, "x", "gini"]
NAMES = [
    "criterion",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "min_impurity_decrease",
    "ccp_alpha",
    "monotonic_cst",
    "random_state",
    "class_weight",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_parameter_is_refused_where_scikit_learn_refuses_it(name):
    pairs = [(TreeClassifier, DecisionTreeClassifier), (TreeRegressor, DecisionTreeRegressor)]
    for ours, theirs in pairs if name == "criterion" else pairs[:1]:
        for value in VALUES:
            try:
                theirs(**{name: value}).fit(X, y)
            except ValueError:
                with pytest.raises(Tree2CodeError, match=f"'{name}' parameter of {ours.__name__} must be"):
                    ours(**{name: value}).fit(X, y)
            else:
                assert len(ours(**{name: value}).fit(X, y).predict(X)) == len(X)


@pytest.mark.parametrize("weights", [[1, 2], np.ones((8, 2)), [np.nan] * 8])
def test_weights_that_do_not_fit_the_rows_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        TreeClassifier().fit(X, y, weights)
