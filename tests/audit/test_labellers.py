"""Labels that go wrong on ambiguous rows, as people's do."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels
from tests.gate import validate
from tests.support import f1


@pytest.fixture(scope="module")
def guessed():
    """The truth is the side of a line. The labeller sees the line blurred."""
    generator = np.random.default_rng(5)
    frame = pd.DataFrame(generator.normal(size=(1200, 3))).add_prefix("x")
    labels = generator.random(1200) < expit(4 * frame["x0"])
    return frame.assign(label=labels), (labels != (frame["x0"] > 0)).to_numpy()


def test_errors_on_ambiguous_rows_count_only_when_asked(guessed):
    frame, wrong = guessed
    default, people = (audit_labels(frame, "label", labelled_by=by) for by in (None, "people"))
    assert default.noise_rate.estimate < wrong.mean() / 4
    assert people.noise_rate.estimate > wrong.mean() / 2
    assert f1((people.rows["status"] == "suspect").to_numpy(), wrong) > 0.6

    assert default.verdict(0.04).state == "undecided"
    assert people.verdict(0.04, "estimate").outcome == "failed"
    assert "people made the labels" in people.verdict(0.04).rests_on


def test_an_expectation_takes_it_and_another_word_is_refused(guessed):
    check = gxl.ExpectColumnLabelNoiseRateToBeBetween(
        column="label", labelled_by="people", max_value=0.04
    )
    assert validate(guessed[0], check).result["observed_value"] > 0.04
    with pytest.raises(LabelAuditError, match="people"):
        audit_labels(guessed[0], "label", labelled_by="rules")
