"""Keep equal weights where weighing each data set by its own scatter leaves no minimum.

With an imperfect model, the quietest data sets may be served best by a rate that runs off to
infinity, though the data as a whole determine it well.
"""

from collections.abc import Callable

import plugfit as pf
from plugfit.inputs import Options

from ..optimizers.auto.budget import lacks_minimum

KEPT_POOLED = (
    "Weighed by their own scatters the data sets have no proper minimum, so they are given one "
    'scatter for all. Pass scatter="separate" to see that fit.'
)


def without_runaway(fit: Callable[[str | None], pf.Result], options: Options) -> pf.Result:
    """`fit(scatter)` makes the joint fit with that value of the keyword."""
    result = fit(scatter := options.get("scatter"))
    cost, verdicts, run, *_ = result.solution
    if scatter is None and len(cost.noise_groups) > 1 and not run.stopped:
        if lacks_minimum(verdicts)[0]:
            pooled = fit("pooled")
            if not lacks_minimum(pooled.solution.verdicts)[0]:
                pooled.solution.run.notes.append(KEPT_POOLED)
                return pooled
    return result
