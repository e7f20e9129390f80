"""The copy as the stack deploys it: its list, its variables, its settings and its grants."""

import json

import pytest
from airflow.models.variable import Variable
from table_copy.copies import DESTINATION_BUCKET, LAB_DAG, SOURCE_BUCKET, results_of

from harness.runs import Run


@pytest.mark.both_airflows
def test_copies_the_deployed_list_with_the_stacks_own_grants(dags, cloud):
    run = Run.trigger(dags[LAB_DAG]).finish()

    assert (run.state, run.errors, cloud.denials()) == ("success", {}, [])
    summary = run.xcom("end", "summary")
    assert [(row["source"], row["target"], row["result"], row["rows"]) for row in summary] == [
        ("nyc-tlc.green.trips_2014", "test-project.sales_eu.trips_2014", "copied", 250),
        ("test-project.sales.orders", "test-project.sales_eu.orders", "copied", 120),
        ("test-project.sales.orders", "test-project.archive_eu.orders", "copied", 120),
    ]
    for row in summary:
        assert cloud.differences(row["source"], row["target"]) == []

    shards = [name for name in cloud.object_names(SOURCE_BUCKET) if "sales_eu.trips_2014" in name]
    assert len(shards) == 3
    assert summary[0]["bytes"] == sum(len(cloud.read_object(DESTINATION_BUCKET, name)) for name in shards)
    assert all(isinstance(row["seconds"], float) for row in summary)
    for step in ("export", "copy", "load"):
        assert run.task(f"table.{step}", 2).rendered_map_index == "archive_eu.orders"


@pytest.mark.both_airflows
def test_the_graph_and_settings_do_not_depend_on_the_list(dags):
    lab, regional = dags[LAB_DAG], dags["bq_copy_regional"]

    assert [(task.task_id, task.downstream_task_ids) for task in lab.tasks] == [
        ("start", {"table.export"}),
        ("table.export", {"table.copy"}),
        ("table.copy", {"table.load"}),
        ("table.load", {"end"}),
        ("end", set()),
    ]
    assert (lab.timetable.can_be_scheduled, lab.is_paused_upon_creation) == (False, False)
    assert (regional.timetable.can_be_scheduled, regional.is_paused_upon_creation) == (True, True)
    assert (lab.max_active_tasks, regional.max_active_tasks, lab.max_active_runs) == (4, 2, 1)


def test_between_two_regions_every_job_names_its_location(regional_copies, cloud):
    regional_copies.add(150)

    regional_copies.assert_copied(regional_copies.run())

    sent = [json.loads(request["body"])["jobReference"] for request in cloud.requests("bigquery.jobs.insert")]
    assert {(job["projectId"], job["location"]) for job in sent} == {
        ("test-project", "asia-northeast1"),
        ("test-project", "europe-west3"),
    }
    assert cloud.denials() == []


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("table_list_file_path", "/home/airflow/gcs/dags/other.csv", "there is no such file"),
        (
            "table_list_file_path",
            "/home/airflow/gcs/dags/bq_copy_regional.json",
            "is not a source and a target",
        ),
        ("gcs_source_bucket", "test-project-typo", "there is no such bucket"),
        ("gcs_dest_bucket", "gs://test-project-eu", "the bare name of a bucket"),
    ],
)
def test_a_wrong_variable_fails_at_once_and_is_named(dags, cloud, key, value, cause):
    Variable.set(key, value)

    run = Run.trigger(dags[LAB_DAG]).finish()

    assert (run.state, run.task("start").try_number, cloud.jobs()) == ("failed", 1, [])
    assert f"{key} is {value!r}" in run.error("start")
    assert cause in run.error("start")


@pytest.mark.both_airflows
def test_a_missing_variable_is_waited_for(copies):
    copies.add()
    run = copies.trigger()
    Variable.delete("gcs_dest_bucket")

    run.step()
    assert run.task("start").state == "up_for_retry"
    assert "gcs_dest_bucket is not set" in run.error("start")

    Variable.set("gcs_dest_bucket", DESTINATION_BUCKET)
    copies.assert_copied(run.finish())


@pytest.mark.both_airflows
def test_a_list_longer_than_airflow_can_map_fails_at_once(copies):
    for number in range(1025):
        copies.list("sales.orders", f"sales_eu.orders_{number}")

    run = copies.run()

    assert (run.state, run.task("start").try_number) == ("failed", 1)
    assert "it lists 1025 tables" in run.error("start")


@pytest.mark.both_airflows
def test_a_trigger_picks_tables_by_source_or_target(copies, cloud):
    first, left_out, last = copies.add(), copies.add(), copies.add()

    run = copies.run(tables=[first.source, f"sales_eu.{last.name}"])

    assert results_of(run) == ["copied", "copied"]
    copies.assert_copied(run, first, last)
    assert left_out.target not in cloud.table_names()


@pytest.mark.both_airflows
def test_picking_a_table_that_is_not_listed_fails_at_once(copies):
    copies.add()

    run = copies.run(tables=["sales.odrers"])

    assert (run.state, run.task("start").try_number) == ("failed", 1)
    assert "test-project.sales.odrers" in run.error("start")
