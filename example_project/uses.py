"""The uses: a data contract, a validation report, a gate before training, and a spot check."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from example_project.project import OUTPUT, failures, run_checkpoint
from gx_label_noise import AuditResult, draw_spot_check


class LabelsRejectedError(Exception):
    """A checkpoint failed, so the step did not run."""


def _require(checkpoint: str, table: pd.DataFrame) -> None:
    run = run_checkpoint(checkpoint, table)
    if not run.success:
        raise LabelsRejectedError(" ".join(failures(run)))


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


def prove(table: pd.DataFrame, labelled_by: str, review: Callable[[Path], None]) -> list[str]:
    """Gate labels that features cannot vouch for. Gives each check's verdict, with its basis."""
    spot_check = OUTPUT / "spot.csv"
    spot_check.unlink(missing_ok=True)  # a real one would be kept, and is never overwritten
    draw_spot_check(table, "diagnosis", spot_check, id_columns="case", rows=100)
    review(spot_check)
    run = run_checkpoint("spot_check", table, spot_check=str(spot_check), labelled_by=labelled_by)
    (suite,) = run.run_results.values()
    return [_described(result.result) for result in suite.results]


def _described(result: dict) -> str:
    verdict = AuditResult.from_dict(result["details"]).verdict
    basis = verdict.basis.replace("_", " ")
    return f"by {basis}: {verdict.state.upper()}, an estimated {result['observed_value']:.1%} wrong"
