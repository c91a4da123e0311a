"""Evaluate one point of a large fit, with its rows shared among the threads."""

import numpy as np

from plugfit.cost import NO_BATCH
from plugfit.kernels import Floats, Ints, threads

from ..qr import triangular_factor
from .codegen.machine import factorize_in_place, run
from .codegen.program import Program, Stage

_CHUNK = 4096  # rows; fixed, so that the order of every sum is the same on any number of threads
LARGE = 12 * _CHUNK  # rows, above which threads share those of one point
_MOST_CHUNKS = 32  # in one task, so that a thread that is held up holds up little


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
        totals = sums.sum(axis=0)
        if any(stage.is_largest):
            totals = np.where(stage.is_largest, sums.max(axis=0), totals)
        point = np.concatenate([point, totals])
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
    parts, points = np.empty((len(chunks), 1, width)), point[None].repeat(len(chunks), axis=0)

    def task(part: slice) -> None:
        run(code, links, constants, points[part], chunks[part], _CHUNK, parts[part])

    if len(chunks) <= 2 * _MOST_CHUNKS:
        threads.for_parts(task, len(chunks), least=2)
    else:
        firsts = range(0, len(chunks), _MOST_CHUNKS)
        threads.for_each(lambda i: task(slice(firsts[i], firsts[i] + _MOST_CHUNKS)), len(firsts))
    return parts[:, 0]
