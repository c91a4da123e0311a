"""The options that plots share: where to draw, and what to write there."""

from __future__ import annotations

import math
import numbers
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

import plugfit as pf

from ...kit import options

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend
    from matplotlib.typing import ColorType

AxesGrid = NDArray[Any]  # of rows and columns of Axes, with None where there is no panel

FLAG_COLOR = "#d1342f"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # so that names are shown as given
MOST_PANELS = 12
LEFT_OUT = "left out"  # the last entry of a legend
_LETTERS_PER_INCH = 14
_INCHES_PER_ENTRY = 1.3  # of a legend in a row
_MOST_FLAGS = 3
_UNPLACED, _ABOVE = "unplaced legend", "legend above"
_TITLE_OVER_LEGEND = 22  # points


def text() -> Any:
    """An option that is text, or None."""
    return options.checked(None, lambda value: isinstance(value, str), "text")


def choice(default: Any, *choices: Any) -> Any:
    """An option that is one of these values, of any type."""
    return options.checked(default, lambda value: value in choices, " or ".join(map(repr, choices)))


def is_level(value: object) -> bool:
    """Whether it is a probability strictly between 0 and 1."""
    return isinstance(value, numbers.Real) and 0 < float(value) < 1


def levels(default: Any) -> Any:
    """An option that is a list of probabilities."""
    return options.checked(
        default,
        lambda value: np.ndim(value) == 1 and len(value) > 0 and all(map(is_level, value)),
        "a list of probabilities, such as [0.68, 0.95]",
    )


def percent(level: float) -> str:
    """A level as text, with enough digits to tell it from 100%."""
    return f"{100 * level:.{max(0, math.ceil(-math.log10(1 - level) - 1.5))}f}%"


def legend_label(name: str) -> str:
    """A legend's label that reads as written: a bare $ starts maths, and a first _ hides it."""
    return "\u200b" * name.startswith("_") + name.replace("$", r"\$")


def text_color() -> ColorType:
    """The colour of text in the user's style."""
    import matplotlib

    return matplotlib.rcParams["text.color"]


def _add_legend(owner: Axes | Figure, axes: Sequence[Axes], **style: Any) -> Legend | None:
    """With each label of these Axes once, if anything has a label."""
    pairs = [pair for ax in axes for pair in zip(*ax.get_legend_handles_labels(), strict=True)]
    pairs.sort(key=lambda pair: pair[1] == LEFT_OUT)
    if not (unique := {label: handle for handle, label in pairs}):
        return None
    style = {"fontsize": "small", "edgecolor": "none", "ncols": len(unique) // 16 + 1, **style}
    box = owner.legend([*unique.values()], [*unique], **style)
    for words in *box.get_texts(), box.get_title():
        words.set(parse_math=True, usetex=False)
    return box


def legend(ax: Axes, **style: Any) -> None:
    """Add a legend, for which `PlotOptions.finish` will find a place."""
    if box := _add_legend(ax, [ax], loc="upper right", **style):
        box.set_gid(_UNPLACED)


def shared_legend(axes: Sequence[Axes], settings: PlotOptions) -> None:
    """One for a grid of small panels: in the figure's margin, if the figure is our own."""
    if not axes:
        return
    figure = axes[0].figure.figure
    if settings.ax is not None:
        legend(axes[0], fontsize="x-small")
    elif settings.title is None:
        columns = int(figure.get_figwidth() / _INCHES_PER_ENTRY)
        _add_legend(figure, axes, loc="outside upper center", ncols=columns)
    elif box := _add_legend(figure, axes, loc="outside right center"):
        figure.set_figwidth(figure.get_figwidth() + box.get_window_extent().width / figure.dpi)


def legend_above(ax: Axes, **style: Any) -> None:
    """In one row, for a map or another panel that has no free place."""
    place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.1}
    if box := _add_legend(ax, [ax], **place, ncols=len(ax.lines), frameon=False, **style):
        box.set_gid(_ABOVE)


def tiling(count: int, asked: int | None = None) -> tuple[int, int]:
    """Rows and columns for this many panels, with as many columns as were `asked` for."""
    columns = min(count, asked or (2 if count == 4 else 3))
    return math.ceil(count / columns), columns


def chosen(option: str, asked: Any, known: Collection[str]) -> list[str]:
    """One name or several, checked."""
    names = list(asked) if isinstance(asked, list | tuple) else [asked]
    for name in names or [None]:
        if not isinstance(name, str) or name not in known:
            raise pf.InputError(f"{option} has the unknown {name!r}. {pf.suggest(name, known)}")
    return names


def _is_size(value: Any) -> bool:
    return np.shape(value) == (2,) and all(
        isinstance(side, numbers.Real) and 0 < float(side) < 1000 for side in value
    )


@attrs.frozen(kw_only=True)
class PlotOptions:
    """The options of every plot, with the making of its panels and its title.

    Options:
        ax: where to draw: an Axes for each panel, or one Axes, whose place is then divided.
        size: of a new figure, in inches.
        pyplot: let pyplot manage a new figure, so that `plt.show()` shows it.
        title: above the plot.
        math: read the labels given here as mathtext. Other names always stay text.
    """

    ax: Any = None
    size: Sequence[float] | None = options.checked(None, _is_size, "(width, height) in inches")
    pyplot: bool = options.switch(True)
    title: str | None = text()
    math: bool = options.switch(False)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From the user's keywords. Raises InputError for one that this plot does not have."""
        known = attrs.fields_dict(cls)
        for name in given.keys() - known.keys():
            raise pf.InputError(f"This plot has no option {name!r}. {pf.suggest(name, known)}")
        if given.get("ax") is not None and given.get("size") is not None:
            raise pf.InputError("size is for a new figure. Leave it out, or leave out ax.")
        return cls(**given)

    @property
    def axes(self) -> list[Axes]:
        """Those that the user gave."""
        from matplotlib.axes import Axes

        found = [] if self.ax is None else list(np.ravel(np.array(self.ax, object)))
        if self.ax is not None and not (found and all(isinstance(ax, Axes) for ax in found)):
            raise pf.InputError(f"ax must be a matplotlib Axes or a list of them, not {self.ax!r}.")
        return found

    def panels(
        self, used: ArrayLike, size: tuple[float, float], heights: Sequence[float] | None = None
    ) -> AxesGrid:
        """A grid of Axes where `used` is true, and of None elsewhere."""
        used, given = np.array(used, bool, ndmin=2), self.axes
        subplot = given[0].get_subplotspec() if len(given) == 1 else None
        grid = np.full(used.shape, None, object)
        if len(given) == used.sum():
            grid[used] = given
        elif len(given) == used.size:
            grid[used] = np.array(given, object)[used.ravel()]
            for place in np.flatnonzero(~used):
                given[place].set_axis_off()
        elif given and subplot is None:
            raise pf.InputError(
                f"This plot has {used.sum()} panels, but ax holds {len(given)}. Give an Axes for "
                "each, or one subplot to divide."
            )
        else:
            divide: Callable[..., Any]
            if subplot is not None:
                figure, divide = given[0].figure, subplot.subgridspec
                given[0].set_axis_off()
            else:
                figure = self._figure(self.size if self.size is not None else size)
                divide = figure.add_gridspec
            cells = divide(*used.shape, height_ratios=heights)
            for row, column in np.argwhere(used).tolist():
                grid[row, column] = figure.add_subplot(cells[row, column])
        return grid

    def _figure(self, size: Sequence[float]) -> Figure:
        width, height = size
        if not self.pyplot:
            from matplotlib.figure import Figure

            return Figure((width, height), layout="constrained")
        import matplotlib.pyplot as plt

        from .notebook import ShownOnce

        return plt.figure(figsize=(width, height), layout="constrained", FigureClass=ShownOnce)

    def write(
        self, setter: Callable[..., object], given: str | None, default: str = "", **style: Any
    ) -> None:
        """Set a label to what the user gave, or else to the default."""
        if given is not None or default:
            is_math = self.math and given is not None
            setter(default if given is None else given, **style, **({} if is_math else AS_TEXT))

    def finish(
        self,
        grid: AxesGrid,
        subject: str = "Fit",
        flags: Sequence[str] = (),
        notes: Sequence[str] = (),
        is_single: bool = False,
    ) -> Figure:
        """Add the title, the flags and the notes, and give the figure."""
        axes = [ax for ax in grid.flat if ax is not None]
        first, is_own = axes[0], self.ax is None
        figure = first.figure.figure  # the whole one, also from a subfigure
        if is_own and len(axes) > 1 and not is_single:
            self.write(figure.suptitle, self.title)
        elif self.title is not None:
            below = first.get_title()
            box = first.get_legend()
            pad = _TITLE_OVER_LEGEND if box and box.get_gid() == _ABOVE else None
            self.write(first.set_title, "\n".join(filter(None, [self.title, below])), pad=pad)
        doubts = [f"{subject} NOT ok: {flag}" for flag in flags[:1]] + [*flags[1:_MOST_FLAGS]]
        if len(flags) > _MOST_FLAGS:
            doubts.append(f"The report has {len(flags) - _MOST_FLAGS} more.")
        style = {"color": FLAG_COLOR if flags else text_color(), "fontsize": "small", **AS_TEXT}
        if is_own and (doubts or notes):
            width = int(_LETTERS_PER_INCH * figure.get_figwidth())
            lines = (textwrap.fill(line, width, max_lines=4) for line in [*doubts, *notes])
            figure.supxlabel("\n".join(lines), x=0.01, ha="left", **style)
        elif flags or notes:
            lines = (textwrap.fill(n, 45) for n in [f"{subject} NOT ok"] * bool(flags) + [*notes])
            above: dict[str, Any] = {"xycoords": first.title, "ha": "center", "va": "bottom"}
            if self.title is None and (box := first.get_legend()) and box.get_gid() == _ABOVE:
                above["xycoords"] = box
            first.annotate("\n".join(lines), (0.5, 1), annotation_clip=False, **above, **style)
        self._place_legends(figure, axes)
        return figure

    def _place_legends(self, figure: Figure, axes: Sequence[Axes]) -> None:
        from .legends import place_legend

        for ax in axes:
            if (box := ax.get_legend()) is not None and box.get_gid() == _UNPLACED:
                box.set_gid(None)
                if self.ax is None and (engine := figure.get_layout_engine()):
                    engine.execute(figure)
                place_legend(ax, box, self.ax is None)


@attrs.frozen(kw_only=True)
class LabelledOptions(PlotOptions):
    """For a plot with one x and one y, which take `xlabel` and `ylabel`."""

    xlabel: str | None = text()
    ylabel: str | None = text()

    def label_axes(self, ax: Axes, x: str, y: str) -> None:
        """The defaults do not replace what the user's own Axes already says."""
        self.write(ax.set_xlabel, self.xlabel, "" if ax.get_xlabel() else x)
        self.write(ax.set_ylabel, self.ylabel, "" if ax.get_ylabel() else y)


@attrs.frozen(kw_only=True)
class ParameterOptions(PlotOptions):
    """For a plot with panels for each parameter.

    Options:
        names: the parameters to show.
        labels: what to call them, by name.
    """

    names: str | Sequence[str] | None = None
    labels: Mapping[str, str] = options.checked(
        {},
        lambda value: (
            isinstance(value, Mapping) and all(isinstance(v, str) for v in value.values())
        ),
        "a dict of text by parameter",
    )

    def shown(
        self, free: Sequence[str], known: Collection[str], most: int
    ) -> tuple[list[str], list[str]]:
        """The names to draw, and a note if some are left out."""
        if self.labels:
            chosen("labels", list(self.labels), known)
        if self.names is not None:
            return chosen("names", self.names, known), []
        note = f"The first {most} of {len(free)} parameters. Choose others with names=."
        return list(free[:most]), [note] * (len(free) > most)

    def name(self, setter: Callable[..., object], name: str, **style: Any) -> None:
        """Set a label to what this parameter is to be called."""
        self.write(setter, self.labels.get(name), name, **style)
