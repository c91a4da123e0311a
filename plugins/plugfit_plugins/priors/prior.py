"""One entry of `FitSpec.priors`, as an objective."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import ByName, name_and_index

from .correlated import Correlated, is_multivariate
from .independent import Independent
from .penalty import Penalty, text_of

Key = str | tuple[str, ...]
Priors = Mapping[Any, Any]  # as `FitSpec.priors`: a distribution by its Key, a Penalty by a label


def names_in(key: Key) -> tuple[str, ...]:
    """The parameters or elements that a distribution is given for."""
    return key if isinstance(key, tuple) else (key,)


def key_text(key: Key) -> str:
    """As messages write it."""
    return f"({', '.join(key)})" if isinstance(key, tuple) else key


class Prior:
    """-2 ln p up to a constant, or residuals whose squares add up to that.

    Attributes:
        density: an `Independent`, a `Correlated` or a `Penalty`.
        is_users: it runs the user's code, so its translation has to be checked.
        overruled: the indices of an array's elements that have priors of their own.
    """

    def __init__(self, key: Key, priors: Priors) -> None:
        given, self.key = priors[key], key
        self.is_users = isinstance(given, Penalty)
        self.density: Any
        if self.is_users:
            self.density, self.label = given, f"the penalty {text_of(given.expression.source)}"
            self.names = dict(given.names)
        else:
            self.density = Correlated(given) if is_multivariate(given) else Independent(given)
            self.label = f"the prior on {key_text(key)}"
            self.names = {name: name for name in names_in(key)}
        self.parameters, self.kind = tuple(self.names), self.density.kind
        self.overruled: list[tuple[int, ...]] = []
        if isinstance(self.density, Independent) and not name_and_index(str(key))[1]:
            elements = (name_and_index(other) for other in priors if isinstance(other, str))
            self.overruled = [index for name, index in elements if index and name == key]

    def terms(self, values: pf.Values) -> Any:
        if self.is_users:
            return self.density.terms(values)
        own = [ByName(values)[name] for name in self.parameters]
        if isinstance(self.density, Correlated):
            return self.density.terms(_vector(own))
        terms = self.density.terms(own[0])
        if not self.overruled:
            return terms
        counts = np.ones(np.shape(own[0]), bool)
        counts[tuple(zip(*self.overruled, strict=True))] = False
        return np.where(counts, terms, 0.0)


def _vector(members: list[Any]) -> Any:
    """Numbers and arrays, end to end."""
    flat = [np.reshape(member, -1) for member in members]
    return flat[0] if len(flat) == 1 else np.concatenate(flat)


def described(priors: Priors) -> str:
    """As in 'priors on a and (b, c), and the penalty smooth'."""
    keys = [key_text(key) for key, given in priors.items() if not isinstance(given, Penalty)]
    sources = (given.expression.source for given in priors.values() if isinstance(given, Penalty))
    texts = list(dict.fromkeys(map(text_of, sources)))
    parts = [f"priors on {pf.listed(keys)}"] if keys else []
    if texts:
        parts.append(f"the {'penalties' if len(texts) > 1 else 'penalty'} {pf.listed(texts)}")
    return ", and ".join(parts)
