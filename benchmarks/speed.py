"""Speed, beside cleanlab where it does the same work: python -m benchmarks.speed [PART ...].

The parts are small, large, generated, kinds, cores, graphs, sharing, commands, growth, saved_model and streaming.
"""

import contextlib
import io
import multiprocessing
import os
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import average_precision_score

from benchmarks.datasets import gaussian_classes, load, load_cut
from benchmarks.measure import alone, timed
from benchmarks.output import show
from benchmarks.planting import many_votes
from gx_label_noise import audit_labels, audit_votes, fit_reference
from gx_label_noise.detectors import StreamingSeparability, corrupt_labels, separability

SMALL = {
    "spambase": "numbers",
    "satellite": "numbers",
    "optdigits": "numbers",
    "adult": "categories",
    "letter": "26 classes",
    "ag_news": "text",
    "cifar10": "embeddings",
}
LARGE = ("letter", "adult", "shuttle_sample")


def real(name, rows):
    """A public set with 10% of its labels flipped. `cifar10` is the vectors of its images."""
    if name == "cifar10":
        from benchmarks.images import images, vectors_of

        known = pd.concat(map(images, ("cifar10h_single", "cifar10n_aggregate")))[:rows]
        frame = pd.DataFrame(
            {"vector": list(vectors_of(known)), "label": known["true_label"].array}
        )
    else:
        frame = load_cut(name, rows=2 * rows).drop(columns="true_label", errors="ignore")
        # Datalab gives up on the repeated rows of spambase.
        frame = frame.drop_duplicates(frame.columns.drop("label"), ignore_index=True)[:rows]
    return frame.assign(label=corrupt_labels(frame["label"].to_numpy(object), 0.1))


def resampled(name, rows):
    """A large table with a public set's columns. Its numbers are jittered, so that no row is a copy."""
    known, generator = load(name), np.random.default_rng(0)
    frame = known.sample(rows, replace=True, random_state=0, ignore_index=True)
    for column in frame.select_dtypes("number").columns.drop("label", errors="ignore"):
        frame[column] = frame[column] + generator.normal(0, 0.05 * frame[column].std(), rows)
    return frame.assign(label=corrupt_labels(frame["label"].to_numpy(object), 0.1))


def noisy(rows, features=20, classes=5, apart=3, clusters=1):
    X, cluster = gaussian_classes(rows, classes * clusters, apart, features=features)
    y = corrupt_labels(cluster % classes, 0.1)
    return X, y, y != cluster % classes


def as_table(X, y):
    if X.shape[1] == 384:
        return pd.DataFrame({"vector": list(X.astype(np.float32)), "label": y})
    return pd.DataFrame(X).add_prefix("x").assign(label=y)


def our_audit(frame, **options):
    audit = audit_labels(frame, "label", **options)
    return audit.rows["score"], audit.noise_rate


def datalab(frame):
    """Its time includes making the features, as ours does."""
    from cleanlab import Datalab

    from benchmarks.peer import features

    with contextlib.redirect_stdout(io.StringIO()):
        lab = Datalab({"label": pd.factorize(frame["label"])[0]}, label_name="label")
        lab.find_issues(features=features(frame).astype(np.float32), issue_types={"label": {}})
    return 1 - lab.get_issues("label")["label_score"], None


def four_models(frame):
    from benchmarks import peer

    return peer.four_models(frame)


def seconds(work, *arguments, **options):
    with timed() as watch:
        work(*arguments, **options)
    return watch.seconds


def best_of(n_rounds, works, frame):
    """They take turns, so that a slow spell of the machine falls on all."""
    return np.min([[seconds(work, frame) for work in works] for _ in range(n_rounds)], axis=0)


def with_ratios(title, times):
    """The first column over each of the others, with the geometric mean and the worst."""
    ratios = times.iloc[:, 1:].rdiv(times.iloc[:, 0], axis=0)
    ratios.loc["Geometric mean"], ratios.loc["Worst"] = stats.gmean(ratios), ratios.max()
    show(title, ratios.add_prefix("Ratio to ").join(times).map("{:.2f}".format).replace("nan", ""))


def small():
    lines = {}
    for name, kind in SMALL.items():
        frame = real(name, 3000)
        lines[f"{name}, {kind}"] = (
            *best_of(3, (our_audit, datalab), frame),
            seconds(four_models, frame),
        )
    with_ratios("3,000 real rows", pd.DataFrame(lines, ["Audit", "Datalab", "four models"]).T)


def large():
    frames = {name: real(name, 30_000) for name in LARGE}
    lines = {
        f"{n}, {len(f):,} rows": best_of(2, (our_audit, datalab), f) for n, f in frames.items()
    }
    with_ratios("Larger real tables", pd.DataFrame(lines, ["Audit", "Datalab"]).T)


def of_generated(work, *shape):
    multiprocessing.set_start_method("fork", force=True)  # cleanlab's workers need it on Linux
    work(as_table(*noisy(2000)[:2]))  # loads the compiled kernels
    X, y, wrong = noisy(*shape)
    frame = as_table(X, y)
    del X
    with timed() as watch:
        scores = work(frame)[0]
    return {**vars(watch), "precision": average_precision_score(wrong, scores)}


def generated():
    """With two clusters to a class, the linear and quadratic views are not enough."""
    shapes = {
        "100,000 rows, two clusters to a class": (100_000, 20, 5, 4, 2),
        "50,000 x 384, 100 classes": (50_000, 384, 100, 8),
    }
    for title, shape in shapes.items():
        compare(
            title, *(alone(of_generated, work, *shape) for work in (our_audit, datalab)), "Datalab"
        )
    million = alone(of_generated, our_audit, 10**6, 20, 5, 4, 2)
    print(f"1 million rows: {million.seconds:.1f} s in {million.gigabytes:.2f} GB")


def kinds():
    """Each set's own label, beside five classes that are cut from it."""
    lines = {}
    for name in ("diamonds", "computers", "wage", "yeast_functions"):
        frame = load(name)[:3000]
        if name == "yeast_functions":
            lists = frame.pop("labels").fillna("").str.split("|")
            ten = lists.explode().value_counts().index[:10]
            labels, task = lists.map(lambda tags, ten=ten: sorted(set(tags) & set(ten))), "tags"
            classes = labels.map(len).clip(1, 5)
        else:
            labels, task = frame["label"].astype(float), "number"
            classes = pd.qcut(labels, 5, labels=False)
        cases = {"Its own kind": (labels, task), "classes": (classes, "class")}
        lines[f"{name}, {task}"] = {
            kind: min(seconds(our_audit, frame.assign(label=given), task=task) for _ in range(2))
            for kind, (given, task) in cases.items()
        }
    with_ratios("Numbers and ten tags", pd.DataFrame(lines).T)


def cores():
    frames = {f"{name}, 3,000": real(name, 3000) for name in ("spambase", "satellite")}
    frames |= {"letter, all": real("letter", 20_000), "adult, 100,000": resampled("adult", 100_000)}
    lines = {
        title: [min(seconds(our_audit, frame, n_jobs=n) for _ in range(2)) for n in (1, 2)]
        for title, frame in frames.items()
    }
    with_ratios("One core and two", pd.DataFrame(lines, ["One", "two"]).T)


def graphs():
    """The detector gets the features ready-made, and the audit a raw table."""
    from benchmarks.peer import features

    lines = {}
    for name in ("spambase", "satellite", "adult", "letter"):
        X = features(frame := real(name, 3000))
        works = (
            lambda table: audit_labels(table, "label").separability,
            lambda table: audit_labels(table, "label").verdict(None, mostly_unconflicted=1),
            lambda table, X=X: separability(X, table["label"]),
        )
        lines[name] = best_of(3, works, frame)
    times = pd.DataFrame(lines, ["Separability", "Conflicts", "the detector"]).T
    for check in ("Separability", "Conflicts"):
        with_ratios(f"{check} alone, 3,000 real rows", times[[check, "the detector"]])


def our_suite(chosen):
    import great_expectations as gx

    import gx_label_noise.expectations as gxl

    checks = [
        gxl.ExpectColumnLabelsToNotBeSuspicious(column="label"),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(column="label", max_value=0.05),
    ]
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    definition = (
        context.data_sources.add_pandas("a")
        .add_dataframe_asset("b")
        .add_batch_definition_whole_dataframe("c")
    )
    suite = gx.ExpectationSuite("labels", [checks[place] for place in chosen])
    for rows in (200, 100_000):
        batch = definition.get_batch({"dataframe": as_table(*noisy(rows)[:2])})
        with timed() as watch:
            found = batch.validate(suite)
        assert all(result.result for result in found.results)
    return vars(watch)


def compare(title, ours, peer, name):
    precision = (
        f", average precision {ours.precision:.3f} and {peer.precision:.3f}"
        if hasattr(peer, "precision")
        else ""
    )
    print(
        f"{title}: {ours.seconds:.2f} s in {ours.gigabytes:.2f} GB; "
        f"{name} {peer.seconds:.2f} s; ratio {ours.seconds / peer.seconds:.2f}{precision}"
    )


def sharing():
    either = min((alone(our_suite, [place]) for place in (0, 1)), key=lambda found: found.seconds)
    compare("A suite of two, 100,000 rows", alone(our_suite, [0, 1]), either, "the faster alone")


COMMAND = Path(sys.executable).with_name("gx-label-noise")


def from_start_to_verdict(path, cache):
    """Seconds and peak gigabytes of a new process."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    with timed() as watch:
        process = subprocess.Popen(
            [COMMAND, "check", path, "--label", "label"], stdout=subprocess.DEVNULL, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1, 2)
    return f"{watch.seconds:.1f} s", f"{usage.ru_maxrss / 1e6:.2f} GB"


def wide_table():
    frame, generator = as_table(*noisy(3000, 200)[:2]).round(3), np.random.default_rng(0)
    kinds = {f"kind{n}": generator.choice(list("abcdef"), 3000) for n in range(40)}
    days = {
        f"day{n}": pd.to_datetime(generator.integers(18_000, 20_000, 3000), unit="D")
        for n in range(10)
    }
    return pd.concat([frame, pd.DataFrame(kinds | days)], axis=1)


def commands():
    tables = {
        "First run after an install, 3,000 x 20": as_table(*noisy(3000)[:2]),
        "3,000 x 20": as_table(*noisy(3000)[:2]),
        "3,000 news texts": load("ag_news")[:3000].drop(columns="true_label"),
        "3,000 x 250 numbers, categories and dates": wide_table(),
    }
    with TemporaryDirectory() as folder:
        lines = {}
        for name, frame in tables.items():
            frame.to_csv(path := Path(folder, "table.csv"), index=False)
            lines[name] = from_start_to_verdict(path, Path(folder, "kernels"))
    show("A new process, from a CSV file to a verdict", pd.DataFrame(lines, ["Time", "Memory"]).T)


def of_kind(task, n_rows):
    generator = np.random.default_rng(0)
    if task == "votes":
        table = many_votes(n_rows // 5, 5, generator, n_annotators=500)[0]
        with timed() as watch:
            audit_votes(table, "label", item_column="item", annotator_column="annotator")
        return vars(watch)
    X, classes, _ = noisy(n_rows)
    labels = {
        "class": lambda: classes,
        "number": lambda: X[:, :5].sum(axis=1) + generator.normal(size=n_rows),
        "tags": lambda: [
            np.flatnonzero(row).tolist()
            for row in X[:, :10] + generator.normal(size=(n_rows, 10)) > 1
        ],
    }
    frame = pd.DataFrame(X).assign(label=labels[task]())
    audit_labels(frame[:300], "label", task=task).verdict()
    with timed() as watch:
        audit_labels(frame, "label", task=task).verdict()
    return vars(watch)


def growth():
    def cell(task, n_rows):
        found = alone(of_kind, task, n_rows)
        return f"{found.seconds:.2f} s, {found.gigabytes:.2f} GB"

    tasks, sizes = ("class", "number", "tags", "votes"), (3000, 30_000, 300_000)
    show(
        "Growth",
        pd.DataFrame({f"{n:,} rows": {task: cell(task, n) for task in tasks} for n in sizes}),
    )


def best_of_three(work):
    return min(seconds(work) for _ in range(3))


def saved_model():
    frame = as_table(*noisy(20_200)[:2])
    trusted, batch = frame[:20_000], frame[20_000:]
    with TemporaryDirectory() as folder:
        fit_reference(trusted, "label").save(path := Path(folder, "labels.model"))
        saved, refit = (
            best_of_three(lambda r=r: audit_labels(batch, "label", reference=r).verdict())
            for r in (path, trusted)
        )
        size = path.stat().st_size / 1e6
    print(
        f"200 rows by a model of {size:.0f} MB: {saved:.2f} s; by a refit {refit:.2f} s; ratio {saved / refit:.3f}"
    )


def streaming():
    X, y, _ = noisy(30_900)
    stream, starts = (
        StreamingSeparability().partial_fit(X[:29_700], y[:29_700]),
        iter(range(29_700, 30_900, 300)),
    )

    def add():
        rows = slice(start := next(starts), start + 300)
        return stream.partial_fit(X[rows], y[rows]).separability_

    add()  # loads the compiled kernels
    update, rebuild = (
        best_of_three(add),
        best_of_three(lambda: separability(X[:30_300], y[:30_300])),
    )
    print(
        f"Adding 1% to 30,000 rows: {update:.2f} s; a rebuild {rebuild:.2f} s; ratio {update / rebuild:.3f}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    of_audits = small, large, generated, kinds, cores, graphs, sharing
    parts = {p.__name__: p for p in (*of_audits, commands, growth, saved_model, streaming)}
    if not set(sys.argv[1:]) <= set(parts):
        raise SystemExit(__doc__)
    for work in (our_audit, datalab):
        work(as_table(*noisy(2000)[:2]))
    for name in sys.argv[1:] or parts:
        parts[name]()
