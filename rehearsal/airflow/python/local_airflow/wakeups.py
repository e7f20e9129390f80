"""Wakes one of Airflow's components when it has work. Left alone, each looks about once a second."""

import contextlib
import os
import select
import sqlite3
import time
from importlib import import_module as module
from types import SimpleNamespace
from typing import Any, NoReturn

LOOK_EVERY_SECONDS = 0.01
STATES = """
    SELECT 'task', state, count(*) FROM task_instance GROUP BY state
    UNION ALL SELECT 'run', state, count(*) FROM dag_run GROUP BY state
"""


class Bell:
    """Any process that is forked later can ring it, and one listens."""

    def __init__(self) -> None:
        self.listening, self.ringing = os.pipe()
        os.set_blocking(self.ringing, False)

    def ring(self) -> None:
        # A full pipe has been rung already.
        with contextlib.suppress(BlockingIOError):
            os.write(self.ringing, b".")

    def wait(self, seconds: float | None = None, others: Any = ()) -> None:
        """Return at a ring, when one of the other descriptors can be read, or after that time."""
        if self.listening in select.select([self.listening, *others], [], [], seconds)[0]:
            os.read(self.listening, 1 << 16)


def with_changes(original: Any, **changes: Any) -> Any:
    """A stand-in for a module, so that only the one file that is given it is affected."""
    return SimpleNamespace(**vars(original) | changes)


def connect_to_database() -> sqlite3.Connection:
    return sqlite3.connect(os.path.join(os.environ["AIRFLOW_HOME"], "airflow.db"), timeout=60)


def ring_at_each_change_of_state(bell: Bell) -> NoReturn:
    """It is also the lasting reader without which SQLite folds its write-ahead log away at each close."""
    database = connect_to_database()
    database.execute("PRAGMA journal_mode=WAL")
    version = states = None
    while True:
        earlier_version, version = version, database.execute("PRAGMA data_version").fetchall()
        if version != earlier_version:
            earlier_states, states = states, database.execute(STATES).fetchall()
            if states != earlier_states:
                bell.ring()
        time.sleep(LOOK_EVERY_SECONDS)


def let_bell_wake_scheduler(bell: Bell) -> None:
    runner: Any = module("airflow.jobs.scheduler_job_runner")
    runner.time = with_changes(time, sleep=bell.wait)
