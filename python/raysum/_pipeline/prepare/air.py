"""The level of each view, from columns that are known to see only air."""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Floats
from ..tasks import as_slice
from .pipeline import Pipeline
from .step import Apply, Detector, Needs, Step
from .survey import spread

#: The level is the median of this many rows, as a holder may cross some. All rows would have to be read twice.
_ROWS = 32


@dataclass
class MeanOfColumns(Step):
    needs = Needs.PIXELS
    columns: range

    def output_detector(self, detector: Detector) -> Detector:
        return detector[0], 1

    def for_rows(self, given: range, wanted: range) -> Apply:
        return lambda values, *_: values[..., as_slice(self.columns)].mean(axis=2, keepdims=True)


def air_levels(means: Pipeline) -> Floats:
    """One for each view, from a pipeline that ends in `MeanOfColumns`. They are the same for any band of rows."""
    views, rows, _ = means.shape
    return np.asarray(np.median(means.read(range(views), spread(range(rows), _ROWS)), axis=(1, 2)))
