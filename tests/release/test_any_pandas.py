"""What was stored under one version of pandas fits under another. CI runs this under pandas 2 too."""

from datetime import date, datetime

import pandas as pd

from gx_label_noise import audit_labels, fit_reference
from gx_label_noise.data.keys import hash_cells, hash_text
from gx_label_noise.data.values import as_seconds
from tests.support import table

FRAME = table(120, noise=0.1, apart=8)[0].round(2)


def test_placeholder_dates_and_hashes_do_not_depend_on_pandas():
    last_day = (datetime(9999, 12, 31) - datetime(1970, 1, 1)).total_seconds()
    for cell in ("9999-12-31", "9999-12-31T02:00+02:00", date(9999, 12, 31)):
        assert as_seconds(pd.Series(["2024-01-01", cell], dtype=object))[1] == last_day
    assert hash_text(["label"]).tolist() == [6423562128233429612]


def test_what_pandas_2_stored_beside_a_placeholder_date_still_fits(cli):
    """It read such a date as a blank, so a blank stands in for it here."""
    days = pd.Series(pd.date_range("2024-01-01", periods=120).strftime("%F"))
    then, now = (
        FRAME.assign(until=days.mask(days.index % 2 == 0, far)) for far in (None, "9999-12-31")
    )
    assert hash_cells(then, ["until"]).tolist() != hash_cells(now, ["until"]).tolist()
    model = fit_reference(then, "label", id_columns="id")
    rows = [
        audit_labels(each, "label", reference=model, id_columns="id").rows for each in (then, now)
    ]
    pd.testing.assert_frame_equal(*rows)

    then.to_csv("a.csv", index=False)
    cli("check", "a.csv", "--label", "label", "--suspects", "review.csv")
    pd.read_csv("review.csv").assign(decision="keep").to_csv("review.csv", index=False)
    now.to_csv("a.csv", index=False)
    assert cli("check", "a.csv", "--label", "label", "--review", "review.csv").code == 0
