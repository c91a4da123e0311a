"""Model functions of kinds that people fit, written the ways that people write them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import constants, integrate, signal, special, stats


class Specimen(NamedTuple):
    function: Callable
    x: object
    truth: dict
    closed_form: bool


ZOO = {}


def specimen(x, closed_form=True, **truth):
    def add(function):
        ZOO[function.__name__] = Specimen(function, x, truth, closed_form)
        return function

    return add


# Spectroscopy


def bell(x, centre, width):
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


@specimen(np.linspace(586, 592, 120), height=40, centre=589.0, width=0.12, ratio=0.5, dark=3)
def doublet(nm, height, centre, width, ratio, dark):
    return dark + height * (bell(nm, centre, width) + ratio * bell(nm, centre + 0.6, width))


@specimen(np.linspace(27, 30, 90), area=12, centre=28.4, fwhm=0.3, mix=0.4)
def pseudo_voigt(angle, area, centre, fwhm, mix):
    u = 2 * (angle - centre) / fwhm
    lorentz = 2 / (np.pi * fwhm) / (1 + u**2)
    gauss = 2 / fwhm * math.sqrt(math.log(2) / math.pi) * 2.0 ** (-(u**2))
    return area * (mix * lorentz + (1 - mix) * gauss)


@specimen(np.linspace(-6, 6, 90), area=3, shift=0.4, doppler=0.7, pressure=0.5)
def voigt_by_faddeeva(detuning, area, shift, doppler, pressure):
    z = (detuning - shift + 1j * pressure) / (doppler * np.sqrt(2))
    return area * np.real(special.wofz(z)) / (doppler * np.sqrt(2 * np.pi))


@specimen(np.linspace(500, 540, 80), scale=2, resonance=520.5, width=3, q=2.5)
def fano(wavenumber, scale, resonance, width, q):
    reduced = (wavenumber - resonance) / (width / 2)
    return scale * (q + reduced) ** 2 / (1 + reduced**2)


@specimen(np.linspace(280, 290, 100), height=5, edge=284.5, width=0.4, skew=0.15)
def doniach_sunjic(energy, height, edge, width, skew):
    phase = np.pi * skew / 2 + (1 - skew) * np.arctan((energy - edge) / width)
    return height * np.cos(phase) / (width**2 + (energy - edge) ** 2) ** ((1 - skew) / 2)


@specimen(np.linspace(0, 12, 100), area=8, arrival=3, width=0.4, tail=1.3)
def tailed_peak(minutes, area, arrival, width, tail):
    lag = minutes - arrival
    rise = special.erfc((width / tail - lag / width) / np.sqrt(2))
    return area / (2 * tail) * np.exp(width**2 / (2 * tail**2) - lag / tail) * rise


@specimen(np.linspace(1.2, 3, 60), slope=4, gap=1.83)
def absorption_edge(energy, slope, gap):
    return slope * np.sqrt(np.maximum(energy - gap, 0)) ** 3 / energy


@specimen(np.linspace(0.01, 0.3, 90), scale=100, radius=35, flat=0.5)
def sphere_scattering(q, scale, radius, flat):
    qr = q * radius
    return scale * (3 * (np.sin(qr) - qr * np.cos(qr)) / qr**3) ** 2 + flat


@specimen(np.linspace(-3, 3, 80), peak=9, centre=0.2, width=0.9)
def single_slit(mm, peak, centre, width):
    return peak * np.sinc((mm - centre) / width) ** 2


@specimen(np.linspace(0.1, 8, 70), peak=5, k=1.3)
def airy_disc(r, peak, k):
    return peak * (2 * special.j1(k * r) / (k * r)) ** 2


@specimen(np.linspace(0, 4e-6, 90), contrast=0.8, frequency=1.1e6, coherence=2.5e-6, phase=0.4)
def ramsey(seconds, contrast, frequency, coherence, phase):
    envelope = np.exp(-np.square(seconds / coherence))
    return 0.5 + contrast / 2 * envelope * np.cos(2 * np.pi * frequency * seconds + phase)


@specimen(np.linspace(-4, 4, 600), height=3, centre=0.3, width=0.8)
def peak_of_unit_height(x, height, centre, width):
    shape = bell(x, centre, width) + 0.3 * bell(x, centre + 1, width)
    return height * shape / shape.max()


_GRID = np.linspace(-10, 10, 801)
_TEMPLATE = bell(_GRID, 0, 1) - 0.5 * bell(_GRID, 2, 0.7)


@specimen(np.linspace(-5, 5, 77), depth=2, shift=0.43, stretch=1.1)
def shifted_template(x, depth, shift, stretch):
    return 1 - depth * np.interp((x - shift) / stretch, _GRID, _TEMPLATE)


# Kinetics


@specimen(np.geomspace(0.1, 100, 25), vmax=12, km=3, ki=40)
def substrate_inhibition(s, vmax, km, ki):
    return vmax * s / (km + s * (1 + s / ki))


@specimen(np.linspace(0, 24, 30), dose=30, uptake=1.2, clearance=0.2)
def oral_dose(hours, dose, uptake, clearance):
    gap = np.exp(-clearance * hours) - np.exp(-uptake * hours)
    return dose * uptake / (uptake - clearance) * gap


@specimen(np.geomspace(0.01, 50, 50), size=2, tau=3, beta=0.6)
def stretched_decay(t, size, tau, beta):
    return size * np.exp(-np.power(t / tau, beta))


@specimen(np.linspace(0, 20, 50), rate=0.15, order=2.6)
def avrami(t, rate, order):
    return -np.expm1(-((rate * t) ** order))


@specimen(np.linspace(290, 350, 20), prefactor=2e9, activation=55e3)
def arrhenius(kelvin, prefactor, activation):
    return prefactor * np.exp(-activation / (constants.R * kelvin))


@specimen(np.linspace(0, 300, 100), plateau=80, on=0.04, off=0.012)
def bind_then_wash(t, plateau, on, off):
    response = np.zeros_like(t)
    binding = t < 120
    response[binding] = plateau * (1 - np.exp(-on * t[binding]))
    response[~binding] = plateau * (1 - np.exp(-on * 120)) * np.exp(-off * (t[~binding] - 120))
    return response


@specimen(np.linspace(0, 30, 60), top=9, speed=0.9, lag=5)
def gompertz(hours, top, speed, lag):
    return top * np.exp(-np.exp(speed * np.e / top * (lag - hours) + 1))


@specimen(np.geomspace(1e-6, 1, 60), molecules=4, dwell=2e-4, dark=0.2)
def fluorescence_correlation(lag, molecules, dwell, dark, aspect=(5,)):
    blinking = 1 + dark / (1 - dark) * np.exp(-lag / 5e-6)
    return blinking / molecules / (1 + lag / dwell) / np.sqrt(1 + lag / (aspect[0] ** 2 * dwell))


# Dose and response


@specimen(np.r_[0, np.geomspace(1e-10, 1e-5, 23)], low=5, high=100, ec50=3e-8, hill=1.3)
def hill_with_a_blank(molar, low, high, ec50, hill):
    return low + (high - low) * molar**hill / (ec50**hill + molar**hill)


@specimen(np.linspace(-10, -4, 30), bottom=2, top=90, log_ic50=-7.2, slope=0.9)
def log_inhibitor(log_dose, bottom, top, log_ic50, slope):
    return bottom + (top - bottom) / (1 + 10 ** ((log_dose - log_ic50) * slope))


@specimen(np.linspace(0, 20, 30), signal=3, kd=1.5, protein=5)
def tight_binding(ligand, signal, kd, protein):
    total = protein + ligand + kd
    return signal * (total - np.sqrt(total**2 - 4 * protein * ligand)) / (2 * protein)


@specimen(np.linspace(-3, 3, 30), threshold=0.3, spread=0.8, lapse=0.05)
def psychometric(level, threshold, spread, lapse):
    return 0.5 + (0.5 - lapse) * special.ndtr((level - threshold) / spread)


@specimen(np.geomspace(0.1, 100, 30), median=4, spread=0.9)
def probit_by_scipy_stats(dose, median, spread):
    return stats.norm.cdf(np.log(dose), loc=np.log(median), scale=spread)


@specimen(np.linspace(0, 200, 41), base=3, gain=0.05, knee=112)
def linear_then_plateau(nitrogen, base, gain, knee):
    pieces = [lambda n: base + gain * n, base + gain * knee]
    return np.piecewise(nitrogen, [nitrogen < knee], pieces)


# Astronomy


@specimen(np.linspace(2e-7, 3e-6, 60), dilution=2e-13, kelvin=5800)
def black_body(metres, dilution, kelvin):
    h, c, k = constants.h, constants.c, constants.k
    return dilution * 2 * h * c**2 / metres**5 / (np.exp(h * c / (metres * k * kelvin)) - 1)


@specimen(np.linspace(0.5, 30, 60), brightness=3, radius=8, index=2.5)
def sersic(r, brightness, radius, index):
    b = 2 * index - 1 / 3 + 4 / (405 * index)
    return brightness * np.exp(-b * ((r / radius) ** (1 / index) - 1))


@specimen(np.linspace(2459000, 2459100, 90), peak=2459047.3, crossing=14, impact=0.3)
def microlensing(day, peak, crossing, impact):
    u = np.hypot(impact, (day - peak) / crossing)
    return (u**2 + 2) / (u * np.sqrt(u**2 + 4))


@specimen(np.geomspace(1, 30, 50), norm=5, knee=4.2, soft=0.6, hard=2.1)
def broken_power_law(kev, norm, knee, soft, hard):
    return norm * np.where(kev < knee, (kev / knee) ** -soft, (kev / knee) ** -hard)


@specimen(np.linspace(0.5, 25, 40), speed=400, length=3)
def exponential_disc(kpc, speed, length):
    y = kpc / (2 * length)
    return speed * y * np.sqrt(special.i0(y) * special.k0(y) - special.i1(y) * special.k1(y))


@specimen(np.linspace(0, 20, 80), speed=50, period=9.1, eccentricity=0.3)
def kepler_by_iteration(days, speed, period, eccentricity):
    anomaly = mean = 2 * np.pi * days / period
    for _ in range(5):
        miss = anomaly - eccentricity * np.sin(anomaly) - mean
        anomaly = anomaly - miss / (1 - eccentricity * np.cos(anomaly))
    return speed * (np.cos(anomaly) - eccentricity) / (1 - eccentricity * np.cos(anomaly))


@specimen(tuple(np.mgrid[:15, :17]), flux=90, row=7.2, column=8.4, core=2.5, wings=2.8, sky=4)
def moffat_star(pixels, flux, row, column, core, wings, sky):
    i, j = pixels
    return sky + flux * (1 + ((i - row) ** 2 + (j - column) ** 2) / core**2) ** -wings


# Impedance and electronics


@specimen(np.geomspace(0.1, 1e5, 50), series=20, transfer=250, layer=2e-5, warburg=60)
def randles(hertz, series, transfer, layer, warburg):
    omega = 2 * np.pi * hertz
    faradaic = transfer + warburg * (1 - 1j) / np.sqrt(omega)
    return series + 1 / (1 / faradaic + 1j * omega * layer)


@specimen(np.geomspace(1, 1e6, 50), resistance=900, q=3e-6, exponent=0.85)
def constant_phase(hertz, resistance, q, exponent):
    return resistance / (1 + resistance * q * (2j * np.pi * hertz) ** exponent)


@specimen(np.geomspace(1, 1e7, 60), limit=3, strength=20, tau=1e-4, alpha=0.8, beta=0.6)
def havriliak_negami(omega, limit, strength, tau, alpha, beta):
    return limit + strength / (1 + (1j * omega * tau) ** alpha) ** beta


@specimen(np.geomspace(0.01, 1e3, 40), resistance=40, tau=2)
def finite_diffusion(omega, resistance, tau):
    root = np.sqrt(1j * omega * tau)
    return resistance * np.tanh(root) / root


@specimen(np.linspace(4.9995e9, 5.0005e9, 80), centre=5.00003e9, q=2e4, depth=0.7, tilt=0.2)
def notch_resonator(hertz, centre, q, depth, tilt):
    return np.abs(1 - depth * np.exp(1j * tilt) / (1 + 2j * q * (hertz / centre - 1)))


@specimen(np.linspace(0.45, 0.7, 30), leakage=1e-12, ideality=1.2)
def diode(volts, leakage, ideality):
    return leakage * (np.exp(volts / (ideality * 0.02585)) - 1)


# No closed form


@specimen(np.linspace(0, 10, 25), closed_form=False, vmax=2, km=3)
def progress_curve(t, vmax, km):
    return integrate.odeint(lambda s, _: -vmax * s / (km + s), 10.0, t)[:, 0]


@specimen(np.linspace(20, 300, 12), closed_form=False, scale=75, debye=310)
def debye_heat(kelvin, scale, debye):
    def weight(u):
        return u**4 / (4 * math.sinh(u / 2) ** 2)

    return [scale * (t / debye) ** 3 * integrate.quad(weight, 0, debye / t)[0] for t in kelvin]


@specimen(np.linspace(0, 20, 100), closed_form=False, size=4, lifetime=3)
def reconvolved_decay(t, size, lifetime):
    return signal.fftconvolve(size * np.exp(-t / lifetime), bell(t, 2, 0.4))[: len(t)]
