"""Settles the polynomial against beam hardening."""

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
    if options.beam_hardening != "auto":
        return options.beam_hardening

    def fit() -> tuple[float, ...]:
        try:
            found = _hardening.fit(read, scan, device="cpu", threads=run.projector_options["threads"])
        except _hardening.CannotFit as error:
            raise ValueError(
                f"{error} Leave out {option('beam_hardening')}, or give it the coefficients from a scan of one "
                "material, such as a rod."
            ) from None
        if any(found.coefficients):
            given = option("beam_hardening", ",".join(f"{each:g}" for each in found.coefficients))
            run.log.note(
                f"The fit gave {given}. The slices vary by {found.after:.1%} with it, and {found.before:.1%} without."
            )
        else:
            run.log.note("The slices show no beam hardening, so the line integrals stay as they are.")
        return found.coefficients

    coefficients = run.decided["beam_hardening"] = run.on_first_rank("fitting the hardening", fit)
    return coefficients if any(coefficients) else None
