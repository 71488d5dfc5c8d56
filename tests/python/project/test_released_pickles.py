"""Pickles of a release open, and new ones name nothing private."""

import functools
import pickle
import pickletools

import numpy as np
import pytest

import raysum as rs
import raysum.io
from support import FIXTURES, noise, run_python

RELEASED = FIXTURES / "release_93be0c1.pickle"
MODULES = rs, rs.io, rs.prepare, rs.phantoms
PUBLIC = {f"{module.__name__}.{name}": getattr(module, name) for module in MODULES for name in module.__all__}


def projector():
    return rs.Projector(rs.Grid((3, 4, 5)), rs.parallel_beam(np.arange(6) / 2, (3, 7)), device="cpu")


def test_the_functions_and_classes_of_the_release_are_todays():
    names = pickle.loads(RELEASED.read_bytes())["names"]
    assert len(names) == 45
    assert names == {name: PUBLIC[name] for name in names}


def test_its_operators_and_a_bound_solver_work():
    stored, A = pickle.loads(RELEASED.read_bytes()), projector()
    y = noise(A.scan.shape)
    np.testing.assert_array_equal(stored["transpose"](y), A.T(y))
    # What A.as_scipy() holds for its transpose. The rest of that pickle is SciPy's, and changes with its versions.
    np.testing.assert_array_equal(stored["scipy"](y.ravel()).ravel(), A.T(y).ravel())
    np.testing.assert_array_equal(stored["solver"](y), rs.sirt(A, y, iterations=3))


def test_it_opens_before_raysum_is_imported():
    assert (
        run_python(f"import pickle; print(*pickle.load(open({str(RELEASED)!r}, 'rb')))")
        == "names transpose scipy solver"
    )


@pytest.mark.parametrize("name", [*(name for name, value in PUBLIC.items() if callable(value)), "A.T", "partial"])
def test_new_pickles_name_public_modules(name):
    value = (PUBLIC | {"A.T": projector().T, "partial": functools.partial(rs.fbp, projector())})[name]
    named = [text for code, text, _ in pickletools.genops(pickle.dumps(value, 2)) if code.name == "GLOBAL"]
    own = {text.split()[0] for text in named if text.startswith("raysum")}
    assert own
    assert own <= {module.__name__ for module in MODULES}
