"""The edits of one call, and the check that they can all be made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tree2code.editing.questions import Value, WrittenSplit
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Tree
from tree2code.ir.metadata import Action
from tree2code.ir.tree import parent_nodes

# Each other pair of edits of one node conflicts. These set its split, and regrow the two sides.
_MAY_SHARE_A_NODE = ({"threshold", "regrow"}, {"split", "regrow"})


@dataclass(frozen=True)
class Edits:
    """What to change. Every node has the number that it has in the model before any of the edits."""

    threshold: Mapping[int, Value] = field(default_factory=dict)
    prune: Sequence[int] = ()
    split: Mapping[int, WrittenSplit] = field(default_factory=dict)
    regrow: Sequence[int] = ()
    max_rules: int | None = None

    def __iter__(self) -> Iterator[tuple[int, Action]]:
        """Yield each edit's node and action, parents first."""
        by_action: dict[Action, Sequence[int]] = {
            "threshold": list(self.threshold),
            "prune": self.prune,
            "split": list(self.split),
            "regrow": self.regrow,
        }
        edits = [(node, action) for action, nodes in by_action.items() for node in dict.fromkeys(nodes)]
        return iter(sorted(edits, key=lambda edit: edit[0]))

    @property
    def replaced(self) -> set[int]:
        """The nodes whose branches are discarded."""
        return {*self.prune, *self.split, *self.regrow}


def check_node(tree: Tree, node: int) -> None:
    """Refuse a number that no node has."""
    if not 0 <= node < len(tree):
        raise Tree2CodeError(
            f"There is no node {node}: they run from 0 to {len(tree) - 1}. `tree2code show` prints their numbers."
        )


def check_edits(tree: Tree, edits: Edits) -> None:
    """Refuse edits that name no node of the tree, that do not suit their node, or that conflict."""
    actions_at: dict[int, list[Action]] = {}
    for node, action in edits:
        check_node(tree, node)
        if tree.feature[node] == LEAF and action in ("threshold", "prune"):
            raise Tree2CodeError(
                f"Node {node} is a rule, and --{action} is for a split. `tree2code show` prints the nodes' numbers."
            )
        actions_at.setdefault(node, []).append(action)
    if not actions_at:
        raise Tree2CodeError("There is nothing to do. Pass --threshold, --prune, --split, --regrow or --suggest.")
    if edits.max_rules and not edits.regrow:
        raise Tree2CodeError("--max-rules limits what is regrown. Pass --regrow too, or leave it out.")

    parents = parent_nodes(tree)
    for node, actions in actions_at.items():
        if len(actions) > 1 and set(actions) not in _MAY_SHARE_A_NODE:
            raise Tree2CodeError(f"--{actions[0]} and --{actions[1]} conflict at node {node}. Leave one out.")
        ancestor = node
        while ancestor != 0:
            ancestor = int(parents[ancestor])
            if ancestor in edits.replaced:
                raise Tree2CodeError(
                    f"--{actions[0]} at node {node} conflicts with --{actions_at[ancestor][-1]} at node {ancestor}, "
                    "which removes that node. Leave one out."
                )
