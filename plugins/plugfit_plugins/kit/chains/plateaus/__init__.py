"""Find a plateau on which many parameters come loose at once.

Its volume is the product of all their ranges, so it can outweigh the mode however low it lies, and
no one parameter's ridge shows that. Points that are drawn over those ranges measure it directly.

ranges      a density over each parameter's bounds, or like its prior
plateau     densities that imitate the plateau and the mode, and the masses of both
search      which parameters are loose, and whether that matters
chain       chains that jump between the mode and the plateau
"""
