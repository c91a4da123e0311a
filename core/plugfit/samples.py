"""Draws of the parameters, from any resampler."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from scipy import special

from . import bands, propagation, quantities, report
from .arrays import as_numbers, frozen
from .chains import convergence_flags, diagnose
from .errors import InputError, suggest
from .parameters import elements
from .propagation import ONE_SIGMA, Estimate, check_level, plain
from .registry import views
from .writing import write_csv

if TYPE_CHECKING:
    from .engine.jit import Floats
    from .result import Result

Draws = Mapping[str, Any]
_MOST_CURVES = 4000
_UNJUDGED: Any = object()  # unlike None, which a saved file may state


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
    groups: Any

    def deviations(self, values: Any, estimate: Any) -> Any:
        deviations = values - estimate
        for group in np.unique(self.groups[self.groups >= 0]):
            deviations[self.groups == group] -= deviations[self.groups == group].mean(axis=0)
        return deviations

    def moment(self, values: Any, estimate: Any, power: int) -> Any:
        return np.tensordot(self.weights, self.deviations(values, estimate) ** power, 1)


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

    def __attrs_post_init__(self) -> None:
        if self.ess is _UNJUDGED or self.rhat is _UNJUDGED:
            vars(self).update(self._verdict())
        if not self.names:
            vars(self).update(names=tuple(self.columns()))

    def _verdict(self) -> dict[str, Any]:
        """The fields that come of judging chains, whichever resampler made them."""
        if (count := self.chain_count) is None:
            return {"ess": None, "rhat": None}
        if not isinstance(count, int | np.integer) or count < 1 or len(self) % count:
            raise InputError(f"{len(self)} draws cannot be {count!r} chains of one length.")
        with np.errstate(all="ignore"):
            found, columns = diagnose(self.chains), self.columns()
            names = self.names or [name for name, own in columns.items() if np.any(own != own[:1])]
            flags = convergence_flags(found, (columns[n].real.reshape(count, -1) for n in names))
        return {
            "ess": {name: own.ess for name, own in found.items()},
            "rhat": {name: own.rhat for name, own in found.items()},
            "flags": tuple(dict.fromkeys([*self.flags, *flags])),
        }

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
        return not self.flags

    @property
    def chains(self) -> dict[str, Any]:
        """The draws by name, with shape (chains, draws)."""
        if self.chain_count is None:
            raise InputError('These draws are no chains. Use a sampler, such as "mcmc".')
        return {n: d.reshape(self.chain_count, -1, *d.shape[1:]) for n, d in self.draws.items()}

    def columns(self) -> dict[str, Any]:
        """The draws of each single number: array parameters are split into c[0], c[1] and so on."""
        return _columns(self.draws)

    @cached_property
    def vectors(self) -> Floats:
        """The free elements, of shape (draws, k)."""
        columns = self.columns()
        return frozen(np.column_stack([columns[name] for name in self.names]))

    @cached_property
    def covariance(self) -> Floats:
        if self.rule != "jackknife" or self.deletions is None:
            return frozen(np.atleast_2d(np.cov(self.vectors.T)))
        estimates = _columns({n: np.asarray(v)[None] for n, v in (self.estimates or {}).items()})
        fitted = np.concatenate([estimates[name] for name in self.names])
        gaps = self.deletions.deviations(self.vectors, fitted)
        return frozen(gaps.T @ (gaps * self.deletions.weights[:, None]))

    @property
    def values(self) -> dict[str, Any]:
        """The medians of a chain, and otherwise the fit's own values."""
        return {name: self.interval(name).value for name in self.draws}

    @property
    def errors(self) -> dict[str, Any]:
        return {name: self.interval(name).error for name in self.draws}

    @property
    def _offered(self) -> Mapping[str, Any]:
        if self.result is None or not self.draws.keys() >= self.result.values.keys():
            return {}
        return self.result.offered

    def interval(self, name: str, level: float = ONE_SIGMA) -> Estimate:
        """The central interval of that probability, with `.low` and `.high`."""
        if name in self.draws:
            return self._estimate(lambda draws: draws[name], level)
        if name not in self.columns():
            derived = self._offered
            if name in derived:
                return self.derive(name, level)
            choices = [*self.columns(), *derived]
            raise InputError(f"There is no parameter {name!r}. {suggest(name, choices)}")
        return self._estimate(lambda draws: _columns(draws)[name], level)

    def derive(self, function: Any, level: float = ONE_SIGMA) -> Estimate:
        """A formula or function of the parameters: `.value`, `.error`, `.low` and `.high`."""
        expression = quantities.expression_of(function, self.draws, self._offered)
        return self._estimate(lambda draws: _for_each_draw(expression.function, draws), level)

    def band(self, x: Any = None, level: float = ONE_SIGMA, dataset: str | None = None) -> Estimate:
        """The fitted curve's uncertainty at x."""
        if self.result is None:
            raise InputError(
                "These samples come without their fit, so there is no curve to evaluate."
            )
        result, curve = self.result, bands.curve(self.result, x, dataset)

        def curves(draws: Draws) -> Any:
            columns = _columns(draws)
            vectors = np.column_stack([columns[name] for name in result.names])
            if draws is self.draws and self.rule != "jackknife":  # which needs all its refits
                vectors = vectors[:: len(vectors) // _MOST_CURVES + 1]
            return propagation.at_vectors(result, curve, vectors)

        return self._estimate(curves, level)

    def _estimate(self, quantity: Callable[[Draws], Any], level: float) -> Estimate:
        tails = np.array([1 - check_level(level), 1 + level]) / 2
        with np.errstate(all="ignore"):
            draws, deletions = np.asarray(quantity(self.draws)), self.deletions
            if draws.dtype.kind == "c":
                return self._by_parts(quantity, level)
            if len(draws) < 2:
                blank = np.full(draws.shape[1:], math.nan)[()]
                return Estimate(blank, blank, blank, blank, level)
            if self.estimates is None or self.chain_count:
                value = np.median(draws, axis=0)
            else:
                value = quantity({n: np.asarray(v)[None] for n, v in self.estimates.items()})[0]
            if self.rule == "jackknife" and deletions is not None:
                error = np.sqrt(deletions.moment(draws, value, 2))
                low, high = (value + q * error for q in special.stdtrit(self.details["dof"], tails))
            else:
                error = np.std(draws - draws[0], axis=0, ddof=1)
                if self.rule == "bca" and deletions is not None:
                    deleted = quantity(deletions.draws)
                    tails = _corrected_tails(tails, draws, value, deletions, deleted)
                low, high = (_quantile(draws, tail) for tail in tails)
        return Estimate(plain(value), plain(error), plain(low), plain(high), level)

    def _by_parts(self, quantity: Callable[[Draws], Any], level: float) -> Estimate:
        """Complex numbers have no order, so each part gets its own error and interval."""
        real = self._estimate(lambda draws: np.real(quantity(draws)), level)
        imag = self._estimate(lambda draws: np.imag(quantity(draws)), level)
        names = ("value", "error", "low", "high")
        return Estimate(**{n: getattr(real, n) + 1j * getattr(imag, n) for n in names}, level=level)

    def region(self, *names: str, level: float = ONE_SIGMA) -> Any:
        """Which draws lie in the smallest joint region of that probability, as a boolean array.

        For all the parameters of a chain these are the draws of lowest cost. Otherwise they are
        those with the nearest neighbours.
        """
        if self.rule == "jackknife":
            raise InputError('Jackknife draws are no distribution. Use "bootstrap" or "mcmc".')
        columns, heights = self.columns(), self.costs
        for name in set(names) - columns.keys():
            raise InputError(f"There is no parameter {name!r}. {suggest(name, columns)}")
        if heights is None or (names and set(names) != set(self.names)):
            points = np.column_stack([columns[name] for name in names or self.names])
            heights = _distances_to_neighbours(points)
        return heights <= np.quantile(heights, check_level(level))

    def extend(self, draws: int) -> Samples:
        """These samples with that many more draws. Chains go on from where they stopped."""
        from .resampling import check_draws, judged

        check_draws(draws)
        if self.more is None:
            raise InputError("These samples cannot be extended: they are complete, or were loaded.")
        with np.errstate(all="ignore"):
            return judged(attrs.evolve(self.more(draws), result=self.result, seed=self.seed))

    def plot(self, kind: str = "corner", **options: Any) -> Any:
        """A "corner" or "trace" plot. Returns the figure."""
        return views.create("plot-samples")(self, kind, **options)

    def save(self, path: Any) -> None:
        from .saving import save

        save(self, path)

    def to_csv(self, path: Any) -> None:
        write_csv(path, self.columns())

    def to_pandas(self) -> Any:
        """A table with a row for each draw."""
        import pandas

        index = None
        if self.chain_count:
            axes = range(self.chain_count), range(len(self) // self.chain_count)
            index = pandas.MultiIndex.from_product(axes, names=["chain", "draw"])
        return pandas.DataFrame(self.columns(), index)

    def to_arviz(self) -> Any:
        """An xarray Dataset, which every function of ArviZ takes."""
        try:
            import arviz
        except ImportError:
            raise InputError("to_arviz needs ArviZ: pip install arviz") from None
        chains = self.chains if self.chain_count else {n: d[None] for n, d in self.draws.items()}
        return arviz.convert_to_dataset({n: c for n, c in chains.items() if np.ptp(c)})

    def __str__(self) -> str:
        return report.samples_text(self)

    __repr__ = __str__


def _columns(draws: Draws) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, array in draws.items():
        names = elements(name, array.shape[1:])
        columns |= zip(names, array.reshape(len(array), len(names)).T, strict=True)
    return columns


def _distances_to_neighbours(points: Floats) -> Floats:
    """How far each point is from its √n-th neighbour, with scales and correlations taken out."""
    from scipy.spatial import KDTree

    standardised = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-300)
    whitened = np.linalg.svd(standardised, full_matrices=False)[0]
    rank = min(math.isqrt(len(points)), 100) + 1  # the nearest is the point itself
    distances, _ = KDTree(whitened).query(whitened, [rank])
    return distances[:, 0]


def _quantile(draws: Any, tail: Any) -> Any:
    """Along the first axis, with a probability for each of the other entries."""
    place = np.broadcast_to(tail * (len(draws) - 1), draws.shape[1:])[None]
    below = np.minimum(place.astype(int), len(draws) - 2)
    low, high = (np.take_along_axis(np.sort(draws, axis=0), below + step, 0) for step in (0, 1))
    return (low + (place - below) * (high - low))[0]


def _corrected_tails(
    tails: Floats, draws: Any, value: Any, deletions: Deletions, deleted: Any
) -> Any:
    """Efron's bias-corrected and accelerated probabilities."""
    below = (np.mean(draws < value, axis=0) + np.mean(draws <= value, axis=0)) / 2
    bias = special.ndtri(np.clip(below, 0.5 / len(draws), 1 - 0.5 / len(draws)))
    second, third = (deletions.moment(deleted, value, power) for power in (2, 3))
    acceleration = np.nan_to_num(-third / (6 * second**1.5))
    shifted = (bias + z for z in special.ndtri(tails))
    return [special.ndtr(bias + z / np.maximum(1 - acceleration * z, 1e-3)) for z in shifted]


def _for_each_draw(function: Callable[[Draws], Any], draws: Draws) -> Any:
    """The function of each draw: in one call, if that is seen to mean the same."""
    count = len(next(iter(draws.values())))

    def one(index: int) -> Any:
        return function({name: array[index] for name, array in draws.items()})

    checks = np.linspace(0, count - 1, min(count, 8)).astype(int)
    expected = np.array([one(index) for index in checks])
    with contextlib.suppress(Exception):
        together = np.asarray(function(draws))
        is_shaped = together.shape == (count, *expected.shape[1:])
        if is_shaped and np.allclose(together[checks], expected, rtol=1e-12, atol=0):
            return together
    return np.array([one(index) for index in range(count)])
