"""How often the built-in models reach the true minimum with no start, and what a guess costs."""

import functools

import numpy as np

import plugfit as pf

from .harness import duration, race
from .model_cases import COUNTED, SHAPES, SUMS, counted_trial, trial


def _rates(title, models, attempt, trials):
    print(f"\n{title}, {trials} data sets each\n{'':44}{'reached':>9}{'and ok':>9}")
    for model in models:
        outcomes = [attempt(model, seed) for seed in range(trials)]
        reached = np.mean([is_best for _, is_best in outcomes])
        ok = np.mean([is_best and result.ok for result, is_best in outcomes])
        print(f"{model:44}{reached:>9.1%}{ok:>9.1%}", flush=True)


def alone():
    _rates("Models with no start", SHAPES, trial, 1000)


def sums():
    _rates("Sums with no start", SUMS, trial, 1000)


def counts():
    _rates("Histograms", COUNTED, functools.partial(counted_trial, is_binned=True), 200)
    _rates("Events", COUNTED, functools.partial(counted_trial, is_binned=False), 200)


def guesses():
    print(f"\nThe time of a guess for 100 points\n{'':34}{'one':>10}{'each of many':>14}")
    for text in [*SHAPES, "exponential + constant", "gaussian + constant", "gaussian + line"]:
        rng, model, x = np.random.default_rng(0), pf.as_model(text), np.linspace(0.05, 1, 100)
        x = np.array(np.meshgrid(x[::10], x[::10])) if text == "gaussian-2d" else x
        shapes = [SHAPES[name] for name in text.split(" + ")]
        y = sum(curve(x, *draw(rng, 100)) for curve, draw in shapes)
        ys = y + 0.03 * rng.normal(size=(2000, *y.shape))
        data = pf.Data(x, ys[0])
        runners = (
            functools.partial(model.guess, data),
            functools.partial(model.guess_many, data, ys),
        )
        (one, many), _ = race(*runners, seconds=0.1)
        print(f"{text:34}{duration(one):>10}{duration(many / len(ys)):>14}")


BENCHMARKS = [alone, sums, counts, guesses]
