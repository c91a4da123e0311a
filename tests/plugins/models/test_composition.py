"""Sums, products, prefixes, and shapes from other authors."""

import pickle

import attrs
import numpy as np
import pytest

import plugfit as pf
from plugfit_plugins.kit.shapes import Peak

Gaussian, Line, Constant = (pf.models[name] for name in ("gaussian", "line", "constant"))
X = np.linspace(0, 10, 200)
NOISE = np.random.default_rng(0).normal(0, 0.02, 200)


def bell(center, sigma):
    return np.exp(-0.5 * ((X - center) / sigma) ** 2)


def assert_fits(model, y, expected):
    result = pf.fit(model, X, y + NOISE, 0.02)
    assert result.engine == "compiled"
    for name, value in expected.items():
        assert abs(result.values[name] - value) < 4 * result.errors[name], name
    return result


def test_operators_refuse_a_clash_and_name_the_remedy():
    with pytest.raises(pf.InputError, match=r"height, center and sigma.*prefix"):
        Gaussian() + Gaussian()
    with pytest.raises(pf.InputError, match="center"):
        Gaussian() * pf.models["lorentzian"]()


def test_lists_prefix_only_the_parts_that_clash():
    model = pf.as_model("gaussian + lorentzian + gaussian + line")
    assert model.parameters[::3] == (
        "gaussian1_height",
        "lorentzian_height",
        "gaussian2_height",
        "slope",
    )
    assert pf.as_model(["a*x", "a*x**2"]).parameters == ("part1_a", "part2_a")


def test_text():
    assert str(sum([Gaussian(prefix="a_"), Line()])) == "gaussian(prefix='a_') + line"
    assert str((Gaussian() + Line()) * "exp(-k*x)") == "(gaussian + line) * (exp(-k*x))"
    assert str(pf.models["polynomial"](degree=0)) == "polynomial(degree=0)"


def test_components_add_up_to_the_sum():
    y = 2 * bell(7, 0.5) + bell(3, 0.8) + 5
    expected = {"gaussian1_center": 3, "gaussian2_center": 7, "offset": 5}
    result = assert_fits("gaussian + gaussian + constant", y, expected)
    parts = pf.as_model("gaussian + gaussian + constant").components(X, **result.values)
    assert list(parts) == ["gaussian1", "gaussian2", "constant"]
    np.testing.assert_allclose(sum(parts.values()), result.predict(X))
    np.testing.assert_allclose(parts["gaussian2"], 2 * bell(7, 0.5), atol=0.03)
    assert result.derived["gaussian2_area"].value == pytest.approx(np.sqrt(2 * np.pi), rel=0.02)


def test_a_function_or_formula_joins_on_either_side():
    def drift(x, bend, level=1.0):
        x -= 5
        return bend * x**2 + level

    y = bell(4, 0.3) + 0.01 * (X - 5) ** 2 + 2
    assert_fits(drift + Gaussian(), y, {"center": 4, "bend": 0.01, "level": 2})
    assert_fits(Gaussian() + "b*(x - 5)**2 + c", y, {"center": 4, "b": 0.01, "c": 2})
    assert_fits(Gaussian() * "1 + k*x", bell(4, 2) * (1 + 0.2 * X) * 9, {"sigma": 2})


def test_another_model_keeps_its_guess_and_bounds():
    class Ripple:
        parameters = ("k",)
        bounds = {"k": (0, 50)}  # noqa: RUF012

        def __call__(self, x, /, k):
            return np.cos(k * x)

        def guess(self, data):
            return {"k": 20.0}

    model = Constant() + Ripple()
    assert model.bounds == {"k": (0, 50)}
    assert_fits(model, np.cos(20.05 * X) + 3, {"k": 20.05, "offset": 3})


@pytest.mark.parametrize(
    ("parts", "y", "expected"),
    [
        (
            ["gaussian", "sine"],
            3 * bell(6, 1.2) * np.sin(9 * X + 1),
            {"center": 6, "sigma": 1.2, "frequency": 9 / (2 * np.pi)},
        ),
        (["sine", "exponential"], 3 * np.exp(-X / 3) * np.sin(9 * X), {"amplitude": 3, "tau": 3}),
        (["logistic", "line"], (4 - 0.2 * X) / (1 + np.exp(9 - 3 * X)), {"slope": -0.2, "rate": 3}),
        (["power-law", "exponential"], 5 * X**2 * np.exp(-X), {"exponent": 2, "tau": 1}),
        (["exponential", "sine + constant"], np.exp(-X / 4) * (5 + np.sin(7 * X)), {"offset": 5}),
    ],
)
def test_a_product_has_one_size_and_needs_no_start(parts, y, expected):
    product = pf.models["product"](parts)
    assert "area" not in assert_fits(product, y, expected).derived
    assert_fits(pf.as_model([attrs.evolve(product, prefix="p_"), "constant"]), y + 2, {"offset": 2})


def test_identity_tells_models_apart():
    assert (Gaussian() + Line()).identity == pf.as_model("gaussian + line").identity
    distinct = [Gaussian() + Line(), Gaussian() * Line(), Gaussian() + Line(origin=1), Gaussian()]
    assert len({model.identity for model in distinct}) == 4
    assert not hasattr(Gaussian() + (lambda x, a: a * x), "identity")


def test_models_pickle():
    model = Gaussian() * pf.models["sine"]() + pf.models["polynomial"](3)
    values = dict.fromkeys(model.parameters, 1.5)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model))(X, **values), model(X, **values)
    )


def test_a_new_peak_needs_only_its_curve():
    @attrs.frozen
    class Sech(Peak):
        positive = ("width",)

        def curve(self, x, height, center, width):
            return height / np.cosh((x - center) / width)

    y = -2 / np.cosh((X - 7) / 0.3) + 0.3 * X
    assert_fits(Sech(prefix="s_") + Line(), y, {"s_center": 7, "s_width": 0.3, "slope": 0.3})
