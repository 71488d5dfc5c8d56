import numpy as np
import pytest

pytest.importorskip("h5py")
pytest.importorskip("mrcfile")
pytest.importorskip("tifffile")

import same_results

ONLY = ["--only", "kernels/fan-default-fast", "files/to_h5"]


@pytest.fixture
def folders(tmp_path):
    for age in "old", "new":
        assert same_results.main(["record", str(tmp_path / age), *ONLY]) == 0
    return tmp_path / "old", tmp_path / "new"


def compared(folders, capsys):
    capsys.readouterr()
    return same_results.main(["compare", *map(str, folders)]), capsys.readouterr().out


def spoil(path, name, change):
    with np.load(path) as file:
        results = dict(file)
    np.savez(path, **results | {name: change(results[name])})


def test_two_recordings_are_the_same(folders, capsys):
    status, printed = compared(folders, capsys)
    assert status == 0
    assert printed.startswith("5 of 5 cases are the same")


def test_one_bit_other_words_and_a_missing_case_are_listed_apart(folders, capsys):
    def flip_a_bit(volume):
        volume.view(np.uint32)[4, 20, 20] ^= 1
        return volume

    spoil(folders[1] / "files/to_h5.npz", "volume", flip_a_bit)
    spoil(folders[1] / "kernels/fan-default-fast.npz", "kernels", lambda _: "other kernels")
    (folders[1] / "kernels/fan-default-fast-batch.npz").unlink()
    status, printed = compared(folders, capsys)
    assert status == 1
    assert "Numbers:\n  files/to_h5 [volume] relative error" in printed
    assert "Text:\n  kernels/fan-default-fast [kernels] was" in printed
    assert "Missing:\n  kernels/fan-default-fast-batch is not in the new" in printed
    assert "2 of 5 cases" in printed


def test_a_failing_case_does_not_end_the_run_and_never_counts_as_the_same(tmp_path, monkeypatch, capsys):
    cases = {"broken": lambda: 1 / 0, "sound": lambda: {"value": np.nan}}
    monkeypatch.setattr(same_results, "GROUPS", {"made_up": lambda device: cases.items()})
    assert same_results.main(["record", str(tmp_path)]) == 1
    status, printed = compared([tmp_path, tmp_path], capsys)
    assert status == 1
    assert "made_up/broken failed in the old recording: ZeroDivisionError" in printed
    assert "1 of 2 cases" in printed


def test_empty_folders_are_not_the_same(tmp_path, capsys):
    assert compared([tmp_path, tmp_path], capsys)[0] == 1
