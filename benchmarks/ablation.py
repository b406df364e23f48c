"""Which verdicts does each heuristic save? python -m benchmarks.ablation [HEURISTIC ...] [--seed N].

Each is switched off in turn, on the tables where it had a say. It saves a verdict if the one without it
is worse: for wrong labels the order is failed, undecided, passed, and for right labels the reverse.
"""

import argparse
from contextlib import ExitStack
from functools import partial
from itertools import product
from pkgutil import resolve_name
from unittest.mock import patch

import joblib
import numpy as np

from benchmarks import hidden_errors, large_accidents, pipeline_accidents
from benchmarks.datasets import load_cut, names
from benchmarks.output import show
from benchmarks.public_tables import table, untouched
from benchmarks.scorecard.accidents import IN_A_PIPELINE, ROWS
from benchmarks.scorecard.parts import LIMIT, checked, in_parallel, some_rows


def gives(value):
    return lambda *_, **__: value


def argument(place):
    return lambda *arguments: arguments[place]


def no_rows(_, values):
    return np.zeros(len(values), bool)


HEURISTICS = {
    "copies of a class": ("kinds.class_leaks._has_a_value_a_class", gives(False)),
    "copies of a number": ("kinds.numbers.NumberKind.find_copies", gives([])),
    "copies of a tag": ("kinds.tags.TagKind.find_copies", gives([])),
    "a text quotes the label": ("kinds.class_leaks._quotes_the_label", gives(False)),
    "values that mark a class": ("kinds.class_leaks._marks_a_class", gives(False)),
    "votes beside the label": ("kinds.class_leaks._find_votes", gives([])),
    "a pair gives the label": ("kinds.class_leaks._find_pair", gives([])),
    "a sum gives the label": ("kinds.class_leaks._find_sum", gives([])),
    "leaks of numbers and tags": ("kinds.guess.QuickGuess.leaks", gives([])),
    "hot spots": ("audit.screening.find_hotspots", gives([])),
    "a spot in another unit": ("audit.spots.shifted", gives(None)),
    "another unit around zero": ("audit.spots.stretched", gives(None)),
    "blanks": ("audit.hotspots._gaps", gives([])),
    "filled-in blanks": ("audit.hotspots._filled_in", gives([])),
    "a default among blanks": ("audit.hotspots._may_be_a_default", gives(False)),
    "a spot that a fit overlooks": ("audit.screening._overlooks", gives(False)),
    "alike rows": ("audit.screening.find_alike_rows", gives(None)),
    "runs in time": ("audit.screening._runs", gives(None)),
    "tight clusters": ("audit.screening._clusters", lambda rows, _: np.zeros(len(rows), int)),
    "absorbed classes": ("kinds.class_judge.read_absorbed_classes", gives([])),
    "sole predictors": ("kinds.class_judge.read_sole_predictors", gives([])),
    "exact copies": ("detectors.lineage.are_copies", no_rows),
    "interpolated rows": ("detectors.lineage._worth_searching", gives(False)),
    "copies in some columns": ("detectors.lineage._shows_more", gives(False)),
    "inherited labels": ("detectors.lineage._labels_are_inherited", gives(True)),
    "a start in one unit": ("detectors.numbers.detector.in_another_unit", no_rows),
    "a start on related rows": (
        "detectors.numbers.detector.related_to_features",
        lambda rows, _: rows.weights,
    ),
    "hidden swaps": ("detectors.numbers.errors.counting_hidden", argument(0)),
    "lost digits": ("kinds.numbers.gap_reading", gives([])),
    "a wide spread": ("kinds.numbers.spread_reading", gives([])),
    "shifted classes": ("detectors.consensus.detector.find_shift", argument(0)),
    "shifted tags": ("detectors.tags.detector.find_shift", argument(0)),
    "groups of tags": ("detectors.tags.detector.by_group", argument(0)),
    "a tag's own rates": ("detectors.tags.weights._divides", gives(False)),
    "twin tags": ("kinds.tag_judge.twins_among", gives([])),
    "a tag by chance": ("kinds.tag_judge._as_chance", gives([])),
}
"""Each heuristic's function in `gx_label_noise`, and what stands for it when it is switched off."""
SETS = ("large", "in_a_pipeline", "hidden", "made", "as_it_is")
RANKS = {"failed": 2, "undecided": 1, "unchecked": 1, "passed": 0}


def large(task, name, accident, placement, share, seed):
    clean = large_accidents.clean_table(task, name, ROWS)
    frame, wrong = large_accidents.planted(clean, accident, placement, share, seed)
    return frame, {"task": task}, wrong.mean() > LIMIT


def in_a_pipeline(name, accident, share, seed):
    case = accident(load_cut(name, seed, ROWS), np.random.default_rng(seed), share)
    return case.frame, case.options or {}, share > 0


def hidden(task, name, accident, seed):
    clean = some_rows(large_accidents.clean_table(task, name, 2 * ROWS), seed, ROWS)
    return accident(clean, np.random.default_rng(seed)), {"task": task}, True


def made(task, make, is_bad, seed):
    return make(np.random.default_rng(seed)), {"task": task}, is_bad


def as_it_is(task, name, seed):
    return some_rows(table(name, task), seed, 2 * ROWS), {"task": task}, False


def cases(seed):
    """Each gives a table, its options, and whether it has too many wrong labels."""
    for (task, _), by_size in large_accidents.TABLES.items():
        ways = product(by_size[ROWS], large_accidents.ACCIDENTS[task], large_accidents.SHARES)
        for turn, (name, accident, share) in enumerate(ways if task != "votes" else ()):
            placement = large_accidents.PLACEMENTS[(turn + turn // 3 + seed) % 3]
            yield partial(large, task, name, accident, placement, share, seed)
    for case in product(IN_A_PIPELINE, pipeline_accidents.ACCIDENTS, (0.15, 0)):
        yield partial(in_a_pipeline, *case, seed)
    for task, accidents in hidden_errors.ACCIDENTS.items():
        for name, accident in product(hidden_errors.TABLES[task], accidents):
            yield partial(hidden, task, name, accident, seed)
    for case, draw in product(hidden_errors.MADE, range(5)):
        yield partial(made, *case, 5 * seed + draw)
    for name in names("extra"):
        yield partial(as_it_is, "class", name, seed)
    for task, name, _ in untouched():
        yield partial(as_it_is, task, name, seed)


def watched(name, had_a_say):
    """The heuristic itself, which notes whether switching it off would have changed its answer."""
    path, off = HEURISTICS[name]
    real = resolve_name(f"gx_label_noise.{path}")

    def heuristic(*arguments, **options):
        answer, other = real(*arguments, **options), off(*arguments, **options)
        answer = list(answer) if hasattr(answer, "__next__") else answer
        if joblib.hash(answer) != joblib.hash(other):
            had_a_say.add(name)
        return answer

    return patch(f"gx_label_noise.{path}", heuristic)


def of_case(case, chosen):
    (frame, options, is_bad), had_a_say = case(), set()

    def ranks():
        """By default, for recorded facts and for people's labels. Higher is better."""
        lines = checked(frame, labellers=(None, "records", "people"), **options)
        return np.array([RANKS[line["outcome"]] for line in lines]) * (1 if is_bad else -1)

    with ExitStack() as stack:
        for name in chosen:
            stack.enter_context(watched(name, had_a_say))
        with_all = ranks()
    lines = []
    for name in had_a_say:
        path, off = HEURISTICS[name]
        with patch(f"gx_label_noise.{path}", off):
            without = ranks()
        untrue = 0 if is_bad else -2
        lines.append(
            {
                "heuristic": name,
                "case": " ".join(getattr(each, "__name__", str(each)) for each in case.args),
                "had a say": 1,
                "saved": (with_all > without).any(),
                "of those, from an untrue verdict": (
                    (with_all > without) & (without == untrue)
                ).any(),
                "cost": (with_all < without).any(),
            }
        )
    return lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heuristics", nargs="*", default=list(HEURISTICS), metavar="HEURISTIC")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--cases", help="a CSV file of every case")
    options = parser.parse_args()
    work = [
        (case, options.heuristics)
        for case in cases(options.seed)
        if case.func.__name__ in options.sets
    ]
    lines = in_parallel(of_case, work)
    if options.cases:
        lines.to_csv(options.cases, index=False)
    totals = lines.drop(columns="case").groupby("heuristic").sum()
    show(f"Tables, of {len(work)}", totals.reindex(options.heuristics, fill_value=0))


if __name__ == "__main__":
    main()
