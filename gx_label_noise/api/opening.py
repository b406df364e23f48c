"""From what a user gives, tables and the paths of files, to an examination."""

from functools import singledispatch
from os import PathLike
from typing import Any

import pandas as pd

from gx_label_noise.engine.examination import Examination
from gx_label_noise.engine.models.reference import Reference
from gx_label_noise.engine.table import Table
from gx_label_noise.engine.workspace import Workspace
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.files import read_like
from gx_label_noise.io.review_file import read_decisions
from gx_label_noise.io.review_sheet import id_headings
from gx_label_noise.options import Options
from gx_label_noise.review.decisions import Decisions
from gx_label_noise.sources.local import FrameSource
from gx_label_noise.tables.source import Source


def source_of(table: Any) -> Source:
    return table if isinstance(table, Source) else FrameSource(table)


@singledispatch
def any_source(table: Any) -> Source:
    """The same, also for a Spark DataFrame. The expectations register GX's batches."""
    if type(table).__module__.startswith("pyspark.sql"):
        from gx_label_noise.sources.spark import SparkSource

        return SparkSource(table)
    return source_of(table)


def examine(work: Workspace, options: Options) -> Examination:
    return Examination(work, options, _reference(work.table, options), _decisions(work, options))


def open_table(table: Any, options: Options) -> Examination:
    """Refuses at once what the labels alone show cannot be checked."""
    examination = examine(Workspace(Table(source_of(table), options)), options)
    examination.require_enough_labels()
    return examination


def _reference(table: Table, options: Options) -> Reference | None:
    given = options.reference
    if given is None:
        return None
    if isinstance(given, str | PathLike):
        return Reference(str(given), lambda: FrameSource(read_like(given, table)))
    source = source_of(given.copy() if isinstance(given, pd.DataFrame) else given)
    return Reference(source, lambda: source)


def _decisions(work: Workspace, options: Options) -> Decisions | None:
    """The review of a table's rows, read once for all its checks."""
    table, path = work.table, options.review
    if path is None:
        return None
    if not table.names_rows:
        raise LabelAuditError("Rows of this source have no position, so a review needs id_columns.")
    headings = id_headings(table.sample.rows, table.layout.ids)
    return work.once(("review", str(path)), lambda: read_decisions(path, headings))
