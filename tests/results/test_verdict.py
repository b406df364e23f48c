"""One result and one verdict, whichever door is used."""

import dataclasses
import inspect
import json
import pickle

import jsonschema
import numpy as np
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import AuditResult, LabelAuditError, audit_labels
from gx_label_noise.audit.audit import open_audit
from gx_label_noise.audit.rule import decide
from gx_label_noise.audit.summary import DRAWN, result_of
from gx_label_noise.cli.commands import commands
from gx_label_noise.declaring import declared
from gx_label_noise.options import Limits, Options
from gx_label_noise.report import page, text
from gx_label_noise.results.result import Check, json_schema
from tests.support import table

FRAME = table(300, noise=0.1)[0]


@pytest.fixture(scope="module")
def audit():
    return audit_labels(FRAME, "label", id_columns="id")


def codes(verdict):
    return {reason.code: reason.outcome for reason in verdict.reasons}


def test_each_limit_gives_a_coded_reason_and_one_failure_fails(audit):
    verdict = audit.verdict(
        0.2, mostly_unsuspected=0.99, mostly_unconflicted=1, max_cut_edge_weight=0.9, max_p_value=0
    )
    assert codes(verdict) == {
        "noise_rate": "passed",
        "suspects": "failed",
        "conflicts": "passed",
        "cut_edge_weight": "passed",
        "p_value": "failed",
    }
    assert (verdict.outcome, verdict.basis, bool(verdict)) == ("failed", "features", False)
    assert audit.verdict(audit.noise_rate.estimate, "estimate").passed


def test_what_cannot_be_checked_is_a_verdict_and_a_wrong_limit_is_an_error(audit, rng):
    blind = audit_labels(FRAME.assign(label=rng.permutation(FRAME["label"])), "label")
    assert codes(blind.verdict(1)) == {"cannot_tell": "unchecked"}
    blank = FRAME.copy()
    blank.iloc[:100, 1:-1] = np.nan
    assert codes(audit_labels(blank, "label").verdict(1)) == {"unassessed": "unchecked"}
    for limits in ({"max_noise_rate": 5}, {"max_noise_rate": None}, {"bound": "upper"}):
        with pytest.raises(LabelAuditError):
            audit.verdict(**limits)


def test_a_stored_result_gives_the_same_verdict_and_text(audit):
    result = dataclasses.replace(audit.result, verdict=audit.verdict())
    stored = json.loads(json.dumps(result.to_dict()))
    jsonschema.validate(stored, json_schema())
    opened = AuditResult.from_dict(stored)
    assert opened == result == pickle.loads(pickle.dumps(result))
    assert decide(opened, Limits()) == audit.verdict()
    assert text.render(Check(opened)) == text.render(Check(result))
    with pytest.raises(dataclasses.FrozenInstanceError):
        opened.verdict = None
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**stored, "noise_rate": {"estimate": 2}}, json_schema())
    with pytest.raises(LabelAuditError, match="later format"):
        AuditResult.from_dict({**stored, "format_version": 2})


def test_the_page_is_drawn_from_a_stored_result_alone():
    result = result_of(open_audit(FRAME[:100], Options("label")), DRAWN)
    opened = AuditResult.from_dict(json.loads(json.dumps(result.to_dict())))
    checks = [Check(dataclasses.replace(result, verdict=decide(result, Limits())))]
    assert page.render(checks, opened) == page.render(checks, result)


def test_the_fingerprint_follows_the_data_and_not_its_order_or_the_seed():
    def fingerprint(frame, **options):
        audit = open_audit(frame, Options("label", **options))
        return result_of(audit, ["conflicts"]).record.fingerprint

    assert fingerprint(FRAME) == fingerprint(FRAME[::-1], random_state=1)
    swapped = FRAME.assign(label=np.roll(FRAME["label"], 1))
    assert len({fingerprint(frame) for frame in (FRAME, swapped, FRAME[1:])}) == 3


def test_every_declared_option_reaches_each_door_with_one_default():
    arguments = inspect.signature(audit_labels).parameters
    flags = {flag.name: flag for flag in commands.commands["check"].params}
    gates = [getattr(gxl, name) for name in gxl.__all__ if name.startswith("Expect")]
    fields = {name: field for gate in gates for name, field in gate.__fields__.items()}
    for option, how in declared(Options):
        assert arguments[option.name].default == option.default
        if option.default is not None and how.flag is not None:
            assert flags[option.name].default == option.default
        assert how.topic == "audit" or fields[option.name].default == option.default
