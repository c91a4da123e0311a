"""Whose code something is."""

import sys
import types
from typing import Any

OURS = {"plugfit", "plugfit_plugins"}
# Their code is called as it is, unless it has an operation. All other code counts as the user's.
LIBRARIES = {"numpy", "scipy", "pandas", "attr", "attrs", *OURS, *sys.stdlib_module_names}
# SciPy's functions that call one of the user's from compiled code, which no stand-in survives.
SOLVERS = {"odeint", "solve_ivp", "quad", "quad_vec", "fsolve", "root", "root_scalar", "newton"}
SOLVERS |= {"brentq", "brenth", "bisect", "ridder", "toms748"}


def package_of(item: Any) -> str:
    """The top-level package of a module, a frame, a function or a class; or of another's class."""
    if isinstance(item, types.ModuleType):
        name = item.__name__
    elif type(item) is types.FunctionType:  # a wrapper may have copied its `__module__`
        name = item.__globals__.get("__name__", "")
    elif type(item) is types.FrameType:
        name = item.f_globals.get("__name__", "")
    elif isinstance(item, type | types.BuiltinFunctionType):
        name = item.__module__ or "builtins"
    else:
        name = type(item).__module__
    return str(name).partition(".")[0]


def public_name(module: str | None, name: str) -> str:
    """As users write it: "scipy.integrate.odeint", without the private module that holds it."""
    parts = (module or "").split(".")
    return ".".join([*(part for part in parts if part and part[0] != "_"), name])
