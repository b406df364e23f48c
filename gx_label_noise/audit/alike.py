"""Rows that may be one observation: a patient's visits, an episode's windows, or many near copies.

Such rows share one label, right or wrong, and so vouch for each other. A column, the time or their
closeness shows them. The detectors find small families of copies by themselves.
"""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from gx_label_noise.audit.hotspots import is_a_time
from gx_label_noise.data.values import as_text, plain
from gx_label_noise.detectors.arrays import Array, count_matrix, differ_by_chance, distinct_rows
from gx_label_noise.detectors.lineage import index_of, narrowed
from gx_label_noise.errors import setting
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.wording import name_some

_LEAST_GROUPS = 20
"""Fewer are the values of a real category, or the classes' own clusters."""
_GROUPS_PER_CLASS = 3
"""With fewer groups for each class, no group is left to judge a wrong one."""
_LEAST_GROUP_ROWS = 2.0
"""On average. Smaller groups lend a row too few votes to hide its error."""
_MOST_SPLIT = 0.1
"""Two rows of a group differ in their label at most this often, beside any two rows."""
_LEAST_RUN_RATIO = 2.5
"""Runs of one label in time are this many times longer than chance makes them."""
_NEIGHBOURS = 6
"""Enough to link the rows of a family, and fewer than any family that the detectors miss."""


AlikeRows = tuple[Array, list[Hashable], str, str | None]
"""Each row's group, the features that show it, a sentence on it, and the step by which a user names it."""


def find_alike_rows(training: TrainingRows, n_jobs: int | None) -> AlikeRows | None:
    """The first grouping whose groups each have one label, unless the user has named the groups."""
    if training.layout.group is not None:
        return None
    labels = training.codes
    least = max(_LEAST_GROUPS, _GROUPS_PER_CLASS * len(training.census.class_counts))
    candidates = _groupings(training, labels, n_jobs)
    return next((each for each in candidates if _share_their_labels(each[0], labels, least)), None)


def _groupings(training: TrainingRows, labels: Array, n_jobs: int | None) -> Iterator[AlikeRows]:
    features = [column for column in training.features if column.name not in training.layout.roles]
    narrow = [column.name for column in features if column.role in ("category", "number")]
    for name in [*training.layout.ids, *narrow]:
        values = plain(training.rows[name])
        if _LEAST_GROUPS <= values.nunique() <= len(values) / _LEAST_GROUP_ROWS:
            sentence = f"Rows with the same {name_some([name])} have the same label."
            step = f"If they belong together, add {setting('group_column', name)}."
            groups = pd.factorize(as_text(values), sort=True)[0]
            yield groups, [name] * (name in narrow), sentence, step

    for column in features:
        if is_a_time(training, column):
            times = training.matrix[:, training.spans[column.name].start]
            sentence = (
                f"Rows that follow each other in {name_some([column.name])} have the same label."
            )
            if (runs := _runs(times, labels)) is not None:
                yield runs, [column.name], sentence, None

    sentence = "The rows lie in many tight clusters, each with one label."
    yield _clusters(training, n_jobs), [], sentence, None


def _share_their_labels(groups: Array, labels: Array, least_groups: int) -> bool:
    sizes, by_chance = np.bincount(groups), differ_by_chance(labels)
    n_groups = len(groups) ** 2 / (sizes @ sizes)  # as if all had one size
    if n_groups < least_groups or len(groups) < _LEAST_GROUP_ROWS * len(sizes):
        return False
    counts = count_matrix(groups, labels, (len(sizes), labels.max() + 1))
    differ = 1 - (np.sum(counts.data**2) - len(groups)) / (sizes @ (sizes - 1))
    return bool(differ <= _MOST_SPLIT * by_chance)


def _runs(times: Array, labels: Array) -> Array | None:
    """Each row's run of one label, unless chance explains their length. Equal times are in no order."""
    order = np.argsort(times, kind="stable")  # the sample's own order is random
    starts = np.diff(labels[order], prepend=-1) != 0
    if starts.mean() * _LEAST_RUN_RATIO > differ_by_chance(labels):
        return None
    return np.asarray((np.cumsum(starts) - 1)[np.argsort(order)])


def _clusters(training: TrainingRows, n_jobs: int | None) -> Array:
    """Each row's part of the graph that links distinct rows to their nearest."""
    points, point_of = distinct_rows(
        narrowed(training.encoder.select(training.matrix, training.spans))
    )
    if len(points) < _LEAST_GROUPS * _NEIGHBOURS:
        return np.zeros(len(point_of), int)
    nearest = index_of(points, n_jobs).of_points(_NEIGHBOURS).rows
    links = count_matrix(
        np.repeat(np.arange(len(points)), _NEIGHBOURS), nearest.ravel(), (len(points),) * 2
    )
    return np.asarray(connected_components(links, directed=False)[1][point_of])
