"""The entry function `sample`."""

from typing import Any, Unpack

from ..inputs.options import Options
from ..protocols import Choice, Resampler
from ..registry.lookup import tools
from ..results.resampling import resample
from ..results.result import Result
from ..results.samples import Samples
from .entry import objective_and_options, shows_options


@shows_options
def sample(
    objective: Any,
    *,
    kind: str | None = None,
    sampler: Choice | Resampler[Result, Samples] = "mcmc",
    draws: int | None = None,
    **options: Unpack[Options],
) -> Samples:
    """Draw from a posterior, which need have no useful mode.

    Args:
        objective, kind: as for `minimize`. A function must have the kind "nll" or "residuals".
        sampler, draws: as for `Result.resample`. `seed` and `max_evaluations` are the sampler's,
            and `optimizer`, `callback` and `keep_path` concern only the search for its start.
    """
    objective, options = objective_and_options(objective, kind, options)
    start, sampler = tools["resamplers.start_of_chains"](objective, sampler, draws, options)
    return resample(start, start, sampler, draws, options.get("seed"))
