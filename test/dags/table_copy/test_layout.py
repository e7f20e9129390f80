"""What a target is given before the job that replaces it, when BigQuery or that job does not play along."""

import json

import pytest
from table_copy.copies import PUBLISHING, summary_of

BY_DAY = {"type": "DAY", "field": "service_date"}
A_WEEK, A_CENTURY = (str(days * 86_400_000) for days in (7, 36_500))
SOURCE = {"timePartitioning": BY_DAY, "clustering": {"fields": ["trip_id"]}}
TARGET = {
    "timePartitioning": BY_DAY | {"expirationMs": A_CENTURY},
    "clustering": {"fields": ["payment_type"]},
}


@pytest.fixture
def expiring_dataset(cloud):
    dataset = f"/bigquery/v2/projects/{cloud.project}/datasets/sales_eu"
    cloud.call("PATCH", dataset, {"defaultPartitionExpirationMs": A_WEEK})


def content(table):
    return table["rows"], {key: table["resource"].get(key) for key in (*TARGET, "expirationTime")}


@pytest.mark.usefixtures("expiring_dataset")
@pytest.mark.parametrize(
    ("method", "effect", "matching"),
    [
        ("job.copy", "fail-operation", {"url": PUBLISHING}),
        ("bigquery.jobs.insert", 400, {"body": PUBLISHING}),
    ],
    ids=["failed", "refused"],
)
def test_a_job_that_fails_leaves_the_old_layout_and_no_new_table(copies, cloud, method, effect, matching):
    existing, new = copies.add(**SOURCE), copies.add(**SOURCE)
    before = copies.give_old_target(existing, **TARGET)
    cloud.inject(method, effect, times=2, **matching)

    assert copies.run().state == "failed"

    assert content(cloud.table(existing.target)) == content(before)
    assert new.target not in cloud.table_names()
    copies.assert_copied(copies.run())


def test_the_next_try_restores_the_layout_after_a_killed_task(copies, cloud):
    pair = copies.add(**SOURCE)
    before = copies.give_old_target(pair, **TARGET)
    run = copies.trigger().until("table.load")
    job = cloud.inject("job.copy", "hold", url=PUBLISHING)
    with run.killed("table.load", 0):
        job.wait_until_hit()
    assert content(cloud.table(pair.target)) != content(before)
    job_id = cloud.jobs("copy")[-1]["jobReference"]["jobId"]
    cloud.call("POST", f"/bigquery/v2/projects/{cloud.project}/jobs/{job_id}/cancel")
    job.release()
    cloud.inject("job.copy", "fail-operation", url=PUBLISHING)

    assert run.finish().state == "failed"
    assert content(cloud.table(pair.target)) == content(before)


@pytest.mark.usefixtures("expiring_dataset")
def test_a_stalled_task_cannot_remove_the_target_of_a_newer_run(copies, cloud):
    pair = copies.add(**SOURCE)
    older = copies.trigger().until("table.load")
    cloud.inject("job.copy", "fail-operation", url=PUBLISHING)
    removal = cloud.inject("bigquery.tables.patch", "hold", url=pair.name, body="expirationTime")

    with older.elsewhere("table.load", 0) as process:
        removal.wait_until_hit()
        newer = copies.run()
        removal.release()
        process.join()

    copies.assert_copied(newer)


@pytest.mark.usefixtures("expiring_dataset")
@pytest.mark.parametrize("table", ["staging", "target"])
def test_a_partition_expiry_that_a_patch_leaves_stops_the_copy(copies, cloud, table):
    pair = copies.add(**SOURCE)
    before = copies.give_old_target(pair, **TARGET)
    name = "_copy_staging_" if table == "staging" else pair.name

    def ignore_the_patch():
        [patched] = [each for each in cloud.table_names() if f"sales_eu.{name}" in each]
        path = "/bigquery/v2/projects/{}/datasets/{}/tables/{}".format(*patched.split("."))
        cloud.call("PATCH", path, {"timePartitioning": TARGET["timePartitioning"]})

    with cloud.while_held("bigquery.tables.patch", ignore_the_patch, url=name, afterServing=True):
        run = copies.run()

    assert "it is 36500 days, not none" in summary_of(run, pair)["note"]
    assert content(cloud.table(pair.target)) == content(before)


def test_a_claim_of_the_last_release_is_seen_through(copies, cloud):
    pair, staging, expiry = copies.add(), cloud.full_name("sales_eu._copy_staging_old"), "9999999999999"
    cloud.put_table(staging, synthetic={"rows": 2}, expirationTime=expiry)
    claim = {
        "job_id": f"{PUBLISHING}_{pair.name}",
        "location": "EU",
        "staging": staging,
        "staging_expiry": expiry,
        "target": pair.target,
        "properties": {"clustering": None, "description": None, "requirePartitionFilter": False},
        "exported_at": 1.0,
        "source_version": None,
    }
    ledger = json.dumps({"published": None, "claim": claim})
    cloud.put_object(copies.state_bucket, f"composer-stack/table-copy/{pair.target}.json", ledger)

    copies.assert_copied(copies.run())

    assert [job["statistics"]["copy"]["copiedRows"] for job in cloud.jobs("copy")] == ["2", "5"]
    assert "expirationTime" not in cloud.table(pair.target)["resource"]
