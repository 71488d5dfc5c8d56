"""Settles the parameters of phase retrieval from the options, the file and the scan's geometry."""

from dataclasses import dataclass

import numpy as np

from .._errors import ArgumentError, option
from .._geometry import pixels
from .._geometry.grid import Grid
from .._geometry.scan import Scan
from ..io import ScanFile, _units
from ..io.readers.description import Reading
from ..prepare._phase import PaganinFilter
from .file_run import FileRun
from .options import Options

#: In pixels: how wide the fringes of a scan for Paganin's method usually are. A distance that is 1000 times as long
#: makes them 32 times as wide, so a length fits this range in only one of um, mm and m.
_USUAL_FRINGES = 0.15, 4.5
#: In metres. A bare number that means a distance beyond these was probably meant in another unit.
_USUAL_DISTANCES = 1e-3, 100
#: In pixels. A shorter filter changes no frequency by over 10%.
_SHORTEST_FILTER = 0.1


@dataclass(frozen=True)
class _Setup:
    """The lengths of an experiment, in metres.

    Attributes:
        distance: From the sample to the detector.
        origin: Of `distance`, for people.
        pixel: (dv, du) at the sample, before binning.
    """

    distance: float
    origin: str
    magnification: float
    pixel: tuple[float, float]


def settle_phase(run: FileRun, options: Options, file: ScanFile) -> PaganinFilter | None:
    """The filter for the line integrals before binning, or None if the options ask for none.

    It reads no image, and gives every rank the same result.

    Raises:
        ValueError: If the energy, the distance, the pixel size or a unit is unknown or in doubt.
    """
    if options.delta_beta is None:
        return None
    setup = _setup(run, options, file)
    if options.energy is None:
        energy, origin = _from_file(run, file.beam.energy, "the photons' energy", f"{option('energy')} in keV")
        run.decided["energy"] = energy
    else:
        energy, origin = options.energy, "as given"
    distance = setup.distance / setup.magnification
    _check_units(options, file, setup, np.sqrt(_units.KEV_METRES / energy * distance) / setup.pixel[1])
    paganin = PaganinFilter.of(options.delta_beta, energy, distance, setup.pixel, "m")
    if options.propagation_distance is None:
        run.decided["propagation_distance"] = f"{_units.converted(setup.distance, 'm', 'mm')!r} mm"
    run.log.say("Energy", f"{energy:g} keV, {origin}")
    magnified = f"; magnification {setup.magnification:.4g}" if setup.magnification != 1 else ""
    run.log.say("Beam", f"{setup.distance * 1e3:g} mm from sample to detector, {setup.origin}{magnified}")
    run.log.say(
        "Phase",
        f"delta / beta {options.delta_beta:g}; the filter smooths over {paganin.lengths[1]:.3g} pixels of "
        f"{setup.pixel[1] * 1e6:.4g} um",
    )
    if max(paganin.lengths) < _SHORTEST_FILTER:
        run.log.warn(
            f"Phase retrieval changes next to nothing, since its filter smooths over {max(paganin.lengths):.2g} "
            f"pixels. Check the unit of the pixel size, and that {option('delta_beta')} is the ratio, such as 500."
        )
    return paganin


def _from_file(run: FileRun, reading: Reading | None, what: str, remedy: str) -> tuple[float, str]:
    """The value and its origin."""
    if reading is None or reading.value is None:
        cause = f"{run.path} does not state it" if reading is None else f"in {run.path}, {reading.origin}"
        raise ValueError(f"Phase retrieval needs {what}, but {cause}. Give {remedy}.")
    return reading.value, f"from {reading.origin}"


def _metres_per_unit(run: FileRun, file: ScanFile) -> float:
    if file.pixel_size is None:
        raise ValueError(
            f"Phase retrieval needs the pixel size, but {run.path} does not state it. Give {option('pixel_size')} and "
            f"{option('length_unit')}."
        )
    if (factor := _units.factor(file.length_unit, "m")) is None:
        cause = f"{file.length_unit!r} is no known unit" if file.length_unit else "nothing states it"
        raise ValueError(
            f"Phase retrieval needs the unit of the pixel size {file.pixel_size[1]:g}, but {cause}. Give "
            f"{option('pixel_size')} with {option('length_unit')}, which is one of {_units.KNOWN}."
        )
    return factor


def _cone_distances(scan: Scan) -> tuple[float, float]:
    """From the source to the axis, and from there to the detector, along the detector's normal."""
    assert scan.source is not None
    assert scan.v is not None
    normal = pixels.unit(np.cross(scan.u, scan.v))
    points = np.array(Grid.covering(scan).center), scan.center
    to_axis, to_detector = (float(np.median(abs(np.sum(normal * (each - scan.source), axis=1)))) for each in points)
    return to_axis, to_detector - to_axis


def _setup(run: FileRun, options: Options, file: ScanFile) -> _Setup:
    unit, scan = _metres_per_unit(run, file), file.aligned_scan()
    assert file.pixel_size is not None
    source, behind = _cone_distances(scan) if scan.beam == "cone" else (0, 0)
    if isinstance(given := options.propagation_distance, str):
        number, name = given.split()
        distance, origin = _units.converted(float(number), name, "m"), "as given"
    elif given is not None:
        distance, origin = given * unit, f"as given in {file.length_unit}"
    elif behind > 1e-6 * source:
        distance, origin = float(f"{behind * unit:.9g}"), "as the geometry has it"
    else:
        remedy = option("propagation_distance", "50mm") + ", with the true length"
        distance, origin = _from_file(run, file.beam.distance, "the distance from sample to detector", remedy)
    if source:  # The geometry's detector may be a virtual one, at the axis.
        magnification, pixel_magnification = 1 + distance / (source * unit), 1 + behind / source
    else:  # A source may be too far away to make the rays a cone, and yet magnify.
        magnification = 1 + distance / (file.beam.source_distance or np.inf)
        pixel_magnification = magnification if file.is_pixel_magnified else 1
    dv, du = (size * unit / pixel_magnification for size in file.pixel_size)
    return _Setup(distance, origin, magnification, (dv, du))


def _check_units(options: Options, file: ScanFile, setup: _Setup, fringes: float) -> None:
    """Refuses a bare number that may have been meant in another unit than the scan's."""
    is_named = options.reading.get("length_unit") is not None
    is_usual = is_named or _USUAL_FRINGES[0] <= fringes <= _USUAL_FRINGES[1]
    if not is_usual and options.reading.get("pixel_size") is not None:
        raise ArgumentError(
            "pixel_size",
            f"was taken to be in {file.length_unit}, the file's unit, which makes the fringes {fringes:.2g} pixels "
            f"wide. Phase retrieval depends on that, so name the unit with {option('length_unit')}.",
        )
    given = options.propagation_distance
    if isinstance(given, float) and not (is_usual and _USUAL_DISTANCES[0] <= setup.distance <= _USUAL_DISTANCES[1]):
        raise ArgumentError(
            "propagation_distance",
            f"is {given:g} without a unit. In {file.length_unit}, like the pixel size, it would be unusual. Write "
            f"the unit after it, as in {option('propagation_distance', f'{given:g}mm')}.",
        )
