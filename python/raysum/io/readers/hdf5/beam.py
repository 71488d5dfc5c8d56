"""What NeXus and Data Exchange files say of the photons' energy and of their way to the detector.

The energy under ``source`` is never read, since it is that of the electrons in the ring.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np

from ... import _units
from ..description import Beam, Reading
from .tree import Tree, attribute, text

#: Each list is in the order in which its paths are tried.
_BEAMS = ["instrument/beam/incident_", "beam/incident_", "sample/beam/incident_", "instrument/monochromator/"]
#: The ESRF's distance, which is already divided by the magnification.
_EFFECTIVE_DISTANCE = "sample/propagation_distance"
_DISTANCES = [
    "distance",
    "instrument/detector/distance",
    "instrument/sample_motor_stack/detector_distance",
    "instrument/sample/detector_distance",
    "instrument/camera_motor_stack/setup/camera_distance",
]
_KEV_PER_UNIT = {"ev": 1e-3, "kev": 1.0, "j": 6.241509074e15, "joule": 6.241509074e15}
#: What an X-ray instrument can have, in keV and in metres.
_ENERGIES, _LENGTHS = (0.1, 1000), (1e-5, 1000)
#: A value that is stored for each frame is constant if most frames agree within this factor.
_MOST_SPREAD = 1.05


def _energy(value: float, unit: str) -> float | None:
    """In keV. Without a unit, a number counts only where hard X-rays leave no choice between keV and eV."""
    if not unit:
        return value if 1 <= value <= 200 else value / 1000 if 2000 <= value < 1e5 else None
    spelling = re.sub("[ _-]|s$", "", unit.lower()).replace("electronvolt", "ev").replace("kilo", "k")
    return value * _KEV_PER_UNIT[spelling] if spelling in _KEV_PER_UNIT else None


def _metres(value: float, unit: str) -> float | None:
    return _units.converted(value, unit, "m") if _units.short_name(unit) else None


def _energy_of_wavelength(value: float, unit: str) -> float | None:
    metres = _metres(value, unit)
    return metres and _units.KEV_METRES / metres


class _Fields:
    """The datasets that belong to the images `data`. Data Exchange keeps them under ``measurement``."""

    def __init__(self, tree: Tree, data: str) -> None:
        self._tree, self._data = tree, data

    def names(self, *paths: str) -> list[str]:
        return self._tree.in_entry(self._data, *(each for path in paths for each in (path, f"measurement/{path}")))

    def readings(
        self, paths: list[str], convert: Callable[[float, str], float | None], plausible: tuple[float, float]
    ) -> Iterator[Reading]:
        """Files hold NaN, zero, -1 or text where a value is unknown, and those give no reading."""
        for name in filter(self._tree.is_numeric, self.names(*paths)):
            try:
                values = self._tree.vector(name)
            except (ValueError, OSError):
                yield Reading(None, f"{name} cannot be read")
                continue
            values, unit = values[(values > 0) & (values < 1e30)], attribute(self._tree[name], "unit")
            if not values.size:
                continue
            low, middle, high = np.percentile(values, [10, 50, 90]).tolist()
            value = convert(middle, unit)
            if high > _MOST_SPREAD * low:
                yield Reading(None, f"{name} changes from {low:g} to {high:g}")
            elif value is None:
                yield Reading(
                    None, f"{name} is {middle:g}, " + (f"in the unknown unit {unit!r}" if unit else "without a unit")
                )
            elif not plausible[0] <= value <= plausible[1]:
                yield Reading(None, f"{name} is {middle:g} {unit}, which is not plausible")
            else:
                yield Reading(value, name if unit else f"{name}, which is {middle:g} without a unit")


def _best(*readings: Reading) -> Reading | None:
    """The first that has a value, or else the first."""
    return min(readings, key=lambda reading: reading.value is None, default=None)


def read_beam(tree: Tree, data: str, source_distance: float | None) -> Beam:
    fields = _Fields(tree, data)
    probes = (tree.datasets.get(name) for name in fields.names("instrument/source/probe"))
    if any(
        node is not None and node.size == 1 and text(node[()]).lower() in ("neutron", "electron") for node in probes
    ):
        energy = None
    else:
        energy = _best(
            *fields.readings([f"{path}energy" for path in _BEAMS], _energy, _ENERGIES),
            *fields.readings([f"{path}wavelength" for path in _BEAMS], _energy_of_wavelength, _ENERGIES),
        )
    effective = list(fields.readings([_EFFECTIVE_DISTANCE], _metres, _LENGTHS))
    distance = _best(*effective, *fields.readings(_DISTANCES, _metres, _LENGTHS))
    return Beam(energy, distance, None if distance in effective else source_distance)
