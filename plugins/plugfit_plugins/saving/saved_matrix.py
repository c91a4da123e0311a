"""The loaded result of a global fit, which gives all its rows at once as the fit itself did."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..inputs.row_layout import RowLayout
from .saved_dataset import SavedDataset
from .saved_result import SavedResult


class SavedMatrixResult(SavedResult):
    """Its arrays are NumPy's, also if it was fitted to a cube."""

    row_layout: RowLayout

    def __init__(self, content: dict[str, Any], provenance: Mapping[str, Any], model: Any) -> None:
        super().__init__(content, provenance, model)
        rows = content["rows"]
        shape, coords = tuple(rows["shape"]), dict(rows["coords"])
        vars(self)["row_layout"] = RowLayout(shape, rows["fitted"], rows["given_axes"], coords)

    def _dataset(self, label: Any) -> SavedDataset:
        place = 0 if label is None else self.row_layout.place_of(label)
        return self._datasets[self.row_layout.label(self.row_layout.sets[place])]

    def predict(self, x: Any = None, dataset: Any = None) -> Any:
        """The curves of every row, or of the row `dataset`."""
        if dataset is not None:
            return super().predict(x, dataset)
        return self.row_layout.curves([self.predict(x, label) for label in self._datasets], x)

    def band(
        self,
        x: Any = None,
        level: float = pf.ONE_SIGMA,
        kind: str = "confidence",
        sigma: Any = None,
        dataset: Any = None,
    ) -> pf.Estimate:
        """The curves' uncertainty, laid out as by `predict`."""
        if dataset is not None:
            return super().band(x, level, kind, sigma, dataset)
        bands = [self.band(x, level, kind, sigma, label) for label in self._datasets]
        return self.row_layout.band(bands, x)

    @property
    def residuals(self) -> Floats:
        """ys less the curves, with NaN where a point or a row was left out."""
        return np.asarray(self.row_layout.like_ys([*super().residuals.values()]))
