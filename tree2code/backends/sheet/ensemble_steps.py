"""Words the numbered steps that turn the rules of an ensemble's trees into its prediction."""

from collections.abc import Iterator

from tree2code.ir import Model
from tree2code.wording import words

_LINK_FORMULAS = {
    "identity": "the score",
    "sigmoid": "1 / (1 + exp(-{scale} * score))",
    "softmax": "exp({scale} * score), divided by the sum of that over all classes",
    "exp": "exp(score)",
    "signed_square": "score * abs(score)",
}


def ensemble_steps(model: Model) -> Iterator[str]:
    """Yield the four steps of a regression, or the five of a classifier, without their numbers."""
    scores = "scores" if model.n_scores > 1 else "score"
    yield f"Start the {scores} at {words.amounts(model, model.base)}."
    yield f"Take the {len(model.trees):,} trees in order. In each, add what the matching rule says."
    yield f"Divide by {words.number(model.divisor)}."
    yield _link_step(model)
    if model.classes:
        yield _prediction_step(model)


def _link_step(model: Model) -> str:
    formula = _LINK_FORMULAS[model.link.name].format(scale=words.number(model.link.scale))
    if not model.classes:
        return f"The prediction is {formula}."
    if model.n_scores == model.n_outputs:
        return f"Each class's probability is {formula}."
    first, second = map(words.literal, model.classes)
    return f"The probability of class {second} is {formula}. Class {first} has the rest."


def _prediction_step(model: Model) -> str:
    cutoff = model.cutoff
    if cutoff is None:
        return "Predict the class with the highest score, or the first of those that tie."
    labels = [words.literal(label) for label in model.classes]
    score = "the score" if model.n_scores == 1 else f"the score for class {labels[cutoff.score]}"
    return (
        f"Predict class {labels[cutoff.above]} if {score} is more than {words.number(cutoff.threshold)}, "
        f"and otherwise class {labels[1 - cutoff.above]}."
    )
