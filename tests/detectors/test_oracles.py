"""The hand-written numerical parts, each against something that was worked out another way."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from gx_label_noise.detectors.learners.forest import Tree, add_votes
from gx_label_noise.detectors.learners.ridge import LinearView
from gx_label_noise.detectors.learners.rows import Rows, TrainingSet
from gx_label_noise.detectors.learners.spaces import Projection
from gx_label_noise.detectors.numbers.mixture import Mixture
from gx_label_noise.detectors.numbers.regression import Expected
from gx_label_noise.detectors.numbers.scale import Scale
from gx_label_noise.detectors.tags.lists import ListLikelihood
from gx_label_noise.detectors.tags.weights import TagLikelihood
from gx_label_noise.kinds.classes.discriminant import Discriminant
from tests.support import blobs


@pytest.mark.parametrize("n_rows", [1, 7, 8, 9, 203])
def test_the_tree_walker_agrees_with_scikit_learn_and_skips_seen_units(n_rows, rng):
    X = rng.integers(6, size=(300, 4)).astype(np.float32)
    grown = DecisionTreeRegressor(min_samples_leaf=2).fit(X, rng.normal(size=(300, 3)))
    seen = rng.random(20) < 0.5
    tree = Tree.of(grown.tree_, seen, grown.tree_.value[:, :, 0])
    # Halves lie exactly on the cuts.
    queries = (rng.integers(-1, 13, size=(n_rows, 4)) / 2).astype(np.float32)
    units, votes = rng.integers(-1, 20, n_rows), np.zeros((n_rows, 4), np.float32)
    add_votes(queries, units, *tree, votes)
    may_vote = (units < 0) | ~seen[units]
    expected = np.c_[grown.predict(queries), np.ones(n_rows)] * may_vote[:, None]
    np.testing.assert_allclose(votes, expected, atol=1e-6)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_held_out_ridge_predictions_equal_refitting_without_the_unit(grouped, weighted, rng):
    units = np.arange(60) // 2
    X = rng.normal(size=(60, 4)) if grouped else rng.normal(size=(30, 4))[units]
    targets, weights = X[:, :2] + rng.normal(size=(60, 2)), rng.random(60) if weighted else None
    training = TrainingSet(Rows(X, units, units % 10), targets, grouped, 0, weights)
    view = LinearView(Projection(np.zeros(4), np.eye(4)))
    view.penalties = (3.0,) * 3
    (held_out,) = view.fit(training)

    X, mean = X - np.average(X, axis=0, weights=weights), training.mean
    left_out = units % 10 if grouped else units
    for part in np.unique(left_out):
        kept = left_out != part
        refit = Ridge(3.0, fit_intercept=False)
        refit.fit(X[kept], (targets - mean)[kept], weights[kept] if weighted else None)
        np.testing.assert_allclose(held_out[~kept], refit.predict(X[~kept]) + mean, atol=1e-9)


@pytest.mark.parametrize("left_out", [[], ["a"], ["b", "c"]])
def test_leaving_columns_out_of_the_discriminant_equals_fitting_without_them(left_out):
    X, codes, _ = blobs(600, 3, apart=2, features=6, shares=[0.5, 0.3, 0.2])
    spans = {"a": slice(0, 2), "b": slice(2, 3), "c": slice(3, 4), "d": slice(4, 6)}
    rest = np.hstack([X[:, span] for name, span in spans.items() if name not in left_out])
    expected = LinearDiscriminantAnalysis().fit(rest, codes).predict_proba(rest)
    # Ours has a small ridge, which scikit-learn's lacks.
    np.testing.assert_allclose(
        Discriminant(X, codes, spans).probabilities(left_out), expected, atol=0.02
    )


def test_the_tag_gradient_is_the_slope_of_the_loss(rng):
    clues, tags = rng.normal(size=(3, 50, 4)), rng.random((3, 50)) < 0.4
    likelihood = TagLikelihood(clues, tags, tags.mean(axis=1))
    moves = rng.normal(size=len(likelihood.start))
    by_differences = optimize.approx_fprime(moves, lambda at: likelihood.loss(at)[0], 1e-7)
    np.testing.assert_allclose(likelihood.loss(moves)[1], by_differences, atol=1e-4)


def test_the_gradient_for_whole_lists_is_the_slope_of_the_loss(rng):
    likelihood = ListLikelihood(rng.normal(size=(3, 60, 2)), rng.random((60, 3)) < 0.4)
    flat = rng.normal(size=2 + 4 + 2)
    by_differences = optimize.approx_fprime(flat, lambda at: likelihood.loss(at)[0], 1e-7)
    np.testing.assert_allclose(likelihood.loss(flat)[1], by_differences, atol=1e-4)


@pytest.mark.parametrize("factor", [0.01, 1, 2.54])
def test_a_right_number_in_any_unit_has_a_density_that_sums_to_one(factor, rng):
    scale = Scale(bend=5.0, centre=2.0, unit=0.7)
    mixture = Mixture.start(scale, rng.lognormal(3, 1, 50), np.zeros(0), tails=5)
    expected = Expected.of(np.array([0.4]), np.array([0.3]))

    def density(scaled):
        return np.exp(mixture.log_in_unit(scale.back(np.array([scaled])), expected, factor))[0]

    peak = scale(scale.back(expected.value) * factor)[0]
    steps = np.r_[-np.logspace(1.3, -3, 20), np.logspace(-3, 1.3, 20)]
    total = integrate.quad(density, -40, 40, points=peak + steps, limit=500)[0]
    assert total == pytest.approx(1, abs=1e-3)


def test_the_number_mixture_finds_the_maximum_that_a_general_optimiser_finds(rng):
    centres = rng.normal(size=1500)
    values = centres + 0.02 * rng.standard_t(5, 1500)
    values[:300] += 20 * rng.standard_cauchy(300)
    expected = Expected.of(centres, np.full(1500, 0.03))
    fitted = Mixture.start(Scale(None), values, np.zeros(0), tails=5).fitted(values, expected)

    def loss(at):
        right = stats.t.pdf(values, 5, centres, np.exp(at[1]))
        return -np.log(
            np.dot(special.expit([-at[0], at[0]]), [right, stats.cauchy.pdf(values, 0, 3)])
        ).sum()

    log_odds, log_width = optimize.minimize(loss, [-1, -3], method="Nelder-Mead").x
    assert 1 - fitted.shares[0] == pytest.approx(special.expit(log_odds), abs=0.01)
    assert fitted.spread(expected)[0] == pytest.approx(np.exp(log_width), rel=0.05)
    assert special.expit(fitted.log_odds(values, expected)).mean() == pytest.approx(0.2, abs=0.01)
