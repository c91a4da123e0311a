"""Seeded random fits for the audit, each with a reference that does not use plugfit's fitting."""

import contextlib
import copy
import zlib
from typing import NamedTuple

import numpy as np
from scipy import stats

import plugfit as pf

from ..solved_models import accurately
from ..zoo import ZOO, Specimen
from . import audit_reference as reference
from .audit_models import AWKWARD, DENSITIES, GRAINS
from .curves import CURVES

_SMOOTH = {
    name: Specimen(curve.function, np.linspace(*curve.span, 60), curve.truth, True)
    for name, curve in CURVES.items()
}
_BUILT_IN = (
    *("gaussian + line", "lorentzian + constant", "voigt", "exponential + constant", "polynomial"),
    *("sine + constant", "damped-sine", "logistic", "smooth-step + constant", "power-law"),
)
# The built-in models' parameters: a usual value, and the powers of the units of x and y.
_DIMENSIONS = {
    **dict.fromkeys(("height", "amplitude", "offset", "intercept", "c0"), (1.0, 0, 1)),
    **dict.fromkeys(("sigma", "gamma"), (0.08, 1, 0)),
    **dict.fromkeys(("slope", "c1"), (0.5, -1, 1)),
    "center": (0.5, 1, 0),
    "tau": (0.4, 1, 0),
    "c2": (1.0, -2, 1),
    "rate": (12.0, -1, 0),
    "frequency": (2.5, -1, 0),
    "phase": (0.7, 0, 0),
    "exponent": (1.4, 0, 0),
}


class Trial(NamedTuple):
    traits: dict  # in words, how it was drawn
    fit: object  # gives the pf.Result
    reference: object
    truth: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class InUnits:
    """A function whose x, y and parameters each have a unit and an origin of their own."""

    def __init__(self, function, names, rng=None):
        self.function, self.parameters = function, tuple(names)
        units, origins = np.ones(len(names) + 2), np.zeros(len(names) + 2)
        if rng is not None:
            units = 10 ** (rng.uniform(-20, 20, len(units)) * (rng.random() < 0.8))
            origins = 10 ** rng.uniform(0, 6, len(units)) * (rng.random(len(units)) < 0.15)
        self.x_unit, self.y_unit, self.units = units[0], units[1], units[2:]
        self.x_origin, self.y_origin, self.origins = origins[0], origins[1], origins[2:]

    def __call__(self, x, /, **values):
        places = zip(self.parameters, self.units, self.origins, strict=True)
        own = {name: values[name] / unit - origin for name, unit, origin in places}
        x = x if isinstance(x, tuple) else x / self.x_unit - self.x_origin
        y = self.function(x, **own)
        return ((np.array(y) if isinstance(y, list) else y) + self.y_origin) * self.y_unit

    def placed(self, specimen, x, rng):
        """x, true values near the specimen's, and their sizes, all in these units."""
        usual = np.array([*specimen.truth.values()], float)
        is_place = (np.abs(usual) > 3 * np.ptp(x)) & (np.min(x) < usual) & (usual < np.max(x))
        sizes = np.where(is_place, 0.1 * np.ptp(x), np.abs(usual))
        self.origins = self.origins * sizes
        truth = (usual + sizes * rng.uniform(-0.1, 0.1, len(usual)) + self.origins) * self.units
        if isinstance(x, np.ndarray):
            self.x_origin *= np.abs(x[x != 0]).min()
            x = (x + self.x_origin) * self.x_unit
        return x, truth, sizes * self.units


class Recast:
    """A model behind another function of its x and values."""

    def __init__(self, function, parameters):
        self.function, self.parameters = function, tuple(parameters)

    def __call__(self, x, /, **values):
        return self.function(x, **values)


def _pick(rng, choices):
    """From a list, or from a dict of weights."""
    weights = np.array([*choices.values()] if isinstance(choices, dict) else [1] * len(choices))
    return list(choices)[rng.choice(len(weights), p=weights / weights.sum())]


def _spread(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _setting(rng, traits, truth, sizes, starts=None):
    """A start and bounds."""
    k = len(truth)
    traits["start"] = _pick(rng, starts or {"near": 5, "poor": 3, "wild": 1})
    factors = {"poor": 3.0, "wild": 100.0}.get(traits["start"], 1.1) ** rng.uniform(-1, 1, k)
    start = truth + np.copysign(sizes, truth) * (factors - 1)
    traits["bounds"] = _pick(rng, {"none": 5, "wide": 2, "box": 1, "near": 1, "binding": 1})
    reach = {"wide": _spread(rng, 1e3, 1e15), "box": 0.9}.get(traits["bounds"], np.inf)
    return start, truth - reach * sizes, truth + reach * sizes


def _trial(rng, traits, fit, judge, names, truth, setting):
    """Draw one bound in near the minimum if that is wanted, and join the pieces."""
    start, lower, upper = setting
    if traits["bounds"] in ("near", "binding"):
        j, side = rng.integers(len(truth)), rng.random()
        with contextlib.suppress(ValueError):  # the true values may be outside the model's domain
            best = judge.minimum(truth, lower, upper)
            gap = _spread(rng, 1e-3, 3) * (1 if traits["bounds"] == "near" else -1) * best.errors[j]
            if abs(gap) < judge.sizes[j]:
                (lower if side < 0.5 else upper)[j] = best.point[j] + (-gap if side < 0.5 else gap)
    traits["engine"] = _pick(rng, {"auto": 3, "python": 0.5 if traits["objective"] == "xy" else 2})
    options = {
        "engine": traits["engine"],
        "bounds": dict(zip(names, zip(lower, upper, strict=True), strict=True)),
    }
    if traits["start"] != "guessed":
        options["start"] = dict(zip(names, np.clip(start, lower, upper), strict=True))
    return Trial(traits, lambda: fit(**options), judge, np.clip(truth, lower, upper), lower, upper)


def _built_in(rng, traits, count):
    name = traits["model"] = _pick(rng, _BUILT_IN)
    x_unit, y_unit = 10 ** rng.uniform(-20, 20, 2) ** [name != "power-law", 1]
    x = np.linspace(0.05, 1, max(count, 20)) * x_unit
    model = pf.as_model(name, x)
    usual, of_x, of_y = np.array([_DIMENSIONS[n.rpartition("_")[2]] for n in model.parameters]).T
    truth = usual * x_unit**of_x * y_unit**of_y * rng.uniform(0.7, 1.3, len(usual))
    return model, x, truth, np.abs(truth)


def _drawn_model(rng, traits, families):
    """A model, x, true values and their sizes."""
    traits["family"] = family = _pick(rng, families)
    count = int(_pick(rng, {_spread(rng, 8, 20): 3, _spread(rng, 20, 300): 6, 3000: 0.5}))
    if family == "built in":
        return _built_in(rng, traits, count)
    specimens = {"ordinary": _SMOOTH, "zoo": ZOO, "awkward": AWKWARD}[family]
    traits["model"] = _pick(rng, list(specimens))
    function, x, truth, is_closed = specimen = specimens[traits["model"]]
    if isinstance(x, np.ndarray) and is_closed:
        x = np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(x)), x)
    model = InUnits(function, truth, rng)
    model.y_origin *= np.abs(function(x, **truth)).max()
    return model, *model.placed(specimen, x, rng)


def _real_curve(model):
    """For the reference: complex values are laid out as two real ones."""

    def curve(x, point):
        y = np.ravel(model(x, **dict(zip(model.parameters, point, strict=True))))
        return y.view(float) if curve.is_complex and y.dtype.kind == "c" else y

    curve.is_complex = False
    return curve


def _without_solver_error(model):
    """For the data and the reference: the least noise is below `odeint`'s default error."""
    if not isinstance(model, InUnits) or model.function is not ZOO["progress_curve"].function:
        return model
    twin = copy.copy(model)
    twin.function = accurately(model.function)
    return twin


def _jagged(model, grain):
    """Relative noise that depends on the values alone, as an adaptive solver's does."""

    def function(x, **values):
        rng = np.random.default_rng(zlib.crc32(np.array([*values.values()], float).tobytes()))
        y = model(x, **values)
        return y * (1 + grain * rng.uniform(-1, 1, y.shape))

    return Recast(function, model.parameters)


def _in_single_precision(model):
    def function(x, **values):
        mantissas, exponents = np.frexp(model(x, **values))
        return np.ldexp(mantissas.astype(np.float32).astype(float), exponents)

    return Recast(function, model.parameters)


def _as_array(model, x, y, sigma, start, bounds, **options):
    names = model.parameters
    packed = Recast(lambda x, p: model(x, **{n: p[j] for j, n in enumerate(names)}), ["p"])
    start, bounds = np.array([*start.values()]), tuple(np.array([*bounds.values()]).T)
    return pf.fit(packed, x, y, sigma, start={"p": start}, bounds={"p": bounds}, **options)


def _with_tie(model, x, y, sigma, **options):
    first, *others = model.parameters

    def function(x, twin, **values):
        return model(x, **{**values, first: 0.5 * values[first] + 0.25 * twin})

    tied = Recast(function, [first, *others, "twin"])
    return pf.fit(tied, x, y, sigma, tied={"twin": f"2*{first}"}, **options)


def _in_two_halves(model, x, y, sigma, **options):
    data = {f"half{i}": pf.Data(x[i::2], y[i::2], sigma[i::2]) for i in range(2)}
    return pf.fit_joint(model, data, shared=list(model.parameters), **options)


def _in_a_batch(model, x, y, sigma, **options):
    neighbour = y if "sigma_x" in options else np.roll(y, 1)  # a misfit takes "xy" seconds
    return pf.fit_many(model, x, np.array([neighbour, y]), sigma, **options)[1]


_WAYS = {"array": _as_array, "tied": _with_tie, "joint": _in_two_halves, "batch": _in_a_batch}


def least_squares(rng):
    traits = {"objective": "chi2"}
    families = {"ordinary": 3, "zoo": 4, "awkward": 4, "built in": 1}
    model, x, truth, sizes = _drawn_model(rng, traits, families)
    ways = {"fit": 10, "batch": 3, "array": 1, "tied": 1, "prior": 1}
    if traits["family"] == "ordinary":
        ways |= {"joint": 3, "float32": 3, "noisy": 3}
    way = traits["way"] = _pick(rng, ways)
    exact = _without_solver_error(model)
    y, curve = exact(x, **dict(zip(model.parameters, truth, strict=True))), _real_curve(exact)
    curve.is_complex = y.dtype.kind == "c"

    traits["noise"] = _pick(rng, {_spread(rng, 1e-9, 1e-3): 6, _spread(rng, 1e-3, 0.5): 13, 0: 1})
    height = np.abs(y - getattr(model, "y_origin", 0) * getattr(model, "y_unit", 0)).max()
    traits["sigma"] = way in ("joint", "prior") or rng.random() < 0.5
    grain = {"float32": 6e-8, "noisy": _spread(rng, 1e-12, 1e-6)}.get(way, reference.EPSILON)
    grain = max(grain, GRAINS.get(traits["model"], 0))
    sigma = traits["noise"] * height or 1e-3 * height * traits["sigma"]
    sigma = sigma * (rng.uniform(0.5, 2, y.shape) if traits["sigma"] else np.ones(y.shape))
    noise = rng.normal(size=(2, *y.shape)) * sigma * (traits["noise"] > 0)
    y = y + (noise[0] + 1j * noise[1] if curve.is_complex else noise[0])
    sigma = sigma if traits["sigma"] else None
    flat_y, flat_sigma = y.ravel().view(float), None
    if traits["sigma"]:
        flat_sigma = np.repeat(sigma, 1 + curve.is_complex)

    fitted, more = model, {}
    if way in ("float32", "noisy"):
        fitted = _jagged(model, grain) if way == "noisy" else _in_single_precision(model)
    if way == "prior":  # to the reference it is one more point
        width, plain = sizes[-1] * _spread(rng, 1e-3, 1), curve
        centre = truth[-1] + width * rng.normal()
        more = {"priors": {model.parameters[-1]: stats.norm(centre, width)}}
        like = flat_sigma[0]
        flat_y, flat_sigma = np.append(flat_y, centre / width * like), np.append(flat_sigma, like)

        def curve(x, point):
            return np.append(plain(x, point), point[-1] / width * like)

    def fit(**options):
        return _WAYS.get(way, pf.fit)(fitted, x, y, sigma, **options, **more)

    judge = reference.Squares(curve, x, flat_y, flat_sigma, truth, sizes, grain)
    is_guessed = traits["family"] == "built in" and way in ("fit", "batch")
    setting = _setting(rng, traits, truth, sizes, ["guessed", "poor"] * is_guessed)
    return _trial(rng, traits, fit, judge, model.parameters, truth, setting)


def other_objective(rng):
    objective = _pick(rng, ["poisson", "xy", "huber"])
    traits = {"objective": objective, "way": _pick(rng, {"fit": 3, "batch": 1})}
    families = {"ordinary": 1, "awkward": objective != "xy"}
    model, x, truth, sizes = _drawn_model(rng, traits, families)
    curve, more, model.y_origin = _real_curve(model), {}, 0.0
    noise = traits["noise"] = _spread(rng, 1e-6, 0.3)
    if objective == "poisson":
        model.y_unit = 1.0
        model.y_origin = -1.2 * np.nanmin(curve(x, truth), initial=0)
        model.y_unit = 0.3 / noise**2 / np.nanmax(curve(x, truth), initial=1e-9)
    y = np.nan_to_num(curve(x, truth))
    sigma = noise * np.abs(y).max() * rng.uniform(0.5, 2, len(x))
    grain = GRAINS.get(traits["model"], reference.EPSILON)
    if objective == "poisson":
        y, sigma = rng.poisson(np.fmax(y, 0)).astype(float), None
        judge = reference.Counts(curve, x, y, 1.0, truth, sizes, grain)
    elif objective == "xy":
        more["sigma_x"] = np.ptp(x) * min(noise * _spread(rng, 0.01, 1), 0.002)
        x, y = rng.normal(x, more["sigma_x"]), rng.normal(y, sigma)
        judge = reference.Orthogonal(curve, x, y, sigma, truth, sizes, sigma_x=more["sigma_x"])
    else:
        y = rng.normal(y, sigma * np.where(rng.random(len(x)) < 0.1, 20, 1))
        judge = reference.Huber(curve, x, y, sigma, truth, sizes, grain)

    def fit(**options):
        way = _WAYS.get(traits["way"], pf.fit)
        plain = {"name": "xy", "plain": True}  # as the reference is orthogonal distance regression
        chosen = plain if objective == "xy" else objective
        return way(model, x, y, sigma, objective=chosen, **options, **more)

    setting = _setting(rng, traits, truth, sizes)
    return _trial(rng, traits, fit, judge, model.parameters, truth, setting)


def likelihood(rng):
    traits = {"objective": _pick(rng, ["unbinned", "nll"]), "model": _pick(rng, list(DENSITIES))}
    log, draw, usual, support = DENSITIES[traits["model"]]
    events = draw(rng, int(_spread(rng, 5, 3000)), **usual)
    logs = InUnits(log, usual, rng)
    logs.y_unit = 1.0
    x, truth, sizes = logs.placed(Specimen(log, events, usual, True), np.array([1.0, 2.0]), rng)
    x, support = ((np.array(own) + logs.x_origin) * logs.x_unit for own in (events, support))
    is_summed = rng.random() < 0.5

    def nll(**values):
        return -np.sum(logs(x, **values)) if is_summed else -logs(x, **values)

    def fit(**options):
        if traits["objective"] == "nll":
            return pf.minimize(nll, kind="nll", **options)
        density = Recast(lambda x, **values: np.exp(logs(x, **values) - logs.y_origin), usual)
        return pf.fit(density, x, objective="unbinned", support=tuple(support), **options)

    curve = _real_curve(logs)
    judge = reference.Likelihood(
        lambda point: -np.sum(curve(x, point) - logs.y_origin), truth, sizes
    )
    setting = _setting(rng, traits, truth, sizes)
    return _trial(rng, traits, fit, judge, usual, truth, setting)


def trial(seed):
    rng = np.random.default_rng([8, seed])
    return _pick(rng, {least_squares: 15, other_objective: 3, likelihood: 2})(rng)
