"""Suspects as Label Studio tasks, and the export of those tasks as a review."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gx_label_noise.io.label_studio import (
    REVIEW_KEY,
    Control,
    Task,
    annotator_of,
    finished,
)
from gx_label_noise.results.plain import as_json
from gx_label_noise.wording import spell

_FORM = "form"
"""In a task's line of the review: the control that answers it, and the kind of label."""


def as_tasks(
    sheet: pd.DataFrame,
    data: Sequence[Task],
    suggestions: Sequence[Any],
    control: Control,
    task: str,
) -> list[Task]:
    """A task for each line of the review. `data` is what each shows of its row."""
    lines, form = map(as_json, sheet.to_dict("records")), [*control, task]
    return [
        {
            "data": {**own, "given_label": line["label"], REVIEW_KEY: {**line, _FORM: form}},
            "predictions": [
                {
                    "model_version": "gx-label-noise",
                    "score": line["score"],
                    "result": [control.result(suggestion)],
                }
            ],
        }
        for own, line, suggestion in zip(data, lines, suggestions, strict=True)
    ]


def review_in(tasks: Sequence[Task]) -> pd.DataFrame:
    """The sheet that our tasks among these make. A skipped task is unsure, and an open one undecided."""
    return pd.DataFrame([_line(task) for task in tasks if REVIEW_KEY in task["data"]], dtype=object)


def _line(task: Task) -> dict[str, Any]:
    line = dict(task["data"][REVIEW_KEY])
    *control, kind = line.pop(_FORM)
    if not (annotations := finished(task)):
        return line | {"decision": "unsure" * bool(task.get("annotations"))}
    last = annotations[-1]
    label = Control(*control).label_in(last)
    if kind == "tags":
        text = json.dumps(sorted(label), ensure_ascii=False)
    else:
        chosen = label if isinstance(label, list) else [label] * (label is not None)
        text = spell(chosen[0]) if len(chosen) == 1 else ""
    who = {"reviewer": annotator_of(last), "reviewed_at": last.get("updated_at")}
    return line | who | {"decision": "" if text else "unsure", "corrected_label": text}
