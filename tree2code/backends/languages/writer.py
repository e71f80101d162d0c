"""Prints the parts of a program in one language: its trees, bands and tables. Templates lay them out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tree2code.backends.formulas import Banded
from tree2code.backends.languages.expressions import ExpressionWriter
from tree2code.backends.program import Answer, Deciding, Input, Lookup, ProgramTree, RuleTable
from tree2code.backends.rendering import comment, number_rows, render
from tree2code.ir.decisions import LEAST_CONTRIBUTION, MAX_REASONS, WORDING_KINDS

# Compilers recurse on each else-if. As every arm returns, a long chain can start afresh instead.
_LONGEST_CHAIN = 50
_MOST_EDGES_IN_A_CHAIN = 12  # more are kept in a table, and searched


class BandFunction(NamedTuple):
    """A function that gives the value of the band in which its argument, `score`, lies."""

    what: str  # the `name` of the formula that calls it
    kind: str  # of its values: "double", "integer", "text" or "verdict"
    edges: list[str]  # literals, as the values are
    values: list[str]
    chain: str | None  # its body as if/else, where it has few bands


class ContributionTable(NamedTuple):
    """What the leaves of one tree contribute."""

    inputs: list[Input]
    rows: list[str]  # for each leaf by number, a literal for each of those inputs, with a separator between


class SourceWriter(ExpressionWriter):
    """Writes one program in one language. `name` is that of the files, and starts the public symbols."""

    # The constants by which reasons are chosen
    max_reasons = MAX_REASONS
    least_contribution = LEAST_CONTRIBUTION
    wording_kinds = WORDING_KINDS

    def files(self, **context: Any) -> dict[str, str]:
        """Return the text of each of the language's files, by name."""
        templates = self._language.files
        return {self.phrase(name): self._render(template, False, context) for name, template in templates.items()}

    def standalone(self, **context: Any) -> str:
        """Return one source that needs no other file."""
        *_, template = self._language.files.values()
        return self._render(template, True, context)

    def _render(self, template: str, standalone: bool, context: Mapping[str, Any]) -> str:
        names = {"name": self._name, "NAME": self._name.upper()}
        return render(template, program=self._program, write=self, standalone=standalone, **names, **context)

    # Tables

    def leaf_values(self, tree_index: int) -> list[str]:
        """Return what each leaf of an ensemble's tree adds, by number: a literal, or else a sequence of several."""
        nodes = self._program.score_trees[tree_index].nodes
        values = nodes.value[self._program.leaves_by_number(tree_index)]
        if nodes.width == 1:
            return list(map(repr, values[:, 0].tolist()))
        return [self._language.sequence(list(map(repr, row))) for row in values.tolist()]

    def contribution_tables(self, separator: str = ", ") -> list[ContributionTable]:
        """Return the table of each tree."""
        program = self._program
        assert program.contributions
        tables = []
        for tree_index, (indexes, values) in enumerate(program.contributions.trees):
            rows = number_rows(values[program.leaves_by_number(tree_index)], separator)
            tables.append(ContributionTable([program.inputs[index] for index in indexes], rows))
        return tables

    # Bands

    def band_functions(self) -> list[BandFunction]:
        """Return the functions that the program's formulas call."""
        return [self._band_function(banded) for banded in self._program.bands]

    def verdict(self, verdict: str) -> str:
        """Return what stands for "approve", "refer" or "decline"."""
        return self.phrase(self._language.verdict, verdict=verdict, VERDICT=verdict.upper())

    def _band_function(self, banded: Banded) -> BandFunction:
        kind = {"probability": "double", "points": "integer", "grade": "text", "verdict": "verdict"}[banded.name]
        spell = self.verdict if kind == "verdict" else self.literal
        edges = [self.number(edge) for edge in banded.bands.edges]
        values = [spell(value) for value in banded.bands.values]
        chain = self._band_chain(edges, values) if len(edges) <= _MOST_EDGES_IN_A_CHAIN else None
        return BandFunction(banded.name, kind, edges, values, chain)

    def _band_chain(self, edges: list[str], values: list[str]) -> str:
        language = self._language
        lines: list[str] = []
        for edge, value in zip(edges, values, strict=False):
            line = language.else_if_line if lines else language.if_line
            lines += [line.format(test=f"score <= {edge}"), language.indent + self._return(value)]
        if edges and language.end_line:
            lines.append(language.end_line)
        lines.append(self._return(values[-1]))
        return "\n".join(language.indent + line for line in lines)

    # Trees. Each method returns the body of a function, in which every leaf returns.

    def rule_tree(self, rules: RuleTable) -> str:
        """Return statements that give the row's rule number."""
        statements = {}
        for leaf, number in rules.tree.leaf_numbers.items():
            note = f"rule {number} predicts {rules.predictions[number - 1]}"
            statements[leaf] = self._return(number) + self._comment(note)
        return self._branches(rules.tree, statements)

    def leaf_tree(self, tree_index: int) -> str:
        """Return statements that give the number of the row's leaf, in a tree of an ensemble."""
        tree = self._program.score_trees[tree_index]
        leaves = self._program.leaves_by_number(tree_index)
        leaf_values = zip(leaves.tolist(), tree.nodes.value[leaves].tolist(), strict=True)
        statement = self._return("{}") + self._comment("adds " + ", ".join(["{:.4g}"] * tree.nodes.width))
        statements = {leaf: statement.format(number, *values) for number, (leaf, values) in enumerate(leaf_values, 1)}
        return self._branches(tree, statements)

    def answer_tree(self, lookup: Lookup) -> str:
        """Return statements that give the row's answer."""
        statements = [self._return(self._answer(lookup, answer)) for answer in lookup.answers]
        return self._by_position(lookup.tree, statements)

    def position_tree(self, lookup: Lookup) -> str:
        """Return statements that give the position of the row's answer, for answers that are kept in a table."""
        statements = [self._return(position) + self._comment(note) for position, note in enumerate(lookup.notes)]
        return self._by_position(lookup.tree, statements)

    def override_tree(self, deciding: Deciding) -> str:
        """Return statements that give the position of the row's outcome in `override_outcomes`."""
        statements = []
        for position, outcome in enumerate(deciding.override_outcomes):
            note = f"override {outcome.override}: {outcome.decision}" if outcome else "no override"
            statements.append(self._return(position) + self._comment(note))
        return self._by_position(deciding.overrides, statements)

    def wording_tree(self, deciding: Deciding, input_index: int) -> str:
        """Return statements that give the position in `wordings` of what is said of an input's value."""
        wordings = enumerate(deciding.wordings)
        statements = [self._return(position) + self._comment(wording.text) for position, wording in wordings]
        return self._by_position(deciding.wording_trees[input_index], statements)

    def _answer(self, lookup: Lookup, answer: Answer) -> str:
        if answer is None and lookup.kind == "integer":
            return self._language.no_integer or self._language.null
        return self.literal(answer)

    def _by_position(self, tree: ProgramTree, statements: Sequence[str]) -> str:
        return self._branches(tree, {leaf: statements[position] for leaf, position in tree.leaf_numbers.items()})

    def _return(self, value: object) -> str:
        return self._language.return_line.format(value=value)

    def _comment(self, text: str) -> str:
        return self._language.comment.format(text=comment(text))

    def _branches(self, tree: ProgramTree, leaf_statements: Mapping[int, str]) -> str:
        return "\n".join(self._lines(tree, leaf_statements))

    def _lines(self, tree: ProgramTree, leaf_statements: Mapping[int, str]) -> Iterator[str]:
        language = self._language
        for kind, depth, node, test, arm in tree.steps():
            indent = language.indent * (depth + 1)
            if kind == "leaf":
                yield indent + leaf_statements[node]
            elif kind == "else":
                yield indent + language.else_line
            elif test is not None:
                starts_chain = arm % _LONGEST_CHAIN == 0
                if starts_chain and arm and language.end_line:
                    yield indent + language.end_line
                line = language.if_line if starts_chain else language.else_if_line
                yield indent + self._test_line(line, test, indent)
            elif language.end_line:
                yield indent + language.end_line
