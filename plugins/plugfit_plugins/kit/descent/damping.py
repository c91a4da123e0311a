"""The Levenberg-Marquardt step: the damping λ that makes a step as long as the trust radius.

The step d minimises |q + R d|² + λ|D d|², where D scales the parameters. λ = 0 gives the
Gauss-Newton step, and a large λ a short step down the gradient. λ is found by the safeguarded
Newton iteration of Moré (1978), "The Levenberg-Marquardt algorithm: implementation and theory".
"""

import math

from plugfit.kernels import Out1, Out2, copy_factor, helper, inlined, rotate_in

from .state import ParameterStates, Workspace

_SHORTEST, _LONGEST = 0.9, 1.1  # in radii: the radius is a rough guide, so this is near enough
_MAX_ITERATIONS = 12  # two or three are usual
_LEAST_SHARE = 1e-3  # of the upper limit on λ, for bisecting when the lower limit is 0


@inlined
def damped_step(
    parameters: ParameterStates, radius: float, least_damping: float, work: Workspace
) -> bool:
    """Write each `free_step`: the best step on `work.factor` that is about within the radius.

    Returns whether `least_damping` was enough, so that the radius did not cut the step short.
    """
    damping = least_damping
    low, high = least_damping, -1.0  # limits on λ; the upper one is found only if it is needed
    for iteration in range(_MAX_ITERATIONS):
        factor = work.factor
        if damping > 0.0:
            factor = work.damped
            copy_factor(work.factor, factor, len(parameters))
            _add_damping(factor, parameters, damping, work.row)
        length = _back_substitute(factor, parameters)
        if length <= _LONGEST * radius and (iteration == 0 or length >= _SHORTEST * radius):
            return iteration == 0

        if high < 0.0:
            high = _scaled_gradient_norm(work.factor, parameters) / radius
        if length < radius:
            high = damping
        else:
            low = damping
        # Newton's method on 1/length, which is nearly linear in the damping.
        rate = _shrink_rate(factor, parameters, length, work.row)
        damping += (length - radius) / (radius * rate)
        if not low < damping < high:
            damping = max(math.sqrt(low * high), _LEAST_SHARE * high)
    return False


@helper
def _add_damping(factor: Out2, parameters: ParameterStates, damping: float, row: Out1) -> None:
    """Rotate the rows of √λ·D into the factor. JᵀJ is never formed."""
    k = len(parameters)
    for j in range(k):
        for m in range(j, k + 1):
            row[m] = 0.0
        row[j] = math.sqrt(damping) * parameters[j].scale
        rotate_in(factor, row, j, k)


@helper
def _back_substitute(factor: Out2, parameters: ParameterStates) -> float:
    """Solve R d = −q for the free step, and return its scaled length |D d|."""
    k, squares = len(parameters), 0.0
    for j in range(k - 1, -1, -1):
        p, rest = parameters[j], factor[j, k]
        for m in range(k - 1, j, -1):  # the entry that was found last is needed last
            rest += factor[j, m] * parameters[m].free_step
        p.free_step = rest * (-1 / factor[j, j])  # so the division need not wait for it
        squares += (p.scale * p.free_step) ** 2
    return math.sqrt(squares)


@helper
def _scaled_gradient_norm(factor: Out2, parameters: ParameterStates) -> float:
    """|D⁻¹ Rᵀq|. No step is longer than this divided by its damping."""
    k, squares = len(parameters), 0.0
    for j in range(k):
        slope, scale = 0.0, parameters[j].scale
        for i in range(j + 1):
            slope += factor[i, j] * factor[i, k]
        squares += (slope / scale) ** 2 if scale else 0.0
    return math.sqrt(squares)


@helper
def _shrink_rate(factor: Out2, parameters: ParameterStates, length: float, row: Out1) -> float:
    """−d ln(length)/dλ, which is |R⁻ᵀ D² d|² / length² for the damped factor R."""
    k, rate = len(parameters), 0.0
    for j in range(k):
        p = parameters[j]
        row[j] = p.scale**2 * p.free_step / length
    for j in range(k):
        row[j] /= factor[j, j]
        rate += row[j] ** 2
        for m in range(j + 1, k):
            row[m] -= factor[j, m] * row[j]
    return rate
