"""Random scans with a known axis, from the exact chords of ellipses."""

import numpy as np

import raysum as rs

ANGLES = {
    "half": lambda rng, n: np.arange(n) * np.pi / n,
    "half inclusive": lambda rng, n: np.linspace(0, np.pi, n + 1),
    "half uneven": lambda rng, n: (np.arange(n) + rng.uniform(-0.45, 0.45, n)) * np.pi / n,
    "half golden": lambda rng, n: np.arange(n) * np.pi * (5**0.5 - 1) / 2 % np.pi,
    "half and more": lambda rng, n: np.linspace(0, rng.uniform(1.02, 1.8) * np.pi, n),
    "full": lambda rng, n: np.arange(2 * n + n % 2) * 2 * np.pi / (2 * n + n % 2),
    "full inclusive": lambda rng, n: np.linspace(0, 2 * np.pi, 2 * n),
    "full random": lambda rng, n: rng.uniform(0, 2 * np.pi, 2 * n),
    "full thrice": lambda rng, n: np.linspace(0, 6 * np.pi, 3 * n),
}
ARCS = {f"arc {arc}": lambda rng, n, arc=arc: np.linspace(0, np.radians(arc), n) for arc in (60, 120, 165)}


def phantom(rng, radius):
    """A body with inclusions, or now and then only scattered pieces."""
    parts = []
    if rng.random() < 0.75:
        axes = radius * rng.uniform(0.55, 0.9, 2)
        parts.append((1.0, axes, radius * rng.uniform(-0.07, 0.07, 2)))
    for _ in range(rng.integers(3, 20)):
        turn = rng.uniform(0, 2 * np.pi)
        center = 0.7 * radius * rng.random() ** 0.5 * np.array([np.cos(turn), np.sin(turn)])
        parts.append((rng.uniform(0.3, 1.5), radius * rng.uniform(0.02, 0.22, 2), center))
    return [
        rs.phantoms.Ellipsoid(center=center, semi_axes=axes, density=density, rotation=rng.uniform(0, np.pi))
        for density, axes, center in parts
    ]


def case(seed, angles, place="near", fan=False, faults=(), noise=0.02, cols=None, views=None):
    """A sinogram whose largest value is 1 before the faults, its angles and its axis column."""
    rng = np.random.default_rng(seed)
    cols = cols or int(rng.integers(128, 400))
    angles = (ANGLES | ARCS)[angles](rng, views or int(rng.integers(90, 300)))
    angles = rng.permutation(angles * rng.choice([-1, 1]) + rng.uniform(-7, 7))
    short = {  # from the axis to the nearer edge
        "near": cols * rng.uniform(0.44, 0.5),
        "wide": cols * rng.uniform(0.35, 0.5),
        "far": cols * rng.uniform(0.15, 0.3),
        "edge": rng.uniform(10, 20),
    }[place]
    column = short if rng.random() < 0.5 else cols - 1 - short
    radius = {"near": short, "wide": cols * rng.uniform(0.8, 1.3), "far": short * rng.uniform(1, 2.5)}
    radius = radius.get(place, cols - short)
    if fan:
        distance = max(radius, cols / 2) * rng.uniform(2, 8)
        scan = rs.cone_beam(angles, cols, source_distance=distance, detector_distance=0, axis_column=column)
    else:
        scan = rs.parallel_beam(angles, cols, axis_column=column)
    sinogram = rs.phantoms.project(phantom(rng, radius), scan, supersampling=2)
    sinogram /= sinogram.max()
    if "air" in faults:
        x = np.linspace(-1, 1, cols)
        sinogram += 0.3 + rng.uniform(-0.15, 0.15) * x + 0.05 * x**2 + 0.02 * np.sin(3 * x + rng.uniform(0, 6))
        sinogram += rng.normal(0, 0.03, (len(angles), 1))
    if "rings" in faults:
        sinogram += rng.normal(0, 0.005, cols) + rng.normal(0, 0.15, cols) * (rng.random(cols) < 0.03)
        sinogram[rng.random(sinogram.shape) < 3e-4] = 14
    if "noise" in faults:
        sinogram += rng.normal(0, noise, sinogram.shape)
    return sinogram, angles, column
