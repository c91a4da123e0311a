"""The `plugfit` command. It imports plugfit only once it has work to do, so --help is quick."""

import io
import os
import sys
from collections.abc import Sequence

from .arguments import parser

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 for a fit that is ok, 1 for a flagged one and 2 for bad input."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # not every terminal has χ²
    arguments = parser().parse_args(argv)
    try:
        from . import commands

        status = getattr(commands, arguments.command)(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return PIPE_CLOSED
    except (Exception, SystemExit) as error:  # a model's sys.exit() must not pass for an ok fit
        if arguments.traceback:
            raise
        print(f"plugfit: {_explained(error, arguments.command)}", file=sys.stderr)
        return BAD_INPUT


def _explained(error: BaseException, command: str) -> str:
    if not type(error).__module__.startswith("plugfit."):
        notes = "".join(f"{note}\n" for note in getattr(error, "__notes__", ()))
        return f"{type(error).__name__}: {error}\n{notes}Add --traceback to see where."
    if command != "fit" or not (key := getattr(error, "key", None)):
        return str(error)
    from .to_config import option_for

    reason = getattr(error, "reason", "").replace('nan_policy="omit"', "--nan-policy omit")
    return f"{option_for(key)}{reason}"
