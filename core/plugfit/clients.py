"""Entry points whose work is done by plugins, on top of the public API."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from .inputs.data import Data
from .inputs.model import ModelLike
from .inputs.options import Seed
from .protocols import Array, Choice, FilePath
from .registry.lookup import tools
from .results.fits import Fits
from .results.result import Result
from .results.samples import Samples


class Ranking(Protocol):
    """What `compare` returns. Print it for a table."""

    best: str  # the name of the fit with the lowest AIC
    table: Mapping[str, Mapping[str, Any]]  # each fit's statistics, best first
    tests: Sequence[Any]  # the likelihood ratio of each fit to the next simpler one in it

    def __getitem__(self, name: str) -> Mapping[str, Any]: ...

    def likelihood_ratio(self, simpler: str, richer: str) -> Any:
        """The test for any pair, with `.statistic`, `.p_value` and `.method`."""

    def bayes_factor(self, favoured: str, other: str) -> Any:
        """With `evidence`, the ratio for any pair: `.value`, and its `.log` and `.log_error`."""


class NamedColumns(Protocol):
    """What `read_table` returns: a dict of name to array, in the file's order."""

    def __getitem__(self, name: str) -> Array: ...

    def __iter__(self) -> Iterator[str]: ...

    def items(self) -> Iterable[tuple[str, Array]]:
        """Each column with its name."""

    def column(self, key: str | int) -> Array:
        """A column by its number, from 1, or by its name: case, spaces and a unit are ignored."""


def run(config: FilePath | Mapping[str, Any], /, **changes: Any) -> Any:
    """Fit as a config says: a Result, with any resampling in `.samples`; or for groups, Fits.

    Args:
        config: a TOML, YAML or JSON file, whose paths are relative to itself, or a dict.
        changes: keys to set for this run. A dict is merged into the config's own `start`,
            `bounds`, `fixed`, `tied`, `priors` or `output`.
    """
    return tools["config.run"](config, changes)


def load(path: FilePath, model: ModelLike | None = None) -> Result | Fits | Samples:
    """The Result, Fits or Samples that `save` wrote. No code in the file is ever run.

    `.provenance` has the seed, the options and the versions that made it. A result whose model was
    a Python function predicts at new x only if that function is given as `model`.
    """
    return tools["saving.load"](path, model)


def compare(
    *results: Any, draws: int = 1000, seed: Seed = 0, evidence: bool = False, **named: Result
) -> Ranking:
    """Rank fits of the same data by AIC, and test nested ones by their likelihood ratio.

    Give results, a list or dict of them, or name=result. Where the simpler model lies on a bound
    of the richer or leaves a parameter undefined, the ratio is not χ², and its p-value comes from
    `draws` simulations. With `evidence` the table has Bayes factors too, which need proper priors.
    """
    return tools["comparison.compare"](results, named, draws, seed, evidence)


def groups(
    table: Any,
    by: str | Sequence[str],
    x: Any,
    y: str | None = None,
    sigma: Any = None,
    **others: Any,
) -> dict[Any, Data]:
    """Split a long table into a `Data` for each value in the column `by`, in order of appearance.

    `fit_many` and `fit_joint` take the dict. x, y and sigma name columns, and the `others` are
    those of `Data`. With several columns `by`, the labels are tuples.
    """
    return tools["tables.groups"](table, by, {"x": x, "y": y, "sigma": sigma, **others})


def read_table(path: FilePath, reader: Choice | None = None, **options: Any) -> NamedColumns:
    """Read a file of columns, as a dict of name to array. Its `column` method is more forgiving.

    Args:
        path: the file. Its suffix chooses among `plugfit.readers`.
        reader: a reader's name, to choose one yourself.
        options: the reader's, such as `decimal=","` or `sheet="run 2"`.
    """
    return tools["readers.read_table"](path, reader, **options)
