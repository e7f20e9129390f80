import gzip
import io
import random
from datetime import UTC, datetime
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from composer_stack.ingest.months import month_of_run
from harness.runs import Run

TABLE = "taxi.trips"
JANUARY = {"Id": [1, 2], "pickup": [datetime(2024, 1, 5, 8), datetime(2024, 2, 1, 0, 1)], "fare": [7, 9]}
CSV = b"id,pickup\n1,2024-01-05 08:00:00\n2,2024-07-05 08:00:00\n"


def parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def path_of(month):
    return f"trips_{month}.parquet"


@pytest.fixture
def ingest(dags, cloud, publisher):
    """Publishes a month and runs it to the end."""

    def run(month, columns=None):
        if columns is not None:
            publisher.publish(path_of(month), parquet(columns))
        return Run.trigger(dags["ingest"], {"month": month}).finish()

    return run


def succeeded(run):
    assert run.state == "success", run.errors
    return run


def failure_of(run, task_id):
    """The error of a task that has failed without a retry."""
    assert (run.state, run.task(task_id).state, run.task(task_id).try_number) == ("failed", "failed", 1)
    return run.error(task_id)


def rows(cloud, columns="*", table=TABLE):
    return [tuple(row.values()) for row in cloud.query(f"SELECT {columns} FROM {table} ORDER BY id")]


@pytest.mark.both_airflows
def test_a_run_takes_the_lagged_month_hands_over_names_and_can_be_repeated(dags, ingest, cloud, publisher):
    publisher.publish(path_of("2024-01"), parquet(JANUARY))
    run = succeeded(Run.trigger(dags["ingest"], logical_date=datetime(2024, 3, 1, tzinfo=UTC)).finish())

    expected = [
        ("1", "2024-01-05T08:00:00Z", "7", "2024-01-01"),
        ("2", "2024-02-01T00:01:00Z", "9", "2024-01-01"),
    ]
    assert rows(cloud) == expected
    assert run.xcom("download") == {"month": "2024-01", "object": "raw/taxi/trips/2024-01.parquet"}
    assert run.xcom("convert") == {"month": "2024-01", "object": "processed/taxi/trips/2024-01.parquet"}
    assert run.xcom("load") == 2
    assert cloud.read_object(f"{cloud.project}-ingest", run.xcom("download")["object"]) == parquet(JANUARY)

    succeeded(run.clear("download").finish())
    succeeded(ingest("2024-01"))
    assert rows(cloud) == expected
    assert {job["jobReference"]["location"] for job in cloud.jobs()} == {"europe-west4"}
    assert cloud.denials() == []


def test_a_month_replaces_itself_and_no_other_whatever_the_dates_of_its_rows(ingest, cloud):
    succeeded(ingest("2024-01", JANUARY))
    succeeded(ingest("2024-02", {"Id": [3, 4], "pickup": [datetime(2024, 1, 31), datetime(2024, 2, 2)]}))
    succeeded(ingest("2024-02", {"Id": [5], "pickup": [datetime(2088, 1, 1)]}))
    assert rows(cloud, "id, source_month") == [("1", "2024-01-01"), ("2", "2024-01-01"), ("5", "2024-02-01")]


def test_drift_loses_no_row_and_changes_no_value(ingest, cloud):
    january = succeeded(ingest("2024-01", JANUARY | {"fee": pa.nulls(2), "note": ["a", "b"]}))
    noon = "2024-02-01T12:00:00Z"
    succeeded(ingest("2024-02", {"FARE": [6.5], "ID": [3.0], "Pickup": [noon], "Fee": [1.25], "new": [True]}))
    succeeded(ingest("2024-03", {"id": [4], "pickup": [noon], "fare": [8], "fee": pa.nulls(1, pa.string())}))

    types = {field["name"]: field["type"] for field in cloud.table(TABLE)["schema"]}
    assert list(types) == ["Id", "pickup", "fare", "note", "source_month", "Fee", "new"]
    assert (types["Id"], types["fare"]) == ("INTEGER", "FLOAT")
    expected = [
        ("1", "7", "a", None, None),
        ("2", "9", "b", None, None),
        ("3", "6.5", None, "1.25", True),
        ("4", "8", None, None, None),
    ]
    assert rows(cloud, "id, fare, note, fee, `new`") == expected

    assert "before fare became FLOAT64. Clear `convert`" in january.clear("load").finish().error("load")
    succeeded(january.clear("convert").finish())
    assert rows(cloud, "id, fare, note, fee, `new`") == expected


def test_a_column_is_not_widened_if_that_would_round_another_month(ingest, cloud):
    succeeded(ingest("2024-01", JANUARY | {"fare": [7, 2**53 + 1]}))
    before = cloud.table(TABLE)
    assert "would round 1 of" in failure_of(ingest("2024-02", JANUARY | {"fare": [0.5, 1]}), "load")
    assert cloud.table(TABLE) == before


def test_a_bad_month_fails_at_once_with_its_cause_and_leaves_the_table(ingest, cloud, publisher):
    succeeded(ingest("2024-01", JANUARY))
    bucket, processed = f"{cloud.project}-ingest", "processed/taxi/trips/2024-01.parquet"
    before = cloud.table(TABLE), cloud.read_object(bucket, processed)
    whole = parquet(JANUARY)
    for body, status, task_id, cause in [
        (b"", 404, "download", "trips_2024-01.parquet answered 404 Not Found: 2024-01 is not published"),
        (b"<AccessDenied/>", 403, "download", "2024-01 is not published, or not public"),
        (b"<html>Sign in", 200, "download", "is not a parquet file: it begins with b'<html>Sign in'"),
        (parquet({"Id": [1]}), 200, "convert", "lacks the required column pickup. It has ['Id']"),
        (parquet({"pickup": ["2024-01-01 10:00", "soon"]}), 200, "convert", "'soon' in row 2 of pickup"),
        (parquet(pa.table(JANUARY).slice(0, 0)), 200, "convert", "would empty the month"),
        (whole[:4] + bytes(60) + whole[64:], 200, "convert", "cannot be read as Parquet"),
    ]:
        publisher.publish(path_of("2024-01"), body, status)
        assert cause in failure_of(ingest("2024-01"), task_id)
        assert (cloud.table(TABLE), cloud.read_object(bucket, processed)) == before


@pytest.mark.parametrize("says_length", [True, False])
def test_a_cut_off_download_stores_nothing_and_is_retried(dags, ingest, cloud, publisher, says_length):
    succeeded(ingest("2024-01", JANUARY))
    bucket, raw = f"{cloud.project}-ingest", "raw/taxi/trips/2024-01.parquet"
    before = cloud.table(TABLE)
    # Large enough for the upload to have begun.
    long = parquet(JANUARY | {"photo": [random.Random(1).randbytes(6_000_000), b""]})
    publisher.publish(
        path_of("2024-01"), long[:-9], headers={"Content-Length": len(long)} if says_length else {}
    )

    run = Run.trigger(dags["ingest"], {"month": "2024-01"})
    run.step()
    assert run.task("download").state == "up_for_retry"
    assert "was cut off" in run.error("download")
    assert cloud.read_object(bucket, raw) == parquet(JANUARY)
    assert cloud.table(TABLE) == before

    publisher.publish(path_of("2024-01"), parquet(JANUARY | {"fare": [1, 2]}))
    succeeded(run.finish())
    assert rows(cloud, "fare") == [("1",), ("2",)]


@pytest.mark.both_airflows
def test_a_busy_server_and_a_failed_load_are_retried(dags, ingest, cloud, publisher):
    publisher.publish(path_of("2024-01"), b"", 503)
    run = Run.trigger(dags["ingest"], {"month": "2024-01"})
    run.step()
    publisher.publish(path_of("2024-01"), parquet(JANUARY))
    cloud.inject("job.load", "fail-operation", reason="backendError")
    succeeded(run.finish())
    assert (run.task("download").try_number, run.task("load").try_number) == (2, 2)
    assert rows(cloud, "id") == [("1",), ("2",)]


@pytest.mark.both_airflows
def test_a_table_that_is_partitioned_otherwise_is_left_alone(ingest, cloud):
    cloud.put_table(TABLE, schema=[{"name": "id", "type": "INTEGER"}], rows=[{"id": 9}])
    assert "is not partitioned by month on source_month" in failure_of(ingest("2024-01", JANUARY), "convert")
    assert rows(cloud) == [("9",)]


def test_a_table_with_a_row_access_policy_is_left_alone(ingest, cloud):
    succeeded(ingest("2024-01", JANUARY))
    policies = f"/bigquery/v2/projects/{cloud.project}/datasets/taxi/tables/trips/rowAccessPolicies"
    cloud.call("POST", policies, {"rowAccessPolicyReference": {"policyId": "own_rows"}})
    assert "has a row access policy" in failure_of(ingest("2024-02", JANUARY), "load")
    assert rows(cloud, "id") == [("1",), ("2",)]


def test_policy_tags_and_descriptions_outlast_a_load_and_data_policies_stop_it(ingest, cloud):
    succeeded(ingest("2024-01", JANUARY))
    path = f"/bigquery/v2/projects/{cloud.project}/datasets/taxi/tables/trips"

    def set_on_fare(**settings):
        fields = [
            each | settings if each["name"] == "fare" else each for each in cloud.table(TABLE)["schema"]
        ]
        cloud.call("PATCH", path, {"schema": {"fields": fields}})
        return cloud.table(TABLE)["schema"]

    described = set_on_fare(description="In dollars")
    succeeded(ingest("2024-01"))
    assert cloud.table(TABLE)["schema"] == described

    tagged = set_on_fare(policyTags={"names": ["projects/p/locations/eu/taxonomies/1/policyTags/2"]})
    run = ingest("2024-02", {"Id": [3], "pickup": [datetime(2024, 2, 1)], "tip": [0.5]})
    assert "roles/bigquery.dataOwner on that table" in failure_of(run, "load")
    with cloud.owning("taxi"):
        succeeded(run.clear("load").finish())
        assert cloud.table(TABLE)["schema"][:-1] == tagged
        assert rows(cloud, "id, fare, tip") == [("1", "7", None), ("2", "9", None), ("3", None, "0.5")]

        masked = set_on_fare(dataPolicies=[{"name": "projects/p/locations/eu/dataPolicies/mask"}])
        assert "has a data policy" in run.clear("load").finish().error("load")
        assert cloud.table(TABLE)["schema"] == masked


def test_a_month_that_would_expire_at_once_is_refused(ingest, cloud):
    dataset, sixty_days = f"/bigquery/v2/projects/{cloud.project}/datasets/taxi", str(60 * 86_400_000)
    cloud.call("PATCH", dataset, {"defaultPartitionExpirationMs": sixty_days})
    run = ingest("2024-01", JANUARY)
    assert "2024-01 would expire at once" in failure_of(run, "load")
    assert cloud.full_name(TABLE) not in cloud.table_names()

    cloud.call("PATCH", dataset, {"defaultPartitionExpirationMs": None})
    succeeded(run.clear("load").finish())
    partitioning = {"type": "MONTH", "field": "source_month", "expirationMs": sixty_days}
    cloud.call("PATCH", f"{dataset}/tables/trips", {"timePartitioning": partitioning})
    assert "last 60 days" in run.clear("load").finish().error("load")
    succeeded(ingest(f"{datetime.now(UTC):%Y-%m}", JANUARY))


def test_gzipped_csv_is_checked_for_its_end_and_loads_the_same_way(dags, cloud, publisher):
    publisher.publish("2024/01.csv.gz", gzip.compress(CSV)[:-5], headers={})
    run = Run.trigger(dags["ingest_csv"], {"month": "2024-01"})
    run.step()
    assert "was cut off" in run.error("download")

    publisher.publish("2024/01.csv.gz", gzip.compress(CSV), headers={"Content-Encoding": "gzip"})
    succeeded(run.finish())
    succeeded(run.clear("download").finish())
    assert rows(cloud, table="taxi.csv_trips") == [
        ("1", "2024-01-05T07:00:00Z", "2024-01-01"),
        ("2", "2024-07-05T06:00:00Z", "2024-01-01"),
    ]


def test_a_scheduled_run_counts_back_from_when_it_is_due():
    january, february = datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 2, 1, tzinfo=UTC)
    on_airflow_2 = SimpleNamespace(run_type="scheduled", logical_date=january, data_interval_end=february)
    on_airflow_3 = SimpleNamespace(run_type="scheduled", logical_date=february, data_interval_end=february)
    undated = SimpleNamespace(run_type="manual", logical_date=None, run_after=february)
    for run in (on_airflow_2, on_airflow_3, undated):
        assert [month_of_run(None, run, lag, UTC) for lag in (0, 1, 2, 14)] == [
            "2024-02",
            "2024-01",
            "2023-12",
            "2022-12",
        ]


@pytest.mark.both_airflows
def test_the_month_is_that_of_the_schedules_zone(dags, cloud, publisher):
    new_year_in_tokyo = datetime(2023, 12, 31, 15, tzinfo=UTC)
    scheduled = SimpleNamespace(run_type="scheduled", data_interval_end=new_year_in_tokyo)
    assert month_of_run(None, scheduled, 2, dags["ingest_csv"].timezone) == "2023-11"

    publisher.publish("2024/11.csv.gz", gzip.compress(CSV))
    run = Run.trigger(dags["ingest_csv"], logical_date=new_year_in_tokyo.replace(year=2024))
    assert run.until("convert").xcom("download")["month"] == "2024-11"


@pytest.mark.parametrize("month", ["2024-13", "2024-1", "2024-01-01", "2024-01\n", "../2024-01", 202401])
def test_a_month_in_another_form_is_refused(month):
    with pytest.raises(AirflowFailException, match="write it as YYYY-MM"):
        month_of_run(month, None, 1, UTC)
