"""A month of the daily gate, on the digits that scikit-learn ships (E. Alpaydin and C. Kaynak).

One vendor's labels are planted wrong for a week. The reviewer is played by a script that knows the truth.
"""

import shutil
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from example_project.project import OUTPUT, run_checkpoint
from gx_label_noise import (
    audit_labels,
    draw_spot_check,
    fit_reference,
    judge_history,
    judge_spot_check,
)
from gx_label_noise.detectors import corrupt_labels

DAYS = pd.date_range("2026-02-01", "2026-02-28")
BAD_WEEK = DAYS[14:21]
HISTORY = OUTPUT / "history"


def _delivery(digits: pd.DataFrame, day: pd.Timestamp) -> tuple[pd.DataFrame, pd.Series]:
    """A day's batch, and its true labels."""
    batch = digits.sample(140, random_state=day.day).assign(
        vendor=np.resize(["north", "south"], 140)
    )
    truth = batch["target"].copy()
    if day in BAD_WEEK:
        careless = corrupt_labels(truth, 0.5, random_state=day.day)
        batch["target"] = truth.mask(batch["vendor"] == "south", careless)
    return batch, truth


def _review(batch: pd.DataFrame, truth: pd.Series, day: pd.Timestamp) -> None:
    path, labels = HISTORY / f"spot-{day:%F}.csv", batch[["target", "vendor"]]
    draw_spot_check(labels, "target", path, by="vendor", rows=8)
    sheet = pd.read_csv(path)
    is_right = sheet["label"].to_numpy() == truth[sheet["row"]].to_numpy()
    sheet.assign(decision=np.where(is_right, "keep", "drop")).to_csv(path, index=False)
    judge_spot_check(labels, "target", path, by="vendor").to_history(HISTORY, batch_date=day)


def a_month() -> Iterator[str]:
    """Fits once, checks and reviews each day, and tells what the history proves."""
    digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
    model = fit_reference(digits[:900], "target")
    model.save(path := OUTPUT / "digits.model")
    shutil.rmtree(HISTORY, ignore_errors=True)
    for day in DAYS:
        batch, truth = _delivery(digits[900:], day)
        if day == BAD_WEEK[1]:  # the same step, as a checkpoint
            run = run_checkpoint("daily_gate", batch, model=str(path), day=f"{day:%F}")
            yield f"The checkpoint on {day:%F}: {'PASSED' if run.success else 'FAILED'}"
        else:
            audit = audit_labels(batch, "target", reference=model, by="vendor")
            audit.to_history(HISTORY, batch_date=day, bound="low")
        _review(batch, truth, day)

    period = judge_history(HISTORY, max_noise_rate=0.05)
    for vendor, share in period.segments.iterrows():
        yield f"{vendor}: {share['outcome'].upper()}, from {share['low']:.1%} to {share['high']:.1%} wrong"
    yield from period.alarm_sentences
    yield f"For the statement: gx-label-noise history {HISTORY} --max-noise-rate 0.05 --report month.html"
