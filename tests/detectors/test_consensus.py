import pickle
from itertools import chain

import numpy as np
import pytest
from scipy import optimize
from sklearn.metrics import average_precision_score
from sklearn.naive_bayes import GaussianNB

from benchmarks.datasets import gaussian_classes
from gx_label_noise.detectors import ConsensusDetector, corrupt_labels
from gx_label_noise.detectors.arrays import distinct_rows
from gx_label_noise.detectors.consensus.detector import Consensus
from gx_label_noise.detectors.consensus.ensemble import fit_views
from gx_label_noise.detectors.consensus.likelihood import Likelihood
from gx_label_noise.detectors.consensus.views import ClassTrainingSet
from gx_label_noise.detectors.learners.rows import Features, Rows, Units
from gx_label_noise.detectors.lineage import Families
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.errors import LabelAuditError
from tests.support import blobs, f1


@pytest.mark.parametrize(("classes", "noise"), [(2, 0.05), (4, 0.15)])
def test_the_rate_is_recovered_and_scores_are_calibrated(classes, noise):
    X, y, wrong = blobs(2000, classes, 3, noise)
    found = ConsensusDetector().fit(X, y)
    assert found.noise_rate_.low <= noise <= found.noise_rate_.high < found.noise_rate_.low + 0.05
    for band in (
        found.scores_ < 0.2,
        (found.scores_ >= 0.2) & (found.scores_ < 0.8),
        found.scores_ >= 0.8,
    ):
        assert wrong[band].mean() == pytest.approx(found.scores_[band].mean(), abs=0.12)
    assert (found.suggested_labels_ != y)[found.suspect_].all()


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02]])
@pytest.mark.parametrize("apart", [1, 2, 4])
def test_overlap_and_rarity_are_not_noise(apart, shares):
    X, y, _ = blobs(1500, 2, apart, shares=shares)
    assert ConsensusDetector().fit(X, y).suspect_.mean() <= 0.01


@pytest.mark.parametrize("estimate", [0.0009, 0.0011])
def test_an_interval_that_reaches_zero_still_does_when_the_estimate_moves(estimate):
    assert NoiseRate(0.001, 0.0, 0.01, True).moved_to(estimate).low == 0


def test_a_single_stray_label_is_found():
    X, y, wrong = blobs(300, apart=9, noise=1 / 300)
    np.testing.assert_array_equal(ConsensusDetector().fit(X, y).suspect_, wrong)


def test_one_way_noise_shows_in_the_transitions_and_class_rates():
    X, truth, _ = blobs(1500, 3, 4)
    y = corrupt_labels(truth, matrix=[[0.75, 0, 0.25], [0, 1, 0], [0, 0, 1]])
    found = ConsensusDetector().fit(X, y)
    np.testing.assert_allclose(
        found.transition_, [[0.75, 0, 0.25], [0, 1, 0], [0, 0, 1]], atol=0.05
    )
    rates = found.class_noise_rates_
    assert rates["estimate"][:2].max() < 0.01
    assert rates["estimate"][2] == pytest.approx((y != truth)[y == 2].mean(), rel=0.3)


@pytest.mark.parametrize(("rows", "features"), [(60, 3), (1000, 10), (150, 2000)])
def test_unrelated_features_give_cannot_tell(rows, features):
    generator = np.random.default_rng(rows)
    found = ConsensusDetector().fit(
        generator.normal(size=(rows, features)), generator.integers(0, 3, rows)
    )
    assert (found.noise_rate_.low, found.noise_rate_.high, found.noise_rate_.known) == (0, 1, False)
    assert np.isfinite([found.noise_rate_.estimate, *found.scores_]).all()
    assert not found.suspect_.any()


def test_unseen_rows_score_as_well_as_fitted_ones_and_fitted_rows_keep_their_score():
    X, y, wrong = blobs(2000, 3, 4, 0.1)
    found = pickle.loads(pickle.dumps(ConsensusDetector().fit(X[:1000], y[:1000])))
    scores = found.score_labels(X, y)
    np.testing.assert_allclose(scores[:1000], found.scores_)
    assert average_precision_score(wrong[1000:], scores[1000:]) > 0.93
    with pytest.raises(LabelAuditError, match="not among those fitted"):
        found.score_labels(X[:1], [7])


@pytest.mark.parametrize("grouped", [False, True])
def test_no_view_moves_towards_a_rows_own_label(grouped):
    """With labels that are pure chance, a view that saw them would agree with them."""
    generator = np.random.default_rng(0)
    owner = np.repeat(np.arange(300), 3)
    X, codes = generator.normal(size=(300, 6))[owner], generator.integers(0, 2, 300)[owner]
    X = X + grouped * generator.normal(size=X.shape) * 0.01
    points, point_of = distinct_rows(X)
    alone = Families(np.arange(len(points)), np.bincount(point_of) > 1, ())
    units = Units(X, point_of, codes, owner if grouped else None, alone, 0)
    rows, codes = Rows(X, units.of_rows, units.folds).take(units.training), codes[units.training]
    held_out = fit_views(ClassTrainingSet.of(rows, codes, grouped, 0), GaussianNB(), 1)
    for prediction in chain(*held_out.values()):
        assert np.corrcoef(prediction[:, 1] - prediction[:, 0], codes)[0, 1] < 0.17


def test_a_mislabelled_group_is_found_among_fitted_and_unseen_rows():
    centres, y, wrong = blobs(100, apart=7, noise=0.1)
    groups = np.tile(np.arange(100), 10)
    X = centres[groups] + np.random.default_rng(0).normal(size=(1000, 5)) * 0.03
    found = ConsensusDetector().fit(X[:800], y[groups][:800], groups[:800])
    assert f1(found.suspect_, wrong[groups][:800]) > 0.9
    assert (
        f1(found.score_labels(X[800:], y[groups][800:], groups[800:]) > 0.5, wrong[groups][800:])
        > 0.9
    )
    with pytest.raises(LabelAuditError, match="2 groups"):
        ConsensusDetector().fit(X, y[groups], groups % 2)


def test_the_users_own_views_are_used():
    X, y, wrong = blobs(600, apart=6, noise=0.1)
    blind = np.random.default_rng(0).normal(size=(600, 3))
    chances = GaussianNB().fit(*blobs(600, apart=6)[:2]).predict_proba(X)
    assert f1(ConsensusDetector().fit(blind, y, probabilities=chances).suspect_, wrong) > 0.95

    class KnowsTheRule(GaussianNB):
        def predict_proba(self, X):
            return np.eye(2)[(np.sin(X[:, 0] / X[:, 1] * 999) > 0) * 1]

    grid = np.random.default_rng(0).integers(1, 999, (600, 2)).astype(float)
    truth = KnowsTheRule().predict_proba(grid).argmax(axis=1)
    noisy = corrupt_labels(truth, 0.1)
    assert (
        f1(ConsensusDetector(classifier=KnowsTheRule()).fit(grid, noisy).suspect_, noisy != truth)
        > 0.9
    )


@pytest.mark.parametrize("hold", [None, 0.1])
def test_the_gradient_equals_finite_differences(hold):
    generator = np.random.default_rng(0)
    likelihood = Likelihood(generator.normal(size=(2, 3, 50)), np.arange(50) % 3)
    x = likelihood.starts()[0].flat() + generator.normal(size=16) * 0.3

    def evaluate(at):
        return likelihood.evaluate(likelihood.parameters(at), hold)

    numeric = optimize.approx_fprime(x, lambda at: evaluate(at)[0].objective, 1e-7)
    np.testing.assert_allclose(evaluate(x)[1].flat(), numeric, atol=1e-3)


def test_a_large_table_whose_classes_are_no_blobs_gets_the_flexible_views(rng):
    X = rng.uniform(0, 4, (2000, 2))
    truth = X.astype(int).sum(axis=1) % 2
    wrong = np.arange(2000) < 160
    assert f1(ConsensusDetector().fit(X, truth ^ wrong).suspect_, wrong) > 0.8


def test_unseen_rows_that_cheap_views_settle_score_as_under_every_view():
    X, cluster = gaussian_classes(9000, 6, 4, features=8)
    y = corrupt_labels(cluster % 3, 0.1)
    model, unseen = Consensus.fit(Features(X[:5200]), y[:5200]), Features(X[5200:])
    found = model.judge(unseen, y[5200:])

    probabilities = model.predictor.class_probabilities(unseen, None)
    ranks = model.canonical.rank_of_code[y[5200:]]
    exact = model.noise.judge(probabilities[:, model.canonical.code_of_rank], ranks)
    is_settled_early = ~np.isclose(found.support, exact.support, rtol=1e-9, atol=0)
    assert is_settled_early.mean() > 0.3
    np.testing.assert_array_equal(found.score > 0.5, exact.score > 0.5)
    assert found.score.mean() == pytest.approx(exact.score.mean(), abs=0.001)
    assert found.support.mean() == pytest.approx(exact.support.mean(), abs=0.004)
