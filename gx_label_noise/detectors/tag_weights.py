"""From each tag's clues to the chance that it belongs, and the rates at which tags go wrong.

Clues are (tags, rows, clues) and tags are (tags, rows) booleans.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from gx_label_noise.detectors.arrays import Array

_OWN_WEIGHTS, _SHARED_WEIGHTS, _OWN_BIAS = 6.0, 0.3, 0.3
"""The precisions of normal priors on a tag's departures from the shared weights, and on those."""
_SHARPNESS = 3.0
"""The prior mean of the weights' sum. Where every row's clues are as strong, a soft model and a
sharp one with errors are equally likely, and this decides for errors."""
_RIGHT_ROWS, _WRONG_ROWS = 10.0, 0.75
_LOWEST_LEVEL, _HIGHEST_LEVEL = -9.0, 3.0
_STEP_ROWS, _MOSTLY, _NEARLY_ALWAYS = 25, 0.6, 0.92
_GAP = 4.0
"""In standard deviations, between two groups' means. A cut uniform signal gives 3.5, a normal one 2.7."""
_STEP_LOGIT = 6.0
_STEP_LOSS = 0.012
"""The log likelihood that a cut may lose for each row, by the few that lie near it."""


class Weights(NamedTuple):
    """`off` and `on` are (tags, 1): the chances that each is left off, and put on wrongly."""

    slopes: Array
    bias: Array
    off: Array
    on: Array

    def chances(self, clues: Array) -> Array:
        """(tags, rows) that each tag belongs."""
        logits = (clues @ self.slopes[:, :, None])[:, :, 0] + self.bias[:, None]
        return np.asarray(special.expit(logits))

    def right_and_wrong(self, chances: Array, tags: Array) -> tuple[Array, Array]:
        """The joint chances of what was seen and its being right, and of its being wrong."""
        right = np.where(tags, chances * (1 - self.off), (1 - chances) * (1 - self.on))
        return right, np.where(tags, (1 - chances) * self.on, chances * self.off)


def _level_prior(logit: float) -> float:
    return float(_WRONG_ROWS * special.log_expit(logit) + _RIGHT_ROWS * special.log_expit(-logit))


class _Likelihood:
    """Of the tags seen, with priors. One noise level sets every rate: tags are lost as often as gained.

    Its parameters are one flat array: shared slopes, each tag's own slopes and bias, and the level.
    """

    def __init__(self, clues: Array, tags: Array, shares: Array) -> None:
        self.clues, self.tags, self.shares = clues, tags, shares
        n_tags, n_rows, width = clues.shape
        self.sizes = [width, n_tags * width, n_tags, 1]
        self.start = self._each(_SHARPNESS / width, 0, 0, -3)
        self.precisions = self._each(_SHARED_WEIGHTS, _OWN_WEIGHTS, _OWN_BIAS, 0)
        # So that every parameter moves the likelihood about as much.
        self.step = self._each(n_tags**-0.5, 1, 1, 3) * 5 / np.sqrt(n_rows)

    def _each(self, *values: float) -> Array:
        return np.repeat(np.array(values, float), self.sizes)

    def weights(self, flat: Array) -> Weights:
        shared, own, bias, level = np.split(flat, np.cumsum(self.sizes)[:-1])
        n_tags, n_present = len(self.shares), self.shares.sum()
        off, on = (
            np.full((n_tags, 1), special.expit(level[0]) / 2 / max(per_row, 1))
            for per_row in (n_present, n_tags - n_present)
        )
        return Weights(shared + own.reshape(n_tags, -1), bias + special.logit(self.shares), off, on)

    def _loss(self, moves: Array) -> tuple[float, Array]:
        moved = moves * self.step
        weights, logit = self.weights(self.start + moved), self.start[-1] + moved[-1]
        chances, off, on = weights.chances(self.clues), weights.off, weights.on
        seen, level = on + chances * (1 - off - on), special.expit(logit)
        by_seen = np.where(self.tags, 1 / seen, -1 / (1 - seen))
        by_logit = by_seen * (1 - off - on) * chances * (1 - chances)
        by_slope = (by_logit[:, None, :] @ self.clues)[:, 0]
        by_level = (by_seen * (seen - chances)).sum() * (1 - level)
        by_level += _WRONG_ROWS * (1 - level) - _RIGHT_ROWS * level
        gradient = np.r_[by_slope.sum(axis=0), by_slope.ravel(), by_logit.sum(axis=1), by_level]
        loss = np.log(np.abs(by_seen)).sum() + self.precisions @ moved**2 / 2 - _level_prior(logit)
        return float(loss), (self.precisions * moved - gradient) * self.step

    def best(self, flat: Array, highest_level: float) -> tuple[Array, float]:
        """The best parameters near `flat`, and their log likelihood without the level's prior."""
        lows = self._each(-np.inf, -np.inf, -np.inf, _LOWEST_LEVEL)
        highs = self._each(np.inf, np.inf, np.inf, highest_level)
        found = optimize.minimize(
            self._loss,
            (flat - self.start) / self.step,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(*((ends - self.start) / self.step for ends in (lows, highs))),
            options={"maxiter": 80, "ftol": 1e-7},
        )
        flat = self.start + found.x * self.step
        return flat, -found.fun - _level_prior(flat[-1])


def maximum_likelihood(clues: Array, tags: Array, shares: Array) -> tuple[Weights, float]:
    """The weights, and by how many standard errors they beat the best ones with next to no noise."""
    likelihood = _Likelihood(clues, tags, shares)
    flat, with_noise = likelihood.best(likelihood.start, _HIGHEST_LEVEL)
    without = likelihood.best(flat, _LOWEST_LEVEL + 1)[1]
    return likelihood.weights(flat), float(np.sqrt(2 * max(with_noise - without, 0)))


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
    if agreeing.min() < _STEP_ROWS or min(*of_group, *of_label) < _MOSTLY:
        return False
    above, below = signal[is_above], signal[~is_above]
    has_gap = above.mean() - below.mean() >= _GAP * np.sqrt((above.var() + below.var()) / 2)
    return bool(has_gap or of_group.max() >= _NEARLY_ALWAYS)


def with_own_rates(
    weights: Weights, clues: Array, tags: Array, summed: Array
) -> tuple[Weights, Array]:
    """A tag that the features settle gets rates of its own, since a fault may strike that tag alone.

    The features settle it if one cut of the `summed` clues explains it as well as the weights do:
    its rows then form two groups with no gradient between, and each one's exceptions are errors.

    Returns:
        The weights, and which tags got their own.
    """
    settled = np.zeros(len(tags), bool)
    slopes, bias, off, on = (part.copy() for part in weights)
    fitted = np.log(np.add(*weights.right_and_wrong(weights.chances(clues), tags))).sum(axis=1)
    allowance = clues.shape[-1] / 2 + _STEP_LOSS * tags.shape[1]
    for tag, has_tag in enumerate(tags):
        signal = clues[tag] @ summed
        step = _Step.of(signal, has_tag)
        is_above = signal > step.cut
        explains = step.log_likelihood > fitted[tag] - allowance
        is_noisier = 1 - step.above > 2 * off[tag, 0] or step.below > 2 * on[tag, 0]
        if explains and is_noisier and _divides(has_tag, signal, is_above):
            steepness = 2 * _STEP_LOGIT / (signal[is_above].mean() - signal[~is_above].mean())
            slopes[tag], bias[tag] = steepness * summed, -steepness * step.cut
            off[tag], on[tag] = 1 - step.above, step.below
            settled[tag] = True
    return Weights(slopes, bias, off, on), settled
