"""Markov chains, for the resamplers that sample a posterior and for the optimizer `mcmc`.

posterior           the density, the budget, and a first estimate of the widths
chain               the base class of a chain, and its warm-up
moves               independence, random-walk and Hamiltonian steps
proposal            the mixture that independence steps draw from
space               the coordinates that moves are made in
reparametrisation   coordinates for curved valleys and funnels
adaptive            chains that learn their moves during the warm-up
tempering           parallel tempering
ridges/             the probe for plateaus and necks, and chains that jump along them
plateaus/           the same for a plateau in many parameters at once
"""
