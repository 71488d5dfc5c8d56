"""What the gateway does to Octave's process: exceptions, clearing, forged values, memory and Ctrl-C."""

import re
import signal
import time
from pathlib import Path

import pytest

from octave_session import OctaveError

SETUP = """
grid = raysum.Grid([3 5 7]); scan = raysum.parallel_beam(1:8, [9 6]); A = raysum.Projector(grid, scan, 'device', 'cpu');
x = ones(3, 5, 7); y = A * x;
"""


def megabytes(octave, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{octave.process.pid}/status").read_text())[1]) / 1024


@pytest.mark.parametrize(
    ("fault", "expected"),
    list(
        enumerate(
            [
                r"raysum:invalidArgument .*100%s \\n$",
                "raysum:outOfMemory",
                "raysum:deviceUnavailable",
                "raysum:deviceFailure",
                "raysum:restartRequired",
                "raysum:outOfMemory",
                "raysum:internal .*x{4000}",
                "raysum:internal .*unknown type",
                "test:interpreter .*Its own",
            ],
            start=1,
        )
    ),
)
def test_any_exception_unwinds_and_becomes_an_error(octave, fault, expected):
    with pytest.raises(OctaveError, match=f"^{expected}"):
        octave(f"raysum_faults({fault})")
    counts = octave("[made, destroyed] = raysum_faults();", "made destroyed")
    assert counts.made.item() == counts.destroyed.item() > 0


@pytest.mark.parametrize(
    "forget",
    [
        "clear mex",
        "clear raysum_mex",
        "raysum.release_cached_memory()",
        "arrayfun(@(n) norm(raysum.Projector(raysum.Grid([n 2 2]), raysum.parallel_beam(0, [2 2]))), 1:9)",
    ],
)
def test_projectors_outlive_what_was_prepared_for_them(octave, forget):
    octave(f"""{SETUP} part = A.subset([2 5]); expected = raysum.cgls(A, y, 'iterations', 3);
        {forget};
        assert(isequal(A * x, y) && isequal(part * x, y(:, :, [2 5])));
        assert(isequal(raysum.cgls(A, y, 'iterations', 3, 'callback', @(state) eval('{forget};')), expected));""")


def test_clear_all_leaves_a_working_package(octave):
    expected = octave(SETUP, "y").y
    in_callback = "raysum.sirt(A, y, 'iterations', 2, 'callback', @(state) evalin('base', 'clear all'));"
    assert (octave(f"{SETUP} clear all; {SETUP} {in_callback} {SETUP}", "y").y == expected).all()


def test_forged_values_are_refused(octave):
    result = octave(
        SETUP
        + """
        junk = {{}, {1}, cell(1, 2), 'text', -1, NaN, 1e300, [2 2; 2 2], struct(), struct('kind', {}), 1i, @sin};
        [tried, refused] = deal(0);
        for path = {'kind', 'grid', 'scan', 'options', 'views', 'grid.shape', 'scan.beam', 'scan.detector', 'scan.u'}
            parts = strsplit(path{1}, '.');
            for value = junk(1 + strcmp(path{1}, 'options'):end)
                tried = tried + 1;
                try
                    raysum_mex('forward_project', setfield(A.native, parts{:}, value{1}), x);
                catch cause
                    refused = refused + strcmp(cause.identifier, 'raysum:invalidArgument');
                end
            end
        end
        """,
        "tried refused",
    )
    assert result.tried.item() == result.refused.item() == 107
    for call in [
        "()",
        "('nothing')",
        "('present_volume', 1)",
        "('present_volume', NaN)",
        "('scan', struct('kind', 1))",
    ]:
        with pytest.raises(OctaveError, match=r"^raysum:invalidArgument"):
            octave(f"raysum_mex{call}")


def test_single_arrays_are_not_copied(octave):
    """The volume takes 64 MB. A double one shows that a copy would be seen."""
    growth = {}
    for kind in ("single", "double"):
        octave("")
        octave.send(
            f"x = ones(256, 256, 256, '{kind}'); A = raysum.Projector(raysum.Grid(size(x)), "
            "raysum.parallel_beam(0, [2 2]), 'device', 'cpu', 'threads', 1);"
        )
        octave.wait()
        Path(f"/proc/{octave.process.pid}/clear_refs").write_text("5")  # The peak starts anew.
        before = megabytes(octave, "VmRSS")
        octave.send("y = A * x; disp(y(1))")
        assert octave.wait().strip() == "256"
        growth[kind] = megabytes(octave, "VmHWM") - before
    assert growth["single"] < 32 < growth["double"]


@pytest.mark.parametrize("period", [10, 1000], ids=["cleared", "never cleared"])
def test_errors_and_clearing_leak_nothing(octave, period):
    """Each round would lose at least 1 MB with any of its arrays or projectors."""
    rounds = """
        grid = raysum.Grid([512 512]); x = ones(512);
        for round = 1:%d
            A = raysum.Projector(grid, raysum.parallel_beam(round + (1:2), 8), 'device', 'cpu', 'threads', 1);
            y = A * x;
            raysum.Projector(grid, raysum.parallel_beam(round + (1:20000), 8, 'check_angles', false), 'device', 'cpu');
            try, raysum.sirt(A, y, 'start', x, 'relaxation', 9); end
            try, raysum.sirt(A, y, 'start', x, 'callback', @(state) error('%%d', numel(state.volume()))); end
            if mod(round, period) == 0, clear raysum_mex, end
        end
        """
    octave(rounds % 10, period=float(period))
    before = megabytes(octave, "VmRSS")
    octave(rounds % 40, period=float(period))
    assert megabytes(octave, "VmRSS") - before < 10


def test_ctrl_c_ends_a_run(octave):
    octave(SETUP)
    octave.send("disp('started'); fflush(stdout); raysum.sirt(A, y, 'iterations', 2e9); disp('finished');")
    octave.read_until(b"started")
    time.sleep(0.3)
    octave.process.send_signal(signal.SIGINT)
    octave.send("disp(isequal(A * x, y))")
    assert octave.wait().split() == ["1"]
