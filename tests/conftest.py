import json
import os
import threading
from pathlib import Path

import pytest
from hypothesis import settings

import zoo
from tests.chat_endpoint import Endpoint
from tests.helpers import TINY
from zoo import registry
from zoo.cli.main import main
from zoo.simulation import Platform

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ZOO_DATA"):
        pytest.skip("set ZOO_DATA to the folder of real data")
    return Path(os.environ["ZOO_DATA"])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ZOO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def town():
    return Platform(size=300, days=8, active_share=0.35)


@pytest.fixture(scope="session")
def files(town, tmp_path_factory):
    """The small town as a user's files."""
    folder = tmp_path_factory.mktemp("town")
    town.posts.write_csv(folder / "posts.csv")
    town.events.write_csv(folder / "events.csv")
    town.users.write_csv(folder / "users.csv")
    (folder / "keywords.txt").write_text("\n".join(town.keywords))
    return folder


@pytest.fixture(scope="session")
def retrieved(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("retrieved")
    return zoo.retrieve(files / "posts.csv", files / "keywords.txt", encoder=TINY, out=out)


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution's metadata on the path, as pip would."""

    def install(package, entry_points, code=tmp_path):
        (info := tmp_path / f"{package}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(entry_points)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.syspath_prepend(code)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        registry.installed.cache_clear()

    yield install
    registry.installed.cache_clear()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the real command line in an empty folder. Returns its JSON, or its error message."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        capsys.readouterr()
        status = main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        assert status == (2 if fails else 0), printed.err
        assert not (fails and printed.out)
        return printed.err if fails else json.loads(printed.out)

    return run
