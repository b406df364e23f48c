"""The noise-rate gate on 5 million rows: python -m benchmarks.engines [postgres] [spark]."""

import sys

import great_expectations as gx
import sqlalchemy as sa

import gx_label_noise.expectations as gxl
from benchmarks import servers
from benchmarks.measure import alone, peak_gigabytes, timed

ROWS, FEATURES = 5_000_000, 20
LABEL = "CASE WHEN id % 20 < 2 THEN 1 - id % 2 ELSE id % 2 END AS label"  # 10% are wrong


def gate(batch):
    with timed() as watch:
        found = batch.validate(
            gxl.ExpectColumnLabelNoiseRateToBeBetween(
                column="label", id_columns=["id"], max_value=0.05
            )
        )
    assert found.result["details"]["n_assessed"] == ROWS, found.exception_info
    return {**vars(watch), "estimate": found.result["observed_value"]}


def sources():
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    return context.data_sources


def postgres():
    features = ", ".join(f"random() + random() + 0.3 * (id % 2) AS x{n}" for n in range(FEATURES))
    with servers.postgres() as url:
        with sa.create_engine(url).begin() as connection:
            connection.execute(
                sa.text(
                    f"CREATE UNLOGGED TABLE rows AS SELECT id, {LABEL}, {features} "
                    f"FROM generate_series(1, {ROWS}) AS id"
                )
            )
        asset = (
            sources()
            .add_postgres("db", connection_string=url)
            .add_table_asset("rows", table_name="rows")
        )
        return gate(asset.add_batch_definition_whole_table("all").get_batch())


def spark():
    features = [
        f"rand({n}) + rand({n + 99}) + 0.3 * (id % 2) AS x{n}"
        for n in range(0, 1000 * FEATURES, 1000)
    ]
    with servers.spark() as session:
        frame = session.range(ROWS, numPartitions=4).selectExpr("id", LABEL, *features)
        asset = sources().add_spark("spark", persist=False).add_dataframe_asset("rows")
        found = gate(
            asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
        )
        return {**found, "jvm": peak_gigabytes(session.sparkContext._gateway.proc.pid)}  # noqa: SLF001


if __name__ == "__main__":
    for name in sys.argv[1:] or ("postgres", "spark"):
        print(
            name,
            {key: round(value, 3) for key, value in vars(alone(globals()[name])).items()},
            flush=True,
        )
