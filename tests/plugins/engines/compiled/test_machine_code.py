"""Generated code gives what the interpreter gives, to the last bit, and suits other processors."""

import math
import platform

import mpmath
import numpy as np
import pytest
from llvmlite import binding as llvm
from scipy import special

import plugfit as pf
from plugfit_plugins.engines.compiled.codegen import generator, layout, native, program, runnable
from plugfit_plugins.engines.lanes import host
from plugfit_plugins.engines.vectors import Processor
from tests.oracles import BEST, START, T, Y, compiled, decay, noise, run_python
from tests.zoo import ZOO

from .test_elementary import ARGUMENTS, on_the_machine
from .test_random_expressions import K, random_model

METHODS = ("terms", "jacobians", "costs", "gradients", "factors", "expansions")
IS_X86 = platform.machine() in ("x86_64", "AMD64")
GENERIC = Processor(host().triple, "x86-64", "")
AVX2 = Processor(host().triple, "x86-64", "+avx2,+fma")
ARM = Processor("aarch64-unknown-linux-gnu", "generic", "+neon")


@pytest.fixture
def compile_after(monkeypatch):
    """Forget all programs, and have the next ones compiled after so many rows."""

    def choose(rows):
        program.cached_program.cache_clear()
        monkeypatch.setattr(runnable.Thresholds, "rows", rows)
        monkeypatch.setattr(runnable, "_FURTHER_ROWS", rows)

    yield choose
    program.cached_program.cache_clear()


def has_machine_code(evaluator, name="factors"):
    return bool(evaluator.program.runnable(name).code[0, layout.MACHINE_CODE])


def assert_same_both_ways(compile_after, make, points, methods=METHODS):
    found = []
    for rows in math.inf, 1:
        compile_after(rows)
        evaluator = make()
        found.append([getattr(evaluator, name)(points) for name in methods])
        assert evaluator.count > 50_000 or has_machine_code(evaluator, methods[-1]) == (rows == 1)
    for interpreted, generated in zip(*found, strict=True):
        np.testing.assert_array_equal(generated, interpreted)


@pytest.mark.parametrize("seed", range(24))
def test_random_expressions(seed, compile_after):
    rng = np.random.default_rng(seed)
    size = [2, 7, 8, 9, 100, 256, 257, 700, 50_001, 15, 1000, 3][seed // 2]
    model, x, points = random_model(rng), rng.uniform(-2, 2, size), rng.uniform(-1, 1, (11, K))
    squared = bool(seed % 2)
    methods = [name for name in METHODS if squared or name != "factors"]
    assert_same_both_ways(compile_after, lambda: compiled(model, x, K, squared), points, methods)


@pytest.mark.parametrize(
    "name",
    [
        "voigt_by_faddeeva",
        "peak_of_unit_height",
        "shifted_template",
        "hill_with_a_blank",
        "absorption_edge",
        "exponential_disc",
        "havriliak_negami",
    ],
)
def test_calls_tables_extremes_and_zero_times_infinity(name, compile_after):
    function, x, truth, _ = ZOO[name]
    points = np.array([*truth.values()]) * (1 + 0.01 * noise((10, len(truth))))
    points[3, -1], points[7, 0] = np.nan, 0.0
    methods = ("jacobians", "gradients", "expansions")
    assert_same_both_ways(compile_after, lambda: compiled(function, x, len(truth)), points, methods)


def test_more_parameters_than_the_normal_equations_take(compile_after):
    def waves(x, *amplitudes):
        return sum(np.sin(j * x + a) for j, a in enumerate(amplitudes, 1))

    make = lambda: compiled(waves, np.linspace(0, 6, 300), 18)  # noqa: E731
    assert_same_both_ways(compile_after, make, noise((3, 18)), ["factors"])


def test_a_tape_that_loses_its_bet_is_compiled_again(compile_after):
    compile_after(1)
    x = np.linspace(0, 2, 20)
    evaluator, point = compiled(lambda x, b: x**b, x, 1), np.array([[1.5]])
    expected = 2 * np.sum(x[1:] ** 3 * np.log(x[1:]))
    for is_interpreted in True, False:
        assert evaluator.gradients(point)[0, 0] == pytest.approx(expected, rel=1e-13)
        header = evaluator.program.runnable("gradients").code[0]
        assert bool(header[layout.ROWS_INTERPRETED]) == is_interpreted


def test_only_a_long_job_is_compiled_or_one_that_is_repeated():
    def after(runs):
        evaluator = compiled(decay, np.linspace(0, 10, 40_000), 3)
        evaluator.factors(np.ones((runs, 3)))
        return has_machine_code(evaluator)

    program.cached_program.cache_clear()
    assert [after(1), after(20), after(1)] == [False, False, True]
    program.cached_program.cache_clear()
    assert after(300)


def test_a_batch_is_the_same_with_and_without_and_on_any_threads(compile_after, monkeypatch):
    ys, answers = decay(T, 5, 2, 1) + 0.1 * noise((1500, len(T))), set()
    for rows, threads in (math.inf, "1"), (1, "1"), (20_000, "2"), (1, "16"):
        compile_after(rows)
        monkeypatch.setenv("PLUGFIT_THREADS", threads)
        fits = pf.fit_many(
            lambda t, amp, tau, base=0.0: decay(t, amp, tau, base), T, ys, 0.1, start=START
        )
        draws = fits[0].resample("bootstrap", 1200, seed=0).vectors
        answers.add((fits.x.tobytes(), fits.x_errors.tobytes(), draws.tobytes()))
    assert len(answers) == 1


@pytest.mark.parametrize("size", [50, 60_000])
@pytest.mark.parametrize("offset", [0, 3, 30, 1e3, 1e5])
def test_the_factor_keeps_its_digits_however_ill_conditioned(offset, size):
    x = offset + np.linspace(-1, 1, size)
    evaluator = compiled(lambda x, a, b, c: a + b * x + c * x * x, x, 3)
    centred = np.linalg.qr(np.vander(x - offset, 3, increasing=True), mode="r")
    for factor in evaluator.factors(np.ones((2, 3))):
        # Shifting x changes R only above its diagonal. QR loses the condition number, and no more.
        tolerance = 1e-9 + 1e-15 * offset**2
        np.testing.assert_allclose(abs(factor.diagonal()[:3]), abs(centred.diagonal()), tolerance)


@pytest.mark.parametrize("unit", [1e-142, 1e150])
def test_columns_whose_squares_are_near_the_ends_of_doubles(unit):
    factor = compiled(lambda x, a, b: a * unit * x + b, T, 2).factors(np.array([[1 / unit, 1]]))[0]
    expected = np.linalg.qr(np.column_stack([T, T**0]), mode="r")
    np.testing.assert_allclose(abs(factor[:2, :2]) / [unit, 1], abs(expected), rtol=1e-12)


@pytest.mark.skipif(not IS_X86, reason="runs code for x86")
@pytest.mark.parametrize("processor", [GENERIC, AVX2], ids=["generic", "avx2"])
def test_older_processors(processor, compile_after, monkeypatch):
    if not set(processor.features.split(",")) <= {"", *host().features.split(",")}:
        pytest.skip("this processor cannot run such code")
    monkeypatch.setattr(runnable, "host", lambda: processor)
    compile_after(1)
    for name, x in ARGUMENTS.items():
        with mpmath.workdps(50):
            exact = np.array([float(getattr(mpmath, name)(mpmath.mpf(at))) for at in x.tolist()])
        assert np.all(abs(on_the_machine(name, x) - exact) <= 2 * np.spacing(abs(exact))), name
    model = lambda t, amp, tau, base=0.0: decay(t, amp, tau, base) + 0 * np.floor(t)  # noqa: E731
    result = pf.fit(model, T, Y, 0.1, start=START)
    assert has_machine_code(result.solution.cost.evaluator)
    assert result.x == pytest.approx(BEST[0], rel=1e-6)


def everything(x, a, b):
    wave = np.sin(a * x) * np.exp(-b * x) + np.log(1 + x * b) * special.erf(a * x)
    return np.where(x > a, wave, np.sqrt(abs(np.minimum(b, x)))) / np.max(wave)


@pytest.mark.parametrize("processor", [GENERIC, ARM], ids=["generic", "aarch64"])
@pytest.mark.parametrize("method", ["jacobians", "expansions"])
def test_it_compiles_to_vector_code_that_calls_no_library(processor, method):
    if processor is GENERIC and not IS_X86:
        pytest.skip("names an x86 processor")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    tape = compiled(everything, T, 2).program.runnable(method).code
    module = generator.module_for(tape, processor, bets=True)
    words = native.assembly(module, processor).replace(",", " ").split()
    assert ("fmla" if processor is ARM else "mulpd") in words
    assert not {"fma", "floor", "rint", "sqrt"} & {word.partition("@")[0] for word in words}


@pytest.mark.skipif(not IS_X86, reason="runs code for x86")
@pytest.mark.thorough
def test_a_whole_installation_for_a_generic_processor(tmp_path):
    code = """
import numpy as np, plugfit as pf
from plugfit_plugins.engines.lanes import host
from tests.oracles import BEST, START, T, Y, decay
fits = pf.fit_many(decay, T, np.tile(Y, (10_000, 1)), 0.1, start=START)
assert not host().has_fma and np.allclose(fits.x, BEST[0], 1e-6, 0)
assert np.all(fits.x == fits.x[0]) and np.all(fits.x[0] == pf.fit(decay, T, Y, 0.1, start=START).x)
"""
    run_python(code, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path))
