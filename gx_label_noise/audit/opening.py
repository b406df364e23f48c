"""From what a user gives, tables and the paths of files, to an examination."""

from collections.abc import Iterable
from functools import partial
from os import PathLike
from typing import Any

import pandas as pd

from gx_label_noise.audit.examination import Examination
from gx_label_noise.audit.fitted_reference import FittedReference
from gx_label_noise.audit.model_file import is_model_file, read_model
from gx_label_noise.audit.sample import Table
from gx_label_noise.audit.trusted import Reference
from gx_label_noise.data.arrow import source_of
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, read_table
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.places import identity_of
from gx_label_noise.data.shaped import shaped_for
from gx_label_noise.data.source import Source
from gx_label_noise.data.values import kind_of, plain
from gx_label_noise.declaring import as_paths
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.opening import as_given
from gx_label_noise.naming import option
from gx_label_noise.options import Options, Path, Paths
from gx_label_noise.review.decisions import Decisions, Panel
from gx_label_noise.review.files import read_decisions
from gx_label_noise.review.identity import as_reviewed, restored
from gx_label_noise.review.sheet import RestoreIds, id_headings


def examine(table: Table, options: Options) -> Examination:
    return Examination(table, options, _reference(table, options), _decisions(table, options))


def open_table(table: Any, options: Options) -> Examination:
    """Refuses at once what the labels alone show cannot be checked."""
    source = as_given(table, options) if isinstance(table, str | PathLike) else source_of(table)
    examination = examine(Table(shaped_for(source, options), options), options)
    examination.require_enough_labels()
    return examination


def _reference(table: Table, options: Options) -> Reference | None:
    given = options.reference
    if given is None:
        return None

    def shaped(source: Source) -> Source:
        """A batch that has only codes is compared with the reference's codes."""
        has_codes = all(str(each).isdecimal() for each in table.census.class_counts)
        return shaped_for(
            source, options, class_names=not (table.census.class_counts and has_codes)
        )

    if isinstance(given, FittedReference):
        return given.as_reference()
    if isinstance(given, str | PathLike) and is_model_file(given):
        return Reference(str(given), lambda: read_model(given))
    if isinstance(given, str | PathLike):
        return Reference(str(given), lambda: shaped(_read_like(given, table)))
    source = source_of(given.copy() if isinstance(given, pd.DataFrame) else given)
    return Reference(source, lambda: shaped(source))


def _read_like(path: Path, table: Table) -> Source:
    """A reference file, parsed but for the columns that `table` holds as text."""
    rows = table.sample.rows
    as_text = {
        str(c.name)
        for c in table.columns
        if c.name in rows
        and c.role not in ("number", "date")
        and kind_of(plain(rows[c.name])) == "string"
    }
    as_text |= set(map(str, table.layout.set_aside)) - set(
        map(str, table.layout.probabilities.values())
    )
    wanted = Wanted(
        str(table.layout.label),
        list(map(str, table.layout.read)),
        lambda name: name not in as_text,
        table.layout.format,
    )
    return read_table(path, FileOptions(), wanted)


def reviews_of(
    paths: Paths,
    origin: Source,
    read: Source,
    layout: Layout,
    classes: Iterable[Any],
    restore: RestoreIds | None = None,
) -> list[Decisions]:
    """Reviews of the table `origin`, of which `read` has at least the ids. Their content is not yet checked."""
    if not (layout.ids or origin.has_index):
        raise LabelAuditError(
            f"Rows of this source have no position, so a review needs {option('id_columns')}."
        )
    reviews, headings = [], id_headings(layout.ids, origin.index_headings)
    for path in {identity_of(path): path for path in as_paths("review", paths)}.values():
        reviews.append(restored(read_decisions(path, headings, restore), read, layout, classes))
    return reviews


def decisions_on(
    paths: Paths,
    origin: Source,
    read: Source,
    layout: Layout,
    classes: Iterable[Any],
    *,
    allow_unknown: bool,
) -> Decisions:
    """A review that covers other batches too may use this one's ids for their rows."""
    reviews = reviews_of(paths, origin, read, layout, classes)
    return Panel.of(
        [as_reviewed(each, origin, read, layout, leave_out=allow_unknown) for each in reviews]
    ).settled


def _decisions(table: Table, options: Options) -> Decisions | None:
    """The reviews of a table's rows, read once for all its checks."""
    paths = options.review
    if paths is None:
        return None
    arguments = paths, table.origin, table.source, table.layout, table.census.class_counts
    key = "review", options.allow_unknown_ids, *map(identity_of, as_paths("review", paths))
    return table.once(
        key, partial(decisions_on, *arguments, allow_unknown=options.allow_unknown_ids)
    )
