"""The model for a label that is a list of tags."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.tags import MAX_TAGS, TagNoise
from gx_label_noise.engine.models.base import Judgement, LabelModel, PartCounts, Schema
from gx_label_noise.engine.models.consensus import SideColumns
from gx_label_noise.engine.models.unclassed import MIN_ROWS, without_leaks
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding
from gx_label_noise.tables.classes import MIN_CLASS_ROWS, spelling_groups
from gx_label_noise.targets.tags import TagTarget
from gx_label_noise.wording import name_some

Cell = dict[str, Any]
_USUAL_SEPARATORS = "|;,/+& "


@dataclass(frozen=True, eq=False, kw_only=True)
class TagModel(LabelModel):
    """`tags` are those that are judged, by their text. A row keeps any others that it has."""

    detector: TagNoise
    side_columns: SideColumns
    tags: Cell

    @classmethod
    def fit(cls, table: Table, threshold: float) -> "TagModel":
        schema = Schema(table.layout.label, table.classes, {}, table.layout.target)
        screened = table.screened
        cells = _cells(schema, screened.rows)
        _require_split(schema.label, cells)
        tags, findings = _judged_tags(schema.label, cells)
        given = _as_matrix(cells, tags)
        encoder, left_out, on_leaks = without_leaks(table, list(_copies_of(given, table)))
        side_columns = SideColumns(table.layout.group, ())
        features = side_columns.features(
            screened.rows, table.encoder.select(screened.matrix, encoder.blocks), encoder
        )
        detector = TagNoise.fit(
            features, given, random_state=table.random_state, n_jobs=table.n_jobs
        )
        return cls(
            schema=schema._replace(left_out=left_out),
            encoder=encoder,
            detector=detector,
            side_columns=side_columns,
            tags=tags,
            threshold=threshold,
            method="tags",
            noise_rate=detector.noise_rate,
            prior_rate=detector.prior_rate,
            n_fitted=len(cells),
            sampled=not table.sample.is_whole,
            findings=(*findings, *on_leaks, *_on_settled(list(compress(tags, detector.settled)))),
        )

    def _judge_encoded(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Judgement:
        cells = _cells(self.schema, rows)
        given = _as_matrix(cells, self.tags)
        found = self.detector.judge(self.side_columns.features(rows, matrix, self.encoder), given)
        missing, extra = (self._listed(found.switch & side) for side in (~given, given))
        kept = (
            [
                tag
                for text, tag in cell.items()
                if not (text in self.tags and self.tags[text] in gone)
            ]
            for cell, gone in zip(cells, extra, strict=True)
        )
        return Judgement(
            np.ones(len(codes), bool),
            codes,
            found.evidence,
            found.log_ratio,
            proposals=np.fromiter(map(list.__add__, kept, missing), object, len(cells)),
            details={"missing_tags": missing, "extra_tags": extra},
            by_part=found.by_tag.astype(np.float32),
        )

    def _listed(self, marked: Array) -> Array:
        return np.fromiter(
            (list(compress(self.tags.values(), row)) for row in marked), object, len(marked)
        )

    @property
    def parts(self) -> Array:
        return np.fromiter(self.tags.values(), object)

    def count_parts(self, judgement: Judgement, suspect: Array) -> PartCounts:
        """A tag's rate is the share of all rows in which it is missing or extra."""
        shares, evidence = judgement.by_part, judgement.evidence
        if shares is None:
            shares = np.zeros((0, len(self.tags)))
        scores, doubts = (
            shares * values[:, None] for values in (evidence.score, 1 - evidence.support)
        )
        return PartCounts(
            rows=np.full(len(self.tags), len(shares)),
            suspects=np.bincount(shares[suspect].argmax(axis=1), minlength=len(self.tags)),
            scores=scores.sum(axis=0),
            squares=(scores**2).sum(axis=0),
            support=(1 - doubts).sum(axis=0),
            confusion=np.zeros((0, 0)),
        )


def _cells(schema: Schema, rows: pd.DataFrame) -> list[Cell]:
    assert isinstance(schema.target, TagTarget)
    return [tags or {} for tags in schema.target.tags_in(rows[schema.label])]


def _as_matrix(cells: list[Cell], tags: Cell) -> Array:
    place_of, given = (
        {text: place for place, text in enumerate(tags)},
        np.zeros((len(cells), len(tags)), bool),
    )
    for row, cell in enumerate(cells):
        given[row, [place_of[text] for text in cell if text in place_of]] = True
    return given


def _require_split(label: Hashable, cells: list[Cell]) -> None:
    """With the wrong separator every list is read as one tag, and most errors cannot be seen."""
    if any(len(cell) > 1 for cell in cells):
        return
    texts = {text for cell in cells for text in cell}
    for mark in _USUAL_SEPARATORS:
        joined = [t for t in texts if mark in t and set(map(str.strip, t.split(mark))) <= texts]
        if joined:
            raise LabelAuditError(
                f"No row of {label!r} has two tags, yet {name_some(sorted(joined), 3)} joins other tags by "
                f"{mark!r}. Give that as {option('tag_separator')}, or check them as classes.",
                "not_tags",
            )


def _on_settled(tags: list[str]) -> Iterator[Finding]:
    if tags:
        message = (
            f"The features divide the rows into those that should have {name_some(tags)} and those that "
            "should not, so every exception counts as an error. If it may be chance, use a spot check."
        )
        yield Finding("chance_or_noise", message)


def _judged_tags(label: Hashable, cells: list[Cell]) -> tuple[Cell, list[Finding]]:
    counts, value_of = (
        Counter(text for cell in cells for text in cell),
        {t: v for c in cells for t, v in c.items()},
    )
    judged = sorted(
        text for text, n in counts.items() if MIN_CLASS_ROWS <= n <= len(cells) - MIN_CLASS_ROWS
    )
    if not 0 < len(judged) <= MAX_TAGS or len(cells) < MIN_ROWS:
        raise LabelAuditError(
            f"The label {label!r} has {len(judged):,} tags that at least {MIN_CLASS_ROWS} rows have and as many lack, "
            f"in {len(cells):,} rows. It takes 1 to {MAX_TAGS} such tags, and at least {MIN_ROWS} rows.",
            "few_classes",
        )
    findings = []
    if rare := sorted(counts.keys() - set(judged)):
        message = f"Not judged: the tags {name_some(rare, 25)}, which under {MIN_CLASS_ROWS} rows have, or lack."
        findings.append(Finding("small_classes", message))
    if groups := spelling_groups(counts):
        listed = "; ".join(map(name_some, groups[:10]))
        findings.append(
            Finding("spellings", f"Kept apart, but likely spellings of one tag: {listed}.")
        )
    return {text: value_of[text] for text in judged}, findings


def _copies_of(given: Array, table: Table) -> Iterator[Hashable]:
    """Columns of a few values that settle some tag in every row."""
    for name, (cell, names) in table.screened.levels.items():
        if len(names) <= len(cell) / 10:
            present = pd.DataFrame(given).groupby(cell).mean()
            is_common = np.minimum(given.sum(axis=0), (~given).sum(axis=0)) >= 4 * MIN_CLASS_ROWS
            if (present.isin([0, 1]).all() & is_common).any():
                yield name
