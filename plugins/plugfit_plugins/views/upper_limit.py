"""Upper limits by CLs (Read, J. Phys. G 28, 2693, 2002).

CLs is the chance of so little signal as was seen if the parameter has a given value, over the same
chance if it is 0. So a downward fluctuation cannot exclude a signal too small to have been seen.
"""

import math
from collections.abc import Mapping

import attrs
import numpy as np

import plugfit as pf
from plugfit.errors import warn_unless_ok
from plugfit.inputs import Seed, check_seed

from ..report.layout import rounded, wrapped
from .hypotheses import asymptotic, methods, profile_shape, simulated_limits, single_count
from .hypotheses.signal import Signal
from .hypotheses.simulated_limits import Limits
from .hypotheses.undefined import sought_ranges, undefined_names

_SEEN = 3.0  # local standard deviations, from which a peak's own shape can be fitted
_NO_EXPECTED = (
    "No expected limit is given. It would have to come from the profile of these data, which is "
    "too far from a parabola to show what data without a signal would give."
)


@attrs.frozen(repr=False)
class UpperLimit:
    """The CLs limit on a parameter, from `Result.upper_limit`. Print it for a summary.

    Attributes:
        value: larger values are excluded at this `level`. It is inf if the data exclude none.
        error: its standard error from the simulation, or 0.
        expected: the median limit of experiments without a signal.
        bands: for 1 and 2 standard deviations, the (low, high) range of their limits. This and
            `expected` are None where they cannot be known, and a note says why.
        method: "exact", "asymptotic" or "simulation", with so many `draws`.
        notes: sentences on how it was found.
        flags: a sentence for each reason to doubt it, with what to do.
    """

    name: str
    value: float
    level: float
    error: float
    expected: float | None
    bands: Mapping[int, tuple[float, float]] | None
    method: str
    draws: int
    notes: tuple[str, ...]
    flags: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether there are no `flags`."""
        return not self.flags

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        value = _digits(self.value, 4)
        if self.error > 1e-4 * self.value:
            value = " ± ".join(rounded(self.value, self.error))
        method = f"{self.draws} simulations" if self.draws else self.method
        lines = [f"{self.name} < {value} at {100 * self.level:.6g}% (CLs, one-sided, {method})"]
        if self.expected is not None and self.bands is not None:
            bands = "; ".join(
                f"{n}σ: {_digits(low)} to {_digits(high)}" for n, (low, high) in self.bands.items()
            )
            lines.append(f"  expected without a signal: {_digits(self.expected)} ({bands})")
        return "\n".join([*lines, *wrapped(self.notes), *wrapped(self.flags, "! ")])

    __repr__ = __str__


def _digits(number: float, count: int = 3) -> str:
    """To so many digits, with any trailing zeros, and with an exponent only where it is needed."""
    return f"{number:.0f}" if 10 ** (count - 1) <= number < 1e6 else f"{number:#.{count}g}"


def _limit(
    signal: Signal,
    level: float,
    method: str,
    draws: int | None,
    rng: np.random.Generator,
    has_free_shape: bool = False,
) -> UpperLimit:
    choice, size = methods.choose(signal, method), 1 - level
    notes, used = [choice.reason], 0
    if choice.method == methods.EXACT:
        value, expected = single_count.limits(signal, size)
        found = Limits(value, 0.0, expected)
    elif choice.method == methods.SIMULATION:
        used = draws or methods.default_draws(signal)
        found = simulated_limits.limits(signal, size, used, rng)
    else:
        # In data without a signal a free shape would slip away, and show no sensitivity.
        of = asymptotic.observed_sensitivity if has_free_shape else asymptotic.expected_sensitivity
        sensitivity = of(signal)
        (value,) = asymptotic.observed_limits(signal, sensitivity, np.array([size]))
        found = Limits(float(value), 0.0, asymptotic.expected_limits(signal, sensitivity, size))
    if found.is_upper_bound:
        notes.append(
            "Hardly any simulation fell as low as the data, so CLs was taken as the likelihood "
            "ratio. That is exact for no events, and otherwise errs a little high."
        )
    flags = [*signal.flags, *choice.flags, *methods.failure_flags(found.failures, used)]
    if math.isinf(found.value):
        flags.append(_why_unlimited(signal))
    elif choice.method == methods.ASYMPTOTIC:
        reach = found.value - max(signal.value, signal.zero)
        flags += methods.profile_flags(signal, method, reach)
    lowest, low, median, high, highest = found.expected.tolist()
    is_known = True
    if choice.method == methods.ASYMPTOTIC and asymptotic.has_only_profile(signal):
        is_known = profile_shape.holds_without_signal(signal, highest)
    if not (is_known or has_free_shape):
        notes.append(_NO_EXPECTED)
    return UpperLimit(
        name=signal.name,
        value=found.value,
        level=level,
        error=found.error,
        expected=median if is_known else None,
        bands={1: (low, high), 2: (lowest, highest)} if is_known else None,
        method=choice.method,
        draws=used,
        notes=tuple(filter(None, notes)),
        flags=tuple(flags),
    )


def _why_unlimited(signal: Signal) -> str:
    if math.isfinite(signal.upper):
        return (
            f"No value of {signal.name} up to its bound {signal.upper:g} is excluded. Raise that."
        )
    return (
        f"The data set no upper limit on {signal.name}, since other parameters can make up for it. "
        "Fix those, or give them priors."
    )


def _limit_of_free_shape(
    signal: Signal,
    names: list[str],
    level: float,
    method: str,
    draws: int | None,
    rng: np.random.Generator,
) -> UpperLimit:
    """A peak that is not there could hide anywhere, or be narrower than the data resolve. So its
    limit is for the fitted shape. One that is seen has its shape profiled like the rest."""
    found = _limit(signal.holding(names), level, method, draws, rng)
    fit, sought = signal.fit, sought_ranges(signal, names)
    is_determined = math.isfinite(fit.covariance[signal.place, signal.place])
    is_seen = signal.value > 0 and asymptotic.local_z(signal, signal.null_rise) >= _SEEN
    if not is_seen:
        shape = ", ".join(f"{n} = {own.shown(fit.x[fit.place(n)])}" for n, own in sought.items())
        note = f"It is for a signal with {shape}, as fitted. Fix these for a limit on another."
        flag = f"The fit cannot tell {signal.name} from {pf.listed(names)}, so choose their values."
        flags = found.flags if is_determined or signal.is_absent else (*found.flags, flag)
        return attrs.evolve(found, notes=(*found.notes, note), flags=flags)
    if is_determined:
        signal = signal.within({n: own[:2] for n, own in sought.items() if not own.is_angle})
    free = _limit(signal, level, method, draws, rng, has_free_shape=True)
    note = f"The expected limits are for a signal with the fitted {pf.listed(names)}."
    wider = free if free.value > found.value else found
    notes = tuple(dict.fromkeys([*wider.notes, _NO_EXPECTED if found.expected is None else note]))
    return attrs.evolve(wider, expected=found.expected, bands=found.bands, notes=notes)


@attrs.frozen
class UpperLimitView:
    """What `Result.upper_limit` calls.

    Options:
        method: "auto", "asymptotic" or "simulation".
        draws: the number of simulated data sets, if any are needed.
    """

    def __call__(
        self,
        result: pf.Result,
        name: str,
        level: float,
        seed: Seed,
        *,
        method: str = "auto",
        draws: int | None = None,
    ) -> UpperLimit:
        methods.check_options(method, draws)
        check_seed(seed)
        if level <= 0.5:
            raise pf.InputError(f"level is {level:g}. A limit needs one above 0.5, such as 0.95.")
        rng = np.random.default_rng(seed)
        with np.errstate(all="ignore"):
            signal = Signal.of(result, name).without_stalled_deficit()
            if signal.upper == signal.zero:
                raise pf.InputError(
                    f"{name} cannot be positive, so it has no upper limit. For a limit on its "
                    f'size, ask for "-{name}".'
                )
            if names := undefined_names(signal):
                found = _limit_of_free_shape(signal, names, level, method, draws, rng)
            else:
                found = _limit(signal, level, method, draws, rng)
        warn_unless_ok(found.flags, stacklevel=3)
        return found


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"upper-limit": UpperLimitView}
