"""The Fourier transforms and shifts, as NumPy's are."""

from ..numpy_calls.fft import declare_for

declare_for("scipy.fft")
