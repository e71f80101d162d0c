"""Compile decision trees to verified C, Python, SQL and rule text.

Each command is a function of the same name, apart from `import`, which is `load` and `convert`:

    model = tree2code.train("loans.csv", target="defaulted", policy="policy.toml")
    tree2code.compile(model, "out")
    assert tree2code.verify("out").ok
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.policy import Policy

if TYPE_CHECKING:
    from tree2code.api import (
        build,
        check,
        compile,
        convert,
        diff,
        edit,
        emit,
        evaluate,
        explain,
        init,
        load,
        monitor,
        predict,
        refresh,
        self_test,
        show,
        train,
        verify,
    )
    from tree2code.engines.scorer import Scorer
    from tree2code.estimators import TreeClassifier, TreeRegressor

__all__ = [
    "Model",
    "Policy",
    "Scorer",
    "Tree2CodeError",
    "TreeClassifier",
    "TreeRegressor",
    "build",
    "check",
    "compile",
    "convert",
    "diff",
    "edit",
    "emit",
    "evaluate",
    "explain",
    "init",
    "load",
    "monitor",
    "predict",
    "refresh",
    "self_test",
    "show",
    "train",
    "verify",
]

# These are loaded on first use: scikit-learn alone takes a second to import. Any other name is in `api`.
_MODULE_OF = {
    "Scorer": "tree2code.engines.scorer",
    "TreeClassifier": "tree2code.estimators",
    "TreeRegressor": "tree2code.estimators",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'tree2code' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF.get(name, "tree2code.api")), name)


def __dir__() -> list[str]:
    return __all__
