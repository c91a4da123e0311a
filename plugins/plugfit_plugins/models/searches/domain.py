"""For curves that begin at x = 0."""

import math

import plugfit as pf

from ...kit.shapes import Curves


def refuse_negative_x(curves: Curves, model: str, advice: str) -> None:
    """`model` begins a sentence, and `advice` is one."""
    if curves.x[0] < 0:
        raise pf.InputError(
            f"{model} has no value at negative x, and x reaches {curves.x[0]:g}. {advice}"
        )


def positive_range(curves: Curves) -> tuple[float, float]:
    """The least and the greatest x above 0, or NaN if there is none."""
    above = curves.x[curves.x > 0]
    return (float(above[0]), float(above[-1])) if len(above) else (math.nan, math.nan)
