"""Find plugins and collect what they offer, so that a broken one harms no other."""

import itertools
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pluggy

from ..errors import PluginError, suggest
from .hooks import Specs, replaces

GROUP = BUILT_IN = "plugfit"
HOOKS = [name for name in vars(Specs) if name.startswith("plugfit_")]


class Claim(NamedTuple):
    """One plugin's offer of a class under a name."""

    cls: Any
    package: str
    replacing: bool
    plugin: object


class Plugins:
    """Built-ins have entry points named <kind>.<name>, and are imported only when asked for."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.manager = pluggy.PluginManager(GROUP)
        self.manager.add_hookspecs(Specs)
        self.claims: dict[str, dict[str, list[Claim]]] = {
            hook.removeprefix("plugfit_"): {} for hook in HOOKS
        }
        self.installed: list[object] = []  # those from entry points, which every process finds
        self.unloaded: dict[str, Any] = {}
        self.broken: dict[str, str] = {}  # what failed to load -> why
        self.on_change: list[Callable[[], None]] = []
        self.changes = 0  # how often the offers have changed
        self._discovered = False

    def discover(self) -> None:
        """Read the entry points once, and load those of other packages."""
        with self.lock:
            if self._discovered:
                return
            self._discovered = True
            from importlib.metadata import entry_points

            found = [(e, e.dist.name if e.dist else e.module) for e in entry_points(group=GROUP)]
            self.unloaded = {entry.name: entry for entry, package in found if package == BUILT_IN}
            for entry, package in found:
                if package != BUILT_IN:
                    self._load(entry, package)

    def _load(self, entry: Any, package: str) -> None:
        try:
            plugin = entry.load()
            self.installed.append(plugin := plugin() if isinstance(plugin, type) else plugin)
            self.adopt(plugin, package)
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "
            self.broken[f"{entry.name} (from {package})"] = f"{kind}{error}"

    def offers(self, kind: str, name: str) -> list[Claim]:
        """All claims to a name. A built-in of that name is imported now; for a dotted name, also
        one that is named for its beginning, as "scipy.fft" is for "scipy.fft.rfft"."""
        with self.lock:
            self.discover()
            for key in itertools.accumulate([kind, *name.split(".")], "{}.{}".format):
                if entry := self.unloaded.pop(key, None):
                    self._load(entry, BUILT_IN)
            return self.claims[kind].get(name, [])

    def names(self, kind: str) -> list[str]:
        """Those of one kind, whether imported or not."""
        self.discover()
        waiting = (key.partition(".") for key in list(self.unloaded))
        return sorted({*self.claims[kind], *(name for its, _, name in waiting if its == kind)})

    def adopt(self, plugin: object, package: str) -> None:
        """Register a plugin and call each of its hooks. One that fails does not lose the others."""
        with self.lock:
            if self.manager.is_registered(plugin):
                return
            name, faults = f"{package}:{id(plugin)}", []
            try:
                self.manager.register(plugin, name)
            except pluggy.PluginValidationError as error:
                self.manager.unregister(name=name)
                raise PluginError(str(error)) from error
            callers = self.manager.get_hookcallers(plugin) or []
            if not callers:
                faults.append("it has no function marked @plugfit.hookimpl")
            for caller in callers:
                if caller.name not in HOOKS:
                    faults.append(f"there is no hook {caller.name}. {suggest(caller.name, HOOKS)}")
                    continue
                try:
                    mine = (hook for hook in caller.get_hookimpls() if hook.plugin is plugin)
                    for hook in mine:
                        self._collect(caller.name, hook.function(), package, plugin)
                except Exception as error:
                    faults.append(f"{caller.name} raised {type(error).__name__}: {error}")
            self._changed()
            if faults:
                raise PluginError("; ".join(faults))

    def _collect(self, hook: str, answer: Any, package: str, plugin: object) -> None:
        if not isinstance(answer, Mapping) or not all(isinstance(name, str) for name in answer):
            raise TypeError(f"it must return a dict of name to class, not {answer!r}")
        for name, offer in answer.items():
            replacing = isinstance(offer, replaces)
            claim = Claim(offer.cls if replacing else offer, package, replacing, plugin)
            self.claims[hook.removeprefix("plugfit_")].setdefault(name, []).append(claim)

    def remove(self, plugin: object) -> None:
        """Forget a plugin and its claims."""
        with self.lock:
            if self.manager.is_registered(plugin):
                self.manager.unregister(plugin)
            for claims in self.claims.values():
                for name in list(claims):
                    claims[name] = [claim for claim in claims[name] if claim.plugin is not plugin]
                    if not claims[name]:
                        del claims[name]
            self._changed()

    def _changed(self) -> None:
        self.changes += 1
        for forget in self.on_change:
            forget()


plugins = Plugins()
