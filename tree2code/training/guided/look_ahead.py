"""Chooses each split by the whole tree that it leads to.

A tree is *finished* greedily: split whichever leaf gains most, until the budget is spent. The search starts from
that tree and goes through its splits in the order in which they were made. For each, it tries the node's other
candidates, finishes the tree after each of them, and keeps whichever whole tree scores best:

    splits so far    candidate          finished greedily       score
    debt > 40        arrears > 0        ... 14 more splits      0.8012
    debt > 40        arrears > 2        ... 14 more splits      0.8047    kept
    debt > 40        job in {Sales}     ... 14 more splits      0.7985

So a split can win by what it makes possible below it. A second pass cuts off each branch in turn, leaves the rest of
the tree as it is, and tries to spend the freed rules better: on another split of that node, or on another leaf.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

import numpy as np

from tree2code.training.guided.goals import Goal
from tree2code.training.guided.monotone import keeps_directions
from tree2code.training.guided.nodes import Candidate, Node, NodeMaker

_MAX_SPLITS_TO_REVISIT = 40  # later splits are of small nodes, and change little
_OTHER_LEAVES_TO_TRY = 8
# A rival must beat the score by this share of it. Otherwise the greedy split stays, which is easier to explain.
_WORTHWHILE = 1e-4
_MAX_ROWS_TO_REMEMBER = 30_000

Step = tuple[Node, Candidate]  # a node, and the split that it takes


class Draft(NamedTuple):
    """A tree, as the steps that make it, and the leaves that they end in."""

    steps: list[Step]
    leaves: dict[Node, None]  # a set that keeps its order


class LookAhead:
    """Searches the trees that hang from one root."""

    def __init__(self, maker: NodeMaker, goal: Goal, directions: Sequence[int] | None) -> None:
        self._maker = maker
        self._goal = goal
        self._directions = directions

    def best_tree(self, max_leaves: int) -> Draft:
        """Return the best tree found that has at most this many leaves."""
        settled = self._draft_of([])
        best = self._finish(settled, max_leaves)
        while len(settled.steps) < min(len(best.steps), _MAX_SPLITS_TO_REVISIT):
            node, _ = best.steps[len(settled.steps)]
            best = self._best_after(settled, self._steps_at(node), best, max_leaves)
            settled = self._draft_of(best.steps[: len(settled.steps) + 1])

        for node, _ in settled.steps[1:]:
            if node not in dict(best.steps):  # it went with an earlier branch
                continue
            rest = self._without_branch(best, node)
            other_leaves = [leaf for leaf in rest.leaves if leaf is not node]
            steps = self._steps_at(node)
            if keeps_directions(self._directions, [node], other_leaves):  # so it may stay a leaf
                elsewhere = [(leaf, leaf.best) for leaf in other_leaves if leaf.best]
                steps += sorted(elsewhere, key=lambda step: -step[1].gain)[:_OTHER_LEAVES_TO_TRY]
            best = self._best_after(rest, steps, best, max_leaves)
        return best

    def _best_after(self, start: Draft, steps: list[Step], best: Draft, max_leaves: int) -> Draft:
        """Finish the tree after each of these next steps. Return the best of those trees, or else the best so far."""
        best_score = self._score(best)
        for node, candidate in steps:
            if self._is_allowed(start, node, candidate):
                rival = self._finish(start, max_leaves, first_step=(node, candidate))
                score = self._score(rival)
                if score > best_score + _WORTHWHILE * abs(best_score):
                    best, best_score = rival, score
            _forget_unused_splits(node, best)
        return best

    def _steps_at(self, node: Node) -> list[Step]:
        return [(node, candidate) for candidate in self._maker.candidates(node)]

    def _finish(self, draft: Draft, max_leaves: int, first_step: Step | None = None) -> Draft:
        """Split the leaf that gains most until the budget is spent. A refused cut gives way to its node's next best."""
        draft = Draft(draft.steps.copy(), draft.leaves.copy())
        if first_step:
            self._take_step(draft, *first_step)
        queue = [(-leaf.best.gain, leaf.number, 0, leaf) for leaf in draft.leaves if leaf.best]
        heapify(queue)
        while queue and len(draft.leaves) < max_leaves:
            _, _, rank, node = heappop(queue)
            candidate = self._maker.candidates(node)[rank] if rank else node.best
            assert candidate
            if self._is_allowed(draft, node, candidate):
                for child in self._take_step(draft, node, candidate):
                    if child.best:
                        heappush(queue, (-child.best.gain, child.number, 0, child))
            elif rank + 1 < len(self._maker.candidates(node)):
                heappush(queue, (-self._maker.candidates(node)[rank + 1].gain, node.number, rank + 1, node))
        return draft

    def _draft_of(self, steps: list[Step]) -> Draft:
        """Return the tree that these steps make. A step is skipped if the earlier ones have not made its node."""
        draft = Draft([], {self._maker.root: None})
        for node, candidate in steps:
            if node in draft.leaves:
                self._take_step(draft, node, candidate)
        return draft

    def _without_branch(self, draft: Draft, top: Node) -> Draft:
        return self._draft_of([step for step in draft.steps if step[0] is not top])

    def _take_step(self, draft: Draft, node: Node, candidate: Candidate) -> tuple[Node, Node]:
        """Split one of the draft's leaves, in place, and return its children."""
        split = self._maker.split(node, candidate)
        draft.steps.append((node, candidate))
        del draft.leaves[node]
        draft.leaves[split.left] = draft.leaves[split.right] = None
        return split.left, split.right

    def _is_allowed(self, draft: Draft, node: Node, candidate: Candidate) -> bool:
        """Return whether the split would break no direction."""
        split = self._maker.split(node, candidate)
        other_leaves = [leaf for leaf in draft.leaves if leaf is not node]
        return keeps_directions(self._directions, [split.left, split.right], other_leaves)

    def _score(self, draft: Draft) -> float:
        summaries = np.array([leaf.summary for leaf in draft.leaves]).T
        rates, estimates = np.split(summaries[1:], 2)
        return self._goal.tree_score(summaries[0], rates, estimates)


def _forget_unused_splits(node: Node, best: Draft) -> None:
    """Drop the branches that a large node did not take, to bound memory. A small node keeps them for later tries."""
    if len(node.rows) > _MAX_ROWS_TO_REMEMBER:
        taken = dict(best.steps).get(node)
        node.splits = {candidate: split for candidate, split in node.splits.items() if candidate == taken}
