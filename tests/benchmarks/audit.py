"""Whether `ok` can be trusted: thousands of random fits, each judged by SciPy.

An `ok` fit is wrong if SciPy goes on from it to a point that is more than 0.05 errors better, or
if an error is more than 10% from the one at that point. A fit is good if it ends at a minimum
that is well determined, inside its bounds, smooth, and believable for the stated errors.
"""

import collections
import warnings

import numpy as np
from scipy import stats

import plugfit as pf

from .audit_trials import trial

_OFF, _WRONG_ERROR = 0.05, 0.1
WRONG = ("ok, but off a minimum", "ok, but with wrong errors")
RIGHT, FALSE_ALARM = "ok and right", "good, but flagged"


def _is_good(case, best):
    judge = case.reference
    room = np.minimum(best.point - case.lower, case.upper - best.point) / best.errors
    freedom = len(judge.y) - len(best.point) if judge.is_stated else 0
    is_believable = not freedom or 1e-5 < stats.chi2.sf(best.cost, freedom) < 1 - 1e-5
    return bool(
        best.is_sure
        and best.rounding < 0.1
        and best.weakest > 1e-6
        and np.all(room > 0.02)
        and np.all(best.errors < judge.sizes)
        and (is_believable or case.traits["objective"] == "huber")
    )


def judged(case):
    """The outcome in words, the result, and the reference's minimum."""
    try:
        result = case.fit()
    except pf.InputError:
        return "refused: the model fails at the start", None, None
    try:
        best = case.reference.minimum(result.x, case.lower, case.upper, 40 if result.ok else 6)
    except (ValueError, TypeError, ArithmeticError):  # there are no derivatives here
        return WRONG[1] if result.ok else "rightly flagged", result, None
    if not result.ok:
        is_good = best.distance < 0.01 and _is_good(case, best)
        return FALSE_ALARM if is_good else "rightly flagged", result, best
    if best.distance > _OFF:
        return WRONG[0], result, best
    if not best.is_sure:
        return "ok, with errors that SciPy cannot check", result, best
    ratios = np.sqrt(result.covariance.diagonal()) / best.errors
    return RIGHT if np.all(np.abs(ratios - 1) < _WRONG_ERROR) else WRONG[1], result, best


def outcomes(seeds):
    """The seeds, by outcome."""
    found = collections.defaultdict(list)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for seed in seeds:
            found[judged(trial(seed))[0]].append(seed)
    return found


def verdicts(first=70000, count=6000):  # lower seeds were used in development
    found = outcomes(range(first, first + count))
    print(f"\nOutcomes of {count} random fits")
    for outcome in sorted({*found, *WRONG}):
        seeds = f"  seeds {found[outcome]}" if outcome in WRONG and found[outcome] else ""
        print(f"{outcome:44}{len(found[outcome]):6}{seeds}")
    share = len(found[FALSE_ALARM]) / len(found[FALSE_ALARM] + found[RIGHT])
    print(f"{'share of the good fits that were flagged':44}{share:6.2%}")


BENCHMARKS = [verdicts]
