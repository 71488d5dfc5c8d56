"""Fits the polynomial that undoes beam hardening.

A reconstruction is linear, so that of p + C2 p^2 + ... is the same sum of the reconstructions of p, p^2, .... Least
squares then gives the coefficients for which the material is flat and the air is empty.
"""

from typing import Any

import numpy as np

from ... import _arguments
from ..._arrays import Floats
from ..._errors import ArgumentError
from ..._geometry.scan import Scan, in_3d
from .._checks import projection_array
from .flatness import Fit, fit_slices
from .slices import CannotFit, Read, choose_rows, reconstruct_powers, thickest

__all__ = ["CannotFit", "Fit", "Read", "fit", "fit_hardening", "thickest"]


def fit(read: Read, scan: Scan, **running: Any) -> Fit:
    """`scan` is 3D. `running` holds options of a `Projector`."""
    rows, span = choose_rows(read, scan)
    return fit_slices([reconstruct_powers(read, scan, row, **running) for row in rows], span)


def fit_hardening(
    projections: Any, scan: Scan, *, device: Any = "auto", threads: int | None = None
) -> tuple[float, ...]:
    """The coefficients (C2, C3, ...) for `linearize` with which an object of one material comes out flat.

    It reconstructs up to three slices. The polynomial rises over the whole range of the data.

    Args:
        projections: Line integrals on the host, of shape ``scan.shape``.
        scan: A parallel, fan or cone beam that turns about z, with its true axis.
        device: Where the slices are reconstructed, as for a `Projector`, like ``threads``.

    Returns:
        ``(0.0,)`` if the object is flat already.

    Raises:
        ValueError: Also if the object is not of one material, passes the detector's sides, or is too fine or too noisy.
    """
    _arguments.instance("scan", scan, Scan)
    values = projection_array(projections)
    if values.shape != scan.shape:
        raise ArgumentError("projections", f"has shape {values.shape}, but this scan needs {scan.shape}.")
    stack = values.reshape(len(values), -1, values.shape[-1])

    def read(views: range, rows: range) -> Floats:
        part = stack[views.start : views.stop : views.step, rows.start : rows.stop : rows.step].astype(np.float32)
        if not np.isfinite(part).all():
            raise ArgumentError("projections", "holds NaN or infinity, but must be finite.")
        return part

    return fit(read, in_3d(scan), device=device, threads=threads).coefficients
