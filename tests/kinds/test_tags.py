"""A row's tags do not vouch for each other."""

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import audit_labels

N = 420
NAMES = np.array(["beach", "dog", "night", "rain"])


def photos(exclusive=False):
    """Features, the right tags as a matrix, and each row's rank in an accident."""
    rng = np.random.default_rng(5)
    has = np.eye(4, dtype=bool)[rng.integers(4, size=N)] if exclusive else rng.random((N, 4)) < 0.4
    frame = pd.DataFrame((6.5 * has + rng.normal(size=has.shape)).round(2)).add_prefix("f")
    return frame, has, rng.permutation(N) / N


def audit_of(frame, has, names=NAMES, **options):
    lists = [names[row].tolist() for row in has]
    return audit_labels(frame.assign(label=lists), "label", task="tags", **options)


def message_of(audit, kind):
    return " ".join(finding.message for finding in audit.findings if finding.kind == kind)


ACCIDENTS = {
    "other rows": lambda has: np.roll(has, 3, axis=0),
    "emptied": lambda has: 0 * has,
    "two swapped": lambda has: has[:, [1, 0, 2, 3]],
}


@pytest.mark.parametrize("accident", ACCIDENTS)
@pytest.mark.parametrize("exclusive", [False, True])
def test_a_large_accident_is_counted(accident, exclusive):
    frame, has, rank = photos(exclusive)
    given = np.where(rank[:, None] < 0.3, ACCIDENTS[accident](has), has).astype(bool)
    audit, wrong = audit_of(frame, given), (given != has).any(axis=1).mean()
    assert audit.noise_rate.estimate == pytest.approx(wrong, abs=0.07)
    assert audit.verdict(bound="low").outcome == "failed"
    assert audit.noise_rate.ceiling >= wrong - 0.01


def test_a_parent_does_not_vouch_for_its_child():
    frame, has, rank = photos(exclusive=True)
    given = np.where(rank[:, None] < 0.25, np.roll(has, 1, axis=1), has)
    with_parents = np.c_[given, given[:, :2].any(axis=1), given[:, 2:].any(axis=1)]
    audit = audit_of(frame, with_parents, np.r_[NAMES, ["place", "weather"]])
    assert audit.verdict(bound="low").outcome == "failed"
    assert audit.noise_rate.ceiling >= 0.25


def test_a_vendor_who_leaves_lists_empty_is_named():
    frame, has, rank = photos()
    frame["agence"] = np.array(list("vwxyz"))[(5 * rank).astype(int)]
    audit = audit_of(frame, has & (rank[:, None] >= 0.2))
    assert audit.noise_rate.estimate > 0.1
    assert "agence" in message_of(audit, "uneven_errors")


def test_a_count_of_the_tags_is_a_leak():
    frame, has, rank = photos()
    has[rank < 0.15, 0] ^= True
    audit = audit_of(frame.assign(anzahl=has.sum(axis=1)), has)
    assert audit.noise_rate.estimate == pytest.approx(0.15, abs=0.04)
    assert "anzahl" in message_of(audit, "leak")


def test_only_the_faulty_tag_is_named():
    frame, has, rank = photos()
    has[rank < 0.15, 1] ^= True
    message = message_of(audit_of(frame, has), "chance_or_noise")
    assert [name for name in NAMES if name in message] == ["dog"]


def test_a_tag_that_was_renamed_in_half_its_rows_does_not_pass():
    frame, has, rank = photos()
    given = np.c_[has, has[:, 1] & (rank < 0.5)]
    given[:, 1] &= rank >= 0.5
    audit = audit_of(frame, given, np.r_[NAMES, ["hound"]])
    assert audit.verdict().outcome == "unchecked"
    assert "'dog'" in message_of(audit, "split_classes")


@pytest.mark.parametrize("exclusive", [False, True])
def test_right_tags_pass_with_no_finding(exclusive):
    audit = audit_of(*photos(exclusive)[:2])
    assert audit.noise_rate.high < 0.03
    assert not audit.findings


def test_lists_emptied_over_a_measurements_range_do_not_pass(rng):
    has = np.hstack([np.eye(4, dtype=bool)[rng.integers(4, size=N)] for _ in range(2)])
    frame = pd.DataFrame(3 * has + rng.normal(size=has.shape)).add_prefix("f")
    frame["exposure"] = rng.random(N)
    given = has & (frame["exposure"].to_numpy() > 0.4)[:, None]
    assert not audit_of(frame, given, np.array(list("abcdefgh"))).verdict().passed
