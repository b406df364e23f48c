"""From each tag's clues to the chance that it belongs, and the rates at which tags go wrong.

Clues are (tags, rows, clues) and tags are (tags, rows) booleans.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.saving import saved

_SHARED_PRECISION = 0.3
"""Of the normal prior on the weights that all tags share. It is weak, since every tag informs them."""
_OWN_PRECISION = 6.0
"""The same for a tag's departures from those. It is strong, so that a rare tag stays near them."""
_BIAS_PRECISION = 0.3
"""The same for a tag's bias. It is weak, since a tag's frequency is well known."""
_SHARPNESS = 3.0
"""The prior mean of the weights' sum. Where every row's clues are as strong, a soft model and a
sharp one with errors are equally likely, and this decides for errors."""
_PRIOR_RIGHT_ROWS = 10.0
"""The prior on the noise level counts as this many right rows, which steadies a small table."""
_PRIOR_WRONG_ROWS = 0.75
"""It also counts as this many wrong rows, so that a clean table still ranks its rows."""
_LOWEST_LEVEL = -9.0
"""In log odds: one wrong row in 8,000, which is no noise for any purpose."""
_HIGHEST_LEVEL = 3.0
"""In log odds: nearly every row has a wrong tag."""


@saved("tag weights", "slopes", "bias", "off", "on")
@dataclass(frozen=True, eq=False)
class Weights:
    """`off` and `on` are (tags, 1): the chances that each tag is left off, and put on wrongly."""

    slopes: Array
    bias: Array
    off: Array
    on: Array

    def logits(self, clues: Array) -> Array:
        return np.asarray((clues @ self.slopes[:, :, None])[:, :, 0] + self.bias[:, None])

    def chances(self, clues: Array) -> Array:
        """(tags, rows) that each tag belongs."""
        return np.asarray(special.expit(self.logits(clues)))

    def right_and_wrong(self, chances: Array, tags: Array) -> tuple[Array, Array]:
        """The joint chances of what was seen and its being right, and of its being wrong."""
        right = np.where(tags, chances * (1 - self.off), (1 - chances) * (1 - self.on))
        return right, np.where(tags, (1 - chances) * self.on, chances * self.off)


def level_prior(level: Any) -> Any:
    """The log prior of the noise level, which is the log odds that a row has a wrong tag."""
    return _PRIOR_WRONG_ROWS * special.log_expit(level) + _PRIOR_RIGHT_ROWS * special.log_expit(
        -level
    )


def rates_at(level: float, shares: Array) -> tuple[Array, Array]:
    """`Weights.off` and `Weights.on` at a noise level, if tags are lost as often as they are gained."""
    n_present = shares.sum()
    off, on = (special.expit(level) / 2 / max(n, 1) for n in (n_present, len(shares) - n_present))
    return np.full((len(shares), 1), off), np.full((len(shares), 1), on)


class TagLikelihood:
    """Of the tags seen, with priors. One noise level sets the rates of every tag.

    Its parameters are one flat array: shared slopes, each tag's own slopes and bias, and the level.
    """

    def __init__(self, clues: Array, tags: Array, shares: Array) -> None:
        self.clues, self.tags, self.shares = clues, tags, shares
        n_tags, n_rows, width = clues.shape
        self.sizes = [width, n_tags * width, n_tags, 1]
        self.start = self._each(_SHARPNESS / width, 0, 0, -3)
        self.precisions = self._each(_SHARED_PRECISION, _OWN_PRECISION, _BIAS_PRECISION, 0)
        # So that every parameter moves the likelihood about as much.
        self.step = self._each(n_tags**-0.5, 1, 1, 3) * 5 / np.sqrt(n_rows)

    def _each(self, *values: float) -> Array:
        return np.repeat(np.array(values, float), self.sizes)

    def weights(self, flat: Array) -> Weights:
        shared, own, bias, level = np.split(flat, np.cumsum(self.sizes)[:-1])
        slopes = shared + own.reshape(len(self.shares), -1)
        return Weights(slopes, bias + special.logit(self.shares), *rates_at(level[0], self.shares))

    def loss(self, moves: Array) -> tuple[float, Array]:
        """The negative log posterior and its gradient, at `start + moves * step`."""
        moved = moves * self.step
        weights, logit = self.weights(self.start + moved), self.start[-1] + moved[-1]
        chances, off, on = weights.chances(self.clues), weights.off, weights.on
        seen, level = on + chances * (1 - off - on), special.expit(logit)
        by_seen = np.where(self.tags, 1 / seen, -1 / (1 - seen))
        by_logit = by_seen * (1 - off - on) * chances * (1 - chances)
        by_slope = (by_logit[:, None, :] @ self.clues)[:, 0]
        by_level = (by_seen * (seen - chances)).sum() * (1 - level)
        by_level += _PRIOR_WRONG_ROWS * (1 - level) - _PRIOR_RIGHT_ROWS * level
        gradient = np.r_[by_slope.sum(axis=0), by_slope.ravel(), by_logit.sum(axis=1), by_level]
        loss = np.log(np.abs(by_seen)).sum() + self.precisions @ moved**2 / 2 - level_prior(logit)
        return float(loss), (self.precisions * moved - gradient) * self.step

    def best(self, flat: Array, highest_level: float) -> tuple[Array, float]:
        """The best parameters near `flat`, and their log likelihood without the level's prior."""
        lows = self._each(-np.inf, -np.inf, -np.inf, _LOWEST_LEVEL)
        highs = self._each(np.inf, np.inf, np.inf, highest_level)
        found = optimize.minimize(
            self.loss,
            (flat - self.start) / self.step,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(*((ends - self.start) / self.step for ends in (lows, highs))),
            options={"maxiter": 80, "ftol": 1e-7},
        )
        flat = self.start + found.x * self.step
        return flat, -found.fun - level_prior(flat[-1])


def maximum_likelihood(clues: Array, tags: Array, shares: Array) -> tuple[Weights, float]:
    """The weights, and by how many standard errors they beat the best ones with next to no noise."""
    likelihood = TagLikelihood(clues, tags, shares)
    flat, with_noise = likelihood.best(likelihood.start, _HIGHEST_LEVEL)
    without = likelihood.best(flat, _LOWEST_LEVEL + 1)[1]
    return likelihood.weights(flat), float(np.sqrt(2 * max(with_noise - without, 0)))
