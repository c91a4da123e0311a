"""What each subcommand does. Each returns the exit status."""

import contextlib
import sys
import warnings
from argparse import Namespace
from typing import Any

import plugfit as pf

from . import catalogue, to_config, to_json

OK, FLAGGED = 0, 1
_SHOWN_ROWS = 3


def fit(arguments: Namespace) -> int:
    """`plugfit fit`. Like each command, it returns the exit status."""
    return _report(arguments, to_config.fit_config(arguments))


def run(arguments: Namespace) -> int:
    """`plugfit run`."""
    return _report(arguments, arguments.config, **to_config.changes(arguments))


def _report(arguments: Namespace, config: Any, **changes: Any) -> int:
    with (
        contextlib.redirect_stdout(sys.stderr),  # a model may print
        warnings.catch_warnings(action="ignore", category=pf.FitWarning),  # the report has them
    ):
        result = pf.run(config, **changes)
        text = to_json.strict(to_json.summary(result)) if arguments.json else str(result)
    print(text)
    return FLAGGED if to_json.flags_of(result) else OK


def table(arguments: Namespace) -> int:
    """Show how a file is read."""
    columns = pf.read_table(arguments.file, **to_config.reading(arguments))
    if arguments.json:
        print(to_json.strict(columns))
        return OK
    print(f"{len(columns.column(1))} rows")
    width = max(len(repr(name)) for name in columns)
    for number, (name, column) in enumerate(columns.items(), 1):
        is_long = len(column) > 2 * _SHOWN_ROWS
        shown = [*column[:_SHOWN_ROWS], ..., column[-1]] if is_long else column
        cells = ("..." if c is ... else repr(c) if type(c) is str else str(c) for c in shown)
        print(f"{number:3}  {name!r:{width}}  {'  '.join(cells)}")
    return OK


def plugins(arguments: Namespace) -> int:
    """`plugfit plugins`."""
    name = arguments.name
    if name is None or name in pf.REGISTRIES:
        print(catalogue.listing([name] if name else pf.REGISTRIES))
    else:
        print(catalogue.description(name))
    return OK
