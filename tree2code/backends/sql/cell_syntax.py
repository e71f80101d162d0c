"""How each engine spells the parts of reading a cell. reading.py puts them together.

In a phrase, `{x}` is the operand. We do not know a column's type, so a phrase on a cell must compile for a column of
text as well as for one of numbers.
"""

import string
from collections.abc import Callable
from dataclasses import dataclass

from tree2code.backends.sql.literals import bytes_for_postgresql
from tree2code.backends.sql.steps import BREAK, Arm
from tree2code.ir.reading_rules import PADDING, PLAIN_NUMBER, POINT_OR_THOUSANDS


@dataclass(frozen=True, kw_only=True)
class CellSyntax:
    """One engine's phrases for testing, trimming and parsing a cell."""

    fail: str  # raises an error that shows {message}, as a value of {type}. It is reached unless {fine} holds

    # On a cell
    is_number: str  # true for Booleans too
    number: str  # a double, with NULL for NaN
    any_number: str | None = None  # where `number` does not compile for a column of Booleans
    float32: Arm | None = None  # as it prints. {is_number} is given
    float32_digits: int = 7  # with more than these, the engine may print a 32-bit float otherwise than Python does
    is_date: str | None = None  # None where the trees compare dates as ISO text
    text: str  # which compares exactly, whatever the column's collation
    pads_characters: bool = False  # a CHAR(n) value keeps its padding, except when compared with a literal

    trimmed: str  # of the cell, or of its exact {text}

    # On text
    ascii_lower: str
    is_plain_number: str
    is_point_or_thousands: str
    is_iso_date: str
    parse_number: str
    has_small_exponent: str | None = None  # where parsing a number beyond the range of a double is an error
    parse_date: str
    mark: Callable[[str], str] | None = None  # a literal for one of our gap marks that is outside ASCII
    exact_literal: str = "{x}"  # where a literal would bring a collation that ignores case

    # On a clean value
    whole_as_text: str
    date_literal: str = "DATE '{x}'"
    days: str  # since 1970-01-01


def _in_phrase(text: str) -> str:
    """Return the text with its braces doubled, so that a phrase keeps them."""
    return text.replace("{", "{{").replace("}", "}}")


def _matches(phrase: str, pattern: str) -> str:
    """Return a test that all of `{x}` fits a Python pattern. Backslashes go: their meaning depends on settings."""
    portable = pattern.replace("(?:", "(").replace(r"\.", "[.]")
    return phrase.replace("{pattern}", _in_phrase(portable))


_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].*)?"
_LARGE_EXPONENT = "[eE][+-]?0*[1-9][0-9][0-9]"
_TRANSLATE = f"translate({{x}}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"
_PADDING_CODES = [ord(character) for character in PADDING]
_PADDING_ESCAPED = PADDING.encode("unicode_escape").decode().replace(r"\x", r"\u00")


def _trimming_pattern(padding: str) -> str:
    return f"^[{padding}]+|[{padding}]+$"


SQLITE = CellSyntax(
    fail="json_extract('0', {message} || {x})",  # RAISE is for triggers, but a bad JSON path is quoted
    is_number="typeof({x}) IN ('integer', 'real')",
    number="CAST({x} AS REAL)",
    text="CAST({x} AS TEXT) COLLATE BINARY",
    trimmed=f"trim({{text}}, char({', '.join(map(str, _PADDING_CODES))}))",
    ascii_lower="lower({x})",
    is_plain_number="CAST({x} AS NUMERIC) = {x} AND {x} NOT GLOB '*[^0-9.eE+-]*'",
    is_point_or_thousands="ltrim({x}, '+-') GLOB '[1-9]*.[0-9][0-9][0-9]' AND length(ltrim({x}, '+-')) <= 7",
    is_iso_date="date(substr({x}, 1, 10), '+0 days') = substr({x}, 1, 10) AND substr({x}, 11, 1) IN ('', ' ', 'T')",
    # Its cast misreads a few decimals by one float. A quotient of two exact numbers is right.
    parse_number="iif({x} GLOB '*.*' AND {x} NOT GLOB '*[eE]*' AND length({x}) <= 22"
    + f" {BREAK}AND abs(CAST(replace({{x}}, '.', '') AS REAL)) < 1 << 53,"
    + f" {BREAK}replace({{x}}, '.', '') / CAST('1e' || (length({{x}}) - instr({{x}}, '.')) AS REAL),"
    + f" {BREAK}CAST({{x}} AS REAL))",
    parse_date="substr({x}, 1, 10)",
    whole_as_text="CAST(CAST({x} AS INTEGER) AS TEXT)",
    date_literal="'{x}'",
    days="julianday({x}) - julianday('1970-01-01')",
)

_DUCKDB_MATCHES = "regexp_full_match({x}, '{pattern}')"
_DUCKDB_PADDING = "".join(rf"\x{{{code:x}}}" for code in _PADDING_CODES)
DUCKDB = CellSyntax(
    fail="error({message} || {x})",
    is_number="typeof({x}) SIMILAR TO 'BOOLEAN|[A-Z]*INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*'",
    # The planner would answer isnan, or a plain comparison, from Parquet's statistics, which leave NaN out.
    number="if(CAST({x} AS DOUBLE) > constant_or_null(1e999, {x}) /* NaN */, NULL, CAST({x} AS DOUBLE))",
    float32=("typeof({x}) = 'FLOAT'", "nullif(CAST(CAST({x} AS VARCHAR) AS DOUBLE), 'NaN')"),
    is_date="typeof({x}) SIMILAR TO 'DATE|TIMESTAMP.*'",
    text='CAST({x} AS VARCHAR) COLLATE "C"',
    # Its trim is three times as slow as this, and translate thirty times as slow as lower.
    trimmed=f"regexp_replace({{text}}, '{_in_phrase(_trimming_pattern(_DUCKDB_PADDING))}', '', 'g')",
    ascii_lower=f"if(strlen({{x}}) = length({{x}}) /* ASCII */, lower({{x}}), {_TRANSLATE})",
    is_plain_number=_matches(_DUCKDB_MATCHES, PLAIN_NUMBER.pattern),
    is_point_or_thousands=_matches(_DUCKDB_MATCHES, POINT_OR_THOUSANDS.pattern),
    is_iso_date=_matches(_DUCKDB_MATCHES, _ISO_DATE) + " AND TRY_CAST(left({x}, 10) AS DATE) IS NOT NULL",
    parse_number="CAST({x} AS DOUBLE)",
    parse_date="CAST(left({x}, 10) AS DATE)",
    whole_as_text="CAST(CAST({x} AS BIGINT) AS VARCHAR)",
    days="{x} - DATE '1970-01-01'",
)

_POSTGRESQL_MATCHES = "{x} ~ '^{pattern}$'"
_POSTGRESQL_WIDE_PADDING = bytes_for_postgresql("".join(character for character in PADDING if not character.isascii()))
POSTGRESQL = CellSyntax(
    fail="({message} || {x})::{type}",
    is_number="pg_typeof({x}) IN ('float8', 'int4', 'numeric', 'int8', 'int2', 'float4', 'bool')",
    number="nullif({x}::float8, 'NaN')",
    any_number="CASE {x}::text WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE nullif({x}::text::float8, 'NaN') END",
    # The second test fails only where a session has set extra_float_digits to drop digits.
    float32=(
        "pg_typeof({x}) = 'float4'::regtype AND {x}::text::float4 = {x}::float4",
        "nullif({x}::text::float8, 'NaN')",
    ),
    is_date="pg_typeof({x}) IN ('date', 'timestamp', 'timestamptz')",
    text='{x}::text COLLATE "C"',
    trimmed=r"btrim({text}, E' \t\n\r' || "
    f"CASE getdatabaseencoding() WHEN 'UTF8' THEN {_POSTGRESQL_WIDE_PADDING} ELSE '' END)",
    ascii_lower="lower({x})",
    is_plain_number=_matches(_POSTGRESQL_MATCHES, PLAIN_NUMBER.pattern),
    is_point_or_thousands=_matches(_POSTGRESQL_MATCHES, POINT_OR_THOUSANDS.pattern),
    # Its cast raises an error that names no column. So days are counted from the first of the month.
    is_iso_date=_matches(_POSTGRESQL_MATCHES, "(?!0000)[0-9]{4}-(0[1-9]|1[0-2])-[0-9]{2}([T ].*)?")
    + f" {BREAK}AND "
    + "to_char((left({x}, 8) || '01')::date + substr({x}, 9, 2)::int - 1, 'YYYY-MM-DD') = left({x}, 10)",
    parse_number="{x}::float8",
    has_small_exponent=f"{{x}} !~ '{_LARGE_EXPONENT}'",
    parse_date="left({x}, 10)::date",
    mark=bytes_for_postgresql,
    whole_as_text="{x}::int8::text",
    days="{x} - DATE '1970-01-01'",
)

# Its `$` would also match before a final line break.
_MYSQL_MATCHES = "regexp_substr(CONVERT({x} USING utf8mb4), '{pattern}') <=> {x}"
MYSQL = CellSyntax(
    fail="exp(1000 + length(concat({message}, {x})))",  # the overflow's message quotes the expression
    is_number="charset({x}) = 'binary'",  # as it is for all but text
    number="CAST({x} AS DOUBLE)",
    # It cannot name a type. A FLOAT prints with six digits, and any other number prints exactly.
    float32=(
        "{is_number} AND abs({x}) < 1e38 AND CAST({x} AS FLOAT) = {x} "
        + BREAK
        + "AND CAST(concat({x}) AS FLOAT) = {x}",
        "CAST(concat({x}) AS DOUBLE)",
    ),
    float32_digits=6,
    text="CAST(CONVERT({x} USING utf8mb4) AS BINARY)",  # no collation that MySQL and MariaDB both have is exact
    trimmed="CAST(regexp_replace(CONVERT({x} USING utf8mb4), "
    f"CONVERT(X'{_trimming_pattern(PADDING).encode().hex()}' USING utf8mb4), '') AS BINARY)",
    ascii_lower="CAST(lower(CONVERT({x} USING tis620)) AS BINARY)",  # in that character set only A to Z have case
    is_plain_number=_matches(_MYSQL_MATCHES, PLAIN_NUMBER.pattern),
    is_point_or_thousands=_matches(_MYSQL_MATCHES, POINT_OR_THOUSANDS.pattern),
    is_iso_date=_matches(_MYSQL_MATCHES, _ISO_DATE) + " AND to_days(left({x}, 10)) IS NOT NULL",
    parse_number="CAST({x} AS DOUBLE)",
    has_small_exponent=f"CONVERT({{x}} USING utf8mb4) NOT REGEXP '{_LARGE_EXPONENT}'",
    parse_date="left({x}, 10)",
    exact_literal="CAST({x} AS BINARY)",
    whole_as_text="CAST(CAST({x} AS SIGNED) AS BINARY)",
    date_literal="'{x}'",
    days="datediff({x}, '1970-01-01')",
)

_SPARK_MATCHES = "regexp_substr({x}, '{pattern}') <=> {x}"
SPARK = CellSyntax(
    fail="raise_error({message} || {x})",
    is_number="typeof({x}) RLIKE '^(boolean|.*int|float|double|decimal.*)$'",
    number="nanvl(CAST({x} AS DOUBLE), NULL)",
    float32=("typeof({x}) = 'float'", "nanvl(CAST(CAST({x} AS STRING) AS DOUBLE), NULL)"),
    is_date="typeof({x}) RLIKE '^(date|timestamp)'",
    text="CAST({x} AS STRING) COLLATE UTF8_BINARY",
    pads_characters=True,
    trimmed=f"btrim({{text}}, CAST(X'{PADDING.encode().hex()}' AS STRING))",
    ascii_lower=_TRANSLATE,
    is_plain_number=_matches(_SPARK_MATCHES, PLAIN_NUMBER.pattern),
    is_point_or_thousands=_matches(_SPARK_MATCHES, POINT_OR_THOUSANDS.pattern),
    is_iso_date=_matches(_SPARK_MATCHES, _ISO_DATE) + " AND try_cast(left({x}, 10) AS DATE) IS NOT NULL",
    parse_number="CAST({x} AS DOUBLE)",
    parse_date="CAST(left({x}, 10) AS DATE)",
    whole_as_text="CAST(CAST({x} AS BIGINT) AS STRING)",
    days="unix_date({x})",
)

_CLICKHOUSE_MATCHES = "match({x}, '^{pattern}$')"
_CLICKHOUSE_PADDING = "".join(rf"\\x{{{code:x}}}" for code in _PADDING_CODES)
CLICKHOUSE = CellSyntax(
    fail="CAST(throwIf(NOT ifNull({fine}, 0), {message}) AS {type})",  # it may evaluate an arm that is not taken
    is_number="NOT match(toTypeName({x}), 'String|Enum|Date')",
    # Its own cast of a decimal is not correctly rounded, so those go by way of text.
    number="if(match(toTypeName({x}), 'String|Enum|Date|Decimal'), toFloat64OrNull(toString({x})), "
    "if({x} = {x}, {x} + 0e0, NULL))",
    float32=("toTypeName({x}) LIKE '%Float32%' AND {x} = {x}", "toFloat64OrNull(toString({x}))"),
    text="toString({x})",
    trimmed=f"replaceRegexpAll({{text}}, '{_in_phrase(_trimming_pattern(_CLICKHOUSE_PADDING))}', '')",
    ascii_lower="lower({x})",
    is_plain_number=_matches(_CLICKHOUSE_MATCHES, PLAIN_NUMBER.pattern),
    is_point_or_thousands=_matches(_CLICKHOUSE_MATCHES, POINT_OR_THOUSANDS.pattern),
    is_iso_date=_matches(_CLICKHOUSE_MATCHES, _ISO_DATE)
    + " AND toString(toDate32OrNull(left({x}, 10))) = left({x}, 10)",
    parse_number="toFloat64OrNull({x})",
    parse_date="left({x}, 10)",
    whole_as_text="toString(accurateCastOrNull({x}, 'Int64'))",
    date_literal="'{x}'",
    days="toInt32(toDate32OrNull({x}))",
)

# The rest are written from their makers' documentation, and have not been run.

_SQL_SERVER_TYPE = "CAST(SQL_VARIANT_PROPERTY({x}, 'BaseType') AS NVARCHAR(30))"
SQL_SERVER = CellSyntax(
    # Only a failed cast to an integer quotes the text.
    fail="CAST(CAST(CAST(CONCAT({message}, {x}) AS INT) AS VARCHAR(10)) AS {type})",
    is_number=f"{_SQL_SERVER_TYPE} NOT LIKE '%char' AND {_SQL_SERVER_TYPE} NOT LIKE '%date%'",
    number="CAST({x} AS FLOAT)",
    float32=(f"{_SQL_SERVER_TYPE} = 'real'", "CAST(FORMAT(CAST({x} AS REAL), 'R', 'en-US') AS FLOAT)"),
    is_date=f"{_SQL_SERVER_TYPE} LIKE '%date%'",
    text="CAST({x} AS NVARCHAR(4000)) COLLATE Latin1_General_BIN2",
    trimmed=f"TRIM({' + '.join(f'NCHAR({code})' for code in _PADDING_CODES)} FROM {{text}})",
    ascii_lower=_TRANSLATE,
    is_plain_number="{x} LIKE '%[0-9]%' AND DATALENGTH(TRIM('0123456789.eE+-' FROM {x})) = 0"
    " AND TRY_CAST({x} AS FLOAT) IS NOT NULL",
    is_point_or_thousands="TRIM('+-' FROM {x}) LIKE '[1-9]%.[0-9][0-9][0-9]' AND LEN(TRIM('+-' FROM {x})) <= 7",
    is_iso_date="{x} + ' ' LIKE '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'"
    " AND TRY_CONVERT(DATE, LEFT({x}, 10), 23) IS NOT NULL",
    parse_number="TRY_CAST({x} AS FLOAT)",
    parse_date="TRY_CONVERT(DATE, LEFT({x}, 10), 23)",
    exact_literal="{x} COLLATE Latin1_General_BIN2",
    whole_as_text="CAST(CAST({x} AS BIGINT) AS NVARCHAR(20))",
    date_literal="'{x}'",
    days="DATEDIFF(day, '19700101', {x})",
)

_BIGQUERY_MATCHES = "REGEXP_CONTAINS({x}, '^{pattern}$')"
BIGQUERY = CellSyntax(
    fail="ERROR({message} || CAST({x} AS STRING))",
    is_number="REGEXP_CONTAINS(TYPEOF({x}), 'INT|FLOAT|DOUBLE|NUMERIC|BOOL')",
    number="IF(IS_NAN(CAST({x} AS FLOAT64)), NULL, CAST({x} AS FLOAT64))",
    any_number="CASE CAST({x} AS STRING) WHEN 'true' THEN 1 WHEN 'false' THEN 0 WHEN 'nan' THEN NULL "
    "ELSE CAST(CAST({x} AS STRING) AS FLOAT64) END",
    is_date="TYPEOF({x}) <> 'STRING'",
    text="COLLATE(CAST({x} AS STRING), '')",
    trimmed=f"TRIM({{text}}, '{_PADDING_ESCAPED}')",
    ascii_lower=_TRANSLATE,
    is_plain_number=_matches(_BIGQUERY_MATCHES, PLAIN_NUMBER.pattern),
    is_point_or_thousands=_matches(_BIGQUERY_MATCHES, POINT_OR_THOUSANDS.pattern),
    is_iso_date=_matches(_BIGQUERY_MATCHES, _ISO_DATE) + " AND SAFE_CAST(LEFT({x}, 10) AS DATE) IS NOT NULL",
    parse_number="CAST({x} AS FLOAT64)",
    parse_date="CAST(LEFT({x}, 10) AS DATE)",
    whole_as_text="CAST(CAST({x} AS INT64) AS STRING)",
    days="UNIX_DATE({x})",
)

_SNOWFLAKE_MATCHES = "REGEXP_LIKE({x}, '{pattern}')"  # it matches the whole text
SNOWFLAKE = CellSyntax(
    fail="CAST({message} || {x} AS {type})",
    is_number="TYPEOF(TO_VARIANT({x})) IN ('INTEGER', 'DECIMAL', 'DOUBLE', 'BOOLEAN')",
    number="NULLIF(CAST({x} AS DOUBLE), 'NaN'::DOUBLE)",
    any_number="CASE CAST({x} AS VARCHAR) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
    "ELSE NULLIF(CAST(CAST({x} AS VARCHAR) AS DOUBLE), 'NaN'::DOUBLE) END",
    is_date="REGEXP_LIKE(TYPEOF(TO_VARIANT({x})), 'DATE|TIMESTAMP.*')",
    text="COLLATE(CAST({x} AS VARCHAR), '')",
    trimmed=f"TRIM({{text}}, '{_PADDING_ESCAPED}')",
    ascii_lower=_TRANSLATE,
    is_plain_number=_matches(_SNOWFLAKE_MATCHES, PLAIN_NUMBER.pattern),
    is_point_or_thousands=_matches(_SNOWFLAKE_MATCHES, POINT_OR_THOUSANDS.pattern),
    is_iso_date=_matches(_SNOWFLAKE_MATCHES, _ISO_DATE) + " AND TRY_TO_DATE(LEFT({x}, 10), 'YYYY-MM-DD') IS NOT NULL",
    parse_number="TRY_TO_DOUBLE({x})",
    parse_date="TRY_TO_DATE(LEFT({x}, 10), 'YYYY-MM-DD')",
    whole_as_text="CAST(CAST({x} AS BIGINT) AS VARCHAR)",
    days="DATEDIFF(day, '1970-01-01'::DATE, {x})",
)
