"""An outsider's operation: a routine that takes only plain numbers, with its derivative."""

import ctypes
import math
import signal
import sys
import types

import numpy as np
import pytest

import plugfit as pf
from plugfit_plugins.kit.operations import linear, with_jacobian
from tests.oracles import assert_agrees, assert_traced_rightly, noise, solved_by_scipy

X = np.linspace(0.1, 3, 30)
C_SINE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(math.sin)


def routine(x, rate):
    return np.array([C_SINE(one * rate) for one in x])


def slopes(x, rate):
    return np.diag(rate * np.cos(x * rate)), x * np.cos(x * rate)


def smear(curve, share):
    return np.array(
        [C_SINE(share) * float(a) + b for a, b in zip(curve, curve[::-1], strict=True)]
    )[::2]


@pytest.fixture
def library(monkeypatch):
    module = types.ModuleType("outside")
    module.routine, module.smear, module.sine = routine, smear, C_SINE
    monkeypatch.setitem(sys.modules, "outside", module)

    class Plugin:
        @pf.hookimpl
        def plugfit_operations(self):
            return {
                "outside.routine": with_jacobian(routine, slopes),
                "outside.smear": linear(smear),
                "outside.sine": np.sin,
                "never_imported.function": np.cos,
            }

    pf.register(plugin := Plugin())
    yield module
    pf.unregister(plugin)


def model(x, a, b):
    return a * routine(x + a / 9, b) + C_SINE(b)


def test_values_and_two_derivatives(library):
    assert_traced_rightly(model, X, [1.3, 0.7])
    assert_traced_rightly(lambda x, a, b: library.smear(np.exp(-b * x**a), 0.4), X, [1.3, 0.7])


def test_it_serves_fits_and_batches_until_it_is_withdrawn(library):
    ys = model(X, 1.3, 0.7) + 0.01 * noise((300, 30))
    expected = solved_by_scipy(lambda p: (ys[7] - model(X, *p)) / 0.01, [1.3, 0.7])
    for _ in range(3):
        assert_agrees(pf.fit(model, X, ys[7], 0.01, engine="compiled"), *expected)
    fits = pf.fit_many(model, X, ys, 0.01, engine="compiled", workers=2)
    assert fits.values["b"][7] == pytest.approx(expected[0][1])


def test_without_it_the_report_names_the_call_and_its_line():
    result = pf.fit(model, X, model(X, 1.3, 0.7) + 0.01 * noise(30), 0.01)
    line = routine.__code__.co_firstlineno + 1
    assert result.engine == "python"
    assert result.engine_cause.endswith(f"in test_outside_operations.py, line {line}")


def test_ctrl_c_inside_a_routine_stops_the_fit(library):
    calls = []

    def interrupted(x, rate):
        calls.append(rate)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)
        return routine(x, rate)

    library.interrupted = interrupted
    pf.operations.register("outside.interrupted")(with_jacobian(interrupted, slopes))
    try:
        with pytest.raises(KeyboardInterrupt):
            pf.fit(lambda x, b: library.interrupted(x, b), X, routine(X, 0.7), engine="compiled")
    finally:
        pf.operations.unregister("outside.interrupted")


def test_a_built_in_one_is_not_replaced_by_accident():
    with pytest.raises(pf.PluginError, match="already offered by plugfit"):
        pf.operations.register("scipy.signal.fftconvolve")(np.convolve)
