"""What a new version changes: its rules, exactly where it decides differently, and what that does to real rows."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.metrics import area_under_curve
from tree2code.analysis.probes import Prober
from tree2code.backends.sheet.rules import Rule, describe_rules
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Feature, Floats, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.policy import DecisionPolicy
from tree2code.ir.regions import Region, anything, regions
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words

_MOST_REGIONS = 100_000
_UNKNOWN = object()  # the meaning of a text that is neither a gap nor a category
MOST_LISTED = 50  # in words; the JSON has them all


@dataclass
class Changes:
    rules: dict[str, list[str]] = field(default_factory=dict)  # added, removed and altered
    regions: list[dict[str, Any]] | None = None  # where the decisions differ; None for ensembles
    same_outputs: bool = False
    rows: dict[str, Any] = field(default_factory=dict)
    read_otherwise: list[str] = field(default_factory=list)  # inputs for which only one model takes some spellings

    @property
    def differ(self) -> bool:
        return bool(self.regions) or bool(self.rows.get("changed"))


def compare_models(old: Model, new: Model) -> Changes:
    if old.classes != new.classes:
        raise Tree2CodeError("The two models predict different classes. Compare versions of one model.")
    if not (old.is_single_tree and new.is_single_tree):
        return Changes()
    shared = replace(new, features=_shared_features(old, new), decisions=None)
    deciding, found = _deciding(old, new), []
    for region, was, now in differing_regions(shared, *(_answers(each, shared, deciding) for each in (old, new))):
        tests = [(at, each) for at, each in region.items() if each != anything(shared.features[at])]
        where = [condition_in_words(shared, at, each) for at, each in tests]
        found.append({"where": where, "old": was, "new": now})
        if len(found) > _MOST_REGIONS:
            raise Tree2CodeError(f"The trees differ in over {_MOST_REGIONS:,} regions. Compare smaller trees.")
    outputs = (
        (_on(each, each.only_tree, shared), list(map(tuple, each.outputs(each.node_scores).tolist())))
        for each in (old, new)
    )
    same_outputs = not found and next(differing_regions(shared, *outputs), None) is None
    return Changes(_rule_changes(old, new), found, same_outputs, read_otherwise=_read_otherwise(old, new))


def _shared_features(old: Model, new: Model) -> tuple[Feature, ...]:
    """The new model's inputs and then the others, each with the categories that either knows."""
    features = {feature.name: feature for feature in new.features}
    in_use = {old.features[at].name for at in old.used_features} & {new.features[at].name for at in new.used_features}
    for at in old.used_features:
        theirs = old.features[at]
        ours = features.get(theirs.name, theirs)
        if theirs.name not in {new.features[each].name for each in new.used_features}:
            ours = theirs
        if theirs.name in in_use and _contradict(ours, theirs):
            raise Tree2CodeError(f"The two models read {theirs.name!r} differently, so their rules cannot be compared.")
        categories: Any = tuple(dict.fromkeys([*ours.categories, *theirs.categories]))
        features[theirs.name] = replace(ours, categories=categories, whole=False)
    return tuple(features.values())


def _contradict(ours: Feature, theirs: Feature) -> bool:
    """Whether some cell is one known value to one input, and another to the other."""
    if (ours.kind, ours.missing_between, ours.rounding) != (theirs.kind, theirs.missing_between, theirs.rounding):
        return True
    return any(_UNKNOWN not in pair and pair[0] != pair[1] for pair in _meanings(ours, theirs).values())


def _meanings(ours: Feature, theirs: Feature) -> dict[str, tuple[object, object]]:
    """What each input makes of the texts that either knows, as they are, padded and in another case."""

    def meaning(feature: Feature, text: str) -> object:
        position = feature.reading.look_up(text)
        if position is None:
            return _UNKNOWN
        return None if math.isnan(position) else feature.categories[int(position)]

    known = {
        text for each in (ours, theirs) for text in (*each.code_of_text, *each.reading.exact, *each.reading.any_case)
    }
    texts = {form for text in known for form in (text, f" {text}", text.swapcase())}
    return {text: (meaning(ours, text), meaning(theirs, text)) for text in texts}


def _read_otherwise(old: Model, new: Model) -> list[str]:
    """The inputs of both models of which only one takes some spelling for a gap, or for a category of both."""
    in_old = {old.features[at].name: old.features[at] for at in old.used_features}
    names = []
    for ours in (new.features[at] for at in new.used_features if new.features[at].name in in_old):
        theirs = in_old[ours.name]
        common = {None, *(set(ours.categories) & set(theirs.categories))}
        if any(one != other and {one, other} & common for one, other in _meanings(ours, theirs).values()):
            names.append(ours.name)
    return names


def _on(model: Model, tree: Tree, shared: Model) -> Tree:
    """The tree on the shared inputs. A category that its model did not know goes where unseen ones do."""
    positions = [shared.input_positions.get(feature.name, LEAF) for feature in model.features]
    moved = np.array([*positions, LEAF])[tree.feature]
    sets = {}
    for node in tree.left_categories:
        left = dict(
            zip(model.features[tree.feature[node]].categories, tree.category_sides(node, model.features), strict=False)
        )
        sets[node] = frozenset(
            at
            for at, each in enumerate(shared.features[moved[node]].categories)
            if left.get(each, tree.unseen_left[node])
        )
    return replace(tree, feature=moved, left_categories=sets)


def _deciding(old: Model, new: Model) -> DecisionPolicy | None:
    """If either model has a policy, decisions are compared and not classes, or an override would go unseen."""
    return next((each.policy.decision for each in (new, old) if each.policy and each.decisions), None)


def _plain_answers(model: Model, raw: Floats, deciding: DecisionPolicy | None) -> NDArray[Any]:
    """Of a model without a policy. Beside one that has one, its positive class declines."""
    if deciding is None:
        return model.predictions(raw)
    return np.where(model.class_indices(raw) == model.positive, deciding.decline, deciding.approve)


def _answers(model: Model, shared: Model, deciding: DecisionPolicy | None) -> tuple[Tree, list[Any]]:
    if model.decisions:
        tree, outcomes = model.decisions.tree, model.decisions.outcomes
        return _on(model, tree, shared), [outcomes[int(value)].decision for value in tree.value[:, 0]]
    return _on(model, model.only_tree, shared), _plain_answers(model, model.node_scores, deciding).tolist()


def differing_regions(
    shared: Model, old: tuple[Tree, list[Any]], new: tuple[Tree, list[Any]]
) -> Iterator[tuple[Region, Any, Any]]:
    """Each tree comes with an answer per node. The regions do not overlap, and each holds some row."""
    prober, (old_tree, was), (new_tree, now) = Prober(shared), _merged(*old), _merged(*new)
    for leaf, region in regions(shared.features, old_tree, within={}):
        for other, part in regions(shared.features, new_tree, within=region) if old_tree.feature[leaf] == LEAF else ():
            if new_tree.feature[other] == LEAF and was[leaf] != now[other] and prober.row_inside(part):
                yield part, was[leaf], now[other]


def _merged(tree: Tree, answers: list[Any]) -> tuple[Tree, list[Any]]:
    """Without the splits that change no answer, so that the regions are few and wide."""
    settled, left = tree.settled({leaf: answers[leaf] for leaf in tree.leaves.tolist()}), tree.left.copy()
    left[list(settled)] = LEAF
    sets = {node: (members, bool(tree.unseen_left[node])) for node, members in tree.left_categories.items()}
    merged = build_tree(
        tree.feature, tree.threshold, left, tree.right, tree.missing_left, np.arange(len(tree)), sets=sets
    )
    return merged, [settled.get(int(origin)) for origin in merged.value[:, 0]]


def _rule_changes(old: Model, new: Model) -> dict[str, list[str]]:
    def said(rule: Rule) -> str:
        details = [line for line in rule.details if line.startswith(("Probability", "Decision", "Reason", "Instead"))]
        return "; ".join([" ".join(rule.statement), *details])

    def verdict(rule: Rule) -> str:
        return re.sub(r" \([^()]*points\)", "", said(rule).partition(rule.outcome)[2]) + rule.outcome

    def shape(rule: Rule) -> tuple[str, ...]:
        """The same for a rule whose thresholds or lists alone have moved."""
        return tuple(
            sorted(f"{c.name} {re.findall('more|most|less|from|after|before', c.phrase)}" for c in rule.clauses)
        )

    before, after = ({rule.key: rule for rule in describe_rules(each)} for each in (old, new))
    pairs = [
        (before[key], rule) for key, rule in after.items() if key in before and verdict(before[key]) != verdict(rule)
    ]
    removed, added = [rule for key, rule in before.items() if key not in after], []
    waiting: dict[tuple[str, ...], list[Rule]] = {}
    for rule in removed:
        waiting.setdefault(shape(rule), []).append(rule)
    for rule in (rule for key, rule in after.items() if key not in before):
        if waiting.get(shape(rule)):
            pairs.append((waiting[shape(rule)].pop(0), rule))
        else:
            added.append(rule)
    return {
        "added": [f"R{rule.number}: {said(rule)}" for rule in added],
        "removed": [f"R{rule.number}: {said(rule)}" for rules in waiting.values() for rule in rules],
        "altered": [f"R{b.number}: {said(b)}. It was R{a.number}: {said(a)}" for a, b in pairs],
    }


def compare_rows(old: Model, new: Model, old_rows: Floats, new_rows: Floats, target: Floats | None) -> dict[str, Any]:
    """Swap-ins are approved only by the new model, and swap-outs only by the old."""
    deciding = _deciding(old, new)
    raws = old.raw_scores(old_rows), new.raw_scores(new_rows)
    was, now = (
        m.decide(rows)["decision"] if m.decisions else _plain_answers(m, raw, deciding)
        for m, rows, raw in zip((old, new), (old_rows, new_rows), raws, strict=True)
    )
    facts: dict[str, Any] = {"rows": len(was), "changed": int(np.sum(was != now))}
    if new.positive is None or not len(was):
        return facts
    known, bad = (np.zeros(len(was), bool),) * 2 if target is None else (~np.isnan(target), target == new.positive)

    def group(chosen: NDArray[np.bool_]) -> dict[str, Any]:
        return {
            "rows": int(chosen.sum()),
            "rate": float(bad[chosen & known].mean()) if (chosen & known).any() else None,
        }

    usual = deciding.approve if deciding else new.classes[1 - new.positive]
    approved = [
        answers == (model.policy.decision.approve if model.decisions and model.policy else usual)
        for model, answers in ((old, was), (new, now))
    ]
    facts |= {"swap_ins": group(approved[1] & ~approved[0]), "swap_outs": group(approved[0] & ~approved[1])}
    for name, model, raw, passed in zip(("old", "new"), (old, new), raws, approved, strict=True):
        auc = (
            area_under_curve(model.outputs(raw)[known, new.positive], bad[known])
            if 0 < bad.sum() < known.sum()
            else None
        )
        facts[name] = {"approval_rate": float(passed.mean()), "bad_rate": group(passed)["rate"], "auc": auc}
    return facts


def describe_changes(changes: Changes) -> Iterator[str]:
    def some(lines: list[str]) -> list[str]:
        return lines[:MOST_LISTED] + [f"... and {len(lines) - MOST_LISTED:,} more."] * (len(lines) > MOST_LISTED)

    def share(value: float | None, form: str = "{:.1%}") -> str:
        return "not known" if value is None else form.format(value)

    if changes.regions == []:
        yield (
            "The two trees are equivalent: they decide alike on every possible row."
            + " Their probabilities differ." * (not changes.same_outputs)
        )
    elif changes.regions:
        yield f"The two trees decide differently in {words.count_of(len(changes.regions), 'region')}, and nowhere else."
        yield from some(
            [
                f"{words.literal(r['old'])} becomes {words.literal(r['new'])} "
                f"where {' and '.join(r['where']) or 'anything holds'}."
                for r in changes.regions
            ]
        )
    if changes.read_otherwise:
        yield (
            "That holds for cells which both read alike. Some spellings of "
            f"{words.listing([words.name(name) for name in changes.read_otherwise], 'and')} (padded, in another "
            "letter case, or a mark for a gap) are known to only one of them."
        )
    for kind, rules in changes.rules.items():
        yield from some([f"{kind.capitalize()} {rule}." for rule in rules])
    if rows := changes.rows:
        yield f"{rows['changed']:,} of {rows['rows']:,} rows are decided differently."
    if "swap_ins" in rows:
        for key, name in (("swap_ins", "Swap-ins, now approved"), ("swap_outs", "Swap-outs, no longer approved")):
            yield f"{name}: {words.count_of(rows[key]['rows'], 'row')}, with a bad rate of {share(rows[key]['rate'])}."
        for key, name, form in (
            ("approval_rate", "Approval rate", "{:.1%}"),
            ("bad_rate", "Bad rate of the approved", "{:.1%}"),
            ("auc", "AUC", "{:.4f}"),
        ):
            yield f"{name}: {share(rows['old'][key], form)} before, {share(rows['new'][key], form)} now."
