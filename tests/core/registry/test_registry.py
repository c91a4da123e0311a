"""Plugins: the decorator, hooks, entry points, contracts, clashes and failures."""

import textwrap
import types

import attrs
import numpy as np
import pytest

import plugfit as pf
from plugfit import REGISTRIES
from tests.oracles import BEST, START, T, Y, assert_agrees, decay, run_python


@attrs.frozen
class Compass:
    step: float = 1.0

    def minimize(self, problem: pf.Problem, generator: np.random.Generator) -> np.ndarray:
        x, step = problem.start, self.step
        moves = np.vstack([np.diag(problem.scale), -np.diag(problem.scale)])
        while step > 1e-9:
            trials = x + step * moves
            costs = problem.costs(trials)
            x, step = (
                (trials[costs.argmin()], step) if costs.min() < problem.cost(x) else (x, step / 2)
            )
        return x


class OtherCompass(Compass):
    pass


@pytest.fixture
def register():
    """Register a plugin whose hooks give these answers, until the test ends."""
    plugins = []

    def add(**answers):
        plugins.append(plugin := types.ModuleType(f"package{len(plugins)}"))
        for kind, answer in answers.items():
            hook = answer if callable(answer) else (lambda given: lambda: given)(answer)
            setattr(plugin, f"plugfit_{kind}", pf.hookimpl(hook))
        pf.register(plugin)
        return plugin

    yield add
    for plugin in plugins:
        pf.unregister(plugin)
    for name in "compass", "lm":
        pf.optimizers.unregister(name)


def test_the_decorator_adds_an_optimizer_that_gets_everything_else_free(fit, register):
    assert pf.optimizers.register("compass")(Compass) is Compass is pf.optimizers["compass"]
    result = fit(decay, T, Y, 0.1, start=START, optimizer={"name": "compass", "step": 0.5})
    assert_agrees(result, *BEST)
    assert f"compass (from {__name__})" in " ".join(str(result).split())
    with pytest.warns(pf.FitWarning, match="upper bound"):
        assert fit(decay, T, Y, start=START, bounds={"amp": (0, 4)}, optimizer="compass").converged


def test_the_decorator_takes_a_name_only_when_told_to(register):
    built_in = pf.optimizers["lm"]
    with pytest.raises(pf.PluginError, match="replace=True"):
        pf.optimizers.register("lm")(Compass)
    pf.optimizers.register("lm", replace=True)(Compass)
    assert pf.optimizers["lm"] is Compass
    pf.optimizers.unregister("lm")
    assert pf.optimizers["lm"] is built_in


def test_a_definition_can_be_run_twice(register):
    for _ in range(2):
        latest = pf.optimizers.register("compass")(type("Again", (Compass,), {}))
    assert pf.optimizers["compass"] is latest


def test_a_replacement_is_used_by_auto_and_named_in_the_report(register):
    pf.fit(decay, T, Y, start=START)
    plugin = register(optimizers={"lm": pf.replaces(Compass)})
    result = pf.fit(decay, T, Y, 0.1, start=START)
    assert_agrees(result, *BEST)
    assert result.optimizers == ("auto", "lm (from package0)")
    pf.unregister(plugin)
    assert pf.fit(decay, T, Y, start=START).optimizers == ("auto", "lm")


def test_a_model_and_an_objective_that_know_only_the_protocols(fit, register):
    @attrs.frozen
    class Decay:
        sign: float = 1.0
        parameters = ("amp", "tau", "base")

        def __call__(self, x, **values):
            return self.sign * decay(x, **values)

    class Gauss:
        kind = "deviance"

        def __init__(self, model, data, width=1.0):
            self.model, self.data, self.width = model, data, width
            self.parameters = model.parameters

        def terms(self, values):
            return ((self.data.y - self.model(self.data.x, **values)) / self.width) ** 2

    register(models={"decay": Decay}, objectives={"gauss": Gauss})
    model, objective = {"name": "decay", "sign": -1}, {"name": "gauss", "width": 0.1}
    result = fit(model, T, -Y, objective=objective, start=START)
    assert_agrees(result, *BEST, within=0.03)  # the Hessian is not quite JᵀJ


def test_a_clash_fails_only_its_own_name(register):
    register(optimizers={"compass": Compass, "spare": Compass})
    register(optimizers={"compass": OtherCompass})
    with pytest.raises(pf.PluginError, match="package0 and package1"):
        pf.optimizers["compass"]
    assert pf.optimizers["spare"] is Compass and pf.fit(decay, T, Y, start=START).ok


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"optimizers": {"bad": type("Bad", (), {})}}, "no method minimize"),
        ({"optimizers": {"bad": type("Bad", (), {"minimize": lambda self, p: p})}}, "minimize"),
        ({"optimizers": {"bad": Compass()}}, "a class must be registered"),
        ({"optimizers": [Compass]}, "dict of name to class"),
        ({"optimizers": lambda: 1 / 0}, "ZeroDivisionError"),
        ({"optimizers": lambda extra: {}}, "extra"),
        ({"optimisers": {"bad": Compass}}, "Did you mean 'plugfit_optimizers'"),
        ({"objectives": {"bad": Compass}}, "no method terms"),
        ({"resamplers": {"bad": Compass}}, "no method resample"),
        ({"models": {"bad": Compass}}, "no method __call__"),
        ({}, "hookimpl"),
    ],
)
def test_a_broken_contract_is_refused_and_leaves_nothing_behind(register, answers, message):
    with pytest.raises(pf.PluginError, match=message):
        register(**answers)
    assert not any("bad" in registry for registry in REGISTRIES.values())


@pytest.mark.parametrize("answer", [None, [1.0], [np.nan] * 3, "text"])
def test_an_optimizer_that_returns_no_vector_is_named(answer):
    class Careless:
        def minimize(self, problem, rng):
            return answer

    with pytest.raises(pf.PluginError, match="Careless"):
        pf.fit(decay, T, Y, optimizer=Careless())


def test_a_missing_option_is_named(register):
    needy = attrs.make_class(
        "Needy", ["width"], bases=(object,), class_body={"minimize": Compass.minimize}
    )
    register(optimizers={"needy": needy})
    for spec in "needy", {"name": "needy"}:
        with pytest.raises(pf.InputError, match=r"'needy'.*width"):
            pf.fit(decay, T, Y, optimizer=spec)


def test_a_registry_is_a_mapping():
    assert {"auto", "lm", "linear", "gauss-newton"} <= set(pf.optimizers)
    assert "nothing" not in pf.optimizers and pf.optimizers.get("nothing") is None
    with pytest.raises(pf.PluginError, match="Did you mean 'gauss-newton'"):
        pf.optimizers["gauss_newton"]


@pytest.mark.parametrize("kind", REGISTRIES)
def test_every_built_in_keeps_its_contract(kind):
    for name, cls in REGISTRIES[kind].items():
        REGISTRIES[kind].check(cls, name)
        assert attrs.has(cls) and cls.__doc__, name


def test_installed_packages_are_found_and_broken_ones_harm_no_other(tmp_path):
    offer = """
        import plugfit as pf
        class Idle:
            def minimize(self, problem, rng): return problem.start
        @pf.hookimpl
        def plugfit_optimizers(): return {%s}
    """
    packages = {
        "crashes": "import missing_dependency",
        "exits": "raise SystemExit(3)",
        "good": offer % "'idle': Idle, 'shared': Idle, 'gauss-newton': pf.replaces(Idle)",
        "rival": offer % "'shared': Idle, 'unfit': int",
        "half": offer % "'half': Idle" + "    @pf.hookimpl\n        def plugfit_models(): 1 / 0",
    }
    for name, source in packages.items():
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[plugfit]\nplugin = {name}\n")
    script = """
        import sys
        import pytest
        sys.path.append(sys.argv[1])
        import plugfit as pf

        assert "good" not in sys.modules
        assert pf.fit("a*exp(-x/tau)", [1, 2, 3, 4], [4, 2, 1.1, 0.5]).ok
        names = "idle", "half", "gauss-newton"
        assert [pf.optimizers.package(name) for name in names] == ["good", "half", "good"]
        assert len(pf.load_errors()) == 3
        for name, message in [
            ("shared", "good and rival|rival and good"),
            ("unfit", "from rival.*breaks its contract"),
            ("unknown", "crashes.*missing_dependency"),
            ("unknown", "half.*ZeroDivisionError"),
        ]:
            with pytest.raises(pf.PluginError, match=message):
                pf.optimizers[name]
    """
    run_python(script, tmp_path)


def test_a_tool_can_be_replaced_like_any_plugin():
    result = pf.fit(decay, T, Y, start=START)
    pf.tools.register("report.text", replace=True)(lambda item: f"{len(item.names)} parameters")
    try:
        assert str(result) == "3 parameters"
    finally:
        pf.tools.unregister("report.text")
    assert str(result).startswith("Fit ok.")
