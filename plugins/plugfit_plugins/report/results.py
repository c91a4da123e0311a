"""The report on one fit, and on one estimate."""

import math
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import Parameters, elements

from .layout import flattened, rounded, rounded_ends, table, wrapped

STRONG_CORRELATION = 0.9  # from here, holding one parameter more than halves the other's error
_ONE_SCREEN, _SHORT_ARRAY = 40, 8  # with more numbers, each longer array gets one line


def roles(parameters: Parameters) -> dict[str, str]:
    """For `Result.roles`. An equality may tie only some elements of an array."""
    found = dict.fromkeys(parameters.fixed, "fixed")
    for name in parameters.tied:
        own = elements(name, parameters.shapes[name])
        tied = [one for one in own if one not in parameters.free and one not in found]
        found |= dict.fromkeys([name] if tied == own else tied, "tied")
    return found


def parameter_rows(result: pf.Result) -> list[tuple[str, str, str, str, str]]:
    """Name, value, ±, error and role, for each parameter and derived quantity."""
    values, errors, roles = result.values, result.errors, dict(result.roles)
    for name, estimate in result.derived.items():
        if name not in values:
            values[name], errors[name], roles[name] = estimate.value, estimate.error, "derived"
    rows, is_crowded = [], sum(map(np.size, values.values())) > _ONE_SCREEN
    for name, array in values.items():
        if is_crowded and np.size(array) > _SHORT_ARRAY:
            rows.append(
                (
                    name,
                    f"{np.size(array):,} values",
                    "",
                    "",
                    _range_of(array, errors[name], roles.get(name)),
                )
            )
            continue
        for element, value, error in flattened({name: array}, errors):
            role = roles.get(element) or roles.get(name)
            value_text, error_text = rounded(value, math.nan if role == "fixed" else error)
            role = role or ("undetermined" if math.isinf(error) else "")
            rows.append((element, value_text, "±" if error_text else "", error_text, role))
    return rows


def _range_of(values: Any, errors: Any, role: str | None) -> str:
    """A long array in a few words."""
    values, errors = np.ravel(values), np.ravel(errors)
    words = [role] if role else []
    if (is_known := np.isfinite(values)).any():
        words.append(f"from {values[is_known].min():.3g} to {values[is_known].max():.3g}")
    if (has_error := (errors > 0) & (errors < math.inf)).any():
        words.append(f"median error {np.median(errors[has_error]):.2g}")
    if lost := np.count_nonzero(np.isinf(errors)):
        words.append(f"{lost:,} undetermined")
    return ", ".join(words)


def goodness(result: pf.Result) -> str:
    """The cost in words, as a flag quotes it."""
    if result.chi2 is None:
        return f"The cost of {result.cost:.10g}"
    title = "The sum of squares" if result.scatter_is_estimated else "χ²"
    return f"{title} = {result.chi2:.6g} for {result.dof} degrees of freedom"


def correlations(result: pf.Result) -> list[str]:
    """The strong ones, strongest first, each with enough digits to tell it from 1."""
    names, matrix = getattr(result, "leading_correlation", None) or (
        result.names,
        result.correlation,
    )
    matrix = np.triu(np.nan_to_num(matrix), 1)
    pairs = np.argwhere(np.abs(matrix) >= STRONG_CORRELATION).tolist()
    found = []
    for i, j in sorted(pairs, key=lambda pair: -abs(matrix[*pair])):
        gap = abs(1 - abs(matrix[i, j])) + 1e-9
        places = max(2, min(1 - math.floor(math.log10(gap)), 8))
        found.append(f"{names[i]} with {names[j]} {matrix[i, j]:+.{places}f}")
    return found


def statistics(result: pf.Result) -> list[str]:
    """The lines on the goodness of fit and on strong correlations."""
    if result.chi2 is None:
        line = f"Cost = {result.cost:.10g}"
    else:
        line = goodness(result).replace("The sum", "Sum")
    lines = [line + ("" if result.p_value is None else f", p = {result.p_value:.2g}")]
    if len(result.chi2_by_dataset) > 1:
        shares = (f"{label} {own:.5g}" for label, own in result.chi2_by_dataset.items())
        lines.append(
            f"By data set: {pf.listed(shares, 10 if len(result.chi2_by_dataset) <= 10 else 4)}"
        )
    if strong := correlations(result):
        lines.append(f"Strong correlations: {pf.listed(strong, 5)}")
    return lines


def estimate_text(estimate: pf.Estimate) -> str:
    """A value with its error and its interval."""
    if np.ndim(estimate.value) or np.iscomplexobj(estimate.value):
        return repr(estimate)
    value, error = rounded(estimate.value, estimate.error)
    low, high = rounded_ends(estimate.low, estimate.high, estimate.error)
    return f"{value} ± {error} ({100 * estimate.level:.4g}%: {low} to {high})" if error else value


def result_text(result: pf.Result) -> str:
    """What `print` shows of a result, and of any samples that it holds."""
    verdict = ["Fit ok."] if result.ok else ["Fit NOT ok:", *wrapped(result.flags, "  - ")]
    rows = table(parameter_rows(result))
    lines = [*verdict, "", *rows, "", *wrapped(statistics(result)), *wrapped(result.notes)]
    return "\n".join(lines if result.samples is None else [*lines, "", str(result.samples)])
