"""Checks of what a model reads, and of how each input moves its output."""

from collections.abc import Iterator

import numpy as np

from tree2code.analysis.directions import ELDERLY, apparent_directions, worst_reversal
from tree2code.analysis.sample import Sample
from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Finding, Severity
from tree2code.ir.policy import Policy
from tree2code.reports.checks.findings import rule_list
from tree2code.tables.column_names import loose_name
from tree2code.training.identifiers import find_identifiers
from tree2code.training.leaks import find_leaks
from tree2code.training.regrowing import as_dataset
from tree2code.wording import words

_MOST_RULES_FOR_PAIRS = 500


def check_banned(model: Model, policy: Policy | None) -> Iterator[Finding]:
    banned = set(map(loose_name, policy.banned if policy else ()))
    for at in model.used_features:
        if loose_name(model.features[at].name) in banned:
            yield Finding(
                "failure",
                "banned input",
                f"The model uses {words.name(model.features[at].name)}, which is banned.",
            )


def check_screening(model: Model, sample: Sample) -> Iterator[Finding]:
    data = as_dataset(model, sample, class_weights=False)
    read = [feature.name for feature in model.features if feature.categories or not feature.is_categorical]
    for name, reason in find_identifiers(data).items():
        if name in read:
            yield Finding(
                "failure",
                "identifier",
                f"{words.name(name)} looks like an identifier: {reason}. Leave it out.",
            )
    for name, evidence in find_leaks(data).items() if sample.target is not None else ():
        message = f"{words.name(name)} {evidence}, and may be derived from it."
        yield Finding("failure", "leak", f"{message} If it is not known at the time of the decision, leave it out.")


def check_directions(model: Model, sample: Sample, policy: Policy | None) -> Iterator[Finding]:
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
    wanted: list[tuple[int, int, Severity, str]] = [
        (at, 1 if own.direction == "up" else -1, "failure", "should")
        for at, own in enumerate(declared)
        if own.direction
    ]
    if sample.target is not None:
        risk = sample.target == model.positive if model.classes else sample.target
        for at, direction in apparent_directions(model.features, sample.encoded, risk, sample.weights).items():
            if not (declared[at].direction or declared[at].special):  # a special code is no amount
                wanted.append((at, direction, "warning", "seems in the data to"))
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


def check_missing_values(model: Model, sample: Sample) -> Iterator[Finding]:
    tree, leaves = model.only_tree, model.walker.leaves(sample.encoded)
    weights, tested = np.bincount(leaves, sample.row_weights, len(tree)), [set[int]() for _ in range(len(tree))]
    for node in tree.splits.tolist():
        tested[tree.left[node]] = tested[tree.right[node]] = tested[node] | {int(tree.feature[node])}
    for at in model.used_features:
        is_blank = np.isnan(model.features[at].prepare(sample.encoded[:, at]))
        blank_weights = np.bincount(leaves, sample.row_weights * is_blank, len(tree))
        leaning = [leaf for leaf in np.flatnonzero(2 * blank_weights > weights).tolist() if at in tested[leaf]]
        if weights[leaning].sum() >= weights.sum() / 100:
            inside = np.isin(leaves, leaning)
            counts = f"{is_blank[inside].sum():,} of the {inside.sum():,} rows in {rule_list(model, leaning)}"
            message = f"The model leans on a blank {words.input_name(model, at)}: {counts} lack it."
            yield Finding("warning", "missing values", message)
