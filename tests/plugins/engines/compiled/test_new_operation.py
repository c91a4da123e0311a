"""A new traced function takes one new file and one line. The files are those of the manual."""

import re
from pathlib import Path

import pytest

from tests.oracles import run_python

PAGE = (Path(__file__).parents[4] / "docs" / "engines.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"^```py\n# operations/(\w+)\.py\n(.*?)^```", PAGE, re.M | re.S))
MODELS = {
    "average": "a * np.exp(-x / b) / np.average(np.exp(-x / b), weights=1 + x)",
    "spence": "a * special.spence(x / b)",
}
# In a process of its own, since an operation cannot be taken out again.
SCRIPT = """
    import sys
    import numpy as np
    from scipy import special
    import plugfit as pf
    from plugfit_plugins.engines.compiled import operations
    from tests.oracles import assert_agrees, differenced, noise, solved_by_scipy

    folder, name, formula = sys.argv[1:]
    model = eval(f"lambda x, a, b: {formula}")
    x = np.linspace(0.1, 10, 40)
    y = model(x, 3, 2) + 0.1 * noise(40)
    assert name in pf.fit(model, x, y, 0.1).engine_cause

    operations.__path__.append(folder)  # the new file
    exec(f"from . import {name} as {name}", vars(operations))  # the new line

    result = pf.fit(model, x, y, 0.1)
    assert result.engine == "compiled", result.engine_cause
    assert_agrees(result, *solved_by_scipy(lambda p: (y - model(x, *p)) / 0.1, [3, 2]))
    cost, point = lambda p: np.sum((y - model(x, *p)) ** 2) / 0.01, np.array([2.0, 3.0])
    hessian = differenced(lambda p: differenced(cost, p, 1e-3), point, 1e-3)
    np.testing.assert_allclose(result.problem.hessian(point), hessian, rtol=1e-6)
"""


@pytest.mark.parametrize("name", MODELS)
def test_one_file_and_one_line(name, tmp_path):
    (tmp_path / f"{name}.py").write_text(FILES[name], encoding="utf-8")
    run_python(SCRIPT, tmp_path, name, MODELS[name])
