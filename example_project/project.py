"""Opens the GX project in this folder, and runs its checkpoints."""

from pathlib import Path

import great_expectations as gx
import pandas as pd
from great_expectations.checkpoint import CheckpointResult
from great_expectations.core import ExpectationValidationResult

import gx_label_noise  # noqa: F401  An installed plugin needs no import, and a checkout does.

FOLDER = Path(__file__).parent
OUTPUT = FOLDER / "output"


def run_checkpoint(name: str, table: pd.DataFrame, **parameters: str) -> CheckpointResult:
    context = gx.get_context(mode="file", project_root_dir=FOLDER)
    return context.checkpoints.get(name).run({"dataframe": table}, parameters)


def failures(run: CheckpointResult) -> list[str]:
    """Why each expectation failed."""
    results = [result for suite in run.run_results.values() for result in suite.results]
    return [_why(result) for result in results if not result.success]


def _why(result: ExpectationValidationResult) -> str:
    if verdict := result.result.get("details", {}).get("verdict"):
        return " ".join(reason["message"] for reason in verdict["reasons"])
    return result.exception_info["exception_message"] or result.expectation_config.type
