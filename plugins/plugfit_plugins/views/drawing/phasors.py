"""Complex data as the series of a Nyquist plot or of a Bode plot."""

import re
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from plugfit.kernels import Floats

from .curves import FittedCurve
from .left_out import LeftOut
from .series import Series

_WITH_UNIT = re.compile(r"(.+?)( \([^()]*\)| \[[^][]*\])?", re.DOTALL)
_NOISE = 0.05  # of |y|: so far may noise take the real part of an impedance below zero


def is_impedance(group: Sequence[Series]) -> bool:
    """Whether the fits are like a capacitive circuit's: Re y positive, Im y mostly negative."""
    y = np.concatenate([series.curve.y for series in group])
    y = y[np.isfinite(y)]
    return bool(np.all(y.real >= -_NOISE * np.abs(y)) and np.mean(y.imag < 0) > 2 / 3)


def name_and_unit(label: str) -> tuple[str, str]:
    """ "Z (Ω)" as "Z" and " (Ω)"."""
    found = _WITH_UNIT.fullmatch(label)
    return (found[1], found[2] or "") if found else ("", "")


def nyquist(series: Series, is_flipped: bool) -> Series:
    """The imaginary part, or minus it, against the real part."""
    sign, curve, left_out = -1 if is_flipped else 1, series.curve, series.left_out
    return attrs.evolve(
        series,
        x=series.y.real,
        y=sign * series.y.imag,
        xerr=series.yerr,
        curve=FittedCurve(curve.y.real, sign * curve.y.imag, None, {}, curve.is_joined),
        left_out=left_out and left_out._replace(x=left_out.y.real, y=sign * left_out.y.imag),
        is_log=False,
    )


def magnitude(series: Series) -> Series:
    """Its error is that of each part."""
    return _changed(series, lambda x, y: np.abs(y), lambda y, bars: bars)


def phase(series: Series) -> Series:
    """In degrees. The curve is unwrapped, and each point takes the turn that is nearest to it."""
    is_known = np.isfinite(series.curve.y)
    grid, turning = series.curve.x[is_known], np.unwrap(np.angle(series.curve.y[is_known]))

    def degrees(x: Floats, y: Floats) -> Floats:
        fitted = np.interp(x, grid, turning)
        return np.degrees(fitted + np.angle(y * np.exp(-1j * fitted)))

    def bars(y: Floats, lengths: Floats) -> Floats:
        return np.degrees(np.minimum(lengths / np.abs(y), np.pi))

    return _changed(series, degrees, bars)


def _changed(
    series: Series,
    heights: Callable[[Floats, Floats], Floats],
    bars: Callable[[Floats, Floats], Floats],
) -> Series:
    """`heights` takes x and the complex y; `bars` takes that y and its bars."""

    def changed(x: Floats, y: Floats, yerr: Floats | None) -> LeftOut:
        return LeftOut(x, heights(x, y), None if yerr is None else bars(y, yerr))

    curve, (_, y, yerr) = series.curve, changed(series.x, series.y, series.yerr)
    return attrs.evolve(
        series,
        y=y,
        yerr=yerr,
        curve=FittedCurve(curve.x, heights(curve.x, curve.y), None, {}, curve.is_joined),
        left_out=series.left_out and changed(*series.left_out),
    )
