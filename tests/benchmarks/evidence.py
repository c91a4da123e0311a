"""ln Z beside dynesty, and whether its stated error holds, on problems whose answer is known."""

import time

import numpy as np

from .. import evidences
from .harness import Table, race

_LIVE_POINTS = 500  # dynesty's default
_SEEDS = 6

RACED = {
    "linear, 3 parameters": evidences.linear,
    "two separated modes, 2": evidences.separated,
    "two shells, 2": evidences.shells,
    "peak search, 2": evidences.peak_search,
    "curved valley, 2": evidences.bananas,
}
CHECKED = {
    **RACED,
    "eggbox, 2": evidences.eggbox,
    "frequency search, 3": evidences.frequency_search,
    "heavy tails, 4": evidences.heavy_tails,
    "three like peaks, 6": evidences.like_peaks,
    "piled against bounds, 10": evidences.piled,
    "funnel, 10": evidences.funnel,
    "linear, 20": lambda: evidences.linear(20),
}


def _dynestys(known):
    """The seconds, ln Z and its error."""
    import dynesty

    begin = time.perf_counter()
    sampler = dynesty.NestedSampler(
        known.log_likelihood,
        known.from_unit,
        len(known.result.x),
        nlive=_LIVE_POINTS,
        bootstrap=0,  # its default takes several times as long on these
        rstate=np.random.default_rng(0),
    )
    sampler.run_nested(print_progress=False)
    return time.perf_counter() - begin, sampler.results.logz[-1], sampler.results.logzerr[-1]


def speed():
    """dynesty's error falls as the root of its time, so at equal error the ratio is far greater."""
    table = Table("The evidence, each with its default settings", "dynesty")
    for label, problem in RACED.items():
        known = problem()
        (seconds,), (ours,) = race(lambda known=known: known.result.evidence(seed=0), seconds=0)
        their_seconds, value, error = _dynestys(known)
        assert ours.ok and ours.error < error
        assert abs(ours.value - known.log_z) < 4 * ours.error, (ours, known.log_z)
        assert abs(value - known.log_z) < 4 * error, (value, error, known.log_z)
        equal = their_seconds * (error / ours.error) ** 2 / seconds
        remark = f"errors {ours.error:.3f} and {error:.2f}; scaled to equal error, {equal:,.0f}×"
        table.row(label, [seconds, their_seconds], remark)
    table.close()


def honesty(problems=CHECKED, seeds=_SEEDS):
    """A pull is the miss in stated errors. Their root mean square should be near 1."""
    print(f"\nThe evidence against its known value, over {seeds} seeds")
    print(f"{'':34}" + "".join(f"{name:>12}" for name in ("miss", "error", "rms pull", "flagged")))
    pulls = []
    for place, (label, problem) in enumerate(problems.items()):
        known = problem()
        found = [evidences.quietly(known.result.evidence, 1000 * place + s) for s in range(seeds)]
        misses = np.array([own.value - known.log_z for own in found])
        errors = np.array([own.error for own in found])
        pulls += [*(misses / errors)]
        cells = misses.mean(), errors.mean(), np.sqrt(np.mean((misses / errors) ** 2))
        flagged = sum(not own.ok for own in found)
        print(
            f"{label:34}" + "".join(f"{cell:12.3f}" for cell in cells) + f"{flagged:12}", flush=True
        )
    within = [np.mean(np.abs(pulls) < most) for most in (1, 2)]
    print(f"Within one error {within[0]:.0%}, and within two {within[1]:.0%}, of {len(pulls)}")


BENCHMARKS = [speed, honesty]
