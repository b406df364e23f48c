"""Label Studio's JSON export, as a table of labels or of votes."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import pandas as pd

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.data_file import DataFile, Edits, Provenance
from gx_label_noise.results.findings import Finding
from gx_label_noise.results.plain import as_json
from gx_label_noise.tables.identity import heading
from gx_label_noise.wording import SEQUENCES, count_of, name_some, spell

Task = dict[str, Any]
REVIEW_KEY = "label_review"
"""In the data of a task that we wrote: its line of the review."""
ITEM, ANNOTATOR = "id", "annotator"
_NUMBERS = ("number", "rating")
_LISTS = ("choices", "taxonomy")
_LEVELS = " > "
"""Between the levels of a taxonomy."""


class Control(NamedTuple):
    """The part of a labelling form that gives the label, and the part that shows the data."""

    from_name: str
    to_name: str
    type: str

    def label_in(self, annotation: Task) -> Any:
        """A number, or a list of the choices. An annotation that chose nothing has an empty list."""
        for result in annotation.get("result") or ():
            if control_of(result).from_name == self.from_name:
                value = result["value"].get(self.type)
                return [_LEVELS.join(path) for path in value] if self.type == "taxonomy" else value
        return None if self.type in _NUMBERS else []

    def result(self, label: Any) -> Task:
        if self.type in _NUMBERS:
            value = round(float(label)) if self.type == "rating" else float(label)
        else:
            texts = list(map(spell, label if isinstance(label, SEQUENCES) else [label]))
            value = [text.split(_LEVELS) for text in texts] if self.type == "taxonomy" else texts  # type: ignore[assignment]
        return {**self._asdict(), "value": {self.type: value}}


class Export(NamedTuple):
    """What is needed to send some of its tasks back: the control, and each task's data by its id."""

    control: Control
    data: Mapping[Any, Task]


def control_of(result: Task) -> Control:
    kind = result.get("type") or next(iter(result.get("value") or {"": None}))
    return Control(result.get("from_name", "label"), result.get("to_name", "text"), kind)


def is_studio_export(records: Sequence[Task], label: str) -> bool:
    """Unless the label is named by its place in the JSON."""
    is_export = bool(records) and all("data" in each and "annotations" in each for each in records)
    return is_export and label.partition(".")[0] not in records[0]


def finished(task: Task) -> list[Task]:
    """Its annotations that were not skipped. The last is a ground truth, or else the latest."""
    kept = [each for each in task.get("annotations") or () if not each.get("was_cancelled")]
    return sorted(kept, key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or ""))


def annotator_of(annotation: Task) -> Any:
    who = annotation.get("completed_by")
    return who.get("email") or who.get("id") if isinstance(who, Mapping) else who


def _control_named(tasks: Sequence[Task], label: str) -> Control:
    results = (r for task in tasks for each in finished(task) for r in each.get("result") or ())
    controls = {control.from_name: control for control in map(control_of, results)}
    if not controls:
        raise LabelAuditError("No task has an annotation. Export it once some have.", "no_rows")
    if label not in controls and (label != "label" or len(controls) > 1):
        raise LabelAuditError(
            f"The export has no control {label!r}. Give one of {name_some(sorted(controls), 12)} as the label."
        )
    control = controls.get(label) or next(iter(controls.values()))
    if control.type not in (*_NUMBERS, *_LISTS):
        raise LabelAuditError(
            f"The control {control.from_name!r} is of the type {control.type}. Only Choices, Taxonomy, "
            "Number and Rating give a label to a whole task; name one of those."
        )
    return control


class StudioExport(DataFile):
    """A row for each annotated task, or for each annotation: its id, its data, the annotator and the label."""

    def __init__(self, tasks: list[Task], label: str, every_annotation: bool) -> None:
        if not all(isinstance(task.get("data"), Mapping) for task in tasks):
            raise LabelAuditError(
                "It is not Label Studio's JSON export, in which each task has data and annotations. "
                "Export it as JSON, or read a JSON-MIN export without --format."
            )
        self._tasks = [{ITEM: number, **task} for number, task in enumerate(tasks, 1)]
        own = [task for task in self._tasks if REVIEW_KEY not in task["data"]] or self._tasks
        self._control, self._n_reviews = _control_named(own, label), len(tasks) - len(own)
        self._n_open = sum(not finished(task) for task in own)
        self._n_repeated = 0 if every_annotation else sum(len(finished(task)) > 1 for task in own)
        taken, rows = [ITEM, ANNOTATOR, label], []
        for task in own:
            data = {heading(k, taken): v for k, v in task["data"].items() if k != REVIEW_KEY}
            for annotation in finished(task) if every_annotation else finished(task)[-1:]:
                value = self._control.label_in(annotation)
                rows.append(
                    {ITEM: task[ITEM], **data, ANNOTATOR: annotator_of(annotation), label: value}
                )
        index = pd.Index([row[ITEM] for row in rows], name="task")
        is_named = index.is_unique and not every_annotation
        self.cells = pd.DataFrame(
            rows, index if is_named else range(1, len(rows) + 1), dtype=object
        )
        self.cells[ANNOTATOR] = self.cells[ANNOTATOR].map(spell, na_action="ignore")
        self._row_of = dict(zip(self.cells.index, self.cells[ITEM], strict=True))
        self.provenance = Provenance(
            export=Export(self._control, {t[ITEM]: t["data"] for t in own})
        )

    @property
    def findings(self) -> list[Finding]:
        notes = {
            f"The reader skipped {count_of(self._n_open, 'task')} with no annotation.": self._n_open,
            f"The reader skipped {count_of(self._n_reviews, 'task')} of a review.": self._n_reviews,
            f"Of {count_of(self._n_repeated, 'task')} with several annotations, only the ground truth or the "
            "latest is checked. To compare the annotators, check the votes.": self._n_repeated,
        }
        return [Finding("skipped_lines", message) for message, count in notes.items() if count]

    def corrected(self, edits: Edits) -> bytes:
        """The same export, with a new value in the annotation that was checked."""
        labels = {self._row_of[row]: label for row, label in edits.labels.items()}
        dropped = {self._row_of[row] for row in edits.dropped}
        tasks = [deepcopy(task) for task in self._tasks if task[ITEM] not in dropped]
        for task in (task for task in tasks if task[ITEM] in labels):
            results = finished(task)[-1].setdefault("result", [])
            new = self._control.result(as_json(labels[task[ITEM]]))
            own = [
                each for each in results if control_of(each).from_name == self._control.from_name
            ]
            if own:
                own[0]["value"] |= new["value"]
            else:
                results.append(new)
        return json.dumps(tasks, ensure_ascii=False).encode()
