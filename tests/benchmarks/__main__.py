"""python -m tests.benchmarks [GROUP | GROUP.NAME ...] prints plugfit beside its peers."""

import importlib
import sys

TIMINGS = "single breadth written batches likelihoods parameters uncertainty sampling".split()
TIMINGS += "solvers tables lab local calls files".split()
TIMINGS += "outcomes histograms events limits posteriors evidence".split()
# Success rates; these take minutes each.
STUDIES = "search starts models spectra instruments coverage calibration audit fuzzing".split()
STUDIES += ["limit_coverage"]

for wanted in sys.argv[1:] or TIMINGS:
    group, _, name = wanted.partition(".")
    if group not in TIMINGS + STUDIES:
        sys.exit(f"There is no group {group!r}. The groups are {', '.join(TIMINGS + STUDIES)}.")
    for benchmark in importlib.import_module(f"{__package__}.{group}").BENCHMARKS:
        if name in ("", benchmark.__name__):
            benchmark()
