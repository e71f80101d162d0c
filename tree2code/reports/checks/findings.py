"""What the checks share: the order of the levels, and how a finding names rows, rules, inputs and figures.

A finding's fact is printed on page one of the rule sheet, for a reader of no code. Its first sentence stands alone, in
about 200 characters at most. Options, keys of the policy and long lists belong in the remedy.
"""

from collections.abc import Sequence

import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.analysis.directions import ELDERLY_AGE
from tree2code.analysis.sample import Sample
from tree2code.ir import Bools, Ints, Model
from tree2code.ir.metadata import Finding, Severity
from tree2code.ir.policy import label_of, special_codes_of
from tree2code.wording import words

LEVELS: tuple[Severity, ...] = ("failure", "warning", "note")  # worst first
_MAX_RULES_LISTED = 10


def with_remedy(level: Severity, check: str, fact: str, remedy: str | None) -> Finding:
    """Return a finding whose message is the fact, and then the remedy if there is one."""
    return Finding(level, check, f"{fact} {remedy}" if remedy else fact, remedy)


def list_rules(model: Model, leaves: Sequence[int] | Ints) -> str:
    """Return the rules of these leaves in words, as in "R1, R4 and R7". A long list ends with how many more."""
    numbers = sorted(model.rule_numbers[leaves].tolist())
    names = [f"R{number}" for number in numbers[:_MAX_RULES_LISTED]]
    if len(numbers) > _MAX_RULES_LISTED:
        names.append(f"{len(numbers) - _MAX_RULES_LISTED:,} more")
    return words.listing(names, "and")


def kind_of_rows(model: Model, rows: Sample) -> str:
    """Return what some rows are to the model, as the words that go before "rows": "training", say, or "holdout"."""
    role = sample_role(model)
    if rows.out_of_sample.all() and role != "sample":  # a sample may hold training rows, so it is not called unseen
        return "holdout" if rows.is_own_table else "unseen"
    # Among the training rows in another order, the holdout is there but is not marked.
    has_holdout = rows.out_of_sample.any() or (not rows.is_own_table and model.evaluation.holdout is not None)
    return "training and holdout" if role == "training" and has_holdout else role


def count_of_rows(model: Model, rows: Sample) -> str:
    """Return how many rows there are, and which: "4,000 training and holdout rows"."""
    return words.count_of(len(rows.encoded), f"{kind_of_rows(model, rows)} row")


def rows_tried(model: Model, rows: Sample, drawn_from: Sample) -> str:
    """Return the rows that a check ran on: "the 200 holdout rows", or "50 rows drawn at random from" those."""
    whole = f"the {count_of_rows(model, drawn_from)}"
    if len(rows.encoded) == len(drawn_from.encoded):
        return whole
    return f"{words.count_of(len(rows.encoded), 'row')} drawn at random from {whole}"


def share_of_rows(model: Model, rows: Sample, is_counted: Bools, drawn_from: Sample | None = None) -> str:
    """Return a count with its base and its share: "50 of the 200 holdout rows (25.0%)"."""
    share = words.percent(float(np.average(is_counted, weights=rows.weights)))
    by_weight = "" if rows.weights is None else " by weight"
    return f"{is_counted.sum():,} of {rows_tried(model, rows, drawn_from or rows)} ({share}{by_weight})"


def output_text(model: Model, output: float) -> str:
    """Return a probability as a percentage, and a regression's prediction as an amount."""
    return words.rounded_percent(output) if model.classes else words.rounded(output)


def describe_move(model: Model, feature_index: int, amounts: Sequence[str], outputs: Sequence[str], sign: int) -> str:
    """Return how the output can move against `sign`, which is 1 for up, between two amounts that are already worded."""
    output = "probability" if model.classes else "prediction"
    return (
        f"{words.input_name(model, feature_index)} rises from {amounts[0]} to {amounts[1]}, "
        f"the {output} can {'fall' if sign > 0 else 'rise'} from {outputs[0]} to {outputs[1]}"
    )


def direction_fact(move: str, sign: int, is_declared: bool) -> str:
    """Return the sentence for a move of `describe_move` that breaks the policy's direction, or else the data's."""
    source = "the policy says that it should" if is_declared else "in the data as a whole it tends to"
    return f"As {move}, though {source} {'rise' if sign > 0 else 'fall'}."


def age_fact(move: str) -> str:
    """Return the sentence for a move of `describe_move` that counts against the elderly."""
    return f"An age of {ELDERLY_AGE} or more counts against an applicant: as {move}."


def input_and_column(model: Model, column: str) -> str:
    """Return an input's label, with its column's name if that differs, since a remedy needs the column."""
    label = label_of(model.policy, model.features[model.input_positions[column]])
    return words.name(column) if label == column else f"{words.name(label)} (the column {words.name(column)})"


def four_digits(model: Model, feature_index: int, encoded: float) -> float:
    """Return an amount rounded to four significant digits. A category, a date or a special code stays as it is."""
    feature = model.features[feature_index]
    if feature.kind != "number" or encoded in special_codes_of(model.policy, feature):
        return encoded
    return float(f"{encoded:.4g}")
