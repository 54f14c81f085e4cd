"""What a test does without the data or the tools that it needs."""

import os

import pytest


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and tests may not skip in CI")
    pytest.skip(reason)
