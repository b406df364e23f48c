"""Has the share of wrong labels risen? From the labels' doubt under a fixed model, or from reviews.

A row's doubt says how far the model prefers another label, and its sureness how sure the model is
before it sees the label. Wrong labels raise the doubt and leave the sureness alone. Harder rows lower the
sureness. So doubt is compared only among rows of like sureness.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from gx_label_noise.detectors.arrays import Array

LEAST_BASELINE = 7
"""A week of batches shows the usual level, and how much it moves from day to day."""
_MOST_BASELINE = 30
"""Later batches do not join the baseline, or a slow rise would become the usual level."""
_EDGES = np.array([0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 0.99])
"""Between the bands of sureness. They are part of the stored format."""
_PRIOR_ROWS = 5.0
"""A band's baseline leans on that of all rows by this many rows, for bands that it hardly holds."""
_LEAST_VARIANCE = 0.005
"""Of a row's doubt: one plain error in 200. A spotless baseline must not make one error an alarm."""
_ALLOWANCE = 1.0
"""In standard errors, what each batch may exceed the baseline by, free of charge."""
_ALARM = 4.0
"""The sum of the excesses that raises an alarm for one segment."""
_STILL_HIGH = 1.5
"""In standard errors. An alarm ends with the first batch that is below this."""
_HARDER = 3.5
"""The fall in sureness, in standard errors, from which the rows have become harder."""
_ALTERNATIVES = np.array([1.5, 2, 4, 8])
"""The rates that reviews may have risen to, as multiples of the limit."""
_REVIEW_ALARM = 1000.0
"""At exactly the limit, about this many reviews pass between false alarms."""

State = Literal["baseline", "calm", "alarm", "drift"]


class Step(NamedTuple):
    """One batch. `since` is the place of the batch where a rise began, and `level` is 1 at an alarm."""

    state: State
    since: int
    level: float = 0.0


def doubt_sums(doubt: Array, sureness: Array) -> Array:
    """(4, bands) the rows, their doubt, its squares, and their sureness. Chunks add up."""
    band = np.searchsorted(_EDGES, sureness)
    terms = None, doubt, doubt**2, sureness
    return np.array([np.bincount(band, each, len(_EDGES) + 1) for each in terms], float)


def _excess(batch: Array, baseline: Array, bands: Array | slice = slice(None)) -> float:
    """A batch's doubt, less that of the baseline's rows of like sureness, in standard errors."""
    pooled = baseline[1:3].sum(axis=1, keepdims=True) / baseline[0].sum()
    known = baseline[0] + _PRIOR_ROWS
    mean, square = (baseline[1:3] + _PRIOR_ROWS * pooled) / known
    variance = np.maximum(square - mean**2, _LEAST_VARIANCE) * batch[0] * (1 + batch[0] / known)
    return float((batch[1] - batch[0] * mean)[bands].sum() / np.sqrt(variance[bands].sum() + 1e-12))


def _is_harder(batch: Array, baseline: Array) -> bool:
    n_rows, n_known = batch[0].sum(), baseline[0].sum()
    mean = baseline[3].sum() / n_known
    by_band = baseline[3] / np.maximum(baseline[0], 1)
    variance = baseline[0] @ (by_band - mean) ** 2 / n_known + _LEAST_VARIANCE / 10
    fall = mean - batch[3].sum() / n_rows
    return bool(fall > _HARDER * np.sqrt(variance * (1 / n_rows + 1 / n_known)))


def _usual_scatter(batches: Sequence[Array]) -> float:
    """Batches may differ by more than their rows would, as when each has other annotators."""
    whole = np.sum(batches, axis=0)
    excesses = [_excess(batch, whole - batch) for batch in batches]
    return max(1.0, float(np.std(excesses, ddof=1)))


def watch_doubt(batches: Sequence[Array], n_watched: int) -> Iterator[Step]:
    """A CUSUM over `doubt_sums`, oldest first. `n_watched` segments share the risk of a false alarm."""
    threshold = _ALARM + np.log(n_watched) / (2 * _ALLOWANCE)
    baseline, excesses, is_on = list(batches[:LEAST_BASELINE]), list[float](), False
    yield from (Step("baseline", place) for place in range(len(baseline)))
    for place in range(LEAST_BASELINE, len(batches)):
        batch, usual = batches[place], np.sum(baseline, axis=0)
        excess, is_harder = _excess(batch, usual), _is_harder(batch, usual)
        if is_harder:
            # The model may misjudge such rows, so only those that it is surest of count.
            excess = min(excess, _excess(batch, usual, np.cumsum(usual[0]) > usual[0].sum() / 2))
        excesses.append(excess / _usual_scatter(baseline))
        level = (sum(excesses) - _ALLOWANCE * len(excesses)) / threshold
        if is_on and excesses[-1] < _STILL_HIGH:
            level, excesses = 0.0, []
        is_on = level >= 1
        if is_on:
            yield Step("alarm", place - _likeliest_length(excesses) + 1, level)
            continue
        yield Step("drift" if is_harder else "calm", place, max(level, 0.0))
        if level <= 0:
            passed = [] if is_harder else batches[place + 1 - len(excesses) : place + 1]
            baseline, excesses = [*baseline, *passed][:_MOST_BASELINE], []


def _likeliest_length(excesses: Sequence[float]) -> int:
    """How many of the last batches a rise to some steady level explains best."""
    lengths = np.arange(1, len(excesses) + 1)
    return int(lengths[np.argmax(np.cumsum(excesses[::-1]) / np.sqrt(lengths))])


def watch_reviews(
    reviewed: Sequence[int], wrong: Sequence[int], limit: float, n_watched: int
) -> Iterator[Step]:
    """The Shiryaev-Roberts sum over each batch's reviews, for a rate above the limit."""
    usual = float(np.clip(limit, 1e-4, 0.99))
    risen = np.minimum(_ALTERNATIVES * usual, (1 + usual) / 2)
    # One line for each batch at which the rise may have begun.
    log_sums, is_on = np.zeros((0, len(risen))), False
    for place, (n_reviewed, n_wrong) in enumerate(zip(reviewed, wrong, strict=True)):
        log_ratio = n_wrong * np.log(risen / usual)
        log_ratio += (n_reviewed - n_wrong) * np.log((1 - risen) / (1 - usual))
        if is_on and log_ratio.max() < 0:
            log_sums = log_sums[:0]
        log_sums = np.vstack([log_sums, np.full(len(risen), np.log(n_reviewed))]) + log_ratio
        by_start = special.logsumexp(log_sums, axis=1) - np.log(len(risen))
        log_level = special.logsumexp(by_start) - np.log(_REVIEW_ALARM * n_watched)
        is_on = log_level >= 0
        since = place + 1 - len(by_start) + int(by_start.argmax())
        yield Step("alarm" if is_on else "calm", since, float(np.exp(min(log_level, 50))))
