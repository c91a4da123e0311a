"""Compare several fits of the same data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit import InputError, Result, Verdicts, listed, suggest
from plugfit.errors import counted
from plugfit.inputs import Seed, check_seed, named_predictors
from plugfit.results import check_draws
from plugfit.verdict import AT_BOUND, UNDETERMINED

from ..report.layout import table, wrapped
from .nesting import embedded
from .ratio_tests import asymptotic_test, simulated_test

_STATISTICS = ("chi2", "dof", "p_value", "aic", "bic")


@attrs.frozen
class RatioTest:
    """`statistic` is -2 ln of the likelihood ratio; `p_value` is its chance if the simpler
    holds."""

    simpler: str
    richer: str
    statistic: float
    dof: int
    p_value: float
    method: str


def _size(result: Result) -> int:
    """Its free parameters. How far a joint fit's scatters agree is no part of its model."""
    return len(result.names) + result.scatter_is_estimated


class Comparison:
    """`table` maps each name to its statistics, best AIC first. `tests` has the likelihood ratio
    of each fit to the next simpler one that it contains."""

    def __init__(self, results: Mapping[str, Result], draws: int, seed: Any) -> None:
        self.results, self._draws, self._seed = results, draws, seed
        order = sorted(results, key=lambda name: results[name].aic or 0)
        self.best = order[0]
        self.table = {name: self._row(results[name]) for name in order}
        self.tests = list(self._nested_tests())

    def _row(self, result: Result) -> dict[str, Any]:
        row = {statistic: getattr(result, statistic) for statistic in _STATISTICS}
        delta = row["aic"] - self.results[self.best].aic
        return {"parameters": result.fitted_parameters, **row, "delta_aic": delta, "ok": result.ok}

    def _nested_tests(self) -> Iterator[RatioTest]:
        results = self.results
        by_size = sorted(results, key=lambda name: _size(results[name]))
        for place, richer in enumerate(by_size):
            smaller = [name for name in by_size[:place] if self._freedom(name, richer) > 0]
            for simpler in reversed(smaller):
                if inside := embedded(results[simpler], results[richer]):
                    yield self._test(simpler, richer, inside)
                    break

    def __getitem__(self, name: str) -> dict[str, Any]:
        return self.table[name]

    def _freedom(self, simpler: str, richer: str) -> int:
        return _size(self.results[richer]) - _size(self.results[simpler])

    def likelihood_ratio(self, simpler: str, richer: str) -> RatioTest:
        """The test for any pair. Unless they are seen to be nested regularly, it is simulated."""
        for name in {simpler, richer} - self.results.keys():
            raise InputError(f"There is no fit {name!r}. {suggest(name, self.results)}")
        if self._freedom(simpler, richer) <= 0:
            raise InputError(f"{richer} must have more free parameters than {simpler}.")
        return self._test(simpler, richer, embedded(self.results[simpler], self.results[richer]))

    def _test(self, simpler: str, richer: str, inside: Verdicts | None) -> RatioTest:
        small, large = self.results[simpler], self.results[richer]
        extra = self._freedom(simpler, richer)
        is_regular = inside is not None and not inside.doubts[0] & (AT_BOUND | UNDETERMINED)
        if is_regular:
            found = asymptotic_test(small, large, extra)
        else:
            found = simulated_test(small, large, extra, self._draws, self._seed)
        return RatioTest(simpler, richer, found.statistic, extra, found.p_value, found.method)

    def __str__(self) -> str:
        rows = [["", "k", "χ²", "dof", "p", "AIC", "ΔAIC", "BIC", ""]]
        formats = {"parameters": "d", "chi2": ".5g", "dof": "d", "p_value": ".2g"}
        formats |= {"aic": ".1f", "delta_aic": ".1f", "bic": ".1f"}
        for name, row in self.table.items():
            cells = (
                "  -" if row[key] is None else f"  {row[key]:{form}}"
                for key, form in formats.items()
            )
            rows.append([name, *cells, "" if row["ok"] else "not ok"])
        tests = (
            f"{t.richer} contains {t.simpler}: -2 ln ratio = {t.statistic:.4g} for "
            f"{counted(t.dof, 'more parameter')}, p = {t.p_value:.2g} (by {t.method})."
            for t in self.tests
        )
        return "\n".join([*table(rows), "", f"Lowest AIC: {self.best}.", *wrapped(tests)])

    __repr__ = __str__


def _observations(result: Result) -> list[Any]:
    found: list[Any] = []
    for objective, _ in result.datasets:
        if (data := getattr(objective, "data", None)) is None:
            found.append(result.points)
        elif data.y is None:
            found += [*named_predictors(data.x).values(), data.support]
        else:
            found.append(data.y)
    return found


def _measures(result: Result) -> list[str]:
    """What each data set's likelihood is of."""
    found = []
    for objective, _ in result.datasets:
        usual = "values of y" if hasattr(objective, "normalization") else type(objective).__name__
        found.append(getattr(objective, "measure", usual))
    return found


def _check_comparable(results: Mapping[str, Result]) -> None:
    (first_name, first), *others = results.items()

    for name, result in results.items():
        if not isinstance(result, Result):
            raise InputError(
                f"compare takes results of fits, and {name} is a {type(result).__name__}."
            )
        if result.aic is None:
            raise InputError(
                f'{name} has no likelihood, so it cannot be compared. For outliers use "mixture".'
            )
    for name, result in others:
        mine, theirs = _observations(first), _observations(result)
        if len(mine) != len(theirs) or not all(map(np.array_equal, mine, theirs)):
            raise InputError(
                f"{first_name} and {name} are fits to different data, so they cannot be compared."
            )
        if _measures(result) != _measures(first):
            raise InputError(
                f"{first_name} has a likelihood of {listed(_measures(first))} and {name} one of "
                f"{listed(_measures(result))}. These cannot be ranked: use objectives of one kind."
            )


def compare(
    results: Sequence[Any], named: Mapping[str, Result], draws: int, seed: Seed
) -> Comparison:
    """For `plugfit.compare`."""
    check_seed(seed)
    check_draws(draws)
    is_collection = len(results) == 1 and isinstance(results[0], Mapping | list | tuple)
    given = results[0] if is_collection else results
    if not isinstance(given, Mapping):
        given = {f"fit{place}": result for place, result in enumerate(given, 1)}
    if len(everything := {**given, **named}) < 2:
        raise InputError("compare needs at least two results.")
    _check_comparable(everything)
    return Comparison(everything, draws, seed)


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"comparison.compare": compare}
