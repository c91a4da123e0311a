"""Calls that mix rows: the library's own values, and two derivatives by differences."""

import math

import numpy as np
import pytest
import scipy.fft
from scipy import integrate, interpolate, linalg, ndimage, optimize, signal, sparse

import plugfit as pf
from plugfit_plugins.engines.compiled.codegen import transform_costs
from tests.oracles import assert_traced_rightly, noise

RNG = np.random.default_rng(0)
X = 0.1 + np.cumsum(RNG.uniform(0.02, 0.1, 48))
ODD, EVEN, LONG = RNG.uniform(size=5), RNG.uniform(size=6), RNG.uniform(size=70)
MATRIX, SQUARE = RNG.normal(size=(30, 48)), RNG.normal(size=(48, 48)) + 9 * np.eye(48)
BAND = np.triu(np.tril(SQUARE, 7), -6) * (np.arange(48) != 5)[:, None]
SCATTERED = sparse.random(200, 48, 0.05, "csc", random_state=1)
GRID = np.linspace(-1, 9, 70)
STAMP = RNG.uniform(size=(3, 4))


def curve(x, a, b):
    return a * np.exp(-b * x) + np.sin(a * b * x)


def image(x, a, b):
    return curve(x, a, b).reshape(6, 8)


def covariance(x, a, b):
    return a * np.exp(-b * np.subtract.outer(x, x) ** 2) + np.eye(len(x))


def unsymmetric(x, a, b):
    return np.cos(a * np.outer(x, x + b)) + b * np.eye(len(x))[::-1]


def stack(x, a, b):
    return np.cos(a * x.reshape(3, 4, 4) ** 2) + 2 * b * np.eye(4)


def long_curve(x, a, b):
    return curve(np.linspace(0, 3, 3000), a, b)


def by_hand_interpolated(x, a, b):
    at = x * b + a
    above = np.searchsorted(GRID, at)
    return LONG[above] + (at - GRID[above]) * (LONG[above] - LONG[above - 1]) / (GRID[1] - GRID[0])


def shifted_by_rolling(x, a, b):
    whole, y = math.floor(-9 * b), curve(x, a, b)
    return np.roll(y, whole) + (-9 * b - whole) * (np.roll(y, whole + 1) - np.roll(y, whole))


def with_noise_on_the_diagonal(x, a, b):
    matrix = covariance(x[:6], a, b)
    np.fill_diagonal(matrix, a * b)
    matrix[np.diag_indices_from(matrix)] += x[:6] * b
    return matrix


CALLS = {
    "both sides fitted": lambda x, a, b: np.convolve(curve(x, a, b), curve(x, b, a)),
    "a list as the kernel": lambda x, a, b: np.convolve(np.exp(-b * x), [a, 1, a * b], "same"),
    "a window of it": lambda x, a, b: np.convolve(curve(x, a, b), LONG)[20:31],
    "every third": lambda x, a, b: np.convolve(curve(x, a, b), ODD)[::-3],
    "one element": lambda x, a, b: x * np.convolve(curve(x, a, b), ODD)[7],
    "twice": lambda x, a, b: np.convolve(np.sin(np.convolve(curve(x, a, b), ODD)), b * EVEN),
    "normalised": lambda x, a, b: (y := np.convolve(curve(x, a, b), ODD)) / y.sum() + y.max(),
    "zeros at the ends": lambda x, a, b: np.convolve(curve(x, a, b) * (x > 1), LONG * (LONG > 0.5)),
    "complex": lambda x, a, b: np.convolve(np.exp(1j * a * x), ODD + 1j * b),
    "by FFT": lambda x, a, b: signal.fftconvolve(long_curve(x, a, b), long_curve(x, b, a), "same"),
    "oaconvolve": lambda x, a, b: signal.oaconvolve(curve(x, a, b), EVEN),
    "along an axis": lambda x, a, b: signal.fftconvolve(image(x, a, b), ODD[None], "same", axes=1),
    "lfilter": lambda x, a, b: signal.lfilter([a, 1, 0.2], [2, b, -0.1 * a], curve(x, a, b)),
    "lfilter, finite": lambda x, a, b: signal.lfilter(ODD, a, curve(x, a, b)),
    "sosfilt": lambda x, a, b: signal.sosfilt(signal.butter(4, 0.3, output="sos"), curve(x, a, b)),
    "savgol": lambda x, a, b: signal.savgol_filter(curve(x, a, b), 9, 3, deriv=1, delta=0.1),
    "savgol, even": lambda x, a, b: signal.savgol_filter(
        image(x, a, b), 4, 2, axis=0, mode="mirror"
    ),
    "cumsum": lambda x, a, b: np.cumsum(curve(x, a, b)[::-1])[::-1],
    "cumsum along an axis": lambda x, a, b: image(x, a, b).cumsum(axis=0) * np.cumsum(x * b)[:8],
    "accumulate": lambda x, a, b: np.add.accumulate(curve(x, a, b)),
    "a long sum": lambda x, a, b: np.exp(-a * np.outer(x, LONG + b)).sum(axis=1),
    "a long mean": lambda x, a, b: np.mean(np.exp(-a * np.outer(LONG + b, x)), 0),
    "trapezoid": lambda x, a, b: np.trapezoid(image(x, a, b), x[:6], axis=0),
    "trapezoid, fitted x": lambda x, a, b: x * integrate.trapezoid(curve(x, a, b), x**b),
    "cumulative": lambda x, a, b: integrate.cumulative_trapezoid(image(x, a, b), dx=b, axis=0),
    "from zero": lambda x, a, b: integrate.cumulative_trapezoid(curve(x, a, b), x, initial=0),
    "simpson, even": lambda x, a, b: x * integrate.simpson(curve(x, a, b), x=x),
    "simpson, odd": lambda x, a, b: integrate.simpson(image(x, a, b)[1:], dx=0.3, axis=0),
    "simpson, fitted x": lambda x, a, b: x * integrate.simpson(a * x**2, x=np.linspace(0, b, 48)),
    "gradient": lambda x, a, b: np.gradient(curve(x, a, b), x, edge_order=2),
    "gradient, fitted step": lambda x, a, b: np.gradient(curve(x, a, b), b),
    "gradient of an image": lambda x, a, b: np.hypot(*np.gradient(image(x, a, b), 0.5, 2)),
    "roll": lambda x, a, b: np.roll(np.cumsum(curve(x, a, b)), 5),
    "roll by a parameter": shifted_by_rolling,
    "pad with a parameter": lambda x, a, b: np.pad(curve(x, a, b), (2, 3), constant_values=b),
    "pad with two numbers": lambda x, a, b: np.pad(curve(x, a, b), 2, constant_values=(1, 3)),
    "dense": lambda x, a, b: MATRIX @ curve(x, a, b),
    "dense, from the right": lambda x, a, b: curve(x, a, b).dot(MATRIX.T),
    "banded": lambda x, a, b: np.dot(BAND, np.exp(1j * a * x) * b),
    "sparse": lambda x, a, b: SCATTERED @ curve(x, a, b),
    "sparse, banded": lambda x, a, b: sparse.csr_array(BAND).dot(curve(x, a, b)),
    "sparse, from the right": lambda x, a, b: curve(x, a, b) @ SCATTERED.T,
    "two matrices": lambda x, a, b: image(x, a, b) @ image(x, b, a).T,
    "a constant system": lambda x, a, b: np.linalg.solve(SQUARE, curve(x, a, b)),
    "a triangular one": lambda x, a, b: np.linalg.solve(np.tril(SQUARE), curve(x, a, b)),
    "a stack of systems": lambda x, a, b: np.linalg.solve(stack(x, a, b), x[:4] * a),
    "a complex system": lambda x, a, b: np.linalg.solve(stack(x, a, b)[0] + 1j * b, x[:4]),
    "determinants": lambda x, a, b: np.linalg.det(stack(x, a, b)),
    "toeplitz": lambda x, a, b: linalg.toeplitz(curve(x, a, b), 0 * x) @ x,
    "a fitted grid": lambda x, a, b: np.interp(x, np.linspace(0, 3, 70) * b + a / 8, LONG, right=a),
    "table and places": lambda x, a, b: np.interp(x - b, x[::2], curve(x[::2], a, b)),
    "interp1d of a grid": lambda x, a, b: a * interpolate.interp1d(5 * x - b, x**2)(x + 1),
    "searchsorted": by_hand_interpolated,
    "einsum": lambda x, a, b: np.einsum("ij,kj,k->ki", image(x, a, b), STAMP.repeat(2, 1), x[:3]),
    "einsum, implicit": lambda x, a, b: np.einsum("ij,j", MATRIX, curve(x, a, b)),
    "a diagonal": with_noise_on_the_diagonal,
    "spread": lambda x, a, b: x * np.std(curve(x, a, b)) + np.average(b * x, weights=a + x),
}
for mode in "full", "same", "valid":
    for name, kernel in {"odd": ODD, "even": EVEN, "long": LONG}.items():
        for f in np.convolve, np.correlate, signal.convolve, signal.correlate, signal.fftconvolve:
            key = f"{f.__module__}.{f.__name__}, {mode}, {name}"
            CALLS[key] = lambda x, a, b, f=f, k=kernel, m=mode: f(curve(x, a, b), k, m)
    for edge in "fill", "wrap", "symm":
        CALLS[f"convolve2d, {mode}, {edge}"] = lambda x, a, b, m=mode, e=edge: signal.convolve2d(
            image(x, a, b), STAMP + b, m, e
        )
    CALLS[f"image, {mode}"] = lambda x, a, b, m=mode: signal.fftconvolve(image(x, a, b), STAMP, m)
for mode in "constant", "edge", "reflect", "symmetric", "wrap":
    CALLS[f"pad, {mode}"] = lambda x, a, b, m=mode: np.pad(image(x, a, b), ((1, 9), (3, 0)), m)
for mode in "reflect", "constant", "nearest", "mirror", "wrap":
    for f in ndimage.convolve1d, ndimage.correlate1d:
        CALLS[f"{f.__name__}, {mode}"] = lambda x, a, b, f=f, m=mode: f(
            image(x, a, b), EVEN, 0, mode=m, cval=0.4, origin=1
        )
    for f in ndimage.convolve, ndimage.correlate:
        CALLS[f"{f.__name__}, {mode}"] = lambda x, a, b, f=f, m=mode: f(
            image(x, a, b), STAMP, mode=m
        )
    CALLS[f"uniform, {mode}"] = lambda x, a, b, m=mode: ndimage.uniform_filter(
        image(x, a, b), (2, 3), mode=m
    )
    CALLS[f"gaussian, {mode}"] = lambda x, a, b, m=mode: ndimage.gaussian_filter(
        image(x, a, b), (b, 1.1), mode=m
    )
for order in range(3):
    CALLS[f"gaussian, order {order}"] = lambda x, a, b, n=order: ndimage.gaussian_filter1d(
        curve(x, a, b), 3 * b, order=n
    )
for library in np.fft, scipy.fft:
    for name in "fft", "ifft", "rfft", "irfft":
        for suffix, options in ("", {"n": 11, "axis": 0}), ("2", {"norm": "ortho"}), ("n", {}):
            f, phase = getattr(library, name + suffix), 1 if name == "rfft" else 1 + 2j
            CALLS[f"{library.__name__}.{name}{suffix}"] = lambda x, a, b, f=f, o=options, p=phase: (
                f(image(x, a, b) * p, **o)
            )
    CALLS[f"{library.__name__}.fftshift"] = lambda x, a, b, f=library: f.fftshift(f.fft(a * x**b))
for rows in 5, 60:  # by a plain loop, and by LAPACK
    CALLS |= {
        f"solve, {rows}": lambda x, a, b, n=rows: np.linalg.solve(unsymmetric(x[:n], a, b), x[:n]),
        f"inv, {rows}": lambda x, a, b, n=rows: np.linalg.inv(covariance(x[:n], a, b)),
        f"slogdet, {rows}": lambda x, a, b, n=rows: np.array(
            np.linalg.slogdet(unsymmetric(x[:n], a, b))
        ),
        f"cholesky, {rows}": lambda x, a, b, n=rows: (
            np.linalg.cholesky(covariance(x[:n], a, b)) + 1
        ),
        f"cho_solve, {rows}": lambda x, a, b, n=rows: linalg.cho_solve(
            linalg.cho_factor(covariance(x[:n], a, b)), x[:n]
        ),
        f"solve_triangular, {rows}": lambda x, a, b, n=rows: linalg.solve_triangular(
            covariance(x[:n], a, b), x[:n], "T"
        ),
    }


@pytest.mark.parametrize("name", CALLS)
def test_a_call(name, monkeypatch):
    monkeypatch.setattr(transform_costs, "_CALL_WORK", 10**9)  # however dear its derivatives are
    x = np.r_[X, X[-1] + X[:12]] if name.endswith(", 60") else X
    assert_traced_rightly(CALLS[name], x, [1.31, 0.73])


@pytest.mark.parametrize(("points", "engine"), [(20, "compiled"), (150, "python")])
def test_a_gaussian_process_compiles_only_where_that_is_quicker(points, engine):
    x = np.linspace(0, 20, points)
    y = np.linalg.cholesky(covariance(x, 9, 0.5)) @ noise(points)

    def nll(a, b):
        factor = np.linalg.cholesky(covariance(x, a, b))
        whitened = linalg.solve_triangular(factor, y, lower=True)
        return whitened @ whitened / 2 + np.sum(np.log(np.diag(factor)))

    result = pf.minimize(nll, kind="nll", start={"a": 8, "b": 0.6})
    peer = optimize.minimize(lambda p: nll(*p), [8, 0.6], method="Nelder-Mead", tol=1e-10)
    assert result.engine == engine and result.x == pytest.approx(peer.x, rel=1e-3)
