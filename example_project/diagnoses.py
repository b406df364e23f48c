"""A table labelled by people: breast tumours that physicians diagnosed, which scikit-learn ships.

The data is by W. H. Wolberg, W. N. Street and O. L. Mangasarian, University of Wisconsin.
"""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer


def diagnosed_table() -> pd.DataFrame:
    tumours = load_breast_cancer(as_frame=True)
    table = tumours.data.filter(like="mean").assign(diagnosis=tumours.target_names[tumours.target])
    return table.rename_axis("case").reset_index()


def rule_labelled_table() -> pd.DataFrame:
    """The same rows, labelled by their size alone. The features agree with every such error."""
    table = diagnosed_table()
    is_large = table["mean radius"] > 13.5
    return table.assign(diagnosis=is_large.map({True: "malignant", False: "benign"}))


def answer_from_the_records(spot_check: Path) -> None:
    """In place of a reviewer, who would open the file: fill it in from the published diagnoses."""
    sheet = pd.read_csv(spot_check)
    published = diagnosed_table().set_index("case")["diagnosis"][sheet["case"]].to_numpy()
    is_right = sheet["label"] == published
    sheet["decision"] = is_right.map({True: "keep", False: "relabel"})
    sheet["corrected_label"] = pd.Series(published).mask(is_right)
    sheet.to_csv(spot_check, index=False)
