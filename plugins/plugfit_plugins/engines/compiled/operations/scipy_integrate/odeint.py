"""`odeint`."""

import inspect
import math
from typing import Any

import numpy as np

import plugfit as pf

from ...solvers.ode.transform import Accuracy, Problem
from ..declare import current_recorder, substitute
from ..solving import solves
from .accurately import solved_accurately

_DEFAULT_TOLERANCE = 1.49012e-8  # SciPy's, relative and absolute
_SUCCESSES = ("Integration successful.", "Nothing was done")  # how its messages begin


def _accuracy(rtol: Any, atol: Any, hmax: float) -> Accuracy:
    relative, absolute = (
        float(np.min(_DEFAULT_TOLERANCE if own is None else own)) for own in (rtol, atol)
    )
    return Accuracy(relative, absolute, float(hmax) or math.inf)


def _reference(odeint: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(odeint).bind(*args, **kwargs).arguments
    asked = _accuracy(given.get("rtol"), given.get("atol"), given.get("hmax", 0.0))

    def solve(accuracy: Accuracy, most_steps: int) -> Any:
        rtol, atol, longest = accuracy
        options = {"rtol": rtol, "atol": atol, "hmax": longest if longest < math.inf else 0.0}
        options |= {"mxstep": max(given.get("mxstep", 0), most_steps), "full_output": True}
        states, report = odeint(**given | options)
        if not report["message"].startswith(_SUCCESSES):
            raise pf.ModelFailure(f"odeint failed: {report['message']}")
        if not np.isfinite(states).all():
            raise pf.ModelFailure("odeint's solution is not finite")
        return (states, report) if given.get("full_output") else states

    return solved_accurately(solve, asked, given["y0"], given["t"])


@solves("scipy.integrate.odeint", reference=_reference)
def _odeint(
    func: Any,
    y0: Any,
    t: Any,
    args: Any = (),
    Dfun: Any = None,
    col_deriv: int = 0,
    full_output: int = 0,
    *,
    rtol: Any = None,
    atol: Any = None,
    hmax: float = 0.0,
    tfirst: bool = False,
    **_: Any,  # the others only steer SciPy's own method
) -> Any:
    recorder, function = current_recorder(), substitute(func)

    def slopes(time: Any, state: Any) -> Any:
        return function(time, state, *args) if tfirst else function(state, time, *args)

    times = recorder.operand(t).gathered()
    states = Problem(recorder, slopes, times[0], y0, _accuracy(rtol, atol, hmax))(times).T
    return (states, {"message": _SUCCESSES[0]}) if full_output else states
