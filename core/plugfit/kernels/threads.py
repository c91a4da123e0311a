"""One lasting pool of threads for kernels that release the GIL."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

_state = threading.local()
_pool: ThreadPoolExecutor


def cores() -> int:
    """How many threads to use: PLUGFIT_THREADS, or all the cores open to this process."""
    stated = os.environ.get("PLUGFIT_THREADS", "")
    if stated.isdigit() and int(stated):
        return int(stated)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(max(os.cpu_count() or 1, cores()), "plugfit")


_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)  # a child has none of its parent's threads


def for_each(task: Callable[[int], object], count: int, threads: int | None = None) -> None:
    """Run task(0) ... task(count - 1) on the pool and on this thread, in no fixed order.

    An exception or Ctrl-C stops the handing out. Calls made from inside a task stay on its thread.
    """
    if count == 1 or getattr(_state, "busy", False):
        for index in range(count):
            task(index)
        return
    tickets, stopped = itertools.count(), threading.Event()

    def drain() -> None:
        _state.busy = True
        try:
            while not stopped.is_set() and (index := next(tickets)) < count:
                task(index)
        finally:
            stopped.set()
            _state.busy = False

    others = [_pool.submit(drain) for _ in range(min(count, threads or cores()) - 1)]
    try:
        drain()
    finally:
        started = [other for other in others if not other.cancel()]
        wait(started)
    for other in started:
        other.result()
