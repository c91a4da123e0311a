"""The pluggy hooks. Each returns {name: class}; the class's attrs fields are its options."""

from collections.abc import Mapping
from typing import Any

import attrs
import pluggy

hookspec = pluggy.HookspecMarker("plugfit")
hookimpl = pluggy.HookimplMarker("plugfit")


@attrs.frozen
class replaces:
    """Marks a class in a hook's answer as taking the place of the built-in of its name."""

    cls: Any


class Specs:
    """The hooks that a plugin may implement."""

    @hookspec
    def plugfit_models(self) -> Mapping[str, Any] | None:
        """Classes that fit the Model protocol."""

    @hookspec
    def plugfit_objectives(self) -> Mapping[str, Any] | None:
        """Classes that fit the Objective protocol."""

    @hookspec
    def plugfit_optimizers(self) -> Mapping[str, Any] | None:
        """Classes that fit the Optimizer protocol."""

    @hookspec
    def plugfit_resamplers(self) -> Mapping[str, Any] | None:
        """Classes that fit the Resampler protocol."""

    @hookspec
    def plugfit_readers(self) -> Mapping[str, Any] | None:
        """Classes that read a file format, for `read_table`."""

    @hookspec
    def plugfit_views(self) -> Mapping[str, Any] | None:
        """Classes whose instances are called with a result, and draw or analyse it."""

    @hookspec
    def plugfit_engines(self) -> Mapping[str, Any] | None:
        """Classes that fit `plugfit.cost.Engine`."""

    @hookspec
    def plugfit_checks(self) -> Mapping[str, Any] | None:
        """Classes that fit `plugfit.verdict.Check`. Each one is asked about every fit."""

    @hookspec
    def plugfit_operations(self) -> Mapping[str, Any] | None:
        """Functions that the compiled engine traces in place of library calls, by dotted name."""

    @hookspec
    def plugfit_tools(self) -> Mapping[str, Any] | None:
        """Functions that the core calls by name for what only some fits need, such as saving."""
