"""Tables of right labels, random samples, other models' labels, and rounds of cleaning."""

import json
from itertools import product

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from gx_label_noise import (
    AuditResult,
    LabelAuditError,
    apply_review,
    audit_labels,
    draw_spot_check,
    judge_spot_check,
)
from gx_label_noise.audit.audit import Audit
from gx_label_noise.cli.commands import run
from gx_label_noise.expectations import ExpectColumnLabelNoiseRateToBeBetween
from gx_label_noise.options import Options
from gx_label_noise.review.shares import share_of
from tests.review.reviewer import answer


def by_a_model(n_rows=900):
    """The labeller's boundary is misplaced, so the features learn its errors."""
    generator = np.random.default_rng(3)
    frame = pd.DataFrame(generator.normal(size=(n_rows, 3))).add_prefix("x")
    frame.insert(0, "id", [f"{n:04d}" for n in range(n_rows)])
    truth = pd.Series(np.where(frame["x0"] > 0.6, "complaint", "other"), frame["id"])
    hesitation = generator.logistic(0, 0.15, n_rows)
    frame["topic"] = np.where(frame["x0"] + hesitation > 0.1, "complaint", "other")
    return frame, truth


FRAME, TRUTH = by_a_model()
RIGHT = FRAME[["id"]].assign(topic=TRUTH.to_numpy())
WRONG = FRAME["topic"] != RIGHT["topic"]
HUMANS = RIGHT.sample(200, random_state=1)


@pytest.fixture(scope="module")
def plain():
    return audit_labels(FRAME, "topic", id_columns="id")


GIVEN = []
"""Shared samples know a frame by its id, so none may be freed."""


def with_review(plain, review, **options):
    GIVEN.append(review)
    options = Options("topic", id_columns="id", review=review, **options)
    return Audit(plain.source, options, plain.samples)


@pytest.mark.parametrize(("n_rows", "n_seen"), [(30, 30), (60, 11), (400, 50)])
def test_an_unguided_share_inverts_the_hypergeometric_test(n_rows, n_seen):
    for n_marked in (0, 1, n_seen // 3, n_seen):
        drawn = stats.hypergeom(n_rows, np.arange(n_rows + 1), n_seen)
        kept = np.flatnonzero((drawn.cdf(n_marked) > 0.05) & (drawn.sf(n_marked - 1) > 0.05))
        marked = np.arange(n_seen) < n_marked
        assert share_of(n_rows, marked, marked)[1:] == pytest.approx(kept[[0, -1]] / n_rows)


def test_a_guided_share_holds_and_is_narrower():
    generator = np.random.default_rng(0)
    for rate, n_seen in product((0.02, 0.3), (50, 200)):
        scores = generator.beta(rate, 1 - rate, 4000)
        marked, found = generator.random(4000) < scores, []
        for _ in range(100):
            rows = generator.choice(4000, n_seen, replace=False)
            guided = share_of(4000, marked[rows], marked[rows], (scores[rows], scores.sum()))
            found.append([*guided[1:], np.ptp(share_of(4000, marked[rows], marked[rows]))])
        low, high, unguided = np.array(found).T
        assert np.mean((low <= marked.mean()) & (marked.mean() <= high)) >= 0.88
    assert np.mean(high - low) < 0.85 * unguided.mean()


def test_a_random_sample_decides_and_gives_the_true_shares(plain):
    audit = with_review(plain, HUMANS, review_is_random=True, labelled_by="model")
    rate, verdict = audit.noise_rate, audit.verdict(0.05)
    assert rate.low < WRONG.mean() < rate.high < rate.low + 0.1
    assert (verdict.state, verdict.basis) == ("failed", "random_review")
    assert audit.verdict(0.3).passed
    assert "200 rows gives no narrower" in audit.verdict(rate.estimate).explanation
    given, _, low, high = audit.true_class_shares.loc["complaint"]
    assert (
        low < (TRUTH == "complaint").mean() < high < given == (FRAME["topic"] == "complaint").mean()
    )
    for label, rates in audit.class_rates.iterrows():
        assert rates["low"] <= WRONG[FRAME["topic"] == label].mean() <= rates["high"]
    assert AuditResult.from_dict(json.loads(json.dumps(audit.to_dict()))) == audit.result
    assert "True share of each class" in audit.to_html()


def test_chosen_rows_count_their_errors_and_never_help_a_pass(plain):
    confirming = with_review(plain, RIGHT[~WRONG])
    assert confirming.noise_rate == plain.noise_rate
    assert not (confirming.rows["status"][~WRONG] == "suspect").any()
    counted = confirming.result.scores
    assert counted.statuses.suspect + counted.n_cleared >= len(plain.suspects)
    rejecting = with_review(plain, RIGHT[WRONG])
    assert rejecting.noise_rate.low == pytest.approx(WRONG.mean())
    assert rejecting.verdict(0.1).state == "failed"


@pytest.mark.parametrize("bound", ["interval", "estimate", "low"])
def test_rows_that_are_plainly_chosen_do_not_pass(plain, bound):
    easy = RIGHT.loc[plain.rows["score"][FRAME["x0"].abs() > 1].index[:200]]
    for chosen in (easy, RIGHT[FRAME["topic"] == "other"][:200]):
        audit = with_review(plain, chosen, review_is_random=True, labelled_by="model")
        verdict = audit.verdict(0.4, bound)
        assert not verdict.passed
        assert "no random sample" in verdict.explanation
    with pytest.raises(LabelAuditError, match="no random sample"):
        _ = audit.true_class_shares


def test_blank_answers_count_against_a_pass(plain):
    skipping = HUMANS.assign(topic=HUMANS["topic"].mask(WRONG))
    verdict = with_review(plain, skipping, review_is_random=True).verdict(0.05)
    assert verdict.state == "undecided"
    assert "blank or unsure" in verdict.explanation


def test_a_pass_on_a_sample_without_errors_says_what_it_rests_on(plain):
    agreeing = FRAME.loc[HUMANS.index, ["id", "topic"]]
    clean, noisy = (with_review(plain, each, review_is_random=True) for each in (agreeing, HUMANS))
    assert clean.verdict(0.4).passed
    assert "corrected first" in clean.verdict(0.4).explanation
    assert noisy.verdict(0.4).passed
    assert "corrected first" not in noisy.verdict(0.4).explanation


def test_a_file_as_people_save_it_gives_one_verdict_everywhere(plain, tmp_path, capsys):
    expected = with_review(plain, HUMANS, review_is_random=True).noise_rate
    typed = HUMANS.assign(id=HUMANS["id"].astype(int), topic=HUMANS["topic"].str.title(), note="")
    typed.to_csv(humans := tmp_path / "humans.csv", sep=";", index=False)
    assert with_review(plain, humans, review_is_random=True).noise_rate == expected

    batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_dataframe(FRAME)
    expectation = ExpectColumnLabelNoiseRateToBeBetween(
        column="topic", max_value=0.3, id_columns=["id"], review=humans, review_is_random=True
    )
    found = batch.validate(expectation)
    assert found.success
    assert found.result["observed_value"] == pytest.approx(expected.estimate)

    FRAME.to_csv(table := tmp_path / "llm.csv", index=False)
    flags = ["--label", "topic", "--id", "id", "--review", str(humans), "--review-is-random"]
    assert run(["check", str(table), *flags]) == 1
    assert "true share" in capsys.readouterr().out


def test_numbers_and_tags_take_such_a_table():
    prices = FRAME[:300].drop(columns="topic").assign(price=lambda f: (10 + f["x0"]).round(2))
    tagged = FRAME[:300].assign(topic=[["b", "a"] if x > 0 else ["c"] for x in FRAME["x0"][:300]])
    cases = [(prices, "price", "number", 99.5), (tagged, "topic", "tags", ["a"])]
    for frame, label, task, other in cases:
        right = [other] * 30 + list(frame[label][30:])
        humans = frame[["id"]].assign(**{label: right})
        options = {"id_columns": "id", "task": task, "review": humans, "review_is_random": True}
        rate = audit_labels(frame, label, **options).noise_rate
        assert (rate.low, rate.estimate, rate.high) == pytest.approx((0.1, 0.1, 0.1))


def test_tables_that_cannot_be_matched_are_refused(plain):
    faults = {
        "no column 'topic'": HUMANS.rename(columns={"topic": "human"}),
        "none of the table's classes": HUMANS.assign(topic=1),
        "'human' may hold the right ones": FRAME[["id", "topic"]].assign(human=RIGHT["topic"])[:99],
        "is the table itself": FRAME,
        "more than once": pd.concat([HUMANS, HUMANS[:1]]),
        "unknown id": HUMANS.assign(id=HUMANS["id"] + "x"),
        "has no column 'label', 'decision'": HUMANS.assign(suggested_label="other"),
    }
    for message, review in faults.items():
        with pytest.raises(LabelAuditError, match=message):
            _ = with_review(plain, review).noise_rate


def test_a_class_that_the_table_lacks_is_an_error_and_is_named(plain):
    audit = with_review(plain, FRAME[["id"]].assign(topic=["othr", *FRAME["topic"][1:]])[:5])
    assert audit.rows["score"][0] == 1
    assert any("'othr'" in finding.message for finding in audit.findings)


def test_a_row_counts_in_the_first_round_that_decides_it(plain):
    audit = with_review(plain, [RIGHT[:60], RIGHT[40:100]])
    expected = {"reviewed": [60, 40], "wrong": [WRONG[:60].sum(), WRONG[60:100].sum()]}
    assert audit.progress.to_dict("list") == expected


def test_a_spot_check_gives_the_true_shares_too(plain, tmp_path):
    draw_spot_check(FRAME, "topic", path := tmp_path / "spot.csv", id_columns="id", rows=900)
    answer(path, TRUTH)
    shares = judge_spot_check(FRAME, "topic", path, id_columns="id").true_class_shares
    for end in ("estimate", "low", "high"):
        assert shares[end].to_dict() == pytest.approx(TRUTH.value_counts(normalize=True).to_dict())
    pd.testing.assert_frame_equal(with_review(plain, path).true_class_shares, shares)


def test_another_model_ranks_and_suggests_but_changes_no_rate(plain):
    slips = np.random.default_rng(0).random(len(FRAME)) < 0.3
    frame = FRAME.assign(second=RIGHT["topic"].mask(slips, FRAME["topic"]), echo=FRAME["topic"])
    options = {"id_columns": "id", "exclude_columns": "echo", "prediction_columns": "second"}
    helped = audit_labels(frame, "topic", **options)
    precisions = (average_precision_score(WRONG, each.rows["score"]) for each in (helped, plain))
    assert next(precisions) > next(precisions) + 0.2

    echoed = audit_labels(frame, "topic", id_columns="id", prediction_columns=["echo", "second"])
    assert echoed.noise_rate == helped.noise_rate == plain.noise_rate
    assert not [finding for finding in echoed.findings if "leak" in finding.kind]
    assert not echoed.columns["used"][["echo", "second"]].any()


def test_rounds_of_cleaning_show_their_finds(tmp_path):
    flipped = np.arange(600) % 8 == 0
    truth = pd.Series(np.where(FRAME["x0"] > 0, "yes", "no"), FRAME["id"])[:600]
    frame = FRAME[:600].assign(topic=np.where((truth == "yes") != flipped, "yes", "no"))
    paths, finds = [], []
    for name in ("first.csv", "second.csv"):
        audit = audit_labels(frame, "topic", id_columns="id", review=paths or None)
        audit.export_suspects(tmp_path / name, top=60)
        paths.append(tmp_path / name)
        finds.append(int((answer(paths[-1], truth)["decision"] == "relabel").sum()))
        assert audit.expected_finds(60) == pytest.approx(finds[-1], abs=10)
        frame = apply_review(frame, "topic", paths[-1], id_columns="id")
    audit = audit_labels(frame, "topic", id_columns="id", review=paths)
    assert audit.progress.to_dict("list") == {"reviewed": [60, 60], "wrong": finds}
    assert list(audit.progress.index) == ["first.csv", "second.csv"]
    assert "prove the rate with a spot check" in audit.to_html()
