"""The evidence of each fit, and their ratios."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import Seed

from ..report.layout import table, wrapped

Evidences = Mapping[str, Any]  # what `Result.evidence` gives, by the fit's name, highest first


@attrs.frozen
class BayesFactor:
    """How much more probable the data are under one model than under the other.

    `log` is the difference of their ln Z, and `log_error` its standard error.
    """

    favoured: str
    other: str
    log: float
    log_error: float

    @classmethod
    def between(cls, favoured: str, other: str, evidences: Evidences) -> "BayesFactor":
        """For two of these fits."""
        first, second = evidences[favoured], evidences[other]
        error = math.hypot(first.error, second.error) if favoured != other else 0.0
        return cls(favoured, other, first.value - second.value, error)

    @property
    def value(self) -> float:
        """The factor itself, which is inf beyond the largest double."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log))

    @property
    def error(self) -> float:
        """Its standard error."""
        return self.value * self.log_error


def evidences_of(results: Mapping[str, pf.Result], seed: Seed) -> Evidences:
    """Raises InputError, with the name of the fit, if one has no evidence."""
    found = {}
    for name, result in results.items():
        try:
            found[name] = result.evidence(seed=seed)
        except pf.InputError as error:
            raise pf.InputError(f"{name} has no evidence. {error}") from None
    return dict(sorted(found.items(), key=lambda pair: -pair[1].value))


def columns(name: str, evidences: Evidences) -> dict[str, float]:
    """A fit's entries in the table. Its factor is against the fit of highest evidence."""
    if not evidences:
        return {}
    factor = BayesFactor.between(name, next(iter(evidences)), evidences)
    return {
        "log_evidence": evidences[name].value,
        "log_evidence_error": evidences[name].error,
        "bayes_factor": factor.value,
        "log_bayes_factor": factor.log,
        "log_bayes_factor_error": factor.log_error,
    }


def evidence_lines(evidences: Evidences) -> list[str]:
    """The second table of the printed comparison."""
    if not evidences:
        return []
    best, rows, flags = next(iter(evidences)), [["", "ln Z", "ln B", "Bayes factor B", ""]], []
    for name, own in evidences.items():
        factor = BayesFactor.between(name, best, evidences)
        log = "0" if name == best else _with_error(factor.log, factor.log_error)
        cells = _with_error(own.value, own.error), log, f"{factor.value:.3g}"
        rows.append([name, *(f"  {cell}" for cell in cells), "not ok" if own.flags else ""])
        flags += [f"{name}: {flag}" for flag in own.flags]
    return ["", *table(rows), "", f"Highest evidence: {best}.", *wrapped(flags, "! ")]


def _with_error(value: float, error: float) -> str:
    """Two decimals are all that matter in a logarithm, and a smaller error is rounded up."""
    return f"{value:.2f} ± {max(error, 0.01):.2f}"
