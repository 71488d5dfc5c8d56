"""Constant flats beside noise-free images, as a first trial would make them."""

import numpy as np
import pytest

from image_cases import COLS, ROWS, integrals, prepared, saved


def flat(folder, level, name="flat.npy"):
    return saved(folder, np.full((ROWS, COLS), level, "f4"), name)


@pytest.mark.parametrize("name", ["wide", "tube", "wide tube"])
def test_lengths_in_pixels_beside_flats_need_their_quantity(name, tmp_path):
    truth = integrals(name, thickest=60)
    flat(tmp_path, 4000)
    path = saved(tmp_path, truth.astype("f4"), "proj.npy")
    with pytest.raises(ValueError, match="quantity=line-integrals"):
        prepared(path)
    assert prepared(path, quantity="line integrals").error(truth) < 1e-4


@pytest.mark.parametrize("name", ["wide", "wide, off centre", "very wide", "in a cell", "thick plate"])
def test_the_counts_of_a_dense_wide_body_keep_their_flats(name, tmp_path):
    truth = integrals(name, thickest=5)
    flat(tmp_path, 4000)
    assert prepared(saved(tmp_path, 4000 * np.exp(-truth).astype("f4"), "proj.npy")).error(truth) < 1e-4


@pytest.mark.parametrize(("levels", "beam"), [((500, 1500), 1000), ((800, 1200), 1000), ((500, 1500), 1500)])
def test_the_air_tells_which_flats_count(levels, beam, tmp_path):
    truth = integrals("small")
    flats = [flat(tmp_path, level, f"{name}.npy") for level, name in zip(levels, "ab", strict=True)]
    assert prepared(saved(tmp_path, beam * np.exp(-truth).astype("f4")), flats=flats).error(truth) < 1e-4


def test_saturated_views_do_not_make_the_others_look_blocked(tmp_path):
    truth = integrals("small")
    counts = np.rint(10_000 * np.exp(-truth)).astype("u2")
    counts[40:45] = 65535
    result = prepared(saved(tmp_path, counts), flats=10_000)
    assert result.views == [*range(40), *range(45, 90)]
    assert result.error(truth) < 1e-3
