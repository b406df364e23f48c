"""Reading what earlier releases stored. Nothing else in the package knows an old format.

A result needs no more than this, since each field that was added to it has a default.
"""

import json
import re
from collections.abc import Hashable, Mapping
from datetime import date
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import numbers_in
from gx_label_noise.data.keys import hash_cells, text_digests
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.data.values import FAR_SECONDS, ISO_DATE, as_seconds, as_text, levels, plain
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.wording import name_some, spell

if TYPE_CHECKING:
    from gx_label_noise.kinds.base import Kind
    from gx_label_noise.review.decisions import Decisions

_FORMAT_1_TOKENS = 128
_LEAST_MOVED = 0.2
"""The share of the checked rows that must have changed. A few edited cells are no accident."""
_FOUND_ELSEWHERE = 0.8
"""The share of the changed values that must still be in their column."""

# Results


def migrated_verdict(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The first release stored only `passed`."""
    return {"outcome": "passed" if stored["passed"] else "failed", **stored}


# Saved models


def migrated_model(header: Any) -> Any:
    """The model's tree in today's format."""
    tree = header["model"]
    for migrate in (_from_format_1, _from_format_2)[header["format_version"] - 1 :]:
        tree = {"kind": "trusted", "fields": migrate(tree["fields"])}
    return tree


def _from_format_1(fields: Any) -> Any:
    """It held classes only, with their fields at the top."""
    knowledge = {"kind": "class knowledge", "fields": fields}
    added = {"task": "class", "image_encoder": None, "knowledge": knowledge}
    return fields | added | dict.fromkeys(["loss", "own_rate"], fields["contradicted"])


def _from_format_2(fields: Any) -> Any:
    """It did not record how its own labels differ from what it predicts."""
    knowledge = fields["knowledge"]
    knowledge = knowledge | {"fields": knowledge["fields"] | {"transition": None}}
    return fields | {"baseline": None, "knowledge": knowledge}


def migrated_part(tree: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept only a text encoder's name, and format 2 no scale for images and no origin for numbers."""
    if "sentences" in tree:
        return {"kind": "sentences", "fields": {"name": tree["sentences"], "revision": None}}
    added = {"pictures": {"scale": None}, "number scale": {"origin": 0.0}}.get(tree.get("kind", ""))
    return tree | {"fields": added | tree["fields"]} if added else tree


def pooled_as_in_format_1(model: Any, pooling_file: Path) -> Any:
    """A sentence model that pools the first tokens, and uses no further module or prompt."""
    settings = json.loads(pooling_file.read_text("utf-8"))
    mode = "cls" if settings.get("pooling_mode_cls_token") else "mean"
    pooling = type(model[1])
    pooled = type(model)(modules=[model[0], pooling(model[0].auto_model.config.hidden_size, mode)])
    pooled.max_seq_length = _FORMAT_1_TOKENS
    return pooled


# Reviews and spot checks


def label_keys_in_format_1(kind: "Kind", labels: pd.Series) -> Array:
    """Its spot checks spelled a widened float32 with all its digits."""
    if not kind.parses_numbers:
        return kind.keys(labels)
    texts = ["" if np.isnan(n) else spell(float(f"{n:.15g}")) for n in numbers_in(labels)]
    return np.array(texts, object)


def says_correct_for_relabel(words: pd.Series, content_checks: Array) -> bool:
    """The first format's words were confirm and correct. Where a file of it uses both, their sense is plain."""
    return bool((words == "confirm").any() and (content_checks == "").all())


def require_in_place(decisions: "Decisions", source: Source, layout: Layout) -> None:
    """By `row_check`, refuse lines whose rows have moved. A file's rows must also be unchanged.

    A program may well add or scale columns between a review and its use.
    """
    names = [name for name in source.as_written.columns if name != layout.label]
    checked = np.array([bool(re.fullmatch("r[0-9a-f]{16}", c)) for c in decisions.row_check], bool)
    checked &= (decisions.decision != "") | (decisions.draw is not None)
    if layout.ids or not names or not checked.any():
        return
    keys = np.array([int(c[1:], 16) for c in decisions.row_check[checked]], np.uint64)

    def of_chunk(chunk: pd.DataFrame) -> list[tuple[int, str]]:
        found = hash_cells(chunk, names)
        if (formerly := _without_far_dates(chunk)) is not chunk:
            found = np.where(np.isin(found, keys), found, hash_cells(formerly, names))
        here = np.isin(found, keys)
        lines = decisions.lines_of(chunk[here], layout)
        # A check starts with a letter, so that no spreadsheet takes it for a number.
        return [(line, f"r{key:016x}") for line, key in zip(lines, found[here], strict=True)]

    present = set(source.as_written.select(names).collect(of_chunk))
    in_place = np.array([pair in present for pair in enumerate(decisions.row_check)])
    elsewhere = np.isin(decisions.row_check, [check for _, check in present])
    # A folder's images and an export's tasks have names of their own.
    is_numbered_file = source.is_a_file and not source.index_names
    decisions.refuse(
        checked & ~in_place & (elsewhere | is_numbered_file),
        "names rows by their place, and the table has been sorted or changed since, at",
        f"Use the table as it was exported, and give {option('id_columns')} next time.",
        by_place=True,
    )


def _without_far_dates(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows as they were hashed under pandas 2 in format 1. The same object, if that is no different."""
    blanked = rows
    for name, column in rows.items():
        if column.dtype.kind == "O" or isinstance(column.dtype, pd.StringDtype):
            codes, values = levels(column)
            is_date = [
                isinstance(v, date) or bool(re.fullmatch(ISO_DATE, spell(v))) for v in values
            ]
            dates = pd.Series(values, dtype=object).where(is_date)
            if (is_far := np.append(np.abs(as_seconds(dates)) > FAR_SECONDS, False)[codes]).any():
                blanked = blanked.copy()
                blanked[name] = column.mask(is_far)
    return blanked


def require_unmoved(decisions: "Decisions", source: Source, layout: Layout) -> None:
    """By a `content_check` of "c" parts, refuse a spot check whose values are now in other rows."""
    is_checked = np.array([check.startswith("c") for check in decisions.content_check], bool)
    if not is_checked.any():
        return
    rows, name, ids = decisions.rows_in(source, layout), decisions.name, layout.ids
    rows = rows[is_checked[decisions.lines_of(rows, layout)]]
    checks = decisions.content_check[decisions.lines_of(rows, layout)]
    parts = (re.findall(r"c(.{4})(.{8})", check) for check in checks)
    then = pd.DataFrame(list(map(dict, parts)))
    tags = pd.Series(text_digests(list(map(str, source.columns)), 4), list(source.columns))
    # These tags are short, and one that two columns share says nothing of either.
    tag_of = tags[tags.isin(list(then)) & ~tags.duplicated(keep=False)].to_dict()
    if not tag_of:
        return
    now, moved = columns_of(rows, ids, source, list(tag_of)), []
    for column, tag in tag_of.items():
        lost = then[tag][then[tag].to_numpy() != _of_cells(now[column])]
        is_much = len(lost) >= _LEAST_MOVED * len(rows)
        if is_much and _share_found(lost, column, source) >= _FOUND_ELSEWHERE:
            moved.append(column)
    if moved:
        raise LabelAuditError(
            f"The values of {name_some(moved)} have moved to other rows since the spot check {name} was "
            "drawn, so the reviewer saw other rows than these. Check the join or the sort that moved them.",
            "other_draw",
        )


def _share_found(digests: pd.Series, column: Hashable, source: Source) -> float:
    wanted = set(digests)
    cells = source.select([column])
    found = cells.fold(lambda chunk, _: wanted & set(_of_cells(chunk[column])), or_)
    return float(digests.isin(found or ()).mean())


def _of_cells(values: pd.Series) -> Array:
    return text_digests(as_text(plain(values)), 8)
