"""The rule sheet. `describe` words the model once; a template lays those words out."""

from tree2code.backends.options import Options
from tree2code.backends.rendering import render
from tree2code.backends.rules.conditions import condition_phrase
from tree2code.backends.rules.leaves import Rule, describe_rules
from tree2code.backends.rules.sheet import Sheet, describe
from tree2code.ir import Model

__all__ = ["Rule", "Sheet", "condition_phrase", "describe", "describe_rules", "emit", "files"]


def emit(model: Model, options: Options) -> str:
    return render("rules.txt.j2", sheet=describe(model, options.name))


def files(model: Model, options: Options) -> dict[str, str]:
    return {"rules.txt": emit(model, options)}
