"""Cone and fan scans as values."""

import pickle

import pytest

import raysum as rs


def cone(detector=(3, 4), **options):
    return rs.cone_beam([0, 1], detector, **{"source_distance": 20, "detector_distance": 10, **options})


def scans():
    """All different."""
    vectors = {"center": (0, 9), "u": (1, 0)}
    return [
        cone(),
        cone(4),
        cone(curved=True),
        cone(4, curved=True),
        cone(rise_per_turn=1e-9),
        rs.parallel_vectors(4, ray=(0, -9), **vectors),
        *(rs.cone_vectors(4, source=(0, -9), radius=radius, **vectors) for radius in (None, 18, 19)),
    ]


def test_equality_hash_and_pickles_follow_the_content():
    for i, first in enumerate(scans()):
        assert [first == second for second in scans()] == [i == j for j in range(len(scans()))]
    assert len({*scans(), *scans()}) == len(scans())
    assert pickle.loads(pickle.dumps(scans())) == scans()


def test_attributes_and_repr():
    flat, curved, parallel = cone(), cone(4, curved=True), rs.parallel_beam(0, 4)
    assert (flat.beam, flat.ray, flat.radius, flat.source.shape) == ("cone", None, None, (2, 3))
    assert (parallel.beam, parallel.source, parallel.radius) == ("parallel", None, None)
    assert curved.radius.tolist() == [30, 30]
    assert repr(curved) == (
        "<Scan: cone beam, views=2, detector=(4,); first view: source=(0, -20), center=(0, 10), u=(1, 0), radius=30>"
    )
    with pytest.raises(ValueError, match="read-only"):
        curved.radius[0] = 1
