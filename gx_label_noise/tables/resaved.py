"""Texts that a spreadsheet has rewritten: 7 for 007, TRUE for true, and letters lost to an encoding."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from gx_label_noise.detectors.arrays import Array

_NUMBER = re.compile(r"[+-]?\d{1,30}([.,]\d{1,30})?")


def may_be_rewritten(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or "\ufffd" in text or text in ("TRUE", "FALSE"))


def as_resaved(text: str) -> str:
    """Equal for texts that saving could turn into each other."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return str(Fraction(text.replace(",", ".")))
    if text.lower() in ("true", "false"):
        return text.lower()
    return text.encode("ascii", "replace").decode()


def restored_texts(texts: Array, originals: Iterable[str]) -> Array:
    """Each text that is no original becomes the only original that it could have come from."""
    known, candidates = set(originals), defaultdict(list)
    for original in known:
        candidates[as_resaved(original)].append(original)

    def restored(text: str) -> str:
        if text in known or not (text.isascii() or "\ufffd" in text):
            return text
        found = candidates.get(as_resaved(text), ())
        return found[0] if len(found) == 1 else text

    return np.array(list(map(restored, texts)), object)
