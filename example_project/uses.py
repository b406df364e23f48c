"""The three uses: a data contract, a validation report, and a gate before training."""

from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from example_project.project import OUTPUT, failures, run_checkpoint


class LabelsRejectedError(Exception):
    """A checkpoint failed, so the step did not run."""


def _require(checkpoint: str, table: pd.DataFrame) -> None:
    run = run_checkpoint(checkpoint, table)
    if not run.success:
        raise LabelsRejectedError("; ".join(failures(run)))


def load(table: pd.DataFrame) -> Path:
    """The last step of an ETL job: publish the table only if it keeps its contract."""
    _require("data_contract", table)
    table.to_parquet(OUTPUT / "wine.parquet")
    return OUTPUT / "wine.parquet"


def report(table: pd.DataFrame) -> Path:
    """A scheduled job that stops nothing, and leaves a report for people to read."""
    run_checkpoint("validation_report", table)
    return max(OUTPUT.glob("*/validation_report-cultivar.html"))


def train(table: pd.DataFrame) -> Pipeline:
    """Train a model only if the gate passes."""
    _require("training_gate", table)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    return model.fit(table.drop(columns=["bottle", "cultivar"]), table["cultivar"])
