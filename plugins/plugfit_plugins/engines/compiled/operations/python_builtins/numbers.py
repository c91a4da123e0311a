"""Converting a number, and asking what it is."""

from typing import Any

import numpy as np

from ...tracing.proxies import original_of
from ...tracing.standin import StandIn
from ..declare import takes_every_call, traces
from ..numpy_calls.rounding import round_to, rounded


@traces("builtins.float")
def _float(number: StandIn) -> Any:
    return (number.reshape(()) if number.ndim else number).astype(float)


@traces("builtins.int")
def _int(number: StandIn) -> Any:
    return rounded(np.trunc, _float(number))


@traces("builtins.round")
def _round(number: StandIn, ndigits: int | None = None) -> Any:
    return round_to(_float(number), ndigits or 0)


@traces("builtins.complex")
def _complex(real: Any, imag: Any = 0.0) -> Any:
    return real + 1j * imag


@traces("builtins.isinstance")
@takes_every_call
def _isinstance(item: Any, kinds: Any) -> bool:
    """A stand-in is what it stands for."""
    if isinstance(item, StandIn):
        example = np.zeros((), item.dtype)
        item = example if item.ndim else example[()]
    return isinstance(item, tuple(map(original_of, kinds)) if type(kinds) is tuple else kinds)
