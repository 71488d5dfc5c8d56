import re
import sys

import pytest

import astra_script


def test_raysum_alone_recovers_the_phantom(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["astra_script.py", "--only-raysum", "--shrink", "16"])
    astra_script.main()
    printed = capsys.readouterr().out
    *parts, whole = map(float, re.findall(r"\| ([\d.]+) \|", printed))
    assert len(parts) == 8
    assert whole == pytest.approx(sum(parts), abs=0.5)
    assert float(re.search(r"([\d.]+)% from the phantom", printed)[1]) < 25


def test_another_result_and_a_missed_goal_end_the_run(monkeypatch, tmp_path, capsys):
    """The stand-in for ASTRA is Raysum, with an iteration too few."""
    (tmp_path / "astra.py").write_text(
        "import sys, raysum.astra as astra\n"
        "run = astra.algorithm.run\n"
        "astra.algorithm.run = lambda i, iterations: run(i, iterations - 1)\n"
        "sys.modules['astra'] = astra\n"
    )
    path = {"PYTHONPATH": ":".join([str(tmp_path), *sys.path])}
    monkeypatch.setitem(astra_script.LAUNCHERS, "ASTRA", (astra_script.LAUNCHERS["ASTRA"][0], path))
    monkeypatch.setattr(astra_script, "GOAL", 1000)
    monkeypatch.setattr(sys, "argv", ["astra_script.py", "--shrink", "32", "--iterations", "2"])
    with pytest.raises(SystemExit, match=r"^SIRT is off by more than 0\.02\. The whole is under 1000 times as fast\.$"):
        astra_script.main()
    assert "BP is 0.0e+00 from" in capsys.readouterr().out
