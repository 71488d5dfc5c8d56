"""The arguments of the iterative methods, and their callbacks."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raysum as rs
from raysum._errors import ArgumentError, spelt_as
from support import SOLVERS, half_turn, noise

VOLUME, DATA = (3, 4, 5), (6, 3, 7)
Y = abs(noise(DATA))


def with_one(value, shape, position):
    array = np.ones(shape)
    array[position] = value
    return array


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_data_that_is_not_finite_is_refused_with_its_position(backend, method, value):
    projector = backend.projector(rs.Grid(VOLUME), rs.parallel_beam(half_turn(6), DATA[1:]))
    y, out = with_one(value, (2, *DATA), (1, 4, 2, 5)), np.full((2, *VOLUME), 7, np.float32)
    y[1, 5, 0, 0] = value
    with pytest.raises(ValueError, match=re.escape(f"projections holds {value} at (1, 4, 2, 5)")):
        SOLVERS[method](projector, y, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("method", "options", "error", "message"),
    [
        ("sirt", {"projector": None}, TypeError, "projector has type NoneType"),
        ("sirt", {"projections": Y.swapaxes(0, 1)}, ValueError, "projections has shape (3, 6, 7)"),
        ("sirt", {"iterations": 0}, ValueError, "iterations is 0"),
        ("sirt", {"iterations": 2.5}, TypeError, "iterations is 2.5"),
        ("sirt", {"relaxation": 2}, ValueError, "relaxation is 2"),
        ("sirt", {"relaxation": "1"}, TypeError, "relaxation is '1'"),
        ("osem", {"relaxation": 1.5}, ValueError, "relaxation is 1.5"),
        ("sirt", {"tolerance": -1}, ValueError, "tolerance is -1"),
        ("sirt", {"tolerance": np.nan}, ValueError, "tolerance is nan"),
        ("sart", {"subsets": 0}, ValueError, "subsets is 0"),
        ("sart", {"subsets": 7}, ValueError, "subsets is 7"),
        ("sirt", {"subsets": 2}, TypeError, "subsets"),
        ("cgls", {"min": 0}, TypeError, "min"),
        ("sirt", {"min": 2, "max": 1}, ValueError, "min is 2, but must be at most max"),
        ("sirt", {"min": np.nan}, ValueError, "min is nan"),
        ("sirt", {"min": 10**400}, TypeError, "min is 1000"),
        ("sirt", {"max": "1"}, TypeError, "max has type str"),
        ("sirt", {"start": 1j}, TypeError, "start has type complex"),
        ("sirt", {"start": np.ones((2, *VOLUME))}, ValueError, "start has shape (2, 3, 4, 5), but must broadcast"),
        ("sirt", {"start": with_one(np.inf, VOLUME[1:], (2, 3))}, ValueError, "start holds inf at (2, 3)"),
        ("sirt", {"volume_mask": with_one(255, VOLUME, (1, 2, 3))}, ValueError, "volume_mask holds 255 at (1, 2, 3)"),
        ("sirt", {"volume_mask": np.ma.ones(VOLUME)}, TypeError, "volume_mask is masked"),
        ("sirt", {"data_weights": np.ones(6)}, ValueError, "data_weights has shape (6), but must broadcast"),
        ("sirt", {"data_weights": with_one(-1, 7, 3)}, ValueError, "data_weights holds -1 at (3)"),
        ("osem", {"projections": with_one(-1, DATA, (1, 2, 3))}, ValueError, "projections holds -1 at (1, 2, 3)"),
        ("osem", {"start": -1}, ValueError, "start is -1"),
        ("tv", {"weight": -1}, ValueError, "weight is -1"),
        ("tv", {"weight": None}, TypeError, "weight is None"),
        ("sirt", {"callback": 1}, TypeError, "callback is 1"),
        ("sirt", {"progress": "yes"}, TypeError, "progress is 'yes'"),
        ("sirt", {"out": np.ones(VOLUME)}, TypeError, "out has dtype float64"),
    ],
)
def test_a_bad_argument_is_named(tiny, method, options, error, message):
    with pytest.raises(error, match=re.escape(message)):
        SOLVERS[method](**{"projector": tiny, "projections": Y} | options)


def test_a_refusal_of_the_core_carries_its_argument(tiny):
    with pytest.raises(ArgumentError) as refused:
        rs.sart(tiny, Y, subsets=7)
    assert refused.value.argument == "subsets"
    assert refused.value.complaint == "is 7, but must be from 1 to the scan's 6 views."
    with spelt_as({"--subsets"}):
        assert str(refused.value).startswith("--subsets is 7, but")


def test_the_output_may_be_the_start_but_no_other_input(tiny):
    x = rs.sirt(tiny, Y, iterations=2)
    assert rs.sirt(tiny, Y, iterations=3, start=x, out=x) is x
    np.testing.assert_array_equal(x, rs.sirt(tiny, Y, iterations=5))
    for name, array in [("max", x), ("start", x[::-1])]:
        with pytest.raises(ValueError, match=f"{name}.*overlap|overlap.*{name}"):
            rs.sirt(tiny, Y, out=x, **{name: array})


@pytest.mark.parametrize("value", [1, True, np.True_, np.float32(1), np.array(1.0), [1] * 5, np.ones((1, 4, 1), bool)])
def test_a_number_may_come_in_any_form(tiny, value):
    result = rs.sirt(tiny, Y, iterations=2, start=value, volume_mask=value)
    np.testing.assert_array_equal(result, rs.sirt(tiny, Y, iterations=2, start=1.0))


def test_an_empty_batch_gives_an_empty_result(tiny, method):
    assert SOLVERS[method](tiny, np.ones((0, *DATA)), callback=pytest.fail).shape == (0, *VOLUME)


def test_a_callback_sees_each_volume_and_ends_the_run(projector, method):
    y, seen = abs(noise(projector.scan.shape)), {}

    def watch(state):
        seen[state.iteration] = state.volume()
        return state.iteration == 2

    result = SOLVERS[method](projector, y, callback=watch)
    assert list(seen) == [1, 2]
    np.testing.assert_array_equal(seen[1], SOLVERS[method](projector, y, iterations=1))
    np.testing.assert_array_equal(seen[2], result)


@pytest.mark.parametrize(("answer", "calls"), [(True, 1), (np.True_, 1), (np.False_, 3), (None, 3), (12, 3), ([1], 3)])
def test_only_true_ends_the_run(tiny, answer, calls):
    seen = []
    rs.sirt(tiny, Y, iterations=3, callback=lambda state: seen.append(state) or answer)
    assert len(seen) == calls


def test_the_state_is_read_only_and_its_volume_expires(tiny):
    states = []

    def keep(state):
        states.append(state)
        with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="in its thread"):
            pool.submit(state.volume).result()

    x = rs.sirt(tiny, Y, iterations=2, callback=keep)
    state = states[-1]
    assert type(state) is rs.SolverState
    assert type(state.residual) is float
    assert state.residual == pytest.approx(np.linalg.norm(tiny(x) - Y), rel=1e-5)
    assert repr(state) == f"SolverState(iteration=2, residual={state.residual})"
    with pytest.raises(AttributeError):
        state.iteration = 0
    with pytest.raises(RuntimeError, match="outside the callback of iteration 2"):
        state.volume()


def test_an_exception_passes_through_and_the_next_call_works(projector):
    y, states, error = noise(projector.scan.shape), [], KeyError("mine")
    expected = rs.cgls(projector, y, iterations=2)

    def fail(state):
        states.append(state)
        raise error

    with pytest.raises(KeyError) as caught:
        rs.cgls(projector, y, callback=fail)
    assert caught.value is error
    with pytest.raises(RuntimeError, match="outside the callback"):
        states[0].volume()
    np.testing.assert_array_equal(rs.cgls(projector, y, iterations=2), expected)


def test_a_callback_may_use_the_projector(projector):
    y = noise(projector.scan.shape)

    def check(state):
        assert np.linalg.norm(projector(state.volume()) - y) == pytest.approx(state.residual, rel=1e-3)
        rs.sart(projector, y, iterations=1)

    result = rs.cgls(projector, y, iterations=2, callback=check)
    np.testing.assert_array_equal(result, rs.cgls(projector, y, iterations=2))


def test_threads_solve_on_one_projector(projector):
    def work(method):
        return SOLVERS[method](projector, abs(noise(projector.scan.shape)), iterations=2, callback=repr).tobytes()

    with ThreadPoolExecutor(len(SOLVERS)) as pool:
        assert list(pool.map(work, SOLVERS)) == list(map(work, SOLVERS))


def test_the_tolerance_of_the_norm_is_checked(tiny):
    with pytest.raises(ValueError, match="tolerance is 0"):
        tiny.norm(tolerance=0)


def test_without_scipy_the_error_says_what_to_install(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.sparse.linalg", None)
    with pytest.raises(ImportError, match="pip install scipy"):
        tiny.as_scipy()


def test_a_callback_with_an_answer_for_each_member_is_refused(tiny):
    with pytest.raises(ValueError, match=r"callback returned booleans of shape \(2,\).*Use .all\(\)"):
        rs.sirt(tiny, np.ones((2, *tiny.scan.shape)), callback=lambda state: state.residual < 1)
