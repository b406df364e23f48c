"""Running the label expectations of a saved suite on a table, with no GX project."""

import json
from collections.abc import Callable
from functools import partial
from io import StringIO
from typing import Any, NamedTuple
from uuid import uuid4

import pandas as pd
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from gx_label_noise.audit.examination import Examination
from gx_label_noise.data.places import read_bytes
from gx_label_noise.data.source import FrameSource, Source
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.expectations.base import Examined, LabelExpectation
from gx_label_noise.expectations.compat import summary_format
from gx_label_noise.expectations.fields import is_parameter
from gx_label_noise.expectations.metric import LabelBatch
from gx_label_noise.results.result import AuditResult, Check, Json
from gx_label_noise.wording import count_of

Reader = Callable[[str, Json], Source]
"""Reads the table for a label column and an expectation's fields."""
_READ_BY = (
    "feature_columns",
    "exclude_columns",
    "id_columns",
    "group_column",
    "roles",
    "by",
    "task",
    "tag_separator",
    "probability_columns",
)


class SuiteRun(NamedTuple):
    """The first check is the one that `examination` belongs to."""

    checks: list[Check]
    examination: Examination | None


class SuiteFile:
    """A suite as GX saves it. An expectation that cannot be loaded is an error, and is never dropped."""

    def __init__(self, path: str) -> None:
        try:
            saved = json.loads(read_bytes(path))
            loaded = [
                _loaded(each, saved.get("suite_parameters") or {}) for each in saved["expectations"]
            ]
        except (
            OSError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            GreatExpectationsError,
        ) as error:
            raise LabelAuditError(f"{path} cannot be loaded as a GX suite: {error}") from error
        self.expectations = [each for each in loaded if isinstance(each, LabelExpectation)]
        if not self.expectations:
            raise LabelAuditError(
                f"The suite {path} holds no label expectation.", "dropped_expectations"
            )
        n_others = len(loaded) - len(self.expectations)
        self.notes = [
            f"Not run: {count_of(n_others, 'expectation')} that GX itself provides."
        ] * bool(n_others)

    def run(self, read: Reader, overrides: Json) -> SuiteRun:
        """`overrides` are options of the audit that no expectation has a field for."""
        batches: dict[str, LabelBatch] = {}
        checks, examined = [], []
        for expectation in self.expectations:
            given = expectation.given_in(expectation.configuration)
            key = repr([given.get(name) for name in ("column", "row_condition", *_READ_BY)])
            rows = partial(_rows_for, expectation, read)
            batch = batches.setdefault(key, LabelBatch(rows, overrides=overrides))
            demand = expectation.demand(given)
            try:
                found = expectation.filled_in(batch.context).check(batch, summary_format())
            except LabelAuditError as error:
                about = str(given["column"]), overrides["data_name"]
                checks.append(Check.not_run(*about, error.code, str(error), demand))
                continue
            checks.append(Check(AuditResult.from_dict(found.result["details"]), demand))
            if isinstance(found.attachment, Examined) and found.attachment.result.scores:
                examined.append((checks[-1], found.attachment.examination))
        if not examined:
            return SuiteRun(checks, None)
        leading, examination = min(examined, key=lambda pair: pair[0].verdict.passed)
        return SuiteRun(sorted(checks, key=lambda check: check is not leading), examination)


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
    texts = written.loc[:, [dtype.kind not in "biuf" for dtype in frame.dtypes]].select_dtypes(
        exclude="datetime"
    )
    if texts.empty:
        return frame
    inferred = pd.read_csv(
        StringIO(texts.to_csv(index=False)), skip_blank_lines=False, low_memory=False
    )
    return frame.assign(**inferred.set_axis(texts.columns, axis=1).set_axis(frame.index))
