"""One tape for a sum of evaluators, so that a kernel can run a joint fit or one with priors.

Its code is a table with a row for each summand, which says where that one's own tape lies. Its
links are the places of their parameters, and its constants say how each cost enters the sum.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import Summand, Tape
from plugfit.kernels import (
    In1,
    In2,
    Ints,
    IntsIn1,
    IntsIn2,
    Out3,
    borrow,
    give_back,
    helper,
    kernel,
    machine_code_of,
    run_tape,
)

from ..kit.addresses import floats_at, ints_at

# The table's columns: four addresses, the sizes of the arrays at the last three, and the span of
# the summand's places among the links.
_RUN, _CODE, _LINKS, _CONSTANTS, _CODE_ROWS, _CODE_WIDTH, _LINK_COUNT, _CONSTANT_COUNT = range(8)
_FIRST_PLACE, _PLACE_COUNT = range(8, 10)


class _Table(np.ndarray[Any, Any]):
    """It keeps alive the arrays that it has the addresses of."""

    tapes: Sequence[Tape]


def summed_tape(summands: Sequence[Summand], name: str) -> Tape | None:
    """As `Evaluator.tape`; None unless each summand has one."""
    if name not in ("costs", "gradients"):
        return None
    tapes = [tape for summand in summands if (tape := summand.evaluator.tape(name))]
    if len(tapes) < len(summands):
        return None
    table, first_place = _Table((len(tapes), _PLACE_COUNT + 1), np.int64), 0
    for row, ((run, code, links, constants), _), summand in zip(
        table, tapes, summands, strict=True
    ):
        addresses = (array.ctypes.data for array in (code, links, constants))
        sizes = *code.shape, len(links), len(constants)
        row[:] = run, *addresses, *sizes, first_place, len(summand.places)
        first_place += len(summand.places)
    table.tapes = tapes
    places: Ints = np.concatenate([summand.places for summand in summands], dtype=np.int64)
    logarithms = np.ravel([(summand.log_count, summand.log_offset) for summand in summands])
    arguments = machine_code_of(_run_sum), np.asarray(table), places, logarithms.astype(float)
    return arguments, math.ceil(1 / sum(1 / most for _, most in tapes))


@kernel
def _run_sum(
    table: IntsIn2,
    places: IntsIn1,
    logarithms: In1,
    points: In2,
    sets: IntsIn1,
    chunk: int,
    out: Out3,
) -> None:
    """Each point's output is its gradient, if there is room for that, and then its cost."""
    has_gradients = out.shape[2] > 1
    out[:] = 0.0
    for number in range(len(table)):
        row = table[number]
        own_places = places[row[_FIRST_PLACE] : row[_FIRST_PLACE] + row[_PLACE_COUNT]]
        slopes = len(own_places) if has_gradients else 0
        own, found = borrow((len(points), len(own_places))), borrow((len(points), 1, slopes + 1))
        for item in range(len(points)):
            for j in range(len(own_places)):
                own[item, j] = points[item, own_places[j]]
        _run_summand(row, own, sets, found)
        log_count, log_offset = logarithms[2 * number], logarithms[2 * number + 1]
        for item in range(len(points)):
            cost, weight = found[item, 0, slopes], 1.0
            if log_count:  # as in `Summand.entering`
                weight = log_count / (cost + log_offset + 1e-300)
                cost = -log_count * math.log(weight)
            for j in range(slopes):
                out[item, 0, own_places[j]] += weight * found[item, 0, j]
            total = out[item, 0, -1] + cost
            out[item, 0, -1] = total if math.isfinite(total) else math.inf
        give_back(own)
        give_back(found)


@helper
def _run_summand(row: IntsIn1, points: In2, sets: IntsIn1, out: Out3) -> None:
    code = ints_at(row[_CODE], (row[_CODE_ROWS], row[_CODE_WIDTH]))
    links = ints_at(row[_LINKS], (row[_LINK_COUNT],))
    constants = floats_at(row[_CONSTANTS], (row[_CONSTANT_COUNT],))
    run_tape(row[_RUN], code, links, constants, points, sets, out)


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"engines.summed_tape": summed_tape}
