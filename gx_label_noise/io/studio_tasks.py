"""Suspects as Label Studio tasks, and the export of those tasks as a review."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gx_label_noise.data.label_studio import REVIEW_KEY, Control, Task, annotator_of, finished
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
    """A task for each line of the review. `data` is what each shows of its row.

    Label Studio refuses a prediction that names no part of its form. So unless the control's `to_name` is
    known, the suggestion is only among the data.
    """
    tasks: list[Task] = []
    for own, line, suggestion in zip(
        data, map(as_json, sheet.to_dict("records")), suggestions, strict=True
    ):
        labels = {"given_label": line["label"], "suggested_label": line["suggested_label"]}
        tasks.append({"data": {**own, **labels, REVIEW_KEY: {**line, _FORM: [*control, task]}}})
        if control.to_name:
            prediction = {"model_version": "gx-label-noise", "score": line["score"]}
            tasks[-1]["predictions"] = [prediction | {"result": [control.result(suggestion)]}]
    return tasks


def review_in(tasks: Sequence[Task]) -> pd.DataFrame:
    """The sheet that our tasks among these make. An open task is undecided.

    Most of a task's answers must agree. Else it is unsure, as a skipped task is.
    """
    return pd.DataFrame([_line(task) for task in tasks if REVIEW_KEY in task["data"]], dtype=object)


def _line(task: Task) -> dict[str, Any]:
    line = dict(task["data"][REVIEW_KEY])
    *control, kind = line.pop(_FORM)
    if not (annotations := finished(task)):
        return line | {"decision": "unsure" * bool(task.get("annotations"))}
    if annotations[-1].get("ground_truth"):
        annotations = annotations[-1:]
    answers = [_answer(Control(*control).label_in(each), kind) for each in annotations]
    text, n_agreeing = Counter(answers).most_common(1)[0]
    text *= 2 * n_agreeing > len(answers)
    who = {
        "reviewer": annotator_of(annotations[-1]),
        "reviewed_at": annotations[-1].get("updated_at"),
    }
    return line | who | {"decision": "" if text else "unsure", "corrected_label": text}


def _answer(label: Any, kind: str) -> str:
    """As a sheet spells it, or "" for an answer that names no one label."""
    if kind == "tags":
        return json.dumps(sorted(label), ensure_ascii=False)
    chosen = label if isinstance(label, list) else [label] * (label is not None)
    return spell(chosen[0]) if len(chosen) == 1 else ""
