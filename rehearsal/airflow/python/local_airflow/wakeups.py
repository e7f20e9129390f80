"""Wakes one of Airflow's components when it has work. Left alone, each looks about once a second."""

import contextlib
import os
import re
import select
import signal
import sqlite3
import threading
import time
from importlib import import_module as module
from types import SimpleNamespace
from typing import Any

from local_airflow.cores import CORES

CHANGES_STATE = re.compile(
    r"UPDATE (task_instance|dag_run) SET (.*, )?state=|INSERT INTO (task_instance|dag_run) "
)
ADDS_TRIGGER = re.compile(r'INSERT INTO "?trigger"? ')
BUSY_REST_SECONDS = 0.1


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


SCHEDULER, TRIGGERER = Bell(), Bell()


def with_changes(original: Any, **changes: Any) -> Any:
    """A stand-in for a module, so that only the one file that is given it is affected."""
    return SimpleNamespace(**vars(original) | changes)


def connect_to_database() -> sqlite3.Connection:
    return sqlite3.connect(os.path.join(os.environ["AIRFLOW_HOME"], "airflow.db"), timeout=60)


def hold_database_open() -> None:
    """Without one lasting reader, SQLite folds its write-ahead log away each time a connection closes."""
    database = connect_to_database()
    database.execute("PRAGMA journal_mode=WAL")
    # Deferred tasks outlive a restart.
    if database.execute('SELECT 1 FROM "trigger"').fetchall():
        TRIGGERER.ring()
    signal.pause()


def ring_after_commits() -> None:
    """From now on, in every process that is forked from this one."""
    event, sqlalchemy = module("sqlalchemy.event"), module("sqlalchemy")
    due: dict[int, set[Bell]] = {}

    def note(_connection: Any, cursor: Any, statement: str, *_rest: Any) -> None:
        for pattern, bell in ((CHANGES_STATE, SCHEDULER), (ADDS_TRIGGER, TRIGGERER)):
            # An insert that returns its key has no count yet.
            if pattern.match(statement) and (cursor.rowcount != 0 or statement.startswith("INSERT")):
                due.setdefault(threading.get_ident(), set()).add(bell)

    def ring(_session: Any) -> None:
        for bell in due.pop(threading.get_ident(), ()):
            bell.ring()

    event.listen(sqlalchemy.engine.Engine, "after_cursor_execute", note)
    event.listen(module("sqlalchemy.orm").Session, "after_commit", ring)


def let_bell_wake_scheduler() -> None:
    runner: Any = module("airflow.jobs.scheduler_job_runner")
    runner.time = with_changes(time, sleep=SCHEDULER.wait)


def slow_scheduler_while_busy() -> None:
    """Each pass looks at every run. While tasks wait for a core anyway, one pass serves several changes."""
    runner = module("airflow.jobs.scheduler_job_runner").SchedulerJobRunner
    make_pass = runner._do_scheduling

    def rest_and_make_pass(self: Any, session: Any) -> Any:
        if len(self.job.executor.running) > CORES:
            time.sleep(BUSY_REST_SECONDS)
        return make_pass(self, session)

    runner._do_scheduling = rest_and_make_pass
