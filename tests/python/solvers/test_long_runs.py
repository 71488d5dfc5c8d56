"""Ctrl-C and the progress bar."""

import contextlib
import fcntl
import io
import os
import re
import signal
import struct
import subprocess
import sys
import termios
import time

import numpy as np
import pytest

import raysum as rs
from raysum._reconstruct import progress

BEAMS = {
    "tilted": "rs.parallel_beam(angles, detector, tilt=0.3)",
    "cone": "rs.cone_beam(angles, detector, source_distance=200, detector_distance=0)",
}

INTERRUPTED = """
import signal, time
import numpy as np, raysum as rs
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background inherits that it is ignored.
angles, detector = np.linspace(0, 6, 400), ({size},) * 2
scan = {scan}
options = dict(device={device!r}, threads=2, supersampling=16)  # seconds for each call
A = rs.Projector(rs.Grid(({size},) * 3), scan, **options)
limited = rs.Projector(A.grid, scan, memory_limit=40 * {size} ** 3, **options)
y = np.ones(A.scan.shape, np.float32)
again = lambda: np.array([rs.cgls(each[:1], y[:1], iterations=1) for each in (A, limited)])
expected = again()
solve = lambda: rs.sirt(A, y, callback=lambda state: print("iterated"))
for call in (solve, A.norm, lambda: A.T(y), lambda: limited.T(y)):
    try:
        print("starting", flush=True)
        call()
    except KeyboardInterrupt:
        print(time.monotonic(), flush=True)
print((again() == expected).all())
"""


@pytest.mark.parametrize(
    ("device", "size", "beam"),
    [
        *(("cpu", 48, beam) for beam in BEAMS),
        pytest.param("cuda", 192, "tilted", marks=[pytest.mark.gpu, pytest.mark.exclusive]),
    ],
)
def test_ctrl_c_ends_a_long_iteration_within_a_second(device, size, beam):
    code = INTERRUPTED.format(device=device, size=size, scan=BEAMS[beam])
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        try:
            for _ in range(4):
                assert child.stdout.readline() == "starting\n"
                time.sleep(0.3)
                sent = time.monotonic()
                child.send_signal(signal.SIGINT)
                assert float(child.stdout.readline()) - sent < 1
            assert child.stdout.read() == "True\n"
            assert child.wait() == 0
        finally:
            child.kill()


def shown_on_a_terminal(call):
    reader, writer = os.openpty()
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    with open(writer, "w", encoding="utf-8") as terminal, contextlib.redirect_stderr(terminal):
        call()
    text = b""
    with open(reader, "rb", buffering=0) as screen, contextlib.suppress(OSError):  # That is how Linux reports the end.
        while part := screen.read(4096):
            text += part
    return text.decode()


@pytest.fixture(params=["tqdm", "plain"])
def bar(request, monkeypatch):
    """The pattern of the last drawing, given the iterations done."""
    monkeypatch.setattr(progress, "_DELAY", 0.2)
    if request.param == "tqdm":
        pytest.importorskip("tqdm")
        return r"\rsirt: +\d+%\|[^\r]*\| {}/5 \[[^\r]*\r?\n$"
    monkeypatch.setitem(sys.modules, "tqdm", None)
    return r"\rsirt: {}/5 iterations, \d+ s\r?\n$"


@pytest.fixture
def run(tiny):
    def solve(seconds=0, **options):
        options = {"callback": lambda state: time.sleep(seconds / 4)} | options
        rs.sirt(tiny, np.ones(tiny.scan.shape), iterations=5, **options)

    return solve


def test_a_long_run_shows_a_bar_on_a_terminal(run, bar):
    assert re.search(bar.format(5), shown_on_a_terminal(lambda: run(0.25)))


def test_a_short_run_shows_none(run):
    assert shown_on_a_terminal(run) == ""


def test_the_bar_can_be_forced_either_way(run, bar, capsys):
    assert shown_on_a_terminal(lambda: run(0.25, progress=False)) == ""
    run(progress=True, callback=None)
    assert re.search(bar.format(5), capsys.readouterr().err)


def test_a_notebook_gets_a_bar_and_a_file_does_not(run, bar):
    notebook, file = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})(), io.StringIO()
    for stream in (notebook, file):
        with contextlib.redirect_stderr(stream):
            run(0.25)
    assert re.search(bar.format(5), notebook.getvalue())
    assert file.getvalue() == ""


def test_an_error_leaves_the_bar_where_it_was_and_ends_its_line(run, bar, capsys):
    with pytest.raises(ZeroDivisionError):
        run(progress=True, callback=lambda state: 1 / (state.iteration - 3))
    assert re.search(bar.format(3), capsys.readouterr().err)
