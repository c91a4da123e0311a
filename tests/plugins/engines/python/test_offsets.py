"""Finite differences by a value with a large offset stay on the feature that it places."""

import numpy as np
import pytest

import plugfit as pf
from tests.oracles import noise, solved_by_scipy

PHASES = np.sort(np.random.default_rng(0).uniform(-2, 2, 100))
SHAPES = {
    "wave": lambda u: np.sin(2 * np.pi * u),
    "step": lambda u: np.tanh(6 * u),
    "peak on a slope": lambda u: np.exp(-8 * u**2) + 0.2 * u,
}
# An origin and a period: Julian dates, Unix times and a wavelength. Some are round multiples.
FRAMES = [(2457000, 300), (2457000, 1), (2459123.4, 0.37), (1.7e9, 10), (6563, 1.5)]


@pytest.mark.parametrize(("origin", "period"), FRAMES)
@pytest.mark.parametrize("name", SHAPES)
def test_the_answer_does_not_depend_on_the_origin(name, origin, period):
    shape, t = SHAPES[name], origin + period * PHASES
    y = 7 * shape(PHASES) + 0.5 * noise(100)
    values, errors = solved_by_scipy(lambda p: (y - p[0] * shape(PHASES - p[1])) / 0.5, [7, 0])

    def model(t, size, epoch):
        return size * shape((t - epoch) / period)

    def squares(size, epoch):
        return ((y - model(t, size, epoch)) / 0.5) ** 2

    options = {"start": {"size": 6, "epoch": origin + 0.02 * period}, "engine": "python"}
    fitted = pf.fit(model, t, y, 0.5, **options)
    for result in (
        fitted,
        pf.fit(model, t, y, 0.5, optimizer="simplex", **options),
        pf.minimize(lambda size, epoch: squares(size, epoch) / 2, kind="nll", **options),
        pf.minimize(lambda size, epoch: squares(size, epoch).sum(), **options),
    ):
        phase = (result.values["epoch"] - origin) / period
        assert phase == pytest.approx(values[1], abs=0.05 * errors[1])
    assert fitted.errors["epoch"] / period == pytest.approx(errors[1], rel=0.01)

    near = pf.fit(lambda u, size, at: size * shape(u - at), PHASES, y, 0.5, start=[7, 0])
    assert fitted.band(t).error == pytest.approx(near.band(PHASES).error, rel=0.01, abs=1e-5)
    level = fitted.derive(lambda size, epoch: 100 + model(origin + 0.1 * period, size, epoch))
    assert level.error == pytest.approx(near.band([0.1]).error[0], rel=0.01)
