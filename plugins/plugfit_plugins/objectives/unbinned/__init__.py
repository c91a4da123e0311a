"""The likelihood of single events, plain or extended.

region.py          the support, and the events as points in it
cuts.py            a mask that cuts a hole in it
mesh.py            cells with Gauss's rule, which adapting.py halves as the density needs
loops.py           compiled loops over those cells
density.py         the model as one density for all the events
conditional.py     one for each event, normalised by way of interpolation.py
blurred.py         one that convolution.py has blurred by each event's error
gaussians.py       compiled loops over those errors
drawing.py         new events
goodness.py        the test of a density against its events
weights.py         events that count unequally
"""

import functools
import math
import numbers
from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import terms_of
from plugfit.inputs import column_key, columns_taken, each_predictor
from plugfit.kernels import Floats

from ...kit import options
from ...kit.allocator import keep_freed_memory
from . import weights
from .adapting import ROUGH_ORDER
from .blurred import Blurred
from .conditional import Conditional
from .cuts import refuse_cuts_of_sets
from .density import Density, Quadrature, sample_of
from .goodness import binned_p_value
from .mesh import ORDER
from .region import axes_of, checked_region, in_form_of

_IMPOSSIBLE = 1e-6  # a p-value, as for χ²
_FLAGGING_BINS = {1: 16, 2: 16, 3: 27}  # by the number of predictors
_MOST_IN_P_VALUE = 5000  # events, where each takes an integral of its own
_MOST_BEYOND = 1e-4  # of the integral; more shows that a tail goes on beyond the mesh
_MOST_UNEVEN = 0.1  # the yield then has an error that is 5% too small
_MOST_BIAS = 0.05  # errors; an integral's relative error times √N is about the bias that it causes


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    return is_pair and all(end is None or isinstance(end, numbers.Real) for end in value)


@attrs.frozen(eq=False, slots=False)
class Unbinned(pf.DataObjective):
    """For events x of up to three predictors, observed within `support`. The model is their density
    up to a factor: it is normalised over the support, which may be open or have gaps.

    A model that takes `columns` is normalised for each event. With `sigma_x` it is convolved with
    each event's error. With `weights` the errors are a sandwich estimate.

    Options:
        extended: the model is the expected number of events per unit of x, so that its size is
            fitted too.
        true_support: with `sigma_x`, the (low, high) outside which there is no true x.
        breaks: for one predictor, the ends of the integration's first panels. By default they
            follow the events. They are split as needed.
    """

    extended: bool = options.switch(False)
    true_support: Any = attrs.field(default=None)
    breaks: Any = attrs.field(default=None, repr=False)
    # It sets these two itself, and hands them on to other data.
    quadrature: Any = attrs.field(default=None, repr=False)
    weight_scale: Any = attrs.field(default=None, repr=False)
    _refined_for: ClassVar[Any] = None  # the values that one made by `refined` is known to suit
    kind: ClassVar = "deviance"
    uses: ClassVar = ("support", "sigma_x", "weights")
    requires: ClassVar = ("support",)

    def check(self) -> None:
        data, region = self.data, checked_region(self.data)
        if self.quadrature is None:  # otherwise its fit or its batch has been through this
            refuse_cuts_of_sets([data])
        if not (self.true_support is None or _is_range(self.true_support)):
            raise pf.InputError("true_support must be (low, high), with None for an open end.")
        if self.true_support is not None and data.sigma_x is None:
            raise pf.InputError("The option true_support needs sigma_x. Give support alone.")
        if self.breaks is not None and len(region) > 1:
            raise pf.InputError("The option breaks is for one predictor. Leave it out.")
        if not (len(data) or self.is_plain_density):
            raise pf.InputError(
                "With columns or sigma_x, an unbinned fit needs at least one event."
            )
        keep_freed_memory()
        if data.weights is not None:
            scale = weights.checked_scale(data.weights)
            object.__setattr__(self, "weight_scale", self.weight_scale or scale)
        object.__setattr__(self, "quadrature", self._kind_of_density.quadrature_for(self, region))

    @functools.cached_property
    def _kind_of_density(self) -> type[Density]:
        if self.data.sigma_x is not None:
            return Blurred
        return Conditional if columns_taken(self.model) else Density

    @functools.cached_property
    def _samples(self) -> dict[int, Floats]:
        return {}

    def sample(self, most: int) -> Floats:
        """Up to so many of the events, as points. Each check of the mesh asks for them."""
        if most not in self._samples:
            self._samples[most] = sample_of(self.data, most)
        return self._samples[most]

    def _density(self, values: pf.Values) -> Density:
        quadrature: Quadrature = self.quadrature
        return self._kind_of_density(self, quadrature, values)

    @property
    def is_plain_density(self) -> bool:
        """Whether the events share one density, which is the model over its `integral`."""
        return self._kind_of_density is Density

    @property
    def measure(self) -> str:
        """What the likelihood is of. An extended one cannot be compared with a plain one."""
        return "events and their number" if self.extended else "events"

    @property
    def refines_each_fit(self) -> bool:
        """Only along one predictor can a mesh afford to suit all the fits of a batch."""
        return not self.is_plain_density or len(self.quadrature.region) > 1

    @property
    def relative(self) -> tuple[str, ...]:
        """Normalising divides out a common factor of a built-in model's amplitudes."""
        are_relative = not (self.extended or getattr(self.model, "is_opaque", True))
        return self.model.amplitudes if are_relative else ()

    def largest(self, values: pf.Values) -> str:
        """The amplitude that carries the most events, and so cannot turn out to be 0."""
        absent, mesh = dict.fromkeys(self.relative, 0.0), self.quadrature.mesh

        def share(name: str) -> float:
            alone = self._density({**values, **absent, name: values[name]})
            return np.abs(alone.model_at(mesh.nodes)) @ mesh.weights

        return max(self.relative, key=share)

    def adjusted(self, guesses: pf.Values, known: pf.Values) -> pf.Values:
        """Guesses count events. Scale them to a known amplitude, or the largest to 1."""
        values = {**known, **guesses}
        if not self.relative or values.keys() != set(self.parameters):
            return guesses
        name = next((n for n in self.relative if known.get(n)), None) or self.largest(values)
        factor = np.abs(np.divide(known.get(name) or 1.0, guesses[name]))
        return {n: value * factor if n in self.relative else value for n, value in guesses.items()}

    def integral(self, values: pf.Values) -> Any:
        """Of the model over the support. It is NaN if the model is negative anywhere."""
        return self._density(values).total

    def terms(self, values: pf.Values) -> Floats:
        """-2 ln of the density at each event, times any weight."""
        logs, own = self._density(values).log_likelihoods(self.extended), self.data.weights
        if own is None:
            return -2 * logs
        return -2 * self.weight_scale * np.where(own != 0, own * logs, 0.0)

    @property
    def penalty(self) -> Callable[[pf.Values], float] | None:
        """Gives twice the expected number of events, if the fit is extended; otherwise None."""
        factor = 2 * (self.weight_scale or 1.0)
        return (lambda values: factor * self.integral(values)) if self.extended else None

    @property
    def sandwich(self) -> Callable[[pf.Minimum], Floats] | None:
        """With weights, gives each event's part in half the cost's gradient; otherwise None."""
        if self.data.weights is None:
            return None
        return lambda minimum: minimum.differentiate(terms_of)[:, :-1] / 2

    @property
    def no_likelihood(self) -> str:
        """Why AIC, priors and samplers are refused, if they are."""
        return "" if self.data.weights is None else weights.NO_LIKELIHOOD

    def normalization(self, values: pf.Values) -> float:
        """The 2 ln n! that an extended cost lacks of -2 ln L."""
        return 2 * math.lgamma(len(self.data) + 1) if self.extended else 0.0

    def refined(self, values: pf.Values) -> "Unbinned | None":
        """The objective with a finer quadrature, if the density at these values needs one."""
        numbers = [np.asarray(value).tolist() for value in values.values()]
        if numbers == self._refined_for or (finer := self._density(values).refined()) is None:
            return None
        objective = attrs.evolve(self, quadrature=finer)
        object.__setattr__(objective, "_refined_for", numbers)
        return objective

    def coarseness(self, values: pf.Values) -> Floats:
        """Terms that show which fits of a batch may need a finer mesh than the one they share."""
        return self._density(values).coarseness()

    def curve(self, x: Any, values: pf.Values) -> Floats:
        """The density at x, or at the events; normalised, unless the fit is extended."""
        return self._density(values).curve(x, self.extended)

    @property
    def _seen(self) -> float:
        """The number of events, or the sum of their weights."""
        return len(self.data) if self.data.weights is None else float(self.data.weights.sum())

    def expected_counts(self, values: pf.Values, *edges: Any) -> Floats:
        """The histogram that the density predicts, to compare with that of the events.

        Give the edges of the bins for each predictor, or None to integrate over it.
        """
        count = len(self.quadrature.region)
        grid = [np.array([-np.inf, np.inf] if own is None else own, float) for own in edges]
        if len(grid) != count or not all(map(_are_edges, grid)):
            raise pf.InputError(f"Give rising edges, or None, for each of the {count} predictors.")
        density = self._density(values)
        with np.errstate(all="ignore"):
            counts = density.bin_shares(grid) * (density.total if self.extended else self._seen)
        return counts.squeeze(tuple(axis for axis, own in enumerate(edges) if own is None))

    def explain(self, values: pf.Values) -> str | None:
        """Where the density is negative, zero at an event, or cannot be integrated."""
        return self._density(values).fault()

    def _p_value(self, density: Density, most: int, bins: int, order: int) -> float:
        """From up to so many events, in up to so many bins."""
        rows, own = slice(None, None, len(self.data) // most + 1), self.data.weights
        events = np.array([axis[rows] for axis in axes_of(self.data.x)])
        expect = functools.partial(density.bin_shares, rows=rows, order=order)
        return binned_p_value(expect, events, None if own is None else own[rows], bins)

    def doubts(self, values: pf.Values) -> list[str]:
        """Flags for an integral or errors that cannot be trusted, and for a plain misfit."""
        density, dimensions = self._density(values), len(self.quadrature.region)
        if density.share_beyond() > _MOST_BEYOND:
            return [
                "The density falls too slowly to be integrated over an open support. Give a "
                "finite one."
            ]
        found = []
        if density.error() * math.sqrt(len(self.data)) > _MOST_BIAS:
            found.append(
                "The density could not be integrated closely enough for so many events. It may "
                "have a long jump or a very thin ridge: choose predictors in which that lies along "
                "an axis."
            )
        bins = _FLAGGING_BINS[dimensions]
        p_value = self._p_value(density, density.most_tested, bins, ROUGH_ORDER + 1)
        if p_value < _IMPOSSIBLE:
            found.append(
                "The density plainly misses the events. The model is wrong, or this is a side "
                "minimum: look at the plot, or try another start."
            )
        if self.extended and density.unevenness() > _MOST_UNEVEN:
            found.append(
                "The model's integral differs so much between the events that the errors of its "
                "size would be too small. Normalise each of its components for each event, or fit "
                "without extended."
            )
        own = self.data.weights
        if own is not None and weights.effective_count(own) < weights.FEWEST_EFFECTIVE:
            found.append(
                f"The weighted events are worth under {weights.FEWEST_EFFECTIVE} of equal weight, "
                "which is too few for their errors to hold. Add events, or fit without weights."
            )
        return found

    def details(self, values: pf.Values) -> dict[str, float]:
        """The model's integral over the support, the goodness of fit, and what weights leave."""
        density, count = self._density(values), len(self.data)
        most = _MOST_IN_P_VALUE if self._kind_of_density is Conditional else count + 1
        bins = round(2 * min(count, most) ** 0.4)  # the usual rule for a test by χ²
        found = {
            "integral": float(density.total),
            "binned_p_value": self._p_value(density, most, bins, ORDER),
        }
        if self.data.weights is not None:
            found["effective_events"] = weights.effective_count(self.data.weights)
        return found

    def notes(self, values: pf.Values) -> list[str]:
        """How the model was normalised, where that changes what its amplitudes mean."""
        total = self.integral(values)
        if self.extended:
            is_weighted = self.data.weights is not None
            seen = (
                f"the weights sum to {self._seen:.6g}" if is_weighted else f"{self._seen} were seen"
            )
            return [f"The model gives {total:.6g} events in the support; {seen}."]
        if self.relative:
            return [
                "The model is normalised, so its amplitudes and areas are only relative to the one "
                'that is held. To count events, use {"name": "unbinned", "extended": True}.'
            ]
        if abs(total - 1) < 1e-3:
            return []
        divided = "" if self.is_plain_density else ", event by event"
        return [
            f"The model integrates to {total:.4g} over the support, not 1, and was divided by "
            f"that{divided}. A coefficient is a share of the events only if its component is "
            "itself normalised."
        ]

    @property
    def draw(self) -> Callable[[pf.Values, np.random.Generator, int], dict[str, Any]] | None:
        """Gives many data sets. None with weights, as the model does not say how those arise."""
        return self._draw if self.data.weights is None else None

    @property
    def simulate(self) -> Callable[[pf.Values, np.random.Generator], pf.Data] | None:
        """Likewise for one data set."""
        return self._simulate if self.data.weights is None else None

    def _draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Any]:
        """The events keep their columns and errors. If their number varies, those are drawn from
        the observed ones, and "weights" marks the events that are more than padding."""
        density, drawn = self._density(values), dict[str, Any]()
        rows = np.broadcast_to(np.arange(len(self.data)), (count, len(self.data)))
        if self.extended:
            sizes = rng.poisson(density.total, count)
            shape = count, max(sizes.max(), 1)
            drawn["weights"] = (np.arange(shape[1]) < sizes[:, None]) * 1.0
            rows = (
                rng.integers(len(self.data), size=shape) if density.conditions else np.empty(shape)
            )
            for name, column in density.conditions.items():
                key = name if self.data.sigma_x is not None else column_key(name)
                drawn[key] = column[rows]
        return {"x": in_form_of(self.data.x, density.draw(rows, rng)), **drawn}

    def _simulate(self, values: pf.Values, rng: np.random.Generator) -> pf.Data:
        drawn = self._draw(values, rng, 1)
        events = drawn.pop("weights")[0] > 0 if self.extended else slice(None)
        return self.data.replace(
            **{
                name: each_predictor(own, lambda a: a[0][..., events])
                for name, own in drawn.items()
            }
        )


def _are_edges(edges: Floats) -> bool:
    return edges.ndim == 1 and len(edges) > 1 and bool(np.all(edges[1:] > edges[:-1]))


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"unbinned": Unbinned}
