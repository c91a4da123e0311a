"""What `plugfit.compare` gives: a table of the fits, and a test for each nested pair."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

import plugfit as pf
from plugfit.errors import counted
from plugfit.inputs import Seed
from plugfit.verdict import AT_BOUND, UNDETERMINED

from ..report.layout import table, wrapped
from .nesting import embedded
from .ratio_tests import asymptotic_test, simulated_test

_STATISTICS = ("chi2", "dof", "p_value", "aic", "bic")


@attrs.frozen
class RatioTest:
    """The likelihood-ratio test of a simpler fit against a richer one, with `dof` more parameters.

    `statistic` is -2 ln of the ratio, and `p_value` its chance if the simpler one holds.
    """

    simpler: str
    richer: str
    statistic: float
    dof: int
    p_value: float
    method: str


def _size(result: pf.Result) -> int:
    """Its free parameters. How far a joint fit's scatters agree is no part of its model."""
    return len(result.names) + result.scatter_is_estimated


class Comparison:
    """Several fits of the same data, ranked. `best` names the one of lowest AIC.

    `table` maps each name to its statistics, best first. `tests` has the likelihood ratio of each
    fit to the next simpler one that it contains.
    """

    def __init__(self, results: Mapping[str, pf.Result], draws: int, seed: Seed) -> None:
        self.results, self._draws, self._seed = results, draws, seed
        order = sorted(results, key=lambda name: results[name].aic or 0)
        self.best = order[0]
        self.table = {name: self._row(results[name]) for name in order}
        self.tests = list(self._nested_tests())

    def _row(self, result: pf.Result) -> dict[str, Any]:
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
            raise pf.InputError(f"There is no fit {name!r}. {pf.suggest(name, self.results)}")
        if self._freedom(simpler, richer) <= 0:
            raise pf.InputError(f"{richer} must have more free parameters than {simpler}.")
        return self._test(simpler, richer, embedded(self.results[simpler], self.results[richer]))

    def _test(self, simpler: str, richer: str, inside: pf.Verdicts | None) -> RatioTest:
        small, large = self.results[simpler], self.results[richer]
        extra = self._freedom(simpler, richer)
        if inside is not None and _is_regular(inside, large):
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


def _is_regular(inside: pf.Verdicts, large: pf.Result) -> bool:
    """Whether the simpler model lies off the richer one's bounds, and determines all of it."""
    # A term of a noise formula may be at 0 without any doubt.
    is_on_bound = (inside.points[0] == large.solution.cost.parameters.limits).any()
    return not (is_on_bound or inside.doubts[0] & (AT_BOUND | UNDETERMINED))
