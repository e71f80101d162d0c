"""The engines, as one row of facts each."""

from functools import partial

from tree2code.backends.sql import cell_syntax, literals
from tree2code.backends.sql.facts import ColumnTypes, Dialect, LambdaStep
from tree2code.errors import Tree2CodeError, nearest_hint

_CLICKHOUSE_ROOM = "max_ast_elements = 1000000000, max_expanded_ast_elements = 1000000000"

DIALECTS = {
    "sqlite": Dialect(
        title="SQLite",
        layout="joined",
        script="sqlite",
        fence="LIMIT -1 OFFSET 0",
        views_cross_schemas=False,
        max_case_nesting=8,  # until 3.46 the parser's stack has 100 entries, and a CASE takes five
        max_columns=2000,
        max_ensemble_classes=126,  # until 3.48 a function takes 127 arguments
        max_terms=990,
        rows="union",
        marks_names=True,
        quoted_alone=partial(literals.doubled, quotes="``"),
        allows_twin_columns=True,
        types=ColumnTypes("REAL", "TEXT", "TEXT"),
        double=literals.for_sqlite,
        text=partial(literals.spelled_out, character="char"),
        greatest="max",
        cells=cell_syntax.SQLITE,
    ),
    "duckdb": Dialect(
        title="DuckDB",
        layout="carried",
        exclude="EXCLUDE",
        allows_twin_columns=True,
        marks_names=True,
        types=ColumnTypes("DOUBLE", "VARCHAR", "DATE"),
        list_item="[{items}][{x}]",
        max_terms=400,
        terms_per_step=25,  # planning time grows faster than the length of a sum
        text=partial(literals.spelled_out, character="chr"),
        long_list="[{items}]",  # each long IN (...) would be planned as a join
        expression_steps=LambdaStep("[{body} FOR {step} IN [struct_pack({columns})]][1]", "{name} := {value}"),
        cells=cell_syntax.DUCKDB,
    ),
    "postgresql": Dialect(
        title="PostgreSQL",
        layout="lateral",
        script="postgresql",
        fence="OFFSET 0",
        joins_one_row=True,
        max_columns=1600,
        max_name_bytes=63,  # it would cut a longer name short without a word
        max_terms=2000,
        terms_per_step=500,
        double=literals.for_postgresql,
        beside_double=literals.beside_double_for_postgresql,
        text=literals.text_for_postgresql,
        types=ColumnTypes("float8", "text", "date"),
        exp_raises=True,
        list_item="(ARRAY[{items}])[{x}]",
        cells=cell_syntax.POSTGRESQL,
    ),
    "mysql": Dialect(
        title="MySQL or MariaDB",
        layout="lateral",
        apply="JSON_TABLE",  # MariaDB has no LATERAL
        fence="LIMIT 18446744073709551615",
        read_only="(SELECT *\n  FROM {x} AS t\n)",
        expression_steps="joins",
        rows="union",
        max_bytes=16 * 2**20,  # MariaDB's default packet
        max_name_bytes=192,
        max_terms=400,
        terms_per_step=300,
        forbidden_in_names=r"\0| $|[\U00010000-\U0010ffff]|^.{65}",
        has_infinity=False,
        double=partial(literals.with_exponent, infinity=None),
        # A view would corrupt a non-ASCII literal that is compared with bytes.
        text=partial(literals.plain_or_bytes, from_bytes="CONVERT(X'{x}' USING utf8mb4)"),
        quoted=partial(literals.doubled, quotes="``"),
        types=ColumnTypes("DOUBLE", "CHAR", "DATE"),
        truncate="truncate({x}, 0)",
        exp_raises=True,
        cells=cell_syntax.MYSQL,
    ),
    "spark": Dialect(
        title="Spark SQL",
        layout="carried",
        max_terms=250,
        forbidden_in_names=r"\0|\$\{",  # it substitutes variables even inside names
        text=partial(literals.plain_or_bytes, from_bytes="CAST(X'{x}' AS STRING)"),
        quoted=partial(literals.doubled, quotes="``"),
        types=ColumnTypes("DOUBLE", "STRING", "DATE"),
        truncate="({x} - {x} % 1)",
        list_item="element_at(array({items}), {x})",
        fold="aggregate(array({items}), 0e0, (total, term) -> total + term)",
        expression_steps=LambdaStep("transform(array(struct({columns})), {step} ->{body})[0]", "{value} AS {name}"),
        cells=cell_syntax.SPARK,
    ),
    "clickhouse": Dialect(
        title="ClickHouse",
        layout="carried",
        script="clickhouse",
        expression_steps=LambdaStep("arrayMap(({names}) ->{body}, {columns})[1]", "[{value}]", "{name}"),
        settings=f"SETTINGS precise_float_parsing = 1, {_CLICKHOUSE_ROOM}",
        limits_to_lift=f"SET max_query_size = 2000000000, {_CLICKHOUSE_ROOM};",
        rows="function",
        max_terms=400,
        double=partial(literals.with_exponent, infinity="{sign}inf"),
        text=literals.backslashed,
        quoted=partial(literals.backslashed, quote="`"),
        types=ColumnTypes("Nullable(Float64)", "Nullable(String)", "Nullable(Date32)"),
        list_item="[{items}][{x}]",
        fold="arrayFold((total, term) -> total + term, [{items}], 0e0)",
        cells=cell_syntax.CLICKHOUSE,
    ),
    # The rest are written from their makers' documentation, and have not been run.
    "sqlserver": Dialect(
        title="SQL Server",
        layout="lateral",
        create="CREATE OR ALTER VIEW {x} AS",
        apply="CROSS APPLY",
        read_only="(SELECT * FROM {x} UNION ALL SELECT * FROM {x} WHERE 1 = 0)",
        expression_steps="none",  # neither an aggregate nor GROUP BY may hold a subquery
        max_case_nesting=10,
        max_columns=1024,
        max_name_bytes=128,
        max_terms=500,
        has_infinity=False,
        double=partial(literals.with_exponent, infinity=None),
        text=partial(literals.spelled_out, character="NCHAR", prefix="N", joiner="+"),
        quoted=partial(literals.doubled, quotes="[]"),
        booleans=("0", "1"),
        types=ColumnTypes("FLOAT", "NVARCHAR(4000)", "DATE"),
        truncate="ROUND({x}, 0, 1)",
        exp_raises=True,
        ignores_trailing_spaces=True,
        cells=cell_syntax.SQL_SERVER,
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
        types=ColumnTypes("FLOAT64", "STRING", "DATE"),
        exp_raises=True,
        list_item="[{items}][ORDINAL({x})]",
        cells=cell_syntax.BIGQUERY,
    ),
    "snowflake": Dialect(
        title="Snowflake",
        layout="carried",
        create="CREATE OR REPLACE VIEW {x} COPY GRANTS AS",
        expression_steps="none",  # it takes few kinds of correlated subquery
        exclude="EXCLUDE",
        max_name_bytes=255,
        max_terms=500,
        terms_per_step=200,
        double=lambda value: f"'{value!r}'::DOUBLE",  # the docs leave the type of a bare literal open
        text=literals.backslashed,
        types=ColumnTypes("DOUBLE", "VARCHAR", "DATE"),
        exp_raises=True,
        cells=cell_syntax.SNOWFLAKE,
    ),
}
_OTHER_NAMES = {"postgres": "postgresql", "mariadb": "mysql", "mssql": "sqlserver", "tsql": "sqlserver"}


def canonical(name: str) -> str:
    """Return a dialect's key in DIALECTS, given any of its names in any letter case."""
    known = _OTHER_NAMES.get(name.lower(), name.lower())
    if known not in DIALECTS:
        raise Tree2CodeError(f"There is no SQL dialect {name!r}. {nearest_hint(name, DIALECTS)}")
    return known


def dialect_named(name: str) -> Dialect:
    """Return the dialect that goes by a name."""
    return DIALECTS[canonical(name)]
