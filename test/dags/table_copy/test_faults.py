"""Faults in the middle of each step, and between the steps."""

import math

import pytest
from table_copy.copies import DESTINATION_BUCKET, PUBLISHING, SOURCE_BUCKET, column, summary_of

STEPS = ("table.export", "table.copy", "table.load")
WITH_DATETIME = {"schema": [column("at", "DATETIME")], "rows": [{"at": "2024-01-01T00:00:00"}]}


def tries(run, pair):
    return [run.task(step, pair.index).try_number for step in STEPS]


@pytest.mark.both_airflows
def test_a_job_that_fails_in_passing_is_retried_by_its_own_task(copies, cloud):
    pairs = {kind: copies.add(150) for kind in ("extract", "load", "copy")}
    for kind, pair in pairs.items():
        cloud.inject(f"job.{kind}", "fail-operation", body=pair.name, reason="backendError")

    run = copies.run()

    copies.assert_copied(run)
    assert [tries(run, pair) for pair in pairs.values()] == [[2, 1, 1], [1, 1, 2], [1, 1, 2]]


def test_a_job_that_fails_for_good_leaves_the_old_target_whole(copies, cloud):
    pairs = {kind: copies.add() for kind in ("extract", "load", "copy")} | {
        "query": copies.add(**WITH_DATETIME)
    }
    old_targets = [copies.give_old_target(pair) for pair in pairs.values()]
    for kind, pair in pairs.items():
        matching = "INSERT" if kind == "query" else pair.name
        job = {"body": matching, "url": PUBLISHING if kind == "copy" else ""}
        cloud.inject(f"job.{kind}", "fail-operation", message=f"The {kind} is invalid.", **job)

    run = copies.run()

    assert run.state == "failed"
    assert [cloud.table(pair.target) for pair in pairs.values()] == old_targets
    for kind, pair in pairs.items():
        assert f"The {kind} is invalid." in summary_of(run, pair)["note"]
        assert max(tries(run, pair)) == 1
    copies.assert_copied(copies.run())


@pytest.mark.both_airflows
def test_a_rate_limit_is_retried_and_the_days_quota_of_partitions_is_not(copies, cloud):
    hurried, exhausted = copies.add(), copies.add()
    cloud.inject("job.copy", "fail-operation", body=hurried.name, reason="jobRateLimitExceeded")
    message = "Quota exceeded: Your table exceeded quota for Number of partition modifications"
    cloud.inject("job.copy", "fail-operation", body=exhausted.name, reason="quotaExceeded", message=message)

    run = copies.run()

    copies.assert_copied(run, hurried)
    assert (tries(run, exhausted), summary_of(run, exhausted)["note"]) == ([1, 1, 1], message)


def test_a_grant_that_arrives_late_is_waited_for(copies, cloud):
    pair = copies.add()
    cloud.inject("bigquery.tables.get", 403, url=pair.name, times=8, reason="accessDenied")
    cloud.inject("bigquery.jobs.insert", 403, body="composer_stack_publish", reason="accessDenied")

    run = copies.run()

    copies.assert_copied(run)
    assert tries(run, pair) == [9, 1, 2]


def test_a_grant_that_never_arrives_is_named(copies, cloud):
    cloud.put_table("payroll.salaries", synthetic={"rows": 1})
    pair = copies.list("payroll.salaries", "sales_eu.salaries")

    note = summary_of(copies.run(), pair)["note"]

    assert "bigquery.tables.get" in note
    assert "payroll.salaries" in note


@pytest.mark.parametrize("fault", [429, 503, "drop"])
def test_a_rewrite_is_retried_within_the_task(copies, cloud, fault):
    pair = copies.add(250)
    injected = cloud.inject("storage.objects.rewrite", fault, times=2, afterServing=fault == "drop")

    run = copies.run()

    copies.assert_copied(run)
    assert (injected.hits, tries(run, pair)) == (2, [1, 1, 1])


def test_a_large_rewrite_goes_on_from_where_it_was(copies, cloud):
    pair = copies.add(50)
    cloud.configure(rewriteBytesPerCall=500)
    cloud.inject("storage.objects.rewrite", 503, nth=3)

    run = copies.run()

    copies.assert_copied(run)
    calls = cloud.requests("storage.objects.rewrite")
    assert len(calls) == math.ceil(summary_of(run, pair)["bytes"] / 500) + 1
    assert all("rewriteToken" in call["url"] for call in calls[1:])


def test_shards_are_copied_in_parallel_and_never_through_the_worker(copies, cloud):
    copies.add(40)
    cloud.configure_extracts(rowsPerShard=1)
    cloud.configure(pageSize=30)
    held = cloud.inject("storage.objects.rewrite", "hold", times=19)

    # The twentieth call can be made only if nineteen are waiting.
    with cloud.while_held("storage.objects.rewrite", held.release):
        run = copies.run()

    copies.assert_copied(run)
    assert [call for call in cloud.requests("storage.objects.get") if ".avro" in call["url"]] == []


def test_a_retried_copy_moves_only_the_shards_that_are_missing(copies, cloud):
    pair = copies.add(250)
    cloud.inject("storage.objects.rewrite", 403, url="shard-0+2")

    run = copies.run()

    copies.assert_copied(run)
    assert tries(run, pair) == [1, 2, 1]
    assert [call["status"] for call in cloud.requests("storage.objects.rewrite")].count(200) == 3


def test_lost_replies_start_no_second_job(copies, cloud):
    pair = copies.add()
    for kind in ("extract", "load", "copy"):
        cloud.inject("bigquery.jobs.insert", 503, body=f'"{kind}"', afterServing=True, reason="backendError")
    cloud.inject("bigquery.tables.insert", "drop", afterServing=True)
    cloud.inject("storage.objects.insert", "drop", afterServing=True)

    run = copies.run()

    copies.assert_copied(run)
    assert [len(cloud.jobs(kind)) for kind in ("extract", "load", "copy")] == [1, 1, 1]
    assert tries(run, pair) == [1, 1, 1]


def test_shards_that_change_between_the_steps_are_never_loaded(copies, cloud):
    lost_before_copy, lost, added, swapped = (copies.add(250) for _ in range(4))
    old_targets = [copies.give_old_target(pair) for pair in copies.pairs]
    run = copies.trigger().until("table.copy")
    cloud.delete_object(SOURCE_BUCKET, copies.shards(SOURCE_BUCKET, lost_before_copy)[1])
    run.until("table.load")
    cloud.delete_object(DESTINATION_BUCKET, copies.shards(DESTINATION_BUCKET, lost)[1])
    copies.duplicate_first_shard(added, as_number=9)
    copies.duplicate_first_shard(swapped, as_number=1)

    run.finish()

    assert [cloud.table(pair.target) for pair in copies.pairs] == old_targets
    for pair in copies.pairs:
        assert "are not those that were exported" in summary_of(run, pair)["note"]
    copies.assert_copied(run.clear("table.export").finish())


@pytest.mark.parametrize(
    ("number", "complaint"),
    [
        (9, "3 shards were exported, but BigQuery loaded 4"),
        (2, "has 250 rows, but 300 were loaded"),
        (1, "The checksum of the loaded rows is not that of"),
    ],
)
def test_a_load_that_reads_other_rows_is_not_published(regional_copies, cloud, number, complaint):
    pair = regional_copies.add(250)
    old_target = regional_copies.give_old_target(pair)

    with cloud.while_held("job.load", lambda: regional_copies.duplicate_first_shard(pair, as_number=number)):
        run = regional_copies.run()

    assert complaint in summary_of(run, pair)["note"]
    assert (run.state, cloud.table(pair.target)) == ("failed", old_target)


def test_shards_are_compared_when_only_one_bucket_lists_their_checksums(copies, cloud):
    key = f"projects/{cloud.project}/locations/europe/keyRings/data/cryptoKeys/staging"
    agent = cloud.call("GET", f"/storage/v1/projects/{cloud.project}/serviceAccount").json()["email_address"]
    binding = {"role": "roles/cloudkms.cryptoKeyEncrypterDecrypter", "members": [f"serviceAccount:{agent}"]}
    cloud.call("POST", f"/cloudkms/v1/{key}:setIamPolicy", {"policy": {"bindings": [binding]}})
    bucket = f"/storage/v1/b/{DESTINATION_BUCKET}"
    cloud.call("PATCH", bucket, {"encryption": {"defaultKmsKeyName": key}})
    try:
        copies.add(250)
        copies.assert_copied(copies.run())
        listed = cloud.call("GET", f"{bucket}/o").json()["items"]
        assert any("kmsKeyName" in shard and "crc32c" not in shard for shard in listed)
    finally:
        cloud.call("PATCH", bucket, {"encryption": None})
