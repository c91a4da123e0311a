"""What is made from a result: profiles, contours, plots and reports, one module each.

`drawing` and `profiling` are no views: they hold what several share.
"""
