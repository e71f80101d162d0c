"""Plain Python, with no dependency:

if debtinc <= 44.2:
    return 1, (0.95, 0.05)  # rule 1
elif job in {"Office", None}:
    ...
"""

import builtins
import keyword
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from tree2code.backends.languages.branches import Line, branches, comparison_for, listed_for
from tree2code.backends.options import Options
from tree2code.backends.rendering import identifiers, in_lines, render, summary
from tree2code.ir import Feature, Model
from tree2code.ir.reading_rules import PADDING, gaps_in, known_in
from tree2code.ir.regions import Condition, Interval

_RESERVED = (*keyword.kwlist, *dir(builtins), "row", "math", "leaf")


@dataclass(frozen=True)
class _Input:
    feature: Feature
    variable: str


def emit(model: Model, options: Options) -> str:
    words = identifiers((model.features[at].name for at in model.used_features), _RESERVED)
    inputs = {
        at: _Input(model.features[at], f"_{word}" if word[0].isdigit() else word)
        for at, word in zip(model.used_features, words, strict=True)
    }

    def leaf(values: list[float], rule: str) -> str:
        if rule:
            return f"return {rule}, {tuple(values)!r}  # rule {rule}"
        return f"return {', '.join(map(repr, values))}"

    def outcome(values: list[float], _rule: str) -> str:
        assert model.decisions
        return f"return {tuple(model.decisions.outcomes[int(values[0])])!r}"

    def trees() -> Iterator[tuple[str, Iterator[Line]]]:
        for at, tree in enumerate(model.trees):
            tested = sorted(set(tree.feature[tree.splits].tolist()))
            yield (
                ", ".join(inputs[f].variable for f in tested),
                branches(model, at, partial(_test, inputs), leaf),
            )

    return render(
        "languages/python.py.j2",
        model=model,
        name=options.name,
        summary=summary(model),
        inputs=list(inputs.values()),
        kinds={each.feature.kind for each in inputs.values()},
        padding=PADDING,
        **_shared_reading([each.feature for each in inputs.values()]),
        trees=list(trees()),
        policy_lines=model.decider and branches(model.decider, 0, partial(_test, inputs), outcome),
        literal=literal,
        wrapped=_wrapped,
        gaps_in=gaps_in,
        known_in=known_in,
    )


def _shared_reading(features: list[Feature]) -> dict[str, Any]:
    """What the functions that read numbers and dates need to know, since they serve every such input."""
    marks = {
        feature.name: [*gaps_in(feature.reading.exact), *gaps_in(feature.reading.any_case)]
        for feature in features
        if feature.kind != "category"
    }
    usual = [mark for mark in next(iter(marks.values()), []) if all(mark in own for own in marks.values())]
    numbers = [feature for feature in features if feature.kind in ("number", "code")]
    return {
        "usual_marks": usual,
        "own_marks": {name: tuple(mark for mark in own if mark not in usual) for name, own in marks.items()},
        "numbers": [feature.name for feature in numbers],
        "as_written": [feature.name for feature in numbers if feature.float32_as_written],
        "with_thousands": [feature.name for feature in numbers if feature.point_may_group_thousands],
    }


def _wrapped(values: Iterable[object], indent: int) -> str:
    """The values as literals, several to a line."""
    return in_lines([f"{literal(value)}," for value in values], indent)


def files(model: Model, options: Options) -> dict[str, str]:
    return {f"{options.name}.py": emit(model, options)}


def literal(value: object) -> str:
    if isinstance(value, float) and math.isinf(value):
        return f'float("{value}")'
    return repr(value)


def _test(inputs: dict[int, _Input], at: int, condition: Condition) -> str:
    """A missing number is NaN by now, and a missing category is None."""
    x, feature = inputs[at].variable, inputs[at].feature
    if isinstance(condition, Interval):
        if not (comparison := comparison_for(condition)):
            return f"_is_missing({x})" if condition.missing else f"not _is_missing({x})"
        return f"{'not ' * condition.missing}{x} {comparison[0]} {literal(comparison[1])}"
    positions, with_missing = listed_for(condition, feature)
    members = [repr(feature.categories[position]) for position in positions] + ["None"] * with_missing
    return f"{x} {'not in' if condition.unseen else 'in'} {{{', '.join(members)}}}"
