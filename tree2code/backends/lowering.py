"""Lowers a model into the `Program` that every backend prints. Whatever a model means is settled here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from tree2code.backends.formulas import Banded, Call, Formula, HighestScore, Operation, RawScore, Variable
from tree2code.backends.policy_lowering import lower_deciding, policy_lookups
from tree2code.backends.program import (
    ClassCutoff,
    Classes,
    Input,
    LinkFormulas,
    Program,
    ProgramTree,
    RuleTable,
    Spellings,
    TreeSum,
)
from tree2code.backends.rendering import summary
from tree2code.backends.split_tests import plain_comparison
from tree2code.ir import Feature, Link, Model
from tree2code.ir.decisions import CODE_COLUMNS
from tree2code.ir.links import LinkName
from tree2code.ir.outputs import is_contribution_column, output_names
from tree2code.ir.reading_rules import PADDING, category_keys, missing_keys
from tree2code.ir.score_scales import Bands, Curve
from tree2code.ir.values import category_text

_Key = TypeVar("_Key", str, float)

_PROGRAMS: WeakKeyDictionary[Model, dict[tuple[bool, ...], Program]] = WeakKeyDictionary()


def program_of(model: Model, outputs: Sequence[str] = ()) -> Program:
    """Return the model's program, which gives its usual outputs and any others that are named.

    It is lowered once, however many backends ask.
    """
    names = output_names(model, outputs)
    extras = (
        any(name in CODE_COLUMNS for name in names),
        "override_id" in names,
        any(map(is_contribution_column, names)),
    )
    programs = _PROGRAMS.setdefault(model, {})
    if extras not in programs:
        programs[extras] = _lower(model, *extras)
    return programs[extras]


def _lower(model: Model, with_codes: bool, with_override: bool, with_contributions: bool) -> Program:
    deciding = lower_deciding(model)
    return replace(
        scoring_program(model),
        lookups=tuple(policy_lookups(model, with_codes, with_override)),
        deciding=deciding,
        contributions=model.contribution_tables if with_contributions or deciding else None,
    )


def scoring_program(model: Model) -> Program:
    """Return the program that gives the model's raw scores, probabilities and classes, and does not decide."""
    shared_marks = _shared_missing_marks([model.features[index] for index in model.used_features])
    inputs = tuple(_input(index, feature, shared_marks) for index, feature in enumerate(model.features))
    return Program(
        summary=tuple(summary(model)),
        inputs=inputs,
        used_inputs=tuple(inputs[index] for index in model.used_features),
        padding=PADDING,
        missing_marks=shared_marks,
        n_scores=model.n_scores,
        rules=_rule_table(model) if model.is_single_tree else None,
        sum=None if model.is_single_tree else _tree_sum(model),
        link=_link_formulas(model),
        classes=_classes(model) if model.classes else None,
        deciding_score=RawScore(model.deciding_score) if model.has_deciding_score else None,
        lookups=(),
        deciding=None,
        contributions=None,
    )


def _input(index: int, feature: Feature, shared_marks: tuple[str, ...]) -> Input:
    return Input(
        index=index,
        name=feature.name,
        kind=feature.kind,
        categories=feature.categories,
        special_codes=feature.special_codes,
        trims=feature.reading.trims,
        exact=_spellings(feature.reading.exact),
        any_case=_spellings(feature.reading.any_case),
        numbers=_spellings(feature.reading.numbers),
        own_missing_marks=tuple(mark for mark in _missing_marks(feature) if mark not in shared_marks),
        float32_as_written=feature.float32_as_written,
        refuses_ambiguous_point=feature.point_may_group_thousands,
        missing_between=feature.missing_between,
        missing_values=feature.missing_values,
        rounding=feature.rounding,
    )


def _spellings(table: Mapping[_Key, float]) -> Spellings[_Key]:
    return Spellings(category_keys(table), tuple(missing_keys(table)))


def _missing_marks(feature: Feature) -> list[str]:
    """Return the texts that mean missing in a number, a code or a date."""
    if feature.kind == "category":
        return []
    return [*feature.reading.exact, *feature.reading.any_case]


def _shared_missing_marks(features: Sequence[Feature]) -> tuple[str, ...]:
    mark_lists = [_missing_marks(feature) for feature in features if feature.kind != "category"]
    if not mark_lists:
        return ()
    return tuple(mark for mark in mark_lists[0] if all(mark in marks for marks in mark_lists))


def _rule_table(model: Model) -> RuleTable:
    tree = model.only_tree
    leaves_by_rule = tree.leaves[np.argsort(model.rule_numbers[tree.leaves])]
    scores = model.node_scores[leaves_by_rule]
    rule_numbers = model.rule_numbers[:, None].astype(np.float64)
    wording = "{}" if model.classes else "{:.6g}"
    return RuleTable(
        tree=ProgramTree(replace(tree, value=rule_numbers, first_score=0), model.features),
        scores=scores,
        outputs=model.outputs(scores),
        class_indexes=model.class_indices(scores) if model.classes else None,
        predictions=tuple(map(wording.format, model.predictions(scores).tolist())),
    )


def _tree_sum(model: Model) -> TreeSum:
    return TreeSum(
        trees=tuple(ProgramTree(tree, model.features) for tree in model.trees),
        base=tuple(map(float, model.base)),
        divisor=None if model.divisor == 1 else float(model.divisor),
    )


def _link_formulas(model: Model) -> LinkFormulas:
    """Return the operations of `Model.outputs`, in the same order."""
    if model.curve:
        return _calibration_formulas(model, model.curve)
    link = model.link
    scores = [RawScore(index) for index in range(model.n_scores)]
    stages: list[dict[str, Formula]] = []
    outputs: list[Formula]
    if link.name == "softmax":
        highest = _scaled(link.scale, HighestScore())
        shifted = [Operation("-", (_scaled(link.scale, score), Variable("highest"))) for score in scores]
        powers: dict[str, Formula] = {f"power_{index}": Call("exp", term) for index, term in enumerate(shifted)}
        total = Operation("+", tuple(map(Variable, powers)))
        stages += [{"highest": highest}, powers, {"total": total}]
        outputs = [Operation("/", (Variable(name), Variable("total"))) for name in powers]
    else:
        outputs = [_linked(link, score) for score in scores]
    if model.n_scores < model.n_outputs:  # the one score is that of the second class
        stages.append({"second": outputs[0]})
        outputs = [Operation("-", (1.0, Variable("second"))), Variable("second")]
    return LinkFormulas(link.name, tuple(stages), tuple(outputs), link.uses_exp)


def _calibration_formulas(model: Model, curve: Curve) -> LinkFormulas:
    score = RawScore(curve.score)
    calibrated: Formula
    if isinstance(curve.shape, Bands):
        calibrated = Banded("probability", score, curve.shape)
    else:
        shift = curve.shape.shift
        shifted = Operation("+" if shift >= 0 else "-", (score, abs(shift)))
        calibrated = _sigmoid_of(Operation("*", (-curve.shape.slope, shifted)))
    outputs: list[Formula] = [Variable("calibrated"), Operation("-", (1.0, Variable("calibrated")))]
    if curve.class_index == 1:
        outputs.reverse()
    name: LinkName = "sigmoid" if model.uses_exp else "identity"
    return LinkFormulas(name, ({"calibrated": calibrated},), tuple(outputs), model.uses_exp)


def _sigmoid_of(negated_log_odds: Formula) -> Formula:
    return Operation("/", (1.0, Operation("+", (1.0, Call("exp", negated_log_odds)))))


def _linked(link: Link, score: RawScore) -> Formula:
    """Return the link of one score, for the links that take each score alone."""
    match link.name:
        case "sigmoid":
            return _sigmoid_of(_scaled(-link.scale, score))
        case "exp":
            return Call("exp", score)
        case "signed_square":
            return Operation("*", (score, Call("abs", score)))
        case _:
            return score


def _scaled(scale: float, score: RawScore | HighestScore) -> Formula:
    if scale == 1:
        return score
    if scale == -1:
        return Call("negate", score)
    return Operation("*", (float(scale), score))


def _classes(model: Model) -> Classes:
    cutoff = None
    if model.cutoff:
        operator, threshold = plain_comparison(">", float(model.cutoff.threshold))
        above = model.cutoff.above
        cutoff = ClassCutoff(RawScore(model.cutoff.score), operator, threshold, above, 1 - above)
    return Classes(model.classes, tuple(map(category_text, model.classes)), model.positive, cutoff)
