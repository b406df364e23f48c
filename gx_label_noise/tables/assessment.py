"""One method's results on a whole table, drawn from its tally."""

from functools import cached_property
from operator import add

import numpy as np
import pandas as pd

from gx_label_noise.choices import SUSPECT, UNASSESSED
from gx_label_noise.detectors.consensus.rates import NoiseRate, part_rate, segment_rate
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.findings import Finding, count_of
from gx_label_noise.tables.listing import Listing
from gx_label_noise.tables.review import identities
from gx_label_noise.tables.roles import Column
from gx_label_noise.tables.table import Table
from gx_label_noise.tables.tally import Counting, Tally

_RATE_COLUMNS = ["rows", "suspects", "estimate", "low", "high"]


def require_assessed(n_assessed: int, n_rows: int, most: float, findings: list[Finding]) -> None:
    """Refuse a verdict that would rest on too little of the table."""
    if n_assessed == 0 or (n_rows - n_assessed) / n_rows > most:
        reasons = " ".join(f.message for f in findings if f.message.startswith("Not assessed"))
        raise LabelAuditError(
            f"{n_rows - n_assessed:,} of {n_rows:,} rows are unassessed, more than max_unassessed "
            f"({most:g}) allows. {reasons} Filter those rows out, or raise max_unassessed."
        )


class Assessment:
    def __init__(self, table: Table, counting: Counting) -> None:
        self.table, self.counting, self.scorer = table, counting, counting.scorer
        tally = table.source.fold(counting.of_chunk, counting.merged, counting.scorer)
        if tally is None or tally.statuses.sum() != table.sample.n_rows:
            raise LabelAuditError(
                "The table changed while it was checked. Check a stable copy of it."
            )
        self.tally: Tally = tally
        self.n_assessed = int(tally.statuses[:UNASSESSED].sum())
        self.n_suspects = int(tally.statuses[SUSPECT])

    @cached_property
    def suspects(self) -> Listing:
        return self.tally.suspects.worst(self.counting.most_listed, self.table.layout.ids)

    def rows(self) -> pd.DataFrame:
        counting = self.counting
        parts = self.table.source.fold(lambda *chunk: [counting.rows(*chunk)], add, self.scorer)
        return pd.concat(parts or [])

    @property
    def columns(self) -> list[Column]:
        reasons = self.scorer.left_out
        return [Column(c.name, c.role, reasons.get(c.name, c.reason)) for c in self.table.columns]

    @property
    def findings(self) -> list[Finding]:
        found = self.table.findings + self.scorer.findings
        counts, novel = self.table.sample.class_counts, self.tally.n_novel
        blank = sum(counts[value] for value in self.scorer.classes.values) - self.n_assessed - novel
        names = pd.DataFrame(identities(self.tally.worst.cells, self.table.layout.ids))
        notes = {
            "no_features": blank
            and f"Not assessed: {count_of(blank, 'row')} with no feature values.",
            "novel_rows": novel
            and f"Not assessed: {count_of(novel, 'novel row')}, unlike any in the reference.",
            "list_cut": self.n_suspects > (self.counting.most_listed or self.n_suspects)
            and f"Only the worst {self.counting.most_listed:,} suspects are listed.",
            "no_ids": self.n_suspects
            and not self.table.names_rows
            and "Rows of this source have no position. Give id_columns to name the suspects.",
            "repeated_ids": self.table.names_rows
            and names.duplicated().any()
            and "Several suspects share an id, so a review could not tell them apart. "
            "Give id_columns that are unique.",
        }
        return found + [Finding(kind, message) for kind, message in notes.items() if message]

    @cached_property
    def noise_rate(self) -> NoiseRate:
        """The mean score of all rows, with the interval that the fitted rows gave."""
        fitted = self.scorer.noise_rate
        assert fitted is not None
        return fitted._moved_to(self.tally.by_class[:, 2].sum() / self.n_assessed)

    @cached_property
    def class_rates(self) -> pd.DataFrame:
        """Among the rows given each label, the share that is wrong."""
        rows = {
            code: (int(n), int(suspects), *part_rate(n, total, squares, self.noise_rate)[:3])
            for code, (n, suspects, total, squares) in enumerate(self.tally.by_class)
            if n
        }
        index = pd.Index(self.scorer.classes.values[list(rows)], dtype=object, name="label")
        return pd.DataFrame(rows.values(), index, _RATE_COLUMNS)

    @cached_property
    def segment_rates(self) -> pd.DataFrame:
        """The rate for each value of `by`, as text. Missing values form the segment ""."""
        rows = {
            name: (int(part[1:].sum()), int(part[0]), *segment_rate(part[1:], self.noise_rate)[:3])
            for name, part in sorted(self.tally.segments.items())
            if part[1:].any()
        }
        return pd.DataFrame(
            rows.values(), pd.Index(list(rows), dtype=object, name="segment"), _RATE_COLUMNS
        )

    @cached_property
    def confusions(self) -> pd.DataFrame:
        """Pairs of given and likely class, by the number of rows expected to be so mislabelled."""
        flows, values = self.tally.flows, self.scorer.classes.values
        given, likely = np.nonzero(flows >= 0.5)
        pairs = pd.DataFrame(
            {
                "label": values[given],
                "suggested_label": values[likely],
                "rows": flows[given, likely],
            }
        )
        return pairs.sort_values("rows", ascending=False, kind="stable", ignore_index=True)
