"""`show`, and the overview of a model that `train`, `build` and `import` print too."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tree2code.analysis.counting import sample_role
from tree2code.api.arguments import ModelOrPath, as_model
from tree2code.api.options import Index, Switch
from tree2code.api.results import Result
from tree2code.api.validation import checks_options
from tree2code.backends.rendering import render
from tree2code.backends.sheet.rules import describe_rules
from tree2code.backends.sheet.tree_diagram import tree_section
from tree2code.ir import LEAF, Model
from tree2code.ir.regions import regions
from tree2code.ir.tree import parent_nodes
from tree2code.reports.deciding_summary import deciding_facts, describe_deciding
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words
from tree2code.wording.figures import figures_text
from tree2code.wording.history import history_lines
from tree2code.wording.metadata_summary import metadata_summary, settings_summary
from tree2code.wording.section import Section
from tree2code.wording.sizes import size_table

_LONGEST_BAR = 30  # characters
_MOST_NODES_DRAWN = 128  # in a notebook


@dataclass(frozen=True, repr=False)
class Overview(Result):
    """A model in a few lines: its shape, its figures and its decisions."""

    model: Model

    def __str__(self) -> str:
        return "\n".join(_overview_lines(self.model))

    def _facts(self) -> dict[str, Any]:
        model = self.model
        return {
            "target": model.target,
            "classes": model.classes,
            "positive": None if model.positive is None else model.classes[model.positive],
            "inputs": [feature.name for feature in model.features],
            "trees": len(model.trees),
            "leaves": model.n_leaves,
            "depth": _depth(model),
            **metadata_summary(model),
            **deciding_facts(model),
        }

    def _repr_html_(self) -> str:
        model = self.model
        lines = Section("", list(_overview_lines(model)))
        if model.is_single_tree:
            return render("html/notebook.html.j2", sections=[lines, tree_section(model, _MOST_NODES_DRAWN)])
        shares = [(words.name(name), f"{share:.1%}") for name, share in _importances(model)]
        bars = [share for _, share in _importances(model)]
        importances = [Section("Importances", table=[("Input", "Share"), *shares], bars=bars)] if shares else []
        return render("html/notebook.html.j2", sections=[lines, *importances])


@dataclass(frozen=True, repr=False)
class Summary(Overview):
    """A model's overview, its first `trees` trees in outline, its settings and its importances."""

    trees: int

    def __str__(self) -> str:
        model = self.model
        lines = list(_overview_lines(model))
        for tree_index in range(self.trees):
            lines.append("" if model.is_single_tree else f"\nTree {tree_index + 1:,} of {len(model.trees):,}")
            lines += _outline(model, tree_index)
        if settings := settings_summary(model.provenance):
            lines.append("\nSettings")
            lines += [f"  {name}: {value}" for name, value in settings.items()]
        if importances := _importances(model):
            lines.append("\nImportances")
            width = max(len(words.name(name)) for name, _ in importances)
            for name, share in importances:
                lines.append(f"  {words.name(name):{width}}  {share:6.1%}  {'#' * round(share * _LONGEST_BAR)}")
        if history := history_lines(model):
            lines += ["\nHistory", *(f"  {line}" for line in history)]
        return "\n".join(lines)

    def _facts(self) -> dict[str, Any]:
        rules = [describe_rules(self.model, tree_index) for tree_index in range(self.trees)]
        history = self.model.provenance.history
        return {**super()._facts(), "rules": rules, **({"history": history} if history else {})}


@checks_options
def show(model: ModelOrPath, *, trees: Index = None, trust_pickle: Switch = False) -> Summary:
    """Describe a model: its tree, its settings and its importances.

    `trees` is how many of an ensemble's trees to describe. The default is one.
    """
    model = as_model(model, trust_pickle)
    return Summary(model, min(1 if trees is None else trees, len(model.trees)))


def _depth(model: Model) -> int:
    return max(int(tree.depths.max()) for tree in model.trees)


def _importances(model: Model) -> list[tuple[str, float]]:
    """Return each input's name and its share of the gain, largest first."""
    importances = model.provenance.importances or {}
    return sorted(importances.items(), key=lambda pair: -pair[1])


def _overview_lines(model: Model) -> Iterator[str]:
    if model.is_single_tree:
        shape = words.count_of(model.n_leaves, "rule")
    else:
        shape = f"{len(model.trees):,} trees, {model.n_leaves:,} leaves"
    task = {0: "regression", 1: "1 class"}.get(len(model.classes), f"{len(model.classes)} classes")
    inputs = f"{len(model.used_features)} of {len(model.features)} inputs"
    yield f"{model.target or 'Target'} ({task}): {shape}, depth {_depth(model)}, on {inputs}."
    if model.positive is not None:
        yield f"Positive class: {model.classes[model.positive]}"
    evaluation = model.evaluation
    if evaluation.training:
        yield f"{sample_role(model).capitalize()}: {figures_text(evaluation.training)}"
    if evaluation.holdout:
        yield f"Holdout: {figures_text(evaluation.holdout)}"
    yield from describe_deciding(model)
    if table := size_table(model):
        yield "Quality by number of rules, cross-validated on the training rows:"
        sideways = Section("", table=list(zip(*table, strict=True)))
        yield from (f"  {line}" for line in sideways.table_lines)


def _outline(model: Model, tree_index: int) -> Iterator[str]:
    """Yield a line for each node, indented by its depth: the condition that leads to it, its number and any rule."""
    tree = model.trees[tree_index]
    rules = {rule.node: rule for rule in describe_rules(model, tree_index)}
    parents = parent_nodes(tree)
    for node, region in regions(model.features, tree):
        line = "All rows"
        if node != 0:
            feature_index = int(tree.feature[parents[node]])
            condition = condition_in_words(model, feature_index, region[feature_index])
            line = f"{'|  ' * (tree.depths[node] - 1)}+- {condition}"
        if tree.feature[node] == LEAF:
            rule = rules[node]
            evidence = f"; {rule.training}" if rule.training else ""
            yield f"{line} [node {node}] -> R{rule.number}: {rule.outcome}{evidence}"
        else:
            yield f"{line} [node {node}]"
