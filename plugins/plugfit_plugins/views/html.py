"""The report as HTML: a fragment for notebooks, or one page that needs no other file."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf

from ..joint.matrix.result import MatrixResult
from ..report.results import parameter_rows, statistics
from .drawing.dataset import datasets_of
from .plot_samples import MOST_IN_CORNER

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Styles are inline, as notebooks may strip a style sheet, and text inherits the theme's colour.
_VERDICT = "border-left:5px solid {0};background:{0}22;padding:.5em .8em;margin:0 0 .8em"
_GOOD, _BAD = "#2e9e5b", "#e0483e"
_CELL = "padding:.2em {};text-align:{};border-bottom:1px solid #8884;overflow-wrap:{}"
_COLUMNS = (
    ("Parameter", _CELL.format(".7em", "left", "anywhere")),
    ("Value", _CELL.format(".2em", "right", "normal")),
    ("", _CELL.format(".2em", "center", "normal")),
    ("Error", _CELL.format(".2em", "left", "normal")),
    ("", _CELL.format(".7em", "left", "normal") + ";opacity:.75"),
)
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 16px/1.45 system-ui, sans-serif; max-width: 52em; margin: auto; padding: 1em }}
h1 {{ font-size: 1.3em; overflow-wrap: anywhere }}
img {{ display: block; max-width: 100%; margin: 1em 0 }}
</style>
</head>
<body>
{body}
</body>
</html>
"""


@attrs.frozen
class Html:
    """What `Result.html` and notebooks call. A page's options, but for `title`, go to the plot."""

    def __call__(
        self, result: pf.Result, page: bool = False, title: str | None = None, **options: Any
    ) -> str:
        samples = result.samples
        pieces = [
            _verdict("Fit", result.flags),
            _verdict("Samples", samples.flags) if samples is not None and samples.flags else "",
            _table(parameter_rows(result), is_scrolled=not page),
            _paragraphs(statistics(result), ""),
            _paragraphs(result.notes, "opacity:.8;font-size:.92em"),
        ]
        if page and (options or isinstance(result, MatrixResult) or datasets_of(result)):
            figure = result.plot(**{"pyplot": False, **options})
            pieces.append(_picture(figure, "The data with the fit and its residuals"))
        if samples is not None:
            style = "overflow-x:auto;margin:.8em 0;background:none;color:inherit"
            pieces.append(f'<pre style="{style}">{escape(str(samples))}</pre>')
            if page and len(samples) > 1 and np.isfinite(samples.vectors).all():
                pieces.append(_picture(samples.plot(pyplot=False), "A corner plot of the samples"))
                has_arrays = any(draws.ndim > 1 for draws in samples.draws.values())
                if has_arrays and len(samples.names) > MOST_IN_CORNER:
                    figure = samples.plot("intervals", pyplot=False)
                    pieces.append(_picture(figure, "The intervals of the parameters"))
        # These classes keep MathJax from reading names with dollar signs as formulas.
        opening = (
            '<div class="plugfit tex2jax_ignore mathjax_ignore" style="overflow-wrap:anywhere">'
        )
        body = "\n".join([opening, *filter(None, pieces), "</div>"])
        if not page:
            return body
        heading = "" if title is None else f"<h1>{escape(str(title))}</h1>\n"
        return _PAGE.format(title=escape(str(title or "Fit report")), body=heading + body)


def _verdict(subject: str, flags: Sequence[str]) -> str:
    style = _VERDICT.format(_BAD if flags else _GOOD)
    if not flags:
        return f'<div style="{style}"><strong>{subject} ok.</strong></div>'
    items = "".join(f"<li>{escape(flag)}</li>" for flag in flags)
    return (
        f'<div style="{style}"><strong>{subject} NOT ok:</strong>'
        f'<ul style="margin:.3em 0 0">{items}</ul></div>'
    )


def _table(rows: Iterable[Sequence[str]], is_scrolled: bool) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        pairs = zip(cells, _COLUMNS, strict=True)
        inner = "".join(f'<{tag} style="{s}">{escape(cell)}</{tag}>' for cell, (_, s) in pairs)
        return f"<tr>{inner}</tr>\n"

    head = line("th", (name for name, _ in _COLUMNS))
    style = "border-collapse:collapse;margin:0;color:inherit;font-variant-numeric:tabular-nums"
    return (
        f'<div style="overflow:auto{";max-height:32em" * is_scrolled}"><table style="{style}">\n'
        f"<thead>{head}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody>"
        "</table></div>"
    )


def _paragraphs(sentences: Iterable[str], style: str) -> str:
    lines = "<br>\n".join(map(escape, sentences))
    return lines and f'<p style="margin:.7em 0;{style}">{lines}</p>'


def _picture(figure: Figure, description: str) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=200, transparent=False, metadata={"Software": None})
    source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return f'<img alt="{description}" width="{100 * figure.get_figwidth():.0f}" src="{source}">'


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"html": Html}
