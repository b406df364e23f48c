"""From a trusted table to a suite with limits, and what added noise those limits would catch."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd

from gx_label_noise.api.audit import Audit
from gx_label_noise.api.opening import open_table
from gx_label_noise.detectors import corrupt_labels, separability
from gx_label_noise.engine.examination import Examination
from gx_label_noise.engine.graphs import sample_points
from gx_label_noise.errors import require_parameters
from gx_label_noise.expectations.noise_rate import ExpectColumnLabelNoiseRateToBeBetween
from gx_label_noise.expectations.separable import ExpectColumnLabelsToBeSeparable
from gx_label_noise.options import Options, as_names, declared
from gx_label_noise.progress import tracked

_ADDED_NOISE = (0.02, 0.05, 0.1, 0.2)
_SPLITS = 12
_DEVIATIONS = 3.0
_LEAST_MARGIN = 0.01
_RATE_MARGIN = 0.03
_OPTIONS = [option.name for option, _ in declared(Options, "table")]


def _rounded_up(share: float) -> float:
    return min(1.0, math.ceil(share * 200) / 200)


class Suggestion:
    """Limits that tables like the trusted one should keep.

    Attributes:
        suite: The GX suite. Its cut edge limit holds for batches of about the trusted table's size.
        cut_edge_weight, noise_rate: What the trusted table shows.
        max_cut_edge_weight, max_noise_rate: The limits.
    """

    def __init__(self, examination: Examination, name: str, options: dict[str, Any]) -> None:
        audit = Audit(examination)
        audit.verdict().require_checked()
        self._examination = examination
        self.cut_edge_weight, self.noise_rate = audit.separability.cut_edge_weight, audit.noise_rate
        margin = max(_DEVIATIONS * self._spread_between_tables(), _LEAST_MARGIN)
        self.max_cut_edge_weight = _rounded_up(self.cut_edge_weight + margin)
        self.max_noise_rate = _rounded_up(self.noise_rate.high + _RATE_MARGIN)
        shared = {"column": str(examination.table.layout.label), **options}
        separable = {**shared, "max_cut_edge_weight": self.max_cut_edge_weight}
        rate = {**shared, "max_value": self.max_noise_rate}
        checks = [
            ExpectColumnLabelsToBeSeparable(**separable),
            ExpectColumnLabelNoiseRateToBeBetween(**rate),
        ]
        self.suite = gx.ExpectationSuite(name, checks)

    def _spread_between_tables(self) -> float:
        """The standard deviation of J/(I+J)'s difference between two tables of this size.

        Two halves of one table differ by sqrt(2) times that.
        """
        table = self._examination.table
        points, generator = (
            sample_points(self._examination.work),
            np.random.default_rng(table.random_state),
        )
        splits = _SPLITS if len(points.codes) <= 5000 else _SPLITS // 2
        gaps = []
        for _ in tracked(range(splits), "Splitting the table"):
            order = np.lexsort((generator.random(len(points.codes)), points.codes))
            halves = (order[start::2] for start in (0, 1))
            first, second = (
                separability(points.matrix[h], points.codes[h], n_jobs=table.n_jobs) for h in halves
            )
            gaps.append(first.cut_edge_weight - second.cut_edge_weight)
        return float(np.sqrt(np.mean(np.square(gaps)) / 2))

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """By share of labels flipped at random: the mean figures, the trials run, and those caught."""
        table = self._examination.table
        rows = table.encoded.sample.rows.iloc[table.training]
        layout, trials = table.layout, []
        roles = {c.name: c.role for c in table.columns if c.role == "identifier"}
        leaks = list(self._examination.rated.model.schema.left_out)
        options = replace(
            self._examination.options,
            feature_columns=layout.candidates,
            exclude_columns=leaks,
            roles={**roles, **layout.roles},
        )
        cases = [
            (share, seed) for share in _ADDED_NOISE for seed in range(3 if len(rows) <= 3000 else 1)
        ]
        for share, seed in tracked(cases, "Planting wrong labels"):
            noisy = rows.copy()
            noisy[layout.label] = corrupt_labels(
                rows[layout.label], share, random_state=options.random_state + seed
            )
            audit = Audit(open_table(noisy, options))
            verdict = audit.verdict(
                self.max_noise_rate, max_cut_edge_weight=self.max_cut_edge_weight
            )
            weight, rate = audit.separability.cut_edge_weight, audit.noise_rate.estimate
            trials.append((share, weight, rate, 1, not verdict.passed))
        found = pd.DataFrame(
            trials, columns=["added_noise", "cut_edge_weight", "noise_rate", "trials", "caught"]
        )
        return found.groupby("added_noise").agg(
            {"cut_edge_weight": "mean", "noise_rate": "mean", "trials": "sum", "caught": "sum"}
        )

    def __str__(self) -> str:
        lines = [
            f"Cut edge weight: {self.cut_edge_weight:.3f} in this table, limit {self.max_cut_edge_weight:g}"
            f" (for batches of about {self._examination.table.sample.n_rows:,} rows).",
            f"Noise rate: {self.noise_rate.estimate:.1%} in this table, limit {self.max_noise_rate:.1%}.",
            "",
            "  labels flipped  cut edge weight  noise rate  caught",
            *(
                f"  {r.Index:>14.0%}  {r.cut_edge_weight:>15.3f}  {r.noise_rate:>10.1%}  {r.caught} of {r.trials}"
                for r in self.sensitivity.itertuples()
            ),
            *(f"Note: {finding.message}" for finding in self._examination.scored.findings),
        ]
        return "\n".join(lines)


def suggest_suite(
    frame: pd.DataFrame, label: Hashable, *, name: str = "label_quality", **options: Any
) -> Suggestion:
    """Suggest limits from a table whose labels are trusted.

    `options` are those of `audit_labels` that every expectation takes; they go into the suite.
    """
    require_parameters("suggest_suite", options, _OPTIONS)
    examination = open_table(frame, Options(label, **options))
    saved = {
        k: list(as_names(v)) if k.endswith("_columns") else v
        for k, v in options.items()
        if v is not None
    }
    saved.pop("n_jobs", None)  # belongs to a machine, not to a suite
    return Suggestion(examination, name, saved)
