"""Airflow leaves much loading until it first imports a DAG file. This is that file."""

from datetime import UTC, datetime
from importlib import import_module

from local_airflow.versions import AIRFLOW_2

authoring = import_module("airflow.decorators" if AIRFLOW_2 else "airflow.sdk")


def build() -> None:
    produce = authoring.task(task_id="produce")(lambda: None)
    consume = authoring.task(task_id="consume")(lambda value: value)
    consume(produce())


dag = authoring.dag(dag_id="warm_up", schedule="@daily", start_date=datetime(2024, 1, 1, tzinfo=UTC))(build)()
