"""The SQL of an ensemble: the steps that sum the trees and apply the link, and the choice of a class."""

import math
from collections.abc import Callable, Sequence

from tree2code.backends.formulas import FormulaWriter
from tree2code.backends.program import Classes, LinkFormulas, Program, TreeSum
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.steps import QueryStep, StepColumn, around
from tree2code.backends.sql.trees import TreeWriter

Lines = list[str]


def raw_name(score_index: int, dialect: Dialect) -> str:
    """Return the name of a raw score's column."""
    return dialect.own_name("#", f"raw {score_index}")


def raw_names(program: Program, dialect: Dialect) -> list[str]:
    """Return the names of all the raw scores' columns."""
    return [raw_name(index, dialect) for index in range(program.n_scores)]


def tree_marker(tree_index: int, score_index: int) -> str:
    """Return the comment that stands above one term of a sum. The verifier finds the term by it."""
    return f"tree {tree_index + 1}, score {score_index}"


def sum_terms(tree_sum: TreeSum, dialect: Dialect, writer: TreeWriter, joiner: str = "+") -> list[list[Lines]]:
    """Return, for each raw score, the lines of each tree that adds to it."""
    terms: list[list[Lines]] = [[] for _ in tree_sum.base]
    for tree_index, tree in enumerate(tree_sum.trees):
        outline = writer.outline(tree)
        for score_index, values in enumerate(tree.nodes.value.T.tolist(), tree.nodes.first_score):
            first_line, *rest = outline.fill({leaf: dialect.double(values[leaf]) for leaf in outline.leaf_lines})
            terms[score_index].append([f"-- {tree_marker(tree_index, score_index)}", f"{joiner} {first_line}", *rest])
    return terms


def divide(total: str, tree_sum: TreeSum, dialect: Dialect) -> str:
    """Return SQL for a raw score, given SQL for the sum of its trees."""
    return f"{total} / {dialect.double(tree_sum.divisor)}" if tree_sum.divisor else total


def sum_steps(tree_sum: TreeSum, dialect: Dialect, writer: TreeWriter) -> list[QueryStep]:
    """Return the steps that end in the raw scores.

    They keep running sums, since engines limit the length of one expression and brackets would change the rounding.
    """
    fold = dialect.fold if len(tree_sum.trees) > dialect.max_terms else None
    terms = sum_terms(tree_sum, dialect, writer, "," if fold else "+")
    longest = max(map(len, terms))
    # The chain of steps has a limit too.
    terms_per_step = longest if dialect.fold else max(dialect.terms_per_step, math.isqrt(longest))
    totals = [dialect.double(base) for base in tree_sum.base]
    steps = []
    for number, start in enumerate(range(0, longest, terms_per_step), 1):
        columns = []
        for score_index, score_terms in enumerate(terms):
            added = [line for term in score_terms[start : start + terms_per_step] for line in term]
            if added:
                name = dialect.own_name("#", f"sum {score_index}.{number}")
                lines = [totals[score_index], *added]
                columns.append(StepColumn(name, around(fold, lines) if fold else lines))
                totals[score_index] = name
        steps.append(QueryStep(f"sums_{number}", columns, "Scoring: the sum of the trees." if number == 1 else ""))
    raw = [
        StepColumn(raw_name(index, dialect), [divide(total, tree_sum, dialect)]) for index, total in enumerate(totals)
    ]
    return [*steps, QueryStep("raw", raw)]


def link_steps(program: Program, dialect: Dialect, names: Names) -> list[QueryStep]:
    """Return the steps from the raw scores on. The last has a column for each number that the view returns."""
    link, raw = program.link, raw_names(program, dialect)
    wanted = names.probabilities.values() if program.classes else [0]
    steps = []
    if fits_one_expression(link):
        outputs = {index: inline_output(link, index, raw, dialect) for index in wanted}
    else:
        writer = _formula_writer(link, raw, dialect, lambda name: dialect.own_name("#", name))
        for number, stage in enumerate(link.stages, 1):
            columns = [StepColumn(writer.variable(name), [writer.write(formula)]) for name, formula in stage.items()]
            steps.append(QueryStep(f"link_{number}", columns))
        outputs = {index: writer.write(link.outputs[index]) for index in wanted}
    columns = [StepColumn(dialect.own_name("#", f"output {index}"), [text]) for index, text in outputs.items()]
    return [*steps, QueryStep("linked", columns)]


def fits_one_expression(link: LinkFormulas) -> bool:
    """Return whether each output can be written without a step for the link's variables."""
    return len(link.stages) <= 1


def inline_output(link: LinkFormulas, output_index: int, raw: Sequence[str], dialect: Dialect) -> str:
    """Return one output as an expression, with each variable's formula in the place of its name.

    `raw` has the SQL for each raw score.
    """
    writer: FormulaWriter = _formula_writer(link, raw, dialect, lambda name: writer.write(link.variables[name]))
    return writer.write(link.outputs[output_index])


def _formula_writer(
    link: LinkFormulas, raw: Sequence[str], dialect: Dialect, variable: Callable[[str], str]
) -> FormulaWriter:
    power = "{x}"
    if dialect.exp_raises:  # past 700, a probability is 0 or 1 to within 1e-300
        power = "least(greatest({x}, -700), 700)" if link.name == "sigmoid" else "greatest({x}, -700)"
    return FormulaWriter(
        number=lambda value: "1" if value == 1 else dialect.double(value),
        raw_score=raw.__getitem__,
        highest_score=_greatest(raw, dialect),
        functions={"exp": f"exp({power})", "abs": "abs({x})", "negate": "-({x})"},
        variable=variable,
    )


def pick_class(classes: Classes, answers: Sequence[str], raw: Sequence[str], dialect: Dialect) -> str:
    """Return SQL for the one of `answers` that stands for the winning class. `raw` has the SQL for each raw score."""
    cutoff = classes.cutoff
    if cutoff:
        threshold = "0" if cutoff.operator == ">=" and cutoff.threshold == 0 else dialect.double(cutoff.threshold)
        test = f"{raw[cutoff.score.index]} {cutoff.operator} {threshold}"
        return f"CASE WHEN {test} THEN {answers[cutoff.class_above]} ELSE {answers[cutoff.class_below]} END"
    if len(raw) == 2:
        return f"CASE WHEN {raw[1]} > {raw[0]} THEN {answers[1]} ELSE {answers[0]} END"
    arms = " ".join(f"WHEN {score} THEN {answer}" for score, answer in zip(raw, answers, strict=True))
    return f"CASE {_greatest(raw, dialect)} {arms} END"


def _greatest(values: Sequence[str], dialect: Dialect) -> str:
    return f"{dialect.greatest}({', '.join(values)})" if len(values) > 1 else values[0]
