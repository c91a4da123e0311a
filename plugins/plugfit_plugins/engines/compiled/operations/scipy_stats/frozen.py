"""Frozen distributions: `norm(mu, sigma).pdf(x)`, with parameters in either call."""

import functools
from typing import Any

from ..declare import traces
from .methods import METHODS, evaluate, refusal


def _of_frozen(method: str, frozen: Any, /, *args: Any, **kwargs: Any) -> Any:
    (x,) = *args, *kwargs.values()
    return evaluate(method, frozen.dist, x, *frozen.args, **frozen.kwds)


@traces("scipy.stats.rv_continuous.__call__", "scipy.stats.rv_continuous.freeze")
class Frozen:
    """One that holds stand-ins. Its attributes are named as SciPy's are."""

    def __init__(self, dist: Any, /, *args: Any, **kwds: Any) -> None:
        self.dist, self.args, self.kwds = dist, args, kwds

    def __getattr__(self, name: str) -> Any:
        if name in METHODS:
            return functools.partial(_of_frozen, name, self)
        if name.startswith("_") or not hasattr(self.dist, name):
            raise AttributeError(name)
        raise refusal(self.dist, name)


# SciPy exports neither class. The methods that they share are found through the second.
for _method in METHODS:
    _kind = "rv_discrete_frozen" if _method.endswith("pmf") else "rv_continuous_frozen"
    _name = f"scipy.stats._distn_infrastructure.{_kind}.{_method}"
    traces(_name)(functools.partial(_of_frozen, _method))
