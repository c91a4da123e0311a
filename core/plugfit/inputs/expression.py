"""Formulas and functions of the parameters, as ties and derived quantities are."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import attrs

from ..errors import InputError, suggest
from ..registry.lookup import tools
from .element_names import ByName
from .joint import Renamed
from .signature import read_signature


class Expression(NamedTuple):
    """A formula or function of named parameters."""

    source: Any
    names: tuple[str, ...]
    function: Callable[[Mapping[str, Any]], Any]

    @classmethod
    def of(
        cls, source: Any, known: Collection[str], role: str, tied: Collection[str] = ()
    ) -> "Expression":
        """A function that takes **keywords gets all that is known, less the `tied`."""
        if isinstance(source, Renamed):
            return cls.of(source.source, [*source.names, *known], role, tied).renamed(source.names)
        if isinstance(source, str):
            formula = tools["formulas.parse"](source)
            expression = cls(source, formula.names, formula)
        elif callable(source):
            signature = read_signature(source, 0)
            needed = [n for n in signature.parameters if n in known or n not in signature.defaults]
            others = [n for n in known if n not in tied and signature.is_open]
            names = tuple(dict.fromkeys([*needed, *others]))
            expression = cls(source, names, _ByKeyword(source, names))
        else:
            raise InputError(
                f"{role} must be a formula or a function of parameters, not {source!r}."
            )
        for name in expression.names:
            if name not in known:
                raise InputError(
                    f"{role} uses {name!r}, which is no parameter. {suggest(name, known)}"
                )
        return expression

    def renamed(self, new: Mapping[str, str]) -> "Expression":
        """The same, of values that go by other names."""
        names = tuple(new.get(name, name) for name in self.names)
        return Expression(self.source, names, _Translated(self, names))


@attrs.frozen
class _ByKeyword:
    function: Callable[..., Any]
    names: tuple[str, ...]

    def __call__(self, values: Mapping[str, Any]) -> Any:
        return self.function(**{name: values[name] for name in self.names})


@attrs.frozen
class _Translated:
    inner: Expression
    names: tuple[str, ...]

    def __call__(self, values: Mapping[str, Any]) -> Any:
        pairs = zip(self.inner.names, self.names, strict=True)
        return self.inner.function(ByName({own: values[name] for own, name in pairs}))
