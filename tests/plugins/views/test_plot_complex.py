import numpy as np
import pytest
from matplotlib.figure import Figure

import plugfit as pf
from plugfit_plugins.cli import main as command
from tests.figures import dots, drawn, line, marks

F = np.geomspace(0.01, 1e5, 40)
NOISE = np.random.default_rng(1).standard_normal((40, 2)) @ [1, 1j]


def circuit(f, rs=20.0, rp=200.0, tau=1e-2):
    return rs + rp / (1 + 2j * np.pi * f * tau)


Z = circuit(F) + NOISE


@pytest.fixture(scope="module")
def result():
    return pf.fit(circuit, F, Z, 1.0)


def test_a_resistor_beside_a_capacitor_is_an_upward_semicircle(result, kept):
    main, below = drawn(kept(result), kind="nyquist", ylabel="Z (Ω)", xlabel="f (Hz)")
    (rs, rp, _), (x, y) = result.x, line(main, "fit")
    assert np.hypot(x - rs - rp / 2, y) == pytest.approx(rp / 2, rel=2e-3) and y.min() > 0
    assert np.array_equal(dots(main), [Z.real, -Z.imag])
    main.figure.draw_without_rendering()
    width, height = np.diff(main.transData.transform([(0, 0), (1, 1)]), axis=0)[0]
    assert width == pytest.approx(height, rel=0.01)
    labels = main.get_xlabel(), main.get_ylabel(), below.get_xlabel(), below.get_xscale()
    assert labels == ("Re Z (Ω)", "−Im Z (Ω)", "f (Hz)", "log")
    assert np.sum(marks(below, "o")[1] ** 2) == pytest.approx(result.chi2)


def test_the_sign_can_be_chosen(result):
    (ax,) = drawn(result, kind="nyquist", impedance=False, residuals=False)
    assert np.array_equal(dots(ax)[1], Z.imag) and ax.get_ylabel() == "Im y"


def test_a_bode_plot_has_the_magnitude_and_the_phase_with_their_errors(kept):
    upper, lower, _ = drawn(kept(pf.fit(circuit, F, Z, 1.0, mask=F == F[9])), kind="bode")
    z = np.delete(Z, 9)
    assert (upper.get_xscale(), upper.get_yscale(), lower.get_xscale()) == ("log",) * 3
    assert dots(upper)[1] == pytest.approx(np.abs(z))
    assert dots(lower)[1] == pytest.approx(np.angle(z, deg=True))
    assert line(lower, "left out")[1] == pytest.approx(np.angle(Z[9], deg=True))
    bars = np.array(lower.containers[0].lines[2][0].get_segments())[:, :, 1]
    assert np.ptp(bars, axis=1) == pytest.approx(2 * np.degrees(1 / np.abs(z)))


def test_the_phase_of_a_delay_is_unwrapped_on_a_linear_sweep():
    def delayed(f, gain=1.0):
        return gain * np.exp(-2j * np.pi * (f - 100) * 0.7)

    f = np.linspace(100, 105, 40)
    _, lower, _ = drawn(pf.fit(delayed, f, delayed(f) + 0.01 * NOISE, 0.01), kind="bode")
    x, curve = line(lower, "fit")
    assert curve == pytest.approx(-252 * (x - 100), abs=1e-6) and lower.get_xscale() == "linear"
    assert dots(lower)[1] == pytest.approx(-252 * (f - 100), abs=3)


def test_a_resonance_between_two_points_is_a_whole_smooth_loop():
    def resonator(s, gain=1.0):
        return gain / (s * s + 0.004 * s + 1)

    s = 1j * np.geomspace(0.1, 10, 40)
    main, _ = drawn(pf.fit(resonator, s, resonator(s) + 0.01 * NOISE, 0.01), kind="nyquist")
    x, y = line(main, "fit")
    assert y.min() == pytest.approx(-250, rel=0.01) and main.get_ylim()[0] < y.min()
    assert np.hypot(np.diff(x), np.diff(y)).max() < 0.03 * 250


def test_groups_are_overlaid_in_the_users_axes():
    fits = pf.fit_many(circuit, {rp: pf.Data(F, circuit(F, rp=rp) + NOISE, 1) for rp in (100, 300)})
    fits.plot(kind="nyquist", ax=(ax := Figure().subplots()))
    assert [line(ax, name)[1].max() for name in ("100", "300")] == pytest.approx([50, 150], abs=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "bode", "band": "prediction"}, "no use for band"),
        ({"kind": "nyquist", "yscale": "log"}, "no use for yscale"),
        ({"impedance": True}, "impedance is for"),
        ({"kind": "smith"}, "'nyquist'"),
    ],
)
def test_what_a_kind_cannot_use_is_refused(result, options, message):
    with pytest.raises(pf.InputError, match=message):
        drawn(result, **options)


def test_real_data_are_refused():
    with pytest.raises(pf.InputError, match="complex y"):
        drawn(pf.fit("a*x", [1, 2, 3], [1.1, 1.9, 3], 0.1), kind="bode")


def test_the_command_draws_two_columns_as_a_nyquist_plot(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    monkeypatch.chdir(tmp_path)
    np.savetxt("z.csv", np.c_[F, Z.real, -Z.imag], delimiter=",", header="f,Re,-Im", comments="")
    (tmp_path / "rc.py").write_text(
        "def rc(f, rs=20.0, rp=200.0, tau=1e-2):\n    return rs + rp / (1 + 6.283j * f * tau)\n"
    )
    words = ["fit", "z.csv", "--x", "f", "--y", "Re - i -Im", "--model", "rc.py:rc"]
    assert command([*words, "--plot", "z.png", "--plot-option", "kind=nyquist,xscale=linear"]) == 0
    main, below = figures[0].axes
    assert dots(main) == pytest.approx(np.array([Z.real, -Z.imag]))
    assert (main.get_ylabel(), below.get_xlabel(), below.get_xscale()) == ("−Im Z", "f", "linear")
    assert command([*words, "--plot", "z.png", "--plot-option", "knid=bode"]) == 2
    assert command([*words, "--plot-option", "kind=bode"]) == 2
