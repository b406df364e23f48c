"""What to do next, in sentences that a verdict's reasons end with."""

import shlex
from pathlib import PurePath

from gx_label_noise.detectors.sequential import SequentialTest, most_wrong
from gx_label_noise.options import Limits, Options
from gx_label_noise.results.sections import Record, SpotCheck
from gx_label_noise.wording import count_of


def spot_check_command(record: Record, limit: float | None = None) -> str:
    """The command that draws a spot check of this table. A table that is no file also gets the call."""
    is_file = bool(PurePath(record.data_name or "").suffix)
    words = [record.data_name if is_file and record.data_name else "FILE", "--label", record.label]
    words += [word for name in record.id_columns for word in ("--id", name)]
    words += ["--task", record.task] * (record.task != Options.task)
    words += ["--tag-separator", record.tag_separator] if record.tag_separator else []
    if limit not in (None, Limits.max_noise_rate):
        words += ["--max-noise-rate", f"{limit:g}"]
    command = f"gx-label-noise spot-check {shlex.join(words)} --output spot.html"
    return command if is_file else f"draw_spot_check in Python, or {command}"


def to_decide(found: SpotCheck, n_labelled: int, limit: float) -> str:
    """What an undecided spot check still needs."""
    sentences = [f"Go on from draw {found.n_reviewed + 1:,}."]
    if found.n_uncounted:
        sentences.append(
            f"It is skipped or deleted, so {count_of(found.n_uncounted, 'later decision')} cannot count."
        )
    test, most = SequentialTest(n_labelled, found.confidence), most_wrong(limit, n_labelled)
    enough = test.reviews_to_pass(most, found.n_wrong + found.n_unsure)
    if enough is None:
        return "Settle the rows marked unsure: they count as wrong towards a pass."
    sentences.append(f"If no more are wrong, {count_of(enough, 'review')} in all will pass.")
    if enough > found.n_drawn:
        sentences.append("The file has too few lines for that: draw more rows, and extend it.")
    return " ".join(sentences)
