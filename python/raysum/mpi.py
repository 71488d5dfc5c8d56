"""One reconstruction on several processes or machines, started with ``mpirun -n N python script.py``.

    A = raysum.mpi.Projector(grid, scan)
    rows = np.load("projections.npy", mmap_mode="r")[A.projections_index]
    slab = raysum.sirt(A, rows)
    A.save_volume("volume.npy", slab)

Every rank must import this module. From then on, an uncaught exception on one rank ends the whole job.
"""

from . import _pickling
from ._distributed import link
from ._distributed.shared_projector import Projector

__all__ = ["Projector"]

_pickling.publish(globals())
link.link_for(None)  # The link is made at once, so that it also tells of a rank that exits before its first projector.
