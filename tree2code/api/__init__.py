"""A function for each command. The commands parse their arguments, call these, and print the results."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tree2code.api.arguments import PolicyDraft
from tree2code.api.notices import log_findings, logger
from tree2code.api.options import BACKEND_NAMES, CUTOFF_FORMS, DIALECT_NAMES
from tree2code.api.results import Result, Written
from tree2code.backends.options import Case, Form
from tree2code.caller import is_command
from tree2code.errors import Tree2CodeError, file_error
from tree2code.ir.metadata import Criterion, Search
from tree2code.ir.policy import CalibrationMethod
from tree2code.ir.reading_rules import PLAIN_NUMBER
from tree2code.progress import show_progress
from tree2code.tables.datasets.target import Task

if TYPE_CHECKING:
    from tree2code.api.checking import Checks, check
    from tree2code.api.comparing import Diff, diff
    from tree2code.api.compiling import compile
    from tree2code.api.drafting import init
    from tree2code.api.editing import Revised, Suggestions, edit, edit_and_compare, refresh, refresh_and_compare
    from tree2code.api.emitting import emit, self_test
    from tree2code.api.evaluating import EvaluationReport, evaluate
    from tree2code.api.explaining import RowExplanation, SplitExplanation, explain
    from tree2code.api.importing import Import, convert, import_file, load
    from tree2code.api.monitoring import CountingQuery, Monitoring, monitor
    from tree2code.api.predicting import predict
    from tree2code.api.summaries import Overview, Summary, show
    from tree2code.api.training import Build, build, train
    from tree2code.api.verifying import Verification, verify

__all__ = [
    "BACKEND_NAMES",
    "CUTOFF_FORMS",
    "DIALECT_NAMES",
    "PLAIN_NUMBER",
    "Build",
    "CalibrationMethod",
    "Case",
    "Checks",
    "CountingQuery",
    "Criterion",
    "Diff",
    "EvaluationReport",
    "Form",
    "Import",
    "Monitoring",
    "Overview",
    "PolicyDraft",
    "Result",
    "Revised",
    "RowExplanation",
    "Search",
    "SplitExplanation",
    "Suggestions",
    "Summary",
    "Task",
    "Tree2CodeError",
    "Verification",
    "Written",
    "build",
    "check",
    "compile",
    "convert",
    "diff",
    "edit",
    "edit_and_compare",
    "emit",
    "evaluate",
    "explain",
    "file_error",
    "import_file",
    "init",
    "is_command",
    "load",
    "log_findings",
    "logger",
    "monitor",
    "predict",
    "refresh",
    "refresh_and_compare",
    "self_test",
    "show",
    "show_progress",
    "train",
    "verify",
]

# Each module is loaded on first use, so that a command starts no slower for the others.
_NAMES_IN = {
    "checking": ("Checks", "check"),
    "comparing": ("Diff", "diff"),
    "compiling": ("compile",),
    "drafting": ("init",),
    "editing": ("Revised", "Suggestions", "edit", "edit_and_compare", "refresh", "refresh_and_compare"),
    "emitting": ("emit", "self_test"),
    "evaluating": ("EvaluationReport", "evaluate"),
    "explaining": ("RowExplanation", "SplitExplanation", "explain"),
    "importing": ("Import", "convert", "import_file", "load"),
    "monitoring": ("CountingQuery", "Monitoring", "monitor"),
    "predicting": ("predict",),
    "summaries": ("Overview", "Summary", "show"),
    "training": ("Build", "build", "train"),
    "verifying": ("Verification", "verify"),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_IN.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
