"""Lays out the picture of a tree, as an outline that grows down the page and so stays readable with many leaves.

    All rows                               3,000
      Debt ratio is at most 43             2,400    R1  4.1%
      Debt ratio is more than 43             600
        Arrears is 0                         450    R2  28.0%
        Arrears is 1 or more                 150    R3  61.3%

A large tree shows only its top levels. templates/html/parts.html.j2 draws the outline as SVG.
"""

from textwrap import wrap
from typing import Any, NamedTuple

import numpy as np

from tree2code.backends.charts import shorten
from tree2code.backends.sheet.node_outputs import node_colours, shown_outputs
from tree2code.ir import LEAF, Model, Tree
from tree2code.ir.regions import regions
from tree2code.ir.tree import parent_nodes
from tree2code.wording.conditions import condition_in_words

_MAX_NODES = 128
_MAX_DEPTH = 20
_MAX_LINES_OF_TEXT = 3
_MAX_RESULT_LENGTH = 16
_SPLIT_COLOUR = "#eee"
# In pixels
_INDENT = 18
_NODE_SPACING = 21
_LINE_SPACING = 14  # of the lines of one node's text
_CHARACTER_WIDTH = 6.4
_TEXT_WIDTH = 680


class DiagramNode(NamedTuple):
    """One node of the outline, which a bent line joins to its parent. Positions are in pixels."""

    x: int
    y: int  # of its first line of text
    bottom: int  # of its last line of text
    parent_bottom: int
    lines: list[str]  # its condition, wrapped
    rows: str  # how many counted rows reach it
    result: str  # a leaf's rule and output, the number of rules that are left out below a split, or nothing
    fill: str


def diagram(model: Model) -> list[DiagramNode]:
    """Return the outline of a single tree, from top to bottom."""
    tree = model.only_tree
    colours = node_colours(model)
    output_texts = _output_texts(model)
    max_depth = _depth_to_draw(tree)
    leaves_below = tree.sum_below(np.ones(len(tree), np.intp))
    parents = parent_nodes(tree).tolist()

    drawn: dict[int, DiagramNode] = {}
    y = _NODE_SPACING // 2
    for node, region in regions(model.features, tree):
        depth = int(tree.depths[node])
        if depth > max_depth:
            continue
        text = "All rows"
        if node != 0:
            feature_index = int(tree.feature[parents[node]])
            text = condition_in_words(model, feature_index, region[feature_index])
        x = depth * _INDENT
        lines = wrap(text, int((_TEXT_WIDTH - x) / _CHARACTER_WIDTH), max_lines=_MAX_LINES_OF_TEXT, placeholder=" ...")
        bottom = y + _LINE_SPACING * (len(lines) - 1)

        is_leaf = tree.feature[node] == LEAF
        if is_leaf:
            result = shorten(f"R{model.rule_numbers[node]}  {output_texts[node]}", _MAX_RESULT_LENGTH)
        else:
            result = f"{leaves_below[node]:,} rules" if depth == max_depth else ""
        drawn[node] = DiagramNode(
            x=x,
            y=y,
            bottom=bottom,
            parent_bottom=bottom if node == 0 else drawn[parents[node]].bottom,
            lines=lines,
            rows=f"{tree.counts.rows[node]:,}" if tree.counts else "",
            result=result,
            fill=colours[node] if is_leaf else _SPLIT_COLOUR,
        )
        y = bottom + _NODE_SPACING
    return list(drawn.values())


def _depth_to_draw(tree: Tree) -> int:
    """Return the greatest depth down to which the tree has few enough nodes to draw."""
    nodes_down_to_depth = np.bincount(tree.depths).cumsum()
    return min(int(np.searchsorted(nodes_down_to_depth, _MAX_NODES)) - 1, _MAX_DEPTH)


def _output_texts(model: Model) -> list[str]:
    """Return each node's probability, value or class in brief."""
    if model.positive is not None:
        return [f"{probability:.1%}" for probability in shown_outputs(model).tolist()]
    predictions: list[Any] = model.predictions(model.node_scores).tolist()
    if model.classes:
        return [str(label) for label in predictions]
    return [f"{value:.5g}" for value in predictions]
