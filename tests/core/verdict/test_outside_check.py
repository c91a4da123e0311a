"""A verdict check from outside is heard wherever a built-in one is."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import plugfit as pf
from plugfit.verdict import NOT_PARABOLIC, Finding

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")

T = np.linspace(0, 10, 40)
NOISE = np.random.default_rng(0).normal(0, 0.05, (6, len(T)))
START = {"amp": 4.0, "tau": 2.5}
TOO_SLOW = "tau is longer than 3, which this instrument cannot measure. Record for longer."


def decay(t, amp, tau):
    return amp * np.exp(-t / tau)


def measured(tau, run=0):
    return decay(T, 5, tau) + NOISE[run]


def fit_of(tau, **options):
    return pf.fit(decay, T, measured(tau), 0.05, start=START, **options)


class SlowDecay:
    def check(self, cost, verdicts, sets):
        yield Finding(TOO_SLOW, verdicts.points[:, cost.parameters.place("tau")] > 3)


@pytest.fixture
def register():
    """`pf.checks.register`, undone after the test."""
    names = []

    def decorator(name):
        names.append(name)
        return pf.checks.register(name)

    yield decorator
    for name in names:
        pf.checks.unregister(name)


@pytest.fixture
def slow_decay(register):
    register("slow-decay")(SlowDecay)


@pytest.mark.usefixtures("slow_decay")
@pytest.mark.parametrize("engine", ["auto", "python"])
def test_a_single_fit_gets_its_sentence(engine):
    with pytest.warns(pf.FitWarning, match="this instrument cannot measure"):
        slow = fit_of(4, engine=engine)
    assert slow.flags == (TOO_SLOW,) and slow.converged and not slow.ok
    assert TOO_SLOW in str(slow)
    assert fit_of(2, engine=engine).ok


@pytest.mark.parametrize("sigma", [0.05, None])
def test_a_repeated_fit_is_checked_from_its_registration_on(register, sigma):
    def repeat(tau, run):
        return pf.fit(decay, T, measured(tau, run), sigma, start=START).flags

    assert [repeat(4, run) for run in range(3)] == [()] * 3
    register("slow-decay")(SlowDecay)
    assert [repeat(4, run) for run in (3, 4)] == [(TOO_SLOW,)] * 2
    # Sound fits let the set-up be kept again, and the check must be kept with it.
    assert [repeat(2, run) for run in range(3)] == [()] * 3
    assert repeat(4, 3) == (TOO_SLOW,)
    pf.checks.unregister("slow-decay")
    assert repeat(4, 4) == ()


@pytest.mark.usefixtures("slow_decay")
@pytest.mark.parametrize(("tau", "flags"), [(2, ()), (4, (TOO_SLOW,))])
def test_a_joint_fit_gets_its_sentence(tau, flags):
    datasets = {f"run{run}": pf.Data(T, measured(tau, run), 0.05) for run in range(2)}
    assert pf.fit_joint(decay, datasets, shared=["tau"], start=START).flags == flags


@pytest.mark.usefixtures("slow_decay")
@pytest.mark.parametrize("engine", ["auto", "python"])
def test_a_batch_flags_the_fits_that_it_names(engine, tmp_path):
    taus = np.array([2, 4, 1, 5, 2.5, 3.5])
    ys = [measured(tau, run) for run, tau in enumerate(taus)]
    fits = pf.fit_many(decay, T, ys, 0.05, start=START, engine=engine)
    assert_array_equal(fits.ok, taus < 3)
    assert fits.converged.all()
    assert [one.flags for one in fits] == [(TOO_SLOW,) if tau > 3 else () for tau in taus]
    fits.save(tmp_path / "fits.plugfit")
    assert_array_equal(pf.load(tmp_path / "fits.plugfit").ok, taus < 3)


@pytest.mark.usefixtures("slow_decay")
def test_its_flag_is_loaded_without_the_check(tmp_path):
    fit_of(4).save(tmp_path / "fit.plugfit")
    pf.checks.unregister("slow-decay")
    loaded = pf.load(tmp_path / "fit.plugfit")
    assert loaded.flags == (TOO_SLOW,) and not loaded.ok


def test_it_is_spared_the_fits_that_it_does_not_apply_to(register):
    @register("slow-decay")
    class OnlyForTau(SlowDecay):
        def applies(self, kind):
            return "tau" in kind.names  # otherwise its check would raise

    assert fit_of(4).flags == (TOO_SLOW,)
    assert pf.fit(decay, T, measured(4), 0.05, fixed={"tau": 4}).ok


ROUTES = {
    "single": lambda: fit_of(2),
    "joint": lambda: pf.fit_joint(decay, dict.fromkeys("ab", pf.Data(T, measured(2), 0.05))),
    "batch": lambda: pf.fit_many(decay, T, [measured(2)] * 3, 0.05, start=START),
    "one by one": lambda: pf.fit_many(decay, T, [measured(2)] * 3, 0.05, engine="python"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_check_that_raises_is_named(register, route):
    @register("broken")
    class Broken:
        def check(self, cost, verdicts, sets):
            raise ZeroDivisionError("no gain")

    with pytest.raises(pf.PluginError, match=r"check 'broken.* raised ZeroDivisionError: no gain"):
        ROUTES[route]()


def test_the_order_of_checks_does_not_matter(register):
    class Rough:
        """Each of the two would be silent if it could see what the other has found."""

        def check(self, cost, verdicts, sets):
            yield Finding(NOT_PARABOLIC, np.array([not verdicts.objections]))

    class OnlyIfSound:
        def check(self, cost, verdicts, sets):
            yield Finding("Nothing else is in doubt.", verdicts.doubts == 0)

    found = set()
    for order in itertools.permutations([Rough, OnlyIfSound, SlowDecay]):
        names = ["a-first", "m-second", "z-third"]  # in this order by name too
        for name, check in zip(names, order, strict=True):
            register(name)(check)
        found.add(frozenset(fit_of(4).flags))
        for name in names:
            pf.checks.unregister(name)
    (flags,) = found
    assert len(flags) == 3 and {TOO_SLOW, "Nothing else is in doubt."} < flags


@pytest.mark.parametrize(
    "members",
    [
        {"applies": lambda self, kind: 1 / 0, "check": lambda self, cost, verdicts, sets: []},
        {"check": lambda self, cost, verdicts, sets: [Finding(1 << 20, np.array([0]))]},
        {"check": lambda self, cost, verdicts, sets: ["a bare sentence"]},
        {"check": lambda self, cost, verdicts, sets: [Finding("No such fit.", np.array([5]))]},
    ],
)
def test_a_malformed_check_is_named(members):
    pf.checks.register("malformed")(type("Malformed", (), members))
    try:
        with pytest.raises(pf.PluginError, match="The check 'malformed"):
            pf.fit("a*x", [1.0, 2, 3], [2.1, 3.9, 6.1], 0.1)
    finally:
        pf.checks.unregister("malformed")
