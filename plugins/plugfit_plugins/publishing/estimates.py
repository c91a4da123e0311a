"""Every parameter and derived quantity with its interval, for one fit or a batch."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import ByName, elements, name_and_index
from plugfit.results import Propagated, check_level

from ..export import index_of, statistics_of_fits
from ..intervals import from_logarithm, on_own_scale

SYMMETRIC, PROFILE, SAMPLES = _KINDS = ("symmetric", "profile", "samples")


class Row(NamedTuple):
    """One number of a result. `interval` says which kind `low` and `high` are."""

    name: str
    value: float
    error: float
    low: float
    high: float
    role: str
    interval: str


def rows_of(result: pf.Result, level: float, intervals: str | pf.Samples) -> list[Row]:
    """With profiles, what cannot be profiled keeps its symmetric interval."""
    level = check_level(level)
    if not (isinstance(intervals, pf.Samples) or intervals in _KINDS):
        raise pf.InputError(f"intervals is {intervals!r:.100}. {pf.suggest(intervals, _KINDS)}")
    rows = list(_symmetric_rows(result, level))
    if intervals == SYMMETRIC:
        return rows
    if intervals == PROFILE:
        return [_profiled(result, row, level) for row in rows]
    samples = intervals if isinstance(intervals, pf.Samples) else result.samples
    if samples is None:
        raise pf.InputError(
            "This result holds no samples. Pass them, as in intervals=result.resample()."
        )
    if samples.result is not None and not np.array_equal(samples.result.x, result.x):
        raise pf.InputError("These samples were drawn from another fit.")
    return _sampled(rows, samples, level)


def _symmetric_rows(result: pf.Result, level: float) -> Iterator[Row]:
    values, errors, roles = result.values, result.errors, result.roles
    dofs = dict(zip(result.names, result.interval_dofs.tolist(), strict=True))
    for name in dict.fromkeys([*values, *result.derived]):
        is_propagated = name not in values or roles.get(name) == "tied"
        if is_propagated:
            estimate = result.interval(name, level)
        else:
            value, error = np.asarray(values[name]), np.asarray(errors[name])
            own = [dofs.get(element, np.inf) for element in elements(name, value.shape)]
            symmetric = Propagated(value, error, np.reshape(own, value.shape)).estimate(level)
            estimate = on_own_scale(result, name, symmetric)
        for element, numbers in _by_element(name, estimate).items():
            role = (
                roles.get(element) or roles.get(name) or ("free" if name in values else "derived")
            )
            yield Row(element, *numbers, role, SYMMETRIC)


def _by_element(name: str, estimate: pf.Estimate) -> dict[str, tuple[Any, Any, Any, Any]]:
    fields = estimate.value, estimate.error, estimate.low, estimate.high
    value, error, low, high = (np.ravel(field).tolist() for field in fields)
    numbers = zip(value, error, low, high, strict=True)
    return dict(zip(elements(name, np.shape(estimate.value)), numbers, strict=True))


def _profiled(result: pf.Result, row: Row, level: float) -> Row:
    if row.role == "fixed":
        return row._replace(interval=PROFILE)
    try:
        profile = result.profile(row.name, level)
    except pf.InputError:
        if row.role == "free":
            raise
        return row
    return row._replace(low=profile.low, high=profile.high, interval=PROFILE)


def _sampled(rows: list[Row], samples: pf.Samples, level: float) -> list[Row]:
    """A derived quantity needs its model, which a loaded result may lack."""
    found: dict[str, tuple[Any, Any, Any, Any]] = {}
    for name, role in {name_and_index(row.name)[0]: row.role for row in rows}.items():
        try:
            found |= _by_element(name, samples.interval(name, level))
        except pf.InputError:
            if role != "derived":
                raise
    return [
        Row(row.name, *found[row.name], row.role, SAMPLES) if row.name in found else row
        for row in rows
    ]


def table_of_result(result: pf.Result, level: float, intervals: str | pf.Samples) -> Any:
    """For `Result.to_pandas`."""
    import pandas

    table = pandas.DataFrame(rows_of(result, level, intervals)).set_index("name")
    return table.drop(columns="interval") if intervals == SYMMETRIC else table


def interval_of_fits(fits: pf.Fits, name: str, level: float) -> pf.Estimate:
    """For `Fits.interval`."""
    check_level(level)
    try:
        value, error = fits.values[name], fits.errors[name]
    except KeyError:
        if name not in (derived := fits.derived_names):
            choices = dict.fromkeys([*fits.values, *fits.names, *derived])
            raise pf.InputError(
                f"There is no parameter {name!r}. {pf.suggest(name, choices)}"
            ) from None
        if name in fits.log_scaled:
            return from_logarithm(fits.derive(f"log({name})", level))
        return fits.derive(name, level)
    dofs = ByName.of_many(fits.interval_dofs, len(fits.shape))[name]
    symmetric = Propagated(np.asarray(value), np.asarray(error), dofs).estimate(level)
    return on_own_scale(fits, name, symmetric)


def estimates_of(
    fits: pf.Fits, level: float | None, derived: bool | str | Sequence[str]
) -> dict[str, pf.Estimate]:
    """For each single number, with flat arrays. Without a level, the ends are not to be used."""
    wholes = {}
    for name, value in fits.values.items():
        error = fits.errors[name]
        without_ends = pf.Estimate(value, error, value, value, pf.ONE_SIGMA)
        wholes[name] = without_ends if level is None else fits.interval(name, level)
    for name in _derived_names(fits, derived):
        wholes[name] = fits.derive(name, pf.ONE_SIGMA if level is None else level)
    found = {}
    for name, whole in wholes.items():
        names = elements(name, np.shape(whole.value)[len(fits.shape) :])
        fields = whole.value, whole.error, whole.low, whole.high
        columns: list[Any] = [np.asarray(own).reshape(-1, len(names)).T for own in fields]
        for element, value, error, low, high in zip(names, *columns, strict=True):
            found[element] = pf.Estimate(value, error, low, high, whole.level)
    return found


def _derived_names(fits: pf.Fits, derived: bool | str | Sequence[str]) -> Sequence[str]:
    if derived is True:
        if not fits.derived_names:
            raise pf.InputError(
                "These fits offer no derived quantities: their model has none, or they were "
                'loaded. For your own, give a list of formulas, as in derived=["a*tau"].'
            )
        return fits.derived_names
    names = [derived] if isinstance(derived, str) else derived or []
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise pf.InputError(f"derived must be True, or names and formulas, not {derived!r:.100}.")
    return names


def table_of_fits(fits: pf.Fits, level: float | None, derived: bool | Sequence[str]) -> Any:
    """For `Fits.to_pandas`."""
    import pandas

    columns: dict[str, Any] = {}
    for name, estimate in estimates_of(fits, level, derived).items():
        columns |= {name: estimate.value, f"{name}_error": estimate.error}
        if level is not None:
            columns |= {f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return pandas.DataFrame(columns | statistics_of_fits(fits, columns), index_of(fits))
