"""One lasting pool of threads for kernels that release the GIL.

A pass over 100,000 rows takes a fifth of a millisecond. `concurrent.futures` would add half as
much again, so this hands out its work by a plain queue and locks.
"""

import itertools
import os
import queue
import threading
from collections.abc import Callable

_state = threading.local()  # `share`: the threads that the running task may use


def cores() -> int:
    """How many threads to use: PLUGFIT_THREADS, or all the cores open to this process."""
    stated = os.environ.get("PLUGFIT_THREADS", "")
    if stated.isdigit() and int(stated):
        return int(stated)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available() -> int:
    """How many threads a call of `for_each` may use from here."""
    return getattr(_state, "share", None) or cores()


class _Job:
    """The tasks of one call, which any thread may take from."""

    def __init__(self, task: Callable[[int], object], count: int, share: int) -> None:
        self.task: Callable[[int], object] | None = task
        self._count, self._share, self._tickets = count, share, itertools.count()
        self.errors: list[BaseException] = []

    def work(self) -> None:
        """Run tasks until none is left or one has failed."""
        outer, _state.share = getattr(_state, "share", None), self._share
        try:
            while (task := self.task) and (index := next(self._tickets)) < self._count:
                task(index)
        except BaseException as error:  # the caller raises it
            self.errors.append(error)
        finally:
            self.task, _state.share = None, outer


class _Pool:
    """Threads that wait for invitations: a job, and a lock to hold while they work on it."""

    def __init__(self) -> None:
        self._invitations: queue.SimpleQueue[tuple[_Job, threading.Lock]] = queue.SimpleQueue()
        self._size = 0

    def invite(self, job: _Job, count: int) -> list[threading.Lock]:
        """Whoever takes one of these locks has either waited for its thread, or dismissed it."""
        while self._size < count:
            self._size += 1
            threading.Thread(target=self._serve, name="plugfit", daemon=True).start()
        locks = [threading.Lock() for _ in range(count)]
        for lock in locks:
            self._invitations.put((job, lock))
        return locks

    def _serve(self) -> None:
        while True:
            job, lock = self._invitations.get()
            if lock.acquire(blocking=False):
                job.work()
                lock.release()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]  # it has no threads


def for_each(task: Callable[[int], object], count: int, threads: int | None = None) -> None:
    """Run task(0) ... task(count - 1) on the pool and on this thread, in no fixed order.

    An exception or Ctrl-C stops the handing out. Calls made from inside a task get its share of
    the threads, which is 1 unless there are more threads than tasks.
    """
    threads = getattr(_state, "share", None) or threads or cores()
    job = _Job(task, count, share=max(threads // max(count, 1), 1))
    locks = _pool.invite(job, min(count, threads) - 1)
    job.work()
    for lock in locks:
        lock.acquire()
    if job.errors:
        raise job.errors[0]


def parts(count: int, least: int) -> list[slice]:
    """Cut so many items into a part for each thread, but into none shorter than `least`.

    The longer parts come first, as the calling thread has a start on the others.
    """
    number = min(available(), count // least) if count >= 2 * least else 1
    ends = [-(-count * i // number) for i in range(number + 1)]
    return list(map(slice, ends, ends[1:]))


def for_parts(task: Callable[[slice], object], count: int, least: int) -> None:
    """Run the task on each of those parts."""
    pieces = parts(count, least)
    if len(pieces) == 1:
        task(pieces[0])
    else:
        for_each(lambda index: task(pieces[index]), len(pieces))
