"""Marked strings are planted in a table and an address, and every output is searched for them."""

import json
import zipfile
from pathlib import Path

import great_expectations as gx
import numpy as np
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import audit_labels, fit_reference
from gx_label_noise.errors import has_a_secret, without_secrets
from tests.gate import checkpoint_for, context_at, reason, validate
from tests.support import table

CELL, EXCLUDED, PASSWORD = "zqcell", "zqexcluded", "zqpass@zqword"
KEYS = ("--label", "label", "--id", "id", "--exclude", "patient")
FOR_REVIEWERS = ("report.html", "review.", "spot.")


def marked():
    """Each marked feature leads to a finding."""
    frame, n_rows = table(400, noise=0, apart=7)[0], 400
    vendor = np.resize([f"{CELL}_{name}" for name in "abcd"], n_rows)
    careless = table(400, noise=0.45, apart=7)[0]["label"]
    return frame.assign(
        label=careless.where(vendor == vendor[0], frame["label"]),
        vendor=vendor,
        weight=[CELL if n % 50 == 0 else str(n / 7) for n in range(n_rows)],
        code=np.resize([CELL, "1", "2"], n_rows),
        patient=[f"{EXCLUDED} {n}" for n in range(n_rows)],
    )


def text_in(path):
    if not zipfile.is_zipfile(path):
        return path.read_bytes().decode(errors="replace")
    with zipfile.ZipFile(path) as archive:
        return "".join(archive.read(name).decode(errors="replace") for name in archive.namelist())


def test_each_output_holds_only_what_it_may(cli, webhook, monkeypatch):
    address, received = webhook
    frame = marked()
    frame.to_csv("memory://day.csv", index=False)
    url = f"memory://desk:{PASSWORD}@store/day.csv"
    frame.to_csv(url, index=False)
    printed = []
    for suffix in ("csv", "xlsx", "jsonl", "json", "html"):
        outputs = ["--suspects", f"review.{suffix}", "--report", "report.html", "--history", "runs"]
        outputs += ["--junit", "r.xml", "--markdown", "r.md", *["--json"] * (suffix == "csv")]
        printed.append(cli("check", url, *KEYS, *outputs))
    for suffix in ("csv", "html"):
        printed.append(cli("spot-check", url, *KEYS, "--output", f"spot.{suffix}"))
    printed.append(cli("history", "runs", "--report", "trend.html"))
    printed.append(cli("suggest", url, *KEYS, "--output", "suite.json"))
    printed.append(cli("fit", url, *KEYS, "--output", "saved.model"))

    monkeypatch.setenv("TRUSTED", url)
    monkeypatch.setenv("OUT", "out")
    how = {"column": "label", "id_columns": "id", "exclude_columns": "patient", "max_value": 0.01}
    expectations = [
        gxl.ExpectColumnLabelNoiseRateToBeBetween(**how),
        gxl.ExpectColumnLabelsToAgreeWithReference(**how, reference="${TRUSTED}"),
    ]
    actions = [
        gx.checkpoint.UpdateDataDocsAction(name="docs"),
        gxl.WriteLabelReportAction(
            name="report", directory="${OUT}", report_url=f"https://desk:{PASSWORD}@reports.example"
        ),
        gx.checkpoint.SlackNotificationAction(
            name="slack", slack_webhook=f"{address}/slack", renderer=gxl.LabelSlackRenderer()
        ),
        gx.checkpoint.MicrosoftTeamsNotificationAction(
            name="teams", teams_webhook=f"{address}/teams", renderer=gxl.LabelTeamsRenderer()
        ),
    ]
    run = checkpoint_for(context_at(Path.cwd()), expectations, actions).run({"dataframe": frame})
    assert all("details" in each.result for each in next(iter(run.run_results.values())).results)

    found = {str(path): text_in(path) for path in Path().rglob("*") if path.is_file()}
    found |= {"printed": repr(printed), "alerts": json.dumps(received), "log": run.describe()}
    assert "'vendor'" in found["r.md"]
    assert f"{CELL}_a" in found["report.html"].partition("<table")[0]
    for name, text in found.items():
        assert not [mark for mark in (EXCLUDED, *PASSWORD.split("@")) if mark in text], name
        may_hold_cells = name.startswith((*FOR_REVIEWERS, "out/", "saved.model", "suite.model"))
        assert may_hold_cells or CELL not in text, name


def test_an_excluded_column_is_in_a_task_only_if_it_is_asked_for(tmp_path):
    how = {"exclude_columns": "patient", "show_columns": "patient"}
    audit_labels(marked(), "label", **how).export_suspects(tmp_path / "tasks.json")
    assert EXCLUDED in (tmp_path / "tasks.json").read_text()


def test_a_saved_model_holds_no_word_or_category_of_one_row(tmp_path):
    frame = table(90, noise=0, apart=7)[0]
    frame["name"] = [f"Jane {CELL}{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(90)]
    frame["town"] = [f"{CELL}town", *["big"] * 44, *["small"] * 45]
    fit_reference(frame, "label", id_columns="id").save(tmp_path / "saved.model")
    saved = text_in(tmp_path / "saved.model")
    assert ("jane" in saved, "small" in saved, CELL in saved) == (True, True, False)


@pytest.mark.parametrize(
    ("url", "public", "is_secret"),
    [
        ("https://me:p@ss/w@rd@host/a.csv", "https://host/a.csv", True),
        ("https://host/a.csv?X-Amz-Signature=abc", "https://host/a.csv", True),
        ("https://host:8080/a@2.csv?page=1", "https://host:8080/a@2.csv", False),
        ("https://me:${KEY}@host/a.csv?sig=${SIG}", "https://host/a.csv", False),
    ],
)
def test_what_counts_as_a_secret(url, public, is_secret):
    assert (without_secrets(url), has_a_secret(url)) == (public, is_secret)


def test_a_secret_is_refused_where_gx_would_store_it():
    url = f"https://desk:{PASSWORD}@store.example/a.csv"
    with pytest.raises(ValueError, match=r"\$\{LABELS_URL\}") as refusal:
        gxl.ExpectColumnLabelsToAgreeWithReference(column="label", max_value=0.1, reference=url)
    assert "zqword" not in str(refusal.value)
    with pytest.raises(ValueError, match="would store"):
        gxl.WriteLabelReportAction(name="report", history=url)
    unset = gxl.ExpectColumnLabelsToAgreeWithReference(
        column="label", max_value=0.1, reference="${UNSET_URL}"
    )
    assert "is not set" in reason(validate(table(60)[0], unset))


def test_a_stored_expectation_with_a_secret_runs_and_does_not_repeat_it():
    frame, url = table(200, noise=0, apart=7)[0], f"memory://desk:{PASSWORD}@store/trusted.csv"
    frame.to_csv(url, index=False)
    stored = gxl.ExpectColumnLabelsToAgreeWithReference(
        column="label", max_value=0.1, reference=url, id="5c1d2f0e-52b5-4c7b-9a57-3d1f6f0b8a11"
    )
    result = validate(frame, stored)
    assert result.success
    assert "zqword" not in json.dumps(result.to_json_dict()) + result.describe()


def test_markup_in_the_labels_name_is_text_in_data_docs(tmp_path):
    name = "<img src=x onerror=alert(1)>"
    expectation = gxl.ExpectColumnLabelsToNotConflict(column=name)
    context = context_at(tmp_path)
    gate = checkpoint_for(context, [expectation], [gx.checkpoint.UpdateDataDocsAction(name="docs")])
    gate.run({"dataframe": table(60)[0].rename(columns={"label": name})})
    pages = "".join(path.read_text() for path in tmp_path.rglob("*.html"))
    assert ("&lt;img src=x" in pages, name in pages) == (True, False)
