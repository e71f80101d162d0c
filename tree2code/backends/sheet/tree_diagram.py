"""Lays out the picture of a tree, as an outline that grows down the page and so stays readable with many leaves.

    Line  Condition                   If not  Rows   Rule  Probability  Decision
    1     All rows                            3,000
    2     · Debt ratio is at most 43  3       2,400  R1    4.1%         "APPROVE"
    3     · Debt ratio is over 43             600
    4     · · Arrears is 0            5       450    R2    28.0%        "APPROVE"
    5     · · Arrears is 1 or more            150    R3    61.3%        "DECLINE", but 12 rows get "REFER"

In HTML, the numbers of lines and rules are links. The verifier follows the lines as a reader would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.decisions import decision_with_exceptions
from tree2code.backends.sheet.node_outputs import node_colours, shown_outputs
from tree2code.ir import LEAF, Model, Tree
from tree2code.ir.regions import is_empty, regions
from tree2code.ir.tree import parent_nodes
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words
from tree2code.wording.section import Section

_MOST_INDENTS = 16


class OutlineRow(NamedTuple):
    """One node of the outline."""

    indent: int
    condition: str
    if_not: str  # the line of the other branch, if that is still to come
    rows: str  # how many counted rows reach it
    # These are a leaf's. At a split whose branches are not drawn, `output` is their number of rules.
    rule: str = ""
    output: str = ""
    decision: str = ""
    colour: str = ""


@dataclass(frozen=True)
class TreeSection(Section):
    """A section whose table is an outline, which HTML draws with lines and links."""

    outline: Sequence[OutlineRow] = ()
    rows_title: str = ""


def tree_section(model: Model, most_nodes: int | None = None) -> TreeSection:
    """Return a single tree's outline: all of it, or as many levels as have at most `most_nodes`."""
    tree = model.only_tree
    outline = _outline(model, int(tree.depths.max()) if most_nodes is None else _depth_to_draw(tree, most_nodes))
    output = "Prediction" if model.positive is None else "Probability"
    rows_title = f"{sample_role(model).capitalize()} rows"
    columns = {
        "Line": [str(number) for number in range(1, len(outline) + 1)],
        "Condition": ["\N{MIDDLE DOT} " * row.indent + row.condition for row in outline],
        "If not": [row.if_not and f"line {row.if_not}" for row in outline],
        rows_title: [row.rows for row in outline],
        "Rule": [row.rule for row in outline],
        output: [row.output for row in outline],
        "Decision": [row.decision for row in outline],
    }
    table = list(zip(*([name, *cells] for name, cells in columns.items() if any(cells)), strict=True))
    return TreeSection("The tree", table=table, outline=outline, rows_title=rows_title)


def _outline(model: Model, max_depth: int) -> list[OutlineRow]:
    tree = model.only_tree
    colours = node_colours(model)
    outputs = _output_texts(model)
    leaves_below = tree.sum_below(np.ones(len(tree), np.intp))
    parents = parent_nodes(tree).tolist()

    outline: list[OutlineRow] = []
    first_branches: dict[int, int] = {}  # by split, the position of its first branch
    for node, region in regions(model.features, tree):
        depth = int(tree.depths[node])
        if depth > max_depth:
            continue
        condition = "All rows"
        if node != 0:
            feature_index = int(tree.feature[parents[node]])
            condition = condition_in_words(model, feature_index, region[feature_index])
        if node != 0 and (first := first_branches.setdefault(parents[node], len(outline))) < len(outline):
            outline[first] = outline[first]._replace(if_not=str(len(outline) + 1))
        rows = f"{tree.counts.rows[node]:,}" if tree.counts else ""
        row = OutlineRow(min(depth, _MOST_INDENTS), condition, "", rows)
        if tree.feature[node] == LEAF:
            decision = decision_with_exceptions(model, node, region) if model.decisions and not is_empty(region) else ""
            rule = f"R{model.rule_numbers[node]}"
            row = row._replace(rule=rule, output=outputs[node], decision=decision, colour=colours[node])
        elif depth == max_depth:
            row = row._replace(output=f"{leaves_below[node]:,} rules")
        outline.append(row)
    return outline


def _depth_to_draw(tree: Tree, most_nodes: int) -> int:
    """Return the greatest depth down to which the tree has few enough nodes to draw."""
    nodes_down_to_depth = np.bincount(tree.depths).cumsum()
    return int(np.searchsorted(nodes_down_to_depth, most_nodes)) - 1


def _output_texts(model: Model) -> list[str]:
    """Return each node's probability, value or class in brief."""
    if model.positive is not None:
        return list(map(words.percent, shown_outputs(model).tolist()))
    predictions = model.predictions(model.node_scores).tolist()
    return list(map(words.literal if model.classes else words.rounded, predictions))
