"""The chart of given against expected values."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from gx_label_noise.report.plotting import ALARM, CALM, INK, chart, new_axes
from gx_label_noise.results.sections import MappedRow


@chart
def given_and_expected(rows: Sequence[MappedRow]) -> Axes:
    """The scale of labels turns logarithmic if some lie far beyond every expected value."""
    axes, (expected, given) = new_axes(4), np.array([(row.x, row.y) for row in rows]).T
    axes.scatter(
        expected,
        given,
        s=9,
        linewidths=0,
        c=[ALARM if row.suspect else CALM for row in rows],
        rasterized=True,
    )
    line = np.linspace(expected.min(), expected.max(), 100)
    axes.plot(line, line, color=INK, linewidth=0.8)
    if np.abs(given).max() > 5 * np.abs(expected).max() > 0:
        axes.set_yscale("symlog", linthresh=np.abs(expected).max() / 20)
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.set(xlabel="Expected value", ylabel="Given label")
    return axes
