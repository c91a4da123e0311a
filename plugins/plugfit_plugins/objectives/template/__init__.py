"""A histogram as a sum of templates that have statistical errors of their own.

Barlow and Beeston (1993) give every bin of every template a parameter for its true content. Here
each bin has one, a factor β on the sum ν of the templates, whose variance is V. That sum counts as
a Poisson measurement of k = ν²/V events, so the best factor is β = (y + k)/(ν + k), and the cost is
the deviance of both y and k (Dembinski and Abdelmotteleb 2022).
"""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy.special import xlogy

import plugfit as pf
from plugfit.inputs import DERIVED, as_rows, bin_centres, column_key, columns_taken
from plugfit.kernels import Bools, Floats

from ..counting import weighted
from ..counting.base import Columns, Counts, largest_moves, where_counted
from ..counting.dispersion import dispersion_p_values
from .templates import Histogram, Parts, parts_of, read_templates

_LEAST_MEAN = 1e-30  # counts: keeps the logarithms finite where nothing is expected
_LEAST_WEIGHT = 1e-9  # V/ν: a sum with no variance counts as one of so many more events
_MOST_BIAS = 0.35  # errors, to first order. Simulations show that the true bias is then about 0.5
_TOO_FEW = (
    "The templates have so few events in a bin that their noise biases the fit by about half an "
    "error or more. Use wider bins, or templates with more events."
)


class NoModel:
    """Stands for None, in a fit that has only templates."""

    parameters = ()
    identity = "no model"

    def __call__(self, x: Any, /, **values: Any) -> float:
        return 0.0

    def __str__(self) -> str:
        return "of templates"


@attrs.frozen
class Template(Counts):
    """For a histogram that is a sum of other histograms, such as simulated signal and background.

    Each template is normalised and gets a parameter of its own name: its yield. The model is None,
    or a further component: a density, as for `poisson`. A model may instead name templates, as in
    "mu*signal + background". It then gets them as they are, and must be linear in them.

    Options:
        templates: by name, each one's counts in the shape of y; or for a weighted one the pair
            (sums of weights, sums of squared weights). Names of columns may stand for the arrays.
        nodes, fractions, cdf, plain: as for `poisson`.
    """

    templates: Any = None
    factors: tuple[tuple[str, str], ...] = attrs.field(default=(), repr=False)  # (of, parameter)
    kind: ClassVar = "deviance"
    uses: ClassVar = (*Counts.uses, "variances", "columns")
    is_pure: ClassVar = True
    reads_model: ClassVar = True  # which may be None, or a formula of the templates alone

    def __attrs_post_init__(self) -> None:
        if self.model is None:
            object.__setattr__(self, "model", NoModel())
        elif isinstance(self.model, str) and self._names_templates(self.model):
            object.__setattr__(self, "model", pf.as_model(self.model))  # it need not use x
        super().__attrs_post_init__()

    def _names_templates(self, formula: str) -> bool:
        names = self.templates if isinstance(self.templates, Mapping | list | tuple) else ()
        return any(word in [*names] for word in re.findall(r"\w+", formula))

    def check(self) -> None:
        given = self.templates
        is_new = not (isinstance(given, tuple) and given and isinstance(given[0], Histogram))
        if is_new:
            object.__setattr__(self, "templates", read_templates(given, self.data))
            self._let_model_take_templates()
            self._refuse_unused_columns()
        self._attach_templates(is_new)
        super().check()
        if self.plain and not (self.is_weighted or any(own.is_weighted for own in self.templates)):
            raise pf.InputError("The option plain is for weighted data or templates.")
        if is_new:
            object.__setattr__(self, "factors", self._find_factors())

    def _attach_templates(self, are_new: bool) -> None:
        """Those that came as arrays become columns. Simulated data bring their own."""
        arrays = {own.sums_key: own.sums for own in self.templates}
        arrays |= {own.squares_key: own.squares for own in self.templates}
        keys = [key for key in arrays if key.startswith(DERIVED)]
        lacking = keys if are_new else [key for key in keys if key not in vars(self.data)]
        self.attach({key: self.data.counted(arrays[key]) for key in lacking})

    def _let_model_take_templates(self) -> None:
        if named := [own.name for own in self.templates if own.name in self.model.parameters]:
            if taken := columns_taken(self.model):
                raise pf.InputError(
                    f"The model takes {pf.listed(taken)} from columns=, so give {pf.listed(named)} "
                    "there too, and name those columns in templates."
                )
            object.__setattr__(self, "model", pf.as_model(self.model, None, named))

    def _refuse_unused_columns(self) -> None:
        used = {key for own in self.templates for key in (own.sums_key, own.squares_key)}
        for name in self.data.columns:
            if column_key(name) not in used and name not in columns_taken(self.model):
                raise pf.InputError(
                    f"Neither the templates nor the model use the column {name!r}. Leave it out."
                )

    # The parameters.

    def _is_in_model(self, template: Histogram) -> bool:
        return template.name in columns_taken(self.model)

    @property
    def parameters(self) -> Sequence[str]:
        """The yields, and then the model's."""
        yields = [own.name for own in self.templates if not self._is_in_model(own)]
        return (*yields, *self.model.parameters)

    def _find_factors(self) -> tuple[tuple[str, str], ...]:
        """The parameters that do nothing but multiply a template. Refuses a model that is not
        linear in the templates, since their errors could not be carried through it."""
        found = [(own.name, own.name) for own in self.templates if not self._is_in_model(own)]
        if not (taken := [*filter(self._is_in_model, self.templates)]):
            return tuple(found)
        values = {name: 1.1 + 0.37 * place for place, name in enumerate(self.parameters)}
        # A model that fails at such values is left to the fit.
        with np.errstate(all="ignore"), contextlib.suppress(ArithmeticError, pf.ModelFailure):
            amounts = {own.name: 2.3 + place for place, own in enumerate(taken)}
            slopes = {own.name: self._multiplier(own, values) for own in taken}
            added = self._at_centres(values, amounts) - self._at_centres(values, {})
            if not np.allclose(added, sum(slopes[n] * amounts[n] for n in slopes), equal_nan=True):
                raise pf.InputError(
                    f"The model must be linear in {pf.listed([*slopes])}: a sum in which each "
                    "template is multiplied by something that does not hold a template."
                )
            for of, slope in slopes.items():
                found += [(of, name) for name in values if np.allclose(slope, values[name])]
        return tuple(found)

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """A yield is not negative."""
        return {name: (0.0, np.inf) for _, name in self.factors}

    @property
    def defaults(self) -> dict[str, float]:
        """Each component starts with an equal share of the counts."""
        has_density = len(self.parameters) > len(self.factors)
        share = max(np.nansum(self.data.y), 1.0) / (len(self.templates) + has_density)
        sizes = {own.name: self._parts(own).means.sum() for own in self.templates}
        return {name: share / abs(sizes[of]) for of, name in self.factors}

    # The templates' columns.

    def derive(self, batch: Mapping[str, Any], present: Floats | None) -> Columns:
        """Each template's `Parts`."""
        found, axes = super().derive(batch, present), tuple(range(1, len(self.data.shape) + 1))
        with np.errstate(all="ignore"):  # one of a batch may be empty, and its fit then fails
            for own in self.templates:
                sums, squares = (
                    self.column(own.sums_key, batch),
                    self.column(own.squares_key, batch),
                )
                scaling, divisor = None, 1.0
                if own.is_weighted:
                    scaling = weighted.scaling_in(self.data, sums, squares, present, self.plain)
                if not self._is_in_model(own):
                    divisor = sums.sum(axis=axes, keepdims=True) + self._left_out(own)
                found.update(zip(own.keys, parts_of(sums, squares, scaling, divisor), strict=True))
        return found

    def _left_out(self, template: Histogram) -> float:
        """Its sum over the bins that are not fitted, which are a part of its yield."""
        whole = self.data.whole
        return 0.0 if whole is None else np.delete(template.sums, whole.rows).sum()

    def _parts(self, template: Histogram) -> Parts:
        return Parts._make(map(vars(self.data).get, template.keys))

    # The means and their variances.

    def evaluate(self, x: Any, values: pf.Values, columns: pf.Values | None = None) -> Any:
        """The model, with 0 for each template that it takes and that `columns` lacks."""
        if not columns_taken(self.model):
            return super().evaluate(x, values)
        absent = {own.name: np.float64(0) for own in self.templates}
        own = (self.data.whole or self.data).columns
        return super().evaluate(x, values, {**own, **absent, **(columns or {})})

    def predict_all(self, values: pf.Values, x: Any = None) -> Any:
        """The model without the templates, at an x for each bin."""
        return self._with_amounts(x, values, {})

    def _with_amounts(self, x: Any, values: pf.Values, amounts: Mapping[str, float]) -> Any:
        rows = self.data.whole or self.data
        columns = {name: np.float64(amount) for name, amount in amounts.items()}
        heights = self.evaluate(rows.x if x is None else x, values, columns)
        return as_rows(heights, rows.shape, self.data.units.y)

    def _at_centres(self, values: pf.Values, amounts: Mapping[str, float]) -> Any:
        edges = (self.data.whole or self.data).edges
        return self._with_amounts(bin_centres(*edges) if edges else None, values, amounts)

    def _multiplier(self, template: Histogram, values: pf.Values) -> Any:
        """Its yield; or what the model multiplies it by in each bin, those left out too."""
        if not self._is_in_model(template):
            return values[template.name]
        return self._at_centres(values, {template.name: 1}) - self._at_centres(values, {})

    def _multiplied(self, values: pf.Values) -> list[tuple[Any, Parts]]:
        """For each template, its multiplier and its parts in the bins that are fitted."""
        found = []
        for own in self.templates:
            multiplier = self._multiplier(own, values)
            multiplier = self.data.counted(multiplier) if self._is_in_model(own) else multiplier
            found.append((multiplier, self._parts(own)))
        return found

    @property
    def _has_model(self) -> bool:
        return not isinstance(self.model, NoModel)

    @property
    def has_curve(self) -> bool:
        return False

    @property
    def is_integrated(self) -> bool:
        return self._has_model and super().is_integrated

    def expected(self, values: pf.Values, nodes: int | None = None) -> Floats:
        means = sum(factor * parts.means for factor, parts in self._multiplied(values))
        return means + super().expected(values, nodes) if self._has_model else means

    def _means_and_weights(self, values: pf.Values) -> tuple[Floats, Floats]:
        """In effective counts: ν, and V/ν, which is the weight of one of the templates' events."""
        variances = sum(factor**2 * parts.variances for factor, parts in self._multiplied(values))
        means = self._not_negative(self.mean_counts(values)) + _LEAST_MEAN
        return means, variances / self.scales**2 / (means + self._hidden(values)) + _LEAST_WEIGHT

    def _hidden(self, values: pf.Values) -> Floats:
        hidden = sum(factor * parts.hidden for factor, parts in self._multiplied(values))
        return (np.maximum(hidden, 0) if self._may_dip else hidden) / self.scales

    @property
    def _may_dip(self) -> bool:
        """Whether a bin's mean can be negative at the best fit, as with negative weights."""
        return self._has_model or any(own.is_weighted for own in self.templates)

    def _not_negative(self, means: Floats) -> Floats:
        # The root gives NaN. Unlike `maximum` it is no kink, which the verdict would have to probe.
        return np.maximum(means, 0) if self._may_dip else means + 0.0 * np.sqrt(means)

    def terms(self, values: pf.Values) -> Floats:
        """The deviance of each bin's count and of its templates' k events."""
        y, (means, weights) = self.counts, self._means_and_weights(values)
        growth = weights * (y - means) / (means * (1 + weights))  # β - 1
        return 2 * (xlogy(y, y / (means * (1 + growth))) - means / weights * np.log1p(growth))

    # What a result asks for.

    def _in_all_bins(self, template: Histogram) -> tuple[Floats, Floats]:
        """Its sums and squares: the data's own columns, and as given in the bins left out."""
        columns = self.column(template.sums_key), self.column(template.squares_key)
        if (whole := self.data.whole) is None:
            return columns
        sums, squares = template.sums.copy(), template.squares.copy()
        sums.flat[whole.rows], squares.flat[whole.rows] = columns
        return sums, squares

    def components(self, values: pf.Values) -> dict[str, Floats]:
        """What each template adds to each bin, and under "model" the model, if it adds any."""
        found = {}
        for own in self.templates:
            sums, _ = self._in_all_bins(own)
            shape = sums if self._is_in_model(own) else sums / np.sum(sums)
            found[own.name] = self._multiplier(own, values) * shape
        return found | {"model": self.in_all_bins(values)} if self._has_model else found

    def details(self, values: pf.Values) -> dict[str, Any]:
        """For a stacked plot: the `components`, and their sum's error from the templates' noise."""
        components = self.components(values)
        if not np.any(components.get("model")):  # as when it only multiplies templates
            components.pop("model", None)
        return {"components": components, "components_error": np.sqrt(self.curve_variances(values))}

    def pulls(self, values: pf.Values) -> Floats:
        """The signed roots of the bins' deviances."""
        roots = np.sqrt(np.maximum(self.terms(values), 0))
        return np.sign(self.data.y - self.expected(values)) * roots

    def curve(self, x: Floats | None, values: pf.Values) -> Floats:
        if x is not None:
            raise pf.InputError(
                "Templates have values only in their own bins. Leave out x to get those."
            )
        return self.not_below_zero(sum(self.components(values).values()))

    def curve_variances(self, values: pf.Values) -> Floats:
        """What the templates' own noise adds to the variance of the curve, in every bin."""
        variances: Any = 0.0
        for own in self.templates:
            sums, squares = self._in_all_bins(own)
            factor = self._multiplier(own, values) / (1 if self._is_in_model(own) else sums.sum())
            variances = variances + factor**2 * squares
        return variances

    def variances_at(self, values: pf.Values) -> Floats:
        means, weights = self._means_and_weights(values)
        return super().variances_at(values) + self.scales**2 * means * weights

    def normalization(self, values: pf.Values) -> float:
        """The constant of the data's Poisson distribution. The templates' part of ln L is measured
        from its peak, so it vanishes as they become exact."""
        return self.saturated()

    def p_values(self, minimum: pf.Minimum) -> Floats:
        """From how each bin's events are shared between the data and the templates."""
        rows = minimum.differentiate(Counts.mean_counts)
        y, means = self.counts_of(minimum), np.maximum(rows[:, -1], 0) + _LEAST_MEAN
        weights, squares = minimum.evaluate(_weights), minimum.evaluate(_squared_weights)
        spreads = means + weights * y  # the variance of y - ν, given the events in both
        excesses = ((y - means) ** 2 - squares) / spreads
        pairs = np.maximum(1 - weights / spreads, 0)
        events = spreads / (1 + weights) ** 2
        leverages = np.sum((minimum.roots @ rows[:, :-1]) ** 2, axis=1) / spreads
        excesses, events, leverages, pairs = (
            where_counted(minimum, own) for own in (excesses, events, leverages, pairs)
        )
        can_test = (minimum.dof > 0.5) & (self.fractions != "allow")
        return np.where(can_test, dispersion_p_values(excesses, events, leverages, pairs), np.nan)

    def checks(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """Also a flag for templates that have too few events for the approximation."""
        pulls = minimum.evaluate(_mean_pulls)
        return super().checks(minimum) | {_TOO_FEW: largest_moves(minimum, pulls) > _MOST_BIAS}

    # New data.

    @property
    def is_plain_counting(self) -> bool:
        return False

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> Columns:
        """New templates too, since their noise is a part of the errors."""
        return super().draw(values, rng, count) | self._new_templates(rng, count)

    def resampled(self, values: pf.Values, rng: np.random.Generator, count: int) -> Columns:
        return super().resampled(values, rng, count) | self._new_templates(rng, count)

    def _new_templates(self, rng: np.random.Generator, count: int) -> Columns:
        found = {}
        for own in self.templates:
            old = self.column(own.sums_key), self.column(own.squares_key)
            sums, squares = weighted.resampled(*old, rng, count)
            found |= {own.squares_key: squares, own.sums_key: sums}
        return found


def _weights(objective: Template, values: pf.Values) -> Floats:
    return objective._means_and_weights(values)[1]


def _squared_weights(objective: Template, values: pf.Values) -> Floats:
    """Of all the events of the data and the templates, in effective counts."""
    own = objective.data.variances if objective.is_weighted else objective.data.y
    theirs = sum(factor**2 * parts.squares for factor, parts in objective._multiplied(values))
    return (own + theirs) / objective.scales**2


def _mean_pulls(objective: Template, values: pf.Values) -> Floats:
    """The mean derivative of -cost/2 by each ν, to first order in the templates' noise.

    It is (W - V²/ν)/(ν + V)², for the third cumulant W of the sum. That is 0 if the sum is a scaled
    count, as the likelihood takes it to be, and grows as the events in a bin differ in weight.
    """
    (means, weights), scales = objective._means_and_weights(values), objective.scales
    thirds = sum(
        factor**3 * parts.variances**2 / (parts.means + parts.hidden + _LEAST_MEAN)
        for factor, parts in objective._multiplied(values)
    )
    sizes = means + objective._hidden(values)
    return (thirds / scales**3 / sizes - (weights - _LEAST_WEIGHT) ** 2) / (
        sizes * (1 + weights) ** 2
    )


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"template": Template}
