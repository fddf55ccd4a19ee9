import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from django.db import transaction
from hypothesis import HealthCheck, settings

from tests.experiments import fake_child  # noqa: F401
from tests.factories import Study
from tests.installation import Installation
from tests.llm_server import LlmServer
from tests.modeling.conftest import tiny_encoders  # noqa: F401

# Two test processes share the cores, and torch's threads would only contend for them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"In CI only the GPU tests may skip: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"db", "installation", "empty_installation"} & set(item.fixturenames) and not item.get_closest_marker(
            "once"
        ):
            item.add_marker("database")


@pytest.fixture(scope="session")
def corpora():
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("The real corpora are not in ../shared/data.")
    return directory


@pytest.fixture(scope="session")
def expected(corpora):
    return json.loads((corpora / "expected.json").read_text())


@pytest.fixture
def db(db, settings, tmp_path_factory):
    """Stored files are not rolled back, and on SQLite the next test's projects take the same ids."""
    settings.MEDIA_ROOT = tmp_path_factory.mktemp("files")
    settings.TALLIES_DIRECTORY = tmp_path_factory.mktemp("tallies")


@pytest.fixture
def study(db):
    return Study()


@pytest.fixture(scope="session")
def template_installation(tmp_path_factory):
    """Migrating an empty database takes seconds, so it is done once and copied."""
    with Installation(tmp_path_factory.mktemp("template")) as template:
        template.run_command("upgrade")
        yield template


@pytest.fixture
def installation(tmp_path, template_installation):
    with Installation(tmp_path, template=template_installation) as new_installation:
        yield new_installation


@pytest.fixture
def empty_installation(tmp_path_factory):
    """Its data directory does not exist yet, and its database has no tables."""
    with Installation(tmp_path_factory.mktemp("empty")) as new_installation:
        yield new_installation


@pytest.fixture
def llm_server(settings):
    with LlmServer() as server:
        settings.LLM_URL = server.url
        settings.LLM_KEY = "sk-Zx81+Qw7/Lm42Tt9"
        yield server


@pytest.fixture
def rolled_back(db):
    """Hypothesis runs all its examples in one test, so each undoes its own changes."""

    @contextmanager
    def open_rolled_back_transaction():
        with transaction.atomic():
            yield
            transaction.set_rollback(True)

    return open_rolled_back_transaction
