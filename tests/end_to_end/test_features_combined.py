"""Joint fits, derived quantities, bands and comparisons, where they meet other features."""

import attrs
import numpy as np
import pytest
from pytest import approx

import plugfit as pf

X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(0).normal(0, 0.1, (2, 60))
Y = 2 * X + 1 + NOISE[0]


def test_fit_takes_a_data_object():
    assert pf.fit("line", pf.Data(X, Y)).x == approx(np.polyfit(X, Y, 1))
    with pytest.raises(pf.InputError, match="belong inside it"):
        pf.fit("line", pf.Data(X, Y), sigma=1)


def test_an_objective_of_ones_own_takes_a_function_as_built_in_ones_do():
    @attrs.frozen
    class Plain:
        model: object
        data: pf.Data
        kind = "residuals"

        @property
        def parameters(self):
            return self.model.parameters

        def terms(self, values):
            return (self.data.y - self.model(self.data.x, **values)) / self.data.sigma

    result = pf.minimize(Plain(lambda x, a, b: a * x + b, pf.Data(X, Y, 0.1)))
    assert result.x == approx(np.polyfit(X, Y, 1))


def test_a_plain_name_stands_for_each_data_sets_elements_and_listed_starts():
    datasets = {"a": pf.Data(X, Y), "b": pf.Data(X, 2 * Y - 1)}
    result = pf.fit_joint(
        lambda x, c: np.polyval(c, x), datasets, start=[[1, 1]], fixed={"c[1]": 1}
    )
    slope = X @ (Y - 1) / (X @ X)
    assert [*result.values["a_c"], *result.values["b_c"]] == approx([slope, 1, 2 * slope, 1])


def test_offered_quantities_are_known_by_name():
    result = pf.fit("gaussian", X, 3 * np.exp(-0.5 * (X - 4) ** 2) + NOISE[0], 0.1)
    factor, samples = np.sqrt(8 * np.log(2)), result.resample(draws=50, seed=0)
    for source in result, samples:
        assert [*source.interval("fwhm", 0.9)] == approx(
            [factor * end for end in source.interval("sigma", 0.9)]
        )
        mixed = source.derive("area/height/fwhm")
        assert (mixed.value, mixed.error) == approx((np.sqrt(2 * np.pi) / factor, 0), abs=1e-8)
        with pytest.raises(pf.InputError, match="Did you mean 'area'"):
            source.interval("aera")


def test_an_estimate_prints_rounded_to_its_error():
    estimate = pf.Estimate(1.23456, 0.0234, 1.18871, 1.28042, 0.95)
    assert str(estimate) == "1.235 ± 0.023 (95%: 1.189 to 1.280)"


def test_a_band_of_complex_draws_treats_each_part():
    def line(x, a, b):
        return a + 1j * b * x

    result = pf.fit(line, X, line(X, 1, 2) + NOISE[0] + 1j * NOISE[1], 0.1)
    band = result.resample("simulate", draws=4000, seed=0).band([10.0])
    errors = approx([0.1 / np.sqrt(60), 1 / np.sqrt(X @ X)], rel=0.08)
    assert band.error.view(float) == errors
    assert ((band.high - band.low) / 2).view(float) == errors


def test_a_robust_prediction_band_uses_the_scale():
    result = pf.fit("line", X, Y, objective={"name": "huber", "scale": 0.1})
    assert result.band(kind="prediction").error == approx(np.hypot(result.band().error, 0.1))


def test_fits_with_other_errors_are_not_taken_for_nested():
    stated = pf.fit("line", X, Y, np.linspace(0.08, 0.12, 60))
    assert not pf.compare(stated, pf.fit("polynomial", X, Y)).tests
    assert not pf.compare(stated, pf.fit("polynomial", X, Y, 0.1)).tests
