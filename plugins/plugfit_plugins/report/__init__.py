"""The text report: the verdict first, then values rounded to their errors, then how they came."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .fits import fits_text, summary
from .notes import notes
from .results import estimate_text, goodness, result_text, roles
from .samples import samples_text


def text(item: pf.Result | pf.Samples | pf.Fits | pf.Estimate) -> str:
    """What `print` shows."""
    if isinstance(item, pf.Result):
        return result_text(item)
    if isinstance(item, pf.Samples):
        return samples_text(item)
    return fits_text(item) if isinstance(item, pf.Fits) else estimate_text(item)


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "report.goodness": goodness,
        "report.notes": notes,
        "report.roles": roles,
        "report.summary": summary,
        "report.text": text,
    }
