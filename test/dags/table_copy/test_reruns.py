"""However a copy is repeated or overlapped, the target ends as the newest export of its source."""

import pytest
from table_copy.copies import DESTINATION_BUCKET, SOURCE_BUCKET, column, results_of, summary_of

STREAMING = {"streamingBuffer": {"estimatedRows": "1"}}


@pytest.mark.both_airflows
def test_clearing_start_copies_a_shrunken_table_without_its_old_shards(copies, cloud):
    pair = copies.add(250)
    run = copies.run()
    copies.fill(pair, 40)

    copies.assert_copied(run.clear("start").finish())

    assert (run.state, summary_of(run, pair)["rows"]) == ("success", 40)
    assert len(copies.shards(DESTINATION_BUCKET, pair)) == 3 + 1


def test_with_skipping_off_a_cleared_run_really_copies_again(regional_copies, cloud):
    regional_copies.add()

    run = regional_copies.run().clear("start").finish()

    regional_copies.assert_copied(run)
    # Two of the copy jobs check the existing target for a row access policy.
    assert [len(cloud.jobs(kind)) for kind in ("extract", "load", "copy")] == [2, 2, 4]


@pytest.mark.both_airflows
def test_clearing_a_later_step_adds_no_rows(copies):
    copies.add(150)
    run = copies.run()

    for step in ("table.copy", "table.load"):
        copies.assert_copied(run.clear(step).finish())


@pytest.mark.both_airflows
def test_a_cleared_run_that_fails_does_not_report_its_earlier_success(copies):
    pair = copies.add()
    run = copies.run()
    copies.fill(pair, schema=[column("took", "INTERVAL")])

    run.clear("start").finish()

    assert (run.state, results_of(run)) == ("failed", ["failed"])


def test_only_a_table_unchanged_at_both_ends_is_skipped(copies, cloud):
    unchanged, new_source, new_target, no_target = (copies.add() for _ in range(4))
    streaming = copies.add(**STREAMING)
    copies.run()
    copies.fill(new_source)
    copies.give_old_target(new_target, synthetic={"rows": 5})
    cloud.delete_table(no_target.target)

    run = copies.run()

    assert (run.state, summary_of(run, unchanged)["result"]) == ("success", "unchanged")
    copies.assert_copied(run, new_source, new_target, no_target, streaming)


@pytest.mark.both_airflows
def test_an_unchanged_rerun_moves_nothing_unless_forced(copies, cloud):
    pair = copies.add(description="Set after the copy job, which must not count as a change")
    copies.run()
    cloud.reset()

    run = copies.run()

    summary = summary_of(run, pair)
    assert (run.state, summary["result"], summary["rows"], summary["bytes"]) == ("success", "unchanged", 5, 0)
    assert (cloud.jobs(), cloud.control("GET", "log")["bytesWritten"]) == ([], 0)
    copies.assert_copied(copies.run(force=True))


def test_a_source_that_changes_is_reported_and_copied_again_next_time(copies, cloud):
    during_export, between_steps = copies.add(), copies.add()
    run = copies.trigger()
    with cloud.while_held("job.extract", lambda: copies.fill(during_export, 7), body=during_export.name):
        run.until("table.load")
    exported = cloud.table(between_steps.source)["rows"]
    copies.fill(between_steps, 9)

    run.finish()

    assert (run.state, cloud.table(between_steps.target)["rows"]) == ("success", exported)
    for pair in copies.pairs:
        assert "The source changed during the copy" in summary_of(run, pair)["note"]
    copies.assert_copied(copies.run())


def test_a_schema_that_changes_during_the_export_is_exported_again(copies, cloud):
    pair = copies.add()

    with cloud.while_held(
        "job.extract", lambda: copies.fill(pair, [{"a": 1}], schema=[column("a", "INTEGER")])
    ):
        run = copies.run()

    copies.assert_copied(run)
    assert run.task("table.export", 0).try_number == 2


def test_two_runs_at_once_share_no_shards(copies):
    pair = copies.add(150)
    runs = [copies.trigger(), copies.trigger()]

    while any([run.step() for run in runs]):
        pass

    for run in runs:
        copies.assert_copied(run)
    assert len(copies.shards(SOURCE_BUCKET, pair)) == 4


def test_an_older_run_does_not_publish_over_a_newer_one(copies, cloud):
    pair = copies.add(150)
    older = copies.trigger().until("table.load")
    copies.fill(pair, 20)
    newer = copies.run()

    older.finish()

    copies.assert_copied(newer)
    assert (older.state, results_of(older)) == ("success", ["unchanged"])
    assert "newer export" in summary_of(older, pair)["note"]
