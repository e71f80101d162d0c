"""What follows from an ensemble's raw scores alone: the link or the calibration, the class, points and grades."""

from collections.abc import Callable, Sequence

from tree2code.backends.formulas import Banded, Formula, FormulaWriter
from tree2code.backends.program import Classes, LinkFormulas, Program
from tree2code.backends.sql.cases import Arm, Case, Result, Value, lines_of
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.lookups import by_band
from tree2code.backends.sql.steps import QueryStep, StepColumn, WorkingNames

SCALE_OUTPUTS = ("raw_score", "score", "grade")


def link_steps(
    link: LinkFormulas, raw: Sequence[str], dialect: Dialect, names: WorkingNames
) -> tuple[list[QueryStep], list[str]]:
    """Return the steps that the link needs after the raw scores, and SQL for each of its outputs."""
    if fits_one_expression(link):
        return [], [inline_output(link, index, raw, dialect) for index in range(len(link.outputs))]
    variables = {variable: names.new(f"model_{variable}") for variable in link.variables}
    writer = _formula_writer(link, raw, dialect, variables.__getitem__)
    steps = []
    for number, stage in enumerate(link.stages, 1):
        columns = [StepColumn(variables[variable], [writer.write(formula)]) for variable, formula in stage.items()]
        steps.append(QueryStep(names.new(f"link_{number}"), columns, f"Step {number} of the {link.name}."))
    return steps, [writer.write(output) for output in link.outputs]


def fits_one_expression(link: LinkFormulas) -> bool:
    """Return whether each output can be written without a step for the link's variables."""
    return len(link.stages) <= 1


def inline_output(link: LinkFormulas, output_index: int, raw: Sequence[str], dialect: Dialect) -> str:
    """Return one output as an expression, with each variable's formula in the place of its name.

    `raw` has the SQL for each raw score.
    """
    writer: FormulaWriter = _formula_writer(link, raw, dialect, lambda name: writer.write(link.variables[name]))
    return writer.write(link.outputs[output_index])


def scale_output(program: Program, output: str, raw: Sequence[str], dialect: Dialect) -> Value:
    """Return an ensemble's `raw_score`, `score` or `grade`. `raw` has the SQL for each raw score."""
    assert program.deciding_score
    score = raw[program.deciding_score.index]
    if output == "raw_score":
        return Result(score)
    formula = scale_formula(program, output)
    if isinstance(formula, Banded):
        return by_band(score, formula.bands, dialect)
    points = _formula_writer(program.link, raw, dialect, str).write(formula)
    return Result(f"CAST({points} AS {dialect.types.integer})")


def scale_formula(program: Program, output: str) -> Formula:
    """Return the formula of an ensemble's `score` or `grade`."""
    assert program.deciding
    formula = program.deciding.points if output == "score" else program.deciding.grade
    assert formula is not None
    return formula


def _formula_writer(
    link: LinkFormulas, raw: Sequence[str], dialect: Dialect, variable: Callable[[str], str]
) -> FormulaWriter:
    power = "{x}"
    if dialect.exp_raises:  # past 700, a probability is 0 or 1 to within 1e-300
        power = "least(greatest({x}, -700), 700)" if link.name == "sigmoid" else "greatest({x}, -700)"
    return FormulaWriter(
        number=lambda value: "1" if value == 1 else dialect.double(value),
        raw_score=raw.__getitem__,
        highest_score=greatest(raw, dialect),
        functions={"exp": f"exp({power})", "abs": "abs({x})", "negate": "-({x})", "floor": "floor({x})"},
        variable=variable,
        banded=lambda banded: "\n".join(lines_of(by_band(raw[banded.score.index], banded.bands, dialect))),
    )


def pick_class(classes: Classes, answers: Sequence[str], raw: Sequence[str], dialect: Dialect) -> Value:
    """Return the one of `answers` that stands for the winning class. `raw` has the SQL for each raw score."""
    results = list(map(Result, answers))
    cutoff = classes.cutoff
    if cutoff:
        test = f"{raw[cutoff.score.index]} {cutoff.operator} {dialect.compared(cutoff.threshold)}"
        return Case([Arm(test, results[cutoff.class_above])], results[cutoff.class_below])
    if len(raw) == 2:
        return Case([Arm(f"{raw[1]} > {raw[0]}", results[1])], results[0])
    *arms, last = map(Arm, raw, results)
    return Case(arms, last.then, greatest(raw, dialect)) if arms else last.then


def greatest(values: Sequence[str], dialect: Dialect) -> str:
    """Return the highest of some values, none of which is NULL."""
    most = dialect.limits.function_arguments
    if most and len(values) > most:
        values = [greatest(values[start : start + most], dialect) for start in range(0, len(values), most)]
    return f"{dialect.greatest}({', '.join(values)})" if len(values) > 1 else values[0]
