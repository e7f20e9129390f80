import gc
import time

import pytest

from harness.cloud import Cloud
from harness.environment import apply_deployed_settings, isolated
from harness.sealed_parse import parse_sealed
from harness.versions import keep_database_open, register

# At the default of 700, collecting takes a seventh of the time: Airflow's objects are many, and they last.
gc.set_threshold(100_000)

# Before any test module is imported, so that the DAG files are the first to load what they import.
FIRST_PARSE = parse_sealed()


def pytest_unconfigure():
    """Spares Python a last walk over all of Airflow's objects, which takes seconds."""
    gc.freeze()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    """Google's clients wait a second or more before they repeat a call, or ask after a job again."""
    sleep = time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: sleep(seconds / 10))


@pytest.fixture(scope="session")
def first_parse():
    return FIRST_PARSE


@pytest.fixture(scope="session")
def dags(first_parse):
    """The deployed DAGs, by id."""
    assert first_parse.bag.import_errors == {}
    keep_database_open()
    apply_deployed_settings()
    register(first_parse.bag)
    return first_parse.bag.dags


@pytest.fixture(scope="session")
def session_cloud():
    """For fixtures that outlive a test, which use it within `isolated`. Tests themselves take `cloud`."""
    return Cloud()


@pytest.fixture
def cloud(session_cloud):
    """The local cloud with no faults and an empty log. What a test makes in it goes with the test."""
    with isolated(session_cloud):
        yield session_cloud
