import pytest

from edge_osr.sources.live import dead_pictures, fast_readings, watched_folder
from edge_osr.sources.live import source as live


@pytest.fixture
def quick_faults(monkeypatch):
    """Shortens the waits before a fault."""
    monkeypatch.setattr(live, "QUIET_LIMIT_S", 1.0)
    monkeypatch.setattr(live, "DEAD_LIMIT_S", 0.5)
    monkeypatch.setattr(live, "LONGEST_RETRY_S", 0.3)
    monkeypatch.setattr(dead_pictures, "FROZEN_S", 1.5)
    monkeypatch.setattr(fast_readings, "FROZEN_S", 0.5)
    monkeypatch.setattr(watched_folder, "SETTLE_S", 0.2)
    monkeypatch.setattr(watched_folder, "GIVE_UP_S", 2.0)
