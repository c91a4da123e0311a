"""Any model in the form of a `Shape`, so that it can be a part of a sum or product."""

from collections.abc import Collection, Hashable, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import ModelCapabilities
from plugfit.kernels import Floats

from ...kit.shapes import Columns, Curves, Shape


@attrs.frozen(slots=False)
class WrappedModel(Shape):
    """A function, a formula or any other Model, as a part of a sum or product."""

    model: Any
    is_opaque = True
    dimensions = 0

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.model.parameters)

    @property
    def identity(self) -> Hashable:
        """Raises AttributeError if the model has none, so that `getattr` finds none here."""
        return self.prefix, self.model.identity

    @property
    def kind(self) -> str:
        has_text = any("__str__" in vars(base) for base in type(self.model).__mro__[:-1])
        return str(self.model) if has_text else pf.models.label(self.model)

    @property
    def defaults(self) -> dict[str, Any]:
        """The model's own starting values, with the prefix."""
        return self.prefixed(getattr(self.model, "defaults", {}))

    @property
    def logarithmic(self) -> Collection[str]:
        """What the model has `log_scaled`."""
        return ModelCapabilities(self.model).log_scaled

    @property
    def fragile(self) -> Mapping[str, str]:
        """What the model has `probed`."""
        return ModelCapabilities(self.model).probed

    def curve(self, x: Any, /, **values: Any) -> Any:
        """The model's value at x."""
        return self.model(x.copy() if hasattr(x, "ndim") else x, **values)  # it may write

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return getattr(self.model, "bounds", {})

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        return self.model.derived(**values) if hasattr(self.model, "derived") else {}

    def estimate(self, curves: Curves) -> Columns:
        return {}

    def guess_many(self, data: pf.Data, ys: Floats) -> dict[str, Floats]:
        """The model's own guess, which knows nothing of the other parts."""
        if hasattr(self.model, "guess_many"):
            return self.prefixed(self.model.guess_many(data, ys))
        found: dict[str, Floats] = {}
        for place, row in enumerate(ys if hasattr(self.model, "guess") else ()):
            if np.isfinite(row).all():
                own = data.replace(**{"x" if data.y is None else "y": row})
                for name, value in self.model.guess(own).items():
                    if name not in found:
                        found[name] = np.full((len(ys), *np.shape(value)), np.nan)
                    found[name][place] = value
        return self.prefixed(found)

    def __str__(self) -> str:
        return self.kind if self.kind.isidentifier() else f"({self.kind})"
