"""Fits of many parameters, and saving a joint fit of many data sets."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import least_squares

import plugfit as pf

from .curves import decay
from .harness import Table, agree, duration, race
from .likelihoods import read


def linear():
    table, rng = (
        Table("X @ b with five rows to a parameter, errors included", "lstsq"),
        np.random.default_rng(0),
    )
    for k in 30, 100, 300, 1000:
        design = rng.normal(size=(5 * k, k))
        y = design @ rng.normal(size=k) + rng.normal(size=5 * k)

        def theirs(design=design, y=y):
            errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal())
            return np.linalg.lstsq(design, y)[0], errors

        def ours(design=design, y=y, k=k):
            return read(pf.fit(lambda x, b: x @ b, design, y, 1, start={"b": np.zeros(k)}))

        times, answers = race(ours, theirs, seconds=0.5)
        agree(*answers)
        table.row(f"{k:,} parameters", times)


def groups():
    table = Table(
        "A height for each group, 20,000 rows, against a sparse Jacobian", "least_squares"
    )
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    for k in 30, 100, 300, 1000:
        group, t = rng.integers(k, size=len(rows)), rng.uniform(0, 5, len(rows))

        def model(t, z, tau, group=group):
            return z[group] * np.exp(-t / tau)

        y = model(t, rng.uniform(1, 3, k), 2) + rng.normal(0, 0.1, len(rows))

        def jacobian(p, group=group, t=t, k=k):
            shape = np.exp(-t / p[k]) / 0.1
            by_tau = p[group] * shape * t / p[k] ** 2
            return sparse.hstack(
                [sparse.csr_array((shape, (rows, group))), by_tau[:, None]]
            ).tocsr()

        def theirs(model=model, t=t, y=y, k=k, jacobian=jacobian):
            residuals = lambda p: (model(t, p[:k], p[k]) - y) / 0.1  # noqa: E731
            found = least_squares(residuals, np.r_[np.ones(k), 1.5], jacobian)
            return found.x, np.sqrt(np.linalg.inv((found.jac.T @ found.jac).toarray()).diagonal())

        def ours(model=model, t=t, y=y, k=k):
            return read(pf.fit(model, t, y, 0.1, start={"z": np.ones(k), "tau": 1.5}))

        times, answers = race(ours, theirs, seconds=0.5)
        agree(*answers)
        table.row(f"{k:,} groups", times)


def rosenbrock():
    def valley(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    print("\nRosenbrock's valley, from -1.2")
    for k in 100, 160, 200, 300:
        (seconds,), (result,) = race(
            lambda k=k: pf.minimize(valley, start=np.full(k, -1.2)), seconds=0
        )
        assert result.ok and np.allclose(result.x, 1)
        print(f"{k} parameters: {duration(seconds)}")


def saving():
    rng, t = np.random.default_rng(0), np.linspace(0, 10, 50)
    print("\nSaving a joint fit")
    for count in 75, 150, 300, 600:
        ys = decay(t, rng.uniform(2, 8, (count, 1)), 2, 1) + rng.normal(0, 0.1, (count, len(t)))
        datasets = {f"run{i}": pf.Data(t, y, 0.1) for i, y in enumerate(ys)}
        result = pf.fit_joint(decay, datasets, shared=["tau"], start={"amp": 4, "tau": 2.5})
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "joint.plugfit"
            (seconds,), _ = race(lambda r=result, file=file: r.save(file), seconds=0)
        print(f"{count} data sets: {duration(seconds)}")


BENCHMARKS = [linear, groups, rosenbrock, saving]
