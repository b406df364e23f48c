import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from great_expectations.expectations.row_conditions import Column

import gx_label_noise.expectations as gxl
from benchmarks import servers
from tests.data.engines import (
    ID,
    LABEL,
    assert_action_shows_columns,
    assert_same,
    assert_same_for_other_kinds,
    assert_same_spot_check,
    awkward_table,
    checks,
    other_kinds,
)
from tests.gate import context_at, reason, validate
from tests.support import missing, table

pytestmark = pytest.mark.xdist_group("sql")
FRAME = awkward_table()
RATE = gxl.ExpectColumnLabelNoiseRateToBeBetween


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def url(request, tmp_path_factory):
    if request.param == "sqlite":
        yield fill(f"sqlite:///{tmp_path_factory.mktemp('sql')}/rows.db")
    else:
        servers.postgres_programs() or missing("PostgreSQL")
        with servers.postgres() as address:
            yield fill(address)


def fill(url):
    shuffled = FRAME.sample(frac=1, random_state=0)
    shuffled.to_sql("rows", sa.create_engine(url), index=False, dtype={"price": sa.Numeric(8, 2)})
    return url


@pytest.fixture
def source(url):
    sources = context_at().data_sources
    return (sources.add_sqlite if "sqlite" in url else sources.add_postgres)(
        "db", connection_string=url
    )


def whole(asset):
    return asset.add_batch_definition_whole_table("all").get_batch()


def test_every_expectation_gives_the_pandas_result(source, reference, on_pandas):
    batch = whole(source.add_table_asset("rows", table_name="rows"))
    assert_same(
        batch.validate(gx.ExpectationSuite("all", checks(reference)), result_format="COMPLETE"),
        on_pandas,
    )


def test_the_action_fetches_the_columns_to_show(source, tmp_path):
    data = source.add_table_asset("rows", table_name="rows").add_batch_definition_whole_table("all")
    assert_action_shows_columns(source.data_context, data, tmp_path)


def test_query_assets_partitions_and_row_conditions(source):
    rate, rows = (
        {"column": LABEL, "id_columns": [ID], "max_value": 0.05},
        source.add_table_asset("rows", table_name="rows"),
    )
    query = whole(source.add_query_asset("query", query="SELECT * FROM rows WHERE vendor = 'a'"))
    month = rows.add_batch_definition_monthly("month", column="day").get_batch(
        {"year": 2024, "month": 2}
    )
    for found, kept in [
        (query.validate(RATE(**rate)), FRAME["vendor"] == "a"),
        (month.validate(RATE(**rate)), [day.month == 2 for day in FRAME["day"]]),
        (
            whole(rows).validate(RATE(**rate, row_condition=Column("vendor") == "b")),
            FRAME["vendor"] == "b",
        ),
    ]:
        assert found.result, found.exception_info
        assert found.result["observed_value"] == pytest.approx(
            validate(FRAME[kept], RATE(**rate)).result["observed_value"], abs=1e-7
        )


@pytest.fixture
def queries():
    """The statements of every engine, since GX 1.10 makes a new one for each validation."""
    seen = []

    def record(connection, cursor, statement, *rest):
        seen.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", record)
    yield seen
    sa.event.remove(sa.Engine, "before_cursor_execute", record)


def test_a_suite_reads_once_and_only_the_columns_it_needs(source, queries):
    batch = whole(source.add_table_asset("rows", table_name="rows"))
    queries.clear()
    common = {"column": LABEL, "feature_columns": ["x.y", "price"]}
    found = batch.validate(
        gx.ExpectationSuite(
            "two",
            [RATE(**common, max_value=0.9), gxl.ExpectColumnLabelsToNotBeSuspicious(**common)],
        )
    )
    (read,) = [query for query in queries if LABEL in query]
    assert "vendor" not in read
    assert "no_ids" in [
        finding["kind"] for finding in found.results[1].result["details"]["findings"]
    ]


def test_a_table_as_reference_vectors_and_refusals(source, url):
    frame = table(300, noise=0)[0]
    vectors = pd.DataFrame(
        {
            "vector": [str(row) for row in frame.filter(like="x").to_numpy().tolist()],
            "label": frame["label"],
        }
    )
    vectors.to_sql("gold", sa.create_engine(url), index=False)
    gold = source.add_table_asset("gold", table_name="gold").add_batch_definition_whole_table("all")
    flipped = "SELECT vector, CASE label WHEN 'cat' THEN 'dog' ELSE 'cat' END AS label FROM gold"
    batch = whole(source.add_query_asset("flipped", query=flipped))
    found = batch.validate(
        gxl.ExpectColumnLabelsToAgreeWithReference(column="label", reference=gold, max_value=0.1)
    )
    assert found.result["observed_value"] > 0.95
    assert np.array_equal([c["role"] for c in found.result["details"]["columns"]], ["embedding"])
    assert "Did you mean 'label'" in reason(batch.validate(RATE(column="lable", max_value=0.1)))
    assert "no rows" in reason(
        batch.validate(RATE(column="label", max_value=0.1, row_condition=Column("label") == "?"))
    )


def test_a_spot_check_is_drawn_and_judged_in_the_database(source, tmp_path):
    batch = whole(source.add_table_asset("rows", table_name="rows"))
    assert_same_spot_check(batch, batch, tmp_path)


def test_brackets_bytes_a_query_as_reference_and_autocommit(url):
    frame, wrong = table(200, noise=0.1, apart=7)
    frame = frame.assign(age=np.resize(["[0-10]", "[10-20]"], 200), blob=b"\\x00")
    frame.to_sql("odd", sa.create_engine(url), index=False, dtype={"blob": sa.LargeBinary})
    context = context_at()
    add = context.data_sources.add_sqlite if "sqlite" in url else context.data_sources.add_postgres
    source = add("db", connection_string=url, kwargs={"isolation_level": "AUTOCOMMIT"})
    right = ", ".join(map(repr, frame["id"][~wrong]))
    trusted = source.add_query_asset("q", f"SELECT * FROM odd WHERE id IN ({right})")
    agree = gxl.ExpectColumnLabelsToAgreeWithReference(
        column="label", reference=trusted.add_batch_definition_whole_table("all"), max_value=0.3
    )
    batch = whole(source.add_table_asset("odd", table_name="odd"))
    found = batch.validate(agree)
    assert found.success, found.exception_info
    assert found.result["observed_value"] == pytest.approx(0.1, abs=0.03)


def test_numbers_tags_and_votes(url, source):
    other_kinds()[0].to_sql("kinds", sa.create_engine(url), index=False)
    assert_same_for_other_kinds(whole(source.add_table_asset("kinds", table_name="kinds")))
