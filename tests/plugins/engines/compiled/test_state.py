"""A function that keeps what it computes is fitted rightly, and is left with no stand-ins."""

import collections
import functools
import gc
import logging
import logging.handlers
import sys
import types

import numpy as np
import pandas as pd
import pytest

import plugfit as pf
from plugfit_plugins.engines.compiled.tracing.standin import StandIn
from tests.oracles import assert_agrees, noise, solved_by_scipy

X = np.linspace(0, 3, 40)
YS = 2 * np.exp(-X / 1.3) + 0.05 * noise((3, 40))
START = {"a": 1.5, "tau": 1.0}
LAST = None


def best(y):
    return solved_by_scipy(lambda p: (y - p[0] * np.exp(-X / p[1])) / 0.05, [2, 1.3])


class Cached:
    last = None

    def curve(self, x, a, tau):
        if self.last is None or tau != self.last:
            self.last, self.shape = tau, np.exp(-x / tau)
        return a * self.shape


class Slotted:
    __slots__ = ("curve",)

    def __call__(self, x, a, tau):
        self.curve = a * np.exp(-x / tau)
        return self.curve


class ByClass:
    def __call__(self, x, a, tau):
        type(self).latest = tau
        return a * np.exp(-x / tau)


class HalfUpdated:
    """Tracing stops between its two assignments."""

    size = 0

    def __call__(self, x, a, tau):
        if self.size != len(x):
            self.size = len(x)
            self.grid = np.array(x + 0 * a, float)
        return a * np.exp(-self.grid / tau)


def keeps_a_global(x, a, tau):
    global LAST
    LAST = a * np.exp(-x / tau)
    return LAST


def keeping(keep):
    def model(x, a, tau):
        keep(a * np.exp(-x / tau))
        return a * np.exp(-x / tau)

    return model


def keeps_in_its_closure():
    last = None

    def keep(curve):
        nonlocal last
        last = curve

    return keeping(keep)


def keeps_on_itself():
    def model(x, a, tau):
        model.last = tau
        return a * np.exp(-x / tau)

    return model


def keeps_deep_in_an_object():
    app = types.SimpleNamespace(view=types.SimpleNamespace(history={"curves": []}))
    return keeping(lambda curve: app.view.history["curves"].append([{"curve": curve}]))


def keeps_in_a_module():
    module = types.ModuleType("notebook")
    return keeping(lambda curve: setattr(module, "latest", curve))


def caches_by_size():
    cache = {}

    def model(x, a, tau):
        if len(x) not in cache:
            cache[len(x)] = -x
        return a * np.exp(cache[len(x)] / tau)

    return model


def caches_a_helper():
    rate = functools.lru_cache(lambda tau: 1 / tau)
    return lambda x, a, tau: a * np.exp(-x * rate(tau))


def keeps_in_what_a_cache_holds():
    store = functools.lru_cache(lambda name: [])
    store("curves")
    return keeping(lambda curve: store("curves").append(curve))


class CachesItsGrid:
    def __init__(self):
        self.grid = functools.lru_cache(lambda size: -self.x)

    def __call__(self, x, a, tau):
        self.x = x
        return a * np.exp(self.grid(len(x)) / tau)


class SetsByName:
    def __call__(self, x, a, tau):
        for name, value in locals().items():
            setattr(self, f"last_{name}", [value])
        return a * np.exp(-x / tau)


def logs():
    logger = logging.Logger("fit")
    logger.addHandler(logging.handlers.BufferingHandler(10**6))
    return keeping(lambda curve: logger.info("%s", curve))


MAKERS = {
    "bound method": lambda: Cached().curve,
    "slots": Slotted,
    "cache of its own state": CachesItsGrid,
    "computed names": SetsByName,
    "class attribute": ByClass,
    "half an update": HalfUpdated,
    "global": lambda: keeps_a_global,
    "list": lambda: keeping([].append),
    "deque": lambda: keeping(collections.deque(maxlen=10**6).append),
    "default": lambda: keeping(lambda curve, kept=[]: kept.append(curve)),
    "partial": lambda: keeping(functools.partial(dict.__setitem__, {}, "curve")),
} | {
    maker.__name__: maker
    for maker in (
        *(keeps_in_its_closure, keeps_on_itself, keeps_deep_in_an_object, keeps_in_a_module),
        *(caches_by_size, caches_a_helper, keeps_in_what_a_cache_holds, logs),
    )
}


def stand_ins_in(model):
    """By the garbage collector's own account of what refers to what."""
    pending, seen = [model, LAST, vars(ByClass)], {id(vars(m)) for m in sys.modules.values() if m}
    for item in pending:
        if id(item) not in seen and not isinstance(item, type):
            seen.add(id(item))
            pending += gc.get_referents(item)
    return [item for item in pending if issubclass(type(item), StandIn)]


@pytest.mark.parametrize("name", MAKERS)
def test_every_route_is_right_and_leaves_nothing(name):
    model = MAKERS[name]()
    for _ in range(2):
        assert_agrees(result := pf.fit(model, X, YS[0], 0.05, start=START), *best(YS[0]))
        assert not stand_ins_in(model)
    plain = pf.fit("a*exp(-x/tau)", X, YS[0], 0.05, start=START)
    assert result.band(X).error == pytest.approx(plain.band(X).error, rel=1e-4)
    model = MAKERS[name]()
    fits = pf.fit_many(model, X, YS, 0.05, start=START)
    assert fits.x == pytest.approx(np.array([best(y)[0] for y in YS]), rel=1e-5)
    assert not stand_ins_in(model)


def test_a_cache_in_a_batch_of_several_chunks():
    ys, model = np.tile(YS, (120, 1)), Cached().curve
    fits = pf.fit_many(model, X, ys, 0.05, start=START)
    assert fits.x[-3:] == pytest.approx(np.array([best(y)[0] for y in YS]), rel=1e-5)
    assert not stand_ins_in(model)


def test_a_log_keeps_its_entries_and_the_model_still_compiles():
    log = ["first"]
    result = pf.fit(keeping(log.append), X, YS[0], 0.05, start=START)
    assert result.engine == "compiled" and log[0] == "first"
    assert log[-1] == pytest.approx(result.predict(X))


def test_a_long_log_is_restored_too():
    log = [(n,) for n in range(1000)]
    pf.fit(keeping(log.append), X, YS[0], 0.05, start=START)
    assert log[:1000] == [(n,) for n in range(1000)] and not stand_ins_in(log)


def test_ties_derived_quantities_and_bare_costs():
    seen = []

    def twice(a):
        seen.append(a)
        return 2 * a

    result = pf.fit("b/2*exp(-x/tau) + 0*a", X, YS[0], 0.05, start=START, tied={"b": twice})
    values, errors = best(YS[0])
    assert result.errors["b"] == pytest.approx(2 * errors[0], rel=1e-3)
    assert result.derive(twice).value == pytest.approx(2 * values[0])
    assert pf.minimize(lambda a: (twice(a) - 3) ** 2, start={"a": 1}).x == pytest.approx([1.5])
    assert seen and not stand_ins_in(seen)


@pytest.mark.filterwarnings("ignore:Setting an item of incompatible dtype")  # which is undone
def test_a_log_in_a_data_frame_keeps_only_numbers():
    log, x = pd.DataFrame({"a": [0.0]}), np.arange(20.0)

    def model(x, a):
        log.loc[len(log)] = [a]
        return a * x

    assert pf.fit(model, x, 2 * x + noise(20), 1).ok
    assert len(log) > 1 and log["a"].dtype == float
