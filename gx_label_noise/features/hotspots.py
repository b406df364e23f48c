"""Categories in which labels go wrong more often, such as one vendor's rows.

As a feature, such a column lets the views learn that those rows are ambiguous, and their wrong labels
then pass for overlap. It is told from a real feature by saying little about the class itself.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.features.roles import Column
from gx_label_noise.tables.values import as_text, levels, plain
from gx_label_noise.wording import name_some

_MOST_LEVELS = 200
_LEAST_GAP, _BY_CHANCE = 0.1, 1e-4
_SAME_CLASSES = 0.25


def hotspots(
    rows: pd.DataFrame, columns: list[Column], codes: Array, disagrees: Array
) -> dict[Hashable, str]:
    """A sentence for each such column. `disagrees` marks the rows that look like another class."""
    found = {}
    for column in columns:
        if column.role not in ("category", "bool", "number"):
            continue
        if len(levels(plain(rows[column.name].iloc[: 2 * _MOST_LEVELS]))[1]) > _MOST_LEVELS:
            continue
        level, names = pd.factorize(as_text(plain(rows[column.name])), sort=True)
        if not 1 < len(names) <= _MOST_LEVELS:
            continue
        inside = count_matrix(level, codes, (len(names), codes.max() + 1)).toarray()
        outside = inside.sum(axis=0) - inside
        n, rest, odd = inside.sum(axis=1), outside.sum(axis=1), np.bincount(level, disagrees)
        here, elsewhere = odd / n, (odd.sum() - odd) / rest
        apart = np.abs(inside / n[:, None] - outside / rest[:, None]).sum(axis=1) / 2
        uneven = np.flatnonzero((here - elsewhere >= _LEAST_GAP) & (apart <= _SAME_CLASSES))
        if not len(uneven):
            continue
        chance = stats.hypergeom.sf(odd[uneven] - 1, len(codes), odd.sum(), n[uneven])
        if chance.min() * len(names) * len(columns) < _BY_CHANCE:
            worst = uneven[chance.argmin()]
            found[column.name] = (
                f"Where {column.name!r} is {name_some([names[worst]])}, {here[worst]:.0%} of the labels "
                f"disagree with the features; elsewhere {elsewhere[worst]:.0%} do."
            )
    return found
