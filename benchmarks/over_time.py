"""Evidence that adds up: python -m benchmarks.over_time [rises] [periods] [opinions]."""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.datasets import load
from benchmarks.output import show
from gx_label_noise.audit.audit import open_audit
from gx_label_noise.history.alarms import doubt_sums, watch_doubt, watch_reviews
from gx_label_noise.history.period import bounds_of
from gx_label_noise.options import Options
from gx_label_noise.results.sections import Reviews
from gx_label_noise.review.sequential import SequentialTest

LIMIT, CONFIDENCE, DAYS, A_DAY = 0.05, 0.95, 30, 15
MONTHS = 300
BY_PEOPLE = ("ag_news", "amazon_is_book", "cifar10h", "movie_reviews", "music_genre")


def doubts_of(name):
    """The later rows' doubt and sureness, with people's labels and with the true ones, and which differ."""
    known = load(name).sample(frac=1, random_state=0)[:4000]
    right = known.assign(label=known["true_label"]).drop(columns="true_label")
    half = len(known) // 2
    grader = open_audit(
        right[half:], Options("label", reference=right[:half], n_jobs=1)
    ).scored.grader
    found = [grader.model.score(rows[half:]) for rows in (right, known.drop(columns="true_label"))]
    assessed = found[0].assessed & found[1].assessed
    true, given = (each.doubt[assessed[each.assessed]] for each in found)
    is_wrong = (known["label"] != known["true_label"])[half:].to_numpy()[assessed]
    return true, given, found[0].sureness[assessed[found[0].assessed]], is_wrong


def of_rises(name):
    """Every day has the same mix of rows, and people's real errors stand on more or fewer of them."""
    warnings.simplefilter("ignore")
    true, given, sureness, is_wrong = doubts_of(name)
    rng = np.random.default_rng(0)

    def day(rate, pool=None):
        rows = rng.choice(len(true) if pool is None else pool, 140)
        errs = rng.random(140) < rate
        rows[errs] = rng.choice(np.flatnonzero(is_wrong), errs.sum())
        return doubt_sums(np.where(errs, given[rows], true[rows]), sureness[rows])

    def states(later):
        return [step.state for step in watch_doubt([day(0.04) for _ in range(10)] + later, 1)][10:]

    harder = np.flatnonzero(sureness < np.median(sureness))
    months = range(MONTHS)
    drifted = [states([day(0.04, harder) for _ in range(3)]) for _ in months]
    return {
        "Set": name,
        "A rise to 20%: alarm by day 3": np.mean(
            ["alarm" in states([day(0.2) for _ in range(3)]) for _ in months]
        ),
        "A calm month: alarm": np.mean(
            ["alarm" in states([day(0.04) for _ in range(DAYS)]) for _ in months]
        ),
        "Harder rows: drift": np.mean(["drift" in each for each in drifted]),
        "... alarm": np.mean(["alarm" in each for each in drifted]),
    }


def rises():
    lines = pd.DataFrame(Parallel(-1)(map(delayed(of_rises), BY_PEOPLE))).set_index("Set")
    show("Alarms from the features", lines.map("{:.0%}".format))


def period_as_text(name, sizes, rates):
    """The month is looked at after every day on which the rate so far is what `rates` make it overall."""
    rng, passes = np.random.default_rng(0), 0
    so_far = np.cumsum(sizes * rates) / np.cumsum(sizes)
    looks = np.flatnonzero((so_far > LIMIT) == (so_far[-1] > LIMIT)) + 1
    for _ in range(MONTHS):
        wrong = np.floor(sizes * rates + rng.random(DAYS)).astype(int)
        found = rng.hypergeometric(wrong, sizes - wrong, A_DAY)
        draws = [Reviews(n, A_DAY, A_DAY, k, 0) for n, k in zip(sizes, found, strict=True)]
        # The bound can only fall below the limit on a day with few errors in all.
        hopeful = (n for n in looks if found[:n].mean() / A_DAY < 2 * LIMIT)
        passes += any(bounds_of(draws[:n], CONFIDENCE)[2] <= LIMIT for n in hopeful)
    return {"Month": name, "Proved": f"{passes / MONTHS:.1%}"}


def periods():
    even, days = np.full(DAYS, 300), np.arange(DAYS)
    uneven = np.random.default_rng(0).integers(150, 450, DAYS)
    one_large = np.where(days == 0, 6000, 100)
    cases = [
        ("1%, even batches", even, np.full(DAYS, 0.01)),
        ("1%, batches of 150 to 450", uneven, np.full(DAYS, 0.01)),
        ("5.1%, even batches", even, np.full(DAYS, 0.051)),
        ("5.1%, all in the first three days", even, np.where(days < 3, 0.51, 0)),
        (
            "5.1%, all in one large batch",
            one_large,
            np.where(days == 0, 0.051 * one_large.sum() / 6000, 0),
        ),
    ]
    show(
        "Periods",
        pd.DataFrame(Parallel(-1)(delayed(period_as_text)(*c) for c in cases)).set_index("Month"),
    )

    rng = np.random.default_rng(0)

    def first_alarm(rates):
        steps = watch_reviews([A_DAY] * len(rates), rng.binomial(A_DAY, rates), LIMIT, 1)
        return next((day for day, step in enumerate(steps) if step.state == "alarm"), np.inf)

    delay = np.median([first_alarm([0.02] * 10 + [0.2] * 20) - 9 for _ in range(MONTHS)])
    calm = np.mean([first_alarm([0.02] * DAYS) < DAYS for _ in range(MONTHS)])
    print(
        f"Reviews show a rise from 2% to 20% in a median of {delay:g} days; {calm:.1%} of months at 2% raise an alarm."
    )


def opinions():
    """A rejected row goes to a second reviewer, and a split to a third."""
    rng, lines = np.random.default_rng(0), {}
    to_pass = np.array(SequentialTest(100_000, CONFIDENCE).boundaries(LIMIT, 1000))[1:, 0]
    for rate in (0, 0.01, 0.051):
        rejects = (rng.random((4000, 1000)) < rate) ^ (rng.random((3, 4000, 1000)) < 0.05)
        line = lines[f"{rate:.1%} wrong"] = {}
        for how, wrong in (
            ("Alone", rejects[0]),
            ("With second opinions", rejects[0] & (rejects[1] | rejects[2])),
        ):
            passes = wrong.cumsum(axis=1) <= to_pass
            median = np.median(np.where(passes.any(axis=1), passes.argmax(axis=1) + 1, np.inf))
            line[how] = f"{passes.any(axis=1).mean():.1%}, median {median:g}"
    show("Proved within 1,000 rows, by reviewers who err 5% of the time", pd.DataFrame(lines).T)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rises, periods, opinions)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
