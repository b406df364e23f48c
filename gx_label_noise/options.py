"""Every option and limit, declared once for Python, the command line and the expectations.

GX does not save default values, so a new default changes every saved suite. Nothing heavy is imported
here, so that `--help` can read the declarations.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, fields
from datetime import date
from functools import partial
from os import PathLike
from typing import Any

from gx_label_noise import declaring
from gx_label_noise.declaring import Names, option_field
from gx_label_noise.errors import LabelAuditError, option, parts_of, setting

Path = str | PathLike[str]
Paths = Path | Sequence[Path]
Day = str | date

# Each declares an option on one topic, from its kind of value, its help and its default.
_on_table = partial(option_field, "table")
_on_scores = partial(option_field, "scores")
_on_method = partial(option_field, "method")
_on_graph = partial(option_field, "graph")
_on_segments = partial(option_field, "segments")
_on_conflicts = partial(option_field, "conflicts")
_on_audit = partial(option_field, "audit")
_on_rate = partial(option_field, "rate")
_on_spot_check = partial(option_field, "spot check")
_on_votes = partial(option_field, "votes")


@dataclass(frozen=True, eq=False)
class Options:
    """What to read, and how to judge it."""

    label: Hashable
    feature_columns: Names = _on_table("columns", "What to judge by; by default, all usable ones.")
    _: KW_ONLY
    task: str = _on_table(declaring.TASKS, "A class, a number or tags.", "class")
    tag_separator: str | None = _on_table("text", "Between tags that are written as one text.")
    real_values: Collection[float] | None = _on_table(
        "numbers", "A number that many labels have, and that is no default.", flag="--real-value"
    )
    text_encoder: Path | None = _on_table(
        "file", "A sentence-transformers model for text columns, by name or folder."
    )
    image_encoder: Path | None = _on_table(
        "file", "A transformers model for images, such as facebook/dinov2-small, by name or folder."
    )
    exclude_columns: Names = _on_table("columns", "Never a feature, nor shown.")
    id_columns: Names = _on_table("columns", "Names the rows; by default, their index or position.")
    group_column: Hashable | None = _on_table("column", "No row vouches for its own group.")
    roles: Mapping[Any, str] | None = _on_table(
        "roles", f"A column's role: {', '.join(declaring.ROLES)}.", flag="--role"
    )
    max_unassessed: float = _on_table("share", "The largest share of rows left unchecked.", 0.2)
    max_fit_rows: int = _on_table(
        "whole",
        "Larger tables are fitted on a sample of this size. Every row is scored.",
        20_000,
        least=100,
    )
    random_state: int = _on_table("whole", "The seed.", 0)
    n_jobs: int | None = _on_table("threads", "Threads; by default, every core.")

    probability_columns: Mapping[Any, Hashable] | None = _on_scores(
        "class columns", "For each class, the column of your model's out-of-sample probability."
    )
    prediction_columns: Names = _on_scores("columns", "A column of a model's predicted classes.")
    labelled_by: str | None = _on_scores(
        declaring.LABELLERS, "Who made the labels: recorded facts, people, or a model or rules."
    )
    review: Paths | None = _on_scores("files", "A review file, or a table of ids and right labels.")
    review_is_random: bool = _on_scores(
        "switch", "The review's rows were drawn at random, so they decide.", False
    )
    allow_unknown_ids: bool = _on_scores("switch", "The review may list other rows too.", False)

    method: str = _on_method(declaring.METHODS, "Chooses the suspects.", "consensus")
    method_params: Mapping[str, Any] | None = _on_method(
        "parameters", "Parameters of the method's detector.", flag="--param"
    )
    threshold: float | None = _on_method(
        "share", "Scores above it are suspect; by default 0.5, and 0.75 for cut_edge."
    )

    graph: str = _on_graph(declaring.GRAPHS, "The proximity graph.", "rng")
    weights: str = _on_graph(declaring.WEIGHTS, "The weights of its edges.", "connection")

    by: Hashable | None = _on_segments(
        "column", "Hold each value of this column, such as each vendor, to the limit."
    )

    near: bool = _on_conflicts(
        "switch", "Near copies conflict too, and not only equal rows.", False, flag=None
    )

    separability_params: Mapping[str, Any] | None = _on_audit(
        "parameters", "Parameters of detectors.separability.", flag="--graph-param"
    )
    reference: Any | None = _on_audit("file", "A trusted table or its saved model, to judge by.")
    show_columns: Names = _on_audit("columns", "Put beside each suspect, and in the review file.")
    data_name: str | None = _on_audit("text", "What results and reports call the table.")
    batch_date: Day | None = _on_audit("day", "The batch's day in a history; by default, today.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", declaring.as_label(self.label))
        declaring.check_all(self)
        if self.tag_separator is not None and (self.task != "tags" or not self.tag_separator):
            raise LabelAuditError(
                f"{option('tag_separator')} takes some text, and needs {setting('task', 'tags')}."
            )
        if self.real_values is not None and self.task != "number":
            raise LabelAuditError(f"{option('real_values')} needs {setting('task', 'number')}.")
        if self.review_is_random and self.review is None:
            raise LabelAuditError(f"{option('review_is_random')} needs a {option('review')}.")
        # Results are computed later, and must not see the caller's later edits.
        for each, how in declaring.declared(self):
            if (value := getattr(self, each.name)) is not None:
                if how.kind in ("columns", "numbers"):
                    object.__setattr__(self, each.name, declaring.as_names(value))
                elif how.kind == "files" and isinstance(value, list):
                    object.__setattr__(self, each.name, tuple(value))
                elif how.kind == "day":
                    object.__setattr__(self, each.name, declaring.as_day(each.name, value))
                elif how.kind in declaring.DICT_KINDS:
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

    max_noise_rate: float | None = _on_rate(
        "share", "The largest share of wrong labels that passes.", 0.05
    )
    bound: str = _on_rate(
        declaring.BOUNDS, "What must keep the limit: the whole interval, or one figure.", "interval"
    )
    _: KW_ONLY
    min_noise_rate: float | None = _on_rate("share", "The lowest estimate that passes.", flag=None)
    mostly_unsuspected: float | None = _on_scores(
        "share", "The share of assessed rows that must not be suspect.", flag=None
    )
    mostly_unconflicted: float | None = _on_table(
        "share", "The share of labelled rows that must be in no conflict.", flag=None
    )
    max_cut_edge_weight: float | None = _on_graph("share", "The upper limit on J/(I+J).", flag=None)
    max_p_value: float | None = _on_graph(
        "share", "The most that its p-value under random labels may be.", flag=None
    )

    def __post_init__(self) -> None:
        declaring.check_all(self)
        shares = [each.name for each, how in declaring.declared(self) if how.kind == "share"]
        if all(getattr(self, name) is None for name in shares):
            raise LabelAuditError("Give max_noise_rate: with no limit this could never fail.")


MAX_SPOT_CHECK_ROWS = 10_000


@dataclass(frozen=True, kw_only=True)
class SpotCheckOptions:
    """How a spot check is drawn and judged."""

    confidence: float = _on_spot_check("share", "How sure a spot check's outcome is.", 0.95)
    rows: int = _on_spot_check("whole", "How many rows to draw, for each segment.", 500, least=1)
    extend: Paths | None = _on_spot_check(
        "files", "A shorter spot check, or a second opinion on it, whose decisions are kept."
    )
    second_opinion: Paths | None = _on_spot_check(
        "files", "A reviewed spot check, whose rejected rows are drawn again."
    )

    def __post_init__(self) -> None:
        declaring.check_all(self)
        if not 0.5 <= self.confidence < 1:
            raise LabelAuditError(
                f"{option('confidence')} must be from 0.5 to below 1, as in 0.95; got {self.confidence!r}."
            )
        if self.extend is not None and self.second_opinion is not None:
            raise LabelAuditError(
                f"Give {option('extend')} or {option('second_opinion')}, not both."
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
    item_column: Hashable = _on_votes("column", "What was voted on.")
    annotator_column: Hashable = _on_votes("column", "Who voted.")
    level: str = _on_votes(
        declaring.LEVELS,
        "Ordinal and interval votes are numbers, and near ones partly agree.",
        "nominal",
    )
    task: str = _like("task")
    tag_separator: str | None = _like("tag_separator")
    features: Any | None = _on_votes("file", "A table with the item column, and a row per item.")
    exclude_columns: Names = _like("exclude_columns")
    text_encoder: Path | None = _like("text_encoder")
    image_encoder: Path | None = _like("image_encoder")
    max_unassessed: float = _like("max_unassessed")
    random_state: int = _like("random_state")
    n_jobs: int | None = _like("n_jobs")
    data_name: str | None = _like("data_name")
    batch_date: Day | None = _like("batch_date")

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", declaring.as_label(self.label))
        declaring.check_all(self)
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

    min_agreement: float | None = _on_votes("share", "Lower limit on Krippendorff's alpha.", 0.667)
    max_annotator_error: float | None = _on_votes(
        "share", "No annotator may surely be wrong more often."
    )

    def __post_init__(self) -> None:
        declaring.check_all(self)
        if self.min_agreement is None and self.max_annotator_error is None:
            raise LabelAuditError("Give min_agreement: with no limit this could never fail.")
