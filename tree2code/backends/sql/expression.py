"""One output as a single expression, to paste into a query."""

from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.inputs import read_inputs
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.scores import (
    divided,
    linked,
    own_tree,
    pick_class,
    sum_terms,
    unfused,
)
from tree2code.backends.sql.trees import TreeWriter
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model


def expression(model: Model, dialect: Dialect, names: Names, output: int) -> str:
    """`output` is a position in `names.outputs`."""
    inputs = read_inputs(model, dialect, names, in_place=True)
    writer = TreeWriter(model, dialect, inputs.operands)
    if model.is_single_tree:
        value = "\n".join(own_tree(model, dialect, names, writer, output))
    else:
        value = _of_ensemble(model, dialect, writer, output)
    value = "\n".join(unfused(model, dialect, [value]))
    if not inputs.guards:
        return value
    # The error is numeric, so it stands in the test, whatever the type of the value.
    arms = "".join(f"  WHEN NOT ({fit}) THEN {error}\n" for fit, error in inputs.guards)
    arms = f"  WHEN {inputs.all_fit} THEN 0\n{arms}" if inputs.all_fit else arms
    return f"CASE WHEN CASE\n{arms}  ELSE 0\nEND = 0 THEN\n{value}\nEND"


def _of_ensemble(model: Model, dialect: Dialect, writer: TreeWriter, output: int) -> str:
    terms = sum_terms(model, dialect, writer)
    if (longest := max(map(len, terms))) > dialect.max_terms or model.n_outputs > 2:
        cause = f"{longest:,} trees" if longest > dialect.max_terms else "an ensemble of more than two classes"
        raise Tree2CodeError(f"One {dialect.title} expression cannot hold {cause}. Use --form view or select.")
    raw = [
        divided(
            model,
            dialect,
            "\n".join([f"({dialect.double(float(base))}", *(x for term in own for x in term), ")"]),
        )
        for base, own in zip(model.base, terms, strict=True)
    ]
    if model.classes and output == 0:
        return pick_class(model, dialect, [dialect.label(label) for label in model.classes], raw)
    if model.link.name == "softmax":
        raise Tree2CodeError("One expression cannot hold a softmax. Use --form view or select.")
    wanted = model.positive or 0
    if model.n_scores < model.n_outputs:
        return ("" if wanted else "1 - ") + linked(model, dialect, f"({raw[0]})")
    return linked(model, dialect, f"({raw[wanted]})")
