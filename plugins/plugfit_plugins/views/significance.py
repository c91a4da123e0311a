"""How unlikely the data are if one parameter is 0."""

import math
from collections.abc import Mapping

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.errors import warn_unless_ok
from plugfit.inputs import Seed, check_seed

from ..report.layout import wrapped
from .hypotheses import asymptotic, methods, search, simulation, single_count, upcrossings
from .hypotheses.event_counts import has_counts
from .hypotheses.experiments import why_not_repeatable
from .hypotheses.signal import Signal
from .hypotheses.simulation import Tail
from .hypotheses.undefined import Sought, sought_ranges, undefined_names


@attrs.frozen(repr=False)
class Significance:
    """The test of a parameter against 0, from `Result.significance`. Print it for a summary.

    Attributes:
        z: the significance in standard deviations. It is negative for a deficit, and for a search
            that found less than noise usually gives.
        p_value: the chance of so large an excess if the parameter is 0; with two `sides`, of so
            large a departure either way.
        error, p_value_error: the standard errors of these two where they are estimates, or 0.
        method: "exact", "asymptotic" or "simulation", with so many `draws`.
        searched: the range of each parameter that is undefined without a signal. If there are any,
            z and the p-value are global, and `local` is the test with those held at their fit.
        notes: sentences on how it was found.
        flags: a sentence for each reason to doubt it, with what to do.
    """

    name: str
    z: float
    p_value: float
    error: float
    p_value_error: float
    sides: int
    method: str
    draws: int
    notes: tuple[str, ...]
    flags: tuple[str, ...]
    searched: Mapping[str, tuple[float, float]] = attrs.field(factory=dict)
    local: "Significance | None" = None

    @property
    def ok(self) -> bool:
        """Whether there are no `flags`."""
        return not self.flags

    def _numbers(self) -> str:
        z = f"z = {self.z:.2f}" + (f" ± {max(self.error, 0.01):.2f}" if self.error else "")
        if self.sides == 1 and self.z == 0 and self.p_value > 0.5:  # z = 0 would mean one half
            z = "no excess"
        p = f"= {self.p_value:.2g}" if self.p_value or math.isinf(self.z) else "< 1e-300"
        method = f"{self.draws} simulations" if self.draws else self.method
        return f"{z}, p {p} ({'one' if self.sides == 1 else 'two'}-sided, {method})"

    def __str__(self) -> str:
        if self.local is None:
            lines = [f"{self.name} against 0: {self._numbers()}"]
        else:
            lines = [f"{self.name} against 0", f"  global: {self._numbers()}"]
            lines.append(f"  local:  {self.local._numbers()}")
        return "\n".join([*lines, *wrapped(self.notes), *wrapped(self.flags, "! ")])

    __repr__ = __str__


@attrs.frozen
class _Test:
    """One call's options."""

    sides: int
    method: str
    draws: int | None
    rng: np.random.Generator

    def local(self, signal: Signal) -> Significance:
        """For a signal whose other parameters all keep their meaning without it."""
        choice, direction = methods.choose(signal, self.method), self._direction(signal)
        notes, flags, draws = [choice.reason], [*signal.flags, *choice.flags], 0
        if choice.method == methods.EXACT:
            tail = Tail(single_count.log_tail(signal, direction))
        elif choice.method == methods.ASYMPTOTIC or math.isinf(signal.null_rise):
            z = 0.0 if signal.is_absent else asymptotic.local_z(signal, signal.null_rise)
            tail = Tail(float(special.log_ndtr(-z)))
            if signal.is_positive:
                flags += methods.profile_flags(signal, self.method, signal.step)
        elif signal.is_absent:
            tail = Tail(0.0)  # no data give a smaller excess than none, so nothing is drawn
        else:
            draws = self.draws or methods.default_draws(signal)
            tail = simulation.log_tail(signal, direction, draws, self.rng)
        found = self._outcome(signal, tail, choice.method, draws, notes, flags)
        if choice.method == methods.EXACT and self.sides == 1:
            # The observed count lies in both tails, so for a deficit this is more than the rest.
            p_value = math.exp(single_count.log_tail(signal, signal.forward))
            return attrs.evolve(found, p_value=p_value)
        return found

    def anywhere(self, signal: Signal, names: list[str]) -> Significance:
        """For a signal that was sought over the ranges of these parameters."""
        local = self.local(signal.holding(names))
        sought, direction = sought_ranges(signal, names), self._direction(signal)
        searched = {name: (own.low, own.high) for name, own in sought.items()}
        notes = _search_notes(signal, sought)
        if signal.is_absent:
            notes = (*local.notes, *notes)
            return attrs.evolve(local, p_value=1.0, notes=notes, searched=searched, local=local)
        obstacle, method, draws = why_not_repeatable(signal), methods.ASYMPTOTIC, 0
        if not (obstacle or self.method == methods.ASYMPTOTIC):
            method, draws = methods.SIMULATION, self.draws or methods.default_draws(signal, True)
            tail, is_covered = search.global_tail(signal, sought, [direction], draws, self.rng)
        elif len(names) == 1 and (sought[names[0]].has_bounds or sought[names[0]].is_position):
            tail, is_covered = upcrossings.global_tail(
                signal, names[0], sought[names[0]], abs(local.z)
            )
        else:
            flag = (
                f"This is the local significance, at the fitted {pf.listed(names)}, and it "
                "overstates a signal that was searched for. For the global one without simulation, "
                "give one such parameter bounds and fix any others."
            )
            return attrs.evolve(local, flags=(*local.flags, flag))
        flags = [*signal.flags, *local.flags]
        if not is_covered:
            flags.append(
                f"The ranges of {pf.listed(names)} hold more distinct signals than were tried, so "
                "the global significance may be too high. Narrow their bounds."
            )
        # Looking elsewhere cannot make a signal less likely to be noise.
        least = special.log_ndtr(-abs(local.z))
        tail = tail._replace(log_p=max(tail.log_p, least))
        notes += local.notes if obstacle else ()
        found = self._outcome(signal, tail, method, draws, [*notes], flags)
        if direction != signal.forward and self.sides == 1:  # some excess is found in any search
            found = attrs.evolve(found, p_value=1.0, p_value_error=0.0)
        elif self.sides == 1 and 0.5 < found.p_value < 1:
            z = -float(special.ndtri(found.p_value))
            density = math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
            found = attrs.evolve(found, z=z, error=found.p_value_error / density)
        return attrs.evolve(found, searched=searched, local=local)

    def _direction(self, signal: Signal) -> int:
        """The side of 0 on which the fit lies."""
        if signal.is_absent:
            return signal.forward
        return 1 if signal.value >= signal.zero else -1

    def _outcome(
        self,
        signal: Signal,
        tail: Tail,
        method: str,
        draws: int,
        notes: list[str],
        flags: list[str],
    ) -> Significance:
        """From the chance of a fit at least as far from 0, on its own side."""
        size, chance = max(0.0, -float(special.ndtri_exp(tail.log_p))), math.exp(tail.log_p)
        is_deficit = self._direction(signal) != signal.forward
        if self.sides == 2:
            p_value = min(2 * chance, 1.0)
        else:
            p_value = max(1 - chance, 0.5) if is_deficit else chance
        if signal.is_absent:
            notes.append(f"The fit has {signal.name} on its bound, so there is no excess.")
        elif is_deficit and self.sides == 1:
            notes.append(
                f"The fit has {signal.name} below 0, and this tests for an excess. With sides=2, "
                f"p = {min(2 * chance, 1.0):.2g}."
            )
        if math.isinf(signal.null_rise) and has_counts(signal):
            notes.append(f"Events were seen where none are expected without {signal.name}.")
        elif math.isinf(signal.null_rise):
            flags.append(
                f"The cost is not finite with {signal.name} = 0. Unless the data are truly "
                "impossible then, write the model so that it is defined there."
            )
        if tail.is_extrapolated:
            notes.append("Hardly any simulation reached the data, so their tail was extrapolated.")
        # The inverse of the normal tail's logarithmic slope turns an error of ln p into one of z.
        per_log = math.sqrt(math.pi / 2) * float(special.erfcx(size / math.sqrt(2)))
        return Significance(
            name=signal.name,
            z=-size if is_deficit and size else size,
            p_value=p_value,
            error=tail.error * per_log,
            p_value_error=self.sides * chance * tail.error,
            sides=self.sides,
            method=method,
            draws=draws,
            notes=tuple(filter(None, notes)),
            flags=tuple(dict.fromkeys([*flags, *methods.failure_flags(tail.failures, draws)])),
        )


def _search_notes(signal: Signal, sought: Mapping[str, Sought]) -> tuple[str, ...]:
    ranges = (
        f"{name} from {own.shown(own.low)} to {own.shown(own.high)}" for name, own in sought.items()
    )
    notes = [f"The global value allows for a search over {', and '.join(ranges)}."]
    if open_ended := [name for name, own in sought.items() if not (own.has_bounds or own.is_angle)]:
        notes.append(f"If you looked over another range, give {pf.listed(open_ended)} bounds.")
    if better := search.better_shape(signal, sought):
        where = ", ".join(f"{name} = {sought[name].shown(value)}" for name, value in better.items())
        notes.append(f"The data have a larger excess near {where}. To test it, fit from there.")
    return tuple(notes)


@attrs.frozen
class SignificanceView:
    """What `Result.significance` calls.

    Options:
        sides: 1 to test for an excess, or 2 for a departure from 0 in either direction.
        method: "auto", "asymptotic" or "simulation".
        draws: the number of simulated data sets, if any are needed; they come from the `seed`.
    """

    def __call__(
        self,
        result: pf.Result,
        name: str,
        *,
        sides: int = 1,
        method: str = "auto",
        draws: int | None = None,
        seed: Seed = 0,
    ) -> Significance:
        methods.check_options(method, draws)
        check_seed(seed)
        if sides not in (1, 2):
            raise pf.InputError(f"sides is {sides!r}. Give 1 or 2.")
        with np.errstate(all="ignore"):
            signal = Signal.of(result, name)
            if sides == 2 and signal.zero in (signal.lower, signal.upper):
                raise pf.InputError(
                    f"{name} has a bound at 0, so only one side can be tested. Leave sides out, or "
                    "fit without that bound."
                )
            signal = signal.without_stalled_deficit() if sides == 1 else signal
            test = _Test(sides, method, draws, np.random.default_rng(seed))
            names = undefined_names(signal)
            found = test.anywhere(signal, names) if names else test.local(signal)
        warn_unless_ok(found.flags, stacklevel=3)
        return found


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"significance": SignificanceView}
