"""Settles the polynomial against beam hardening."""

import numpy as np

from .._errors import option
from .._geometry.scan import Scan
from ..prepare import _hardening
from .file_run import FileRun
from .options import Options


def settle_hardening(run: FileRun, options: Options, read: _hardening.Read, scan: Scan) -> tuple[float, ...] | None:
    """The coefficients for `prepare.linearize`, or None if the line integrals are to stay as they are.

    Every rank calls this, once the axis is known. The first one fits for all.

    Args:
        read: Gives any views and rows of the line integrals to which the polynomial is to be applied.
        scan: Their rays.
    """
    if (given := options.beam_hardening) != "auto":
        if given is not None:
            run.on_first_rank("checking the polynomial", lambda: _warn_if_falling(run, given, read, scan))
        return given

    def fit() -> tuple[float, ...]:
        try:
            found = _hardening.fit(read, scan, device="cpu", threads=run.projector_options["threads"])
        except _hardening.CannotFit as error:
            raise ValueError(
                f"{error} Leave out {option('beam_hardening')}, or give it the coefficients from a scan of one "
                "material, such as a rod."
            ) from None
        if any(found.coefficients):
            flag = option("beam_hardening", ",".join(f"{each:g}" for each in found.coefficients))
            run.log.note(
                f"The fit gave {flag}. The slices vary by {found.after:.1%} with it, and {found.before:.1%} without."
            )
        else:
            run.log.note("The slices show no beam hardening, so the line integrals stay as they are.")
        return found.coefficients

    coefficients = run.decided["beam_hardening"] = run.on_first_rank("fitting the hardening", fit)
    return coefficients if any(coefficients) else None


def _warn_if_falling(run: FileRun, coefficients: tuple[float, ...], read: _hardening.Read, scan: Scan) -> None:
    """A polynomial that was fitted to a thinner object may turn back within this one's line integrals."""
    roots = np.polynomial.Polynomial([0, 1, *coefficients]).deriv().trim().roots()
    turns = roots.real[(roots.imag == 0) & (roots.real > 0)]
    if len(turns) and (thickest := _hardening.thickest(read, scan)) > turns.min():
        run.log.warn(
            f"The polynomial of {option('beam_hardening')} falls from a line integral of {turns.min():.3g} on, but "
            f"those of this scan reach {thickest:.3g}. Its thickest parts will come out too light."
        )
