"""The text report: the verdict first, then values rounded to their errors, then how they came."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import counted, listed
from .parameters import elements
from .protocols import Values
from .registry import models, objectives
from .units import NO_UNITS

if TYPE_CHECKING:
    from .cost import Cost
    from .result import Result
    from .samples import Samples

STRONG_CORRELATION = 0.9
_MOST_ROWS = 60


def rounded(value: float, error: float) -> tuple[str, str]:
    """The error to two digits, and the value to the same place."""
    if not (0 < error < math.inf and math.isfinite(value)):
        return f"{value:.10g}", "" if math.isnan(error) else f"{error:g}"
    error = float(f"{error:.1e}")
    place = math.floor(math.log10(error)) - 1
    size = math.floor(math.log10(max(abs(value), error)))
    if size - place > 15:
        return f"{value:.15g}", f"{error:.1e}"
    if -4 <= size and place <= 3:
        return f"{round(value, -place) + 0.0:.{max(-place, 0)}f}", f"{error:.{max(-place, 0)}f}"
    scaled = (round(number / 10.0**size, size - place) + 0.0 for number in (value, error))
    value_text, error_text = (f"{number:.{size - place}f}e{size:+03d}" for number in scaled)
    return value_text, error_text


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines with aligned columns; the first to the left, and the last as it comes."""
    if len(rows) > _MOST_ROWS:
        gap = [f"({len(rows) - _MOST_ROWS + 10} more)", *[""] * (len(rows[0]) - 1)]
        rows = [*rows[: _MOST_ROWS - 20], gap, *rows[-10:]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        f"  {name:<{widths[0]}}  {' '.join(map(str.rjust, cells, widths[1:]))}  {last}".rstrip()
        for name, *cells, last in rows
    ]


def wrapped(sentences: Iterable[str], marker: str = "") -> list[str]:
    indent = " " * len(marker)
    return [
        textwrap.fill(s, 96, initial_indent=marker, subsequent_indent=indent or "  ")
        for s in sentences
    ]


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


def text(result: Result) -> str:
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


def _error_method(result: Result, cost: Cost) -> str:
    kinds = [part.objective for part in cost.parts]
    if cost.kind == "cost":
        return 'A bare cost has no errors. For them, pass kind="nll" or kind="residuals".'
    if any(hasattr(objective, "sandwich") for objective in kinds):
        return "Errors: a sandwich estimate from the residuals, as a robust loss is no likelihood."
    if result.scatter_is_estimated:
        alone = cost.scaled and result.dof and kinds[0].data.given == ["y"]
        size = f" ({math.sqrt(result.cost / (result.dof or 1)):.3g})" if alone else ""
        source = f"scaled by the scatter{size} estimated from the residuals"
        return f"Errors: {source}; intervals use Student's t."
    if any(hasattr(objective, "information") for objective in kinds):
        return "Errors: from the Fisher information of the likelihood."
    if cost.has_residuals:
        return "Errors: from the curvature, with the stated errors taken as absolute."
    return "Errors: from the Hessian of the likelihood."


def _described(objective: Any) -> str:
    model = getattr(objective, "model", None)
    if model is None:
        is_function = hasattr(objective, "function")
        return f"Function {objective}" if is_function else objectives.label(objective)
    has_name = any("__str__" in vars(base) for base in type(model).__mro__[:-1])
    name = str(model) if has_name else models.label(model)
    return f"Model {name}, objective {objectives.label(objective)}"


def notes(result: Result) -> tuple[str, ...]:
    workings = result.workings
    cost = workings.cost
    found = [_error_method(result, cost)]
    if cost.priors:
        found.append(f"With priors on {listed(cost.priors)}, this is the posterior's mode.")
    datasets = (getattr(part.objective, "data", None) for part in cost.parts)
    if omitted := sum(getattr(data, "omitted", 0) for data in datasets):
        found.append(f"Omitted {counted(omitted, 'row')}, masked, out of range or not finite.")
    units = {
        f"{name} in {unit}"
        for part in cost.parts
        for name, unit in getattr(getattr(part.objective, "data", None), "units", NO_UNITS)
        .by_name()
        .items()
    }
    if units:
        found.append(f"The values are for {listed(sorted(units))}.")
    if result.ok and workings.verdicts.patterned is not None:
        found.append(
            "The errors take the residuals for noise, which they may not be. See the plot."
        )
    if len(cost.noise_groups) > 1 and any(group.prior.dof for group in cost.noise_groups):
        found.append("The data sets share their scatter as far as their residuals agree.")
    if unstarted := cost.parameters.unstarted:
        found.append(f"No start was given for {listed(unstarted)}, so 1 was tried first.")
    start = workings.options.get("start")
    if isinstance(start, Mapping) and (idle := [name for name in start if name in result.roles]):
        found.append(f"The start of {listed(idle)} was not needed, being fixed or tied.")
    for part in cost.parts:
        if hasattr(part.objective, "notes") and not workings.has_changed():
            with np.errstate(all="ignore"):
                found += part.objective.notes(workings.values_for(part))
    engine = f"python engine ({result.engine_cause})" if result.engine_cause else "compiled engine"
    described = "; ".join(dict.fromkeys(_described(part.objective) for part in cost.parts))
    ran = f"optimizer {' → '.join(result.optimizers)}, " if result.optimizers else ""
    spent = counted(result.evaluations, "evaluation")
    found += [*workings.ledger.notes, f"{described}, {ran}{spent}, {engine}."]
    return tuple(dict.fromkeys(found))
