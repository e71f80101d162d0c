"""Results go to stdout; notices and warnings go to stderr."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import click
import orjson

from tree2code.ir import Model
from tree2code.tables import Batch

_FIGURE_NAMES = {"auc": "AUC", "r2": "R-squared", "rmse": "RMSE", "mae": "MAE", "brier": "Brier score"}


def print_json(report: Any) -> None:
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY
    click.echo(orjson.dumps(report, default=str, option=options).decode())


def notify(notices: Iterable[str]) -> None:
    for notice in notices:
        click.echo(notice, err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.secho(f"WARNING: {warning}", err=True, fg="yellow", bold=True)


def with_notices(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches, and after the last one, what reading them noticed."""
    notices: Iterable[str] = ()
    for batch in batches:
        notices = batch.notices
        yield batch
    notify(notices)


def overview(model: Model) -> dict[str, Any]:
    return {
        "target": model.target,
        "classes": model.classes,
        "positive": None if model.positive is None else model.classes[model.positive],
        "inputs": [feature.name for feature in model.features],
        "trees": len(model.trees),
        "leaves": sum(len(tree.leaves) for tree in model.trees),
        "depth": max(int(tree.depths.max()) for tree in model.trees),
        **model.record,
    }


def print_overview(model: Model) -> None:
    facts = overview(model)
    shape = (
        f"{facts['leaves']:,} rules"
        if model.is_single_tree
        else f"{facts['trees']:,} trees, {facts['leaves']:,} leaves"
    )
    task = f"{len(model.classes)} classes" if model.classes else "regression"
    click.echo(
        f"{model.target or 'Target'} ({task}): {shape}, depth {facts['depth']}, "
        f"on {len(model.used_features)} of {len(model.features)} inputs."
    )
    if model.positive is not None:
        click.echo(f"Positive class: {facts['positive']}")
    for part in ("training", "holdout"):
        if part in facts:
            click.echo(f"{part.capitalize()}: {figures_text(facts[part])}")


def figures_text(figures: Mapping[str, float]) -> str:
    named = (
        f"{_FIGURE_NAMES.get(name, name)} {value:.4g}" for name, value in figures.items() if name != "rows"
    )
    return ", ".join([f"{figures['rows']:,} rows", *named])
