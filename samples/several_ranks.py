"""A cone-beam reconstruction in which no process holds the whole volume: mpirun -n 3 python several_ranks.py"""

import numpy as np

import raysum as rs
import raysum.mpi

grid = rs.Grid((48, 48, 48))
angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
scan = rs.cone_beam(angles, (56, 56), 2.0, source_distance=150, detector_distance=150)
A = raysum.mpi.Projector(grid, scan)

# A ball of 0.02 per unit length. Measured data would be np.load(path, mmap_mode="r")[A.projections_index].
z, y, x = np.ogrid[A.volume_index[1:]]
rows = A(0.02 * ((z - 23.5) ** 2 + (y - 23.5) ** 2 + (x - 23.5) ** 2 < 18**2))

slab = rs.cgls(A, rows, iterations=10)
A.save_volume("ball.npy", slab, force=True)
print(f"Rank {A.rank} reconstructed a slab of {slab.shape} from projections of {rows.shape}.")
