import pytest

import plugfit as pf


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
