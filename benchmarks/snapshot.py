"""Does a refactoring change any answer? python -m benchmarks.snapshot FILE.

The first run writes the scores, results and verdicts of every case to FILE. Later runs compare with it,
and name what differs. It uses only what the manual shows, so it runs on any version of the code.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks import pipeline_accidents
from benchmarks.datasets import load_cut
from benchmarks.planting import many_votes, with_wrong_tags, wrong_numbers
from benchmarks.public_tables import table
from gx_label_noise import (
    LabelAuditError,
    audit_labels,
    audit_votes,
    draw_spot_check,
    fit_reference,
    judge_spot_check,
)
from gx_label_noise.detectors import corrupt_labels

ROWS = 500
TABLES = {
    "class": ["penguins", "adult", "pima", "youtube_spam", "soybean", "carData/Chile:vote"],
    "number": ["diamonds", "wage", "concrete", "AER/DoctorVisits:visits"],
    "tags": ["emotions", "flags"],
}
VARYING = ("created", "batch_date", "package_version")


def planted(task, name):
    """The table with about a tenth of its labels wrong and a segment column, and the right labels."""
    clean, rng = table(name, task), np.random.default_rng(0)
    clean = clean.sample(min(ROWS, len(clean)), random_state=0).reset_index(drop=True)
    truth = clean["label"]
    if task == "class":
        labels = corrupt_labels(truth.to_numpy(object), 0.1, random_state=0)
    elif task == "number":
        labels = wrong_numbers(truth.to_numpy(float), rng.choice(["swap", "unit", "zero"]), rng)
    else:
        labels = with_wrong_tags(truth, 0.1, rng)
    return clean.assign(label=labels, site=rng.choice(["a", "b", "c"], len(clean))), truth


def decided(path, frame, truth, most):
    """Fill in the first lines of a review or spot check, as a reviewer who knows the truth would."""
    sheet = pd.read_csv(path, dtype=str, keep_default_na=False)
    for line, row in enumerate(sheet["row"].astype(int)[:most]):
        right = truth[row]
        is_right = frame["label"][row] == right
        typed = json.dumps(right) if isinstance(right, list) else str(right)
        sheet.loc[line, ["decision", "corrected_label"]] = (
            ("keep", "") if is_right else ("relabel", typed)
        )
    sheet.to_csv(path, index=False)
    return path


def stored(result):
    return {key: value for key, value in result.to_dict().items() if key not in VARYING}


def answers(frame, **options):
    try:
        audit = audit_labels(frame, "label", n_jobs=1, **options)
        rows = json.loads(audit.rows.to_json(double_precision=12))
        return {"rows": rows, "result": stored(audit), "verdict": str(audit.verdict())}
    except LabelAuditError as error:
        return {"error": str(error)}


def of_table(task, name):
    (frame, truth), folder = planted(task, name), Path(tempfile.mkdtemp())
    how, half = {"task": task, "by": "site"}, len(frame) // 2
    audit_labels(frame, "label", n_jobs=1, **how).export_suspects(folder / "review.csv", top=40)
    draw_spot_check(frame, "label", folder / "spot.csv", task=task, rows=80)
    trusted = frame.assign(label=truth)[:half].drop(columns="site")
    fit_reference(trusted, "label", task=task, n_jobs=1).save(folder / "trusted.model")
    review, spot = (decided(folder / f, frame, truth, 80) for f in ("review.csv", "spot.csv"))
    proof = judge_spot_check(frame, "label", spot, task=task)
    return {
        f"{name}": answers(frame, **how),
        f"{name}, reviewed": answers(frame, review=review, labelled_by="people", **how),
        f"{name}, by a model": answers(frame[half:], reference=folder / "trusted.model", **how),
        f"{name}, spot check": {"result": stored(proof.result), "verdict": str(proof)},
    }


def of_accident(accident):
    case = accident(load_cut("penguins", rows=ROWS), np.random.default_rng(0), 0.15)
    return {accident.__name__: answers(case.frame, **case.options or {})}


def of_method(method):
    return {method: answers(planted("class", "wine")[0], method=method)}


def of_votes(level):
    votes = many_votes(300, 3, np.random.default_rng(0))[0]
    crowd = audit_votes(
        votes, "label", item_column="item", annotator_column="annotator", level=level
    )
    return {f"{level} votes": {"result": stored(crowd), "verdict": str(crowd.verdict())}}


def differences(before, now, path=""):
    if isinstance(before, dict) and isinstance(now, dict):
        for key in {**before, **now}:
            yield from differences(before.get(key), now.get(key), f"{path}/{key}")
    elif isinstance(before, list) and isinstance(now, list):
        yield from differences(dict(enumerate(before)), dict(enumerate(now)), path)
    elif before != now:
        yield f"{path}: {before!r} is now {now!r}"


def main(path):
    work = [(of_table, task, name) for task, names in TABLES.items() for name in names]
    work += [(of_accident, accident) for accident in pipeline_accidents.ACCIDENTS]
    work += [(of_method, method) for method in ("cut_edge", "relaxation", "margin")]
    work += [(of_votes, level) for level in ("nominal", "ordinal", "interval")]
    parts = Parallel(-1)(delayed(measure)(*case) for measure, *case in work)
    now = json.loads(json.dumps({name: case for part in parts for name, case in part.items()}))
    if not path.exists():
        path.write_text(json.dumps(now))
        print(f"Recorded {len(now)} cases on {len(work)} tables.")
        return 0
    before = json.loads(path.read_text())
    changed = {name: list(differences(before.get(name), case)) for name, case in now.items()}
    for name, lines in changed.items():
        if lines:
            print(f"{name}: {len(lines)} differences, as in {lines[0][:300]}")
    print(f"{sum(not lines for lines in changed.values())} of {len(now)} cases are identical.")
    return int(any(changed.values()))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
