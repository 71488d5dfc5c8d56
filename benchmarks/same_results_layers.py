"""The cases of same_results.py that go through ASTRA's interface, or through MATLAB's."""

import importlib
import shutil
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

from same_results_inputs import Array, Cases, Values, arc, rs, uniform

layer = importlib.import_module("raysum.astra")

GEOMETRIES = {
    "parallel": (1.0, 40, arc(180, 18)),
    "fanflat": (1.5, 40, arc(360, 18), 160, 80),
    "parallel3d": (1.0, 1.0, 10, 40, arc(180, 18)),
    "cone": (1.5, 1.5, 10, 40, arc(360, 18), 160, 80),
}


def algorithm_case(algorithm: str, beam: str, runs: list[int], *, masked: bool = False, **options: Any) -> Values:
    """The output after each of the runs. A run of 0 iterations stands for a change of the volume by the script."""
    is_3d = beam in ("parallel3d", "cone")
    data = layer.data3d if is_3d else layer.data2d
    volume_geometry = layer.create_vol_geom(*((24, 28, 10) if is_3d else (24, 28)))
    scan_geometry = layer.create_proj_geom(beam, *GEOMETRIES[beam])
    x, y = uniform(layer.geom_size(volume_geometry)), 20 * uniform(layer.geom_size(scan_geometry), seed=1)
    volume, sinogram = data.create("-vol", volume_geometry, x), data.create("-sino", scan_geometry, y)
    if masked:
        options["ReconstructionMaskId"] = data.create("-vol", volume_geometry, 1.0 * (x > 0.2))
        options["SinogramMaskId"] = data.create("-sino", scan_geometry, 1.0 * (y > 4))
    if "FilterSinogramId" in options:
        spectrum = options["FilterSinogramId"]
        holder = layer.create_proj_geom("parallel", 1.0, spectrum.shape[1], arc(180, len(spectrum)))
        options["FilterSinogramId"] = data.create("-sino", holder, spectrum)
    is_forward = algorithm.startswith("FP")
    config = {"type": algorithm, "ProjectionDataId": sinogram, "option": options}
    config["VolumeDataId" if is_forward else "ReconstructionDataId"] = volume
    if "CUDA" not in algorithm:
        model = "linear" if beam == "parallel" else "line_fanflat"
        config["ProjectorId"] = layer.create_projector(model, scan_geometry, volume_geometry)
    task = layer.algorithm.create(config)
    outputs: list[Array] = []
    for iterations in runs:
        if iterations == 0:
            data.store(volume, 0.5 * data.get(volume))
        else:
            layer.algorithm.run(task, iterations)
            outputs.append(data.get(sinogram if is_forward else volume))
    results = {f"run_{number}": output for number, output in enumerate(outputs, 1)}
    if algorithm.startswith(("SIRT", "CGLS")):
        results["residual"] = layer.algorithm.get_res_norm(task)
    layer.clear()
    return results


def astra(device: str) -> Cases:
    """The CUDA algorithms take a GPU if there is one, whatever the device."""
    for beam in GEOMETRIES:
        is_3d = beam in ("parallel3d", "cone")
        for suffix in ["3D_CUDA"] if is_3d else ["", "_CUDA"]:
            for stem in "FP", "BP":
                yield f"{stem}{suffix}-{beam}", partial(algorithm_case, stem + suffix, beam, [1])
            for stem in ["SIRT", "CGLS"] if is_3d else ["SIRT", "CGLS", "SART"]:
                options: Values = {"ProjectionOrder": "sequential"} if stem == "SART" else {}
                run, label = partial(algorithm_case, stem + suffix, beam, **options), f"{stem}{suffix}-{beam}"
                yield f"{label}-several_runs", partial(run, [2, 2, 1, 3, 2])
                yield f"{label}-changed_between_runs", partial(run, [2, 2, 0, 2, 2])
                yield f"{label}-masked", partial(run, [2, 2, 2], masked=True)
                if stem != "CGLS":
                    yield f"{label}-bounds", partial(run, [3], MinConstraint=0.2, MaxConstraint=0.6)
    yield "SART_CUDA-random_order", partial(algorithm_case, "SART_CUDA", "parallel", [20, 20])
    yield "FP-masked", partial(algorithm_case, "FP", "parallel", [1], masked=True)
    yield "BP3D_CUDA-weighted", partial(algorithm_case, "BP3D_CUDA", "cone", [1], SIRTWeighting=True)
    own_filter: Values = {"FilterType": "projection", "FilterSinogramId": uniform((1, 65))}
    yield "FBP_CUDA-own_filter", partial(algorithm_case, "FBP_CUDA", "parallel", [1], **own_filter)
    yield "EM_CUDA", partial(algorithm_case, "EM_CUDA", "parallel", [2, 2])
    yield "FBP", partial(algorithm_case, "FBP", "parallel", [1])
    for window in "ram-lak", "shepp-logan", "hann", "none":
        yield f"FBP_CUDA-{window}", partial(algorithm_case, "FBP_CUDA", "fanflat", [1], FilterType=window)
    for short in False, True:
        yield f"FDK_CUDA-short_{short}", partial(algorithm_case, "FDK_CUDA", "cone", [1], ShortScan=short)


def octave_case(toolbox: Path, device: str) -> Values:
    folders = toolbox, toolbox / "astra", Path(__file__).parent
    command = ["octave-cli", "--norc", "--no-history", *(f"--path={folder}" for folder in folders)]
    done = subprocess.run(
        [*command, "--eval", f"same_results('{device}')"], capture_output=True, text=True, timeout=300
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    saved = importlib.import_module("scipy.io").loadmat("results.mat")
    return {name: value for name, value in saved.items() if not name.startswith("__")}


def matlab(device: str) -> Cases:
    """Under Octave, if the package lies in a build folder that has the toolbox too."""
    toolbox = Path(str(rs.__file__)).parents[2] / "matlab/toolbox"
    if shutil.which("octave-cli") and toolbox.is_dir():
        yield "octave", partial(octave_case, toolbox, device)
