"""What a preparing step is. `steps.py` lists the steps, and `pipeline.py` runs them."""

import abc
import enum
from collections.abc import Callable
from typing import Any, ClassVar

#: The size of an image, as (rows, cols).
Detector = tuple[int, int]

#: ``apply(values, views, spare)`` does a step's work on one block, and returns the result. Threads call it at once.
#:
#: `values` is (views, rows, cols), with all columns, and may be changed. Within a pass it is just what the step before
#: returned, so stored integers stay integers until a step converts them.
#: `views` are the indices of the block's views in the scan.
#: `spare` is None, or a float32 array of the result's shape that the step may fill and return, to save a copy.
#: Both are NumPy arrays, unless the step `is_in_core`.
Apply = Callable[[Any, range, Any], Any]


class Needs(enum.Enum):
    """What a step must see at once."""

    #: Any views, and the rows that `Step.input_rows` names.
    PIXELS = enum.auto()
    #: Any views, and all their rows.
    IMAGES = enum.auto()
    #: All views, and the rows that `Step.input_rows` names.
    SINOGRAMS = enum.auto()


class Step(abc.ABC):
    """One operation on the way from stored images to line integrals. Its result must not depend on the blocks."""

    needs: Needs
    #: Whether `values` and `spare` may each be a `DeviceArray`. If either is, so is the result.
    is_in_core: ClassVar[bool] = False

    def output_detector(self, detector: Detector) -> Detector:
        """The size of the images that the step makes of images of this size."""
        return detector

    def input_rows(self, rows: range, height: int) -> range:
        """The rows, of an input with `height` of them, from which the step makes `rows` of its output."""
        return rows

    @abc.abstractmethod
    def for_rows(self, given: range, wanted: range) -> Apply:
        """The function that makes the rows `wanted` of the output from the rows `given` of the input.

        Work that all views of a band share belongs here. For a survey, both ranges may hold only every n-th row.
        """
