"""A contract from a trusted table."""

import shutil
from pathlib import Path

import great_expectations as gx
import numpy as np
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import load_suite, suggest_suite
from gx_label_noise.detectors import corrupt_labels, separability
from tests.gate import context_at, reason, validate
from tests.kinds.tables import prices
from tests.support import table

FRAME = table(1200, 3, noise=0, apart=3.5)[0]
TRUSTED, LATER = FRAME[:600], FRAME[600:]


@pytest.fixture(scope="module")
def contract():
    return suggest_suite(TRUSTED, "label", id_columns="id")


def remapped(frame):
    names = sorted(frame["label"].unique())
    return frame.assign(label=frame["label"].map(dict(zip(names, np.roll(names, 1), strict=True))))


def test_the_two_files_run_wherever_they_are_moved(contract, cli):
    contract.save("contract/suite.json")
    shutil.move("contract", "elsewhere")
    LATER.to_csv("clean.csv", index=False)
    remapped(LATER).to_csv("remapped.csv", index=False)
    files = "clean.csv", "remapped.csv"
    assert [cli("check", f, "--suite", "elsewhere/suite.json").code for f in files] == [0, 1]

    suite = context_at().suites.add(load_suite("elsewhere/suite.json"))
    checks = [each.copy(update={"id": None}) for each in suite.expectations]
    assert checks[0].id_columns == ["id"]
    noisy = validate(LATER.assign(label=corrupt_labels(LATER["label"], 0.2)), *checks)
    assert [result.success for result in noisy.results] == [False, False]
    Path("elsewhere/suite.model").unlink()
    assert "load_suite" in reason(validate(LATER, checks[0]))


@pytest.mark.parametrize("n_rows", [1, 12, 40, 150])
def test_no_batch_fails_the_cut_edge_weight_for_being_small(contract, n_rows, tmp_path):
    contract.save(path := tmp_path / "suite.json")
    separable = load_suite(path).expectations[1]
    assert all(validate(LATER[at : at + n_rows], separable.copy()).success for at in (0, 200, 400))


def test_the_limit_follows_the_weight_of_batches_that_are_like_the_table(contract, tmp_path):
    contract.save(path := tmp_path / "suite.json")
    separable, X = load_suite(path).expectations[1], LATER.drop(columns=["id", "label"])
    X = (X - X.mean()) / X.std()
    for n_rows in (50, 600):
        weight = separability(X[:n_rows], LATER["label"][:n_rows]).cut_edge_weight
        assert weight < separable.limit_for(n_rows) < weight + 2 / np.sqrt(n_rows)
    with pytest.raises(ValueError, match="number of rows"):
        gxl.ExpectColumnLabelsToBeSeparable(
            column="y", max_cut_edge_weight=0.1, max_by_rows={"few": 0.2}
        )


def test_what_it_says_would_be_caught_is_caught(contract):
    caught = contract.sensitivity["caught"]
    assert (caught[0.0], caught[0.2], caught[1.0]) == (0, 3, 3)
    assert contract.sensitivity["noise_rate"][0.2] == pytest.approx(0.2, abs=0.05)
    assert "Protect it like the table" in str(contract)
    assert "spot" not in str(contract)


def test_an_unsaved_suite_outlives_its_suggestion_and_stops_another_unit():
    frame = prices(624)[0][24:]
    suite = suggest_suite(frame[:400], "label", task="number", id_columns="id").suite
    assert isinstance(suite, gx.ExpectationSuite)
    later, (gate,) = frame[400:], suite.expectations
    assert validate(later, gate.copy()).success
    assert not validate(later.assign(label=later["label"] * 100), gate.copy()).success


def test_weak_features_are_said_first_and_lead_to_a_spot_check(cli):
    table(300, noise=0, apart=1)[0].to_csv("weak.csv", index=False)
    done = cli("suggest", "weak.csv", "--label", "label", "--id", "id")
    assert done.err.startswith("The features are too weak")
    assert "gx-label-noise spot-check weak.csv --label label --id id" in done.err
    Path("suite.json").write_text(done.out)
    assert Path(load_suite("suite.json").expectations[0].reference).exists()
