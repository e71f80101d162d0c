"""Compile decision trees to verified C, Python, SQL and rule text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tree2code.errors import Tree2CodeError
from tree2code.ir import Model

if TYPE_CHECKING:
    from tree2code.backends import emit
    from tree2code.backends.scorer import Scorer
    from tree2code.estimators import TreeClassifier, TreeRegressor
    from tree2code.importers import convert, load
    from tree2code.verification import verify
    from tree2code.verification.sql_self_test import self_test

__all__ = [
    "Model",
    "Scorer",
    "Tree2CodeError",
    "TreeClassifier",
    "TreeRegressor",
    "convert",
    "emit",
    "load",
    "self_test",
    "verify",
]

# Loaded on first use: scikit-learn alone takes a second to import.
_HOMES = {
    "Scorer": "backends.scorer",
    "TreeClassifier": "estimators",
    "TreeRegressor": "estimators",
    "emit": "backends",
    "convert": "importers",
    "load": "importers",
    "self_test": "verification.sql_self_test",
    "verify": "verification",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tree2code' has no attribute {name!r}")
    return getattr(import_module(f"tree2code.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
