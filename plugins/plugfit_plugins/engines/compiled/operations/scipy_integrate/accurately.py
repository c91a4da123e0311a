"""Ask one of SciPy's ODE solvers for a solution that is right to about ten digits."""

import contextlib
import math
import os
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf

from ...solvers.ode.transform import Accuracy

_RELATIVE = 1e-11
_LEAST_STEPS = 100  # so that no pulse is missed
# Absolute tolerances as shares of the initial state, each with the steps that it is allowed. The
# first follows a decay over fifty decades. With it, no step may be short enough for a jump.
_TRIES = ((1e-60, 8_000), (1e-13, 20_000))
_LAST_STEPS = 50_000  # with the user's own tolerances
_FROM_NOTHING = 1e6  # times the user's absolute tolerance: the scale of a state that is all 0
_lock = threading.RLock()  # before SciPy 1.17, its LSODA solves one problem at a time
if hasattr(os, "register_at_fork"):  # a child must not inherit it from another thread
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def solved_accurately(
    solve: Callable[[Accuracy, int], Any], asked: Accuracy, first_state: Any, times: Any
) -> Any:
    """`solve(accuracy, most_steps)` raises `ModelFailure` if it fails. Where the tight tolerances
    do, the user's own are tried, so that no model fails that would work as it is."""
    scale = float(np.max(np.abs(first_state))) or _FROM_NOTHING * asked.absolute
    longest = float(np.ptp(times)) / _LEAST_STEPS or math.inf
    with _lock, warnings.catch_warnings(action="ignore"):
        for share, most_steps in _TRIES:
            with contextlib.suppress(pf.ModelFailure):
                tight = Accuracy(*map(min, asked, (_RELATIVE, share * scale, longest)))
                return solve(tight, most_steps)
        return solve(asked, _LAST_STEPS)
