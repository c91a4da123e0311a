"""Timing and printing, shared by the benchmarks."""

import statistics
import time
import tracemalloc

import numpy as np


def race(*runners, seconds=1.0, least=3):
    """The best time of each, taken in turns so that a noisy moment falls on all. Also their
    answers."""
    answers, best = [], []
    for runner in runners:
        runner() if least > 1 else None  # so that compilation and imports are left out
        begin = time.perf_counter()
        answers.append(runner())
        best.append(time.perf_counter() - begin)
    end, rounds = time.perf_counter() + seconds, 1
    while rounds < least or (least > 1 and time.perf_counter() < end):
        for place, runner in enumerate(runners):
            batch = max(1, int(0.01 / best[place]))  # so that each side's turn is as long
            begin = time.perf_counter()
            for _ in range(batch):
                runner()
            best[place] = min(best[place], (time.perf_counter() - begin) / batch)
        rounds += 1
    return best, answers


def duration(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size or unit == "µs":
            return (
                f"{seconds / size:.3g} {unit}"
                if seconds < 999 * size
                else f"{seconds / size:.0f} {unit}"
            )


def agree(ours, theirs, within=0.02):
    """Both are (values, errors). Raise unless they differ by under `within` of an error."""
    (values, errors), (peer_values, peer_errors) = (
        map(np.asarray, pair) for pair in (ours, theirs)
    )
    gap = np.maximum(np.abs(values - peer_values), np.abs(errors - peer_errors)) / peer_errors
    if not np.all(gap < within):
        raise AssertionError(f"the answers differ by {np.max(gap):.2g} errors: {ours} and {theirs}")


def peak_megabytes(runner):
    tracemalloc.start()
    runner()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


class Table:
    """Rows of plugfit's time beside its peers', and the ratio to the fastest of them."""

    def __init__(self, title, *peers):
        self.ratios = []
        print(
            f"\n{title}\n{'':34}" + "".join(f"{name:>14}" for name in ("plugfit", *peers, "ratio"))
        )

    def row(self, label, times, remark=""):
        self.ratios.append(min(times[1:]) / times[0])
        cells = "".join(f"{duration(seconds):>14}" for seconds in times)
        print(f"{label:34}{cells}{self.ratios[-1]:>13.1f}×  {remark}".rstrip(), flush=True)

    def close(self):
        print(f"{'geometric mean':34}{statistics.geometric_mean(self.ratios):.1f}×")
