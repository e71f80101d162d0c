"""Chooses each split by the whole tree that it leads to.

A tree is *finished* greedily: split whichever leaf gains most, until the budget is spent. The search goes through
such a tree's splits in the order of their making. For each, it tries the node's candidates, finishes the tree after
each of them, and keeps whichever whole tree scores best:

    splits so far    candidate          finished greedily       score
    debt > 40        arrears > 0        ... 14 more splits      0.8012
    debt > 40        arrears > 2        ... 14 more splits      0.8047    kept
    debt > 40        job in {Sales}     ... 14 more splits      0.7985

So a split can win by what it makes possible below it. A second pass cuts off each branch in turn, leaves the rest of
the tree as it is, and tries to spend the freed rules better: on another split of that node, or on another leaf.
"""

from collections.abc import Iterable, Iterator, Sequence
from heapq import heapify, heappop, heappush, nlargest
from itertools import chain

import numpy as np

from tree2code.progress import progress
from tree2code.training.guided.goals import Goal
from tree2code.training.guided.monotone import Directions
from tree2code.training.guided.nodes import Node, NodeMaker, Split

_MAX_SPLITS_TO_REVISIT = 40  # later splits are of small nodes, and change little
_MIN_SPLITS_TO_REVISIT = 3
_MAX_LEAVES_FOR_A_FULL_SEARCH = 64  # under directions
_OTHER_LEAVES_TO_TRY = 8
# A rival must beat the score by this share of it. Otherwise the greedy split stays, which is easier to explain.
_WORTHWHILE = 1e-4


class Draft:
    """A tree while it is being searched: its splits in the order of their making, and its leaves."""

    def __init__(self, root: Node, splits: Iterable[Split] = ()) -> None:
        """Make the splits in turn. One is skipped if those before it have not made its node a leaf."""
        self.splits: list[Split] = []
        self.split_of: dict[Node, Split] = {}
        self.leaves = {root: None}  # a set that keeps its order
        for split in splits:
            if split.node in self.leaves:
                self.add(split)

    def add(self, split: Split) -> None:
        """Split one of the leaves."""
        self.splits.append(split)
        self.split_of[split.node] = split
        del self.leaves[split.node]
        self.leaves[split.left] = self.leaves[split.right] = None

    def leaves_besides(self, node: Node) -> list[Node]:
        """Return all the leaves but this one."""
        return [leaf for leaf in self.leaves if leaf is not node]


class LookAhead:
    """Searches the trees that hang from one root, and have at most `max_leaves` leaves."""

    def __init__(self, maker: NodeMaker, goal: Goal, directions: Sequence[int] | None, max_leaves: int) -> None:
        self._maker = maker
        self._root = maker.root
        self._goal = goal
        self._directions = Directions(directions, maker.root) if directions else None
        self._max_leaves = max_leaves
        self._n_to_revisit = _splits_to_revisit(max_leaves, any(directions or ()))

    def best_splits(self, n_openings: int = 1) -> list[Split]:
        """Return the splits of the best tree found. The search is run below this many of the root's best splits."""
        finished = list(self._trees_after([], self._splits_of(self._root))) if self._root.best else []
        if not finished:
            return []
        leader = self._best_of(finished[0], finished[1:])
        finished.remove(leader)
        openings = [leader, *nlargest(n_openings - 1, finished, key=self._score)]
        finished.clear()  # frees their rows
        first, *others = (self._move_rules(self._revisit_splits(opening)) for opening in openings)
        return self._best_of(first, others).splits

    def _revisit_splits(self, best: Draft) -> Draft:
        """Choose each split after the first again, given those before it."""
        positions = range(1, min(self._max_leaves - 1, self._n_to_revisit))
        for position in progress(positions, f"Choosing splits for {self._max_leaves} rules"):
            if position >= len(best.splits):
                break
            rivals = self._trees_after(best.splits[:position], self._splits_of(best.splits[position].node))
            best = self._best_of(best, rivals)
        return best

    def _move_rules(self, best: Draft) -> Draft:
        """Cut off each branch in turn, and try to spend its rules better."""
        nodes = [split.node for split in best.splits[1 : self._n_to_revisit]]
        for node in progress(nodes, f"Trying other branches for {self._max_leaves} rules"):
            rest = Draft(self._root, (split for split in best.splits if split.node is not node))
            if node not in rest.leaves:  # it went with an earlier branch
                continue
            next_splits = self._splits_of(node)
            if not self._directions or self._directions.allow_leaf(node, rest.split_of):  # so it may stay a leaf
                next_splits = chain(next_splits, self._best_splits_of(rest.leaves_besides(node)))
            best = self._best_of(best, self._trees_after(rest.splits, next_splits))
        return best

    def _splits_of(self, node: Node) -> Iterator[Split]:
        return (self._maker.split(node, candidate) for candidate in self._maker.candidates(node))

    def _best_splits_of(self, leaves: list[Node]) -> Iterator[Split]:
        options = [(leaf, leaf.best) for leaf in leaves if leaf.best]
        for leaf, candidate in nlargest(_OTHER_LEAVES_TO_TRY, options, key=lambda option: option[1].gain):
            yield self._maker.split(leaf, candidate)

    def _trees_after(self, settled: list[Split], next_splits: Iterable[Split]) -> Iterator[Draft]:
        """Yield the finished tree that follows from each of the next splits that is allowed."""
        for split in next_splits:
            draft = Draft(self._root, settled)
            if len(draft.leaves) < self._max_leaves and self._is_allowed(draft, split):
                self._maker.explore(split)
                draft.add(split)
                self._finish(draft)
                yield draft

    def _finish(self, draft: Draft) -> None:
        """Split the leaf that gains most until the budget is spent. A refused cut gives way to its node's next best."""
        queue = [(-leaf.best.gain, leaf.number, 0, leaf) for leaf in draft.leaves if leaf.best]
        heapify(queue)
        while queue and len(draft.leaves) < self._max_leaves:
            _, _, rank, node = heappop(queue)
            candidate = self._maker.candidates(node)[rank] if rank else node.best
            assert candidate
            split = self._maker.split(node, candidate)
            if self._is_allowed(draft, split):
                self._maker.explore(split)
                draft.add(split)
                for child in (split.left, split.right):
                    if child.best:
                        heappush(queue, (-child.best.gain, child.number, 0, child))
            elif rank + 1 < len(self._maker.candidates(node)):
                heappush(queue, (-self._maker.candidates(node)[rank + 1].gain, node.number, rank + 1, node))

    def _is_allowed(self, draft: Draft, split: Split) -> bool:
        return not self._directions or self._directions.allow_split(split, draft.split_of)

    def _best_of(self, best: Draft, rivals: Iterable[Draft]) -> Draft:
        best_score = self._score(best)
        for rival in rivals:
            score = self._score(rival)
            if score > best_score + _WORTHWHILE * abs(best_score):
                best, best_score = rival, score
        return best

    def _score(self, draft: Draft) -> float:
        summaries = np.array([leaf.summary for leaf in draft.leaves]).T
        n_outputs = len(summaries) // 2
        return self._goal.tree_score(summaries[0], summaries[1 : 1 + n_outputs], summaries[1 + n_outputs :])


def _splits_to_revisit(max_leaves: int, has_directions: bool) -> int:
    """Return how many of a tree's first splits are chosen by looking ahead.

    Under directions, a larger tree has more splits to check and each has more neighbours, so finishing it costs up to
    the square of its size. Fewer splits are revisited in that proportion, which keeps the whole work about level.
    """
    if not has_directions or max_leaves <= _MAX_LEAVES_FOR_A_FULL_SEARCH:
        return _MAX_SPLITS_TO_REVISIT
    share = (_MAX_LEAVES_FOR_A_FULL_SEARCH / max_leaves) ** 2
    return max(_MIN_SPLITS_TO_REVISIT, round(share * _MAX_SPLITS_TO_REVISIT))
