"""Whether `ok` means that intervals hold, over combinations of objectives, sizes and features.

Each cell simulates data from a known truth, fits them with default settings, and counts the trials
that are `ok` and yet miss with a 95% interval. A test by `compare` misses if it rejects the truth.
"""

import collections
import itertools
import warnings
from collections.abc import Callable
from typing import NamedTuple

import joblib
import numpy as np
from scipy import stats

import plugfit as pf

METHODS = ("interval", "profile", "band", "derive", "compare")
MOST_MISSED, MOST_FLAGGED = 0.08, 0.02
TRIALS = {1: 400, 3: 300, 30: 100}  # by the number of data sets
UNIX_TIME = 1.7e9
SPAN, HEIGHT, RATE, SLOPE = 4.0, 60.0, 0.4, -9.0


def decay(x, a, b):
    return a * np.exp(-b * x)


def line(x, a, b):
    return a + b * x


def gaussian(rng, x, curve, place):
    return {"x": x, "y": rng.normal(curve, 1.5), "sigma": 1.5}


def by_data_set(rng, x, curve, place):
    return {"x": x, "y": rng.normal(curve, 0.6 * 2.0 ** (place % 3))}


def correlated(rng, x, curve, place):
    covariance = 2 * 0.6 ** np.abs(np.subtract.outer(*[np.arange(len(x))] * 2))
    y = curve + np.linalg.cholesky(covariance) @ rng.standard_normal(len(x))
    return {"x": x, "y": y, "covariance": covariance}


def blurred(rng, x, curve, place):
    return {"x": rng.normal(x, 0.1), "y": rng.normal(curve, 1.5), "sigma": 1.5, "sigma_x": 0.1}


def counts(rng, x, curve, place):
    return {"x": x, "y": rng.poisson(curve)}


def with_outliers(rng, x, curve, place):
    return {"x": x, "y": rng.normal(curve, np.where(rng.random(len(x)) < 0.1, 8, 1)), "sigma": 1.0}


def growing(rng, x, curve, place):
    return {"x": x, "y": rng.normal(curve, curve**2 / 2000)}


def scattered(rng, x, curve, place):
    sigma = np.linspace(0.3, 1.0, len(x))
    return {"x": x, "y": rng.normal(curve, np.hypot(sigma, 1.5)), "sigma": sigma}


def following(formula, size):
    def noise(rng, x, curve, place):
        return {"x": x, "y": rng.normal(curve, size(curve)), "sigma": formula}

    return noise


def events(rng, x, curve, place):
    return {"x": x[0] + rng.exponential(1 / RATE, len(x)), "support": (x[0], None)}


def without_sigma(noise):
    return lambda *arguments: {k: v for k, v in noise(*arguments).items() if k != "sigma"}


class Kind(NamedTuple):
    objective: str
    noise: Callable
    shared: tuple = ()  # the objective's own parameters
    determined_from: float = 0  # points in all; with fewer, a flag is no false alarm
    is_likelihood: bool = True
    truths: dict = {}  # noqa: RUF012 - of a noise formula's parameters
    constraint: str = ""  # on {a} and {b} over their true values, with {error} about that of {b}

    @property
    def title(self):
        """Its row in the summary."""
        if self.constraint:
            return "equality" if "==" in self.constraint else "inequality"
        return self.objective


_OUTLIERS = ("outlier_fraction", "outlier_width")
KINDS = {
    "chi2, σ": Kind("chi2", gaussian),
    "chi2": Kind("chi2", without_sigma(gaussian)),
    "chi2, unequal sets": Kind("chi2", by_data_set),
    "chi2, covariance": Kind("chi2", correlated),
    "xy, σ": Kind("xy", blurred),
    "poisson": Kind("poisson", counts),
    "pearson": Kind("pearson", counts, determined_from=np.inf),  # which is biased
    "unbinned": Kind("unbinned", events),
    "scatter, σ": Kind("scatter", scattered, ("scatter",), 30),
    "scatter": Kind("scatter", without_sigma(gaussian), ("scatter",)),
    "mixture, σ": Kind("mixture", with_outliers, _OUTLIERS, 90),
    "mixture": Kind("mixture", without_sigma(with_outliers), (*_OUTLIERS, "scatter"), 400),
    **{
        f"{loss}{label}": Kind(loss, noise, is_likelihood=False)
        for loss in ("huber", "cauchy", "l1")
        for label, noise in {", σ": with_outliers, ", uneven": growing}.items()
    },
    **{
        f"noise, {label}": Kind("noise", following(formula, size), (*own,), least, truths=own)
        for label, formula, size, own, least in [
            ("proportional", "cv*model", lambda f: 0.05 * f, {"cv": 0.05}, 0),
            (
                "combined",
                "cv*model + floor",
                lambda f: 0.04 * f + 0.5,
                {"cv": 0.04, "floor": 0.5},
                15,
            ),
            ("power", "s*(model/30)**p", lambda f: 1.5 * (f / 30) ** 0.7, {"s": 1.5, "p": 0.7}, 15),
        ]
    },
    "equality, linear": Kind("chi2", without_sigma(gaussian), constraint="{a} + {b} == 2"),
    "equality, curved": Kind("poisson", counts, constraint="{a}^2 + {b}^2 == 2"),
    # These lie about one error from the truth, so they often bind, which is flagged.
    "inequality, linear": Kind("poisson", counts, (), np.inf, constraint="{b} - {a} < {error}"),
    "inequality, curved": Kind(
        "chi2", without_sigma(gaussian), (), np.inf, constraint="{a}*{b} > 1 - {error}"
    ),
}


class Cell(NamedTuple):
    kind: str
    points: int
    sets: int
    features: str = ""  # any of "mask", "offset" and "prior"

    def __str__(self):
        return f"{self.kind:19}{self.points:4} ×{self.sets:3}  {self.features:18}"

    @property
    def is_determined(self):
        return self.points * self.sets >= KINDS[self.kind].determined_from


def cells():
    """Every kind at every size. The features go round, so each pair meets each kind and size."""
    features = ["", "mask offset", "prior", "offset prior", "mask", "offset", "mask offset prior"]
    sizes = itertools.product((5, 30, 500), (1, 3, 30))
    for turn, (kind, (points, sets)) in enumerate(itertools.product(KINDS, sizes)):
        own = features[turn % len(features)]
        if not KINDS[kind].is_likelihood:
            own = own.replace("prior", "").strip()
        if not (kind == "chi2, covariance" and points * sets > 2000):  # which takes too long
            yield Cell(kind, points, sets, own)


class Trial:
    """Data sets that share b and have an a of their own."""

    def __init__(self, cell, rng):
        self.cell, self.kind = cell, KINDS[cell.kind]
        origin = UNIX_TIME if "offset" in cell.features else 0.0
        heights = HEIGHT * (1 + 0.1 * np.cos(np.arange(cell.sets)))
        if self.kind.objective == "unbinned":
            self.model, self.b, self.a = f"exp(-b*(x - {origin}))", RATE, None
        elif origin:
            self.model, self.b, self.a = line, SLOPE, heights - SLOPE * origin
        else:
            self.model, self.b, self.a = decay, RATE, heights
        self.origin, self.start = origin, {"b": 1.05 * self.b}
        self.data = {f"s{place}": self._data(rng, place) for place in range(cell.sets)}
        if self.a is not None:
            starts = heights * 0.95 - self.start["b"] * origin
            self.start |= {self._own("a", place): a for place, a in enumerate(starts)}
        self.priors = {}
        if "prior" in cell.features:  # a true one: as good as the data, and off by as much
            width = (
                abs(self.b) * (0.1 if self.a is not None else 1) / (cell.points * cell.sets) ** 0.5
            )
            self.priors = {"b": stats.norm(rng.normal(self.b, width), width)}

        self.constraints = self._constraints(heights[0]) if self.kind.constraint else None

    def _constraints(self, height):
        at_origin = f"({self._own('a')} + b*{self.origin})" if self.origin else self._own("a")
        error = (0.3 if self.kind.objective == "poisson" else 0.1) / self.cell.points**0.5
        return self.kind.constraint.format(
            a=f"({at_origin}/{height})", b=f"(b/{self.b})", error=error
        )

    def _own(self, name, place=0):
        return f"s{place}_{name}" if self.cell.sets > 1 else name

    def _curve(self, x, place=0):
        if self.a is None:
            return RATE * np.exp(-RATE * (x - self.origin))
        return self.model(x, self.a[place], self.b)

    def _data(self, rng, place):
        spare = max(self.cell.points // 5, 1) * ("mask" in self.cell.features)
        x = self.origin + np.linspace(0, SPAN, self.cell.points + spare)
        columns = self.kind.noise(rng, x, self._curve(x, place), place)
        if spare:
            columns["mask"] = np.isin(np.arange(len(x)), rng.choice(len(x), spare, replace=False))
            if "y" in columns:
                columns["y"] = np.where(columns["mask"], 1e4, columns["y"])
        return pf.Data(**columns)

    def fit(self, **options):
        options = {"objective": self.kind.objective, "start": self.start, **options}
        options["constraints"] = self.constraints
        if self.cell.sets == 1:
            return pf.fit(self.model, self.data["s0"], **options)
        return pf.fit_joint(self.model, self.data, shared=["b", *self.kind.shared], **options)

    def misses(self, result):
        """By method, whether each of its checks missed. One that is flagged has not."""

        def misses(interval, truth):
            return getattr(interval, "ok", True) and not interval.low <= truth <= interval.high

        x, dataset = self.origin + 0.9 * SPAN, "s0" if self.cell.sets > 1 else None
        band = result.band([x], 0.95, dataset=dataset)
        found = {
            ("interval", "b"): misses(result.interval("b", 0.95), self.b),
            ("profile", "b"): misses(result.profile("b", 0.95), self.b),
            ("band", ""): not band.low[0] <= self._curve(x) <= band.high[0],
        }
        if self.a is None:
            found["derive", ""] = misses(result.derive("log(2)/b", 0.95), np.log(2) / RATE)
        else:
            a = self._own("a")
            found["interval", "a"] = misses(result.interval(a, 0.95), self.a[0])
            found["derive", ""] = misses(result.derive(f"{a}/b", 0.95), self.a[0] / self.b)
        for name in {"scatter"} & set(self.kind.shared):
            truth = 1.5 if self.kind.objective == "scatter" else 1.0
            found["interval", name] = misses(result.interval(name, 0.95), truth)
        for name, truth in self.kind.truths.items():
            found["interval", name] = misses(result.interval(name, 0.95), truth)
        if self.kind.is_likelihood and not self.priors:
            start = {**self.start, **{name: result.values[name] for name in self.kind.shared}}
            if self.origin and self.a is not None:
                start |= {self._own("a", place): a for place, a in enumerate(self.a)}
            simple = self.fit(fixed={"b": self.b}, start=start)
            test = pf.compare(simple=simple, rich=result, draws=100).likelihood_ratio(
                "simple", "rich"
            )
            found["compare", ""] = simple.ok and test.p_value < 0.05
        return found


class Outcome(NamedTuple):
    trials: int
    flagged: int
    missed: dict  # by method, for the check of that method that missed most

    def faults(self, cell, chance=1e-3):
        """What is above its limit by more than sampling error: were it at the limit, a count so
        high would have under this chance."""
        limits = [(method, count, MOST_MISSED) for method, count in self.missed.items()]
        limits += [("flagged", self.flagged, MOST_FLAGGED)] * cell.is_determined
        return [n for n, count, p in limits if stats.binom.sf(count - 1, self.trials, p) < chance]


def run(cell, trials, seed=0, make=Trial):
    rng = np.random.default_rng([seed, cell.points, cell.sets, *map(ord, cell.kind)])
    flagged, counted = 0, collections.Counter()
    with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
        for _ in range(trials):
            trial = make(cell, rng)
            result = trial.fit(priors=trial.priors)
            flagged += not result.ok
            if result.ok:
                counted.update({key: int(missed) for key, missed in trial.misses(result).items()})
    methods = [method for method in METHODS if any(own == method for own, _ in counted)]
    missed = {m: max(count for (own, _), count in counted.items() if own == m) for m in methods}
    return Outcome(trials, flagged, missed)


def row(cell, outcome):
    shares = [outcome.flagged, *(outcome.missed.get(method) for method in METHODS)]
    cells = ("-" if count is None else f"{100 * count / outcome.trials:.1f}" for count in shares)
    faults = ", ".join(outcome.faults(cell))
    numbers = "".join(f"{text:>9}" for text in cells)
    return f"{cell}{outcome.trials:7}{numbers}  {faults and 'OVER: ' + faults}"


def calibration(seed=1):
    print("\nIn % of the trials: flagged; and ok but missed, by a 95% interval or a test at 5%")
    titles = "".join(f"{title:>9}" for title in ("flagged", *METHODS))
    print(f"{'':47} trials{titles}")
    tasks = (joblib.delayed(run)(cell, TRIALS[cell.sets], seed) for cell in cells())
    by_objective = collections.defaultdict(list)
    for cell, outcome in zip(
        cells(), joblib.Parallel(-1, return_as="generator")(tasks), strict=True
    ):
        print(row(cell, outcome), flush=True)
        by_objective[KINDS[cell.kind].title].append((cell, outcome))
    print(f"\nOver all the cells of each objective; flags where well determined\n{'':19}{titles}")
    for objective, found in by_objective.items():
        columns = [[(o.flagged, o.trials) for cell, o in found if cell.is_determined]]
        columns += [[(o.missed[m], o.trials) for _, o in found if m in o.missed] for m in METHODS]
        shares = (f"{100 * np.divide(*np.sum(own, axis=0)):.1f}" if own else "-" for own in columns)
        over = sum(bool(outcome.faults(cell)) for cell, outcome in found)
        print(
            f"{objective:19}{''.join(f'{text:>9}' for text in shares)}  {over} of {len(found)} over"
        )


BENCHMARKS = [calibration]
