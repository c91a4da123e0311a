"""Each data set of a joint fit is saved, and its errors propagated, at its own cost."""

import numpy as np
import pytest

import plugfit as pf
from tests.oracles import noise

X = np.linspace(0, 1, 20)


def joint_lines(count, calls=None, **options):
    def line(x, level, slope):
        if calls is not None:
            calls.append(1)
        return level + slope * x

    ys = np.arange(count)[:, None] + 2 * X + 0.1 * noise((count, len(X)))
    datasets = {f"run{i}": pf.Data(X, y, 0.1) for i, y in enumerate(ys)}
    return pf.fit_joint(line, datasets, shared=["slope"], **options)


def test_the_calls_of_the_model_grow_with_the_data_sets(tmp_path):
    counts = []
    for size in 30, 60:
        result = joint_lines(size, calls := [])
        calls.clear()
        result.save(tmp_path / "joint.plugfit")
        counts.append(len(calls))
    assert counts[1] <= 2 * counts[0]


def test_bands_and_ties_have_the_errors_of_linear_least_squares(tmp_path):
    count = 40
    result = joint_lines(count, tied={"run1_level": "run0_level + 1"})
    levels = np.repeat(np.delete(np.eye(count), 1, axis=1), len(X), axis=0)
    levels[len(X) : 2 * len(X), 0] = 1
    design = np.column_stack([levels, np.tile(X, count)]) / 0.1
    covariance = np.linalg.inv(design.T @ design)
    bands = 0.1 * np.sqrt(np.einsum("ni,ij,nj->n", design, covariance, design)).reshape(count, -1)
    result.save(tmp_path / "joint.plugfit")
    for shown in result, pf.load(tmp_path / "joint.plugfit"):
        for run in 1, 17:
            assert shown.band(dataset=f"run{run}").error == pytest.approx(bands[run])
        assert shown.derive("2*run1_level").error == pytest.approx(2 * covariance[0, 0] ** 0.5)


@pytest.mark.parametrize("count", [5, 40])
def test_a_stationary_quantity_of_one_parameter_among_many(count, tmp_path):
    result = joint_lines(count)
    best, error = result.values["run3_level"], result.errors["run3_level"]
    result.save(tmp_path / "joint.plugfit")
    for shown in result, pf.load(tmp_path / "joint.plugfit"):
        square = shown.derive(lambda run3_level: (run3_level - best) ** 2)
        assert square.error == pytest.approx(2**0.5 * error**2)  # as for χ² of one dof
