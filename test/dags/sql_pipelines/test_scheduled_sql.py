import re
from datetime import UTC, datetime

import pendulum
import pytest

from harness import versions
from harness.runs import Run

pytestmark = pytest.mark.both_airflows

SOURCE = "onboarding.customer_onboard_status"
COLUMNS = ["Customer_Id", "Application_Id", "Country", "Status", "Updated_At"]
APPLICATIONS = [
    ("C-1", "A-1", "Germany", "submitted", "2024-03-01"),
    ("C-1", "A-1", "Germany", "approved", "2024-03-04"),
    ("C-2", "A-2", "India", "withdrawn", "2024-03-02"),
]
AWKWARD_STATUS = 'WON\'T "DO" \\ --'
ANALYTICS = [{"Customer_Id": "C-1", "Application_Id": "A-1", "Country": "Germany", "Status": "APPROVED"}]


def put_source(cloud, rows, columns=COLUMNS):
    schema = [{"name": name, "type": "TIMESTAMP" if name == "Updated_At" else "STRING"} for name in columns]
    cloud.put_table(SOURCE, schema=schema, rows=[dict(zip(columns, row, strict=True)) for row in rows])


@pytest.fixture
def refresh(dags):
    return dags["daily_refresh_rc_bigquery"]


@pytest.fixture
def fanned(dags):
    return dags["scheduled_sql_fanned"]


def test_the_example_refreshes_both_tables_and_a_rerun_changes_nothing(cloud, refresh):
    put_source(cloud, APPLICATIONS)
    run = Run.trigger(refresh).finish()
    assert run.state == "success", run.errors
    assert cloud.table("compliance.compliance_analytics")["rows"] == ANALYTICS

    assert run.clear("compliance_base").finish().state == "success"
    assert cloud.table("compliance.compliance_analytics")["rows"] == ANALYTICS
    assert len(cloud.table("compliance.compliance_base")["rows"]) == 2
    assert len(cloud.jobs("query")) == 4


def test_a_failure_after_the_emptying_leaves_the_rows_and_fails_the_run_at_once(cloud, refresh):
    put_source(cloud, APPLICATIONS)
    Run.trigger(refresh).finish()
    before = cloud.table("compliance.compliance_base")["rows"]
    put_source(cloud, [("C-9", "A-9")], COLUMNS[:2])

    run = Run.trigger(refresh).finish()

    assert run.state == "failed"
    assert run.states() == {
        ("compliance_base", -1): "failed",
        ("compliance_analytics", -1): "upstream_failed",
    }
    assert run.task("compliance_base").try_number == 1
    assert re.search("Country|Status|Updated_At", run.error("compliance_base"))
    assert cloud.table("compliance.compliance_base")["rows"] == before != []


def test_a_late_grant_and_a_clash_of_transactions_are_waited_out(cloud, refresh):
    put_source(cloud, [*APPLICATIONS, ("C-3", "A-3", "Peru", AWKWARD_STATUS, "2024-03-02")])
    cloud.inject("bigquery.jobs.insert", 403, reason="accessDenied", times=6)
    run = Run.trigger(refresh, conf={"hidden_status": AWKWARD_STATUS})
    for _ in range(6):
        run.step()
    for message in [
        "Query error: Access Denied: Table compliance_base: Permission denied at [13:1]",
        "Transaction is aborted due to concurrent update against table compliance_base",
    ]:
        cloud.inject("job.query", "fail-operation", reason="invalidQuery", message=message)
        run.step()
        assert message in run.error("compliance_base")

    assert run.finish().state == "success", run.errors
    assert run.task("compliance_base").try_number == 9
    shown = cloud.table("compliance.compliance_analytics")["rows"]
    assert sorted(row["Status"] for row in shown) == ["APPROVED", "WITHDRAWN"]


def test_no_try_runs_beside_an_earlier_job_and_none_follows_the_limit_on_bytes(cloud, fanned):
    def outcomes():
        return [job["status"].get("errorResult", {}).get("reason", "running") for job in cloud.jobs()]

    # Two tries fail while their jobs run. The first cannot cancel its job, as if it had been killed.
    cloud.inject("job.query", "hold", times=2)
    cloud.inject("bigquery.jobs.getQueryResults", 403, reason="accessDenied", times=2)
    cloud.inject("bigquery.jobs.cancel", 403, reason="accessDenied")
    run = Run.trigger(fanned)
    run.step()
    assert outcomes() == ["running"]
    run.step()
    assert outcomes() == ["stopped", "stopped"]
    first, second = (job["statistics"] for job in cloud.jobs())
    assert int(first["endTime"]) < int(second["creationTime"])

    message = "Query exceeded limit for bytes billed: 2147483648."
    cloud.inject("job.query", "fail-operation", reason="bytesBilledLimitExceeded", message=message)
    assert run.finish().state == "failed"
    assert run.task("stamp").try_number == 3
    assert message in run.error("stamp")


def test_files_in_one_step_wait_for_the_step_before_and_not_for_each_other(fanned):
    assert {task.task_id: task.upstream_task_ids for task in fanned.tasks} == {
        "stamp": set(),
        "left": {"stamp"},
        "right": {"stamp"},
        "joined": {"left", "right"},
    }


def test_templates_see_the_run_and_every_job_names_its_location_and_limit(cloud, fanned):
    run = Run.trigger(fanned, logical_date=datetime(2024, 5, 6, 3, tzinfo=UTC)).finish()
    assert run.state == "success", run.errors
    assert cloud.table("scratch.joined")["rows"] == [{"day": "2024-05-06", "project_id": cloud.project}]
    jobs = cloud.jobs("query")
    assert {job["jobReference"]["location"] for job in jobs} == {"europe-west4"}
    assert {job["configuration"]["query"]["maximumBytesBilled"] for job in jobs} == {"2147483648"}
    assert {job["configuration"]["jobTimeoutMs"] for job in jobs} == {"3600000"}
    assert jobs[0]["configuration"]["query"]["query"].startswith("CREATE")


def test_a_trigger_cannot_change_what_a_file_pastes_and_no_step_runs(cloud, fanned):
    run = Run.trigger(fanned, conf={"source": "stamp; DROP TABLE stamp"}).finish()
    assert run.state == "failed"
    assert run.task("stamp").try_number == 1
    assert "scripts/fanned/left.sql:1 would paste a value from the trigger" in run.error("stamp")
    assert cloud.jobs() == []


def test_a_run_with_no_date_has_a_ds_and_a_dataset_not_in_the_config_is_denied(cloud, fanned):
    cloud.put_table("payroll.days", schema=[{"name": "day", "type": "DATE"}])
    run = Run.trigger(fanned, conf={"source": "stamp", "payroll": True})
    run.step()
    run.step()
    assert cloud.table("scratch.stamp")["rows"][0]["day"] >= "2025"
    assert run.task("right").state == "success"
    assert run.task("left").state == "up_for_retry"
    assert "bigquery.tables.getData" in run.error("left")


def test_a_daily_run_covers_the_day_before_on_both_airflows(refresh):
    timetable = versions.as_scheduler_sees(refresh).timetable
    interval = timetable.infer_manual_data_interval(run_after=pendulum.datetime(2024, 5, 6, 12))
    assert (interval.start.day, interval.end.day) == (5, 6)
