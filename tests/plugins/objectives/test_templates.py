"""Histograms as sums of templates that have statistical errors of their own."""

import types

import numpy as np
import pytest
from iminuit import cost
from pytest import approx
from scipy import special, stats

import plugfit as pf

from .test_histograms import assert_agrees

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")

EDGES = np.linspace(0, 2, 21)
PEAK = np.diff(stats.truncnorm.cdf(EDGES, -1 / 0.3, 1 / 0.3, 1, 0.3))
SLOPE = np.diff(stats.truncexpon.cdf(EDGES, 2))
RNG = np.random.default_rng(0)
Y = RNG.poisson(500 * PEAK + 2000 * SLOPE)
SIGNAL, BACKGROUND = RNG.poisson(3000 * PEAK) + 1, RNG.poisson(4000 * SLOPE)


def of(**templates):
    return {"name": "template", "templates": templates}


BOTH = of(s=SIGNAL, b=BACKGROUND)


def weighted(rng, means, count=None):
    """Sums and variances, for weights of 0.2 and 1.8."""
    light, heavy = rng.poisson(means / 2, (2, count, len(means)) if count else (2, len(means)))
    return 0.2 * light + 1.8 * heavy, 0.04 * light + 3.24 * heavy


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("mask", [None, np.arange(20) % 7 == 3])
def test_yields_agree_with_iminuit(engine, mask):
    result = pf.fit(None, EDGES, Y, objective=BOTH, mask=mask, engine=engine)
    peer = cost.Template(Y, EDGES, [SIGNAL, BACKGROUND])
    peer.mask = None if mask is None else ~mask
    assert result.chi2 == approx(assert_agrees(result, peer, [400, 1500], errors=2e-3).fval)
    assert result.engine == ("compiled" if engine == "auto" else "python")
    assert result.p_value == approx(stats.chi2.sf(result.chi2, result.dof), abs=0.03)
    assert result.predict() == approx(peer.prediction(result.x)[0])
    assert result.details["components"]["s"].sum() == approx(result.values["s"])


def test_weighted_data_and_templates_agree_with_iminuit():
    rng = np.random.default_rng(1)
    y, signal, background = (
        weighted(rng, own) for own in (2000 * PEAK + 8000 * SLOPE, 3e4 * PEAK, 2e4 * SLOPE)
    )
    peer = cost.Template(np.c_[*y], EDGES, [np.c_[*signal], np.c_[*background]])
    like_hist = types.SimpleNamespace(values=lambda: signal[0], variances=lambda: signal[1])
    for form, plain in (signal, True), (np.c_[*signal], True), (like_hist, False):
        objective = of(s=form, b=background) | {"plain": plain}
        result = pf.fit(None, EDGES, y[0], variances=y[1], objective=objective)
        assert_agrees(result, peer, [1500, 7000], within=0.005 if plain else 0.1, errors=0.02)


def test_two_axes_agree_with_iminuit():
    rng, edges = np.random.default_rng(2), (EDGES, np.arange(4.0))
    shapes = np.outer(PEAK + 0.01, [0.5, 0.3, 0.2]), np.outer(SLOPE, [0.2, 0.3, 0.5])
    y, templates = rng.poisson(900 * sum(shapes)), [rng.poisson(5000 * own) for own in shapes]
    result = pf.fit(None, edges, y, objective=of(s=templates[0], b=templates[1]))
    assert_agrees(result, cost.Template(y, edges, templates), [800, 800], errors=2e-3)
    assert result.residuals.shape == y.shape


def test_a_parametric_component_agrees_with_iminuit():
    def peak(x, n, mu):
        return n * special.ndtr((x - mu) / 0.3)

    peer = cost.Template(Y, EDGES, [BACKGROUND, peak])
    from_cdf = pf.fit(peak, EDGES, Y, objective=of(b=BACKGROUND) | {"cdf": True})
    assert_agrees(from_cdf, peer, [1800, 400, 1], errors=2e-3)
    built_in = pf.fit("gaussian", EDGES, Y, objective=of(b=BACKGROUND), fixed={"sigma": 0.3})
    assert built_in.derive("area").error == approx(from_cdf.errors["n"], rel=1e-3)
    assert sum(built_in.details["components"].values()) == approx(from_cdf.predict(), rel=1e-3)


@pytest.mark.parametrize("model", ["mu*s + k*b", lambda x, s, b, mu, k: mu * s + k * b])
def test_a_model_may_name_the_templates(model):
    result, yields = (pf.fit(own, EDGES, Y, objective=BOTH) for own in (model, None))
    assert result.x * [SIGNAL.sum(), BACKGROUND.sum()] == approx(yields.x, rel=1e-4)
    assert result.cost == approx(yields.cost) and result.engine == "compiled"
    tilted = pf.fit("mu*s + k*b*exp(c*x)", EDGES, Y, objective=BOTH, start={"c": 0})
    assert tilted.ok and abs(tilted.values["c"]) < 3 * tilted.errors["c"]


def test_the_templates_may_stand_in_the_models_place(tmp_path):
    result = pf.fit(BOTH["templates"], EDGES, Y, objective="template")
    assert result.values == approx(pf.fit(None, EDGES, Y, objective=BOTH).values)
    result.save(tmp_path / "fit.plugfit")
    assert pf.load(tmp_path / "fit.plugfit").predict() == approx(result.predict())


def test_exact_templates_give_the_poisson_fit():
    result = pf.fit(None, EDGES, Y, objective=of(s=(PEAK, 0), b=(SLOPE, 0)))
    exact = pf.fit(lambda x, s, b: s * PEAK + b * SLOPE, EDGES[1:], Y, objective="poisson")
    assert result.x == approx(exact.x, rel=1e-4)
    assert result.log_likelihood == approx(exact.log_likelihood)


def test_one_template_gives_the_ratio_of_two_counts():
    """Its likelihood is exact then, also where the template is empty and the data are not."""
    y, template = np.array([30, 12, 2, 9]), np.array([20, 9, 0, 5])
    result = pf.fit(None, np.arange(5), y, objective=of(n=template))
    assert result.values["n"] == approx(53, rel=1e-4)
    assert result.errors["n"] == approx(53 * (1 / 53 + 1 / 34) ** 0.5, rel=1e-3)
    table = stats.chi2_contingency([y, template], lambda_="log-likelihood")
    assert result.chi2 == approx(table.statistic)


def test_an_absent_signal_ends_on_its_bound_and_has_a_limit():
    y = np.rint(2000 * SLOPE - 60 * PEAK)
    result = pf.fit(None, EDGES, y, objective=BOTH)
    assert result.values["s"] == 0 and result.converged and 0 < result.profile("s").high < 60
    assert pf.fit(None, EDGES, y, objective=BOTH, bounds={"s": (None, None)}).values["s"] < 0


@pytest.mark.parametrize("events", [300, 10_000])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_intervals_and_p_values_hold(events, is_weighted):
    rng, columns = np.random.default_rng(3), {}
    for name, shape in ("s", PEAK), ("b", SLOPE):
        counts = rng.poisson(events * shape, (400, 20))
        pair = weighted(rng, events * shape, 400) if is_weighted else (counts, counts)
        columns |= {f"{name}1": pair[0], f"{name}2": pair[1]}
    ys = rng.poisson(500 * PEAK + 1000 * SLOPE, (400, 20))
    fits = pf.fit_many(
        None, EDGES, ys, columns=columns, objective=of(s=("s1", "s2"), b=("b1", "b2"))
    )
    assert fits.ok.mean() > 0.97 and fits.engine == "compiled"
    assert 0.92 < np.mean(abs(fits.values["s"] - 500) < 1.96 * fits.errors["s"]) < 0.995
    assert 0.02 < np.mean(fits.p_value < 0.05) < 0.1


def test_templates_too_sparse_for_the_approximation_are_flagged():
    rng, x = np.random.default_rng(4), np.linspace(-1, 1, 200)
    shapes = (1 + 0.6 * x) / 200, (1 - 0.6 * x) / 200
    columns = {
        n: rng.poisson(own, (40, 200))
        for n, own in (("s", 500 * shapes[0]), ("b", 500 * shapes[1]))
    }
    ys = rng.poisson(2000 * shapes[0] + 8000 * shapes[1], (40, 200))
    objective = {"name": "template", "templates": ["s", "b"]}
    fits = pf.fit_many(None, x, ys, columns=columns, objective=objective)
    assert np.median(abs(fits.values["s"] - 2000) / fits.errors["s"]) > 1 and fits.ok.mean() < 0.1
    assert any("few events" in flag for flag in fits[0].flags)


@pytest.mark.parametrize("negative", [0, 0.1])
def test_templates_that_differ_by_little_more_than_their_noise_are_flagged(negative):
    """The bias draws these fits to where it cannot be seen. More events cure it."""
    rng, x = np.random.default_rng(6), np.linspace(-1, 1, 50)
    shapes = {"s": (1 - 0.6 * x) / 50, "b": (1 + 0.6 * x) / 50}
    ys, fits = rng.poisson(200 * shapes["s"] + 800 * shapes["b"], (100, 50)), {}
    for events in 300, 3000:
        columns = {}
        for name, shape in shapes.items():
            up, down = (rng.poisson(n * events * shape, ys.shape) for n in (1 - negative, negative))
            columns |= {f"{name}1": up - down, f"{name}2": up + down}
        objective = of(s=("s1", "s2"), b=("b1", "b2"))
        fits[events] = pf.fit_many(None, x, ys, columns=columns, objective=objective)
    assert fits[300].ok.mean() < 0.05 and fits[3000].ok.all()
    assert sum("look alike" in " ".join(fits[300][i].flags) for i in range(10)) > 2


def test_the_p_value_holds_for_sparse_templates_with_uneven_weights():
    rng, edges, columns = np.random.default_rng(7), np.linspace(0, 2, 101), {}
    shapes = {"s": np.diff(special.ndtr((edges - 1) / 0.1)), "b": np.diff(-np.exp(-1.5 * edges))}
    for name, shape in shapes.items():
        events = rng.poisson(1000 * shape, (400, 100))
        bins = np.repeat(np.arange(events.size), events.ravel())
        weights = rng.exponential(1, len(bins))
        for power in 1, 2:
            sums = np.bincount(bins, weights**power, events.size)
            columns[f"{name}{power}"] = sums.reshape(events.shape)
    ys = rng.poisson(2500 * shapes["s"] + 7500 * shapes["b"], (400, 100))
    objective = of(s=("s1", "s2"), b=("b1", "b2"))
    fits = pf.fit_many(None, edges, ys, columns=columns, objective=objective)
    assert 0.02 < np.mean(fits.p_value < 0.05) < 0.1 and 0.4 < np.median(fits.p_value) < 0.6


@pytest.mark.parametrize(("ratio", "is_flagged"), [(8, True), (10, False)])
def test_a_shared_template_is_flagged_where_its_noise_matters(ratio, is_flagged):
    """With `ratio` times the events of each of three data sets, the factor's true variance exceeds
    the one for independent templates by 2/(ratio + 1) of that."""
    channels = {name: pf.Data(EDGES, BACKGROUND) for name in "uvw"}
    joint = pf.fit_joint("k*b", channels, shared=["k"], objective=of(b=ratio * BACKGROUND))
    assert any("same template for 'b'" in flag for flag in joint.flags) == is_flagged


def test_templates_are_shared_only_where_the_same_events_are_fitted():
    def flags(*channels):
        objective = of(s=("s1", "s2"), b=("b1", "b2"))
        return pf.fit_joint(
            None, dict(zip("uv", channels, strict=True)), shared=["s", "b"], objective=objective
        ).flags

    def channel(scale=1.0, extra=0, mask=None):
        columns = {}
        for name, counts in ("s", SIGNAL + extra), ("b", BACKGROUND + extra):
            columns |= {f"{name}1": scale * counts, f"{name}2": scale**2 * counts}
        return pf.Data(EDGES, Y, mask=mask, columns=columns)

    is_even = np.arange(20) % 2 == 0
    assert "same template" in flags(channel(), channel(scale=0.37))[0]
    assert not flags(channel(), channel(extra=1))
    assert not flags(channel(mask=is_even), channel(mask=~is_even))


def test_new_data_come_with_new_templates():
    small = of(s=SIGNAL // 5, b=BACKGROUND // 5)
    result = pf.fit(None, EDGES, Y, objective=small, ranges=(0.2, 2))
    exact = pf.fit(None, EDGES, Y, objective=of(s=(PEAK, 0), b=(SLOPE, 0)), ranges=(0.2, 2))
    for method in "simulate", "bootstrap", "mcmc":
        spread = result.resample(method, 400, seed=0).errors["s"]
        assert spread == approx(result.errors["s"], rel=0.15) and spread > 1.4 * exact.errors["s"]
    with pytest.raises(pf.InputError, match="bootstrap"):
        result.resample("jackknife")


def test_channels_have_their_own_templates(tmp_path):
    halves = {"low": slice(0, 10), "high": slice(10, 20)}
    channels = {
        name: pf.Data(np.arange(11), Y[own], columns={"s": SIGNAL[own], "b": BACKGROUND[own]})
        for name, own in halves.items()
    }
    objective = {"name": "template", "templates": ["s", "b"]}
    joint = pf.fit_joint("mu*s + k*b", channels, shared=["mu", "k"], objective=objective)
    whole = pf.fit("mu*s + k*b", EDGES, Y, objective=BOTH)
    assert joint.errors == approx(whole.errors, rel=1e-3) and joint.cost == approx(whole.cost)
    whole.save(tmp_path / "fit.plugfit")
    loaded = pf.load(tmp_path / "fit.plugfit")
    assert loaded.predict() == approx(whole.predict())
    assert loaded.details["components"]["b"] == approx(whole.values["k"] * BACKGROUND)
    for result in whole, loaded:
        with pytest.raises(pf.InputError, match="only in their own bins"):
            result.predict([0.5])


def test_a_batch_gives_each_data_set_its_own_templates_and_mask():
    rng, objective = np.random.default_rng(5), {"name": "template", "templates": ["s", "b"]}
    columns = {"s": rng.poisson(900 * PEAK, (3, 20)), "b": rng.poisson(900 * SLOPE, (3, 20))}
    ys, masks = rng.poisson(Y, (3, 20)), rng.random((3, 20)) < 0.3
    sets = {
        i: pf.Data(EDGES, ys[i], mask=masks[i], columns={n: own[i] for n, own in columns.items()})
        for i in range(3)
    }
    alone = [pf.fit(None, data, objective=objective) for data in sets.values()]
    for fits in (
        pf.fit_many(None, sets, objective=objective),
        pf.fit_many(None, EDGES, ys, mask=masks, columns=columns, objective=objective),
    ):
        assert fits.x == approx(np.array([own.x for own in alone]), rel=1e-3)
        assert fits.p_value == approx([own.p_value for own in alone], rel=1e-2)
        assert fits[2].predict() == approx(alone[2].predict(), rel=1e-3)


def test_a_repeated_fit_takes_the_new_templates():
    for shift in range(4):
        templates = np.roll(SIGNAL, shift // 3), BACKGROUND + 10 * shift
        result = pf.fit(None, EDGES, Y, objective=of(s=templates[0], b=templates[1]))
        assert result.cost == approx(cost.Template(Y, EDGES, templates)(*result.x))
        assert result.engine == "compiled"


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"objective": of(s=0 * SIGNAL, b=BACKGROUND)}, "template 's' is empty"),
        ({"objective": of(s=np.arange(20) < 3), "ranges": (1, 2)}, "empty in all the bins"),
        ({"objective": of(s=((-1.0) ** np.arange(20), 1))}, "weights that sum to 0"),
        ({"objective": of(s=PEAK)}, "not counts"),
        ({"objective": of(s=(PEAK, -PEAK))}, "negative variance"),
        ({"objective": of(s=np.where(SIGNAL > 300, np.nan, SIGNAL))}, "NaN or infinite in rows"),
        ({"objective": of(s=SIGNAL[1:])}, r"shape \(19,\), but y has \(20,\)"),
        ({"objective": of(s=(SIGNAL, EDGES))}, r"shape \(21,\), but y has \(20,\)"),
        ({"objective": of(s="sig"), "columns": {"signal": SIGNAL}}, "names the column 'sig'"),
        ({"columns": {"spare": SIGNAL}}, "use the column 'spare'"),
        ({"objective": "template"}, "needs the option templates"),
        ({"objective": "template", "model": "s + b"}, r"Write fit\(None, edges"),
        ({"model": "mu*s*b"}, "must be linear in s and b"),
        ({"objective": "poisson"}, "not None"),
    ],
)
def test_bad_input_names_its_cause(inputs, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(**{"model": None, "x": EDGES, "y": Y, "objective": BOTH, **inputs})
