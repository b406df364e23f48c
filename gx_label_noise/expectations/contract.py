"""From a trusted table to a data contract: a suite, the saved model that it judges by, and a trial of both."""

import json
import math
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any, cast

import great_expectations as gx
import numpy as np
import pandas as pd

from gx_label_noise.audit.audit import Audit, open_audit
from gx_label_noise.audit.graphs import has_a_graph, sample_points
from gx_label_noise.audit.reference import FittedReference
from gx_label_noise.audit.rule import spot_check_step
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.summary import result_of
from gx_label_noise.audit.trusted import Trusted
from gx_label_noise.data.keys import hash_rows
from gx_label_noise.data.output import SUITE, Output, make_folder, sealed
from gx_label_noise.data.places import beside, name_of
from gx_label_noise.data.source import FrameSource
from gx_label_noise.declaring import accepts, declared
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.cut_weight import separability
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.errors import LabelAuditError, require_whole, setting
from gx_label_noise.expectations.compat import SUMMARY, LabelBatch
from gx_label_noise.expectations.of_evidence import ExpectColumnLabelsToAgreeWithReference
from gx_label_noise.expectations.of_features import ExpectColumnLabelsToBeSeparable
from gx_label_noise.expectations.suites import MODEL_KEY
from gx_label_noise.kinds.opening import as_given
from gx_label_noise.options import Limits, Options, Path
from gx_label_noise.progress import tracked
from gx_label_noise.report.text import table_lines
from gx_label_noise.results.result import Check, Json, overall
from gx_label_noise.wording import exact_percent, name_some

_USUAL_BATCH = 500
"""The rows of a batch, unless the user says. A larger one has a narrower interval, and so passes too."""
_MOST_TRIED_ROWS = 2000
"""A larger batch would make the trials slow, and their intervals hardly narrower."""
_CLEAN_TRIALS = 6
"""Clean batches whose intervals set the limit on the noise rate."""
_RATE_MARGIN = 0.03
"""That limit lies this far above their high ends, for the next batch's own luck."""
_LOOSEST_RATE = 0.2
"""A looser limit would promise nothing. Batches are then undecided, and need a spot check."""
_ADDED_NOISE = (0.0, 0.02, 0.05, 0.1, 0.2, 1.0)
"""The shares of labels that are made wrong, to show what the contract catches."""
_TRIALS = 3
"""Batches at each share."""
_USEFUL_RATE = 0.15
"""With a looser limit than this, the contract catches only large accidents."""
_LEAST_GRAPH_ROWS = 25
"""The cut edge weight of a smaller batch is mostly chance."""
_MEASURED_ROWS = 12_000
"""At each size, the cut edge weight is measured on this many rows in all: in 3 to 30 batches."""
_DEVIATIONS = 3.5
"""Its limit lies this many standard deviations up. Its spread is skewed, and known only roughly."""
_LEAST_CUT_ROWS = 3
"""It also allows this many more odd rows, and a point, since a table with no cut edge shows no spread."""
_SCRATCH: list[Any] = []
"""The folders of unsaved models. A suite may outlive its suggestion, so they last as long as the process."""


def _rounded_up(share: float) -> float:
    return min(1.0, math.ceil(share * 200) / 200)


class Suggestion:
    """A data contract for batches like a trusted table.

    Attributes:
        model: What the trusted table taught. The suite's expectations judge by it.
        batch_size: The rows of the batches that the contract was tried on.
        cut_edge_weight, noise_rate: What the trusted table shows.
        max_noise_rate, max_cut_edge_weight: The limits. The second is for the size that was asked for, or
            else the trusted table's. Numbers and tags have no cut edge weight, and so None.
    """

    def __init__(self, audit: Audit, name: str, batch_size: int | None, fields: Json) -> None:
        sample, options = audit.sample, audit.options
        audit.verdict(bound="estimate").require_checked()
        self._audit, self._name, self.noise_rate = audit, name, audit.noise_rate
        self._fields = {"column": str(sample.layout.label), **fields}
        self.model = FittedReference(Trusted.fit(sample, options), sample.origin.place)

        # A model cannot be tried on the rows that it learnt from, so the trials get one of their own.
        rows, group = sample.training.rows, sample.layout.group
        if group is not None:
            rows = rows.iloc[np.argsort(hash_rows(rows, [group]), kind="stable")]
        self.batch_size = min(batch_size or _USUAL_BATCH, _MOST_TRIED_ROWS, len(rows) // 2)
        n_held_out = min(len(rows) // 2, _CLEAN_TRIALS * self.batch_size)
        self._held_out, self._trial_model = rows.iloc[:n_held_out], None
        with suppress(LabelAuditError):  # half of a small or weak table may teach nothing
            options = replace(options, exclude_columns=None)
            rest = Sample(self._source(rows.iloc[n_held_out:]), options)
            self._trial_model = FittedReference(Trusted.fit(rest, options))
        self.max_noise_rate = self._rate_limit()

        self._max_by_rows = _weight_limits(audit) if has_a_graph(sample, options) else {}
        self.cut_edge_weight = self.max_cut_edge_weight = None
        for separable in self._expectations("unsaved")[1:]:
            self.cut_edge_weight = audit.separability.cut_edge_weight
            self.max_cut_edge_weight = separable.limit_for(batch_size or sample.census.n_labelled)

    def _source(self, rows: pd.DataFrame) -> FrameSource:
        return FrameSource(rows.reset_index(drop=True), folder=self._audit.sample.origin.folder)

    def _batch(self, share: float, trial: int) -> LabelBatch:
        """Held-out rows, in which that share has the label of another row."""
        layout, seed = self._audit.sample.layout, self._audit.options.random_state
        generator = np.random.default_rng([seed, trial, round(1000 * share)])
        rows = self._held_out.sample(self.batch_size, random_state=generator)
        codes, donors = pd.factorize(layout.kind.keys(rows[layout.label]))[0], np.arange(len(rows))
        for row in range(round(share * len(rows)) if codes.any() else 0):
            donors[row] = generator.choice(np.flatnonzero(codes != codes[row]))
        rows[layout.label] = rows[layout.label].array[donors]
        overrides: Json = {"reference": self._trial_model, "exclude_columns": ()}
        overrides["n_jobs"] = self._audit.options.n_jobs
        return LabelBatch(lambda: self._source(rows), overrides=overrides)

    def _rate_limit(self) -> float:
        """What clean batches can prove, and never less than the usual limit."""
        any_limit: Json = {**self._fields, "reference": "unsaved", "max_value": 1.0}
        probe, highs = ExpectColumnLabelsToAgreeWithReference(**any_limit), []
        for trial in range(_TRIALS, _TRIALS + _CLEAN_TRIALS) if self._trial_model else ():
            rate = _run(probe, self._batch(0.0, trial)).result.rate
            highs.append(rate.high if rate else 1.0)
        proved = np.median(highs) + _RATE_MARGIN if highs else 1.0
        return float(np.clip(_rounded_up(proved), Limits.max_noise_rate, _LOOSEST_RATE))

    def _expectations(self, model: str) -> list[Any]:
        shared: Json = {**self._fields, "reference": model}
        agreeing: Json = shared | {"max_value": self.max_noise_rate}
        checks: list[Any] = [ExpectColumnLabelsToAgreeWithReference(**agreeing)]
        if by_rows := self._max_by_rows:
            shared |= {"max_cut_edge_weight": min(by_rows.values()), "max_by_rows": by_rows}
            checks.append(ExpectColumnLabelsToBeSeparable(**shared))
        return checks

    @cached_property
    def suite(self) -> gx.ExpectationSuite:
        """The GX suite. Until it is saved, its model is in a temporary file: to keep it, call `save`."""
        _SCRATCH.append(TemporaryDirectory(prefix="gx-label-noise-"))
        self.model.save(path := f"{_SCRATCH[-1].name}/unsaved.model")
        return gx.ExpectationSuite(self._name, self._expectations(path))

    def to_json(self, model: str) -> str:
        """The suite as a file holds it, for a model of that name in the same folder."""
        suite = gx.ExpectationSuite(self._name, self._expectations(model), meta={MODEL_KEY: model})
        return json.dumps(sealed(suite.to_json_dict()), indent=2)

    def save(self, path: Path) -> None:
        """Write the suite to this path or URL, and its model beside it with the ending .model.

        The model holds the trusted rows in encoded form, so protect it like the table.
        """
        output, model = Output(path, SUITE, [self._audit.sample.origin.place]), model_of(path)
        make_folder(beside(path, ""))
        output.require_free()
        self.model.save(model)
        output.write_text(self.to_json(name_of(model).name) + "\n")
        self.suite = gx.ExpectationSuite(self._name, self._expectations(model))

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """By the share of labels made wrong: the mean figures, the trials, and how many were caught.

        A batch is caught if it does not pass, and `failed` counts those that were not merely undecided.
        The expectations themselves are run, with a model that has not seen the batches' rows.
        """
        trials = []
        planned = product(_ADDED_NOISE, range(_TRIALS)) if self._trial_model else ()
        for share, trial in tracked(list(planned), "Trying the contract"):
            batch = self._batch(share, trial)
            checks = [_run(each, batch) for each in self._expectations("unsaved")]
            rate, edges = checks[0].result.rate, checks[-1].result.separability
            state = overall(check.verdict.state for check in checks)
            figures = edges and edges.cut_edge_weight, rate and rate.estimate
            trials.append((share, *figures, 1, state != "passed", state == "failed"))
        counts = ["trials", "caught", "failed"]
        columns = ["added_noise", "cut_edge_weight", "noise_rate", *counts]
        by_share = pd.DataFrame(trials, columns=columns, dtype=float).groupby("added_noise")
        return by_share.mean().assign(**by_share[counts].sum().astype(int))

    @property
    def is_weak(self) -> bool:
        """Whether it lets many wrong labels through, or stops clean batches too."""
        caught = self.sensitivity["caught"]
        if caught.empty or self.max_noise_rate > _USEFUL_RATE:
            return True
        return bool(caught[0.0] > _TRIALS / 2 or caught[0.2] < _TRIALS)

    def _trial_lines(self) -> list[str]:
        figures = self.sensitivity
        if figures.empty:
            return ["It could not be tried: half of the table is too little to learn from."]
        columns: Json = {"labels made wrong": figures.index.map("{:.0%}".format)}
        if figures["cut_edge_weight"].notna().any():
            columns["cut edge weight"] = figures["cut_edge_weight"].map("{:.3f}".format)
        columns["noise rate"] = figures["noise_rate"].map("{:.1%}".format)
        for title, name in {"stopped": "caught", "failed": "failed"}.items():
            columns[title] = [f"{count} of {_TRIALS}" for count in figures[name]]
        lead = f"It was tried on batches of {self.batch_size:,} rows that its model had not seen:"
        return [lead, *table_lines(list(columns), zip(*columns.values(), strict=True))]

    def __str__(self) -> str:
        limit = exact_percent(self.max_noise_rate)
        lines = [f"Noise rate: {self.noise_rate.estimate:.1%} in this table, limit {limit}."]
        if self.max_cut_edge_weight is not None:
            most = f"limit {self.max_cut_edge_weight:g}, or more in smaller batches"
            lines.append(f"Cut edge weight: {self.cut_edge_weight:.3f} in this table, {most}.")
        lines += [*self._trial_lines(), "", *(f"Note: {note}" for note in self._notes())]
        if self.is_weak:
            lead = "The features are too weak, or the rows too few, for a contract to catch much."
            step = spot_check_step(result_of(self._audit, {"rates"}).record, None)
            lines = [lead, *lines, f"Next, check each batch by hand too. {step}"]
        return "\n".join(lines)

    def _notes(self) -> Iterator[str]:
        yield from (finding.message for finding in self.model.findings)
        columns = self._audit.rated.columns
        if dates := [each.name for each in columns if each.role == "date" and not each.reason]:
            yield (
                f"It judges by the dates in {name_some(dates)}, and will not know much later ones. If they "
                f"say when a row was made, add {setting('exclude_columns', dates)}."
            )
        yield "The model holds the trusted rows in encoded form. Protect it like the table."


def model_of(suite: Path) -> str:
    return beside(suite, f"{name_of(suite).stem}.model")


def _run(expectation: Any, batch: LabelBatch) -> Check:
    try:
        return cast(Check, expectation.check(batch, SUMMARY)[1])
    except LabelAuditError as error:
        return Check.not_run(expectation.column, None, error)


def _weight_limits(audit: Audit) -> dict[str, float]:
    """The most that J/(I+J) may be, for each of several numbers of rows. It falls as rows are added."""
    points, n_jobs = sample_points(audit.sample, audit.options), audit.options.n_jobs
    generator, n_rows = np.random.default_rng(audit.options.random_state), len(points.codes)

    def weight_of(rows: Array) -> float:
        if not np.ptp(points.codes[rows]):
            return 0.0
        return separability(points.matrix[rows], points.codes[rows], n_jobs=1).cut_edge_weight

    # Smaller batches than this may have one class only, once in a thousand.
    mixed = math.ceil(math.log(1e-3, np.bincount(points.codes).max() / n_rows))
    size, means, variances = min(max(_LEAST_GRAPH_ROWS, mixed), n_rows // 2), {}, []
    while size <= n_rows / 2:
        n_batches = int(np.clip(_MEASURED_ROWS // size, 3, 30))
        batches = [generator.choice(n_rows, size, replace=False) for _ in range(n_batches)]
        weights = run_all(weight_of, batches, n_jobs)
        means[size] = float(np.mean(weights))
        # For one row. Parts of one table differ less than new batches would.
        variances += [np.var(weights, ddof=1) * size / (1 - size / n_rows)] * n_batches
        size *= 2
    means[n_rows] = audit.separability.cut_edge_weight

    def limit(size: int) -> float:
        margin = _DEVIATIONS * np.sqrt(np.mean(variances) * (1 / size + 1 / n_rows))
        return _rounded_up(means[size] + max(margin, 0.01 + _LEAST_CUT_ROWS / size))

    return {str(size): limit(size) for size in means}


@accepts(*declared(Options, "table"))
def suggest_suite(
    frame: Any,
    label: Hashable,
    *,
    name: str = "label_quality",
    batch_size: int | None = None,
    **options: Any,
) -> Suggestion:
    """Make a data contract from a table whose labels are trusted.

    Args:
        frame, label: Any table that `fit_reference` takes, and its column of labels.
        name: The suite's name.
        batch_size: The rows of a usual batch; by default 500. Smaller batches are undecided more often.

    Returns:
        The contract. Print it to see what it catches, and `save` it to keep it.

    >>> from sklearn.datasets import load_iris
    >>> suggest_suite(load_iris(as_frame=True).frame, "target").suite.name
    'label_quality'
    """
    if batch_size is not None:
        require_whole("batch_size", batch_size, 20)
    given = Options(label, **options)
    # The number of threads belongs to a machine, and not to a suite.
    names = [key for key, value in options.items() if value is not None and key != "n_jobs"]
    values = {key: getattr(given, key) for key in names}
    fields = {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}
    return Suggestion(open_audit(as_given(frame, given), given), name, batch_size, fields)
