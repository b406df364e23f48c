"""Tables that break label tools, through each door that they apply to."""

import html
import json
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from great_expectations.expectations.row_conditions import Column
from scipy import sparse

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels
from gx_label_noise.audit.sample import Sample
from gx_label_noise.data.source import FrameSource
from gx_label_noise.declaring import METHODS
from gx_label_noise.detectors import corrupt_labels
from gx_label_noise.options import Options
from tests.audit.results import columns, notes
from tests.gate import context_at, frame_definition, reason, validate
from tests.support import ROOT, blobs, f1, table

FRAME, WRONG = table(400, noise=0.08)
FRAME = FRAME.drop(columns="id")
CODES = (FRAME["label"] == "dog") * 1
NORMAL = np.random.default_rng(1).normal(size=10_000)
RATE = gxl.ExpectColumnLabelNoiseRateToBeBetween


def suspect(audit):
    return (audit.rows["status"] == "suspect").to_numpy()


@pytest.fixture(scope="module")
def plain():
    return audit_labels(FRAME, "label")


def assert_sees_the_noise(result):
    assert result["noise_rate"]["estimate"] == pytest.approx(0.08, abs=0.02), result


@pytest.mark.parametrize(
    "labels",
    [
        CODES.astype(bool),
        CODES * 2 - 1,
        CODES + 1.0,
        CODES.astype("Int64"),
        CODES.astype("boolean"),
        CODES.astype("int8[pyarrow]"),
        FRAME["label"].astype("string[pyarrow]"),
        FRAME["label"].astype(pd.CategoricalDtype(["unused", "dog", "cat"])),
        CODES.map({0: 1, 1: "a"}),
        CODES.map({0: "NA", 1: "None"}),
        CODES.map({0: pd.Timestamp("2024-01-01"), 1: pd.Timestamp("2023-01-01")}),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_of_any_type_give_the_same_scores_and_come_back_as_they_were(labels, plain):
    audit = audit_labels(FRAME.assign(label=labels), "label")
    np.testing.assert_allclose(audit.rows["score"], plain.rows["score"], atol=1e-9)
    assert audit.rows["label"].equals(labels.rename("label"))
    assert audit.rows["suggested_label"].dtype == labels.dtype
    assert set(audit.rows["suggested_label"]) == set(labels)
    json.dumps(audit.to_dict(), allow_nan=False)
    assert validate(
        FRAME.assign(label=labels), gxl.ExpectColumnLabelsToNotBeSuspicious(column="label")
    ).result["unexpected_count"] == len(plain.suspects)


def test_null_labels_are_counted_and_too_many_stop_the_check(door):
    result = door(FRAME.assign(label=FRAME["label"].mask(FRAME.index % 10 == 0)))
    assert (result["n_rows"], result["statuses"]["unassessed"]) == (400, 40)
    assert_sees_the_noise(result)
    sparse_labels = FRAME.assign(label=FRAME["label"].mask(FRAME.index % 2 == 0))
    assert "200 of 400 rows are unassessed" in door(sparse_labels)
    assert door(sparse_labels, max_unassessed=0.5)["n_assessed"] == 200


def test_spellings_that_split_a_class_are_named_and_cannot_pass(door):
    labels = (
        FRAME["label"]
        .mask((CODES == 0) & (FRAME.index % 3 == 0), "Cat")
        .mask((CODES == 0) & (FRAME.index % 3 == 1), "cat ")
    )
    found = door(FRAME.assign(label=labels))
    assert found["verdict"]["outcome"] != "passed"
    assert "'Cat', 'cat', 'cat '" in notes(found, "spellings")[0]


@pytest.mark.parametrize("method", METHODS)
def test_small_classes_are_unassessed_and_disturb_nothing(method, rng):
    strays = FRAME[:22].assign(
        x0=rng.normal(size=22) * 9, label=[*map(str, range(20)), "pair", "pair"]
    )
    audit = audit_labels(pd.concat([FRAME, strays]), "label", method=method)
    np.testing.assert_allclose(
        audit.rows["score"][:400],
        audit_labels(FRAME, "label", method=method).rows["score"],
        atol=1e-9,
    )
    assert set(audit.rows["status"][400:]) == {"unassessed"}
    assert audit.rows["score"][400:].isna().all()
    (note,) = notes(audit.to_dict(), "small_classes")
    assert "22 rows" in note


def test_classes_of_30_15_and_2(door):
    frame = pd.concat(
        [FRAME[CODES == 0][:30], FRAME[CODES == 1][:15], FRAME[-2:].assign(label="rare")]
    )
    result = door(frame)
    assert result["n_assessed"] == 45
    assert "'rare'" in notes(result, "small_classes")[0]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(label=NORMAL[:400]), "not one class per row"),
        (FRAME.assign(label=NORMAL[:400].round(1)), "not one class per row"),
        (FRAME.assign(label=[["a", "b"], ["a"]] * 200), "not one class per row"),
        (FRAME.assign(label=[f"row {n}" for n in range(400)]), "not one class per row"),
        (
            pd.DataFrame({"x": NORMAL, "label": np.arange(10_000) // 5}),
            "limit of 1,000 classes",
        ),
        (FRAME[:0], "no rows"),
        (FRAME.assign(label="cat"), "one class only"),
        (FRAME.assign(label=None), "is missing"),
        (FRAME[["label"]].assign(a=1, b=None, c="x"), "no usable feature"),
        (FRAME[["label"]].assign(copy=CODES), "leak"),
        (FRAME.rename(columns={"label": "Lable"}), "Did you mean 'Lable'?"),
        (FRAME.assign(label=NORMAL[:400] > 0), "Cannot tell"),
        (FRAME.assign(vector=[[1.0], [1.0, 2.0]] * 200), "vectors of lengths 1 and 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_checked_is_refused_with_its_cause(door, frame, message):
    assert message in door(frame)


@pytest.mark.parametrize(
    "expectation",
    [
        lambda **more: gxl.ExpectColumnLabelsToBeSeparable(max_p_value=1, **more),
        lambda **more: gxl.ExpectColumnLabelsToNotBeSuspicious(mostly=0, method="cut_edge", **more),
        lambda **more: gxl.ExpectColumnLabelsToNotConflict(mostly=0, **more),
        lambda **more: RATE(max_value=1, **more),
    ],
)
def test_no_gate_passes_unchecked_however_loose_its_limit(expectation):
    assert "no rows" in reason(
        validate(FRAME, expectation(column="label", row_condition=Column("x0") > 99))
    )
    assert "one class" in reason(
        validate(FRAME, expectation(column="label", row_condition=Column("label") == "cat"))
    )
    assert "Did you mean 'x1'" in reason(
        validate(FRAME, expectation(column="label", feature_columns=["X1"]))
    )
    assert "named 'x0'" in reason(
        validate(FRAME.rename(columns={"x1": "x0"}), expectation(column="label"))
    )
    assert "unassessed" in reason(
        validate(FRAME.assign(label=FRAME["label"][:300]), expectation(column="label"))
    )


def test_too_many_columns_and_other_containers_are_refused_up_front():
    with pytest.raises(LabelAuditError, match="limit is 10,000"):
        audit_labels(pd.DataFrame(np.zeros((200, 20_000))).assign(label=CODES), "label")
    with pytest.raises(LabelAuditError, match="must be a pandas DataFrame"):
        audit_labels(sparse.eye(9), "label")


@pytest.mark.parametrize(
    "index",
    [
        np.resize([30, 10, 10, 20], 400),
        pd.MultiIndex.from_product([range(200), ["b", "a"]], names=["n", None]),
    ],
)
def test_any_index_and_integer_column_names_are_kept(index, plain):
    frame = FRAME.set_axis(index).set_axis(range(6), axis=1)
    audit = audit_labels(frame, 5, feature_columns=[0, 1, 2, 3, 4])
    assert audit.rows.index.equals(frame.index)
    np.testing.assert_array_equal(suspect(audit), suspect(plain))
    assert sorted(audit.suspects.index) == sorted(frame.index[suspect(audit)])
    assert "Failed" in audit.to_html()
    found = validate(
        frame,
        gxl.ExpectColumnLabelsToNotBeSuspicious(column="5", exclude_columns=[]),
        result_format="COMPLETE",
    )
    assert found.result["unexpected_index_list"] == audit.suspects.index.tolist()


def test_wild_and_missing_cells_do_not_flatten_their_column(door):
    X, y, _ = blobs(400, noise=0.08, apart=6, features=2)
    X[:4] = [[1e300, 0], [0, -1e12], [np.inf, 0], [np.nan, -np.inf]]
    result = door(pd.DataFrame({"a": X[:, 0], "b": X[:, 1] * 1e-9, "empty": np.nan, "label": y}))
    assert_sees_the_noise(result)
    assert columns(result, "reason")["empty"] == "every value is missing"


def test_raw_columns_need_no_preparation_and_none_swamps_the_rest(door, rng):
    words = np.array([f"w{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(300)])
    frame = FRAME.assign(
        flag=rng.random(400) < 0.5,
        when=pd.to_datetime(rng.integers(0, 10**9, 400), unit="s", utc=True).tz_convert(
            "Asia/Tokyo"
        ),
        x0=[Decimal(f"{x:.3f}") for x in FRAME["x0"]],
        shop=[f"shop-{n}" for n in rng.integers(0, 300, 400)],
        note=[" ".join(rng.choice(words, 8)) for _ in range(400)],
        vector=list(rng.normal(size=(400, 50)) * 1000),
    )
    result = door(frame)
    expected = {
        "flag": "bool",
        "when": "date",
        "x0": "number",
        "shop": "category",
        "note": "text",
        "vector": "embedding",
    }
    assert columns(result, "role").items() >= expected.items()
    assert_sees_the_noise(result)
    assert "separability" not in result or result["separability"]["cut_edge_weight"] < 0.36


@pytest.mark.parametrize(
    "kind", ["text", "chinese", "category", "levels", "date", "embedding", "numbers as text"]
)
def test_each_kind_of_column_can_carry_the_signal_alone(kind, rng):
    n = 20_000 if kind == "levels" else 500
    truth = rng.integers(0, 2, n)
    pick = lambda pools, size: [rng.choice(pools[code], size) for code in truth]  # noqa: E731
    column = {
        "text": lambda: map(
            " ".join,
            pick(
                [
                    list(map("".join, zip("abcdefghij", "klmnopqrst", strict=True))),
                    ["red", "blue", "green", "pink", "ak"],
                ],
                9,
            ),
        ),
        "chinese": lambda: map("".join, pick([list("猫狗鱼鸟马牛羊"), list("红蓝绿黄黑白猫")], 9)),
        "category": lambda: np.ravel(pick([list("abcd"), list("wxyz")], 1)),
        "levels": lambda: [
            f"s{2 * level + code}"
            for level, code in zip(rng.integers(0, 20, n), truth, strict=True)
        ],
        "date": lambda: (
            pd.Timestamp("2024") + pd.to_timedelta(rng.random(n) * 90 + truth * 100, "D")
        ).astype(str),
        "embedding": lambda: rng.normal(size=(n, 30)) + truth[:, None],
        "numbers as text": lambda: (rng.normal(size=n) + truth * 6).astype(str),
    }[kind]()
    labels = corrupt_labels(truth, 0.08)
    assert (
        f1(
            suspect(audit_labels(pd.DataFrame({"only": list(column), "label": labels}), "label")),
            labels != truth,
        )
        > 0.9
    )


def test_a_category_of_5000_levels_stays_narrow(rng):
    frame, wrong = table(12_000)
    audit = audit_labels(
        frame.assign(shop=[f"s{n}" for n in rng.integers(0, 5000, 12_000)]), "label"
    )
    assert audit.columns.loc["shop", "role"] == "category"
    assert f1(suspect(audit), wrong) > 0.93


def test_identifiers_in_a_sorted_table_are_left_out(door, rng):
    ids = {
        "n": np.arange(400),
        "gappy": np.cumsum(rng.integers(1, 5, 400)) + 1000.0,
        "token": [str(uuid.UUID(int=n * 7919**9)) for n in range(400)],
        "digest": rng.integers(0, 2**62, 400),
        "orderId": np.sort(rng.choice(10**7, 400, replace=False)),
    }
    result = door(
        FRAME.sort_values("label").assign(**ids, income=rng.lognormal(11, 1, 400).round())
    )
    assert {name for name, used in columns(result, "used").items() if not used} == set(ids)
    assert_sees_the_noise(result)


def test_a_role_can_be_overridden():
    frame = FRAME.assign(n=np.arange(400), code=np.resize([1, 2, 3], 400))
    found = audit_labels(
        frame, "label", roles={"n": "number", "code": "category", "x0": "identifier"}
    ).columns
    assert found.loc[["n", "code", "x0"], "used"].tolist() == [True, True, False]
    assert found.loc["code", "role"] == "category"


@pytest.mark.parametrize(
    "leak",
    [
        {"leak": FRAME["label"].str.upper()},
        {"leak": CODES * 7.5},
        {"leak": CODES + NORMAL[:400] * 0.02},
        {"leak": CODES.mask(FRAME.index % 50 == 0, 1 - CODES)},
        {"leak": CODES.mask(FRAME.index % 3 == 0)},
        {"leak": FRAME["label"] + (NORMAL[:400].argsort() % 12).astype(str)},
        {
            "leak": [
                f"this is a {label} picture, number {n}" for n, label in enumerate(FRAME["label"])
            ]
        },
    ],
    ids=["copy", "code", "jittered", "nearly", "with gaps", "finer", "in text"],
)
def test_a_leak_is_named_and_hides_no_noise(door, leak):
    result = door(FRAME.assign(**leak))
    assert "'leak'" in notes(result, "leak")[0]
    assert_sees_the_noise(result)


def test_a_label_spread_over_several_columns_is_a_leak_too():
    frame, _ = table(600, 4)
    audit = audit_labels(frame.join(pd.get_dummies(frame["label"])), "label")
    assert_sees_the_noise(audit.to_dict())


def test_one_very_good_feature_of_a_clean_table_is_kept(rng):
    frame = FRAME.assign(
        label=(truth := rng.integers(0, 2, 400)), good=rng.normal(size=400) + 12 * truth
    )
    audit = audit_labels(frame, "label")
    assert audit.noise_rate.high < 0.01
    assert "'good'" in notes(audit.to_dict(), "leak")[0]


def test_a_mislabelled_group_is_not_vouched_for_by_itself(door, rng):
    patients = table(100, apart=7)[0].drop(columns="id").assign(patient=range(100))
    visits = patients.loc[patients.index.repeat(6)].reset_index(drop=True)
    visits["x0"] += rng.normal(size=600) * 0.02
    assert_sees_the_noise(door(visits, group_column="patient"))


def test_the_dissenter_among_30_equal_rows_is_suspect_and_in_a_conflict():
    clean = table(200, noise=0, apart=7)[0].drop(columns="id")
    frame = pd.concat([clean, clean.loc[[0] * 29]], ignore_index=True)
    frame.loc[228, "label"] = {"cat": "dog", "dog": "cat"}[frame["label"][0]]
    assert audit_labels(frame, "label").suspects.index.tolist() == [228]
    (conflict,) = validate(frame, gxl.ExpectColumnLabelsToNotConflict(column="label")).result[
        "details"
    ]["conflicts"]
    assert [row["id"]["row"] for row in conflict["rows"]] == [228, 0, *range(200, 228)]


@pytest.mark.parametrize("max_fit_rows", [20_000, 500])
def test_copies_from_a_bad_join_do_not_vouch(max_fit_rows, rng):
    rows = np.repeat(np.arange(400), rng.integers(1, 6, 400))
    joined = FRAME.iloc[rows].assign(n=np.arange(len(rows)))
    assert f1(suspect(audit_labels(joined, "label", max_fit_rows=max_fit_rows)), WRONG[rows]) > 0.9


@pytest.mark.parametrize("method", ["consensus", "cut_edge", "relaxation"])
def test_200_000_rows_over_three_yes_no_features(method, rng):
    answers = rng.random((200_000, 3)) < 0.5
    truth = answers.sum(axis=1) > 1
    frame = pd.DataFrame(answers).assign(label=corrupt_labels(truth, 0.05))
    audit = audit_labels(frame, "label", method=method)
    # Only the two unanimous corners have no neighbouring corner of the other class.
    clear = (method == "consensus") | (answers.sum(axis=1) % 3 == 0)
    np.testing.assert_array_equal(suspect(audit)[clear], (frame["label"] != truth)[clear])
    assert audit.noise_rate.estimate == pytest.approx(0.05, abs=0.003)
    assert audit.separability.n_rows == 200_000


def test_a_sample_is_stratified_independent_of_order_and_scores_every_row():
    frame, wrong = table(6000, 3, noise=0.02, apart=6, shares=[0.6, 0.39, 0.01])
    first, second = (audit_labels(rows, "label", max_fit_rows=600) for rows in (frame, frame[::-1]))
    np.testing.assert_allclose(first.rows["score"], second.rows["score"][::-1], atol=1e-9)
    assert f1(suspect(first), wrong) > 0.9
    assert first.to_dict()["sampled"]
    sample = Sample(FrameSource(frame), Options("label", max_fit_rows=600))
    sampled, sizes = sample.rows["label"].value_counts(), frame["label"].value_counts()
    assert sampled.to_dict() == {
        "cat": round(sizes["cat"] / 10),
        "dog": round(sizes["dog"] / 10),
        "eel": sizes["eel"],
    }


def test_one_expectation_on_two_tables_and_in_threads():
    gate, frames = RATE(column="label", max_value=0.05), [FRAME, table(400, noise=0)[0]] * 2
    context = context_at()  # GX has one current context, and cannot configure it from threads
    batches = [
        frame_definition(context, f"source {n}").get_batch({"dataframe": frame})
        for n, frame in enumerate(frames)
    ]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda b: b.validate(gate).result["observed_value"], batches))
    assert together == [audit_labels(frame, "label").noise_rate.estimate for frame in frames]
    assert together[0] > 0.05 > together[1]


def test_a_plain_script_works_with_nowhere_to_cache_and_opens_no_connection(tmp_path):
    """Numba is told to look for no cache folder but a missing one, as in a read-only install."""
    script = f"""
import os, sys
os.environ.update(NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR="")
calls = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and calls.append(event))
sys.path.insert(0, {str(ROOT)!r})
from tests.gate import validate
from tests.support import table
import gx_label_noise, gx_label_noise.expectations as gxl
frame = table(200)[0]
gx_label_noise.audit_labels(frame, "label").to_html()
print(validate(frame, gxl.ExpectColumnLabelNoiseRateToBeBetween(column="label", max_value=0.5)).success, calls)
"""
    Path(tmp_path, "job.py").write_text(script)
    done = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "True []\n", done.stderr


def test_a_vendor_column_that_hides_its_own_errors_is_named_and_left_out():
    frame = table(900, 2, noise=0, apart=5)[0].assign(vendor=np.resize(list("ABC"), 900))
    assert notes(audit_labels(frame, "label").to_dict(), "uneven_errors") == []
    careless = frame["vendor"] == "C"
    frame.loc[careless, "label"] = corrupt_labels(frame.loc[careless, "label"], 0.3)
    audit = audit_labels(frame, "label")
    (note,) = notes(audit.to_dict(), "uneven_errors")
    assert note.startswith("Where 'vendor' has 1 of its 3 values")
    assert "'vendor' is 'C'" in html.unescape(audit.to_html())
    assert not audit.columns["used"]["vendor"]
    assert audit.noise_rate.estimate == pytest.approx(0.1, abs=0.015)
    assert audit_labels(frame, "label", roles={"vendor": "category"}).columns["used"]["vendor"]


def test_a_real_feature_with_one_ambiguous_value_is_kept():
    generator = np.random.default_rng(0)
    truth = generator.integers(0, 2, 1500)
    grade = np.where(generator.random(1500) < 0.3, "mid", np.array(["low", "high"])[truth])
    frame = pd.DataFrame({"grade": grade, "x": generator.normal(size=1500) + truth, "label": truth})
    audit = audit_labels(frame, "label")
    assert audit.columns["used"].all()
    assert audit.noise_rate.estimate < 0.01
    assert notes(audit.to_dict(), "uneven_errors") == []


def test_weak_columns_do_not_turn_a_very_good_one_into_a_leak(rng):
    truth = rng.integers(0, 3, 600)
    weak = np.where(rng.random(600) < 0.55, truth, rng.integers(0, 3, 600))
    frame = pd.DataFrame(
        {"good": rng.normal(size=600) + 12 * truth, "weak": weak.astype(str), "label": truth}
    )
    assert audit_labels(frame, "label").noise_rate.high < 0.01
