"""The rule that decides on annotators' votes."""

from collections.abc import Iterator

from gx_label_noise.options import VoteLimits
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.sections import VoteSummary
from gx_label_noise.results.verdict import Reason, Verdict, overall
from gx_label_noise.wording import exact_percent, name_some, spell


def decide_on_votes(result: AuditResult, limits: VoteLimits) -> Verdict:
    """An annotator fails only if their whole interval is above the limit, since many have few votes."""
    found, most = result.votes, limits.max_annotator_error
    assert found
    worst_first = sorted(found.annotators, key=lambda annotator: -annotator.low)
    failing = tuple(spell(a.annotator) for a in worst_first if most is not None and a.low > most)
    reasons = tuple(_reasons(found, limits, failing))
    return Verdict(
        outcome=overall(reason.outcome for reason in reasons),
        basis="votes",
        reasons=reasons,
        failing=failing,
        max_annotator_error=most,
    )


def _reasons(found: VoteSummary, limits: VoteLimits, failing: tuple[str, ...]) -> Iterator[Reason]:
    if (least := limits.min_agreement) is not None:
        kept = found.agreement >= least
        message = (
            f"The agreement, {found.agreement:.3f}, is {'not ' * kept}below the limit of {least:g}."
        )
        yield Reason("agreement", "passed" if kept else "failed", message)
    if (most := limits.max_annotator_error) is not None:
        who = f"Annotator {name_some(failing)} is" if failing else "No annotator is"
        message = f"{who} surely wrong in more than {exact_percent(most)} of their votes."
        yield Reason("annotator_error", "failed" if failing else "passed", message)
