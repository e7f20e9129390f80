"""A table that cannot be copied faithfully fails at once, alone, and before anything is exported."""

from contextlib import nullcontext

import pytest
from table_copy.copies import LAB_DAG, SOURCE_BUCKET, Copies, column, summary_of

from harness.environment import isolated

TAGGED = column("ssn", "STRING", policyTags={"names": ["projects/p/locations/us/taxonomies/1/policyTags/2"]})
NESTED_TAG = {"schema": [column("person", "RECORD", fields=[TAGGED])]}
VIEW = {"schema": [column("one", "INTEGER")], "view": {"query": "SELECT 1 AS one", "useLegacySql": False}}
EXTERNAL = {"externalDataConfiguration": {"sourceFormat": "CSV", "sourceUris": ["gs://elsewhere/*.csv"]}}
RANGE = column("stay", "RANGE", rangeElementType={"type": "DATE"})
ROW_POLICY = {"rowAccessPolicies": ["only_europe"]}
ICEBERG = {"biglakeConfiguration": {"tableFormat": "ICEBERG"}}
BY_DAY = {"timePartitioning": {"type": "DAY", "field": "service_date"}}
BY_MONTH = {"timePartitioning": {"type": "MONTH", "field": "service_date"}}

# The source, the target if there is one, and what the message must say.
CASES = {
    "view": (VIEW, None, ["it is a view", "save its rows in a table"]),
    "external": (EXTERNAL, None, ["an external table", "save its rows in a table"]),
    "range": ({"schema": [RANGE]}, None, ["column stay is of type RANGE", "bq cp"]),
    "nested interval": (
        {"schema": [column("trip", "RECORD", fields=[column("took", "INTERVAL")])]},
        None,
        ["column trip.took is of type INTERVAL", "bq cp"],
    ),
    "flexible name": (
        {"schema": [column("size in cm", "INTEGER")]},
        None,
        ["size in cm has a name", "bq cp"],
    ),
    "picoseconds": (
        {"schema": [column("seen", "TIMESTAMP", timestampPrecision="12")]},
        None,
        ["column seen holds picoseconds", "bq cp"],
    ),
    "generated column": (
        {"schema": [column("vector", "STRING", generatedColumn={"generatedMode": "GENERATED_ALWAYS"})]},
        None,
        ["column vector is generated", "a table without it"],
    ),
    "ingestion time": ({"timePartitioning": {"type": "DAY"}}, None, ["by ingestion time", "bq cp"]),
    "many partitions": (BY_DAY | {"numPartitions": "4001"}, None, ["it has 4001 partitions", "bq cp"]),
    "source row policy": (ROW_POLICY, None, ["Cannot copy", "row access policy", "bq cp"]),
    "source policy tag": (NESTED_TAG, None, ["Cannot copy", "person.ssn has a policy tag"]),
    "target row policy": ({}, ROW_POLICY, ["Cannot replace", "row access policy", "another target"]),
    "target policy tag": ({}, NESTED_TAG, ["Cannot replace", "person.ssn has a policy tag"]),
    "change data capture": ({"maxStaleness": "0-0 0 0:15:0"}, None, ["change data capture", "save its rows"]),
    "iceberg source": (ICEBERG, None, ["an Iceberg table", "save its rows in a table"]),
    "iceberg target": ({}, ICEBERG, ["Cannot replace", "an Iceberg table"]),
    "target view": ({}, VIEW, ["Cannot replace", "it is a view"]),
    "other partitions": (
        BY_DAY,
        BY_MONTH,
        ["by month of service_date", "by day of service_date", "delete it"],
    ),
    "no partitions": ({}, BY_DAY, ["its source is not partitioned"]),
    "no clustering column": (
        {"clustering": {"fields": ["trip_id"]}},
        {"schema": [column("id", "INTEGER")]},
        ["lacks the column trip_id"],
    ),
}
MISPLACED = {
    "missing source": ("sales.absent", "sales_eu.absent", ["Not found", "sales.absent"]),
    "source elsewhere": ("tokyo.misplaced", "sales_eu.misplaced", ["is in asia-northeast1, not US"]),
    "target elsewhere": ("sales.orders", "frankfurt.misplaced", ["is in europe-west3, not EU"]),
}


@pytest.fixture(scope="module")
def mixed_run(session_cloud, dags):
    """One run of every bad table, with a good one last."""
    with isolated(session_cloud):
        copies, pairs, old_targets = Copies(session_cloud, dags[LAB_DAG]), {}, {}
        for name, (source, target, _) in CASES.items():
            pairs[name] = copies.add(**source)
            if target is not None:
                old_targets[name] = copies.give_old_target(pairs[name], **target)
        session_cloud.put_table("tokyo.misplaced", synthetic={"rows": 1})
        for name, (source, target, _) in MISPLACED.items():
            pairs[name] = copies.list(source, target)
        pairs["good"] = copies.add()
        yield copies, pairs, old_targets, copies.run()


@pytest.mark.parametrize("name", CASES | MISPLACED)
def test_is_refused_with_the_cause_and_a_way_out(mixed_run, cloud, name):
    copies, pairs, old_targets, run = mixed_run
    pair, (_, _, words) = pairs[name], (CASES | MISPLACED)[name]

    export, summary = run.task("table.export", pair.index), summary_of(run, pair)
    assert (export.state, export.try_number, summary["result"]) == ("failed", 1, "failed")
    for phrase in words:
        assert phrase in summary["note"]
    assert copies.shards(SOURCE_BUCKET, pair) == []
    if name in old_targets:
        assert cloud.table(pair.target) == old_targets[name]
    else:
        assert pair.target not in cloud.table_names()


def test_bad_tables_fail_the_run_but_do_not_stop_a_good_one(mixed_run):
    copies, pairs, _, run = mixed_run

    copies.assert_copied(run, pairs["good"])
    assert run.state == "failed"
    assert run.error("end").startswith(f"{len(pairs) - 1} of {len(pairs)} tables failed.")


def test_a_policy_put_on_the_target_during_the_copy_is_not_removed(copies, cloud):
    pair = copies.add()
    run = copies.trigger().until("table.load")
    protected = copies.give_old_target(pair, **ROW_POLICY)

    assert "row access policy" in summary_of(run.finish(), pair)["note"]
    assert cloud.table(pair.target) == protected


def test_hidden_bytes_alone_show_a_sources_policy(copies, monkeypatch):
    monkeypatch.setattr("composer_stack.protections.was_filtered", lambda job: False)
    pair = copies.add(**ROW_POLICY)

    assert "row access policy" in summary_of(copies.run(), pair)["note"]
    assert copies.cloud.jobs("extract") == []


@pytest.mark.parametrize("is_owner", [False, True], ids=["editor", "owner"])
def test_a_targets_policy_is_found_without_a_querys_statistics(copies, cloud, is_owner):
    guarded, plain = copies.add(), copies.add()
    protected = copies.give_old_target(guarded, **ROW_POLICY)
    copies.give_old_target(plain)

    with cloud.owning("sales_eu") if is_owner else nullcontext():
        run = copies.run()

    assert "row access policy" in summary_of(run, guarded)["note"]
    assert cloud.table(guarded.target) == protected
    assert cloud.jobs("query", mentioning="sales_eu") == []
    copies.assert_copied(run, plain)


def test_a_target_is_not_replaced_while_its_check_gets_no_answer(copies, cloud):
    pair = copies.add()
    old_target = copies.give_old_target(pair)
    cloud.inject("job.copy", "fail-operation", reason="accessDenied")

    run = copies.trigger().until("table.export")
    run.step()

    assert run.task("table.export", 0).state == "up_for_retry"
    assert cloud.table(pair.target) == old_target
    copies.assert_copied(run.finish())


def test_a_policy_put_on_the_source_as_it_is_exported_stops_the_copy(copies, cloud):
    pair = copies.add()
    run = copies.trigger()

    with cloud.while_held("job.extract", lambda: copies.fill(pair, **ROW_POLICY)):
        run.finish()

    assert "row access policy" in summary_of(run, pair)["note"]
    assert copies.shards(SOURCE_BUCKET, pair) == []
