import shutil

import pytest

from flowjury.cli.demo import CAPTURE
from flowjury.console.access import Access
from flowjury.pipeline.jury import Jury
from flowjury.pipeline.recorder import Recorder
from flowjury.readers.traffic import Traffic
from flowjury.store.database import open_store
from testing.console import TOKEN, staged


@pytest.fixture(scope="session")
def demo_store(tmp_path_factory):
    path, traffic = tmp_path_factory.mktemp("console") / "demo.db", Traffic(CAPTURE)
    detector, recorder = Jury(["signatures"]).detector(traffic), Recorder(traffic.features, False)
    with open_store(path, create=True) as db:
        recorder.save_run(db, detector.find(traffic, recorder.add), detector)
    return path


@pytest.fixture(scope="session")
def _running(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("console") / "served.db", Access(TOKEN)) as stage:
        yield stage


@pytest.fixture
def stage(_running, demo_store):
    """The console, over a fresh copy of the demo's store."""
    for file in _running.store.parent.iterdir():
        file.unlink()
    shutil.copy(demo_store, _running.store)
    return _running
