"""Lets a command have Airflow's own DAG processor parse some files at once, and wait until it has."""

import fcntl
import os
from importlib import import_module as module
from typing import Any

from local_airflow.versions import AIRFLOW_2
from local_airflow.wakeups import Bell, with_changes

WORK, IDLE = Bell(), Bell()
# If this variable is set, the processor does not begin until the first call of `parse`.
WHEN_ASKED = "LOCAL_AIRFLOW_PARSE_WHEN_ASKED"


def wake_at_bell(manager: Any) -> None:
    if AIRFLOW_2:
        connection = module("multiprocessing.connection")

        def wait(processors: Any, timeout: float) -> Any:
            if timeout:
                WORK.wait(timeout, processors)
            return connection.wait(processors, 0)

        manager.multiprocessing = with_changes(
            manager.multiprocessing, connection=with_changes(connection, wait=wait)
        )
    else:
        serve = manager.DagFileProcessorManager._service_processor_sockets

        def wait_and_serve(self: Any, timeout: float) -> None:
            WORK.wait(timeout, [self.selector])
            serve(self, 0)

        manager.DagFileProcessorManager._service_processor_sockets = wait_and_serve


def ring_when_idle(manager: Any) -> None:
    last_step, queue = ("_print_stat", "_file_path_queue") if AIRFLOW_2 else ("print_stats", "_file_queue")
    original = getattr(manager.DagFileProcessorManager, last_step)

    def end_loop(self: Any, **options: Any) -> None:
        original(self, **options)
        if not self._processors and not getattr(self, queue):
            IDLE.ring()
        elif len(self._processors) < self._parallelism and any(
            file not in self._processors for file in getattr(self, queue)
        ):
            # It would leave the free slot empty for up to a second.
            WORK.ring()

    setattr(manager.DagFileProcessorManager, last_step, end_loop)


def parse_side_by_side(manager: Any) -> None:
    """On SQLite, Airflow 2 would parse one file at a time."""
    processes = module("airflow.configuration").conf.getint("scheduler", "parsing_processes")
    manager.DagFileProcessorManager._parallelism = property(lambda _self: processes, lambda *_ignored: None)
    start = manager.DagFileProcessorManager.start_new_processes

    def start_and_keep_the_rest(self: Any) -> None:
        # It drops a queued file that is being parsed, whose callbacks would then wait for the next parse.
        being_parsed = [file for file in self._file_path_queue if file in self._processors]
        start(self)
        self._add_paths_to_queue(being_parsed, True)

    manager.DagFileProcessorManager.start_new_processes = start_and_keep_the_rest
    processor = module("airflow.dag_processing.processor").DagFileProcessor
    save = processor.save_dag_to_db

    def save_in_turn(*args: Any, **options: Any) -> Any:
        # Two files that name the same new dataset would both insert it.
        with open(os.path.join(os.environ["AIRFLOW_HOME"], "saving.lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return save(*args, **options)

    processor.save_dag_to_db = staticmethod(save_in_turn)


def prepare_processor() -> None:
    """Call it in the processor's own process, before that starts."""
    manager = module("airflow.dag_processing.manager")
    wake_at_bell(manager)
    ring_when_idle(manager)
    if AIRFLOW_2:
        parse_side_by_side(manager)
    if os.environ.get(WHEN_ASKED):
        WORK.wait()


def wait_until_idle() -> None:
    IDLE.wait(0)
    WORK.ring()
    IDLE.wait()


def parse(*files: str) -> None:
    """Return once the processor has done all its work, and has parsed these files, such as `dags/a.py`."""
    # It would ignore a request for a file that it is in the middle of, perhaps in an older version.
    wait_until_idle()
    if not files:
        return
    request = module("airflow.models.dagbag").DagPriorityParsingRequest
    new_session = module("airflow.utils.session").create_session
    with new_session() as session:
        for path in (name.removeprefix("dags/") for name in files):
            fields = [os.path.join(os.environ["DAGS_FOLDER"], path)] if AIRFLOW_2 else ["dags-folder", path]
            session.add(request(*fields))
    is_waiting = True
    while is_waiting:
        wait_until_idle()
        with new_session() as session:
            is_waiting = session.query(request).first() is not None
    wait_until_idle()
