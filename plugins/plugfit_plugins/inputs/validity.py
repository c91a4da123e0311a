"""Which rows of the data are unfit to use."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import are_sound, by_row, mask_of, row_axis
from plugfit.protocols import Bools

from .spreading import spread_over

_WITH_ROUNDING = 1 + 1e-12  # as where y was computed as a share times the trials


class Rule(NamedTuple):
    """What an input's values must be, and the message for the rows {} in which they are not."""

    is_valid: Callable[[Any], Any]
    fault: str


RULES = {
    "sigma": Rule(
        lambda v: v > 0, "is zero or negative in {}. Give each point a positive standard deviation"
    ),
    "sigma_x": Rule(
        lambda v: v >= 0, "is negative in {}. Give standard deviations, or 0 for an exact x"
    ),
    "rho": Rule(lambda v: abs(v) <= 1, "is outside [-1, 1] in {}. Give correlation coefficients"),
    "variances": Rule(
        lambda v: v >= 0, "is negative in {}. Give each bin's sum of squared weights"
    ),
    "trials": Rule(lambda v: v >= 0, "is negative in {}. Give the number of trials"),
    "censored": Rule(
        lambda v: (v == 0) | (abs(v) == 1),
        "is not -1, 0 or 1 in {}. Give -1 where the truth is below y, +1 where it is above, and "
        "0 where y was measured",
    ),
}


_TOO_MANY = (
    "There are more successes (y) than trials in {}. Give all the trials, failed or not, and check "
    "that y and trials are not swapped."
)


def broken_rules(columns: Mapping[str, Any]) -> Iterator[tuple[str, Bools]]:
    """For each rule that applies to these columns: its message, and the rows that break it."""
    for name, (is_valid, fault) in RULES.items():
        if name in columns:
            yield f"{name} {fault}.", ~is_valid(columns[name])
    if "trials" in columns and "y" in columns:
        yield "y is negative in {}. Give the number of successes.", columns["y"].real < 0
        yield _TOO_MANY, columns["y"].real > columns["trials"] * _WITH_ROUNDING


def refuse_flags_as_directions(censored: Any) -> None:
    """True would be read as +1, though for an upper limit it must be -1."""
    if censored is not None and np.asarray(censored).dtype.kind == "b":
        raise pf.InputError(
            "censored is true or false, which does not say on which side the truth lies. Give "
            "-1 * flags for upper limits (the truth is below y), or 1 * flags for lower limits."
        )


def refuse_limits_without_noise(y: Any, sigma: Any, censored: Any, left_out: Any) -> None:
    """Tables often have no error beside a limit. Omitting those rows would keep the measurements
    that happened to be high, and drop those that were low."""
    is_limit = (abs(censored) == 1) & np.isfinite(y) & ~left_out
    if np.any(bad := is_limit & ~np.isfinite(sigma)):
        raise pf.InputError(
            f"sigma is NaN or infinite for the limits in {pf.rows_where(bad)}. A limit needs the "
            "noise of its measurement too, such as a third of a 3σ limit. Give that: leaving the "
            "limits out would bias the fit."
        )


def rows_to_drop(
    columns: Mapping[str, Any], originals: Mapping[str, Any], left_out: Bools, omit: bool
) -> Bools:
    """Flags for the rows `left_out`, the masked ones and, if `omit`, those that are not finite.
    Refuses other faults.

    `originals` are the columns as the user gave them, masks and all.
    """
    drop, shape, unfinite = left_out.copy(), left_out.shape, {}
    if "censored" in columns and "sigma" in columns and "y" in columns:
        refuse_limits_without_noise(columns["y"], columns["sigma"], columns["censored"], left_out)
    for name, array in columns.items():
        if array.dtype.kind in "fc" and not are_sound(array.ravel().view(float)[None]):
            bad = ~np.isfinite(array)
            if not array.ndim or row_axis(array, shape) is None:
                raise pf.InputError(f"{name} is NaN or infinite in {pf.rows_where(bad)}.")
            unfinite[name] = by_row(name, bad, shape)
            if omit:
                drop |= unfinite[name]
            elif (mask := mask_of(originals.get(name))) is not None:
                is_whole = mask.size == array.size
                mask = mask.reshape(array.shape) if is_whole else spread_over(name, mask, shape)
                drop |= by_row(name, mask, shape)
    for name, bad in unfinite.items():
        if np.any(bad & ~drop):
            raise pf.InputError(
                f"{name} is NaN or infinite in {pf.rows_where(bad & ~drop)}. "
                'Correct the values, or pass nan_policy="omit" to leave those rows out.'
            )
    for fault, is_broken in broken_rules(columns):
        if np.any(bad := is_broken & ~drop):
            raise pf.InputError(fault.format(pf.rows_where(bad)))
    if drop.size and drop.all():
        raise pf.InputError("No rows are left: each is masked, outside the ranges or not finite.")
    return drop
