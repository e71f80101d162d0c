"""The parts of the sheet that are read and not scored: findings, tables of figures, and sign-off."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist

import msgspec
import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.analysis.metrics import cutoff_table
from tree2code.backends.rendering import one_line
from tree2code.backends.sheet.reasons import reasons_section
from tree2code.ir import Model
from tree2code.ir.document import fingerprint
from tree2code.ir.metadata import CompetingQuestions, Group, Question
from tree2code.ir.regions import anything
from tree2code.ir.seal import HOW_TO_DERIVE
from tree2code.policy.reasons import decision_order
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words
from tree2code.wording.figures import figures_text
from tree2code.wording.section import Section

_MOST_CUTOFFS = 40
_IMPURITIES = {
    "gini": "Gini impurity: 1 less the sum of each class's squared share",
    "entropy": "entropy: minus the sum of each class's share times its logarithm to base 2",
    "squared_error": "variance: the mean squared distance from the mean",
}


def summary_section(model: Model) -> Section:
    evaluation, sample = model.evaluation, sample_role(model)
    paragraphs = []
    if evaluation.training:
        paragraphs.append(f"{sample.capitalize()}: {figures_text(evaluation.training)}.")
    if evaluation.holdout and sample == "training":
        paragraphs.append(f"Holdout: {figures_text(evaluation.holdout)}.")
    elif evaluation.holdout:  # only a format 1 file has both
        paragraphs.append(
            "This file's first version parted these rows into training rows and a holdout, which they are not. "
            f"The figures and findings here are those of that version. {HOW_TO_DERIVE}."
        )
    paragraphs += [*_cutoff_sentence(model), *_calibration_sentence(model), *_decisions_sentence(model)]
    if evaluation.findings is None:
        return Section("Summary and findings", [*paragraphs, "The checks have not been run on this model."])
    rows = [(finding.level.upper(), finding.check, finding.message) for finding in evaluation.findings]
    table = [("Level", "Check", "Finding"), *(tuple(map(one_line, row)) for row in rows)]
    return Section("Summary and findings", paragraphs, table)


def _cutoff(model: Model) -> str:
    """Exact where the model compares this very probability. Worked out from another score, it is approximate."""
    short = float(f"{model.probability_cutoff:.6g}")
    if short == model.probability_cutoff or (model.cutoff and model.cutoff.threshold == model.probability_cutoff):
        return words.number(model.probability_cutoff)
    return f"about {words.number(short)}"


def _cutoff_sentence(model: Model) -> Iterator[str]:
    if model.positive is not None and model.is_single_tree:
        class_above = model.cutoff.above if model.cutoff else 1  # a tie goes to the other class
        relation = "more than" if class_above == model.positive else "at least"
        label = words.literal(model.classes[model.positive])
        yield f"A rule predicts {label} when its probability is {relation} {_cutoff(model)}."


def _calibration_sentence(model: Model) -> Iterator[str]:
    calibration = model.provenance.calibration
    if calibration is None:
        return
    opening = f"Probabilities were calibrated ({calibration.method})"
    if calibration.out_of_fold:
        yield f"{opening} on out-of-fold predictions for the rows that the tree was grown on."
    elif sample_role(model) == "calibration":
        yield f"{opening} on the calibration rows, so the figures on those rows flatter its fit."
    elif calibration.before or sample_role(model) == "sample":
        yield f"{opening} on {words.quoted(calibration.table) if calibration.table else 'earlier rows'}."
    else:
        yield f"{opening} on the holdout, which flatters its fit."


def _decisions_sentence(model: Model) -> Iterator[str]:
    counts, rows = model.evaluation.decision_counts, f"{sample_role(model)} rows"
    if not (model.policy and model.decisions):
        return
    if model.evaluation.decisions_outdated:
        yield (
            "Some rows are referred that this file's first version decided with an untrue reason, and the findings "
            f"are those of that version. {HOW_TO_DERIVE}."
        )
    elif counts:
        total = sum(counts.overall.values())
        shares = counts.weighted_shares or {word: count / total for word, count in counts.overall.items()}
        rates = [f"{words.quoted(word)} {words.percent(shares[word])}" for word in decision_order(model.policy)]
        yield f"Decisions on the {rows}{', weighted' if counts.weighted_shares else ''}: {', '.join(rates)}."


def later_sections(model: Model, changes: Sequence[str]) -> Iterator[Section]:
    yield from _cutoffs(model)
    if importances := model.provenance.importances:
        shares = sorted(importances.items(), key=lambda pair: -pair[1])
        rows = [(words.input_name(model, model.input_positions[name]), f"{share:.1%}") for name, share in shares]
        measure = "the impurity that the splits removed when the tree was grown"
        if model.provenance.source and not model.provenance.settings:
            measure = "the gain of the splits, as the source library measured it"
        yield Section("Importances", [f"Each input's share of {measure}."], [("Input", "Share"), *rows])
    if asked := model.evaluation.first_question:
        yield questions_section(model, asked, "Why the first question is first")
    yield from reasons_section(model)
    if changes:
        yield Section("Changes", list(map(one_line, changes)))
    yield Section(
        "Verification",
        [
            "The command tree2code verify reads the inputs and rules back, scores rows by them, and compares the "
            "answers with those of the model and of the code. It does not check counts, notes or pictures. Its "
            "report names the engines, their versions, the rows, and anything that was not run. This sheet does "
            "not say whether it passed, so attach the report."
        ],
    )
    yield from _monitoring(model)
    hashes = list(_hashes(model))
    blanks = [(role, "_" * 24, "_" * 24, "_" * 12) for role in ("Prepared by", "Reviewed by", "Approved by")]
    claim = "This sheet records facts about a model. Whether the model may be used is for those who sign it to judge."
    yield Section("Sign-off", [claim, *hashes], [("Role", "Name", "Signature", "Date"), *blanks])


def _hashes(model: Model) -> Iterator[str]:
    yield f"Model SHA-256: {fingerprint(model)}"
    if model.policy:
        digest = hashlib.sha256(msgspec.json.encode(model.policy)).hexdigest()
        yield f"Policy SHA-256: {digest} (of its settings as the model holds them, not of a file)"
    data = model.provenance.data
    if data and data.file_sha256:
        yield f"Data SHA-256: {one_line(data.file_sha256)}"
    elif data:
        yield f"SHA-256 of the data's values as they were read, not of a file: {one_line(data.sha256)}"


def questions_section(model: Model, asked: CompetingQuestions, title: str) -> Section:
    """Return the section that shows the arithmetic of each question that competed at a node."""

    def group(part: Group | CompetingQuestions) -> str:
        by_class = f" ({'+'.join(f'{count:,.0f}' for count in part.totals)})" if model.classes else ""
        return f"{part.weight:,.6g}{by_class}"

    def arithmetic(question: Question) -> str:
        sides = (f"{side.weight:.6g}/{asked.weight:.6g} x {side.impurity:.4g}" for side in (question.yes, question.no))
        return f"{asked.impurity:.4g} - {' - '.join(sides)} = {question.gain:.4g}"

    size = f"The {group(asked)} rows at node {asked.node} have"
    if asked.weighted:
        size = f"The rows at node {asked.node}, with a weight of {group(asked)}, have"
    opening = f"{size} an impurity of {asked.impurity:.4g}, measured as {_IMPURITIES[asked.criterion]}."
    if model.classes:
        labels = words.listing([words.literal(label) for label in model.classes], "and")
        opening += f" In brackets are the counts of rows of class {labels}."
    if asked.weighted:
        opening += " Impurities and shares are weighted."
    paragraphs = [
        opening,
        "Below are the leading inputs, each with its best question. A question's gain is that impurity, less the "
        "impurity of each answer times that answer's share.",
    ]
    tree, node = model.only_tree, asked.node
    at = int(tree.feature[node])
    own = condition_in_words(model, at, anything(model.features[at]).split(tree, node)[0])
    if not (asked.questions and asked.questions[0].question == own):
        paragraphs.append(
            f"The tree itself asks whether {own}, which is not the top question. Weights, direction constraints, "
            "other rows, many categories, an edit or another library's way of growing trees can cause that."
        )
    rows = []
    for each in asked.questions:
        question = one_line(each.question) + (" [asked]" if each.question == own else "")
        rows.append((question, group(each.yes), group(each.no), arithmetic(each)))
    return Section(title, paragraphs, [("Question", "Yes", "No", "Gain"), *rows])


def _cutoffs(model: Model) -> Iterator[Section]:
    if model.positive is None or not model.is_single_tree or (table := cutoff_table(model)) is None:
        return
    label = words.literal(model.classes[model.positive])
    passed, stopped = ("Approved", "declined") if model.decisions else ("Rows below", "above")
    last_passed = int(np.sum(model.class_indices(model.node_scores[model.only_tree.leaves]) != model.positive))
    step, rows = math.ceil(len(table.rows) / _MOST_CUTOFFS), []
    for at, last_rule in enumerate(table.last_rule.tolist()):
        if at % step and last_rule != last_passed:
            continue
        rules = "R1" if last_rule == 1 else f"R1 to R{last_rule}"
        rate = words.percent(table.positives[at] / table.rows[at]) if table.rows[at] else "none"
        caught = words.percent(1 - table.positives[at] / table.positives[-1]) if table.positives[-1] else "none"
        marked = f"{rules} [the cut-off]" if last_rule == last_passed else rules
        rows.append((marked, f"{table.counted[at]:,}", words.percent(table.rows[at] / table.rows[-1]), rate, caught))
    sample = table.basis if sample_role(model) == "training" else sample_role(model)
    in_use = "is at the marked line" if last_passed else "has no rule below it"
    paragraphs = [
        f"On the {table.counted[-1]:,} {sample} rows, before any override or referral. Each line puts the cut-off "
        f"just above its rules. The model's cut-off, {_cutoff(model)}, {in_use}."
    ]
    if table.weighted:
        paragraphs.append("The shares and rates are weighted. The counts of rows are not.")
    if step > 1:
        paragraphs.append(f"The table shows {len(rows)} of the {len(table.rows):,} possible lines.")
    names = ("Rules", "Rows", passed, f"Rate of {label} among them", f"Share of {label} {stopped}")
    yield Section("Cut-off table", paragraphs, [names, *rows])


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
        f"of a batch. Against the {counts.rows[0]:,} {sample_role(model)} rows, chance alone exceeds the index "
        "below about one time in twenty, if the batch has several rows in each rule. The monitor command allows for "
        "size, and also watches missing values, new values and decision rates."
    )
    yield Section("Monitoring limits", [limits], [("Rows in the batch", "Index"), *rows])
