"""Decisions and reasons as a rule sheet words them: overrides first, then the rule and its provisos."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints
from tree2code.ir.policy import DECISION_COLUMNS
from tree2code.verification.sheet_reader.lines import TEXT, Lines, read_name
from tree2code.verification.sheet_reader.rule_index import RuleIndex


@dataclass
class SheetRuling:
    answers: list[str]  # the decision, then the reasons
    # What must hold; the reason that it rewords, from 1, or None; and the new words
    provisos: list[tuple[RuleIndex, int | None, list[str]]] = field(default_factory=list)


def take_ruling(lines: Lines, decision: str, condition: Callable[[str], RuleIndex]) -> SheetRuling:
    ruled = SheetRuling([read_name(decision)])
    while len(ruled.answers) < len(DECISION_COLUMNS) and (
        reason := lines.take_if(rf"    Reason {len(ruled.answers)}: ({TEXT})(?: \(.+ points\))?")
    ):
        ruled.answers.append(read_name(reason[1]))
    form = rf"    Instead, (?:decide ({TEXT}) with the one reason|reason ([1-4]) is) ({TEXT}) if (.+)"
    while proviso := lines.take_if(form):
        texts = [read_name(each) for each in (proviso[1], proviso[3]) if each]
        if proviso[1] and any(reason is not None for _, reason, _ in ruled.provisos):
            raise lines.fault("should come before the lines that reword a reason")
        ruled.provisos.append((condition(proviso[4]), int(proviso[2]) if proviso[2] else None, texts))
    return ruled


def decide(
    overrides: list[tuple[RuleIndex, SheetRuling]],
    rulings: Mapping[int, SheetRuling],
    rules: Ints,
    values: Mapping[str, Floats],
) -> dict[str, NDArray[Any]]:
    """What comes first on the sheet wins, so it is written last."""
    table = np.full((len(rules), len(DECISION_COLUMNS)), None, object)

    def answer(rows: Ints, answers: list[str]) -> None:
        table[rows] = [*answers, *[None] * (len(DECISION_COLUMNS) - len(answers))]

    def meeting(rows: Ints, index: RuleIndex) -> Ints:
        return np.asarray(rows[index.find({name: values[name][rows] for name in index.inputs}, len(rows)) >= 0])

    def apply(rows: Ints, ruled: SheetRuling) -> None:
        answer(rows, ruled.answers)
        for index, reason, texts in reversed(ruled.provisos):
            if reason is None:
                answer(meeting(rows, index), texts)
            else:
                table[meeting(rows, index), reason] = texts[0]

    for rule in np.unique(rules).tolist():
        if ruled := rulings.get(rule):
            apply(np.flatnonzero(rules == rule), ruled)
    for index, ruled in reversed(overrides):
        apply(meeting(np.arange(len(rules)), index), ruled)
    return dict(zip(DECISION_COLUMNS, table.T, strict=True))
