"""Words the section Steps, which leads from an ensemble's trees to its probability, decision, grade and points.

    5. Predict class 1 if the raw score is more than -0.847297860387 (probability 30%), and otherwise class 0.
    6. A row that meets a policy rule takes that rule's decision. Decide any other by its raw score.
        At most -0.847297860387 (probability 0% to 30%): "APPROVE"
        More than -0.847297860387 (probability 30% to 100%): "DECLINE", with the reasons of the next step

The verifier scores rows by all of these lines but the notes.
"""

from collections.abc import Iterator, Sequence

from tree2code.backends.sheet.listings import Entry, Listing
from tree2code.backends.sheet.scales import points_meaning, probability_at, probability_ranges
from tree2code.ir import Model
from tree2code.ir.decisions import LEAST_CONTRIBUTION, MAX_REASONS, ByScore
from tree2code.ir.policy import DecisionPolicy
from tree2code.ir.score_scales import Bands, Curve, Linear, Logistic
from tree2code.wording import words

_LINK_FORMULAS = {
    "identity": "the raw score",
    "sigmoid": "1 / (1 + exp(-{scale} * raw score))",
    "softmax": "exp({scale} * raw score), divided by the sum of that over all classes",
    "exp": "exp(raw score)",
    "signed_square": "raw score * abs(raw score)",
}
_LOOK_UP = "on the first line below that fits the raw score"


def steps_listing(model: Model) -> Listing:
    """Return the section. A regression has four steps, a classifier five, and a policy adds more."""
    steps = [Entry(f"{number}. {step.heading}", step.lines) for number, step in enumerate(_steps(model), 1)]
    return Listing("Steps", list(_notes(model)), steps, "steps")


def _notes(model: Model) -> Iterator[str]:
    yield "The numbers are exact. Follow the steps in 64-bit floating point."
    if model.positive is None:
        return
    label = words.literal(model.classes[model.positive])
    yield f"The raw score decides. A probability in brackets is the same edge for class {label}, to four digits."
    if model.n_scores > 1 and (model.curve or model.decisions):
        yield f"Where no class is named, the raw score is that for class {label}."
    if model.curve:
        yield "Step 4 is the calibration."
    if model.decisions and model.policy and model.policy.score:
        yield points_meaning(model.policy.score)


def _steps(model: Model) -> Iterator[Entry]:
    scores = "raw scores" if model.n_scores > 1 else "raw score"
    yield Entry(f"Start the {scores} at {words.amounts(model, model.base)}.")
    yield Entry(f"Take the {len(model.trees):,} trees in order. In each, add what the matching rule says.")
    yield Entry(f"Divide by {words.number(model.divisor)}.")
    yield _calibration_step(model, model.curve) if model.curve else _link_step(model)
    if model.classes:
        yield _prediction_step(model)
    decisions = model.decisions
    if not (model.policy and decisions and decisions.by_score):
        return
    yield _decision_step(model, decisions.by_score, model.policy.decision)
    yield _reasons_step(model, decisions.by_score, model.policy.decision)
    if grades := decisions.grades:
        names = [words.quoted(name) for name in grades.values]
        yield Entry("Grade every row by its raw score.", _band_lines(model, grades.edges, names))
    if decisions.points:
        yield _points_step(decisions.points)


def _link_step(model: Model) -> Entry:
    formula = _LINK_FORMULAS[model.link.name].format(scale=words.number(model.link.scale))
    if not model.classes:
        return Entry(f"The prediction is {formula}.")
    if model.n_scores == model.n_outputs:
        return Entry(f"Each class's probability is {formula}.")
    return Entry(_probability_sentence(model, 1, formula))


def _calibration_step(model: Model, curve: Curve) -> Entry:
    shape = curve.shape
    if not isinstance(shape, Logistic):
        lines = _look_up_lines(shape.edges, [words.number(value) for value in shape.values])
        return Entry(_probability_sentence(model, curve.class_index, _LOOK_UP), lines)
    shifted = f"raw score {'-' if shape.shift < 0 else '+'} {words.number(abs(shape.shift))}"
    formula = f"1 / (1 + exp({words.number(-shape.slope)} * ({shifted})))"
    return Entry(_probability_sentence(model, curve.class_index, formula))


def _probability_sentence(model: Model, class_index: int, formula: str) -> str:
    label, other = words.literal(model.classes[class_index]), words.literal(model.classes[1 - class_index])
    return f"The probability of class {label} is {formula}. Class {other} has the rest."


def _prediction_step(model: Model) -> Entry:
    cutoff = model.cutoff
    if cutoff is None:
        return Entry("Predict the class with the highest raw score, or the first of those that tie.")
    labels = [words.literal(label) for label in model.classes]
    score = "the raw score" if model.n_scores == 1 else f"the raw score for class {labels[cutoff.score]}"
    edge = words.number(cutoff.threshold)
    if model.can_decide and cutoff.score == model.deciding_score and model.link.name != "softmax":
        edge += f" (probability {probability_at(model, cutoff.threshold)})"
    above, otherwise = labels[cutoff.above], labels[1 - cutoff.above]
    return Entry(f"Predict class {above} if {score} is more than {edge}, and otherwise class {otherwise}.")


def _decision_step(model: Model, by_score: ByScore, policy: DecisionPolicy) -> Entry:
    outcomes = {
        "approve": words.quoted(policy.approve),
        "refer": f"{words.quoted(policy.refer)}, with the one reason {words.quoted(by_score.band_reason)}",
        "decline": f"{words.quoted(policy.decline)}, with the reasons of the next step",
    }
    sentence = "Decide every row by its raw score."
    if model.policy and model.policy.overrides:
        sentence = "A row that meets a policy rule takes that rule's decision. Decide any other by its raw score."
    verdicts = by_score.verdicts
    return Entry(sentence, _band_lines(model, verdicts.edges, [outcomes[verdict] for verdict in verdicts.values]))


def _reasons_step(model: Model, by_score: ByScore, policy: DecisionPolicy) -> Entry:
    direction = "raise" if model.risk_sign > 0 else "lower"
    refer, no_reason = words.quoted(policy.refer), words.quoted(by_score.no_reason)
    return Entry(
        f"The reasons are the wordings of up to {MAX_REASONS} factors: those that {direction} the raw score most, "
        f"each by more than {words.number(LEAST_CONTRIBUTION)}.",
        [
            f"Instead, decide {refer} if one of the wordings is a referral, with the first such as the one reason",
            f"Instead, decide {refer} with the one reason {no_reason} if there is no such factor",
        ],
    )


def _points_step(points: Linear | Bands[int]) -> Entry:
    if isinstance(points, Linear):
        term = f"{'-' if points.step > 0 else '+'} raw score / {words.number(abs(points.step))}"
        return Entry(f"The score in points is {words.number(points.intercept)} {term}, rounded down.")
    return Entry(f"The score in points is {_LOOK_UP}.", _look_up_lines(points.edges, list(map(str, points.values))))


def _band_lines(model: Model, edges: Sequence[float], values: Sequence[str]) -> list[str]:
    """Return a line for each band of raw scores, with both of its edges and their probabilities."""
    bounds = [words.number(edge) for edge in edges]
    ranges = [
        words.bounds(above, at_most).capitalize() or "Any"
        for above, at_most in zip([None, *bounds], [*bounds, None], strict=True)
    ]
    lines = zip(ranges, probability_ranges(model, edges), values, strict=True)
    return [f"{scores} (probability {probabilities}): {value}" for scores, probabilities, value in lines]


def _look_up_lines(edges: Sequence[float], values: Sequence[str]) -> list[str]:
    """Return the lines of a table that may be long, and so gives only the upper edge of each band."""
    ranges = [*(f"At most {words.number(edge)}" for edge in edges), "Any other" if edges else "Any"]
    return [f"{scores}: {value}" for scores, value in zip(ranges, values, strict=True)]
