"""The engines, as one row of facts each."""

from functools import partial

from tree2code.backends.sql import literals
from tree2code.backends.sql.facts import Dialect, Reading, Shortcut
from tree2code.errors import Tree2CodeError, nearest_hint

_SQLITE_IS_NUMBER = "+{x} < ''"  # only numbers sort before all text; it is cheaper than typeof
_SQLITE_TOP = "CAST(9e999 AS REAL)"  # only text that is no number lies above it
# The planner would answer isnan, or a plain comparison, from Parquet's statistics, which leave NaN out.
_DUCKDB_IS_NAN = "TRY_CAST({x} AS DOUBLE) > constant_or_null(1e999, {x})"
_DUCKDB_DAY = "TRY_CAST(left(CAST({x} AS VARCHAR), 10) AS DATE)"
_ISO_DATE = "'^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}'"
_PG_IS_TEXT = "pg_typeof({x}) IN ('text', 'varchar', 'bpchar')"
_PG_NUMBER, _PG_DAYS = "nullif({x}::float8, 'NaN')", "{x}::date - DATE '1970-01-01'"
_MYSQL_IS_NUMBER = "charset({x}) = 'binary'"  # as it is for all but text
_MYSQL_DAYS = "datediff({x}, '1970-01-01')"
_SPARK_NUMBER = "nanvl(try_cast({x} AS DOUBLE), NULL)"
_SPARK_DAY = "try_cast(left(CAST({x} AS STRING), 10) AS DATE)"
_CLICKHOUSE_ROOM = "max_ast_elements = 1000000000, max_expanded_ast_elements = 1000000000"
_CLICKHOUSE_IS_PLAIN = "NOT match(toTypeName({x}), 'String|Decimal')"
_CLICKHOUSE_TEXT = "trim(assumeNotNull(toString({x})))"  # were it nullable, bad text would give NULL
_CLICKHOUSE_DAY = "toDate32OrNull(left(toString({x}), 10))"
_TSQL_IS_TYPED = "CAST(SQL_VARIANT_PROPERTY({x}, 'BaseType') AS NVARCHAR(30)) NOT LIKE '%char'"
_TSQL_DAY = "TRY_CONVERT(DATE, LEFT({x}, 10), 23)"

DIALECTS = {
    "sqlite": Dialect(
        title="SQLite",
        layout="joined",
        create="DROP VIEW IF EXISTS {x};\nCREATE VIEW {x} AS",
        fence="LIMIT -1 OFFSET 0",
        views_cross_schemas=False,
        max_case_nesting=8,  # until 3.46 the parser's stack has 100 entries, and a CASE takes five
        max_columns=2000,
        max_ensemble_classes=126,  # until 3.48 a function takes 127 arguments
        max_terms=990,
        has_nan=False,
        rows="union",
        marks_names=True,
        quoted_alone=partial(literals.doubled, quotes="``"),
        allows_twin_columns=True,
        types=("REAL", "TEXT", "TEXT"),
        most_leaves_repeated=1000,  # planning time grows with the square of the constants
        double=literals.for_sqlite,
        text=partial(literals.spelled_out, character="char"),
        greatest="max",
        fail="json_extract('0', {message} || {x})",  # RAISE is for triggers, but a bad JSON path is quoted
        exact_text="CAST({x} AS TEXT) COLLATE BINARY",
        blank_may_be_gap=True,
        inlines="in a small tree",
        shortcut=Shortcut(
            "{x}",
            edge="CAST({x} AS REAL)",  # against a cast, text that spells a number is compared as one
            above=f"{{x}} > {{edge}} AND {{x}} <= {_SQLITE_TOP}",
            first_tests=(
                f"{{x}} <= {{edge}}\nOR {{x}} > {_SQLITE_TOP} AND {{refusal}}",
                f"{{x}} > {{edge}}\nAND ({{x}} <= {_SQLITE_TOP} OR {{refusal}})",
            ),
            is_exact_at=literals.sqlite_compares_exactly,
        ),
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
        ),
        is_number=_SQLITE_IS_NUMBER,
        whole_as_text=("{x} = CAST({x} AS INTEGER)", "CAST(CAST({x} AS INTEGER) AS TEXT)"),
    ),
    "duckdb": Dialect(
        title="DuckDB",
        layout="carried",
        exclude="EXCLUDE",
        allows_twin_columns=True,
        marks_names=True,
        types=("DOUBLE", "VARCHAR", "DATE"),
        list_item="[{items}][{x}]",
        max_terms=400,
        terms_per_step=25,  # planning time grows faster than the length of a sum
        text=partial(literals.spelled_out, character="chr"),
        position_in_list="list_position([{items}], {x})",  # each long IN would be planned as a join
        fail="error({message} || {x})",
        exact_text='CAST({x} AS VARCHAR) COLLATE "C"',
        number=Reading(
            ("", f"CASE WHEN {_DUCKDB_IS_NAN} THEN NULL ELSE CAST({{x}} AS DOUBLE) END"),
            short=(
                "CASE",
                f"  WHEN {_DUCKDB_IS_NAN} THEN NULL  /* NaN */",
                "  WHEN can_cast_implicitly({x}, 0e0) OR {filled} THEN CAST({x} AS DOUBLE)",
                "END",
            ),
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
    "postgresql": Dialect(
        title="PostgreSQL",
        layout="lateral",
        fence="OFFSET 0",
        most_leaves_repeated=256,  # its JIT compiler takes seconds over more
        max_columns=1600,
        max_name_bytes=63,  # it would cut a longer name short without a word
        max_terms=2000,
        terms_per_step=500,
        double=literals.for_postgresql,
        text=literals.text_for_postgresql,
        types=("float8", "text", "date"),
        exp_raises=True,
        list_item="(ARRAY[{items}])[{x}]",
        fail="({message} || {x})::float8",
        exact_text='{x}::text COLLATE "C"',
        number=Reading(
            (f"NOT {_PG_IS_TEXT}", _PG_NUMBER),
            ((r"{x}::text ~* '^ *[-+]?([0-9.]+(e[-+]?[0-9]+)?|nan|inf|infinity) *$'", _PG_NUMBER),),
        ),
        date=Reading((f"NOT {_PG_IS_TEXT}", _PG_DAYS), ((f"{{x}}::text ~ {_ISO_DATE}", _PG_DAYS),)),
        is_number="pg_typeof({x}) IN ('bool', 'int2', 'int4', 'int8', 'float4', 'float8', 'numeric')",
        any_number="CASE {x}::text WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE nullif({x}::text::float8, 'NaN') END",
        whole_as_text=("{x}::text ~ '[.]0+$'", "split_part({x}::text, '.', 1)"),
        inlines="always",
        shortcut=Shortcut("{x}::float8"),
    ),
    "mysql": Dialect(
        title="MySQL or MariaDB",
        layout="lateral",
        apply="JSON_TABLE",  # MariaDB has no LATERAL
        most_leaves_repeated=2000,
        rows="union",
        max_bytes=16 * 2**20,  # MariaDB's default packet
        max_name_bytes=192,
        max_terms=400,
        terms_per_step=300,
        forbidden_in_names=r"\0| $|[\U00010000-\U0010ffff]|^.{65}",
        has_infinity=False,
        has_nan=False,
        double=partial(literals.with_exponent, infinity=None),
        # A view would corrupt a non-ASCII literal that is compared with bytes.
        text=partial(literals.plain_or_bytes, from_bytes="CONVERT(X'{x}' USING utf8mb4)"),
        quoted=partial(literals.doubled, quotes="``"),
        types=("DOUBLE", "CHAR", "DATE"),
        truncate="truncate({x}, 0)",
        exp_raises=True,
        fail="exp(1000 + length(concat({message}, {x})))",  # the overflow's message quotes the expression
        exact_text="CAST(CONVERT({x} USING utf8mb4) AS BINARY)",  # no collation that both have is exact
        number=Reading(
            (_MYSQL_IS_NUMBER, "CAST({x} AS DOUBLE)"),
            (
                (
                    "CONVERT({x} USING utf8mb4) REGEXP '^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$'",
                    "CAST({x} AS DOUBLE)",
                ),
            ),
        ),
        date=Reading(
            (_MYSQL_IS_NUMBER, _MYSQL_DAYS),
            (
                (
                    f"CONVERT({{x}} USING utf8mb4) REGEXP {_ISO_DATE} AND {_MYSQL_DAYS} IS NOT NULL",
                    _MYSQL_DAYS,
                ),
            ),
        ),
        is_number=_MYSQL_IS_NUMBER,
        whole_as_text=("{x} = floor({x})", "CAST(floor({x}) AS BINARY)"),
        inlines="always",
        in_place="{x}",
        in_place_needs=_MYSQL_IS_NUMBER,
        all_fit="coercibility(coalesce({items}, 0)) = coercibility(0)",
    ),
    "spark": Dialect(
        title="Spark SQL",
        layout="carried",
        max_terms=250,
        forbidden_in_names=r"\0|\$\{",  # it substitutes variables even inside names
        text=partial(literals.plain_or_bytes, from_bytes="CAST(X'{x}' AS STRING)"),
        quoted=partial(literals.doubled, quotes="``"),
        types=("DOUBLE", "STRING", "DATE"),
        truncate="({x} - {x} % 1)",
        list_item="element_at(array({items}), {x})",
        fold="aggregate(array({items}), 0e0, (total, term) -> total + term)",
        # Spark fuses a query into one Java method, which is not compiled if it is long. It cannot fuse array_sort.
        unfused="CASE WHEN array_sort(array(TRUE))[0] /* lets Java compile the trees */ THEN{items}END",
        fail="raise_error({message} || {x})",
        exact_text="CAST({x} AS STRING) COLLATE UTF8_BINARY",
        pads_characters=True,
        number=Reading(
            ("typeof({x}) NOT LIKE 'string%'", _SPARK_NUMBER),
            (("try_cast({x} AS DOUBLE) IS NOT NULL", _SPARK_NUMBER),),
        ),
        date=Reading((f"CAST({_SPARK_DAY} AS STRING) = left(CAST({{x}} AS STRING), 10)", f"unix_date({_SPARK_DAY})")),
        is_number="typeof({x}) RLIKE '^(boolean|.*int|float|double|decimal.*)$'",
        whole_as_text=(
            "try_cast({x} AS DOUBLE) = try_cast({x} AS BIGINT)",
            "CAST(try_cast({x} AS BIGINT) AS STRING)",
        ),
        in_place="nanvl(CAST({x} AS DOUBLE), NULL)",
        shortcut=Shortcut("CAST({x} AS DOUBLE)"),
        in_place_needs="typeof({x}) NOT LIKE 'string%'",
    ),
    "clickhouse": Dialect(
        title="ClickHouse",
        layout="carried",
        # Its OR REPLACE would replace a table too.
        create="DROP VIEW IF EXISTS {x};\nCREATE VIEW {x} AS",
        settings=f"SETTINGS precise_float_parsing = 1, {_CLICKHOUSE_ROOM}",
        limits_to_lift=f"SET max_query_size = 2000000000, {_CLICKHOUSE_ROOM};",
        rows="function",
        max_terms=400,
        double=partial(literals.with_exponent, infinity="{sign}inf"),
        text=literals.backslashed,
        quoted=partial(literals.backslashed, quote="`"),
        types=("Nullable(Float64)", "Nullable(String)", "Nullable(Date32)"),
        list_item="[{items}][{x}]",
        fold="arrayFold((total, term) -> total + term, [{items}], 0e0)",
        fail="throwIf(NOT ifNull({fine}, 0), {message})",  # it may evaluate an arm that is not taken
        exact_text="toString({x})",
        number=Reading(
            ("", "if({x} = {x}, {x} + 0e0, NULL)"),  # a cast can fail, so it would be redone in every arm
            # Its own cast of a decimal is not correctly rounded, so those go by way of text.
            short=(f"if({_CLICKHOUSE_IS_PLAIN}, {{x}} + 0e0, toFloat64(if({{filled}}, {_CLICKHOUSE_TEXT}, 'nan')))",),
        ),
        leaves_nan=True,
        shortcut=Shortcut("{x} + 0e0", above="{x} > {edge}"),
        not_true="NOT ifNull({x}, 0)",  # IS NOT TRUE came in 26.5
        date=Reading((f"toString({_CLICKHOUSE_DAY}) = left(toString({{x}}), 10)", f"toInt32({_CLICKHOUSE_DAY})")),
        is_number="match(toTypeName({x}), 'Bool|Int|Float|Decimal') AND NOT match(toTypeName({x}), 'Enum')",
        any_number="transform(toString({x}), ['true', 'false', 'nan'], [1e0, 0e0, NULL], "
        "toFloat64OrNull(toString({x})))",
        in_place_needs=_CLICKHOUSE_IS_PLAIN,
    ),
    # The rest are written from their makers' documentation, and have not been run.
    "sqlserver": Dialect(
        title="SQL Server",
        layout="lateral",
        create="CREATE OR ALTER VIEW {x} AS",
        apply="CROSS APPLY",
        max_case_nesting=10,
        max_columns=1024,
        max_name_bytes=128,
        max_terms=500,
        has_infinity=False,
        double=partial(literals.with_exponent, infinity=None),
        text=partial(literals.spelled_out, character="NCHAR", prefix="N", joiner="+"),
        quoted=partial(literals.doubled, quotes="[]"),
        not_true=None,
        booleans=("0", "1"),
        types=("FLOAT", "NVARCHAR(4000)", "DATE"),
        truncate="ROUND({x}, 0, 1)",
        exp_raises=True,
        fail="CAST(CONCAT({message}, {x}) AS FLOAT)",
        exact_text="CAST({x} AS NVARCHAR(4000)) COLLATE Latin1_General_BIN2",
        ignores_trailing_spaces=True,
        number=Reading(
            (_TSQL_IS_TYPED, "CAST({x} AS FLOAT)"),
            (("TRY_CAST({x} AS FLOAT) IS NOT NULL", "CAST({x} AS FLOAT)"),),
        ),
        date=Reading(
            (_TSQL_IS_TYPED, "DATEDIFF(day, '19700101', {x})"),
            ((f"{_TSQL_DAY} IS NOT NULL", f"DATEDIFF(day, '19700101', {_TSQL_DAY})"),),
        ),
        in_place_needs=_TSQL_IS_TYPED,
    ),
    "bigquery": Dialect(
        title="BigQuery",
        layout="carried",
        rows="union",
        max_bytes=256_000,  # of a view
        max_columns=10_000,
        max_name_bytes=300,
        max_terms=500,
        terms_per_step=200,
        double=partial(literals.with_exponent, infinity="CAST('{sign}inf' AS FLOAT64)"),
        text=literals.backslashed,
        quoted=partial(literals.backslashed, quote="`"),
        types=("FLOAT64", "STRING", "DATE"),
        exp_raises=True,
        list_item="[{items}][ORDINAL({x})]",
        fail="ERROR({message})",
        exact_text="COLLATE(CAST({x} AS STRING), '')",
        number=Reading(("", "IF(IS_NAN(CAST({x} AS FLOAT64)), NULL, CAST({x} AS FLOAT64))")),
        date=Reading(("", "UNIX_DATE(CAST(LEFT(CAST({x} AS STRING), 10) AS DATE))")),
        any_number="CASE CAST({x} AS STRING) WHEN 'true' THEN 1 WHEN 'false' THEN 0 WHEN 'nan' THEN NULL "
        "ELSE CAST(CAST({x} AS STRING) AS FLOAT64) END",
    ),
    "snowflake": Dialect(
        title="Snowflake",
        layout="carried",
        create="CREATE OR REPLACE VIEW {x} COPY GRANTS AS",
        exclude="EXCLUDE",
        max_name_bytes=255,
        max_terms=500,
        terms_per_step=200,
        double=lambda value: f"'{value!r}'::DOUBLE",  # the docs leave the type of a bare literal open
        text=literals.backslashed,
        types=("DOUBLE", "VARCHAR", "DATE"),
        exp_raises=True,
        fail="CAST({message} || {x} AS DOUBLE)",
        exact_text="COLLATE(CAST({x} AS VARCHAR), '')",
        number=Reading(("", "NULLIF(CAST({x} AS DOUBLE), 'NaN'::DOUBLE)")),
        date=Reading(("", "DATEDIFF(day, '1970-01-01'::DATE, CAST({x} AS DATE))")),
        any_number="CASE CAST({x} AS VARCHAR) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
        "ELSE NULLIF(CAST(CAST({x} AS VARCHAR) AS DOUBLE), 'NaN'::DOUBLE) END",
        shortcut=Shortcut("CAST({x} AS DOUBLE)"),
    ),
}
_OTHER_NAMES = {"postgres": "postgresql", "mariadb": "mysql", "mssql": "sqlserver", "tsql": "sqlserver"}


def canonical(name: str) -> str:
    if (known := _OTHER_NAMES.get(name.lower(), name.lower())) not in DIALECTS:
        raise Tree2CodeError(f"There is no SQL dialect {name!r}. {nearest_hint(name, DIALECTS)}")
    return known


def dialect_named(name: str) -> Dialect:
    return DIALECTS[canonical(name)]
