"""Evaluate one point of a large fit, with its rows shared among the threads."""

import numpy as np

from plugfit.cost import NO_BATCH
from plugfit.kernels import Floats, Ints, threads

from ..qr import triangular_factor
from .codegen.machine import factorize_in_place, run
from .codegen.program import Program, Stage

_CHUNK = 16_384  # rows; fixed, so that the order of every sum is the same on any number of threads
LARGE = 3 * _CHUNK  # rows, above which threads share those of one point
_MOST_CHUNKS = 64  # in one task, so that Ctrl-C is soon heard


def run_large(
    program: Program, name: str, links: Ints, constants: Floats, point: Floats, out: Floats
) -> None:
    """Fill `out` as the Evaluator's method of this name would."""
    if program.has_normal_equations(name):
        _run_stages(program.staged(name, by_normal_equations=True), links, constants, point, out)
        if factorize_in_place(out):
            return
    _run_stages(program.staged(name, by_normal_equations=False), links, constants, point, out)


def _run_stages(
    stages: list[Stage], links: Ints, constants: Floats, point: Floats, out: Floats
) -> None:
    *passes, last = stages
    k, factor = len(point), None
    width = (k + 1) ** 2
    for stage in passes:
        # Each chunk gives a flattened factor, then its share of each sum.
        parts = _by_chunks(stage, links, constants, point, width + len(stage.is_largest))
        sums = parts[:, width:]
        point = np.append(point, np.where(stage.is_largest, sums.max(axis=0), sums.sum(axis=0)))
        if stage.folds:
            factor = triangular_factor(parts[:, : width - k - 1].reshape(-1, k + 1).T)
            factor[k, k] = parts[:, width - 1].sum()
    code = last.runnable.ready_for(links[last.domain_link] if last.stores else 1)
    run(code, links, constants, point[None], NO_BATCH, 0, out[None])
    if factor is not None:
        out[: k + 1] = factor


def _by_chunks(stage: Stage, links: Ints, constants: Floats, point: Floats, width: int) -> Floats:
    """A row of that width for each chunk of the stage's domain."""
    size = links.item(stage.domain_link)
    code, chunks = stage.runnable.ready_for(size), np.arange(max(-(-size // _CHUNK), 1))
    share = min(-(-len(chunks) // (2 * threads.cores())), _MOST_CHUNKS)
    parts, points = np.empty((len(chunks), 1, width)), np.tile(point, (share, 1))

    def task(index: int) -> None:
        part = slice(index * share, (index + 1) * share)
        run(code, links, constants, points, chunks[part], _CHUNK, parts[part])

    threads.for_each(task, -(-len(chunks) // share))
    return parts[:, 0]
