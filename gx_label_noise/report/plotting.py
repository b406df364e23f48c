"""What every chart shares. Pages hold charts as SVG in data URIs, which need no network and run no text."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, cast

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

INK, CALM, ALARM, PALE = "#24303f", "#4477aa", "#c8372d", "#c5ccd4"
TONES = {"passed": CALM, "failed": ALARM, "undecided": "#96690a", "unchecked": "#96690a"}
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "chart",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": PALE,
    "figure.constrained_layout.use": True,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}
_lock = threading.Lock()  # matplotlib's settings are global


@contextmanager
def _styled() -> Iterator[None]:
    with _lock, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class Chart(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_svg_(self) -> str:
        image, unstamped = io.StringIO(), dict.fromkeys(["Date", "Creator", "Format", "Type"])
        with _styled():
            self.savefig(image, format="svg", dpi=160, metadata=unstamped)
        return image.getvalue()

    @property
    def uri(self) -> str:
        svg = self._repr_svg_().encode(errors="replace")
        return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def chart(draw: Callable[Arguments, Axes]) -> Callable[Arguments, Chart]:
    @wraps(draw)
    def styled(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Chart:
        with _styled():
            return cast(Chart, draw(*args, **kwargs).figure)

    return styled


def new_axes(height: float, width: float = 5.6) -> Axes:
    return Chart(figsize=(width, height)).subplots()
