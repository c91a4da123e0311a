"""Compare several fits of the same data."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np
from scipy import special

from . import report
from .arrays import named_predictors
from .curvature import AT_LOWER, AT_UPPER, UNDETERMINED
from .errors import InputError, counted, listed, suggest
from .joint import Joint, members_of
from .objective import rebuilt
from .options import check_seed
from .resampling import check_draws
from .result import Result
from .solving import solved
from .verdict import Verdicts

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
        by_size = sorted(results, key=lambda name: results[name].fitted_parameters)
        for place, richer in enumerate(by_size):
            smaller = [name for name in by_size[:place] if self._freedom(name, richer) > 0]
            for simpler in reversed(smaller):
                if inside := _embedded(results[simpler], results[richer]):
                    yield self._test(simpler, richer, inside)
                    break

    def __getitem__(self, name: str) -> dict[str, Any]:
        return self.table[name]

    def _freedom(self, simpler: str, richer: str) -> int:
        return self.results[richer].fitted_parameters - self.results[simpler].fitted_parameters

    def likelihood_ratio(self, simpler: str, richer: str) -> RatioTest:
        """The test for any pair. Unless they are seen to be nested regularly, it is simulated."""
        for name in {simpler, richer} - self.results.keys():
            raise InputError(f"There is no fit {name!r}. {suggest(name, self.results)}")
        if self._freedom(simpler, richer) <= 0:
            raise InputError(f"{richer} must have more free parameters than {simpler}.")
        return self._test(simpler, richer, _embedded(self.results[simpler], self.results[richer]))

    def _test(self, simpler: str, richer: str, inside: Verdicts | None) -> RatioTest:
        small, large = self.results[simpler], self.results[richer]
        assert small.log_likelihood is not None and large.log_likelihood is not None
        statistic = 2 * (large.log_likelihood - small.log_likelihood)
        extra = self._freedom(simpler, richer)
        if inside is None or inside.doubts[0] & (AT_LOWER | AT_UPPER | UNDETERMINED):
            method = f"{self._draws} simulations"
            p_value = _simulated_p_value(small, large, self._draws, self._seed)
        elif large.workings.cost.scaled and large.dof:
            ratio = math.expm1(max(statistic, 0) / large.points) * large.dof / extra
            method, p_value = "F test", float(special.fdtrc(extra, large.dof, ratio))
        else:
            method, p_value = "χ²", float(special.chdtrc(extra, max(statistic, 0)))
        return RatioTest(simpler, richer, statistic, extra, p_value, method)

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
        return "\n".join(
            [*report.table(rows), "", f"Lowest AIC: {self.best}.", *report.wrapped(tests)]
        )

    __repr__ = __str__


def _with_data(result: Result, datasets: list[Any]) -> Any:
    members = [
        m._replace(objective=rebuilt(m.objective, d))
        for m, d in zip(members_of(result.objective), datasets, strict=True)
    ]
    return Joint(members) if len(members) > 1 else members[0].objective


def _same_errors(a: Any, b: Any) -> bool:
    """Whether two objectives weigh the points alike, as they must for one to contain the other."""
    return (
        type(a) is type(b)
        and getattr(a, "unknown_scatter", None) == getattr(b, "unknown_scatter", None)
        and all(
            np.array_equal(getattr(a.data, name), getattr(b.data, name))
            for name in ("sigma", "sigma_x", "rho", "covariance")
        )
    )


def _embedded(small: Result, large: Result) -> Verdicts | None:
    """The verdict on the richer model fitted to the simpler's curve, if it can match it exactly."""
    simple, rich = small.workings.cost, large.workings.cost
    if not (simple.has_residuals and rich.has_residuals):
        return None
    datasets = []
    for own, other in zip(simple.parts, rich.parts, strict=True):
        if not (hasattr(own.objective, "model") and _same_errors(own.objective, other.objective)):
            return None
        curve, data = small.predict(dataset=own.label or None), other.objective.data
        datasets.append(data.replace(y=np.broadcast_to(curve, data.shape)))
    objective, parameters = _with_data(large, datasets), rich.parameters
    known = {**dict(zip(large.names, large.x, strict=True)), **small.values}
    borrowed = np.array([known[name] for name in large.names])
    with np.errstate(all="ignore"):
        for start in large.x, np.clip(borrowed, *parameters.table[1:]):
            try:
                inside = solved(objective, parameters.moved(start), {}, {"optimizer": "lm"})
            except InputError:
                continue
            if sum(inside.workings.part_costs) < 1e-10 * sum(large.workings.part_costs):
                return _judged_beside(inside, np.sqrt(large.covariance.diagonal()))
    return None


def _judged_beside(exact: Result, errors: Any) -> Verdicts:
    """Judge an exact fit with the real data's errors, beside which a zero is a zero."""
    problem, point = exact.problem, exact.x
    for special_value in 0.0, problem.lower, problem.upper:
        point = np.where(np.abs(point - special_value) < 1e-4 * errors, special_value, point)
    return problem.judge(np.clip(point, problem.lower, problem.upper)[None])


def _simulated_p_value(small: Result, large: Result, draws: int, seed: Any) -> float:
    if not all(hasattr(objective, "draw") for objective, _ in small.datasets):
        raise InputError(
            "This p-value has to be simulated, and the simpler fit's objective cannot do that."
        )

    def vary(rng: np.random.Generator, first: int, last: int) -> list[Any]:
        # Each data set has a seed of its own, so that both models get the same ones.
        seeds = (np.random.default_rng([entropy, index]) for index in range(first, last))
        drawn = [[o.draw(values, own, 1) for o, values in small.datasets] for own in seeds]
        return [_stacked([one[place] for one in drawn]) for place in range(len(small.datasets))]

    entropy, falls = int(np.random.default_rng(seed).integers(2**63)), np.zeros(draws)
    with np.errstate(all="ignore"):
        for result, sign in (small, 1), (large, -1):
            fits = result.refit(draws, vary, np.random.default_rng(entropy))
            as_deviance = result.workings.cost.as_deviance
            falls += sign * (as_deviance(fits.cost) - as_deviance(result.cost))
    usable = np.isfinite(falls)  # each is a simulated statistic less the observed one
    return float((1 + np.count_nonzero(falls[usable] >= -1e-9)) / (1 + usable.sum()))


def _stacked(draws: list[Mapping[str, Any]]) -> dict[str, Any]:
    """One batch of single draws; shorter lists of events are padded, with weight 0."""
    longest = max(column.shape[-1] for draw in draws for column in draw.values())

    def padded(name: str, column: Any) -> Any:
        missing = longest - column.shape[-1]
        if not missing:
            return column
        return np.pad(column, [(0, 0), (0, missing)], "constant" if name == "weights" else "edge")

    return {name: np.concatenate([padded(name, draw[name]) for draw in draws]) for name in draws[0]}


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


def compare(*results: Any, draws: int = 1000, seed: Any = 0, **named: Result) -> Comparison:
    """Rank fits of the same data by AIC, and test nested ones by their likelihood ratio.

    Give results, a list or dict of them, or name=result. Where the simpler model lies on a bound
    of the richer or leaves a parameter undefined, the ratio is not χ², and its p-value comes from
    `draws` simulations.
    """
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
