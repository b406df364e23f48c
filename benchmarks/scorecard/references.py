"""Batches judged by other rows of their own table, with strong features and with weak ones."""

import numpy as np

from benchmarks.large_accidents import clean_table, other_rows, shifted_mapping
from benchmarks.planting import with_wrong_tags
from benchmarks.scorecard.parts import HIGHER, LOWER, checked, count, in_parallel, some_rows
from gx_label_noise import LabelAuditError, fit_reference
from gx_label_noise.detectors import corrupt_labels

TITLE = "Against a trusted reference"
TRUSTED_ROWS, BATCH_ROWS, SMALL_ROWS, FLIPPED = 1500, 500, 100, 0.15
TABLES = {
    "class": """
        optdigits spambase satellite splice waveform adult yeast ag_news AER/SwissLabor:participation
        AER/HMDA:deny carData/Chile:vote carData/Wells:switch modeldata/credit_data:Status
        modeldata/wa_churn:churn modeldata/mlc_churn:churn ISLR/OJ:Purchase Ecdat/Benefits:ui
        """,
    "number": """
        diamonds computers concrete saratoga_houses wage carData/SLID:wages MASS/nlschools:lang
        AER/DoctorVisits:visits Ecdat/Workinghours:hours openintro/nycflights:arr_delay
        """,
    "tags": "enron yeast_functions emotions optdigits+in+pairs satellite+with+parents",
}
UNITS = (1000, 100, 10, 2.2, 1 / 2.2, 0.1, 0.01)


def flipped(task, labels, rng):
    if task == "class":
        return corrupt_labels(labels.to_numpy(object), FLIPPED, random_state=rng.integers(2**30))
    if task == "tags":
        return with_wrong_tags(labels, FLIPPED, rng)
    return labels.mask(
        rng.permutation(len(labels)) < FLIPPED * len(labels), other_rows(labels, rng)
    )


def batches(task, later, rng):
    """Each kind of batch, and its rows."""
    for start in range(0, len(later) - SMALL_ROWS + 1, SMALL_ROWS)[:3]:
        yield "clean, small", later[start : start + SMALL_ROWS]
    for start in range(0, max(len(later) - BATCH_ROWS, 0) + 1, BATCH_ROWS):
        batch = later[start : start + BATCH_ROWS].reset_index(drop=True)
        yield "clean", batch
        yield "flipped", batch.assign(label=flipped(task, batch["label"], rng))
    labels = batch["label"]
    spoilt = labels * rng.choice(UNITS) if task == "number" else shifted_mapping(labels, rng)
    yield "all wrong", batch.assign(label=spoilt)


def of_table(task, name, seed):
    frame = clean_table(task, name.replace("+", " "), 10_000)
    frame = some_rows(frame, seed, TRUSTED_ROWS + 3 * BATCH_ROWS)
    half, about = len(frame) // 2, {"task": task, "table": name}
    try:
        model = fit_reference(frame[:half], "label", task=task, n_jobs=1)
    except LabelAuditError:
        return [{**about, "batch": "clean", "outcome": "unchecked"}]
    return [
        {
            **about,
            "batch": kind,
            "rows": len(batch),
            **checked(batch, task=task, reference=model)[0],
        }
        for kind, batch in batches(task, frame[half:], np.random.default_rng(seed))
    ]


def cases(seed):
    tables = [(task, name, seed) for task, names in TABLES.items() for name in names.split()]
    return in_parallel(of_table, tables[::-1])


def figures(cases):
    def outcomes(*kinds):
        return cases["outcome"][cases["batch"].isin(kinds)]

    return {
        "Clean batches: failed": count(outcomes("clean", "clean, small") == "failed", LOWER),
        "Clean batches of up to 500 rows: passed": count(outcomes("clean") == "passed", HIGHER),
        "15% flipped: passed": count(outcomes("flipped") == "passed", LOWER),
        "15% flipped: failed": count(outcomes("flipped") == "failed", HIGHER),
        "Swapped whole, or in another unit: passed": count(
            outcomes("all wrong") == "passed", LOWER
        ),
    }
