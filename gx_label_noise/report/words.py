"""The sentences that the terminal, the report and Data Docs share."""

import html
from collections.abc import Sequence
from datetime import datetime

from gx_label_noise.declaring import METHODS
from gx_label_noise.results import sections
from gx_label_noise.results.result import AuditResult
from gx_label_noise.wording import agreeing, count_of, label_text, name_some, percent

STATES = {
    "passed": "Passed",
    "failed": "Failed",
    "undecided": "Undecided",
    "unchecked": "Could not check",
}

_CARELESS = 0.15
"""An annotator is named if surely wrong this often, and twice as often as most or over half the time."""

KINDS = {
    "class": {
        "rates_title": "Wrong labels by class",
        "rates_note": "Of the rows given each label, the share that is wrong.",
        "marks_other_labels": True,
    },
    "number": {"rates_title": "Wrong labels", "rates_note": "", "marks_other_labels": False},
    "tags": {
        "rates_title": "Wrong labels by tag",
        "rates_note": "Of all rows, the share in which each tag is missing or extra.",
        "marks_other_labels": False,
    },
}
"""For each task: the words around its chart of rates, and whether a neighbour with another label stands out."""


def interval(
    rate: sections.Rate | sections.Annotator | sections.Reviewed | sections.Estimate,
) -> str:
    return f"{percent(rate.low)} to {percent(rate.high)}"


def _bounds(rate: sections.Rate) -> str:
    return f"90% interval: {interval(rate)}; ceiling: {percent(rate.ceiling)}"


def noise_sentence(rate: sections.TableRate) -> str:
    if not rate.known:
        return "Cannot tell how many labels are wrong: the features say nothing about the label."
    return f"An estimated {percent(rate.estimate)} of the labels are wrong ({_bounds(rate)})."


def worst_part_sentence(result: AuditResult) -> str:
    """The part of `by` that fails, or else the one with the highest estimate."""
    assert result.rates
    failing = result.verdict.failing if result.verdict is not None else ()
    worst = max(result.rates.parts, key=lambda part: (part.name in failing[:1], part.estimate))
    return (
        f"For {result.rates.by} {name_some([worst.name])}, an estimated {percent(worst.estimate)} "
        f"are wrong ({_bounds(worst)})."
    )


def spot_check_sentence(found: sections.SpotCheck) -> str:
    if found.estimate is None:
        return "No label has been reviewed yet."
    lead = f"{percent(found.estimate)} of the reviewed labels are wrong"
    if found.by:
        counted = f"Reviewers rejected {found.n_wrong:,} of {count_of(found.n_reviewed, 'label')}"
        lead = f"{counted}. With each {found.by} weighed by its rows, that is {percent(found.estimate)}"
    return f"{lead}; the table's rate is from {interval(found)}."


def headlines(result: AuditResult) -> list[str]:
    """What was found of the rate: overall, and then in the worst part."""
    if result.spot_check:
        return [spot_check_sentence(result.spot_check)]
    if result.votes:
        return [votes_sentence(result.votes), *careless_sentence(result.votes)]
    if not result.rates:
        return []
    worst = [worst_part_sentence(result)] if result.rates.parts and result.rate else []
    return [noise_sentence(result.rates.noise_rate), *worst]


def true_class_table(classes: Sequence[sections.TrueClass]) -> list[list[object]]:
    """A header, and then the classes that are given most often."""
    lines: list[list[object]] = [
        [
            *(each.label, percent(each.given), percent(each.true.estimate), interval(each.true)),
            *(each.n_reviewed, interval(each.wrong) if each.given else ""),
        ]
        for each in sorted(classes, key=lambda each: -each.given)
    ]
    return [["class", "given", "true share", "90% interval", "reviewed", "wrong"], *lines]


def progress_sentence(found: sections.Progress) -> str:
    finds = ", then ".join(f"{each.wrong:,} in {each.reviewed:,}" for each in found.rounds)
    steps = {
        "review": "go on reviewing",
        "spot_check": "stop, and prove the rate with a spot check",
    }
    return (
        f"The reviews found wrong labels: {finds}. Expect about {found.expected_finds:.0f} in the next "
        f"{count_of(found.n_next, 'row')}, so {steps[found.next_step]}."
    )


def votes_sentence(found: sections.VoteSummary) -> str:
    level = "" if found.level == "nominal" else f", for {found.level.replace('tags', 'tag')} votes"
    return (
        f"The agreement (Krippendorff's alpha{level}) is {found.agreement:.3f}. About {found.mean_score:.0%} of the "
        f"consensus labels are wrong (from {found.low:.0%} to {found.high:.0%}), and {found.n_needing_votes:,} of "
        f"{count_of(found.n_items, 'item')} {agreeing(found.n_needing_votes, 'needs', 'need')} another vote."
    )


def careless_sentence(votes: sections.VoteSummary) -> list[str]:
    """On annotators who are surely wrong far more often than most, whatever the limits."""
    rates = sorted(one.error_rate for one in votes.annotators if one.error_rate is not None)
    least = max(_CARELESS, min(2 * rates[(len(rates) - 1) // 2], 0.5)) if rates else 1.0
    worst, *others = sorted(votes.annotators, key=lambda one: -one.low)
    if worst.low <= least:
        return []
    also = [one.annotator for one in others if one.low > least]
    named = f"Annotator {name_some([worst.annotator])} is wrong in about {worst.error_rate:.0%} of their votes."
    return [named + f" Far more often wrong than most, too: {name_some(also)}." * bool(also)]


def confusion_sentence(pair: sections.Confusion) -> str:
    given, likely = (name_some([label]) for label in (pair.label, pair.suggested_label))
    return f"The commonest error is {given} in place of {likely}, in about {count_of(round(pair.rows), 'row')}."


def has_scores(result: AuditResult) -> bool:
    """The rows of a separability check are in order, but their figure says nothing of a wrong label."""
    return bool(result.scores or not result.separability)


def score_meaning(result: AuditResult) -> str:
    if result.conflicts and not result.scores:
        return "The score is the share of the equal rows that have another label."
    if result.votes:
        return "The score is the doubt about the consensus, from 0 to 1."
    if not has_scores(result):
        return "These are not suspects: a right label near another class has many cut edges too."
    if result.scores and result.scores.method not in METHODS[1:]:
        return "The score is the chance that the label is wrong."
    return "A higher score is more suspect."


def next_step(result: AuditResult, *, has_list: bool) -> str | None:
    """For a command's verdict. One that is undecided or could not check ends with its own advice."""
    assert result.verdict is not None
    verdict = result.verdict
    if any(reason.outcome == "unchecked" or reason.code == "ceiling" for reason in verdict.reasons):
        return None
    if result.progress and result.progress.next_step == "spot_check":
        return None
    if verdict.passed and result.votes and result.votes.n_needing_votes:
        return "To make the consensus surer, get another vote on the doubtful items."
    if verdict.passed and result.scores and result.scores.statuses.suspect:
        return "To make the labels better still, review the suspects."
    if verdict.passed:
        return "The table may be used." if result.spot_check else None
    if result.spot_check:
        return "Next, correct the labels, and draw a new spot check from the corrected table."
    if result.votes:
        return "Next, look at the annotators below, and get another vote on the doubtful items."
    if result.conflicts and not result.scores:
        return "Next, give each group of equal rows one label."
    if has_list:
        return "Next, review the suspects, and carry out the decisions with gx-label-noise apply."
    return "Next, review the suspects: add --suspects review.html, and open that page in a browser."


def details(row: sections.ListedRow) -> str:
    """What is wrong with a row's label, for kinds that can say."""
    details = row.details.items()
    texts = {k: f"{v:.4g}" if isinstance(v, float) else label_text(v) for k, v in details}
    return "; ".join(f"{name.replace('_', ' ')}: {text}" for name, text in texts.items())


def run_name(record: sections.Record) -> str:
    when = record.batch_date or (record.created and moment(record.created))
    return ", ".join(filter(None, [when, record.data_name]))


def moment(created: str) -> str:
    return f"{datetime.fromisoformat(created):%Y-%m-%d %H:%M} UTC"


def separability_sentence(found: sections.CutEdges) -> str:
    sample = f", in a sample of {found.n_rows:,} rows" if found.sampled else ""
    return (
        f"The cut edge weight is {found.cut_edge_weight:.3f}{sample}; "
        f"random labels would give {found.expected:.3f}."
    )


def status_sentence(scores: sections.Scores) -> str:
    n_suspect, n_doubtful = scores.statuses.suspect, scores.statuses.doubtful
    counts = (
        f"{count_of(n_suspect, 'row')} {agreeing(n_suspect, 'is', 'are')} suspect, and {n_doubtful:,} "
        f"{agreeing(n_doubtful, 'is', 'are')} doubtful."
    )
    if scores.method not in METHODS[1:]:
        return counts
    return f"{counts} Those are by the {scores.method} method; rates are by the consensus method."


def method_sentence(result: AuditResult) -> str:
    """What was checked, on which columns, and with what short cuts."""
    record = result.record
    if result.votes:
        voters = count_of(len(result.votes.annotators), "annotator")
        return f"The check counted {record.n_assessed:,} of {count_of(record.n_rows, 'vote')}, by {voters}."
    if result.spot_check:
        return f"The rows were drawn at random from {count_of(record.n_assessed, 'labelled row')}."
    columns = count_of(sum(column.used for column in record.columns), "column")
    rows = count_of(record.n_rows, "row")
    parts = [f"The check assessed {record.n_assessed:,} of {rows} on {columns}"]
    if record.sampled:
        parts.append(f"fitted on a sample of {record.sample_rows:,}")
    if record.approximate_graph:
        parts.append("with an approximate graph")
    if result.scores and (settled := result.scores.n_confirmed + result.scores.n_rejected):
        learnt = " and the rest recalibrated by it" if result.scores.recalibrated else ""
        parts.append(f"with {count_of(settled, 'row')} settled by review{learnt}")
    return ", ".join(parts) + "."


def left_out(record: sections.Record, most: int = 12) -> list[str]:
    """A line for each reason that columns were not used."""
    by_reason: dict[str | None, list[str]] = {}
    for column in record.columns:
        if not column.used:
            by_reason.setdefault(column.reason, []).append(column.name)
    return [
        f"It left out {', '.join(names[:most])}"
        + (f" and {len(names) - most:,} more" if len(names) > most else "")
        + f" ({reason})."
        for reason, names in by_reason.items()
    ]


def framed(page: str) -> str:
    """For a notebook: in a frame of its own, so that their styles stay apart."""
    style = "width:100%;height:760px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
