"""Learning from reviewed rows how a table's scores map to real errors.

The noise model counts only errors that fall on any row alike. People also err where rows are
ambiguous, and rules err where the features seem sure. So the log odds that a row with score s and
support q is wrong are a smooth maximum of three readings:

    shift + logit(s),    level + slope logit(1 - q),    floor

The four parameters get a posterior on a grid. The prior favours the first reading alone, so that it
stands until decisions speak against it. docs/noise-model.md has the rest.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from gx_label_noise.detectors import rates
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, RowScores

_NEVER = -60.0
"""The log odds of a reading that is switched off."""
_SHIFT = {shift: (1 + shift**2) ** -2.0 for shift in (-4, -2, -1, -0.5, 0, 0.5, 1, 2, 4)}
"""Each value with its prior weight, as for the next three. Its tails are heavy: a model can be far off."""
_LEVEL = {level: np.exp(-((level + 1) ** 2) / 3) for level in np.linspace(-5, 2, 15)}
"""Centred where people err on about a quarter of the rows that the features leave open."""
_SLOPE = {0.3: 0.04, 0.6: 0.16, 1.0: 0.35, 1.6: 0.3, 2.5: 0.15}
"""Centred on 1, at which the odds of an error follow the features' own doubt."""
_PEOPLES_LEVEL = {level: np.exp(-(level**2) / 2) for level in np.linspace(-4, 4, 33)}
"""Added to the log odds of that curve. One group of people can be three times as careful as another."""
_FLOOR = dict.fromkeys(special.logit(np.linspace(0.12, 0.9, 16) ** 2), 1.0)
"""Rates from 1% to 81%, even in their square root, since rules may err at any rate."""
_AMBIGUOUS_PRIOR = 0.12
"""The prior of errors on ambiguous rows. Two or three such errors are enough to outweigh it."""
_FLOOR_PRIOR = 0.02
"""The prior of errors anywhere. It is lower, so that one slip of a reviewer's changes little."""
_WITHOUT_REJECTIONS = 0.25
"""Those two priors shrink by this factor if reviewers found no error at all."""
_SHARPNESS = 3
"""Of the smooth maximum. A plain sum would raise every score where two readings agree."""
_CLASS_VARIANCE = 0.5
"""Of the prior on a class's own log odds: few classes are over three times as wrong as the rest."""
_KEPT_CURVES = 24
"""Draws from the posterior that score each row. More change a score by under a point."""
_CELLS_PER_LOG_ODDS = 2
"""Rows this alike share one evaluation of the grid, which makes its cost independent of their number."""
_LEAST_THRESHOLD = 0.25
"""The score from which a row is doubtful. No suspect may be less likely wrong than that."""
_TINY = 1e-6


@dataclass(frozen=True, eq=False)
class Recalibration:
    """Turns a model's evidence on unreviewed rows into what the reviewed ones suggest.

    Attributes:
        restoring: Added to the model's log odds first, for errors that were corrected before the fit.
        curves: Equally likely draws of the parameters from their posterior.
        offsets: For each stratum, added to the log odds last.
        rate: The noise rate among the unreviewed rows, which is their mean score.
        threshold: The default for suspects.
        found_hidden: Whether the review shows errors that the model did not expect.
    """

    restoring: float
    curves: Array
    offsets: Array
    rate: rates.NoiseRate
    threshold: float
    found_hidden: bool
    by_people: bool = False

    @classmethod
    def fit(
        cls,
        reviewed: RowScores,
        wrong: Array,
        rest: RowScores,
        *,
        n_rest: int,
        n_corrected: int,
        n_strata: int,
        prior_rate: float,
        by_people: bool = False,
    ) -> "Recalibration":
        """Learn from the labels that reviewers saw, of which they rejected the `wrong` ones.

        Args:
            rest: A random sample of the `n_rest` other rows.
            n_corrected: How many of the rejected labels the model never saw, as they were corrected.
            prior_rate: The rate that the scores assume, if that is above their mean.
            by_people: Whether errors on ambiguous rows are taken as given.
        """
        left = max(float(rest.score.mean()), prior_rate, _TINY)
        restoring = float(_logit(min(left + n_corrected / n_rest, 0.5 + left / 2)) - _logit(left))
        reviewed, rest = (_prepared(rows, restoring, by_people) for rows in (reviewed, rest))
        say = _say_of(reviewed, rest)

        curves, log_prior = _grid(1.0 if wrong.any() else _WITHOUT_REJECTIONS, by_people)
        weights = special.softmax(log_prior + _log_likelihood(curves, reviewed, wrong, say))
        plausible = weights > 1e-9
        curves, weights = curves[plausible], weights[plausible]
        chances, cell = _chances_by_cell(curves, rest)
        curve_rates = chances @ np.bincount(cell) / len(cell)
        order = np.argsort(curve_rates, kind="stable")
        low, median, high = rates.weighted_quantiles(curve_rates[order], weights[order])
        which_rows = rates.Z_90 * np.sqrt(median * (1 - median) / n_rest)
        rate = rates.NoiseRate.around(median, *np.hypot([median - low, high - median], which_rows))

        found_hidden = weights[(curves[:, [1, 3]] > _NEVER).any(axis=1)].sum() > 0.5
        steps = (np.arange(_KEPT_CURVES) + 0.5) / _KEPT_CURVES
        kept = curves[order[np.searchsorted(np.cumsum(weights[order]), steps)]]
        expected = _mean_chance(kept, reviewed)
        offsets = _offsets(expected, wrong, _strata(reviewed), say, n_strata)
        log_odds = _logit(_mean_chance(kept, rest)) + offsets[_strata(rest)]
        centring = rates.shift_to_mean(log_odds, median)
        scores = special.expit(log_odds + centring)
        threshold = best_threshold(scores) if found_hidden else DEFAULT_THRESHOLD
        offsets = offsets + centring
        return cls(restoring, kept, offsets, rate, threshold, bool(found_hidden), by_people)

    def applied(self, rows: RowScores) -> RowScores:
        """The same rows, with their new scores."""

        def recalibrated(score: Array) -> Array:
            restored = _prepared(rows._replace(score=score), self.restoring, self.by_people)
            return _shifted(_mean_chance(self.curves, restored), self.offsets[_strata(rows)])

        score, firm_score = recalibrated(rows.score), recalibrated(rows.firm_score)
        log_ratio = _logit(score) - _logit(self.rate.estimate)
        return rows._replace(score=score, firm_score=firm_score, log_ratio=log_ratio)


def _strata(rows: RowScores) -> Array:
    """Each class may have its own error rate. Rows that belong to no one part share a stratum."""
    return np.asarray(rows.part if np.ndim(rows.part) == 1 else np.zeros(len(rows.score), int))


def _prepared(rows: RowScores, restoring: float, by_people: bool) -> RowScores:
    """For people's labels, the support becomes their usual chance of being right on such a row."""
    support = 1 - rates.peoples_chance(np.zeros(1), rows.support) if by_people else rows.support
    return rows._replace(score=_shifted(rows.score, restoring), support=support)


def _grid(suspicion: float, by_people: bool) -> tuple[Array, Array]:
    """(curves, 4) shift, level, slope and floor, and each curve's log prior."""

    def or_never(weights: dict[Any, float], prior: float, never: Any) -> dict[Any, float]:
        scale = suspicion * prior / sum(weights.values())
        return {never: 1 - suspicion * prior} | {key: w * scale for key, w in weights.items()}

    lines = {(a, b): _LEVEL[a] * _SLOPE[b] for a, b in product(_LEVEL, _SLOPE)}
    ambiguous = or_never(lines, _AMBIGUOUS_PRIOR, (_NEVER, 0.0))
    if by_people:
        ambiguous = {(level, 1.0): weight for level, weight in _PEOPLES_LEVEL.items()}
    floors = or_never(_FLOOR, _FLOOR_PRIOR, _NEVER)
    curves = [(shift, *line, floor) for shift, line, floor in product(_SHIFT, ambiguous, floors)]
    weights = list(product(_SHIFT.values(), ambiguous.values(), floors.values()))
    return np.array(curves), np.log(weights).sum(axis=1)


def _say_of(reviewed: RowScores, rest: RowScores) -> Array:
    """Each reviewed row's weight. Suspects count no further than their share of a random review."""
    suspect = reviewed.score > DEFAULT_THRESHOLD
    share = float(np.mean(rest.score > DEFAULT_THRESHOLD))
    fair = np.sum(~suspect) * 2 * share / max(1 - share, _TINY)
    return np.where(suspect, min(1.0, fair / max(suspect.sum(), 1)), 1.0)


def _log_likelihood(curves: Array, reviewed: RowScores, wrong: Array, say: Array) -> Array:
    chances, cell = _chances_by_cell(curves, reviewed)
    chances = np.clip(chances, _TINY, 1 - _TINY)
    n_wrong, n_right = np.bincount(cell, say * wrong), np.bincount(cell, say * ~wrong)
    return np.asarray(np.log(chances) @ n_wrong + np.log1p(-chances) @ n_right)


def _offsets(chances: Array, wrong: Array, strata: Array, say: Array, n_strata: int) -> Array:
    """How much more often each stratum is wrong than the curves say: one penalised Newton step."""
    excess = np.bincount(strata, say * (wrong - chances), n_strata)
    information = np.bincount(strata, say * chances * (1 - chances), n_strata)
    return np.asarray(excess / (information + 1 / _CLASS_VARIANCE))


def _chances(curves: Array, score: Array, support: Array) -> Array:
    """(curves, rows) the chance that each label is wrong."""
    shift, level, slope, floor = curves.T[:, :, None]
    alike, ambiguous = shift + _logit(score), level - slope * _logit(support)
    either = np.logaddexp(_SHARPNESS * alike, _SHARPNESS * ambiguous)
    return np.asarray(special.expit(np.logaddexp(either, _SHARPNESS * floor) / _SHARPNESS))


def _mean_chance(curves: Array, rows: RowScores) -> Array:
    return np.asarray(_chances(curves, rows.score, rows.support).mean(axis=0))


def _chances_by_cell(curves: Array, rows: RowScores) -> tuple[Array, Array]:
    """(curves, cells) the same for groups of like rows, and each row's cell."""
    log_odds = np.clip(_logit(np.c_[rows.score, rows.support]), -8, 8)
    cell = np.unique(np.round(log_odds * _CELLS_PER_LOG_ODDS), axis=0, return_inverse=True)[1]
    score, support = (np.bincount(cell, v) / np.bincount(cell) for v in (rows.score, rows.support))
    return _chances(curves, score, support), cell


def _logit(chance: Array | float) -> Array:
    return np.asarray(special.logit(np.clip(chance, 1e-15, 1 - 1e-15)))


def _shifted(chance: Array, log_odds: Array | float) -> Array:
    return np.asarray(special.expit(_logit(chance) + log_odds))


def best_threshold(scores: Array) -> float:
    """Half the highest expected F1, which is where that is reached (Lipton et al., 2014)."""
    found = np.cumsum(np.sort(scores)[::-1])
    f1 = 2 * found / (np.arange(1, len(found) + 1) + found[-1])
    return round(max(float(f1.max()) / 2, _LEAST_THRESHOLD), 2)
