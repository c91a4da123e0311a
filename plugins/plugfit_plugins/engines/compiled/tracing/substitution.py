"""Run a copy of the user's code, in which every library call can be met.

NumPy hands most of its calls over to a stand-in, but `math.exp`, `np.zeros` and SciPy do not. So
the code is copied (`copying`), with these substitutes:

    a function of the user's   a copy that follows both sides of its branches
    a library's function       a `LibraryCall`, which calls its handler if it is given a parameter
    a long array               a `RowArray`, which a loop can go through by rows
"""

import contextlib
import functools
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..untraceable import Untraceable
from . import bytecode, handlers
from .copying import Copying, has_handlers
from .exploring import Exploring
from .library_calls import CURRENT, LibraryCall
from .packages import LIBRARIES, SOLVERS, package_of
from .recorder import Recorder
from .row_arrays import as_row_array
from .traced import Traced

# Where `math` or LAPACK would raise, a recording gives NaN, and cannot take the other way.
_CATCHES = "its function {} catches exceptions"


def _catches_what_may_matter(function: types.FunctionType) -> bool:
    """Round a solver it is the usual guard against a failure, which a NaN is too."""
    code = bytecode.read(function.__code__)
    return code.catches and SOLVERS.isdisjoint(code.identifiers)


class Substitution(Copying):
    """Call it with anything, for what the traced code sees in its place."""

    def __init__(self, recorder: Recorder, flow: Exploring) -> None:
        super().__init__()
        self.recorder, self._flow = recorder, flow
        recorder.flow = flow

    def _substitute(self, item: Any) -> Any:
        if type(item) is np.ndarray:
            return as_row_array(item, self.recorder)
        return super()._substitute(item)

    def _library_call(self, item: Any) -> Any:
        """Classes, and the standard library but for its mathematics, are left as they are."""
        if handler := handlers.HANDLERS.get(id(item)):
            return LibraryCall(item, handler, self)
        package = package_of(item)
        is_plumbing = package in LIBRARIES - {"numpy", "scipy", "math", "cmath"}
        if is_plumbing or (isinstance(item, type) and not has_handlers(item)):
            return item
        return LibraryCall(item, None, self)

    def _in_place_of(self, function: Any, twin: types.FunctionType) -> Any:
        is_users = package_of(function) not in LIBRARIES

        @functools.wraps(function)
        def exploring(*args: Any, **kwargs: Any) -> Any:
            if CURRENT.get(None) is not self:  # it has outlasted its trace
                return function(*args, **kwargs)
            if is_users and _catches_what_may_matter(function):
                raise Untraceable(_CATCHES.format(function.__name__))
            return self._flow.along_every_path(twin, tuple(map(self._argument, args)), kwargs)

        return exploring

    def _argument(self, item: Any) -> Any:
        if type(item) is Traced and not item.selection:
            self._flow.note_lengths(item.extent)
        return self(item) if type(item) is np.ndarray else item


@contextlib.contextmanager
def substituting(recorder: Recorder, flow: Exploring) -> Iterator[Substitution]:
    """For one trace. Afterwards its substitutes act as their originals do."""
    token = CURRENT.set(substitute := Substitution(recorder, flow))
    try:
        yield substitute
    finally:
        CURRENT.reset(token)
