"""The `Model`: the one form that every trained or imported model takes, and the reference for what it predicts.

A prediction has these stages, and generated code follows the same ones:

    encode        the user's rows become float64, with NaN for a missing value
    raw_scores    (base + tree 1 + tree 2 + ...) / divisor, added from left to right in float64
    outputs       the link, or an ensemble's calibration, turns the raw scores into probabilities or a value
    predictions   the cut-off, or else the highest raw score, picks the class
    decide        a policy gives the decision and its reasons, the points and the grade (decisions.py)

A single tree is an ensemble of one. A random forest divides by its number of trees, and a boosted model by 1.
"""

import hashlib
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, write_all
from tree2code.ir.arrays import Floats, Ints
from tree2code.ir.contributions import ContributionTables, contribution_tables, sum_contributions
from tree2code.ir.deciding import outcome_columns
from tree2code.ir.decisions import DECISION_COLUMNS, Decisions
from tree2code.ir.features import Feature
from tree2code.ir.limits import check_limit
from tree2code.ir.links import Link
from tree2code.ir.metadata import Conversion, Evaluation, Grounds, Provenance
from tree2code.ir.model_faults import find_fault
from tree2code.ir.outputs import BASE_COLUMN, contribution_columns
from tree2code.ir.policy import Policy
from tree2code.ir.score_scales import Curve, Logistic
from tree2code.ir.seal import part_hashes, refuse_if_stale, refuse_if_undecided, without_figures
from tree2code.ir.tree import LEAF, Tree
from tree2code.ir.values import category_text
from tree2code.ir.walker import Walker

if TYPE_CHECKING:
    from tree2code.tables.encoding import Encoder

Label = str | int | float | bool
_CUTOFF_DECIMALS = 10  # enough to hide that an ensemble's cut-off was rounded, as a raw score


@dataclass(frozen=True)
class Cutoff:
    """The rule that picks between two classes: class `above` when `raw_scores[score] > threshold`, else the other."""

    score: int = 0
    threshold: float = 0.0
    above: int = 1


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A decision tree, or an ensemble of them, with any policy and all that was measured on its data.

    `tree2code.train`, `convert` and `load` return one, and it never changes. Score rows with `predict`,
    `predict_proba`, `rule_id`, `decision` and `contributions`, and write it to a file with `save`. Their `X` is a
    pandas, polars or Arrow frame, whose columns are matched by name, or an array, matched by position.
    """

    features: tuple[Feature, ...]
    trees: tuple[Tree, ...]
    base: tuple[float, ...]  # one per raw score: a score per class, or for two classes perhaps only the second's
    divisor: float = 1.0
    link: Link = field(default_factory=Link)
    curve: Curve | None = None  # an ensemble's calibration. A single tree has its own in its leaves
    classes: tuple[Label, ...] = ()  # sorted; empty for regression
    positive: int | None = None  # two classes: the index of the one that `probability` reports
    cutoff: Cutoff | None = None  # without one, the first class with the highest raw score wins
    target: str | None = None
    named: bool = True  # False when the input names are made up, so that frames may match by position
    positive_stated: bool = False  # the user named the positive class, so no guess replaces it
    table_name: str | None = None  # the table that generated SQL reads, unless an option names another
    rule_leaves: tuple[int, ...] = ()  # the leaf of R1, of R2 and so on, if a refresh has fixed the rules' numbers
    converted_for: Conversion = field(default_factory=Conversion)
    policy: Policy | None = None
    grounds: Grounds = field(default_factory=Grounds)
    decisions: Decisions | None = None  # the policy, lowered
    # These two describe the model. No prediction, decision or reason depends on them.
    provenance: Provenance = field(default_factory=Provenance)
    evaluation: Evaluation = field(default_factory=Evaluation)
    seal: Mapping[str, str] | None = None  # the hash of each part when the decisions and figures were derived

    def __post_init__(self) -> None:
        check_limit("The model", sum(map(len, self.trees)), "nodes")
        check_limit("The model", len(self.features), "inputs")
        check_limit("The model", len(self.classes), "classes")
        if fault := find_fault(self):
            raise Tree2CodeError(f"The model {fault}.")

    def __repr__(self) -> str:
        task = f"{len(self.classes)} classes" if self.classes else "regression"
        return f"<Model: {task}, inputs={len(self.features)}, trees={len(self.trees)}, leaves={self.n_leaves}>"

    def _repr_html_(self) -> str:
        from tree2code.api.summaries import Overview

        return Overview(self)._repr_html_()

    # What users call

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class label, or its value for a regression."""
        return self.predictions(self.predict_raw(X))

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probabilities, with a column for each of `classes`."""
        self.require_classes()
        return self.outputs(self.predict_raw(X))

    def predict_raw(self, X: Any) -> Floats:
        """Return each row's raw scores, before the link. For a boosted classifier these are log-odds."""
        return self.raw_scores(self.encode_to_score(X))

    def rule_id(self, X: Any) -> Ints:
        """Return the number of each row's rule on the rule sheet. Only a single tree has rules."""
        return self.rule_numbers[self.walker.leaves(self.encode_to_score(X))]

    def decision(self, X: Any) -> dict[str, NDArray[Any]]:
        """Return each row's decision under the policy, as the columns `decision` and `reason_1` to `reason_4`.

        A reason that is not given is None.
        """
        return self.decide(self.encode_to_score(X))

    def contributions(self, X: Any) -> dict[str, Floats]:
        """Return what each input adds to each row's raw score, as the columns `contribution_<input>`.

        With `contribution_base`, they sum to the raw score. Where each of two classes has one, it is the positive's.
        """
        columns = contribution_columns(self)
        encoded = self.encode_to_score(X)
        sums = sum_contributions(self, encoded)
        base = np.full(len(encoded), self.contribution_tables.base)
        return {name: sums[:, index] for name, index in columns.items()} | {BASE_COLUMN: base}

    def encode(self, X: Any) -> Floats:
        """Return the rows as generated C takes them: float64, with NaN for missing and codes for categories."""
        return self._encoder.encode(X)

    def save(self, path: StrPath) -> None:
        """Write the model to a JSON file, which `tree2code.load` and the commands open."""
        from tree2code.ir.document import to_json

        write_all({Path(path): to_json(self)})

    def without_figures(self) -> "Model":
        """Return the model with no counts, figures or decisions, which is what can still be trusted after an edit."""
        return without_figures(self)

    # Its shape

    @property
    def n_leaves(self) -> int:
        """The number of leaves in all the trees."""
        return sum(len(tree.leaves) for tree in self.trees)

    @property
    def n_scores(self) -> int:
        """The number of raw scores that the trees add to."""
        return len(self.base)

    @property
    def n_outputs(self) -> int:
        """The number of classes, or 1 for a regression."""
        return len(self.classes) or 1

    @property
    def is_single_tree(self) -> bool:
        """Whether the model is one tree, and not an ensemble."""
        return len(self.trees) == 1

    @property
    def only_tree(self) -> Tree:
        """The tree of a single-tree model. Asking an ensemble for it is an error."""
        if not self.is_single_tree:
            raise Tree2CodeError(f"Only a single tree has rules, and this model has {len(self.trees):,} trees.")
        return self.trees[0]

    @property
    def can_decide(self) -> bool:
        """Whether a policy can make decisions with this model, which takes two classes."""
        return self.positive is not None

    def decides_under(self, policy: Policy | None) -> bool:
        """Return whether a policy gives the model decisions. An ensemble's must ask for them."""
        return policy is not None and self.can_decide and (self.is_single_tree or policy.asks_for_decisions)

    @property
    def has_deciding_score(self) -> bool:
        """Whether one raw score speaks for a row, as it does unless there are more than two classes."""
        return len(self.classes) <= 2

    @property
    def deciding_score(self) -> int:
        """The index of the raw score that decisions and contributions are about: the only one, or the positive's."""
        return 0 if self.n_scores == 1 else self.positive or 0

    @property
    def risk_sign(self) -> int:
        """1 if the positive class's probability rises with the deciding score, and -1 if it falls."""
        return -1 if self.n_scores == 1 and self.positive == 0 else 1

    @property
    def uses_exp(self) -> bool:
        """Whether the outputs pass through `exp`, whose last bit may differ between platforms."""
        return isinstance(self.curve.shape, Logistic) if self.curve else self.link.uses_exp

    @property
    def every_tree(self) -> tuple[Tree, ...]:
        """The model's trees, followed by those of its decisions."""
        return (*self.trees, *self.decisions.trees) if self.decisions else self.trees

    @cached_property
    def input_positions(self) -> Mapping[str, int]:
        """The position of each input among `features`, by its name."""
        return {feature.name: position for position, feature in enumerate(self.features)}

    @cached_property
    def used_features(self) -> tuple[int, ...]:
        """The positions of the inputs that some split tests, in a tree or in the decisions."""
        tested = np.unique(np.concatenate([tree.feature for tree in self.every_tree]))
        return tuple(tested[tested != LEAF].tolist())

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The classes as an array, in which text stays Python's `str`."""
        has_text = any(isinstance(label, str) for label in self.classes)
        return np.array(self.classes, dtype=object if has_text else None)

    @property
    def probability_columns(self) -> dict[str, int]:
        """The name of each probability in a table of predictions, with the index of its class."""
        if self.positive is not None:
            return {"probability": self.positive}
        return {f"probability_{category_text(label)}": index for index, label in enumerate(self.classes)}

    @property
    def probability_cutoff(self) -> float:
        """The probability above which a two-class model predicts its positive class."""
        cutoff = self.cutoff
        if cutoff is None:
            return 0.5
        if self.n_scores == 1 or self.curve or self.link.name == "sigmoid":
            last_passing = cutoff.threshold if self.risk_sign > 0 else np.nextafter(cutoff.threshold, np.inf)
            probability = float(self.outputs(np.full((1, self.n_scores), last_passing))[0, self.positive or 0])
            return probability if self.is_single_tree else round(probability, _CUTOFF_DECIMALS)
        return cutoff.threshold if cutoff.score == self.positive else 1 - cutoff.threshold

    def require_classes(self) -> None:
        """Raise an error if the model is a regression, and so has no probabilities."""
        if not self.classes:
            raise Tree2CodeError("A regression model has no probabilities. Call predict.")

    def require_decisions(self) -> None:
        """Raise an error unless the model has a policy that was lowered for it as it is."""
        refuse_if_undecided(self)
        if not self.decisions:
            raise Tree2CodeError("The model has no policy, and so no decisions. Train it with --policy.")
        refuse_if_stale(self)

    def require_contributions(self) -> None:
        """Raise an error unless the inputs' contributions have been measured."""
        if not self.has_deciding_score:
            raise Tree2CodeError("Contributions are for a regression or two classes, and this model has more.")
        if not self.grounds.node_means:
            raise Tree2CodeError(
                "Contributions are measured on rows, and this model's have not been. "
                "Run `tree2code import FILE --data DATA -o NEW`."
            )
        refuse_if_stale(self)

    # The stages of a prediction

    def encode_to_score(self, X: Any) -> Floats:
        """Return rows that score as those of `encode` do. It is quicker on an array of 32-bit floats."""
        return self._encoder.encode_to_score(X)

    @cached_property
    def _encoder(self) -> "Encoder":
        from tree2code.tables.encoding import Encoder

        return Encoder(self.features, self.every_tree, self.named)

    @cached_property
    def walker(self) -> Walker:
        """The walker that finds the leaves which encoded rows reach."""
        return Walker(self.features, self.trees)

    def raw_scores(self, encoded: Floats) -> Floats:
        """Return the raw scores of encoded rows, with a column for each score."""
        if self.is_single_tree:
            return self.node_scores.take(self.walker.leaves(encoded), axis=0)
        return self.walker.sums(encoded, self.base) / self.divisor

    def outputs(self, raw: Floats) -> Floats:
        """Return the outputs for raw scores: a column of probabilities per class, or one column of values."""
        if self.curve:
            return self.curve(raw)
        linked = self.link(raw)
        if self.n_scores == self.n_outputs:
            return linked
        return np.hstack([1.0 - linked, linked])  # the one score is the second class's

    def class_indices(self, raw: Floats) -> Ints:
        """Return the index of the class that each row of raw scores predicts."""
        cutoff = self.cutoff
        if cutoff is None:
            return np.asarray(raw.argmax(axis=1))
        return np.where(raw[:, cutoff.score] > cutoff.threshold, cutoff.above, 1 - cutoff.above)

    def predictions(self, raw: Floats) -> NDArray[Any]:
        """Return the class label, or the regression's value, for each row of raw scores."""
        return self.labels[self.class_indices(raw)] if self.classes else self.outputs(raw)[:, 0]

    @cached_property
    def decision_model(self) -> "Model | None":
        """The tree of the decisions as a model of its own, which predicts a position among their outcomes."""
        if self.decisions is None:
            return None
        return Model(self.features, trees=(self.decisions.tree,), base=(0.0,))

    def outcome_indices(self, encoded: Floats) -> Ints:
        """Return each encoded row's position in `decisions.outcomes`. For an ensemble that shows only its override."""
        assert self.decision_model
        refuse_if_stale(self)
        return self.decision_model.raw_scores(encoded)[:, 0].astype(np.intp)

    def decide(self, encoded: Floats) -> dict[str, NDArray[Any]]:
        """Return the columns of `decision`, for rows that are already encoded."""
        self.require_decisions()
        columns = outcome_columns(self, encoded)
        return {name: columns[name] for name in DECISION_COLUMNS}

    @cached_property
    def contribution_tables(self) -> ContributionTables:
        """What each leaf contributes to each input."""
        self.require_contributions()
        return contribution_tables(self)

    def leaf_numbers(self, tree_index: int) -> Ints:
        """Return the number of each leaf of a tree, as the sheet has it. An ensemble's run from 1, left to right."""
        if self.is_single_tree:
            return self.rule_numbers
        tree = self.trees[tree_index]
        numbers = np.zeros(len(tree), np.int64)
        numbers[tree.leaves_in_order()] = np.arange(1, len(tree.leaves) + 1)
        return numbers

    # A single tree's answers are known for each node, so backends print them and compute nothing.

    @cached_property
    def node_scores(self) -> Floats:
        """The raw scores of a row that ends at each node of a single tree."""
        tree = self.only_tree
        sums = np.tile(np.array(self.base, np.float64), (len(tree), 1))
        sums[:, tree.first_score : tree.first_score + tree.width] += tree.value
        return sums / self.divisor

    @cached_property
    def rule_numbers(self) -> Ints:
        """The rule number of each leaf of a single tree, and 0 at its splits.

        Rules run from the lowest probability or value to the highest. With more than two classes, they run by class.
        A refreshed model keeps the numbers that it had, whatever its new rates are.
        """
        leaves = self.leaves_by_output
        if self.rule_leaves and sorted(self.rule_leaves) == self.only_tree.leaves.tolist():
            leaves = np.array(self.rule_leaves)
        numbers = np.zeros(len(self.only_tree), np.int64)
        numbers[leaves] = np.arange(1, len(leaves) + 1)
        return numbers

    @cached_property
    def leaves_by_output(self) -> Ints:
        """The leaves of a single tree, from the lowest probability or value to the highest, or else by class."""
        leaves = self.only_tree.leaves_in_order()
        return leaves[np.argsort(self._rule_sort_keys(self.node_scores[leaves]), kind="stable")]

    def _rule_sort_keys(self, raw: Floats) -> Floats | Ints:
        # Raw scores are compared, and not outputs, so that a platform's `exp` cannot renumber the rules.
        if len(self.classes) > 2:
            return self.class_indices(raw)
        if self.n_scores > 1:
            return raw[:, self.positive]
        if self.positive == 0:  # the one score is the other class's
            return -raw[:, 0]
        return raw[:, 0]

    # Hashes. seal.py says what they are for.

    def with_seal(self) -> "Model":
        """Return the model with a seal, which vouches that its counts, figures and decisions belong to it as it is."""
        hashes = self.part_hashes
        with_new_seal = copy(self)  # unlike `replace`, this does not check and hash every tree again
        object.__setattr__(with_new_seal, "seal", hashes)
        vars(with_new_seal).pop("file_sha256", None)
        return with_new_seal

    @cached_property
    def part_hashes(self) -> Mapping[str, str]:
        """The hash of each part of the model as it is, to compare with its `seal`."""
        return part_hashes(self)

    @cached_property
    def file_sha256(self) -> str:
        """The SHA-256 of the file that `save` writes."""
        from tree2code.ir.document import to_json

        return hashlib.sha256(to_json(self)).hexdigest()
