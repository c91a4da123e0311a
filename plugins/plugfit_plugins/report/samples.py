"""The report on samples: their verdict, and each parameter's interval."""

import numpy as np

import plugfit as pf

from .layout import flattened, rounded, table, wrapped


def samples_text(samples: pf.Samples) -> str:
    """What `print` shows of samples."""
    title = f"{len(samples):,} draws"
    if samples.chain_count:
        title += f" in {samples.chain_count} chains"
    if samples.method:
        title += f" by {samples.method}"
    lines = [f"{title}: ok." if samples.ok else f"{title}: NOT ok:"]
    lines += [*wrapped(samples.flags, "  - "), "", *table(_sample_rows(samples))]
    notes = [f"{samples.failures} refits failed."] if samples.failures else []
    notes += samples.notes
    if samples.divergences is not None:
        notes.append(f"Divergent paths: {samples.divergences:,}.")
    if (limit := samples.details.get("p_value_limit")) is not None:
        notes.append(f"Simulated p < {limit:.2g}: no simulation fitted as badly as the data.")
    elif (p_value := samples.details.get("p_value")) is not None:
        notes.append(f"Simulated p = {p_value:.2g}.")
    if notes:
        lines += ["", *wrapped(notes)]
    return "\n".join(lines)


def _sample_rows(samples: pf.Samples) -> list[list[str]]:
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


def _by_element(by_name: pf.Values | None) -> dict[str, float]:
    return {element: value for element, value, _ in flattened(by_name or {}, by_name or {})}
