"""An object, a class or a module as the traced code sees it: with substitutes as its attributes."""

import functools
import types
from collections.abc import Callable
from typing import Any

from plugfit.inputs import Symbolic

Substitute = Callable[[Any], Any]

# Python looks up special methods on the class, so each class has a proxy class that has the same.
_NOT_FORWARDED = {"__new__", "__init__", "__del__", "__init_subclass__", "__class_getitem__"}
_NOT_FORWARDED |= {"__getattribute__", "__getattr__", "__setattr__", "__delattr__", "__set_name__"}
_METHODS = (types.FunctionType, types.WrapperDescriptorType, types.MethodDescriptorType)


class Substituted(Symbolic):
    """Something that holds its original. Like a stand-in, it must not outlast the trace."""

    __slots__ = ("__dict__", "__weakref__", "_original")


def original_of(item: Any) -> Any:
    """What a substitute stands for. Anything else is its own original."""
    is_substitute = issubclass(type(item), Substituted)
    return object.__getattribute__(item, "_original") if is_substitute else item


class Proxy(Substituted):
    """Its methods run with itself as `self`, so what they call is substituted too."""

    __slots__ = ("_substitute",)

    def __getattribute__(self, name: str) -> Any:
        original, substitute = original_of(self), object.__getattribute__(self, "_substitute")
        if name == "__class__":  # for `isinstance`
            return type(original)
        if name == "__dict__":
            return original.__dict__
        member = getattr(type(original), name, None)
        if type(member) is property and member.fget:
            return substitute(member.fget)(self)
        return substitute(getattr(original, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(original_of(self), name, original_of(value))


class _ClassProxy(Proxy):
    """Its instances are proxies too, from the moment that `__init__` gets them."""

    __slots__ = ()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        cls, substitute = original_of(self), object.__getattribute__(self, "_substitute")
        if cls.__new__ is not object.__new__ or not cls.__dictoffset__:
            return substitute(cls(*args, **kwargs))
        instance = substitute(object.__new__(cls))
        instance.__init__(*args, **kwargs)
        return instance


def _forwarding(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(self, name)(*args, **kwargs)


@functools.lru_cache(maxsize=256)
def _proxy_class(kind: type) -> type:
    members = {name: item for base in kind.__mro__[-2::-1] for name, item in vars(base).items()}
    special = (n for n, item in members.items() if n.startswith("__") and type(item) in _METHODS)
    methods = {name: _forwarding(name) for name in special if name not in _NOT_FORWARDED}
    return type(kind.__name__, (Proxy,), {"__slots__": (), **methods})


def proxy_for(original: Any, substitute: Substitute) -> Any:
    """A proxy whose attributes are what `substitute` makes of the original's."""
    kind: Any = type(original)
    proxy: Any = object.__new__(_ClassProxy if isinstance(original, type) else _proxy_class(kind))
    object.__setattr__(proxy, "_original", original)
    object.__setattr__(proxy, "_substitute", substitute)
    if type(getattr(original, "__dict__", None)) is dict:  # a frozen class writes straight to it
        object.__setattr__(proxy, "__dict__", original.__dict__)
    return proxy
