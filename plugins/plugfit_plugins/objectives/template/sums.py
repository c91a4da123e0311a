"""How templates and a model add up to the mean in each bin, and which parameters that takes."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import DERIVED, as_rows, bin_centres, column_key, columns_taken
from plugfit.kernels import Floats

from ..counting import weighted
from ..counting.base import Counts
from ..counting.effective import Columns
from .templates import NEEDS_TEMPLATES, Histogram, Parts, in_shape_of, parts_of, read_templates

LEAST_MEAN = 1e-30  # counts: keeps the logarithms finite where nothing is expected
LEAST_WEIGHT = 1e-9  # V/ν: a sum with no variance counts as one of so many more events
_ROUNDING = 1e-6  # of a template's part, which is found as a difference of two values of the model


class NoModel:
    """Stands for None, in a fit that has only templates."""

    parameters = ()
    identity = "no model"

    def __call__(self, x: Any, /, **values: Any) -> float:
        return 0.0

    def __str__(self) -> str:
        return "of templates"


@attrs.frozen
class TemplateSum(Counts):
    """All of `Template` but its likelihood."""

    templates: Any = None
    # Pairs of a template's name and a parameter that only multiplies it. `check` finds them.
    factors: tuple[tuple[str, str], ...] = attrs.field(default=(), repr=False)
    uses: ClassVar = (*Counts.uses, "variances", "columns")
    reads_model: ClassVar = True  # which may be None, or a formula of the templates alone

    def __attrs_post_init__(self) -> None:
        if self.templates is None:
            if not isinstance(self.model, Mapping) or "name" in self.model:
                raise pf.InputError(NEEDS_TEMPLATES)
            object.__setattr__(self, "templates", self.model)  # they stand in the model's place
            object.__setattr__(self, "model", None)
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
        found = {}
        for own in self.templates:
            for key, array in zip((own.sums_key, own.squares_key), own.sides, strict=True):
                if key.startswith(DERIVED) and (are_new or key not in vars(self.data)):
                    found[key] = self.data.counted(in_shape_of(self.data, own.name, array))
        self.attach(found)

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

    def is_in_model(self, template: Histogram) -> bool:
        """Whether the model names it. Otherwise it is normalised, and has a yield."""
        return template.name in columns_taken(self.model)

    @property
    def parameters(self) -> Sequence[str]:
        """The yields, and then the model's."""
        yields = [own.name for own in self.templates if not self.is_in_model(own)]
        return (*yields, *self.model.parameters)

    def _find_factors(self) -> tuple[tuple[str, str], ...]:
        """The parameters that do nothing but multiply a template. Refuses a model that is not
        linear in the templates, since their errors could not be carried through it."""
        found = [(own.name, own.name) for own in self.templates if not self.is_in_model(own)]
        if not (taken := [*filter(self.is_in_model, self.templates)]):
            return tuple(found)
        values = {name: 1.1 + 0.37 * place for place, name in enumerate(self.parameters)}
        amounts = {own.name: 2.3 + place for place, own in enumerate(taken)}
        try:
            with np.errstate(all="ignore"):
                slopes = {own.name: self._multiplier(own, values) for own in taken}
                added = self._at_centres(values, amounts) - self._at_centres(values, {})
        except Exception:  # it may need other values, or arrays; any real fault shows in the fit
            return tuple(found)
        linear = sum(slopes[name] * amounts[name] for name in slopes)
        if np.any(abs(added - linear) > _ROUNDING * np.max(abs(added))):
            raise pf.InputError(
                f"The model must be linear in {pf.listed([*slopes])}: a sum in which each "
                "template is multiplied by something that does not hold a template."
            )
        for of, slope in slopes.items():
            found += [(of, name) for name in values if np.allclose(slope, values[name], _ROUNDING)]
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
                sums = self.column(own.sums_key, batch)
                squares = self.column(own.squares_key, batch)
                scaling, divisor = None, 1.0
                if own.is_weighted:
                    scaling = weighted.scaling_in(self.data, sums, squares, present, self.plain)
                if not self.is_in_model(own):
                    divisor = sums.sum(axis=axes, keepdims=True) + self._left_out(own)
                found.update(zip(own.keys, parts_of(sums, squares, scaling, divisor), strict=True))
        return found

    def _left_out(self, template: Histogram) -> float:
        """Its sum over the bins that are not fitted, which are a part of its yield."""
        whole = self.data.whole
        return 0.0 if whole is None else np.delete(template.given(self.data)[0], whole.rows).sum()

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
        if not self.is_in_model(template):
            return values[template.name]
        return self._at_centres(values, {template.name: 1}) - self._at_centres(values, {})

    def multiplied(self, values: pf.Values) -> list[tuple[Any, Parts]]:
        """For each template, its multiplier and its parts in the bins that are fitted."""
        found = []
        for own in self.templates:
            multiplier = self._multiplier(own, values)
            multiplier = self.data.counted(multiplier) if self.is_in_model(own) else multiplier
            found.append((multiplier, self._parts(own)))
        return found

    @property
    def has_model(self) -> bool:
        return not isinstance(self.model, NoModel)

    @property
    def has_curve(self) -> bool:
        return False

    @property
    def is_integrated(self) -> bool:
        return self.has_model and super().is_integrated

    def expected(self, values: pf.Values, nodes: int | None = None) -> Floats:
        means: Any = sum(factor * parts.means for factor, parts in self.multiplied(values))
        return means + super().expected(values, nodes) if self.has_model else means

    def means_and_weights(self, values: pf.Values) -> tuple[Floats, Floats]:
        """In effective counts: ν, and V/ν, which is the weight of one of the templates' events."""
        variances = sum(factor**2 * parts.variances for factor, parts in self.multiplied(values))
        means = self._not_negative(self.mean_counts(values)) + LEAST_MEAN
        return means, variances / self.scales**2 / (means + self.hidden(values)) + LEAST_WEIGHT

    def hidden(self, values: pf.Values) -> Floats:
        hidden = sum(factor * parts.hidden for factor, parts in self.multiplied(values))
        return (np.maximum(hidden, 0) if self._may_dip else hidden) / self.scales

    @property
    def _may_dip(self) -> bool:
        """Whether a bin's mean can be negative at the best fit, as with negative weights."""
        return self.has_model or any(own.is_weighted for own in self.templates)

    def _not_negative(self, means: Floats) -> Floats:
        # The root gives NaN. Unlike `maximum` it is no kink, which the verdict would have to probe.
        return np.maximum(means, 0) if self._may_dip else means + 0.0 * np.sqrt(means)

    def deviations(self, values: pf.Values, place: int) -> Floats:
        """The standard deviation that the template at this place gives to each mean count."""
        factor, parts = self.multiplied(values)[place]
        return factor * np.sqrt(parts.squares) / self.scales

    # What a result asks for.

    def all_bins_of(self, template: Histogram) -> tuple[Floats, Floats]:
        """Its sums and squares: the data's own columns, and as given in the bins left out."""
        columns = self.column(template.sums_key), self.column(template.squares_key)
        if (whole := self.data.whole) is None:
            return columns
        sums, squares = (own.copy() for own in template.given(self.data))
        sums.flat[whole.rows], squares.flat[whole.rows] = columns
        return sums, squares

    def components(self, values: pf.Values) -> dict[str, Floats]:
        """What each template adds to each bin, and under "model" the model, if it adds any."""
        found = {}
        for own in self.templates:
            sums, _ = self.all_bins_of(own)
            shape = sums if self.is_in_model(own) else sums / np.sum(sums)
            found[own.name] = self._multiplier(own, values) * shape
        return found | {"model": self.in_all_bins(values)} if self.has_model else found

    def details(self, values: pf.Values) -> dict[str, Any]:
        """For a stacked plot: the `components`, and their sum's error from the templates' noise."""
        components = self.components(values)
        if not np.any(components.get("model")):  # as when it only multiplies templates
            components.pop("model", None)
        return {"components": components, "components_error": np.sqrt(self.curve_variances(values))}

    def curve(self, x: Floats | None, values: pf.Values) -> Floats:
        if x is not None:
            raise pf.InputError(
                "Templates have values only in their own bins. Leave out x to get those."
            )
        return self.not_below_zero(functools.reduce(np.add, self.components(values).values()))

    def curve_variances(self, values: pf.Values) -> Floats:
        """What the templates' own noise adds to the variance of the curve, in every bin."""
        variances: Any = 0.0
        for own in self.templates:
            sums, squares = self.all_bins_of(own)
            factor = self._multiplier(own, values) / (1 if self.is_in_model(own) else sums.sum())
            variances = variances + factor**2 * squares
        # Those of the fit are better where it has them: a sparse bin's own is low when its sum is.
        fitted = sum(factor**2 * parts.variances for factor, parts in self.multiplied(values))
        variances.flat[self.data.whole.rows if self.data.whole else slice(None)] = fitted
        return variances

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
        found: Columns = {}
        for own in self.templates:
            old = self.column(own.sums_key), self.column(own.squares_key)
            sums, squares = weighted.resampled(*old, rng, count)
            found |= {own.squares_key: squares, own.sums_key: sums}
        return found
