"""The built-in models, one module each. Their base classes are in `kit.shapes`.

`combining` and `searches` are no models: they hold what several share.
"""
