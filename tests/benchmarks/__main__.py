"""python -m tests.benchmarks [GROUP | GROUP.NAME ...] prints plugfit beside its peers."""

import importlib
import sys

GROUPS = [
    "single",
    "batches",
    "likelihoods",
    "uncertainty",
    "coverage",
    "sampling",
    "local",
    "search",
    "models",
    "files",
]

for wanted in sys.argv[1:] or GROUPS:
    group, _, name = wanted.partition(".")
    if group not in GROUPS:
        sys.exit(f"There is no group {group!r}. The groups are {', '.join(GROUPS)}.")
    for benchmark in importlib.import_module(f"{__package__}.{group}").BENCHMARKS:
        if name in ("", benchmark.__name__):
            benchmark()
