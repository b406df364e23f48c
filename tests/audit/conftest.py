import json

import joblib
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels
from gx_label_noise.cli.commands import check
from gx_label_noise.detectors.consensus.detector import Consensus
from tests.gate import reason, validate

FLAGS = {flag.name: flag.opts[0] for flag in check.params}
_fitted = {}


@pytest.fixture
def shared_fits(monkeypatch):
    """The doors hand the detector the very same numbers, so it is fitted once for all three."""
    fit = Consensus.fit

    def fit_once(*arguments, **settings):
        key = joblib.hash((arguments, settings))
        if key not in _fitted:
            _fitted[key] = fit(*arguments, **settings)
        while len(_fitted) > 40:
            del _fitted[next(iter(_fitted))]
        return _fitted[key]

    monkeypatch.setattr(Consensus, "fit", fit_once)


def as_flags(options):
    for name, given in options.items():
        values = given if isinstance(given, list) else [given]
        if isinstance(given, dict):
            values = [f"{key}={value}" for key, value in given.items()]
        for value in values:
            yield from (FLAGS[name], value)


@pytest.fixture(params=["audit_labels", "expectation", "command line"])
def door(request, cli, shared_fits):
    """Checks a table against a limit of 5%. Gives its result, or the reason for refusing it."""

    def in_python(frame, **options):
        try:
            audit = audit_labels(frame, "label", **options)
        except LabelAuditError as error:
            return str(error)
        verdict = audit.verdict(0.05)
        if verdict.state == "unchecked":
            return verdict.explanation
        return {**audit.to_dict(), "verdict": vars(verdict)}

    def as_expectation(frame, **options):
        gate = gxl.ExpectColumnLabelNoiseRateToBeBetween(column="label", max_value=0.05, **options)
        found = validate(frame, gate)
        return found.result["details"] if found.result else reason(found)

    def on_the_command_line(frame, **options):
        frame.to_parquet("a.parquet")
        done = cli("check", "a.parquet", "--label", "label", "--json", *as_flags(options))
        return done.err or json.loads(done.out)

    doors = {"audit_labels": in_python, "expectation": as_expectation}
    return doors.get(request.param, on_the_command_line)
