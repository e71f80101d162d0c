"""What a new version changes: its rules, exactly where it decides differently, and what that does to real rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.backends.rules import Rule, condition_in_words, describe_rules, words
from tree2code.errors import Tree2CodeError
from tree2code.importers.imported import build_tree
from tree2code.ir import LEAF, Feature, Floats, Model, Tree
from tree2code.ir.metrics import area_under_curve
from tree2code.ir.policy import Deciding
from tree2code.ir.regions import Region, anything, regions
from tree2code.verification.probes import Prober

_MOST_REGIONS = 100_000
MOST_LISTED = 50  # in words; the JSON has them all


@dataclass
class Changes:
    rules: dict[str, list[str]] = field(default_factory=dict)  # added, removed and altered
    regions: list[dict[str, Any]] | None = None  # where the decisions differ; None for ensembles
    same_outputs: bool = False
    rows: dict[str, Any] = field(default_factory=dict)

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
    return Changes(
        _rule_changes(old, new), found, not found and next(differing_regions(shared, *outputs), None) is None
    )


def _shared_features(old: Model, new: Model) -> tuple[Feature, ...]:
    """The new model's inputs and then the others, each with the categories that either knows."""
    features = {feature.name: feature for feature in new.features}
    in_use = {old.features[at].name for at in old.used_features} & {new.features[at].name for at in new.used_features}
    for at in old.used_features:
        theirs = old.features[at]
        ours = features.get(theirs.name, theirs)
        if theirs.name not in {new.features[each].name for each in new.used_features}:
            ours = theirs
        readings = [(each.kind, each.missing_between, each.rounding) for each in (ours, theirs)]
        meanings = [{**{text: text for text in each.categories}, **each.spellings} for each in (ours, theirs)]
        if theirs.name in in_use and (
            readings[0] != readings[1] or any(meanings[0].get(t, m) != m for t, m in meanings[1].items())
        ):
            raise Tree2CodeError(f"The two models read {theirs.name!r} differently, so their rules cannot be compared.")
        categories: Any = tuple(dict.fromkeys([*ours.categories, *theirs.categories]))
        features[theirs.name] = replace(ours, categories=categories, whole=False)
    return tuple(features.values())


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


def _deciding(old: Model, new: Model) -> Deciding | None:
    """If either model has a policy, decisions are compared and not classes, or an override would go unseen."""
    return next((each.policy.decision for each in (new, old) if each.policy and each.decisions), None)


def _plain_answers(model: Model, raw: Floats, deciding: Deciding | None) -> NDArray[Any]:
    """Of a model without a policy. Beside one that has one, its positive class declines."""
    if deciding is None:
        return model.predictions(raw)
    return np.where(model.class_indices(raw) == model.positive, deciding.decline, deciding.approve)


def _answers(model: Model, shared: Model, deciding: Deciding | None) -> tuple[Tree, list[Any]]:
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
            if new_tree.feature[other] == LEAF and was[leaf] != now[other] and prober.reach(part):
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
        details = [line for line in rule.details if line.startswith(("Probability", "Decision", "Reason"))]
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


def in_words(changes: Changes) -> Iterator[str]:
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
        yield f"The two trees decide differently in {words.counted(len(changes.regions), 'region')}, and nowhere else."
        yield from some(
            [
                f"{words.literal(r['old'])} becomes {words.literal(r['new'])} "
                f"where {' and '.join(r['where']) or 'anything holds'}."
                for r in changes.regions
            ]
        )
    for kind, rules in changes.rules.items():
        yield from some([f"{kind.capitalize()} {rule}." for rule in rules])
    if rows := changes.rows:
        yield f"{rows['changed']:,} of {rows['rows']:,} rows are decided differently."
    if "swap_ins" in rows:
        for key, name in (("swap_ins", "Swap-ins, now approved"), ("swap_outs", "Swap-outs, no longer approved")):
            yield f"{name}: {words.counted(rows[key]['rows'], 'row')}, with a bad rate of {share(rows[key]['rate'])}."
        for key, name, form in (
            ("approval_rate", "Approval rate", "{:.1%}"),
            ("bad_rate", "Bad rate of the approved", "{:.1%}"),
            ("auc", "AUC", "{:.4f}"),
        ):
            yield f"{name}: {share(rows['old'][key], form)} before, {share(rows['new'][key], form)} now."
