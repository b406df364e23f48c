"""Has anything got worse? python -m benchmarks.scorecard [PART ...] [--seed N] [--record].

Each figure stands beside the mean and the spread of the seeds in committed.json. The exit code is 1 if
a figure is worse than that mean by more than the spread.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.output import show
from benchmarks.scorecard import accidents, honest, quality, real_errors, references, speed

PARTS = {
    "quality": quality,
    "real": real_errors,
    "accidents": accidents,
    "honest": honest,
    "references": references,
    "speed": speed,
}
COMMITTED = Path(__file__).with_name("committed.json")


def compared(figure, by_seed):
    """One line of the scorecard. `by_seed` are the figure's committed values."""
    line = {"Now": figure.text(figure.value), "Committed": "", "Spread": "", "": ""}
    if not by_seed:
        return line
    mean, spread = np.mean(list(by_seed.values())), np.ptp(list(by_seed.values()))
    gain = figure.direction * (figure.value - mean)
    change = "" if abs(gain) <= max(spread, figure.step) else "better" if gain > 0 else "WORSE"
    return line | {"Committed": figure.text(mean), "Spread": figure.text(spread), "": change}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", action="store_true", help="commit this seed's figures")
    parser.add_argument("--cases", help="the start of the names of CSV files of every case")
    options = parser.parse_args()
    committed = json.loads(COMMITTED.read_text()) if COMMITTED.exists() else {}

    is_worse = False
    for name in options.parts:
        started = time.perf_counter()
        cases = PARTS[name].cases(options.seed)
        if options.cases:
            cases.to_csv(f"{options.cases}{name}.csv", index=False)
        figures, known = PARTS[name].figures(cases), committed.get(name, {})
        table = pd.DataFrame({n: compared(f, known.get(n)) for n, f in figures.items()}).T
        show(f"{PARTS[name].TITLE} ({time.perf_counter() - started:.0f} s)", table)
        is_worse |= (table[""] == "WORSE").any()
        if options.record:
            committed[name] = {
                n: known.get(n, {}) | {str(options.seed): round(float(figure.value), 4)}
                for n, figure in figures.items()
            }
            COMMITTED.write_text(json.dumps(committed, indent=2) + "\n")
    sys.exit(int(is_worse and not options.record))


if __name__ == "__main__":
    main()
