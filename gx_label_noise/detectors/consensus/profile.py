"""The noise rate and its 90% interval, from the profile likelihood of the flip rate.

The work is done on the square root of the rate, where its standard error is about constant.
docs/noise-model.md has the equations.
"""

import numpy as np

from gx_label_noise.detectors.consensus.likelihood import Fit, Likelihood
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.detectors.rates import Z_90, NoiseRate, weighted_quantiles, widened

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


def profiled_rate(likelihood: Likelihood, best: Fit, n_jobs: int | None) -> NoiseRate:
    """The share of wrong labels among the likelihood's rows. `best` is its maximum."""
    lower, higher = run_all(lambda way: _walk(likelihood, best, way), (-1, 1), n_jobs)
    return _rate_from([*lower, best, *higher], best)


def _walk(likelihood: Likelihood, best: Fit, way: int) -> list[Fit]:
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


def _rate_from(fits: list[Fit], best: Fit) -> NoiseRate:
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
    return widened(estimate, np.hypot(estimate - low, extra), np.hypot(high - estimate, extra))
