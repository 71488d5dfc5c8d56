"""The steps from stored images to line integrals, in their order."""

from dataclasses import dataclass

import numpy as np

from ... import prepare
from ..._arrays import Array, Floats, Reals
from ...io import Images, ScanFile
from ...io._alignment import Alignment
from ...prepare._correction import Correction
from ..tasks import as_slice
from .aligning import aligned
from .screening import BeamDrift
from .step import Apply, Detector, Needs, Step


def steps_for(file: ScanFile, beam: BeamDrift, binning: Detector, *, remove_rings: bool, is_survey: bool) -> list[Step]:
    """The list that a `Pipeline` runs. Any order is possible.

    A survey takes only some views, so it gets no step that needs sinograms. It also takes rows that the volume never
    uses, so a value that is not finite must not stop it.
    """
    steps: list[Step] = []
    if file.quantity == "counts":
        steps.append(CorrectFlats(file.flats, file.darks, beam.flat_times, beam.view_times))
        if beam.air is not None:
            steps.append(SubtractAir(beam.air))
    elif file.projections.dtype.kind == "f":
        steps.append(InterpolateNonFinite() if is_survey else RefuseNonFinite())
    if file.alignment is not None:
        steps.append(Align(file.alignment))
    if binning != (1, 1):
        steps.append(Bin(binning))
    if remove_rings:
        steps.append(RemoveRings())
    return [step for step in steps if not (is_survey and step.needs is Needs.SINOGRAMS)]


@dataclass
class CorrectFlats(Step):
    """-log((counts - dark) / (flat - dark)). The times are those of `BeamDrift`."""

    needs = Needs.PIXELS
    flats: Images | None
    darks: Images | None
    flat_times: Reals | None
    view_times: Reals | None

    def for_rows(self, given: range, wanted: range) -> Apply:
        flats, darks = (None if each is None else each.read(rows=as_slice(given)) for each in (self.flats, self.darks))
        correction = Correction(flats, darks, self.flat_times)

        def apply(counts: Array, views: range, spare: Floats | None) -> Floats:
            return correction(counts, None if self.view_times is None else self.view_times[as_slice(views)], out=spare)

        return apply


@dataclass
class SubtractAir(Step):
    """Follows a beam that drifts: takes from each view the line integral that air has in it."""

    needs = Needs.PIXELS
    air: Floats

    def for_rows(self, given: range, wanted: range) -> Apply:
        return lambda values, views, _: np.subtract(values, self.air[as_slice(views), None, None], out=values)


class RefuseNonFinite(Step):
    """Stops the run at a stored line integral that is NaN or infinite."""

    needs = Needs.PIXELS

    def for_rows(self, given: range, wanted: range) -> Apply:
        def apply(values: Array, views: range, _: Floats | None) -> Array:
            if not (finite := np.isfinite(values)).all():
                view, row, col = np.argwhere(~finite)[0]
                raise ValueError(
                    f"Image {views[view]} holds {values[view, row, col]} in row {given[row]}, column {col}, "
                    "but line integrals must be finite. Replace that value."
                )
            return values

        return apply


class InterpolateNonFinite(Step):
    """Interpolates each value that is not finite along its row. A row without any finite value becomes 0."""

    needs = Needs.PIXELS

    def for_rows(self, given: range, wanted: range) -> Apply:
        def apply(values: Array, views: range, _: Floats | None) -> Array:
            if (finite := np.isfinite(values)).all():
                return values
            values[~finite], cols = 0, np.arange(values.shape[2])
            for line in map(tuple, np.argwhere(finite.any(axis=2) & ~finite.all(axis=2))):
                values[line] = np.interp(cols, cols[finite[line]], values[line][finite[line]])
            return values

        return apply


@dataclass
class Align(Step):
    """Resamples each image by its own transform, with cubic interpolation."""

    needs = Needs.IMAGES
    alignment: Alignment

    def output_detector(self, detector: Detector) -> Detector:
        return self.alignment.detector

    def for_rows(self, given: range, wanted: range) -> Apply:
        return lambda values, views, _: aligned(values, self.alignment, views, wanted)


@dataclass
class Bin(Step):
    """The means of `factors` (rows, cols) pixels."""

    needs = Needs.PIXELS
    factors: tuple[int, int]

    def output_detector(self, detector: Detector) -> Detector:
        return detector[0] // self.factors[0], detector[1] // self.factors[1]

    def input_rows(self, rows: range, height: int) -> range:
        return range(rows[0] * self.factors[0], (rows[-1] + 1) * self.factors[0])

    def for_rows(self, given: range, wanted: range) -> Apply:
        return lambda values, *_: prepare.binned(values, self.factors)[:, :: wanted.step]


class RemoveRings(Step):
    """Takes the stripes out of each sinogram."""

    needs = Needs.SINOGRAMS

    def for_rows(self, given: range, wanted: range) -> Apply:
        return lambda values, *_: prepare.remove_rings(values)
