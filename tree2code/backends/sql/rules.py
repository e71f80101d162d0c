"""The outputs of a single tree. Each is a CASE of its own, without the splits that cannot change it."""

from collections.abc import Mapping

from tree2code.backends.lowering import program_of
from tree2code.backends.program import Lookup, ProgramTree, RuleTable
from tree2code.backends.simplifying import simplify
from tree2code.backends.sql.cases import NULL, Result, Value
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.steps import around
from tree2code.backends.sql.trees import TreeWriter
from tree2code.ir import Model
from tree2code.ir.document import model_id


class TreeOutputs:
    """Writes a single tree's outputs, each of which goes by the model's name for it."""

    def __init__(self, model: Model, rules: RuleTable, dialect: Dialect, writer: TreeWriter) -> None:
        self._model, self._rules, self._dialect, self._writer = model, rules, dialect, writer

    def by_tests(self, output: str) -> Value:
        """Return an output straight from the inputs. A number has its rule's in a comment."""
        model, tree = self._model, self._rules.tree
        if output == "model_id":
            return Result(self._dialect.text(model_id(model)))
        for lookup in program_of(model).lookups:
            if output in lookup.columns:
                return self._policy_text(lookup, output)
        answers, leaf_rules = self._answers(output), tree.leaf_numbers
        if output == "prediction" and model.classes:
            return self._simplified(tree, {leaf: Result(answers[rule - 1]) for leaf, rule in leaf_rules.items()})
        note = "" if output == "rule_id" else "rule {}"
        results = {leaf: Result(answers[rule - 1], note.format(rule)) for leaf, rule in leaf_rules.items()}
        return self._writer.write(tree, results)

    def by_number(self, output: str, rule: str, list_item: str) -> list[str]:
        """Return the lines that take the prediction or a probability from a list, given SQL for the rule's number."""
        *earlier, last = self._answers(output)
        items = [*(f"{answer}," for answer in earlier), last]
        return around(list_item, [f"{item}  -- rule {number}" for number, item in enumerate(items, 1)], x=rule)

    def _answers(self, output: str) -> list[str]:
        """Return an output's literal for each rule."""
        rules, dialect = self._rules, self._dialect
        if output == "rule_id":
            return [str(number) for number in range(1, len(rules.scores) + 1)]
        if output == "prediction" and rules.class_indexes is not None:
            labels = [dialect.label(label) for label in self._model.classes]
            return [labels[index] for index in rules.class_indexes.tolist()]
        numbers = rules.outputs[:, self._model.probability_columns.get(output, 0)]
        return [dialect.double(number) for number in numbers.tolist()]

    def _policy_text(self, lookup: Lookup, output: str) -> Value:
        texts = [row[lookup.columns.index(output)] for row in lookup.rows]
        results = [NULL if text is None else Result(self._dialect.text(str(text))) for text in texts]
        value = self._simplified(lookup.tree, {leaf: results[row] for leaf, row in lookup.tree.leaf_numbers.items()})
        return Result(f"CAST(NULL AS {self._dialect.types.text})") if value == NULL else value

    def _simplified(self, tree: ProgramTree, leaf_results: Mapping[int, Result]) -> Value:
        nodes, results = simplify(tree.features, tree.nodes, leaf_results)
        simple = ProgramTree(nodes, tree.features)
        return self._writer.write(simple, {leaf: results[position] for leaf, position in simple.leaf_numbers.items()})
