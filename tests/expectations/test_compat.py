"""The private parts of GX that we use. .ci/run also runs this file on the oldest GX."""

import copy
import json
import pickle
import re

import great_expectations as gx
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError
from gx_label_noise.expectations import compat
from tests.gate import checkpoint_for, context_at, frame_definition, reason, validate
from tests.support import ROOT, table

FRAME = table(120, noise=0.1)[0]
Suspicious = gxl.ExpectColumnLabelsToNotBeSuspicious


def test_no_other_module_imports_a_private_name_of_gx():
    private = re.compile(r"from great_expectations\S* import (\([^)]*?\b_\w|[^\n(]*\b_\w)")
    modules = (ROOT / "gx_label_noise").rglob("*.py")
    assert [path.name for path in modules if private.search(path.read_text())] == ["compat.py"]


def test_the_result_format_the_domain_and_the_usual_keys():
    gate = Suspicious(
        column="label", row_condition=gx.expectations.row_conditions.Column("x0") > -1
    )
    result = validate(FRAME, gate, result_format="COMPLETE")
    assert result.result["element_count"] == (FRAME["x0"] > -1).sum()
    assert len(result.result["unexpected_list"]) == result.result["unexpected_count"] > 0
    assert compat.expectation_class(result) is Suspicious
    assert "no column 'nope'" in reason(validate(FRAME, Suspicious(column="nope")))


def test_an_attachment_survives_copying_and_is_never_saved():
    result = validate(FRAME, Suspicious(column="label"), result_format="BOOLEAN_ONLY")
    assert compat.attachment_of(copy.deepcopy(result)).verdict.outcome == "failed"
    assert compat.attachment_of(pickle.loads(pickle.dumps(result))) is None


def test_data_docs_calls_each_renderer_and_a_reference_asset_is_found(tmp_path):
    context = context_at(tmp_path)
    table(120, noise=0)[0].to_csv(tmp_path / "gold.csv", index=False)
    gold = context.data_sources.add_pandas("files").add_csv_asset("gold", tmp_path / "gold.csv")
    reference = gold.add_batch_definition_whole_dataframe("all")
    checks = [
        gxl.ExpectColumnLabelsToAgreeWithReference(
            column="label", reference=reference, max_value=0
        ),
        Suspicious(column="nope"),
    ]
    actions = [gx.checkpoint.UpdateDataDocsAction(name="docs")]
    checkpoint_for(context, checks, actions).run({"dataframe": FRAME})
    (page,) = tmp_path.glob("gx/uncommitted/data_docs/*/validations/**/*.html")
    for drawn in (
        "judged by the trusted table",
        "An estimated",
        "Suggested label",
        "Could not check",
    ):
        assert drawn in page.read_text()


def test_no_batch_stays_in_the_metric_cache():
    batch = frame_definition(context_at()).get_batch({"dataframe": FRAME})
    batch.validate(Suspicious(column="label"))
    cache = vars(batch.data.execution_engine)["_metric_cache"]
    assert not isinstance(cache, dict) or compat.METRIC not in {key[0] for key in cache}


def test_the_action_raises_when_gx_has_dropped_an_expectation(tmp_path):
    checks = [Suspicious(column="label", mostly=0.5), Suspicious(column="label", mostly=0.99)]
    action = gxl.WriteLabelReportAction(name="report", directory=tmp_path / "out")
    checkpoint_for(context_at(tmp_path), checks, [action])
    (path,) = tmp_path.glob("gx/expectations/*.json")
    suite = json.loads(path.read_text())
    suite["expectations"][1]["type"] = "expect_column_labels_from_a_later_release"
    path.write_text(json.dumps(suite))
    with pytest.raises(LabelAuditError, match=r"GX dropped .*later_release"):
        context_at(tmp_path).checkpoints.get("gate").run({"dataframe": FRAME})
