"""The energy and the distance, where and how instruments store them."""

import numpy as np
import pytest

from raysum import io

h5py = pytest.importorskip("h5py")

APS = "measurement/instrument/"


def opened(path, fields, data="exchange/data"):
    with h5py.File(path, "w") as file:
        file[data] = np.ones((4, 2, 8), "f4")
        for name, (value, unit) in fields.items():
            file[name] = value
            if unit:
                file[name].attrs["units"] = unit
    with io.open_scan(path, quantity="line integrals", pixel_size=1, length_unit="mm") as file:
        return file


@pytest.mark.parametrize(
    ("value", "unit", "energy", "text"),
    [
        ([25.5], "keV", 25.5, "25.5 keV"),
        (25500, "eV", 25.5, "25.5 keV"),
        (25.5, "kiloelectron_volt", 25.5, "25.5 keV"),
        (25.5 * 1.602176634e-16, "J", 25.5, "25.5 keV"),
        ([0, 25500, 25500, 25500], None, 25.5, "25500 without a unit"),
        (25.5, None, 25.5, "25.5 without a unit"),
        (520, None, None, "520, without a unit"),
        (25.5, "eV", None, "not plausible"),
        (25500, "keV", None, "not plausible"),
        (3, "GeV", None, "unknown unit 'GeV'"),
        ([20, 20, 30, 30], "keV", None, "changes from 20 to 30"),
        (0, "keV", None, None),
        (np.nan, "keV", None, None),
        ("unknown", "keV", None, None),
    ],
)
def test_the_unit_of_an_energy(value, unit, energy, text, tmp_path):
    assert opened(tmp_path / "a.h5", {APS + "monochromator/energy": (value, unit)}).energy == pytest.approx(energy)
    lines = [line for line in io.describe(tmp_path / "a.h5").splitlines() if line.startswith("Energy")]
    assert text in lines[0] if text else not lines


@pytest.mark.parametrize(
    ("fields", "energy", "distance"),
    [
        ({"instrument/beam/incident_energy": (19, "keV"), "instrument/detector/distance": (0.05, "m")}, 19, 50),
        ({"beam/incident_energy": (19, None), "instrument/detector/distance": (0.05, None)}, 19, None),
        ({"instrument/monochromator/wavelength": (0.5, "Angstrom")}, 24.79684, None),
        ({"instrument/monochromator/wavelength": (0.5, None)}, None, None),
        ({"instrument/monochromator/wavelength": (3, "A"), "instrument/source/probe": ("neutron", None)}, None, None),
        ({"instrument/source/energy": (3, "GeV"), "instrument/detector/distance": (np.nan, "undefined")}, None, None),
        ({"sample/propagation_distance": (4, "cm"), "instrument/detector/distance": (0.05, "m")}, None, 40),
        ({"instrument/detector/distance": (5000, "m")}, None, None),
    ],
)
def test_nexus(fields, energy, distance, tmp_path):
    other = {"other/instrument/beam/incident_energy": (77, "keV")}
    fields = {f"entry/{name}": value for name, value in fields.items()} | other
    file = opened(tmp_path / "a.nxs", fields, "entry/instrument/detector/data")
    assert (file.energy, file.propagation_distance) == pytest.approx((energy, distance))


@pytest.mark.parametrize(
    "name",
    ["sample_motor_stack/detector_distance", "sample/detector_distance", "camera_motor_stack/setup/camera_distance"],
)
def test_distances_in_data_exchange(name, tmp_path):
    assert opened(tmp_path / "a.h5", {APS + name: ([120.0], "mm")}).propagation_distance == 120
    assert f"120 mm to the detector, from /{APS}{name}" in io.describe(tmp_path / "a.h5")
