"""Every option and limit, declared once for Python, the command line and the expectations.

GX does not save default values, so the defaults must never change. Nothing heavy is imported here,
so that `--help` can read the declarations.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping
from copy import deepcopy
from dataclasses import KW_ONLY, Field, dataclass, field, fields
from numbers import Integral, Real
from os import PathLike
from typing import Any, Literal

from gx_label_noise.choices import BOUNDS, GRAPHS, METHODS, ROLES, TASKS, WEIGHTS
from gx_label_noise.errors import LabelAuditError, require_choice, require_share, require_whole
from gx_label_noise.naming import option, setting

Names = Iterable[Hashable] | str | None
Path = str | PathLike[str]

Topic = Literal[
    "table",
    "scores",
    "method",
    "graph",
    "segments",
    "audit",
    "rate",
    "spot check",
    "conflicts",
    "votes",
]
"""Commands and expectations take options by topic, so a new one reaches all that it concerns."""

Kind = Literal[
    "column",
    "columns",
    "roles",
    "class columns",
    "parameters",
    "choice",
    "share",
    "whole",
    "threads",
    "switch",
    "file",
    "text",
    "numbers",
]
"""What an option holds. Each door knows how to take each kind."""


_EXAMPLES = {
    "roles": '{"zip": "category"}',
    "class columns": '{"cat": "p_cat", "dog": "p_dog"}, with a column for every class',
    "parameters": '{"alpha": 0.5}',
}


def _require_name(name: str, value: object) -> None:
    if not isinstance(value, Hashable):
        raise LabelAuditError(
            f"{name} must be the name of one column; got a {type(value).__name__}. If that holds "
            "the values, add it to the table as a column first, and give that column by name."
        )


@dataclass(frozen=True)
class Declaration:
    """What the doors need to know of an option besides its name and default."""

    topic: Topic
    kind: Kind
    flag: str | None
    help: str
    choices: tuple[str, ...] = ()
    least: int = 0

    def check(self, name: str, value: Any) -> None:
        if self.kind == "share":
            require_share(name, value)
        elif self.kind == "choice":
            require_choice(name, value, self.choices)
        elif self.kind == "column":
            _require_name(name, value)
        elif self.kind in _EXAMPLES and not isinstance(value, Mapping):
            raise LabelAuditError(
                f"{name} must be a dict, as in {_EXAMPLES[self.kind]}; got {value!r:.60}."
            )
        elif self.kind == "roles":
            for column, role in value.items():
                require_choice(f"The role of {column!r}", role, ROLES)
        elif self.kind == "numbers" and not (
            isinstance(value, Collection) and all(isinstance(each, Real) for each in value)
        ):
            raise LabelAuditError(
                f"{name} must be a list of numbers, as in [0]; got {value!r:.60}."
            )
        elif self.kind == "whole":
            require_whole(name, value, self.least)
        elif self.kind == "threads" and (not isinstance(value, Integral) or value == 0):
            raise LabelAuditError(f"{option(name)} must be a number of threads; got {value!r}.")


def _option(
    default: Any, topic: Topic, kind: Kind, flag: str | None, help: str, **more: Any
) -> Any:
    return field(
        default=default, metadata={"declared": Declaration(topic, kind, flag, help, **more)}
    )


def declared(owner: Any, *wanted: str) -> list[tuple[Field[Any], Declaration]]:
    """The options of `Options` or `Limits`: all, or those with one of the wanted topics or names."""
    found = [(f, f.metadata["declared"]) for f in fields(owner) if f.metadata]
    return [(f, how) for f, how in found if not wanted or {f.name, how.topic} & set(wanted)]


def _check(options: Any) -> None:
    for each, declaration in declared(options):
        value = getattr(options, each.name)
        if value is not None or "None" not in str(each.type):
            declaration.check(each.name, value)


def as_names(names: Names) -> tuple[Hashable, ...]:
    """One name, several or none, as a tuple without repeats."""
    if names is None:
        return ()
    return (names,) if isinstance(names, str | int) else tuple(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class Options:
    """What to read, and how to judge it."""

    label: Hashable
    feature_columns: Names = _option(
        None, "table", "columns", "--feature", "A feature; by default, every usable column."
    )
    _: KW_ONLY
    task: str = _option("class", "table", "choice", "--task", "What a label is.", choices=TASKS)
    tag_separator: str | None = _option(
        None, "table", "text", "--tag-separator", "Between tags that are written as one text."
    )
    real_values: Collection[float] | None = _option(
        None,
        "table",
        "numbers",
        "--real-value",
        "A number that many labels have, and that is no default.",
    )
    text_encoder: Path | None = _option(
        None,
        "table",
        "file",
        "--text-encoder",
        "A sentence-transformers model for text columns, by name or folder.",
    )
    exclude_columns: Names = _option(None, "table", "columns", "--exclude", "Never a feature.")
    id_columns: Names = _option(
        None, "table", "columns", "--id", "Names the rows; by default, their index or position."
    )
    group_column: Hashable | None = _option(
        None, "table", "column", "--group", "Rows of a group never vouch for each other."
    )
    roles: Mapping[Any, str] | None = _option(
        None, "table", "roles", "--role", f"A column's role: {', '.join(ROLES)}."
    )
    max_unassessed: float = _option(
        0.2, "table", "share", "--max-unassessed", "The largest share of rows left unchecked."
    )
    max_fit_rows: int = _option(
        20_000,
        "table",
        "whole",
        "--max-fit-rows",
        "Larger tables are fitted on a sample of this size. Every row is scored.",
        least=100,
    )
    random_state: int = _option(0, "table", "whole", "--random-state", "The seed.")
    n_jobs: int | None = _option(
        None, "table", "threads", "--n-jobs", "Threads; by default, every core."
    )

    probability_columns: Mapping[Any, Hashable] | None = _option(
        None,
        "scores",
        "class columns",
        "--probability",
        "For each class, the column of your model's out-of-sample probability.",
    )
    review: Path | None = _option(
        None,
        "scores",
        "file",
        "--review",
        "A review file, whose decisions settle rows and recalibrate the rest.",
    )
    allow_unknown_ids: bool = _option(
        False,
        "scores",
        "switch",
        "--allow-unknown-ids",
        "The review may list rows that the table lacks.",
    )

    method: str = _option(
        "consensus", "method", "choice", "--method", "Chooses the suspects.", choices=METHODS
    )
    method_params: Mapping[str, Any] | None = _option(
        None, "method", "parameters", "--param", "Parameters of the method's detector."
    )
    threshold: float | None = _option(
        None,
        "method",
        "share",
        "--threshold",
        "Scores above it are suspect; by default 0.5, and 0.75 for cut_edge.",
    )

    graph: str = _option(
        "rng", "graph", "choice", "--graph", "The proximity graph.", choices=GRAPHS
    )
    weights: str = _option(
        "connection", "graph", "choice", "--weights", "The weights of its edges.", choices=WEIGHTS
    )

    by: Hashable | None = _option(
        None, "segments", "column", "--by", "Each of its values must keep the limit; no feature."
    )

    near: bool = _option(
        False, "conflicts", "switch", None, "Near copies conflict too, and not only equal rows."
    )

    separability_params: Mapping[str, Any] | None = _option(
        None, "audit", "parameters", "--graph-param", "Parameters of detectors.separability."
    )
    reference: Any | None = _option(
        None,
        "audit",
        "file",
        "--reference",
        "A trusted table, or its saved model, to judge the labels by.",
    )
    show_columns: Names = _option(
        None, "audit", "columns", "--show", "Put beside each suspect, and in the review file."
    )
    data_name: str | None = _option(
        None, "audit", "text", "--data-name", "What results and reports call the table."
    )

    def __post_init__(self) -> None:
        _require_name("label", self.label)
        _check(self)
        if self.tag_separator is not None and (self.task != "tags" or not self.tag_separator):
            raise LabelAuditError(
                f"{option('tag_separator')} takes some text, and needs {setting('task', 'tags')}."
            )
        if self.real_values is not None and self.task != "number":
            raise LabelAuditError(f"{option('real_values')} needs {setting('task', 'number')}.")
        # Results are computed later, and must not see the caller's later edits.
        for each, how in declared(self):
            if (value := getattr(self, each.name)) is not None:
                if how.kind in ("columns", "numbers"):
                    object.__setattr__(self, each.name, as_names(value))
                elif how.kind in _EXAMPLES:
                    object.__setattr__(self, each.name, deepcopy(dict(value)))


@dataclass(frozen=True)
class Limits:
    """What a verdict demands. A limit that is None is not checked."""

    max_noise_rate: float | None = _option(
        0.05, "rate", "share", "--max-noise-rate", "The largest share of wrong labels that passes."
    )
    bound: str = _option(
        "estimate", "rate", "choice", "--bound", "The figure compared with it.", choices=BOUNDS
    )
    _: KW_ONLY
    min_noise_rate: float | None = _option(
        None, "rate", "share", None, "The least that the estimate may be."
    )
    mostly_unsuspected: float | None = _option(
        None, "scores", "share", None, "The share of assessed rows that must not be suspect."
    )
    mostly_unconflicted: float | None = _option(
        None, "table", "share", None, "The share of labelled rows that must be in no conflict."
    )
    max_cut_edge_weight: float | None = _option(
        None, "graph", "share", None, "The most that J/(I+J) may be."
    )
    max_p_value: float | None = _option(
        None, "graph", "share", None, "The most that its p-value under random labels may be."
    )

    def __post_init__(self) -> None:
        _check(self)
        shares = [getattr(self, f.name) for f, how in declared(self) if how.kind == "share"]
        if all(share is None for share in shares):
            raise LabelAuditError("Give max_noise_rate: with no limit this could never fail.")


MAX_SPOT_CHECK_ROWS = 10_000


@dataclass(frozen=True, kw_only=True)
class SpotCheckOptions:
    """How a spot check is drawn and judged."""

    confidence: float = _option(
        0.95, "spot check", "share", "--confidence", "How sure a spot check's outcome is."
    )
    rows: int = _option(500, "spot check", "whole", "--rows", "How many rows to draw.", least=1)
    extend: Path | None = _option(
        None, "spot check", "file", "--extend", "A shorter spot check, whose decisions are kept."
    )

    def __post_init__(self) -> None:
        _check(self)
        if not 0.5 <= self.confidence < 1:
            raise LabelAuditError(
                f"{option('confidence')} must be from 0.5 to below 1, as in 0.95; got {self.confidence!r}."
            )
        if self.rows > MAX_SPOT_CHECK_ROWS:
            raise LabelAuditError(
                f"{option('rows')} can be at most {MAX_SPOT_CHECK_ROWS:,}; got {self.rows:,}."
            )


def _like(name: str) -> Any:
    """The option of `Options` that has this name."""
    (found,) = (each for each in fields(Options) if each.name == name)
    return field(default=found.default, metadata=found.metadata)


@dataclass(frozen=True, eq=False)
class VoteOptions:
    """How to read a table of votes."""

    label: Hashable
    _: KW_ONLY
    item_column: Hashable = _option(None, "votes", "column", "--item", "What was voted on.")
    annotator_column: Hashable = _option(None, "votes", "column", "--annotator", "Who voted.")
    features: Any | None = _option(
        None,
        "votes",
        "file",
        "--features",
        "A table with a row for each item, and the item column.",
    )
    exclude_columns: Names = _like("exclude_columns")
    text_encoder: Path | None = _like("text_encoder")
    max_unassessed: float = _like("max_unassessed")
    random_state: int = _like("random_state")
    n_jobs: int | None = _like("n_jobs")
    data_name: str | None = _like("data_name")

    def __post_init__(self) -> None:
        _require_name("label", self.label)
        _check(self)
        for name in ("item_column", "annotator_column"):
            if getattr(self, name) is None:
                raise LabelAuditError(
                    f"Give {option(name)}: each vote needs an item and an annotator."
                )


@dataclass(frozen=True)
class VoteLimits:
    """What a verdict on votes demands. A limit that is None is not checked."""

    min_agreement: float | None = _option(
        0.667, "votes", "share", "--min-agreement", "The least that Krippendorff's alpha may be."
    )
    max_annotator_error: float | None = _option(
        None,
        "votes",
        "share",
        "--max-annotator-error",
        "No annotator may surely be wrong more often.",
    )

    def __post_init__(self) -> None:
        _check(self)
        if self.min_agreement is None and self.max_annotator_error is None:
            raise LabelAuditError("Give min_agreement: with no limit this could never fail.")
