import re
import subprocess
import sys

import great_expectations as gx
import pandas as pd

import gx_label_noise.expectations as gxl
from gx_label_noise import audit_labels, read_history
from tests.gate import checkpoint_for, context_at
from tests.support import table

FRAME = table(500, noise=0.1)[0]


def checkpoint_at(folder, **options):
    checks = [
        gx.expectations.ExpectColumnValuesToNotBeNull(column="id"),
        gxl.ExpectColumnLabelsToBeSeparable(column="label", id_columns=["id"], max_p_value=0.01),
        gxl.ExpectColumnLabelsToNotBeSuspicious(column="label", id_columns=["id"], mostly=0.98),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(column="label", id_columns=["id"], max_value=0.2),
    ]
    action = gxl.WriteLabelReportAction(
        name="report", directory=folder / "out", show_columns=["x1", "misspelt"]
    )
    return checkpoint_for(context_at(folder), checks, [action], **options)


def test_every_suspect_is_written_whatever_the_result_format(tmp_path):
    checkpoint_at(tmp_path, result_format="BOOLEAN_ONLY").run({"dataframe": FRAME})
    (report,), (suspects,) = tmp_path.glob("out/*/*.html"), tmp_path.glob("out/*/*.csv")
    sheet = pd.read_csv(suspects)
    assert (
        sheet["id"].tolist()
        == audit_labels(FRAME, "label", id_columns="id").suspects["id"].tolist()
    )
    assert len(sheet) > 20
    assert sheet.columns[-1] == "x1"
    assert "leaves out &#39;misspelt&#39; of show_columns" in report.read_text()
    assert "<h1>Failed</h1>" in report.read_text()
    assert "Passed:</b> The share of wrong labels must be at most 20%" in report.read_text()


def test_each_list_of_suspects_is_named_for_what_made_it(tmp_path):
    table(500, noise=0)[0].to_csv(tmp_path / "trusted.csv", index=False)
    shared = {"column": "label", "id_columns": ["id"]}
    checks = [
        gxl.ExpectColumnLabelsToNotBeSuspicious(**shared),
        gxl.ExpectColumnLabelsToNotBeSuspicious(**shared, threshold=0.01),
        gxl.ExpectColumnLabelsToNotBeSuspicious(**shared, method="cut_edge"),
        gxl.ExpectColumnLabelsToAgreeWithReference(
            **shared, reference=tmp_path / "trusted.csv", max_value=0.05
        ),
    ]
    action = gxl.WriteLabelReportAction(name="report", directory=tmp_path / "out")
    checkpoint_for(context_at(), checks, [action]).run({"dataframe": FRAME})
    pages = {path.stem: path.read_text() for path in tmp_path.glob("out/*/*.html")}
    assert pages.keys() == {f"labels-label{end}" for end in ("", "-2", "-cut_edge", "-reference")}
    assert re.search(
        r"cut edge method\.[^<]*The charts below are about this check",
        pages["labels-label-cut_edge"],
    )


def test_a_check_that_could_not_run_leaves_a_report_that_says_why(tmp_path):
    checkpoint_at(tmp_path).run({"dataframe": FRAME.assign(label="cat")})
    (report,) = tmp_path.glob("out/*/*")
    assert "<h1>Could not check</h1>" in report.read_text()
    assert "one class only" in report.read_text()


def test_a_checkpoint_runs_in_a_program_that_never_imported_the_plugin(tmp_path):
    checkpoint_at(tmp_path)
    FRAME.to_parquet(tmp_path / "a.parquet")
    script = """
import sys
assert "wrapt" not in sys.modules
import great_expectations as gx, pandas as pd
context = gx.get_context(project_root_dir=".")
assert "gx_label_noise" not in sys.modules
result = context.checkpoints.get("gate").run({"dataframe": pd.read_parquet("a.parquet")})
print(result.success, "gx_label_noise" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "False True\n", done.stderr


def test_one_suite_on_two_files_of_one_asset_keeps_both_results(tmp_path):
    (tmp_path / "days").mkdir()
    for name, noise in (("monday", 0.2), ("tuesday", 0)):
        table(200, 3, noise=noise, apart=7)[0].to_csv(tmp_path / f"days/{name}.csv", index=False)
    context = context_at(tmp_path)
    asset = context.data_sources.add_pandas_filesystem(
        "files", base_directory=tmp_path / "days"
    ).add_csv_asset("day")
    gate = gxl.ExpectColumnLabelNoiseRateToBeBetween(
        column="label", max_value={"$PARAMETER": "limit"}
    )
    suite, definitions = context.suites.add(gx.ExpectationSuite("labels", [gate])), []
    for name in ("monday", "tuesday"):
        data = asset.add_batch_definition_path(name, f"{name}.csv")
        definition = gx.ValidationDefinition(name=name, data=data, suite=suite)
        definitions.append(context.validation_definitions.add(definition))
    action = gxl.WriteLabelReportAction(
        name="report", directory=tmp_path / "out", history=tmp_path / "runs"
    )
    checkpoint = gx.Checkpoint(name="gate", validation_definitions=definitions, actions=[action])
    result = context.checkpoints.add(checkpoint).run(expectation_parameters={"limit": 0.05})
    assert result.success is False
    assert sorted(each.success for each in result.run_results.values()) == [False, True]
    assert sorted(read_history(tmp_path / "runs")["outcome"]) == ["failed", "passed"]
    assert len(list(tmp_path.glob("out/*/*-suspects.csv"))) == 2
