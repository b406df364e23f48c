"""What a random sample of a fixed size shows: a share of the table's rows, and each class's true share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.results.sections import Estimate, TrueClass
from gx_label_noise.wording import spell

_TAIL = 0.05
"""Beyond each end of a 90% interval."""
_UNSEEN_PER_SEEN = 100
"""Any more unseen rows are taken as this many, which widens an interval by under 1%."""
_HALF_TRUSTED_AT = 10
"""With this many errors, the scores count for half. Fewer say little of how well they predict."""


def share_of(
    n_rows: int, surely: Array, maybe: Array, guide: tuple[Array, float] | None = None
) -> Estimate:
    """The share of `n_rows` rows that have a mark, from whether each sampled one `surely` or `maybe` has.

    Without a guide, this is the exact hypergeometric interval.

    Args:
        guide: A score for each sampled row that predicts the mark, and its sum over all rows.

    >>> share_of(1000, np.arange(100) < 10, np.arange(100) < 10)
    Estimate(estimate=0.1, low=0.058, high=0.16)
    """
    n_unseen = max(n_rows - len(surely), 0)
    n_marked, n_unmarked = _worth(surely, n_unseen, guide)
    estimate = n_marked / (n_marked + n_unmarked) if len(surely) else 0.0
    low = _quantile(_TAIL, n_unseen, n_marked, n_unmarked + 1)
    n_marked, n_unmarked = _worth(maybe, n_unseen, guide)
    high = _quantile(1 - _TAIL, n_unseen, n_marked + 1, n_unmarked)
    counts = (
        surely.sum() + estimate * n_unseen,
        surely.sum() + min(low, estimate * n_unseen),
        maybe.sum() + max(high, estimate * n_unseen),
    )
    return Estimate(*(float(count / max(n_unseen + len(surely), 1)) for count in counts))


def _worth(marked: Array, n_unseen: int, guide: tuple[Array, float] | None) -> tuple[float, float]:
    """The marked and unmarked rows of a plain sample that would say as much about the unseen rows.

    The guide corrects for a sample that scores above or below them (PPI++, Angelopoulos et al., 2023).
    Counts, in place of a normal approximation, keep the interval true where errors are few.
    """
    n_marked, n_unmarked = int(marked.sum()), int(np.sum(~marked))
    n_rarer = min(n_marked, n_unmarked)
    if guide is None or not n_unseen or not n_rarer or not np.ptp(guide[0]):
        return n_marked, n_unmarked
    scores, total = guide
    slope = np.clip(np.polyfit(scores, marked, 1)[0], 0, 2) * n_rarer / (n_rarer + _HALF_TRUSTED_AT)
    share = marked.mean() + slope * ((total - scores.sum()) / n_unseen - scores.mean())
    size = len(marked) * marked.var() / np.var(marked - slope * scores)
    share = float(np.clip(share, 0, 1))
    return share * size, (1 - share) * size


def _quantile(level: float, n_unseen: int, marked: float, unmarked: float) -> float:
    """Of the marked rows among the unseen ones. Beta-binomial quantiles invert the hypergeometric test."""
    if not (marked and unmarked and n_unseen):
        return n_unseen * bool(marked)
    n_taken = min(n_unseen, round(_UNSEEN_PER_SEEN * (marked + unmarked)))
    chances = stats.betabinom.pmf(np.arange(n_taken + 1), n_taken, marked, unmarked)
    return float(np.searchsorted(np.cumsum(chances), level) * n_unseen / n_taken)


def true_classes(
    class_counts: Mapping[Any, int], given: Array, right: Array, wrong: Array
) -> tuple[TrueClass, ...]:
    """From each sampled row's `given` label, its `right` one or "", and whether it is `wrong`.

    The rows that are given a class and the other rows are two samples, since both their numbers are known.
    """
    counts = {spell(label): count for label, count in class_counts.items()}
    n_rows, is_open, found = sum(counts.values()), right == "", []
    for name in sorted({*counts, *right} - {""}) if counts and len(given) else ():
        n_given, is_given, is_it = counts.get(name, 0), given == name, right == name
        errors = share_of(n_given, wrong[is_given], (wrong | is_open)[is_given])
        missed = share_of(n_rows - n_given, is_it[~is_given], (is_it | is_open)[~is_given])
        share = n_given / n_rows
        kept = share * (1 - np.array([errors.estimate, errors.high, errors.low]))
        gained = (1 - share) * np.array([missed.estimate, missed.low, missed.high])
        true = kept[0] + gained[0]
        # Independent errors add as the sides of a right triangle do (Zou and Donner, 2008).
        _, below, above = np.hypot(kept - kept[0], gained - gained[0])
        bounds = Estimate(*np.clip([true, true - below, true + above], 0, 1).tolist())
        n_reviewed = int(is_given.sum())
        each = TrueClass(label=name, given=share, true=bounds, n_reviewed=n_reviewed, wrong=errors)
        found.append(each)
    return tuple(found)


def shares_frame(classes: Sequence[TrueClass] | None) -> pd.DataFrame:
    """For each class: given, estimate, low and high."""
    if not classes:
        raise LabelAuditError(
            f"True shares need classes, and a random review: give {option('review')} with "
            f"{option('review_is_random')}, or a spot check without {option('by')}."
        )
    index = pd.Index([each.label for each in classes], name="label")
    lines = [(each.given, *each.true) for each in classes]
    return pd.DataFrame(lines, index, ["given", *Estimate._fields])
