"""What of a row may leave the audit.

| Of a row | May appear in |
|---|---|
| Its id, label and segment | Every output |
| The cells of its other columns | Reports and review files, by `for_reviewers` |
| The cells of an excluded column | Nothing, unless `show_columns` names it |

Messages reach chat, mail, logs and histories, so they speak of cells in the words below and never quote one.
A saved model keeps no word or category that `recurs` rejects. For URLs, see `naming.without_secrets`.
"""

from collections.abc import Collection, Hashable, Iterable

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.wording import count_of


def for_reviewers(
    columns: Iterable[Hashable], excluded: Collection[Hashable], asked: Collection[Hashable] = ()
) -> list[Hashable]:
    """Those of the columns whose cells a report or a review file may hold."""
    withheld = set(map(str, excluded)) - set(map(str, asked))
    return [name for name in columns if str(name) not in withheld]


def recurs(n_rows: Array) -> Array:
    """A value that one row alone has predicts nothing, and may name a person."""
    return n_rows > 1


def some_cells(is_meant: Array) -> str:
    return f"{count_of(int(is_meant.sum()), 'cell')} of {len(is_meant):,}"


def some_values(subject: str, n_meant: int, n_values: int) -> str:
    return f"{subject} has {n_meant:,} of its {count_of(n_values, 'value')}"


def a_stretch(subject: str, start: float, end: float) -> str:
    """`start` and `end` are shares of the rows, in the column's order."""
    return f"{subject} is from {start:.0%} to {end:.0%} of the way through its values"
