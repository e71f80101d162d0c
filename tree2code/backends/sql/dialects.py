"""The engines, as one row of facts each."""

from functools import partial

from tree2code.backends.sql import cell_syntax, literals
from tree2code.backends.sql.facts import Dialect, Lambda, Limits, NumberList, TypeNames
from tree2code.errors import Tree2CodeError, nearest_hint

_CLICKHOUSE_ROOM = "max_ast_elements = 1000000000, max_expanded_ast_elements = 1000000000"
# The cast of a constant fails before the rest is planned, which throwIf would not.
_CLICKHOUSE_VERSION_CHECK = """\
-- An earlier version would take many minutes to plan the steps that follow.
WHERE toUInt8(if(CAST(arraySlice(splitByChar('.', version()), 1, 2) AS Array(UInt32)) >= [26, 7], '1',
  'The decision and reasons of an ensemble need ClickHouse 26.7. Upgrade it, or choose outputs without them'))"""
_IN_BACKTICKS = partial(literals.doubled, quotes="``")

_ROWS = (
    Dialect(
        key="sqlite",
        title="SQLite",
        # Until 3.46 the parser's stack has 100 entries, and a CASE takes five.
        limits=Limits(terms=990, case_nesting=8, columns=2000, function_arguments=126),
        layout="correlated",
        binding="subquery",
        fence="LIMIT -1 OFFSET 0",
        rows="union",
        views_cross_schemas=False,
        allows_twin_columns=True,
        quoted=_IN_BACKTICKS,  # an unknown name in double quotes would be taken for text
        double=literals.for_sqlite,
        plain_number=lambda _: None,  # it has no decimals
        text=partial(literals.spelled_out, character="char"),
        types=TypeNames("REAL", "TEXT", date="TEXT", integer="INTEGER"),
        greatest="max",
        cells=cell_syntax.SQLITE,
    ),
    Dialect(
        key="duckdb",
        title="DuckDB",
        limits=Limits(terms=400),
        exclude="EXCLUDE",
        barrier="unnest",
        binding=Lambda("[{body} FOR clean IN [struct_pack({columns})]][1]", "{name} := {value}"),
        allows_twin_columns=True,
        text=partial(literals.spelled_out, character="chr"),
        types=TypeNames("DOUBLE", "VARCHAR"),
        list_item="[{items}][{x}]",
        number_list=NumberList("('[{items}]'::DOUBLE[])[{x}]", literals.plain),
        long_list="[{items}]",  # an older version would plan each long IN (...) as a join
        cells=cell_syntax.DUCKDB,
    ),
    Dialect(
        key="postgresql",
        title="PostgreSQL",
        limits=Limits(terms=2000, columns=1600, name_bytes=63),  # it would cut a longer name short without a word
        layout="lateral",
        binding="subquery",
        fence="OFFSET 0",
        unquoted_case="lower",
        double=literals.for_postgresql,
        plain_number=literals.plain_if_finite,
        text=literals.text_for_postgresql,
        types=TypeNames("float8", "text", date="date", integer="bigint", float32="float4", boolean="boolean"),
        exp_raises=True,
        list_item="(ARRAY[{items}])[{x}]",
        number_list=NumberList("('{{{items}}}'::float8[])[{x}]", literals.plain),
        cells=cell_syntax.POSTGRESQL,
    ),
    Dialect(
        key="mysql",
        title="MySQL or MariaDB",
        limits=Limits(terms=400, script_bytes=16 * 2**20, name_bytes=192),  # MariaDB's default packet
        layout="json_table",
        binding="json_table",
        fence="LIMIT 18446744073709551615",
        read_only="(SELECT {columns} FROM {x} AS {model})",  # a view keeps no comment, so the alias names the model
        rows="union",
        quoted=_IN_BACKTICKS,
        forbidden_in_names=r"\0| $|[\U00010000-\U0010ffff]|^.{65}",
        double=partial(literals.with_exponent, infinity=None),
        text=literals.text_for_mysql,
        types=TypeNames("DOUBLE", "CHAR", timestamp="DATETIME", integer="SIGNED"),
        has_infinity=False,
        truncate="truncate({x}, 0)",
        exp_raises=True,
        number_list=NumberList("elt({x}, {items})", literals.with_exponent),  # outside a sum it would give text
        cells=cell_syntax.MYSQL,
    ),
    Dialect(
        key="spark",
        title="Spark SQL",
        limits=Limits(terms=250),
        barrier="stack",
        binding=Lambda("transform(array(struct({columns})), clean ->{body})[0]", "{value} AS {name}"),
        quoted=_IN_BACKTICKS,
        forbidden_in_names=r"\0|\$\{",  # it substitutes variables even inside names
        text=partial(literals.plain_or_bytes, from_bytes="CAST(X'{x}' AS STRING)"),
        types=TypeNames("DOUBLE", "STRING"),
        truncate="({x} - {x} % 1)",
        list_item="element_at(array({items}), {x})",
        number_list=NumberList("element_at(CAST(split('{items}', ',') AS ARRAY<DOUBLE>), {x})", literals.plain),
        fold="aggregate(array({items}), 0e0, (total, term) -> total + term)",
        cells=cell_syntax.SPARK,
    ),
    Dialect(
        key="clickhouse",
        title="ClickHouse",
        limits=Limits(terms=400),
        exclude="EXCEPT",
        barrier="arrayJoin",
        binding=Lambda("arrayMap(({names}) ->{body}, {columns})[1]", "[{value}]", "{name}"),
        rows="function",
        settings=f"SETTINGS precise_float_parsing = 1, {_CLICKHOUSE_ROOM}",
        version_for_deciding=_CLICKHOUSE_VERSION_CHECK,
        limits_to_lift=f"SET max_query_size = 2000000000, {_CLICKHOUSE_ROOM};",
        quoted=partial(literals.backslashed, quote="`"),
        double=literals.for_clickhouse,
        text=literals.backslashed,
        types=TypeNames(
            double="Nullable(Float64)",
            text="Nullable(String)",
            date="Nullable(Date32)",
            timestamp="Nullable(DateTime64(0))",
            integer="Nullable(Int64)",
            decimal="Nullable(Decimal({precision}, {scale}))",
            float32="Nullable(Float32)",
            boolean="Nullable(Bool)",
        ),
        list_item="[{items}][{x}]",
        number_list=NumberList("[{items}][{x}]", literals.for_clickhouse),
        fold="arrayFold((total, term) -> total + term, [{items}], 0e0)",
        cells=cell_syntax.CLICKHOUSE,
    ),
    Dialect(
        key="bigquery",
        title="BigQuery",
        limits=Limits(
            terms=500, columns=10_000, script_bytes=1_000_000, view_characters=256_000, nested_views=16, name_bytes=300
        ),
        exclude="EXCEPT",
        binding="subquery",
        rows="union",
        views_need_schema=True,
        quoted=partial(literals.backslashed, quote="`"),
        double=literals.for_bigquery,
        text=literals.backslashed,
        types=TypeNames("FLOAT64", "STRING", integer="INT64", decimal="BIGNUMERIC", boolean="BOOL"),
        exp_raises=True,
        list_item="[{items}][ORDINAL({x})]",
        number_list=NumberList("[{items}][ORDINAL({x})]", literals.for_bigquery),
        cells=cell_syntax.BIGQUERY,
    ),
    # The rest are written from their makers' documentation, and have not been run. It does not say how they round a
    # decimal to a double, so no literal is left plain.
    Dialect(
        key="sqlserver",
        title="SQL Server",
        limits=Limits(terms=500, case_nesting=10, columns=1024, name_bytes=128, view_name_parts=2),
        layout="lateral",
        read_only="(SELECT {columns} FROM {x} /* read-only: */ UNION ALL SELECT {columns} FROM {x} WHERE 1 = 0)",
        binds_by_position=True,
        quoted=partial(literals.doubled, quotes="[]"),
        forbidden_in_names=r"[\0\r\n]|\$\(",  # sqlcmd obeys a line such as GO, and expands variables, even in a name
        double=partial(literals.with_exponent, infinity=None),
        plain_number=lambda _: None,
        text=literals.text_for_sql_server,
        booleans=("0", "1"),
        types=TypeNames("FLOAT", "NVARCHAR(4000)", timestamp="DATETIME2", float32="REAL", boolean="BIT"),
        has_infinity=False,
        has_subnormals=False,
        truncate="ROUND({x}, 0, 1)",
        exp_raises=True,
        cells=cell_syntax.SQL_SERVER,
    ),
    Dialect(
        key="snowflake",
        title="Snowflake",
        limits=Limits(terms=500, view_characters=95_000, nested_views=20, name_bytes=255),
        exclude="EXCLUDE",
        unquoted_case="upper",
        double=lambda value: f"'{value!r}'::DOUBLE",
        plain_number=lambda _: None,
        text=literals.backslashed,
        types=TypeNames("DOUBLE", "VARCHAR"),
        exp_raises=True,
        cells=cell_syntax.SNOWFLAKE,
    ),
)
DIALECTS = {dialect.key: dialect for dialect in _ROWS}
_OTHER_NAMES = {
    "postgres": "postgresql",
    "mariadb": "mysql",
    "databricks": "spark",
    "mssql": "sqlserver",
    "tsql": "sqlserver",
}


def canonical(name: str) -> str:
    """Return a dialect's key in DIALECTS, given any of its names in any letter case."""
    known = _OTHER_NAMES.get(name.lower(), name.lower())
    if known not in DIALECTS:
        raise Tree2CodeError(f"There is no SQL dialect {name!r}. {nearest_hint(name, [*DIALECTS, *_OTHER_NAMES])}")
    return known


def dialect_named(name: str) -> Dialect:
    """Return the dialect that goes by a name."""
    return DIALECTS[canonical(name)]
