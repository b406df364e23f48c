"""From the views' support to a probability that each label is wrong, and to the noise rate."""

import numpy as np
from scipy import special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import Evidence, best_other
from gx_label_noise.detectors.consensus.likelihood import Fit, Likelihood
from gx_label_noise.detectors.consensus.rates import (
    Z_90,
    NoiseRate,
    allow_for_overlap,
    posterior,
    shift_to_mean,
    widened,
)
from gx_label_noise.detectors.parallel import run_all

_INFORMED_Z = 3.3
"""Some view must track the labels by this many standard errors, or the answer is "cannot tell"."""
_UNKNOWN_RATE = 0.05
_MODEL_ERROR = 0.05
"""The share of the estimate that is added to the interval for the model being only a model."""
_CAUTION = 0.25
"""A suspect must stay one when the rate is moved this far towards the interval's low end."""
_CLEAN_ODDS = 5.0
_FULL_FIT_CELLS = 3_000_000


class NoiseModel:
    """The fitted blend of views and matrix of errors.

    Attributes:
        transition: (classes, classes) the chance that a row of each true class gets each label.
        noise_rate: Among the fitted rows.
    """

    noise_rate: NoiseRate

    def __init__(self, support: list[Array], codes: Array, n_jobs: int | None) -> None:
        n_rows, n_classes = support[0].shape
        self.own = np.arange(n_classes)
        stacked = np.empty((len(support), n_classes, n_rows), np.float32)
        self.centres, self.scales = [], np.empty(len(support))
        for view, values in enumerate(support):
            centred = values - values.mean(axis=1, keepdims=True)
            self.centres.append(centred.mean(axis=0))
            centred -= self.centres[-1]
            self.scales[view] = centred.std() * np.sqrt(n_classes) + 1e-9
            stacked[view] = centred.T / self.scales[view]
        shares = np.bincount(codes) / n_rows
        self.shift = self.firm_shift = 0.0
        if _tracking(stacked, codes, shares) < _INFORMED_Z:
            self._give_up(support, codes, shares)
        else:
            self._fit(stacked, codes, n_jobs)
            looks = self.looks(support)
            log_odds = posterior(looks, self.transition, codes, self.own)[0]
            self.shift = shift_to_mean(log_odds, self.noise_rate.estimate)
            estimate, low, *_ = self.noise_rate
            self.firm_shift = shift_to_mean(log_odds, estimate - _CAUTION * (estimate - low))
            self.noise_rate = allow_for_overlap(self.noise_rate, looks)

    def _give_up(self, support: list[Array], codes: Array, shares: Array) -> None:
        """Rank by the views' faint say under a nominal rate, and suspect nothing."""
        self.weights, self.bias = np.full(len(support), 0.2 / len(support)), np.log(shares)
        self.transition = np.eye(len(shares)) * (1 - _UNKNOWN_RATE) + _UNKNOWN_RATE * shares
        self.firm_shift = -np.inf
        log_odds = posterior(self.looks(support), self.transition, codes, self.own)[0]
        self.noise_rate = NoiseRate(float(special.expit(log_odds).mean()), 0.0, 1.0, False)

    def _fit(self, stacked: Array, codes: Array, n_jobs: int | None) -> None:
        """Find the views' blend, on some of the rows if there are many; then fit it to them all.

        The blend stays fixed while the rate is profiled: left free, it can mimic noise by saturating.
        """
        rows = _every_so_often(codes, int(np.ceil(stacked.size / _FULL_FIT_CELLS)))
        full = Likelihood(stacked[:, :, rows], codes[rows])
        starts = full.starts()[: None if len(rows) == len(codes) else 1]
        first = max(run_all(full.maximise, starts, n_jobs), key=lambda found: found[0])[1]
        total = first.weights.sum() + 1e-9
        blend = first.weights / total
        likelihood = Likelihood(np.tensordot(blend.astype(stacked.dtype), stacked, 1)[None], codes)
        starts = [np.r_[total, first.x[len(blend) :]]]
        starts += likelihood.starts()[1:2] if len(rows) < len(codes) else []
        best = max(run_all(likelihood.maximise, starts, n_jobs), key=lambda found: found[0])[1]
        self.weights, self.bias, self.transition = best.weights * blend, best.bias, best.transition
        sides = run_all(lambda way: _profile(likelihood, best, way), (-1, 1), n_jobs)
        self.noise_rate = _summarise([*sides[0], best, *sides[1]], best)

    def looks(self, support: list[Array]) -> Array:
        """(rows, classes) Q: the chance of each true class, before the label is seen."""
        logits = self.bias + sum(
            weight / scale * (values - centre)
            for weight, scale, values, centre in zip(
                self.weights, self.scales, support, self.centres, strict=True
            )
        )
        return np.asarray(
            special.softmax(np.maximum(logits - logits.max(axis=1, keepdims=True), -60), axis=1)
        )

    def judge(self, looks: Array, codes: Array) -> tuple[Evidence, Array]:
        """The evidence on each row, and its log likelihood ratio of wrong to right."""
        log_odds, before, true = posterior(looks, self.transition, codes, self.own)
        score, firm = (
            special.expit(log_odds + self.shift),
            special.expit(log_odds + self.firm_shift),
        )
        belief = np.log(true + 1e-300) + self.shift * (self.own != codes[:, None])
        return Evidence(
            score, firm, np.zeros(len(codes), bool), *best_other(belief, codes)
        ), log_odds - before


def _tracking(stacked: Array, codes: Array, shares: Array) -> float:
    """The best view's support for the given labels, in standard errors above chance."""
    views = [*stacked, stacked.mean(axis=0)]
    best = 0.0
    for view in views:
        expected = shares @ view
        gain = (view[codes, np.arange(len(codes))] - expected).sum()
        best = max(best, gain / np.sqrt((shares @ (view - expected) ** 2).sum() + 1e-12))
    # A t statistic, so that a small clear table counts. Two rows that vote for each other count one
    # coincidence twice, which doubles the variance.
    explained = min(best**2 / (len(codes) * (len(shares) - 1)), 0.9)
    return float(best / np.sqrt(2 * (1 - explained)))


def _every_so_often(codes: Array, stride: int) -> Array:
    """Every `stride`th row of each class."""
    order = np.argsort(codes, kind="stable")
    rank = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return order[rank % stride == 0]


def _profile(likelihood: Likelihood, best: Fit, way: int) -> list[Fit]:
    """Best fits with less (-1) or more (1) noise, out to where the labels rule them out."""
    fits, last = [], best
    step = 1.2 / np.sqrt(likelihood.n_rows)
    for _ in range(6):
        root = np.clip(np.sqrt(last.mass) + way * step, 0.003, 0.8)
        if way * (root - np.sqrt(last.mass)) < 0.1 * step:
            break
        start = last.x.copy()
        start[likelihood.n_views + likelihood.n_classes] += np.log(root**2 / last.mass)
        fit = likelihood.maximise(start, hold=root**2, steps=40)[1]
        fits.append(fit)
        if best.value - fit.value > 4.5:
            break
        step *= 2.0 if abs(last.value - fit.value) < 0.7 else 1.2
        last = fit
    return fits


def _summarise(fits: list[Fit], best: Fit) -> NoiseRate:
    """The median and 90% range of the rate, weighing the fits by their likelihood."""
    fits = sorted(fits, key=lambda fit: fit.mass)
    roots = np.sqrt([fit.mass for fit in fits])
    values = np.array([fit.value for fit in fits])
    # Near a peak the signed root of the drop is a straight line, so few points interpolate well.
    drop = np.sqrt(values.max() - values) * np.sign(roots - roots[values.argmax()])
    grid = np.linspace(roots[0], roots[-1], 400)
    drop = np.interp(grid, roots, drop) ** 2
    belief = np.exp(-drop) * np.sqrt(grid)  # a prior density of rate ** -1/4
    chosen = np.interp([0.05, 0.5, 0.95], (np.cumsum(belief) - belief / 2) / belief.sum(), grid)
    chosen[0] = min(chosen[0], grid[drop <= Z_90**2 / 2][0])  # so that a clean table can reach zero
    rates = np.maximum.accumulate([fit.wrong.mean(dtype=np.float64) for fit in fits])
    low, middle, high = np.interp(chosen, roots, np.sqrt(np.maximum(rates, 1e-12))) ** 2
    # The best fit leans towards noise where labels cannot decide, and the median away from it. So
    # the median counts for as much as a table without any noise remains plausible.
    clean = min(1.0, _CLEAN_ODDS * np.exp(-drop[0]))
    middle = clean * middle + (1 - clean) * min(best.wrong.mean(dtype=np.float64), high)
    chance = Z_90 * np.sqrt(max(best.wrong @ (1 - best.wrong), 0)) / len(best.wrong)
    extra = np.hypot(chance, _MODEL_ERROR * middle)
    return widened(middle, np.hypot(middle - low, extra), np.hypot(high - middle, extra))
