"""The example's data: the wine cultivars that scikit-learn ships (M. Forina et al.)."""

import pandas as pd
from sklearn.datasets import load_wine

from gx_label_noise.detectors import corrupt_labels


def clean_table() -> pd.DataFrame:
    wine = load_wine(as_frame=True)
    table = wine.data.copy()
    table.insert(0, "bottle", [f"B{number:03d}" for number in range(len(table))])
    table["cultivar"] = wine.target_names[wine.target]
    return table


def noisy_table() -> pd.DataFrame:
    """The same rows, with 12% of the labels moved to another class."""
    table = clean_table()
    return table.assign(cultivar=corrupt_labels(table["cultivar"], 0.12))
