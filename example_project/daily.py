"""Three days of the daily gate, on the digits that scikit-learn ships (E. Alpaydin and C. Kaynak)."""

import shutil
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from example_project.project import OUTPUT, run_checkpoint
from gx_label_noise import fit_reference, read_history
from gx_label_noise.detectors import corrupt_labels

DAYS = ("Monday", "Tuesday", "Wednesday")
HISTORY = OUTPUT / "history"


def _tables() -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """A trusted table, and a batch for each day. On Tuesday, one vendor's labels are planted wrong."""
    digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
    digits["vendor"] = np.resize(["north", "south"], len(digits))
    days = [digits[start : start + 200].copy() for start in (1000, 1200, 1400)]
    careless = days[1]["vendor"] == "south"
    days[1].loc[careless, "target"] = corrupt_labels(days[1]["target"][careless], 0.3)
    return digits[:1000], days


def three_days() -> Iterator[str]:
    """Fits once, gates each day, and tells what the history holds."""
    trusted, days = _tables()
    model = OUTPUT / "digits.model"
    fit_reference(trusted, "target", exclude_columns="vendor").save(model)
    shutil.rmtree(HISTORY, ignore_errors=True)
    for batch in days:
        run_checkpoint("daily_gate", batch, model=str(model))
    for day, run in zip(DAYS, read_history(HISTORY).itertuples(), strict=True):
        failing = f", by vendor {', '.join(run.failing)}" if run.failing else ""
        yield f"{day}: {run.outcome.upper()}, {run.estimate:.1%} wrong{failing}"
    yield f"To draw the trend: gx-label-noise history {HISTORY} --report trend.html"
