"""What must not change a result."""

import json

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import gx_label_noise.expectations as gxl
from gx_label_noise import audit_labels
from gx_label_noise.declaring import BOUNDS, METHODS, ROLES
from tests.gate import context_at
from tests.support import table

QUICK = {"deadline": None, "derandomize": True, "phases": [Phase.generate]}


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=6, **QUICK)
@given(
    seed=st.integers(0, 999),
    digits=st.integers(0, 3),
    unit=st.sampled_from([1e-6, 0.3048, 1000.0]),
    names=st.permutations(["b", "A", 3]),
)
def test_order_units_class_names_and_threads_change_nothing(method, seed, digits, unit, names):
    generator = np.random.default_rng(seed)
    frame = table(90, 3, noise=0.1, apart=4, features=3, seed=seed)[0].round(digits)
    frame["kind"] = generator.choice(["p", "q", None], 90)
    rename = dict(zip(["cat", "dog", "eel"], names, strict=True))
    other = frame.assign(x1=(frame["x1"] + 5) * unit, label=frame["label"].map(rename))
    other = other.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    before = other.copy()

    first, second = (
        audit_labels(frame, "label", method=method, n_jobs=1),
        audit_labels(other, "label", method=method, n_jobs=2),
    )
    rows = second.rows.sort_index()
    np.testing.assert_allclose(rows["score"], first.rows["score"], atol=1e-4)
    assert rows["status"].equals(first.rows["status"])
    assert rows["suggested_label"].tolist() == first.rows["suggested_label"].map(rename).tolist()
    assert second.separability.cut_edge_weight == pytest.approx(first.separability.cut_edge_weight)
    pd.testing.assert_frame_equal(other, before)


names, shares = st.text(min_size=1, max_size=5), st.floats(0, 1)
COMMON = {
    "feature_columns": st.lists(names | st.integers(0, 9), max_size=3),
    "id_columns": st.lists(names, max_size=2),
    "group_column": names,
    "roles": st.dictionaries(names, st.sampled_from(ROLES), max_size=2),
    "max_unassessed": shares | st.just({"$PARAMETER": "most"}),
    "random_state": st.integers(0, 2**31),
}
OWN = {
    gxl.ExpectColumnLabelsToBeSeparable: {"max_p_value": shares, "n_neighbors": st.integers(1, 9)},
    gxl.ExpectColumnLabelsToNotBeSuspicious: {
        "method": st.sampled_from(METHODS),
        "method_params": st.dictionaries(names, shares | st.integers(0, 9), max_size=2),
    },
    gxl.ExpectColumnLabelNoiseRateToBeBetween: {
        "max_value": shares,
        "bound": st.sampled_from(BOUNDS),
        "by": names,
    },
    gxl.ExpectColumnLabelsToNotConflict: {"mostly": shares},
    gxl.ExpectColumnLabelsToAgreeWithReference: {
        "max_value": shares,
        "reference": names,
        "review": names,
    },
}


@pytest.mark.parametrize("kind", OWN)
@settings(max_examples=15, **QUICK)
@given(data=st.data())
def test_options_survive_saving(kind, data):
    fields = data.draw(st.fixed_dictionaries({"column": names, **OWN[kind]}, optional=COMMON))
    context = context_at()
    context.suites.add(gx.ExpectationSuite("saved", [kind(**fields)]))
    stored = json.dumps(context.suites.get("saved").to_json_dict())
    (loaded,) = gx.ExpectationSuite(**json.loads(stored)).expectations
    assert {name: getattr(loaded, name) for name in fields} == fields
