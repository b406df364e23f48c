"""The expectations behave as built-in ones do."""

import json
import subprocess
import sys

import great_expectations as gx
import numpy as np
import pytest
from great_expectations.expectations.row_conditions import Column
from scipy.stats import zscore

import gx_label_noise.expectations as gxl
from gx_label_noise import audit_labels
from gx_label_noise.declaring import METHODS
from gx_label_noise.detectors import separability
from gx_label_noise.features.encoding import Encoder
from tests.gate import checkpoint_for, context_at, validate
from tests.support import table

Separable, Suspicious = gxl.ExpectColumnLabelsToBeSeparable, gxl.ExpectColumnLabelsToNotBeSuspicious
Rate = gxl.ExpectColumnLabelNoiseRateToBeBetween
CLEAN, NOISY = table(noise=0)[0], table(noise=0.12)[0]


@pytest.mark.parametrize(
    "expectation",
    [
        Separable(column="label", max_cut_edge_weight=0.1),
        Rate(column="label", max_value=0.05),
        *(Suspicious(column="label", method=m, mostly=0.95) for m in METHODS),
    ],
)
def test_a_clean_table_passes_and_a_noisy_one_fails(expectation):
    assert validate(CLEAN, expectation).success is True
    failed = validate(NOISY, expectation)
    assert failed.success is False
    assert failed.result["observed_value"] > 0.08


def test_the_observed_value_is_the_papers_statistic_on_standardised_numbers():
    result = validate(
        NOISY, Separable(column="label", max_p_value=0.01, graph="gabriel", weights="distance")
    )
    X = zscore(NOISY.filter(like="x").to_numpy(), ddof=1)
    expected = separability(X, NOISY["label"], "gabriel", "distance")
    assert result.success
    assert result.result["observed_value"] == pytest.approx(expected.cut_edge_weight)
    shuffled = NOISY.assign(label=np.random.default_rng(0).permutation(NOISY["label"]))
    assert not validate(shuffled, Separable(column="label", max_p_value=0.01)).success


def test_mostly_is_exact_and_taken_over_assessed_rows():
    frame = NOISY.assign(label=NOISY["label"].mask(NOISY.index < 40))
    count = len(audit_labels(frame, "label", method="relaxation").suspects)
    for allowed, success in [(count, True), (count - 1, False)]:
        result = validate(
            frame, Suspicious(column="label", method="relaxation", mostly=(360 - allowed) / 360)
        )
        assert result.success is success
    assert result.result["missing_count"] == 40
    assert result.result["observed_value"] == count / 360


@pytest.mark.parametrize("level", ["BOOLEAN_ONLY", "BASIC", "SUMMARY", "COMPLETE"])
def test_result_formats_have_the_keys_of_a_built_in(level):
    run = {
        "result_format": {
            "result_format": level,
            "unexpected_index_column_names": ["id"],
            "include_unexpected_rows": level != "BOOLEAN_ONLY",
            "return_unexpected_index_query": False,
        }
    }
    ours = validate(NOISY, Suspicious(column="label", method="cut_edge"), **run)
    theirs = validate(
        NOISY, gx.expectations.ExpectColumnValuesToBeInSet(column="label", value_set=["cat"]), **run
    )
    assert set(ours.result) - {"observed_value", "details"} == set(theirs.result)
    json.dumps(ours.to_json_dict(), allow_nan=False)
    if level == "COMPLETE":
        suspects = NOISY.loc[audit_labels(NOISY, "label", method="cut_edge").suspects.index]
        assert ours.result["unexpected_index_list"] == suspects[["id", "label"]].to_dict("records")
        assert (
            ours.result["unexpected_rows"]
            .sort_index(axis=1)
            .equals(suspects.head(20).sort_index(axis=1))
        )


def test_without_id_columns_rows_are_named_by_the_frames_index():
    frame = NOISY.set_axis(NOISY.index * 10)
    result = validate(frame, Suspicious(column="label"), result_format="COMPLETE")
    assert (
        result.result["unexpected_index_list"]
        == audit_labels(frame, "label").suspects.index.tolist()
    )


def test_a_row_condition_removes_rows_from_the_graph_too():
    result = validate(
        NOISY, Separable(column="label", max_p_value=1, row_condition=Column("x0") > 0)
    )
    expected = audit_labels(NOISY[NOISY["x0"] > 0], "label").separability
    assert result.result["observed_value"] == expected.cut_edge_weight
    assert result.result["details"]["n_rows"] == (NOISY["x0"] > 0).sum()


def test_suite_parameters_and_severity():
    expectation = Rate(
        column="label",
        max_value={"$PARAMETER": "most"},
        feature_columns={"$PARAMETER": "use"},
        severity="warning",
    )
    for most, severity in [(0.5, None), (0.01, "warning")]:
        parameters = {"most": most, "use": ["x0", "x1", "x2"]}
        result = validate(
            NOISY,
            expectation,
            Separable(column="label", max_p_value=1),
            expectation_parameters=parameters,
        )
        assert result.get_max_severity_failure() == severity


def test_a_suite_encodes_its_table_once(monkeypatch):
    calls, fit = [], Encoder.__init__
    monkeypatch.setattr(Encoder, "__init__", lambda *args: calls.append(fit(*args)))
    checks = [
        Separable(column="label", max_p_value=0.1),
        Suspicious(column="label", mostly=0.5, threshold=0.9),
    ]
    assert validate(NOISY, *checks, Rate(column="label", max_value=0.5, by="label")).success
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        (Separable, {}, "no limit"),
        (Rate, {}, "no limit"),
        (gxl.ExpectColumnLabelsToAgreeWithReference, {"reference": "a.csv"}, "no limit"),
        (
            gxl.ExpectColumnLabelsToAgreeWithReference,
            {"reference": CLEAN, "max_value": 0.1},
            "saves as JSON",
        ),
        (Rate, {"max_value": 5}, "share from 0 to 1"),
        (Rate, {"max_value": float("nan")}, "share from 0 to 1"),
        (Rate, {"max_value": ""}, "max_value"),
        (Rate, {"min_value": 0.2, "max_value": 0.1}, "above max_value"),
        (Rate, {"max_value": 0.1, "bound": "upper"}, "bound must be one of"),
        (Suspicious, {"method": "knn"}, "method must be one of"),
        (Suspicious, {"random_state": 2.7}, "random_state"),
        (Suspicious, {"roles": {"x0": "float"}}, "role of 'x0'"),
        (Suspicious, {"method_params": {"classifier": object()}}, "save as JSON"),
        (Separable, {"max_p_value": 0.1, "test": "exact"}, "test must be one of"),
    ],
)
def test_what_cannot_run_is_refused_when_built(kind, fields, message):
    with pytest.raises(ValueError, match=message):
        kind(column="label", **fields)


@pytest.mark.parametrize(
    "imports",
    [
        "import gx_label_noise; import great_expectations as gx",
        "import great_expectations as gx; import gx_label_noise",
        "import gx_label_noise.expectations; import great_expectations as gx",
    ],
)
def test_a_saved_checkpoint_runs_in_a_new_process_in_any_import_order(tmp_path, imports):
    checks = [
        Separable(column="label", max_cut_edge_weight=0.1, feature_columns=NOISY.columns[1:4]),
        Suspicious(
            column="label",
            method="relaxation",
            method_params={"alpha": 0.7},
            row_condition=Column("x0") > -9,
        ),
    ]
    here = checkpoint_for(context_at(tmp_path), checks).run({"dataframe": NOISY})
    NOISY.to_pickle(tmp_path / "rows")
    script = f"""{imports}; import pandas
run = gx.get_context(project_root_dir=".").checkpoints.get("gate").run({{"dataframe": pandas.read_pickle("rows")}})
print([r.result["observed_value"] for s in run.run_results.values() for r in s.results])"""
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert json.loads(printed) == [
        r.result["observed_value"] for s in here.run_results.values() for r in s.results
    ]


def test_the_detectors_and_the_audit_load_no_gx():
    script = "import sys, gx_label_noise.audit.audit; sys.exit('great_expectations' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
