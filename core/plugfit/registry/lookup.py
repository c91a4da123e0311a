"""Look up plugins by name, check their contracts, and build them from names and options."""

import inspect
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn, Protocol, TypeVar

from ..errors import InputError, PluginError, UnknownPlugin, is_users, listed, suggest
from ..protocols import Objective, Optimizer, Resampler
from .discovery import BUILT_IN, Claim, plugins
from .hooks import hookimpl, replaces

Class = TypeVar("Class", bound=Callable[..., Any])


class Registry(Mapping[str, Any]):
    """The classes of one kind, by name."""

    def __init__(self, kind: str, protocol: Any = None, method: str = "__call__") -> None:
        self.kind, self._protocol, self._method = kind, protocol, method
        self._noun = kind.removesuffix("s")
        self._chosen: dict[str, Claim] = {}
        self._plain: dict[str, Any] = {}  # built-ins with default options; they are immutable
        plugins.on_change += [self._chosen.clear, self._plain.clear]

    def __iter__(self) -> Iterator[str]:
        return iter(plugins.names(self.kind))

    def __len__(self) -> int:
        return len(plugins.names(self.kind))

    def __contains__(self, name: object) -> bool:
        plugins.discover()
        return name in plugins.claims[self.kind] or f"{self.kind}.{name}" in plugins.unloaded

    def __repr__(self) -> str:
        return f"<plugfit {self.kind}: {', '.join(self)}>"

    def __getitem__(self, name: str) -> Any:
        return (self._chosen.get(name) or self._choose(name)).cls

    def package(self, name: str) -> str:
        """The distribution or module that provides a name."""
        return (self._chosen.get(name) or self._choose(name)).package

    def _choose(self, name: str) -> Claim:
        claims = plugins.offers(self.kind, name)
        if not claims:
            broken = "".join(
                f"\nThe plugin {k} failed to load: {v}" for k, v in plugins.broken.items()
            )
            raise UnknownPlugin(f"There is no {self._noun} {name!r}. {suggest(name, self)}{broken}")
        claims = [claim for claim in claims if claim.replacing] or claims
        if len({id(claim.cls) for claim in claims}) > 1:
            raise PluginError(
                f"The {self._noun} {name!r} is offered by {listed(c.package for c in claims)}. "
                "Remove or rename one, or mark the one to use with plugfit.replaces."
            )
        if claims[0].package != BUILT_IN:  # the tests check those, sparing users the import
            self.check(claims[0].cls, f"{name!r} (from {claims[0].package})")
        self._chosen[name] = claims[0]
        return claims[0]

    def check(self, cls: Any, label: str) -> None:
        """Raise PluginError unless the class has the methods of its protocol."""
        import typeguard

        fault = f"The {self._noun} {label} breaks its contract"
        if self.kind in OF_FUNCTIONS and callable(cls):
            return
        if not isinstance(cls, type):
            raise PluginError(f"{fault}: a class must be registered, not {cls!r}.")
        if not any(self._method in vars(base) for base in cls.__mro__):
            raise PluginError(f"{fault}: it has no method {self._method}.")
        if not self._protocol:
            return
        # Only the method: the other members may be set on each instance.
        member = {self._method: getattr(self._protocol, self._method)}
        narrowed = types.new_class(
            self._protocol.__name__, (Protocol,), {}, lambda body: body.update(member)
        )
        try:
            typeguard.check_type(cls, narrowed)
        except typeguard.TypeCheckError as error:
            raise PluginError(f"{fault}: it {error.args[0]}.") from None

    def register(self, name: str, *, replace: bool = False) -> Callable[[Class], Class]:
        """A decorator that adds a name, or with `replace=True` takes over an existing one."""
        if not isinstance(name, str):
            raise PluginError(f'Give the name: @plugfit.{self.kind}.register("my-name").')

        def decorate(cls: Class) -> Class:
            self.check(cls, repr(name))
            for claim in list(plugins.offers(self.kind, name)):
                rerun = _full_name(claim.cls) == _full_name(cls)  # as of a notebook's cell
                if isinstance(claim.plugin, _Decorated) and (replace or rerun):
                    plugins.remove(claim.plugin)
                elif not replace and not claim.replacing:
                    raise PluginError(
                        f"The {self._noun} {name!r} is already offered by {claim.package}. "
                        "Choose another name, or pass replace=True."
                    )
            offer = {name: replaces(cls) if replace else cls}
            plugins.adopt(_Decorated(self.kind, offer), cls.__module__)
            return cls

        return decorate

    def unregister(self, name: str) -> None:
        """Undo `register`."""
        for claim in list(plugins.offers(self.kind, name)):
            if isinstance(claim.plugin, _Decorated):
                plugins.remove(claim.plugin)

    def create(self, spec: Any, *arguments: Any) -> Any:
        """An instance, from a name, a dict of "name" and options, a class or an instance."""
        if type(spec) is str and not arguments:
            if spec in self._plain:
                return self._plain[spec]
            if self.package(spec) == BUILT_IN:
                return self._plain.setdefault(spec, self._built(spec, (), {}))
        if type(spec) is str:
            return self._built(spec, arguments, {})
        options: dict[str, Any] = {}
        if isinstance(spec, Mapping):
            options = dict(spec)
            if not isinstance(spec := options.pop("name", None), str):
                raise InputError(
                    f'The {self._noun} given as a dict needs a "name". {suggest("", self)}'
                )
        if not isinstance(spec, str | type):
            if not hasattr(spec, self._method):
                raise InputError(
                    f"The {self._noun} must be a name, a dict with a name, or an object with a "
                    f"method {self._method}, not {spec!r}."
                )
            return spec
        return self._built(spec, arguments, options)

    def _built(self, spec: str | type, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        cls = self[spec] if isinstance(spec, str) else spec
        try:
            return cls(*arguments, **options)
        except (TypeError, ValueError) as error:
            label = f"The {self._noun} {spec if isinstance(spec, str) else spec.__name__!r}"
            _check_options(label, cls, len(arguments), options)
            if not options:
                raise
            raise InputError(f"{label}: {error.args[0] if error.args else error}") from error

    def label(self, instance: object) -> str:
        """An instance's registered name, with its package unless it is built in."""
        cls = type(instance)
        for name, claims in plugins.claims[self.kind].items():
            for claim in claims:
                if claim.cls is cls:
                    return name if claim.package == BUILT_IN else f"{name} (from {claim.package})"
        return cls.__name__

    def blame(self, instance: object, error: BaseException) -> NoReturn:
        """Raise what a plugin raised: in its name, unless it is explained or the user's own."""
        is_explained = isinstance(error, InputError | PluginError | MemoryError | KeyboardInterrupt)
        if is_explained or is_users(error):
            raise error
        raise PluginError(
            f"The {self._noun} {self.label(instance)!r} raised {type(error).__name__}: {error}"
        ) from error


def _full_name(item: object) -> str:
    """Of a class or a function, without its address."""
    return str(item).partition(" at 0x")[0]


def _check_options(label: str, cls: type, skip: int, options: Mapping[str, Any]) -> None:
    fields = list(inspect.signature(cls).parameters.values())[skip:]
    known = {f.name: f.default for f in fields if f.kind not in (f.VAR_KEYWORD, f.VAR_POSITIONAL)}
    if all(field.kind is not field.VAR_KEYWORD for field in fields):
        for name in options.keys() - known:
            raise InputError(f"{label} has no option {name!r}. {suggest(name, known)}") from None
    for name, default in known.items():
        if default is inspect.Parameter.empty and name not in options:
            raise InputError(
                f'{label} needs the option {name}. Give it as {{"name": ..., "{name}": ...}}.'
            ) from None


class _Decorated:
    """The plugin behind one use of the decorator."""

    def __init__(self, kind: str, offer: Mapping[str, Any]) -> None:
        setattr(self, f"plugfit_{kind}", hookimpl(lambda: offer))


def register(plugin: object) -> None:
    """Add a module or object whose functions are marked `@plugfit.hookimpl`."""
    plugins.discover()
    plugin = plugin() if isinstance(plugin, type) else plugin
    package = (
        getattr(plugin, "__name__", None) or f"{type(plugin).__module__}.{type(plugin).__name__}"
    )
    try:
        plugins.adopt(plugin, package)
        for kind, claims in plugins.claims.items():
            for name, claim in ((n, c) for n in claims for c in claims[n] if c.plugin is plugin):
                (REGISTRIES | OF_FUNCTIONS)[kind].check(claim.cls, repr(name))
    except PluginError as error:
        plugins.remove(plugin)
        raise PluginError(f"The plugin {package} is broken: {error}") from error


def unregister(plugin: object) -> None:
    """Undo `register`."""
    plugins.remove(plugin)


def load_errors() -> dict[str, str]:
    """The installed plugins that have failed to load, each with its error."""
    plugins.discover()
    return dict(plugins.broken)


models = Registry("models")
objectives = Registry("objectives", Objective, "terms")
optimizers = Registry("optimizers", Optimizer, "minimize")
resamplers = Registry("resamplers", Resampler, "resample")
readers = Registry("readers", method="read")
views = Registry("views")
engines = Registry("engines", method="evaluator")
checks = Registry("checks", method="check")
REGISTRIES = {
    registry.kind: registry
    for registry in (models, objectives, optimizers, resamplers, readers, views, engines, checks)
}
# A built-in tool's name leads to its code: "saving.load" is `load` in plugfit_plugins/saving.
tools = Registry("tools")
operations = Registry("operations")
OF_FUNCTIONS = {registry.kind: registry for registry in (tools, operations)}
