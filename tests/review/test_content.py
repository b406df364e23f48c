"""A decision belongs to the content that its reviewer saw."""

import json

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import (
    LabelAuditError,
    apply_review,
    audit_labels,
    draw_spot_check,
    judge_spot_check,
)
from tests.features.shapes import write_folder
from tests.review.reviewer import TEXT, labelled
from tests.support import table

ID = {"id_columns": "id"}


@pytest.fixture
def today(rng):
    frame = table(200, noise=0.1, apart=8)[0]
    return frame.assign(
        note=[f"Parcel number {n}  came late" for n in rng.permutation(200)],
        day=pd.Timestamp("2026-03-01 08:30") + pd.to_timedelta(rng.integers(99, size=200), "D"),
        paid=rng.random(200) < 0.5,
        count=pd.Series(rng.integers(9, size=200)).where(rng.random(200) < 0.8),
        vector=list(rng.normal(size=(200, 3))),
    )


@pytest.fixture
def review(today, tmp_path):
    path = tmp_path / "review.csv"
    audit_labels(today, "label", **ID).export_suspects(path)
    pd.read_csv(path, **TEXT).assign(decision="relabel").to_csv(path, index=False)
    return path


def through_csv(frame, folder, **reading):
    frame.assign(vector=frame["vector"].map(lambda v: json.dumps(list(v)))).to_csv(
        folder / "t.csv", index=False
    )
    return pd.read_csv(folder / "t.csv", **reading)


SAME_ROWS = {
    "saved and read": through_csv,
    "read as text": lambda f, folder: through_csv(f, folder, dtype=str),
    "as float32": lambda f, _: f.astype({"x0": np.float32}),
    "standardised": lambda f, _: f.assign(
        **{n: (f[n] - f[n].mean()) / f[n].std() for n in ("x0", "x1")}
    ),
    "tidied": lambda f, _: f.assign(note=f["note"].str.lower(), count=f["count"].fillna(0)),
    "other columns": lambda f, _: f.drop(columns="note").assign(
        more=1, vector=f["vector"][::-1].array
    ),
    "sorted": lambda f, _: f.sort_values("x0"),
}
OTHER_ROWS = {
    "tomorrow's numbers": lambda f: f.assign(x0=f["x0"] + np.sin(np.arange(200)) * 9),
    "texts moved": lambda f: f.assign(note=np.roll(f["note"], 1)),
    "texts replaced": lambda f: f.assign(note=f["note"] + " again"),
    "blanked": lambda f: f.assign(x1=np.nan),
    "flattened": lambda f: f.assign(x1=0.0),
}


@pytest.mark.parametrize("change", SAME_ROWS)
def test_a_review_still_applies_to_the_same_rows(today, review, tmp_path, change):
    fixed = apply_review(SAME_ROWS[change](today, tmp_path), "label", review, **ID).sort_index()
    assert (fixed["label"] != today["label"]).sum() == len(pd.read_csv(review)) > 10


@pytest.mark.parametrize("change", OTHER_ROWS)
def test_no_decision_moves_to_another_row_with_the_same_id(today, review, change):
    other = OTHER_ROWS[change](today)
    with pytest.raises(LabelAuditError, match="is of other rows"):
        apply_review(other, "label", review, **ID)
    with pytest.raises(LabelAuditError, match="is of other rows"):
        audit_labels(other, "label", review=review, **ID)
    assert apply_review(other, "label", review, allow_unknown_ids=True, **ID)["label"].equals(
        other["label"]
    )
    unchecked = pd.read_csv(review, **TEXT).drop(columns="content_check")
    assert not apply_review(other, "label", unchecked, **ID)["label"].equals(other["label"])


def test_a_late_row_that_changed_stops_the_gate_and_is_asked_for_again(tmp_path):
    frame, path = labelled(300)[0], tmp_path / "spot.csv"
    draw_spot_check(frame, "label", path, rows=80, **ID)
    sheet = pd.read_csv(path, **TEXT).assign(decision="keep")
    sheet.to_csv(path, index=False)
    frame.loc[frame["id"] == sheet["id"][60], "note"] = "something else"
    with pytest.raises(LabelAuditError, match="with extend"):
        judge_spot_check(frame, "label", path, **ID)
    draw_spot_check(frame, "label", tmp_path / "again.csv", rows=80, extend=path, **ID)
    assert np.flatnonzero(pd.read_csv(tmp_path / "again.csv")["decision"].isna()).tolist() == [60]


def test_correct_alone_is_ambiguous():
    frame = labelled(4)[0]
    line = {"id": ["m0000"], "label": "ham", "suggested_label": "spam", "decision": "Correct"}
    with pytest.raises(LabelAuditError, match="keep if the label is correct, or relabel"):
        apply_review(frame, "label", pd.DataFrame(line), **ID)
    fixed = apply_review(frame, "label", pd.DataFrame(line).assign(corrected_label="spam"), **ID)
    assert fixed["label"][0] == "spam"


def test_one_name_in_two_files_hides_no_rejection():
    frame = labelled(4)[0]
    line = pd.DataFrame({"id": ["m0000"], "label": "ham", "reviewer": "desk 1"})
    with pytest.raises(LabelAuditError, match="a name of their own"):
        apply_review(
            frame, "label", [line.assign(decision="drop"), line.assign(decision="keep")], **ID
        )
    later = [line.assign(decision="unsure"), line.assign(decision="drop")]
    assert len(apply_review(frame, "label", later, **ID)) == 3


def test_another_image_under_the_same_name_is_another_row(tmp_path):
    folder, path = write_folder(tmp_path / "photos", each=3), tmp_path / "spot.csv"
    draw_spot_check(folder, "label", path)
    pd.read_csv(path, **TEXT).assign(decision="keep").to_csv(path, index=False)
    assert judge_spot_check(folder, "label", path).n_reviewed == 10
    (folder / "disc/0.png").write_bytes((folder / "cross/0.png").read_bytes())
    with pytest.raises(LabelAuditError, match=r"has changed or moved, for 'disc/0\.png'"):
        judge_spot_check(folder, "label", path)


def test_a_wide_table_is_not_taken_for_another_by_its_column_names(tmp_path, rng):
    """Among this many names, a short digest gives some checked column a twin."""
    frame = pd.DataFrame(rng.normal(size=(12, 9000))).add_prefix("gene_").assign(label=[0, 1] * 6)
    draw_spot_check(frame, "label", path := tmp_path / "spot.csv")
    pd.read_csv(path, **TEXT).assign(decision="keep").to_csv(path, index=False)
    assert judge_spot_check(frame, "label", path).n_reviewed == 12
