"""Why a verdict is undecided, and the steps that settle it, as the user would type them."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from gx_label_noise import naming
from gx_label_noise.detectors.sequential import SequentialTest, most_wrong
from gx_label_noise.naming import setting
from gx_label_noise.options import MAX_SPOT_CHECK_ROWS, Limits, Options, SpotCheckOptions
from gx_label_noise.results.findings import UNASSESSED_KINDS, messages
from gx_label_noise.results.readings import AMBIGUOUS_ROWS, CHANCE, Reading, interval_of
from gx_label_noise.results.sections import Record
from gx_label_noise.results.verdict import against_limit
from gx_label_noise.wording import agreeing, count_of, percent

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
    return max(readings, key=lambda each: each.high).why


def on_unjudged_rows(record: Record) -> str:
    n_rows, share = record.n_unjudged, percent(record.unjudged_share)
    kinds = set(UNASSESSED_KINDS) - {"missing_labels"}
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
                yield (
                    reading.confirmed_by,
                    [r for r in readings if r.code not in (CHANCE, AMBIGUOUS_ROWS)],
                )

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
    if naming.flags.get():
        words = shlex.join([*naming.table_words.get(), "--label", record.label])
        command = " ".join(["gx-label-noise spot-check", words, *typed, "--output spot.html"])
    else:
        arguments = ", ".join(["frame", repr(record.label), repr("spot.html"), *typed])
        command = f"from gx_label_noise import draw_spot_check; draw_spot_check({arguments})"
    then = "" if naming.flags.get() else " Give the reviewed file to judge_spot_check."
    each = f" for each {by}" if by else ""
    return (
        f"A spot check proves the rate, in about {count_of(n_reviews, 'review')}{each} if the labels are "
        f"right.{then} Draw it with: {naming.without_secrets(command)}"
    )
