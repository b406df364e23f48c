"""Cells as people write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import LabelAuditError
from gx_label_noise.data.cells import typed
from gx_label_noise.data.classes import spelling_groups
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, read_table


def read(*texts, **options):
    return typed(
        pd.Series(texts, dtype="string[pyarrow]", name="x"), FileOptions(**options), None
    ).tolist()


@pytest.mark.parametrize(
    "texts",
    [
        ("1,874.5", "-2", "0.25"),
        ("1.874,5", "\u22122", ",25"),
        ("$1,874.50", "($2.00)", "25%"),
        ("1\u202f874,50 \u20ac", "2-", "0,25 \u20ac"),
        ("CHF 1'874.5", "CHF -2", "CHF 0.25"),
        ("1874.5 kg", "-2 kg", "2.5e-1 kg"),
    ],
)
def test_numbers(texts):
    assert read(*texts) == [1874.5, -2, 0.25]


def test_what_is_no_number_keeps_its_text():
    assert read("1", "3+", "#DIV/0!", "n/a")[:3] == [1, "3+", "#DIV/0!"]
    assert read("007", "12") == ["007", "12"]
    assert read("10.0.0.1", "[0-10]") == ["10.0.0.1", "[0-10]"]
    assert read("5 kg", "7 kg", "5 g") == [5, 7, "5 g"]
    np.testing.assert_array_equal(read("[1, 2e0]", "[3,4]"), [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    "texts",
    [
        ("02/01/2024", "13/01/2024 15:30"),
        ("1/2/24", "1/13/24 3:30 PM"),
        ("2 Jan 2024", "Saturday, 13 January 2024 15:30:00"),
        ("Jan 2nd, 2024", "2024-01-13T16:30+01:00"),
        ("2024/01/02", "2024.1.13 15:30"),
    ],
)
def test_dates_that_read_one_way(texts):
    assert read(*texts) == [
        pd.Timestamp("2024-01-02", tz="UTC"),
        pd.Timestamp("2024-01-13 15:30", tz="UTC"),
    ]


def test_what_reads_two_ways_is_refused_until_told():
    with pytest.raises(LabelAuditError, match="decimals or thousands"):
        read("1,234", "950")
    assert read("1,234", "950", decimal=",") == [1.234, 950]
    assert read("1,234", "950", thousands=",") == [1234, 950]
    with pytest.raises(LabelAuditError, match="day or its month first"):
        read("01/02/2024", "03/04/2024")
    assert read("01/02/2024", date_format="%d/%m/%Y")[0].month == 2


def test_lines_that_are_no_rows_are_named(tmp_path):
    path = Path(tmp_path, "a.csv")
    path.write_text(
        "sep=;\nTarget;label\nitem;a;b;c;Label\nx;1,5;2;3;Total\nitem;a;b;c;Label\ny;2;2;3;Total\nTotal;3,5;4;6;\n"
    )
    source = read_table(path, FileOptions(), Wanted("label", (), lambda name: name != "item"))
    assert source.frame[["item", "a", "label"]].to_numpy().tolist() == [
        ["x", 1.5, "Total"],
        ["y", 2, "Total"],
    ]
    assert [message for _, message in source.notes] == [
        "The reader skipped 2 lines above the header.",
        "The reader skipped 1 row repeating the header.",
        "The reader skipped 1 row closing the table with a total.",
    ]


def test_spellings_differ_by_form_and_not_by_meaning():
    alike = [
        ["<=50K", "<=50K."],
        ["01", "1", "1,0"],
        ["Sci-Fi", "sci fi", "sci/fi"],
        ["1.5", "1.50"],
    ]
    apart = [">50K", "A", "A+", "A-", "-1", "15", "1-5", "C", "C#"]
    found = spelling_groups([*apart, *(name for group in alike for name in group)])
    assert sorted(map(sorted, found)) == sorted(map(sorted, alike))
