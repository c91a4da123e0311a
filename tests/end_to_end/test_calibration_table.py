"""A quick part of the calibration table. `python -m tests.benchmarks calibration` runs it all."""

import numpy as np
import pytest

from tests.benchmarks import calibration
from tests.benchmarks.calibration import Cell

QUICK = [
    Cell("chi2, σ", 5, 3, "mask offset prior"),
    Cell("chi2", 5, 1, "mask prior"),
    Cell("chi2", 500, 1, "offset"),
    Cell("chi2, unequal sets", 5, 3, "mask"),
    Cell("chi2, covariance", 30, 1, "mask"),
    Cell("xy, σ", 30, 1, "prior"),
    Cell("poisson", 5, 3, "offset"),
    Cell("weights, uneven", 30, 1),
    Cell("unbinned", 5, 1),
    Cell("scatter", 5, 1, "offset"),
    Cell("scatter, σ", 30, 1, "mask prior"),
    Cell("mixture, σ", 500, 1),
    Cell("huber, uneven", 30, 1, "mask offset"),
    Cell("cauchy, σ", 5, 3),
    Cell("l1, σ", 30, 1),
    Cell("noise, combined", 30, 1, "mask"),
    Cell("equality, curved", 30, 1, "offset"),
    Cell("inequality, linear", 5, 3),
]


@pytest.mark.parametrize("cell", QUICK, ids=lambda cell: " ".join(str(cell).split()))
@pytest.mark.thorough
def test_ok_means_that_intervals_hold(cell):
    assert not calibration.run(cell, 60 if "l1" in cell.kind else 150).faults(cell)


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
@pytest.mark.parametrize("kind", calibration.KINDS)
def test_every_kind_of_fit_compiles(kind):
    for seed in range(4):
        trial = calibration.trial_of(Cell(kind, 30, 3, "offset"), np.random.default_rng(seed))
        assert trial.fit().engine_cause is None


def test_the_table_sees_errors_that_are_too_small():
    class Understated(calibration.Trial):
        def _data(self, rng, place):
            data = super()._data(rng, place)
            return data.replace(sigma=data.sigma / 1.6)

    cell = Cell("chi2, σ", 5, 1)
    assert set(calibration.run(cell, 150, make=Understated).faults(cell)) == {*calibration.METHODS}
