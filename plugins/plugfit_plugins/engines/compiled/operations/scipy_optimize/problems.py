"""What the root finders share. A search that fails gives NaN, so each reports success."""

import types
from collections.abc import Sequence
from typing import Any

from ...solvers.generated import values_code
from ...solvers.inner import Closure, require_fitted
from ...solvers.roots import Root
from ...untraceable import Untraceable


def roots_of(closure: Closure, starts: Sequence[Any], recorder: Any, is_bracketed: bool) -> Any:
    """With the unknowns along the first axis. `starts` are the guess, or a bracket's ends."""
    function, rows = closure.function, closure.rows
    if len(function.outputs) != function.state_size:
        raise Untraceable("it has not as many equations as unknowns")
    require_fitted(closure.captured)
    values_code(function)  # now is the time to refuse
    inputs = [*closure.captured, *(rows.spread(recorder, start) for start in starts)]
    shape = function.state_size, *rows.shape
    return Root.record(inputs, shape, function, is_bracketed, numbers=closure.numbers)


def report(root: Any) -> Any:
    """In place of SciPy's `RootResults`."""
    return types.SimpleNamespace(root=root, converged=True, flag="converged")
