"""The cases of same_results.py for `raysum.prepare` and `find_axis`."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from same_results_inputs import Cases, Values, arc, cone, exposures, images_of, noise, rs


def correction_case() -> Values:
    frames, flats, darks = exposures(images_of(rs.parallel_beam(arc(180, 30), (5, 48))))
    plain = rs.prepare.line_integrals(frames, flats, darks)
    flats[:, 1, 7] = flats[:, 4] = 0  # A dead pixel and a dead row.
    flats[2, :, 10:30] //= 2  # A flat that saw the sample.
    darks[1] += 3000
    frames[3, 2, 20:22] = frames[4, 2, 10:25] = 0  # A short and a long run below the dark.
    return {
        "plain": plain,
        "faulty": rs.prepare.line_integrals(frames, flats, darks),
        "one_level": rs.prepare.line_integrals(frames, 22000, 100),
        "transmissions": rs.prepare.line_integrals(np.where(frames == 0, np.nan, frames / 22000)),
    }


def rings_and_binning_case() -> Values:
    images = images_of(rs.parallel_beam(arc(180, 60), (5, 64))) + 0.02 * noise((5, 64)) + 0.005 * noise((60, 5, 64))
    images[:, 1, 30] = 1.5  # A stuck column.
    images[:, 2, 40] += 0.5 * noise([60])  # A column that flickers.
    return {
        "rings": rs.prepare.remove_rings(images),
        "narrow_rings": rs.prepare.remove_rings(images[:, 0], 5),
        "binned": rs.prepare.binned(images, 2),
        "binned_unevenly": rs.prepare.binned(images, (2, 3)),
    }


def large_stack_case() -> Values:
    """Over a million pixels are corrected in pieces, and only some of the rows are searched for the axis."""
    angles = arc(180, 120)
    images = images_of(rs.parallel_beam(angles, (96, 96), axis_column=50.2), height=0.4)
    corrected = rs.prepare.line_integrals(*exposures(images))
    return {
        "corrected": corrected[::7],
        "column": rs.find_axis(corrected, angles),
        "column_in_noise": rs.find_axis(corrected + 0.4 * noise(images.shape), angles),
    }


def axis_case(beam: Any, angles: Any, cols: int, column: float, *, width: float = 1, faults: float = 0) -> Values:
    """`faults` is the size of the noise, the stripes and the air's flicker, as a share of the largest value."""
    images = images_of(beam(angles, (6, cols), axis_column=column), width=width)
    flaws = noise(images.shape) + noise(images.shape[1:], seed=1) + noise((len(angles), 1, 1), seed=2)
    return {"column": rs.find_axis(images + faults * images.max() * flaws, angles)}


def cylinder_case(angles: Any, roughness: float) -> Values:
    """A cylinder on the axis, with grains of this radius on its surface."""
    scan = rs.parallel_beam(angles, 96, axis_column=44.3)
    grains = [((roughness,) * 2, (30 * np.cos(turn), 30 * np.sin(turn))) for turn in 7 * noise([20]) if roughness]
    phantom = [rs.phantoms.Ellipsoid(*part, density=0.02) for part in [((30, 30), (0, 0)), *grains]]
    images = rs.phantoms.project(phantom, scan) + 0.005 * noise(scan.shape)
    return {"column": rs.find_axis(images, angles)}


def hard_axis_case(seed: int) -> Values:
    """A random scan of a kind that leaves doubt: noisy, on a short arc, with few columns, or of a plain cylinder."""
    random = np.random.default_rng(seed)
    angles = arc(random.choice([40, 110, 150, 180, 180, 200, 360]), random.choice([20, 48, 64]))
    cols, radius = int(random.choice([12, 40, 64, 64])), random.choice([0.2, 0.35, 0.7])
    scan = rs.parallel_beam(angles, (24, cols), axis_column=(cols - 1) * random.choice([0.5, 0.5, 0.46, 0.2]))
    cylinder = rs.phantoms.Ellipsoid((radius * cols, radius * cols, 1e3), density=0.02)
    images = rs.phantoms.project(cylinder, scan) if seed % 2 else images_of(scan, width=radius / 0.3)
    flaws = random.choice([0.002, 0.05, 0.3]) * noise(scan.shape, seed) + random.choice([0, 0.1]) * np.linspace(
        0, 1, cols
    )
    try:
        return {"column": rs.find_axis(images + images.max() * flaws, angles)}
    except ValueError as error:
        return {"refusal": str(error)}


def prepare(device: str) -> Cases:
    yield "correction", correction_case
    yield "rings_and_binning", rings_and_binning_case
    yield "large_stack", large_stack_case
    for degrees, roughness in itertools.product([130, 180, 360], [0, 1]):
        yield f"axis-cylinder_{degrees}-roughness_{roughness}", partial(cylinder_case, arc(degrees, 60), roughness)
    for seed in range(48):
        yield f"axis-hard_{seed:02}", partial(hard_axis_case, seed)
    parallel = partial(axis_case, rs.parallel_beam)
    yield "axis-limited_arc", partial(parallel, arc(140, 70), 96, 50.2)
    yield "axis-few_columns", partial(parallel, arc(180, 30), 14, 6.8)
    scans = {
        "half_turn": partial(parallel, arc(180, 90), 96, 50.2),
        "half_turn_wide_object": partial(parallel, arc(180, 90), 96, 45.7, width=2.2),
        "three_quarter_turn": partial(parallel, arc(270, 90), 96, 50.2),
        "full_turn": partial(parallel, arc(360, 91), 96, 43.6),
        "golden_angles": partial(parallel, np.arange(100) * np.pi * (3 - np.sqrt(5)), 96, 43.6),
        "half_acquisition": partial(parallel, arc(360, 120), 96, 16.4, width=2),
        "fan": partial(axis_case, cone, arc(360, 120), 96, 51.3),
    }
    for name, case in scans.items():
        for faults in 0, 0.02, 0.1:
            yield f"axis-{name}-faults_{round(100 * faults)}", partial(case, faults=faults)
