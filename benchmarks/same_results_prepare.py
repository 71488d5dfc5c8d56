"""The cases of same_results.py for `raysum.prepare` and `find_axis`."""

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


def axis_case(beam: Any, angles: Any, cols: int, column: float, *, width: float = 1, faults: float = 0) -> Values:
    """`faults` is the size of the noise, the stripes and the air's flicker, as a share of the largest value."""
    images = images_of(beam(angles, (6, cols), axis_column=column), width=width)
    flaws = noise(images.shape) + noise(images.shape[1:], seed=1) + noise((len(angles), 1, 1), seed=2)
    return {"column": rs.find_axis(images + faults * images.max() * flaws, angles)}


def cylinder_case() -> Values:
    scan = rs.parallel_beam(arc(180, 60), 96, axis_column=44.3)
    images = rs.phantoms.project(rs.phantoms.Ellipsoid((30, 30), density=0.02), scan) + 0.005 * noise(scan.shape)
    return {"column": rs.find_axis(images, arc(180, 60))}


def prepare(device: str) -> Cases:
    yield "correction", correction_case
    yield "rings_and_binning", rings_and_binning_case
    yield "axis-cylinder", cylinder_case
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
