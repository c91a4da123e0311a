"""Minima and errors from SciPy and NumPy alone, for judging plugfit's answers."""

import contextlib
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

EPSILON = np.finfo(float).eps
_HUBER = 1.345


class Minimum(NamedTuple):
    point: np.ndarray
    errors: np.ndarray
    cost: float
    unit: float  # the rise in cost that one error is worth
    distance: float  # from the start, in errors: the root of the fall in cost, beyond rounding
    weakest: float  # the least singular value of the scaled Jacobian, or its like
    is_sure: bool  # the derivatives are accurate enough to give errors
    rounding: float = 0.0  # of the cost, in units


def derivative(function, point, j, length):
    """By entry j, and its relative error. The step is the one of a ladder at which fourth-order
    differences are steadiest; a complex step replaces them where it is seen to be valid."""

    def moved(offset):
        return function(point + offset * (np.arange(len(point)) == j))

    steps = 2.0 ** np.round(np.log2(length)) * 8.0 ** -np.arange(1.0, 13)
    best, least, last = None, np.inf, None
    for step in steps[steps > 4 * np.spacing(abs(point[j]))]:
        slope = (8 * (moved(step) - moved(-step)) - moved(2 * step) + moved(-2 * step)) / 12 / step
        change = np.inf if last is None else np.linalg.norm(slope - last) / np.linalg.norm(slope)
        if best is None or change < least:
            best, least = slope, change
        if least < 1e-8 or (least < 1e-4 and change > least):
            break
        last = slope
    with contextlib.suppress(TypeError, ValueError):
        exact = np.imag(moved(1e-30j * length)) / (1e-30 * length)
        if np.linalg.norm(exact - best) <= min(max(10 * least, 1e-7), 0.1) * np.linalg.norm(best):
            return exact, 1e-14
    return best, least


class Squares:
    """Least squares. `curve(x, point)` is real; `truth` and `sizes` only set the steps."""

    def __init__(self, curve, x, y, sigma, truth, sizes, grain=EPSILON):
        self.curve, self.x, self.y, self.grain = curve, x, y, grain
        self.truth, self.sizes = truth, sizes
        self.sigma, self.is_stated = (1.0, False) if sigma is None else (sigma, True)

    def linearised(self, point):
        """The residuals, the x that they belong to, and their derivatives by the curve."""
        return (self.curve(self.x, point) - self.y) / self.sigma, self.x, 1 / self.sigma

    def slopes(self, x, point):
        lengths = np.abs(point - self.truth) + self.sizes
        pairs = [derivative(lambda p: self.curve(x, p), point, *own) for own in enumerate(lengths)]
        return np.array([slope for slope, _ in pairs]).T, max(error for _, error in pairs)

    def jacobian(self, point):
        _, x, weights = self.linearised(point)
        return (self.slopes(x, point)[0].T * weights).T

    def error_weights(self, point):
        """What the curve's slopes are multiplied by, for (JᵀJ)⁻¹ to be the covariance."""
        residuals, _, weights = self.linearised(point)
        return weights / np.sqrt(self.unit(residuals))

    def errors(self, point, basis, inverse):
        """The weighted slopes times `inverse` are the orthonormal `basis`."""
        return np.linalg.norm(inverse, axis=1)

    def unit(self, residuals):
        return 1.0 if self.is_stated else residuals @ residuals / (len(residuals) - len(self.sizes))

    def minimum(self, start, lower, upper, patience=20):
        """The local minimum next to the start. The first steps are a small part of an error."""
        first, _, weights = self.linearised(start)
        jacobian, error = self.jacobian(start), np.sqrt(self.unit(first)) or 1.0
        steps = 0.1 * error / np.linalg.norm(jacobian, axis=0)
        steps = np.clip(steps, 64 * np.spacing(np.abs(start)), np.abs(start) + self.sizes)
        found = optimize.least_squares(
            lambda z: self.linearised(start + z * steps)[0] / error,
            0 * start,
            lambda z: (self.jacobian(start + z * steps) if z.any() else jacobian) * steps / error,
            ((lower - start) / steps, (upper - start) / steps),
            "dogbox" if np.any((start == lower) | (start == upper)) else "trf",
            ftol=1e-10,
            xtol=1e-6,
            gtol=None,
            max_nfev=patience,
        )
        point = start + found.x * steps
        residuals, x, _ = self.linearised(point)
        slopes, inaccuracy = self.slopes(x, point)
        slopes = (slopes.T * self.error_weights(point)).T
        norms = np.linalg.norm(slopes, axis=0)
        cost, unit = residuals @ residuals, self.unit(residuals)
        basis, singular, axes = np.linalg.svd(np.nan_to_num(slopes / norms), full_matrices=False)
        # No point is better than another by less than the rounding of the curve and the values.
        blur = self.grain * np.abs(self.y * weights) + EPSILON * np.abs(jacobian) @ np.abs(start)
        rounding = 4 * np.linalg.norm(blur * first) + 4 * blur @ blur
        return Minimum(
            point,
            self.errors(point, basis, axes.T / singular) / norms,
            cost,
            unit,
            np.sqrt(max(first @ first - cost - rounding, 0) / (unit or np.inf)),
            singular[-1],
            inaccuracy < 0.01 * singular[-1] and (self.is_stated or rounding < 0.05 * cost),
            rounding / (unit or np.inf),
        )


class Counts(Squares):
    def linearised(self, point):
        expected = self.curve(self.x, point)
        excess = (expected - self.y) / np.maximum(self.y, 1)
        deviance = np.where(self.y > 0, self.y * (excess - np.log1p(excess)), expected)
        roots = np.sign(excess) * np.sqrt(2 * deviance)
        is_near = np.abs(excess) < 1e-5 * (self.y > 0)
        slopes = np.where(is_near, self.y**-0.5, (1 - self.y / expected) / roots)
        return roots, self.x, np.where(expected == 0, 0, slopes)

    def error_weights(self, point):
        expected = self.curve(self.x, point)
        return np.where(expected == 0, 0, expected**-0.5)


class Orthogonal(Squares):
    def __init__(self, *arguments, sigma_x):
        super().__init__(*arguments)
        self.sigma_x = sigma_x

    def linearised(self, point):
        shift = 0.0
        for _ in range(30):
            x = self.x + shift * self.sigma_x
            gap = (self.curve(x, point) - self.y) / self.sigma
            ends = x - 0.01 * self.sigma_x, x + 0.01 * self.sigma_x
            rise = (self.curve(ends[1], point) - self.curve(ends[0], point)) / self.sigma
            tilt = rise / (ends[1] - ends[0]) * self.sigma_x
            gap = gap - tilt * (x - self.x) / self.sigma_x
            move = -gap * tilt / (1 + tilt**2) - shift
            if not np.abs(move).max() > 1e-5:
                break
            shift = shift + np.clip(0.7 * move, -0.5, 0.5)
        return gap / np.hypot(1, tilt), x, 1 / self.sigma / np.hypot(1, tilt)


class Huber(Squares):
    """The errors are the manual's sandwich, worked out here from the whole hat matrix."""

    def linearised(self, point):
        z = super().linearised(point)[0]
        roots = np.sign(z) * np.sqrt(2 * special.huber(_HUBER, z))
        return roots, self.x, np.where(np.abs(z) < _HUBER, 1, _HUBER / np.abs(roots)) / self.sigma

    def error_weights(self, point):
        return 1 / self.sigma

    def errors(self, point, basis, inverse):
        z, hat = super().linearised(point)[0], basis @ basis.T
        leverage = np.minimum(hat.diagonal(), 0.99)
        logs = np.log(np.abs(z) / np.sqrt(1 - leverage) + 1e-300)
        window = 3.3 * 1.887 * np.exp(hat**2 @ logs / hat.diagonal()) * np.sqrt(leverage)
        window = np.nan_to_num(window) + 1e-6
        slope = (np.clip(z + window, -_HUBER, _HUBER) - np.clip(z - window, -_HUBER, _HUBER)) / 2
        slope = slope / window
        pulls = np.linalg.pinv(basis.T * slope @ basis) @ basis.T
        left_out = z / (1 - np.clip(slope * np.sum(basis.T * pulls, axis=0), 0, 0.99))
        return np.linalg.norm(inverse @ pulls * np.clip(left_out, -_HUBER, _HUBER), axis=1)


class Likelihood:
    """`nll(point)` must take complex values."""

    is_stated = False

    def __init__(self, nll, truth, sizes):
        self.nll, self.truth, self.sizes = nll, truth, sizes

    def gradient(self, point):
        moves = 1e-30j * np.diag(self.sizes)
        return np.array([self.nll(point + move).imag for move in moves]) * 1e30 / self.sizes

    def minimum(self, start, lower, upper, patience=20):
        steps, first = 1e-3 * self.sizes, self.nll(start)
        found = optimize.minimize(
            lambda z: np.nan_to_num(self.nll(start + z * steps) - first, nan=1e10),
            0 * start,
            jac=lambda z: self.gradient(start + z * steps) * steps,
            bounds=optimize.Bounds((lower - start) / steps, (upper - start) / steps),
            method="L-BFGS-B",
            options={"ftol": 1e-12, "gtol": 1e-10, "maxiter": 2 * patience},
        )
        point = start + found.x * steps
        moves = np.diag(1e-4 * (np.abs(point - self.truth) + self.sizes))
        pairs = [(point - move, point + move) for move in moves]
        hessian = np.array([(self.gradient(b) - self.gradient(a)) / sum(b - a) for a, b in pairs])
        norms = np.sqrt(np.abs(hessian.diagonal()))
        bends, axes = np.linalg.eigh(np.nan_to_num(hessian / np.outer(norms, norms)))
        errors = np.sqrt(axes**2 @ (1 / bends)) / norms
        distance, weakest = np.sqrt(max(-2 * found.fun, 0)), np.sqrt(max(bends[0], 0))
        return Minimum(point, errors, 2 * self.nll(point), 1.0, distance, weakest, True)
