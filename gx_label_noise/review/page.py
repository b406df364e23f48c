"""The page in which a person reviews rows: one file that needs no network and no server."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from os import PathLike
from pathlib import PurePath
from typing import Any, NamedTuple

from gx_label_noise.kinds.presentation import Entry
from gx_label_noise.naming import without_secrets
from gx_label_noise.report import words
from gx_label_noise.results.sections import Neighbour, RowInContext
from gx_label_noise.wording import score_text


class PageRow(NamedTuple):
    """A row to decide on. A spot check's has no suggestion, score or neighbours."""

    name: str
    label: str
    cells: Sequence[str]
    pictures: Sequence[str] = ()
    suggested: str | None = None
    score: str | None = None
    neighbours: Sequence[Neighbour] = ()

    @classmethod
    def in_context(cls, found: RowInContext, label: str, suggested: str) -> "PageRow":
        score = "; ".join(filter(None, [score_text(found.row.score), words.details(found.row)]))
        return cls(
            found.row.name, label, found.cells, found.pictures, suggested, score, found.neighbours
        )


class SavedSheet(NamedTuple):
    """What the page fills in and saves. Its cells cannot run as formulas.

    Attributes:
        classes, class_cells: The classes as they are shown, and as they are saved. Without any,
            a correction is typed.
        words: What a file that is loaded may say, and the decision that each stands for.
    """

    header: list[str]
    lines: list[list[str]]
    classes: list[str]
    class_cells: list[str]
    words: dict[str, str]


class Stopping(NamedTuple):
    """When a spot check has seen enough. See `SequentialTest.boundaries`."""

    limit: float
    confidence: float
    boundaries: list[tuple[int, int]]


@dataclass(frozen=True, kw_only=True)
class ReviewPage:
    """A review of suspects, or a spot check.

    Attributes:
        scope: Names the draw. A browser keeps decisions for one scope and one file.
        stopping: For a spot check that may end early.
        n_left_out: Rows that were asked for, and that a page has no room for.
    """

    label: str
    data_name: str | None
    columns: list[str]
    rows: list[PageRow]
    sheet: SavedSheet
    entry: Entry
    scope: str = ""
    is_spot_check: bool = False
    n_left_out: int = 0
    stopping: Stopping | None = None

    def render(self, path: str | PathLike[str]) -> str:
        """The page saves its decisions under the name of `path`, as CSV."""
        from gx_label_noise.report.templating import environment  # slow to import

        created = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        others = list(dict.fromkeys(other for row in self.rows for other in row.neighbours))
        place_of = {other: place for place, other in enumerate(others)}
        rows = [
            {
                **row._asdict(),
                "key": self._key(row),
                "neighbours": [place_of[n] for n in row.neighbours],
            }
            for row in self.rows
        ]
        data: dict[str, Any] = {
            "key": _digest([self.is_spot_check, self.label, self.scope]),
            "isSpotCheck": self.is_spot_check,
            "created": created,
            "fileName": f"{PurePath(without_secrets(str(path))).stem}.csv",
            "columns": self.columns,
            "rows": rows,
            "neighbours": [vars(other) for other in others],
            "entry": self.entry._asdict(),
            "sheet": self.sheet._asdict(),
            "boundaries": self.stopping.boundaries if self.stopping else None,
        }
        template = environment.get_template("review.html")
        return template.render(page=self, data=data, created=created)

    def _key(self, row: PageRow) -> str:
        """The browser keeps a decision under this and the row's content check, so it outlives the page."""
        return _digest([row.name, row.label])


def _digest(parts: list[Any]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
