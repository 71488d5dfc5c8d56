"""One Octave process for all tests of the MATLAB interface. Arrays travel through MAT files."""

import os
import select
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import raysum as rs

BUILD = Path(rs.__file__).parents[2] / "matlab"
TOOLBOX = BUILD / "toolbox"
DONE = b"<<done>>"


class OctaveError(Exception):
    """Its text is the identifier, a space and the message."""


class Octave:
    def __init__(self, folder):
        self.folder = folder
        command = ["octave-cli", "--norc", "--quiet", "--no-history", "--no-line-editing", "--interactive"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        # Left to itself, glibc keeps tens of megabytes of freed arrays, which would pass for a leak.
        environment = {**os.environ, "MALLOC_MMAP_THRESHOLD_": "131072"}
        self.process = subprocess.Popen(command, cwd=folder, env=environment, bufsize=0, **pipes)
        self.send(f"PS1(''); crash_dumps_octave_core(false); addpath('{TOOLBOX}', '{TOOLBOX}/astra', '{BUILD}');")
        self.wait()

    def close(self):
        try:
            printed, _ = self.process.communicate(b"exit\n", timeout=60)
        finally:
            self.process.kill()
        assert self.process.returncode == 0, printed

    def send(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    def read_until(self, marker):
        printed = b""
        while marker not in printed:
            assert select.select([self.process.stdout], [], [], 120)[0], f"Octave hangs after: {printed}"
            printed += (part := self.process.stdout.read(65536))
            assert part, f"Octave has ended after: {printed}"
        return printed.partition(marker)[0].decode(errors="replace")

    def wait(self):
        self.send(f"disp('{DONE.decode()}'); fflush(stdout);")
        return self.read_until(DONE)

    def __call__(self, code, outputs="", **inputs):
        """Runs the code with these variables. Returns those that `outputs` names, and what was `printed`."""
        from scipy.io import loadmat, savemat

        savemat(self.folder / "in.mat", {"unused": 0, **inputs})
        (self.folder / "code.m").write_text(code)
        self.send(
            "clear -v; load in.mat; try, eval(fileread('code.m')); failure = 0; "
            "catch cause, failure = [cause.identifier ' ' cause.message]; end"
        )
        self.send(f"if ischar(failure), save -v6 out.mat failure; else save -v6 out.mat failure {outputs}; end")
        printed = self.wait()
        assert (self.folder / "out.mat").exists(), printed
        variables = loadmat(self.folder / "out.mat")
        (self.folder / "out.mat").unlink()
        if variables["failure"].dtype.kind == "U":
            raise OctaveError(variables["failure"].item())
        return SimpleNamespace(printed=printed, **{name: variables[name] for name in outputs.split()})


@pytest.fixture(scope="session")
def octave(tmp_path_factory):
    if not (shutil.which("octave-cli") and (TOOLBOX / "raysum_mex.mex").exists()):
        stop = pytest.fail if os.environ.get("RAYSUM_REQUIRE_OCTAVE") == "1" else pytest.skip
        stop("Octave, or the MEX file for it, is absent")
    session = Octave(tmp_path_factory.mktemp("octave"))
    yield session
    session.close()
