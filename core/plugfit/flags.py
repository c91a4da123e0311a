"""Put each doubt about a fit into a sentence that says what to do."""

import math

import numpy as np

from . import curvature as c
from .cost import Cost
from .curvature import BAD_DATA, CONSTANT, OTHER
from .errors import listed
from .verdict import Verdicts

SENTENCES = {
    c.FAILED: "The start is not finite, so no fit was made.",
    BAD_DATA: "No fit was made: these data hold values that are not finite, or errors that are not "
    'positive. Correct them, or pass nan_policy="omit".',
    CONSTANT: "Every y is the same, as from a dead or saturated channel. Leave these data out.",
}

# The few words for each doubt, in the summary of a batch.
TITLES = {
    BAD_DATA: "with invalid data",
    CONSTANT: "dead or saturated",
    c.FAILED: "not computable at the start",
    c.FAR: "not converged",
    c.SADDLE: "at a saddle",
    c.AT_LOWER | c.AT_UPPER: "at a bound",
    c.NO_EFFECT: "with a parameter of no effect",
    c.TANGLED: "with parameters not separately determined",
    c.NO_FREEDOM: "with no degrees of freedom",
    c.TOO_HIGH: "too far off for the stated errors",
    c.TOO_LOW: "too close for the stated errors",
    c.ROUGH: "with a cost that is no parabola",
    c.UNEVEN: "with uneven scatter",
    c.UNEXPLAINED: "with a curve that explains nothing",
    c.FEW_POINTS: "with too few points for a scatter",
    OTHER: "stopped early or otherwise in doubt",
}
_HALTS = {
    "budget": "The budget was spent, so this is the best point so far. Raise max_evaluations.",
    "callback": "The callback stopped the fit, so this is the best point so far.",
}
_ADVICE = 'Try a better start, bounds, or optimizer="multistart".'


def sentences(cost: Cost, verdicts: Verdicts, halted: str | None, goodness: str) -> tuple[str, ...]:
    """The flags of a single fit. `goodness` reads like "χ² = 30 for 3 degrees of freedom"."""
    doubts, flags = int(verdicts.doubts[0]), [_HALTS[halted]] if halted else []
    names, marks = np.array(cost.parameters.names), verdicts.marks[0]
    if doubts & c.FAILED:
        flags.append(
            "The fit has not converged: the cost is not finite here. Check the data and the start."
        )
    elif doubts & c.FAR:
        errors = verdicts.distances[0] / math.sqrt(verdicts.units[0] or math.inf)
        is_known = cost.kind != "cost" and c.NEAR < errors < math.inf
        where = f"about {errors:.2g} errors from a minimum" if is_known else "not at a minimum"
        flags.append(f"The fit has not converged: it ended {where}. {_ADVICE}")
    elif doubts & c.SADDLE:
        flags.append(f"The fit has not converged: it ended at a saddle, not a minimum. {_ADVICE}")
    for bit, side, row in (c.AT_LOWER, "lower", 1), (c.AT_UPPER, "upper", 2):
        for j in np.flatnonzero(marks & bit):
            limit = (
                ""
                if cost.kind == "cost"
                else f', or quote the limit from result.profile("{names[j]}")'
            )
            flags.append(
                f"{names[j]} is at its {side} bound, {cost.parameters.table[row, j]:g}. "
                f"Widen the bound if it is not meant to bind{limit}."
            )
    if len(idle := names[(marks & c.NO_EFFECT) != 0]):
        flags.append(
            f"{listed(idle)} {'has' if len(idle) == 1 else 'have'} no effect on the fit here. "
            "Check that the model uses it, start it elsewhere, or fix it."
        )
    if len(tangled := names[(marks & c.TANGLED) != 0]) > 1:
        flags.append(
            f"{listed(tangled, 12)} are not separately determined: a change in one can be made up "
            "by the rest. Fix or tie one of them, or simplify the model."
        )
    elif len(tangled):
        flags.append(
            f"{tangled[0]} is not determined by the data. Fix it, bound it, or simplify the model."
        )
    if doubts & c.NO_FREEDOM:
        flags.append(
            "No degrees of freedom are left to estimate the scatter from. Give sigma, or add data."
        )
    if doubts & c.TOO_HIGH:
        flags.append(
            f"{goodness} is too high for the stated errors. The model is wrong, the errors are too "
            "small, or this is a side minimum: look at the residuals, or try another start."
        )
    if doubts & c.TOO_LOW:
        flags.append(
            f"{goodness} is too low for the stated errors. They are too large or correlated: "
            "correct them, or leave them out to have the scatter estimated."
        )
    if doubts & c.ROUGH:
        flags.append(
            "The cost is far from a parabola here, so errors from its curvature do not hold. "
            'Use result.profile, or result.resample("mcmc").'
        )
    if doubts & c.UNEXPLAINED:
        flags.append(
            "The curve explains nothing: it is hardly nearer the data than a constant, so its "
            f"parameters mean little. Check the model, and that there is a signal. {_ADVICE}"
        )
    if doubts & c.UNEVEN:
        flags.append(
            "The scatter is so uneven that errors from one common scatter are off by about a "
            'factor of two or more. Give sigma for each point, or use objective="huber" or '
            'result.resample("bootstrap"), which allow for that.'
        )
    if doubts & c.FEW_POINTS:
        flags.append(
            "A scatter is estimated from too few points. Those that fit well by luck then take the "
            "weight, and the errors do not hold. Give sigma, or let data sets share their scatter."
        )
    return tuple(flags)
