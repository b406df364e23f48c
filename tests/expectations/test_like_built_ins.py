"""Behaviour that users know from GX's own expectations."""

import great_expectations as gx
from great_expectations.expectations.row_conditions import Column

import gx_label_noise.expectations as gxl
from tests.gate import checkpoint_for, context_at, frame_definition, validate
from tests.support import table

FRAME = table(160, noise=0.1)[0]


def test_a_reference_asset_is_found_in_the_running_context(tmp_path):
    context = context_at()
    table(160, noise=0)[0].to_csv(tmp_path / "gold.csv", index=False)
    gold = context.data_sources.add_pandas("files").add_csv_asset("gold", tmp_path / "gold.csv")
    gate = gxl.ExpectColumnLabelsToAgreeWithReference(
        column="label", reference=gold.add_batch_definition_whole_dataframe("all"), max_value=0.3
    )
    batch = frame_definition(context).get_batch({"dataframe": FRAME})
    context_at()
    assert batch.validate(gate).success


def test_a_condition_may_compare_two_columns(tmp_path):
    gate = gxl.ExpectColumnLabelsToNotConflict(
        column="label", row_condition=Column("x0") > Column("x1")
    )
    action = gxl.WriteLabelReportAction(name="report", directory=tmp_path)
    run = checkpoint_for(context_at(), [gate], [action]).run({"dataframe": FRAME})
    (suite,) = run.run_results.values()
    assert suite.results[0].result["element_count"] == (FRAME["x0"] > FRAME["x1"]).sum()
    assert "where x0 &gt; x1" in next(tmp_path.glob("*/*.html")).read_text()


def test_excluded_values_leave_the_same_keys_as_in_a_built_in():
    shape = {
        "result_format": "COMPLETE",
        "unexpected_index_column_names": ["id"],
        "exclude_unexpected_values": True,
        "return_unexpected_index_query": False,
    }
    checks = [
        gxl.ExpectColumnLabelsToNotBeSuspicious(column="label"),
        gx.expectations.ExpectColumnValuesToBeInSet(column="label", value_set=["cat"]),
    ]
    ours, theirs = (validate(FRAME, check, result_format=shape).result for check in checks)
    assert ours.keys() - {"details", "observed_value"} == theirs.keys()
    assert ours["unexpected_index_list"][0].keys() == theirs["unexpected_index_list"][0].keys()
    assert ours["details"]["worst_rows"] == []
