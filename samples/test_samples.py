import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import raysum as rs

SAMPLES = Path(__file__).parent


def test_least_squares_fits_its_data():
    assert runpy.run_path(str(SAMPLES / "least_squares.py"))["misfit"] < 0.01


def test_the_astra_sample_recovers_its_phantom():
    assert runpy.run_path(str(SAMPLES / "from_astra.py"))["error"] < 0.2


def test_tv_does_best_on_few_views():
    errors = runpy.run_path(str(SAMPLES / "few_views.py"))["errors"]
    assert errors["tv"] < 0.15 < errors["sirt"] < errors["cgls"] < 0.5


def test_the_shifts_of_a_tilt_series_are_found_to_a_tenth_of_a_pixel():
    pytest.importorskip("torch").set_num_threads(1)
    assert runpy.run_path(str(SAMPLES / "align_tilt_series.py"))["error"] < 0.1


def test_the_cone_sample_matches_the_exact_projections(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(SAMPLES / "cone_beam.py"))["error"] < 0.05
    assert (tmp_path / "cone_beam.png").read_bytes().startswith(b"\x89PNG")


def test_the_unrolled_network_beats_fbp():
    pytest.importorskip("torch").set_num_threads(1)  # Beside other tests, its threads would mostly spin.
    names = runpy.run_path(str(SAMPLES / "unrolled_network.py"))
    assert names["trained_error"] < min(0.7 * names["fbp_error"], 0.9 * names["untrained_error"])


def test_the_examples_for_pytorch_and_jax_give_their_gradients():
    pytest.importorskip("torch")
    pytest.importorskip("jax")
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (SAMPLES.parent / "docs/deep-learning.md").read_text(), re.DOTALL
    ):
        exec(example, names)
    x = names["x"]
    # The loss is a quadratic form.
    assert float((x.grad * x.detach()).sum()) == pytest.approx(2 * names["loss"].item(), rel=1e-3)
    np.testing.assert_allclose(names["gradient"], -2 * names["A"].T(np.asarray(names["y"])), rtol=1e-3)


def test_the_example_in_the_readme_recovers_its_phantom():
    (example,) = re.findall(r"```python\n(.*?)```", (SAMPLES.parent / "README.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    volume, reconstruction = names["volume"], names["reconstruction"]
    assert names["projections"].shape == (180, 64, 192)
    assert np.linalg.norm(reconstruction - volume) < 0.15 * np.linalg.norm(volume)
    assert np.linalg.norm(names["from_few"] - volume) < 0.25 * np.linalg.norm(volume)
    exact = rs.phantoms.project(names["phantom"], names["cone"], supersampling=2)  # Voxels blur the thin skull too.
    assert np.linalg.norm(names["radiographs"] - exact) < 0.05 * np.linalg.norm(exact)
