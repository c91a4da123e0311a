"""Draws of the parameters, from any resampler."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ..errors import InputError, warn_unless_ok
from ..inputs.arrays import as_numbers, frozen
from ..inputs.element_names import ByName
from ..kernels import Floats, Ints
from ..protocols import Bools, FilePath, OfParameters
from ..registry.lookup import tools, views
from .propagation import ONE_SIGMA, Estimate
from .quantities import by_element

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from .result import Result

Draws = Mapping[str, Any]
_MOST_NUMBERS = 200_000_000  # draws times parameters
_UNJUDGED: Any = object()  # unlike None, which a saved file may state


def check_draws(draws: object, width: int = 1) -> None:
    """Refuse a number of draws, of `width` parameters each, that is none or is too great."""
    if not isinstance(draws, int | np.integer) or isinstance(draws, bool) or draws < 2:
        raise InputError(f"draws is {draws!r}. Give a whole number of at least 2.")
    if draws * width > _MOST_NUMBERS:
        raise InputError(f"draws is {draws:,}. The limit is {_MOST_NUMBERS:,} numbers in all.")


def _checked_draws(draws: Any) -> dict[str, Any]:
    if not isinstance(draws, Mapping) or not draws:
        raise InputError("Samples need a dict of parameter name to an array of draws.")
    arrays = {name: frozen(as_numbers(f"draws[{name!r}]", v)) for name, v in draws.items()}
    counts = {array.shape[:1] for array in arrays.values()}
    if len(counts) > 1 or () in counts:
        raise InputError("Every parameter needs the same number of draws, along the first axis.")
    return arrays


def _sentences(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


@attrs.frozen(eq=False)
class Deletions:
    """Refits that each leave out some data.

    A quantity's variance is Σ weight·deviation². Deviations are from the mean of their group,
    or in group -1, where the amount of data is itself random, from the fit.
    """

    draws: Draws
    weights: Floats
    groups: Ints


@attrs.frozen(eq=False, slots=False, repr=False)
class Samples:
    """`pf.Samples({name: draws})` is the simplest one; `from_vectors` suits most resamplers.

    Attributes:
        draws: by name, with the draws along the first axis.
        method: how they were made, for the report.
        rule: how intervals are found: "percentile", "bca" or "jackknife". The last two need
            `deletions`.
        estimates: the fit's own values.
        names: the free elements, in the order of `covariance`.
        chain_count: if the draws are that many chains, end to end. `chains` then splits them,
            and they are judged: `ess` and `rhat` are found, and `flags` added.
        costs: of each draw, for a chain.
        ess, rhat: effective sample sizes and split R-hat by name, for a chain. Given here, they
            stand for a verdict that has been reached already, as in a saved file.
        divergences: how many Hamiltonian paths diverged; None for a sampler without any such.
        failures: refits that failed, and are not among the draws.
        flags: each doubt, in a sentence that says what to do. `ok` means none.
        details: what the resampler adds, such as `bias`, `pulls`, `coverage` and `p_value`. They
            can be read as attributes.
        more: for `extend`: a function that gives these draws with that many more.
    """

    draws: Draws = attrs.field(converter=_checked_draws)
    method: str = ""
    rule: str = "percentile"
    deletions: Deletions | None = None
    estimates: Draws | None = None
    names: Sequence[str] = ()
    chain_count: int | None = None
    costs: Floats | None = None
    ess: Draws | None = _UNJUDGED
    rhat: Draws | None = _UNJUDGED
    failures: int = 0
    flags: tuple[str, ...] = attrs.field(default=(), converter=_sentences)
    notes: tuple[str, ...] = attrs.field(default=(), converter=_sentences)
    details: Draws = attrs.field(factory=dict)
    more: Callable[[int], Samples] | None = None
    result: Result | None = None
    seed: int | None = None
    divergences: int | None = None

    def __attrs_post_init__(self) -> None:
        if self.ess is _UNJUDGED or self.rhat is _UNJUDGED:
            vars(self).update(tools["samples.chain_verdict"](self))
        if not self.names:
            vars(self).update(names=tuple(self.columns()))

    @classmethod
    def from_vectors(cls, result: Result, vectors: Floats, **fields: Any) -> Samples:
        """From vectors of the free parameters, of shape (draws, k) or (chains, draws, k).

        Chains are always judged.
        """
        if vectors.ndim == 3:
            fields |= {"chain_count": len(vectors), "ess": _UNJUDGED}
        draws = result.named(vectors.reshape(-1, vectors.shape[-1]))
        return cls(draws, estimates=result.values, names=result.names, result=result, **fields)

    def __getattr__(self, name: str) -> Any:
        if name in (details := self.__dict__.get("details", ())):
            return details[name]
        raise AttributeError(f"These samples have no attribute {name!r}")

    def __len__(self) -> int:
        return len(next(iter(self.draws.values())))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "more": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    @property
    def ok(self) -> bool:
        """True if there are no `flags`."""
        return not self.flags

    @property
    def chains(self) -> dict[str, Any]:
        """The draws by name, with shape (chains, draws)."""
        if self.chain_count is None:
            raise InputError('These draws are no chains. Use a sampler, such as "mcmc".')
        return {n: d.reshape(self.chain_count, -1, *d.shape[1:]) for n, d in self.draws.items()}

    def columns(self) -> dict[str, Any]:
        """The draws of each single number: array parameters are split into c[0], c[1] and so on."""
        return by_element(self.draws, leading=1)

    @cached_property
    def vectors(self) -> Floats:
        """The free elements, of shape (draws, k)."""
        columns = self.columns()
        return frozen(np.column_stack([columns[name] for name in self.names]))

    @cached_property
    def covariance(self) -> Floats:
        """Of the free elements, in the order of `names`."""
        return frozen(tools["samples.covariance"](self))

    @property
    def values(self) -> dict[str, Any]:
        """The medians of a chain, and otherwise the fit's own values."""
        return ByName({name: self.interval(name).value for name in self.draws})

    @property
    def errors(self) -> dict[str, Any]:
        """Standard errors by name: the spread of the draws, or the jackknife's."""
        return ByName({name: tools["samples.error"](self, name) for name in self.draws})

    def interval(self, name: str, level: float = ONE_SIGMA) -> Estimate:
        """The central interval of that probability, with `.low` and `.high`."""
        return tools["samples.estimate"](self, name, level)

    def derive(self, function: OfParameters, level: float = ONE_SIGMA) -> Estimate:
        """A formula or function of the parameters: `.value`, `.error`, `.low` and `.high`."""
        return tools["samples.derive"](self, function, level)

    def band(self, x: Any = None, level: float = ONE_SIGMA, dataset: str | None = None) -> Estimate:
        """The fitted curve's uncertainty at x."""
        return tools["samples.band"](self, x, level, dataset)

    def region(self, *names: str, level: float = ONE_SIGMA) -> Bools:
        """Which draws lie in the smallest joint region of that probability, as a boolean array.

        For all the parameters of a chain these are the draws of lowest cost. Otherwise they are
        those with the nearest neighbours.
        """
        return tools["samples.region"](self, names, level)

    def extend(self, draws: int) -> Samples:
        """These samples with that many more draws. Chains go on from where they stopped."""
        check_draws(draws)
        if self.more is None:
            raise InputError("These samples cannot be extended: they are complete, or were loaded.")
        with np.errstate(all="ignore"):
            samples = attrs.evolve(self.more(draws), result=self.result, seed=self.seed)
        warn_unless_ok(samples.flags, stacklevel=2)
        return samples

    def plot(self, kind: str = "corner", **options: Any) -> Figure:
        """A "corner" or "trace" plot. Returns the figure."""
        return views.create("plot-samples")(self, kind, **options)

    def save(self, path: FilePath) -> None:
        """Write a file for `plugfit.load`, with the draws and their fit."""
        tools["saving.save"](self, path)

    def to_csv(self, path: FilePath) -> None:
        """Write a row for each draw."""
        tools["export.to_csv"](self, path)

    def to_pandas(self) -> DataFrame:
        """A table with a row for each draw."""
        return tools["export.to_pandas"](self)

    def to_arviz(self) -> Any:
        """An xarray Dataset, which every function of ArviZ takes."""
        return tools["export.to_arviz"](self)

    def __str__(self) -> str:
        return tools["report.text"](self)

    __repr__ = __str__
