"""Writing an examination's rows to a review file."""

from collections.abc import Hashable, Sequence

from gx_label_noise.engine.listing import Listing
from gx_label_noise.engine.table import Table
from gx_label_noise.io.review_file import write_review
from gx_label_noise.io.review_sheet import review_sheet
from gx_label_noise.options import Path


def export_rows(table: Table, rows: Listing, shown: Sequence[Hashable], path: Path) -> None:
    """Columns to show that were not kept beside the rows are read again, by id."""
    layout = table.layout
    if unread := [name for name in shown if name not in layout.listed]:
        rows = rows.with_columns(table.origin, layout.ids, unread)
    write_review(review_sheet(rows, layout.ids, shown, named=table.names_rows), path)
