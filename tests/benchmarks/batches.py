"""Many fits at once, errors included."""

import importlib.util

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit
from scipy.special import xlogy

import plugfit as pf

from .curves import CURVES, SETS
from .harness import Table, agree, duration, peak_megabytes, race
from .single import scipys

LOOPED = 200  # a loop's time is taken on this many fits, and scaled up


def _first(fits):
    return fits.x[:LOOPED], fits.x_errors[:LOOPED]


def _looped(one, ys):
    return tuple(map(np.array, zip(*map(one, ys[:LOOPED]), strict=True)))


def least_squares_loop():
    for title, curves in SETS.items():
        _against_a_loop(f"20,000 fits of 100 points, {title}", curves)


def _against_a_loop(title, curves):
    table = Table(title, "curve_fit")
    for name, curve in curves.items():
        x, ys, sigma = curve.data(100, 20_000)
        times, (ours, theirs) = race(
            lambda c=curve, d=(x, ys, sigma): _first(pf.fit_many(c.function, *d, start=c.start)),
            lambda c=curve, x=x, s=sigma, ys=ys: _looped(
                lambda y: scipys(c.function, x, y, s, c.start), ys
            ),
            seconds=0.7,
        )
        agree(ours, theirs)
        table.row(name, [times[0], times[1] * len(ys) / LOOPED])
    table.close()


def jitted_and_vmapped():
    if not importlib.util.find_spec("optimistix"):
        print("\noptimistix is not installed, so that comparison is left out.")
        return
    import types

    import jax
    import jax.numpy as jnp
    import optimistix

    jax.config.update("jax_enable_x64", True)
    table = Table("20,000 fits of 100 points, compilation left out", "optimistix")
    for name in ("decay", "gaussian", "dose-response"):
        curve = CURVES[name]
        x, ys, sigma = curve.data(100, 20_000)
        start = tuple(curve.start.values())
        function = types.FunctionType(curve.function.__code__, {"np": jnp})

        def one(y, function=function, x=x, sigma=sigma, start=start):
            def residuals(p, _):
                return (y - function(x, *p)) / sigma

            solver = optimistix.LevenbergMarquardt(rtol=1e-6, atol=1e-6)
            best = optimistix.least_squares(
                residuals, solver, jnp.array(start, float), throw=False
            ).value
            slopes = jax.jacfwd(residuals)(best, None)
            return best, jnp.sqrt(jnp.diag(jnp.linalg.inv(slopes.T @ slopes)))

        batched = jax.jit(jax.vmap(one))
        times, (ours, theirs) = race(
            lambda c=curve, d=(x, ys, sigma): _first(pf.fit_many(c.function, *d, start=c.start)),
            lambda f=batched, ys=ys: [np.asarray(part)[:LOOPED] for part in f(ys)],
            least=2,
            seconds=0,
        )
        agree(ours, theirs)
        table.row(name, times)
    table.close()


def spot(xy, photons, x0, y0, width, background):
    square = (xy[0] - x0) ** 2 + (xy[1] - y0) ** 2
    return photons / (2 * np.pi * width**2) * np.exp(-0.5 * square / width**2) + background


def spots():
    rng, grid = (
        np.random.default_rng(0),
        tuple(a.ravel() for a in np.meshgrid(*[np.arange(7.0)] * 2)),
    )
    x0, y0 = rng.uniform(2.5, 3.5, (2, 100_000, 1))
    counts = rng.poisson(spot(grid, 1000, x0, y0, 1.1, 5)).astype(float)
    start = {"photons": 800, "x0": 3, "y0": 3, "width": 1.3, "background": 4}

    def deviance_residuals(y):
        def residuals(_, *p):
            mean = spot(grid, *p)
            return np.sign(y - mean) * np.sqrt(2 * np.abs(mean - y + xlogy(y, y / mean)))

        values, covariance = curve_fit(
            residuals, None, np.zeros(49), list(start.values()), absolute_sigma=True
        )
        return values, np.sqrt(covariance.diagonal())

    times, (ours, theirs) = race(
        lambda: _first(pf.fit_many(spot, grid, counts, objective="poisson", start=start)),
        lambda: _looped(deviance_residuals, counts),
    )
    agree(ours, theirs, 0.2)  # curve_fit's errors are not those of the Fisher information
    table = Table("100,000 Poisson fits to 7×7 pixels", "curve_fit")
    table.row("2-D gaussian", [times[0], times[1] * len(counts) / LOOPED])


def kinetics(t, rate, amount):
    return solve_ivp(
        lambda _, c: -rate * c**1.5, (0, t[-1]), [amount], t_eval=t, rtol=1e-8, atol=1e-10
    ).y[0]


def cores():
    curve = CURVES["gaussian"]
    data, t = curve.data(100, 100_000), np.linspace(0, 5, 30)
    ys = kinetics(t, 0.5, 3) + np.random.default_rng(0).normal(0, 0.05, (64, 30))
    jobs = {
        "100,000 compiled fits": lambda n: (
            pf.fit_many(curve.function, *data, start=curve.start, workers=n).x
        ),
        "64 fits on the Python engine": lambda n: (
            pf.fit_many(
                kinetics,
                t,
                ys,
                0.05,
                start={"rate": 0.4, "amount": 2.5},
                workers=n,
                engine="python",
            ).x
        ),
    }
    table = Table("Two workers against one", "one worker")
    for name, job in jobs.items():
        times, (two, one) = race(lambda job=job: job(2), lambda job=job: job(1), seconds=2)
        assert np.array_equal(one, two)
        table.row(name, times)


def memory():
    curve = CURVES["decay"]
    x, ys, sigma = curve.data(100, 10**6)
    kept = []
    peak = peak_megabytes(
        lambda: kept.append(pf.fit_many(curve.function, x, ys, sigma, start=curve.start))
    )
    fits = kept[0]
    tables = fits.x, fits.x_errors, fits.cost, fits.dof, fits.p_value, fits.doubts
    output = sum(table.nbytes for table in tables) / 1e6
    (seconds,), _ = race(
        lambda: pf.fit_many(curve.function, x, ys, sigma, start=curve.start), least=1
    )
    print(f"\nA million fits: {duration(seconds)}, {peak - output:.0f} MB beyond input and output")


BENCHMARKS = [least_squares_loop, jitted_and_vmapped, spots, cores, memory]
