"""A measured fan beam over 60 degrees, against the segmentation of its full scan."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat

import raysum as rs
from support import cone, shared

CREDIT = "Helsinki Tomography Challenge 2022 (A. Meaney, T. Heikkilä et al.)"
BINNING = 4


def segmented(image):
    """By Otsu's threshold, which has the most variance between the two classes."""
    values = np.sort(image, axis=None).astype(np.float64)
    below, sums = np.arange(1, values.size), np.cumsum(values)[:-1]
    above = values.size - below
    return image > values[np.argmax(below * above * (sums / below - (values.sum() - sums) / above) ** 2)]


def score(image, published):
    """Matthews's correlation coefficient, on the pixels of the published segmentation."""
    return np.corrcoef(np.kron(segmented(image), np.ones((BINNING, BINNING))).ravel(), published.ravel())[0, 1]


def save_picture(path, images):
    figure = pytest.importorskip("matplotlib.figure").Figure((4 * len(images), 4.5), layout="constrained")
    figure.suptitle(f"Data and segmentation: {CREDIT}")
    for axes, (title, image) in zip(figure.subplots(1, len(images)), images.items(), strict=True):
        axes.imshow(image, "gray", origin="lower")
        axes.set_title(title)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def test_tv_beats_sirt_and_fbp(backend):
    folder = shared("data", "htc2022")
    published = pytest.importorskip("matplotlib.image").imread(folder / "htc2022_ta_full_recon_fbp_seg.png")[::-1] > 0.5
    data = loadmat(folder / "htc2022_ta_sparse_example.mat", simplify_cells=True)["CtDataLimited"]
    scan = cone(np.radians(data["parameters"]["angles"]), 560, 0.2, (410.66, 553.74 - 410.66), axis_column=279.3)
    projector = backend.projector(rs.Grid((512 // BINNING,) * 2, 0.14832 * BINNING), scan.binned(BINNING)[::2])
    y = data["sinogram"][::2].reshape(*projector.scan.shape, BINNING).mean(axis=-1)
    with pytest.warns(rs.ReconstructionWarning):
        images = {"fbp": np.maximum(rs.fbp(projector, y), 0)}
    images["sirt"] = rs.sirt(projector, y, iterations=150, min=0)
    images["tv"] = rs.tv(projector, y, iterations=150, min=0, weight=0.01)
    scores = {name: score(image, published) for name, image in images.items()}
    titled = {f"{name} {scores[name]:.3f}": image for name, image in images.items()}
    print(f"htc2022 ({backend.name}):", ", ".join(titled))
    if pictures := os.environ.get("RAYSUM_PICTURES"):
        save_picture(Path(pictures, f"htc2022-{backend.name}.png"), titled | {"published": published})
    assert scores["tv"] > max(scores["sirt"], scores["fbp"]) + 0.03
