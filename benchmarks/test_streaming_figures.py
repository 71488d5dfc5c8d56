import sys

import pytest

import streaming


@pytest.fixture(autouse=True)
def _shrunk(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["streaming.py", "--on-cpu", "--shrink", "32"])


def test_every_figure_is_measured(capsys):
    streaming.main()
    values = [float(line.split(" | ")[1].split()[0]) for line in capsys.readouterr().out.splitlines()[4:]]
    assert len(values) == 13
    assert min(values) > 0


def test_a_wrong_result_ends_the_run(monkeypatch):
    monkeypatch.setattr(streaming.Raysum, "forward", lambda self, volume, projections: projections.fill(1))
    with pytest.raises(SystemExit, match="parallel-1024, forward, with the limit None is off by"):
        streaming.main()
