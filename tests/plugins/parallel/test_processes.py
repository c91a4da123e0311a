import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import plugfit as pf
from plugfit.verdict import Finding

X = np.linspace(0, 10, 40)
Y = np.sin(1.7 * X) + np.random.default_rng(0).normal(0, 0.1, 40)


@pytest.mark.parametrize(
    "optimizer", [{"name": "multistart", "starts": 12}, {"name": "grid", "points": 40}]
)
def test_processes_share_a_search_and_change_nothing(optimizer, tmp_path, monkeypatch):
    monkeypatch.setattr("plugfit_plugins.parallel.populations._WORTH_SENDING", 0)

    def wave(x, omega):
        (tmp_path / str(os.getpid())).touch()
        return np.sin(omega * x)

    options = {"bounds": {"omega": (0.5, 4)}, "optimizer": optimizer, "seed": 1, "engine": "python"}
    alone = pf.fit(wave, X, Y, 0.1, **options)
    assert len(list(tmp_path.iterdir())) == 1
    shared = pf.fit(wave, X, Y, 0.1, workers=2, **options)
    assert len(list(tmp_path.iterdir())) > 1
    assert shared.x[0] == pytest.approx(1.7, abs=0.02)
    assert_array_equal(shared.x, alone.x)


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_workers_use_what_the_script_has_registered():
    class Steep:
        def check(self, cost, verdicts, sets):
            yield Finding("The slope is above 2.", verdicts.points[:, 0] > 2)

    class Mine(pf.optimizers["lm"]):
        pass

    class Own(pf.engines["python"]):
        pass

    slopes = np.array([1.0, 3, 1.5, 2.5])
    ys = np.outer(slopes, X) + (Y - X * (X @ Y) / (X @ X))  # at right angles to the model

    def fits(**options):
        return pf.fit_many(lambda x, a: np.sort(a * x), X, ys, 0.7, workers=2, **options)

    added = [(pf.checks, "steep", Steep), (pf.optimizers, "mine", Mine), (pf.engines, "own", Own)]
    for registry, name, cls in added:
        registry.register(name)(cls)
    try:
        checked = fits(optimizer="mine", engine="own")
    finally:
        for registry, name, _ in added:
            registry.unregister(name)
    assert checked.values["a"] == pytest.approx(slopes, rel=1e-5)
    assert_array_equal(checked.ok, slopes < 2)
    assert fits().ok.all()
