"""Whether the errors of a least-squares fit hold, where its residuals may not be smooth.

The errors come from the residuals' slopes. At a cusp, a jump or the edge of a plateau, and in
noise, the residuals do not change over a part of an error as those slopes say. At a kink in a few
of many residuals they still do.
"""

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats
from plugfit.protocols import Bools

from ..kit.surroundings import Surroundings, is_down_to_rounding, principal_axes
from .curvature import has_information
from .noise import HARMFUL, SIGNIFICANT

_FLAT = 0.1  # of the rise that one width should give
# Widths in spacings of the value: the least that can be stepped by, and the least of which a small
# share can be.
_RESOLVED, _WELL_RESOLVED = 10, 1e3
_LENGTHS = (0.3, 0.03, 1.0)  # in errors: the usual one, one for a curved model, and one for noise
_AGREEMENT = 0.08  # a little within the 10% to which an error should hold


def slopes_mislead(near: Surroundings, verdicts: pf.Verdicts, noise: Floats) -> Bools:
    """For each point, whether secants of the residuals contradict the errors."""
    widths, units = near.usable(verdicts.widths[near.rows]), verdicts.units[near.rows, None]
    noise, spacings = noise[:, None], near.spacings
    rises = near.both_ways(widths[:, None] * np.eye(near.cost.k)).max(axis=0)
    is_flat = rises < np.maximum(_FLAT * units, SIGNIFICANT * noise)
    is_flat &= widths > _RESOLVED * spacings
    if near.cost.noise_groups:
        # For exact data, rounding in one value drowns the rise along a finer one, such as a zero.
        is_flat &= ~is_down_to_rounding(verdicts)[near.rows, None]
    cannot_tell = np.any((noise > HARMFUL * units) | (widths < _WELL_RESOLVED * spacings), axis=1)
    roots = verdicts.roots[near.rows]
    if has_information(near.cost):  # those are not the residuals' own
        roots = _roots_from_slopes(near, widths, units)
    axes = principal_axes(roots, widths[:, None])
    return is_flat.any(axis=1) | ~_secants_agree(near, axes, units, cannot_tell)


def _roots_from_slopes(near: Surroundings, widths: Floats, units: Floats) -> Floats:
    factors = near.cost.evaluator.expansions(near.points, near.sets)[:, : near.cost.k, :-1]
    inverses = np.linalg.pinv(np.nan_to_num(factors * widths[:, None])) * widths[:, :, None]
    return inverses.mT * np.sqrt(units[:, None])


def _secants_agree(near: Surroundings, axes: Floats, units: Floats, is_excused: Bools) -> Bools:
    """Whether each axis's length, and each parameter's error, is borne out over some length."""
    errors = np.linalg.norm(axes, axis=1)
    length_holds = np.repeat(is_excused[:, None], near.cost.k, axis=1)
    error_holds = length_holds.copy()
    for length in _LENGTHS:
        if (length_holds & error_holds).all():
            break
        secants = near.changes_across(length * axes) / (2 * length * units[:, None] ** 0.5)
        length_holds |= np.abs(np.linalg.norm(secants, axis=2) - 1) < _AGREEMENT
        # A kink can keep each length and still turn the slopes, which changes the errors.
        inverse = np.linalg.pinv(np.nan_to_num(secants @ secants.mT, posinf=0, neginf=0))
        variances = np.einsum("mak,mab,mbk->mk", axes, inverse, axes)
        error_holds |= np.abs(np.sqrt(np.abs(variances)) / errors - 1) < _AGREEMENT
    return np.all(length_holds & error_holds, axis=1)
