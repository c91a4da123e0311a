"""The option `constraints`, against linear algebra and SciPy's SLSQP."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import plugfit as pf
from plugfit_plugins.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")

X = np.linspace(0, 1, 40)
DESIGN = np.column_stack([np.sin(7 * X), np.cos(5 * X), X])
MIX = "a*sin(7*x) + b*cos(5*x) + c*x"


def mixed(*truth, seed=0, rows=()):
    return DESIGN @ truth + np.random.default_rng(seed).normal(0, 0.1, (*rows, len(X)))


def on_plane(y, normals, levels):
    """Least squares with normals·p = levels, by Lagrange's multipliers; and its covariance."""
    covariance = 0.01 * np.linalg.inv(DESIGN.T @ DESIGN)
    free, normals = np.linalg.lstsq(DESIGN, y)[0], np.reshape(normals, (-1, 3))
    gain = covariance @ normals.T @ np.linalg.pinv(normals @ covariance @ normals.T)
    return free - gain @ (normals @ free - levels), covariance - gain @ normals @ covariance


def chi2(y, point):
    return np.sum(((DESIGN @ point - y) / 0.1) ** 2)


def in_polytope(y, normals, levels):
    """With normals·p <= levels: the best of the minima on all the faces."""
    faces = (list(f) for n in range(4) for f in itertools.combinations(range(len(levels)), n))
    points = (on_plane(y, normals[face], levels[face])[0] for face in faces)
    return min(
        (p for p in points if np.all(normals @ p <= levels + 1e-9)), key=lambda p: chi2(y, p)
    )


def vector(by_name):
    return np.array([by_name[name] for name in "abc"])


def test_an_equality_takes_a_degree_of_freedom():
    y = mixed(0.2, 0.3, 0.5)
    result = pf.fit(MIX, X, y, 0.1, constraints=["a + b + c == 1", "2 - 2*c == 2*a + 2*b"])
    best, covariance = on_plane(y, [1, 1, 1], 1)
    assert vector(result.values) == pytest.approx(best)
    assert vector(result.errors) == pytest.approx(covariance.diagonal() ** 0.5)
    assert result.ok and (result.dof, result.fitted_parameters) == (38, 2)
    assert result.p_value == pytest.approx(stats.chi2.sf(chi2(y, best), 38))


def test_an_inequality_that_does_not_bind_changes_nothing():
    y = mixed(0.2, 0.3, 0.5)
    free, result = (pf.fit(MIX, X, y, 0.1, constraints=c) for c in (None, "0 < a*b + c < 9"))
    assert result.ok and result.names == free.names and result.dof == free.dof
    assert result.x == pytest.approx(free.x) and result.covariance == pytest.approx(free.covariance)


def test_one_that_binds_is_named_and_keeps_the_errors_across_it():
    y = mixed(0.45, 0.3, 0.6)
    result = pf.fit(MIX, X, y, 0.1, constraints="a < b < c", start={"a": 3, "b": 2, "c": 1})
    assert result.x == pytest.approx(on_plane(y, [1, -1, 0], 0)[0]) and result.converged
    assert result.covariance == pytest.approx(on_plane(y, [], [])[1])
    assert len(result.flags) == 1 and '"a < b"' in result.flags[0]


@pytest.mark.parametrize("seed", range(12))
def test_more_inequalities_than_parameters_alone_and_in_lockstep(seed):
    rng = np.random.default_rng(seed)
    normals, levels = rng.normal(size=(6, 3)).round(2), rng.uniform(0.01, 0.08, 6).round(2)
    texts = [f"{p}*a + {q}*b + {r}*c <= {s}" for (p, q, r), s in zip(normals, levels, strict=True)]
    ys = mixed(*rng.normal(0, 0.08, 3), seed=seed, rows=(5,))
    fits = pf.fit_many(MIX, X, ys, 0.1, constraints=texts)
    expected = np.array([in_polytope(y, normals, levels) for y in ys])
    assert fits.x == pytest.approx(expected, abs=1e-6)
    assert pf.fit(MIX, X, ys[0], 0.1, constraints=texts).x == pytest.approx(expected[0], abs=1e-6)
    binds = np.any(np.abs(expected @ normals.T - levels) < 1e-9, axis=1)
    assert fits.ok.tolist() == (~binds).tolist()


def test_a_circle_is_followed_all_the_way_round():
    angles = np.linspace(0, 2 * np.pi, 13)
    ys = np.array([mixed(np.cos(t), np.sin(t), 0.5, seed=i) for i, t in enumerate(angles)])
    fits = pf.fit_many(MIX, X, ys, 0.1, constraints="a^2 + b^2 == 1")
    polar = "cos(t)*sin(7*x) + sin(t)*cos(5*x) + c*x"
    expected = pf.fit_many(polar, X, ys, 0.1, start={"t": angles, "c": 1})
    assert fits.ok.all() and fits.dof.tolist() == expected.dof.tolist()
    assert fits.cost == pytest.approx(expected.cost, abs=1e-5)
    assert fits.errors["c"] == pytest.approx(expected.errors["c"], 1e-3)
    along = np.hypot(fits.errors["a"], fits.errors["b"])
    assert along == pytest.approx(expected.errors["t"], 1e-3)


def test_an_equality_may_be_what_makes_a_model_determined():
    model, y = "r*(a*sin(7*x) + b*cos(5*x))", mixed(1.2, 1.6, 0)
    result = pf.fit(model, X, y, 0.1, constraints="a^2 + b^2 == 1")
    expected = pf.fit(MIX, X, y, 0.1, fixed={"c": 0}).derive("hypot(a, b)")
    assert result.ok and abs(result.values["r"]) == pytest.approx(expected.value, 1e-5)
    assert result.errors["r"] == pytest.approx(expected.error, 1e-3)


@pytest.mark.parametrize("sign", ["<=", "=="])
@pytest.mark.parametrize("start", [[1.0, 0, 3], [0.0, 0, 0], [-0.1, 0.2, 0.1]])
def test_a_cost_with_no_minimum_but_for_the_constraint(sign, start):
    ball = f"x[0]^2 + x[1]^2 + x[2]^2 {sign} 1"
    result = pf.minimize(lambda x: x[0] + 2 * x[1] + 2 * x[2], start=start, constraints=ball)
    assert result.converged and result.x == pytest.approx([-1 / 3, -2 / 3, -2 / 3], abs=1e-3)


@pytest.mark.thorough
def test_hock_and_schittkowskis_problem_71():
    result = pf.minimize(
        lambda a, b, c, d: a * d * (a + b + c) + c,
        start={"a": 1, "b": 5, "c": 5, "d": 1},
        bounds={"*": (1, 5)},
        constraints=["a*b*c*d >= 25", "a^2 + b^2 + c^2 + d^2 == 40"],
    )
    assert result.converged and result.cost == pytest.approx(17.0140173, abs=1e-5)


def test_elements_of_an_array():
    y = mixed(0.2, 0.3, 0.5)
    options = {"start": {"p": np.ones(3)}, "constraints": ["p[0] + p[1] + p[2] == 1", "p > 0.25"]}
    result = pf.fit(lambda x, p: DESIGN @ p, X, y, 0.1, **options)
    assert result.values["p"] == pytest.approx(on_plane(y, [[1, 1, 1], [1, 0, 0]], [1, 0.25])[0])
    assert result.errors["p"] == pytest.approx(on_plane(y, [1, 1, 1], 1)[1].diagonal() ** 0.5)
    assert result.roles == {"p[2]": "tied"}


@pytest.mark.parametrize("unit, offset", [(1, 0), (1e-15, 0), (1e12, 0), (1, 1.7e9)])
def test_like_terms_are_put_in_order_whatever_the_units(unit, offset):
    def peaks(x, h1, c1, h2, c2):
        return h1 * np.exp(-(((x - c1) / unit) ** 2)) + h2 * np.exp(-(((x - c2) / unit) ** 2))

    x, (first, second) = (offset + unit * np.array(v) for v in (10 * X, [3, 6]))
    y = peaks(x, 2, first, 1, second)
    start = {"h1": 1, "c1": second + 0.3 * unit, "h2": 1, "c2": first}
    result = pf.fit(peaks, x, y + mixed(0, 0, 0), 0.1, start=start, constraints="c1 < c2")
    assert result.ok and result.values["h1"] == pytest.approx(2, abs=0.2)
    apart = pf.fit(peaks, x, y, 0.1, start=start, constraints=f"c2 - c1 > {3.2 * unit}")
    assert apart.converged and (apart.x[3] - apart.x[1]) / unit == pytest.approx(3.2, 1e-6)


@pytest.mark.parametrize("name", [name for name in pf.optimizers if name != "lad"])
def test_every_optimizer(name):
    y, box = mixed(0.35, 0.3, 0.5), {"*": (-2, 2)}
    constraints = ["a < b", "a + b + c == 1"]
    result = pf.fit(MIX, X, y, 0.1, constraints=constraints, bounds=box, optimizer=name, seed=0)
    expected = on_plane(y, [[1, -1, 0], [1, 1, 1]], [0, 1])[0]
    assert result.converged and vector(result.values) == pytest.approx(expected, abs=1e-4)


def test_a_global_search_looks_where_the_constraints_hold():
    x = 10 * X
    y = np.sin(2 * x) + 0.8 * np.sin(5 * x)
    options = {"bounds": {"a": (0, 2), "w": (0.5, 9)}, "start": {"a": 0.1, "w": 8.5}, "seed": 0}
    result = pf.fit("a*sin(w*x)", x, y, constraints="w > 3 + a/9", optimizer="grid", **options)
    assert result.values["w"] == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("objective", ["chi2", "poisson", "huber", "cauchy", "l1", "scatter", "xy"])
def test_every_objective_gives_what_it_gives_with_a_bound(objective, engine):
    y = np.random.default_rng(1).poisson(30 + 40 * X)
    options = {"objective": objective, "engine": engine}
    options |= {"sigma": 5, "sigma_x": 0.02} if objective == "xy" else {}
    result = pf.fit("a + b*x", X, y, start={"a": 20, "b": 50}, constraints="a > b", **options)
    expected = pf.fit(
        "b + gap + b*x", X, y, start={"gap": 5, "b": 30}, bounds={"gap": (0, None)}, **options
    )
    assert result.converged and '"a > b"' in " ".join(result.flags)
    assert result.values["b"] == pytest.approx(
        expected.values["b"], abs=0.02 * expected.errors["b"]
    )
    assert result.derive("a - b").error == pytest.approx(expected.errors["gap"], 0.02)


def test_fractions_of_events():
    rng = np.random.default_rng(0)
    events = np.concatenate([rng.uniform(0, 1, 300), rng.uniform(0, 1, 700) ** 0.5])
    options = {"objective": "unbinned", "support": (0, 1)}
    result = pf.fit("f + g*2*x", events, constraints="f + g == 1", start={"*": 0.5}, **options)
    expected = pf.fit("f + (1 - f)*2*x", events, start={"f": 0.5}, **options)
    assert result.ok and result.errors["g"] == pytest.approx(expected.errors["f"], 1e-3)


def test_a_model_that_fails_beyond_the_constraint():
    y = mixed(0.4, 0.3, -0.05)
    model = "a*sin(7*x) + b*cos(5*x) + (b - a)**1.5*x"
    result = pf.fit(
        model, X, y - 0.1 * DESIGN[:, 1], 0.1, start={"a": 1, "b": 0}, constraints="a < b"
    )
    assert result.converged and result.values["a"] == pytest.approx(result.values["b"])


def test_a_joint_fit_holds_each_data_set_to_a_plain_name():
    data = {n: pf.Data(X, mixed(a, 0.3, 0.5, seed=1), 0.1) for n, a in (("p", 0.2), ("q", 0.4))}
    result = pf.fit_joint(MIX, data, shared=["c"], constraints=["a < b", "p_b == q_b"])
    assert result.values["p_a"] < result.values["p_b"] == pytest.approx(result.values["q_a"])
    assert '"a < b" of q' in result.flags[0]


def test_fixed_values_that_differ_within_a_batch():
    ys = mixed(0.4, 0.3, 0.5, rows=(2,))
    fits = pf.fit_many(MIX, X, ys, 0.1, fixed={"b": [0.3, 0.35]}, constraints="a < b")
    assert fits.values["a"] == pytest.approx([0.3, 0.35])
    assert fits.derive("a - b").value == pytest.approx([0, 0], abs=1e-12)


def test_the_budget_the_callback_and_the_path_span_the_whole_fit():
    y, seen = mixed(0.5, 0.3, 0.5), []
    result = pf.fit(MIX, X, y, 0.1, constraints="a < b", callback=seen.append, keep_path=True)
    assert seen[-1].x == pytest.approx(result.x) and [*seen[-1].values] == ["a", "b", "c"]
    assert result.path.shape[1] == 3
    stopped = pf.fit(MIX, X, y, 0.1, constraints="a < b", max_evaluations=2)
    assert stopped.evaluations <= 2 and not stopped.ok


def test_repeats_keep_the_constraints():
    for seed, a in enumerate([0.1, 0.1, 0.1, 0.5, 0.1, 0.5]):
        y, start = mixed(a, 0.3, 0.5, seed=seed), {"a": seed // 5, "b": 1, "c": 1}
        result = pf.fit(MIX, X, y, 0.1, constraints="a < b", start=start)
        assert result.x == pytest.approx(in_polytope(y, np.array([[1, -1, 0]]), np.zeros(1)))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"constraints": ["a < b", "b + 1 < a"]}, r'"b \+ 1 < a"; the constraint "a < b"'),
        ({"constraints": ["a < b < c", "c + 1 < a"]}, r'"a < b".*"b < c".*"c \+ 1 < a"'),
        ({"constraints": ["a + b == 1", "a + b == 2"]}, "contradict.*== 2.*== 1"),
        ({"constraints": "a + b > 3", "bounds": {"*": (0, 1)}}, r"> 3.*upper bound of a.*of b"),
        ({"constraints": "a == 2", "bounds": {"a": (0, 1)}}, "a == 2.*upper bound of a"),
        ({"constraints": "a < b", "fixed": {"a": 2, "b": 1}}, r"a < b.*fixed value of a \(2\)"),
        ({"constraints": "a > b", "tied": {"b": "a + 1"}}, 'No values meet the constraint "a > b"'),
        ({"constraints": "a^2 + b^2 < -1"}, "No values meet"),
        ({"constraints": "a < d"}, "'a < d' uses 'd', which is no parameter"),
        ({"constraints": "a = b"}, "must compare"),
        ({"constraints": "a != b"}, "must compare"),
        ({"constraints": "a + b"}, "must compare"),
        ({"constraints": "1 < 2"}, "names no parameter"),
        ({"constraints": "1j*a < b"}, "real numbers"),
        ({"constraints": [lambda a: a]}, "must be text"),
    ],
)
def test_what_cannot_hold_is_refused_by_name(options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(MIX, X, mixed(0.2, 0.3, 0.5), 0.1, **options)


def test_saving_and_pickling(tmp_path):
    constraints = ["a + b + c == 1", "a^2 + b^2 < 0.1"]
    result = pf.fit(MIX, X, mixed(0.2, 0.3, 0.5), 0.1, constraints=constraints)
    result.save(tmp_path / "fit.npz")
    loaded = pf.load(tmp_path / "fit.npz")
    assert str(loaded) == str(result) and "a^2 + b^2 < 0.1" in loaded.flags[0]
    assert loaded.derive("a + b + c").error < 1e-12
    assert pickle.loads(pickle.dumps(result)).profile("a").high == result.profile("a").high


def test_configs_and_the_command(tmp_path, capsys):
    y, file = mixed(0.4, 0.3, 0.5), tmp_path / "data.csv"
    np.savetxt(file, np.column_stack([X, y]), delimiter=",", header="x,y", comments="")
    config = {"data": {"file": str(file)}, "model": MIX, "constraints": ["a < b", "c == 0.5"]}
    expected = on_plane(y, [[1, -1, 0], [0, 0, 1]], [0, 0.5])[0]
    assert vector(pf.run(config).values) == pytest.approx(expected)
    main(["fit", str(file), "--model", MIX, "--constraint", "a < b", "--constraint", "c == 0.5"])
    assert "Constraints: a < b and c == 0.5." in capsys.readouterr().out
    with pytest.raises(pf.InputError, match=r"constraints.*must compare"):
        pf.run(config, constraints="a")


# Profiles, contours and draws


def test_the_profile_of_a_ratio_is_fiellers_interval():
    y = mixed(0.3, 0.08, 0.5)
    (a, b, _), covariance = on_plane(y, [], [])
    spread = stats.chi2.ppf(0.95, 1) * covariance
    roots = np.roots([b * b - spread[1, 1], -2 * (a * b - spread[0, 1]), a * a - spread[0, 0]])
    profile = pf.fit(MIX, X, y, 0.1).profile("a/b", 0.95)
    assert profile.ok and profile.name == "a/b" and profile.value == pytest.approx(a / b)
    assert [*profile] == pytest.approx(sorted(roots), 1e-3)


def test_the_profile_of_an_area_and_its_plot():
    x = 10 * X
    y = 3 * stats.norm.pdf(x, 5, 0.8) + 3 * mixed(0, 0, 0)
    result = pf.fit("gaussian", x, y, 0.3)
    profile = result.profile("area", 0.95)
    for end in profile:
        found = optimize.least_squares(
            lambda p, end=end: (end * stats.norm.pdf(x, *p) - y) / 0.3, [5, 1]
        )
        assert 2 * found.cost - result.cost == pytest.approx(stats.chi2.ppf(0.95, 1), 2e-3)
    (axes,) = profile.plot().axes
    values, rises = axes.lines[0].get_data()
    assert axes.get_xlabel() == "area"
    assert np.interp(profile.high, values, rises) == pytest.approx(3.84, 0.01)


@pytest.mark.parametrize(
    "name, message", [("c", "c is fixed"), ("2*c", "does not change"), ("d", "no free")]
)
def test_what_has_no_profile(name, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(MIX, X, mixed(0.2, 0.3, 0.5), 0.1, fixed={"c": 0.5}).profile(name)


@pytest.fixture(scope="module")
def simplex():
    """Fractions of which the last is near 0, with the normals and levels of their constraints."""
    y = mixed(0.6, 0.39, 0.01, seed=3)
    result = pf.fit(MIX, X, y, 0.1, constraints="a + b + c == 1", bounds={"*": (0, 1)})
    return y, result


def test_profiles_and_contours_stay_in_the_simplex(simplex):
    y, result = simplex
    for place, name in enumerate("ab"):
        for end in result.profile(name, 0.95):
            normals = np.array([[1, 1, 1], np.eye(3)[place], [0, 0, 1]])
            point = on_plane(y, normals[:2], [1, end])[0]
            point = point if point[2] >= 0 else on_plane(y, normals, [1, end, 0])[0]
            assert chi2(y, point) - result.cost == pytest.approx(3.841, 5e-3)
    tied = result.profile("c", 0.95)
    assert tied.ok and tied.low == 0 and tied.at_bound == (True, False)
    sums = result.contour("a", "b", 0.95, points=16).points.sum(axis=1)
    assert 1 - 1e-4 < sums.max() <= 1 + 1e-9


def test_a_profile_ends_where_the_constraints_do():
    result = pf.fit(MIX, X, mixed(1, 0, 0.5), 0.1, constraints="a^2 + b^2 == 1")
    profile = result.profile("a", 0.95)
    assert profile.ok and profile.at_bound[1] and profile.high == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("method", ["mcmc", "metropolis", "tempering"])
def test_samplers_draw_from_the_cut_posterior(simplex, method):
    y, result = simplex
    best, covariance = on_plane(y, [1, 1, 1], 1)
    error = covariance[2, 2] ** 0.5
    expected = stats.truncnorm(-best[2] / error, math.inf, best[2], error)
    draws = result.resample(method, 4000, seed=0).draws
    assert draws["c"].min() >= -1e-9 and sum(draws.values()) == pytest.approx(np.ones(4000))
    assert (draws["c"].mean(), draws["c"].std()) == pytest.approx(
        (expected.mean(), expected.std()), 0.12
    )


@pytest.mark.parametrize("method", ["bootstrap", "jackknife", "simulate", "mcmc"])
def test_draws_meet_curved_constraints(method):
    constraints = ["a^2 + b^2 == 1", "c > a - 0.1"]
    result = pf.fit(MIX, X, mixed(0.6, 0.8, 0.5), 0.1, constraints=constraints)
    samples = result.resample(method, None if method == "jackknife" else 200, seed=0)
    a, b, c = vector(samples.draws)
    assert np.hypot(a, b) == pytest.approx(np.ones(len(a))) and np.min(c - a) > -0.1 - 1e-8
    assert not samples.failures and 0.4 < samples.errors["b"] / result.errors["b"] < 1.5


@pytest.mark.parametrize("sign", ["==", "<="])
def test_a_curved_constraint_and_its_profile_do_not_depend_on_an_offset(sign):
    y, found = 1.1 + 1.1 * X + mixed(0, 0, 0), []
    for origin in 0, 1.7e9:
        circle = f"(a + b*{origin})^2 + b^2 {sign} 2"
        start = {"a": 0.9 - origin, "b": 1}
        result = pf.fit("a + b*x", origin + X, y, 0.1, start=start, constraints=circle)
        profile = result.profile("b", 0.95)
        assert result.converged and profile.ok
        found.append([result.values["b"], result.errors["b"], *profile])
    assert found[1] == pytest.approx(found[0], abs=1e-3)


@pytest.mark.parametrize("limit", [2.8, 3.02], ids=["binds at the fit", "binds at one end"])
@pytest.mark.parametrize(
    ("text", "quantity"),
    [("a*b", lambda p: p[0] * p[1]), ("2*a + c", lambda p: 2 * p[0] + p[2])],
)
def test_the_profile_of_a_formula_keeps_to_a_constraint(limit, text, quantity):
    y = mixed(1, 2, 0.5)
    within = {"type": "ineq", "fun": lambda p: limit - p[0] - p[1]}

    def least(*constraints):
        return optimize.minimize(
            lambda p: chi2(y, p), [1, 1.7, 0.5], constraints=[within, *constraints], tol=1e-11
        )

    profile = pf.fit(MIX, X, y, 0.1, constraints=[f"a + b <= {limit}"]).profile(text, 0.95)
    best = least()
    assert profile.ok and profile.value == pytest.approx(quantity(best.x), rel=1e-5)
    for end in profile:
        held = least({"type": "eq", "fun": lambda p, end=end: quantity(p) - end})
        assert held.fun - best.fun == pytest.approx(stats.chi2.ppf(0.95, 1), rel=0.01)
