"""One tree as a CASE expression."""

from collections.abc import Iterable, Mapping

from tree2code.backends.ladder import ladder
from tree2code.backends.sql.conditions import ConditionWriter, Known
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.inputs import Operand
from tree2code.ir import LEAF, Model, Tree

_MOST_LEVELS_FOR_SPEED = 8  # leaving a nested CASE costs each of its rows a jump or a copy

Outline = list[tuple[str, int]]  # each line, and the leaf whose value ends it (or LEAF for none)


class TreeWriter:
    def __init__(self, model: Model, dialect: Dialect, operands: Mapping[int, Operand], in_join: bool = False) -> None:
        self._features, self._conditions = model.features, ConditionWriter(model, dialect, operands)
        # Inputs that are read in place nest too. A refusal needs room only where a join has used up the rest.
        room = [2 * in_join if each.refusal else 4 * each.in_place for each in operands.values()]
        self._deepest = dialect.max_case_nesting - 1 - max(room, default=0)

    def outline(self, tree: Tree, settled: Iterable[int] = ()) -> Outline:
        """Below the deepest CASE that the engine allows, an arm joins its path's tests with AND."""
        deepest, known = self._deepest, _known_at_splits(tree)
        lines: Outline = []
        path: list[str] = []  # the tests passed since the deepest CASE; "" for an ELSE
        for step in ladder(self._features, tree, settled, min(deepest + 1, _MOST_LEVELS_FOR_SPEED)):
            level = min(step.depth, deepest)
            indent = "    " * level
            if step.kind == "leaf":
                if step.depth > deepest:
                    tests = [test for test in path[: step.depth - deepest] if test]
                    joined = " AND ".join(f"({test})" if len(tests) > 1 else test for test in tests)
                    lines.append((indent + (f"  WHEN {joined} THEN " if tests else "  ELSE "), step.node))
                else:
                    lines.append((lines.pop()[0] + " " if lines else "", step.node))
                continue
            if step.kind in ("if", "end") and step.depth <= deepest:
                lines.append((indent + ("CASE" if step.kind == "if" else "END"), LEAF))
            if step.kind != "end":
                test, new_line = "", f"\n{indent}          "
                if step.condition:
                    test = self._conditions.write(step.feature, step.condition, known[step.node], new_line)
                if step.depth < deepest:
                    lines.append((indent + (f"  WHEN {test} THEN" if test else "  ELSE"), LEAF))
                else:
                    path[step.depth - deepest :] = [test]
        return lines


def _known_at_splits(tree: Tree) -> dict[int, Known]:
    """What the way to each split has shown of the input that it tests."""
    inputs, missing_left = tree.feature.tolist(), tree.missing_left.tolist()
    left, right = tree.left.tolist(), tree.right.tolist()
    known: dict[int, Known] = {}
    pending = [(0, 0, 0)]  # a node, and a bit for each input that was tested, and that is present
    while pending:
        node, tested, present = pending.pop()
        if inputs[node] != LEAF:
            bit = 1 << inputs[node]
            known[node] = "present" if present & bit else "tested" if tested & bit else "nothing"
            gaps, values = (left[node], right[node]) if missing_left[node] else (right[node], left[node])
            pending += [(gaps, tested | bit, present), (values, tested | bit, present | bit)]
    return known


def filled(outline: Outline, leaf_text: Mapping[int, str]) -> list[str]:
    return [line if leaf == LEAF else line + leaf_text[leaf] for line, leaf in outline]
