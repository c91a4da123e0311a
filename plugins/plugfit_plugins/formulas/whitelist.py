"""The functions and operators that a formula may use. It can reach nothing else."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

_NUMPY = (
    "exp exp2 expm1 log log2 log10 log1p sqrt cbrt square sin cos tan arcsin arccos arctan arctan2 "
    "sinh cosh tanh arcsinh arccosh arctanh hypot sign floor ceil minimum maximum heaviside "
    "deg2rad rad2deg logaddexp power conj abs"
)
_SPECIAL = (
    "erf erfc erfcx erfinv gamma gammaln expit logit ndtr j0 j1 i0 i1 k0 k1 exp1 voigt_profile wofz"
)
_UFUNCS = {name: getattr(np, name) for name in _NUMPY.split()}
_UFUNCS |= {name: getattr(special, name) for name in _SPECIAL.split()}
_UFUNCS |= {"ln": np.log, "min": np.minimum, "max": np.maximum, "pow": np.power}
_UFUNCS |= {"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "atan2": np.arctan2}
# Each function, with its number of arguments.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    name: (f, f.nin) for name, f in _UFUNCS.items()
}
FUNCTIONS |= {"where": (np.where, 3), "clip": (np.clip, 3), "sinc": (np.sinc, 1)}
FUNCTIONS |= {"real": (np.real, 1), "imag": (np.imag, 1), "angle": (np.angle, 1)}


def _as_number(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """So that truths can be added and subtracted."""
    return lambda a, b: test(a, b) * 1.0


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.BitAnd: _as_number(np.logical_and),
    ast.BitOr: _as_number(np.logical_or),
    ast.Lt: _as_number(operator.lt),
    ast.LtE: _as_number(operator.le),
    ast.Gt: _as_number(operator.gt),
    ast.GtE: _as_number(operator.ge),
    ast.Eq: _as_number(operator.eq),
    ast.NotEq: _as_number(operator.ne),
}
