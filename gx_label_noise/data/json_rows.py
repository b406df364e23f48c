"""JSON Lines, and JSON files that hold one list of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from gx_label_noise.data.data_file import DataFile, Edits
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.places import decoded_text, require_width
from gx_label_noise.data.values import as_json
from gx_label_noise.errors import LabelAuditError

# The standard reader, since pandas' turns "007" and large ids into numbers.
_value_at = json.JSONDecoder().raw_decode
_BETWEEN = re.compile(r"[\s,:]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _has_half_a_character(record: Any) -> bool:
    return bool(re.search("[\ud800-\udfff]", json.dumps(record, ensure_ascii=False)))


def _after_gap(text: str, place: int) -> int:
    gap = _BETWEEN.match(text, place)
    assert gap
    return gap.end()


def _holds_a_table(record: dict[str, Any]) -> bool:
    """As pandas saves one by default: each key leads to a whole column."""
    return bool(record) and all(isinstance(value, dict | list) for value in record.values())


class JsonFile(DataFile):
    """It remembers where each object lies, so that a copy keeps every other byte."""

    def __init__(self, data: bytes, options: FileOptions) -> None:
        self._decoded = decoded_text(data, options)
        self._spans: list[tuple[int, int]] = []
        self.records = records = list(self._objects())
        if len(records) == 1 and _holds_a_table(records[0]) and "annotations" not in records[0]:
            raise LabelAuditError(
                "It holds one object, and not a row for each example. Save a list of objects, as "
                'pandas does with orient="records".'
            )
        require_width(len(set().union(*records)))
        self.cells = pd.DataFrame(records, pd.RangeIndex(1, len(records) + 1), dtype=object)

    def _objects(self) -> Iterator[dict[str, Any]]:
        text = self._decoded.text.rstrip()
        place, end = _after_gap(text, 0), len(text)
        if text.startswith("[", place) and text.endswith("]"):
            place, end = _after_gap(text, place + 1), end - 1
        while place < end:
            try:
                record, after = _value_at(text, place)
                if not isinstance(record, dict):
                    raise json.JSONDecodeError("each row must be one, in braces", text, place)
                if _SURROGATE.search(text, place, after) and _has_half_a_character(record):
                    why = "it holds half of a character, such as \\ud83d; mend or remove that"
                    raise json.JSONDecodeError(why, text, place)
            except json.JSONDecodeError as error:
                raise LabelAuditError(
                    f"Line {error.lineno:,} is not one JSON object: {error.msg}."
                ) from error
            self._spans.append((place, after))
            yield record
            place = _after_gap(text, after)

    def corrected(self, edits: Edits) -> bytes:
        """Each kept object is followed by what followed it, and the last by the file's own ending."""
        text, name, spans = self._decoded.text, self.cells.columns[edits.column], self._spans
        pieces = [text[: spans[0][0]]]
        following = [start for start, _ in spans[1:]] + [len(text)]
        for row, ((start, end), next_start) in enumerate(zip(spans, following, strict=True), 1):
            if row not in edits.dropped:
                record = text[start:end]
                if row in edits.labels:
                    record = _with_value(record, name, as_json(edits.labels[row]))
                pieces += [record, text[end:next_start]]
        ending = text[spans[-1][1] :]
        return self._decoded.encoded("".join([*(pieces[:-1] or pieces), ending]))


def _with_value(record: str, name: str, value: Any) -> str:
    """A label that was a list of one stays so, and text stays as escaped as the rest."""
    place = _after_gap(record, 1)
    while record[place] != "}":
        key, after_key = _value_at(record, place)
        start = _after_gap(record, after_key)
        old, end = _value_at(record, start)
        if key == name:
            written = json.dumps(
                [value] if isinstance(old, list) and not isinstance(value, list) else value,
                ensure_ascii="\\u" in record,
            )
            record, end = record[:start] + written + record[end:], start + len(written)
        place = _after_gap(record, end)
    return record
