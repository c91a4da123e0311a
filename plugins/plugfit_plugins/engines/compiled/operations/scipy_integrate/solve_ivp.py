"""`solve_ivp`. Whichever method it names, the engine chooses its own."""

import functools
import inspect
import math
from typing import Any

import numpy as np
from scipy import integrate

import plugfit as pf

from ...solvers.ode.transform import Accuracy, Problem
from ...tracing.rows import Row
from ...untraceable import Untraceable
from ..declare import current_recorder, substitute
from ..solving import solves
from .accurately import solved_accurately

_DEFAULT_RTOL, _DEFAULT_ATOL = 1e-3, 1e-6  # SciPy's
_MOST_STALLED = 200  # steps that are too short to move the time


def _accuracy(
    rtol: Any = _DEFAULT_RTOL, atol: Any = _DEFAULT_ATOL, max_step: float = math.inf, **_: Any
) -> Accuracy:
    return Accuracy(float(np.min(rtol)), float(np.min(atol)), float(max_step))


@functools.cache
def _giving_up(method: Any, most_steps: int) -> type:
    """The method, with a limit on its steps. SciPy's have none, and LSODA may stall for ever."""

    class Finite(getattr(integrate, method) if isinstance(method, str) else method):  # type: ignore[misc]
        steps = stalled = 0

        def step(self) -> Any:
            message = super().step()
            self.steps, self.stalled = self.steps + 1, self.stalled + (self.t == self.t_old)
            if self.steps > most_steps or self.stalled > _MOST_STALLED:
                raise pf.ModelFailure(f"solve_ivp gets no further than t = {self.t:g}")
            return message

    return Finite


def _reference(solve_ivp: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(solve_ivp).bind(*args, **kwargs).arguments
    asked = _accuracy(**given.pop("options", {}))
    method = given.pop("method", "RK45")
    if given.get("t_eval") is not None or given.get("dense_output"):  # its steps are not read
        method = "DOP853" if np.iscomplexobj(given["y0"]) else "LSODA"

    def solve(accuracy: Accuracy, most_steps: int) -> Any:
        options = dict(zip(("rtol", "atol", "max_step"), accuracy, strict=True))
        solution = solve_ivp(**given, **options, method=_giving_up(method, most_steps))
        if not solution.success:
            raise pf.ModelFailure(f"solve_ivp failed: {solution.message}")
        if not np.isfinite(solution.y).all():
            raise pf.ModelFailure("solve_ivp's solution is not finite")
        return solution

    return solved_accurately(solve, asked, given["y0"], given["t_span"])


class _Ends:
    """Stands for an array over the solver's own steps, of which only the ends mean anything."""

    def __init__(self, ends: Any) -> None:
        self._ends = ends  # with the steps along its last axis

    def __getitem__(self, key: Any) -> Any:
        keys = key if type(key) is tuple else (key,)
        if len(keys) < self._ends.ndim and not any(own is ... for own in keys):
            return _Ends(self._ends[key])
        if not (isinstance(keys[-1], int | np.integer) and keys[-1] in (0, -1)):
            self._refuse()
        return self._ends[key]

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise Untraceable("it reads the steps that solve_ivp took, and gives it no t_eval")

    __array__ = __array_function__ = __array_ufunc__ = __len__ = __getattr__ = _refuse


class _Solution:
    """What `solve_ivp` returns. A solution that fails holds NaN instead of saying so."""

    success, status, message = True, 0, "The solver reached the end of the integration interval."
    t_events = y_events = None

    def __init__(self, problem: Problem, span: Any, times: Any, is_dense: bool) -> None:
        self._problem, self._span, self._times = problem, span, times
        self.t = _Ends(span) if times is None else times
        self.sol = self._at if is_dense else None

    @functools.cached_property
    def y(self) -> Any:
        """The states, with a column for each time."""
        return (
            _Ends(self._problem(self._span)) if self._times is None else self._problem(self._times)
        )

    def _at(self, t: Any) -> Any:
        return Row(self._problem(t.array).T, t.turn) if type(t) is Row else self._problem(t)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


@solves("scipy.integrate.solve_ivp", reference=_reference)
def _solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any = None,
    t_eval: Any = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    **options: Any,
) -> Any:
    if events is not None:
        raise Untraceable("it gives solve_ivp events")
    recorder, function = current_recorder(), substitute(fun)

    def slopes(time: Any, state: Any) -> Any:
        return function(
            time, state[:, None] if vectorized else state, *(() if args is None else args)
        )

    first, last = t_span
    problem = Problem(recorder, slopes, first, y0, _accuracy(**options))
    times = None if t_eval is None else recorder.operand(t_eval).gathered()
    return _Solution(problem, recorder.operand([first, last]), times, dense_output)
