"""Three decay curves that share one lifetime, fitted from a config.

The files were simulated with tau = 2.5, amplitudes of 2, 5 and 10, and offsets of 0.3, 0.5 and 0.2.
"""

from pathlib import Path

import plugfit as pf

result = pf.run(Path(__file__).with_suffix(".toml"))
print(result)
result.plot(overlay=True, xlabel="t (ns)").savefig("shared_lifetime.png")
