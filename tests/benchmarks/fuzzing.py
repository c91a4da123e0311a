"""Mangled formulas, configs and saved files. Only plugfit's own errors may come out, promptly."""

import contextlib
import copy
import io
import itertools
import json
import math
import pickle
import tempfile
import time
import traceback
import warnings
import zipfile
from pathlib import Path
from random import Random

import numpy as np

import plugfit as pf
from plugfit_plugins.formulas.whitelist import FUNCTIONS

from .curves import CURVES, decay

_OWN = (pf.InputError, pf.PluginError)
_X, _Y, _SIGMA = CURVES["decay"].data(12)
_MODEL, _START = "amp*exp(-x/tau) + base", {"amp": 4, "tau": 3, "base": 1}
_ATOMS = "x x x a a b c e pi 0 1 2 .5 1e308 1e-320 2j x[0] a[1] lambda π 99**99".split()
_SIGNS = "+ - * * / ** ^ % < >= == & |".split()
_SCRAPS = [
    *"()[],.:=~@'\"\\\0\n²é\ud800{}_",
    "9" * 5000,
    "if",
    "not ",
    "np.",
    "//",
    "0x",
    "(" * 250,
]
_ODD = [
    *(None, True, False, 0, -1, 1, 2, 3, 0.5, -0.5, 1e308, 1e-320, 10**400, math.inf, math.nan),
    *("", " ", "x", "amp", "tau", "inf", "a*x", "1/0", "\0", "é\ud800", "gaussian", "no.such"),
    *([], [[]], [None], [0], [1, 2], [2, 1], ["a", "b"], [[1, 2], [3]], [[1, 2], [3, 4]], [{}]),
    *({}, {"name": None}, {"name": []}, {"amp": "tau"}, {"": 1}, {"a": {"b": {}}}),
]


def _expression(rng, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(_ATOMS)
    if rng.random() < 0.6:
        return f"({_expression(rng, depth - 1)}{rng.choice(_SIGNS)}{_expression(rng, depth - 1)})"
    name = rng.choice(list(FUNCTIONS))
    return f"{name}({', '.join(_expression(rng, depth - 1) for _ in range(FUNCTIONS[name][1]))})"


def formulas(rng, folder):
    text = _expression(rng, rng.randint(1, 4))
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(_SCRAPS + _SIGNS) + text[at + rng.randint(0, 2) :]
    options = {"engine": rng.choice(["auto", "python"]), "max_evaluations": 500}
    if rng.random() < 0.7:
        str(pf.fit(text, _X, _Y, rng.choice([None, 0.1]), **options))
    elif rng.random() < 0.5:
        str(pf.fit("a*exp(-x/b) + c + d", _X, _Y, tied={"d": text.replace("x", "b")}, **options))
    else:
        str(pf.fit("a*exp(-x/b) + c", _X, _Y, **options).derive(text.replace("x", "b")))


def _places(tree):
    """Every (container, key)."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list) and (isinstance(tree, dict) or len(tree) < 6):
            yield from _places(tree[key])


def _mutated(rng, tree):
    tree = copy.deepcopy(tree)
    for _ in range(rng.choice([1, 1, 2, 3])):
        places = list(_places(tree))
        (owner, key), (other, other_key) = rng.choices(places, k=2)
        if (chance := rng.random()) < 0.1:
            del owner[key]
        else:
            owner[key] = copy.deepcopy(other[other_key] if chance < 0.35 else rng.choice(_ODD))
    return tree


def configs(rng, folder):
    numbers = {"x": _X.tolist(), "y": _Y.tolist(), "sigma": 0.1}
    np.savetxt(folder / "a.csv", np.c_[_X, _Y, _SIGMA], "%g", ",", header="t,v,dv", comments="")
    table = {"file": "a.csv", "x": "t", "y": "v", "sigma": "dv"}
    extras = [
        {"bounds": {"tau": [0, "inf"]}, "fixed": {"base": 1}, "start": {"amp": 4}},
        {"tied": {"base": "amp/5"}, "start": {"amp": 4}, "seed": 1, "engine": "python"},
        {"priors": {"tau": {"name": "norm", "loc": 2, "scale": 1}}, "nan_policy": "omit"},
        {"optimizer": [{"name": "simplex", "size": 0.2}, "lm"]},
        {"optimizer": {"name": rng.choice(list(pf.optimizers))}},
        {"objective": {"name": rng.choice(list(pf.objectives))}},
        {"objective": {"name": "huber", "threshold": 2}},
        {"resample": {"name": rng.choice(["bootstrap", "simulate"]), "draws": 20, "seed": 1}},
        {"model": ["exponential", {"name": "polynomial", "degree": 1}], "start": {}},
        {"data": {"one": table, "two": numbers}, "shared": ["tau"]},
        {"data": {**numbers, "sigma_x": 0.01, "rho": 0.1}},
        {"data": {"x": numbers["x"], "support": [0, 10]}, "objective": "unbinned"},
        {"output": {"save": "a.fit", "csv": "b.csv"}},
    ]
    config = {"model": _MODEL, "data": rng.choice([numbers, table]), "start": _START}
    for extra in rng.choices(extras, k=2):
        config |= extra
    text = json.dumps(_mutated(rng, config | {"max_evaluations": 2000}))
    (folder / "a.json").write_text(text)
    str(pf.run(folder / "a.json"))


def _saved_files(folder):
    if not (folder / "0.fit").exists():
        data, options = (_X, _Y, _SIGMA), {"start": _START}
        result = pf.fit(_MODEL, *data, keep_path=True, **options)
        items = [
            result.with_samples(result.resample("jackknife")),
            result.resample("bootstrap", draws=30, seed=1),
            pf.fit(decay, *data, tied={"base": "amp/5"}),
            pf.fit("exponential + constant", *data),
            pf.fit_joint(_MODEL, dict.fromkeys("ab", pf.Data(*data)), shared=["tau"], **options),
            pf.fit_many(_MODEL, _X, [_Y, 2 * _Y], **options),
        ]
        for place, item in enumerate(items):
            item.save(folder / f"{place}.fit")
    return sorted(folder.glob("?.fit"))


def _use(item, folder):
    """What the docs promise of a loaded object."""
    uses = [lambda: repr(item), lambda: item.ok, lambda: item.save(folder / "again.fit")]
    uses += [lambda: pickle.dumps(item), lambda: dict(item.errors)]
    if isinstance(item, pf.Result):
        label = "a" if "a_amp" in item.values else None
        uses += [
            lambda: (item.aic, item.bic, item.correlation, item.interval("tau", 0.9)),
            lambda: (item.predict(dataset=label), item.smooth_band(dataset=label)),
            lambda: item.band([1.0, 2.0], dataset=label),
            lambda: item.derive("2*tau"),
            lambda: item.samples and item.samples.interval("tau"),
        ]
    elif isinstance(item, pf.Samples):
        uses += [lambda: item.interval("tau"), lambda: item.covariance]
    else:
        uses += [lambda: [own[item.ok] for own in item.values.values()], lambda: len(item)]
    for use in uses:
        with contextlib.suppress(*_OWN):
            use()


def damaged_files(rng, folder):
    content = bytearray(rng.choice(_saved_files(folder)).read_bytes())
    for _ in range(rng.choice([1, 2, 8])):
        at = rng.choice([rng.randrange(len(content)), -rng.randint(1, 600)])
        content[at : at + rng.choice([1, 1, 4])] = rng.randbytes(rng.choice([1, 1, 1, 0, 4]))
    (folder / "mangled.fit").write_bytes(content)
    _use(pf.load(folder / "mangled.fit"), folder)


def altered_documents(rng, folder):
    original = zipfile.ZipFile(io.BytesIO(rng.choice(_saved_files(folder)).read_bytes()))
    with zipfile.ZipFile(folder / "mangled.fit", "w") as altered:
        for name in original.namelist():
            content = original.read(name)
            if name == "document.json":
                content = json.dumps(_mutated(rng, json.loads(content)))
            altered.writestr(name, content)
    _use(pf.load(folder / "mangled.fit"), folder)


TARGETS = [formulas, configs, damaged_files, altered_documents]


def faults(target, seeds, slow=math.inf):
    """The seeds at which a foreign error came out, or a run was slow, by where it was."""
    found = {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", pf.FitWarning)
        for seed in seeds:
            begin = time.perf_counter()
            try:
                target(Random(seed), Path(folder))
            except _OWN:
                pass
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                last = [frame for frame in frames if "plugfit" in frame.filename] or frames
                place = f"{Path(last[-1].filename).name}:{last[-1].lineno} {type(error).__name__}"
                found.setdefault(place, []).append((seed, str(error)[:100]))
            if (seconds := time.perf_counter() - begin) > slow:
                found.setdefault("slow", []).append((seed, f"{seconds:.0f} s"))
    return found


def foreign_errors(seconds=120):
    print(f"\nMangled inputs, for {seconds} s each")
    for target in TARGETS:
        seeds, end = itertools.count(), time.perf_counter() + seconds
        found = faults(
            target,
            itertools.takewhile(lambda _, end=end: time.perf_counter() < end, seeds),
            slow=10,
        )
        print(f"{target.__name__:20}{next(seeds) - 1:8} runs  {found or 'no fault'}")


BENCHMARKS = [foreign_errors]
