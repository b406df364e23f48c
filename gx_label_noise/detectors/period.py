"""Bounds on the share of wrong labels in many batches, from a few reviews of each.

Each review is a bet against the batch's own, unknown rate p. A stake t pays (1 - t x) / (1 - t p), where x
is 1 for a wrong label, so the product of all bets has a mean of 1. If each stake is in proportion to the
rows that its review stands for, that product depends on the rates only through the overall one. By Ville's
inequality the bounds then hold however often one looks (Waudby-Smith and Ramdas, 2024).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from gx_label_noise.detectors.arrays import Array

_STEPS = np.arange(-16, 9)
"""Stakes are tried at these powers of `_RATIO`, beside the one that suits the first batch."""
_RATIO = 1.4
"""Between stakes. The best one is then never far from one that was tried."""
_PRIOR = 1 / (1 + (_STEPS / 2) ** 2)
"""Each stake's weight. Its tails are heavy, since later batches may be far larger or smaller."""
_STAKE_ON_FEWER = 0.6
"""Of a review in the first batch. It is the best stake if the rate is 0.4 of the limit."""
_STAKE_ON_MORE = 1.5
"""The same for the lower bound, and a rate of 2.5 times the limit."""
_HIGHEST_STAKE = 0.95
"""At 1, a single wrong label would lose everything."""


class Reviews(NamedTuple):
    """Of a random draw from some rows. `planned` was fixed before the first review."""

    rows: int
    planned: int
    reviewed: int
    wrong: int
    unsure: int

    @property
    def is_complete(self) -> bool:
        return self.reviewed >= self.planned > 0


class Bounds(NamedTuple):
    """Of the rate among the rows of the complete draws. Each end holds with the confidence."""

    estimate: float
    low: float
    high: float


def bounds_of(draws: Sequence[Reviews], confidence: float) -> Bounds:
    """`draws` are in the order of time. One that was cut short counts only against a pass."""
    complete = [draw for draw in draws if draw.is_complete]
    if not complete:
        return Bounds(np.nan, 0.0, 1.0)
    first = next(draw for draw in draws if draw.planned)
    per_row = _RATIO ** _STEPS[:, None].astype(float) * first.planned / first.rows
    rows, planned, _, wrong, unsure = np.array(complete, float).T
    estimate, enough = float(rows @ (wrong / planned) / rows.sum()), -np.log1p(-confidence)

    against_more = _evidence_against_more(draws, _STAKE_ON_FEWER * per_row)
    against_fewer = _evidence_against_fewer(complete, _STAKE_ON_MORE * per_row)
    high = _crossing(lambda rate: against_more(rate) - enough)
    low = _crossing(lambda rate: enough - against_fewer(rate))
    # Whatever the bets say, the reviewed rows themselves are known.
    least, most = wrong.sum() / rows.sum(), 1 - (planned - wrong - unsure).sum() / rows.sum()
    return Bounds(estimate, float(max(low, least)), float(min(high, most)))


def _crossing(rising: Callable[[float], float]) -> float:
    """Where a rising function of the rate passes zero."""
    if rising(0.0) >= 0 or rising(1.0) <= 0:
        return float(rising(0.0) < 0)
    return float(optimize.brentq(rising, 0, 1, xtol=1e-6))


def _mixed(log_wealth: Array) -> float:
    return float(special.logsumexp(log_wealth, b=_PRIOR / _PRIOR.sum()))


def _evidence_against_more(draws: Sequence[Reviews], per_row: Array) -> Callable[[float], float]:
    """The log wealth, at its lowest among all the ways to spread at least that rate over the batches."""
    rows, planned, reviewed, wrong, unsure = np.array([d for d in draws if d.planned], float).T
    stakes = np.minimum(per_row * rows / planned, _HIGHEST_STAKE)
    lost = np.log1p(-stakes) @ (wrong + unsure)

    # Where a stake was capped, a wrong row costs less, so wrong rows would hide there first.
    thinnest_first = np.argsort(planned / rows, kind="stable")
    counted = thinnest_first[(reviewed >= planned)[thinnest_first]]
    rows, planned, stakes = rows[counted], planned[counted], stakes[:, counted]

    def log_wealth(rate: float) -> float:
        rates = np.clip((rate * rows.sum() - (np.cumsum(rows) - rows)) / rows, 0, 1)
        # By Jensen's inequality, -log(1 - t p) sums to at least this.
        return _mixed(lost - planned.sum() * np.log1p(-stakes @ (planned * rates) / planned.sum()))

    return log_wealth


def _evidence_against_fewer(draws: Sequence[Reviews], per_row: Array) -> Callable[[float], float]:
    """The same for at most that rate, where a bet pays (1 + t x) / (1 + t p)."""
    rows, planned, _, wrong, _ = np.array(draws, float).T
    won, mean_stake = (
        np.log1p(per_row * rows / planned) @ wrong,
        per_row[:, 0] * rows.sum() / planned.sum(),
    )
    return lambda rate: _mixed(won - planned.sum() * np.log1p(mean_stake * rate))
