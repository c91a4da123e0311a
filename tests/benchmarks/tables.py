"""Groups from a long table, and global fits of a matrix."""

import warnings

import numpy as np
import pandas as pd
from scipy import optimize, sparse

import plugfit as pf
from tests.reference import analyses

from .harness import Table, agree, race

GROUPS = 10_000


def decay(t, amp, tau, base):
    return amp * np.exp(-t / tau) + base


def saturation(s, vmax, km):
    return vmax * s / (km + s)


def peak(x, height, center, width, base):
    return height * np.exp(-0.5 * ((x - center) / width) ** 2) + base


def hill(dose, bottom, top, ec50, slope):
    return bottom + (top - bottom) * dose**slope / (ec50**slope + dose**slope)


def _long_table(model, truth, lengths, grid=None, gaps=0.0):
    """Rows in no order. With a `grid`, each group lacks a few of those x."""
    rng = np.random.default_rng(0)
    if grid is None:
        group = np.repeat(np.arange(GROUPS), rng.integers(*lengths, GROUPS))
        x = rng.uniform(0, 8, len(group))
    else:
        group, place = np.nonzero(rng.random((GROUPS, len(grid))) > lengths)
        x = grid[place]
    values = np.array(truth)[:, None] * rng.uniform(0.9, 1.1, (len(truth), GROUPS))
    y = model(x, *values[:, group]) + rng.normal(0, 0.05, len(x))
    y[rng.random(len(y)) < gaps] = np.nan
    names = np.char.add("sample ", group.astype(str))
    table = pd.DataFrame({"name": names, "x": x, "y": y, "dy": 0.05})
    return table if grid is not None else table.sample(frac=1, random_state=0)


def _race_groups(table, model, truth, ours, sigma, nan_policy="raise"):
    names = pf.as_model(model).parameters
    start = {"start": dict(zip(names, truth, strict=True))} if ours is model else {}

    def with_plugfit():
        groups = pf.groups(table, "name", "x", "y", sigma, nan_policy=nan_policy)
        fits = pf.fit_many(ours, groups, **start)
        return fits.to_pandas()

    def with_scipy():
        found = {}
        for name, rows in table.dropna().groupby("name"):
            given = {"sigma": rows[sigma].to_numpy(), "absolute_sigma": True} if sigma else {}
            x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
            values, covariance = optimize.curve_fit(model, x, y, truth, **given, maxfev=100_000)
            found[name] = [*values, *np.sqrt(covariance.diagonal())]
        return pd.DataFrame.from_dict(found, "index")

    with_plugfit()
    (ours_time,), (frame,) = race(with_plugfit)
    (their_time,), (theirs,) = race(with_scipy, least=1)
    good, k = frame.index[frame.ok][:2000], len(names)
    mine = frame.loc[good, [*names, *(f"{name}_error" for name in names)]].to_numpy()
    theirs = theirs.loc[good].to_numpy()
    is_close = np.all(np.abs(mine - theirs) < 0.02 * np.tile(theirs[:, k:], 2), axis=1)
    assert is_close.mean() > 0.995 and frame.ok.mean() > 0.95, (is_close.mean(), frame.ok.mean())
    return [ours_time, their_time]


def groups():
    warnings.simplefilter("ignore")
    table = Table(
        f"{GROUPS:,} groups of unequal length, from a DataFrame to a DataFrame", "groupby"
    )
    cases = [
        ("decay, 15 to 60 points", decay, (5, 2, 1), (15, 60), "dy"),
        ("the same without sigma", decay, (5, 2, 1), (15, 60), None),
        ("saturation, 6 to 16 points", saturation, (5, 1.5), (6, 17), "dy"),
        ("peak, 40 to 200 points", peak, (3, 4, 0.8, 1), (40, 200), "dy"),
    ]
    for label, model, truth, lengths, sigma in cases:
        rows = _long_table(model, truth, lengths)
        table.row(label, _race_groups(rows, model, truth, model, sigma))
    table.close()
    table = Table("The same where each group needs work of its own", "groupby")
    rows = _long_table(decay, (5, 2, 1), (15, 60), gaps=0.05)
    table.row("NaN in most groups", _race_groups(rows, decay, (5, 2, 1), decay, "dy", "omit"))
    doses, truth = np.repeat(np.geomspace(0.01, 100, 10), 2), (0.5, 5, 1, 1)
    rows = _long_table(hill, truth, 0.03, doses)
    table.row("hill with no start, failed wells", _race_groups(rows, hill, truth, "hill", "dy"))
    rows = _long_table(saturation, (5, 1.5), (6, 17))
    times = _race_groups(rows, saturation, (5, 1.5), "michaelis-menten", "dy")
    table.row("no start, and every x different", times)


def _variable_projection(model, x, ys, start):
    """As a SciPy user writes it. The model's first parameters are linear, and the rest shared."""
    count = len(pf.as_model(model).parameters) - len(start)

    def residuals(shared):
        basis = np.array([model(x, *unit, *shared) for unit in np.eye(count)]).T
        return (ys.T - basis @ np.linalg.lstsq(basis, ys.T)[0]).ravel()

    found = optimize.least_squares(residuals, list(start.values()))
    variance = 2 * found.cost / (ys.size - count * len(ys) - len(start))
    return found.x, np.sqrt(variance * np.linalg.inv(found.jac.T @ found.jac).diagonal())


def _shared_answers(result, names):
    return [[found[name] for name in names] for found in (result.values, result.errors)]


def two_decays(t, fast, slow, base, k1, k2):
    return fast * np.exp(-k1 * t) + slow * np.exp(-k2 * t) + base


def bands(x, first, second, base, center1, width1, center2, width2):
    return peak(x, first, center1, width1, base) + peak(x, second, center2, width2, 0)


def _matrix(model, x, rows, shared):
    rng = np.random.default_rng(0)
    curves = model(x, *rng.uniform(0.5, 2, (3, rows, 1)), *shared)
    return curves + rng.normal(0, 0.02, curves.shape)


def matrices():
    warnings.simplefilter("ignore")
    table = Table("Global fits with linear amplitudes", "projection")
    (model, t, ys), options = analyses().transient()
    cases = {
        "transient, measured": (model, t, ys, {n: options["start"][n] for n in options["shared"]})
    }
    x = np.linspace(0, 10, 200)
    for rows in 10, 100, 3000:
        ys = _matrix(two_decays, x, rows, (2, 0.3))
        cases[f"two decays, {rows:,} rows"] = two_decays, x, ys, {"k1": 1, "k2": 0.1}
    start = {"center1": 3.7, "width1": 1, "center2": 6.4, "width2": 1}
    cases["two bands, 1,000 rows"] = bands, x, _matrix(bands, x, 1000, (4, 0.6, 6, 0.9)), start
    for label, (model, x, ys, start) in cases.items():

        def ours(scatter="pooled", model=model, x=x, ys=ys, start=start):
            result = pf.fit_joint(model, x, ys, shared=start, start=start, scatter=scatter)
            return _shared_answers(result, start)

        def theirs(model=model, x=x, ys=ys, start=start):
            return _variable_projection(model, x, ys, start)

        for _ in range(3):  # a repeated job gets machine code
            ours()
        times, answers = race(ours, theirs, lambda: ours(None))
        in_order = (np.array(own)[:, np.argsort(own[0])] for own in answers[:2])  # rates may swap
        agree(*in_order, within=0.05)
        table.row(label, times[:2], f"{times[1] / times[2]:.1f}× with a scatter for each row")
    table.close()


def own_nonlinear():
    table = Table("Global fits in which each row has its own centre", "sparse")
    x, rng = np.linspace(0, 8, 100), np.random.default_rng(0)
    for rows in 30, 1000:
        ys = peak(x, *rng.uniform([[[1]], [[3.5]]], [[[2]], [[4.5]]], (2, rows, 1)), 0.8, 1)
        ys += rng.normal(0, 0.05, ys.shape)

        def ours(ys=ys):
            start = {"height": 1.5, "center": 4, "width": 1, "base": 0.8}
            result = pf.fit_joint(peak, x, ys, 0.05, shared=["width", "base"], start=start)
            return _shared_answers(result, ["width", "base"])

        def theirs(ys=ys, rows=rows):
            own = sparse.kron(sparse.eye(rows), np.ones((len(x), 1)))
            return optimize.least_squares(
                lambda p: (ys - peak(x, *p[:-2].reshape(2, -1, 1), *p[-2:])).ravel() / 0.05,
                [*np.repeat([1.5, 4], rows), 1, 0.8],
                jac_sparsity=sparse.hstack([own, own, np.ones((ys.size, 2))]),
                x_scale="jac",
            ).x[-2:]

        times, ((values, errors), expected) = race(ours, theirs)
        agree((values, errors), (expected, errors), within=0.05)
        table.row(f"{rows:,} rows", times, "the peer gives no errors")


BENCHMARKS = [groups, matrices, own_nonlinear]
