"""The page that shows a history: the rate over time, overall and by class and segment."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from gx_label_noise.history.period import Period, segment_lines
from gx_label_noise.report import charts
from gx_label_noise.report.page import environment
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.sections import PartRate
from gx_label_noise.wording import shortened

MOST_RUNS = 400
"""About a year of days, which is as many as a chart can part."""
_MOST_PARTS = 30
"""The worst classes or segments, as many as fit on one screen."""
_MOST_TICKS = 14
"""More dates would overlap."""


def _limit(run: AuditResult) -> float | None:
    return None if run.verdict is None else run.verdict.max_noise_rate


def _outcome(run: AuditResult) -> str:
    return "unchecked" if run.verdict is None else run.verdict.outcome


def _grids(runs: Sequence[AuditResult]) -> list[dict[str, Any]]:
    """For classes and for segments: a chart of each one's rate in each run, worst first."""
    found: dict[str, dict[str, list[PartRate | None]]] = defaultdict(dict)
    for place, run in enumerate(runs):
        if run.rates and run.rates.noise_rate.known:
            by = str(run.rates.by)
            for title, parts in ((by, run.rates.segments), ("class", run.rates.classes)):
                for part in parts:
                    found[title].setdefault(part.name, [None] * len(runs))[place] = part

    def worst(item: tuple[str, list[PartRate | None]]) -> tuple[float, float]:
        return max((rate.low, rate.estimate) for rate in item[1] if rate)

    ranked = {by: sorted(parts.items(), key=worst, reverse=True) for by, parts in found.items()}
    return [
        {
            "title": title,
            "image": _by_part(parts[:_MOST_PARTS], runs).uri,
            "n_left_out": len(parts[_MOST_PARTS:]),
        }
        for title, parts in ranked.items()
    ]


def _name_runs(axes: Axes, runs: Sequence[AuditResult]) -> None:
    """Runs are spaced evenly, so that a backfill is as readable as a month."""
    places = range(0, len(runs), 1 + (len(runs) - 1) // _MOST_TICKS)
    records = [runs[place].record for place in places]
    has_names = len({run.record.data_name for run in runs}) > 1
    data_names = shortened([record.data_name or "" for record in records], 20)
    names = [r.day + f"\n{name}" * has_names for r, name in zip(records, data_names, strict=True)]
    axes.set_xticks(places, names, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.6, len(runs) - 0.4)


def _mark_limits(axes: Axes, limits: Sequence[float | None]) -> None:
    if any(limit is not None for limit in limits):
        places, heights = np.arange(len(limits)), np.array(limits, float)
        axes.hlines(heights, places - 0.5, places + 0.5, charts.INK, "--", label="limit", lw=1)
        axes.legend(frameon=False)


@charts.chart
def _over_time(runs: Sequence[AuditResult]) -> Axes:
    axes, places = charts.new_axes(3.6, 10), np.arange(len(runs))
    figures = [[getattr(run.rate, n, None) for n in ("estimate", "low", "high")] for run in runs]
    estimate, low, high = np.array(figures, float).T
    tones = np.array([charts.TONES[_outcome(run)] for run in runs])
    axes.plot(places, estimate, color=charts.PALE, zorder=1)
    axes.vlines(places, low, high, color=tones, linewidth=1.4)
    axes.scatter(places, estimate, color=tones, zorder=3)
    unrated = places[np.isnan(estimate)]
    axes.scatter(unrated, 0 * unrated, marker="x", color=tones[unrated], clip_on=False, zorder=3)
    is_gated = [run.verdict is not None and run.verdict.bound == "ceiling" for run in runs]
    if any(is_gated):
        ceilings = np.array([run.rate and run.rate.ceiling for run in runs], float)[is_gated]
        axes.scatter(
            places[is_gated],
            ceilings,
            marker="D",
            color="none",
            edgecolors=tones[is_gated].tolist(),
            label="ceiling",
        )
    _mark_limits(axes, list(map(_limit, runs)))
    axes.set(ylabel="Wrong labels, with 90% interval", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _name_runs(axes, runs)
    return axes


@charts.chart
def _agreement(runs: Sequence[AuditResult]) -> Axes:
    axes, places = charts.new_axes(3.2, 10), np.arange(len(runs))
    alphas = np.array([run.votes and run.votes.agreement for run in runs], float)
    axes.plot(places, alphas, color=charts.PALE, zorder=1)
    axes.scatter(places, alphas, color=[charts.TONES[_outcome(run)] for run in runs], zorder=3)
    _mark_limits(axes, [None if run.verdict is None else run.verdict.min_agreement for run in runs])
    axes.set(ylabel="Agreement (Krippendorff's alpha)", ylim=(min(0, np.nanmin(alphas)), 1.03))
    _name_runs(axes, runs)
    return axes


@charts.chart
def _by_part(parts: list[tuple[str, list[PartRate | None]]], runs: Sequence[AuditResult]) -> Axes:
    axes = charts.new_axes(1.5 + 0.3 * len(parts), 10)
    rates = np.array([[rate and rate.estimate for rate in row] for _, row in parts], float)
    top = max(np.nanmax(rates), 3 * max(_limit(run) or 0.05 for run in runs))
    edges = np.arange(len(runs) + 1) - 0.5, np.arange(len(rates) + 1) - 0.5
    cells = axes.pcolormesh(*edges, rates, cmap="Reds", vmin=0, vmax=top, edgecolors="white")
    axes.figure.colorbar(cells, format=PercentFormatter(1), pad=0.01)
    for (row, place), estimate in np.ndenumerate(rates):
        limit = _limit(runs[place])
        if limit is not None and estimate > limit:
            mark = f"{estimate:.0%}" if len(runs) <= 25 else "\u2022"
            ink = "white" if estimate > top / 2 else charts.INK
            axes.text(place, row, mark, ha="center", va="center", color=ink)
    axes.set_yticks(range(len(rates)), shortened([name for name, _ in parts]))
    axes.invert_yaxis()
    _name_runs(axes, runs)
    return axes


def render(runs: Sequence[AuditResult], period: Period | None = None) -> str:
    """`runs` are oldest first. Each label column gets a section, below any statement on the period."""
    sections = []
    # A run that broke before it knew its column, as on a bad suite, counts for every column.
    for label in dict.fromkeys(run.record.label for run in runs if run.record.label) or [""]:
        own = [run for run in runs if run.record.label in (label, "")]
        shown = own[-MOST_RUNS:]
        # A day's few reviews say little alone, and the statement adds them up.
        drawn = [run for run in shown if not run.spot_check] or shown
        sections.append(
            {
                "label": label,
                "runs": shown,
                "n_runs": len(own),
                "image": _over_time(drawn).uri,
                "agreement": any(run.votes for run in drawn) and _agreement(drawn).uri,
                "grids": _grids(drawn),
            }
        )
    return environment.get_template("trend.html").render(
        sections=sections, period=period, segment_lines=segment_lines, outcome_of=_outcome
    )
