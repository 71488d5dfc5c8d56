"""What a case of same_results.py is, and the seeded arrays, phantoms and scan files that the cases start from."""

import importlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

rs, h5py, mrcfile, tifffile = map(importlib.import_module, ("raysum", "h5py", "mrcfile", "tifffile"))

Array = NDArray[Any]
#: Results by name: arrays, numbers, text, or further mappings of those.
Values = Mapping[str, Any]
#: A case runs in an empty working folder.
Case = Callable[[], Values]
Cases = Iterator[tuple[str, Case]]
#: A group names its cases for a device.
Group = Callable[[str], Cases]

DENSITY = 0.02
DARK = 100


def environment(**variables: str) -> Any:
    """A context in which these environment variables are set."""
    return mock.patch.dict(os.environ, variables)


def noise(shape: Sequence[int], seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def uniform(shape: Sequence[int], seed: int = 0) -> Array:
    return np.random.default_rng(seed).random(shape, np.float32)


def arc(degrees: float, views: int) -> Array:
    return np.radians(np.arange(views) * degrees / views)


def cone(angles: Array, detector: Any, **options: Any) -> Any:
    """A cone or fan beam whose pixels have size 1 on the axis."""
    return rs.cone_beam(angles, detector, 1.5, source_distance=160, detector_distance=80, **options)


def body(width: float, height: float) -> list[Any]:
    """Ellipsoids that fill 0.6 of the width. They are unlike their mirror images, and no two slices are alike."""
    parts = [
        ((0.3, 0.25, 0.7), (0, 0, 0), 1),
        ((0.1, 0.08, 0.3), (0.1, 0.05, 0.1), 1),
        ((0.04, 0.06, 0.6), (-0.15, -0.08, -0.1), -0.7),
    ]
    scale = np.array([width, width, height])
    return [
        rs.phantoms.Ellipsoid(scale * semi_axes, scale * center, density=DENSITY * density)
        for semi_axes, center, density in parts
    ]


def images_of(scan: Any, *, width: float = 1.0, height: float = 1.0) -> Array:
    """The line integrals of `body`, whose size is given as a share of the detector's."""
    _, rows, cols = scan.shape
    images: Array = rs.phantoms.project(body(width * cols, height * rows), scan)
    return images


def beam(shape: Sequence[int]) -> Array:
    """The counts of the open beam above the dark, on a detector whose pixels all differ."""
    levels: Array = 20000 + 4000 * uniform(shape, seed=1)
    return levels


def counts(transmissions: Array, seed: int = 2) -> Array:
    """Frames with photon noise and the dark level."""
    expected = beam(transmissions.shape[1:]) * transmissions
    frames: Array = np.rint(DARK + expected + np.sqrt(expected + 4) * noise(expected.shape, seed))
    return frames.astype(np.uint16)


def exposures(images: Array) -> tuple[Array, Array, Array]:
    """The frames, flats and darks that measure these line integrals."""
    ones = np.ones((5, *images.shape[1:]))
    return counts(np.exp(-images)), counts(ones, seed=3), counts(0 * ones, seed=4)


def write_data_exchange(frames: Array, flats: Array, darks: Array, angles: Array, **storage: Any) -> str:
    with h5py.File("scan.h5", "w") as file:
        file.create_dataset("exchange/data", data=frames, **storage)
        file["exchange/data_white"], file["exchange/data_dark"] = flats, darks
        file["exchange/theta"] = np.degrees(angles)
    return "scan.h5"


def write_nxtomo(frames: Array, keys: Sequence[int], angles: Array, fields: Values) -> str:
    """`keys` is 0 for a view, 1 for a flat and 2 for a dark. Further `fields` are lengths in micrometres."""
    with h5py.File("scan.nx", "w") as file:
        entry = file.create_group("entry")
        entry["definition"] = "NXtomo"
        entry["instrument/detector/data"], entry["instrument/detector/image_key"] = frames, keys
        entry.create_dataset("sample/rotation_angle", data=np.degrees(angles)).attrs["units"] = "degree"
        for name, value in fields.items():
            entry.create_dataset(name, data=value).attrs["units"] = "um"
        for name in ".", "instrument", "instrument/detector", "sample":
            entry[name].attrs["NX_class"] = "NX" + entry[name].name.split("/")[-1]
    return "scan.nx"


def write_tiffs(prefix: str, frames: Array) -> None:
    Path(prefix).parent.mkdir(exist_ok=True)
    for number, frame in enumerate(frames, 1):
        tifffile.imwrite(f"{prefix}_{number:04}.tif", frame)


def write_nikon(images: Array, **keys: float) -> str:
    """For a full turn of `cone`."""
    views, rows, cols = images.shape
    write_tiffs("part", np.rint(60000 * np.exp(-images)).astype(np.uint16))
    bench = {"SrcToObject": 160, "SrcToDetector": 240, "DetectorPixelSizeX": 1.5, "DetectorPixelSizeY": 1.5}
    detector = {"DetectorPixelsX": cols, "DetectorPixelsY": rows, "WhiteLevel": 60000}
    turn = {"Projections": views, "InitialAngle": 180, "AngularStep": -360 / views}
    lines = [f"{key}={value}" for key, value in (bench | detector | turn | keys).items()]
    Path("part.xtekct").write_text("\r\n".join(["[XTekCT]", "Name=part", "InputSeparator=_", "Units=mm", *lines]))
    return "part.xtekct"


def write_tilt_series(*, roll: float | None = None, as_counts: bool = True, rows: int = 6) -> str:
    """Beads in a slab that is wider than the images, each of which has its own level.

    With `roll`, in degrees, the images are turned and shifted, and an .xf file undoes that.
    """
    degrees = np.linspace(-60, 60, 31)
    scan = rs.parallel_beam(np.radians(degrees), (rows, 48))
    if roll is not None:
        shifts, turn = noise((31, 2), seed=5).astype(float), np.radians(roll)
        scan = scan.corrected(shift_u=shifts[:, 0], shift_v=shifts[:, 1], roll=turn)
        back = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        np.savetxt("series.xf", [[*back.ravel(), *(-back @ shift)] for shift in shifts])
    centers = (uniform((12 * rows, 3), seed=6) - 0.5) * (150, 10, rows + 10)
    images = rs.phantoms.project([rs.phantoms.Ellipsoid((3, 3, 3), center, density=0.02) for center in centers], scan)
    images += (0.5 / np.cos(np.radians(degrees)) + 0.05 * noise([31]))[:, None, None] + 0.01 * noise(images.shape)
    mrcfile.write("series.mrc", np.float32(2000 * np.exp(-images) if as_counts else images + 30), voxel_size=2.5)
    np.savetxt("series.tlt", degrees)
    return "series.mrc"
