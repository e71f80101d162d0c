"""The checks before shipping. A failure should stop a release; a warning should be read; a note is a fact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tree2code.backends.rules import words
from tree2code.backends.rules.evidence import wilson_interval
from tree2code.ir import Floats, Model
from tree2code.ir.columns import loose_name
from tree2code.ir.counting import count_rows
from tree2code.ir.metrics import performance
from tree2code.ir.policy import Policy
from tree2code.ir.walker import Walker
from tree2code.review.directions import ELDERLY, apparent_directions, worst_reversal
from tree2code.review.questions import as_dataset, growth_of
from tree2code.review.sample import Sample
from tree2code.training.growing import grow
from tree2code.training.pruning import prune
from tree2code.training.ranking import Ranked
from tree2code.training.screening import identifiers, leaks

Level = Literal["failure", "warning", "note"]
LEVELS: tuple[Level, ...] = ("failure", "warning", "note")

THIN, TOO_THIN = 30, 5  # rows in a rule
GAP, TOO_WIDE_A_GAP = 0.05, 0.10  # in AUC, accuracy or R-squared
REFITS = 20
_ROWS_FOR_REFITS = 10_000
_ROWS_FOR_BLANKING = 50_000
_MOST_RULES_FOR_PAIRS = 500


@dataclass(frozen=True)
class Finding:
    level: Level
    check: str
    message: str


def run_checks(model: Model, sample: Sample, policy: Policy | None) -> list[Finding]:
    """Worst first. Checks that need outcomes, or a single tree, are left out where there is none."""
    checks = [
        _banned(model, policy),
        _screening(model, sample),
        _gap(model, sample),
        _blanking(model, sample),
    ]
    if model.is_single_tree:
        checks += [_thin(model, sample), _directions(model, sample, policy), _sides(model, sample)]
        checks += [_leaning(model, sample), _idle_splits(model), _stability(model, sample)]
    return sorted((finding for check in checks for finding in check), key=lambda each: LEVELS.index(each.level))


def _rules(model: Model, leaves: Sequence[int] | NDArray[Any]) -> str:
    numbers = [f"R{number}" for number in sorted(model.rule_numbers[leaves].tolist())]
    return words.listing(numbers if len(numbers) <= 10 else [*numbers[:10], f"{len(numbers) - 10:,} more"], "and")


def _banned(model: Model, policy: Policy | None) -> Iterator[Finding]:
    banned = set(map(loose_name, policy.banned if policy else ()))
    for at in model.used_features:
        if loose_name(model.features[at].name) in banned:
            yield Finding(
                "failure",
                "banned input",
                f"The model uses {words.name(model.features[at].name)}, which is banned.",
            )


def _screening(model: Model, sample: Sample) -> Iterator[Finding]:
    target = np.zeros(len(sample.encoded)) if sample.target is None else sample.target
    data = replace(as_dataset(model, sample.encoded, target), features=model.features)
    read = [feature.name for feature in model.features if feature.categories or not feature.is_categorical]
    for name, reason in identifiers(data).items():
        if name in read:
            yield Finding(
                "failure",
                "identifier",
                f"{words.name(name)} looks like an identifier: {reason}. Leave it out.",
            )
    for name, share in leaks(as_dataset(model, sample.encoded, target)).items() if sample.target is not None else ():
        message = f"{words.name(name)} alone explains {share:.0%} of the target, and may be derived from it."
        yield Finding("failure", "leak", f"{message} If it is not known at the time of the decision, leave it out.")


def _gap(model: Model, sample: Sample) -> Iterator[Finding]:
    if sample.target is None or not sample.fresh.any() or not (trained := model.record.get("training")):
        yield Finding("warning", "overfitting", "Training was not compared with rows that the model has not seen.")
        return
    fresh = performance(model, sample.encoded[sample.fresh], sample.target[sample.fresh])
    for key, name in [
        each
        for each in (("auc", "AUC"), ("r2", "R-squared"), ("accuracy", "Accuracy"))
        if each[0] in fresh and each[0] in trained
    ][:1]:
        gap = trained[key] - fresh[key]
        level: Level = "failure" if gap > TOO_WIDE_A_GAP else "warning" if gap > GAP else "note"
        yield Finding(
            level,
            "overfitting",
            f"{name} is {trained[key]:.3f} in training and {fresh[key]:.3f} on {fresh['rows']:,} unseen rows.",
        )


def _thin(model: Model, sample: Sample) -> Iterator[Finding]:
    tree = model.only_tree
    rows = (tree.counts or count_rows(model, sample.encoded)).rows[tree.leaves]
    if len(thin := tree.leaves[rows < THIN]):
        message = f"Fewer than {THIN} training rows support {_rules(model, thin)}; the thinnest has {rows.min()}."
        yield Finding("failure" if rows.min() < TOO_THIN else "warning", "thin rules", message)


def _directions(model: Model, sample: Sample, policy: Policy | None) -> Iterator[Finding]:
    if len(model.classes) > 2:
        return
    if len(model.only_tree.leaves) > _MOST_RULES_FOR_PAIRS:
        yield Finding(
            "warning",
            "direction",
            f"Directions were not checked: there are over {_MOST_RULES_FOR_PAIRS} rules.",
        )
        return
    declared = [(policy or Policy()).of(feature.name) for feature in model.features]
    wanted: list[tuple[int, int, Level, str]] = [
        (at, 1 if own.direction == "up" else -1, "failure", "should")
        for at, own in enumerate(declared)
        if own.direction
    ]
    if policy is None and sample.target is not None:
        risk = sample.target == model.positive if model.classes else sample.target
        apparent = apparent_directions(model.features, sample.encoded, risk)
        wanted = [(at, direction, "warning", "seems in the data to") for at, direction in apparent.items()]
    output = "the probability" if model.classes else "the prediction"
    for at, direction, level, verb in wanted:
        if (pair := worst_reversal(model, at, direction)) is not None:
            claim = f"More {words.input_name(model, at)} {verb} {'raise' if direction > 0 else 'lower'} {output}"
            yield Finding(
                level,
                "direction",
                f"{claim}, but {_two_rows(model, at, pair)}",
            )
    for at in (at for at, own in enumerate(declared) if own.is_age):
        if (pair := worst_reversal(model, at, -1, beyond=np.nextafter(ELDERLY, 0))) is not None:
            yield Finding(
                "failure",
                "age",
                f"An age of {ELDERLY} or more counts against an applicant: {_two_rows(model, at, pair)}",
            )


def _two_rows(model: Model, at: int, pair: Floats) -> str:
    leaves, outputs = model.walker.leaves(pair), model.outputs(model.raw_scores(pair))[:, model.positive or 0]
    rows = [
        f"at {words.value(model, at, row[at])} it is {output:.4g} (R{model.rule_numbers[leaf]})"
        for row, leaf, output in zip(pair, leaves, outputs, strict=True)
    ]
    tree = model.only_tree
    on_paths = tree.sum_below(np.isin(np.arange(len(tree)), leaves)) & (tree.feature >= 0)
    others = [each for each in dict.fromkeys(tree.feature[on_paths].tolist()) if each != at]
    alike = [f"{words.input_name(model, each)} {words.value(model, each, pair[0, each])}" for each in others]
    return f"{rows[0]}, and {rows[1]}" + (
        f", in two rows that both have {words.listing(alike, 'and')}." if alike else "."
    )


def _verdicts(model: Model, encoded: Floats) -> tuple[NDArray[Any], Any, Any]:
    """Each row's decision, or else its class; and the ones that decline and approve."""
    if model.policy and model.decisions:
        return model.decide(encoded)["decision"], model.policy.decision.decline, model.policy.decision.approve
    assert model.positive is not None
    return model.class_indices(model.raw_scores(encoded)), model.positive, 1 - model.positive


def _blanking(model: Model, sample: Sample) -> Iterator[Finding]:
    if model.positive is None:
        return
    rows = sample.at_most(max(1000, _ROWS_FOR_BLANKING // len(model.trees))).encoded
    verdicts, decline, approve = _verdicts(model, rows)
    declined, turned = rows[verdicts == decline], {}
    for at in model.used_features if len(declined) else ():
        blanked = declined.copy()
        blanked[:, at] = np.nan
        if count := int(np.sum(_verdicts(model, blanked)[0] == approve)):
            turned[at] = count
    if turned:
        worst = sorted(turned, key=lambda at: -turned[at])
        listed = words.listing([f"{turned[at]:,} for {words.input_name(model, at)}" for at in worst[:6]], "and")
        subject = (
            "declines into approvals"
            if model.decisions
            else f"predictions of {words.literal(model.classes[model.positive])} the other way"
        )
        level: Level = "failure" if model.decisions and turned[worst[0]] > len(declined) / 10 else "warning"
        message = f"Blanking one input turns some of {len(declined):,} {subject}: {listed}."
        yield Finding(level, "blanking", f"{message} An override can refer rows that lack an input.")


def _leaning(model: Model, sample: Sample) -> Iterator[Finding]:
    tree, leaves = model.only_tree, model.walker.leaves(sample.encoded)
    rows, tested = np.bincount(leaves, minlength=len(tree)), [set[int]() for _ in range(len(tree))]
    for node in tree.splits.tolist():
        tested[tree.left[node]] = tested[tree.right[node]] = tested[node] | {int(tree.feature[node])}
    for at in model.used_features:
        gaps = np.bincount(leaves, np.isnan(model.features[at].prepare(sample.encoded[:, at])), len(tree))
        leaning = [leaf for leaf in np.flatnonzero(2 * gaps > rows).tolist() if at in tested[leaf]]
        if rows[leaning].sum() >= max(1, len(leaves) / 100):
            counts = f"{gaps[leaning].sum():,.0f} of the {rows[leaning].sum():,} rows in {_rules(model, leaning)}"
            yield Finding(
                "warning",
                "missing values",
                f"The model leans on a blank {words.input_name(model, at)}: {counts} lack it.",
            )


def _sides(model: Model, sample: Sample) -> Iterator[Finding]:
    if model.positive is None or sample.target is None or not sample.fresh.any():
        return
    counts = count_rows(model, sample.encoded[sample.fresh], sample.target[sample.fresh])
    assert counts.totals is not None
    cutoff, above = model.probability_cutoff, model.class_indices(model.node_scores) == model.positive
    groups: dict[tuple[Level, str], list[int]] = {}
    for leaf in (leaf for leaf in model.only_tree.leaves.tolist() if counts.rows[leaf]):
        hits, rows = counts.totals[leaf, model.positive], int(counts.rows[leaf])
        low, high = wilson_interval(hits, rows)
        if high <= cutoff if above[leaf] else low > cutoff:
            groups.setdefault(("failure", "clearly on the other side of"), []).append(leaf)
        elif (hits / rows > cutoff) != above[leaf]:
            groups.setdefault(("warning", "on the other side of"), []).append(leaf)
        elif low <= cutoff < high:
            groups.setdefault(("note", "within its 95% interval of"), []).append(leaf)
    for (level, where), leaves in groups.items():
        yield Finding(
            level,
            "cut-off",
            f"On unseen rows, the rate of {_rules(model, leaves)} is {where} the cut-off of {cutoff:.4g}.",
        )


def _idle_splits(model: Model) -> Iterator[Finding]:
    tree = model.only_tree
    if model.classes and len(tree.splits):
        predicted = tree.sum_below(np.eye(model.n_outputs)[model.class_indices(model.node_scores)])
        if idle := int(np.sum(np.count_nonzero(predicted[tree.splits], axis=1) == 1)):
            message = f"{idle:,} of {len(tree.splits):,} splits change no decision. They only refine the probability."
            yield Finding("warning" if idle == len(tree.splits) else "note", "idle splits", message)


def _stability(model: Model, sample: Sample) -> Iterator[Finding]:
    rows = sample.development.at_most(_ROWS_FOR_REFITS)
    if rows.target is None or len(model.only_tree) == 1:
        return
    data, growth, rng = (
        as_dataset(model, rows.encoded, rows.target),
        growth_of(model),
        np.random.default_rng(0),
    )
    alpha, raw = model.record.get("settings", {}).get("ccp_alpha", 0.0), model.raw_scores(rows.encoded)
    ranked, other_tops, changes = Ranked(data), 0, []
    for _ in range(REFITS):
        draws = np.bincount(rng.integers(len(raw), size=len(raw)), minlength=len(raw)) * (
            1.0 if data.weights is None else data.weights
        )
        tree = prune(grow(replace(data, weights=draws.astype(np.float64)), ranked, growth), alpha).tree
        other_tops += tree.feature[0] != model.only_tree.feature[0]
        refit = tree.value[Walker(model.features, [tree]).leaves(rows.encoded)]
        if model.positive is not None:
            changes.append(
                np.mean(
                    (refit[:, model.positive] > model.probability_cutoff)
                    != (model.class_indices(raw) == model.positive)
                )
            )
        elif model.classes:
            changes.append(np.mean(refit.argmax(axis=1) != model.class_indices(raw)))
    moved = f", and {np.mean(changes):.1%} of decisions changed on average" if changes else ""
    message = f"In {REFITS} refits on resampled rows, {other_tops} asked about another input first{moved}."
    yield Finding(
        "warning" if other_tops > REFITS / 2 or np.mean(changes or [0]) > 0.1 else "note",
        "stability",
        message,
    )
