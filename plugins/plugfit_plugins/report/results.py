"""The text report: the verdict first, then values rounded to their errors, then how they came."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit import Estimate, Fits, Result, Samples, Values, listed
from plugfit.inputs import elements

from .layout import rounded, table, wrapped
from .notes import notes

STRONG_CORRELATION = 0.9


def parameter_rows(result: Result) -> list[tuple[str, str, str, str, str]]:
    """Name, value, ±, error and role, for each parameter and derived quantity."""
    values, errors, roles = result.values, result.errors, dict(result.roles)
    for name, estimate in result.derived.items():
        if name not in values:
            values[name], errors[name], roles[name] = estimate.value, estimate.error, "derived"
    rows = []
    for element, value, error in flattened(values, errors):
        role = roles.get(element) or roles.get(element.partition("[")[0])
        value_text, error_text = rounded(value, math.nan if role == "fixed" else error)
        role = role or ("undetermined" if math.isinf(error) else "")
        rows.append((element, value_text, "±" if error_text else "", error_text, role))
    return rows


def flattened(values: Values, errors: Values) -> list[tuple[str, float, float]]:
    """Each single number's name, value and error."""
    rows: list[tuple[str, float, float]] = []
    for name, array in values.items():
        numbers = (np.ravel(array).tolist(), np.ravel(errors[name]).tolist())
        rows += zip(elements(name, np.shape(array)), *numbers, strict=True)
    return rows


def goodness(result: Result) -> str:
    if result.chi2 is None:
        return f"The cost of {result.cost:.10g}"
    title = "The sum of squares" if result.scatter_is_estimated else "χ²"
    return f"{title} = {result.chi2:.6g} for {result.dof} degrees of freedom"


def correlations(result: Result) -> list[str]:
    """The strong ones, strongest first, each with enough digits to tell it from 1."""
    matrix = np.triu(np.nan_to_num(result.correlation), 1)
    pairs = np.argwhere(np.abs(matrix) >= STRONG_CORRELATION).tolist()
    found = []
    for i, j in sorted(pairs, key=lambda pair: -abs(matrix[*pair])):
        gap = abs(1 - abs(matrix[i, j])) + 1e-9
        places = max(2, min(1 - math.floor(math.log10(gap)), 8))
        found.append(f"{result.names[i]} with {result.names[j]} {matrix[i, j]:+.{places}f}")
    return found


def statistics(result: Result) -> list[str]:
    if result.chi2 is None:
        line = f"Cost = {result.cost:.10g}"
    else:
        line = goodness(result).replace("The sum", "Sum")
    lines = [line + ("" if result.p_value is None else f", p = {result.p_value:.2g}")]
    if len(result.chi2_by_dataset) > 1:
        shares = (f"{label} {own:.5g}" for label, own in result.chi2_by_dataset.items())
        lines.append(f"By data set: {listed(shares, 10)}")
    if strong := correlations(result):
        lines.append(f"Strong correlations: {listed(strong, 5)}")
    return lines


def text(item: Result | Samples | Fits | Estimate) -> str:
    """What `print` shows."""
    if isinstance(item, Result):
        return result_text(item)
    if isinstance(item, Samples):
        return samples_text(item)
    return fits_text(item) if isinstance(item, Fits) else estimate_text(item)


def estimate_text(estimate: Estimate) -> str:
    if np.ndim(estimate.value) or np.iscomplexobj(estimate.value):
        return repr(estimate)
    value, error = rounded(estimate.value, estimate.error)
    low, high = (rounded(end, estimate.error)[0] for end in estimate)
    return f"{value} ± {error} ({100 * estimate.level:.4g}%: {low} to {high})" if error else value


def fits_text(fits: Fits) -> str:
    lines = wrapped([fits.summary()])
    if fits.ok.any():
        columns, good = fits.columns(), fits.ok.ravel()
        rows = [["", "median", "  16%", "  84%", "  median error", ""]]
        for name in (name for name in columns if f"{name}_error" in columns):
            numbers = [
                *np.quantile(columns[name][good], [0.5, 0.16, 0.84]),
                np.median(columns[f"{name}_error"][good]),
            ]
            rows.append([name, *(f"  {number:.5g}" for number in numbers), ""])
        lines += ["", "Over the fits that are ok:", *table(rows)]
    return "\n".join([*lines, "", f"Shape {fits.shape}, {fits.engine} engine."])


def result_text(result: Result) -> str:
    verdict = ["Fit ok."] if result.ok else ["Fit NOT ok:", *wrapped(result.flags, "  - ")]
    rows = table(parameter_rows(result))
    lines = [*verdict, "", *rows, "", *wrapped(statistics(result)), *wrapped(result.notes)]
    return "\n".join(lines if result.samples is None else [*lines, "", str(result.samples)])


def samples_text(samples: Samples) -> str:
    title = f"{len(samples):,} draws"
    if samples.chain_count:
        title += f" in {samples.chain_count} chains"
    if samples.method:
        title += f" by {samples.method}"
    lines = [f"{title}: ok." if samples.ok else f"{title}: NOT ok:"]
    lines += [*wrapped(samples.flags, "  - "), "", *table(_sample_rows(samples))]
    notes = [f"{samples.failures} refits failed."] if samples.failures else []
    notes += samples.notes
    if (limit := samples.details.get("p_value_limit")) is not None:
        notes.append(f"Simulated p < {limit:.2g}: no simulation fitted as badly as the data.")
    elif (p_value := samples.details.get("p_value")) is not None:
        notes.append(f"Simulated p = {p_value:.2g}.")
    if notes:
        lines += ["", *wrapped(notes)]
    return "\n".join(lines)


def _sample_rows(samples: Samples) -> list[list[str]]:
    ess, rhat = _by_element(samples.ess), _by_element(samples.rhat)
    chain_titles = ["  ESS", "R-hat"] if ess else []
    rows = [["", "", "", "", "  68% from", "to", *chain_titles, ""]]
    for name, column in samples.columns().items():
        if len(column) > 1 and np.ptp(column):
            estimate = samples.interval(name)
            value, error = rounded(estimate.value, estimate.error)
            low, high = (rounded(end, estimate.error)[0] for end in estimate)
            chain = ["" for _ in chain_titles]
            if name in ess:
                chain = [f"  {ess[name]:.0f}", f"{rhat[name]:.3f}"]
            rows.append([name, value, "±", error, f"  {low}", high, *chain, ""])
    return rows


def _by_element(by_name: Values | None) -> dict[str, float]:
    return {element: value for element, value, _ in flattened(by_name or {}, by_name or {})}


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"report.goodness": goodness, "report.notes": notes, "report.text": text}
