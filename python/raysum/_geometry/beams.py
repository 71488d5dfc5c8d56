"""Scans that turn around z."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from .. import _arguments, _core
from .scan import Scan, scan_from_native


def refuse_degrees(angles: ArrayLike) -> None:
    """Raises if the angles are plainly in degrees, as `parallel_beam` and `cone_beam` do."""
    _core.refuse_degrees(_arguments.numbers("angles", angles))


def parallel_beam(
    angles: ArrayLike,
    detector: int | Sequence[int],
    pixel_size: ArrayLike = 1.0,
    *,
    axis_column: ArrayLike | None = None,
    axis_row: ArrayLike | None = None,
    tilt: float = 0.0,
    check_angles: bool = True,
) -> Scan:
    """A parallel beam that turns around z.

    At angle a and tilt t, ``u = du (cos a, sin a, 0)``, ``v = dv (-sin a sin t, cos a sin t, cos t)`` and
    ``ray = (sin a cos t, -cos a cos t, sin t)``.

    Args:
        angles: One per view, in radians and in any order.
        detector: (rows, cols), or cols in 2D.
        pixel_size: (dv, du), or one number for both.
        axis_column: The zero-based column on which the rotation axis lands: one number, or one per view.
            (cols-1)/2 by default.
        axis_row: Likewise the row on which the orbit's centre lands. 3D only.
        tilt: The laminographic tilt in radians. 3D only.
        check_angles: Refuses angles or a tilt that are plainly in degrees.
    """
    return scan_from_native(
        _core.parallel_beam(
            _arguments.numbers("angles", angles),
            _arguments.sizes("detector", detector),
            _arguments.numbers("pixel_size", pixel_size),
            _arguments.optional_numbers("axis_column", axis_column),
            _arguments.optional_numbers("axis_row", axis_row),
            _arguments.number("tilt", tilt),
            _arguments.flag("check_angles", check_angles),
        )
    )


def cone_beam(
    angles: ArrayLike,
    detector: int | Sequence[int],
    pixel_size: ArrayLike = 1.0,
    *,
    source_distance: ArrayLike,
    detector_distance: ArrayLike,
    axis_column: ArrayLike | None = None,
    axis_row: ArrayLike | None = None,
    rise_per_turn: float = 0.0,
    curved: bool = False,
    check_angles: bool = True,
) -> Scan:
    """A cone beam that turns around z, or a fan beam in 2D.

    At angle a, ``source = source_distance (sin a, -cos a, 0)``, ``center = detector_distance (-sin a, cos a, 0)``,
    ``u = du (cos a, sin a, 0)`` and ``v = dv (0, 0, 1)``.

    Args:
        angles: One per view, in radians and in any order.
        detector: (rows, cols), or cols in 2D.
        pixel_size: (dv, du) at the detector, or one number for both.
        source_distance: From the axis. Like the next three, one number or one per view.
        detector_distance: From the axis. It may be 0: rays do not stop at the detector.
        axis_column: The zero-based column on which the rotation axis lands. (cols-1)/2 by default.
        axis_row: Likewise the row on which the orbit's centre lands. 3D only.
        rise_per_turn: Lifts source and detector by ``rise_per_turn a / 2 pi``, for a helix. 3D only.
        curved: Bends the rows on a cylinder around the source; du is then arc length.
        check_angles: Refuses angles that are plainly in degrees.
    """
    return scan_from_native(
        _core.cone_beam(
            _arguments.numbers("angles", angles),
            _arguments.sizes("detector", detector),
            _arguments.numbers("pixel_size", pixel_size),
            _arguments.numbers("source_distance", source_distance),
            _arguments.numbers("detector_distance", detector_distance),
            _arguments.optional_numbers("axis_column", axis_column),
            _arguments.optional_numbers("axis_row", axis_row),
            _arguments.number("rise_per_turn", rise_per_turn),
            _arguments.flag("curved", curved),
            _arguments.flag("check_angles", check_angles),
        )
    )
