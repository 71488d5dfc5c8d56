"""A rank that leaves ends the job if the others wait for it, and only then. Savers keep what is there."""

import numpy as np
import pytest

import raysum as rs
from launching import mpirun
from support import half_turn

IMPORTS = ["import raysum as rs\nfrom mpi4py import MPI", "from mpi4py import MPI\nimport raysum as rs"]
PROJECT = "rs.project_file('volume.npy', '{}.npy', scan='scan.json', device='cpu', comm={})"


@pytest.fixture
def run(tmp_path):
    np.save(tmp_path / "volume.npy", np.ones((4, 8, 8)))
    rs.parallel_beam(half_turn(8), (4, 12)).save(tmp_path / "scan.json")

    def run(*lines, imports=IMPORTS[0], ranks=2):
        (tmp_path / "job.py").write_text("\n".join(["import sys", imports, "world = MPI.COMM_WORLD", *lines, ""]))
        return mpirun(ranks, "job.py", folder=tmp_path)

    return run


@pytest.mark.parametrize(
    ("imports", "leave", "call"),
    [
        (IMPORTS[0], "sys.exit(3)", "rs.reconstruct_file('volume.npy', 'x.npy', comm=world)"),
        (IMPORTS[1], "1 / 0", PROJECT.format("y", "world")),
        (IMPORTS[1], "sys.exit()", "rs.io.create('x.npy', (2, 2, 2), comm=world)"),
        (IMPORTS[0], "raise SystemExit(3)", "import raysum.mpi"),
    ],
    ids=["reconstruct_file", "project_file", "create", "import"],
)
def test_a_rank_that_leaves_before_a_shared_call_ends_the_job(run, imports, leave, call):
    done = run(f"if world.rank == 1: {leave}", call, imports=imports)
    assert done.returncode != 0
    assert "Rank 1 has failed, which ends the job:\nIt has exited, but rank 0 waits" in done.stderr


def test_so_does_one_that_leaves_between_two(run):
    done = run(PROJECT.format("y", "world"), "if world.rank == 0: sys.exit(3)", PROJECT.format("z", "world"))
    assert done.returncode != 0
    assert "Rank 0 has exited without making this call" in done.stderr


def test_a_rank_that_leaves_stays_out_of_mpi_finalize_while_any_linked_rank_runs(run):
    done = run(
        "import atexit, os, time",
        "atexit.register(lambda: open(f'finalizing {world.rank}', 'w').close())",
        "import raysum.mpi",
        "if world.rank == 0: time.sleep(1); assert not [name for name in os.listdir() if 'finalizing' in name]",
        ranks=3,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            ["if world.rank == 1: sys.exit()", "import raysum.mpi"],
            "Rank 1 has failed, which ends the job:\nIt has exited",
        ),
        (
            [
                "group = world.Split(world.rank // 2)",
                "if world.rank == 2: sys.exit()",
                "writer = rs.io.create('x.npy', (2, 2, 2), comm=group)",
                "if world.rank == 1: 1 / 0",
                "writer.close()",
            ],
            "ZeroDivisionError",
        ),
    ],
    ids=["no link", "a link of some"],
)
def test_a_job_with_a_rank_in_mpi_finalize_ends_without_an_abort(run, lines, message, tmp_path):
    """Open MPI's mpirun can hang if it has to kill such a rank."""
    done = run(*lines, ranks=3)
    assert done.returncode != 0
    assert message in done.stderr
    assert done.stderr.count("has failed") == 1
    assert "MPI_ABORT" not in done.stderr
    assert not list(tmp_path.glob("x.npy*"))


def test_a_rank_that_is_busy_elsewhere_is_killed_in_the_end(run):
    done = run(
        "from raysum._distributed import ending",
        "ending._PATIENCE_SECONDS = 0.2",
        "if world.rank == 1: 1 / 0",
        "world.Barrier()",
    )
    assert done.returncode != 0
    assert "ZeroDivisionError" in done.stderr


def test_a_rank_that_nobody_waits_for_may_leave(run, tmp_path):
    late = "if world.rank == 1: __import__('time').sleep(0.7)"
    group = "group = world.Split(world.rank // 2)"
    done = run(group, "if world.rank == 2: sys.exit()", late, PROJECT.format("y", "group"), ranks=3)
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "y.npy")[0, :, 5] == pytest.approx(8)


def test_ranks_replace_a_file_only_with_force(run, tmp_path):
    done = run(
        "import numpy as np, raysum.mpi",
        "A = raysum.mpi.Projector(rs.Grid((4, 8, 8)), rs.Scan.load('scan.json'), device='cpu')",
        "for save, shape in [(A.save_volume, A.volume_shape), (A.save_projections, A.projections_shape)]:",
        "    with np.testing.assert_raises_regex(FileExistsError, 'force=True'):",
        "        save('volume.npy', np.zeros(shape))",
        "assert np.load('volume.npy').min() == 1",
        "A.save_volume('volume.npy', np.full(A.volume_shape, 2), force=True)",
    )
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "volume.npy").min() == 2
    assert not list(tmp_path.glob("*.partial"))
