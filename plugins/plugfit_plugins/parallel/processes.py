"""Hand coarse tasks to joblib: local processes by default, or the backend that the user set up."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from plugfit.cost import Cost, FitSpec

from .registrations import Registrations

Answer = TypeVar("Answer")


def has_backend() -> bool:
    """Whether the user has chosen a backend, such as Dask's, with `joblib.parallel_config`."""
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import get_active_backend

    return type(get_active_backend()[0]).__name__ not in ("LokyBackend", "SequentialBackend")


def wants_processes(workers: int | None) -> bool:
    """Whether the user has asked for any, by `workers` or by a backend."""
    return workers != 1 and (workers is not None or has_backend())


def in_processes(tasks: Iterable[Callable[[], Answer]], workers: int | None) -> Iterator[Answer]:
    """The tasks' answers in order, as they come.

    Bind data into each task, as functools.partial does. Dask would scatter arrays that are passed
    as arguments, and those are lost with the worker that holds them.
    """
    from joblib import Parallel, delayed

    parallel: Any = Parallel(workers or -1, return_as="generator", batch_size=1, max_nbytes=None)
    run = Registrations.here().run
    return iter(parallel(delayed(functools.partial(run, task))() for task in tasks))


def spec_to_send(cost: Cost) -> FitSpec:
    """What gives the same cost anew, with no memory of earlier finite differences."""
    return cost.spec._replace(engine=cost.parts[0].engine) if len(cost.parts) == 1 else cost.spec
