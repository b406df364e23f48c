"""Filling in review files from known labels."""

import numpy as np
import pandas as pd

TEXT = {"dtype": str, "keep_default_na": False}


def labelled(n_rows=2000, wrong=0.0):
    """Ids, labels and a note, with nothing to learn from; and the true labels by id."""
    truth = pd.Series(np.resize(["ham", "spam"], n_rows), [f"m{n:04d}" for n in range(n_rows)])
    labels = truth.mask(
        np.arange(n_rows) < wrong * n_rows, truth.map({"ham": "spam", "spam": "ham"})
    )
    return pd.DataFrame({"id": truth.index, "label": labels.to_numpy(), "note": "hi"}), truth


def answer(path, truth, lines=None):
    """Decide the first lines of a CSV file, and give the sheet."""
    sheet = pd.read_csv(path, **TEXT)
    right = truth[sheet["id"]].to_numpy()
    done = np.arange(len(sheet)) < (len(sheet) if lines is None else lines)
    wrong = done & (sheet["label"] != right)
    sheet["decision"] = np.select([wrong, done], ["relabel", "keep"], "")
    sheet["corrected_label"] = np.where(wrong, right, "")
    sheet.to_csv(path, index=False)
    return sheet
