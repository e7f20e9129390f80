"""Does some throw-away work in Airflow 2's scheduler and DAG processor, before they begin to fork.

Every real task and parse is a new fork, and otherwise spends much of its time on the same first-time work.
"""

import gc
import logging
import os
import sqlite3
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from importlib import import_module as module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from local_airflow.wakeups import connect_to_database

DAG_FILE = """
from airflow.decorators import dag, task
from airflow.operators.bash import BashOperator

@dag(schedule="@daily", start_date=__import__("pendulum").datetime(2024, 1, 1), catchup=False, tags=["a"])
def warm_up():
    task(task_id="first")(lambda: None)() >> BashOperator(task_id="second", bash_command="true")

warm_up()
"""


@contextmanager
def scratch_database() -> Iterator[None]:
    """The same engine, which holds the compiled queries, on a copy of the database."""
    event, engine = module("sqlalchemy.event"), module("airflow.settings").engine
    with tempfile.TemporaryDirectory(dir=os.environ["AIRFLOW_HOME"]) as folder:
        file = os.path.join(folder, "copy.db")
        with closing(connect_to_database()) as real, closing(sqlite3.connect(file)) as copy:
            real.backup(copy)

        def redirect(_dialect: Any, _record: Any, _arguments: Any, options: dict[str, Any]) -> Any:
            return sqlite3.connect(file, **options)

        engine.dispose()
        event.listen(engine, "do_connect", redirect)
        try:
            yield
        finally:
            module("airflow.settings").Session.remove()
            engine.dispose()
            event.remove(engine, "do_connect", redirect)


def run_two_tasks() -> None:
    python = module("airflow.operators.python").PythonOperator
    now = datetime.now(UTC)
    with module("airflow").DAG("warm_up", schedule=None) as dag:
        # No result is pushed, since the stack may keep those in a bucket.
        first, second = (
            python(task_id=name, python_callable=lambda ti: ti.xcom_pull("first"), do_xcom_push=False)
            for name in ("first", "second")
        )
        first >> second
    dag.create_dagrun(run_id="once", state="running", execution_date=now, data_interval=(now, now))
    command = module("airflow.cli.commands.task_command")
    for task in (first, second):
        instance, _ = command._get_ti(task, -1, exec_date_or_run_id="once")
        job = module("airflow.jobs.job").Job(dag_id=dag.dag_id)
        job.prepare_for_execution()
        instance.check_and_change_state_before_execution(job_id=str(job.id))
        instance._run_raw_task(job_id=str(job.id))
        job.complete_execution()
    # Straight from and to the database, past any backend of the stack's.
    module("airflow.models.xcom").BaseXCom.set("a", 1, dag_id=dag.dag_id, task_id="first", run_id="once")
    secrets = module("airflow.secrets.metastore").MetastoreBackend()
    secrets.get_variable("a")
    secrets.get_connection("google_cloud_default")
    cipher = module("airflow.models.crypto").get_fernet()
    cipher.decrypt(cipher.encrypt(b"a"))


def parse_a_file() -> None:
    log = logging.getLogger(__name__)
    with tempfile.TemporaryDirectory(dir=os.environ["AIRFLOW_HOME"]) as folder:
        file = Path(folder, "warm_up.py")
        processor = module("airflow.dag_processing.processor").DagFileProcessor(None, folder, log)
        # As a new file, and as an edited one.
        for text in (DAG_FILE, DAG_FILE.replace("second", "third")):
            file.write_text(text)
            processor.process_file(str(file), [])


def without_effects(work: Callable[[], None]) -> None:
    listeners: Any = module("airflow.listeners.listener")
    # A plugin must not hear of it.
    unheard = patch.object(listeners, "_listener_manager", listeners.ListenerManager())
    try:
        with unheard, patch.dict(os.environ), scratch_database():
            work()
    except Exception:
        # The stack's settings may forbid it, and real work does without it.
        traceback.print_exc()
    gc.freeze()


def warm_up_parsing() -> None:
    without_effects(parse_a_file)


def warm_up_tasks() -> None:
    without_effects(run_two_tasks)
