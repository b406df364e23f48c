"""Labels that are not checked, and are refused as what they are: tags for each token, boxes and pairs."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.shapes import as_object
from gx_label_noise.tables.values import NUMBERS
from gx_label_noise.wording import SEQUENCES, name_some, spell

_SEQUENCE_REPEATS = 3
"""Nearly every sentence has this many more tokens than different tags, and a careless list does not."""
_BOX_KEYS = (
    {"bbox"},
    {"bboxes"},
    {"box"},
    {"boxes"},
    {"xmin", "ymin"},
    {"x_min", "y_min"},
    {"x1", "y1"},
    {"x", "y", "width"},
)
_BOX_NUMBERS = (4, 5)
"""Its corners, or its centre and size, with its class or without."""
_PAIR = {"chosen", "rejected"}


def require_one_label(name: Hashable, cell: Any) -> None:
    """Refuse a cell that labels the parts of an example."""
    cell = as_object(cell)
    if _holds_boxes(cell):
        raise LabelAuditError(
            f"Column {name!r} holds boxes, which are not checked: crop each box to an image with its own "
            "row and class, and check that table.",
            "boxes",
        )
    if isinstance(cell, SEQUENCES) and _is_a_sequence(tags := list(cell)):
        raise LabelAuditError(
            f"Column {name!r} holds a sequence with one tag for each token, as in {name_some(tags)}, which is "
            "not checked: make a table with a row for each token, and check that.",
            "sequences",
        )


def require_no_pairs(label: Hashable, columns: Collection[str]) -> None:
    """A table that has a label of its own beside a pair is checked as any other."""
    column = str(label).partition(".")[0]
    if set(columns) >= _PAIR and (column in _PAIR or not {column, str(label)} & set(columns)):
        raise LabelAuditError(
            "Pairs of a chosen and a rejected answer are not checked as they are: give each answer a row with "
            'frame.melt(frame.columns.difference(["chosen", "rejected"]), var_name="label", value_name="answer"), '
            "and check that table's label.",
            "pairs",
        )


def _holds_boxes(cell: Any) -> bool:
    inner = cell[0] if isinstance(cell, SEQUENCES) and len(cell) else cell
    if isinstance(inner, Mapping):
        return any(keys <= inner.keys() for keys in _BOX_KEYS)
    is_nested = inner is not cell and isinstance(inner, SEQUENCES)
    return is_nested and len(inner) in _BOX_NUMBERS and all(isinstance(n, NUMBERS) for n in inner)


def _is_a_sequence(tags: Sequence[Any]) -> bool:
    """A list that names a tag again and again has one for each token. A slip may repeat a tag once."""
    is_marks = all(isinstance(tag, NUMBERS) and tag in (0, 1) for tag in tags)
    return not is_marks and len(tags) - len(set(map(spell, tags))) >= _SEQUENCE_REPEATS
