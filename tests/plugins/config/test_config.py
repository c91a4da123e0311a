import copy
import json
import sys
import warnings
from pathlib import Path

import attrs
import numpy as np
import pytest
from scipy.optimize import curve_fit

import plugfit as pf

EXAMPLES = Path(__file__).parents[3] / "examples"
T, V, DV = np.loadtxt(EXAMPLES / "decay.csv", delimiter=",", skiprows=2).T
FORMULA = "amp*exp(-x/tau) + base"
CODE = "import numpy as np\ndef f(t, amp, tau=2, base=0): return amp*np.exp(-t/tau) + base\n"
DATA = {"file": "run.csv", "x": "t", "y": "v", "sigma": "dv"}
CONFIG = {"model": FORMULA, "data": DATA, "start": {"amp": 4, "tau": 1}}
LINE = {"x": [0, 1, 2, 3], "y": [1, 3.5, 4.5, 7]}  # slope 1.9 and intercept 1.15, by hand


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "run.csv").write_bytes((EXAMPLES / "decay.csv").read_bytes())
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_is_the_decay(result):
    values, covariance = curve_fit(
        lambda t, amp, tau, base: amp * np.exp(-t / tau) + base, T, V, [4, 1, 0], DV, True
    )
    assert list(result.values.values()) == pytest.approx(values, rel=1e-4)
    assert list(result.errors.values()) == pytest.approx(covariance.diagonal() ** 0.5, rel=1e-3)


TEXTS = {
    "toml": f"""
model = "{FORMULA}"
optimizer = [{{name = "simplex", size = 0.2}}, "lm"]
data = {{file = "../run.csv", x = "t", y = "v", sigma = "dv"}}
bounds = {{tau = [1e-3, inf]}}
""",
    "yaml": f"""
model: {FORMULA}
optimizer: {{name: lm, tolerance: 1e-6}}
data: {{file: ../run.csv, x: t, y: v, sigma: dv}}
bounds: {{tau: [1e-3, .inf], amp: [0, inf], base: [null, 5]}}
max_evaluations: 1e4
""",
    "JSON": json.dumps(
        CONFIG | {"data": DATA | {"file": "../run.csv"}, "bounds": {"tau": [0, None]}}
    ),
}


@pytest.mark.parametrize("suffix", TEXTS)
def test_each_format_with_paths_relative_to_the_config(folder, suffix):
    (folder / "configs").mkdir()
    (path := folder / "configs" / f"fit.{suffix}").write_text(TEXTS[suffix], "utf-8-sig")
    assert_is_the_decay(pf.run(path))


def test_the_example_resamples():
    result = pf.run(EXAMPLES / "decay.toml")
    assert_is_the_decay(result)
    assert len(result.samples.draws["tau"]) == 1000
    assert result.samples.errors["tau"] == pytest.approx(result.errors["tau"], rel=0.35)
    assert result.samples.errors == pf.run(EXAMPLES / "decay.toml").samples.errors


@pytest.mark.parametrize(
    "changes",
    [
        {"data": {"x": T.tolist(), "y": V, "sigma": DV}},
        {"data": DATA | {"x": 1, "y": "2", "sigma": 3}},
        {"data": "run.csv", "x": "T (S)", "y": "V", "sigma": "dv"},
        {"model": "amp*exp(-t/tau) + base"},
        {"model": "amp*exp(-s/tau) + base", "data": DATA | {"x": {"s": "t"}}},
        {"model": "amp*exp(-t/tau) + base", "data": DATA | {"x": ["t"]}},
        {"model": "shapes.py:f"},
        {"model": "shapes:f"},
        {"model": ["amp*exp(-t/tau)", "base + 0*t"]},
    ],
)
def test_ways_to_say_the_same_fit(folder, changes):
    (folder / "shapes.py").write_text(CODE)
    path = list(sys.path)
    assert_is_the_decay(pf.run(CONFIG | changes))
    assert sys.path == path


@pytest.mark.parametrize("model", ["exponential + constant", ["exponential", {"name": "constant"}]])
def test_a_sum_of_registered_models(model):
    assert pf.run({"model": model, "data": DATA}).chi2 == pytest.approx(pf.run(CONFIG).chi2)


def test_beside_x_the_columns_name_is_a_parameter():
    assert list(pf.run({"model": "a*exp(-x/t) + b", "data": DATA}).values) == ["a", "t", "b"]


def test_a_number_with_a_point_is_an_error_for_every_row(folder):
    (folder / "two.csv").write_text("0,1\n1,3.5\n2,4.5\n3,7")
    result = pf.run({"model": "a*x + b", "data": {"file": "two.csv", "sigma": 2.0}})
    assert result.values == pytest.approx({"a": 1.9, "b": 1.15})
    assert result.errors["a"] == pytest.approx(2 / 5**0.5)


def test_fixed_tied_priors_and_changes():
    config = {"model": "a*x + b + c", "data": LINE | {"sigma": 1}, "fixed": {"b": 0.5}}
    config |= {"tied": {"c": "b"}, "priors": {"a": {"name": "norm", "loc": 1, "scale": 0.5}}}
    assert pf.run(config).values["a"] == pytest.approx((27.5 + 4) / (14 + 4))
    assert pf.run(config, fixed={"b": 0}).values["a"] == pytest.approx((33.5 + 4) / (14 + 4))


@pytest.mark.parametrize(
    "data",
    [
        {"file": ["a.csv", "b.csv"]},
        ["a.csv", {"file": "b.csv"}],
        {"a": LINE, "b": "b.csv"},
    ],
)
def test_several_data_sets_are_fitted_jointly(folder, data):
    (folder / "a.csv").write_text("0,1\n1,3.5\n2,4.5\n3,7")
    (folder / "b.csv").write_text("0,11\n1,13.5\n2,14.5\n3,17")
    config = {"model": "m*x + c", "data": data, "shared": ["m"], "sigma": 0.5}
    result = pf.run(config, resample="simulate", output={"plot": "a.svg", "save": "a.json"})
    assert pf.load(folder / "a.json").values == result.values
    assert result.values == pytest.approx({"m": 1.9, "a_c": 1.15, "b_c": 11.15})


@pytest.fixture
def calls():
    seen = []

    @pf.optimizers.register("spy")
    @attrs.frozen
    class Spy:
        step: float = 1.0

        def minimize(self, problem, rng):
            seen.append(self.step)
            return problem.start

    yield seen
    pf.optimizers.unregister("spy")


def test_a_third_partys_optimizer_is_named_like_any_other(calls):
    assert_is_the_decay(pf.run(CONFIG, optimizer=[{"name": "spy", "step": 3}, "lm"]))
    assert calls == [3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"optimiser": "lm"}, r"^optimiser: .*'optimizer'"),
        ({"optimizer": ["spy", "simplx"]}, r"^optimizer\[1\]: .*'simplex'"),
        ({"optimizer": ["lm", {"name": "spy", "stpe": 1}]}, r"^optimizer\[1\].stpe: .*'step'"),
        ({"optimizer": {"name": "lm", "tolerance": -1}}, r"^optimizer: .*positive"),
        ({"objective": "chi"}, r"^objective: .*'chi2'"),
        ({"objective": {"name": "huber", "treshold": 2}}, r"^objective.treshold: .*'threshold'"),
        ({"resample": "botstrap"}, r"^resample: .*'bootstrap'"),
        ({"resample": {"name": "bootstrap", "draw": 9}}, r"^resample.draw: .*'draws'"),
        ({"resample": {"name": "bootstrap", "draws": 1e12}}, r"^resample.draws: .*limit"),
        ({"model": "gausian + line"}, r"^model: .*'gaussian'"),
        ({"model": "a*x*9**9**9**9"}, r"^model: .*infinite"),
        ({"model": "__import__('os').getcwd()"}, r"^model: "),
        ({"model": "shapes.py:g"}, r"^model: .*no file"),
        ({"model": "numpy:epx"}, r"^model: .*'exp'"),
        ({"data": DATA | {"sigam": "dv"}}, r"^data.sigam: .*'sigma'"),
        ({"data": DATA | {"decimal": ";"}}, r"^data.decimal: "),
        ({"data": DATA | {"y": "vv"}}, r"^data.y: .*'v \(V\)'"),
        ({"data": DATA | {"sigma": 1}}, r"^data.sigma: .*1\.0"),
        ({"data": DATA | {"file": "rnu.csv"}}, r"^data.file: .*'run.csv'"),
        ({"data": "run.csv"}, r"^data.x: Name the columns"),
        ({"data": {"x": "t", "y": "v"}}, r"^data.x: .*no file"),
        ({"data": {"a": DATA, "b": DATA | {"x": "q"}}}, r"^data.b.x: "),
        ({"data": [DATA, DATA]}, r"^data\[1\]: .*label"),
        ({"shared": ["tau"]}, r"^shared: .*only one"),
        ({"resample": {"name": "mcmc", "ess": 500, "draws": 900}}, r"^resample: .*either draws"),
        ({"start": {"tua": 1}}, r"^start.tua: .*'tau'"),
        ({"start": {"tau": "2,5"}}, r"^start.tau: Give a number"),
        ({"fixed": {"tau": True}}, r"^fixed.tau: Give a number"),
        ({"fixed": {"tau": None}}, r"^fixed.tau: It has no value"),
        ({"bounds": {"tau": [3, 2]}}, r"^bounds.tau: "),
        ({"priors": {"tau": {"name": "nrom"}}}, r"^priors.tau.name: .*'norm'"),
        ({"output": {"plots": "a.png"}}, r"^output.plots: .*'plot'"),
        ({"output": {"plot": "a.pgn"}}, r"^output.plot: .*picture format"),
        ({"output": {"save": "out/a.json"}}, r"^output.save: .*no folder"),
        ({"output": {"csv": "./run.csv"}}, r"^output.csv: .*overwrite"),
        ({"output": {"csv": "a", "html": "a"}}, r"^output.html: Another output"),
    ],
)
def test_a_fault_is_found_before_any_work_and_named_by_its_path(calls, changes, message):
    with pytest.raises(pf.InputError, match=message):
        pf.run(CONFIG | {"optimizer": "spy"} | changes)
    assert not calls


def test_code_is_not_run_for_a_faulty_config(folder):
    (folder / "shapes.py").write_text("raise RuntimeError('it ran')")
    with pytest.raises(pf.InputError, match=r"^seed"):
        pf.run(CONFIG, model="shapes.py:f", seed=-1)
    with pytest.raises(pf.InputError, match=r"^model: .*RuntimeError: it ran"):
        pf.run(CONFIG, model="shapes.py:f")


@pytest.mark.parametrize("target", ["fit.json", "shapes.py", "link.csv"])
def test_no_output_overwrites_an_input(folder, target):
    (folder / "shapes.py").write_text(CODE)
    (folder / "link.csv").hardlink_to(folder / "run.csv")
    (folder / "fit.json").write_text(json.dumps(CONFIG | {"model": "shapes.py:f"}))
    with pytest.raises(pf.InputError, match="overwrite"):
        pf.run("fit.json", output={"save": target})


def test_outputs(folder):
    names = {"plot": "a.svg", "save": "a.json", "html": "a.html", "csv": "a.csv"}
    result = pf.run(CONFIG, output=names | {"ylabel": "Signal"}, resample="jackknife")
    assert pf.load(folder / "a.json").values == result.values
    assert all("tau" in (folder / name).read_text() for name in ("a.html", "a.csv"))
    assert all(label in (folder / "a.svg").read_text() for label in ("t (s)", "Signal"))


ALIASES = "a0: &a0 [1, 1]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25)
)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.toml", "model = a*x", "line 1"),
        ("a.json", '{"model": 1, "model": 2}', "twice"),
        ("a.yaml", "model: 1\nmodel: 2", "duplicate"),
        ("a.yaml", "model: !!python/name:len", "cannot be read"),
        ("a.yaml", "", "must hold keys"),
        ("a.yaml", "model: &a [*a]", "nested deeper"),
        ("a.yaml", ALIASES, "entries"),
        ("a.json", "[" * 10**5, "nested deeper"),
        ("a.tml", "", "'.toml'"),
        ("a.toml", "# µ", "UTF-8"),
    ],
    ids=range(10),
)
def test_a_config_that_cannot_be_loaded(folder, name, text, message):
    (folder / name).write_text(text, "cp1252")
    with pytest.raises(pf.InputError, match=message):
        pf.run(name)


def places(node):
    for key in range(len(node)) if isinstance(node, list) else list(node):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.thorough
def test_any_config_gives_a_result_or_one_of_plugfits_errors():
    rng = np.random.default_rng(0)
    odd = [None, True, 0, -1, 3, 2.5, np.nan, np.inf, 10**400, "", "x", "lm", "sum", "a:b", "\0"]
    odd += [[], {}, [[]], [1, "a"], [None], [1, 2], {"name": 1}, {1: 2}, {"name": "polynomial"}]
    whole = CONFIG | {
        "objective": {"name": "chi2"},
        "optimizer": [{"name": "lm", "steps": 20}],
        "bounds": {"tau": [0, 9]},
        "priors": {"tau": {"name": "gamma", "a": 2}},
        "resample": {"name": "jackknife", "seed": 1},
        "output": {"csv": "out.csv"},
        "max_evaluations": 100,
        **dict.fromkeys(["seed", "fixed", "tied", "shared", "engine", "keep_path", "callback"]),
    }
    optional = dict.fromkeys(["reader", "header", "missing", "encoding", "delimiter", "comment"])
    inline = LINE | dict.fromkeys(
        ["sigma", "sigma_x", "rho", "covariance", "support", "nan_policy"]
    )
    for _ in range(400):
        data = [DATA | optional, inline, {"a": inline, "b": DATA}][rng.integers(3)]
        config = copy.deepcopy(whole | {"data": data})
        found = list(places(config))
        node, key = found[rng.integers(len(found))]
        node[key] = copy.deepcopy(odd[rng.integers(len(odd))])
        try:
            with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
                assert isinstance(pf.run(config), pf.Result)
        except (pf.InputError, pf.PluginError) as error:
            assert " raised " not in str(error) or key == "model", (key, node[key])
        except Exception as error:
            error.add_note(f"{key} = {node[key]!r:.50}")
            raise
