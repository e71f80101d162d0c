"""The options that several functions share, and the values that each takes.

An option's type carries its limits, and a description for the message that refuses a wrong value.
None always stands for the default.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta

from tree2code.backends import BACKENDS
from tree2code.backends.options import Case, Form
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.files import StrPath
from tree2code.ir.metadata import Criterion, Search
from tree2code.ir.policy import CalibrationMethod
from tree2code.tables.datasets.target import Task

BACKEND_NAMES = tuple(BACKENDS)
DIALECT_NAMES = tuple(DIALECTS)
CUTOFF_FORMS = "a probability, f1, recall=0.8, approval_rate=0.7, bad_rate=0.05 or cost_ratio=5"
NAMES_COLUMNS = {"names": "columns"}  # marks an option that may be given a column's number as its name

_Amount = Annotated[float, Meta(ge=0, le=1e308)]
_Code = Annotated[float, Meta(ge=-1e308, le=1e308)]
_Nodes = Annotated[int | Sequence[int] | None, Meta(description="a node's number, or a list of them")]

Switch = Annotated[bool, Meta(description="True or False")]
Text = Annotated[str | None, Meta(description="text")]
Column = Annotated[str | None, Meta(description="a column's name", extra=NAMES_COLUMNS)]
RequiredColumn = Annotated[str, Meta(description="a column's name", extra=NAMES_COLUMNS)]
Names = Annotated[str | Sequence[str] | None, Meta(description="a name, or a list of names", extra=NAMES_COLUMNS)]
Count = Annotated[Annotated[int, Meta(ge=1)] | None, Meta(description="a whole number from 1 up")]
RuleBudget = Annotated[Annotated[int, Meta(ge=2)] | None, Meta(description="a whole number from 2 up")]
Index = Annotated[Annotated[int, Meta(ge=0, le=2**63 - 1)] | None, Meta(description="a whole number from 0 up")]
ClassLabel = Annotated[str | bool | int | float | None, Meta(description="the label of a class")]
SpecialCodes = Annotated[_Code | Sequence[_Code] | None, Meta(description="a number, or a list of numbers")]
ViewName = Annotated[str | bool | None, Meta(description="a view's name, or True")]
Protected = Annotated[
    str | Sequence[str] | None, Meta(description="COLUMN or COLUMN:VALUE, or a list of those", extra=NAMES_COLUMNS)
]
Tables = Any  # a path or a frame, a list of those, or a dict that gives each a name
Boundary = Annotated[
    str | Sequence[str | float] | Mapping[str | int, str | float] | None,
    Meta(description="one column and one date or number, as in applied_on=2024-06-30"),
]
NameCase = Annotated[Case | None, Meta(description="exact, lower or upper")]


class ReadOptions(TypedDict, total=False):
    """How a table is written, where it does not show that itself. docs/data.md has the details."""

    sheet: Text
    separator: Text
    no_header: Switch
    decimal: Text
    date_format: Text
    missing: Annotated[str | float | Sequence[str | float] | None, Meta(description="a text, or a list of texts")]


class DecisionOptions(TypedDict, total=False):
    """What overrules a policy's `[decision]`, or stands in for it. docs/policy.md has the details."""

    calibrate: Annotated[CalibrationMethod | None, Meta(description="platt or isotonic")]
    cutoff: Annotated[float | str | None, Meta(description=CUTOFF_FORMS)]


class ValidationOptions(ReadOptions, total=False):
    """The further samples to measure a model on, and the columns by which to compare groups of people."""

    validate: Tables
    protected: Protected


class ImportOptions(ValidationOptions, DecisionOptions, total=False):
    """What to derive for an imported model from real rows. docs/importing.md has the details."""

    target: Column
    positive: ClassLabel
    weight: Column
    tidy: Switch
    categories: Annotated[Mapping[str, Sequence[Any]] | None, Meta(description="a list of categories for each column")]


class TrainOptions(ValidationOptions, DecisionOptions, total=False):
    """Which columns to learn from, and how to grow the tree. docs/training.md has the details."""

    drop: Names
    keep: Names
    categorical: Names
    special: SpecialCodes
    weight: Column
    task: Annotated[Task | None, Meta(description="classification or regression")]
    positive: ClassLabel
    criterion: Annotated[Criterion | None, Meta(description="gini, entropy or squared_error")]
    max_rules: RuleBudget
    search: Annotated[Search | None, Meta(description="guided or cart")]
    max_depth: Count
    min_samples_leaf: Count
    min_samples_split: Annotated[Annotated[int, Meta(ge=2)] | None, Meta(description="a whole number from 2 up")]
    min_impurity_decrease: Annotated[_Amount | None, Meta(description="a number from 0 up")]
    ccp_alpha: Annotated[_Amount | Literal["cv"] | None, Meta(description="cv or a number from 0 up")]
    class_weight: Annotated[
        Literal["balanced"] | Mapping[Any, _Amount] | None,
        Meta(description="balanced, or a weight from 0 up for each class"),
    ]
    monotone: Annotated[
        Mapping[str, Literal["up", "down", 1, -1]] | None, Meta(description="up or down for each column")
    ]
    holdout: Annotated[Annotated[float, Meta(ge=0, lt=1)] | None, Meta(description="a share from 0 to under 1")]
    holdout_after: Boundary
    group: Column
    seed: Index
    jobs: Count


class RevisionOptions(ValidationOptions, total=False):
    """What `edit` and `refresh` both take. docs/editing.md has the details."""

    why: Annotated[str | Sequence[str] | None, Meta(description="a text, or a list of texts")]
    target: Column
    weight: Column
    trust_pickle: Switch


class EditOptions(RevisionOptions, total=False):
    """The edits, by node."""

    threshold: Annotated[Mapping[int, float | str] | None, Meta(description="a number or a date for each node")]
    prune: _Nodes
    split: Annotated[
        Mapping[int, str | Annotated[Sequence[str | bool | float], Meta(min_length=1)]] | None,
        Meta(description="COLUMN or COLUMN:VALUE for each node"),
    ]
    regrow: _Nodes
    max_rules: RuleBudget


class RefreshOptions(RevisionOptions, total=False):
    """How many new rows a rule needs to take their rate whole."""

    min_rows: Count


class _FileOptions(TypedDict, total=False):
    """Which files to generate, and how to name what is in them. docs/sql.md and docs/code.md have the details."""

    to: Names
    name: Text
    dialect: Names
    table: Text
    types: StrPath | None
    key: Names
    outputs: Names
    prefix: Text
    case: NameCase
    form: Annotated[Form | None, Meta(description="view, select, expression or dbt")]
    expression_of: Text
    self_test: Switch
    all_rules: Switch


class CompileOptions(_FileOptions, total=False):
    """The options of the generated files, and the name of the view that their SQL creates."""

    view: Text


class VerifyOptions(_FileOptions, ReadOptions, total=False):
    """The options of the generated files, and those for reading real rows. `verify` has a `view` of its own."""


class BuildOptions(TrainOptions, CompileOptions, total=False):
    """The options of `train`, and those of `compile`."""


class CompileAndReadOptions(CompileOptions, ReadOptions, total=False):
    """The options of the generated files, and those for reading real rows."""
