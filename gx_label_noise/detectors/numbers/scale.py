"""The scale on which numbers are compared with their predictions."""

from dataclasses import dataclass

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.saving import saved

_COST_OF_A_BEND = 0.03
"""A bend must remove this much skew, so that labels that are nearly symmetric keep their own scale."""


@saved("number scale", "bend", "centre", "unit")
@dataclass(frozen=True)
class Scale:
    """asinh where that makes the labels more symmetric, then centred and scaled robustly.

    Attributes:
        bend: Labels much larger than this are on a logarithmic scale. None is a straight scale.
    """

    bend: float | None
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, values: Array) -> "Scale":
        typical = float(np.median(np.abs(values[values != 0])))

        def skew(bend: float | None) -> float:
            low, middle, high = cls(bend)(
                np.quantile(values, [[0.1, 0.02], [0.5, 0.5], [0.9, 0.98]])
            )
            lopsided = np.abs(high + low - 2 * middle) / (high - low + 1e-300)
            return float(lopsided.mean() + _COST_OF_A_BEND * (bend is not None))

        bend = min([None, typical, typical / 10, typical / 100], key=skew)
        bent = cls(bend)(values)
        spread = np.ptp(np.quantile(bent, [0.16, 0.84])) / 2
        spread = spread or np.abs(bent - np.median(bent)).mean()
        return cls(bend, float(np.median(bent)), float(spread))

    def __call__(self, values: Array) -> Array:
        bent = values if self.bend is None else np.arcsinh(values / self.bend)
        return np.asarray(np.clip((bent - self.centre) / self.unit, -1e12, 1e12))

    def back(self, scaled: Array) -> Array:
        bent = scaled * self.unit + self.centre
        if self.bend is None:
            return np.asarray(bent)
        return np.asarray(np.sinh(np.clip(bent, -600, 600)) * self.bend)

    def log_slope(self, values: Array) -> Array:
        """The log of the scale's slope, which turns a density on the scale into one of labels."""
        stretch = np.ones(len(values)) if self.bend is None else np.hypot(values, self.bend)
        return np.asarray(-np.log(stretch * self.unit))
