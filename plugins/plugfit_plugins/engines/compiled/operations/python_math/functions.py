"""Each is the ufunc of the same meaning. Where `math` would raise, the result is NaN or inf."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import special

from ..declare import takes_every_call, traces
from ..numpy_calls.rounding import rounded
from ..python_builtins.reductions import total_of

_SAME_NAME = "exp exp2 expm1 log2 log10 log1p sqrt cbrt sin cos tan sinh cosh tanh fabs"
_SAME_NAME += " fmod copysign degrees radians isnan isinf isfinite"
_UFUNCS: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in _SAME_NAME.split()}
_UFUNCS |= {f"a{name}": getattr(np, f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()}
_UFUNCS |= {"atan2": np.arctan2, "erf": special.erf, "erfc": special.erfc}
_UFUNCS |= {"gamma": special.gamma, "lgamma": special.gammaln}
_UFUNCS |= {f.__name__: functools.partial(rounded, f) for f in (np.floor, np.ceil, np.trunc)}

for _name, _ufunc in _UFUNCS.items():
    traces(f"math.{_name}")(_ufunc)


@traces("math.log")
def _log(number: Any, base: Any = None) -> Any:
    return np.log(number) if base is None else np.log(number) / np.log(base)


@traces("math.pow")
def _pow(base: Any, exponent: Any) -> Any:
    return (1.0 * base) ** exponent


@traces("math.hypot")
def _hypot(first: Any, *others: Any) -> Any:
    return functools.reduce(np.hypot, others, first) if others else abs(first)


@traces("math.fsum")
@takes_every_call
def _fsum(items: Iterable[Any]) -> Any:
    return total_of(items, 0.0, math.fsum)
