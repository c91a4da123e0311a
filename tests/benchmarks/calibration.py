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

from .event_kinds import EVENTS, RATE

METHODS = ("interval", "profile", "band", "derive", "compare")
MOST_MISSED, MOST_FLAGGED = 0.08, 0.02
TRIALS = {1: 400, 3: 300, 30: 100}  # by the number of data sets
UNIX_TIME = 1.7e9
SPAN, HEIGHT, SLOPE = 4.0, 60.0, -9.0


def decay(x, a, b):
    return a * np.exp(-b * x)


def line(x, a, b):
    return a + b * x


def decaying_chance(x, a, b):
    return decay(x, a, b) / 100


def linear_chance(x, a, b):
    return line(x, a, b) / 100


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


def weighted(draw_weights):
    """Sums of weights that have a mean of 1."""

    def noise(rng, x, curve, place):
        bins = np.repeat(np.arange(len(curve)), rng.poisson(curve))
        weights = draw_weights(rng, len(bins))
        y, variances = (np.bincount(bins, own, len(curve)) for own in (weights, weights**2))
        return {"x": x, "y": y, "variances": variances}

    return noise


uneven_weights = weighted(lambda rng, count: rng.exponential(1, count))
negative_weights = weighted(lambda rng, count: rng.choice([-1, 1], count, p=[0.15, 0.85]) / 0.7)


def successes(rng, x, curve, place):
    trials = rng.integers(5, 60, len(x))
    return {"x": x, "y": rng.binomial(trials, curve), "trials": trials}


def with_limits(rng, x, curve, place):
    """About a fifth of the points fall below the threshold."""
    y, threshold = rng.normal(curve, 1.5), np.quantile(curve, 0.2)
    return {"x": x, "y": np.maximum(y, threshold), "sigma": 1.5, "censored": -1 * (y < threshold)}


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
    options: dict = {}  # noqa: RUF012 - of the objective
    trial: str = "Trial"  # the class that makes its data

    @property
    def title(self):
        """Its row in the summary."""
        if self.constraint:
            return "equality" if "==" in self.constraint else "inequality"
        return (
            "weighted bins" if self.noise in (uneven_weights, negative_weights) else self.objective
        )


_OUTLIERS = ("outlier_fraction", "outlier_width")
KINDS = {
    "chi2, σ": Kind("chi2", gaussian),
    "chi2": Kind("chi2", without_sigma(gaussian)),
    "chi2, unequal sets": Kind("chi2", by_data_set),
    "chi2, covariance": Kind("chi2", correlated),
    "xy, σ": Kind("xy", blurred),
    "poisson": Kind("poisson", counts),
    "pearson": Kind("pearson", counts, determined_from=np.inf),  # which is biased
    "unbinned": Kind("unbinned", EVENTS[""], trial="EventTrial"),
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
    "poisson, CDF": Kind("poisson", counts, options={"cdf": True}, trial="CdfTrial"),
    "poisson, shape": Kind("poisson", counts, options={"extended": False}, trial="ShapeTrial"),
    "poisson, 2 axes": Kind("poisson", counts, trial="PlaneTrial"),
    "weights, uneven": Kind("poisson", uneven_weights, options={"cdf": True}, trial="CdfTrial"),
    "weights, negative": Kind("poisson", negative_weights, options={"cdf": True}, trial="CdfTrial"),
    "template": Kind("template", counts, trial="TemplateTrial"),
    "template, weighted": Kind("template", uneven_weights, trial="TemplateTrial"),
    **{
        f"unbinned, {label}": Kind("unbinned", EVENTS[label], trial="EventTrial")
        for label in ("sidebands", "2-D", "column", "sigma_x")
    },
    # A data set that is worth under 20 events is flagged, as 30 such weights often are.
    "unbinned, weights": Kind("unbinned", EVENTS["weights"], (), 1000, False, trial="EventTrial"),
    "binomial": Kind("binomial", successes),
    "censored, σ": Kind("censored", with_limits),
    "censored": Kind(
        "censored", without_sigma(with_limits), ("scatter",), 15, truths={"scatter": 1.5}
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
        self.origin = origin
        self.model, self.b, self.a = self._truth(heights)
        self.start = {"b": 1.05 * self.b}
        if self.kind.objective == "binomial":  # whose curves are in per cent
            self.model = linear_chance if origin else decaying_chance
        self.data = {f"s{place}": self._data(rng, place) for place in range(cell.sets)}
        if self.a is not None:
            starts = self.a - 0.05 * heights - 0.05 * self.b * origin
            self.start |= {self._own("a", place): a for place, a in enumerate(starts)}
        self.priors = {}
        if "prior" in cell.features:  # a true one: as good as the data, and off by as much
            width = (
                abs(self.b) * (0.1 if self.a is not None else 1) / (cell.points * cell.sets) ** 0.5
            )
            self.priors = {"b": stats.norm(rng.normal(self.b, width), width)}

        self.constraints = self._constraints(heights[0]) if self.kind.constraint else None

    def _truth(self, heights):
        """The model, b, and each data set's a; or None if the model has none."""
        return (
            (line, SLOPE, heights - SLOPE * self.origin) if self.origin else (decay, RATE, heights)
        )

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

    def _columns(self, rng, points, place):
        x = self.origin + np.linspace(0, SPAN, points)
        return self.kind.noise(rng, x, self._curve(x, place), place)

    def _data(self, rng, place):
        spare = max(self.cell.points // 5, 1) * ("mask" in self.cell.features)
        points = self.cell.points + spare
        columns = self._columns(rng, points, place)
        if spare:
            columns["mask"] = np.isin(np.arange(points), rng.choice(points, spare, replace=False))
            if "y" in columns:
                columns["y"] = np.where(columns["mask"], 1e4, columns["y"].T).T
        return pf.Data(**columns)

    @property
    def objective(self):
        return {"name": self.kind.objective, **self.kind.options}

    def _band(self, result, dataset):
        """The ends of the 95% band at one place, and the truth there."""
        x = self.origin + 0.9 * SPAN
        band = result.band([x], 0.95, dataset=dataset)
        return band.low[0], band.high[0], self._curve(x)

    def fit(self, **options):
        options = {"objective": self.objective, "start": self.start, **options}
        options["constraints"] = self.constraints
        if self.cell.sets == 1:
            return pf.fit(self.model, self.data["s0"], **options)
        return pf.fit_joint(self.model, self.data, shared=["b", *self.kind.shared], **options)

    def misses(self, result):
        """By method, whether each of its checks missed. One that is flagged has not."""

        def misses(interval, truth):
            return getattr(interval, "ok", True) and not interval.low <= truth <= interval.high

        low, high, truth = self._band(result, "s0" if self.cell.sets > 1 else None)
        found = {
            ("interval", "b"): misses(result.interval("b", 0.95), self.b),
            ("profile", "b"): misses(result.profile("b", 0.95), self.b),
            ("band", ""): not low <= truth <= high,
        }
        if self.a is None:
            found["derive", ""] = misses(result.derive("log(2)/b", 0.95), np.log(2) / RATE)
        else:
            a = self._own("a")
            found["interval", "a"] = misses(result.interval(a, 0.95), self.a[0])
            found["derive", ""] = misses(result.derive(f"{a}/b", 0.95), self.a[0] / self.b)
        for name in {"scatter"} & set(self.kind.shared) - set(self.kind.truths):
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


class CdfTrial(Trial):
    """The curve is a density, of some 150 events in all, so 500 bins are mostly empty."""

    def _truth(self, heights):
        (_, b, a), origin = super()._truth(heights), self.origin
        if origin:
            return (lambda x, a, b: (x - origin) * (a + b * (x + origin) / 2)), b, a
        return (lambda x, a, b: a / b * (1 - np.exp(-b * x))), b, a

    def _columns(self, rng, points, place):
        edges = self.origin + np.linspace(0, SPAN, points + 1)
        return self.kind.noise(rng, edges, np.diff(self._curve(edges, place)), place)


class ShapeTrial(Trial):
    """A decay that is scaled to the counts."""

    def _truth(self, heights):
        return f"exp(-b*(x - {self.origin}))", RATE, None

    def _curve(self, x, place=0):
        return 200 / self.cell.points * super()._curve(x) / RATE

    def _band(self, result, dataset):
        (low, high, truth), data = super()._band(result, dataset), self.data["s0"]
        return low, high, truth * data.y.sum() / self._curve(data.x).sum()


class PlaneTrial(Trial):
    """The curve times a rising density along a second axis, which has two bins."""

    def _truth(self, heights):
        self.along_x, b, a = along_x, _, _ = super()._truth(heights)
        return (lambda x, a, b: along_x(x[0], a, b) * 2 * x[1]), b, a

    def _curve(self, x, place=0):
        return self.along_x(x, self.a[place], self.b)

    def _columns(self, rng, points, place):
        edges = self.origin + np.linspace(0, SPAN, points + 1)
        ends, middles = self._curve(edges, place), self._curve((edges[1:] + edges[:-1]) / 2, place)
        means = (ends[1:] + 4 * middles + ends[:-1]) / 6 * np.diff(edges)  # Simpson's rule
        return counts(rng, (edges, np.array([0, 0.5, 1])), np.outer(means, [0.25, 0.75]), place)

    def _band(self, result, dataset):
        x = self.origin + 0.9 * SPAN
        band = result.band((np.array([x]), np.array([0.5])), 0.95, dataset=dataset)
        return band.low[0], band.high[0], self._curve(x)


class TemplateTrial(Trial):
    """Yields a and b of a falling and a rising template, each simulated with 4,000 events."""

    EVENTS = 4000

    def _truth(self, heights):
        return None, 300.0, 10 * heights

    def __init__(self, cell, rng):
        super().__init__(cell._replace(features=cell.features.replace("offset", "")), rng)

    @staticmethod
    def _shapes(points):
        centres = (np.arange(points) + 0.5) / points
        return [own / own.sum() for own in (np.exp(-3 * centres), 0.05 + centres**2)]

    def _columns(self, rng, points, place):
        edges, (falling, rising) = np.arange(points + 1), self._shapes(points)
        columns = {}
        for name, shape in ("falling", falling), ("rising", rising):
            simulated = self.kind.noise(rng, edges, self.EVENTS * shape, place)
            columns[name] = simulated["y"]
            columns[f"{name}2"] = simulated.get("variances", simulated["y"])
        means = self.a[place] * falling + self.b * rising
        return self.kind.noise(rng, edges, means, place) | {"columns": columns}

    @property
    def objective(self):
        templates = {"a": ("falling", "falling2"), "b": ("rising", "rising2")}
        return {"name": "template", "templates": templates}

    def _band(self, result, dataset):
        band = result.band(None, 0.95, dataset=dataset)
        (falling, rising), place = self._shapes(len(band.low)), len(band.low) // 4
        return band.low[place], band.high[place], (self.a[0] * falling + self.b * rising)[place]


class EventTrial(Trial):
    """Its kind's noise is one of `EVENTS`."""

    def _data(self, rng, place):
        """Among few events a random mask can look like a cut in x, so give only those it keeps."""
        data = super()._data(rng, place)
        return data if self.cell.points > 100 else data.cut(np.arange(len(data)))

    def _truth(self, heights):
        return self.kind.noise.model(self.origin), RATE, None

    def _band(self, result, dataset):
        events, age = self.kind.noise, 0.9 * SPAN
        band = result.band(events.place(self.origin + age), 0.95, dataset=dataset)
        return band.low[0], band.high[0], events.density(age)


def trial_of(cell, rng):
    return globals()[KINDS[cell.kind].trial](cell, rng)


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


def run(cell, trials, seed=0, make=trial_of):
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
