"""Ten million rows of 20 columns, read in batches: python -m benchmarks.large_files."""

import contextlib
import io
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import alone, timed
from benchmarks.speed import as_table, noisy
from gx_label_noise import audit_labels
from gx_label_noise.cli.commands import run

PARTS = 10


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


if __name__ == "__main__":
    with TemporaryDirectory() as parts:
        alone(write, parts)
        for reader in (command_line, polars_scan, duckdb_relation):
            done = alone(reader, parts)
            print(
                f"{reader.__name__}: {done.seconds:.0f} s in {done.gigabytes:.2f} GB; {done.found}",
                flush=True,
            )
