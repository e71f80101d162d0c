"""The one shape that every model takes, and the reference for what it predicts."""

from tree2code.ir.arrays import Bools, Floats, Ints
from tree2code.ir.features import UNSEEN, Feature
from tree2code.ir.links import Link
from tree2code.ir.model import Cutoff, Label, Model
from tree2code.ir.tree import LEAF, Counts, Tree

__all__ = [
    "LEAF",
    "UNSEEN",
    "Bools",
    "Counts",
    "Cutoff",
    "Feature",
    "Floats",
    "Ints",
    "Label",
    "Link",
    "Model",
    "Tree",
]
