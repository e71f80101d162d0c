"""Lays out the picture of a tree, as an outline that grows down the page and so stays readable with many leaves.

    All rows                               3,000
    · Debt ratio is at most 43             2,400    R1  4.1%    APPROVE
    · Debt ratio is more than 43             600
    · · Arrears is 0                         450    R2  28.0%   APPROVE
    · · Arrears is 1 or more                 150    R3  61.3%   DECLINE

In HTML, each rule's number links to its card. The verifier follows the conditions to the rules' numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.decisions import decisions_in_brief
from tree2code.backends.sheet.node_outputs import node_colours, shown_outputs
from tree2code.ir import LEAF, Model, Tree
from tree2code.ir.regions import regions
from tree2code.ir.tree import parent_nodes
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words
from tree2code.wording.section import Section

_MOST_INDENTS = 16  # a deeper line gives its level as a number


class OutlineRow(NamedTuple):
    """One node of the outline."""

    indent: int
    condition: str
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


def tree_section(model: Model, most_nodes: int | None = None) -> TreeSection:
    """Return a single tree's outline: all of it, or as many levels as have at most `most_nodes`."""
    tree = model.only_tree
    outline = _outline(model, int(tree.depths.max()) if most_nodes is None else _depth_to_draw(tree, most_nodes))
    output = "Prediction" if model.positive is None else "Probability"
    columns = {
        "Condition": ["\N{MIDDLE DOT} " * row.indent + row.condition for row in outline],
        f"{sample_role(model).capitalize()} rows": [row.rows for row in outline],
        "Rule": [row.rule for row in outline],
        output: [row.output for row in outline],
        "Decision": [row.decision for row in outline],
    }
    table = list(zip(*([name, *cells] for name, cells in columns.items() if any(cells)), strict=True))
    paragraphs = []
    if any("," in row.decision for row in outline) and tree.counts:
        paragraphs.append("Where a rule's rows get several decisions in the end, the rows of each are counted.")
    return TreeSection("The tree", paragraphs, table, outline=outline)


def _outline(model: Model, max_depth: int) -> list[OutlineRow]:
    tree = model.only_tree
    colours = node_colours(model)
    outputs = _output_texts(model)
    leaves_below = tree.sum_below(np.ones(len(tree), np.intp))
    parents = parent_nodes(tree).tolist()

    outline = []
    for node, region in regions(model.features, tree):
        depth = int(tree.depths[node])
        if depth > max_depth:
            continue
        condition = "All rows"
        if node != 0:
            feature_index = int(tree.feature[parents[node]])
            condition = condition_in_words(model, feature_index, region[feature_index])
        if depth > _MOST_INDENTS:
            condition = f"(level {depth:,}) {condition}"
        row = OutlineRow(min(depth, _MOST_INDENTS), condition, f"{tree.counts.rows[node]:,}" if tree.counts else "")
        if tree.feature[node] == LEAF:
            decision = decisions_in_brief(model, node, region) if model.decisions else ""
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
