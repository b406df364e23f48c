"""The sections of a result. Their fields are the keys of the stored format; see docs/formats.md.

A field that was added after format 1 has a default, so that older results open.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, PlainSerializer

from gx_label_noise.errors import without_secrets
from gx_label_noise.findings import Finding, Reading
from gx_label_noise.wording import spell

Scalar = str | bool | int | float | None
Value = Scalar | tuple[Scalar, ...]
"""A user's label or id, as JSON can hold it."""
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Standing = Literal["passed", "failed", "undecided"]
KEPT_ROWS = 100
"""The suspects that a history keeps of each run, which is more than any summary shows."""
Basis = Literal["features", "reference", "spot_check", "random_review", "votes"]


_AS_OBJECT = PlainSerializer(Finding._asdict, return_type=dict[Literal["kind", "message"], str])


def against_limit(low: float, high: float, limit: float) -> Standing:
    """The one rule: an interval passes if it is wholly within the limit, and fails if wholly above it.

    >>> against_limit(0.01, 0.05, 0.05), against_limit(0.05, 0.09, 0.05), against_limit(0.06, 0.09, 0.05)
    ('passed', 'undecided', 'failed')
    """
    return "passed" if high <= limit else "failed" if low > limit else "undecided"


@dataclass(frozen=True)
class ColumnUse:
    name: str
    role: str | None
    used: bool
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class Record:
    """What was done, to which data, and when. `n_unjudged` rows have a label, and were not assessed."""

    package_version: str
    created: str | None = None
    batch_date: str | None = None
    data_name: str | None = None
    fingerprint: str | None = None
    row_sketch: str | None = None
    label: str
    task: str = "class"
    tag_separator: str | None = None
    id_columns: tuple[str, ...] = ()
    excluded_columns: tuple[str, ...] = ()
    basis: Basis | None = None
    labelled_by: str | None = None
    random_state: Count = 0
    n_rows: Count = 0
    n_assessed: Count = 0
    n_unjudged: Count = 0
    sampled: bool = False
    sample_rows: Count | None = None
    approximate_graph: bool = False
    columns: tuple[ColumnUse, ...] = ()
    findings: tuple[Annotated[Finding, _AS_OBJECT], ...] = ()

    def __post_init__(self) -> None:
        if self.data_name is not None:
            object.__setattr__(self, "data_name", without_secrets(str(self.data_name)))

    @property
    def unjudged_share(self) -> float:
        """Of the rows that have a label."""
        return self.n_unjudged / max(self.n_unjudged + self.n_assessed, 1)

    @property
    def day(self) -> str:
        """The day that a history goes by."""
        return self.batch_date or (self.created or "")[:10]


@dataclass(frozen=True)
class Statuses:
    trusted: Count
    doubtful: Count
    suspect: Count
    unassessed: Count


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One method's scores, counted over all rows.

    Attributes:
        n_cleared: How many fewer rows are suspect for evidence that must not help a pass.
    """

    method: str
    threshold: Share
    statuses: Statuses
    n_novel: Count
    n_confirmed: Count
    n_rejected: Count = 0
    recalibrated: bool = False
    n_past_budget: Count = 0
    n_cleared: Count = 0
    score_histogram: tuple[Count, ...]
    chance_rate: Share


@dataclass(frozen=True, kw_only=True)
class Rate:
    """A share of wrong labels, its 90% interval, its ceiling, and the method that they come from.

    Results stored without a ceiling say nothing of it, so there it is 1.
    """

    estimate: Share
    low: Share
    high: Share
    ceiling: Share = 1.0
    method: str = "consensus"

    def deciding_figure(self, bound: str) -> float:
        """The figure that must be above the limit for a failure."""
        return float(getattr(self, "low" if bound == "interval" else bound))

    def state(self, limit: float | None, bound: str) -> Standing:
        high = self.high if bound == "interval" else self.deciding_figure(bound)
        low = self.deciding_figure(bound)
        return "passed" if limit is None else against_limit(low, high, limit)


@dataclass(frozen=True, kw_only=True)
class TableRate(Rate):
    known: bool


@dataclass(frozen=True, kw_only=True)
class ClassRate(Rate):
    rows: Count
    suspects: Count
    label: Value

    @property
    def name(self) -> str:
        return spell(self.label)


@dataclass(frozen=True, kw_only=True)
class SegmentRate(Rate):
    rows: Count
    suspects: Count
    segment: str

    @property
    def name(self) -> str:
        return self.segment or "(missing)"


PartRate = ClassRate | SegmentRate


@dataclass(frozen=True)
class Confusion:
    label: Value
    suggested_label: Value
    rows: int | float


@dataclass(frozen=True, kw_only=True)
class Rates:
    """Noise rates: of the table, of each class and of each value of `by`.

    Attributes:
        unjudged: The values of `by` that have too many unassessed rows for a verdict.
        unverified: The share of rows whose labels the findings put in doubt, and that could not
            be checked.
        readings: The ways to explain the assessed rows, which the table's interval spans.
    """

    noise_rate: TableRate
    classes: tuple[ClassRate, ...]
    by: str | None
    segments: tuple[SegmentRate, ...]
    unjudged: tuple[str, ...] = ()
    unverified: Share = 0.0
    readings: tuple[Reading, ...] = ()
    confusions: tuple[Confusion, ...]

    @property
    def parts(self) -> Sequence[PartRate]:
        """The classes or segments that `by` names; none without it."""
        return () if self.by is None else self.segments or self.classes


@dataclass(frozen=True)
class ClassCut:
    label: Value
    cut_edge_weight: Share


@dataclass(frozen=True, kw_only=True)
class CutEdges:
    """The cut edge weight J/(I+J), and its test against random labels."""

    cut_edge_weight: Share
    expected: Share
    z: float
    p_value: Share
    n_clusters: Count
    n_rows: Count
    graph: str
    weights: str
    test: str
    approximate: bool
    sampled: bool
    classes: tuple[ClassCut, ...]


@dataclass(frozen=True)
class ListedRow:
    """A row to look at. Its id is empty where rows have no names. `details` say what is wrong."""

    id: dict[str, Value]
    label: Value
    suggested_label: Value
    score: Share
    details: dict[str, Value] = field(default_factory=dict, kw_only=True)

    @property
    def name(self) -> str:
        return " / ".join(map(spell, self.id.values()))


@dataclass(frozen=True)
class ConflictingRow(ListedRow):
    conflict: Count


@dataclass(frozen=True)
class Conflict:
    n_rows: Count
    rows: tuple[ListedRow, ...]


@dataclass(frozen=True, kw_only=True)
class Conflicts:
    """Rows whose features repeat under another label."""

    n_conflicts: Count
    n_conflicting: Count
    n_compared: Count = 0
    conflicts: tuple[Conflict, ...] = ()
    confusions: tuple[Confusion, ...]


class Reviews(NamedTuple):
    """Of a random draw from some rows. `planned` was fixed before the first review."""

    rows: int
    planned: int
    reviewed: int
    wrong: int
    unsure: int

    @property
    def is_complete(self) -> bool:
        return self.reviewed >= self.planned > 0


@dataclass(frozen=True, kw_only=True)
class Reviewed:
    """What reviewers found in a random draw.

    Attributes:
        n_reviewed: The unbroken run of decisions from the first draw.
        n_wrong, n_unsure: Those among them that are relabel or drop, and those that are unsure.
        n_uncounted, n_uncounted_wrong: Decisions that follow a gap, and the rejections among them.
        low, high: Each holds with the confidence. Unsure rows count as wrong for `high` only.
    """

    n_drawn: Count
    n_reviewed: Count
    n_wrong: Count
    n_unsure: Count
    n_uncounted: Count
    n_uncounted_wrong: Count = 0
    estimate: Share | None
    low: Share
    high: Share


@dataclass(frozen=True, kw_only=True)
class ReviewedPart(Reviewed):
    """The same for one segment, or with None for all rows. `as_planned` is what counts towards a period."""

    segment: str | None
    as_planned: Reviews


@dataclass(frozen=True, kw_only=True)
class SpotCheck(Reviewed):
    """The whole draw. Several reviewers saw `n_compared` of its rows, and differed on `n_disputed`."""

    confidence: Share
    by: str | None = None
    parts: tuple[ReviewedPart, ...] = ()
    n_compared: Count = 0
    n_disputed: Count = 0


class Estimate(NamedTuple):
    """A share, with its 90% interval."""

    estimate: Share
    low: Share
    high: Share


@dataclass(frozen=True, kw_only=True)
class TrueClass:
    """What a random review shows of one class.

    Attributes:
        given, true: The share of the labelled rows that are given this class, and that belong to it.
        n_reviewed, wrong: Of the rows that are given it: those reviewed, and the share that is wrong.
    """

    label: str
    given: Share
    true: Estimate
    n_reviewed: Count
    wrong: Estimate


@dataclass(frozen=True)
class Round:
    review: str
    reviewed: Count
    wrong: Count


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What each review found, and the finds to expect among the next `n_next` rows of the queue."""

    rounds: tuple[Round, ...]
    n_next: Count
    expected_finds: float
    next_step: Literal["review", "spot_check"]


@dataclass(frozen=True)
class DoubtPart:
    """`history.alarms.doubt_sums` for one segment, or with None for all rows."""

    segment: str | None
    sums: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Doubt:
    """How far a reference doubts the labels. Only batches with one `model` can be compared.

    Attributes:
        level: The evidence of a rise, if a history was consulted. It is 1 where an alarm is raised.
    """

    model: str
    parts: tuple[DoubtPart, ...]
    level: float | None = None


@dataclass(frozen=True)
class Annotator:
    """Their error rate is None if nobody else voted on their items."""

    annotator: Value
    n_votes: Count
    error_rate: Share | None
    low: Share
    high: Share


@dataclass(frozen=True, kw_only=True)
class VoteSummary:
    """What a table of votes shows.

    Attributes:
        agreement, level: Krippendorff's alpha, and how it measures the distance between two votes.
        agreement_low, agreement_high: Its 90% interval. It has no width if every item has several votes.
        mean_score, low, high: The expected share of wrong consensus labels, and its interval.
        n_shared_items: The items with more than one vote, on which all these figures rest.
    """

    agreement: float
    agreement_low: float | None = None
    agreement_high: float | None = None
    n_items: Count
    n_needing_votes: Count
    mean_score: Share
    low: Share = 0.0
    high: Share = 1.0
    n_shared_items: Count | None = None
    level: str = "nominal"
    annotators: tuple[Annotator, ...]


@dataclass(frozen=True)
class Neighbour:
    name: str
    label: str
    cells: tuple[str, ...]
    pictures: tuple[str, ...] = ()


@dataclass(frozen=True)
class RowInContext:
    """A row with its likeliest other label. Past the worst rows, it has no cells or neighbours."""

    row: ListedRow
    segment: str | None = None
    cells: tuple[str, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    pictures: tuple[str, ...] = ()


@dataclass(frozen=True)
class MappedRow:
    x: float
    y: float
    label: str
    suspect: bool


@dataclass(frozen=True)
class Neighbourhoods:
    """The worst rows beside their nearest neighbours, and a map of some rows.

    Attributes:
        columns: The names of the rows' and the neighbours' cells.
        given_and_expected: For a quantity, some rows by their expected value and their label.
    """

    columns: tuple[str, ...]
    rows: tuple[RowInContext, ...]
    map: tuple[MappedRow, ...] = ()
    given_and_expected: tuple[MappedRow, ...] = ()
