"""Tables that are read in batches: python -m benchmarks.large_tables [files] [postgres] [spark].

The files hold 10 million rows of 20 columns. On an engine, the noise-rate gate checks 5 million.
"""

import contextlib
import io
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import great_expectations as gx
import sqlalchemy as sa

import gx_label_noise.expectations as gxl
from benchmarks import servers
from benchmarks.measure import alone, peak_gigabytes, timed
from benchmarks.speed import as_table, noisy
from gx_label_noise import audit_labels
from gx_label_noise.cli.commands import run

PARTS = 10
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


def write(folder):
    frame = as_table(*noisy(10**7, 19, 2, 5)[:2])
    for part in range(PARTS):
        frame[part::PARTS].to_parquet(Path(folder, f"part-{part}.parquet"), index=False)
    return {}


def command_line(folder):
    with timed() as watch, contextlib.redirect_stdout(io.StringIO()) as printed:
        run(["check", folder, "--label", "label"])
    return {**vars(watch), "found": printed.getvalue().splitlines()[0]}


def lazy(table):
    with timed() as watch:
        rate = audit_labels(table, "label").noise_rate
    return {**vars(watch), "found": f"{rate.estimate:.1%} wrong"}


def polars_scan(folder):
    import polars

    return lazy(polars.scan_parquet(f"{folder}/*.parquet"))


def duckdb_relation(folder):
    import duckdb

    return lazy(duckdb.read_parquet(f"{folder}/*.parquet"))


def files():
    with TemporaryDirectory() as parts:
        alone(write, parts)
        for reader in (command_line, polars_scan, duckdb_relation):
            done = alone(reader, parts)
            print(
                f"{reader.__name__}: {done.seconds:.0f} s in {done.gigabytes:.2f} GB; {done.found}",
                flush=True,
            )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("files", "postgres", "spark"):
        if name == "files":
            files()
        else:
            figures = vars(alone(globals()[name]))
            print(name, {key: round(value, 3) for key, value in figures.items()}, flush=True)
