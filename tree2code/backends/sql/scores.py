"""The steps from prepared inputs to answers: a single tree's rule, or an ensemble's sums and link."""

import math

import numpy as np

from tree2code.backends.rendering import comment
from tree2code.backends.sql.dialects import Dialect
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.steps import Column, Step
from tree2code.backends.sql.trees import TreeWriter, filled
from tree2code.ir import Model


def rule_step(model: Model, dialect: Dialect) -> Step:
    numbers, predictions = model.rule_numbers.tolist(), model.predictions(model.node_scores).tolist()

    def leaf_text(leaf: int) -> str:
        said = comment(predictions[leaf]) if model.classes else f"{predictions[leaf]:.6g}"
        return f"{numbers[leaf]}  -- rule {numbers[leaf]}: {said}"

    texts = {leaf: leaf_text(leaf) for leaf in model.only_tree.leaves.tolist()}
    lines = filled(TreeWriter(model, dialect).outline(model.only_tree), texts)
    return Step("rule", [Column(dialect.name("#rule"), lines)])


def rule_answers(model: Model, dialect: Dialect, names: Names) -> list[list[str]]:
    """For the prediction and each probability, a literal per rule, from rule 1 on."""
    leaves = model.only_tree.leaves
    raw = model.node_scores[leaves[np.argsort(model.rule_numbers[leaves])]]
    outputs = model.outputs(raw)
    if not model.classes:
        return [list(map(dialect.double, outputs[:, 0].tolist()))]
    labels = [dialect.label(label) for label in model.classes]
    shares = [list(map(dialect.double, outputs[:, at].tolist())) for at in names.probabilities.values()]
    return [[labels[at] for at in model.class_indices(raw).tolist()], *shares]


def raw_name(score: int, dialect: Dialect) -> str:
    return dialect.name(f"#raw {score}")


def tree_marker(tree: int, score: int) -> str:
    return f"tree {tree + 1}, score {score}"


def sum_steps(model: Model, dialect: Dialect) -> list[Step]:
    """Running sums: engines limit the length of one expression, and brackets would change the rounding."""
    writer = TreeWriter(model, dialect)
    terms: list[list[list[str]]] = [[] for _ in model.base]
    for at, tree in enumerate(model.trees):
        outline, leaves = writer.outline(tree), tree.leaves.tolist()
        for score, values in enumerate(tree.value.T.tolist(), tree.first_score):
            first, *rest = filled(outline, {leaf: dialect.double(values[leaf]) for leaf in leaves})
            terms[score].append([f"-- {tree_marker(at, score)}", f"+ {first}", *rest])

    longest = max(map(len, terms))
    per_step = max(dialect.terms_per_step, math.isqrt(longest))  # the chain of steps has a limit too
    sums = [dialect.double(float(base)) for base in model.base]
    steps: list[Step] = []
    for start in range(0, longest, per_step):
        columns = []
        for score, own in enumerate(terms):
            if lines := [line for term in own[start : start + per_step] for line in term]:
                name = dialect.name(f"#sum {score}.{len(steps) + 1}")
                columns.append(Column(name, [sums[score], *lines]))
                sums[score] = name
        steps.append(Step(f"sums_{len(steps) + 1}", columns))
    divided = "" if model.divisor == 1 else f" / {dialect.double(float(model.divisor))}"
    return [*steps, Step("raw", [Column(raw_name(at, dialect), [s + divided]) for at, s in enumerate(sums)])]


def link_steps(model: Model, dialect: Dialect, names: Names) -> list[Step]:
    """The last step has a column per number that the view returns."""
    raw = [raw_name(score, dialect) for score in range(model.n_scores)]
    scale = "" if model.link.scale == 1 else f"{dialect.double(float(model.link.scale))} * "
    steps = []
    match model.link.name:
        case "identity":
            linked = raw
        case "sigmoid":
            linked = [f"1 / (1 + exp(-({scale}{x})))" for x in raw]
        case "exp":
            linked = [f"exp({x})" for x in raw]
        case "signed_square":
            linked = [f"{x} * abs({x})" for x in raw]
        case "softmax":
            top, total = dialect.name("#top"), dialect.name("#total")
            terms = [dialect.name(f"#exp {score}") for score in range(len(raw))]
            powers = [Column(n, [f"exp({scale}{x} - {top})"]) for n, x in zip(terms, raw, strict=True)]
            steps = [
                Step("top", [Column(top, [scale + _greatest(raw, dialect)])]),
                Step("powers", powers),
                Step("total", [Column(total, [" + ".join(terms)])]),
            ]
            linked = [f"{term} / {total}" for term in terms]
    if model.n_scores < model.n_outputs:
        linked = [f"1 - {linked[0]}", linked[0]]
    wanted = names.probabilities or {"prediction": 0}
    return [*steps, Step("linked", [Column(dialect.name(f"#{n}"), [linked[at]]) for n, at in wanted.items()])]


def pick_class(model: Model, dialect: Dialect, answers: list[str]) -> str:
    """The answer that stands for the winning class. Raw scores decide, so no `exp` can flip it."""
    raw = [raw_name(score, dialect) for score in range(model.n_scores)]
    if cut := model.cutoff:
        test = f"{raw[cut.score]} > {dialect.double(float(cut.threshold))}"
        return f"CASE WHEN {test} THEN {answers[cut.above]} ELSE {answers[1 - cut.above]} END"
    arms = " ".join(f"WHEN {x} THEN {answer}" for x, answer in zip(raw, answers, strict=True))
    return f"CASE {_greatest(raw, dialect)} {arms} END"


def _greatest(values: list[str], dialect: Dialect) -> str:
    return f"{dialect.greatest}({', '.join(values)})" if len(values) > 1 else values[0]
