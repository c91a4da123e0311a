"""Another process finds installed plugins by itself, but not those that a script has registered."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import plugfit as pf
from plugfit.registry import OF_FUNCTIONS, plugins

_LOOKED_UP_BY_WORKERS = ("checks", "engines", "operations", "optimizers", "tools")


class Registrations(NamedTuple):
    """What the script has registered: for each kind, the classes by name."""

    process: int
    offers: dict[str, dict[str, Any]]

    @classmethod
    def here(cls) -> "Registrations":
        """Those of this process."""
        installed, offers = {*map(id, plugins.installed)}, dict[str, dict[str, Any]]()
        for kind in _LOOKED_UP_BY_WORKERS:
            registry = (pf.REGISTRIES | OF_FUNCTIONS)[kind]
            for name, claims in [*plugins.claims[kind].items()]:
                if any(id(claim.plugin) not in installed for claim in claims):
                    offers.setdefault(kind, {})[name] = pf.replaces(registry[name])
        return cls(os.getpid(), offers)

    def run(self, task: Callable[[], Any]) -> Any:
        """Run a task with them. A worker may go on to serve another script, so they are undone."""
        if not self.offers or os.getpid() == self.process:
            return task()
        hooks = {f"plugfit_{kind}": _hook(offer) for kind, offer in self.offers.items()}
        plugin = type("Registered", (), hooks)()
        pf.register(plugin)
        try:
            return task()
        finally:
            pf.unregister(plugin)


def _hook(offer: dict[str, Any]) -> Any:
    return pf.hookimpl(lambda self: offer)
