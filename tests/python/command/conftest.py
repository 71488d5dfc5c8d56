import pytest


@pytest.fixture
def raysum(capsys, tmp_path, monkeypatch):
    from command_support import Command

    monkeypatch.chdir(tmp_path)
    return Command(capsys)
