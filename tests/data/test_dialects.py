"""The statements, compiled for each database. Three dialects are packages of their own; see .ci/run."""

import pytest
import sqlalchemy as sa

from gx_label_noise.data import statements

QUOTES = {
    "postgresql": '""',
    "sqlite": '""',
    "mysql": "``",
    "mssql": "[]",
    "oracle": '""',
    "snowflake": '""',
    "bigquery": "``",
    "databricks": "``",
}
PACKAGES = {
    "snowflake": "snowflake.sqlalchemy",
    "bigquery": "sqlalchemy_bigquery",
    "databricks": "databricks.sqlalchemy",
}


@pytest.mark.parametrize("name", QUOTES)
def test_names_are_quoted_only_where_they_need_it_and_queries_get_an_alias(name):
    if name in PACKAGES:
        pytest.importorskip(PACKAGES[name])
    dialect = sa.make_url(f"{name}://").get_dialect()()

    def sql(statement):
        return " ".join(
            str(
                statement.compile(dialect=dialect, compile_kwargs={"render_postcompile": True})
            ).split()
        )

    def quoted(text):
        return QUOTES[name][0] + text + QUOTES[name][1]

    table = statements.as_table(sa.text("SELECT * FROM items"))
    kept_lower = sa.quoted_name("lower", quote=True)
    among = statements.is_among("id", ["x'; --", 2])
    text = sql(
        statements.some_columns(table, ["label", "Given Name", "order", kept_lower], [among])
    )
    # Bare names are folded by the database itself. BigQuery folds none, and quotes all.
    plain = quoted if name == "bigquery" else str
    assert text.startswith(
        f"SELECT {plain('label')}, {quoted('Given Name')}, {quoted('order')}, {quoted('lower')} FROM"
    )
    assert (
        f"(SELECT * FROM items) {'' if name == 'oracle' else 'AS '}{plain('anon_1')} WHERE {plain('id')} IN ("
        in text
    )
    assert "--" not in text
    assert sql(statements.header_query(table)).endswith(" WHERE 1 = 0")
