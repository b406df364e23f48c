"""Threads for the compiled kernels.

Work is cut into pieces that do not depend on the number of threads, and each piece uses one BLAS
thread, so results are the same for every `n_jobs`. Kernels release the GIL and run on plain Python
threads: numba's own thread pool aborts the process when two callers enter it at once.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
from joblib.parallel import ThreadingBackend
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_lock = threading.Lock()
_limits = ExitStack()
_users = 0
_single = ContextVar("single", default=False)


# Sums may be reordered for SIMD; ties are decided with a tolerance far above that rounding.
_COMPILING: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile on first use and keep the result on disk, where a cache folder can be written.

    Each NumPy call in a kernel adds a few tenths of a second to that, so callers make the arrays.
    """
    compiler = partial(numba.njit, function, nogil=True, no_cfunc_wrapper=True, **_COMPILING)
    try:
        return cast(Callable[..., Result], compiler(cache=True))
    except RuntimeError:
        return cast(Callable[..., Result], compiler())


def within_kernels(function: Callable[..., Result]) -> Callable[..., Result]:
    """For a function that only kernels call. It then compiles sooner, as a part of theirs."""
    return register_jitable(_nrt=False, **_COMPILING)(function)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last caller out lifts it."""
    global _users
    with _lock:
        if _users == 0:
            _limits.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limits.close()


@contextmanager
def one_openmp_thread() -> Iterator[None]:
    """For scikit-learn's own loops, where threads would change the order of sums."""
    with one_blas_thread(), _controller().limit(limits=1, user_api="openmp"):
        yield


@contextmanager
def single_threaded() -> Iterator[None]:
    """For a worker of a cluster, which has been given one core whatever `n_jobs` says."""
    token = _single.set(True)
    try:
        with one_blas_thread():
            yield
    finally:
        _single.reset(token)


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core, -2 all but one, and so on."""
    if _single.get():
        return 1
    return int(ThreadingBackend().effective_n_jobs(-1 if n_jobs is None else n_jobs))


def run_all(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> list[Result]:
    """`[function(item) for item in items]`, on up to `n_jobs` threads."""
    work = list(items)
    threads = min(thread_count(n_jobs), len(work))
    with one_blas_thread():
        if threads <= 1:
            return [function(item) for item in work]
        # Not joblib.Parallel, which polls for results and so adds up to 10 ms to every call.
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, work))


def side_by_side(n_jobs: int | None, *works: Callable[[], Any]) -> list[Any]:
    """Each work's result. They see the caller's context, which says how messages name options."""
    in_context = [partial(copy_context().run, work) for work in works]
    return run_all(lambda work: work(), in_context, n_jobs)


def ahead(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Generator[Result, None, None]:
    """`map(function, items)`, with the next `n_threads` results being made while one is used."""
    with ThreadPoolExecutor(n_threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
