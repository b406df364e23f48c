"""The review file on disk, in any of its formats. No cell of a spreadsheet can run as a formula."""

import csv
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, open_file, table_in
from gx_label_noise.data.images import without_image_bytes
from gx_label_noise.data.keys import heading, id_values
from gx_label_noise.data.label_studio import ITEM, REVIEW_KEY, Control, Task, annotator_of, finished
from gx_label_noise.data.layout import Layout, for_reviewers
from gx_label_noise.data.output import NO_ROWS, REVIEW_PAGE, SPOT_CHECK_PAGE, Output, OutputKind
from gx_label_noise.data.places import Place, has_content, identity_of, is_file, name_of, read_bytes
from gx_label_noise.data.source import Source, columns_of, no_position
from gx_label_noise.data.values import as_json, records
from gx_label_noise.declaring import as_paths
from gx_label_noise.errors import LabelAuditError, without_secrets
from gx_label_noise.options import Options
from gx_label_noise.review import sheet as sheets
from gx_label_noise.review.content import as_reviewed, restored
from gx_label_noise.review.decisions import DECISIONS, OF_A_FRAME, Decisions, bad_review
from gx_label_noise.review.right_labels import right_labels_in
from gx_label_noise.review.sheet import HEADINGS, Listing, RestoreIds
from gx_label_noise.wording import SEQUENCES, spell

_RISKY = re.compile(r"(?!-?\d+(\.\d+)?$)'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")
_SUFFIXES = (".csv", ".xlsx", ".parquet", ".jsonl", ".json")
_OF_ITEMS = ("label", "score", "n_votes", "alternative_label", "needs_vote")


def _guard(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a CSV cell."""
    return f"'{cell}" if isinstance(cell, str) and _RISKY.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell[1:]) else cell


def guarded(sheet: pd.DataFrame) -> pd.DataFrame:
    return sheet.rename(columns=_guard).map(_guard)


def is_page(path: Place) -> bool:
    return name_of(path).suffix.lower() in (".html", ".htm")


def is_for_label_studio(path: Place) -> bool:
    return _suffix(path) == ".json"


def _suffix(path: Place) -> str:
    if is_page(path):
        raise LabelAuditError(
            f"{path} is the page, and decisions stay in the browser until they are saved. Press "
            f"Save in it, and give the file that it downloads, {name_of(path).stem}.csv."
        )
    if (suffix := name_of(path).suffix.lower()) not in _SUFFIXES:
        raise LabelAuditError(
            f"A review file is .csv or .xlsx, .parquet or .jsonl, .json for Label Studio, or .html for a "
            f"page; got {path}."
        )
    return suffix


def _cells_at(path: Place) -> pd.DataFrame:
    """Text in another encoding is no loss here: ids and labels are matched to the table's."""
    if not is_file(path):
        raise bad_review(f"The review {path} does not exist.")
    try:
        if is_for_label_studio(path):
            ours = (task for task in json.loads(read_bytes(path)) if REVIEW_KEY in task["data"])
            return pd.DataFrame(list(map(_line_of, ours)), dtype=object)
        file = open_file(path, FileOptions(lenient=True), "decision")
        return table_in(file, Wanted("decision"))[0]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        advice = "Save it as .xlsx or CSV, and keep its header."
        if is_for_label_studio(path):
            advice = "Export the tasks from Label Studio as JSON."
        raise bad_review(f"The review {path} cannot be read. {advice}") from error


def _as_sheet(cells: pd.DataFrame, decode: Callable[[str], str] = str) -> pd.DataFrame:
    cells = cells.loc[:, ~cells.columns.duplicated()].rename(columns=lambda name: decode(str(name)))
    cells = sheets.with_our_headings(cells.astype(object).where(cells.notna(), ""))

    def text_of(cell: object) -> str:
        is_list = isinstance(cell, SEQUENCES)
        return json.dumps(list(map(spell, cell))) if is_list else decode(spell(cell))  # type: ignore[call-overload]

    return cells.map(text_of).astype(object)


def _read_sheet(path: Place) -> pd.DataFrame:
    decode = _unguard if _suffix(path) == ".csv" else str
    return _as_sheet(_cells_at(path), decode)


def read_decisions(
    review: Place | pd.DataFrame, origin: Source, layout: Layout, restore: RestoreIds | None = None
) -> Decisions:
    """A review of the table `origin`, whose content is not yet checked.

    A frame may name its rows by its index, as `Audit.suspects` does.
    """
    if not (layout.ids or origin.has_index):
        raise no_position("a review")
    id_columns = [str(heading(str(name), HEADINGS)) for name in layout.ids or origin.index_headings]
    if isinstance(review, pd.DataFrame):
        if not set(id_columns) & set(map(str, review.columns)):
            review = review.assign(**{k: v.array for k, v in id_values(review, ()).items()})
        return sheets.decisions_in(_as_sheet(review), OF_A_FRAME, id_columns, restore)
    sheet = _read_sheet(review)
    if is_for_label_studio(review) and sheet.empty:
        raise bad_review(
            f"{review} holds none of the tasks that were written for a review. Import those into Label "
            "Studio, annotate them, and export them."
        )
    return sheets.decisions_in(sheet, without_secrets(str(review)), id_columns, restore)


def review_output(
    path: Place, inputs: Sequence[Place | None], *, is_spot_check: bool = False
) -> Output:
    """A page, a sheet or a list of tasks, by its ending."""
    if is_page(path):
        return Output(path, SPOT_CHECK_PAGE if is_spot_check else REVIEW_PAGE, inputs)
    _suffix(path)
    noun = "spot check" if is_spot_check else "list of suspects"
    return Output(path, OutputKind(noun, partial(_is_as_exported, is_spot_check)), inputs)


def _is_as_exported(is_spot_check: bool, path: Path) -> bool:
    sheet = _read_sheet(path)
    if is_for_label_studio(path):
        tasks = json.loads(path.read_bytes())
        return tasks == [] or (len(sheet) == len(tasks) > 0 and not sheets.holds_decisions(sheet))
    is_ours = {"label", "decision", "review_format"} <= set(sheet.columns)
    if not is_ours or sheets.is_a_spot_check(sheet) != is_spot_check:
        return False
    return not sheets.holds_decisions(sheet) and not _has_notes_beside_the_sheet(path)


def _has_notes_beside_the_sheet(path: Path) -> bool:
    if _suffix(path) != ".xlsx":
        return False
    with zipfile.ZipFile(path) as book:
        parts = book.namelist()
    n_sheets = sum(bool(re.fullmatch(r"xl/worksheets/[^/]+\.xml", part)) for part in parts)
    return n_sheets > 1 or any("comment" in part.lower() for part in parts)


def _is_as_counted(path: Path) -> bool:
    """A further column holds a person's notes."""
    has_its_columns = set(_read_sheet(path).columns[1:]) == set(_OF_ITEMS)
    return has_its_columns and not _has_notes_beside_the_sheet(path)


ITEMS = OutputKind("table of voted items", _is_as_counted)


def clear_review(output: Output) -> None:
    """Leave a list with no rows, for a run that has none to give. A page stays: a reviewer may be at it."""
    path = output.path
    if not is_page(path):
        columns = list(_read_sheet(path).columns) if has_content(path) else []
        known = columns[: columns.index("review_format") + 1] if "review_format" in columns else []
        write_review(pd.DataFrame(columns=known or list(HEADINGS)), output)
    elif not has_content(path):
        output.write_text(NO_ROWS)


def write_review(sheet: pd.DataFrame, output: Output, others: Iterable[Hashable] = ()) -> None:
    """`others` are the table's columns, which an earlier export may have shown. Any other holds notes."""
    ours = {*map(str, [*sheet.columns, *others]), *HEADINGS, sheets.ROW_CHECK, *sheets.OF_A_DRAW}
    kind = output.kind
    assert kind is not None

    def is_untouched(path: Path) -> bool:
        old = _read_sheet(path)
        has_notes = (old[[name for name in old if name not in ours]] != "").any(axis=None)
        return kind.is_untouched(path) and not has_notes and not _was_typed_over(old, sheet)

    write_sheet(sheet, output._replace(kind=kind._replace(is_untouched=is_untouched)))


def _was_typed_over(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Where the same rows have the same scores, any other label in the old file is a person's."""
    if "score" not in old or "score" not in new or not len(new):
        return False
    ids = list(new.columns[: list(new.columns).index("label")])
    if not ids or not set(ids) <= set(old.columns):
        return False
    old = old.assign(score=pd.to_numeric(old["score"], errors="coerce"))
    both = old.merge(new, on=[*ids, "score"], suffixes=("", " now"))
    changed = (both[n] != both[f"{n} now"] for n in ("label", "suggested_label") if n in old)
    return len(both) == len(old) and any(rows.any() for rows in changed)


def write_sheet(sheet: pd.DataFrame, output: Output) -> None:
    path = output.path
    with output.replacing() as scratch:
        if is_for_label_studio(path):
            if len(sheet):
                message = f"Only a table's suspects can be tasks for Label Studio; got {path}."
                raise LabelAuditError(message)
            scratch.write_text("[]")
        elif (suffix := _suffix(path)) == ".xlsx":
            from gx_label_noise.data.workbook import write_workbook  # slow to import

            write_workbook(sheet, scratch, choices={"decision": DECISIONS})
        elif suffix == ".parquet":
            sheet.to_parquet(scratch, index=False)
        elif suffix == ".jsonl":
            lines = (json.dumps(line, ensure_ascii=False) + "\n" for line in records(sheet))
            scratch.write_text("".join(lines), "utf-8")
        else:
            # Quotes keep a cell whole where the spreadsheet splits on semicolons.
            cells = guarded(sheet)
            cells.to_csv(scratch, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)


_FORM = "form"
"""In a task's line of the review: the control that answers it, and the kind of label."""


def _line_of(task: Task) -> dict[str, Any]:
    """The line of a sheet that one of our tasks makes. An open task is undecided.

    Most of a task's answers must agree. Else it is unsure, as a skipped task is.
    """
    line = dict(task["data"][REVIEW_KEY])
    *control, kind = line.pop(_FORM)
    if not (annotations := finished(task)):
        return line | {"decision": "unsure" * bool(task.get("annotations"))}
    if annotations[-1].get("ground_truth"):
        annotations = annotations[-1:]
    answers = [_answer(Control(*control).label_in(each), kind) for each in annotations]
    text, n_agreeing = Counter(answers).most_common(1)[0]
    text *= 2 * n_agreeing > len(answers)
    last = annotations[-1]
    who = {"reviewer": annotator_of(last), "reviewed_at": last.get("updated_at")}
    return line | who | {"decision": "" if text else "unsure", "corrected_label": text}


def _answer(label: Any, kind: str) -> str:
    """As a sheet spells it, or "" for an answer that names no one label."""
    if kind == "tags":
        return json.dumps(sorted(label), ensure_ascii=False)
    chosen = label if isinstance(label, list) else [label] * (label is not None)
    return spell(chosen[0]) if len(chosen) == 1 else ""


def reviews_on(
    options: Options, origin: Source, read: Source, layout: Layout, classes: Iterable[Any]
) -> list[Decisions]:
    """What each of `options.review` says. One that covers other batches too may use this one's ids for their rows."""
    known, reviews = list(classes), []
    for path in distinct_reviews(options.review):
        if _is_a_sheet(path) or not (layout.ids or origin.has_index):
            review = restored(read_decisions(path, origin, layout), read, layout, known)
            leave_out = options.allow_unknown_ids
            reviews.append(as_reviewed(review, origin, read, layout, leave_out=leave_out))
        else:
            reviews.append(right_labels_in(path, options, origin, read, layout, known))
    return reviews


def distinct_reviews(paths: Any) -> Iterable[Any]:
    return {identity_of(path): path for path in as_paths("review", paths)}.values()


def _is_a_sheet(review: Place | pd.DataFrame) -> bool:
    """An export that has lost its decisions must not pass for a table of right labels."""
    if not isinstance(review, pd.DataFrame) and is_for_label_studio(review):
        return True
    cells = review if isinstance(review, pd.DataFrame) else _cells_at(review)
    headings = set(sheets.with_our_headings(cells).columns)
    only_ours = {"suggested_label", "corrected_label", "review_format"}
    return {"label", "decision"} <= headings or not headings.isdisjoint(only_ours)


def write_tasks(
    rows: Listing, sheet: pd.DataFrame, origin: Source, layout: Layout, output: Output
) -> None:
    """A task for each line of the review, with what it shows of its row.

    For a table that did not come from Label Studio, the control is named like the label column.
    Label Studio refuses a prediction that names no part of its form. So unless the control's `to_name` is
    known, the suggestion is only among the data.
    """
    named_like_the_label = Control(str(layout.label), "", layout.kind.studio_control)
    control, export = origin.export or (named_like_the_label, None)
    names = [ITEM] if export else [*layout.ids, *layout.for_reviewers(origin.columns)]
    cells = columns_of(rows.cells, layout.ids, origin.as_written, names)
    if export:
        data = [export[each] for each in cells[ITEM]]
        shown = partial(for_reviewers, excluded=layout.excluded, asked=layout.carried)
        data = [{key: each[key] for key in shown(each)} for each in data]
    else:
        data = list(map(as_json, without_image_bytes(cells, names).to_dict("records")))
    tasks: list[Task] = []
    lines, form = map(as_json, sheet.to_dict("records")), [*control, layout.kind.task]
    for own, line, suggestion in zip(data, lines, rows.grades["alternative_label"], strict=True):
        labels = {"given_label": line["label"], "suggested_label": line["suggested_label"]}
        tasks.append({"data": {**own, **labels, REVIEW_KEY: {**line, _FORM: form}}})
        if control.to_name:
            prediction = {"model_version": "gx-label-noise", "score": line["score"]}
            prediction["result"] = [control.result(as_json(suggestion))]
            tasks[-1]["predictions"] = [prediction]
    output.write_text(json.dumps(tasks, ensure_ascii=False, indent=1))
