"""The HTML sheet's pictures: the tree, the validation curves, calibration and the decision regions."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from textwrap import wrap
from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.backends.charts import Axis, Box, Chart, Series, fill_colour, lay_out_chart, shorten
from tree2code.ir import LEAF, Floats, Model
from tree2code.ir.metadata import Candidate
from tree2code.ir.regions import regions
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words

_MOST_DRAWN_LEAVES = 64
_INDENT, _LINE, _WRAPPED_LINE, _CHARACTER, _TEXT_WIDTH = 18, 21, 14, 6.4, 680  # pixels
_MOST_BANDS = 12
_MOST_POINTS = 300


class Branch(NamedTuple):
    """One line of the diagram, joined by an elbow to the line of its parent."""

    x: int
    y: int
    bottom: int  # of its last line of text
    parent_bottom: int
    lines: list[str]
    rows: str
    result: str  # empty at a split
    fill: str


def _shades(model: Model) -> list[str]:
    """Each node's colour: by its probability or value, or by its class among many."""
    outputs, leaves = model.outputs(model.node_scores), model.only_tree.leaves
    if len(model.classes) > 2:
        return [f"hsl({at * 137.5 % 360:.0f},60%,84%)" for at in model.class_indices(model.node_scores).tolist()]
    values = np.nan_to_num(outputs[:, model.positive or 0])
    low, high = values[leaves].min(), values[leaves].max()
    middle = np.clip(model.probability_cutoff, low, high) if model.classes else low / 2 + high / 2
    return [fill_colour(share) for share in np.interp(values, [low, middle, high], [0, 0.5, 1]).tolist()]


def diagram(model: Model) -> list[Branch]:
    """An outline that grows down the page, so that it stays readable with many leaves. A large tree shows its top."""
    tree, fills, outputs = model.only_tree, _shades(model), model.outputs(model.node_scores)
    deepest = int(np.searchsorted(np.bincount(tree.depths).cumsum(), 2 * _MOST_DRAWN_LEAVES)) - 1
    deepest, below = min(deepest, 20), tree.sum_below(np.ones(len(tree), np.intp))
    parent_of = {int(child[node]): node for child in (tree.left, tree.right) for node in tree.splits.tolist()}
    predictions = model.predictions(model.node_scores).tolist()
    branches, bottoms, y = [], dict[int, int](), _LINE // 2
    for node, region in regions(model.features, tree):
        if (depth := int(tree.depths[node])) > deepest:
            continue
        text, result = "All rows", ""
        if node:
            at = int(tree.feature[parent_of[node]])
            text = condition_in_words(model, at, region[at])
        if tree.feature[node] == LEAF:
            said = (
                f"{outputs[node, model.positive]:.1%}"
                if model.positive is not None
                else f"{predictions[node]:.5g}"
                if not model.classes
                else str(predictions[node])
            )
            result = shorten(f"R{model.rule_numbers[node]}  {said}", 16)
        elif depth == deepest:
            result = f"{below[node]:,} rules"
        lines = wrap(text, int((_TEXT_WIDTH - depth * _INDENT) / _CHARACTER), max_lines=3, placeholder=" ...")
        rows = f"{tree.counts.rows[node]:,}" if tree.counts else ""
        fill = fills[node] if tree.feature[node] == LEAF else "#eee"
        bottoms[node] = y + _WRAPPED_LINE * (len(lines) - 1)
        branches.append(
            Branch(depth * _INDENT, y, bottoms[node], bottoms[parent_of.get(node, 0)], lines, rows, result, fill)
        )
        y = bottoms[node] + _LINE
    return branches


def charts(model: Model) -> Iterator[Chart]:
    yield from _curves(model)
    yield from _calibration(model)
    yield from _decision_regions(model)


def _curves(model: Model) -> Iterator[Chart]:
    if not (selection := model.provenance.selection):
        return
    chosen, by_depth, by_alpha = selection.chosen, selection.by_depth, selection.by_alpha[::-1]

    def curve(title: str, caption: str, x: Axis, points: Sequence[tuple[float, Candidate]], at: float) -> Chart:
        y = Axis.around(
            selection.measure.capitalize(),
            [loss for _, each in points for loss in (each.loss, each.training_loss)],
            "{:.3g}",
        )
        series = [
            Series("Training", [(place, each.training_loss) for place, each in points], "pale"),
            Series("Cross-validation", [(place, each.loss) for place, each in points], "main"),
            Series(
                "Chosen",
                [
                    min(
                        ((place, each.loss) for place, each in points),
                        key=lambda point: abs(point[0] - at),
                    )
                ],
                "mark",
                False,
            ),
        ]
        return lay_out_chart(title, caption, x, y, series)

    if len(depths := [each.max_depth for each in by_depth]) > 1:
        x = Axis.of_labels("Greatest depth", [str(depth or "none") for depth in depths])
        caption = "Before pruning. Where the curves part, a deeper tree is learning noise."
        yield curve(
            "Validation curve over depth",
            caption,
            x,
            list(enumerate(by_depth)),
            depths.index(chosen.max_depth),
        )
    if len(by_alpha) > 1:
        top = max(1, math.ceil(math.log2(by_alpha[-1].leaves)))
        x = Axis("Rules after pruning", 0, top, [(n, f"{2**n:,}") for n in range(0, top + 1, 1 + top // 9)])
        points = [(math.log2(each.leaves), each) for each in by_alpha]
        caption = "The smallest tree that is about as good as the best was chosen."
        yield curve("Validation curve over pruning", caption, x, points, math.log2(chosen.leaves))


def _calibration(model: Model) -> Iterator[Chart]:
    tree = model.only_tree
    counts = tree.counts
    basis: str = sample_role(model)
    if tree.holdout and basis == "training":
        counts, basis = tree.holdout, "holdout"
    if len(model.classes) > 2 or not counts or counts.totals is None or len(model.classes) == 1:
        return
    fewest = int(min(10, counts.rows[tree.leaves].max()))
    large = tree.leaves[counts.rows[tree.leaves] >= fewest]
    leaves = large[:_MOST_POINTS]
    predicted = model.outputs(model.node_scores)[leaves, model.positive or 0].tolist()
    observed = (counts.totals[leaves, model.positive or 0] / np.maximum(counts.rows[leaves], 1)).tolist()
    form = "{:.0%}" if model.classes else "{:.4g}"
    x, y = (Axis.around(title, [*predicted, *observed], form) for title in ("Predicted", "Observed"))
    series = [
        Series("Exact", [(x.low, x.low), (x.high, x.high)], "pale"),
        Series("A rule", list(zip(predicted, observed, strict=True)), "main", False),
    ]
    which = "Each rule" if len(leaves) == len(large) else f"{len(leaves)} of the {len(large):,} rules"
    caption = f"{which} with at least {words.count_of(fewest, f'{basis} row')}. Every row counts once."
    yield lay_out_chart("Calibration", caption, x, y, series)


def _bands(model: Model, at: int) -> tuple[Floats, Axis]:
    """A value in each stretch of an input that the tree treats alike, with missing first. Each is one unit wide."""
    feature, tree, title = model.features[at], model.only_tree, words.input_name(model, at)
    if feature.is_categorical:
        labels = ["missing", *map(str, feature.categories[:_MOST_BANDS])]
        return np.append(np.nan, feature.codes[:_MOST_BANDS]), Axis(
            title, 0, len(labels), [(n + 0.5, text) for n, text in enumerate(labels)]
        )
    cuts = tree.threshold[(tree.feature == at) & np.isfinite(tree.threshold)]
    cuts = np.unique(cuts)
    ticks = [
        (0.5, "missing"),
        *(
            (n + 2, f"{cut:.5g}" if feature.kind == "number" else words.value(model, at, cut))
            for n, cut in enumerate(cuts.tolist())
        ),
    ]
    return np.concatenate([[np.nan], cuts, [cuts[-1] + 1 + abs(cuts[-1]) / 8 if len(cuts) else 0]]), Axis(
        title, 0, len(cuts) + 2, ticks
    )


def _decision_regions(model: Model) -> Iterator[Chart]:
    shares = model.provenance.importances or {}
    tested = sorted(
        set(model.only_tree.feature.tolist()) - {LEAF},
        key=lambda at: (-shares.get(model.features[at].name, 0), at),
    )
    if len(tested) < 2 or model.evaluation.typical is None:
        return
    (xs, x), (ys, y) = (_bands(model, at) for at in tested[:2])
    if max(len(xs), len(ys)) > _MOST_BANDS + 2:
        return
    cells = list(product(range(len(xs)), range(len(ys))))
    rows = np.tile(np.array(model.evaluation.typical, np.float64), (len(cells), 1))
    rows[:, tested[:2]] = [(xs[across], ys[up]) for across, up in cells]
    fills, leaves = _shades(model), model.walker.leaves(rows).tolist()
    boxes = [
        Box(*cell, 1, 1, fills[leaf], f"R{model.rule_numbers[leaf]}") for cell, leaf in zip(cells, leaves, strict=True)
    ]
    caption = "The rules over two inputs, cut where the tree cuts them, not to scale. Others are at typical values."
    if any(len(model.features[at].categories) > _MOST_BANDS for at in tested[:2]):
        caption += f" Only the first {_MOST_BANDS} categories are shown."
    yield lay_out_chart("Decision regions", caption, x, y, boxes=boxes)
