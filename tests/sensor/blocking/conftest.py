import pytest

from flowjury.sensor.blocking import blocker
from flowjury.store.database import open_store


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setattr(blocker, "find_protected", dict)
    with open_store(tmp_path / "s.db", create=True) as db:
        yield db
