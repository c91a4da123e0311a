"""`newton`, `fsolve` and `root`. Any derivative that they are given is not needed."""

import contextlib
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ...solvers.inner import as_vector, closure_of, for_each_row, numbers_in, placeholder
from ...tracing.rows import is_in_loop
from ...untraceable import Untraceable
from ..declare import current_recorder
from ..solving import solves, with_arguments
from .problems import report, roots_of

_MOST_UNKNOWNS = 100  # of a system, whose Jacobian is dense


def _separately(function: Callable[[Any], Any], guess: Any) -> Any:
    """One root, or an array of them of which each has an equation of its own."""
    recorder = current_recorder()
    x, guess = placeholder(recorder), guess if is_in_loop(guess) else recorder.operand(guess)
    given = for_each_row(x, guess.shape) if guess.shape else x.copy()
    closure = closure_of(
        lambda: function(given), [x], others=[guess], is_elementwise=bool(guess.shape)
    )
    if guess.shape and closure.rows.shape != guess.shape:
        raise Untraceable("its equations are not one for each row")
    return closure.rows.seen_by_user(roots_of(closure, [guess], recorder, is_bracketed=False)[0])


def _of_system(function: Callable[[Any], Any], guess: Any) -> Any:
    """A flat array of unknowns."""
    recorder = current_recorder()
    guesses = numbers_in(recorder, guess)
    if len(guesses) > 1 and not any(map(is_in_loop, guesses)):
        # They may be separate equations, one for each row. A real fault is met again below.
        with contextlib.suppress(Exception):
            return _separately(function, recorder.operand(guess).reshape(-1))
    if len(guesses) > _MOST_UNKNOWNS:
        raise Untraceable(f"it solves a system of over {_MOST_UNKNOWNS} equations")
    unknowns = [placeholder(recorder) for _ in guesses]
    closure = closure_of(lambda: function(as_vector(unknowns)), unknowns, others=guesses)
    return closure.rows.seen_by_user(roots_of(closure, guesses, recorder, is_bracketed=False).T)


@solves("scipy.optimize.newton")
def newton(
    func: Any,
    x0: Any,
    fprime: Any = None,
    args: Any = (),
    *_: Any,
    full_output: bool = False,
    **__: Any,
) -> Any:
    """As SciPy's."""
    if full_output and np.ndim(x0):
        raise Untraceable("it calls newton on an array with full_output")
    root = _separately(with_arguments(func, args), x0)
    return (root, report(root)) if full_output else root


@solves("scipy.optimize.fsolve")
def _fsolve(
    func: Any,
    x0: Any,
    args: Any = (),
    fprime: Any = None,
    full_output: bool = False,
    *_: Any,
    **__: Any,
) -> Any:
    roots = _of_system(with_arguments(func, args), x0)
    return (roots, {}, 1, "The solution converged.") if full_output else roots


@solves("scipy.optimize.root")
def _root(fun: Any, x0: Any, args: Any = (), method: Any = None, jac: Any = None, **_: Any) -> Any:
    function = with_arguments(fun, args)
    roots = _of_system((lambda x: function(x)[0]) if jac is True else function, x0)
    return types.SimpleNamespace(x=roots, success=True, status=1, message="The solution converged.")
