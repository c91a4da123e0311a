"""What made a fit, for a saved file."""

from typing import Any

import plugfit as pf
from plugfit.inputs import Options, members_of, options_of


def provenance_of(objective: pf.Objective, options: Options, seed: object) -> dict[str, Any]:
    """The seed, the keywords, and each data set's objective with its options."""
    own = [
        {"name": pf.objectives.label(member.objective), **options_of(member.objective)}
        for member in members_of(objective)
    ]
    return {"seed": seed, "options": dict(options), "objectives": own}
