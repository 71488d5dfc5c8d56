"""Against results recorded from ASTRA 2.5.0 on a GPU. test_astra.py holds the operators to tighter bounds."""

import json

import numpy as np
import pytest

import raysum.astra as astra
from astra_cases import CASES
from astra_support import Run, data_module
from support import distance, shared


def recorded(case):
    with np.load(shared("astra", "recorded.npz")) as file:
        arrays = {key.split("/")[1]: file[key] for key in file.files if key.startswith(f"{case}/")}
        entry = json.loads(str(file["index"]))[case]
    return entry["proj_geom"], entry["vol_geom"], arrays


@pytest.mark.parametrize("case", CASES)
def test_every_array(case):
    pg, vg, arrays = recorded(case)
    volume, sinogram = arrays.pop("volume"), arrays.pop("fp")
    if data_module(vg) is astra.data3d:
        projected = astra.create_sino3d_gpu(volume, pg, vg)[1]
        smeared = astra.create_backprojection3d_gpu(sinogram, pg, vg)[1]
    else:
        projector = astra.create_projector("cuda", pg, vg)
        projected = astra.create_sino(volume, projector)[1]
        smeared = astra.create_backprojection(sinogram, projector)[1]
    views = slice(None)
    if case == "parallel3d_vec_window":  # With non-cubic voxels, ASTRA's ray length is wrong in views along y.
        window = vg["option"]
        counts = {"X": vg["GridColCount"], "Y": vg["GridRowCount"], "Z": vg["GridSliceCount"]}
        sizes = [(window[f"WindowMax{axis}"] - window[f"WindowMin{axis}"]) / n for axis, n in counts.items()]
        views = abs(np.array(pg["Vectors"])[:, :3] / sizes).argmax(axis=1) != 1
        assert distance(projected, sinogram) < 0.01
    assert distance(projected[..., views, :], sinogram[..., views, :]) < 0.005
    assert distance(smeared, arrays.pop("bp")) < 0.005
    for key, expected in arrays.items():
        kind, iterations = key.split("x")
        error = distance(Run(kind, pg, vg, sinogram)(int(iterations)), expected)
        print(f"{case} {key}: {error:.1e} from ASTRA")
        assert error < (0.005 if kind.startswith("F") else 0.02), key


def test_supersampling_takes_effect_though_the_recording_shows_none():
    """ASTRA was given DetectorSuperSampling=2, and returned one ray for each pixel."""
    pg, vg, arrays = recorded("parallel3d_supersampled")
    rows, views, cols = arrays["fp"].shape
    halves = astra.create_proj_geom("parallel3d", 1, 1, 2 * rows, 2 * cols, pg["ProjectionAngles"])
    means = astra.create_sino3d_gpu(arrays["volume"], halves, vg)[1].reshape(rows, 2, views, cols, 2).mean((1, 4))
    one, four = (Run("FP3D_CUDA", pg, vg, volume=arrays["volume"], DetectorSuperSampling=n)() for n in (1, 2))
    assert max(distance(one, arrays["fp"]), distance(four, means)) < 1e-3
    assert distance(four, arrays["fp"]) == pytest.approx(0.07, abs=0.005)
