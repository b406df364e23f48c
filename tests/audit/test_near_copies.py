import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from benchmarks.near_copies import KINDS, with_copies
from gx_label_noise import audit_labels
from tests.gate import validate


@pytest.mark.parametrize("kind", KINDS)
def test_copies_share_a_group_and_leak_between_splits(kind, rng):
    frame, original = with_copies(kind, 500, rng)
    groups = audit_labels(frame, "label").near_copies.reindex(frame.index)
    copies = np.flatnonzero(original != np.arange(len(frame)))
    assert np.mean(groups[copies].to_numpy() == groups[original[copies]].to_numpy()) > 0.9
    assert groups.count() <= 2 * len(copies) + 2

    split = frame.drop(columns="label").assign(split=np.where(frame.index < 400, "train", "test"))
    exact, near = validate(
        split, *(gxl.ExpectColumnLabelsToNotConflict(column="split", near=n) for n in (False, True))
    ).results
    assert (exact.success, near.success) == (True, False)
    assert near.result["details"]["n_conflicts"] == pytest.approx(
        np.sum(original[copies] < 400), abs=3
    )


def test_a_table_with_no_copies_has_no_group(rng):
    frame = pd.DataFrame(rng.normal(size=(600, 4))).assign(label=np.arange(600) % 2)
    assert audit_labels(frame, "label").near_copies.empty
