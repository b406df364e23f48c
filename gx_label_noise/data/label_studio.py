"""Label Studio's JSON export, as a table of labels or of votes."""

import json
import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from os import PathLike
from typing import Any, NamedTuple
from urllib.parse import unquote

import pandas as pd

from gx_label_noise.data.data_file import DataFile, Edits, files_under, skipped
from gx_label_noise.data.keys import heading
from gx_label_noise.data.values import as_json
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.findings import Finding
from gx_label_noise.wording import SEQUENCES, count_of, name_some, spell

Task = dict[str, Any]
REVIEW_KEY = "label_review"
"""In the data of a task that we wrote: its line of the review."""
ITEM, ANNOTATOR = "id", "annotator"
_NUMBERS = ("number", "rating")
_LISTS = ("choices", "taxonomy")
_LEVELS = " > "
"""Between the levels of a taxonomy."""
_OF_A_PART = {"start", "end", "x", "points", "rle", "item_index"}
"""Keys that place a result in a span, a box, an outline, a mask or an item of a list."""


class Control(NamedTuple):
    """The part of a labelling form that gives the label, and the part that shows the data.

    Attributes:
        is_nested: Whether each of its choices is a path, as a taxonomy's are.
    """

    from_name: str
    to_name: str
    type: str
    is_nested: bool = False

    def label_in(self, annotation: Task) -> Any:
        """A number, or a list of the choices. An annotation that chose nothing has an empty list."""
        every = annotation.get("result") or ()
        results = [each for each in every if each.get("from_name", "label") == self.from_name]
        values = [result["value"] for result in results]
        if results[1:] or any(_OF_A_PART & {*result, *result["value"]} for result in results):
            raise LabelAuditError(
                f"The control {self.from_name!r} labels regions or items of a task, and only a label for a "
                "whole task is checked. Make a table with a row for each region, and check that.",
                "regions",
            )
        if self.type in _NUMBERS:
            return values[0].get(self.type) if values else None
        chosen = (values[0].get(self.type) if values else None) or []
        return [_LEVELS.join(each) if isinstance(each, list) else each for each in chosen]

    def result(self, label: Any) -> Task:
        value: Any
        if self.type in _NUMBERS:
            value = round(float(label)) if self.type == "rating" else float(label)
        else:
            texts = list(map(spell, label if isinstance(label, SEQUENCES) else [label]))
            has_paths = self.is_nested or self.type == "taxonomy"
            value = [text.split(_LEVELS) for text in texts] if has_paths else texts
        names = {"from_name": self.from_name, "to_name": self.to_name, "type": self.type}
        return {**names, "value": {self.type: value}}


def control_of(result: Task) -> Control:
    kind = result.get("type") or next(iter(result.get("value") or {"": None}))
    chosen = (result.get("value") or {}).get("choices") or ()
    is_nested = any(isinstance(each, list) for each in chosen)
    return Control(result.get("from_name", "label"), result.get("to_name", "text"), kind, is_nested)


def is_studio_export(records: Sequence[Task], label: str) -> bool:
    """Unless the label is named by its place in the JSON."""
    is_export = bool(records) and all("data" in each and "annotations" in each for each in records)
    return is_export and label.partition(".")[0] not in records[0]


def _submitted(task: Task) -> list[Task]:
    return [each for each in task.get("annotations") or () if not each.get("was_cancelled")]


def _is_rejected(annotation: Task) -> bool:
    """By the project's own review. An annotation that was changed since has another last action."""
    if action := annotation.get("last_action"):
        return bool(action == "rejected")
    reviews = sorted(annotation.get("reviews") or (), key=lambda each: each.get("created_at") or "")
    return bool(reviews) and reviews[-1].get("accepted") is False


def tasks_in_storage(folder: str | PathLike[str]) -> list[Task]:
    """A project's target storage has a file for each annotation, which holds its task."""
    tasks: dict[Any, Task] = {}
    for file in sorted(files_under(folder), key=lambda file: (len(file.name), file)):
        stored = json.loads(file.read_bytes())
        if "task" in stored:
            task = stored.pop("task")
            tasks.setdefault(task["id"], task | {"annotations": []})["annotations"].append(stored)
        else:  # it was set to store whole tasks
            tasks[stored["id"]] = stored
    return list(tasks.values())


def _as_a_path(cell: Any) -> Any:
    """Label Studio serves its own files at addresses that start with /data."""
    if not isinstance(cell, str):
        return cell
    if cell.startswith("/data/local-files/"):
        root = os.environ.get("LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT", "")
        return os.path.join(root, unquote(cell.partition("?d=")[2]))
    return unquote(cell.removeprefix("/data/")) if cell.startswith("/data/upload/") else cell


def finished(task: Task) -> list[Task]:
    """Its annotations that were neither skipped nor rejected. The last is a ground truth, or else the latest."""
    kept = [each for each in _submitted(task) if not _is_rejected(each)]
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
        self._control = _control_named(own, label)
        n_open = sum(not _submitted(task) for task in own)
        self.findings = skipped(n_open, "task", "with no annotation")
        self.findings += skipped(len(tasks) - len(own), "task", "of a review")
        if not every_annotation and (n_repeated := sum(len(finished(task)) > 1 for task in own)):
            message = (
                f"Of {count_of(n_repeated, 'task')} with several annotations, only the ground truth or the "
                "latest is checked. To compare the annotators, check the votes."
            )
            self.findings.append(Finding("skipped_lines", message))
        taken, rows = [ITEM, ANNOTATOR, label], []
        for task in own:
            data = {
                heading(k, taken): _as_a_path(v) for k, v in task["data"].items() if k != REVIEW_KEY
            }
            for annotation in finished(task) if every_annotation else finished(task)[-1:]:
                value = self._control.label_in(annotation)
                who = annotator_of(annotation)
                rows.append({ITEM: task[ITEM], **data, ANNOTATOR: who, label: value})
            if _submitted(task) and not finished(task) and not every_annotation:
                rows.append({ITEM: task[ITEM], **data, ANNOTATOR: None, label: None})  # unassessed
        index = pd.Index([row[ITEM] for row in rows], name="task")
        is_named = index.is_unique and not every_annotation
        names = index if is_named else range(1, len(rows) + 1)
        self.cells = pd.DataFrame(rows, names, dtype=object)
        self.cells[ANNOTATOR] = self.cells[ANNOTATOR].map(spell, na_action="ignore")
        self.export = self._control, {task[ITEM]: task["data"] for task in own}

    def corrected(self, edits: Edits) -> bytes:
        """The same export, with a new value in the annotation that was checked."""
        labels = {self.cells.at[row, ITEM]: label for row, label in edits.labels.items()}
        dropped = {self.cells.at[row, ITEM] for row in edits.dropped}
        tasks = [deepcopy(task) for task in self._tasks if task[ITEM] not in dropped]
        for task in (task for task in tasks if task[ITEM] in labels):
            results = (finished(task) or _submitted(task))[-1].setdefault("result", [])
            new = self._control.result(as_json(labels[task[ITEM]]))
            own = [r for r in results if control_of(r).from_name == self._control.from_name]
            if own:
                own[0]["value"] |= new["value"]
            else:
                results.append(new)
        return json.dumps(tasks, ensure_ascii=False).encode()
