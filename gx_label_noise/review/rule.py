"""What one batch's spot check says of a limit. With segments, each must keep it."""

from collections.abc import Iterator

from gx_label_noise.naming import option
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.sections import ReviewedPart, SpotCheck
from gx_label_noise.results.verdict import Reason, against_limit, overall
from gx_label_noise.review.sequential import SequentialTest, most_wrong
from gx_label_noise.wording import count_of, exact_percent, name_some


def disproved(result: AuditResult, limit: float) -> tuple[str, ...]:
    """The segments that surely break the limit, worst first."""
    parts = sorted(result.reviewed_parts, key=lambda part: -part.low)
    return tuple(p.segment or "(missing)" for p in parts if p.segment is not None and p.low > limit)


def on_spot_check(result: AuditResult, limit: float) -> Reason:
    found, parts, most = result.spot_check, result.reviewed_parts, exact_percent(limit)
    assert found
    unsure = f" and {found.n_unsure:,} unsure" if found.n_unsure else ""
    counted = f"Of {count_of(found.n_reviewed, 'reviewed label')}: {found.n_wrong:,} wrong{unsure}."
    if found.n_uncounted_wrong:
        counted += f" After a skipped line, {found.n_uncounted_wrong:,} more were rejected."
    proved = f"{counted} That proves, with {exact_percent(found.confidence)} confidence, that"
    state = overall(against_limit(part.low, part.high, limit) for part in parts)
    if state == "passed":
        each = f" for each {found.by}" if found.by else ""
        return Reason("spot_check", "passed", f"{proved} at most {most} are wrong{each}.")
    if state == "failed":
        where = f" for {found.by} {name_some(disproved(result, limit))}" if found.by else ""
        return Reason("spot_check", "failed", f"{proved} more than {most} are wrong{where}.")
    lead = f"{counted} That neither proves nor disproves the limit of {most}."
    return Reason("undecided", "unchecked", " ".join([lead, *_to_decide(found, parts[0], limit)]))


def _to_decide(found: SpotCheck, part: ReviewedPart, limit: float) -> Iterator[str]:
    if found.by:
        if n_open := found.n_drawn - found.n_reviewed:
            yield f"Finish the other {count_of(n_open, 'line')}, or they will not count towards a period."
        yield "Keep it in a history, where the batches' reviews add up."
        return
    n_rows = part.as_planned.rows
    test, most = SequentialTest(n_rows, found.confidence), most_wrong(limit, n_rows)
    enough = test.reviews_to_pass(most, found.n_wrong + found.n_unsure + found.n_uncounted_wrong)
    if enough is None and found.n_unsure:
        yield f"Settle the rows marked unsure, or ask for a {option('second_opinion')}."
        yield "They count as wrong towards a pass."
        return
    yield f"Go on from draw {found.n_reviewed + 1:,}."
    if found.n_uncounted:
        yield f"It is skipped or deleted, so {count_of(found.n_uncounted, 'later decision')} cannot count."
    if enough is not None:
        yield f"If no more are wrong, {count_of(enough, 'review')} in all will pass."
        if enough > found.n_drawn:
            yield "The file has too few lines for that: draw more rows, and extend it."
