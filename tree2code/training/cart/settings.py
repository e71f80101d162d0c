"""What the grower is asked for, and what it gives back."""

from dataclasses import dataclass
from typing import Literal

from tree2code.ir import Floats, Tree

Criterion = Literal["gini", "entropy", "squared_error"]


@dataclass(frozen=True)
class Growth:
    """The limits on a tree. Names and meanings are scikit-learn's, with sizes as row counts."""

    criterion: Criterion = "gini"
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    # Per input: 1 if the value, or the second class's probability, may only rise with it; -1 only fall.
    monotonic: tuple[int, ...] | None = None
    n_jobs: int = 1


@dataclass(frozen=True, eq=False)
class Grown:
    """A tree whose every node has its value and counts, so that any split can become a leaf."""

    tree: Tree  # values are weighted class shares, or the weighted mean
    impurity: Floats
    weight: Floats  # of the rows at each node
