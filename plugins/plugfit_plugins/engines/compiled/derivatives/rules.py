"""What the engine knows about each ufunc: how to rewrite it, or how to differentiate it.

The lines are ordinary NumPy, run on stand-ins. Inside PARTIALS, 0 times anything is 0, so a flat
or unused branch cannot give NaN. A module of `operations` adds its own lines to these tables.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special as sp

from ..nodes import LARGEST, MARK, PRODUCT, QUOTIENT, STEPS, WHERE, Operation

Rule = Callable[..., Any]

_ROOT_2, _ROOT_PI, _LN2, _LN10 = math.sqrt(2), math.sqrt(math.pi), math.log(2), math.log(10)
_SHAPE_STEP = 2.0**-9  # where rounding and the differences' own error are about equal
_LEAST_TAIL = 1e-290  # below it, the tail at a neighbouring shape may underflow


def _product(a: Any, b: Any) -> Any:
    """a·b, where 0 times anything is 0."""
    return a.recorder.apply(PRODUCT, a, b)


# Ufuncs that are formulas in others.
REWRITES: dict[Operation, Rule] = {
    np.positive: lambda a: a,
    np.conjugate: lambda a: a,
    np.negative: lambda a: a * -1,
    np.fabs: abs,
    np.square: lambda a: a * a,
    np.reciprocal: lambda a: 1 / a,
    np.float_power: lambda a, b: a**b,
    np.log2: lambda a: np.log(a) * (1 / _LN2),
    np.log10: lambda a: np.log(a) * (1 / _LN10),
    np.deg2rad: lambda a: a * (math.pi / 180),
    np.radians: np.deg2rad,
    np.rad2deg: lambda a: a * (180 / math.pi),
    np.degrees: np.rad2deg,
    np.greater: lambda a, b: b < a,
    np.greater_equal: lambda a, b: b <= a,
    np.logical_and: lambda a, b: np.minimum(a != 0, b != 0),
    np.logical_or: lambda a, b: np.maximum(a != 0, b != 0),
    np.logical_xor: lambda a, b: (a != 0) != (b != 0),
    np.logical_not: lambda a: a == 0,
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
    np.isnan: lambda a: a != a,
    np.isinf: lambda a: abs(a) == math.inf,
    np.isfinite: lambda a: abs(a) < math.inf,
    np.fmin: lambda a, b: np.where((a < b) | (b != b), a, b),
    np.fmax: lambda a, b: np.where((a > b) | (b != b), a, b),
    np.ceil: lambda a: -np.floor(-a),
    np.sign: lambda a: np.where(a == a, (a > 0) - (a < 0), a),
    np.heaviside: lambda a, b: np.where(a == 0, b, 0.5 + 0.5 * np.sign(a)),
    sp.ndtr: lambda a: 0.5 * sp.erfc(a * -math.sqrt(0.5)),
    sp.expit: lambda a: 1 / (1 + np.exp(-a)),
    sp.logit: lambda a: np.log(a / (1 - a)),
    sp.log_expit: lambda a: -np.logaddexp(0, -a),
    sp.xlogy: lambda a, b: _product(a, np.log(b)),
    sp.xlog1py: lambda a, b: _product(a, np.log1p(b)),
    sp.expm1: np.expm1,
    sp.log1p: np.log1p,
    sp.cbrt: np.cbrt,
    sp.exp2: np.exp2,
    sp.exp10: lambda a: 10.0**a,
}


def _power_by_base(f: Any, a: Any, b: Any) -> Any:
    """The derivative of a**b by a, with its limit at 0."""
    return np.where(a == 0, b * 0.0 ** (b - 1), b * f / a)


def _bell(a: Any) -> Any:
    """The derivative of erf."""
    return np.exp(-(a * a)) * (2 / _ROOT_PI)


def _gamma_density(shape: Any, x: Any) -> Any:
    return np.exp(sp.xlogy(shape - 1, x) - x - sp.gammaln(shape))


def _beta_density(a: Any, b: Any, x: Any) -> Any:
    return np.exp(sp.xlogy(a - 1, x) + sp.xlog1py(b - 1, -x) - sp.betaln(a, b))


def _t_density(df: Any, t: Any) -> Any:
    return np.exp(-(df + 1) / 2 * np.log1p(t * t / df) - sp.betaln(df / 2, 0.5)) / np.sqrt(df)


def _by_shape(f: Any, tail: Rule, shape: Any) -> Any:
    """The derivative of a tail probability f = tail(shape), which has no closed form.

    No series of a fixed length serves every shape. But ln f is smooth over min(shape, √shape),
    wherever x lies, so its differences of the fourth order are right to about ten digits.
    """
    reach = np.minimum(shape, np.sqrt(shape))
    step = np.exp2(np.floor(np.log2(reach))) * _SHAPE_STEP  # which has no derivative itself
    near, far = (np.log(tail(shape + h)) - np.log(tail(shape - h)) for h in (step, 2 * step))
    return np.where(f < _LEAST_TAIL, 0, f * (8 * near - far) / (12 * step))


def _trigamma(a: Any) -> Any:
    """By reflection below 0, where SciPy would add up one term for each integer on the way."""
    tail = sp._ufuncs._zeta(2, np.where(a < 0, 1 - a, a))
    return np.where(a < 0, (np.pi / np.sin(np.pi * a)) ** 2 - tail, tail)


def _over(f: Any, a: Any) -> Any:
    """f/a for a Bessel function of order 1, with its limit at 0."""
    return np.where(a == 0, 0.5, f / a)


def _sign(a: Any) -> Any:
    return np.where(a < 0, -1, 1)  # not 0 at 0, so that a fit can leave abs(0)


# One function per argument, of the result f and the arguments. None marks a derivative that
# has no closed form: a fit of that argument falls back to finite differences.
PARTIALS: dict[Operation, tuple[Rule | None, ...]] = {
    np.add: (lambda f, a, b: 1, lambda f, a, b: 1),
    np.subtract: (lambda f, a, b: 1, lambda f, a, b: -1),
    np.multiply: (lambda f, a, b: b, lambda f, a, b: a),
    PRODUCT: (lambda f, a, b: b, lambda f, a, b: a),
    np.divide: (lambda f, a, b: 1 / b, lambda f, a, b: -f / b),
    QUOTIENT: (
        lambda f, a, inverse, b: inverse,
        lambda f, a, inverse, b: 0,
        lambda f, a, inverse, b: -f * inverse,
    ),
    np.power: (_power_by_base, lambda f, a, b: f * np.log(a)),
    WHERE: (lambda f, c, a, b: 0, lambda f, c, a, b: c != 0, lambda f, c, a, b: c == 0),
    MARK: (lambda f, a, tag: 1, None),
    LARGEST: (lambda f, a: 1,),
    np.minimum: (lambda f, a, b: a <= b, lambda f, a, b: a > b),
    np.maximum: (lambda f, a, b: a >= b, lambda f, a, b: a < b),
    np.absolute: (lambda f, a: _sign(a),),
    np.copysign: (lambda f, a, b: _sign(a) * np.copysign(1, b), lambda f, a, b: 0),
    np.remainder: (lambda f, a, b: 1, lambda f, a, b: -(a // b)),
    np.fmod: (lambda f, a, b: 1, lambda f, a, b: -np.trunc(a / b)),
    np.sqrt: (lambda f, a: 0.5 / f,),
    np.cbrt: (lambda f, a: (1 / 3) / (f * f),),
    np.hypot: (lambda f, a, b: a / f, lambda f, a, b: b / f),
    np.exp: (lambda f, a: f,),
    np.exp2: (lambda f, a: f * _LN2,),
    np.expm1: (lambda f, a: np.exp(a),),
    np.log: (lambda f, a: 1 / a,),
    np.log1p: (lambda f, a: 1 / (1 + a),),
    np.logaddexp: (lambda f, a, b: np.exp(a - f), lambda f, a, b: np.exp(b - f)),
    np.sin: (lambda f, a: np.cos(a),),
    np.cos: (lambda f, a: -np.sin(a),),
    np.tan: (lambda f, a: 1 + f * f,),
    np.arcsin: (lambda f, a: 1 / np.sqrt((1 - a) * (1 + a)),),
    np.arccos: (lambda f, a: -1 / np.sqrt((1 - a) * (1 + a)),),
    np.arctan: (lambda f, a: 1 / (1 + a * a),),
    np.arctan2: (lambda f, a, b: b / (a * a + b * b), lambda f, a, b: -a / (a * a + b * b)),
    np.sinh: (lambda f, a: np.cosh(a),),
    np.cosh: (lambda f, a: np.sinh(a),),
    np.tanh: (lambda f, a: ((1 + abs(f)) * np.exp(-abs(a))) ** 2,),  # 1 - f² would cancel
    np.arcsinh: (lambda f, a: 1 / np.sqrt(a * a + 1),),
    np.arccosh: (lambda f, a: 1 / np.sqrt((a - 1) * (a + 1)),),
    np.arctanh: (lambda f, a: 1 / ((1 - a) * (1 + a)),),
    sp.erf: (lambda f, a: _bell(a),),
    sp.erfc: (lambda f, a: -_bell(a),),
    sp.erfcx: (lambda f, a: 2 * a * f - 2 / _ROOT_PI,),
    sp.erfi: (lambda f, a: np.exp(a * a) * (2 / _ROOT_PI),),
    sp.erfinv: (lambda f, a: 1 / _bell(f),),
    sp.erfcinv: (lambda f, a: -1 / _bell(f),),
    sp.dawsn: (lambda f, a: 1 - 2 * a * f,),
    sp.log_ndtr: (lambda f, a: math.sqrt(2 / math.pi) / sp.erfcx(-a / math.sqrt(2)),),
    sp.ndtri: (lambda f, a: np.exp(0.5 * f * f) * math.sqrt(2 * math.pi),),
    sp.gamma: (lambda f, a: f * sp.psi(a),),
    sp.rgamma: (lambda f, a: -f * sp.psi(a),),
    sp.gammaln: (lambda f, a: sp.psi(a),),
    sp.loggamma: (lambda f, a: sp.psi(a),),
    sp.psi: (lambda f, a: _trigamma(a),),
    sp._ufuncs._zeta: (None, lambda f, s, a: -s * sp._ufuncs._zeta(s + 1, a)),
    sp.beta: (
        lambda f, a, b: f * (sp.psi(a) - sp.psi(a + b)),
        lambda f, a, b: f * (sp.psi(b) - sp.psi(a + b)),
    ),
    sp.betaln: (
        lambda f, a, b: sp.psi(a) - sp.psi(a + b),
        lambda f, a, b: sp.psi(b) - sp.psi(a + b),
    ),
    sp.gammainc: (
        lambda f, s, x: _by_shape(f, lambda s: sp.gammainc(s, x), s),
        lambda f, s, x: _gamma_density(s, x),
    ),
    sp.gammaincc: (
        lambda f, s, x: _by_shape(f, lambda s: sp.gammaincc(s, x), s),
        lambda f, s, x: -_gamma_density(s, x),
    ),
    sp.betainc: (
        lambda f, a, b, x: _by_shape(f, lambda a: sp.betainc(a, b, x), a),
        lambda f, a, b, x: _by_shape(f, lambda b: sp.betainc(a, b, x), b),
        lambda f, a, b, x: _beta_density(a, b, x),
    ),
    sp.betaincc: (
        lambda f, a, b, x: _by_shape(f, lambda a: sp.betaincc(a, b, x), a),
        lambda f, a, b, x: _by_shape(f, lambda b: sp.betaincc(a, b, x), b),
        lambda f, a, b, x: -_beta_density(a, b, x),
    ),
    sp.stdtr: (
        lambda f, df, t: _by_shape(f, lambda df: sp.stdtr(df, t), df),
        lambda f, df, t: _t_density(df, t),
    ),
    sp.owens_t: (
        lambda f, h, a: np.exp(-0.5 * h * h) * sp.erf(a * h / _ROOT_2) / (-2 * _ROOT_2 * _ROOT_PI),
        lambda f, h, a: np.exp(-0.5 * h * h * (1 + a * a)) / (2 * math.pi * (1 + a * a)),
    ),
    sp.exp1: (lambda f, a: -np.exp(-a) / a,),
    sp.expi: (lambda f, a: np.exp(a) / a,),
    sp.exprel: (lambda f, a: np.where(abs(a) < 1e-5, 0.5 + a / 3, (np.exp(a) - f) / a),),
    sp.j0: (lambda f, a: -sp.j1(a),),
    sp.j1: (lambda f, a: sp.j0(a) - _over(f, a),),
    sp.y0: (lambda f, a: -sp.y1(a),),
    sp.y1: (lambda f, a: sp.y0(a) - f / a,),
    sp.i0: (lambda f, a: sp.i1(a),),
    sp.i1: (lambda f, a: sp.i0(a) - _over(f, a),),
    sp.i0e: (lambda f, a: sp.i1e(a) - _sign(a) * f,),
    sp.i1e: (lambda f, a: sp.i0e(a) - _over(f, a) - _sign(a) * f,),
    sp.k0: (lambda f, a: -sp.k1(a),),
    sp.k1: (lambda f, a: -sp.k0(a) - f / a,),
    sp.jv: (None, lambda f, v, a: 0.5 * (sp.jv(v - 1, a) - sp.jv(v + 1, a))),
    sp.yv: (None, lambda f, v, a: 0.5 * (sp.yv(v - 1, a) - sp.yv(v + 1, a))),
    sp.iv: (None, lambda f, v, a: 0.5 * (sp.iv(v - 1, a) + sp.iv(v + 1, a))),
    sp.kv: (None, lambda f, v, a: -0.5 * (sp.kv(v - 1, a) + sp.kv(v + 1, a))),
}


KNOWN: set[Operation] = {*REWRITES, *PARTIALS, *STEPS}  # all that can be recorded as they are
