"""From the views' predictions to a probability that each label is wrong, and to the noise rate.

docs/noise-model.md has the equations.
"""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from scipy import special

from gx_label_noise.detectors import rates
from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.base import RowScores, best_other
from gx_label_noise.detectors.consensus.likelihood import Likelihood, Optimum, Parameters
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.saving import saved

_NOMINAL_RATE = 0.05
"""Where the features say nothing, rows are still ranked, as if the rate were the default limit."""
_NOMINAL_WEIGHT = 0.2
"""The views' weight there. It is so small that no score leaves the nominal rate by much."""
_CAUTION = 0.25
"""A suspect must stay one when the rate is moved this far towards the interval's low end."""
_FULL_FIT_CELLS = 3_000_000
"""The views' weights are fitted on this many predictions at most. They are few, and settle early."""
_SMALL_TABLE = 1000
"""With fewer rows the model can take all overlap for noise, so its low end must be proven apart."""
_UNSURE_ROWS = 200
"""That proof passes over this many of the rows that the views are least sure of, or half."""
_PROOF_RISK = 0.2
"""It may be lax, since the model's own low end must hold too. About one small clean table in 100 then fails."""
_CLEAR_MARGIN = 0.25
"""Classes are apart if 19 rows in 20 have this share of the median margin. Overlap gives about 0.1."""
_SHADING = 0.09
"""Classes shade into each other if this share of the rows lack that margin. One normal cloud gives 0.13."""
_WELL_INFORMED_Z = 5.0
"""It needs features that track the labels by this many standard errors."""


@saved("stacker", "centres", "scales", "weights", "bias")
@dataclass(frozen=True, eq=False)
class Stacker:
    """Q: a softmax over the weighted sum of the views' standardised predictions."""

    centres: list[Array]
    scales: Array
    weights: Array
    bias: Array

    def __call__(self, predictions: list[Array]) -> Array:
        """(rows, classes) the probability of each true class, before the label is seen."""
        terms = zip(self.weights, self.scales, predictions, self.centres, strict=True)
        logits = self.bias + sum(w / scale * (p - centre) for w, scale, p, centre in terms)
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), -60)
        return np.asarray(special.softmax(logits, axis=1))


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The fitted Q and T.

    Attributes:
        transition: (classes, classes) the chance that a row of each true class gets each label.
        noise_rate: Among the fitted rows.
        shift: Added to every log odds, so that the mean score is the estimate.
        firm_shift: The same for the slightly lower rate at which a suspect must stay one.
    """

    class_probabilities: Stacker
    transition: Array
    noise_rate: rates.NoiseRate
    shift: float
    firm_shift: float

    @classmethod
    def fit(
        cls, predictions: list[Array], codes: Array, n_jobs: int | None, restored: Array | None
    ) -> "NoiseModel":
        """`predictions` are held out: none has seen the label of the row that it is for.

        `restored` are the codes with a shifted mapping undone, if one was found.
        """
        standardised, centres, scales = standardise(predictions)
        shares = np.bincount(codes) / len(codes)
        own = np.arange(len(shares))

        if _association(standardised, codes, shares) < rates.INFORMED_Z:
            # Rank by the views' faint say under a nominal rate, and suspect nothing.
            weights = np.full(len(predictions), _NOMINAL_WEIGHT / len(predictions))
            stacker = Stacker(centres, scales, weights, np.log(shares))
            transition = np.eye(len(shares)) * (1 - _NOMINAL_RATE) + _NOMINAL_RATE * shares
            log_odds = rates.posterior(stacker(predictions), transition, codes, own)[0]
            unknown = rates.NoiseRate(float(special.expit(log_odds).mean()), 0.0, 1.0, False)
            return cls(stacker, transition, unknown, shift=0.0, firm_shift=-np.inf)

        blend, likelihood, best = _maximum_likelihood(standardised, codes, restored, n_jobs)
        rate = likelihood.profiled_rate(best, n_jobs)
        bias = best.parameters.bias + np.log(shares)
        stacker = Stacker(centres, scales, best.parameters.weights * blend, bias)
        probabilities = stacker(predictions)
        log_odds = rates.posterior(probabilities, best.transition, codes, own)[0]
        cautious = rate.estimate - _CAUTION * (rate.estimate - rate.low)
        interval = rate.allowing_for_overlap(probabilities)
        if _may_be_chance(standardised, codes, shares):
            interval = replace(interval, low=0.0)
        if len(codes) < _SMALL_TABLE:
            low = min(interval.low, _proven_rate(standardised, codes, shares))
            interval = replace(interval, low=low)
        shifts = (rates.shift_to_mean(log_odds, mean) for mean in (rate.estimate, cautious))
        return cls(stacker, best.transition, interval, *shifts)

    def judge(self, probabilities: Array, codes: Array) -> RowScores:
        """From each row's Q and its label."""
        own = np.arange(len(self.transition))
        log_odds, log_ratio, true = rates.posterior(probabilities, self.transition, codes, own)
        log_belief = np.log(true + 1e-300) + self.shift * (own != codes[:, None])
        return RowScores(
            special.expit(log_odds + self.shift),
            special.expit(log_odds + self.firm_shift),
            *best_other(log_belief, codes),
            support=probabilities[np.arange(len(codes)), codes],
            log_ratio=log_ratio,
        )


def standardise(predictions: list[Array]) -> tuple[Array, list[Array], Array]:
    """(views, classes, rows) centred and scaled, with each view's centre and scale."""
    n_rows, n_classes = predictions[0].shape
    standardised = np.empty((len(predictions), n_classes, n_rows), np.float32)
    centres, scales = [], np.empty(len(predictions))
    for view, values in enumerate(predictions):
        centred = values - values.mean(axis=1, keepdims=True)
        centres.append(centred.mean(axis=0))
        centred -= centres[view]
        scales[view] = centred.std() * np.sqrt(n_classes) + 1e-9
        standardised[view] = centred.T / scales[view]
    return standardised, centres, scales


def _association(standardised: Array, codes: Array, shares: Array) -> float:
    """How far the best view, or their mean, favours the given labels: a t statistic."""
    best_z = 0.0
    for view in [*standardised, standardised.mean(axis=0)]:
        by_chance = shares @ view
        excess = (view[codes, np.arange(len(codes))] - by_chance).sum()
        variance = (shares @ (view - by_chance) ** 2).sum()
        best_z = max(best_z, excess / np.sqrt(variance + 1e-12))
    # From z to t, so that a small clear table counts. Two rows that vote for each other count one
    # coincidence twice, which doubles the variance.
    explained = min(best_z**2 / (len(codes) * (len(shares) - 1)), 0.9)
    return float(best_z / np.sqrt(2 * (1 - explained)))


def _plain_guess(standardised: Array, shares: Array) -> tuple[Array, Array]:
    """Each row's class by the mean of the views, with no noise model, and its margin over the next class."""
    logits = 3 * np.log(len(shares) + 1) * standardised.mean(axis=0).T + np.log(shares)
    ordered = np.sort(logits, axis=1)
    return logits.argmax(axis=1), (ordered[:, -1] - ordered[:, -2]).round(4)


def _may_be_chance(standardised: Array, codes: Array, shares: Array) -> bool:
    """Whether the label is one of two outcomes that shade into each other, and that features predict poorly.

    The only sign of noise there is that the odds level off, as those of real outcomes often do. With
    more classes, noise also puts labels where no such class is near.
    """
    guess, margin = _plain_guess(standardised, shares)
    shade = np.mean(margin < _CLEAR_MARGIN * np.median(margin)) > _SHADING
    return bool(len(shares) == 2 and shade and np.mean(guess != codes) > (1 - shares @ shares) / 2)


def _proven_rate(standardised: Array, codes: Array, shares: Array) -> float:
    """A lower bound on the noise that does not rest on the noise model, for small tables.

    With few rows the model can take all overlap for noise, and be sure of it. Real noise also falls
    on the rows that the views are surest of, and overlap does not. So the bound is the
    Clopper-Pearson bound on the share of those rows whose label the views contradict. Classes that
    lie apart have no overlap to mistake, and get no bound: it is then 1.
    """
    if _association(standardised, codes, shares) < _WELL_INFORMED_Z:
        return 0.0
    guess, margin = _plain_guess(standardised, shares)
    near_boundary, typical = np.quantile(margin, [0.05, 0.5])
    if near_boundary >= _CLEAR_MARGIN * typical:
        return 1.0
    n_sure = max(len(codes) // 2, len(codes) - _UNSURE_ROWS)
    surest = np.argsort(-margin, kind="stable")[:n_sure]
    n_contradicted = int(np.sum(guess[surest] != codes[surest]))
    if n_contradicted == 0:
        return 0.0
    return float(special.betaincinv(n_contradicted, n_sure - n_contradicted + 1, _PROOF_RISK))


def _maximum_likelihood(
    standardised: Array, codes: Array, restored: Array | None, n_jobs: int | None
) -> tuple[Array, Likelihood, Optimum]:
    """The views' relative weights, the likelihood with those fixed, and its maximum.

    The weights are found on some of the rows if there are many. They stay fixed while the rate is
    profiled: left free, they can mimic noise by saturating.
    """
    rows = _stratified_stride(codes, int(np.ceil(standardised.size / _FULL_FIT_CELLS)))
    sampled = len(rows) < len(codes)
    of_rows = None if restored is None else restored[rows]
    by_view = Likelihood(standardised[:, :, rows], codes[rows], of_rows)
    first = _best_of(by_view, by_view.starts()[: 1 if sampled else None], n_jobs).parameters

    total = first.weights.sum() + 1e-9
    blend = first.weights / total
    mean_view = np.tensordot(blend.astype(np.float32), standardised, 1)
    blended = Likelihood(mean_view[None], codes, restored)
    starts = [first._replace(weights=np.array([total]))]
    if sampled:
        starts.append(blended.starts()[1])
    return blend, blended, _best_of(blended, starts, n_jobs)


def _best_of(likelihood: Likelihood, starts: list[Parameters], n_jobs: int | None) -> Optimum:
    return max(run_all(likelihood.maximise, starts, n_jobs), key=attrgetter("objective"))


def _stratified_stride(codes: Array, stride: int) -> Array:
    """Every `stride`th row of each class."""
    order = np.argsort(codes, kind="stable")
    rank_in_class = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return order[rank_in_class % stride == 0]


# The noise in one table's labels, given what a trusted table says its rows are.
#
# With Q fixed by the reference, T is free: a class may be wrong in every row, as when two are swapped.

_SOFTENING = 0.002
"""This much of the class shares is mixed into Q, since no reference is ever quite sure of a row."""


class Transfer:
    """Fits the table's class shares and T by expectation-maximisation.

    Args:
        probabilities: (rows, true classes) Q, from the reference.
        shares: The true classes' shares in the reference.
        own: Each true class's label code. Other codes are labels that the reference lacks.
        codes: The rows' label codes, below `n_labels`.
    """

    def __init__(
        self, probabilities: Array, shares: Array, own: Array, codes: Array, n_labels: int
    ) -> None:
        self.own, self.shares, self.reweigh = own, shares, np.ones(len(own))
        is_own = own[:, None] == np.arange(n_labels)
        prior = np.where(is_own, rates.PRIOR_RIGHT_ROWS, rates.PRIOR_WRONG_ROWS / (n_labels - 1))
        by_label = count_matrix(codes, np.arange(len(codes)), (n_labels, len(codes)))
        true, last = probabilities, np.inf
        for _ in range(500):
            counts = (by_label @ true).T + prior
            self.transition = counts / counts.sum(axis=1, keepdims=True)
            self.reweigh = counts.sum(axis=1) / counts.sum() / shares
            adjusted = self._adjusted(probabilities)
            log_odds, _, true = rates.posterior(adjusted, self.transition, codes, own)
            wrong = special.expit(log_odds)
            if abs(wrong.mean() - last) < 1e-6:
                break
            last = wrong.mean()
        self.true_shares = true.mean(axis=0)
        self.noise_rate = rates.rate_of_batch(wrong).allowing_for_overlap(probabilities)

    def _adjusted(self, probabilities: Array) -> Array:
        adjusted = (probabilities + _SOFTENING * self.shares) * self.reweigh
        return np.asarray(adjusted / adjusted.sum(axis=1, keepdims=True))

    def judge(self, probabilities: Array, codes: Array) -> RowScores:
        adjusted = self._adjusted(probabilities)
        log_odds, log_ratio, true = rates.posterior(adjusted, self.transition, codes, self.own)
        belief = np.full((len(codes), self.transition.shape[1]), -1e9)
        belief[:, self.own] = np.log(true + 1e-300)
        score = special.expit(log_odds)
        support = (adjusted * (self.own == codes[:, None])).sum(axis=1)
        return RowScores(score, score, *best_other(belief, codes), support, log_ratio)
