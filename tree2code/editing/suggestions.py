"""Lists the best splits of a node, each as `--split` takes it."""

from msgspec import Struct

from tree2code.editing.draft import Draft
from tree2code.editing.edits import check_node
from tree2code.editing.leaf_values import LeafValuer
from tree2code.editing.questions import Question, banned_inputs, lists_left_side, write_question
from tree2code.editing.regrowing import prepare_to_grow
from tree2code.editing.table import CountedTable
from tree2code.ir import Model, Tree
from tree2code.ir.regions import anything
from tree2code.reports.explanations.splits import grow_stump, stump_gain
from tree2code.training.regrowing import growth_settings_of
from tree2code.wording.conditions import condition_in_words

_MAX_SUGGESTIONS = 12


class Side(Struct, frozen=True):
    """The rows that give one answer to a question. Every row counts once."""

    rows: int
    rates: list[float]  # the share of each class, or the mean


class Suggestion(Struct, frozen=True):
    """An input's best split of a node. The names of the fields are keys that `--json` prints."""

    input: str
    split: str  # what follows `--split NODE=`
    question: str
    gain: float
    yes: Side
    no: Side
    breaks: str | None  # an input whose direction the split would break, so that it would be refused


def suggest_splits(model: Model, table: CountedTable, node: int) -> list[Suggestion]:
    """Return the leading inputs' best splits of a node's development rows, the largest gain first."""
    check_node(model.only_tree, node)
    grower, data = prepare_to_grow(model, table.development)
    rows = Draft(model).rows_at(node, data)
    if not len(rows):
        return []
    settings = growth_settings_of(grower)
    banned = banned_inputs(model)
    stumps = {
        index: grow_stump(data, rows, index, settings) for index in range(len(data.features)) if index not in banned
    }
    gains = {index: stump_gain(stump) for index, stump in stumps.items() if len(stump.tree) > 1}

    valuer = LeafValuer(model, table)
    suggestions = []
    for index in sorted(gains, key=lambda index: -gains[index])[:_MAX_SUGGESTIONS]:
        feature, stump = data.features[index], stumps[index].tree
        left, right = anything(feature).split(stump, 0)
        draft = Draft(model)
        draft.split(node, Question(index, left))
        reversals = valuer.try_draft(draft, replaced={node}).reversals
        yes, no = _side(stump, stump.left[0]), _side(stump, stump.right[0])
        is_left_listed = lists_left_side(left)  # the question is worded to match what is written
        suggestion = Suggestion(
            input=feature.name,
            split=write_question(grower, data, rows, Question(index, left), node),
            question=condition_in_words(model, index, left if is_left_listed else right),
            gain=gains[index],
            yes=yes if is_left_listed else no,
            no=no if is_left_listed else yes,
            breaks=model.features[reversals[0].feature_index].name if reversals else None,
        )
        suggestions.append(suggestion)
    return suggestions


def _side(stump: Tree, node: int) -> Side:
    assert stump.counts and stump.counts.totals is not None
    n_rows = int(stump.counts.rows[node])
    return Side(n_rows, (stump.counts.totals[node] / n_rows).tolist())
