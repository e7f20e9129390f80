"""What holds for every DAG that the stack ships. Each pipeline's suite runs this on its own deployment."""

import json
from datetime import timedelta
from pathlib import Path

import pendulum
import pytest
from airflow.timetables.base import TimeRestriction

from harness import versions
from harness.environment import DAGS_FOLDER

pytestmark = pytest.mark.both_airflows

GRANT_DELAY = timedelta(minutes=7)


def test_parsing_needs_no_network_no_variable_and_no_heavy_import(first_parse):
    bag = first_parse.bag

    assert (bag.import_errors, first_parse.attempts) == ({}, [])
    assert {Path(parsed.file).name: parsed.dag_num for parsed in bag.dagbag_stats} == {
        file.name: 1 for file in DAGS_FOLDER.glob("*.py")
    }
    assert "composer_stack.settings" in first_parse.imported, "the seal came too late"
    assert not {"pandas", "pyarrow", "google.cloud.bigquery", "google.cloud.storage"} & first_parse.imported


def test_every_dag_states_whether_it_starts_paused_and_never_catches_up(dags):
    for dag in dags.values():
        assert dag.is_paused_upon_creation is not None, dag.dag_id
        assert dag.catchup is False, dag.dag_id


def test_every_task_has_a_time_limit_and_retries_that_outlast_a_new_grant(dags):
    for task in (task for dag in dags.values() for task in dag.tasks if task.task_type != "EmptyOperator"):
        assert task.execution_timeout is not None, task.task_id
        assert task.retries * task.retry_delay > GRANT_DELAY, task.task_id


def test_every_schedule_is_read_in_its_zone(dags):
    for settings in (json.loads(file.read_bytes()) for file in DAGS_FOLDER.glob("*.json")):
        zone = settings.get("scheduleTimeZone", "UTC")
        dag = dags[settings["dagId"]]
        assert dag.timezone.name == zone, dag.dag_id
        if settings["schedule"] in ("@daily", "@monthly"):
            info = versions.as_scheduler_sees(dag).timetable.next_dagrun_info(
                last_automated_data_interval=None, restriction=TimeRestriction(dag.start_date, None, True)
            )
            assert pendulum.instance(info.run_after).in_timezone(zone).format("HH:mm") == "00:00", dag.dag_id
