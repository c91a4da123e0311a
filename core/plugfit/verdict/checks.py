"""The last stage of the verdict: each class in `plugfit.checks` looks at the settled verdicts."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..cost.total import Cost
from ..kernels import Floats, Ints
from ..protocols import Bools
from ..registry.lookup import checks
from .doubts import DOUBTS, OTHER
from .verdicts import Verdicts

PATTERNED = -1  # a finding that is no flag: the residuals are not noise, so `auto` searches on


class Finding(NamedTuple):
    """What a check holds against some fits.

    Attributes:
        doubt: a sentence that says what is wrong and what to do; or one of the bits of `DOUBTS`.
        fits: which have it, as a boolean array or as their places.
        parameters: the place of the parameter concerned, for each of those fits.
        direction: a step that leads lower.
    """

    doubt: str | int
    fits: Ints | Bools
    parameters: Ints | None = None
    direction: Floats | None = None


class FitKind(NamedTuple):
    """What a check's `applies` is told. It holds no data, so the answer serves for repeats too."""

    names: tuple[str, ...]  # of the free parameters
    needs_errors: bool  # False for the refits of a resampler
    is_bare: bool  # a cost with no errors
    is_robust: bool  # a loss that is no likelihood
    is_squared: bool  # a sum of squares
    is_chi2: bool  # one whose value alone gives the goodness of fit
    is_probed: bool  # a model names parameters whose intervals are to be tested


class Check(Protocol):
    """What `plugfit.checks` holds. With `applies(kind)`, it is spared other kinds of fit."""

    def check(self, cost: Cost, verdicts: Verdicts, sets: Ints, /) -> Iterable[Finding]:
        """Read the verdicts, and leave them as they are. Pass `sets` on to the cost's evaluator."""


@functools.lru_cache(maxsize=64)
def checks_for(kind: FitKind, changes: int) -> list[Check]:
    """Those that apply to this kind of fit, after that many `changes` to the registry."""
    chosen = []
    for check in map(checks.create, checks):
        try:
            if not hasattr(check, "applies") or check.applies(kind):
                chosen.append(check)
        except Exception as error:
            checks.blame(check, error)
    return chosen


def run_checks(chosen: Sequence[Check], cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """No check sees another's findings, so their order does not matter."""
    findings: list[tuple[Check, Finding]] = []
    try:
        for check in chosen:
            for finding in check.check(cost, verdicts, sets):
                findings.append((check, finding))
        for check, finding in findings:  # noqa: B007 - it is blamed below
            _record(finding, verdicts)
    except Exception as error:
        checks.blame(check, error)


def _record(finding: Finding, verdicts: Verdicts) -> None:
    doubt, has_it = finding.doubt, np.zeros(len(verdicts.points), bool)
    has_it[finding.fits] = True
    if not np.count_nonzero(has_it):
        return
    if isinstance(doubt, str):
        earlier = verdicts.objections
        verdicts.objections = {**earlier, doubt: has_it | earlier.get(doubt, False)}
    elif doubt == PATTERNED:
        verdicts.patterned = has_it if verdicts.patterned is None else has_it | verdicts.patterned
    elif doubt not in DOUBTS or doubt == OTHER:
        raise ValueError(f"{doubt!r} is neither a sentence nor one of the bits of DOUBTS")
    else:
        verdicts.doubts[has_it] |= doubt
        if finding.parameters is not None:
            marks = verdicts.marks
            marks[finding.fits, finding.parameters] |= doubt
            verdicts.marks = marks
    if finding.direction is not None:
        verdicts.directions[has_it] = finding.direction
