"""What differs between SQL engines, as one row of facts each. In a phrase, `{x}` is the operand."""

from collections.abc import Callable
from dataclasses import dataclass

from tree2code.backends.sql import doubles
from tree2code.errors import Tree2CodeError, nearest_hint

Arm = tuple[str, str]  # WHEN, THEN


@dataclass(frozen=True)
class Reading:
    """How a cell becomes a double, with NULL for NaN. Text that no arm takes is an error."""

    typed: Arm
    from_text: tuple[Arm, ...]


@dataclass(frozen=True, kw_only=True)
class Dialect:
    title: str
    # True: the steps carry the table's columns along, and `* EXCLUDE` drops ours at the end.
    # False: the steps see one row, in a subquery that is joined to the table.
    carries_columns: bool
    fence: str = ""  # keeps the optimizer from copying a step's expressions into each use
    replaces_views: bool
    views_cross_schemas: bool
    max_case_nesting: int
    max_columns: int | None = None
    max_ensemble_classes: int | None = None
    terms_per_step: int
    double: Callable[[float], str]
    quote: str = '"'
    character: str  # from its code point
    greatest: str
    position_in_list: str | None = None  # where IN is slow for a long list; NULL if {x} is absent
    fail: str  # raises an error that shows the text {x}
    exact_text: str
    blank_may_be_gap: bool  # its usual loader writes '' for a missing value
    number: Reading
    date: Reading  # to days since 1970-01-01
    is_number: str  # true for Booleans too
    whole_as_text: Arm

    def name(self, *parts: str) -> str:
        if any(not part or "\0" in part for part in parts):
            raise Tree2CodeError(
                f"SQL cannot name {'.'.join(parts)!r}: a name is empty or holds NUL. Rename it."
            )
        return ".".join(self.quote + part.replace(self.quote, 2 * self.quote) + self.quote for part in parts)

    def text(self, text: str) -> str:
        """Control characters are spelled out, so that no editor or shell can alter them."""
        quoted = "'" + text.replace("'", "''") + "'"
        spelled = {code: f"' || {self.character.format(x=code)} || '" for code in map(ord, text) if code < 32}
        return f"({quoted.translate(spelled)})" if spelled else quoted

    def label(self, label: str | float) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.double(label) if isinstance(label, float) else str(label).upper()


_SQLITE_IS_NUMBER = "typeof({x}) IN ('real', 'integer')"
_DUCKDB_DAY = "TRY_CAST(left(CAST({x} AS VARCHAR), 10) AS DATE)"

DIALECTS = {
    "sqlite": Dialect(
        title="SQLite",
        carries_columns=False,
        fence="LIMIT -1 OFFSET 0",
        replaces_views=False,
        views_cross_schemas=False,
        max_case_nesting=8,  # until 3.46 the parser's stack has 100 entries, and a CASE takes five
        max_columns=2000,
        max_ensemble_classes=126,  # until 3.48 a function takes 127 arguments
        terms_per_step=50,
        double=doubles.for_sqlite,
        character="char({x})",
        greatest="max",
        fail="json_extract('0', {x})",  # RAISE is for triggers only, but a bad JSON path is quoted in full
        exact_text="CAST({x} AS TEXT) COLLATE BINARY",
        blank_may_be_gap=True,
        number=Reading(
            (_SQLITE_IS_NUMBER, "CAST({x} AS REAL)"),
            (
                # SQLite misreads a few decimals by one float. A quotient of two exact numbers is right.
                (
                    "CAST({x} AS NUMERIC) = {x} AND length({x}) <= 16"
                    " AND ltrim({x}, '+-0123456789') GLOB '.*' AND rtrim({x}, '0123456789') GLOB '*.'",
                    "replace({x}, '.', '') / CAST('1e' || (length({x}) - instr({x}, '.')) AS REAL)",
                ),
                ("CAST({x} AS NUMERIC) = {x}", "CAST({x} AS REAL)"),
            ),
        ),
        date=Reading(
            (
                "date(substr({x}, 1, 10), '+0 days') = substr({x}, 1, 10)",
                "julianday(substr({x}, 1, 10)) - julianday('1970-01-01')",
            ),
            (),
        ),
        is_number=_SQLITE_IS_NUMBER,
        whole_as_text=("{x} = CAST({x} AS INTEGER)", "CAST(CAST({x} AS INTEGER) AS TEXT)"),
    ),
    "duckdb": Dialect(
        title="DuckDB",
        carries_columns=True,
        replaces_views=True,
        views_cross_schemas=True,
        max_case_nesting=100,
        terms_per_step=25,  # planning time grows faster than the length of a sum
        double=doubles.with_exponent,
        character="chr({x})",
        greatest="greatest",
        position_in_list="list_position([{items}], {x})",  # each long IN would be planned as a join
        fail="error({x})",
        exact_text='CAST({x} AS VARCHAR) COLLATE "C"',
        blank_may_be_gap=False,
        number=Reading(
            ("typeof({x}) <> 'VARCHAR'", "nullif(CAST({x} AS DOUBLE), 'NaN')"),
            (("TRY_CAST({x} AS DOUBLE) IS NOT NULL", "nullif(CAST({x} AS DOUBLE), 'NaN')"),),
        ),
        date=Reading(
            ("typeof({x}) <> 'VARCHAR'", "CAST({x} AS DATE) - DATE '1970-01-01'"),
            (
                (
                    f"CAST({_DUCKDB_DAY} AS VARCHAR) = left(CAST({{x}} AS VARCHAR), 10)",
                    f"{_DUCKDB_DAY} - DATE '1970-01-01'",
                ),
            ),
        ),
        is_number="typeof({x}) SIMILAR TO 'BOOLEAN|[A-Z]*INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*'",
        whole_as_text=(
            "CAST({x} AS DOUBLE) = TRY_CAST({x} AS HUGEINT)",
            "CAST(CAST({x} AS HUGEINT) AS VARCHAR)",
        ),
    ),
}


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise Tree2CodeError(f"There is no SQL dialect {name!r}. {nearest_hint(name, DIALECTS)}")
    return DIALECTS[name]
