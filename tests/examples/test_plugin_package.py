"""Install the example plugin package with pip, and use it from a fresh process."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

PACKAGE = Path(__file__).parents[2] / "examples" / "plugfit-compass"
PROGRAM = """
import json
import plugfit as pf

x, y = [0, 1, 2, 3], [1, 3, 2, 6]
config = {"model": "a + b*x", "data": {"x": x, "y": y}, "start": {"a": 0, "b": 1}}
results = [
    pf.fit("a + b*x", x, y, start=config["start"], optimizer="compass"),
    pf.run(config | {"optimizer": {"name": "compass", "step": 0.5}}),
    pf.run(config | {"optimizer": {"name": "multistart", "local": "compass", "starts": 3}}),
]
print(json.dumps([[r.ok, r.x.tolist(), r.optimizers] for r in results]))
"""


def python(*arguments, path=""):
    environment = os.environ | {"PYTHONPATH": str(path)}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(PACKAGE, folder / "source")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    python("-m", "pip", "install", *offline, "--target", folder / "site", source)
    return folder / "site"


def test_it_is_selected_by_name_like_a_built_in(site):
    answers = json.loads(python("-c", PROGRAM, path=site))
    assert len(answers) == 3
    for ok, values, optimizers in answers:
        assert ok
        np.testing.assert_allclose(values, [0.9, 1.4], rtol=1e-6)  # the least-squares line
        assert "compass (from plugfit-compass)" in optimizers


def test_its_own_tests_pass(site):
    source = site.parent / "source"
    assert b"1 passed" in python("-m", "pytest", "-q", "--rootdir", source, source, path=site)
