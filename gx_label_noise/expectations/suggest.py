"""From a trusted table to a suite with limits, and what added noise those limits would catch."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd

from gx_label_noise.api.audit import Audit
from gx_label_noise.api.opening import open_table
from gx_label_noise.detectors import corrupt_labels, separability
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.transfer import Transfer
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.engine.examination import Examination
from gx_label_noise.engine.graphs import sample_points, shared_graph
from gx_label_noise.engine.models.consensus import ConsensusModel
from gx_label_noise.errors import LabelAuditError, require_parameters, require_whole
from gx_label_noise.expectations.noise_rate import ExpectColumnLabelNoiseRateToBeBetween
from gx_label_noise.expectations.separable import ExpectColumnLabelsToBeSeparable
from gx_label_noise.options import Options, as_names, declared
from gx_label_noise.progress import tracked
from gx_label_noise.results.findings import noisy_reference_findings

_ADDED_NOISE = (0.02, 0.05, 0.1, 0.2)
_SPLITS, _TRIALS, _AUDITED_BATCHES = 12, 3, 4
_DEVIATIONS = 3.0
_LEAST_MARGIN = 0.01
_RATE_MARGIN = 0.03
_OPTIONS = [option.name for option, _ in declared(Options, "table")]


def _rounded_up(share: float) -> float:
    return min(1.0, math.ceil(share * 200) / 200)


class Suggestion:
    """Limits that tables like the trusted one should keep.

    Attributes:
        suite: The GX suite. Its limits hold for batches of about `batch_size` rows.
        batch_size: The trusted table's size, unless another was asked for.
        cut_edge_weight, noise_rate: What the trusted table shows.
        max_cut_edge_weight, max_noise_rate: The limits.
    """

    def __init__(
        self, examination: Examination, name: str, batch_size: int | None, options: dict[str, Any]
    ) -> None:
        audit = Audit(examination)
        audit.verdict().require_checked()
        self._examination = examination
        self.cut_edge_weight, self.noise_rate = audit.separability.cut_edge_weight, audit.noise_rate
        n_rows = examination.table.sample.n_rows
        self.batch_size = batch_size or n_rows
        weight, rate = self.cut_edge_weight, self.noise_rate.high
        if self.batch_size < len(sample_points(examination.work).codes) / 2:
            weight, spread = self._weight_of_batches()
            rate = max(rate, self._rate_of_batches())
        else:
            spread = self._spread_between_tables() * max(1, n_rows / self.batch_size) ** 0.5
        self.max_cut_edge_weight = _rounded_up(weight + max(_DEVIATIONS * spread, _LEAST_MARGIN))
        self.max_noise_rate = _rounded_up(rate + _RATE_MARGIN)
        shared = {"column": str(examination.table.layout.label), **options}
        separable = {**shared, "max_cut_edge_weight": self.max_cut_edge_weight}
        noise = {**shared, "max_value": self.max_noise_rate}
        checks = [
            ExpectColumnLabelsToBeSeparable(**separable),
            ExpectColumnLabelNoiseRateToBeBetween(**noise),
        ]
        self.suite = gx.ExpectationSuite(name, checks)

    def _weight_of_batches(self) -> tuple[float, float]:
        """The mean and standard deviation of J/(I+J) in random batches."""
        table, points = self._examination.table, sample_points(self._examination.work)
        generator, weights = np.random.default_rng(table.random_state), []
        for _ in tracked(
            range(4 * _SPLITS if self.batch_size <= 1000 else _SPLITS), "Drawing batches"
        ):
            rows = generator.choice(len(points.codes), self.batch_size, replace=False)
            if np.ptp(points.codes[rows]):
                found = separability(points.matrix[rows], points.codes[rows], n_jobs=table.n_jobs)
                weights.append(found.cut_edge_weight)
        return float(np.mean(weights)), float(np.std(weights, ddof=1))

    def _rate_of_batches(self) -> float:
        """How high the estimate of a small batch may be: the mean high end of a few audits."""
        table, options = self._examination.table, self._examination.options
        rows, layout = table.screened.rows, table.layout
        unused = [c.name for c in self._examination.rated.columns if c.reason and c.name in rows]
        options = replace(options, feature_columns=layout.candidates, exclude_columns=unused)
        highs = []
        for seed in range(_AUDITED_BATCHES if self.batch_size <= 1000 else 1):
            batch = rows.sample(self.batch_size, random_state=table.random_state + seed)
            try:
                audit = Audit(open_table(batch, options))
                audit.verdict().require_checked()
            except LabelAuditError as error:
                raise LabelAuditError(
                    f"A batch of {self.batch_size:,} rows cannot be checked by itself: {error} "
                    "Judge such batches by a saved reference.",
                    error.code,
                ) from error
            highs.append(audit.noise_rate.high)
        return float(np.mean(highs))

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

        def weight_of(half: Array) -> float:
            return separability(points.matrix[half], points.codes[half], n_jobs=1).cut_edge_weight

        gaps = []
        for _ in tracked(range(splits), "Splitting the table"):
            order = np.lexsort((generator.random(len(points.codes)), points.codes))
            first, second = run_all(weight_of, (order[::2], order[1::2]), table.n_jobs)
            gaps.append(first - second)
        return float(np.sqrt(np.mean(np.square(gaps)) / 2))

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """By share of labels flipped at random: the mean figures, the trials run, and those caught.

        The model and the graph are not fitted again, so a real audit's estimate varies more.
        """
        work, options, table = (
            self._examination.work,
            self._examination.options,
            self._examination.table,
        )
        model, points, screened = self._examination.rated.model, sample_points(work), table.screened
        assert isinstance(model, ConsensusModel)
        features = model.features(screened.rows, model.encoder.encode(screened.rows)[0])
        probabilities = model.detector.held_out(features, screened.codes)
        graph, own, trials = (
            shared_graph(work, points, options.graph, {}),
            np.arange(len(table.classes)),
            [],
        )
        for share, trial in product(_ADDED_NOISE, range(_TRIALS)):
            flipped = partial(corrupt_labels, rate=share, random_state=options.random_state + trial)
            weight = separability(points.matrix, flipped(points.codes), graph).cut_edge_weight
            shares = model.detector.predictor.class_shares
            rate = Transfer(
                probabilities, shares, own, flipped(screened.codes), len(own)
            ).noise_rate.estimate
            caught = weight > self.max_cut_edge_weight or rate > self.max_noise_rate
            trials.append((share, weight, rate, 1, caught))
        found = pd.DataFrame(
            trials, columns=["added_noise", "cut_edge_weight", "noise_rate", "trials", "caught"]
        )
        return found.groupby("added_noise").agg(
            {"cut_edge_weight": "mean", "noise_rate": "mean", "trials": "sum", "caught": "sum"}
        )

    def __str__(self) -> str:
        findings = self._examination.scored.findings + noisy_reference_findings(self.noise_rate.low)
        lines = [
            f"Cut edge weight: {self.cut_edge_weight:.3f} in this table, limit {self.max_cut_edge_weight:g}"
            f" (for batches of about {self.batch_size:,} rows).",
            f"Noise rate: {self.noise_rate.estimate:.1%} in this table, limit {self.max_noise_rate:.1%}.",
            "",
            "  labels flipped  cut edge weight  noise rate  caught",
            *(
                f"  {r.Index:>14.0%}  {r.cut_edge_weight:>15.3f}  {r.noise_rate:>10.1%}  {r.caught} of {r.trials}"
                for r in self.sensitivity.itertuples()
            ),
            *(f"Note: {finding.message}" for finding in findings),
        ]
        return "\n".join(lines)


def suggest_suite(
    frame: Any,
    label: Hashable,
    *,
    name: str = "label_quality",
    batch_size: int | None = None,
    **options: Any,
) -> Suggestion:
    """Suggest limits from a table whose labels are trusted.

    `options` are those of `audit_labels` that every expectation takes; they go into the suite.
    `batch_size` is the number of rows that it will check at a time; by default, this table's.
    """
    require_parameters("suggest_suite", options, _OPTIONS)
    if batch_size is not None:
        require_whole("batch_size", batch_size, 20)
    examination = open_table(frame, Options(label, **options))
    examination.table.layout.target.require_classes_for("Suggesting limits")
    saved = {
        k: list(as_names(v)) if k.endswith("_columns") else v
        for k, v in options.items()
        if v is not None
    }
    saved.pop("n_jobs", None)  # belongs to a machine, not to a suite
    return Suggestion(examination, name, batch_size, saved)
