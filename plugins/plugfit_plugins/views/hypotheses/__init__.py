"""What significances and upper limits share. Both test values of one parameter, the signal, by the
profile likelihood ratio (Cowan, Cranmer, Gross and Vitells, Eur. Phys. J. C 71, 1554, 2011).

    signal.py             the tested parameter, and the real data's profile along it: read it first
    methods.py            the choice between the next three, by the criterion in event_counts.py
    single_count.py       exact sums, for one Poisson count
    asymptotic.py         the large-sample formulas
    simulation.py         tail probabilities from simulated data sets
    simulated_limits.py   CLs from those
    experiments.py        many data sets fitted together, whose priors fluctuate by auxiliary.py
    undefined.py          the parameters that mean nothing without a signal, such as its position
    search.py             the look-elsewhere effect that they cause, by simulation
    upcrossings.py        the same by a formula
    roots.py              where a rising curve reaches given heights
"""
