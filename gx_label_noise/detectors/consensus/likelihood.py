"""The penalised likelihood of the given labels. docs/noise-model.md has the equations.

A row's true class has probability Q = softmax(sum of w * prediction + b), with w >= 0. Its label is
drawn from that class's row of the transition matrix T. Overlap between classes is absorbed by Q; T
is identified by the rows where Q is sure and the label still disagrees.

T's errors are one overall rate, spread over the other classes, times a factor for each pair. The
factors have a Cauchy prior: they stay near 1 under random noise, yet let one pair stand out.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.detectors.rates import Z_90, NoiseRate, weighted_quantiles

_WRONG_ROWS = 1.5
"""The prior on the rate counts as this many wrong rows, so that a clean table still ranks its rows."""
_RIGHT_ROWS = 8.0
"""It also counts as this many right rows, which steadies a small table."""
_PAIR_SCALE = 0.6
"""Of the Cauchy prior on a pair's log factor. A wider one reads two overlapping classes as noise."""
_CLARITY = 1.5
"""The prior that each class is unambiguous somewhere. Without it, even noise on separate classes would
be explained just as well by an even overlap everywhere."""
_LEAST_IMPURITY = 0.02
"""In rows. It keeps that prior finite where Q is sure of every row."""
_WEIGHT_PULL = 0.1
"""The precision with which the views' weights are drawn together, for views that say the same."""
_WEIGHT_SIZE = 0.01
"""The precision on their sum. It only stops them from growing for ever on separate classes."""
_BIAS_SIZE = 0.1
"""The precision on each class's bias. It is weak, since a class's size is well known."""
_SPREAD = 0.6
"""The prior mean of `Parameters.spread`, between even errors and errors by class size."""
_SPREAD_PULL = 4.0
"""Its precision: a few wrong rows are enough to move it."""
_STIFFNESS = 40.0
"""For each row, how firmly a rate is held while it is profiled. It is ten times the rows' own say."""


class Parameters(NamedTuple):
    """The optimiser's vector, by name.

    Attributes:
        weights, bias: w and b.
        rate: The log odds of an error.
        spread: Errors go to a class in proportion to its size to this power.
        pairs: (classes, classes) the log factor of each pair.
    """

    weights: Array
    bias: Array
    rate: float
    spread: float
    pairs: Array

    def flat(self) -> Array:
        return np.r_[self.weights, self.bias, self.rate, self.spread, self.pairs.ravel()]


class Optimum(NamedTuple):
    """One setting of the parameters, and what it implies.

    Attributes:
        log_posterior: Without the prior on the overall rate.
        objective: What was maximised: with that prior, or with the penalty that holds the rate.
        flip_rate: The share of labels that T changes.
        wrong: (rows,) the probability that each label is wrong.
    """

    parameters: Parameters
    log_posterior: float
    objective: float
    transition: Array
    flip_rate: float
    wrong: Array


class Likelihood:
    """Over `predictions` of shape (views, classes, rows) and the rows' class codes.

    `restored` are the codes with a shifted mapping undone. The pairs' prior is then centred on that shift.
    """

    def __init__(self, predictions: Array, codes: Array, restored: Array | None = None) -> None:
        self.n_views, self.n_classes, self.n_rows = predictions.shape
        self.real: Any = np.float64 if predictions.size < 1e6 else np.float32
        self.predictions = np.ascontiguousarray(predictions.reshape(self.n_views, -1), self.real)
        self.codes, self.rows = codes, np.arange(self.n_rows)
        self.shares = np.bincount(codes, minlength=self.n_classes) / self.n_rows
        self.by_label = sparse.csr_array((np.ones(self.n_rows, self.real), (codes, self.rows)))
        self.off_diagonal = 1 - np.eye(self.n_classes)
        self.pair_scale = _PAIR_SCALE * (1 - 1 / self.n_classes)
        self.usual_pairs = 0 * self.off_diagonal if restored is None else self._pairs_of(restored)
        # Impurity also vanishes if a rare class is explained away as noise. This cancels that gain.
        self.presence = 2 * _CLARITY * (1 - self.shares) / (self.n_classes - 1)
        # Rough standard errors. L-BFGS needs several times fewer steps on this scale.
        self.scale = Parameters(
            weights=np.full(self.n_views, 0.15),
            bias=1 / np.sqrt(0.05 * self.n_rows * self.shares + 1),
            rate=1 / np.sqrt(0.02 * self.n_rows + 1),
            spread=0.3,
            pairs=np.full(self.n_classes**2, 0.3),
        ).flat()

    def parameters(self, x: Array) -> Parameters:
        end = self.n_views + self.n_classes
        pairs = x[end + 2 :].reshape(self.off_diagonal.shape)
        return Parameters(x[: self.n_views], x[self.n_views : end], x[end], x[end + 1], pairs)

    def _destinations(self, spread: float) -> Array:
        """Where each class's errors go: evenly for a spread of 0, by class size for 1."""
        base = self.off_diagonal * self.shares**spread
        return np.asarray(base / base.sum(axis=1, keepdims=True))

    def _pairs_of(self, restored: Array) -> Array:
        """The log factors that would turn these codes into the given ones."""
        confusion = np.zeros(self.off_diagonal.shape)
        np.add.at(confusion, (restored, self.codes), 1)
        rate = np.mean(restored != self.codes)
        even = confusion.sum(axis=1, keepdims=True) * rate * self._destinations(_SPREAD)
        return np.asarray(self.off_diagonal * np.log((confusion + 0.1) / (even + 0.1)))

    def _class_probabilities(self, at: Parameters) -> Array:
        """(classes, rows) Q."""
        logits = (at.weights.astype(self.real) @ self.predictions).reshape(self.n_classes, -1)
        logits += (at.bias + np.log(self.shares)).astype(self.real)[:, None]
        logits -= logits.max(axis=0)
        Q = np.exp(np.maximum(logits, -30, out=logits), out=logits)
        Q /= Q.sum(axis=0)
        return np.asarray(Q)

    def evaluate(self, at: Parameters, held_rate: float | None) -> tuple[Optimum, Parameters]:
        """The fit at these parameters, and the gradient of its objective."""
        log_shares = np.log(self.shares)
        destinations = self._destinations(at.spread)
        odds = destinations * np.exp(at.rate + at.pairs)
        odds /= np.sqrt(1 + odds**2)  # below 1: no wrong label is likelier than the right one
        T = (odds + np.eye(self.n_classes)) / (1 + odds.sum(axis=1, keepdims=True))
        kept = np.diag(T)
        flip_rate = float(self.shares @ (1 - kept))

        Q = self._class_probabilities(at)
        true_class = Q * T.astype(self.real)[:, self.codes]
        of_label = true_class.sum(axis=0) + 1e-30
        true_class /= of_label

        purity = np.einsum("kn,kn->n", Q, Q)
        impurity = max(self.n_rows - purity.sum(dtype=np.float64), 0) + _LEAST_IMPURITY
        sizes = Q.sum(axis=1, dtype=np.float64) + _LEAST_IMPURITY
        unusual = at.pairs - self.usual_pairs
        uneven = at.weights - at.weights.mean()
        log_posterior = float(
            np.log(of_label).sum(dtype=np.float64)
            + _RIGHT_ROWS * self.shares @ np.log(kept)
            - _CLARITY * np.log(impurity)
            + self.presence @ np.log(sizes)
            - np.log1p((unusual / self.pair_scale) ** 2).sum()
            - (_WEIGHT_PULL * uneven @ uneven + _WEIGHT_SIZE * at.weights.sum() ** 2) / 2
            - (_BIAS_SIZE * at.bias @ at.bias + _SPREAD_PULL * (at.spread - _SPREAD) ** 2) / 2
        )

        # Each by_x is the objective's derivative with respect to x.
        by_size = (self.presence / sizes).astype(self.real)
        by_purity = float(2 * _CLARITY / impurity) * (Q - purity)
        by_logit = true_class - Q * (1 - by_purity - by_size[:, None] + by_size @ Q)
        counts = (self.by_label @ true_class.T).T + np.diag(_RIGHT_ROWS * self.shares)
        by_odds = counts - counts.sum(axis=1, keepdims=True) * T
        if held_rate is None:
            objective = log_posterior + _WRONG_ROWS * special.log_expit(at.rate)
            by_rate_prior = _WRONG_ROWS * special.expit(-at.rate)
        else:
            # Held by the square root, on which scale a rate's standard error is about constant.
            gap, stiffness = np.sqrt(flip_rate) - np.sqrt(held_rate), _STIFFNESS * self.n_rows
            objective = log_posterior - stiffness * gap**2 / 2
            by_rate_prior = 0.0
            pull = stiffness * gap / (2 * np.sqrt(flip_rate))
            by_odds -= pull * (self.shares * kept)[:, None] * T
        by_odds *= self.off_diagonal * (1 - odds**2)
        relative_size = log_shares - (destinations @ log_shares)[:, None]
        by_weights = self.predictions @ by_logit.ravel()
        gradient = Parameters(
            weights=by_weights - _WEIGHT_PULL * uneven - _WEIGHT_SIZE * at.weights.sum(),
            bias=by_logit.sum(axis=1) - _BIAS_SIZE * at.bias,
            rate=by_odds.sum() + by_rate_prior,
            spread=(by_odds * relative_size).sum() - _SPREAD_PULL * (at.spread - _SPREAD),
            pairs=by_odds - 2 * unusual / (self.pair_scale**2 + unusual**2),
        )
        wrong = 1 - true_class[self.codes, self.rows]
        return Optimum(at, log_posterior, float(objective), T, flip_rate, wrong), gradient

    def maximise(
        self, start: Parameters, held_rate: float | None = None, steps: int = 150
    ) -> Optimum:
        """The best fit near `start`. With `held_rate`, the best whose flip rate is near that."""

        def loss(scaled: Array) -> tuple[float, Array]:
            fit, gradient = self.evaluate(self.parameters(scaled * self.scale), held_rate)
            return -fit.objective, -gradient.flat() * self.scale

        sizes = [self.n_views, self.n_classes, 1, 1, self.n_classes**2]
        low = np.repeat([0, -np.inf, -16, 0, -10], sizes) / self.scale
        high = np.repeat([np.inf, np.inf, 0, 1, 14], sizes) / self.scale
        first, bounds = np.clip(start.flat() / self.scale, low, high), optimize.Bounds(low, high)
        options = {"maxiter": steps, "ftol": 1e-7 if self.real is np.float64 else 3e-6}
        found = optimize.minimize(loss, first, jac=True, bounds=bounds, options=options)
        return self.evaluate(self.parameters(found.x * self.scale), held_rate)[0]

    def _confident_confusion(self) -> Array:
        """Predicted class by label, over the surer half of the rows predicted to be each class."""
        mean = self.predictions.mean(axis=0).reshape(self.n_classes, -1)
        predicted, ordered = mean.argmax(axis=0), np.partition(mean, -2, axis=0)
        margin = ordered[-1] - ordered[-2]
        confusion = np.zeros(self.off_diagonal.shape)
        for code in np.unique(predicted):
            sure = (predicted == code) & (margin >= np.median(margin[predicted == code]))
            confusion[code] = np.bincount(self.codes[sure], minlength=self.n_classes)
        return confusion

    def starts(self) -> list[Parameters]:
        """Two starts from the views' confusion with the labels, and one from even noise."""
        confusion = self._confident_confusion()
        totals = confusion.sum(axis=1)
        errors = (confusion * self.off_diagonal).sum(axis=1)
        rate = np.clip(np.median(errors / (totals + 1)), 0.01, 0.2)
        even = totals[:, None] * rate * self._destinations(_SPREAD)
        stands_out = self.off_diagonal * (confusion > even + 3 * np.sqrt(even + 1))
        pairs = np.log((confusion + 2) / (even + 2)).clip(0, 5) * stands_out
        weights = np.full(self.n_views, 3 * np.log(self.n_classes + 1) / self.n_views)
        bias = np.zeros(self.n_classes)
        return [
            Parameters(weights, bias, np.log(rate), _SPREAD, pairs),
            Parameters(3 * weights, bias, np.log(rate), _SPREAD, pairs),
            Parameters(2 * weights, bias, np.log(max(rate, 0.08)), _SPREAD, self.usual_pairs),
        ]

    def profiled_rate(self, best: Optimum, n_jobs: int | None) -> NoiseRate:
        """The share of wrong labels among these rows. `best` is its maximum."""
        lower, higher = run_all(lambda way: _walk(self, best, way), (-1, 1), n_jobs)
        return _rate_from([*lower, best, *higher], best)


# The noise rate and its 90% interval, from the profile likelihood of the flip rate.
#
# The work is done on the square root of the rate, where its standard error is about constant.
# docs/noise-model.md has the equations.

_MOST_STEPS = 6
"""Each way from the best fit. The steps grow, so these reach no noise from any rate."""
_RULED_OUT = 4.5
"""A fall in log likelihood past which a rate has no weight: three standard errors."""
_FLAT = 0.7
"""After a smaller change in log likelihood than this, the next step is twice as long."""
_CLEAN_ODDS = 5.0
"""A table counts as plausibly clean until the best fit is this many times likelier than no noise."""
_MODEL_ERROR = 0.05
"""The share of the estimate that is added to the interval for the model being only a model."""


def _walk(likelihood: Likelihood, best: Optimum, way: int) -> list[Optimum]:
    """Best fits with less (-1) or more (1) noise, out to where the labels rule them out."""
    fits, last = [], best
    step = 1.2 / np.sqrt(likelihood.n_rows)
    for _ in range(_MOST_STEPS):
        last_root = np.sqrt(last.flip_rate)
        root = np.clip(last_root + way * step, 0.003, 0.8)
        if way * (root - last_root) < 0.1 * step:
            break
        rate = last.parameters.rate + np.log(root**2 / last.flip_rate)
        fit = likelihood.maximise(last.parameters._replace(rate=rate), root**2, steps=40)
        fits.append(fit)
        if best.log_posterior - fit.log_posterior > _RULED_OUT:
            break
        step *= 2.0 if abs(last.log_posterior - fit.log_posterior) < _FLAT else 1.2
        last = fit
    return fits


def _rate_from(fits: list[Optimum], best: Optimum) -> NoiseRate:
    fits = sorted(fits, key=lambda fit: fit.flip_rate)
    roots = np.sqrt([fit.flip_rate for fit in fits])
    heights = np.array([fit.log_posterior for fit in fits])

    # Near a peak the signed root of the fall is a straight line, so few points interpolate well.
    signed_root = np.sqrt(heights.max() - heights) * np.sign(roots - roots[heights.argmax()])
    grid = np.linspace(roots[0], roots[-1], 400)
    fall = np.interp(grid, roots, signed_root) ** 2
    density = np.exp(-fall) * np.sqrt(grid)  # with a prior density of rate ** -1/4
    quantiles = weighted_quantiles(grid, density)
    # The likelihood-ratio interval can reach zero, which a quantile cannot.
    quantiles[0] = min(quantiles[0], grid[fall <= Z_90**2 / 2][0])

    # From T's flip rate to the share of these very rows that is wrong.
    shares = np.maximum.accumulate([fit.wrong.mean(dtype=np.float64) for fit in fits])
    low, median, high = np.interp(quantiles, roots, np.sqrt(np.maximum(shares, 1e-12))) ** 2

    # The mode leans towards noise where labels cannot decide, and the median away from it. So the
    # median counts for as much as a table without any noise remains plausible.
    mode = min(best.wrong.mean(dtype=np.float64), high)
    could_be_clean = min(1.0, _CLEAN_ODDS * np.exp(-fall[0]))
    estimate = could_be_clean * median + (1 - could_be_clean) * mode

    which_rows = Z_90 * np.sqrt(max(best.wrong @ (1 - best.wrong), 0)) / len(best.wrong)
    extra = np.hypot(which_rows, _MODEL_ERROR * estimate)
    below, above = np.hypot([estimate - low, high - estimate], extra)
    return NoiseRate.around(estimate, below, above)
