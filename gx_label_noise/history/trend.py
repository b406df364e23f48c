"""The page that shows a history: the rate over time, overall and by class and segment."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.history.alarms import Segment
from gx_label_noise.history.period import Period, segment_lines
from gx_label_noise.history.runs import days_without, stretches
from gx_label_noise.report import charts, words
from gx_label_noise.report.page import environment
from gx_label_noise.results.result import AuditResult, Check, Json, worst_first
from gx_label_noise.results.sections import PartRate
from gx_label_noise.wording import days_text, name_some, shortened, stretches_text

MOST_RUNS = 400
"""About a year of days, which is as many as a chart can part."""
_MOST_PARTS = 30
"""The worst classes or segments, as many as fit on one screen."""
_MOST_SEGMENTS = 6
"""The worst segments, each with a chart of its reviews."""
_MOST_DAYS = 40
"""The days on which such a chart shows the bounds. They change slowly."""
_WIDTHS = (10.0, 3.7)
"""In inches: each chart is drawn for a desk, and again for a phone."""
_NO_RUN = "no_run"


def _limit(run: AuditResult) -> float | None:
    return None if run.verdict is None else run.verdict.max_noise_rate


def _outcome(run: AuditResult) -> str:
    return "unchecked" if run.verdict is None else run.verdict.outcome


def _drawn(draw: Callable[..., Any], *arguments: Any) -> list[str]:
    return [draw(*arguments, width).uri for width in _WIDTHS]


def _with_missing_days(runs: Sequence[AuditResult]) -> list[AuditResult]:
    """With a run that gave no result for each stretch of days that has none."""
    missing = []
    for first, last in days_without(runs, runs[0].record.day, runs[-1].record.day):
        why = LabelAuditError(f"There was no run {days_text(first, last)}.", _NO_RUN)
        missing.append(Check.not_run("", None, why).dated(first).result)
    return sorted([*runs, *missing], key=lambda run: run.record.day)


def _state(run: AuditResult) -> str:
    """In a reader's words."""
    codes = [] if run.verdict is None else [reason.code for reason in run.verdict.reasons]
    if _NO_RUN in codes or "unfinished" in codes:
        return "No run" if _NO_RUN in codes else "Not finished"
    return words.STATES["unchecked" if run.verdict is None else run.verdict.state]


def _deciding(runs: Sequence[AuditResult]) -> list[Check]:
    """A day's few reviews seldom decide anything alone, so an undecided spot check gives way to a check."""
    checked = {run.record.day for run in runs if not run.spot_check}
    checks = [Check(run) for run in runs if run.verdict is not None]
    waiting = (c for c in checks if c.result.spot_check and c.verdict.state == "undecided")
    left_out = {id(check) for check in waiting if check.result.record.day in checked}
    return [check for check in checks if id(check) not in left_out]


def _troubles(checks: Sequence[Check]) -> list[Json]:
    """The runs that did not pass, by what went wrong and for whom, worst first. Each has its latest run."""
    alike = defaultdict[tuple[str, tuple[str, ...]], list[AuditResult]](list)
    for check in worst_first([check for check in checks if not check.verdict.passed]):
        alike[_state(check.result), check.verdict.failing].append(check.result)
    troubles = []
    for (state, failing), runs in alike.items():
        days = stretches_text(stretches(run.record.day for run in runs))
        title = f"{state}{f' for {name_some(failing)}' * bool(failing)} {days}"
        troubles.append({"title": title, "runs": runs, "is_missing": state == "No run"})
    return troubles


def _grids(runs: Sequence[AuditResult]) -> Iterator[Json]:
    """For classes and for segments: a chart of each one's rate in each run, worst first."""
    found: dict[str, dict[str, list[PartRate | None]]] = defaultdict(dict)
    for place, run in enumerate(runs):
        if (rates := run.rates) and rates.noise_rate.known:
            for title, parts in (str(rates.by), rates.segments), ("class", rates.classes):
                for part in parts:
                    found[title].setdefault(part.name, [None] * len(runs))[place] = part

    def worst(item: tuple[str, list[PartRate | None]]) -> tuple[float, float]:
        return max((rate.low, rate.estimate) for rate in item[1] if rate)

    for title, by_name in found.items():
        ranked = sorted(by_name.items(), key=worst, reverse=True)
        images = _drawn(_by_part, ranked[:_MOST_PARTS], runs)
        yield {"title": title, "images": images, "n_left_out": len(ranked[_MOST_PARTS:])}


def _name_places(axes: Axes, names: Sequence[str], width: float) -> None:
    """Places are spaced evenly, so that a backfill is as readable as a month. An inch has room for 1.4 names."""
    places = range(0, len(names), 1 + (len(names) - 1) // round(1.4 * width))
    shown = [names[at] for at in places]
    axes.set_xticks(places, shown, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.6, len(names) - 0.4)


def _name_runs(axes: Axes, runs: Sequence[AuditResult], width: float) -> None:
    data_names = shortened([run.record.data_name or "" for run in runs], 20)
    has_names = len(set(data_names) - {""}) > 1 and width == _WIDTHS[0]
    named = zip(runs, data_names, strict=True)
    _name_places(axes, [run.record.day + f"\n{name}" * has_names for run, name in named], width)


def _evidence(period: Period) -> Iterator[Json]:
    """For the worst segments, or else for all rows: a chart of the reviews that the outcome rests on."""
    days = sorted({draw.day for draw in period.draws})
    marked = sorted({*days[:: 1 + len(days) // _MOST_DAYS], *days[-1:]})
    course = {days.index(day): period.as_of(day) for day in marked}
    final = course[len(days) - 1] if days else {}
    names = sorted(
        final.keys() - {None}, key=lambda name: (-final[name]["low"], -final[name]["high"], name)
    )
    for name in names[:_MOST_SEGMENTS] or final:
        title = "All rows" if name is None else name or "(missing)"
        yield {"title": title, "images": _drawn(_reviews, period, name, days, course)}


@charts.chart
def _reviews(
    period: Period, segment: Segment, days: list[str], course: dict[int, Any], width: float
) -> Axes:
    axes, limit = charts.new_axes(2.9, width), period.verdict.max_noise_rate
    known = {place: figures[segment] for place, figures in course.items() if segment in figures}
    lows, highs = ([each[end] for each in known.values()] for end in ("low", "high"))
    tone = charts.TONES[known[max(known)]["outcome"]]
    axes.fill_between(list(known), lows, highs, color=tone, alpha=0.2, lw=0, label="bounds so far")
    axes.vlines(max(known), lows[-1], highs[-1], color=tone, lw=3)
    own = [d for d in period.draws if segment in (None, d.segment) and d.reviews.reviewed]
    shares = [draw.reviews.wrong / draw.reviews.reviewed for draw in own]
    places = [days.index(draw.day) for draw in own]
    axes.scatter(places, shares, 14, charts.INK, clip_on=False, label="a batch's reviews")
    _mark_limits(axes, [limit] * len(days))
    top = min(1.02, 1.1 * max(*shares, 2 * highs[-1], 3 * (limit or 0)))
    axes.set(ylabel="Wrong labels", ylim=(0, top))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _name_places(axes, days, width)
    return axes


def _mark_limits(axes: Axes, limits: Sequence[float | None]) -> None:
    if any(limit is not None for limit in limits):
        places, heights = np.arange(len(limits)), np.array(limits, float)
        axes.hlines(heights, places - 0.5, places + 0.5, charts.INK, "--", label="limit", lw=1)
        axes.legend(
            frameon=False,
            ncols=3,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            borderpad=0,
            columnspacing=0.8,
            handlelength=1.2,
            fontsize=8,
        )


@charts.chart
def _over_time(runs: Sequence[AuditResult], width: float) -> Axes:
    axes, places = charts.new_axes(3.6, width), np.arange(len(runs))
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
        at, edges = places[is_gated], tones[is_gated].tolist()
        axes.scatter(at, ceilings, marker="D", color="none", edgecolors=edges, label="ceiling")
    _mark_limits(axes, list(map(_limit, runs)))
    axes.set(ylabel="Wrong labels, with 90% interval", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _name_runs(axes, runs, width)
    return axes


@charts.chart
def _agreement(runs: Sequence[AuditResult], width: float) -> Axes:
    axes, places = charts.new_axes(3.2, width), np.arange(len(runs))
    alphas = np.array([run.votes and run.votes.agreement for run in runs], float)
    axes.plot(places, alphas, color=charts.PALE, zorder=1)
    axes.scatter(places, alphas, color=[charts.TONES[_outcome(run)] for run in runs], zorder=3)
    _mark_limits(axes, [None if run.verdict is None else run.verdict.min_agreement for run in runs])
    axes.set(ylabel="Agreement (Krippendorff's alpha)", ylim=(min(0, np.nanmin(alphas)), 1.03))
    _name_runs(axes, runs, width)
    return axes


@charts.chart
def _by_part(
    parts: list[tuple[str, list[PartRate | None]]], runs: Sequence[AuditResult], width: float
) -> Axes:
    axes = charts.new_axes(1.5 + 0.3 * len(parts), width)
    rates = np.array([[rate and rate.estimate for rate in row] for _, row in parts], float)
    top = max(np.nanmax(rates), 3 * max(_limit(run) or 0.05 for run in runs))
    edges = np.arange(len(runs) + 1) - 0.5, np.arange(len(rates) + 1) - 0.5
    cells = axes.pcolormesh(*edges, rates, cmap="Reds", vmin=0, vmax=top, edgecolors="white")
    axes.figure.colorbar(cells, format=PercentFormatter(1), pad=0.01)
    for (row, place), estimate in np.ndenumerate(rates):
        limit = _limit(runs[place])
        if limit is not None and estimate > limit:
            mark = f"{estimate:.0%}" if len(runs) <= 2.5 * width - 4 else "\u2022"
            ink = "white" if estimate > top / 2 else charts.INK
            axes.text(place, row, mark, ha="center", va="center", color=ink)
    axes.set_yticks(range(len(rates)), shortened([name for name, _ in parts], round(2.4 * width)))
    axes.invert_yaxis()
    _name_runs(axes, runs, width)
    return axes


def render(
    runs: Sequence[AuditResult], period: Period | None = None, segment: str | None = None
) -> str:
    """`runs` are oldest first. Each label column gets a section, below any statement on the period."""
    sections = []
    # A run that broke before it knew its column, as on a bad suite, counts for every column.
    for label in dict.fromkeys(run.record.label for run in runs if run.record.label) or [""]:
        own = [run for run in runs if run.record.label in (label, "")]
        shown = _with_missing_days(own[-MOST_RUNS:])
        checks = _deciding(shown)
        latest = [check for check in checks if check.result.record.day == shown[-1].record.day]
        drawn = [check.result for check in checks] or shown
        if segment is not None:  # only its spot checks have rates
            drawn = [run for run in shown if run.rate]
        section = {
            "label": label,
            "runs": shown,
            "n_runs": len(own),
            "latest": worst_first(latest)[0].result if latest else shown[-1],
            "troubles": _troubles(checks),
            "images": drawn and _drawn(_over_time, drawn),
            "agreement": any(run.votes for run in drawn) and _drawn(_agreement, drawn),
            "grids": list(_grids([run for run in drawn if not run.spot_check])),
        }
        sections.append(section)
    helpers = {"segment_lines": segment_lines, "outcome_of": _outcome, "state_of": _state}
    about = {"period": period, "segment": segment, "most_runs": MOST_RUNS}
    evidence = [] if period is None else list(_evidence(period))
    page = environment.get_template("trend.html")
    return page.render(helpers, **about, sections=sections, evidence=evidence)
