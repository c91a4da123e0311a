"""What comes before and after the fits of any batch: its job, and faults that all of them share."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import FitSpec, engine_named
from plugfit.inputs import (
    ModelCapabilities,
    Options,
    check_seed,
    check_workers,
    data_of,
    offers,
    rebuilt,
)
from plugfit.kernels import Floats, Ints
from plugfit.verdict import FAILED, UNFITTED

from .job import BatchPart, Job, Rows, solve_one
from .starts import Starts

_TEMPLATE_TRIES = 20  # data sets: if so many are refused, the fault is hardly in single ones
_FARTHEST = 10  # spans of x between the fits that can still share one origin


class Run(NamedTuple):
    """The user's keywords: the `options` of each fit, and those of the batch as a whole."""

    options: Options
    workers: int | None
    entropy: int  # one number, from which each fit gets a seed of its own

    @classmethod
    def of(cls, options: Options) -> "Run":
        """Checks the workers and the seed."""
        own = options.copy()
        workers, seed = own.pop("workers", None), own.pop("seed", None)
        check_workers(workers)
        check_seed(seed)
        if not isinstance(seed, int | np.integer):
            seed = np.random.default_rng(seed).integers(2**63)
        return cls(own, workers, int(seed))


def first_accepted(
    build: Callable[[int], pf.Objective], indices: Iterable[int]
) -> tuple[int, pf.Objective]:
    """The first index for which an objective can be built, and that objective.

    Raises the first refusal if there is none among the first few.
    """
    refusals = []
    for index in itertools.islice(indices, _TEMPLATE_TRIES):
        try:
            return index, build(index)
        except pf.InputError as error:
            refusals.append(error)
    raise refusals[0]


def started(template: pf.Objective, rows: Rows, run: Run) -> tuple[Job, Starts]:
    """Check the options on one typical fit."""
    starts = Starts(rows, rebuilt(template, data_of(template)), run.options)
    rows.are_counts = offers(template).measure.startswith(("counts", "successes"))
    engine = engine_named(run.options.get("engine", "auto"))
    spec = FitSpec(starts.objective, starts.parameters, starts.priors, engine, omits=rows.omits)
    return Job(spec, run.options, run.entropy), starts


def check_origin(model: Any, extents: Callable[[], tuple[Floats, Floats]]) -> None:
    """A built-in model takes its origin from one fit, so the others must lie near that.

    `extents` gives each fit's lowest and highest x.
    """
    if model is None or (isinstance(model, Mapping) and "name" not in model):  # only templates
        return
    model = pf.as_model(model)
    if placed := getattr(model, "placed_by_x", ()):
        if any(len(ends) and np.nanmax(ends) > np.nanmin(ends) for ends in extents()):
            raise pf.InputError(
                "The fits cover different ranges of x, but share one model, which would take its "
                f"{pf.listed(placed)} from one of them. State that as an option of the model."
            )
    if names := ModelCapabilities(model).measured_at_origin:
        lows, highs = extents()
        if len(lows) and np.nanmax(lows) - np.nanmin(lows) > _FARTHEST * np.nanmedian(highs - lows):
            raise pf.InputError(
                f"The fits lie far apart in x, so no one origin suits {pf.listed(names)}. "
                "Subtract each fit's own start, as in x - x[..., :1], or state the origin."
            )


def explain_if_all_failed(
    doubts: Ints, refusal: pf.InputError | None, parts: Sequence[BatchPart]
) -> None:
    """Raise the error that one fit alone would. With no good fit, flags would only hide it."""
    if refusal and np.all(doubts) and not np.all(doubts & UNFITTED):
        raise refusal
    for job, load, places in parts if np.all(doubts & (FAILED | UNFITTED)) else ():
        for first in np.flatnonzero(doubts[places] & FAILED)[:1].tolist():
            with np.errstate(all="ignore"):  # the fault is the model's or the start's, so show it
                solve_one(job, load(first, first + 1), 0)
