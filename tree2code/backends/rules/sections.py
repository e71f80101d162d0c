"""The parts of the sheet that are read and not scored: findings, tables of figures, and sign-off."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import msgspec

from tree2code.backends.rendering import comment
from tree2code.backends.rules import words
from tree2code.ir import Model
from tree2code.ir.document import fingerprint
from tree2code.ir.metrics import cutoff_table, figures_text

_MOST_CUTOFFS = 40
_IMPURITIES = {
    "gini": "Gini impurity: 1 less the sum of each class's squared share",
    "entropy": "entropy: minus the sum of each class's share times its logarithm to base 2",
    "squared_error": "variance: the mean squared distance from the mean",
}


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # the first row names the columns

    @property
    def aligned(self) -> list[str]:
        """The table as lines of plain text."""
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table]


def summary_section(model: Model) -> Section:
    record = model.record
    paragraphs = [
        f"{part.capitalize()}: {figures_text(record[part])}." for part in ("training", "holdout") if part in record
    ]
    if model.positive is not None and model.is_single_tree:
        label = words.literal(model.classes[model.positive])
        paragraphs.append(f"A rule predicts {label} when its probability is more than {model.probability_cutoff:.6g}.")
    if method := record.get("settings", {}).get("calibration"):
        paragraphs.append(
            f"Probabilities were calibrated ({_one_line(method)}) on the holdout, which flatters its fit."
        )
    if counts := record.get("decision_counts"):
        rates = [f"{words.quoted(word)} {count / sum(counts.values()):.1%}" for word, count in counts.items()]
        paragraphs.append(f"Decisions on the training rows: {', '.join(rates)}.")
    if "findings" not in record:
        return Section("Summary and findings", [*paragraphs, "The checks have not been run on this model."])
    rows = [(each["level"].upper(), each["check"], each["message"]) for each in record["findings"]]
    table = [("Level", "Check", "Finding"), *(tuple(map(_one_line, row)) for row in rows)]
    return Section("Summary and findings", paragraphs, table)


def later_sections(model: Model, changes: Sequence[str]) -> Iterator[Section]:
    yield from _cutoffs(model)
    if importances := model.record.get("importances"):
        shares = sorted(importances.items(), key=lambda pair: -pair[1])
        rows = [(words.input_name(model, model.input_positions[name]), f"{share:.1%}") for name, share in shares]
        yield Section(
            "Importances",
            ["Each input's share of the impurity that the splits remove."],
            [("Input", "Share"), *rows],
        )
    if asked := model.record.get("first_question"):
        yield questions_section(model, asked, "Why the first question is first")
    yield from _reasons(model)
    if changes:
        yield Section("Changes", list(map(_one_line, changes)))
    yield Section(
        "Verification",
        [
            "The command tree2code verify reads this sheet back, scores rows by it, and compares the answers "
            "with those of the model and of the code. Its report names the engines, their versions, the rows, and "
            "anything that was not run. Attach it: this sheet is the same on every machine, and so cannot say."
        ],
    )
    yield from _monitoring(model)
    hashes = [f"Model SHA-256: {fingerprint(model)}"]
    hashes += [f"Policy SHA-256: {hashlib.sha256(msgspec.json.encode(model.policy)).hexdigest()}"] * bool(model.policy)
    hashes += [
        f"Data SHA-256: {_one_line(data['sha256'])}" for data in [model.record.get("data", {})] if "sha256" in data
    ]
    blanks = [(role, "_" * 24, "_" * 24, "_" * 12) for role in ("Prepared by", "Reviewed by", "Approved by")]
    claim = "This sheet records facts about a model. Whether the model may be used is for those who sign it to judge."
    yield Section("Sign-off", [claim, *hashes], [("Role", "Name", "Signature", "Date"), *blanks])


def questions_section(model: Model, asked: Mapping[str, Any], title: str) -> Section:
    def group(part: Mapping[str, Any]) -> str:
        by_class = f" ({'+'.join(f'{count:,.0f}' for count in part['totals'])})" if model.classes else ""
        return f"{part['weight']:,.6g}{by_class}"

    def arithmetic(question: Mapping[str, Any]) -> str:
        sides = (
            f"{question[side]['weight']:.6g}/{asked['weight']:.6g} x {question[side]['impurity']:.4g}"
            for side in ("yes", "no")
        )
        return f"{asked['impurity']:.4g} - {' - '.join(sides)} = {question['gain']:.4g}"

    classes = (
        f" In brackets are the rows of class {words.listing(list(map(words.literal, model.classes)), 'and')}."
        * bool(model.classes)
    )
    paragraphs = [
        f"The {group(asked)} rows at node {asked['node']} have an impurity of {asked['impurity']:.4g}, measured as "
        f"{_IMPURITIES[asked['criterion']]}.{classes}"
        + " Totals and shares are weighted by class."
        * asked["weighted"],
        "Each input's best question is below. Its gain is that impurity, less the answers' weighted by their rows.",
    ]
    if not (asked["questions"] and asked["questions"][0]["chosen"]):
        paragraphs.append(
            "The tree's own question is not the top one: weights, other rows or many categories can cause that."
        )
    rows = [
        (_one_line(q["question"]) + " [asked]" * q["chosen"], group(q["yes"]), group(q["no"]), arithmetic(q))
        for q in asked["questions"]
    ]
    return Section(title, paragraphs, [("Question", "Yes", "No", "Gain"), *rows])


def _cutoffs(model: Model) -> Iterator[Section]:
    if model.positive is None or not model.is_single_tree or (table := cutoff_table(model)) is None:
        return
    label, decides = words.literal(model.classes[model.positive]), model.decisions is not None
    passed, stopped = ("Approved", "declined") if decides else ("Rows below", "above")
    current = int((table.probabilities <= model.probability_cutoff).sum()) - 1
    step = -(-len(table.rows) // _MOST_CUTOFFS)
    rows = [
        (
            f"{table.probabilities[at]:.1%}" + " [the cut-off]" * (at == current),
            f"{table.rows[at] / table.rows[-1]:.1%}",
            f"{table.positives[at] / table.rows[at]:.1%}" if table.rows[at] else "none",
            f"{1 - table.positives[at] / max(1, table.positives[-1]):.1%}",
        )
        for at in range(len(table.rows))
        if at % step == 0 or at == current
    ]
    names = ("Probability up to", passed, f"Rate of {label} among them", f"Share of {label} {stopped}")
    yield Section(
        "Cut-off table",
        [f"On the {table.rows[-1]:,.0f} {table.basis} rows, before any override or referral."],
        [names, *rows],
    )


def _reasons(model: Model) -> Iterator[Section]:
    if not (model.policy and model.decisions):
        return
    marginal = model.policy.decision.reference == "marginal"
    reference = "the riskiest tenth of the approved training rows" if marginal else "all training rows"
    method = (
        f"A rule's reasons are the inputs that raise its probability most above that of {reference}: their exact "
        "Shapley values, averaged over the rule's training rows. Up to four are given. A reason is never given "
        "in its usual words for a value that is missing or new."
    )
    owns = [(at, model.policy.of(model.features[at].name)) for at in model.used_features]
    rows = [
        (
            words.input_name(model, at),
            _one_line(own.code or "none"),
            words.quoted(own.reason),
            words.quoted(own.missing_reason) if own.missing_reason else "refer",
        )
        for at, own in owns
        if own.reason
    ]
    yield Section("Reasons", [method], [("Input", "Code", "Wording", "If missing"), *rows])


def _monitoring(model: Model) -> Iterator[Section]:
    if (
        not model.is_single_tree
        or not (counts := model.only_tree.counts)
        or (freedom := len(model.only_tree.leaves) - 1) < 1
    ):
        return
    # Wilson and Hilferty's approximation to the 95% point of chi-squared
    point = freedom * (1 - 2 / (9 * freedom) + NormalDist().inv_cdf(0.95) * (2 / (9 * freedom)) ** 0.5) ** 3
    rows = [(f"{size:,}", f"{(1 / size + 1 / max(1, counts.rows[0])) * point:.3f}") for size in (200, 2000, 20_000)]
    limits = (
        "The customary limits on the population stability index over the rules are 0.10 and 0.25. They ignore the size "
        "of a batch: chance alone exceeds the figure below one time in twenty. The monitor command allows for size, "
        "and also watches missing values, new values and decision rates."
    )
    yield Section("Monitoring limits", [limits], [("Rows in the batch", "Index"), *rows])


def _one_line(text: object) -> str:
    return str(text) if str(text).isprintable() else comment(text)
