"""Patterns and derived names in start, bounds, fixed, tied and priors."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import plugfit as pf

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")

X = np.linspace(0, 10, 101)
FWHM = math.sqrt(8 * math.log(2))
GAUSSIAN = pf.models["gaussian"]
DOUBLET = GAUSSIAN(prefix="a_") + GAUSSIAN(prefix="b_")
CENTERS = {"a_center": 3.2, "b_center": 5.8}


def peak(x, area, center, sigma):
    return area * stats.norm.pdf(x, center, sigma)


def doublet(seed=0, rows=()):
    noise = np.random.default_rng(seed).normal(0, 0.1, (*rows, len(X)))
    return peak(X, 6, 3, 0.6) + peak(X, 4.5, 6, 0.7) + noise


def fit(**options):
    return pf.fit(DOUBLET, X, doublet(), 0.1, **{"start": CENTERS, **options})


def test_a_pattern_stands_for_each_match_and_an_exact_name_overrules_it():
    result = fit(fixed={"b_sigma": 0.7, "*_sigma": 0.5}, start={"*_height": 3, **CENTERS})
    assert (result.values["a_sigma"], result.values["b_sigma"]) == (0.5, 0.7)
    result = fit(fixed={"*_sigma": 0.5}, tied={"b_sigma": "2*a_sigma"})
    assert result.roles == {"a_sigma": "fixed", "b_sigma": "tied"}
    assert fit(bounds={"*_height": (0, 3), "b_height": (0, 2)}).x[[0, 3]].tolist() == [3, 2]


def test_priors_take_patterns():
    prior = stats.norm(0.5, 0.01)
    spelled = fit(priors={"a_sigma": prior, "b_sigma": prior})
    assert fit(priors={"*_sigma": prior}).values == spelled.values != fit().values


def test_a_pattern_ties_no_parameter_to_itself():
    to_first = fit(tied={"*_sigma": "a_sigma"})
    to_new = fit(tied={"*_sigma": "width"}, start={"width": 1, **CENTERS})
    assert to_first.roles == {"b_sigma": "tied"}
    assert to_new.values["width"] == pytest.approx(to_first.values["a_sigma"], rel=1e-5)


@pytest.mark.parametrize("role", ["start", "bounds", "fixed", "tied"])
def test_a_pattern_must_match(role):
    with pytest.raises(pf.InputError, match=r"'\*_hieght', which matches none of a_height"):
        fit(**{role: {"*_hieght": 1}})


def test_brackets_are_an_index():
    def model(x, c, c0):
        return c[0] + c[1] * x + c0 * x**2

    result = pf.fit(model, X, X**2, 1, start={"c": [1, 1]}, fixed={"*c[0]": 2})
    assert result.roles == {"c[0]": "fixed"}


def test_tied_areas_are_the_fit_of_a_model_written_in_areas():
    def written(x, area, a, sa, b, sb):
        return peak(x, area, a, sa) + peak(x, 0.75 * area, b, sb)

    best, covariance = optimize.curve_fit(
        written, X, doublet(), [6, 3, 0.6, 6, 0.7], np.full(len(X), 0.1), absolute_sigma=True
    )
    result = fit(tied={"b_area": "0.75*a_area"})
    assert result.ok and result.roles == {"b_height": "tied"} and result.engine == "compiled"
    area = result.derived["a_area"]
    assert (area.value, area.error) == pytest.approx((best[0], covariance[0, 0] ** 0.5), 1e-4)
    assert result.derived["b_area"].value == pytest.approx(0.75 * area.value, 1e-14)


def test_ties_with_a_new_name_a_function_or_a_derived_right_side():
    free = fit()
    ratio = fit(tied={"b_area": "ratio*a_area"}, start={"ratio": 1, **CENTERS})
    assert ratio.errors["ratio"] == pytest.approx(free.derive("b_area/a_area").error, 1e-3)
    values = fit(tied={"b_center": lambda a_center, a_fwhm: a_center + 2 * a_fwhm}).values
    assert values["b_center"] == pytest.approx(values["a_center"] + 2 * FWHM * values["a_sigma"])


def test_a_width_becomes_an_ordinary_value_or_bound():
    fixed = fit(fixed={"a_fwhm": 1.2})
    assert fixed.roles == {"a_sigma": "fixed"}
    assert fixed.values["a_sigma"] == pytest.approx(1.2 / FWHM, 1e-14)
    bounded = fit(bounds={"*_fwhm": (0.5, 1.5)})
    assert bounded.values["b_sigma"] == pytest.approx(1.5 / FWHM, 1e-14)
    assert bounded.flags[0].startswith("b_sigma is at its upper bound")


def test_a_rate_bounds_a_lifetime_from_the_other_side():
    y = 5 * np.exp(-X / 2)
    assert pf.fit("exponential", X, y, 0.1, bounds={"rate": (0.8, None)}).values["tau"] == 1.25
    halved = pf.fit("exponential", X, y, 0.1, fixed={"half_life": 1})
    assert halved.values["tau"] == pytest.approx(1 / math.log(2))


def test_derived_starts_are_met():
    start = {"a_area": 5, "a_fwhm": 2, **CENTERS}
    height, _, sigma = fit(start=start, max_evaluations=1).x[:3]
    assert (height * sigma * math.sqrt(2 * math.pi), FWHM * sigma) == pytest.approx((5, 2))
    with pytest.raises(pf.InputError, match="start value of a_fwhm"):
        fit(start={"a_fwhm": 2, "a_sigma": 0.1})


def test_a_voigt_width_is_a_constraint():
    voigt = pf.models["voigt"]()
    y = voigt(X, height=3, center=5, sigma=0.4, gamma=0.2)
    result = pf.fit(
        voigt, X, y + np.random.default_rng(0).normal(0, 0.03, 101), 0.03, fixed={"fwhm": 1.2}
    )
    values = result.values
    assert voigt(values["center"] + 0.6, **values) == pytest.approx(values["height"] / 2, 1e-6)
    assert result.ok and (result.dof, result.fitted_parameters) == (98, 3)


class Outsider:
    """Its `derived` takes numbers alone."""

    parameters = ("a", "k")

    def __call__(self, x, a, k):
        return a * np.exp(-k * x)

    def derived(self, a, k):
        return {"dose": math.sqrt(a) / k}


def test_an_outsiders_quantity():
    y = 4 * np.exp(-0.5 * X)
    result = pf.fit(Outsider(), X, y, 0.1, start={"a": 3, "k": 1}, fixed={"dose": 4.1})
    expected = pf.fit("a*exp(-sqrt(a)/4.1*x)", X, y, 0.1, start={"a": 3})
    assert result.values["a"] == pytest.approx(expected.values["a"], 1e-5)
    assert result.errors["a"] == pytest.approx(expected.errors["a"], 1e-3)


def test_plain_names_in_a_joint_fit_are_each_data_sets_own():
    data = {"one": pf.Data(X, doublet(1), 0.1), "run 2": pf.Data(X, 2 * doublet(2), 0.2)}
    options = {"tied": {"b_area": "0.7*a_area"}, "bounds": {"b*_fwhm": (1, 1.5)}, "start": CENTERS}
    result = pf.fit_joint(DOUBLET, data, shared=list(CENTERS), **options)
    for label in data:
        a, b, width = (result.derived[f"{label}_{n}"].value for n in ("a_area", "b_area", "b_fwhm"))
        assert (b / a, width) == pytest.approx((0.7, 1.5))


def test_a_batch_gives_what_single_fits_give():
    options = {"tied": {"b_area": "0.75*a_area"}, "start": {"*_fwhm": 1.5, **CENTERS}}
    ys = doublet(rows=(3,))
    fits = pf.fit_many(DOUBLET, X, ys, 0.1, **options)
    alone = pf.fit(DOUBLET, X, ys[2], 0.1, **options)
    assert fits.engine == "compiled"
    assert fits.errors["b_height"][2] == pytest.approx(alone.errors["b_height"], 1e-4)
    own = pf.fit_many(DOUBLET, X, ys, 0.1, start=CENTERS, fixed={"*_sigma": [0.5, 0.6, 0.7]})
    assert own.values["b_sigma"].tolist() == [0.5, 0.6, 0.7]


def test_a_global_fit_takes_tied_areas_and_constraints():
    ys, shared = doublet(rows=(4,)), [*CENTERS, "a_sigma", "b_sigma"]
    options = {"shared": shared, "start": CENTERS}
    result = pf.fit_joint(DOUBLET, X, ys, 0.1, tied={"b_area": "0.7*a_area"}, **options)
    values = result.values
    ratios = values["b_height"] * values["b_sigma"] / (values["a_height"] * values["a_sigma"])
    assert ratios == pytest.approx([0.7] * 4) and result.profile("a_center").ok
    for constraint in "b_center - a_center > 3.02", "a_height - b_height > 1.43":
        result = pf.fit_joint(DOUBLET, X, ys, 0.1, constraints=constraint, **options)
        side, _, limit = constraint.partition(">")
        assert np.min(result.derive(side).value) == pytest.approx(float(limit))
        assert constraint in result.flags[0]


def test_an_unknown_name_is_offered_a_derived_one():
    with pytest.raises(pf.InputError, match=r"'a_aera', which is no parameter.*a_area"):
        fit(fixed={"a_aera": 1})
