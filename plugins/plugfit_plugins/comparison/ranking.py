"""What `plugfit.compare` gives: a table of the fits, and a test for each nested pair."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

import plugfit as pf
from plugfit.errors import counted
from plugfit.inputs import Seed

from ..report.layout import table, wrapped
from .bayes_factors import BayesFactor, columns, evidence_lines, evidences_of
from .nesting import Nesting, embedded
from .ratio_tests import ratio_test

_STATISTICS = ("chi2", "dof", "p_value", "aic", "bic")


@attrs.frozen
class RatioTest:
    """The likelihood-ratio test of a simpler fit against a richer one, with `dof` more parameters.

    `statistic` is -2 ln of the ratio, and `p_value` its chance if the simpler one holds. That is
    NaN if it would have to be simulated, and the likelihood cannot do so.
    """

    simpler: str
    richer: str
    statistic: float
    dof: int
    p_value: float
    method: str

    def __str__(self) -> str:
        ratio = (
            f"{self.richer} contains {self.simpler}: -2 ln ratio = {self.statistic:.4g} for "
            f"{counted(self.dof, 'more parameter')}"
        )
        if not math.isnan(self.p_value):
            return f"{ratio}, p = {self.p_value:.2g} (by {self.method})."
        return (
            f"{ratio}. Some of them are undefined in {self.simpler}, so the ratio is not χ², and "
            "this likelihood cannot be simulated. Fix those parameters for a p-value."
        )


def _size(result: pf.Result) -> int:
    """Its free parameters. How far a joint fit's scatters agree is no part of its model."""
    return len(result.names) + result.scatter_is_estimated


class Comparison:
    """Several fits of the same data, ranked. `best` names the one of lowest AIC.

    `table` maps each name to its statistics, best first. `tests` has the likelihood ratio of each
    fit to the next simpler one that it contains. `evidences` has any that were asked for.
    """

    def __init__(
        self, results: Mapping[str, pf.Result], draws: int, seed: Seed, evidence: bool
    ) -> None:
        self.results, self._draws, self._seed = results, draws, seed
        order = sorted(results, key=lambda name: results[name].aic or 0)
        self.best = order[0]
        self.evidences = evidences_of(results, seed) if evidence else {}
        self.table = {
            name: self._row(results[name]) | columns(name, self.evidences) for name in order
        }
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
        self._check_names(simpler, richer)
        if self._freedom(simpler, richer) <= 0:
            raise pf.InputError(f"{richer} must have more free parameters than {simpler}.")
        return self._test(simpler, richer, embedded(self.results[simpler], self.results[richer]))

    def _test(self, simpler: str, richer: str, nesting: Nesting | None) -> RatioTest:
        small, large = self.results[simpler], self.results[richer]
        extra = self._freedom(simpler, richer)
        found = ratio_test(small, large, nesting, extra, self._draws, self._seed)
        return RatioTest(simpler, richer, found.statistic, extra, found.p_value, found.method)

    def bayes_factor(self, favoured: str, other: str) -> BayesFactor:
        """The ratio of two fits' evidences. It needs `evidence=True`."""
        self._check_names(favoured, other)
        if not self.evidences:
            raise pf.InputError("Bayes factors need the evidences. Compare with evidence=True.")
        return BayesFactor.between(favoured, other, self.evidences)

    def _check_names(self, *names: str) -> None:
        for name in set(names) - self.results.keys():
            raise pf.InputError(f"There is no fit {name!r}. {pf.suggest(name, self.results)}")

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
        lines = [*table(rows), "", f"Lowest AIC: {self.best}.", *wrapped(map(str, self.tests))]
        return "\n".join([*lines, *evidence_lines(self.evidences)])

    __repr__ = __str__
