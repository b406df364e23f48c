"""Faults that strike one tag alone. Clues are (tags, rows, clues), and tags (tags, rows) booleans."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.rates import BY_CHANCE
from gx_label_noise.detectors.tags.clues import N_FEATURE_CLUES, STRAIGHT_CLUES
from gx_label_noise.detectors.tags.weights import Weights

_LEAST_GROUP_ROWS = 25
"""Each side of a cut needs this many agreeing rows, or chance could make the cut."""
_MOSTLY = 0.6
"""The least share of a side that must agree with it, or the tag's meaning is in doubt."""
_NEARLY_ALWAYS = 0.92
"""A side that agrees this often shows that the features can be sure of the tag."""
_LEAST_GAP = 4.0
"""In standard deviations, between two groups' means. A cut uniform signal gives 3.5, a normal one 2.7."""
_OFTEN = 0.8
"""A side that agrees less often than this may be a kind of row that has the tag by chance."""
_WIDE_GAP = 5.5
"""Such a side needs this gap. Real tags that most rows of a kind have reach about 5."""
_STEP_LOG_ODDS = 6.0
"""A typical row on either side of a cut gets these log odds, which make an exception suspect."""
_STEP_MISSES = 0.003
"""The share of right labels that fall on the wrong side of even a good cut."""
_STEP_LOSS = 0.012
"""The log likelihood that a cut may lose for each row, by the few rows that lie near it."""


class _Step(NamedTuple):
    """The cut of a signal that best divides the rows with a tag from those without."""

    cut: float
    below: float
    above: float
    log_likelihood: float

    @classmethod
    def of(cls, signal: Array, has_tag: Array) -> "_Step":
        order = np.argsort(signal, kind="stable")
        n_below = np.arange(1, len(order))
        tagged_below = np.cumsum(has_tag[order])[:-1]
        sides = (tagged_below, n_below), (has_tag.sum() - tagged_below, len(order) - n_below)
        fits = np.add(
            *(special.xlogy(k, k / n) + special.xlogy(n - k, 1 - k / n) for k, n in sides)
        )
        best = int(np.argmax(fits))
        below, above = ((k[best] + 0.25) / (n[best] + 0.5) for k, n in sides)
        return cls(signal[order[best : best + 2]].mean(), below, above, fits[best])


def _divides(has_tag: Array, signal: Array, is_above: Array) -> bool:
    """Whether both groups are large and mostly agree with the tag, and are no faint gradient cut in two.

    A fault that only drops the tag, or only adds it, leaves one group that nearly always agrees. One
    that does both leaves neither, so the groups must then have a gap between them.
    """
    counts = np.bincount(2 * has_tag + is_above, minlength=4).reshape(2, 2)
    agreeing = np.diag(counts)
    of_group, of_label = (agreeing / np.maximum(counts.sum(axis=axis), 1) for axis in (0, 1))
    if agreeing.min() < _LEAST_GROUP_ROWS or min(*of_group, *of_label) < _MOSTLY:
        return False
    gap = _gap(signal, is_above)
    if of_group.min() < _OFTEN and gap < _WIDE_GAP:
        return False
    return bool(gap >= _LEAST_GAP or of_group.max() >= _NEARLY_ALWAYS)


def _gap(signal: Array, is_above: Array) -> float:
    """Between the two groups' means, in standard deviations."""
    above, below = signal[is_above], signal[~is_above]
    return float((above.mean() - below.mean()) / np.sqrt((above.var() + below.var()) / 2 + 1e-30))


def _fit_of_a_gradient(clues: Array, has_tag: Array) -> float:
    """The log likelihood of a logistic regression on one tag's (rows, clues)."""
    chances = LogisticRegression(solver="newton-cholesky").fit(clues, has_tag).predict_proba(clues)
    return float(np.log(chances[np.arange(len(clues)), has_tag * 1]).sum())


class OwnRates(NamedTuple):
    """The weights, with rates of their own for the tags that the features settle.

    Attributes:
        settled, faulty: Mark those tags, and the ones among them that go wrong more often than the rest.
    """

    weights: Weights
    settled: Array
    faulty: Array


def with_own_rates(weights: Weights, clues: Array, tags: Array) -> OwnRates:
    """A tag that the features settle gets rates of its own, since a fault may strike that tag alone.

    The features settle it if one cut of their clues explains it as well as the weights do: its rows
    then form two groups with no gradient between, and each one's exceptions are errors. Where the
    groups have a gap, the row's other tags get no say, since two swapped tags explain each other.
    """
    settled, faulty = np.zeros((2, len(tags)), bool)
    slopes, bias, off, on = map(np.copy, (weights.slopes, weights.bias, weights.off, weights.on))
    fitted = np.log(np.add(*weights.right_and_wrong(weights.chances(clues), tags))).sum(axis=1)
    allowance = clues.shape[-1] / 2 + _STEP_LOSS * tags.shape[1]
    for tag, has_tag in enumerate(tags):
        signal = clues[tag] @ STRAIGHT_CLUES
        step = _Step.of(signal, has_tag)
        is_above = signal > step.cut
        if not _divides(has_tag, signal, is_above):
            continue
        rival = fitted[tag]
        if _gap(signal, is_above) >= _LEAST_GAP:
            rival = min(rival, _fit_of_a_gradient(clues[tag, :, :N_FEATURE_CLUES], has_tag))
        if step.log_likelihood <= rival - allowance:
            continue
        usual = off[tag, 0] * is_above.sum() + on[tag, 0] * (~is_above).sum()
        n_exceptions, n_usual = np.sum(has_tag != is_above), usual + _STEP_MISSES * len(signal)
        settled[tag], faulty[tag] = True, stats.poisson.sf(n_exceptions - 1, n_usual) < BY_CHANCE
        steepness = 2 * _STEP_LOG_ODDS / (signal[is_above].mean() - signal[~is_above].mean())
        slopes[tag], bias[tag] = steepness * STRAIGHT_CLUES, -steepness * step.cut
        off[tag], on[tag] = 1 - step.above, step.below
    return OwnRates(Weights(slopes, bias, off, on), settled, faulty)
