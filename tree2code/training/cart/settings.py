"""The settings that a tree is grown with, and the tree that results."""

from dataclasses import dataclass

from tree2code.ir import Floats, Tree
from tree2code.ir.metadata import Criterion, Search


@dataclass(frozen=True)
class GrowthSettings:
    """The criterion and the limits that a tree is grown with.

    The names and meanings are scikit-learn's. The two `min_samples` settings are counts of rows, never fractions.
    """

    criterion: Criterion = "gini"
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    # One per feature: 1 if the prediction may only rise with it, -1 if it may only fall, and 0 if it is free.
    # With two classes, the prediction is the second class's probability.
    monotonic: tuple[int, ...] | None = None
    n_jobs: int = 1
    max_leaf_nodes: int | None = None  # the rule budget, which `training.searching` applies
    search: Search = "cart"
    seed: int = 0  # of the folds, and of the guided search's teacher


@dataclass(frozen=True, eq=False)
class GrownTree:
    """A tree together with the statistics that pruning needs.

    Every node has a value and counts, and not only the leaves, so any split can be turned into a leaf.
    """

    tree: Tree  # a node's value is its weighted class shares, or its weighted mean
    impurity: Floats  # per node
    weight: Floats  # per node: the total weight of its rows
