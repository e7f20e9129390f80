"""Tasks that stall or are killed at the worst moment, while another run goes ahead."""

import time

import pytest
from table_copy.copies import results_of


@pytest.mark.both_airflows
def test_a_task_killed_while_loading_leaves_the_target_whole_and_its_table_to_expire(copies, cloud):
    pair = copies.add(150)
    old_target = copies.give_old_target(pair)
    run = copies.trigger().until("table.load")
    loading = cloud.inject("job.load", "hold")

    with run.killed("table.load", 0):
        loading.wait_until_hit()
    loading.release()

    assert cloud.table(pair.target) == old_target
    [left_behind] = copies.staging_tables()
    expiry = int(cloud.table(left_behind)["resource"]["expirationTime"]) / 1000
    assert expiry == pytest.approx(time.time() + 86_400, abs=3600)
    copies.assert_copied(run.finish())
    cloud.delete_table(left_behind)


def test_a_newer_run_waits_for_the_job_of_a_killed_task(copies, cloud):
    pair = copies.add(150)
    older = copies.trigger().until("table.load")
    zombie_job = cloud.inject("job.copy", "hold")
    with older.killed("table.load", 0):
        zombie_job.wait_until_hit()
    copies.fill(pair, 20)

    # The old job goes on only once the newer run is seen asking after it.
    with cloud.while_held("bigquery.jobs.get", zombie_job.release, url="composer_stack_publish"):
        newer = copies.run()

    copies.assert_copied(newer)
    assert [job["statistics"]["copy"]["copiedRows"] for job in cloud.jobs("copy")] == ["150", "20"]
    assert results_of(older.finish()) == ["unchanged"]
    copies.assert_copied(newer)


@pytest.mark.parametrize(
    "stall",
    [
        {"method": "storage.objects.insert"},
        {"method": "bigquery.jobs.insert", "body": "composer_stack_publish"},
    ],
    ids=["having read the ledger", "having made its claim"],
)
def test_a_stalled_task_cannot_publish_once_it_is_overtaken(copies, cloud, stall):
    pair = copies.add(150, description="Older")
    older = copies.trigger().until("table.load")
    stalled = cloud.inject(effect="hold", **stall)

    with older.elsewhere("table.load", 0) as process:
        stalled.wait_until_hit()
        copies.fill(pair, 20, description="Newer")
        newer = copies.run()
        stalled.release()
        process.join()

    assert older.finish().state == "success"
    copies.assert_copied(newer)
    assert cloud.table(pair.target)["resource"]["description"] == "Newer"
    assert results_of(copies.run()) == ["unchanged"]
