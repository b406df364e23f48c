"""The last commit's speed beside an earlier one's: python -m benchmarks.revision_speed REVISION.

Each measurement is a new process, which imports the package from its own copy of the source.
"""

import compileall
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measure import timed
from benchmarks.output import show
from benchmarks.speed import as_table, noisy, resampled

COMMAND = "import sys; from gx_label_noise.cli import main; sys.exit(main())"
AUDIT = """
import sys, time, pandas as pd, gx_label_noise as gxn
frame = pd.read_parquet(sys.argv[1])
gxn.audit_labels(frame[:2000], "label").rows
started = time.perf_counter()
gxn.audit_labels(frame, "label").rows
print("seconds", time.perf_counter() - started)
"""


def copy_of(revision, folder):
    """With its bytecode compiled, as pip leaves it."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", revision], cwd=Path(__file__).parents[1])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    compileall.compile_dir(folder / "gx_label_noise", quiet=1)
    return folder


def measured(source, kernels, *arguments):
    """Seconds, of the whole process unless it prints its own, and peak gigabytes."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(kernels), "PYTHONPATH": str(source)}
    with timed() as watch:
        command, pipe = [sys.executable, *arguments], subprocess.PIPE
        process = subprocess.Popen(command, cwd=source, env=environment, stdout=pipe, text=True)
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 0, printed
    is_own = printed.startswith("seconds")
    return float(printed.split()[1]) if is_own else watch.seconds, usage.ru_maxrss / 1e6


def main(revision):
    with TemporaryDirectory() as name:
        folder, lines = Path(name), {}
        sources = [copy_of(each, folder / each) for each in ("HEAD", revision)]
        as_table(*noisy(200)[:2]).to_csv(small := folder / "small.csv", index=False)
        resampled("adult", 500_000).to_parquet(large := folder / "large.parquet")
        check = "-c", COMMAND, "check", small, "--label", "label", "--max-noise-rate", "0.9"
        works = {
            "The first check of 200 rows": ("check", check),
            "The second": ("check", check),
            "The example, with nothing compiled": ("example", ("-m", "example_project")),
            "500,000 rows resampled from adult": ("example", ("-c", AUDIT, large)),
        }
        for title, (kernels, arguments) in works.items():
            now, then = (measured(each, folder / kernels, *arguments) for each in sources)
            lines[title] = now[0], then[0], now[0] / then[0], now[1], then[1]
    columns = ["Seconds", revision, "Ratio", "GB", f"{revision}'s"]
    show(f"Beside {revision}", pd.DataFrame(lines, columns).T.round(2))


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
