"""A tree as a flat list of if / elif / else steps, for any language.

The child that needs less nesting goes under the test, and the other child continues the same
chain. So nesting is at most log2(leaves) at any depth of tree, unless a caller gives more `room`,
and each split is written once:

    if a:           IF    depth 0
        if b:       IF    depth 1
            leaf    LEAF  depth 2
        else:       ELSE  depth 1
            leaf    LEAF  depth 2
                    END   depth 1
    elif c:         ELIF  depth 0
        ...
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from tree2code.ir import LEAF, Feature, Tree
from tree2code.ir.regions import Condition, anything


class Step(NamedTuple):
    kind: Literal["if", "elif", "else", "leaf", "end"]
    depth: int
    node: int  # the split that is tested, or the leaf
    feature: int = LEAF
    condition: Condition | None = None  # one side of that split alone: an Interval has one bound
    arm: int = 0  # how many tests come before this one in its chain


def ladder(features: Sequence[Feature], tree: Tree, settled: Iterable[int] = (), room: int = 0) -> Iterator[Step]:
    """The `settled` splits count as leaves. Within `room` levels, the child with fewer rows is the one to be nested."""
    tested, left, right = tree.feature.tolist(), tree.left.tolist(), tree.right.tolist()
    for node in settled:
        tested[node] = LEAF
    missing_left = tree.missing_left.tolist()
    rows = tree.counts.rows.tolist() if tree.counts and room else None
    unconstrained = {at: anything(features[at]) for at in set(tested) - {LEAF}}
    nesting = [0] * len(tested)
    for node in reversed(tree.splits.tolist()):
        shallow, deep = sorted((nesting[left[node]], nesting[right[node]]))
        nesting[node] = 0 if tested[node] == LEAF else max(shallow + 1, deep)

    pending: list[Step | tuple[int, int, int]] = [(0, 0, 0)]
    while pending:
        item = pending.pop()
        if isinstance(item, Step):
            yield item
            continue
        node, depth, arm = item
        if tested[node] == LEAF and arm:
            yield Step("else", depth, node)
            yield Step("leaf", depth + 1, node)
        elif tested[node] == LEAF:
            yield Step("leaf", depth, node)
        else:
            children = (left[node], right[node])
            # On a tie, test for the side that missing values do not take: that needs the plainest code.
            side = int((nesting[children[1]], not missing_left[node]) < (nesting[children[0]], missing_left[node]))
            if rows and rows[children[1 - side]] < rows[children[side]] and depth + nesting[children[1 - side]] < room:
                side = 1 - side
            condition = unconstrained[tested[node]].split(tree, node)[side]
            yield Step("elif" if arm else "if", depth, node, tested[node], condition, arm)
            if not arm:
                pending.append(Step("end", depth, node))
            pending += [(children[1 - side], depth, arm + 1), (children[side], depth + 1, 0)]
