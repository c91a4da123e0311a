"""Every doubt about a fit: its bit, its title in a batch, and a sentence that says what to do."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..errors import listed
from ..inputs.parameters import Parameters
from ..kernels import Ints

# Saved files hold these bits, so each keeps its value. The first four also mark parameters.
AT_LOWER, AT_UPPER, NO_EFFECT, DEGENERATE = 1, 2, 4, 8
FAILED, NOT_AT_MINIMUM, SADDLE, NO_FREEDOM = 16, 32, 64, 128
TOO_HIGH, TOO_LOW, NOT_PARABOLIC, OTHER = 256, 512, 1024, 2048
BAD_DATA, CONSTANT, UNEVEN, UNEXPLAINED, FEW_POINTS = 4096, 8192, 16384, 32768, 65536
TOO_FEW_POINTS, TOO_NARROW = 131072, 262144
AT_BOUND = AT_LOWER | AT_UPPER
UNDETERMINED = NO_EFFECT | DEGENERATE
UNCONVERGED = FAILED | NOT_AT_MINIMUM | SADDLE
UNFITTED = BAD_DATA | CONSTANT | TOO_FEW_POINTS  # in a batch, such data are left alone

_ADVICE = 'Try a better start, bounds, or optimizer="multistart".'


class Evidence(NamedTuple):
    """What the sentences about one fit quote."""

    parameters: Parameters
    marks: Ints  # each free parameter's bits
    has_errors: bool
    position: str  # as in "about 3 errors from a minimum"
    goodness: str  # as in "χ² = 30 for 3 degrees of freedom"

    def marked(self, bit: int) -> list[str]:
        """The names of the parameters that have this bit."""
        return [self.parameters.names[j] for j in np.flatnonzero(self.marks & bit)]


def _at_bounds(evidence: Evidence) -> Iterator[str]:
    lower, upper = evidence.parameters.limits
    for bit, side, bounds in (AT_LOWER, "lower", lower), (AT_UPPER, "upper", upper):
        for name in evidence.marked(bit):
            limit = f', or quote the limit from result.profile("{name}")'
            yield (
                f"{name} is at its {side} bound, {bounds[evidence.parameters.place(name)]:g}. "
                f"Widen the bound if it is not meant to bind{limit if evidence.has_errors else ''}."
            )


def _without_effect(evidence: Evidence) -> Iterator[str]:
    if names := evidence.marked(NO_EFFECT):
        yield (
            f"{listed(names)} {'has' if len(names) == 1 else 'have'} no effect on the fit here. "
            "Check that the model uses it, start it elsewhere, or fix it."
        )


def _degenerate(evidence: Evidence) -> Iterator[str]:
    if len(names := evidence.marked(DEGENERATE)) > 1:
        yield (
            f"{listed(names, 12)} are not separately determined: a change in one can be made up "
            "by the rest. Fix or tie one of them, or simplify the model."
        )
    elif names:
        yield f"{names[0]} is not determined by the data. Fix it, bound it, or simplify the model."


class Doubt(NamedTuple):
    """A sentence may quote fields of `Evidence` in braces, or be a function of it."""

    title: str
    sentence: str | Callable[[Evidence], Iterator[str]]


DOUBTS = {
    BAD_DATA: Doubt(
        "with invalid data",
        "No fit was made: these data hold values that are not finite, errors that are not "
        'positive, or more successes than trials. Correct them, or pass nan_policy="omit".',
    ),
    TOO_FEW_POINTS: Doubt(
        "with fewer points than parameters",
        "No fit was made: there are fewer points than free parameters. Fix some, or add data.",
    ),
    CONSTANT: Doubt(
        "dead or saturated",
        "Every y is the same, as from a dead or saturated channel. Leave these data out.",
    ),
    FAILED: Doubt(
        "not computable at the start",
        "The fit has not converged: the cost is not finite here. Check the data and the start.",
    ),
    NOT_AT_MINIMUM: Doubt(
        "not converged", f"The fit has not converged: it ended {{position}}. {_ADVICE}"
    ),
    SADDLE: Doubt(
        "at a saddle", f"The fit has not converged: it ended at a saddle, not a minimum. {_ADVICE}"
    ),
    AT_BOUND: Doubt("at a bound", _at_bounds),
    NO_EFFECT: Doubt("with a parameter of no effect", _without_effect),
    DEGENERATE: Doubt("with parameters not separately determined", _degenerate),
    NO_FREEDOM: Doubt(
        "with no degrees of freedom",
        "No degrees of freedom are left to estimate the scatter from. Give sigma, or add data.",
    ),
    TOO_HIGH: Doubt(
        "too far off for the stated errors",
        "{goodness} is too high for the stated errors. The model is wrong, the errors are too "
        "small, or this is a side minimum: look at the residuals, or try another start.",
    ),
    TOO_LOW: Doubt(
        "too close for the stated errors",
        "{goodness} is too low for the stated errors. They are too large or correlated: "
        "correct them, or leave them out to have the scatter estimated.",
    ),
    NOT_PARABOLIC: Doubt(
        "with a cost that is no parabola",
        "The cost is far from a parabola here, so errors from its curvature do not hold. "
        'Use result.profile, or result.resample("mcmc").',
    ),
    UNEVEN: Doubt(
        "with uneven scatter",
        "The scatter is so uneven that errors from one common scatter are off by about a "
        'factor of two or more. Give sigma for each point, or use objective="huber" or '
        'result.resample("bootstrap"), which allow for that.',
    ),
    UNEXPLAINED: Doubt(
        "with a curve that explains nothing",
        "The curve explains nothing: it is hardly nearer the data than a constant, so its "
        f"parameters mean little. Check the model, and that there is a signal. {_ADVICE}",
    ),
    FEW_POINTS: Doubt(
        "with too few points for a scatter",
        "A scatter is estimated from too few points. Those that fit well by luck then take the "
        "weight, and the errors do not hold. Give sigma, or let data sets share their scatter.",
    ),
    # Each flag of these kinds has a sentence of its own.
    TOO_NARROW: Doubt("with an interval that is too narrow", ""),
    OTHER: Doubt("stopped early or otherwise in doubt", ""),
}


def sentences(doubts: int, evidence: Evidence) -> Iterator[str]:
    """The flags of one fit."""
    for bit in FAILED, NOT_AT_MINIMUM:  # one reason for not converging is enough
        if doubts & bit:
            doubts = doubts & ~UNCONVERGED | bit
    for bits, (_, sentence) in DOUBTS.items():
        if doubts & bits and callable(sentence):
            yield from sentence(evidence)
        elif doubts & bits and sentence:
            yield str(sentence).format(**evidence._asdict())
