"""Other ways to read numbers: a pile is real or a default, and a gap is real or the mark of lost digits."""

from collections.abc import Collection, Iterator

import numpy as np
from sklearn.linear_model import Ridge

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.numbers.detector import NumberTransfer, Pile
from gx_label_noise.detectors.numbers.mixture import Mixture
from gx_label_noise.detectors.numbers.regression import repeats_among
from gx_label_noise.detectors.rates import NoiseRate, moved_to
from gx_label_noise.naming import setting
from gx_label_noise.results.findings import AMBIGUOUS_ROWS, Finding, Reading
from gx_label_noise.wording import percent, spell

_LEAST_SIDE = 0.03
"""Each side of a gap has this share of the rows. Fewer are wild values, which the fit finds."""
_LEAST_SIDE_ROWS = 10
"""It also has this many rows, to fit a line to."""
_PLAIN_GAP = 30.0
"""Honest labels hardly ever jump by this factor from one value to the next."""
_LEAST_GAP = 1.3
"""A smaller jump is worth no fit. Labels from 100 up, cut to their thousands, leave at least this."""
_LEAST_UNIT_RATIO = 1.4
"""A common factor of this size may be another unit. The smallest usual one, that of miles, is 1.6."""


def _if_real(value: float) -> str:
    return f"If {spell(value)} is a real value, add {setting('real_values', [value])}."


def _the_other_way(rate: NoiseRate, pile: Pile) -> NoiseRate:
    estimate = rate.estimate + (-pile.share if pile.is_counted else pile.share)
    return moved_to(rate, float(np.clip(estimate, 0, 1)))


def pile_reading(rate: NoiseRate, pile: Pile) -> Reading:
    """The rate if the guess about a repeated value had gone the other way."""
    other, step = _the_other_way(rate, pile), _if_real(pile.value)
    taken_as = "real" if pile.is_counted else "a default or a cap"
    # Many counts and amounts are zero by chance, and other labels then come close to zero.
    may_be_chance = pile.value == 0 and not pile.is_counted
    return Reading(
        code=AMBIGUOUS_ROWS if may_be_chance else "default_value",
        why=f"Many labels are {spell(pile.value)}. If that is {taken_as}, about {percent(other.estimate)} are wrong.",
        low=other.low,
        high=other.high,
        ruled_out_by=() if pile.is_counted else (step,),
        confirmed_by=step if pile.is_counted else None,
    )


def pile_finding(rate: NoiseRate, pile: Pile) -> Finding:
    if pile.is_sure:
        seen = (
            f"{percent(pile.share)} of the labels are {spell(pile.value)}, which stands apart from all "
            "the others, and counts as a default."
        )
    else:
        taken_as = "a default" if pile.is_counted else "real"
        seen = f"{pile_reading(rate, pile).why} The estimate takes it as {taken_as}."
    return Finding("default_value", f"{seen} {_if_real(pile.value)}")


def spread_reading(rate: NoiseRate, most_unrelated: float) -> list[Reading]:
    """Other rows' values that happen to look right only widen the spread."""
    why = f"The labels stray so widely that up to {percent(most_unrelated)} may be other rows' values."
    reading = Reading(code=AMBIGUOUS_ROWS, why=why, low=rate.low, high=most_unrelated)
    return [reading] * (rate.known and most_unrelated > rate.high)


def gap_reading(
    matrix: Array, values: Array, rate: NoiseRate, real_values: Collection[float]
) -> list[Reading]:
    """Large labels that lost their last digits, as "1,234" read as 1 has, gather below all the others."""
    ordered = np.sort(values[values > 0])
    n_least = max(_LEAST_SIDE_ROWS, round(_LEAST_SIDE * len(values)))
    inner = ordered[n_least - 1 : len(ordered) - n_least + 1]
    if len(inner) < 2 or len(np.unique(ordered)) < n_least:
        return []
    jumps = inner[1:] / inner[:-1]
    below, above = inner[jumps.argmax() :][:2]
    is_low, is_high = (values > 0) & (values <= below), values >= above
    is_counted = rate.estimate > min(is_low.mean(), is_high.mean()) / 2
    if jumps.max() < _LEAST_GAP or is_counted or below in real_values:
        return []
    if jumps.max() < _PLAIN_GAP:
        # By the trend among the others, rows that lost digits belong above them all.
        expected = Ridge().fit(matrix[is_high], values[is_high]).predict(matrix[is_low])
        if np.median(expected) <= np.quantile(values[is_high], 0.9):
            return []
    why = (
        f"{percent(is_low.mean())} of the labels are at most {spell(below)}, and the next is {spell(above)}. "
        "They may have lost digits, as 1,234 does when it is cut at the comma."
    )
    high = min(1.0, rate.high + float(is_low.mean()))
    return [
        Reading(
            code="lost_digits", why=why, low=rate.low, high=high, ruled_out_by=(_if_real(below),)
        )
    ]


def batch_readings(transfer: NumberTransfer, trusted: Mixture, values: Array) -> Iterator[Reading]:
    """What weak features let pass row by row, with the share of the batch that each puts in doubt."""
    if abs(np.log(transfer.common_ratio)) >= np.log(_LEAST_UNIT_RATIO):
        why = (
            f"The labels are typically {transfer.common_ratio:g} times what the reference expects."
        )
        yield Reading(
            code="unit_factor", why=f"{why} That is drift, or another unit.", low=0, high=1
        )
    # The reference keeps only its largest heaps, and may have had others nearly as large.
    least = max(
        _LEAST_SIDE_ROWS / len(values),
        2 * min(trusted.repeated_shares, default=0) * (len(trusted.repeated) > 1),
    )
    for repeat in repeats_among(values, least_other_rows=0):
        is_new = repeat.value not in [*trusted.repeated, *transfer.mixture.defaults]
        if is_new and repeat.excess >= least:
            why = f"Many labels are {spell(repeat.value)}, unlike the reference's. It may be a default."
            yield Reading(code="default_value", why=why, low=0, high=repeat.excess)
