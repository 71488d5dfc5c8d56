"""Pickles of OpTomo give the same products, also those of the release, and new ones name nothing private."""

import copy
import pickle

import numpy as np
import pytest

import raysum.astra as astra
from astra_support import CONE, IMAGE, VOLUME
from support import FIXTURES, noise

pytest.importorskip("scipy")

#: ASTRA reports these angles modulo 2 pi, which would round them.
WRAPPING = astra.create_proj_geom("parallel", 0.9, 23, [-0.5, 1.0, 7.0])


def assert_same_products(first, second):
    x, y = noise(first.shape[1]), noise(first.shape[0])
    np.testing.assert_array_equal(first @ x, second @ x)
    np.testing.assert_array_equal(first.T @ y, second.T @ y)


@pytest.mark.parametrize(
    "arguments",
    [("linear", WRAPPING, IMAGE), ("cuda", WRAPPING, IMAGE, {"DetectorSuperSampling": 2}), ("cuda3d", CONE, VOLUME)],
    ids=lambda arguments: arguments[0],
)
def test_an_operator_and_its_transpose_survive_pickling(arguments):
    operator = astra.OpTomo(astra.create_projector(*arguments))
    for original in (operator, operator.T):
        stored = pickle.dumps(original)
        assert b"raysum.astra._" not in stored
        assert b"_Transpose" not in stored
        assert_same_products(pickle.loads(stored), original)
    assert pickle.loads(pickle.dumps(operator))._operator == operator._operator


def test_a_pickle_holds_nothing_of_scipys_class():
    """Its attributes differ between SciPy's versions."""
    operator = astra.OpTomo(astra.create_projector("linear", WRAPPING, IMAGE))
    operator.label = "mine"
    assert not {"dtype", "shape", "ndim", "_xp"} & set(operator.__getstate__())
    loaded = pickle.loads(pickle.dumps(operator))
    assert vars(loaded).keys() == vars(operator).keys()
    assert (loaded.shape, loaded.dtype, loaded.label) == (operator.shape, np.float32, "mine")


@pytest.mark.parametrize(
    "function", [astra.install, astra.data2d.get, astra.projector3d.create, astra.algorithm.delete]
)
def test_a_function_is_pickled_by_its_public_name(function):
    stored = pickle.dumps(function)
    assert b"raysum.astra._" not in stored
    assert pickle.loads(stored) == copy.deepcopy(function) == function


def test_a_pickle_of_the_release_loads():
    stored = pickle.loads((FIXTURES / "release_93be0c1_optomo.pickle").read_bytes())
    today = astra.OpTomo(astra.create_projector("cuda", WRAPPING, IMAGE, {"DetectorSuperSampling": 2}))
    assert_same_products(stored, today.T)
