import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import plugfit as pf

X = np.linspace(0, 10, 40)
Y = np.sin(1.7 * X) + np.random.default_rng(0).normal(0, 0.1, 40)


@pytest.mark.parametrize(
    "optimizer", [{"name": "multistart", "starts": 12}, {"name": "grid", "points": 40}]
)
def test_processes_share_a_search_and_change_nothing(optimizer, tmp_path, monkeypatch):
    monkeypatch.setattr("plugfit_plugins.parallel.populations._WORTH_SENDING", 0)

    def wave(x, omega):
        (tmp_path / str(os.getpid())).touch()
        return np.sin(float(omega) * x)

    options = {"bounds": {"omega": (0.5, 4)}, "optimizer": optimizer, "seed": 1}
    alone = pf.fit(wave, X, Y, 0.1, **options)
    assert len(list(tmp_path.iterdir())) == 1
    shared = pf.fit(wave, X, Y, 0.1, workers=2, **options)
    assert len(list(tmp_path.iterdir())) > 1
    assert shared.x[0] == pytest.approx(1.7, abs=0.02)
    assert_array_equal(shared.x, alone.x)
