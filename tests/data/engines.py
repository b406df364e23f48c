"""One awkward table, and the results that every engine must give for it."""

from datetime import date, timedelta
from decimal import Decimal

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from benchmarks.planting import many_votes
from gx_label_noise import draw_spot_check
from gx_label_noise.declaring import METHODS
from tests.gate import checkpoint_for, validate
from tests.kinds.tables import prices
from tests.support import table

LABEL, ID = "The Label", "row id"
AWKWARD = {"x0": 'a"b', "x1": "x.y", "x2": "50% :of `it`; --", "x3": "猫 select"}


def awkward_table():
    frame = table(900, 3, noise=0.1, apart=4)[0].rename(columns=AWKWARD)
    generator, rows = np.random.default_rng(0), np.arange(900)
    codes = pd.Series(pd.factorize(frame.pop("label"))[0], dtype="Int64")
    frame[LABEL] = codes.mask(rows % 50 == 7)
    frame[ID] = rows + 2**60
    frame["price"] = [
        None if n % 9 == 0 else Decimal(f"{x:.2f}") for n, x in enumerate(frame.pop("x4"))
    ]
    frame["day"] = [
        date(2024, 1 + n % 2, 1) + timedelta(int(d))
        for n, d in enumerate(generator.integers(0, 28, 900))
    ]
    frame["seen"] = pd.to_datetime(generator.integers(16e8, 17e8, 900), unit="s", utc=True)
    frame["vendor"] = pd.Series(generator.choice(["a", "b", None], 900), dtype=object)
    frame["flag"] = generator.random(900) < 0.5
    copies = frame[:3].assign(**{LABEL: (codes[:3] + 1) % 3, ID: [1, 2, 3]})
    return pd.concat([frame, copies], ignore_index=True).drop(columns="id")


def checks(reference, **more):
    """Fitted on a sample, so that sampling is compared too."""
    common = {"column": LABEL, "id_columns": [ID], "max_fit_rows": 500, **more}
    return [
        gxl.ExpectColumnLabelsToBeSeparable(**common, max_cut_edge_weight=0.1),
        *(gxl.ExpectColumnLabelsToNotBeSuspicious(**common, method=method) for method in METHODS),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(**common, max_value=0.05, by="vendor"),
        gxl.ExpectColumnLabelsToNotConflict(**common),
        gxl.ExpectColumnLabelsToAgreeWithReference(**common, reference=reference, max_value=0.05),
    ]


def assert_action_shows_columns(context, data, folder, parameters=None):
    """Two checks with one list of suspects, beside a feature and a column that neither reads."""
    common = {"column": LABEL, "id_columns": [ID], "exclude_columns": ["vendor", "x.y"]}
    common["max_fit_rows"] = 300
    rates = [
        gxl.ExpectColumnLabelNoiseRateToBeBetween(**common, max_value=0.05, by=by)
        for by in (None, "vendor")
    ]
    action = gxl.WriteLabelReportAction(name="a", directory=folder, show_columns=['a"b', "x.y"])
    checkpoint_for(context, rates, [action], data).run(parameters)
    (path,) = folder.glob("*/*.csv")
    sheet = pd.read_csv(path).set_index(ID)[action.show_columns]
    assert len(sheet) > 50
    pd.testing.assert_frame_equal(
        sheet, awkward_table().set_index(ID).loc[sheet.index, sheet.columns]
    )


def assert_same(found, expected):
    for ours, theirs in zip(found.results, expected.results, strict=True):
        assert ours.result, ours.exception_info
        assert ours.result["observed_value"] == pytest.approx(
            theirs.result["observed_value"], abs=1e-7
        )
        assert ours.result["observed_value"] > 0
        assert ours.result.get("unexpected_index_list") == theirs.result.get(
            "unexpected_index_list"
        )
        for key in ("n_rows", "n_assessed", "sampled", "sample_rows"):
            assert ours.result["details"][key] == theirs.result["details"][key]


def assert_same_spot_check(drawn_from, batch, folder):
    """An engine draws the rows that pandas draws, with their content, and judges them alike."""
    options = {"id_columns": ID, "rows": 90, "show_columns": ['a"b', "vendor"]}
    draw_spot_check(drawn_from, LABEL, folder / "engine.csv", **options)
    draw_spot_check(awkward_table(), LABEL, folder / "pandas.csv", **options)
    assert (folder / "engine.csv").read_text() == (folder / "pandas.csv").read_text()
    sheet = pd.read_csv(folder / "engine.csv", dtype=str)
    sheet.assign(decision="keep").to_csv(folder / "engine.csv", index=False)
    gate = gxl.ExpectColumnLabelsToPassSpotCheck(
        column=LABEL, id_columns=[ID], spot_check=folder / "engine.csv", max_value=0.05
    )
    assert batch.validate(gate).success


def other_kinds():
    """One table that holds a price, tags as text and votes, and a check of each."""
    frame = prices(300)[0].rename(columns={"label": "price"})
    tags = frame["x0"].gt(0).map({True: "up|warm", False: ""}).mask(frame.index < 20, "up")
    votes = many_votes(100, 3, np.random.default_rng(0))[0]
    common = {"id_columns": ["id"], "feature_columns": ["x0", "x1"], "max_value": 0.01}
    return frame.assign(tags=tags, **votes), [
        gxl.ExpectColumnLabelNoiseRateToBeBetween(column="price", task="number", **common),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(
            column="tags", task="tags", tag_separator="|", **common
        ),
        gxl.ExpectColumnVotesToAgree(
            column="label", item_column="item", annotator_column="annotator", min_agreement=0.9
        ),
    ]


def assert_same_for_other_kinds(batch):
    frame, checks = other_kinds()
    assert_same(
        batch.validate(gx.ExpectationSuite("kinds", checks)), validate(frame, *other_kinds()[1])
    )
