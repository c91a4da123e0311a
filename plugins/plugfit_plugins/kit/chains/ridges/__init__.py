"""Find the probability that lies where chains seldom go: on plateaus, and in the necks of funnels.

Move one parameter, the *leader*, towards a bound, and let the *followers* take their best values.
That path is a *ridge*. Laplace's approximation gives the volume round it, and so the leader's
marginal density. It is only used to propose moves: both the verdict and the draws come from the
posterior itself.

slices      the followers' mode and covariance, with the other parameters held
funnels     the parameters that set the widths of others, and so cannot follow
tracing     step along a ridge until no probability is left
ridge       interpolate between those steps, and carry points along the ridge
screening   which parameters are worth that work
symptoms    or for a large posterior, whether its draws call for any of it
survey      all of the above for one posterior, done once
chain       chains that jump along the ridges
"""
