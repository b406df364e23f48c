"""The rates that a random review shows, once its rows look like the table's."""

from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.audit.model import reviews_for
from gx_label_noise.audit.tally import SCORE_BINS
from gx_label_noise.audit.totals import RATE_COLUMNS, Totals
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.errors import option
from gx_label_noise.findings import Reading
from gx_label_noise.results.sections import TrueClass
from gx_label_noise.review.decisions import Panel
from gx_label_noise.review.draw import segments_of
from gx_label_noise.review.shares import share_of, true_classes
from gx_label_noise.wording import count_of, name_some, spell

_FALSE_ALARMS = 0.002
"""A random sample is taken for a chosen one less often than this, over all the tests."""


class ReviewedRows:
    """The review's rows that have a label, beside `totals`, which know nothing of the review.

    A label that was rejected stays wrong once it is corrected, since its like are still in the table.

    Attributes:
        given, right: The label that the reviewer saw, and the one that they chose or "".
        wrong, maybe_wrong: The labels that were rejected, and all that were not confirmed.
        score: NaN for a row that was not assessed.
    """

    def __init__(self, totals: Totals, by: Hashable | None) -> None:
        sample, layout = totals.sample, totals.sample.layout
        decisions = Panel.of(reviews_for(sample, totals.options)).settled
        rows = sample.source.rows_where(lambda chunk: decisions.lines_of(chunk, layout) >= 0)
        rows = rows[layout.kind.is_present(rows[layout.label])]
        matches = decisions.match(rows, layout)
        self.totals, self.census = totals, sample.census
        self.n_dropped = decisions.n_dropped(matches)
        self.given, self.right = decisions.seen[matches.line], decisions.chosen[matches.line]
        self.wrong = decisions.rejects[matches.line]
        self.maybe_wrong = self.wrong | ~matches.settled
        self.score = totals.grader.frame(rows)["score"].to_numpy(float)
        self.segment = segments_of(rows, by)
        segments = sorted(totals.tally.segments.items())
        self.segment_sizes = {name: int(counts["labelled"]) for name, counts in segments}

    def _groups(self) -> Iterator[tuple[str, int, int]]:
        """Sets of rows, each with its size in the table and in the review."""
        histogram = np.histogram(self.score[~np.isnan(self.score)], SCORE_BINS, (0, 1))[0]
        for cut in range(1, SCORE_BINS):
            sizes = self.totals.tally.histogram[cut:].sum(), histogram[cut:].sum()
            yield f"score above {cut / SCORE_BINS:g}", *sizes
        for label, size in self.census.class_counts.items():
            yield f"are labelled {name_some([label])}", size, np.sum(self.given == spell(label))
        for name, size in self.segment_sizes.items():
            yield f"are in the segment {name_some([name])}", size, np.sum(self.segment == name)

    @cached_property
    def unlike_the_table(self) -> str | None:
        """Why these rows are plainly no random sample, if they are not."""
        lead = "The reviewed rows are no random sample of this table:"
        step = f"Draw a spot check, or leave out {option('review_is_random')}."
        if self.n_dropped:
            return f"{lead} those that were dropped are gone. {step}"
        names, sizes, found = map(np.array, zip(*self._groups(), strict=True))
        n_rows, n_reviewed = self.census.n_labelled, len(self.given)
        if not n_reviewed:
            return f"{lead} none of them is in it. {step}"
        drawn = stats.hypergeom(n_rows, sizes, n_reviewed)
        chances = 2 * np.minimum(drawn.cdf(found), drawn.sf(found - 1))
        worst = int(np.argmin(chances))
        if chances[worst] * len(names) >= _FALSE_ALARMS:
            return None
        return (
            f"{lead} {found[worst] / n_reviewed:.0%} of them {names[worst]}, against "
            f"{sizes[worst] / n_rows:.0%} of its rows. They were chosen, or corrected since. {step}"
        )

    @cached_property
    def noise_rate(self) -> NoiseRate:
        guide = np.nan_to_num(self.score), self.totals.tally.score
        found = share_of(self.census.n_labelled, self.wrong, self.maybe_wrong, guide)
        return NoiseRate(*found, known=True, ceiling=found.high)

    @property
    def readings(self) -> list[Reading]:
        why = f"A review of {count_of(len(self.given), 'row')} gives no narrower interval."
        if n_open := int(np.sum(self.maybe_wrong & ~self.wrong)):
            why += f" Settle the {n_open:,} that are blank or unsure: they count as wrong towards a pass."
        return [Reading.of(self.noise_rate, "few_reviews", why)]

    @cached_property
    def true_classes(self) -> tuple[TrueClass, ...]:
        return true_classes(self.census.class_counts, self.given, self.right, self.wrong)

    @cached_property
    def class_rates(self) -> pd.DataFrame:
        sizes = dict(sorted(self.census.class_counts.items(), key=lambda pair: spell(pair[0])))
        return self._by_part(sizes, self.given, self.totals.class_rates)

    @cached_property
    def segment_rates(self) -> pd.DataFrame:
        return self._by_part(self.segment_sizes, self.segment, self.totals.segment_rates)

    def _by_part(self, sizes: dict[str, int], parts: Array, by_model: pd.DataFrame) -> pd.DataFrame:
        lines = []
        for name, size in sizes.items():
            is_in = parts == spell(name)
            rate = share_of(size, self.wrong[is_in], self.maybe_wrong[is_in])
            lines.append((size, by_model["suspects"].to_dict().get(name, 0), *rate, rate.high))
        index = pd.Index(list(sizes), dtype=object, name=by_model.index.name)
        return pd.DataFrame(lines, index, RATE_COLUMNS)

    @cached_property
    def confusions(self) -> pd.DataFrame:
        """Pairs of given and right class, by the number of rows estimated to be so mislabelled."""
        pairs = pd.DataFrame({"label": self.given, "suggested_label": self.right})
        pairs = pairs[self.wrong & (self.right != "") & bool(self.census.class_counts)]
        rows = pairs.value_counts() * self.census.n_labelled / len(self.given)
        return rows.reset_index(name="rows")


def source_of_rates(totals: Totals, by: Hashable | None) -> Totals | ReviewedRows:
    """The review if it is random. If that was claimed and is not so, the features can only fail the table."""
    if not totals.options.review_is_random:
        return totals
    reviewed = ReviewedRows(totals, by)
    if (why := reviewed.unlike_the_table) is None:
        return reviewed
    doubt = Reading(code="not_random", why=why, low=1.0, high=1.0, unverified=1.0)
    return totals.knowing(totals.n_shown_wrong, doubt)
