import pytest

from annotation.views import status


@pytest.fixture(autouse=True)
def _disable_health_cache(monkeypatch):
    """The endpoint caches its result for some seconds, so its content and its queries would depend on the clock."""
    monkeypatch.setattr(status, "_check_components", status._check_components.__wrapped__)
