"""Say why a function could not be traced: which call it was, and on which of the user's lines."""

import traceback
from pathlib import Path
from types import FrameType

from .tracing.packages import LIBRARIES, OURS, package_of, public_name
from .untraceable import Untraceable

_LONGEST = 200  # characters of a message, in the report


def _is_foreign_call(frame: FrameType) -> bool:
    """NumPy's own frames lie on the way to a handler, and say less than it does."""
    package = package_of(frame)
    return package in LIBRARIES and package not in (*OURS, "numpy", "contextlib", "functools")


def cause_of(error: BaseException) -> str:
    """As in "it calls scipy.integrate.odeint, in kinetics.py, line 12"."""
    message = str(error).partition("\n")[0][:_LONGEST]
    if not isinstance(error, Untraceable):
        message = f"tracing it raised {type(error).__name__}: {message}"
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if package_of(frame) not in LIBRARIES:
            place = f", in {Path(frame.f_code.co_filename).name}, line {line}"
        elif place and _is_foreign_call(frame):
            name = public_name(frame.f_globals.get("__name__"), frame.f_code.co_qualname)
            return f"it calls {name}{place}"
    return message + place
