"""Paganin's phase retrieval."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from .. import _arguments, _core
from .._arrays import borrowing


@dataclass(frozen=True)
class PaganinFilter:
    """1 / (1 + (ly ky)^2 + (lx kx)^2) on transmissions, with k in radians per pixel.

    Attributes:
        lengths: (ly, lx), in rows and in columns.
    """

    lengths: tuple[float, float]

    @classmethod
    def of(
        cls,
        delta_beta: float,
        energy: float,
        propagation_distance: float,
        pixel_size: ArrayLike,
        length_unit: str,
        magnification: float = 1.0,
    ) -> "PaganinFilter":
        """The arguments are those of `retrieve_phase`."""
        from ..io import _units  # raysum.io is slow to import, and the command starts the device first.
        from ..io._opening.scan_file import positive_sizes

        if not isinstance(length_unit, str) or (metres := _units.factor(length_unit, "m")) is None:
            raise _arguments.refusal("length_unit", length_unit, f"one of {_units.KNOWN}")
        distance = positive_sizes("propagation_distance", propagation_distance, 1)[0]
        height, width = positive_sizes("pixel_size", pixel_size, 2)
        return cls(
            _core.phase_filter_lengths(
                _arguments.number("delta_beta", delta_beta),
                _arguments.number("energy", energy),
                distance * metres,
                height * metres,
                width * metres,
                _arguments.number("magnification", magnification),
            )
        )

    @property
    def halo_rows(self) -> int:
        """With this many more rows on each side, a band gets the values that it has in the whole image."""
        return _core.phase_filter_reach(self.lengths[0])

    def __call__(self, values: Any, out: Any = None, **running: Any) -> Any:
        """Filters line integrals. `running` may hold ``device``, ``threads`` and ``memory_limit``."""
        return borrowing.step(
            lambda images, result, options: _core.retrieve_phase(images, result, options, *self.lengths),
            "projections",
            values,
            out=out,
            **running,
        )


def retrieve_phase(
    projections: Any,
    *,
    delta_beta: float,
    energy: float,
    propagation_distance: float,
    pixel_size: ArrayLike,
    length_unit: str,
    magnification: float = 1.0,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
    memory_limit: float | None = None,
) -> Any:
    """Paganin's method: the line integrals that an object of one material would give without the fringes.

    Their reconstruction is attenuation per unit length. The options that are not listed here are those of
    `line_integrals`.

    Args:
        projections: Line integrals, of shape (views, rows, cols) or (views, cols).
        delta_beta: delta / beta of the material, whose refractive index is 1 - delta + i beta.
        energy: In keV.
        propagation_distance: From the sample to the detector.
        pixel_size: (dv, du) at the detector, or one number for both.
        length_unit: That of both lengths, such as "mm" or "um".
        magnification: Of a cone beam: the distance from the source to the detector over that to the sample.
    """
    paganin = PaganinFilter.of(delta_beta, energy, propagation_distance, pixel_size, length_unit, magnification)
    return paganin(projections, out, device=device, threads=threads, memory_limit=memory_limit)


def phase_halo_rows(
    *,
    delta_beta: float,
    energy: float,
    propagation_distance: float,
    pixel_size: ArrayLike,
    length_unit: str,
    magnification: float = 1.0,
) -> int:
    """How many more rows a band needs on each side, for `retrieve_phase` to give it the values of the whole image."""
    return PaganinFilter.of(delta_beta, energy, propagation_distance, pixel_size, length_unit, magnification).halo_rows
