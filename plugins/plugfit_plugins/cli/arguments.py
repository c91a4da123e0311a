"""The command's subcommands and options."""

import argparse
from typing import Any

_PLUGIN = "NAME[:OPTION=VALUE,...]"
_EPILOG = "Exit status: 0 if the fit is ok, 1 if it is flagged, 2 for bad input."
_EXAMPLE = 'plugfit fit run.csv --model "a*exp(-t/tau)" --x t --y v --sigma dv --start tau=2'

READING: dict[str, dict[str, Any]] = {
    "reader": {"metavar": _PLUGIN, "help": "by default the file's suffix decides"},
    "sheet": {"help": "of a workbook, by name or number; the first by default"},
    "table": {"metavar": "N", "help": "which of several tables, or all"},
    "header": {"type": int, "metavar": "LINE", "help": "the line with the names; 0 for none"},
    "skip": {"type": int, "metavar": "N", "help": "lines to ignore at the top"},
    "footer": {"type": int, "metavar": "N", "help": "lines to ignore at the bottom"},
    "delimiter": {"help": "a character, tab or space"},
    "decimal": {"metavar": "MARK", "help": "the decimal mark: . or ,"},
    "dates": {"metavar": "ORDER", "help": "dmy, mdy or ymd"},
    "missing": {"action": "append", "metavar": "MARK", "help": "a mark for missing values"},
    "text": {"action": "append", "metavar": "COL", "help": "a column to keep as text"},
    "comment": {"metavar": "START", "help": "what comments start with"},
    "encoding": {"help": "such as cp1251"},
}
OUTPUTS = {
    "plot": "draw the fit, as .png, .pdf or .svg",
    "save": "save the result, for plugfit.load",
    "html": "write a self-contained report",
    "csv": "write the parameters as a table",
    "latex": "write them as a LaTeX table, with intervals",
}
PARAMETERS = {
    "start": ("NAME=VALUE", "where to start"),
    "bounds": ("NAME=LOW:HIGH", "leave an end out to keep it open, as in tau=0:"),
    "fixed": ("NAME=VALUE", "hold a parameter"),
    "tied": ("NAME=FORMULA", "compute a parameter from others"),
    "priors": ("NAME=DENSITY:OPTION=VALUE,...", "as in tau=norm:loc=2,scale=0.1"),
}
_SINGULAR = {"bounds": ["--bound"], "fixed": ["--fix"], "tied": ["--tie"], "priors": ["--prior"]}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *unused: Any, **more: Any) -> None:
        from importlib.metadata import version

        print(f"plugfit {version('plugfit')}")
        parser.exit()


def parser() -> argparse.ArgumentParser:
    """For the command and all its subcommands."""
    top = argparse.ArgumentParser(
        prog="plugfit", description="Fit a model to data.", epilog=_EPILOG, allow_abbrev=False
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
        )
        added.add_argument("--traceback", action="store_true", help="show where an error arose")
        return added

    fit = command("fit", "Fit a formula or a named model to a file.", f"{_EXAMPLE}. {_EPILOG}")
    _add_fit(fit)
    _add_outputs(fit)
    _add_reading(fit)

    run = command("run", "Run the analysis that a config describes.", _EPILOG)
    run.add_argument("config", help="a TOML, YAML or JSON file")
    _add_outputs(run)

    table = command("table", "Show how a data file is read.")
    table.add_argument("file")
    table.add_argument("--json", action="store_true", help="print every value, as JSON")
    _add_reading(table)

    plugins = command("plugins", "List what is installed, and what failed to load.")
    plugins.add_argument("name", nargs="?", help="a plugin to describe, or a kind such as models")
    return top


def _add_fit(fit: argparse.ArgumentParser) -> None:
    fit.add_argument("file", nargs="+", help="a table of data; several are fitted jointly")
    fit.add_argument(
        "--model", required=True, help="a formula, names such as gaussian+line, or file.py:function"
    )
    add = fit.add_argument_group("columns, by name or by number from 1").add_argument
    add("--x", metavar="COL", action="append", help="repeat it for several predictors")
    add("--y", metavar="COL", action="append", help='repeat it, or give "*", for a curve in each')
    add("--by", metavar="COL", action="append", help="a data set for each of its values")
    add(
        "--sigma",
        metavar="COL",
        help='the errors of y; a number such as 2.0; or "cv*model + floor"',
    )
    add("--sigma-x", metavar="COL", help="the errors of x")
    add("--rho", metavar="COL", help="the correlation of the two")
    add("--weights", metavar="COL", help="of single events")
    add("--variances", metavar="COL", help="the sums of squared weights of a histogram")
    add("--trials", metavar="COL", help="by name, or one number; y then counts the successes")
    add("--censored", metavar="COL", help="-1 where the truth is below y, 1 where above, else 0")
    add(
        "--columns",
        "--column",
        action="append",
        metavar="[NAME=]COL",
        help="further values for each row, for the model or the objective",
    )
    add(
        "--support",
        action="append",
        metavar="LOW:HIGH",
        help="where events were looked for; repeat it for a union, or for each predictor",
    )
    add("--mask", metavar="COLUMN", help="a column that is 1 in the rows to leave out")
    add("--range", action="append", dest="ranges", metavar="LOW:HIGH", help="of x, to keep")
    add("--nan-policy", choices=("raise", "omit"), help="omit leaves out rows with missing values")
    add = fit.add_argument_group("parameters; repeat an option for each").add_argument
    for name, (metavar, summary) in PARAMETERS.items():
        add(f"--{name}", *_SINGULAR.get(name, ()), action="append", metavar=metavar, help=summary)
    add("--constraints", "--constraint", action="append", metavar="A<B", help="or A==B, A<B<C")
    add("--penalty", action="append", metavar="FORMULA", help="a term to add to the cost")
    add("--shared", action="append", metavar="NAME", help="common to all the data sets")
    add("--scatter", choices=("pooled", "separate"), help="of several data sets without sigma")
    add = fit.add_argument_group("methods; `plugfit plugins` lists them").add_argument
    add("--objective", metavar=_PLUGIN)
    add("--optimizer", metavar=_PLUGIN, action="append", help="repeat it to run several in turn")
    add("--resample", metavar=_PLUGIN)
    add("--draws", type=int, metavar="N", help="for --resample")
    add("--workers", type=int, metavar="N", help="for --resample; -1 for every core")
    add("--max-evaluations", type=int, metavar="N")


def _add_outputs(command: argparse.ArgumentParser) -> None:
    command.add_argument("--seed", type=int, help="makes random methods repeatable")
    add = command.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the result as JSON, and nothing else")
    for name, summary in OUTPUTS.items():
        add(f"--{name}", metavar="FILE", help=summary)
    add("--plot-option", action="append", metavar="NAME=VALUE", help="as kind=bode or xscale=log")


def _add_reading(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading; needed only if a message asks for one")
    for name, settings in READING.items():
        group.add_argument(f"--{name}", **settings)
