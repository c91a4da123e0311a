"""The integral behind `Result.evidence`.

prior_space.py  coordinates in which the priors are a standard normal, made of quantiles.py
integrand.py    the likelihood in those coordinates
fidelity.py     checks the cost against the plain function, far from the fit
symmetry.py     finds labels that can be exchanged, so that only one copy of each mode is needed
exploring.py    looks for the posterior's mass, by tempering.py and by descents to modes.py
funnel.py       a move for tempering that the others cannot replace
mixture.py      a mixture of t distributions, which is fitted to that mass
marginals.py    coordinates for a second try, where that mixture fits badly
integral.py     importance sampling from the mixture, with its error
"""
