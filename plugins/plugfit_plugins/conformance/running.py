"""Run a list of checks, and report every one that fails."""

import contextlib
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

import plugfit as pf

Trial = TypeVar("Trial")


def require(condition: Any, fault: str) -> None:
    """Like `assert`, which Python may have been told to skip."""
    if not condition:
        raise AssertionError(fault)


@contextlib.contextmanager
def global_generator_unused() -> Iterator[None]:
    """Fail if the block draws from NumPy's global generator, which no seed of a fit controls."""

    def state() -> bytes:
        return pickle.dumps(np.random.get_state())  # noqa: NPY002

    before = state()
    yield
    require(state() == before, "it used NumPy's global random state instead of rng")


def run_checks(
    subject: str, checks: Iterable[Callable[[Trial], None]], trial: Callable[[], Trial]
) -> None:
    """Give each check a `trial()`. A fault is listed under the name of its check's function."""
    faults = []
    for check in checks:
        try:
            with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
                check(trial())
        except Exception as error:
            faults.append(f"\n- {check.__name__.replace('_', ' ').strip()}: {error}")
    require(not faults, f"The {subject} fails these checks:" + "".join(faults))
