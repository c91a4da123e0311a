"""The binomial likelihood, as deviance residuals."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.inputs import ModelCapabilities
from plugfit.kernels import Floats
from plugfit.protocols import Bools

from ...kit import options
from ..counting.whole_numbers import faults
from ..generative import Generative
from .deviance import deviance_p_values
from .shares import as_shares

_NO_OUTCOMES = 1e-3  # expected in all the rows together: too few to move a fit
_FEWEST_ROWS = 50  # to share that among, so that no probability can go noticeably beyond 0 or 1
_NEAR = 3e-4  # relative to what was seen; an expectation so near to it takes the series
_TINY = 1e-30  # added to a count of 0 before it is divided by. Its logarithm is multiplied by 0
_KEPT_OF_SHARES = (0.98, 0.85, 0.5, 0.1)  # of their spread, in turn, until a guess is possible
_CERTAIN = 1e-3  # a row that expects fewer of one outcome, and has none, is fitted as certain
_FEW_TRIALS = 2  # in each row. Least squares then takes several times as many steps as Newton
_MOST_LEVERAGE = 0.5  # of the 1 that a parameter has, for all such rows together

_FRACTIONS = (
    "y or trials is not in whole numbers, so errors from counting do not hold. Give the number of "
    "successes as y, and not their share. For expected counts with no noise (Asimov data), give "
    'the objective the option fractions="allow".'
)
_SEPARATED = (
    "In some rows the probability has run to 0 or 1. If successes and failures are completely "
    "separated there, the likelihood has no maximum: quote a limit from result.profile, or give a "
    "prior."
)
_AT_CERTAINTY = (
    "The fit rests on rows in which the model gives a probability of 0 or 1, so its errors do not "
    "hold. Either successes and failures are completely separated, and the likelihood has no "
    "maximum, or a probability is at its limit. Quote the limit from result.profile, or give a "
    "prior."
)


@attrs.frozen
class Binomial(Generative):
    """For y successes in so many `trials`. The model gives the probability of a success.

    `result.chi2` is the deviance, and errors come from the Fisher information.

    Options:
        fractions: what to do if y or the trials are not whole numbers: "refuse" them, "flag" the
            fit, or "allow" them, for expected counts with no noise (Asimov data).
    """

    fractions: str = options.one_of("refuse", "flag", "allow")
    kind: ClassVar = "residuals"
    measure: ClassVar = "successes"
    is_pure: ClassVar = True
    uses: ClassVar = ("y", "trials")
    requires: ClassVar = ("y", "trials")

    def check(self) -> None:
        self.require_real()
        data = self.data
        if self.fractions == "refuse":
            if not data.trials.any():
                raise pf.InputError("trials is 0 in every row, so there is nothing to fit.")
            if _has_fractions(data.y.reshape(1, -1), data.trials.reshape(1, -1)).item():
                raise pf.InputError(_FRACTIONS)
            # Its copies get other data: a row of a batch, or the exact curve of another fit.
            object.__setattr__(self, "fractions", "flag")

    # The likelihood

    @property
    def _negligible(self) -> float:
        """An expected number of outcomes below this is as good as 0."""
        return _NO_OUTCOMES / max(len(self.data), _FEWEST_ROWS)

    def terms(self, values: pf.Values) -> Floats:
        """The signed roots of each row's deviance."""
        successes, trials = self.data.y, self.data.trials
        failures, expected = trials - successes, trials * self.predict(values)
        excess = successes - expected
        per_success, per_failure = 1 / (successes + _TINY), 1 / (failures + _TINY)
        # By how much each outcome's expectation exceeds what was seen, relatively.
        t, u = -excess * per_success, excess * per_failure
        logs = special.xlogy(successes, expected * per_success) + special.xlogy(failures, 1 + u)
        # The logarithms cancel where the two nearly agree, and where they do the slope is 0/0.
        series = per_success * (1 + t * (t / 2 - 2 / 3)) + per_failure * (1 + u * (u / 2 - 2 / 3))
        weight = np.where(t * t + u * u < _NEAR**2, series, -2 * logs / (excess**2 + _TINY**2))
        # A unanimous row's cost falls all the way to certainty, where the root has an infinite
        # slope and then fails. Continued as a straight line, it has an ordinary minimum there.
        is_certain = _is_unanimous(successes, trials, excess, self._negligible)
        return excess * np.sqrt(np.where(is_certain, 2 / self._negligible, weight))

    def information(self, values: pf.Values) -> Floats:
        """2√n·arcsin √p, whose JᵀJ is the Fisher information. It is continued as the terms are."""
        trials, chance = self.data.trials, self.predict(values)
        excess = self.data.y - trials * chance
        angle = 2 * np.sqrt(trials) * np.arcsin(np.sqrt(chance))
        is_certain = _is_unanimous(self.data.y, trials, excess, self._negligible)
        return np.where(is_certain, -excess / math.sqrt(self._negligible), angle)

    def normalization(self, values: pf.Values) -> float:
        """What the cost lacks of the binomial distribution's -2 ln L."""
        successes, trials, chance = self.data.y, self.data.trials, self._chances(values)
        failures = trials - successes
        ways = -np.log1p(trials) - special.betaln(successes + 1, failures + 1)
        logs = ways + special.xlogy(successes, chance) + special.xlog1py(failures, -chance)
        return float(-2 * logs.sum() - np.sum(self.terms(values) ** 2))

    def _chances(self, values: pf.Values) -> Floats:
        """The probabilities, without the little by which a fit may overstep 0 or 1."""
        return np.clip(self.predict(values), 0, 1)

    def explain(self, values: pf.Values) -> str | None:
        """Names the rows in which the model gives no probability, or rules out what happened."""
        successes, chance = self.data.y, self.predict(values)
        if (wrong := (chance <= 0) & (successes > 0)).any():
            return f"The probability is 0 or less despite successes in {pf.rows_where(wrong)}"
        if (wrong := (chance >= 1) & (successes < self.data.trials)).any():
            return f"The probability is 1 or more despite failures in {pf.rows_where(wrong)}"
        return None

    @property
    def has_large_residuals(self) -> bool:
        """With so few trials, no curve comes near the shares of successes."""
        return bool(self.data.trials.max() <= _FEW_TRIALS)

    # Starting

    @property
    def guess(self) -> Callable[[], pf.Values] | None:
        """Gives the model's guesses for the shares of successes; None if it makes no guesses."""
        return self._guess if ModelCapabilities(self.model).guess else None

    def _guess(self) -> pf.Values:
        """A curve through the shares may overstep 0 or 1. Then they are drawn toward their mean."""
        mean = (self.data.y.sum() + 0.5) / (self.data.trials.sum() + 1)
        shares = as_shares(self.data)
        for kept in _KEPT_OF_SHARES:
            guesses = self.model.guess(shares.replace(y=mean + kept * (shares.y - mean)))
            if guesses.keys() != set(self.parameters) or np.isfinite(self.terms(guesses)).all():
                break
        return guesses

    # The verdict

    def p_values(self, minimum: pf.Minimum) -> Floats | None:
        """None for single trials, whose deviance says nothing about the fit."""
        trials = _counted(minimum, "trials")
        if trials.max() <= 1:
            return None
        p_values = deviance_p_values(trials, minimum.differentiate(Binomial.predict), minimum)
        if self.fractions == "allow":
            p_values[_has_fractions(_counted(minimum, "y"), trials)] = np.nan
        return p_values

    def checks(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """Flags for y that are no counts, and for a fit that rests on certainties."""
        found, successes, trials = {}, _counted(minimum, "y"), _counted(minimum, "trials")
        if self.fractions != "allow":
            found[_FRACTIONS] = _has_fractions(successes, trials)
        if np.count_nonzero(is_certain := _certain_rows(minimum, successes, trials)):
            slopes = minimum.roots @ minimum.differentiate(Binomial.information)[:, :-1]
            leverages = np.sum(np.square(slopes).sum(axis=1), axis=1, where=is_certain)
            found[_AT_CERTAINTY] = leverages > _MOST_LEVERAGE
        return found

    def causes(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """For the check "no-maximum": the fits that have run to certainty in some rows."""
        is_certain = _certain_rows(minimum, _counted(minimum, "y"), _counted(minimum, "trials"))
        return {_SEPARATED: np.count_nonzero(is_certain, axis=1) > 0}

    # Simulating

    def noise(self, curve: Floats, sigma: Floats | None, values: pf.Values) -> Floats:
        """The standard deviation of a new share of successes, in as many trials as the data had."""
        if sigma is not None:
            return sigma
        trials, whole = self.data.trials, self.data.whole
        if not np.ptp(trials):
            trials = trials.flat[0]
        elif not _are_same(curve, self.predict_all(values)):
            raise pf.InputError(
                "The numbers of trials vary, so a prediction band at new x needs sigma=, which for "
                "n trials is sqrt(p*(1 - p)/n)."
            )
        elif whole is not None:
            trials = whole.spread(trials)
        with np.errstate(all="ignore"):
            return np.sqrt(np.maximum(curve * (1 - curve), 0) / trials)

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        trials = np.rint(self.data.trials).astype(np.int64)
        successes = rng.binomial(trials, self._chances(values), (count, *self.data.shape))
        return {"y": successes.astype(float)}


def _counted(minimum: pf.Minimum, name: str) -> Floats:
    """Each fit's y or trials, with 0 in the rows that it leaves out."""
    found = minimum.column(name)
    weights = minimum.weights
    return np.where(weights > 0, found, 0.0) if isinstance(weights, np.ndarray) else found


def _is_unanimous(successes: Any, trials: Any, excess: Any, within: float) -> Any:
    """Whether a row has only one outcome, and fewer than `within` of the other are expected."""
    return ((successes <= 0) & (excess > -within)) | ((successes >= trials) & (excess < within))


def _certain_rows(minimum: pf.Minimum, successes: Floats, trials: Floats) -> Bools:
    excess = successes - trials * minimum.evaluate(Binomial.predict)
    return _is_unanimous(successes, trials, excess, _CERTAIN) & (trials > 0)


def _has_fractions(successes: Floats, trials: Floats) -> Bools:
    """For each row of both."""
    if not np.count_nonzero(np.rint(both := np.concatenate([successes, trials])) != both):
        return np.zeros(len(successes), bool)  # the usual case, quickly
    return faults(successes).has_fractions | faults(trials).has_fractions


def _are_same(curve: Floats, own: Floats) -> bool:
    return curve.shape == own.shape and np.allclose(np.where(np.isnan(curve), own, curve), own)


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"binomial": Binomial}
