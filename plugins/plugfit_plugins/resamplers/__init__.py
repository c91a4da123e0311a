"""The built-in resamplers, one module or folder each.

`refitting` and `sampling` are no resamplers: they hold what several share.
"""
