"""From the keywords `priors` and `penalty` to the checked entries of `FitSpec.priors`."""

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    Expression,
    Parameters,
    Roles,
    Shape,
    element_name,
    name_and_index,
    require_likelihood,
)

from .correlated import Correlated, is_multivariate
from .independent import Independent, is_univariate
from .penalty import Penalty, sources_in, text_of
from .prior import Key, names_in

if TYPE_CHECKING:
    from ..constraints.names import Names

_COMMA = re.compile(r"\s*,\s*(?![^\[]*\])")  # between names, and not inside an element's index


class Marginal(NamedTuple):
    """What the priors say of one parameter's start and bounds."""

    title: str
    alone: Independent | None = None
    mean: Any = 1.0  # under a multivariate prior, which sets no bounds

    def median(self) -> Any:
        """A start."""
        return self.mean if self.alone is None else self.alone.distribution.median()

    def narrowed(self, element: str, shape: Shape, low: float, high: float) -> tuple[float, float]:
        """An element's bounds, drawn in to the support. `shape` is that of its parameter."""
        if self.alone is None:
            return low, high
        first, last = self.alone.support
        if first.ndim:
            self.alone.check_shape(self.title, shape)
            index = name_and_index(element)[1]
            first, last = (np.broadcast_to(side, shape)[index] for side in (first, last))
        low, high = max(low, float(first)), min(high, float(last))
        if not low < high:
            raise pf.InputError(f"The prior on {element} has no weight inside its bounds.")
        return low, high


class StatedPriors:
    """They give the parameters starts and bounds, and are then `checked` against their shapes.

    Attributes:
        marginals: by the name of each parameter or element that has a prior.
        in_penalties: the names of the parameters that the penalties use.
    """

    def __init__(self, objective: pf.Objective, names: "Names", roles: Roles, penalty: Any) -> None:
        self._names, self._roles = names, roles
        self._priors: dict[Any, Any] = {}
        self._densities: dict[Key, Independent | Correlated] = {}
        self.marginals: dict[str, Marginal] = {}
        sources = sources_in(penalty)
        if roles["priors"] or sources:
            require_likelihood(objective, "Priors" if roles["priors"] else "Penalties")
        for key, distribution in roles["priors"].items():
            self._add(self._read_key(key), distribution, f"priors[{key!r}]")
        penalties = [own for source in sources for own in self._penalties(source)]
        self._priors |= {f"penalty {place}": own for place, own in enumerate(penalties, 1)}
        self.in_penalties = {name for own in penalties for name in own.names.values()}

    def _read_key(self, key: Any) -> Key:
        """A config's "a, b" is ("a", "b"), and a tuple of one name is that name."""
        if isinstance(key, str) and key not in self._names.parameters:
            key = tuple(_COMMA.split(key))
        if not isinstance(key, tuple):
            return key
        if not key or not all(isinstance(name, str) for name in key) or len(set(key)) < len(key):
            raise pf.InputError(f"priors has the key {key!r}. Give a tuple of different names.")
        return key if len(key) > 1 else key[0]

    def _add(self, key: Key, distribution: Any, title: str) -> None:
        if is_multivariate(distribution):
            for own in self._in_each_data_set(key, title):
                self._add_correlated(own, distribution, title)
            return
        if not is_univariate(distribution):
            is_function = callable(distribution) and not hasattr(distribution, "logpdf")
            raise pf.InputError(
                f"{title} must be a frozen, continuous scipy.stats distribution, such as "
                f"scipy.stats.norm(2, 0.1) or multivariate_normal(mean, cov), not {distribution!r}."
                + " For a function of your own that gives -2 ln p, use penalty=."
                * is_function
            )
        density = Independent(distribution)
        density.check(title)
        if isinstance(key, tuple):  # each name has a prior of its own
            density.check_shape(title, (len(key),))
            for place, name in enumerate(key):
                for own in self._in_each_data_set((name,), title):
                    self._add(own[0], density.of_element((place,), (len(key),)), title)
            return
        self._keep(key, distribution, density, title)
        self.marginals[key] = Marginal(title, density)

    def _keep(self, key: Key, distribution: Any, density: Any, title: str) -> None:
        if key in self._priors:
            raise pf.InputError(f"{title} gives a second prior to {key}. Keep one of them.")
        self._priors[key], self._densities[key] = distribution, density

    def _add_correlated(self, key: Key, distribution: Any, title: str) -> None:
        density, names = Correlated(distribution), names_in(key)
        density.check(title)
        self._keep(key, distribution, density, title)
        held = {*self._roles["fixed"], *self._roles["tied"]}
        if all(name in self._roles["fixed"] for name in names):
            raise pf.InputError(f"All that {title} names is fixed. Remove the prior, or free some.")
        means: Any = [1.0] * len(names)  # unless it is clear which of the numbers are whose
        if len(names) == len(density.mean):
            means = density.mean.tolist()
        elif len(names) == 1:
            means = [density.mean]
        for name, mean in zip(names, means, strict=True):
            if name not in held:
                self.marginals.setdefault(name, Marginal(title, mean=mean))

    def _in_each_data_set(self, key: Key, title: str) -> Iterator[Key]:
        """In a joint fit, plain names stand for each data set's own."""
        split = [name_and_index(name) for name in names_in(key)]
        plain = {name for name, _ in split} - self._names.parameters.keys()
        scopes = [scope for scope in self._names.scopes(False) if plain and plain <= scope.keys()]
        if scopes and len(plain) < len({name for name, _ in split}):
            raise counted_repeatedly(title)
        if not scopes:
            yield key
        for scope in scopes:
            yield tuple(element_name(scope[name], index) for name, index in split)

    def _penalties(self, source: Any) -> Iterator[Penalty]:
        """In a joint fit, one with a plain name holds for each data set."""
        names = self._names
        known = names.known({**self._roles, "priors": self.marginals})
        plain = {own for scope in names.whole_scopes for own in scope}.difference(known)
        unasked = {*plain, *names.derived}  # by a function that takes **keywords
        is_readable = isinstance(source, str) or callable(source)
        title = f"The penalty {text_of(source)}" if is_readable else "penalty"
        try:
            expression = Expression.of(source, [*known, *sorted(plain)], title, unasked)
        except pf.InputError as error:
            if "no parameter" not in str(error):
                raise
            raise pf.InputError(f"{error} To bring in a new one, give it a start.") from None
        if not expression.names:
            raise pf.InputError(f"{title} uses no parameter, so it would change nothing.")
        used = plain.intersection(expression.names)
        scopes = [scope for scope in names.whole_scopes if used <= scope.keys()] if used else []
        if used and not scopes:
            raise pf.InputError(f"{title} uses {pf.listed(sorted(used))}, of different data sets.")
        for own in [expression.renamed(scope) for scope in scopes] or [expression]:
            derived = {name: names.quantity(name) for name in own.names if name in names.derived}
            needed = [name for name in own.names if name not in derived]
            needed += [n for name in derived for n in names.derived[name][0].names.values()]
            yield Penalty(own, {name: name for name in needed}, derived)

    def checked(self, parameters: Parameters) -> dict[Any, Any]:
        """`FitSpec.priors`, once each has been seen to suit the shapes of its parameters."""
        for key, density in self._densities.items():
            title = f"priors[{key!r}]"
            shapes = [() if name_and_index(n)[1] else parameters.shapes[n] for n in names_in(key)]
            if isinstance(density, Independent):
                density.check_shape(title, shapes[0])
            elif (size := sum(map(math.prod, shapes))) != len(density.mean):
                raise pf.InputError(
                    f"{title} has {len(density.mean)} dimensions, but what it names has {size} "
                    f"number{'s' * (size != 1)}. Name each in a tuple, or give an array its start."
                )
        return self._priors


def counted_repeatedly(title: str) -> pf.InputError:
    """The error for a multivariate prior that names both shared and unshared parameters."""
    return pf.InputError(
        f"{title} names both shared and unshared parameters, so each data set would count the "
        'shared ones again. Give the data sets labels and use full names, as in ("tau", "run1_a").'
    )
