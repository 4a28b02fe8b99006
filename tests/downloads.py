"""What the scripts in .ci fetch for the tests."""

import os
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "streambin")


def downloaded(folder, script):
    """Return a folder that `script` fills. Without it, skip the test, or in CI fail it."""
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip
        stop(f"{folder} is missing: run {script}")
    return folder
