"""Time and peak memory of one piece of work, in a process of its own."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace


@contextmanager
def timed():
    watch, started = SimpleNamespace(), time.perf_counter()
    yield watch
    watch.seconds = time.perf_counter() - started


def peak_gigabytes(process="self"):
    """The most resident memory that a process has held, its data and libraries included (Linux)."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith("VmHWM")).split()[1]) * 1024 / 1e9


def _with_memory(work, arguments):
    return SimpleNamespace(**work(*arguments), gigabytes=peak_gigabytes())


def alone(work, *arguments):
    """The dict that `work` returns, as attributes, and `gigabytes`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, work, arguments).result()
