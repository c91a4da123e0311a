"""Models as their fields' tutorials write them, with no thought of what would compile.

ARRAYS work on a whole curve at once. IDIOMS use control flow, `math` and `scipy.stats`.
"""

import math
import math as m
from dataclasses import dataclass
from math import erf, exp, sqrt

import numpy as np
import scipy.fft
import scipy.stats as st
from numpy.fft import irfft, rfft
from scipy import integrate, interpolate, ndimage, signal, sparse, special, stats
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline, interp1d
from scipy.ndimage import gaussian_filter1d
from scipy.signal import fftconvolve
from scipy.stats import crystalball, norm, poisson

from tests.zoo import Specimen, bell

ARRAYS, IDIOMS = {}, {}


def specimen(family, x, name=None, **truth):
    def add(function):
        family[name or function.__name__] = Specimen(function, x, truth, True)
        return function

    return add


def lorentzian(x, centre, width):
    return width / np.pi / ((x - centre) ** 2 + width**2)


# ARRAYS: photon counting

NS = np.arange(1024) * 0.025
IRF = bell(NS, 2, 0.12) + 0.08 * bell(NS, 2.45, 0.25)
IRF /= IRF.sum()


@specimen(ARRAYS, NS, amplitude=9000, lifetime=3.6, dark=40)
def reconvolution(t, amplitude, lifetime, dark):
    return np.convolve(IRF, amplitude * np.exp(-t / lifetime))[: len(t)] + dark


@specimen(ARRAYS, NS, a1=6000, tau1=0.8, a2=3000, tau2=4.1, shift=0.037, dark=40)
def shifted_response(t, a1, tau1, a2, tau2, shift, dark):
    response = np.interp(t - shift, t, IRF, left=0, right=0)
    response /= response.sum()
    decay = a1 * np.exp(-t / tau1) + a2 * np.exp(-t / tau2)
    return np.convolve(response, decay, mode="full")[: t.size] + dark


@specimen(ARRAYS, NS, amplitude=5000, lifetime=7.5, scatter=3000)
def periodic_excitation(t, amplitude, lifetime, scatter):
    decay = amplitude * np.exp(-t / lifetime)
    return np.real(np.fft.ifft(np.fft.fft(decay) * np.fft.fft(IRF))) + scatter * IRF


@specimen(ARRAYS, NS, amplitude=8000, lifetime=2.4, channels=3.4)
def colour_shift_by_rolling(t, amplitude, lifetime, channels):
    whole = int(np.floor(channels))
    part = channels - whole
    response = (1 - part) * np.roll(IRF, whole) + part * np.roll(IRF, whole + 1)
    return fftconvolve(response, amplitude * np.exp(-t / lifetime))[: len(t)]


@specimen(ARRAYS, NS, amplitude=7000, lifetime=1.9, dark=30)
def decay_by_recursion(t, amplitude, lifetime, dark):
    survival = np.exp(-(t[1] - t[0]) / lifetime)
    return signal.lfilter([amplitude], [1, -survival], IRF) + dark


@specimen(ARRAYS, NS[:400], rate=0.012, lifetime=2.2)
def pile_up(t, rate, lifetime):
    arrivals = rate * signal.convolve(np.exp(-t / lifetime), IRF[:400])[:400]
    return 1e6 * arrivals * np.exp(-(np.cumsum(arrivals) - arrivals))


# ARRAYS: spectroscopy

SLIT = signal.windows.triang(21) / signal.windows.triang(21).sum()


@specimen(ARRAYS, np.linspace(-5, 5, 400), depth=1.6, centre=0.3, width=0.25, continuum=1.1)
def absorption_through_a_slit(detuning, depth, centre, width, continuum):
    transmitted = continuum * np.exp(-depth * lorentzian(detuning, centre, width))
    return np.convolve(np.pad(transmitted, 10, mode="edge"), SLIT, mode="valid")


@specimen(ARRAYS, np.linspace(-8, 8, 501), area=5, centre=0.4, natural=0.5, doppler=0.8)
def voigt_by_convolution(x, area, centre, natural, doppler):
    kernel = np.exp(-(x**2) / (2 * doppler**2))
    return area * fftconvolve(lorentzian(x, centre, natural), kernel / kernel.sum(), mode="same")


@specimen(ARRAYS, np.linspace(-0.3, 0.3, 300), height=900, level=0.012, kt=0.02, flat=50)
def fermi_edge(energy, height, level, kt, flat):
    occupied = height / (np.exp((energy - level) / kt) + 1)
    return gaussian_filter1d(occupied, 6, mode="nearest") + flat


@specimen(ARRAYS, np.linspace(6555, 6571, 320), depth=0.5, centre=6562.9, blur=0.53)
def fitted_resolution(angstrom, depth, centre, blur):
    spectrum = 1 - depth * lorentzian(angstrom, centre, 0.3)
    return ndimage.gaussian_filter1d(spectrum, blur / (angstrom[1] - angstrom[0]))


@specimen(ARRAYS, np.linspace(0, 10, 250), height=4, centre=4.8, width=0.3)
def boxcar_average(x, height, centre, width):
    smoothed = ndimage.uniform_filter1d(height * bell(x, centre, width), size=15)
    return ndimage.convolve1d(smoothed, [0.25, 0.5, 0.25], mode="mirror")


@specimen(ARRAYS, np.linspace(280, 292, 240), area=900, centre=285, width=0.5, step=0.08, base=60)
def shirley_background(energy, area, centre, width, step, base):
    peak = area * special.voigt_profile(energy - centre, width, 0.2)
    return peak + base + step * cumulative_trapezoid(peak, energy, initial=0)


@specimen(ARRAYS, np.linspace(330, 340, 512), area=7, resonance=335.2, width=0.45)
def derivative_line(millitesla, area, resonance, width):
    return np.gradient(area * lorentzian(millitesla, resonance, width), millitesla)


@specimen(
    ARRAYS, np.linspace(-250, 250, 512, endpoint=False), size=2, offset=31, t2=0.04, phase=0.3
)
def transformed_induction_decay(hertz, size, offset, t2, phase):
    t = np.arange(len(hertz)) / 500
    induction = size * np.exp(2j * np.pi * offset * t - t / t2 + 1j * phase)
    return scipy.fft.fftshift(scipy.fft.fft(induction)).real


PULSE = np.gradient(bell(np.arange(256.0), 60, 4))


@specimen(ARRAYS, np.arange(256) * 0.05, transmission=0.7, delay=1.32, absorption=0.4)
def terahertz_pulse(ps, transmission, delay, absorption):
    f = np.fft.rfftfreq(ps.size, ps[1] - ps[0])
    transfer = transmission * np.exp(-absorption * f - 2j * np.pi * f * delay)
    return irfft(rfft(PULSE) * transfer, n=ps.size)


GRID = np.linspace(4990, 5030, 600)
STAR = 1 - 0.6 * bell(GRID, 5005, 0.5) - 0.35 * bell(GRID, 5012, 0.8) - 0.2 * bell(GRID, 5017, 0.4)
STAR_SPLINE = CubicSpline(GRID, STAR)
STAR_TABLE = interp1d(GRID, STAR, kind="cubic", bounds_error=False, fill_value=1.0)


@specimen(ARRAYS, np.linspace(5000, 5020, 350), velocity=23, level=1.05, tilt=0.004)
def radial_velocity(angstrom, velocity, level, tilt):
    return (level + tilt * (angstrom - 5010)) * STAR_SPLINE(angstrom / (1 + velocity / 299792.458))


@specimen(ARRAYS, np.linspace(4985, 5025, 300), shift=0.42, veiling=0.3)
def veiled_template(angstrom, shift, veiling):
    return (STAR_TABLE(angstrom - shift) + veiling) / (1 + veiling)


@specimen(ARRAYS, np.linspace(0, 10, 200), a=1, b=2.2, c=1.4, d=0.7, height=3, centre=5.5)
def spline_baseline(x, a, b, c, d, height, centre):
    baseline = interpolate.make_interp_spline([0, 3, 7, 10], [a, b, c, d])
    return baseline(x) + height * bell(x, centre, 0.3)


# ARRAYS: X-ray astronomy

EDGES = np.geomspace(0.3, 10, 401)
KEV, BIN_WIDTH = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)
CHANNELS = np.linspace(0.4, 9, 256)
AREA = 400 * bell(np.log(KEV), 0.4, 1.0)
REDISTRIBUTION = bell(CHANNELS[:, None], KEV, 0.06 * np.sqrt(KEV))
REDISTRIBUTION[REDISTRIBUTION < 1e-6] = 0
REDISTRIBUTION /= np.maximum(REDISTRIBUTION.sum(axis=0), 1)
SPARSE_RESPONSE = sparse.csr_matrix(REDISTRIBUTION * AREA)


@specimen(ARRAYS, CHANNELS, scale=0.01, index=1.8, column=0.3)
def folded_power_law(channel, scale, index, column):
    photons = scale * KEV**-index * np.exp(-column * 2.4 * KEV ** (-8 / 3)) * BIN_WIDTH
    return 2e4 * np.dot(REDISTRIBUTION, AREA * photons)


@specimen(ARRAYS, CHANNELS, scale=0.01, kt=4, line=0.002, energy=6.45, background=6)
def folded_plasma(channel, scale, kt, line, energy, background):
    continuum = scale * np.exp(-KEV / kt) / KEV * BIN_WIDTH
    iron = line * np.diff(special.ndtr((EDGES - energy) / 0.15))
    return 2e4 * SPARSE_RESPONSE.dot(continuum + iron) + background


@specimen(ARRAYS, np.linspace(0.5, 8, 61)[:-1], scale=30, kt=1.1)
def black_body_in_bins(low, scale, kt):
    energy = low[:, None] + np.linspace(0, 0.125, 7)
    return integrate.simpson(scale * energy**2 / np.expm1(energy / kt), x=energy, axis=1)


@specimen(ARRAYS, np.mgrid[:24, :24].reshape(2, -1), peak=80, row=11.6, column=12.3, core=3, sky=2)
def blurred_cluster(pixels, peak, row, column, core, sky):
    i, j = pixels
    surface = peak * (1 + ((i - row) ** 2 + (j - column) ** 2) / core**2) ** -1.5
    return ndimage.gaussian_filter(surface.reshape(24, 24), 1.2).ravel() + sky


# ARRAYS: kinetics and statistics

MINUTES = np.linspace(0, 8, 160)
PLASMA = 6 * MINUTES * np.exp(-3 * MINUTES) + 0.8 * -np.expm1(-2 * MINUTES) * np.exp(-MINUTES / 9)


@specimen(ARRAYS, MINUTES, transfer=0.35, leakage=0.4, vascular=0.06)
def extended_tofts(t, transfer, leakage, vascular):
    washout = np.exp(-transfer / leakage * t)
    return vascular * PLASMA + transfer * np.convolve(PLASMA, washout)[: len(t)] * (t[1] - t[0])


@specimen(ARRAYS, np.linspace(350, 550, 400), size=90, depth=1.1, log_frequency=27)
def glow_curve(kelvin, size, depth, log_frequency):
    escape = np.exp(log_frequency - depth / (8.617e-5 * kelvin))
    return size * escape * np.exp(-integrate.cumulative_trapezoid(escape, kelvin, initial=0))


@specimen(ARRAYS, np.geomspace(0.05, 50, 60), binding=2, turnover=4)
def steady_state(substrate, binding, turnover):
    release, recovery = 1.5, 6.0
    rates = np.zeros((len(substrate), 3, 3))
    rates[:, 0, 0], rates[:, 0, 1], rates[:, 0, 2] = -binding * substrate, release, recovery
    rates[:, 1, 0], rates[:, 1, 1] = binding * substrate, -(release + turnover)
    rates[:, 2, :] = 1
    occupied = np.linalg.solve(rates, np.array([0.0, 0.0, 1.0]))
    return turnover * occupied[:, 1]


SITES = np.linspace(0, 10, 12)
READINGS = np.sin(SITES) + 0.4 * np.cos(2.7 * SITES)


@specimen(ARRAYS, np.linspace(0, 10, 120), length=0.9, nugget=0.2)
def kriged_curve(x, length, nugget):
    covariance = bell(SITES[:, None], SITES, length) + nugget * np.eye(len(SITES))
    return bell(x[:, None], SITES, length) @ np.linalg.solve(covariance, READINGS)


PLANE = np.random.default_rng(0).uniform(-3, 3, (2, 300))


@specimen(ARRAYS, PLANE, total=50, sx=1.2, sy=0.8, correlation=0.4)
def tilted_gaussian(points, total, sx, sy, correlation):
    covariance = np.array([[sx**2, correlation * sx * sy], [correlation * sx * sy, sy**2]])
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), points)
    _, log_determinant = np.linalg.slogdet(2 * np.pi * covariance)
    return total * np.exp(-0.5 * (np.sum(whitened**2, axis=0) + log_determinant))


# IDIOMS: math and the built-in functions


@specimen(IDIOMS, np.linspace(-4, 6, 200), area=12, mean=1.1, sigma=0.8)
def normalised_by_math(x, area, mean, sigma):
    return area / math.sqrt(2 * math.pi * sigma**2) * np.exp(-((x - mean) ** 2) / (2 * sigma**2))


@specimen(IDIOMS, np.linspace(0, 60, 80), amount=5, log_rate=-2.6, angle=0.6)
def transformed_parameters(t, amount, log_rate, angle):
    rate, fraction = exp(log_rate), m.sin(angle) ** 2
    return amount * (fraction + (1 - fraction) * np.exp(-rate * t))


@specimen(IDIOMS, np.linspace(0.1, 25, 120), volume=40, shape=3.2, scale=1.9)
def gamma_variate(t, volume, shape, scale):
    return volume * t ** (shape - 1) * np.exp(-t / scale) / math.gamma(shape) / pow(scale, shape)


@specimen(IDIOMS, np.linspace(20, 24, 160), height=300, centre=22.1, fwhm=0.35, eta=0.4)
def guarded_pseudo_voigt(angle, height, centre, fwhm, eta):
    eta = min(max(eta, 0.0), 1.0)
    u = (angle - centre) / max(abs(fwhm) / 2, 1e-12)
    return height * (eta / (1 + u**2) + (1 - eta) * np.exp(-math.log(2) * u**2))


@specimen(IDIOMS, np.linspace(0, 10, 300), height=10, spacing=1.4, coupling=1.3, width=0.25)
def vibronic_progression(x, height, spacing, coupling, width):
    return height * sum(
        math.exp(-coupling) * coupling**n / math.factorial(n) * bell(x, 1 + n * spacing, width)
        for n in range(7)
    )


# IDIOMS: branches on a parameter


@specimen(IDIOMS, np.linspace(0, 24, 60), dose=20, formation=0.9, loss=0.25)
def intermediate(t, dose, formation, loss):
    if abs(formation - loss) < 1e-9:
        return dose * formation * t * np.exp(-loss * t)
    return dose * formation / (loss - formation) * (np.exp(-formation * t) - np.exp(-loss * t))


@specimen(IDIOMS, np.linspace(0, 12, 240), size=2, natural=3, damping=0.15)
def damped_oscillator(t, size, natural, damping):
    if natural <= 0 or damping < 0:
        return np.full_like(t, 1e10)
    if damping < 1:
        swing = np.cos(natural * sqrt(1 - damping**2) * t)
    elif damping == 1:
        swing = 1 + natural * t
    else:
        swing = np.cosh(natural * sqrt(damping**2 - 1) * t)
    return size * np.exp(-damping * natural * t) * swing


# IDIOMS: one row at a time


@specimen(IDIOMS, np.linspace(0, 100, 101), floor=2, plateau=30, start=20.4, rate=0.07)
def lag_then_rise(t, floor, plateau, start, rate):
    y = np.zeros(len(t))
    for i in range(len(t)):
        if t[i] < start:
            y[i] = floor
        else:
            y[i] = floor + (plateau - floor) * (1 - math.exp(-rate * (t[i] - start)))
    return y


@specimen(IDIOMS, np.linspace(0, 10, 500), h1=3, c1=3.5, h2=5, c2=6, width=0.5)
def peaks_added_to_zeros(x, h1, c1, h2, c2, width):
    total = np.zeros(x.shape)
    for height, centre in (h1, c1), (h2, c2):
        total += height * bell(x, centre, width)
    return total


@specimen(IDIOMS, np.geomspace(1, 500, 90), scale=4, alpha=-0.8, beta=-2.4, peak=70)
def band_spectrum(kev, scale, alpha, beta, peak):
    knee = (alpha - beta) * peak
    low = kev < knee
    flux = np.empty(kev.size)
    flux[low] = (kev[low] / 100) ** alpha * np.exp(-kev[low] / peak)
    flux[~low] = (knee / 100) ** (alpha - beta) * exp(beta - alpha) * (kev[~low] / 100) ** beta
    return scale * kev**2 * flux


@specimen(IDIOMS, np.linspace(-3, 3, 150), power=5, edge=0.2, waist=0.9)
def knife_edge(positions, power, edge, waist):
    return np.array([power / 2 * (1 + erf(sqrt(2) * (x - edge) / waist)) for x in positions])


@specimen(IDIOMS, np.linspace(0, 48, 97), volume=12, half_life=5)
def repeated_doses(hours, volume, half_life):
    levels = []
    for now in hours:
        level = 0
        for given in 0, 12, 24, 36:
            if now >= given:
                level += 100 / volume * 0.5 ** ((now - given) / half_life)
        levels.append(level)
    return levels


def magnetisation(kelvin, saturation, curie, beta):
    return saturation * (1 - kelvin / curie) ** beta if kelvin < curie else 0.0


specimen(IDIOMS, np.linspace(5, 120, 116), "order_parameter", saturation=3, curie=90.5, beta=1.4)(
    lambda kelvin, saturation, curie, beta: np.vectorize(magnetisation)(
        kelvin, saturation, curie, beta
    )
)


@np.vectorize
def langevin(u):
    if abs(u) < 1e-4:
        return u / 3
    return 1 / math.tanh(u) - 1 / u


@specimen(IDIOMS, np.linspace(-5, 5, 201), saturation=8, moment=1.7)
def superparamagnet(tesla, saturation, moment):
    return saturation * langevin(moment * tesla)


@specimen(IDIOMS, np.arange(60.0), first=12, growth=0.22, capacity=900)
def logistic_by_steps(days, first, growth, capacity):
    population = np.zeros(len(days))
    population[0] = first
    for day in range(1, len(days)):
        last = population[day - 1]
        population[day] = last + growth * last * (1 - last / capacity)
    return population


# IDIOMS: iterations that stop on a tolerance


def eccentric_anomaly(mean, eccentricity, tolerance=1e-12):
    anomaly = mean.copy()
    while True:
        step = (anomaly - eccentricity * np.sin(anomaly) - mean) / (
            1 - eccentricity * np.cos(anomaly)
        )
        anomaly -= step
        if np.max(np.abs(step)) < tolerance:
            return anomaly


@specimen(IDIOMS, np.linspace(0, 30, 120), speed=55, period=11.3, eccentricity=0.35, omega=0.9)
def keplerian_orbit(days, speed, period, eccentricity, omega):
    anomaly = eccentric_anomaly(2 * np.pi * days / period, eccentricity)
    ratio = math.sqrt((1 + eccentricity) / (1 - eccentricity))
    true_anomaly = 2 * np.arctan(ratio * np.tan(anomaly / 2))
    return speed * (np.cos(true_anomaly + omega) + eccentricity * math.cos(omega))


@specimen(IDIOMS, np.linspace(0.5, 20, 60), initial=10, vmax=1.1, km=4)
def integrated_michaelis_menten(t, initial, vmax, km):
    logarithm = np.zeros_like(t) + np.log(initial)
    for _ in range(100):
        miss = km * (logarithm - np.log(initial)) + np.exp(logarithm) - initial + vmax * t
        logarithm = logarithm - miss / (km + np.exp(logarithm))
        if np.all(np.abs(miss) < 1e-11):
            break
    return np.exp(logarithm)


# IDIOMS: scipy.stats


@specimen(IDIOMS, np.linspace(40, 100, 120), n=800, share=0.35, m1=55, s1=5, m2=80, s2=6)
def two_populations(x, n, share, m1, s1, m2, s2):
    return n * (share * norm.pdf(x, m1, s1) + (1 - share) * norm.pdf(x, loc=m2, scale=s2))


@specimen(IDIOMS, np.geomspace(0.05, 20, 80), median=1.4, spread=0.6)
def fragility_curve(shaking, median, spread):
    return stats.lognorm(s=spread, scale=median).cdf(shaking)


@specimen(IDIOMS, np.linspace(1, 120, 120), cured=0.25, shape=1.6, life=35)
def survival_with_a_cure(months, cured, shape, life):
    return cured + (1 - cured) * st.weibull_min.sf(months, shape, scale=life)


@specimen(IDIOMS, np.arange(60), total=5000, mean=14, dispersion=5)
def overdispersed_counts(k, total, mean, dispersion):
    return total * scipy.stats.nbinom.pmf(k, dispersion, dispersion / (dispersion + mean))


@specimen(IDIOMS, np.linspace(-1, 7, 400), events=1e4, mean=1.8, gain=1.05, noise=0.16)
def photoelectron_spectrum(charge, events, mean, gain, noise):
    spectrum = 0
    for n in range(9):
        spectrum += poisson.pmf(n, mean) * norm(n * gain, noise * np.sqrt(1 + n)).pdf(charge)
    return events * spectrum


@specimen(IDIOMS, np.linspace(-8, 8, 100), freedom=4, centre=0.3, scale=1.2)
def log_histogram_of_returns(x, freedom, centre, scale):
    return stats.t.logpdf(x, df=freedom, loc=centre, scale=scale)


@specimen(IDIOMS, np.arange(1.0, 61), cases=700, shape=4.5, scale=3.5)
def onsets_by_day(day, cases, shape, scale):
    delay = stats.gamma(a=shape, scale=scale)
    return cases * (delay.cdf(day) - delay.cdf(day - 1))


# IDIOMS: the Crystal Ball, and classes

MASS = np.linspace(2.7, 3.3, 150)


@specimen(IDIOMS, MASS, events=400, beta=1.1, power=3, mass=3.097, width=0.03)
def crystal_ball_by_scipy(x, events, beta, power, mass, width):
    return events * crystalball.pdf(x, beta, power, loc=mass, scale=width)


def crystal_ball(x, alpha, n, mean, sigma):
    t = (x - mean) / sigma
    if alpha < 0:
        t = -t
    if t > -abs(alpha):
        return math.exp(-t * t / 2)
    a = math.pow(n / abs(alpha), n) * math.exp(-alpha * alpha / 2)
    return a * math.pow(n / abs(alpha) - abs(alpha) - t, -n)


@specimen(IDIOMS, MASS, height=5000, alpha=1.1, n=3, mean=3.097, sigma=0.03)
def crystal_ball_by_hand(masses, height, alpha, n, mean, sigma):
    return height * np.array([crystal_ball(x, alpha, n, mean, sigma) for x in masses])


@dataclass
class Line:
    area: float
    centre: float
    fwhm: float

    @property
    def sigma(self):
        return float(self.fwhm) / (2 * math.sqrt(2 * math.log(2)))

    def __call__(self, x):
        return self.area * stats.norm.pdf(x, self.centre, self.sigma)


class Detector:
    def __init__(self, fano, electronic):
        self.fano, self.electronic = fano, electronic

    def fwhm(self, kev):
        return math.hypot(self.electronic, 2.355 * math.sqrt(self.fano * 0.00365 * kev))

    def spectrum(self, kev, area, alpha, ratio):
        lines = [Line(area, alpha, self.fwhm(alpha)), Line(area * ratio, 7.06, self.fwhm(7.06))]
        return sum(line(kev) for line in lines)


specimen(IDIOMS, np.linspace(5.8, 7.6, 180), "fluorescence_lines", area=900, alpha=6.4, ratio=0.14)(
    Detector(0.115, 0.08).spectrum
)
