"""What precedes the reconstruction is done once, and only when it is needed."""

import numpy as np

import raysum as rs
from image_cases import DEGREES, darks, exposed, flats, integrals, saved
from launching import mpirun
from support import distance, run_python

ON_EACH_RANK = """
from mpi4py import MPI
import raysum as rs
from raysum._pipeline import prepare

screen, calls = prepare.screen, []
prepare.screen = lambda *arguments: calls.append(1) or screen(*arguments)
report = rs.reconstruct_file("scan.npy", "shared.npy", comm=MPI.COMM_WORLD, **{options})
assert len(calls) == (MPI.COMM_WORLD.Get_rank() == 0)
assert report.notes == {notes}, report.notes
"""


def test_the_first_rank_screens_for_all(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    images, bright = exposed(integrals("small") + np.linspace(0, 0.2, len(DEGREES))[:, None, None]), flats(6)
    images[7], bright[2] = darks(2)
    for name, stack in {"scan.npy": images, "a.npy": bright, "b.npy": darks()}.items():
        saved(tmp_path, stack, name)
    options = {"angles": "0:180", "flats": "a.npy", "darks": "b.npy", "device": "cpu", "preview": False}
    report = rs.reconstruct_file("scan.npy", "alone.npy", **options)
    for finding in ("1 of the 90 images (7,", "1 of the 6 flats (2,", "each image is scaled"):
        assert finding in " ".join(report.notes)
    assert report.seconds["screening"] > 0
    done = mpirun(2, "-c", ON_EACH_RANK.format(options=options, notes=report.notes), folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert distance(np.load("shared.npy"), np.load("alone.npy")) < 1e-4


def test_the_readers_are_not_imported_before_the_device_can_start():
    assert run_python("import sys, raysum._command; print('raysum.io' in sys.modules)").strip() == "False"
