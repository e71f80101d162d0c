"""The model: `output = link((base + tree 1 + tree 2 + ...) / divisor)`, added left to right in float64."""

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
from tree2code.ir.features import Feature
from tree2code.ir.limits import check_limit
from tree2code.ir.links import Link
from tree2code.ir.metadata import Conversion, Evaluation, Grounds, Provenance
from tree2code.ir.policy import DECISION_COLUMNS, Decisions, Policy
from tree2code.ir.seal import part_hashes, refuse_if_stale, refuse_if_undecided, without_figures
from tree2code.ir.tree import Tree
from tree2code.ir.values import category_text
from tree2code.ir.walker import Walker

if TYPE_CHECKING:
    from tree2code.tables.encoding import Encoder

Label = str | int | float | bool


@dataclass(frozen=True)
class Cutoff:
    """Picks between two classes: class `above` when `raw[score] > threshold`, else the other."""

    score: int = 0
    threshold: float = 0.0
    above: int = 1


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A classifier has a raw score per class, or, with two classes, one score for the second."""

    features: tuple[Feature, ...]
    trees: tuple[Tree, ...]
    base: tuple[float, ...]  # one per raw score
    divisor: float = 1.0
    link: Link = field(default_factory=Link)
    classes: tuple[Label, ...] = ()  # sorted; empty for regression
    positive: int | None = None  # two classes: the index of the one that `probability` reports
    cutoff: Cutoff | None = None  # without one, the first class with the highest raw score wins
    target: str | None = None
    named: bool = True  # False when the input names are made up, so that frames may match by position
    positive_stated: bool = False  # the user named the positive class, so no guess replaces it
    table_name: str | None = None  # the table that generated SQL reads, unless an option names another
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
        if fault := self._output_fault() or self._input_fault() or self._decision_fault():
            raise Tree2CodeError(f"The model {fault}.")

    def _output_fault(self) -> str | None:
        binary = len(self.classes) == 2
        if self.n_scores != self.n_outputs and not (binary and self.n_scores == 1 and self.cutoff):
            return "has raw scores that do not fit its classes"
        if not np.isfinite([*self.base, self.divisor]).all() or self.divisor <= 0:
            return "has a base or a divisor that cannot be used"
        if not self.trees or any(not 0 <= t.first_score <= self.n_scores - t.width for t in self.trees):
            return "has no trees, or a tree that adds to no raw score"
        kinds = {type(label) for label in self.classes}
        if not kinds <= {str, int, float, bool} or len(set(self.classes)) < len(self.classes):
            return "has class labels that repeat, or that are neither text nor numbers"
        if self.positive not in ((0, 1) if binary else (None,)):
            return "has a positive class that does not fit its classes"
        if (cut := self.cutoff) and not (
            binary and cut.score in range(self.n_scores) and cut.above in (0, 1) and np.isfinite(cut.threshold)
        ):
            return "has a cut-off that does not fit its classes"
        return None

    def _input_fault(self) -> str | None:
        if not self.features or len({feature.name for feature in self.features}) < len(self.features):
            return "has no inputs, or two of the same name"
        categorical = np.array([feature.is_categorical for feature in self.features])
        for tree in self.trees:
            if tree.feature.max() >= len(self.features):
                return "splits on an input that it does not have"
            splits = tree.splits
            if splits[categorical[tree.feature[splits]]].tolist() != list(tree.left_categories):
                return "has a split that does not fit the kind of its input"
            tested = tree.feature[list(tree.left_categories)].tolist()
            for at, members in set(zip(tested, tree.left_categories.values(), strict=True)):
                known = len(self.features[at].categories)
                if members and not 0 <= min(members) <= max(members) < known:
                    return "splits on a category that it does not have"
        return None

    def _decision_fault(self) -> str | None:
        if not (decider := self.decider) or not self.decisions:
            return None
        known = np.isin(decider.only_tree.value, range(len(self.decisions.outcomes))).all()
        return None if known and self.policy and self.is_single_tree else "has decisions that do not fit it"

    def __repr__(self) -> str:
        task = f"{len(self.classes)} classes" if self.classes else "regression"
        leaves = sum(len(tree.leaves) for tree in self.trees)
        return f"<Model: {task}, inputs={len(self.features)}, trees={len(self.trees)}, leaves={leaves}>"

    def _repr_html_(self) -> str:
        from tree2code.api.summaries import Overview

        return Overview(self)._repr_html_()

    @property
    def n_scores(self) -> int:
        return len(self.base)

    @property
    def n_outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def is_single_tree(self) -> bool:
        return len(self.trees) == 1

    @property
    def can_decide(self) -> bool:
        """Whether a policy makes decisions of this model's predictions."""
        return self.is_single_tree and self.positive is not None

    @property
    def probability_columns(self) -> dict[str, int]:
        """The names of the probabilities in a table of predictions, and the class of each."""
        if self.positive is not None:
            return {"probability": self.positive}
        return {f"probability_{category_text(label)}": at for at, label in enumerate(self.classes)}

    @property
    def every_tree(self) -> tuple[Tree, ...]:
        """The trees, and the policy's."""
        return (*self.trees, self.decisions.tree) if self.decisions else self.trees

    @cached_property
    def input_positions(self) -> Mapping[str, int]:
        return {feature.name: at for at, feature in enumerate(self.features)}

    @cached_property
    def used_features(self) -> tuple[int, ...]:
        """The positions of the inputs that some split tests."""
        tested = np.unique(np.concatenate([tree.feature for tree in self.every_tree]))
        return tuple(tested[tested >= 0].tolist())

    @property
    def probability_cutoff(self) -> float:
        """Two classes: the positive one is predicted when its probability is above this."""
        if not (cut := self.cutoff):
            return 0.5
        if self.n_scores == 1:
            return float(self.outputs(np.array([[cut.threshold]]))[0, self.positive or 0])
        return cut.threshold if cut.score == self.positive else 1 - cut.threshold

    @cached_property
    def decider(self) -> "Model | None":
        """The lowered policy as a model of its own, which predicts a position among the outcomes."""
        return Model(self.features, (self.decisions.tree,), (0.0,)) if self.decisions else None

    @cached_property
    def walker(self) -> Walker:
        return Walker(self.features, self.trees)

    # What users call. X is a frame (matched by name) or an array (by position).

    def predict(self, X: Any) -> NDArray[Any]:
        """The class label, or the regression value, of each row."""
        return self.predictions(self.predict_raw(X))

    def predict_proba(self, X: Any) -> Floats:
        """A column of probabilities per class."""
        self.require_classes()
        return self.outputs(self.predict_raw(X))

    def predict_raw(self, X: Any) -> Floats:
        """The raw scores, before the link."""
        return self.raw_scores(self.encode_to_score(X))

    def rule_id(self, X: Any) -> Ints:
        """The number of each row's rule on the rule sheet."""
        return self.rule_numbers[self.walker.leaves(self.encode_to_score(X))]

    def decision(self, X: Any) -> dict[str, NDArray[Any]]:
        """With a policy: the columns `decision` and `reason_1` to `reason_4`. An absent reason is None."""
        return self.decide(self.encode_to_score(X))

    def encode(self, X: Any) -> Floats:
        """The rows as generated C takes them: float64, NaN for missing, categories as codes."""
        return self._encoder.encode(X)

    def encode_to_score(self, X: Any) -> Floats:
        """Rows that score as those of `encode` do. It is quicker on an array of 32-bit floats."""
        return self._encoder.encode_to_score(X)

    @cached_property
    def _encoder(self) -> "Encoder":

        from tree2code.tables.encoding import Encoder

        return Encoder(self.features, self.every_tree, self.named)

    def save(self, path: StrPath) -> None:
        from tree2code.ir.document import to_json

        write_all({Path(path): to_json(self)})

    def without_figures(self) -> "Model":
        """The model with no counts, figures or decisions: what can still be trusted after an edit."""
        return without_figures(self)

    def sealed(self) -> "Model":
        """The model, vouching that its counts, figures and decisions belong to it as it stands."""
        hashes = self.part_hashes
        sealed = copy(self)  # unlike `replace`, this does not check and hash every tree again
        object.__setattr__(sealed, "seal", hashes)
        vars(sealed).pop("file_sha256", None)
        return sealed

    @cached_property
    def file_sha256(self) -> str:
        """The SHA-256 of the file that `save` writes."""
        from tree2code.ir.document import to_json

        return hashlib.sha256(to_json(self)).hexdigest()

    @cached_property
    def part_hashes(self) -> Mapping[str, str]:
        return part_hashes(self)

    def require_classes(self) -> None:
        if not self.classes:
            raise Tree2CodeError("A regression model has no probabilities. Call predict.")

    # The stages of a prediction.

    def raw_scores(self, encoded: Floats) -> Floats:
        if self.is_single_tree:
            return self.node_scores.take(self.walker.leaves(encoded), axis=0)
        return self.walker.sums(encoded, self.base) / self.divisor

    def outcome_indices(self, encoded: Floats) -> Ints:
        """With a policy: each row's position among its outcomes."""
        assert self.decider
        refuse_if_stale(self)
        return self.decider.raw_scores(encoded)[:, 0].astype(np.intp)

    def decide(self, encoded: Floats) -> dict[str, NDArray[Any]]:
        refuse_if_undecided(self)
        if not self.decisions:
            raise Tree2CodeError("The model has no policy, and so no decisions. Train it with --policy.")
        table = np.array([outcome.columns for outcome in self.decisions.outcomes], object)
        chosen = table[self.outcome_indices(encoded)]
        return dict(zip(DECISION_COLUMNS, chosen.T, strict=True))

    def outputs(self, raw: Floats) -> Floats:
        """A column per class, or one column of values."""
        linked = self.link(raw)
        return linked if self.n_scores == self.n_outputs else np.hstack([1.0 - linked, linked])

    def class_indices(self, raw: Floats) -> Ints:
        if self.cutoff is None:
            return np.asarray(raw.argmax(axis=1))
        cut = self.cutoff
        return np.where(raw[:, cut.score] > cut.threshold, cut.above, 1 - cut.above)

    def predictions(self, raw: Floats) -> NDArray[Any]:
        return self.labels[self.class_indices(raw)] if self.classes else self.outputs(raw)[:, 0]

    @cached_property
    def labels(self) -> NDArray[Any]:
        is_text = any(isinstance(label, str) for label in self.classes)
        return np.array(self.classes, dtype=object if is_text else None)

    # A single tree's answers are known per node, so backends print them and compute nothing.

    @cached_property
    def node_scores(self) -> Floats:
        """The raw scores of a row that ends at each node."""
        tree = self.only_tree
        sums = np.tile(np.array(self.base, np.float64), (len(tree), 1))
        sums[:, tree.first_score : tree.first_score + tree.width] += tree.value
        return sums / self.divisor

    @cached_property
    def rule_numbers(self) -> Ints:
        """Each leaf's rule number, and 0 at splits.

        Rules run from the lowest probability or value to the highest; with many classes, by class.
        """
        leaves = self.only_tree.leaves_in_order()
        raw = self.node_scores[leaves]
        if len(self.classes) > 2:
            order = np.argsort(self.class_indices(raw), kind="stable")
        else:
            # Not the outputs: a platform's `exp` must not be able to renumber the rules.
            reversed_score = self.n_scores == 1 and self.positive == 0
            score = raw[:, min(self.positive or 0, self.n_scores - 1)]
            order = np.argsort(-score if reversed_score else score, kind="stable")
        numbers = np.zeros(len(self.only_tree), np.int64)
        numbers[leaves[order]] = np.arange(1, len(leaves) + 1)
        return numbers

    @property
    def only_tree(self) -> Tree:
        if not self.is_single_tree:
            raise Tree2CodeError(f"Only a single tree has rules, and this model has {len(self.trees):,} trees.")
        return self.trees[0]
