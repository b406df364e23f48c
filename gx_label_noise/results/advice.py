"""What to do next, in sentences that a verdict's reasons end with."""

import shlex
from pathlib import PurePath

from gx_label_noise.options import Limits, Options
from gx_label_noise.results.sections import Record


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
