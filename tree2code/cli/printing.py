"""Results go to stdout; notices and warnings go to stderr."""

from collections.abc import Iterable, Iterator
from typing import Any

import click
import orjson

from tree2code.backends.rules import words
from tree2code.backends.rules.sections import Section
from tree2code.ir import Model
from tree2code.ir.metrics import figures_text
from tree2code.tables import Batch


def print_json(report: Any) -> None:
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY
    click.echo(orjson.dumps(report, default=str, option=options).decode())


def notify(notices: Iterable[str]) -> None:
    for notice in notices:
        click.echo(notice, err=True)


def warn(model: Model) -> None:
    """The checks that failed when the model was made."""
    for finding in model.record.get("findings", ()):
        if finding["level"] == "failure":
            click.secho(f"WARNING: {finding['message']}", err=True, fg="yellow", bold=True)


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
        **{key: value for key, value in model.record.items() if key not in ("baselines", "factors", "typical")},
    }


def print_overview(model: Model) -> None:
    facts = overview(model)
    shape = (
        words.counted(facts["leaves"], "rule")
        if model.is_single_tree
        else f"{facts['trees']:,} trees, {facts['leaves']:,} leaves"
    )
    task = f"{len(model.classes)} class{'es' * (len(model.classes) > 1)}" if model.classes else "regression"
    click.echo(
        f"{model.target or 'Target'} ({task}): {shape}, depth {facts['depth']}, "
        f"on {len(model.used_features)} of {len(model.features)} inputs."
    )
    if model.positive is not None:
        click.echo(f"Positive class: {facts['positive']}")
    for part in ("training", "holdout"):
        if part in facts:
            click.echo(f"{part.capitalize()}: {figures_text(facts[part])}")


def print_section(section: Section) -> None:
    click.echo("\n".join([*section.paragraphs, *[""] * bool(section.table), *section.aligned]))
