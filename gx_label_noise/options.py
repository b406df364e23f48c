"""Every option and limit, declared once for Python, the command line and the expectations.

GX does not save default values, so a new default changes every saved suite. Nothing heavy is imported
here, so that `--help` can read the declarations.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, fields
from datetime import date
from os import PathLike
from typing import Any

from gx_label_noise.declaring import (
    BOUNDS,
    DICT_KINDS,
    GRAPHS,
    LABELLERS,
    LEVELS,
    METHODS,
    ROLES,
    TASKS,
    WEIGHTS,
    Names,
    as_day,
    as_label,
    as_names,
    check_all,
    declared,
    option_field,
)
from gx_label_noise.errors import LabelAuditError, option, parts_of, setting

Path = str | PathLike[str]
Paths = Path | Sequence[Path]
Day = str | date


@dataclass(frozen=True, eq=False)
class Options:
    """What to read, and how to judge it."""

    label: Hashable
    feature_columns: Names = option_field(
        None, "table", "columns", "--feature", "A feature; by default, every usable column."
    )
    _: KW_ONLY
    task: str = option_field(
        "class", "table", "choice", "--task", "What a label is.", choices=TASKS
    )
    tag_separator: str | None = option_field(
        None, "table", "text", "--tag-separator", "Between tags that are written as one text."
    )
    real_values: Collection[float] | None = option_field(
        None,
        "table",
        "numbers",
        "--real-value",
        "A number that many labels have, and that is no default.",
    )
    text_encoder: Path | None = option_field(
        None,
        "table",
        "file",
        "--text-encoder",
        "A sentence-transformers model for text columns, by name or folder.",
    )
    image_encoder: Path | None = option_field(
        None,
        "table",
        "file",
        "--image-encoder",
        "A transformers model for images, such as facebook/dinov2-small, by name or folder.",
    )
    exclude_columns: Names = option_field(None, "table", "columns", "--exclude", "Never a feature.")
    id_columns: Names = option_field(
        None, "table", "columns", "--id", "Names the rows; by default, their index or position."
    )
    group_column: Hashable | None = option_field(
        None, "table", "column", "--group", "Rows of a group never vouch for each other."
    )
    roles: Mapping[Any, str] | None = option_field(
        None, "table", "roles", "--role", f"A column's role: {', '.join(ROLES)}."
    )
    max_unassessed: float = option_field(
        0.2, "table", "share", "--max-unassessed", "The largest share of rows left unchecked."
    )
    max_fit_rows: int = option_field(
        20_000,
        "table",
        "whole",
        "--max-fit-rows",
        "Larger tables are fitted on a sample of this size. Every row is scored.",
        least=100,
    )
    random_state: int = option_field(0, "table", "whole", "--random-state", "The seed.")
    n_jobs: int | None = option_field(
        None, "table", "threads", "--n-jobs", "Threads; by default, every core."
    )

    probability_columns: Mapping[Any, Hashable] | None = option_field(
        None,
        "scores",
        "class columns",
        "--probability",
        "For each class, the column of your model's out-of-sample probability.",
    )
    labelled_by: str | None = option_field(
        None,
        "scores",
        "choice",
        "--labelled-by",
        "Who made the labels: recorded facts, people, or a model or rules.",
        choices=LABELLERS,
    )
    review: Paths | None = option_field(
        None,
        "scores",
        "files",
        "--review",
        "A review file, whose decisions settle rows and recalibrate the rest.",
    )
    allow_unknown_ids: bool = option_field(
        False,
        "scores",
        "switch",
        "--allow-unknown-ids",
        "The review may list rows that the table lacks.",
    )

    method: str = option_field(
        "consensus", "method", "choice", "--method", "Chooses the suspects.", choices=METHODS
    )
    method_params: Mapping[str, Any] | None = option_field(
        None, "method", "parameters", "--param", "Parameters of the method's detector."
    )
    threshold: float | None = option_field(
        None,
        "method",
        "share",
        "--threshold",
        "Scores above it are suspect; by default 0.5, and 0.75 for cut_edge.",
    )

    graph: str = option_field(
        "rng", "graph", "choice", "--graph", "The proximity graph.", choices=GRAPHS
    )
    weights: str = option_field(
        "connection", "graph", "choice", "--weights", "The weights of its edges.", choices=WEIGHTS
    )

    by: Hashable | None = option_field(
        None,
        "segments",
        "column",
        "--by",
        "Hold each value of this column, such as each vendor, to the limit.",
    )

    near: bool = option_field(
        False, "conflicts", "switch", None, "Near copies conflict too, and not only equal rows."
    )

    separability_params: Mapping[str, Any] | None = option_field(
        None, "audit", "parameters", "--graph-param", "Parameters of detectors.separability."
    )
    reference: Any | None = option_field(
        None,
        "audit",
        "file",
        "--reference",
        "A trusted table, or its saved model, to judge the labels by.",
    )
    show_columns: Names = option_field(
        None, "audit", "columns", "--show", "Put beside each suspect, and in the review file."
    )
    data_name: str | None = option_field(
        None, "audit", "text", "--data-name", "What results and reports call the table."
    )
    batch_date: Day | None = option_field(
        None,
        "audit",
        "day",
        "--batch-date",
        "The batch's day, which a history goes by; by default, today.",
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", as_label(self.label))
        check_all(self)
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
                elif how.kind == "day":
                    object.__setattr__(self, each.name, as_day(each.name, value))
                elif how.kind in DICT_KINDS:
                    object.__setattr__(self, each.name, deepcopy(dict(value)))

    @property
    def fit_params(self) -> dict[str, Any]:
        """What the default method's fit takes: the seed and the threads, and any of the user's parameters."""
        given = self.method_params if self.method == Options.method else None
        params = {"random_state": self.random_state, "n_jobs": self.n_jobs, **(given or {})}
        unused = ("threshold", *["classifier"] * (params.get("classifier") is None))
        return {name: value for name, value in params.items() if name not in unused}


@dataclass(frozen=True)
class Limits:
    """What a verdict demands. A limit that is None is not checked."""

    max_noise_rate: float | None = option_field(
        0.05, "rate", "share", "--max-noise-rate", "The largest share of wrong labels that passes."
    )
    bound: str = option_field(
        "interval",
        "rate",
        "choice",
        "--bound",
        "What must keep the limit: the whole interval, or one figure.",
        choices=BOUNDS,
    )
    _: KW_ONLY
    min_noise_rate: float | None = option_field(
        None, "rate", "share", None, "The least that the estimate may be."
    )
    mostly_unsuspected: float | None = option_field(
        None, "scores", "share", None, "The share of assessed rows that must not be suspect."
    )
    mostly_unconflicted: float | None = option_field(
        None, "table", "share", None, "The share of labelled rows that must be in no conflict."
    )
    max_cut_edge_weight: float | None = option_field(
        None, "graph", "share", None, "The most that J/(I+J) may be."
    )
    max_p_value: float | None = option_field(
        None, "graph", "share", None, "The most that its p-value under random labels may be."
    )

    def __post_init__(self) -> None:
        check_all(self)
        shares = [getattr(self, f.name) for f, how in declared(self) if how.kind == "share"]
        if all(share is None for share in shares):
            raise LabelAuditError("Give max_noise_rate: with no limit this could never fail.")


MAX_SPOT_CHECK_ROWS = 10_000


@dataclass(frozen=True, kw_only=True)
class SpotCheckOptions:
    """How a spot check is drawn and judged."""

    confidence: float = option_field(
        0.95, "spot check", "share", "--confidence", "How sure a spot check's outcome is."
    )
    rows: int = option_field(
        500, "spot check", "whole", "--rows", "How many rows to draw, for each segment.", least=1
    )
    extend: Paths | None = option_field(
        None,
        "spot check",
        "files",
        "--extend",
        "A shorter spot check, or a second opinion on it, whose decisions are kept.",
    )
    second_opinion: Paths | None = option_field(
        None,
        "spot check",
        "files",
        "--second-opinion",
        "A reviewed spot check, whose rejected rows are drawn again.",
    )

    def __post_init__(self) -> None:
        check_all(self)
        if not 0.5 <= self.confidence < 1:
            raise LabelAuditError(
                f"{option('confidence')} must be from 0.5 to below 1, as in 0.95; got {self.confidence!r}."
            )
        if self.extend is not None and self.second_opinion is not None:
            raise LabelAuditError(
                f"Give {option('extend')} or {option('second_opinion')}, and not both."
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
    item_column: Hashable = option_field(None, "votes", "column", "--item", "What was voted on.")
    annotator_column: Hashable = option_field(None, "votes", "column", "--annotator", "Who voted.")
    level: str = option_field(
        "nominal",
        "votes",
        "choice",
        "--level",
        "Ordinal and interval votes are numbers, and near ones partly agree.",
        choices=LEVELS,
    )
    task: str = _like("task")
    tag_separator: str | None = _like("tag_separator")
    features: Any | None = option_field(
        None,
        "votes",
        "file",
        "--features",
        "A table with a row for each item, and the item column.",
    )
    exclude_columns: Names = _like("exclude_columns")
    text_encoder: Path | None = _like("text_encoder")
    image_encoder: Path | None = _like("image_encoder")
    max_unassessed: float = _like("max_unassessed")
    random_state: int = _like("random_state")
    n_jobs: int | None = _like("n_jobs")
    data_name: str | None = _like("data_name")
    batch_date: Day | None = _like("batch_date")

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", as_label(self.label))
        check_all(self)
        for name in () if self.is_wide else ("item_column", "annotator_column"):
            if getattr(self, name) is None:
                raise LabelAuditError(
                    f"Give {option(name)}: each vote needs an item and an annotator. For a table with a "
                    f"column for each annotator, give all of those as {option('label')}."
                )

    @property
    def is_wide(self) -> bool:
        """Whether each annotator has a column."""
        return self.annotator_column is None and len(parts_of(self.label)) > 1

    @property
    def scale(self) -> str:
        """The level, or "tags" for lists. A quantity's level is interval unless another is given."""
        if self.task == "tags" or self.tag_separator is not None:
            return "tags"
        return "interval" if (self.task, self.level) == ("number", "nominal") else self.level


@dataclass(frozen=True)
class VoteLimits:
    """What a verdict on votes demands. A limit that is None is not checked."""

    min_agreement: float | None = option_field(
        0.667, "votes", "share", "--min-agreement", "The least that Krippendorff's alpha may be."
    )
    max_annotator_error: float | None = option_field(
        None,
        "votes",
        "share",
        "--max-annotator-error",
        "No annotator may surely be wrong more often.",
    )

    def __post_init__(self) -> None:
        check_all(self)
        if self.min_agreement is None and self.max_annotator_error is None:
            raise LabelAuditError("Give min_agreement: with no limit this could never fail.")
