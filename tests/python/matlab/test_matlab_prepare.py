"""The preparing steps of the MATLAB package, under Octave, against Python's."""

import re

import numpy as np
import pytest

from octave_session import OctaveError
from raysum import prepare
from support import noise
from test_matlab import same

DARKS = np.round(10 + noise((3, 6, 30), 1)).astype(np.uint16)
FLATS = np.round(120 + noise((4, 6, 30), 2)).astype(np.uint16)
COUNTS = np.round(60 + 2 * noise((24, 6, 30), 3)).astype(np.uint16)
COUNTS[5, 3, 7] = 119  # a zinger
COUNTS[:, :, 20] -= 8  # a stripe
Y = prepare.line_integrals(COUNTS, FLATS, DARKS)
ARRAYS = {"counts": COUNTS.T, "flats": FLATS.T, "darks": DARKS.T, "y": Y.T}
PHASE = {"delta_beta": 50, "energy": 20, "propagation_distance": 100, "pixel_size": 0.004, "length_unit": "mm"}
RETRIEVE = f"retrieve_phase(y, {', '.join(f'{name!r}, {value!r}' for name, value in PHASE.items())}"


@pytest.mark.parametrize("kind", ["double", "single", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))])
def test_counts_of_every_real_class_give_the_same_line_integrals(octave, kind):
    result = octave(f"p = raysum.line_integrals({kind}(counts), {kind}(flats), {kind}(darks));", "p", **ARRAYS)
    same(result.p, Y)


@pytest.mark.parametrize(("kind", "count"), [("uint8", 200), ("uint16", 6e4), ("uint32", 4e9)])
def test_counts_may_fill_their_class(octave, kind, count):
    result = octave(f"p = raysum.line_integrals(repmat({kind}({count}), 3, 2), {count} * 1.25);", "p")
    np.testing.assert_allclose(result.p, np.full((3, 2), np.log(1.25)), rtol=1e-5)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("line_integrals(counts, flats)", lambda: prepare.line_integrals(COUNTS, FLATS)),
        ("line_integrals(counts, 120, [])", lambda: prepare.line_integrals(COUNTS, 120)),
        ("line_integrals(ones(3, 2) / 2)", lambda: prepare.line_integrals(np.full((2, 3), 0.5))),
        ("line_integrals(counts(:, :, 1), flats, darks)", lambda: Y[0]),
        ("line_integrals(counts(:, 1, :), flats(:, 1, :), darks(:, 1, :))", lambda: Y[:, :1]),
        ("line_integrals(counts(:, 1, 1), flats(:, 1, :), darks(:, 1, :))", lambda: Y[:1, :1]),
        ("line_integrals(cat(4, counts, counts), flats, darks, 'threads', 1)", lambda: np.array([Y, Y])),
        (
            "line_integrals(squeeze(counts(:, 1, :)), flats(:, 1, 1))",
            lambda: prepare.line_integrals(COUNTS[:, 0], FLATS[0, 0]),
        ),
        (
            "line_integrals(counts, flats, darks, 'air_columns', 2:5, 'device', 'cpu', 'memory_limit', 1e6)",
            lambda: prepare.line_integrals(COUNTS, FLATS, DARKS, air_columns=range(1, 5)),
        ),
        (
            "line_integrals(counts, 'air_columns', (1:30) > 27)",
            lambda: prepare.line_integrals(COUNTS, air_columns=range(27, 30)),
        ),
        ("binned(y, 4)", lambda: prepare.binned(Y, 4)),
        ("binned(counts, [3 2])", lambda: prepare.binned(COUNTS, (2, 3))),
        ("binned(y(:, :, 1), [3 2])", lambda: prepare.binned(Y[:1], (2, 3))),
        ("binned(squeeze(y(:, 1, :)), 2)", lambda: prepare.binned(Y[:, 0], 2)),
        ("remove_zingers(y)", lambda: prepare.remove_zingers(Y)),
        ("remove_zingers(y, 'threshold', 2)", lambda: Y),
        ("remove_rings(y)", lambda: prepare.remove_rings(Y)),
        ("remove_rings(y, 'axis_column', 3)", lambda: prepare.remove_rings(Y, axis_column=3)),
        ("remove_rings(y, 'width', 5)", lambda: prepare.remove_rings(Y, 5)),
        (f"{RETRIEVE})", lambda: prepare.retrieve_phase(Y, **PHASE)),
        (
            f"{RETRIEVE}, 'pixel_size', [0.002 0.008], 'magnification', 2)",
            lambda: prepare.retrieve_phase(Y, **PHASE | {"pixel_size": (0.008, 0.002)}, magnification=2),
        ),
        ("linearize(y, [0.1 0.02])", lambda: prepare.linearize(Y, [0.1, 0.02])),
        ("linearize(y, [])", lambda: Y),
    ],
)
def test_steps_match_python_and_leave_their_inputs(octave, code, expected):
    result = octave(f"p = raysum.{code};", "p counts y", **ARRAYS)
    same(result.p, expected())
    same(result.counts, COUNTS)
    same(result.y, Y)


@pytest.mark.parametrize(("unit", "per_mm"), [("m", 1e-3), ("cm", 0.1), ("um", 1e3), ("nm", 1e6)])
def test_the_phase_does_not_depend_on_the_unit(octave, unit, per_mm):
    lengths = f"'propagation_distance', {100 * per_mm}, 'pixel_size', {0.004 * per_mm}, 'length_unit', '{unit}'"
    result = octave(f"p = raysum.{RETRIEVE}, {lengths});", "p", **ARRAYS)
    np.testing.assert_allclose(result.p.T, prepare.retrieve_phase(Y, **PHASE), rtol=1e-5)


def test_the_zinger_goes(octave):
    result = octave("[a, b, c] = ind2sub(size(y), find(raysum.remove_zingers(y) - y > 0.5));", "a b c", **ARRAYS)
    assert [result.a.item(), result.b.item(), result.c.item()] == [8, 4, 6]


def test_the_stripe_goes(octave):
    p = octave("p = raysum.remove_rings(y);", "p", **ARRAYS).p
    assert np.ptp(p.mean(axis=(1, 2))) < 0.2 * np.ptp(Y.mean(axis=(0, 1)))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("line_integrals()", "counts is missing"),
        ("line_integrals('scan.h5')", "counts is 'scan.h5', but must be a real, full array"),
        ("line_integrals(counts, flats, 1i)", "darks is a complex double array"),
        ("line_integrals(counts, permute(flats, [2 1 3]))", "counts has shape [30 6 24], but"),
        ("line_integrals(counts, flats, darks(1:9, :, :))", "[30 6], but one of darks has [9 6]"),
        ("line_integrals(counts, flats, darks, 3)", "must be the name of an option"),
        ("line_integrals(counts, 'flats', flats)", "There is no option 'flats'"),
        ("line_integrals(counts, 'air_columns', 0:3)", "air_columns holds 0, but must be from 1 to 30"),
        ("line_integrals(counts, 'air_columns', [1 20])", "air_columns is [1 20], but must be neighbouring columns"),
        ("binned(y, 0)", "factor is 0, but must be a positive integer"),
        ("binned(y, 1.5)", "factor is 1.5, but must be whole numbers"),
        ("binned(y, [1 1 1])", "factor is [1 1 1], but must be a positive integer, or [cols rows]"),
        ("binned(y, [2 7])", "factor is [2 7], but must be from 1 to the detector's size, [30 6]"),
        ("remove_zingers(y, 'threshold', -1)", "threshold is -1, but must be a positive"),
        ("remove_zingers([])", "must not be empty"),
        ("remove_rings(y, 'width', 2)", "width is 2, but must be at least 3"),
        ("remove_rings(y ./ (y > 0.5))", "holds NaN or infinity in view 6,"),
        ("retrieve_phase(y, 'delta_beta', 50)", "'energy' is missing"),
        (f"{RETRIEVE}, 'length_unit', [])", "'length_unit' is missing"),
        (f"{RETRIEVE}, 'length_unit', 'px')", "length_unit is 'px', but must be one of 'm', 'cm', 'mm', 'um', 'nm'"),
        (f"{RETRIEVE}, 'energy', 0)", "energy is 0, but must be positive"),
        (f"{RETRIEVE}, 'propagation_distance', -5)", "propagation_distance is -5, but must be one positive length"),
        (f"{RETRIEVE}, 'pixel_size', [1 2 3])", "pixel_size is [1 2 3], but must be a positive length, or [du dv]"),
        (f"{RETRIEVE}, 'length_unit', 'nm')", "Check the units"),
        ("linearize(y)", "coefficients is missing"),
        ("linearize(y, NaN)", "must be at most 8 finite numbers"),
        ("linearize(y, 1, 'device', {'cuda:0'})", "must be 'auto', 'cpu', 'cuda' or 'cuda:N'"),
    ],
)
def test_bad_input_is_named_in_matlab_terms(octave, code, message):
    with pytest.raises(OctaveError, match=f"^raysum:invalidArgument .*{re.escape(message)}"):
        octave(f"raysum.{code}", **ARRAYS)


def test_a_missing_gpu_is_reported(octave):
    with pytest.raises(OctaveError, match=r"^raysum:deviceUnavailable"):
        octave("raysum.linearize(y, 1, 'device', 'cuda:99')", **ARRAYS)
