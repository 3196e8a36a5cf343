import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    """A plain Trainer writes its logs and checkpoints where it runs."""
    monkeypatch.chdir(tmp_path)
