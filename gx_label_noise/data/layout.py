"""Which column does what: the label, ids, group, probabilities and candidate features."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING

from gx_label_noise.data.source import Source
from gx_label_noise.declaring import Names, as_names
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.options import Options
from gx_label_noise.wording import count_of, name_some, spell

if TYPE_CHECKING:
    from gx_label_noise.kinds.base import Kind

MAX_COLUMNS = 10_000


@dataclass(frozen=True)
class Layout:
    """The options' column names, checked against a table.

    Attributes:
        candidates: Possible features, sorted by name so that column order decides nothing.
        probabilities: For each class, as text, the column that holds its probability.
        predictions: Other models' labels.
        set_aside: The columns that are not candidates, with the reason.
        carried: Columns that are read only to be shown beside results.
    """

    label: Hashable
    kind: "Kind"
    candidates: tuple[Hashable, ...]
    ids: tuple[Hashable, ...]
    group: Hashable | None
    probabilities: dict[str, Hashable]
    roles: dict[Hashable, str]
    named_features: bool
    set_aside: dict[Hashable, str]
    carried: tuple[Hashable, ...]
    excluded: tuple[Hashable, ...]
    predictions: tuple[Hashable, ...] = ()

    @property
    def content(self) -> tuple[Hashable, ...]:
        """Every column besides the label that can affect a row's score."""
        group = () if self.group is None else (self.group,)
        return as_names([*self.candidates, *group, *self.probabilities.values()])

    @property
    def listed(self) -> tuple[Hashable, ...]:
        """The columns kept beside every listed row."""
        return as_names([*self.ids, *self.carried])

    @property
    def read(self) -> tuple[Hashable, ...]:
        return as_names([self.label, *self.ids, *self.content, *self.predictions, *self.carried])

    def for_reviewers(self, columns: Iterable[Hashable]) -> list[Hashable]:
        """Those of the columns that may be shown beside a row's label and id."""
        allowed = for_reviewers(columns, self.excluded, self.carried)
        return [name for name in allowed if name not in (self.label, *self.ids)]


def find_column(name: Hashable, columns: Sequence[Hashable], given_as: str) -> Hashable:
    """The column called `name`. Integer names match their text, which is how GX saves them."""
    for matches in (lambda column: column == name, lambda column: str(column) == str(name)):
        for column in filter(matches, columns):
            return column
    spelled = {str(column).strip().casefold(): column for column in columns}
    close = get_close_matches(str(name).strip().casefold(), spelled, n=1)
    hint = f"Did you mean {spelled[close[0]]!r}?" if close else f"It has {name_some(columns, 12)}."
    raise LabelAuditError(f"The table has no column {name!r} (given as {given_as}). {hint}")


def require_narrow(n_features: int) -> None:
    if n_features > MAX_COLUMNS:
        raise LabelAuditError(
            f"The table has {n_features:,} feature columns and the limit is {MAX_COLUMNS:,}. "
            f"Name fewer in {option('feature_columns')}, or reduce them to one column of embedding vectors."
        )


def plan_layout(source: Source, options: Options, kind: "Kind") -> Layout:
    """Resolve and check every column name before any row is read."""
    known = [*source.columns, *source.index_names]
    present = set(known)

    def find(names: Names, given_as: str) -> tuple[Hashable, ...]:
        said = option(given_as)
        return tuple(n if n in present else find_column(n, known, said) for n in as_names(names))

    repeated = [name for name, count in Counter(map(str, source.columns)).items() if count > 1]
    if repeated:
        raise LabelAuditError(f"Several columns are named {name_some(repeated)}. Rename them.")
    (label,) = find([options.label], "the label")
    ids = find(options.id_columns, "id_columns")
    group = find(None if options.group_column is None else [options.group_column], "group_column")
    if label in (*ids, *group):
        raise LabelAuditError(f"{label!r} is the label, so it cannot be an id or group column too.")
    name_of = source.names_of_codes(label)
    if set(map(spell, options.probability_columns or ())) <= set(name_of.values()):
        name_of = {}
    probabilities = {
        name_of.get(spell(value), spell(value)): find([name], "probability_columns")[0]
        for value, name in (options.probability_columns or {}).items()
    }
    predictions = find(options.prediction_columns, "prediction_columns")
    if label in predictions:
        raise LabelAuditError(
            f"{label!r} is the label, so leave it out of {option('prediction_columns')}."
        )
    excluded = find(options.exclude_columns, "exclude_columns")
    roles = {find([name], "roles")[0]: role for name, role in (options.roles or {}).items()}
    by = find(None if options.by is None else [options.by], "by")
    aside = {
        **dict.fromkeys(excluded + by, f"given as {option('exclude_columns')} or {option('by')}"),
        **dict.fromkeys(probabilities.values(), "a model's probabilities"),
        **dict.fromkeys(predictions, "another model's labels"),
        **dict.fromkeys(group, "the group column"),
        **dict.fromkeys((name for name in ids if roles.get(name) != "image"), "an id column"),
    }
    named = options.feature_columns is not None
    chosen = set(find(options.feature_columns, "feature_columns") if named else source.columns)
    for name in source.columns:
        if name not in chosen:
            aside.setdefault(name, f"not in {option('feature_columns')}")
    aside.pop(label, None)
    candidates = sorted(chosen - aside.keys() - {label}, key=str)
    require_narrow(len(candidates))
    return Layout(
        label=label,
        kind=kind,
        candidates=tuple(candidates),
        ids=ids,
        group=group[0] if group else None,
        probabilities=probabilities,
        roles=roles,
        named_features=named,
        set_aside=aside,
        carried=as_names(find(options.show_columns, "show_columns") + by),
        excluded=excluded,
        predictions=predictions,
    )


# What of a row may leave the audit.
#
# | Of a row | May appear in |
# |---|---|
# | Its id, label and segment | Every output |
# | The cells of its other columns | Reports and review files, by `for_reviewers` |
# | The cells of an excluded column | Nothing, unless `show_columns` names it |
#
# Messages reach chat, mail, logs and histories, so they speak of cells in the words below and never quote one.
# A saved model keeps no word or category that `recurs` rejects. For URLs, see `errors.without_secrets`.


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
