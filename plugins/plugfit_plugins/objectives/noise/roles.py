"""What each new parameter of a noise formula does, as trying the formula shows."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plugfit.inputs import each_predictor

from ...formulas.noise import NoiseFormula

DOMINANT = 1e40  # a coefficient this large drowns the other terms in any units
_TRIAL = np.array([0.6, 1.7])  # for the curve and for x: one on each side of 1, as powers differ
_SAME = 1e-6  # of a power, or relatively


class Roles(NamedTuple):
    """Parameters that are no coefficients, such as an exponent, shape the noise.

    Attributes:
        coefficients: for each that sets the size of a term, the power of it to which the term is
            proportional. Any factor of the whole formula comes first.
        unsigned: those that are kept from going negative.
    """

    coefficients: Mapping[str, float]
    unsigned: tuple[str, ...]


def dominant(power: float) -> float:
    """The value at which a coefficient's term is all that is left of σ."""
    return DOMINANT if power > 0 else 1 / DOMINANT


def roles_of(formula: NoiseFormula, x: Any, model_parameters: tuple[str, ...]) -> Roles:
    """A negative term lets σ reach 0 at one point, where the likelihood has no maximum. So the
    coefficients are unsigned, except in a formula of x, since a trend may go either way."""
    trial_x = each_predictor(x, lambda _: _TRIAL)
    ones = dict.fromkeys((*model_parameters, *formula.parameters, *formula.further), 1.0)

    def noise(name: str, value: float) -> Any:
        with np.errstate(all="ignore"):
            return np.asarray(formula(_TRIAL, trial_x, ones | {name: np.float64(value)}), float)

    powers, unsigned, factors = {}, [], []
    for name in formula.parameters:
        try:
            power = _power(functools.partial(noise, name))
        except Exception:  # a function may need the real data; its parameters then count as shapes
            continue
        if power is None:
            continue
        powers[name] = power
        if _are_same(noise(name, 2.0), 2.0**power * noise(name, 1.0)):
            factors.append(name)
        if not formula.predictors or _are_same(noise(name, -2.0), noise(name, 2.0)):
            unsigned.append(name)
    return Roles({name: powers[name] for name in (*factors, *powers)}, tuple(unsigned))


def _power(noise: Any) -> float | None:
    """The power of a parameter, or of its inverse, by which σ grows without end at every point."""
    for sign in 1, -1:
        far = dominant(sign)
        with np.errstate(all="ignore"):
            powers = np.ravel(np.log2(noise(2 * far) / noise(far)))
        if _SAME < sign * powers[0] < math.inf and np.ptp(powers) < _SAME:
            return round(float(powers[0]), 6)
    return None


def _are_same(a: Any, b: Any) -> bool:
    return bool(np.all(np.abs(a - b) <= _SAME * np.abs(b)))
