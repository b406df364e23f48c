import great_expectations as gx
import pandas as pd
import pytest
from great_expectations.expectations.row_conditions import Column

import gx_label_noise.expectations as gxl
from tests.gate import checkpoint_for, context_at
from tests.support import table

HOSTILE = "<img src=x onerror=window.ran=1>$x$"


@pytest.mark.xdist_group("browser")
def test_every_expectation_shows_offline_and_users_text_stays_text(tmp_path, page):
    frame, _ = table(300, 3, noise=0.1)
    frame = frame.replace({"cat": HOSTILE}).rename(columns={"id": HOSTILE})
    table(300, 3, noise=0)[0].replace({"cat": HOSTILE}).to_parquet(tmp_path / "gold.parquet")
    frame = pd.concat([frame, frame[:1].assign(label="fox")])
    common = {"column": "label", "id_columns": [HOSTILE]}
    checks = [
        gxl.ExpectColumnLabelsToBeSeparable(
            **common, max_cut_edge_weight=0.1, row_condition=Column("x0") > -99
        ),
        gxl.ExpectColumnLabelsToNotBeSuspicious(**common, mostly=0.98),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(
            **common, max_value={"$PARAMETER": "most"}, by="label"
        ),
        gxl.ExpectColumnLabelsToNotConflict(**common),
        gxl.ExpectColumnLabelsToAgreeWithReference(
            **common, reference=tmp_path / "gold.parquet", max_value=0.05
        ),
        gxl.ExpectColumnLabelsToNotBeSuspicious(column="label", feature_columns=[f"no {HOSTILE}"]),
    ]
    actions = [
        gxl.WriteLabelReportAction(name="report", directory=tmp_path, suspects_format="html"),
        gx.checkpoint.UpdateDataDocsAction(name="docs"),
    ]
    checkpoint = checkpoint_for(context_at(tmp_path), checks, actions)
    run = checkpoint.run({"dataframe": frame}, {"most": 0.05})

    (validation,) = tmp_path.glob("gx/uncommitted/data_docs/local_site/validations/**/*.html")
    page.goto(validation.as_uri())
    text = page.inner_text("body")
    for sentence in [
        "with a cut edge weight of at most 0.1, among rows where x0 > -99",
        "random labels would give 0.6",
        "At least 98% of the labels",
        "must be at most 5%, for each label",
        "2 rows in 1 conflict",
        "judged by the trusted table",
        "This rests on the reference",
        "A partial list: 20 of",
        "For label '",
        f"Could not check: The table has no column 'no {HOSTILE}'",
    ]:
        assert sentence in text
    results = next(iter(run.run_results.values())).results
    worst = results[1].result["details"]["worst_rows"][0]
    cells = [worst["id"][HOSTILE], worst["label"], worst["suggested_label"]]
    assert " ".join(cells) in " ".join(text.split())
    assert page.evaluate("window.ran") is None
    widths = page.eval_on_selector_all(
        "img[src^='data:image/svg']", "all => all.map(i => i.naturalWidth)"
    )
    assert len(widths) == 7
    assert min(widths) > 300

    index = tmp_path / "gx/uncommitted/data_docs/local_site/index.html"
    page.goto(index.as_uri())
    page.click("#offline-index a")
    assert page.url == validation.as_uri()

    (suite,) = tmp_path.glob("gx/uncommitted/data_docs/local_site/expectations/*.html")
    page.goto(suite.as_uri())
    assert "at most the parameter most" in page.inner_text("body")
