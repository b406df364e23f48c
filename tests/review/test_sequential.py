"""The spot check's test, against exact sums over every path that a review can take."""

from fractions import Fraction
from math import ceil, perm

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gx_label_noise.review.sequential import SequentialTest, most_wrong


def chances(n_rows, n_wrong, most_reviewed, until):
    """For each number of reviews, the chance that `until(wrong, to pass, to fail)` has ever held."""
    alive, stopped = np.array([1.0]), [0.0]
    boundaries = SequentialTest(n_rows, 0.95).boundaries(0.05, most_reviewed)
    for reviewed, boundary in enumerate(boundaries[1:]):
        error = np.clip((n_wrong - np.arange(reviewed + 1)) / (n_rows - reviewed), 0, 1)
        alive = np.r_[alive * (1 - error), 0] + np.r_[0, alive * error]
        stops = until(np.arange(reviewed + 2), *boundary)
        stopped.append(stopped[-1] + alive[stops].sum())
        alive[stops] = 0
    return np.array(stopped)


def passes(wrong, to_pass, _):
    return wrong <= to_pass


def fails(wrong, _, to_fail):
    return wrong >= to_fail


@pytest.mark.parametrize("n_rows", [19, 300, 100_000, 10**9])
def test_the_risks_hold_however_often_the_reviewer_looks(n_rows):
    most, reviews = most_wrong(0.05, n_rows), min(n_rows, 1200)
    assert 0 < chances(n_rows, most + 1, reviews, passes)[-1] + 1e-12 <= 0.05
    assert chances(n_rows, most, reviews, fails)[-1] <= 0.05


def test_clear_cases_take_few_reviews():
    assert chances(100_000, 0, 80, passes)[-1] == pytest.approx(1)
    assert chances(100_000, 20_000, 25, fails)[-1] > 0.5


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(1, 400), st.floats(0, 1), st.floats(0, 0.5), st.floats(0, 0.4))
def test_the_interval_is_the_test_in_whole_numbers(n_rows, reviewed, wrong, limit):
    n = round(reviewed * n_rows)
    k, most = round(wrong * n), most_wrong(limit, n_rows)

    def likelihood(total):
        return perm(total, k) * perm(n_rows - total, n - k)

    def rejects(null, others):
        return Fraction(sum(map(likelihood, others)), 4) > Fraction(20.000001) * likelihood(null)

    test = SequentialTest(n_rows, 0.95)
    if rejects(most + 1, [most * fifths // 5 for fifths in range(4)]):
        assert test.high(n, k) <= limit
    if rejects(most, [min(ceil(most * factor), n_rows) for factor in (1.5, 2, 4, 8)]):
        assert test.proves_more_than(most, n, k)
    assert (test.high(n, k) <= limit) == test.proves_at_most(most, n, k)
    assert k / n_rows <= test.low(n, k) <= test.high(n, k) <= (k + n_rows - n) / n_rows
