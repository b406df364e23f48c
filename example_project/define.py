"""How the project in gx/ was made. To change it, delete gx/ and run: python -m example_project.define."""

import great_expectations as gx

import gx_label_noise.expectations as gxl
from example_project.project import FOLDER

LABELS = {"column": "cultivar", "id_columns": ["bottle"]}
DIAGNOSES = {"column": "diagnosis", "id_columns": ["case"]}
SUITES = {
    "data_contract": [
        gx.expectations.ExpectColumnValuesToNotBeNull(column="cultivar"),
        gxl.ExpectColumnLabelsToNotConflict(**LABELS),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(**LABELS, max_value=0.05),
    ],
    "validation_report": [
        gxl.ExpectColumnLabelNoiseRateToBeBetween(
            **LABELS, max_value=0.1, by="cultivar", severity="warning"
        ),
    ],
    "training_gate": [
        gxl.ExpectColumnLabelsToBeSeparable(**LABELS, max_cut_edge_weight=0.2),
        gxl.ExpectColumnLabelsToNotBeSuspicious(**LABELS, mostly=0.98),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(**LABELS, max_value=0.05),
    ],
    "daily_gate": [
        gxl.ExpectColumnLabelsToAgreeWithReference(
            column="target",
            reference={"$PARAMETER": "model"},
            max_value=0.05,
            by="vendor",
            bound="low",
            batch_date={"$PARAMETER": "day"},
        ),
    ],
    "spot_check": [
        gxl.ExpectColumnLabelNoiseRateToBeBetween(
            **DIAGNOSES, max_value=0.05, labelled_by={"$PARAMETER": "labelled_by"}
        ),
        gxl.ExpectColumnLabelsToPassSpotCheck(
            **DIAGNOSES, spot_check={"$PARAMETER": "spot_check"}, max_value=0.05
        ),
    ],
}


def main() -> None:
    context = gx.get_context(mode="file", project_root_dir=FOLDER)
    context.variables.progress_bars = {"globally": False}
    context.variables.analytics_enabled = False
    context.variables.save()
    asset = context.data_sources.add_pandas("pipeline").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("whole")
    for name, expectations in SUITES.items():
        history = "example_project/output/history" if name == "daily_gate" else None
        actions = [
            gx.checkpoint.UpdateDataDocsAction(name="data_docs"),
            gxl.WriteLabelReportAction(
                name="label_report", directory="example_project/output", history=history
            ),
        ]
        suite = context.suites.add(gx.ExpectationSuite(name, expectations))
        validation = context.validation_definitions.add(
            gx.ValidationDefinition(name=name, data=batch, suite=suite)
        )
        context.checkpoints.add(
            gx.Checkpoint(name=name, validation_definitions=[validation], actions=actions)
        )


if __name__ == "__main__":
    main()
