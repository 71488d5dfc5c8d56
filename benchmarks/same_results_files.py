"""The cases of same_results.py that go from file to file."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import same_results_inputs as inputs
from same_results_inputs import Array, Cases, Values, arc, cone, exposures, images_of, noise, rs

#: Writes a scan into the working folder, and returns the arguments with which `reconstruct_file` reads it.
Scene = Callable[[], dict[str, Any]]

HALF, FULL, DETECTOR = arc(180, 60), arc(360, 72), (10, 48)
PARALLEL = rs.parallel_beam(HALF, DETECTOR, axis_column=24.8)
CONE = cone(FULL, (20, 48), axis_column=22.3)
BENCH = {"pixel_size": 1.5, "source_distance": 160, "detector_distance": 80}
SUFFIXES = "npy", "h5", "tif", "mrc"
SOLVERS: dict[str, dict[str, Any]] = {
    method: {"method": method, "iterations": 3} for method in ("sirt", "sart", "cgls", "osem", "tv")
}
SOLVERS["tv"]["weight"] = 0.01


def stored(path: str) -> Values:
    with rs.io.open_volume(path) as file:
        # The stamp changes with the time at which the input was written.
        settings = {name: value for name, value in (file.settings or {}).items() if name != "input_stamp"}
        return {"volume": file.images.read(), "voxel_size": file.voxel_size, "settings": settings}


def reported(report: Any) -> Values:
    return {"axis_column": report.axis_column, "notes": report.notes, "kernels": report.device, "u": report.scan.u}


def reconstruction(scene: Scene, out: str = "volume.npy", **options: Any) -> Values:
    report = rs.reconstruct_file(out=out, **scene() | options)
    return {**reported(report), **stored(out)}


def refusal(scene: Scene, **options: Any) -> Values:
    """For a scan whose images should stop the run."""
    try:
        return reconstruction(scene, **options)
    except ValueError as error:
        return {"refusal": str(error)}


def sweep(scene: Scene, **options: Any) -> Values:
    """The picture itself is left out."""
    return reported(rs.reconstruct_file(out="sweep.png", **scene() | options))


def opened(scene: Scene) -> Values:
    """What `open_scan` gives, with the alignment or the motion as geometry."""
    path = scene()["path"]
    with rs.io.open_scan(path) as file:
        scan = file.scan(24.8)
        vectors = {name: getattr(scan, name) for name in ("ray", "source", "center", "u", "v")}
        return {"images": file.projections.read(), "notes": file.notes, "description": rs.io.describe(path), **vectors}


def projection(source: str, out: str, device: str, **options: Any) -> Values:
    """Projects a volume, and reconstructs it from the file that this gives."""
    rs.io.write_volume(source, inputs.uniform((6, 20, 24)), voxel_size=0.5, length_unit="um")
    report = rs.project_file(source, out, device=device, **options)
    return {**reported(report), **stored(out), "back": reconstruction(lambda: {"path": out}, device=device)}


def plain(
    scan: Any = PARALLEL, angles: Array = HALF, *, compression: str | None = None, **size: float
) -> dict[str, Any]:
    """Data Exchange, with the distances of a cone beam as options. Frames are compressed as a whole."""
    storage: Values = {"compression": compression, "chunks": (1, *scan.detector)} if compression else {}
    path = inputs.write_data_exchange(*exposures(images_of(scan, **size)), angles, **storage)
    return {"path": path} | (BENCH if scan.beam == "cone" else {})


def faulty(fault: str) -> dict[str, Any]:
    frames, flats, darks = exposures(images_of(PARALLEL))
    if fault == "rings":
        frames = frames * (1 + 0.03 * noise(DETECTOR))
    elif fault == "blank_frames":
        frames[17], frames[40], frames[57:] = darks[0], flats[0], 0
    elif fault == "blocked_views":
        frames[20:23, :, :20] //= 30
    elif fault == "drifting_beam":
        frames = frames * np.linspace(1.02, 0.8, 60)[:, None, None]
    elif fault == "odd_flats":
        flats[1], darks[2] = frames[0], flats[0]
    elif fault == "no_object":
        frames = exposures(np.zeros(PARALLEL.shape))[0]
    return {"path": inputs.write_data_exchange(frames.astype(np.uint16), flats, darks, HALF)}


def changing_flats(*, timed: bool) -> dict[str, Any]:
    """The beam changes between the flats before the views and those after them."""
    time = np.r_[[0] * 3, np.linspace(0, 1, 60), [1] * 3][:, None, None]
    images = np.pad(images_of(PARALLEL), [(3, 3), (0, 0), (0, 0)])
    change = 0.06 * np.sin(np.arange(48) / 3) if timed else -0.15
    frames = inputs.counts(np.exp(-images) * (1 + change * time))
    darks = exposures(images)[2]
    if not timed:
        return {"path": inputs.write_data_exchange(frames[3:-3], frames[[0, 1, 2, -3, -2, -1]], darks, HALF)}
    keys = [2] * 5 + [1] * 3 + [0] * 60 + [1] * 3
    return {"path": inputs.write_nxtomo(np.concatenate([darks, frames]), keys, np.pad(HALF, (8, 3)), {})}


def nxtomo(scan: Any = PARALLEL, angles: Array = HALF, *, motion: float = 0) -> dict[str, Any]:
    """`motion` is the sample's jitter in pixels."""
    across, up = motion * noise((2, scan.views), seed=5)
    frames = np.concatenate(exposures(images_of(scan.corrected(across, -up), height=0.6))[::-1])
    fields: dict[str, Any] = {"sample/x_pixel_size": 0.5, "sample/y_pixel_size": 0.5}
    fields |= {"sample/x_translation": np.pad(0.5 * across, (10, 0)), "sample/y_translation": np.pad(0.5 * up, (10, 0))}
    if scan.beam == "cone":
        fields |= {"instrument/source/distance": -80, "instrument/detector/distance": 40}
    keys = [2] * 5 + [1] * 5 + [0] * scan.views
    return {"path": inputs.write_nxtomo(frames, keys, np.pad(angles, (10, 0)), fields)}


def tiff_folder() -> dict[str, Any]:
    for prefix, frames in zip(("raw/raw", "flats/flat", "darks/dark"), exposures(images_of(PARALLEL)), strict=True):
        inputs.write_tiffs(prefix, frames)
    np.savetxt("angles.txt", np.degrees(HALF))
    return {"path": "raw", "flats": "flats", "darks": "darks", "angles": "angles.txt"}


def tiff_stack(**storage: Any) -> dict[str, Any]:
    """Counts without flats, so that the air's level is measured."""
    inputs.tifffile.imwrite("scan.tif", np.uint16(30000 * np.exp(-images_of(PARALLEL))), **storage)
    return {"path": "scan.tif", "angles": "0:180"}


def npy(scan: Any = PARALLEL, *, with_geometry: bool = False, **size: float) -> dict[str, Any]:
    np.save("scan.npy", images_of(scan, **size))
    return {"path": "scan.npy"} | ({"scan": scan} if with_geometry else {"angles": HALF})


def with_nan_rows() -> dict[str, Any]:
    arguments, images = npy(), images_of(PARALLEL)
    images[::3, 4:, 10:13] = np.nan
    np.save(arguments["path"], images)
    return arguments


def wide_shape(shape: str, *, as_transmissions: bool = False) -> dict[str, Any]:
    """A rod, a tube or a block that is wider than the detector, with a bead in it. There are no flats."""
    scan = rs.parallel_beam(HALF, (3, 48))
    parts = {"rod": [(36, 1)], "tube": [(36, 1), (30, -1)], "block": []}[shape]
    phantom = [rs.phantoms.Ellipsoid((radius, radius, 1e3), density=0.01 * sign) for radius, sign in parts]
    images = rs.phantoms.project([*phantom, rs.phantoms.Ellipsoid((3, 3, 3), (8, 5, 0), density=0.01)], scan)
    if shape == "block":
        images += rs.Projector(rs.Grid((3, 50, 70)), scan, device="cpu")(np.full((3, 50, 70), 0.01))
    np.save("scan.npy", np.exp(-images) if as_transmissions else images)
    return {"path": "scan.npy", "angles": HALF, "axis_column": 23.5}


def tilt_series_with_mdoc() -> dict[str, Any]:
    """The .mdoc file gives the angles and the tilt axis."""
    arguments = tilt_series(roll=12, rows=24)
    images = [f"[ZValue = {z}]\nTiltAngle = {tilt}" for z, tilt in enumerate(np.loadtxt("series.tlt"))]
    Path("series.mrc.mdoc").write_text("\n\n".join(["PixelSpacing = 2.5", "[T = Tilt axis angle = 12]", *images]))
    for name in "series.tlt", "series.xf":
        os.remove(name)
    return arguments


def nikon(**keys: float) -> dict[str, Any]:
    return {"path": inputs.write_nikon(images_of(CONE), **keys)}


def tilt_series(**options: Any) -> dict[str, Any]:
    return {"path": inputs.write_tilt_series(**options), "thickness": 16}


TALL = partial(plain, rs.parallel_beam(HALF, (70, 32), axis_column=16.2))
WIDE = partial(plain, width=2.4, height=3)
CONE_BEAM = partial(plain, CONE, FULL)
LONG_CONE = partial(plain, CONE, FULL, height=4)
TILTED = partial(npy, rs.parallel_beam(FULL, (20, 48), tilt=0.3), with_geometry=True, height=0.3)
#: The limit is in bytes. Slabs are then a few slices thick, and large arrays go to files.
SMALL_MEMORY = {"memory_limit": 150_000}

#: Each is a scene and the options of `reconstruct_file`.
RECONSTRUCTIONS: dict[str, tuple[Scene, dict[str, Any]]] = {
    **{
        f"to_{suffix}": (plain, {"out": f"volume.{suffix}", "pixel_size": 0.65, "length_unit": "um"})
        for suffix in SUFFIXES
    },
    "from_nxtomo": (nxtomo, {}),
    "from_nxtomo-moving": (partial(nxtomo, motion=1), {}),
    "from_nxtomo-moving_slightly": (partial(nxtomo, motion=0.4), SOLVERS["sirt"]),
    "from_nxtomo-moving_cone": (partial(nxtomo, CONE, FULL, motion=0.4), {}),
    "from_tiff_folder": (tiff_folder, {}),
    "from_tiff_stack": (tiff_stack, {}),
    "from_tiff_stack-compressed": (partial(tiff_stack, compression="zlib", rowsperstrip=2), {"flats": "0:4"}),
    "from_npy": (npy, {"reverse_angles": True}),
    "from_nikon": (nikon, {}),
    "from_nikon-rolled": (partial(nikon, ObjectOffsetX=1.2, ObjectRoll=0.5, DetectorOffsetY=1), {}),
    "bands": (TALL, {}),
    "bands-small_memory": (TALL, SMALL_MEMORY),
    "bands-sirt": (TALL, SOLVERS["sirt"]),
    "bands-compressed": (partial(TALL, compression="gzip"), SMALL_MEMORY),
    "rows": (TALL, {"rows": slice(13, 20)}),
    "rows-beside_nan": (with_nan_rows, {"rows": "0:3"}),
    "rows-tv": (TALL, {"rows": slice(13, 20)} | SOLVERS["tv"]),
    "binning": (TALL, {"binning": 3, "rows": slice(6, 40)}),
    "size": (plain, {"size": 20, "thickness": 12, "filter": "hann", "cutoff": 0.8, "padding": 3}),
    "size-sirt": (plain, {"size": 20, "min": 0, "max": 0.03} | SOLVERS["sirt"]),
    "stated_axis": (plain, {"axis_column": 23.5}),
    "half_acquisition": (partial(plain, rs.parallel_beam(FULL, DETECTOR, axis_column=9.6), FULL, width=1.8), {}),
    "limited_arc": (partial(plain, PARALLEL[:45], HALF[:45]), SOLVERS["sirt"]),
    "rings": (partial(faulty, "rings"), {"remove_rings": True}),
    "rings-binning": (partial(faulty, "rings"), {"remove_rings": True, "binning": 2}),
    **{name: (partial(faulty, name), {}) for name in ("blank_frames", "blocked_views", "drifting_beam", "odd_flats")},
    "no_object": (partial(faulty, "no_object"), {}),
    "no_screening": (partial(faulty, "drifting_beam"), {"screening": False}),
    "interpolated_flats": (partial(changing_flats, timed=True), {}),
    "interpolated_flats-untimed": (partial(changing_flats, timed=False), {}),
    "wide_object": (WIDE, {}),
    "wide_object-cone": (partial(CONE_BEAM, width=2.4), SOLVERS["sirt"]),
    **{f"wide_{shape}": (partial(wide_shape, shape), SOLVERS["sirt"]) for shape in ("rod", "tube", "block")},
    "wide_rod-transmissions": (partial(wide_shape, "rod", as_transmissions=True), {}),
    "cone": (CONE_BEAM, {}),
    "cone-small_memory": (CONE_BEAM, SMALL_MEMORY | {"remove_rings": True}),
    "cone-rows": (CONE_BEAM, {"rows": slice(3, 8)}),
    "cone-binning": (CONE_BEAM, {"binning": 2}),
    "cone-short": (partial(plain, CONE[:44], FULL[:44]), {}),
    "cone-limited_arc": (partial(plain, CONE[:30], FULL[:30]), SOLVERS["sirt"]),
    "cone-long_object": (LONG_CONE, SOLVERS["cgls"]),
    "cone-long_object-small_memory": (LONG_CONE, SOLVERS["sirt"] | SMALL_MEMORY | {"rows": slice(3, 8)}),
    "cone-curved": (partial(npy, cone(FULL, (20, 48), curved=True), with_geometry=True), SMALL_MEMORY),
    "helix": (partial(npy, cone(2 * FULL, DETECTOR, rise_per_turn=4), with_geometry=True), SOLVERS["sirt"]),
    "laminography": (TILTED, {}),
    "laminography-sirt": (TILTED, SOLVERS["sirt"]),
    "tilt_series": (tilt_series, {"out": "volume.mrc"}),
    "tilt_series-line_integrals": (partial(tilt_series, as_counts=False), {}),
    "tilt_series-no_thickness": (tilt_series, {"thickness": None}),
    "tilt_series-mdoc": (tilt_series_with_mdoc, {}),
    "tilt_series-stopping": (tilt_series, {"method": "cgls"}),
    "tilt_series-aligned": (partial(tilt_series, roll=12, rows=24), {"remove_rings": True}),
    "tilt_series-aligned-small_memory": (partial(tilt_series, roll=12, rows=24), {"memory_limit": 60_000}),
    "tilt_series-turned": (partial(tilt_series, roll=85, rows=24), {"binning": 2} | SOLVERS["sirt"]),
    **{
        f"{name}-{method}": (scene, options)
        for name, scene in {"solver": partial(plain), "wide_object": WIDE, "tilt_series": partial(tilt_series)}.items()
        for method, options in SOLVERS.items()
    },
}


def files(device: str) -> Cases:
    for name, (scene, options) in RECONSTRUCTIONS.items():
        yield name, partial(reconstruction, scene, device=device, **options)
    yield "refused-half_span", partial(refusal, CONE_BEAM, angles="0:180", device=device)
    yield "refused-wrong_direction", partial(refusal, CONE_BEAM, reverse_angles=True, device=device)
    yield "refused-wrong_axis", partial(refusal, CONE_BEAM, axis_column=30, device=device)
    yield "sweep", partial(sweep, plain, sweep=True, device=device)
    yield "sweep-cone", partial(sweep, CONE_BEAM, sweep="20:24:2", binning=2, device=device)
    yield "opened-tilt_series", partial(opened, partial(tilt_series, roll=12))
    yield "opened-nxtomo", partial(opened, partial(nxtomo, motion=1))
    for source, out in zip(SUFFIXES, SUFFIXES[::-1], strict=True):
        yield f"project-{source}_to_{out}", partial(projection, f"object.{source}", f"scan.{out}", device)
    run = partial(projection, "object.h5", "scan.h5", device)
    yield "project-cone", partial(run, source_distance=80, detector_distance=40, views=40)
    yield "project-angles", partial(run, angles="0:360:50", axis_column=12.3, voxel_size=(1, 0.5, 0.5))
    yield "project-small_memory", partial(run, scan=TILTED.args[0], voxel_size=1, memory_limit=60_000)


def command(scene: Scene, options: Values, ranks: int, verb: str = "reconstruct") -> Values:
    """Runs the command with a flag for each option."""
    arguments = scene() | dict(options)
    path = arguments.pop("path")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in arguments.items()]
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)] if ranks > 1 else []
    # The first three let Open MPI run in a container. The working folder has changed, so PYTHONPATH is made absolute.
    with inputs.environment(
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_btl_vader_single_copy_mechanism="none",
        PYTHONPATH=str(Path(str(rs.__file__)).parents[1]),
    ):
        line = [*launcher, sys.executable, "-m", "raysum", verb, path, "-o", "out.h5", *flags]
        done = subprocess.run(line, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    printed = [line for line in done.stdout.splitlines() if not line.startswith("Time:") and "% " not in line]
    return {"printed": printed, **stored("out.h5")}


def volume_file() -> dict[str, Any]:
    np.save("object.npy", inputs.uniform((6, 20, 24)))
    return {"path": "object.npy"}


def ranks(device: str) -> Cases:
    """The command in processes of its own: alone, and on two ranks where MPI is installed."""
    on_device = {"device": device}
    yield "one", partial(command, tiff_folder, on_device | {"filter": "hann", "rows": "2:7"}, 1)
    if shutil.which("mpirun") and importlib.util.find_spec("mpi4py"):
        yield "two-bands", partial(command, TALL, on_device, 2)
        yield "two-tv", partial(command, plain, on_device | SOLVERS["tv"], 2)
        yield "two-cone", partial(command, LONG_CONE, on_device | SOLVERS["cgls"], 2)
        yield "two-project", partial(command, volume_file, on_device, 2, "project")


def real(device: str) -> Cases:
    """The measured scans in RAYSUM_SHARED, if it has them."""
    data = Path(os.environ.get("RAYSUM_SHARED", "")).absolute() / "data"
    pin = data / "dls_pin_tiffs"
    scans: dict[str, dict[str, Any]] = {
        "tooth": {"path": data / "aps_tooth/tooth.h5", "binning": 2},
        "tooth-sirt": {"path": data / "aps_tooth/tooth.h5", "binning": 4, "remove_rings": True} | SOLVERS["sirt"],
        "pin": {"path": pin, "angles": f"{pin}/angles.txt[10:101]", "binning": 3},
        "neutron": {
            "path": data / "neutron_360/sinogram_360_neutron_image.tif",
            "angles": "0:360:inclusive",
            "flats": "0:30",
            "binning": 2,
        },
        "diad": {"path": data / "dls_k11_diad/k11-18014.nxs", "axis_column": 12.5, "trust_geometry": True},
    }
    for name, arguments in scans.items():
        if arguments["path"].exists():
            yield name, partial(reconstruction, arguments.copy, device=device)
    for path in sorted(data.glob("formats/mrc/*.map")):
        yield path.stem, partial(stored, str(path))
