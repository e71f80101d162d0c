"""`emit` and `self_test`, which return one generated file as text."""

from typing import Any

from tree2code.api.arguments import ModelOrPath, as_model
from tree2code.backends import backend_named, options_from
from tree2code.verification.sql_self_test import self_test_files


def emit(model: ModelOrPath, to: str, **options: Any) -> str:
    """Return the model as "c", "c-fast", "python", "sql" or "rules". The options are those of `compile`."""
    return backend_named(to).emit(as_model(model), options_from(**options))


def self_test(model: ModelOrPath, **options: Any) -> str:
    """Return a query that checks the model's SQL on the engine that runs it. It returns no rows if all is well."""
    first_query, *_ = self_test_files(as_model(model), options_from(**options)).values()
    return first_query
