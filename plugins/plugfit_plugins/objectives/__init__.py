"""The built-in objectives, one module or folder each.

`generative`, `counting`, `errors_in_x` and `robust` are no objectives: they hold the base classes
and the statistics that several share. `plugfit.Objective` explains each optional member.
"""
