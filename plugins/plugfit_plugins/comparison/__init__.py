"""Compare several fits of the same data, by information criteria and by likelihood ratios."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import plugfit as pf
from plugfit.inputs import Seed, check_seed
from plugfit.results import check_draws

from .comparable import check_comparable
from .ranking import Comparison


def compare(
    results: Sequence[Any], named: Mapping[str, pf.Result], draws: int, seed: Seed, evidence: bool
) -> Comparison:
    """For `plugfit.compare`."""
    check_seed(seed)
    check_draws(draws)
    is_collection = len(results) == 1 and isinstance(results[0], Mapping | list | tuple)
    given = results[0] if is_collection else results
    if not isinstance(given, Mapping):
        given = {f"fit{place}": result for place, result in enumerate(given, 1)}
    if len(everything := {**given, **named}) < 2:
        raise pf.InputError("compare needs at least two results.")
    check_comparable(everything)
    return Comparison(everything, draws, seed, evidence)


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"comparison.compare": compare}
