"""Run a resampler, and check what it returns."""

import secrets
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ..errors import InputError, PluginError, warn_unless_ok
from ..inputs.options import Seed, check_seed
from ..registry.lookup import resamplers
from .samples import Samples, check_draws

if TYPE_CHECKING:
    from .result import Result

_DEFAULT_DRAWS = 1000


def resample(
    result: "Result", shown: "Result", strategy: Any, draws: int | None, seed: Seed
) -> Samples:
    """`shown` is the copy of the result that the resampler gets, with the workers to use."""
    resampler = resamplers.create(strategy)
    label = resamplers.label(resampler)
    check_seed(seed)
    if draws is not None:
        check_draws(draws, len(result.names))
    if not result.names or not np.isfinite(result.cost):
        raise InputError("This result has no fitted parameters to resample.")
    seed = secrets.randbits(63) if seed is None else seed  # so that it can be recorded
    try:
        with np.errstate(all="ignore"):
            count = draws or getattr(resampler, "default_draws", _DEFAULT_DRAWS)
            samples = resampler.resample(shown, count, np.random.default_rng(seed))
    except Exception as error:
        resamplers.blame(resampler, error)
    if not isinstance(samples, Samples):
        raise PluginError(
            f"The resampler {label!r} must return plugfit.Samples, not {samples!r:.200}."
        )
    seed = int(seed) if isinstance(seed, int | np.integer) else None
    samples = attrs.evolve(samples, method=samples.method or label, result=result, seed=seed)
    warn_unless_ok(samples.flags, stacklevel=3)
    return samples
