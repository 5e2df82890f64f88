import shutil
from pathlib import Path

import pytest


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("own_learners.py"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
