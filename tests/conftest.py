import os
import sys

import pytest
import typeguard

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores, and BLAS's threads would spin
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Annotations are checked while the tests run, in modules with no kernels, stand-ins or raw input.
typeguard.install_import_hook(
    ["plugfit.registry.discovery"]
    + [f"plugfit_plugins.{name}" for name in "cli comparison kit.writing readers report".split()]
)

import plugfit as pf  # noqa: E402


def pytest_configure(config):
    # In pyproject.toml this would import plugfit before typeguard can instrument it.
    config.addinivalue_line("filterwarnings", "error::plugfit.FitWarning")


@pytest.fixture(autouse=True)
def closed_figures():
    """Or those that pyplot keeps would add up, until it warns in some later test."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(params=["compiled", "python"])
def fit(request):
    """pf.fit on each evaluator in turn. A model that fails to compile fails the test."""

    def on_engine(*args, **options):
        asked = "auto" if request.param == "compiled" else "python"
        result = pf.fit(*args, engine=asked, **options)
        assert result.engine == request.param, result.engine_cause
        return result

    on_engine.engine = request.param
    return on_engine
