"""The estimate of noise that the axis, the angles and the whole object share."""

import numpy as np
import pytest

from raysum._arrays.noise import noise_variance


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_variance_of_each_row_despite_edges_and_a_polynomial(order):
    deviations, x = np.array([0.1, 2.0]), np.arange(20000)
    lines = np.random.default_rng(0).normal(0, deviations[:, None], (2, len(x)))
    lines += x ** (order - 1) + 100 * (x // 2000)
    np.testing.assert_allclose(noise_variance(lines, order, over=(1,)), deviations**2, rtol=0.06)
    assert noise_variance(lines[0], order) == pytest.approx(0.01, rel=0.06)
