"""Models that solve an ODE, an integral or an equation, written as people write them for SciPy."""

import functools
import math
import types
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate, linalg, optimize, special
from scipy.integrate import odeint, quad, solve_ivp
from scipy.optimize import brentq, fsolve

import plugfit as pf
from tests.zoo import Specimen

ODES, STIFF, OTHERS = {}, {}, {}


def _among(family, x, **truth):
    def note(function):
        family[function.__name__] = Specimen(function, np.asarray(x, float), truth, True)
        return function

    return note


# Ordinary differential equations


def _predation(state, t, birth, eaten, death, fed):
    hares, lynxes = state
    return [hares * (birth - eaten * lynxes), lynxes * (fed * hares - death)]


@_among(
    ODES, np.linspace(0, 20, 41), birth=0.55, eaten=0.028, death=0.8, fed=0.024, hares=33, lynxes=6
)
def lotka_volterra(t, birth, eaten, death, fed, hares, lynxes):
    return odeint(_predation, [hares, lynxes], t, args=(birth, eaten, death, fed)).T


@_among(ODES, np.arange(0, 60), contact=0.45, recovery=0.15)
def sir(days, contact, recovery):
    def change(t, people):
        susceptible, infected, _ = people
        new = contact * susceptible * infected / 1e5
        return -new, new - recovery * infected, recovery * infected

    return solve_ivp(change, (days[0], days[-1]), [99_980, 20, 0], t_eval=days).y[1]


@_among(ODES, np.arange(0, 120), before=0.6, after=0.12, lockdown=35.4, seed=12)
def seir_with_lockdown(days, before, after, lockdown, seed):
    def change(y, t):
        s, e, i, _ = y
        contact = before if t < lockdown else after
        return [-contact * s * i / 1e6, contact * s * i / 1e6 - e / 4, e / 4 - i / 6, i / 6]

    return odeint(change, [1e6, seed, 0, 0], days)[:, 1] / 4


@_among(ODES, np.linspace(0.5, 71.5, 48), absorption=1.1, vmax=6.0, km=2.5, exchange=0.3, volume=12)
def repeated_doses(t, absorption, vmax, km, exchange, volume):
    def flows(amounts, _):
        gut, blood, tissue = amounts
        cleared, moved = vmax * blood / (km * volume + blood), exchange * (blood - tissue)
        return [-absorption * gut, absorption * gut - cleared - moved, moved]

    amounts, pieces = np.zeros(3), []
    for start in 0, 12, 24, 36, 48, 60:
        amounts[0] += 50
        inside = t[(t >= start) & (t < start + 12)]
        solution = odeint(flows, amounts, np.concatenate([[start], inside, [start + 12]]))
        pieces.append(solution[1:-1, 1] / volume)
        amounts = solution[-1]
    return np.concatenate(pieces)


_HOURS = np.arange(49.0)
_OUTSIDE = 8 + 6 * np.sin(_HOURS * np.pi / 12) + np.random.default_rng(3).normal(0, 1, 49)


@_among(ODES, np.linspace(0, 48, 97), loss=0.2, coupling=0.5, capacity=4, heating=1.5)
def building(t, loss, coupling, capacity, heating):
    def warming(t, temperatures):
        air, walls = temperatures
        to_walls, to_outside = (
            coupling * (air - walls),
            loss * (air - np.interp(t, _HOURS, _OUTSIDE)),
        )
        return [heating * (6 < t % 24 < 20) - to_outside - to_walls, to_walls / capacity]

    return solve_ivp(warming, (0, 48), [18, 15], dense_output=True, max_step=0.5).sol(t)[0]


@_among(
    ODES, np.linspace(0, 25, 200), stiffness=4, damping=0.25, drive=0.8, frequency=1.4, angle=1.2
)
def driven_pendulum(t, stiffness, damping, drive, frequency, angle):
    def motion(t, y):
        pull = drive * math.cos(frequency * t) - stiffness * math.sin(y[0])
        return np.array([y[1], pull - damping * y[1]])

    return integrate.odeint(motion, (angle, 0), t, tfirst=True)[:, 0]


@_among(ODES, np.linspace(0, 30, 60), strength=40, leak=0.4, hill=2.3, decay=1.5)
def repressilator(t, strength, leak, hill, decay):
    def expression(y, t):
        rna, protein, change = y[:3], y[3:], np.zeros(6)
        change[:3] = strength / (1 + np.roll(protein, 1) ** hill) + leak - rna
        change[3:] = decay * (rna - protein)
        return change

    return odeint(expression, [1, 0.5, 3, 2, 1, 3], t)[:, 3:].T


@_among(ODES, np.linspace(0, 20, 100), offset=0.2, feedback=0.2, speed=3)
def fitzhugh_nagumo(t, offset, feedback, speed):
    def neuron(t, state):
        voltage, recovery = state
        return speed * (voltage - voltage**3 / 3 + recovery), (
            offset - voltage - feedback * recovery
        ) / speed

    return solve_ivp(neuron, (0, 20), [-1, 1], "DOP853", t, rtol=1e-6).y


@_among(ODES, np.linspace(0, 40, 40), rates=np.linspace(0.6, 1.6, 30))
def chain_of_thirty(t, rates):
    def flow(y, t):
        out = rates * y
        return np.concatenate([[0], out[:-1]]) - out

    return 10 * odeint(flow, np.eye(30)[0], t).T


# Stiff ones


@_among(STIFF, np.r_[0, np.geomspace(1e-3, 1e4, 30)], slow=0.04, fast=3e7, middle=1e4)
def robertson(t, slow, fast, middle):
    def kinetics(t, y):
        first, second, third = slow * y[0], fast * y[1] ** 2, middle * y[1] * y[2]
        return [third - first, first - second - third, second]

    y = solve_ivp(kinetics, (0, t[-1]), [1, 0, 0], "LSODA", t, rtol=1e-8, atol=1e-12).y
    return np.array([y[0], 2e4 * y[1], y[2]])


@_among(STIFF, np.linspace(0, 600, 40), log_on=6.0, turnover=8.0)
def enzyme(t, log_on, turnover):
    def mass_action(y, t):
        free, substrate, bound, _ = y
        binding = 10**log_on * free * substrate - 100 * bound
        return [turnover * bound - binding, -binding, binding - turnover * bound, turnover * bound]

    return 1e4 * odeint(mass_action, [2e-7, 3e-4, 0, 0], t, atol=1e-16)[:, 3]


@_among(
    STIFF, np.linspace(0, 320, 65), first=1.71, second=0.43, third=8.32, binding=280, release=1.81
)
def hires(t, first, second, third, binding, release):
    """Schäfer's model of how plants respond to light, in Hairer and Wanner's form."""

    def reactions(y, t):
        bound = binding * y[5] * y[7]
        return [
            -first * y[0] + second * y[1] + third * y[2] + 0.0007,
            first * y[0] - (second + third) * y[1],
            -(first + third) * y[2] + second * y[3] + 0.035 * y[4],
            third * y[1] + first * y[2] - (0.69 + second) * y[3],
            -(0.035 + first) * y[4] + second * (y[5] + y[6]),
            -bound + 0.69 * y[3] + first * y[4] - second * y[5] + 0.69 * y[6],
            bound - release * y[6],
            release * y[6] - bound,
        ]

    y = odeint(reactions, [1, 0, 0, 0, 0, 0, 0, 0.0057], t, mxstep=5000)
    return (y * [5, 20, 100, 2, 5, 1, 100, 100])[:, [0, 3, 4, 5, 7]].T


@_among(STIFF, np.linspace(0, 4, 30), diffusion=0.3, growth=2.0, capacity=1.4)
def invasion(t, diffusion, growth, capacity):
    """Fisher's equation on 30 cells."""

    def spread(t, u):
        padded = np.concatenate([u[:1], u, u[-1:]])
        return diffusion * 900 * np.diff(padded, 2) + growth * u * (1 - u / capacity)

    first = 0.3 * np.exp(-np.arange(30) / 3)
    return solve_ivp(spread, (0, 4), first, method="BDF", t_eval=t, rtol=1e-6, atol=1e-9).y[::7]


# Integrals, roots and matrix functions


@_among(OTHERS, np.linspace(0.02, 1.5, 120), hubble=70, matter=0.3)
def supernovae(redshifts, hubble, matter):
    def inverse_rate(z):
        return 1 / np.sqrt(matter * (1 + z) ** 3 + 1 - matter)

    distances = np.array([quad(inverse_rate, 0, z)[0] for z in redshifts])
    return 5 * np.log10((1 + redshifts) * distances * 299792.458 / hubble) + 25


def _debye_weight(x):
    return x**4 * math.exp(-x) / (1 - math.exp(-x)) ** 2


@_among(OTHERS, np.linspace(10, 300, 40), debye=310, electrons=0.007)
def heat_capacity(kelvin, debye, electrons):
    lattice = np.vectorize(lambda T: (T / debye) ** 3 * quad(_debye_weight, 0, debye / T)[0])
    return 9 * 8.314 * lattice(kelvin) + electrons * kelvin


@_among(OTHERS, np.linspace(0.02, 0.4, 30), density=3.0, potential=0.25)
def fermi_gas(temperatures, density, potential):
    def occupied(energy, temperature):
        return np.sqrt(energy) * special.expit((potential - energy) / temperature)

    return [density * integrate.quad(occupied, 0, np.inf, args=(T,))[0] for T in temperatures]


@_among(OTHERS, np.linspace(0, 30, 60), speed=40, period=11.3, eccentricity=0.4, angle=1.1, epoch=2)
def radial_velocity(t, speed, period, eccentricity, angle, epoch):
    mean = 2 * np.pi * (t - epoch) / period
    anomaly = optimize.newton(lambda E: E - eccentricity * np.sin(E) - mean, mean)
    half = np.sqrt((1 + eccentricity) / (1 - eccentricity)) * np.tan(anomaly / 2)
    return speed * (np.cos(2 * np.arctan(half) + angle) + eccentricity * np.cos(angle))


@_among(OTHERS, np.linspace(0, 0.72, 50), light=3.0, log_dark=-9.0, series=0.03)
def solar_cell(volts, light, log_dark, series):
    def balance(current, v):
        junction = v + current * series
        return light - 10**log_dark * np.expm1(junction / 0.031) - junction / 80 - current

    return np.array([brentq(balance, -20, 20, args=(v,)) for v in volts])


@_among(OTHERS, np.linspace(0.1, 6, 30), first=0.4, second=2.0, signal=1.7)
def two_site_binding(totals, first, second, signal):
    def balance(free, total):
        ligand, host = free
        one, two = ligand * host / first, ligand**2 * host / (first * second)
        return [ligand + one + 2 * two - total, host + one + two - 1]

    shifts = []
    for total in totals:
        ligand, host = fsolve(balance, [total / 2, 0.5], args=(total,))
        shifts.append(ligand * host / first * (1 + signal * ligand / second))
    return np.array(shifts)


@_among(OTHERS, np.linspace(1, 49, 40), pk=4.76, acid=0.05)
def titration(added, pk, acid):
    def ph(volume):
        base, total = 0.05 * volume / (50 + volume), acid * 50 / (50 + volume)

        def charge(h):
            return h + base - 1e-14 / h - total / (1 + h * 10**pk)

        return -np.log10(optimize.root_scalar(charge, bracket=(1e-14, 1), xtol=1e-20).root)

    return [ph(volume) for volume in added]


@_among(OTHERS, np.linspace(0, 12, 40), forward=1.2, back=0.4, onward=0.35)
def first_order_network(t, forward, back, onward):
    rates = np.array([[-forward, back, 0], [forward, -back - onward, 0], [0, onward, 0]])
    return np.array([linalg.expm(rates * time) @ [1, 0, 0] for time in t]).T


_SZ, _SX = np.diag([1.0, 0, -1]), np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / math.sqrt(2)


@_among(OTHERS, np.linspace(1, 150, 40), splitting=2.87, moment=0.028, tilt=0.5)
def spin_levels(fields, splitting, moment, tilt):
    gaps = []
    for field in fields:
        zeeman = moment * field * (np.cos(tilt) * _SZ + np.sin(tilt) * _SX)
        levels, _ = linalg.eigh(splitting * _SZ @ _SZ + zeeman)
        gaps.append(levels[1:] - levels[0])
    return np.array(gaps).T


SOLVED = ODES | STIFF | OTHERS


def _tight_odeint(*args, **options):
    return integrate.odeint(
        *args,
        **options | {"rtol": 1e-12, "atol": 1e-18, "mxstep": 10**6, "hmax": np.ptp(args[2]) / 100},
    )


def _tight_solve_ivp(fun, span, y0, method=None, t_eval=None, **options):
    options |= {"rtol": 1e-12, "atol": 1e-14}
    return integrate.solve_ivp(fun, span, y0, "LSODA" if method else "DOP853", t_eval, **options)


class Trial(NamedTuple):
    """Noisy data from one of the models, and a start 3% off."""

    function: Any
    x: np.ndarray
    y: np.ndarray
    sigma: float
    start: dict

    @classmethod
    def of(cls, name, noise=0.01, seed=0):
        function, x, truth, _ = SOLVED[name]
        clean = np.asarray(accurately(function)(x, **truth))
        sigma = noise * np.ptp(clean)
        start = {key: 1.03 * value for key, value in truth.items()}
        return cls(function, x, np.random.default_rng(seed).normal(clean, sigma), sigma, start)

    def fit(self, **options):
        return pf.fit(*self[:4], start=self.start, **options)

    def flat(self, is_accurate=False):
        """The model as `curve_fit` takes it."""
        function = accurately(self.function) if is_accurate else self.function
        is_array = any(map(np.ndim, self.start.values()))
        return lambda x, *p: np.ravel(function(x, np.array(p)) if is_array else function(x, *p))

    def by_curve_fit(self, y=None, start=None, is_accurate=False, **options):
        """The values and their errors."""
        y = np.ravel(self.y if y is None else y)
        start = np.hstack([*self.start.values()]) if start is None else start
        sigma = np.full(len(y), self.sigma)
        found = optimize.curve_fit(self.flat(is_accurate), self.x, y, start, sigma, True, **options)
        return found[0], np.sqrt(found[1].diagonal())

    def by_scipy_accurately(self, start):
        options = {"method": "trf", "jac": "3-point", "diff_step": 1e-4, "x_scale": "jac"}
        return self.by_curve_fit(start=start, is_accurate=True, ftol=1e-11, **options)


def accurately(function):
    """One of these models, with SciPy's solvers asked for all that they can give."""
    tight = {"odeint": _tight_odeint, "solve_ivp": _tight_solve_ivp}
    tight["quad"] = functools.partial(integrate.quad, epsabs=0, epsrel=1e-12)
    names = function.__globals__ | tight | {"integrate": types.SimpleNamespace(**tight)}
    return types.FunctionType(function.__code__, names, function.__name__)
