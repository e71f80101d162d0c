"""Branch-only C99, written to be read:

if (x[MODEL_INPUT_DEBTINC] <= 44.2) {
    score[0] = 0.95; score[1] = 0.05; return 1; /* rule 1 */
} else if (...
"""

from collections.abc import Iterator
from functools import partial

from tree2code.backends.languages.branches import Line, branches
from tree2code.backends.languages.c_common import Names, condition_text
from tree2code.backends.options import Options
from tree2code.backends.rendering import render
from tree2code.ir import Model


def emit(model: Model, options: Options) -> str:
    return _source(Names(model, options), standalone=True)


def files(model: Model, options: Options) -> dict[str, str]:
    names = Names(model, options)
    return names.header() | {f"{options.name}.c": _source(names, standalone=False)}


def _source(names: Names, standalone: bool) -> str:
    trees = (tree_lines(names, at) for at in range(len(names.model.trees)))
    return render("languages/c.c.j2", trees=trees, block=8, **names.context(standalone))


def tree_lines(names: Names, at: int) -> Iterator[Line]:
    first = names.model.trees[at].first_score

    def leaf(values: list[float], rule: str) -> str:
        if not rule:
            return " ".join(f"score[{to}] += {value!r};" for to, value in enumerate(values, first)) + " return;"
        stores = " ".join(f"score[{to}] = {value!r};" for to, value in enumerate(values))
        return f"{stores} return {rule}; /* rule {rule} */"

    return branches(names.model, at, partial(condition_text, names), leaf)
