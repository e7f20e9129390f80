"""The calls into Airflow that differ between versions 2 and 3. They are those that `dag.test()` makes."""

import os
from datetime import UTC, datetime
from functools import cache

import airflow
from airflow import settings
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunType
from sqlalchemy import event
from sqlalchemy.pool import QueuePool

AIRFLOW_3 = airflow.__version__.startswith("3.")

if AIRFLOW_3:
    from local_airflow.shortcuts import serve_newest_task_api_only

    serve_newest_task_api_only()

    from airflow.dag_processing.bundles.manager import DagBundlesManager
    from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
    from airflow.models.serialized_dag import SerializedDagModel
    from airflow.sdk.definitions.dag import _run_task
    from airflow.sdk.execution_time.supervisor import in_process_api_server
    from airflow.utils.types import DagRunTriggeredByType

    # The server's thread does not survive a fork.
    os.register_at_fork(after_in_child=in_process_api_server.cache_clear)

    def parse_dags(folder):
        return DagBag(folder, bundle_path=folder, bundle_name="dags-folder")

    def register(bag):
        DagBundlesManager().sync_bundles_to_db()
        sync_bag_to_db(bag, "dags-folder", None)

    def as_scheduler_sees(dag):
        return _deserialized(dag.dag_id)

    @cache
    def _deserialized(dag_id):
        return SerializedDagModel.get_dag(dag_id)

    def _run_arguments(logical_date):
        dates = {"logical_date": logical_date, "run_after": datetime.now(UTC)}
        return dates | {"triggered_by": DagRunTriggeredByType.TEST}

    def run_task(task_instance, task):
        return _run_task(ti=task_instance, task=task, run_triggerer=True).error

else:
    from airflow.exceptions import AirflowTaskTimeout
    from airflow.models.dag import _run_task
    from airflow.models.dagbag import DagBag
    from airflow.utils.session import create_session

    def parse_dags(folder):
        return DagBag(folder, include_examples=False)

    def register(bag):
        bag.sync_to_db()

    def as_scheduler_sees(dag):
        return dag

    def _run_arguments(logical_date):
        return {"execution_date": logical_date or datetime.now(UTC)}

    def run_task(task_instance, task):
        task_instance.task = task
        try:
            with create_session() as session:
                _run_task(ti=task_instance, inline_trigger=True, session=session)
        except (Exception, AirflowTaskTimeout) as error:
            # Airflow 2 records a task's failure and then raises it.
            return error


def keep_database_open():
    """Airflow 2 would open SQLite anew for every session, and each time SQLite reads the whole schema."""
    if not AIRFLOW_3:
        settings.configure_orm(pool_class=QueuePool)

    @event.listens_for(settings.engine, "do_connect")
    def allow_any_thread(_dialect, _record, _arguments, options):
        options["check_same_thread"] = False

    @event.listens_for(settings.engine, "connect")
    def never_wait_for_the_disk(connection, _record):
        connection.execute("PRAGMA synchronous=OFF")


def create_run(dag, run_id, conf, logical_date, session):
    """A manual run. With no `logical_date`, one on Airflow 3 has none, as when it is triggered by hand."""
    scheduled = as_scheduler_sees(dag)
    arguments = _run_arguments(logical_date)
    if date := arguments.get("logical_date") or arguments.get("execution_date"):
        arguments["data_interval"] = scheduled.timetable.infer_manual_data_interval(run_after=date)
    scheduled.create_dagrun(
        run_id=run_id,
        run_type=DagRunType.MANUAL,
        state=DagRunState.RUNNING,
        start_date=datetime.now(UTC),
        conf=conf,
        session=session,
        **arguments,
    )
