"""The one rule that decides an audit, and the advice that comes with an undecided verdict."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from gx_label_noise import findings
from gx_label_noise.errors import flag_of, option, setting, table_words, without_secrets
from gx_label_noise.findings import Finding, Reading, interval_of, messages
from gx_label_noise.options import MAX_SPOT_CHECK_ROWS, Limits, Options, SpotCheckOptions
from gx_label_noise.results.result import AuditResult, Reason, Section, Verdict
from gx_label_noise.results.sections import Rate, Rates, Record, Scores, against_limit
from gx_label_noise.review.sequential import SequentialTest, most_wrong
from gx_label_noise.wording import agreeing, count_of, exact_percent, name_some, percent

_SMALL_TABLE = 300
"""With fewer rows, the cut edge weight is noticeably higher than in a large table of the same data."""
_FEW_UNJUDGED = 0.01
"""Most tables have a few stray rows, which must not hold up a check that allows no suspect at all."""


def sections_for(limits: Limits) -> set[Section]:
    """What a result must hold to be judged by these limits."""
    asked: dict[Section, list[float | None]] = {
        "rates": [limits.max_noise_rate, limits.min_noise_rate],
        "scores": [limits.mostly_unsuspected],
        "conflicts": [limits.mostly_unconflicted],
        "separability": [limits.max_cut_edge_weight, limits.max_p_value],
    }
    return {name for name, values in asked.items() if any(v is not None for v in values)}


def decide(result: AuditResult, limits: Limits) -> Verdict:
    """Each limit gives a reason. `result` holds at least `sections_for(limits)`."""
    rated = result.rates if "rates" in sections_for(limits) else None
    return Verdict.of(
        _reasons(result, limits),
        basis=result.record.basis,
        failing=_failing_parts(rated, limits) if rated and rated.noise_rate.known else (),
        max_noise_rate=limits.max_noise_rate,
        bound=limits.bound,
        max_cut_edge_weight=limits.max_cut_edge_weight,
        by=rated and rated.by,
        labelled_by=result.record.labelled_by,
    )


def _reasons(result: AuditResult, limits: Limits) -> Iterator[Reason]:
    record, rates = result.record, result.rates
    if rates and not rates.noise_rate.known:
        step = spot_check_step(record, limits.max_noise_rate)
        yield _followed_by(cannot_tell(record.label, record.findings), step)
        return
    if "rates" in sections_for(limits):
        assert rates
        yield (on_rate := _on_noise_rate(rates, record, limits))
        at_worst = replace(limits, bound="ceiling")
        if on_rate.outcome == "passed" and _is_above(rates.noise_rate, at_worst):
            yield _on_ceiling(rates.noise_rate, record, limits)
        if rates.unjudged:
            yield _on_unjudged_parts(rates)
    if rates and _may_hide_a_failure(rates, limits):
        yield _on_unverified_rows(rates)
    if limits.mostly_unsuspected is not None:
        assert result.scores
        yield _on_suspects(result.scores, record, limits.mostly_unsuspected)
    if (mostly := limits.mostly_unconflicted) is not None:
        assert result.conflicts
        count, total = result.conflicts.n_conflicting, result.conflicts.n_compared
        reason = _on_count("conflicts", "in a conflict", count, total, mostly)
        yield _given_unjudged_rows(reason, count / total, 1 - mostly, record)
    if limits.max_cut_edge_weight is not None:
        assert result.separability
        found, most = result.separability.cut_edge_weight, limits.max_cut_edge_weight
        reason = _at_most("cut_edge_weight", f"The cut edge weight, {found:.3f},", found, most)
        is_small = result.separability.n_rows < _SMALL_TABLE
        if reason.outcome == "failed" and is_small and record.basis == "features":
            hint = "It is higher in small tables. The limits that suggest writes follow a batch's size."
            reason = _followed_by(reason, hint)
        yield _given_unjudged_rows(reason, found, most, record)
    if limits.max_p_value is not None:
        assert result.separability
        found, most = result.separability.p_value, limits.max_p_value
        yield _at_most("p_value", f"The p-value against random labels, {found:.2g},", found, most)


def cannot_tell(label: str, found: Iterable[Finding]) -> Reason:
    sentences = [
        f"Cannot tell: the features say nothing about {label!r}, so wrong labels look like "
        "right ones. Add features that predict it, or more rows.",
        *messages(found, "leak", "numeric_label"),
    ]
    return Reason("cannot_tell", "unchecked", " ".join(sentences))


def _is_above(rate: Rate, limits: Limits) -> bool:
    return rate.state(limits.max_noise_rate, limits.bound) == "failed"


def _is_across(rate: Rate, limits: Limits) -> bool:
    return rate.state(limits.max_noise_rate, limits.bound) == "undecided"


def _failing_parts(rates: Rates, limits: Limits) -> tuple[str, ...]:
    worst_first = sorted(rates.parts, key=lambda part: -part.deciding_figure(limits.bound))
    least = limits.min_noise_rate or 0
    return tuple(p.name for p in worst_first if _is_above(p, limits) or p.estimate < least)


def outside_the_limit(by: str | None, failing: Sequence[str]) -> str:
    return f"The labels are outside the limit for {by} {name_some(failing)}."


def name_of_bound(bound: str) -> str:
    if bound == "interval":
        return "the whole interval"
    return f"the interval's {bound} end" if bound in ("low", "high") else f"the {bound}"


def _on_noise_rate(rates: Rates, record: Record, limits: Limits) -> Reason:
    most, least = limits.max_noise_rate, limits.min_noise_rate
    stated = [] if most is None else [f"The limit is {exact_percent(most)}."]
    stated += [] if least is None else [f"The lower limit is {exact_percent(least)}."]
    figure = name_of_bound(limits.bound).capitalize()
    if limits.bound not in ("interval", "estimate") and not rates.parts:
        figure += f", {percent(getattr(rates.noise_rate, limits.bound))},"

    def reason(code: str, kept: bool, sentence: str) -> Reason:
        return Reason.on_limit(code, kept, " ".join([*stated, sentence]))

    if failing := _failing_parts(rates, limits):
        worst = next(part for part in rates.parts if part.name == failing[0])
        named = "the interval's low end" if limits.bound == "interval" else figure.lower()
        figures = f"For {name_some(failing[:1])}, {named} is {percent(worst.deciding_figure(limits.bound))}."
        return reason("part_rate", False, f"{outside_the_limit(rates.by, failing)} {figures}")
    if _is_above(rates.noise_rate, limits):
        over_all = " over all rows" * bool(rates.parts)
        return reason("noise_rate", False, f"{figure} is above the limit{over_all}.")
    if not rates.parts and rates.noise_rate.estimate < (limits.min_noise_rate or 0):
        return reason("noise_rate", False, "The estimate is below the lower limit.")
    if any(_is_across(rate, limits) for rate in (rates.noise_rate, *rates.parts)):
        return Reason.of("undecided", "", " ".join([*stated, *_to_decide(rates, record, limits)]))
    if record.basis == "random_review" and not rates.noise_rate.low:
        # Nothing in the rows tells a clean table from one whose reviewed rows were corrected.
        stated.append(
            "No reviewed label was wrong, which proves nothing if those rows were corrected first."
        )
    if rates.parts:
        every = f"every value of {rates.by!r}" + " that was judged" * bool(rates.unjudged)
        return reason("part_rate", True, f"{figure} is within the limit for {every}.")
    return reason("noise_rate", True, f"{figure} is within the limit.")


def _to_decide(rates: Rates, record: Record, limits: Limits) -> Iterator[str]:
    """Where the interval lies across the limit, why it does, and the steps that settle it."""
    limit = limits.max_noise_rate
    assert limit is not None
    across = sorted((p for p in rates.parts if _is_across(p, limits)), key=lambda p: -p.high)
    where = f" for {rates.by} {name_some([part.name for part in across])}" if across else ""
    yield f"The interval lies across it{where}."
    if _is_across(rates.noise_rate, limits):
        yield why_undecided(rates.readings, record, limit)
        yield from options_that_settle(rates.readings, record, limit)
    else:
        yield "Those rows are too few, or too ambiguous, to show their own rate."
    # A spot check has no segments for the label itself, or for its tags.
    yield spot_check_step(record, limit, rates.by if rates.segments else None)


def _on_ceiling(rate: Rate, record: Record, limits: Limits) -> Reason:
    message = (
        f"Still, up to {percent(rate.ceiling)} may be wrong where the features cannot tell (the ceiling). "
        + spot_check_step(record, limits.max_noise_rate)
    )
    return Reason("ceiling", "passed", message)


def _on_unjudged_parts(rates: Rates) -> Reason:
    message = (
        f"The labels for {rates.by} {name_some(rates.unjudged)} were not judged, because "
        f"more of their rows are unassessed than "
        f"{option('max_unassessed')} allows. Fill in or filter out those rows."
    )
    return Reason("unjudged_parts", "unchecked", message)


def _may_hide_a_failure(rates: Rates, limits: Limits) -> bool:
    """An interval spans such rows by itself, and one figure does not."""
    is_one_figure = limits.max_noise_rate is not None and limits.bound != "interval"
    allowances = [limits.max_noise_rate or 0] * is_one_figure
    allowances += [] if limits.mostly_unsuspected is None else [1 - limits.mostly_unsuspected]
    at_worst = min(1.0, rates.noise_rate.estimate + rates.unverified)
    return rates.unverified > 0 and any(at_worst > allowance for allowance in allowances)


def _on_unverified_rows(rates: Rates) -> Reason:
    share = percent(rates.unverified)
    lead = f"Cannot check: up to {share} more of the labels may be wrong unseen."
    doubts = [reading for reading in rates.readings if reading.unverified]
    message = " ".join([lead, *(s for each in doubts for s in (each.why, *each.ruled_out_by))])
    return Reason("hidden_errors", "unchecked", message)


def _given_unjudged_rows(reason: Reason, share: float, most: float, record: Record) -> Reason:
    """A share of the judged rows that keeps its limit is undecided if the other rows could break it."""
    unjudged = record.unjudged_share
    at_worst = share * (1 - unjudged) + unjudged
    if reason.outcome != "passed" or unjudged <= _FEW_UNJUDGED or at_worst <= most:
        return reason
    step = "Correct or filter out those rows."
    return Reason.of("undecided", "", f"{reason.message} {on_unjudged_rows(record)} {step}")


def _on_suspects(scores: Scores, record: Record, mostly: float) -> Reason:
    n_suspects, n_assessed = scores.statuses.suspect + scores.n_cleared, record.n_assessed
    reason = _on_count("suspects", "suspect", n_suspects, n_assessed, mostly)
    kept_without_budget = (n_assessed - n_suspects - scores.n_past_budget) / n_assessed >= mostly
    if reason.outcome == "passed" and not kept_without_budget:
        message = (
            f"This would pass only because n_suspects stops at {count_of(n_suspects, 'row')}; "
            f"{scores.n_past_budget:,} more lie on the wrong side. Raise it above the "
            "number of rows that mostly allows, or leave it out."
        )
        return Reason("budget_reached", "unchecked", message)
    if scores.n_cleared:
        note = "That is by the features: other models and chosen rows cannot help a pass."
        reason = _followed_by(reason, note)
    return _given_unjudged_rows(reason, n_suspects / n_assessed, 1 - mostly, record)


def _on_count(code: str, state: str, count: int, total: int, mostly: float) -> Reason:
    message = (
        f"{count:,} of {count_of(total, 'row')} ({percent(count / total)}) {agreeing(count, 'is', 'are')} "
        f"{state}, and the limit is {exact_percent(1 - mostly)}."
    )
    return Reason.on_limit(code, (total - count) / total >= mostly, message)


def _followed_by(reason: Reason, sentence: str) -> Reason:
    return replace(reason, message=f"{reason.message} {sentence}")


def _at_most(code: str, subject: str, value: float, most: float) -> Reason:
    kept = value <= most
    message = f"{subject} is {'within' if kept else 'above'} the limit of {most:.4g}."
    return Reason.on_limit(code, kept, message)


_MOST_OPTIONS = 2
"""One for each answer to the question that the table leaves open."""


def why_undecided(readings: Sequence[Reading], record: Record, limit: float) -> str:
    """The reading that keeps the judged rows from a verdict, or else the rows that were not judged."""
    if against_limit(*interval_of(readings), limit) != "undecided":
        return on_unjudged_rows(record)
    # The estimate's own reading comes first, and the others say what it leaves out.
    own, *others = readings
    if own.low > limit:
        lowest = min(others, key=lambda each: each.low)
        return f"{lowest.why} The rate may then be as low as {percent(lowest.low)}."
    return max(readings, key=lambda each: (each.high, each.unverified == 1)).why


def on_unjudged_rows(record: Record) -> str:
    n_rows, share = record.n_unjudged, percent(record.unjudged_share)
    kinds = set(findings.UNASSESSED_KINDS) - {"missing_labels"}
    lead = (
        f"{count_of(n_rows, 'label')} ({share}) could not be judged, and "
        f"{agreeing(n_rows, 'it', 'they')} may be wrong."
    )
    return " ".join([lead, *messages(record.findings, *kinds)])


def options_that_settle(readings: Sequence[Reading], record: Record, limit: float) -> list[str]:
    """The steps that rule out enough readings to leave a verdict."""

    def outcomes() -> Iterator[tuple[str, list[Reading]]]:
        for reading in readings:
            for step in reading.ruled_out_by:
                yield step, [each for each in readings if step not in each.ruled_out_by]
            if reading.confirmed_by:
                # It takes the place of the estimate's own readings, and the other doubts remain.
                own = findings.CHANCE, findings.AMBIGUOUS_ROWS
                yield reading.confirmed_by, [each for each in readings if each.code not in own]

    steps = (
        step
        for step, left in outcomes()
        if against_limit(*interval_of(left, record.unjudged_share), limit) != "undecided"
    )
    return list(dict.fromkeys(steps))[:_MOST_OPTIONS]


def spot_check_step(record: Record, limit: float | None, by: str | None = None) -> str:
    """It ends with the command or the call, so that nothing follows what is pasted."""
    limit = Limits.max_noise_rate if limit is None else limit
    assert limit is not None
    n_rows = max(record.n_assessed + record.n_unjudged, 1)
    test = SequentialTest(n_rows, SpotCheckOptions.confidence)
    n_reviews = test.reviews_to_pass(most_wrong(limit, n_rows), 0) or n_rows
    settings: dict[str, Any] = {
        "id_columns": list(record.id_columns),
        "exclude_columns": list(record.excluded_columns),
        "task": record.task if record.task != Options.task else None,
        "tag_separator": record.tag_separator,
        "by": by,
        "max_noise_rate": limit if limit != Limits.max_noise_rate else None,
        "rows": min(n_reviews, MAX_SPOT_CHECK_ROWS) if n_reviews > SpotCheckOptions.rows else None,
    }
    typed = [setting(name, value) for name, value in settings.items() if value not in (None, [])]
    if flag_of.get():
        words = shlex.join([*table_words.get(), "--label", record.label])
        command = " ".join(["gx-label-noise spot-check", words, *typed, "--output spot.html"])
    else:
        arguments = ", ".join(["frame", repr(record.label), repr("spot.html"), *typed])
        command = f"from gx_label_noise import draw_spot_check; draw_spot_check({arguments})"
    then = "" if flag_of.get() else " Give the reviewed file to judge_spot_check."
    each = f" for each {by}" if by else ""
    return (
        f"A spot check proves the rate, in about {count_of(n_reviews, 'review')}{each} if the labels are "
        f"right.{then} Draw it with: {without_secrets(command)}"
    )
