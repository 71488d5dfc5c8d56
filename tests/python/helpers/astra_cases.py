"""The names of the results that were recorded from ASTRA."""

CASES = [
    "parallel",
    "parallel_window",
    "parallel3d",
    "parallel3d_spacing",
    "parallel3d_window",
    "parallel3d_shifted",
    "parallel3d_supersampled",  # The option had no effect on this recording: it has one ray per pixel.
    "parallel3d_vec",
    "parallel3d_vec_window",
    "fanflat",
    "cone",
    "cone_window",
    "cone_small_voxels",
    "cone_vec",
    "cyl_cone_vec",
]
