"""Suites as files: opening one for a GX project, and running one with none."""

import json
from collections.abc import Callable
from functools import partial
from io import StringIO
from typing import Any
from uuid import uuid4

import great_expectations as gx
import pandas as pd
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from gx_label_noise.data.places import Place, beside, read_bytes
from gx_label_noise.data.source import FrameSource, Source
from gx_label_noise.declaring import declared
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.expectations import compat
from gx_label_noise.expectations.base import LabelExpectation
from gx_label_noise.findings import Finding
from gx_label_noise.options import Options
from gx_label_noise.results.result import AuditResult, Check, Json
from gx_label_noise.wording import count_of

MODEL_KEY = "label_model"
"""In a suite's `meta`: the name of the saved model that goes with it."""
Reader = Callable[[str, Json], Source]
"""Reads the table for a label column and an expectation's fields."""
_OF_MODELS = ("probability_columns", "prediction_columns")
_READ_BY = [option.name for option, _ in declared(Options, "table", "by", *_OF_MODELS)]


def saved_suite(path: Place) -> Json:
    """Its JSON. The model that a contract names is in the same folder, wherever the two have been moved."""
    saved: Json = json.loads(read_bytes(path))
    model = (saved.get("meta") or {}).get(MODEL_KEY)
    for expectation in saved["expectations"] if model else ():
        if expectation["kwargs"].get("reference") == model:
            expectation["kwargs"]["reference"] = beside(path, model)
    return saved


def load_suite(path: Place) -> gx.ExpectationSuite:
    """Open a saved suite, to add it to a GX project.

    Args:
        path: Its path or URL. If `suggest` wrote it, its model must be in the same folder.

    Returns:
        The suite, whose expectations name that model by its path from here.

    >>> from tempfile import mkdtemp
    >>> from sklearn.datasets import load_iris
    >>> from gx_label_noise import suggest_suite
    >>> path = f"{mkdtemp()}/suite.json"
    >>> suggest_suite(load_iris(as_frame=True).frame, "target").save(path)
    >>> len(load_suite(path).expectations)
    2
    """
    _label_expectations(path)  # GX would drop what it cannot load
    return gx.ExpectationSuite(**saved_suite(path))


def run_suite(path: str, read: Reader, overrides: Json) -> list[Check]:
    """`overrides` are options of the audit. The first check is the one whose audit a report draws."""
    expectations, n_others = _label_expectations(path)
    batches: dict[str, compat.LabelBatch] = {}
    checks = []
    for expectation in expectations:
        given = expectation.given_in(expectation.configuration)
        key = repr([given.get(name) for name in ("column", "row_condition", *_READ_BY)])
        rows = partial(_rows_for, expectation, read)
        batch = batches.setdefault(key, compat.LabelBatch(rows, overrides=overrides))
        demand = expectation.demand(given)
        try:
            filled_in = compat.filled_in(expectation, batch.context)
            result, checked = filled_in.check(batch, compat.SUMMARY)
            audit = checked.audit if checked.result.scores else None
            checks.append(Check(AuditResult.from_dict(result["details"]), demand, audit))
        except LabelAuditError as error:
            checks.append(Check.not_run(given["column"], overrides["data_name"], error, demand))
    leading = min(checks, key=lambda c: (c.audit is None, c.audit and c.verdict.passed))
    message = f"Not run: {count_of(n_others, 'expectation')} that GX itself provides."
    noted = leading.result.noting([Finding("not_run", message)] * bool(n_others))
    return [leading._replace(result=noted), *(check for check in checks if check is not leading)]


def _label_expectations(path: Place) -> tuple[list[Any], int]:
    """Those of a saved suite, and the number of its others. One that cannot be loaded is never dropped."""
    try:
        saved = saved_suite(path)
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
    if any(map(compat.is_parameter, saved["kwargs"].values())):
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
    return source.only(rows.index)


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
