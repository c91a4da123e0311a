"""A template that several data sets of a joint fit share, and that each takes for its own."""

import collections
from collections.abc import Iterator

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Ints
from plugfit.verdict import FAILED, UNDETERMINED, Finding, FitKind

_MOST_EXCESS = 0.2  # of a variance, by which a 95% interval would miss 7% of the time
_SENTENCE = (
    "Several data sets have the same template for {}. Its noise counts as independent in each, so "
    "errors that combine them are too small. Fit the sum of their histograms, give each data set "
    "its own part of the template's events, or use a template with more events."
)


@attrs.frozen
class SharedTemplates:
    """Flags a fit if that common noise adds much to the variance of any sum of its parameters."""

    def applies(self, kind: FitKind) -> bool:
        """To a likelihood that is no sum of squares, if its errors are wanted."""
        return kind.needs_errors and not (kind.is_bare or kind.is_squared)

    def check(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> Iterator[Finding]:
        """Compare the variance from each shared template with what the errors allow for."""
        parts = [part for part in cost.parts if hasattr(part.objective, "template_influences")]
        is_judged = (verdicts.doubts & (FAILED | UNDETERMINED)) == 0
        if len(parts) < 2 or not (cost.k and is_judged.any()):
            return
        by_sample = collections.defaultdict(list)
        for part in parts:
            minimum = pf.Minimum(part, verdicts.points, sets, verdicts.costs)
            minimum.roots = part.own_points(verdicts.roots)
            for influence in part.objective.template_influences(minimum):
                by_sample[influence.sample].append(influence)
        if not (shared := [uses for uses in by_sample.values() if len(uses) > 1]):
            return
        excess = np.zeros((len(verdicts.points), cost.k, cost.k))
        for uses in shared:
            together = np.sum([own.actual for own in uses], axis=0)
            excess += together @ together.mT - sum(own.assumed @ own.assumed.mT for own in uses)
        largest = np.linalg.eigvalsh(np.nan_to_num(excess, posinf=0, neginf=0))[:, -1]
        names = pf.listed([repr(uses[0].name) for uses in shared])
        yield Finding(_SENTENCE.format(names), is_judged & (largest > _MOST_EXCESS))


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"shared-templates": SharedTemplates}
