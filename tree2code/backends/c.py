"""Branch-only C99, written to be read:

if (x[MODEL_INPUT_DEBTINC] <= 44.2) {
    score[0] = 0.95; score[1] = 0.05; return 1; /* rule 1 */
} else if (...
"""

from collections.abc import Iterator
from functools import partial

from tree2code.backends.branches import Line, branches, comparison_for, listed_for
from tree2code.backends.c_common import Names
from tree2code.backends.options import Options
from tree2code.backends.rendering import render
from tree2code.ir import Model
from tree2code.ir.regions import Condition, Interval

_TERMS_PER_LINE = 4


def emit(model: Model, options: Options) -> str:
    return _source(Names(model, options), standalone=True)


def files(model: Model, options: Options) -> dict[str, str]:
    names = Names(model, options)
    return names.header() | {f"{options.name}.c": _source(names, standalone=False)}


def _source(names: Names, standalone: bool) -> str:
    trees = (tree_lines(names, at) for at in range(len(names.model.trees)))
    return render("c.c.j2", trees=trees, block=8, **names.context(standalone))


def tree_lines(names: Names, at: int) -> Iterator[Line]:
    first = names.model.trees[at].first_score

    def leaf(values: list[float], rule: str) -> str:
        if not rule:
            return (
                " ".join(f"score[{to}] += {value!r};" for to, value in enumerate(values, first)) + " return;"
            )
        stores = " ".join(f"score[{to}] = {value!r};" for to, value in enumerate(values))
        return f"{stores} return {rule}; /* rule {rule} */"

    return branches(names.model, at, partial(_test, names), leaf)


def _test(names: Names, at: int, condition: Condition) -> str:
    source = names.inputs[at]
    x = source.value
    is_missing = f"{names.macro}_IS_MISSING({x})"
    if isinstance(condition, Interval):
        if not (comparison := comparison_for(condition)):
            return is_missing if condition.missing else f"!{is_missing}"
        test = f"{x} {comparison[0]} {names.number(comparison[1])}"
        return f"!({test}) /* or missing */" if condition.missing else test
    positions, with_missing = listed_for(condition, source.feature)
    if condition.unseen:
        terms = [f"{x} != {source.codes[position]}" for position in positions]
        return _joined(terms + [f"!{is_missing}"] * with_missing, "&&") or "1"
    terms = [f"{x} == {source.codes[position]}" for position in positions]
    return _joined(terms + [is_missing] * with_missing, "||") or "0"


def _joined(terms: list[str], operator: str) -> str:
    step = _TERMS_PER_LINE if sum(map(len, terms[:_TERMS_PER_LINE])) < 100 else 1
    lines = (f" {operator} ".join(terms[start : start + step]) for start in range(0, len(terms), step))
    return f"\n{operator} ".join(lines)
