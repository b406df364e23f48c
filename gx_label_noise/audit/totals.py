"""Step 5, total: every figure of one model on a whole table, drawn from its tally."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import add

import numpy as np
import pandas as pd

from gx_label_noise import findings
from gx_label_noise.audit.model import Grader
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.tally import Tally, most_listed
from gx_label_noise.data.keys import row_names
from gx_label_noise.declaring import SUSPECT, UNASSESSED
from gx_label_noise.detectors.base import RowScores
from gx_label_noise.detectors.rates import NoiseRate, part_rate, segment_rate
from gx_label_noise.errors import option, setting
from gx_label_noise.features.roles import Column
from gx_label_noise.findings import AMBIGUOUS_ROWS, CHANCE, Finding, Reading, interval_of
from gx_label_noise.kinds.base import findings_from
from gx_label_noise.options import Options
from gx_label_noise.review.sheet import Listing
from gx_label_noise.wording import name_some, not_assessed, percent, spell

RATE_COLUMNS = ["rows", "suspects", "estimate", "low", "high", "ceiling"]
_LEAST_CONFUSED_ROWS = 0.5
"""A pair of classes is listed if its expected number of rows rounds to at least one."""


# The readings that depend on who made the labels.
#
# Recorded facts differ by chance, so an ambiguous row is no error. People err most on ambiguous rows.
# A model or a rule makes the same error on all rows that look alike, and the features learn it.

_SURE_SHARE = 0.3
"""Careful people make about this share of the usual number of errors on ambiguous rows."""
_CARELESS_SHARE = 1.0
"""On texts and images, which are often labelled in haste, people may make this much more than usual."""
_IF = {
    "records": "the labels are recorded facts, such as churn or a price",
    "people": "people made the labels",
}


def step_to_say(labeller: str) -> str:
    return f"If {_IF[labeller]}, add {setting('labelled_by', labeller)}."


def with_peoples_errors(rate: NoiseRate, peoples: float) -> NoiseRate:
    """`rate`, where it takes ambiguous rows as chance. `peoples` is the estimate if they hold errors."""
    extra = max(peoples - rate.estimate, 0.0)
    low, high = rate.low + _SURE_SHARE * extra, min(1.0, rate.high + extra)
    return NoiseRate(rate.estimate + extra, low, high, rate.known)


class Totals:
    """Building it refuses a verdict that would rest on too few rows, or on a review of other rows.

    Attributes:
        n_shown_wrong: Labels that are known to be wrong, by a review that the grader may lack.
        doubts: Readings that come from outside the model.
    """

    def __init__(self, sample: Sample, grader: Grader, tally: Tally, options: Options) -> None:
        self.sample, self.grader, self.model, self.tally = sample, grader, grader.model, tally
        self.options, self.n_shown_wrong = options, tally.n_rejected
        self.doubts: Sequence[Reading] = ()
        self._most_listed = most_listed(sample)
        self.n_assessed = sample.census.n_rows - int(tally.statuses[UNASSESSED])
        self.n_suspects = int(tally.statuses[SUSPECT])
        sample.require_assessed(self.n_assessed, self.findings, options.max_unassessed)
        if grader.decisions is not None and tally.rows_per_line is not None:
            allowed = options.allow_unknown_ids
            grader.decisions.require_matched(tally.rows_per_line, allow_unknown=allowed)

    def knowing(self, n_wrong: int, *doubts: Reading) -> "Totals":
        """The same, with what the grader was not told."""
        totals = Totals(self.sample, self.grader, self.tally, self.options)
        totals.n_shown_wrong, totals.doubts = n_wrong, doubts
        return totals

    @cached_property
    def suspects(self) -> Listing:
        return self.tally.suspects.worst(self._most_listed, self.sample.layout.ids)

    def queue(self, most: int | None, columns: Sequence[Hashable]) -> Listing:
        """The worst assessed rows, suspect or not, with at least these of the columns read."""
        if most is not None and most <= len(self.tally.worst):
            return self.tally.worst.take(slice(most))
        grader, ids = self.grader, self.sample.layout.ids

        def of_chunk(chunk: pd.DataFrame, scores: RowScores) -> Listing:
            rows = grader.worst(chunk, grader.graded(chunk, scores), most)
            return replace(rows, cells=rows.cells[list(columns)])

        def merged(a: Listing, b: Listing) -> Listing:
            return a + b if most is None else (a + b).worst(most, ids)

        found = self.sample.source.fold(of_chunk, merged, self.model.score)
        assert found is not None
        return found.worst(most, ids)

    def rows(self) -> pd.DataFrame:
        frame = self.grader.frame
        parts = self.sample.source.fold(lambda *chunk: [frame(*chunk)], add, self.model.score)
        return pd.concat(parts or [])

    @property
    def columns(self) -> list[Column]:
        """A reference may use a column that is constant in a small batch."""
        columns = self.sample.columns_without(self.model.left_out)
        used = self.model.inputs.encoder.blocks
        return [replace(c, reason=None) if c.name in used else c for c in columns]

    @property
    def findings(self) -> list[Finding]:
        own = [*self._on_unassessed_rows(), *self._on_the_list(), *self._on_new_classes()]
        own += findings_from(self.doubts)
        return list(dict.fromkeys([*self.sample.findings, *self.model.findings, *own]))

    def _on_unassessed_rows(self) -> Iterator[Finding]:
        n_novel, n_unreadable = self.tally.n_novel, self.tally.n_unreadable
        if n_unreadable:
            named = self.tally.unreadable
            more = f"; and {n_unreadable - len(named):,} more" * (n_unreadable > len(named))
            lead = not_assessed(n_unreadable, "image", "that cannot be read").removesuffix(".")
            yield Finding("unreadable_images", f"{lead}: {'; '.join(named)}{more}.")
        # A table's own fit drops a class that has no feature values. Its rows count as blank ones.
        judge = self.model.judge if self.model.reference_key else self.sample.kind
        n_unassessed = judge.n_judgeable(self.sample.census) - self.n_assessed
        if (n_blank := n_unassessed - n_novel - n_unreadable) > 0:
            yield findings.blank_rows_finding(n_blank)
        if n_novel:
            message = not_assessed(n_novel, "novel row", "unlike any in the reference")
            yield Finding("novel_rows", message)

    def _on_new_classes(self) -> Iterator[Finding]:
        """A reviewer may have found a class that the labeller never gave, or have misspelt one."""
        decisions, known = self.grader.decisions, set(map(spell, self.model.judge.choices))
        known |= set(map(spell, self.sample.census.class_counts))
        if decisions and known and (new := sorted(set(decisions.corrections) - {"", *known})):
            message = f"The review names {name_some(new)}, which no row is given. Those rows count as wrong."
            yield Finding("new_classes", message)

    def _on_the_list(self) -> Iterator[Finding]:
        if self._most_listed and self.n_suspects > self._most_listed:
            yield Finding("list_cut", f"Only the worst {self._most_listed:,} suspects are listed.")
        names_rows, worst = self.sample.names_rows, self.tally.worst.suspects.cells
        if not names_rows and self.n_suspects:
            message = f"Rows of this source have no position. Give {option('id_columns')} to name the suspects."
            yield Finding("no_ids", message)
        if names_rows and pd.Index(row_names(worst, self.sample.layout.ids)).has_duplicates:
            message = (
                "Several suspects share an id, so a review could not tell them apart. "
                f"Give {option('id_columns')} that are unique."
            )
            yield Finding("repeated_ids", message)

    @cached_property
    def _by_scores(self) -> NoiseRate:
        """The mean score of all rows, with the interval that the fitted rows gave."""
        fitted, learnt, counts = self.model.judge.noise_rate, self.grader.learnt, self.tally
        rate = fitted.moved_to(counts.score / self.n_assessed)
        if learnt is None:
            return rate
        # A review never narrows the interval of the rows that it left alone.
        left_alone = 1 - (counts.n_confirmed + counts.n_rejected) / self.n_assessed
        known = [fitted, learnt.rate] if learnt.found_hidden else [fitted]
        below = max(each.estimate - each.low for each in known)
        above = max(each.high - each.estimate for each in known)
        return NoiseRate.around(rate.estimate, left_alone * below, left_alone * above)

    @property
    def _adds_peoples_errors(self) -> bool:
        """Whether the scores hold people's usual errors, which no review has measured."""
        return self.grader.counts_ambiguous and self.grader.learnt is None

    @cached_property
    def _by_chance(self) -> NoiseRate:
        """The rate before people's usual errors are added."""
        return self.model.judge.noise_rate if self._adds_peoples_errors else self._by_scores

    @cached_property
    def _by_people(self) -> NoiseRate:
        if self.grader.counts_ambiguous and not self._adds_peoples_errors:
            return self._by_scores
        return with_peoples_errors(self._by_chance, self.tally.peoples_score / self.n_assessed)

    def _readings_of(self, by_chance: NoiseRate, by_people: NoiseRate) -> list[Reading]:
        """The readings of the table, or of a part of it, that the user has not ruled out."""
        labelled_by = self.options.labelled_by if self.model.weighs_ambiguity else "records"
        why = "The rows are too few, or the features too weak, to part wrong labels from chance."
        chance = Reading.of(by_chance, CHANCE, why)
        why = f"If the ambiguous rows hold errors, about {percent(by_people.estimate)} are wrong."
        people = Reading.of(by_people, AMBIGUOUS_ROWS, why)
        why = "A model or a rule errs alike on rows that look alike, and the features learn such errors."
        learnt = Reading(code="learnt_errors", why=why, low=by_people.estimate, high=1.0)
        if self.model.reads_media:
            extra = by_people.estimate - by_chance.estimate
            people = replace(people, high=min(1.0, people.high + _CARELESS_SHARE * extra))
        left_open = {"records": [chance], "people": [people], "model": [people, learnt]}
        if labelled_by is not None:
            return left_open[labelled_by]

        as_records, as_people = step_to_say("records"), step_to_say("people")
        why = "Texts and images are often labelled by a model or a rule, and the features learn its errors."
        return [
            replace(chance, ruled_out_by=(as_people,)),
            replace(people, ruled_out_by=(as_records,)),
            *[replace(learnt, why=why, ruled_out_by=(as_people,))] * self.model.reads_media,
        ]

    @cached_property
    def readings(self) -> list[Reading]:
        """Of the assessed rows. None can undo what a reviewer decided."""
        least = self.n_shown_wrong / self.n_assessed
        most = 1 - self.tally.n_confirmed / self.n_assessed
        readings = [*self._readings_of(self._by_chance, self._by_people), *self._other_readings]
        ends = (np.clip([each.low, each.high], least, most).tolist() for each in readings)
        return [replace(r, low=lo, high=hi) for r, (lo, hi) in zip(readings, ends, strict=True)]

    @property
    def _other_readings(self) -> list[Reading]:
        """The fit's other readings, but for those that `labelled_by` rules out, and the doubts."""
        labelled_by, still_open = self.options.labelled_by, []
        steps = () if labelled_by else (step_to_say("records"),)
        for reading in self.model.readings:
            if reading.code != AMBIGUOUS_ROWS:
                still_open.append(reading)
            elif labelled_by != "records":
                still_open.append(replace(reading, ruled_out_by=(*reading.ruled_out_by, *steps)))
        return [*still_open, *self.doubts]

    @cached_property
    def noise_rate(self) -> NoiseRate:
        """The estimate is the likeliest reading's, and the interval spans them all."""
        likeliest = self._by_people if self._adds_peoples_errors else self._by_scores
        unjudged = 1 - self.n_assessed / self.sample.census.n_labelled
        low, high = interval_of(self.readings, unjudged)
        estimate = max(likeliest.estimate, self.n_shown_wrong / self.n_assessed)
        rate = replace(likeliest, estimate=estimate, low=low, high=high)
        return rate.with_support(self.tally.support / self.n_assessed)

    @cached_property
    def _for_parts(self) -> NoiseRate:
        """What a class or segment inherits: the table's own error, and any doubt that errors are real."""
        low = min([self._by_chance.low, *(each.low for each in self._other_readings)])
        return replace(self._by_chance, low=low)

    def _figures(
        self, by_chance: NoiseRate, peoples: float, support: float, unjudged: float
    ) -> tuple[float, ...]:
        """A class's or segment's rates in `RATE_COLUMNS`. `peoples` is its rate if ambiguous rows hold errors."""
        by_people = with_peoples_errors(by_chance, peoples)
        # Any errors that another reading of the table finds may lie in this part.
        others = [replace(each, low=1.0) for each in self._other_readings]
        low, high = interval_of([*self._readings_of(by_chance, by_people), *others], unjudged)
        estimate = (by_people if self._adds_peoples_errors else by_chance).estimate
        rate = NoiseRate(estimate, low, high, True).with_support(support)
        return estimate, low, high, rate.ceiling

    @cached_property
    def class_rates(self) -> pd.DataFrame:
        """Among the rows given each label, the share that is wrong; for a tag, among all rows."""
        sums, lines = np.zeros((0, 1)) if self.tally.parts is None else self.tally.parts, []
        names, sums = self.model.judge.parts[sums[:, 0] > 0], sums[sums[:, 0] > 0]
        for name, counts in zip(names, sums, strict=True):
            n_rows, n_suspects, total, squares, peoples, support = counts
            rate = part_rate(n_rows, total, squares, self._for_parts, len(names))
            unjudged = self.unassessed_by_class.get(spell(name), 0.0)
            figures = self._figures(rate, peoples / n_rows, support / n_rows, unjudged)
            lines.append((int(n_rows), int(n_suspects), *figures))
        return pd.DataFrame(lines, pd.Index(names, dtype=object, name="label"), RATE_COLUMNS)

    @cached_property
    def segment_rates(self) -> pd.DataFrame:
        """The rate for each value of `by`, as text. Missing values form the segment ""."""
        lines, segments = {}, self.tally.segments
        for name, counts in sorted(segments.items()):
            if n_rows := int(counts["rows_by_ratio"].sum()):
                rate = segment_rate(counts["rows_by_ratio"], self._for_parts, len(segments))
                peoples = min(1.0, rate.estimate + counts["peoples_extra"] / n_rows)
                unjudged = 1 - n_rows / counts["labelled"]
                figures = self._figures(rate, peoples, counts["support"] / n_rows, unjudged)
                lines[name] = n_rows, int(counts["suspects"]), *figures
        index = pd.Index(list(lines), dtype=object, name="segment")
        return pd.DataFrame(lines.values(), index, RATE_COLUMNS)

    @cached_property
    def unassessed_by_class(self) -> dict[str, float]:
        assert self.tally.parts is not None
        return self.model.judge.unassessed_by_part(self.sample.census, self.tally.parts[:, 0])

    @property
    def unassessed_by_segment(self) -> dict[str, float]:
        segments = sorted(self.tally.segments.items())
        return {name: 1 - each["rows_by_ratio"].sum() / each["rows"] for name, each in segments}

    @cached_property
    def confusions(self) -> pd.DataFrame:
        """Pairs of given and likely class, by the number of rows expected to be so mislabelled."""
        expected, values = self.tally.confusions, self.model.judge.parts
        expected = np.zeros((0, 0)) if expected is None else expected
        given, likely = np.nonzero(expected >= _LEAST_CONFUSED_ROWS)
        pairs = pd.DataFrame({"label": values[given], "suggested_label": values[likely]})
        pairs["rows"] = expected[given, likely]
        return pairs.sort_values("rows", ascending=False, kind="stable", ignore_index=True)
