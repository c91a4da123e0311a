"""The keys that steer the fit and the resampling, turned into keywords."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

import plugfit as pf
from plugfit.inputs import Options, check_run_options, check_seed, check_workers
from plugfit.results import check_draws

from ..constraints.parsing import comparisons
from ..formulas.parser import parse
from .keys import at, check_options, fault, numeric, section, whole_number

FIT_KEYS = tuple(Options.__annotations__)
_MULTIVARIATE = {"multivariate_normal": ("mean", "cov"), "multivariate_t": ("loc", "shape", "df")}
_RESAMPLE_CHECKS: dict[str, Callable[[Any], None]] = {
    "draws": check_draws,
    "seed": check_seed,
    "workers": check_workers,
}


def fit_options(config: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `fit` that the config gives, each checked."""
    return {
        key: _CONVERTERS.get(key, _run_option)(key, config[key])
        for key in FIT_KEYS
        if key in config
    }


def _numbers_by_name(key: str, given: Any) -> Any:
    if key == "start" and isinstance(given, list):
        return numeric(key, given)
    found = {}
    for name, value in _filled(key, given).items():
        is_by_label = key in ("start", "fixed") and isinstance(value, Mapping)
        found[name] = (_numbers_by_name if is_by_label else numeric)(f"{key}.{name}", value)
    return found


def _filled(key: str, given: Any) -> dict[str, Any]:
    entries = section(key, given)
    for name in given.keys() - entries.keys():
        raise fault(f"{key}.{name}", "It has no value. Give one, or remove the key.")
    return entries


def _ties(key: str, given: Any) -> dict[str, Any]:
    ties = _filled(key, given)
    for name, tie in ties.items():
        with at(f"{key}.{name}"):
            if not callable(tie):
                if not isinstance(tie, str):
                    raise pf.InputError('Give a formula such as "2*tau". For a number, use fixed.')
                parse(tie)
    return ties


def _constraints(key: str, given: Any) -> Any:
    with at(key):
        list(comparisons(given))
    return given


def _priors(key: str, given: Any) -> dict[str, Any]:
    return {name: _prior(f"{key}.{name}", prior) for name, prior in _filled(key, given).items()}


def _prior(key: str, given: Any) -> Any:
    from scipy import stats

    if hasattr(given, "logpdf"):
        return given
    if not isinstance(given, Mapping) or not isinstance(name := given.get("name"), str):
        raise fault(key, 'Give a distribution, as in {name = "norm", loc = 2, scale = 0.1}.')
    if name in _MULTIVARIATE:
        arguments = section(key, given, ("name", *_MULTIVARIATE[name]))
        for missing in set(_MULTIVARIATE[name]) - arguments.keys():
            raise fault(f"{key}.{missing}", f"It is missing, and {name} needs it.")
        return _frozen(key, getattr(stats, name), arguments)
    families = {n: f for n, f in vars(stats).items() if isinstance(f, stats.rv_continuous)}
    if name not in families:
        raise fault(f"{key}.name", f"scipy.stats has no such density. {pf.suggest(name, families)}")
    shapes = (families[name].shapes or "").replace(",", " ").split()
    arguments = section(key, given, ("name", *shapes, "loc", "scale"))
    for shape in set(shapes) - arguments.keys():
        raise fault(f"{key}.{shape}", f"It is missing, and {name} needs it.")
    return _frozen(key, families[name], arguments)


def _frozen(key: str, family: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """The distribution with these arguments, each a number or a list."""
    numbers = {n: numeric(f"{key}.{n}", v) for n, v in arguments.items() if n != "name"}
    try:
        arrays = {n: np.array(v, float) for n, v in numbers.items()}
        return family(**{n: own if own.ndim else float(own) for n, own in arrays.items()})
    except (TypeError, ValueError, OverflowError) as error:
        raise fault(key, f"scipy.stats refuses these arguments: {error}") from None


def _penalty(key: str, given: Any) -> Any:
    with at(key):
        for term in given if isinstance(given, list) else [given]:
            if not callable(term):
                if not isinstance(term, str):
                    raise pf.InputError('Give a formula such as "(a - b)**2", or a list of them.')
                parse(term)
    return given


def _optimizer(key: str, given: Any) -> Any:
    if isinstance(given, list | tuple) and given:
        return [_optimizer(f"{key}[{place}]", stage) for place, stage in enumerate(given)]
    check_options(key, pf.optimizers, given)
    with at(key):
        return pf.optimizers.create(given)


def _run_option(key: str, given: Any) -> Any:
    if key == "keep_path" and not isinstance(given, bool):
        raise fault(key, f"Give true or false, not {given!r:.100}.")
    with at(key):
        if key in ("max_evaluations", "seed", "workers"):
            given = whole_number(given)
        check_run_options(cast(Options, {key: given}))
    return given


_CONVERTERS = {
    "tied": _ties,
    "constraints": _constraints,
    "priors": _priors,
    "penalty": _penalty,
    "optimizer": _optimizer,
} | dict.fromkeys(("start", "bounds", "fixed"), _numbers_by_name)


def resample_options(
    given: Any, fit: Mapping[str, Any]
) -> tuple[pf.Resampler[pf.Result, pf.Samples], dict[str, Any]]:
    """The resampler, and the keywords of `Result.resample`: by default, those of the fit."""
    keywords = {key: fit[key] for key in _RESAMPLE_CHECKS if key in fit}
    if isinstance(given, Mapping):
        given = section("resample", given)
        for key, check in _RESAMPLE_CHECKS.items():
            if key in given:
                with at(f"resample.{key}"):
                    keywords[key] = whole_number(given.pop(key))
                    check(keywords[key])
    check_options("resample", pf.resamplers, given, also=tuple(_RESAMPLE_CHECKS))
    with at("resample"):
        resampler = pf.resamplers.create(given)
        if hasattr(resampler, "check_draws"):
            resampler.check_draws(keywords.get("draws"))
    return resampler, keywords
