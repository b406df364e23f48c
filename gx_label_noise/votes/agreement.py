"""The consensus of annotators' votes, and how far they agree.

It is the model of Dawid and Skene (1979), with each annotator's confusion matrix pulled towards the
crowd's. Annotators err together on hard items, so in an item's score their votes count for less than
independent ones, and plain dissent counts too.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.rates import exact_interval

_PSEUDO_VOTES = 1.0
"""For each class, the crowd's errors count as this many votes of each annotator."""
_CORRELATION = 0.1
"""Between the errors of two votes on one item."""
_DISSENT_WEIGHT = 0.35
"""The share of an item's score that is plain dissent, for the errors that annotators share."""
_STEPS = 30
"""Of expectation-maximisation. It usually settles in ten."""
_PRIOR_PEER_ERRORS = 2
"""Added on both sides of the comparison, so that a few errors more or less do not make items hard or easy."""
_PRIOR_PEER_VOTES = 10.0
"""An annotator's items count as ordinary until their peers have cast about this many votes on them."""


class Votes(NamedTuple):
    """One entry for each vote. Items, annotators and classes are numbered from 0, and all occur."""

    item: Array
    annotator: Array
    label: Array

    @property
    def counts(self) -> Array:
        """(items, classes)"""
        shape = self.item.max() + 1, self.label.max() + 1
        return np.asarray(count_matrix(self.item, self.label, shape).toarray())

    @property
    def is_shared(self) -> Array:
        """Marks the items with several votes. No other counts towards the agreement."""
        return np.bincount(self.item) > 1


def krippendorff_alpha(counts: Array, among: Array, distances: Array | None = None) -> float:
    """From (items, classes) counts, and by default nominal distances. `among` marks items with several votes."""
    paired = counts[among]
    sizes, totals = paired.sum(axis=1), paired.sum(axis=0)
    if distances is None:
        within, between = sizes**2 - (paired**2).sum(axis=1), totals.sum() ** 2 - totals @ totals
    else:
        within = (sparse.csr_matrix(paired) @ distances * paired).sum(axis=1)
        between = totals @ distances @ totals
    return float(1 - (within / (sizes - 1)).sum() / (between / (totals.sum() - 1)))


class Agreement(NamedTuple):
    """What the votes say.

    Attributes:
        label, runner_up, score: Each item's two likeliest classes, and the chance that the first is wrong.
        vote_errors: For each vote, the chance that it is wrong.
        least_wrong, most_wrong: An interval for the share of wrong consensus labels. It runs from
            annotators who err apart to annotators who err together.
    """

    label: Array
    runner_up: Array
    score: Array
    vote_errors: Array
    least_wrong: float
    most_wrong: float


def _log_likelihood(votes: Votes, truth: Array) -> Array:
    """(items, classes) of each item's votes, under the annotators' errors that `truth` implies."""
    n_annotators, n_classes = votes.annotator.max() + 1, truth.shape[1]
    crowd = (count_matrix(votes.label, votes.item, (n_classes, len(truth))) @ truth).T + 0.5
    crowd /= crowd.sum(axis=1, keepdims=True)
    errors = crowd * (1 - np.eye(n_classes))
    errors /= errors.sum(axis=1, keepdims=True)
    right = truth[votes.item, votes.label]
    n_votes = np.bincount(votes.annotator)
    accuracy = (np.bincount(votes.annotator, right) + 4 * right.mean()) / (n_votes + 4)

    # Only the columns of the confusion matrices that someone used are formed.
    used, column = np.unique(votes.annotator * n_classes + votes.label, return_inverse=True)
    who, said = np.divmod(used, n_classes)
    cast = count_matrix(column, votes.item, (len(used), len(truth)))
    seen = cast @ truth
    totals = count_matrix(who, np.arange(len(used)), (n_annotators, len(used))) @ seen
    own = said[:, None] == np.arange(n_classes)
    prior = np.where(own, accuracy[who, None], (1 - accuracy[who, None]) * errors.T[said])
    weight = _PSEUDO_VOTES * n_classes
    return np.asarray(cast.T @ np.log((seen + weight * prior) / (totals[who] + weight) + 1e-9))


def agree(votes: Votes, from_features: Array | None = None) -> Agreement:
    """`from_features` is (items, classes): out-of-sample probabilities, with NaN where there are none."""
    counts = votes.counts
    sizes = counts.sum(axis=1, keepdims=True)
    truth, shares = counts / sizes, (counts / sizes).mean(axis=0)
    prior = np.tile(np.log(shares), (len(counts), 1))
    if from_features is not None:
        prior += np.nan_to_num(np.log(0.9 * from_features + 0.1 * shares) - prior)
    worth = 1 / (1 + _CORRELATION * (sizes - 1))
    for _ in range(_STEPS):
        evidence = _log_likelihood(votes, truth)
        before, truth = truth, special.softmax(prior + evidence, axis=1)
        if np.abs(truth - before).max() < 1e-3:
            break
    order = np.argsort(-truth.round(9), axis=1, kind="stable")
    label, items = order[:, 0], np.arange(len(truth))
    tempered = special.softmax(prior + worth * evidence, axis=1)[items, label]
    dissent = smoothed_dissent(sizes[:, 0] - counts[items, label], sizes[:, 0])
    score = (1 - _DISSENT_WEIGHT) * (1 - tempered) + _DISSENT_WEIGHT * dissent
    apart = 1 - truth[items, label].mean()
    together = max(score.mean(), dissent.mean())
    interval = share_interval(min(apart, score.mean()), together, len(items))
    return Agreement(label, order[:, 1], score, 1 - truth[votes.item, votes.label], *interval)


def smoothed_dissent(n_dissenting: Array, n_votes: Array) -> Array:
    """One vote has no dissent to show, so the usual share counts as two more votes."""
    usual = n_dissenting.sum() / max(1, n_votes[n_votes > 1].sum())
    return np.asarray((n_dissenting + 2 * usual) / (n_votes + 2))


def share_interval(least: float, most: float, n_items: int) -> tuple[float, float]:
    """Two shares of the items, each moved outwards to the end of its exact interval."""
    shares = np.array([least, most])
    lows, highs = exact_interval(shares * n_items, (1 - shares) * n_items)
    return float(lows[0]), float(highs[1])


def annotator_errors(votes: Votes, vote_errors: Array) -> tuple[Array, Array]:
    """Each annotator's votes that can be judged, and how many would be wrong on items of usual difficulty.

    A vote that nobody else saw says nothing. Items are hard if the other annotators err on them more
    than those same annotators do elsewhere, and the odds of an error are scaled down by that ratio.
    """
    n_peers = np.bincount(votes.item)[votes.item] - 1
    vote_errors = vote_errors * (n_peers > 0)
    n_votes = np.bincount(votes.annotator, n_peers > 0)
    n_wrong = np.bincount(votes.annotator, vote_errors)
    rates = n_wrong / np.maximum(n_votes, 1)

    def among_peers(of_vote: Array) -> Array:
        """For each annotator, the sum over the other votes on their items."""
        return np.bincount(votes.annotator, np.bincount(votes.item, of_vote)[votes.item] - of_vote)

    peer_votes = np.bincount(votes.annotator, n_peers) + 2 * _PRIOR_PEER_ERRORS
    usual = (among_peers(rates[votes.annotator]) + _PRIOR_PEER_ERRORS) / peer_votes
    peer_errors = among_peers(vote_errors) + _PRIOR_PEER_ERRORS
    here = (peer_errors + _PRIOR_PEER_VOTES * usual) / (peer_votes + _PRIOR_PEER_VOTES)
    harder = special.logit(here) - special.logit(usual)
    return n_votes, n_votes * special.expit(special.logit(np.clip(rates, 0, 1)) - harder)


# Votes that can partly agree: numbers on a scale, and lists of tags.
#
# No model of the annotators is fitted. The consensus is the median or the majority, and an item's score
# is the share of its votes that are far from that.


def ordinal_positions(item: Array, values: Array) -> Array:
    """Krippendorff's ordinal distance is the difference of mean ranks among the votes that have a peer."""
    paired = np.sort(values[np.bincount(item)[item] > 1])
    return (np.searchsorted(paired, values, "left") + np.searchsorted(paired, values, "right")) / 2


def interval_alpha(item: Array, positions: Array, among: Array) -> float:
    """Krippendorff's alpha for squared differences, which sum to variances."""
    votes = pd.Series(positions)[among[item]]
    by_item = votes.groupby(item[votes.index])
    return float(1 - (by_item.var() * by_item.size()).sum() / (votes.var() * len(votes)))


def masi_distances(lists: Array) -> Array:
    """Between the rows of a (lists, tags) matrix of marks: the MASI distance of Passonneau (2006)."""
    marks = lists.astype(np.float32)
    shared, sizes = (marks @ marks.T).astype(float), marks.sum(axis=1, dtype=float)
    either = sizes[:, None] + sizes - shared
    nested = shared == np.minimum.outer(sizes, sizes)
    overlap = np.select([shared == either, nested], [1, 2 / 3], 1 / 3)
    jaccard = np.divide(shared, either, np.ones_like(shared), where=either > 0)
    return np.asarray(1 - overlap * jaccard)


def _agreement(item: Array, label: Array, runner_up: Array, vote_errors: Array) -> Agreement:
    score = smoothed_dissent(np.bincount(item, vote_errors), np.bincount(item))
    interval = share_interval(0, score.mean(), len(score))
    return Agreement(label, runner_up, score, vote_errors, *interval)


def agree_on_numbers(
    item: Array, values: Array, positions: Array, *, is_ordinal: bool
) -> Agreement:
    """A vote counts as wrong if it is more than one standard deviation of all votes from its item's median."""
    middle = pd.Series(positions).groupby(item).transform("median").to_numpy()
    distances = np.abs(positions - middle)
    median = pd.Series(values).groupby(item).quantile(0.5, "lower" if is_ordinal else "linear")
    farthest = pd.Series(np.abs(values - median.to_numpy()[item])).groupby(item).idxmax()
    is_wrong = 1.0 * (distances > positions.std())
    return _agreement(item, median.to_numpy(), values[farthest], is_wrong)


def agree_on_tags(item: Array, marks: Array) -> Agreement:
    """An item has the tags of more than half of its votes. Its runner-up has those of any vote."""
    shares = pd.DataFrame(marks).groupby(item).mean().to_numpy()
    agreeing = np.where(marks, shares[item], 1 - shares[item])
    is_right = (np.sign(agreeing.round(9) - 0.5) + 1) / 2
    return _agreement(item, shares > 0.5, shares > 0, 1 - is_right.prod(axis=1))
