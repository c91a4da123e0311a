"""Ask one of SciPy's ODE solvers for a solution that is right to about ten digits."""

import math
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf

from ...solvers.ode.transform import Accuracy

_RELATIVE = 1e-11
_LEAST_STEPS = 100  # so that no pulse is missed
# Absolute tolerances, as shares of the initial state: of a value's own, to follow it over many
# decades; and of the largest, for a value that starts at 0. With those no step may be short enough
# for a jump in the right-hand side, so the last is for a second try.
_OF_OWN, _OF_LARGEST, _AT_JUMPS = 1e-18, 1e-13, 1e-11
_FROM_NOTHING = 1e6  # times the user's absolute tolerance: the scale of a state that is all 0
_lock = threading.RLock()  # before SciPy 1.17, its LSODA solves one problem at a time


def solved_accurately(
    solve: Callable[[float, Any, float], Any], asked: Accuracy, first_state: Any, times: Any
) -> Any:
    """`solve(rtol, atol, longest_step)` raises `ModelFailure` if it fails."""
    sizes = np.abs(np.ravel(first_state))
    largest = float(sizes.max()) or _FROM_NOTHING * asked.absolute
    longest = min(asked.longest_step, float(np.ptp(times)) / _LEAST_STEPS or math.inf)
    relative = min(asked.relative, _RELATIVE)
    strict = np.where(sizes > 0, _OF_OWN * sizes, _OF_LARGEST * largest)
    with _lock, warnings.catch_warnings(action="ignore"):
        try:
            return solve(relative, np.minimum(strict, asked.absolute), longest)
        except pf.ModelFailure:
            return solve(relative, min(_AT_JUMPS * largest, asked.absolute), longest)
