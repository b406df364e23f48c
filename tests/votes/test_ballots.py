"""Votes on a scale, as lists, and with a column for each annotator."""

import json

import krippendorff
import numpy as np
import pandas as pd
import pytest
from nltk.metrics import masi_distance
from nltk.metrics.agreement import AnnotationTask

import gx_label_noise.expectations as gxl
from gx_label_noise import audit_votes
from tests.gate import validate

PEOPLE = ["a", "b", "c", "d"]
LONG = {"item_column": "item", "annotator_column": "who"}


@pytest.fixture
def stars(rng):
    """Annotator d votes at random, and a fifth of the cells are blank."""
    votes = np.clip(rng.integers(1, 8, (60, 1)) + rng.integers(-1, 2, (60, 4)), 1, 7).astype(float)
    votes[:, 3] = rng.integers(1, 8, 60)
    return pd.DataFrame(np.where(rng.random((60, 4)) < 0.2, np.nan, votes), columns=PEOPLE)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_alpha_equals_the_krippendorff_packages_in_either_shape(stars, level):
    expected = krippendorff.alpha(stars.T.to_numpy(), level_of_measurement=level)
    long = stars.rename_axis("item").reset_index().melt("item", var_name="who").dropna()
    assert audit_votes(stars, PEOPLE, level=level).agreement == pytest.approx(expected)
    assert audit_votes(long, "value", level=level, **LONG).agreement == pytest.approx(expected)
    check = gxl.ExpectColumnVotesToAgree(column=PEOPLE, level=level, min_agreement=0.2)
    assert validate(stars, check).result["observed_value"] == pytest.approx(expected)


def test_on_a_scale_the_consensus_is_the_median_and_only_far_votes_are_wrong(stars):
    crowd = audit_votes(stars, PEOPLE, level="interval")
    assert crowd.items["label"].tolist() == stars.median(axis=1).dropna().tolist()
    assert crowd.verdict(None, max_annotator_error=0.1).failing == ("d",)
    assert (
        'level="ordinal"'
        in dict(audit_votes(stars[PEOPLE[:3]], PEOPLE[:3]).findings)["numeric_label"]
    )


def test_a_wide_sheet_on_the_command_line(cli, stars):
    stars.rename_axis("song").to_csv("a.csv")
    flags = [word for name in PEOPLE for word in ("--label", name)]
    outputs = "--output", "items.csv", "--suspects", "review.html", "--top", 5, "--json"
    done = cli("votes", "a.csv", *flags, "--item", "song", "--level", "ordinal", *outputs)
    expected = krippendorff.alpha(stars.T.to_numpy(), level_of_measurement="ordinal")
    assert json.loads(done.out)["votes"]["agreement"] == pytest.approx(expected)
    assert pd.read_csv("items.csv").columns[0] == "song"
    assert "a column for each annotator" in cli("votes", "a.csv", "--label", "a").err


def test_lists_of_tags_agree_in_any_order_and_alpha_equals_nltks(cli, rng):
    truth = rng.random((40, 4)) < 0.4
    lines = []
    for item, who in np.ndindex(40, 3):
        marks = np.r_[truth[item] ^ (rng.random(4) < 0.08), True]
        lines.append((who, item, rng.permutation(np.array(list("pqrst"))[marks]).tolist()))
    votes = pd.DataFrame(lines, columns=["who", "item", "label"])
    task = AnnotationTask([(*line[:2], frozenset(line[2])) for line in lines], masi_distance)
    crowd = audit_votes(votes, "label", **LONG)
    assert crowd.agreement == pytest.approx(task.alpha(), abs=1e-3)
    n_votes = votes.explode("label").groupby(["item", "label"]).size()
    assert crowd.items["label"].explode().tolist() == [tag for _, tag in n_votes[n_votes > 1].index]

    votes.assign(label=votes["label"].str.join("#")).to_csv("a.csv", index=False)
    command = "votes", "a.csv", "--label", "label", "--item", "item", "--annotator", "who"
    assert "--tag-separator '#'" in cli(*command).out
    done = cli(
        *command, "--tag-separator", "#", "--json", "--suspects", "r.html", "--output", "o.csv"
    )
    assert json.loads(done.out)["votes"]["agreement"] == pytest.approx(crowd.agreement)
