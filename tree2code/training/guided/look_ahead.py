"""Chooses each split by the whole tree that it leads to.

A tree is *finished* greedily: split whichever leaf gains most, until the budget is spent. The search starts from
that tree and goes through its splits in the order in which they were made. For each, it tries the node's other
candidates, finishes the tree after each of them, and keeps whichever whole tree scores best:

    splits so far    candidate          finished greedily       score
    debt > 40        arrears > 0        ... 14 more splits      0.8012
    debt > 40        arrears > 2        ... 14 more splits      0.8047    kept
    debt > 40        job in {Sales}     ... 14 more splits      0.7985

So a split can win by what it makes possible below it, and the rules go to whichever branch has most use for them.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

import numpy as np

from tree2code.training.guided.goals import Goal
from tree2code.training.guided.monotone import keeps_directions
from tree2code.training.guided.nodes import Candidate, Node, NodeMaker

_MAX_SPLITS_TO_REVISIT = 40  # later splits are of small nodes, and change little
_NEGLIGIBLE = 1e-12  # relative to the score
# Another budget may want the splits that a node did not take, but those of a larger node would fill the memory.
_MAX_ROWS_TO_REMEMBER = 30_000


class Draft(NamedTuple):
    """A tree, as the steps that make it, and the leaves that they end in."""

    steps: list[tuple[Node, Candidate]]
    leaves: dict[Node, None]  # a set that keeps its order


class LookAhead:
    """Searches the trees that hang from one root."""

    def __init__(self, maker: NodeMaker, goal: Goal, directions: Sequence[int] | None) -> None:
        self._maker = maker
        self._goal = goal
        self._directions = directions

    def best_tree(self, max_leaves: int) -> Draft:
        """Return the best tree found that has at most this many leaves."""
        settled = Draft([], {self._maker.root: None})
        best = self._finish(settled, max_leaves)
        best_score = self._score(best)
        while len(settled.steps) < min(len(best.steps), _MAX_SPLITS_TO_REVISIT):
            node, chosen = best.steps[len(settled.steps)]
            for candidate in self._maker.candidates(node):
                if candidate == chosen or not self._is_allowed(settled, node, candidate):
                    continue
                rival = self._finish(self._after(settled, node, candidate), max_leaves)
                score = self._score(rival)
                if score > best_score + _NEGLIGIBLE * abs(best_score):
                    best, best_score = rival, score
            node, chosen = best.steps[len(settled.steps)]
            settled = self._after(settled, node, chosen)
            if len(node.rows) > _MAX_ROWS_TO_REMEMBER:
                node.splits = {chosen: node.splits[chosen]}
        return best

    def _finish(self, draft: Draft, max_leaves: int) -> Draft:
        """Split the leaf that gains most until the budget is spent. A leaf that may not take its best cut tries on."""
        draft = Draft(draft.steps.copy(), draft.leaves.copy())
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

    def _after(self, draft: Draft, node: Node, candidate: Candidate) -> Draft:
        longer = Draft(draft.steps.copy(), draft.leaves.copy())
        self._take_step(longer, node, candidate)
        return longer

    def _take_step(self, draft: Draft, node: Node, candidate: Candidate) -> tuple[Node, Node]:
        """Split one of the draft's leaves, in place, and return its children."""
        split = self._maker.split(node, candidate)
        draft.steps.append((node, candidate))
        del draft.leaves[node]
        draft.leaves[split.left] = draft.leaves[split.right] = None
        return split.left, split.right

    def _is_allowed(self, draft: Draft, node: Node, candidate: Candidate) -> bool:
        """Return whether the split would break no direction."""
        if not self._directions:
            return True
        split = self._maker.split(node, candidate)
        return keeps_directions(self._directions, split, (leaf for leaf in draft.leaves if leaf is not node))

    def _score(self, draft: Draft) -> float:
        summaries = np.array([leaf.summary for leaf in draft.leaves]).T
        rates, estimates = np.split(summaries[1:], 2)
        return self._goal.tree_score(summaries[0], rates, estimates)
