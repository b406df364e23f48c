"""From a table of votes, long or wide, to the votes that count."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import (
    Classes,
    count_labels,
    holds_collections,
    holds_tags,
    unlike_classes,
)
from gx_label_noise.data.keys import heading, row_names
from gx_label_noise.data.labels import Census, label_findings, numbers_in
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.shaped import with_fields
from gx_label_noise.data.shapes import as_object
from gx_label_noise.data.source import Source, whole
from gx_label_noise.data.values import as_text, levels, plain
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.findings import Finding
from gx_label_noise.kinds.tags import TagKind
from gx_label_noise.naming import option, parts_of, setting
from gx_label_noise.options import VoteOptions
from gx_label_noise.votes.agreement import Votes
from gx_label_noise.wording import SEQUENCES, count_of

MAX_VOTES = 20_000_000
"""Every vote is held in one process."""
_MAX_CELLS = 100_000_000
"""Items times classes, of which several arrays are held at once."""


class Ballots(NamedTuple):
    """The votes that count, with the user's own values for their codes.

    Attributes:
        scale: A level, or "tags".
        values: Classes, numbers, or lists of tags as JSON.
    """

    votes: Votes
    items: pd.Index
    annotators: pd.Index
    values: Array
    scale: str
    n_rows: int
    findings: list[Finding]


def ballots_in(source: Source, options: VoteOptions) -> Ballots:
    rows = _of_wide(source, options) if options.is_wide else _of_long(source, options)
    labels, scale = rows.iloc[:, 0], options.scale
    if scale == "nominal" and (holds_collections(labels) or holds_tags(levels(labels)[1], "")):
        scale = "tags"
    label, values, findings = _coded_labels(labels, scale, options)
    (item, items), (annotator, annotators) = _coded(rows.iloc[:, 1]), _coded(rows.iloc[:, 2])
    cast = pd.DataFrame({"item": item, "annotator": annotator, "label": label})
    cast = cast[(cast >= 0).all(axis=1)]
    if n_nameless := int(np.sum(label >= 0)) - len(cast):
        message = f"The count leaves out {count_of(n_nameless, 'vote')} with no item or annotator."
        findings.append(Finding("missing_labels", message))
    if 1 - len(cast) / len(rows) > options.max_unassessed or cast.empty:
        raise LabelAuditError(
            f"{len(rows) - len(cast):,} of {len(rows):,} votes lack a label, item or annotator, more than "
            f"{option('max_unassessed')} allows. Filter them out, or raise it.",
            "unassessed",
        )
    once = _once_each(cast, options.random_state)
    if len(once) < len(cast):
        message = (
            f"The count leaves out {count_of(len(cast) - len(once), 'repeated vote')}. An annotator's commonest "
            "label for an item counts once, and a tie is settled by lot."
        )
        findings.append(Finding("repeated_votes", message))
    kept, codes = zip(*(np.unique(once[name], return_inverse=True) for name in once), strict=True)
    n_counts = max(len(kept[0]), len(once.drop_duplicates(["annotator", "label"])))
    if scale in ("nominal", "tags") and len(kept[2]) * n_counts > _MAX_CELLS:
        raise LabelAuditError(
            f"Items times classes may be at most {_MAX_CELLS:,}. Check a part of them.", "too_large"
        )
    items, annotators = (
        pd.Index(names[places].tolist(), tupleize_cols=False, name=column)
        for names, places, column in zip((items, annotators), kept, rows.columns[1:], strict=False)
    )
    return Ballots(Votes(*codes), items, annotators, values[kept[2]], scale, len(rows), findings)


def _of_long(source: Source, options: VoteOptions) -> pd.DataFrame:
    named = {
        "the label": options.label,
        option("item_column"): options.item_column,
        option("annotator_column"): options.annotator_column,
    }
    source = with_fields(source, named.values())
    columns = [find_column(name, source.columns, given_as) for given_as, name in named.items()]
    if len(set(columns)) < 3:
        raise LabelAuditError(
            "The label, the item and the annotator must be three different columns."
        )
    rows = whole(source, columns, MAX_VOTES)
    return (
        _one_vote_a_row(rows)
        if any(isinstance(as_object(c), SEQUENCES) for c in rows.iloc[:1000, 2])
        else rows
    )


def _one_vote_a_row(rows: pd.DataFrame) -> pd.DataFrame:
    """Argilla keeps an item's votes in one list, and their annotators in another."""
    label, _, annotator = rows.columns
    lists = {name: rows[name].astype(object).map(as_object) for name in (label, annotator)}
    try:
        return pd.DataFrame({name: lists.get(name, rows[name]) for name in rows}).explode(
            [label, annotator]
        )
    except ValueError as error:
        raise LabelAuditError(
            f"In some row, {label!r} and {annotator!r} list different numbers of votes. Give each vote its annotator."
        ) from error


def _of_wide(source: Source, options: VoteOptions) -> pd.DataFrame:
    """A blank cell is an item that the annotator was not given. Rows are the items, unless a column names those."""
    parts, item = parts_of(options.label), options.item_column
    source = with_fields(source, [*parts, item])
    columns = [find_column(part, source.columns, "the label") for part in parts]
    if item is not None:
        item = find_column(item, [*source.columns, *source.index_names], option("item_column"))
    rows = whole(source, [*columns, *([] if item is None else [item])], MAX_VOTES / len(columns))
    if item is not None:
        items = rows[item].to_numpy(object)
    elif source.has_index and rows.index.is_unique:
        item = " / ".join(source.index_headings)
        items = np.array(rows.index if rows.index.nlevels == 1 else row_names(rows, ()), object)
    else:
        item, items = "row", np.arange(len(rows))
    votes = pd.DataFrame(
        {
            options.label: pd.concat([rows[name].astype(object) for name in columns]).array,
            item: np.tile(items, len(columns)),
            heading("annotator", [str(item)]): np.repeat(np.array(columns, object), len(rows)),
        }
    )
    labels = votes.iloc[:, 0]
    return votes[labels.notna() if holds_collections(labels) else as_text(labels) != ""]


def _coded(column: pd.Series) -> tuple[Array, Array]:
    """Codes in the order of the values, so that the rows' order decides nothing."""
    codes, values = levels(plain(column))
    order = np.asarray(pd.factorize(values, sort=True)[0], int)
    return np.append(order, -1)[codes], values[np.argsort(order)]


def _coded_labels(
    labels: pd.Series, scale: str, options: VoteOptions
) -> tuple[Array, Array, list[Finding]]:
    """Each vote's position among the distinct values, or -1; those values; and notes on them."""
    counts = Counter[Any]()
    if scale == "nominal":
        counts = count_labels(labels)
        if unlike := unlike_classes(counts):
            raise LabelAuditError(
                f"Each vote must be one class, but in {labels.name!r} {unlike[0]}. For numbers give "
                f"{setting('level', 'interval')}, and for lists {option('tag_separator')}.",
                "not_classes",
            )
        codes, values = Classes(counts).codes(labels), Classes(counts).values
    elif scale == "tags":
        codes, values = _coded(pd.Series(TagKind(options.tag_separator).texts(labels)))
    else:
        codes, values = _coded(pd.Series(_on_the_scale(labels, scale)))
    if not len(values):
        raise LabelAuditError("There is no vote. Check the data and any filter on it.", "no_rows")
    census = Census(labels.name, len(labels), int(np.sum(codes >= 0)), counts)
    return codes, values, label_findings(census)


def _on_the_scale(labels: pd.Series, level: str) -> Array:
    try:
        return numbers_in(labels)
    except LabelAuditError as error:
        raise LabelAuditError(
            f"With {setting('level', level)}, each vote in {labels.name!r} must be a finite number. Give the "
            "steps of the scale numbers in their order, such as 1 for bad and 3 for good.",
            error.code,
        ) from error


def _once_each(cast: pd.DataFrame, seed: int) -> pd.DataFrame:
    pair = ["item", "annotator"]
    counted = cast.groupby([*pair, "label"]).size().reset_index(name="times")
    leading = counted[counted["times"] == counted.groupby(pair)["times"].transform("max")]
    by_lot = leading.sample(frac=1, random_state=seed).drop_duplicates(pair)
    return by_lot.sort_index().drop(columns="times")
