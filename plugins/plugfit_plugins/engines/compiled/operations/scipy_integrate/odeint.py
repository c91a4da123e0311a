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
_MOST_REFERENCE_STEPS = 20_000  # from one time to the next


def _accuracy(rtol: Any, atol: Any, hmax: float) -> Accuracy:
    relative, absolute = (
        float(np.min(_DEFAULT_TOLERANCE if own is None else own)) for own in (rtol, atol)
    )
    return Accuracy(relative, absolute, float(hmax) or math.inf)


def _reference(odeint: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(odeint).bind(*args, **kwargs).arguments
    asked = _accuracy(given.get("rtol"), given.get("atol"), given.get("hmax", 0.0))
    steps = max(given.get("mxstep", 0), _MOST_REFERENCE_STEPS)

    def solve(rtol: float, atol: Any, hmax: float) -> Any:
        options = {"rtol": rtol, "atol": atol, "hmax": hmax if hmax < math.inf else 0.0}
        states, report = odeint(**given | options | {"mxstep": steps, "full_output": True})
        if report["message"].startswith(("Excess", "Repeated")):
            raise pf.ModelFailure(f"odeint failed: {report['message']}")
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
    return (states, {"message": "Integration successful."}) if full_output else states
