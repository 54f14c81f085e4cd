import logging

import pytest


@pytest.fixture
def saved(tmp_path):
    """`saved(text)` is the path of a new file that holds exactly this text."""

    def save(content, name=None):
        path = tmp_path / (name or f"file{len(list(tmp_path.iterdir()))}")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def notes(caplog):
    """What the user was told, as `notes.text`."""
    caplog.set_level(logging.INFO, "flowjury")
    return caplog
