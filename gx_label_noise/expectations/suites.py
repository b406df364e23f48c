"""Suites as files: suggesting one from a trusted table, and running one with no GX project."""

import json
import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property, partial
from io import StringIO
from itertools import product
from typing import Any
from uuid import uuid4

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from gx_label_noise.audit.audit import Audit, open_audit
from gx_label_noise.audit.graphs import has_a_graph, weight_of_batches, weight_with_errors
from gx_label_noise.data.places import read_bytes
from gx_label_noise.data.source import FrameSource, Source
from gx_label_noise.declaring import as_names, declared
from gx_label_noise.errors import LabelAuditError, require_parameters, require_whole
from gx_label_noise.expectations.base import LabelExpectation
from gx_label_noise.expectations.compat import SUMMARY, LabelBatch, is_parameter
from gx_label_noise.expectations.of_features import (
    ExpectColumnLabelNoiseRateToBeBetween,
    ExpectColumnLabelsToBeSeparable,
)
from gx_label_noise.findings import Finding, noisy_reference_findings
from gx_label_noise.options import Options
from gx_label_noise.results.result import AuditResult, Check, Json
from gx_label_noise.wording import count_of

_ADDED_NOISE = (0.02, 0.05, 0.1, 0.2)
"""The shares of labels that are made wrong, to show what the limits would catch."""
_TRIALS = 3
"""Draws of wrong labels at each share."""
_AUDITED_BATCHES = 4
"""Small batches that are audited to see how high their rate reads. Each costs a fit."""
_DEVIATIONS = 3.0
"""The limit on J/(I+J) lies this many standard deviations up, so that good tables seldom fail."""
_LEAST_WEIGHT_MARGIN = 0.01
"""It lies at least this far up, since a table with no cut edge shows no spread."""
_RATE_MARGIN = 0.03
"""The limit on the noise rate lies this far above the interval, for the next table's own error."""
_OPTIONS = [option.name for option, _ in declared(Options, "table")]


def _rounded_up(share: float) -> float:
    return min(1.0, math.ceil(share * 200) / 200)


class Suggestion:
    """Limits that tables like the trusted one should keep.

    Attributes:
        suite: The GX suite. Its limits hold for batches of about `batch_size` rows.
        batch_size: The trusted table's size, unless another was asked for.
        cut_edge_weight, noise_rate: What the trusted table shows.
        max_cut_edge_weight, max_noise_rate: The limits. Only classes have a cut edge weight; for
            numbers and tags, both the weight and its limit are None.
    """

    def __init__(
        self, audit: Audit, name: str, batch_size: int | None, options: dict[str, Any]
    ) -> None:
        sample = audit.sample
        audit.verdict(bound="estimate").require_checked()
        self._audit, self.noise_rate = audit, audit.noise_rate
        self.batch_size = batch_size or sample.census.n_rows
        shared = {"column": str(sample.layout.label), **options}
        checks: list[Any] = []

        self.cut_edge_weight: float | None = None
        self.max_cut_edge_weight: float | None = None
        if has_a_graph(sample, audit.options):
            self.cut_edge_weight = audit.separability.cut_edge_weight
            weight, spread = weight_of_batches(sample, self.cut_edge_weight, self.batch_size)
            margin = max(_DEVIATIONS * spread, _LEAST_WEIGHT_MARGIN)
            self.max_cut_edge_weight = _rounded_up(weight + margin)
            separable = {**shared, "max_cut_edge_weight": self.max_cut_edge_weight}
            checks.append(ExpectColumnLabelsToBeSeparable(**separable))

        rate = audit.rated.likeliest.high
        if self.batch_size < len(sample.training) / 2:
            rate = max(rate, self._rate_of_batches())
        self.max_noise_rate = _rounded_up(rate + _RATE_MARGIN)
        noise = {**shared, "max_value": self.max_noise_rate, "bound": "estimate"}
        checks.append(ExpectColumnLabelNoiseRateToBeBetween(**noise))
        self.suite = gx.ExpectationSuite(name, checks)

    def _rate_of_batches(self) -> float:
        """How high the estimate of a small batch may be: the mean high end of a few audits."""
        sample, options = self._audit.sample, self._audit.options
        rows, layout = sample.training.rows, sample.layout
        unused = [c.name for c in self._audit.rated.columns if c.reason and c.name in rows]
        options = replace(options, feature_columns=layout.candidates, exclude_columns=unused)
        highs = []
        for seed in range(_AUDITED_BATCHES if self.batch_size <= 1000 else 1):
            batch = rows.sample(self.batch_size, random_state=sample.options.random_state + seed)
            try:
                audit = open_audit(batch, options)
                audit.verdict(bound="estimate").require_checked()
            except LabelAuditError as error:
                raise LabelAuditError(
                    f"A batch of {self.batch_size:,} rows cannot be checked by itself: {error} "
                    "Judge such batches by a saved reference.",
                    error.code,
                ) from error
            highs.append(audit.rated.likeliest.high)
        return float(np.mean(highs))

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """By share of labels made wrong at random: the mean figures, the trials run, and those caught.

        The model and the graph are not fitted again, so a real audit's estimate varies more.
        """
        sample, options = self._audit.sample, self._audit.options
        fit, trials = sample.fit_without(self._audit.rated.model.left_out), []
        for share, trial in product(_ADDED_NOISE, range(_TRIALS)):
            seed, figures = options.random_state + trial, {"added_noise": share}
            rate = fit.rate_with_errors(share, seed)
            caught = rate > self.max_noise_rate
            if self.max_cut_edge_weight is not None:
                figures["cut_edge_weight"] = weight_with_errors(sample, options.graph, share, seed)
                caught |= figures["cut_edge_weight"] > self.max_cut_edge_weight
            trials.append({**figures, "noise_rate": rate, "trials": 1, "caught": caught})

        by_share = pd.DataFrame(trials).groupby("added_noise")
        return by_share.mean().assign(**by_share[["trials", "caught"]].sum())

    def __str__(self) -> str:
        findings = self._audit.scored.findings + noisy_reference_findings(self.noise_rate.low)
        lines = [
            f"Noise rate: {self.noise_rate.estimate:.1%} in this table, limit {self.max_noise_rate:.1%}."
        ]
        figures = self.sensitivity
        columns = {"labels made wrong": figures.index.map("{:.0%}".format)}
        if self.cut_edge_weight is not None:
            lines.insert(
                0,
                f"Cut edge weight: {self.cut_edge_weight:.3f} in this table, limit {self.max_cut_edge_weight:g}"
                f" (for batches of about {self.batch_size:,} rows).",
            )
            columns["cut edge weight"] = figures["cut_edge_weight"].map("{:.3f}".format)
        columns["noise rate"] = figures["noise_rate"].map("{:.1%}".format)
        columns["caught"] = [f"{row.caught} of {row.trials}" for row in figures.itertuples()]
        cells = [list(columns), *zip(*columns.values(), strict=True)]
        table = (
            "".join(map(str.rjust, line, (len(name) + 2 for name in columns))) for line in cells
        )
        return "\n".join(
            [*lines, "", *table, *(f"Note: {finding.message}" for finding in findings)]
        )


def suggest_suite(
    frame: Any,
    label: Hashable,
    *,
    name: str = "label_quality",
    batch_size: int | None = None,
    **options: Any,
) -> Suggestion:
    """Suggest limits from a table whose labels are trusted.

    Args:
        frame, label: Any table that `audit_labels` takes, and its column of labels.
        name, batch_size: The suite's name, and the rows that it will check at a time.
        options: Those of `audit_labels` that every expectation takes. They go into the suite.

    Returns:
        The limits, with their `suite`.

    >>> from sklearn.datasets import load_iris
    >>> suggest_suite(load_iris(as_frame=True).frame, "target").suite.name
    'label_quality'
    """
    require_parameters("suggest_suite", options, _OPTIONS)
    if batch_size is not None:
        require_whole("batch_size", batch_size, 20)
    audit = open_audit(frame, Options(label, **options))
    saved = {
        k: list(as_names(v)) if k.endswith(("_columns", "_values")) else v
        for k, v in options.items()
        if v is not None
    }
    saved.pop("n_jobs", None)  # belongs to a machine, not to a suite
    return Suggestion(audit, name, batch_size, saved)


Reader = Callable[[str, Json], Source]
"""Reads the table for a label column and an expectation's fields."""
_READ_BY = [option.name for option, _ in declared(Options, "table", "by", "probability_columns")]


def run_suite(path: str, read: Reader, overrides: Json) -> list[Check]:
    """`overrides` are options of the audit. The first check is the one whose audit a report draws."""
    expectations, n_others = _label_expectations(path)
    batches: dict[str, LabelBatch] = {}
    checks = []
    for expectation in expectations:
        given = expectation.given_in(expectation.configuration)
        key = repr([given.get(name) for name in ("column", "row_condition", *_READ_BY)])
        rows = partial(_rows_for, expectation, read)
        batch = batches.setdefault(key, LabelBatch(rows, overrides=overrides))
        demand = expectation.demand(given)
        try:
            result, checked = expectation.filled_in(batch.context).check(batch, SUMMARY)
            audit = checked.audit if checked.result.scores else None
            checks.append(Check(AuditResult.from_dict(result["details"]), demand, audit))
        except LabelAuditError as error:
            label = str(given["column"])
            checks.append(Check.not_run(label, overrides["data_name"], error, demand))
    leading = min(checks, key=lambda c: (c.audit is None, c.audit and c.verdict.passed))
    message = f"Not run: {count_of(n_others, 'expectation')} that GX itself provides."
    noted = leading.result.noting([Finding("not_run", message)] * bool(n_others))
    return [leading._replace(result=noted), *(check for check in checks if check is not leading)]


def _label_expectations(path: str) -> tuple[list[Any], int]:
    """Those of a saved suite, and the number of its others. One that cannot be loaded is never dropped."""
    try:
        saved = json.loads(read_bytes(path))
        parameters = saved.get("suite_parameters") or {}
        loaded = [_loaded(each, parameters) for each in saved["expectations"]]
    except Exception as error:  # of a dozen kinds, from GX and from JSON that is no suite
        raise LabelAuditError(f"{path} cannot be loaded as a GX suite: {error}") from error
    if not (ours := [each for each in loaded if isinstance(each, LabelExpectation)]):
        raise LabelAuditError(
            f"The suite {path} holds no label expectation.", "dropped_expectations"
        )
    return ours, len(loaded) - len(ours)


def _loaded(saved: Json, parameters: Json) -> Any:
    configuration = ExpectationConfiguration(
        type=saved["type"], kwargs=dict(saved["kwargs"]), id=saved.get("id") or str(uuid4())
    )
    if any(map(is_parameter, saved["kwargs"].values())):
        if not isinstance(configuration.to_domain_obj(), LabelExpectation):
            return None
        configuration.process_suite_parameters(parameters)
    return configuration.to_domain_obj()


def _rows_for(expectation: Any, read: Reader) -> Source:
    given = dict(expectation)
    source = read(str(given["column"]), given)
    if not given["row_condition"]:
        return source
    if not isinstance(source, FrameSource):
        raise LabelAuditError("A row condition needs a table that fits in memory. Filter it first.")
    engine = PandasExecutionEngine(batch_data_dict={"file": _as_gx_reads(source)})
    domain = expectation.configuration.get_domain_kwargs()
    try:
        rows = engine.get_domain_records({**domain, "batch_id": "file"})
    except Exception as error:
        raise LabelAuditError(f"The row condition cannot be applied: {error!r}") from error
    kept, written = source.frame.loc[rows.index], source.as_written.frame.loc[rows.index]
    chosen = FrameSource(kept, written=written, findings=source.notes, folder=source.folder)
    chosen.place = source.place
    return chosen


def _as_gx_reads(source: FrameSource) -> pd.DataFrame:
    """The columns in the types that a GX project's reader would give them, whatever their use here.

    An id, a segment and the label keep their text in `source`, and a condition on a number would then
    match no row. Parquet states its types. For other files, pandas infers them from the cells.
    """
    frame, written = source.frame, source.as_written.frame
    if source.states_types:
        return written
    is_text = [dtype.kind not in "biuf" for dtype in frame.dtypes]
    texts = written.loc[:, is_text].select_dtypes(exclude="datetime")
    if texts.empty:
        return frame
    as_csv = StringIO(texts.to_csv(index=False))
    inferred = pd.read_csv(as_csv, skip_blank_lines=False, low_memory=False)
    return frame.assign(**inferred.set_axis(texts.columns, axis=1).set_axis(frame.index))
