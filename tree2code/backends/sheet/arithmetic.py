"""Words the sum that leads from the average to a rule's output, so that a reader can redo it.

    Arithmetic: 15.0% on average + 24.7 for Debt ratio - 6.3 for Arrears - 0.6 for Job = 32.8%

The terms are Shapley values. Those that raise the output, of inputs that the rule tests, are the rule's reasons.
"""

import math

from tree2code.analysis.shapley import factor_of_input
from tree2code.backends.sheet.node_outputs import shown_outputs
from tree2code.ir import Model
from tree2code.ir.decisions import MAX_REASONS
from tree2code.ir.metadata import Factor
from tree2code.policy.grounds import input_means_by_leaf
from tree2code.policy.reasons import factors_of
from tree2code.wording import words

_MOST_OTHER_TERMS = 4


def factor_name(model: Model, factor: Factor) -> str:
    """Return the name of a factor's input, or those of its group's."""
    return " with ".join(words.input_name(model, model.input_positions[name]) for name in factor.inputs)


class Arithmetic:
    """Words the sums of one tree's rules."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._outputs = shown_outputs(model)
        self._input_means = input_means_by_leaf(model)
        self._factor_numbers = factor_of_input(model)

    def line(self, leaf: int) -> str | None:
        """Return a rule's line, or None if the model does not record the average. The printed terms add up exactly."""
        model = self._model
        average = model.grounds.reference_mean
        if average is None:
            return None
        output = float(self._outputs[leaf])
        terms = self._terms(leaf)
        # Every term is a whole number of steps: tenths of a point, or the fourth digit of the largest amount.
        largest = max(abs(amount) for amount in [average, output, *(amount for _, amount in terms)]) or 1.0
        step = 0.001 if model.classes else 10.0 ** (math.floor(math.log10(largest)) - 3)
        start, end = round(average / step), round(output / step)
        steps = [(name, round(amount / step)) for name, amount in terms]
        steps.append(("the rest", end - start - sum(count for _, count in steps)))

        def text(count: int) -> str:
            return f"{count / 10:.1f}" if model.classes else words.rounded(count * step)

        unit = "%" if model.classes else ""
        added = "".join(f" {'+' if count > 0 else '-'} {text(abs(count))} for {name}" for name, count in steps if count)
        return f"Arithmetic: {text(start)}{unit} on average{added} = {text(end)}{unit}"

    def _terms(self, leaf: int) -> list[tuple[str, float]]:
        """Return the name and the amount of the rule's factors, and then of the other inputs that move it most."""
        model = self._model
        factors = factors_of(model, leaf)[:MAX_REASONS]
        listed = {self._factor_numbers[model.input_positions[factor.inputs[0]]] for factor in factors}
        means = self._input_means.get(leaf, {})
        others = [index for index in means if self._factor_numbers[index] not in listed]
        others.sort(key=lambda index: -abs(means[index]))
        return [
            *((factor_name(model, factor), factor.points) for factor in factors),
            *((words.input_name(model, index), means[index]) for index in others[:_MOST_OTHER_TERMS]),
        ]
