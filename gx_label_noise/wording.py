"""Values, counts and shares as they are written in messages and pages."""

import hashlib
import math
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

SEQUENCES = (list, tuple, np.ndarray)
BYTES = (bytes, bytearray, memoryview)


def is_pil_image(value: Any) -> bool:
    return hasattr(value, "getbands")


def _spelled_image(image: Any) -> str:
    """By its pixels, since its repr holds its address in memory."""
    try:
        return f"image {image.size} {hashlib.sha256(image.tobytes()).hexdigest()}"
    except (OSError, ValueError):
        return "unreadable image"


def spell(value: Any) -> str:
    """A value as text, the same whether an engine returned 1, 1.0 or Decimal("1.00")."""
    if type(value) is str:
        return value
    if isinstance(value, float | np.floating | Decimal):
        whole = math.isfinite(value) and value == int(value)
        return str(int(value)) if whole else str(float(value))
    if isinstance(value, SEQUENCES):
        return " ".join(map(spell, value))
    if isinstance(value, BYTES):
        return bytes(value).hex()
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    return _spelled_image(value) if is_pil_image(value) else str(value)


def cut_short(value: object, most: int = 80) -> str:
    text = spell(value)
    return text if len(text) <= most else f"{text[:most]}\u2026"


def folded(name: object) -> str:
    """A column's name without the differences that typing makes."""
    return " ".join(spell(name).replace("_", " ").split()).casefold()


def name_some(values: Sequence[object], most: int = 5) -> str:
    """A few values for a message, each cut short, and a count of the rest."""
    shown = ", ".join(repr(cut_short(value, 60)) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def count_of(count: int, noun: str) -> str:
    """ "1 row", "2 rows", "3 classes"."""
    plural = "es" if noun.endswith(("s", "ch")) else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def agreeing(count: int, one: str, several: str) -> str:
    """The form of a verb that goes with a count."""
    return one if count == 1 else several


def days_text(first: str, last: str) -> str:
    return f"on {first}" if first == last else f"from {first} to {last}"


def stretches_text(stretches: Sequence[tuple[str, str]], most: int = 4) -> str:
    """The last few, each from its first day to its last."""
    earlier = f", and {count_of(len(stretches) - most, 'time')} before" * (len(stretches) > most)
    return ", ".join(days_text(*days) for days in stretches[-most:]) + earlier


def not_assessed(count: int, noun: str, why: str) -> str:
    """`why` describes them, as in "with no label"."""
    return f"{count_of(count, noun)} {why} {agreeing(count, 'was', 'were')} not assessed."


def percent(share: float) -> str:
    return f"{share:.2%}" if 0.00005 <= share < 0.00995 else f"{share:.1%}"


def exact_percent(share: float) -> str:
    """A limit, exactly as the user set it."""
    return f"{share * 100:.10g}%"


def conclusion(outcome: str, limit: float, confidence: float, where: str) -> str:
    """The sentence on what some reviews prove. `where` names any segments that it is about."""
    most = exact_percent(limit)
    if outcome == "undecided":
        return f"That neither proves nor disproves the limit of {most}{where}."
    side = "at most" if outcome == "passed" else "more than"
    return f"That proves, with {exact_percent(confidence)} confidence, that {side} {most} are wrong{where}."


def on_disputes(n_disputed: int, n_compared: int) -> str:
    return f"Reviewers disagreed on {n_disputed:,} of the {count_of(n_compared, 'row')} that several saw."


def score_digits(score: float) -> int:
    """Three decimals, or as many as give two digits of a score's distance from 0 or 1."""
    gap = min(score, 1 - score)
    return max(3, 1 - math.floor(math.log10(gap))) if gap > 0 else 3


def score_text(score: float) -> str:
    """Lists are in the order of the scores, so their last digits need not show."""
    return ">0.999" if score > 0.999 else "<0.001" if score < 0.001 else f"{score:.3f}"


def label_text(label: Any, if_empty: str = "(none)") -> str:
    """A label for a person to read. Tags are listed."""
    if isinstance(label, SEQUENCES):
        return ", ".join(map(spell, label)) or if_empty
    return "" if label is None or label != label else spell(label)


def shortened(names: Sequence[object], most: int = 24) -> list[str]:
    """Each name in at most `most` characters. Names that differ stay different."""
    texts = ["".join(c if c.isprintable() else " " for c in spell(name)) for name in names]
    half = (most - 1) // 2
    cut = {t: t if len(t) <= most else f"{t[:half]}\u2026{t[-half:]}" for t in texts}
    for short in set(cut.values()):
        alike = sorted(text for text in cut if cut[text] == short)
        if len(alike) > 1:
            # They differ in the middle, so show from a little before that.
            is_shared = [a == b for a, b in zip(alike[0], alike[-1], strict=False)]
            start = max(0, [*is_shared, False].index(False) - most // 4)
            middles = [f"\u2026{text[start : start + most - 2]}\u2026" for text in alike]
            if len(set(middles)) < len(alike):
                middles = [f"{each[:-5]}\u2026 #{n}" for n, each in enumerate(middles, 1)]
            cut |= zip(alike, middles, strict=True)
    return [cut[text] for text in texts]
