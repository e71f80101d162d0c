"""Sets a model before an edit or a refresh beside the model after it, on the same rows.

The names of the fields are the keys that `--json` prints.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tree2code.analysis.metrics import measure_figures
from tree2code.analysis.sample import Sample
from tree2code.derivation.evaluating import decision_rates
from tree2code.editing.draft import Draft, leaf_regions
from tree2code.editing.rates import count_rates, differs, old_values
from tree2code.editing.table import CountedTable
from tree2code.ir import Floats, Label, Model
from tree2code.ir.metadata import DecisionRate, Figures, Finding
from tree2code.ir.policy import Verdict
from tree2code.reports.changes.answers import answers_from_scores, decision_policy_of
from tree2code.reports.checks import CHECKS_ON_UNSEEN_ROWS
from tree2code.reports.checks.fit import check_further_samples, further_samples
from tree2code.reports.verdicts import is_in_band
from tree2code.wording.history import conditions_in_words


class Standing(Struct, frozen=True):
    """How one of the two models does on the table."""

    rules: int
    training: Figures  # on the rows that the rates were counted on
    holdout: Figures | None
    decisions: dict[Verdict, DecisionRate] | None  # on the holdout if there is one


class RuleComparison(Struct, frozen=True):
    """A rule of the new model, and what it was.

    Its value is the positive class's probability, or else that of the class which it predicts, or else its prediction.
    """

    rule: int
    node: int
    conditions: tuple[str, ...]
    is_touched: bool  # no old rule had these conditions
    is_new: bool  # it was made by pruning, splitting or regrowing, and not only by moving a threshold
    old_rules: tuple[int, ...]  # those that it comes from
    rows: int
    old_value: float | None  # None unless it comes from one rule
    new_value: float
    old_answer: Label | None  # the decision that its probability gives, or else the class
    new_answer: Label | None
    thin: bool  # it has too few rows, and keeps some of its old value unless it is pooled too
    pooled: bool  # a direction holds it off its real rate
    was_pooled: bool


class Flip(Struct, frozen=True):
    """The rows of one of the new rules whose decision, or else whose class, has changed in one way."""

    rule: int
    old: Label
    new: Label
    rows: int


class Comparison(Struct, frozen=True):
    """Before against after."""

    before: Standing
    after: Standing
    rules: list[RuleComparison]
    rows: int  # all of the table's, with or without an outcome
    changed: int  # those with another decision, or else another prediction
    flips: list[Flip]
    reasons_changed: int  # rows with the same decision for other reasons
    new_findings: list[Finding]
    gone_findings: list[Finding]
    unchecked_findings: list[Finding]  # the old model's, of checks that need a holdout, which the new one lacks


def compare(old: Model, new: Model, table: CountedTable, sources: Sequence[int]) -> Comparison:
    """Return what changed. `sources` has, for each new node, the old node that it is or that it lies under."""
    encoded = table.rows.encoded
    old_answers, new_answers = _answers(old, encoded), _answers(new, encoded)
    is_changed = old_answers[:, 0] != new_answers[:, 0]
    has_other_reasons = (old_answers[:, 1:] != new_answers[:, 1:]).any(axis=1) & ~is_changed
    flips: Counter[tuple[int, Label, Label]] = Counter()
    if new.classes:
        rules = new.rule_numbers[new.walker.leaves(encoded[is_changed])]
        flips.update(zip(rules.tolist(), old_answers[is_changed, 0], new_answers[is_changed, 0], strict=True))
    new_findings = _findings_only_in(new, old)
    worse_checks = {finding.check for finding in new_findings if finding.level == "failure"}
    # A finding on a sample of `--validate` is not cleared just because the new model was not measured there.
    unmeasured = [] if further_samples(new) else list(check_further_samples(old))
    gone = [
        finding
        for finding in _findings_only_in(old, new)
        if finding.check not in worse_checks and finding not in unmeasured
    ]
    skipped_checks = () if table.sample.out_of_sample.any() else CHECKS_ON_UNSEEN_ROWS
    return Comparison(
        before=_standing(old, table.sample),
        after=_standing(new, table.sample),
        rules=_compare_rules(old, new, table, sources),
        rows=len(encoded),
        changed=int(is_changed.sum()),
        flips=[Flip(*flip, n_rows) for flip, n_rows in sorted(flips.items(), key=lambda item: (item[0][0], -item[1]))],
        reasons_changed=int(has_other_reasons.sum()),
        new_findings=new_findings,
        gone_findings=[finding for finding in gone if finding.check not in skipped_checks],
        unchecked_findings=[finding for finding in gone if finding.check in skipped_checks],
    )


def _answers(model: Model, encoded: Floats) -> NDArray[Any]:
    """Return a column of decisions and a column for each reason, or else one column of predictions."""
    if not model.decisions:
        return model.predictions(model.raw_scores(encoded)).astype(object)[:, None]
    return np.column_stack(list(model.decide(encoded).values()))


def _standing(model: Model, sample: Sample) -> Standing:
    def figures(rows: Sample) -> Figures:
        assert rows.target is not None
        return measure_figures(model, rows.raw_scores(model), rows.target, rows.weights)

    holdout = figures(sample.evaluation_rows) if sample.out_of_sample.any() else None
    return Standing(model.n_leaves, figures(sample.development), holdout, decision_rates(model, sample.evaluation_rows))


def _compare_rules(old: Model, new: Model, table: CountedTable, sources: Sequence[int]) -> list[RuleComparison]:
    tree = new.only_tree
    recount = new.provenance.recount
    assert recount and tree.counts
    old_regions = leaf_regions(old)
    old_leaf_of = {frozenset(region.items()): leaf for leaf, region in old_regions.items()}
    old_draft = Draft(old)
    n_from_source = Counter(sources)
    were_pooled = _were_pooled(old, new, table)
    old_answers, new_answers = _rule_answers(old), _rule_answers(new)
    old_shown, new_shown = _rule_values(old), _rule_values(new)

    rules = []
    for leaf, region in leaf_regions(new).items():
        source = sources[leaf]
        is_same_node = source in old_regions and n_from_source[source] == 1
        same_leaf = old_leaf_of.get(frozenset(region.items()))
        if same_leaf is not None and not is_same_node:  # it was regrown as it had been
            source = same_leaf
        earlier_leaves = [node for node in old_draft.nodes_under(source) if node in old_regions]
        was_one_rule = len(earlier_leaves) == 1
        rule = RuleComparison(
            rule=int(new.rule_numbers[leaf]),
            node=leaf,
            conditions=conditions_in_words(new, region),
            is_touched=same_leaf is None,
            is_new=same_leaf is None and not is_same_node,
            old_rules=tuple(sorted(old.rule_numbers[earlier_leaves].tolist())),
            rows=int(tree.counts.rows[leaf]),
            old_value=old_shown[source] if was_one_rule else None,
            new_value=new_shown[leaf],
            old_answer=old_answers[source] if was_one_rule else None,
            new_answer=new_answers[leaf],
            thin=leaf in recount.thin,
            pooled=leaf in recount.pooled,
            was_pooled=was_one_rule and source in were_pooled,
        )
        rules.append(rule)
    return sorted(rules, key=lambda rule: rule.rule)


def _rule_values(model: Model) -> list[float]:
    outputs = model.outputs(model.node_scores)
    shown = outputs.max(axis=1) if model.positive is None else outputs[:, model.positive]
    return list(shown.tolist())


def _rule_answers(model: Model) -> list[Label | None]:
    """Return the decision that each node's probability gives, or else its class. A regression has neither."""
    if not model.classes:
        return [None] * len(model.only_tree)
    decision_policy = decision_policy_of(model)
    answers = answers_from_scores(model, model.node_scores, decision_policy)
    if decision_policy:
        answers = np.where(is_in_band(model, model.node_scores), decision_policy.refer, answers)
    return list(answers.tolist())


def _were_pooled(old: Model, new: Model, table: CountedTable) -> set[int]:
    """Return the old nodes that a direction held off their rates, where that is known."""
    if old.provenance.recount:
        return set(old.provenance.recount.pooled)
    if new.provenance.history[-1].recounted_all:
        return set()
    rates = count_rates(old.only_tree, table.development).rates
    return set(np.flatnonzero(differs(old_values(old, table), rates)).tolist())


def _findings_only_in(model: Model, other: Model) -> list[Finding]:
    """Return the warnings and failures of each check that has more of them in the model than in the other.

    Messages cannot be compared, since they quote figures and rule numbers.
    """
    findings = [finding for finding in model.evaluation.findings or () if finding.level != "note"]
    surplus = Counter((finding.level, finding.check) for finding in findings)
    surplus -= Counter((finding.level, finding.check) for finding in other.evaluation.findings or ())
    return [finding for finding in findings if (finding.level, finding.check) in surplus]
