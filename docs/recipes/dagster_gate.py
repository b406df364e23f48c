"""Dagster: training runs only if the day's labels pass. LABELS_FOLDER holds the suite and the day."""

import json
import os
import subprocess

import dagster as dg


@dg.asset
def labels() -> None:
    """Writes today.csv."""


@dg.asset_check(asset=labels, blocking=True)
def label_gate() -> dg.AssetCheckResult:
    command = [
        "gx-label-noise",
        "check",
        "today.csv",
        "--suite",
        "suite.json",
        "--history",
        "runs",
        "--json",
    ]
    done = subprocess.run(command, cwd=os.environ["LABELS_FOLDER"], capture_output=True, text=True)
    verdict = json.loads(done.stdout)["verdict"]
    reasons = " ".join(reason["message"] for reason in verdict["reasons"])
    return dg.AssetCheckResult(passed=verdict["passed"], description=reasons)


@dg.asset(deps=[labels])
def model() -> None:
    """Trains."""


daily = dg.ScheduleDefinition(name="daily", target=[labels, model], cron_schedule="0 6 * * *")
defs = dg.Definitions(assets=[labels, model], asset_checks=[label_gate], schedules=[daily])
