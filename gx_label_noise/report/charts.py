"""The charts. Pages hold them as SVG in data URIs, which need no network and run no text."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, ParamSpec, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gx_label_noise.options import Limits
from gx_label_noise.results import sections
from gx_label_noise.results.result import AuditResult
from gx_label_noise.wording import exact_percent, shortened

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


MOST_BARS = 15
CONFUSIONS = "Estimated rows: given label \u2192 likely class"


def _bars(names: Sequence[str], values: Sequence[float], colours: Any, title: str) -> Axes:
    axes = new_axes(0.75 + 0.24 * len(names))
    axes.barh(range(len(names)), values, 0.66, color=colours)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=title, ylim=(len(names) - 0.4, -0.6), xlim=(0, None))
    return axes


def _mark_limit(axes: Axes, limit: float | None, text: str) -> None:
    if limit is not None:
        axes.axvline(limit, color=INK, linestyle="--", linewidth=1)
        axes.text(limit, 1.01, text, transform=axes.get_xaxis_transform(), ha="center", va="bottom")
        axes.set_xlim(0, max(axes.get_xlim()[1], limit * 1.15, 0.001))


def _with_intervals(axes: Axes, lines: Sequence[Any], widest: float, limit: float | None) -> Axes:
    """Each of the `lines` has a low and a high end. There are few ticks, since long names leave little room."""
    lows, highs = [one.low for one in lines], [one.high for one in lines]
    axes.hlines(range(len(lines)), lows, highs, INK, lw=1.2)
    axes.set_xlim(0, np.clip(widest * 1.05, 0.01, 1.02))
    axes.locator_params("x", nbins=5)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _mark_limit(axes, limit, f"limit {exact_percent(limit or 0)}")
    return axes


@chart
def rates(
    parts: Sequence[sections.PartRate],
    limit: float | None,
    overall: sections.Rate,
    bound: str,
    *,
    each: bool = True,
) -> Axes:
    """Noise rates, worst first, below the table's own. Unless `each`, only that one has the limit."""
    worst_first = sorted(parts, key=lambda part: (-part.deciding_figure(bound), -part.estimate))
    shown = [overall, *worst_first[:MOST_BARS]]
    names = ["All rows", *shortened([part.name for part in worst_first[:MOST_BARS]])]
    estimates, ceilings = [rate.estimate for rate in shown], [rate.ceiling for rate in shown]
    cut = f" (worst {MOST_BARS} of {len(parts):,})" if len(parts) > MOST_BARS else ""
    colours = [TONES[r.state(limit, bound)] if each or r is overall else PALE for r in shown]
    axes = _bars(names, estimates, colours, f"Wrong labels, 90% interval and ceiling (\u25c7){cut}")
    axes.plot(ceilings, range(len(shown)), "D", color=INK, markerfacecolor="none", markersize=4)
    # An interval that is open up to 100% would leave the bars no room.
    is_open = any(rate.high == 1 for rate in shown)
    widest = 2 * max(*estimates, limit or 0) if is_open else max(ceilings)
    return _with_intervals(axes, shown, widest, limit)


@chart
def spot_check(reviews: sections.SpotCheck, limit: float | None) -> Axes:
    state = "passed" if limit is None else sections.against_limit(reviews.low, reviews.high, limit)
    title = "Wrong labels, and the bounds on the table's rate"
    axes = _bars([f"{reviews.n_reviewed:,} reviewed"], [reviews.estimate or 0], TONES[state], title)
    return _with_intervals(axes, [reviews], reviews.high, limit)


@chart
def annotators(votes: sections.VoteSummary, limit: float | None) -> Axes:
    worst = sorted(votes.annotators, key=lambda one: -one.low)[: 2 * MOST_BARS]
    names = shortened([one.annotator for one in worst])
    names = [f"{name} ({one.n_votes:,})" for name, one in zip(names, worst, strict=True)]
    colours = [ALARM if limit is not None and one.low > limit else CALM for one in worst]
    title = "Wrong votes, with 90% interval"
    if len(worst) < len(votes.annotators):
        title += f" (worst {len(worst)} of {len(votes.annotators):,})"
    axes = _bars(names, [one.error_rate or 0 for one in worst], colours, title)
    axes.set(ylabel="Annotator (votes)")
    return _with_intervals(axes, worst, max(one.high for one in worst), limit)


@chart
def cut_edges(edges: sections.CutEdges, limit: float | None) -> Axes:
    classes = sorted(edges.classes, key=lambda part: -part.cut_edge_weight)[:MOST_BARS]
    names = [f"Edges of {name}" for name in shortened([part.label for part in classes])]
    values = [edges.cut_edge_weight, edges.expected, *(part.cut_edge_weight for part in classes)]
    is_failing = limit is not None and edges.cut_edge_weight > limit
    colours = [ALARM if is_failing else CALM, PALE, *["#9db9d6"] * len(classes)]
    title = "Share of edge weight that joins different classes"
    axes = _bars(["All rows", "Random labels", *names], values, colours, title)
    _mark_limit(axes, limit, f"limit {limit or 0:g}")
    return axes


@chart
def scores(histogram: Sequence[int], threshold: float) -> Axes:
    axes, edges = new_axes(2.3), np.linspace(0, 1, len(histogram) + 1)
    colours = [ALARM if edge >= threshold - 1e-9 else CALM for edge in edges[:-1]]
    axes.bar(edges[:-1], histogram, 0.92 / len(histogram), align="edge", color=colours, log=True)
    top = max(*histogram, 10) * 1.5
    axes.set(xlabel="Score (higher is more suspect)", ylabel="Rows", ylim=(0.6, top))
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.0f}")
    axes.yaxis.set_minor_formatter(lambda *_: "")
    _mark_limit(axes, threshold, f"threshold {threshold:g}")
    axes.set_xlim(0, 1)
    return axes


@chart
def pairs(confusions: Sequence[sections.Confusion], title: str) -> Axes:
    """The largest pairs of given and suggested label."""
    shown = confusions[:10]
    ends = shortened([label for pair in shown for label in (pair.label, pair.suggested_label)], 18)
    names = list(map(" \u2192 ".join, zip(ends[::2], ends[1::2], strict=True)))
    return _bars(names, [pair.rows for pair in shown], CALM, title)


def of_result(
    result: AuditResult, limit: float | None, bound: str = Limits.bound, only: str | None = None
) -> dict[str, Chart]:
    """The charts that a result has the figures for, by name."""
    drawers: dict[str, Callable[[], Chart]] = {}
    if (shown := result.neighbourhoods) and shown.map:
        drawers["map"] = partial(row_map, shown.map)
    if shown and shown.given_and_expected:
        drawers["expected"] = partial(given_and_expected, shown.given_and_expected)
    if result.scores:
        drawers["scores"] = partial(scores, result.scores.score_histogram, result.scores.threshold)
    if result.separability:
        drawers["separability"] = partial(cut_edges, result.separability, None)
    if (found := result.rates) and found.noise_rate.known:
        by_class, overall = found.by == result.record.label, found.noise_rate
        own_limit = None if found.segments else limit
        each = by_class or own_limit is None
        drawers["classes"] = partial(rates, found.classes, own_limit, overall, bound, each=each)
        if found.segments:
            drawers["segments"] = partial(rates, found.segments, limit, overall, bound)
        if found.confusions:
            drawers["confusions"] = partial(pairs, found.confusions, CONFUSIONS)
    return {name: draw() for name, draw in drawers.items() if only in (None, name)}


@chart
def row_map(rows: Sequence[sections.MappedRow]) -> Axes:
    """Rows in two dimensions, coloured by given label, with suspects ringed."""
    axes, places = new_axes(4.6, 7.6), np.array([(row.x, row.y) for row in rows])
    labels = [row.label for row in rows]
    names, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    coloured = np.sort(np.argsort(-counts, kind="stable")[:18])
    palette = matplotlib.colormaps["tab20"](np.r_[0:14:2, 16:20:2, 1:14:2, 17:20:2])

    def draw(
        chosen: Any, title: str, size: float = 16 if len(rows) < 800 else 8, **style: Any
    ) -> None:
        # The space keeps a title that starts with _ in the legend.
        axes.scatter(*places[chosen].T, s=size, label=f" {title}", rasterized=True, **style)  # type: ignore[misc]

    titles = shortened(list(names[coloured]), 20)
    for code, title, colour in zip(coloured, titles, palette, strict=False):
        draw(codes == code, title, color=colour, lw=0)
    if n_others := len(names) - len(coloured):
        draw(~np.isin(codes, coloured), f"{n_others:,} other classes", color=PALE, lw=0, zorder=0)
    draw([row.suspect for row in rows], "Suspect", 46, facecolors="none", edgecolors=INK, lw=0.7)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, markerscale=1.4)
    axes.set_axis_off()
    return axes


@chart
def given_and_expected(rows: Sequence[sections.MappedRow]) -> Axes:
    """The scale of labels turns logarithmic if some lie far beyond every expected value."""
    axes, (expected, given) = new_axes(4), np.array([(row.x, row.y) for row in rows]).T
    colours = [ALARM if row.suspect else CALM for row in rows]
    axes.scatter(expected, given, s=9, linewidths=0, c=colours, rasterized=True)
    line = np.linspace(expected.min(), expected.max(), 100)
    axes.plot(line, line, color=INK, linewidth=0.8)
    if np.abs(given).max() > 5 * np.abs(expected).max() > 0:
        axes.set_yscale("symlog", linthresh=np.abs(expected).max() / 20)
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.set(xlabel="Expected value", ylabel="Given label")
    return axes
