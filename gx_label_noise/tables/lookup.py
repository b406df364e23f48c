"""Reading further columns of a few rows, by their ids."""

from collections.abc import Hashable, Sequence
from operator import add

import numpy as np
import pandas as pd

from gx_label_noise.tables.identity import id_keys
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.values import stack

_MOST_NAMED = 10_000


def columns_of(
    rows: pd.DataFrame, ids: Sequence[Hashable], source: Source, names: Sequence[Hashable]
) -> pd.DataFrame:
    """Those columns of `source`, in the order of `rows`. They are blank where an id is repeated."""
    wanted = id_keys(rows, ids)
    if ids and 0 < len(rows) <= _MOST_NAMED:
        values = rows[ids[0]].tolist()
        if all(type(value) in (str, int) for value in values):
            source = source.narrowed(ids[0], values)
    read = source.select(list(dict.fromkeys([*ids, *names])))
    parts = read.fold(lambda chunk, _: [chunk[np.isin(id_keys(chunk, ids), wanted)]], add)
    found = stack(parts or [pd.DataFrame(columns=read.columns)])
    found = found[list(names)].set_axis(id_keys(found, ids))
    found = found[~found.index.duplicated(keep=False)]
    if not np.isin(wanted, found.index).all():
        found = found.astype(object)  # so that blanks do not make floats of whole numbers
    return found.reindex(wanted).set_axis(rows.index)
