"""The hand-written numerical parts, each against something that was worked out another way."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

from gx_label_noise import audit_labels
from gx_label_noise.detectors.learners.forest import add_votes
from gx_label_noise.detectors.learners.growing import ENTROPY, GINI, VARIANCE, Columns, Rule, grow
from gx_label_noise.detectors.learners.ridge import LinearView, Projection
from gx_label_noise.detectors.learners.rows import Rows, TrainingSet
from gx_label_noise.detectors.numbers.mixture import Mixture, Scale
from gx_label_noise.detectors.numbers.regression import Expected
from gx_label_noise.detectors.tags.lists import ListLikelihood
from gx_label_noise.detectors.tags.weights import TagLikelihood
from gx_label_noise.kinds.guess import QuickGuess
from tests.support import blobs


@pytest.mark.parametrize("n_rows", [1, 7, 8, 9, 203])
def test_the_tree_walker_agrees_with_a_plain_descent_and_skips_seen_units(n_rows, rng):
    X = rng.integers(6, size=(300, 4)).astype(np.float32)
    grown = tree_on(X, rng.integers(3, size=300), Rule(GINI, 2, 2, 2), searched=True)
    seen, leaves = rng.random(20) < 0.5, rng.random((len(grown.cuts), 3), np.float32)
    # Halves lie exactly on the cuts.
    queries = (rng.integers(-1, 13, size=(n_rows, 4)) / 2).astype(np.float32)
    units, votes = rng.integers(-1, 20, n_rows), np.zeros((n_rows, 4), np.float32)
    tree = np.append(seen, False), grown.splits, grown.cuts, leaves
    add_votes(queries, units, tree, np.zeros((2, 8), np.uint32), votes)
    reached = leaves[[grown.splits[path_of(grown, row)[-1], 3] for row in queries]]
    may_vote = (units < 0) | ~seen[units]
    np.testing.assert_allclose(votes, np.c_[reached, np.ones(n_rows)] * may_vote[:, None])


def tree_on(X, codes, rule, searched, aims=None):
    aims = np.zeros((0, 0), np.int64) if aims is None else aims
    return grow(Columns.of(X, searched=searched), np.arange(len(X)), codes, aims, rule, 1)


def path_of(grown, row):
    path = [0]
    while grown.splits[node := path[-1], 1] != node:
        path.append(grown.splits[node, 1 + (row[grown.splits[node, 0]] > grown.cuts[node])])
    return path


@pytest.mark.parametrize(("impurity", "criterion"), [(GINI, "gini"), (ENTROPY, "entropy")])
def test_each_searched_cut_is_as_good_as_scikit_learns(impurity, criterion, rng):
    X, codes = rng.integers(40, size=(150, 3)).astype(np.float32), rng.integers(4, size=150)
    grown = tree_on(X, codes, Rule(impurity, 3, 2, 2), searched=True)

    def impurity_after(columns, labels):
        stump = DecisionTreeClassifier(criterion=criterion, max_depth=1, min_samples_leaf=2)
        tree = stump.fit(columns, labels).tree_
        return tree.impurity[1:] @ tree.n_node_samples[1:]

    for (feature, left, *_), cut, (start, end) in zip(
        grown.splits, grown.cuts, grown.spans, strict=True
    ):
        rows = grown.rows[start:end]
        if grown.spans[left, 1] < end:
            ours = impurity_after(X[rows][:, [feature]] > cut, codes[rows])
            assert ours == pytest.approx(impurity_after(X[rows], codes[rows]), abs=1e-4)


def test_random_cuts_part_the_rows_and_gain_the_variance_that_they_say(rng):
    X, y = rng.normal(size=(200, 3)).astype(np.float32), rng.integers(-50, 50, 200)
    grown = tree_on(X, np.zeros(0), Rule(VARIANCE, 2, 5, 2), False, np.array([0 * y + 1, y]))
    leaves = pd.Series([path_of(grown, row)[-1] for row in X])
    for leaf, rows in leaves.groupby(leaves).groups.items():
        assert sorted(grown.rows[slice(*grown.spans[leaf])]) == list(rows)
    assert leaves.value_counts().min() >= 5
    assert grown.gains.sum() == pytest.approx(
        200 * pd.Series(y).groupby(leaves).transform("mean").var(ddof=0)
    )


@pytest.mark.parametrize(("n_rows", "n_terms"), [(500, 420), (2200, 210)])
def test_large_ridge_problems_equal_a_refit_too(n_rows, n_terms, rng):
    """The first takes its penalty from some of the terms, and the second leaves out folds."""
    X, units = rng.normal(size=(n_rows, n_terms)), np.arange(n_rows)
    X, targets = X - X.mean(axis=0), X[:, :2] + rng.normal(size=(n_rows, 2))
    view = LinearView(Projection(np.zeros(n_terms), np.eye(n_terms)))
    view.penalties = (3.0,) * 3
    (held_out,) = view.fit(TrainingSet(Rows(X, units, units % 10), targets, False, 0))
    kept, mean = units % (n_rows if n_terms > 400 else 10) != 7, targets.mean(axis=0)
    refit = Ridge(3.0, fit_intercept=False).fit(X[kept], targets[kept] - mean)
    np.testing.assert_allclose(held_out[~kept], refit.predict(X[~kept]) + mean, atol=1e-8)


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


@pytest.mark.parametrize("left_out", [[], ["x0"], ["x2", "x3"]])
def test_leaving_columns_out_of_the_quick_guess_equals_a_discriminant_without_them(left_out):
    X, codes, _ = blobs(3000, 3, apart=2, features=6, shares=[0.5, 0.3, 0.2])
    training = audit_labels(pd.DataFrame(X).add_prefix("x").assign(y=codes), "y").sample.training
    rest = training.rows.drop(columns=["y", *left_out])
    expected = LinearDiscriminantAnalysis().fit(rest, training.labels).predict_proba(rest)
    # Ours has a small ridge and holds each row out, which scikit-learn's does not.
    np.testing.assert_allclose(QuickGuess(training).chances(left_out), expected, atol=0.03)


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
    scale = Scale(bend=5.0, origin=-3.0, centre=2.0, unit=0.7)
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
