"""Angles that are plainly degrees are refused, and every usual list in radians is taken."""

import numpy as np
import pytest

import raysum as rs

PHI = (1 + 5**0.5) / 2
ORBIT = {"source_distance": 50, "detector_distance": 50}
GOLDEN = [180 / PHI, 180 / PHI**2, 360 / PHI, 360 / PHI**2, 111.25, 137.5]


def lists_in_degrees():
    random = np.random.default_rng(0)
    yield from ([90], [0, 90], [0, 45, 90, 135], np.arange(180), np.arange(0, 200, 0.7), np.arange(0, 720, 0.5))
    yield from (np.linspace(-7.5, 7.5, 25) * 3, np.arange(-20, 21, 2), np.arange(30, 90), np.linspace(0, 179, 500))
    for views in (7, 25, 75, 150, 181, 721, 1800):
        for first, last in [
            (0, 180),
            (0, 360),
            (-90, 90),
            (-180, 180),
            (360, 0),
            (0, 200),
            (0, 210),
            (-60, 60),
            (12.3, 192.3),
        ]:
            for endpoint in (True, False):
                even = np.linspace(first, last, views, endpoint=endpoint)
                yield from (even, even.astype("f4"))
                if views > 7:
                    yield even + random.normal(0, 0.02, views)
    for arc in (220, 270):  # These are also nearly whole turns in radians.
        yield from (np.linspace(0, arc, views) + random.normal(0, 0.003, views) for views in (221, 600, 1000))
    for step in (1, 2, 3):
        yield random.permutation(np.arange(-54, 61, step)) + random.normal(0.3, 0.2)
    for views in (30, 100, 1000):
        yield from (random.uniform(0, arc, 3 * views) for arc in (180, 360))
        for step in GOLDEN:
            yield from (np.arange(views) * step, np.arange(views) * step % 180, np.arange(views) * step % 360)


def lists_in_radians():
    random = np.random.default_rng(1)
    yield from ([0, 1, 2, 3], np.arange(7), np.arange(200) * 0.1, np.arange(0, 20 * np.pi, 0.05))
    for step in [*np.radians(GOLDEN), np.pi / (PHI + 6), 1.94, 2.39996]:
        for views in (3, 10, 76, 94, 151, 186, 1000):
            golden = np.arange(views) * step
            yield from (golden, golden.astype("f4"), golden[::3], golden[views // 2 :], golden % np.pi, golden[-1:])
            yield random.choice(golden, views // 2 + 1, replace=False)
    for turns in (2, 3, 8, 10, 20, 29, 35, 57, 113):
        for per_turn in (24, 100):
            even = np.arange(turns * per_turn) * 2 * np.pi / per_turn
            for angles in (even, even + random.normal(0, 0.02, len(even))):
                yield from (angles, angles - turns * np.pi, angles[::7], angles[: len(even) // 3], -angles)


def is_refused(angles, **options):
    try:
        rs.cone_beam(angles, (2, 4), **ORBIT, **options)
    except ValueError as error:
        assert "looks like degrees" in str(error)  # noqa: PT017
        return True
    return False


def summaries(lists):
    return [(len(angles), float(np.min(angles)), float(np.max(angles))) for angles in lists]


def test_degrees_are_refused():
    assert summaries(angles for angles in lists_in_degrees() if not is_refused(angles)) == []
    assert is_refused(np.linspace(-720, 720, 500), rise_per_turn=2)


@pytest.mark.parametrize("rise", [0, 2])
def test_radians_are_taken(rise):
    lists = [*lists_in_radians(), *map(np.radians, lists_in_degrees())]
    assert summaries(angles for angles in lists if is_refused(angles, rise_per_turn=rise)) == []


def test_a_helix_may_have_round_steps_in_radians():
    for angles in (np.arange(0, 100, 0.1), np.arange(0, 180, 0.25), np.arange(0, 500, 0.1)):
        assert not is_refused(angles, rise_per_turn=2)


SCAN = rs.parallel_beam([0, 1, 2], (2, 4))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("angles runs from 0 to 179", lambda **options: rs.parallel_beam(np.arange(180), 4, **options)),
        ("tilt is 30", lambda **options: rs.parallel_beam([0], (2, 4), tilt=30, **options)),
        ("tilt is -5", lambda **options: rs.parallel_beam([0], (2, 4), tilt=-5, **options)),
        ("roll is 84.1", lambda **options: SCAN.corrected(roll=84.1, **options)),
        ("angle is 90", lambda **options: SCAN.rotated(90, **options)),
        ("angle runs from 0 to 120", lambda **options: SCAN.rotated([0, 60, 120], **options)),
    ],
)
def test_the_message_says_how_to_go_on(name, call):
    with pytest.raises(ValueError, match=f"^{name}, which looks like degrees.*pi / 180.*check_angles"):
        call()
    assert isinstance(call(check_angles=False), rs.Scan)


def test_an_ellipsoid_is_not_turned_by_degrees():
    with pytest.raises(ValueError, match="rotation is 30, which looks like degrees"):
        rs.phantoms.Ellipsoid((2, 1), rotation=30)


def test_the_pytorch_twins():
    torch = pytest.importorskip("torch")
    import raysum.torch as twins

    for call in (
        lambda **options: twins.parallel_beam(torch.arange(180.0), 4, **options),
        lambda **options: twins.cone_beam(torch.linspace(0, 360, 100), 4, **ORBIT, **options),
        lambda **options: twins.corrected(SCAN, roll=torch.tensor(10.0), **options),
    ):
        with pytest.raises(ValueError, match="looks like degrees"):
            call()
        assert call(check_angles=False).isfinite().all()


def test_the_astra_layer_takes_any_angles():
    from raysum import astra

    vectors = astra.geom_2vec(astra.create_proj_geom("parallel", 1, 4, np.arange(180.0)))["Vectors"]
    np.testing.assert_allclose(vectors[:, 0], np.sin(np.arange(180)), atol=1e-6)
