import pytest


@pytest.fixture(autouse=True)
def user_cache(tmp_path, monkeypatch):
    """In place of the real one."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "user cache")
    return tmp_path / "user cache"
