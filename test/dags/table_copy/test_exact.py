"""The target is the source: its rows, its schema and its layout."""

import re

import pytest
from table_copy.copies import PUBLISHING, column, summary_of

LAYOUT = ("description", "timePartitioning", "rangePartitioning", "clustering", "requirePartitionFilter")

CARRIED_BY_AVRO = {
    "schema": [
        column("id", "INTEGER", "REQUIRED", description="{{ not a template }}, `nor` 'SQL'"),
        column("ratio", "FLOAT"),
        column("is_open", "BOOLEAN"),
        column("code", "STRING", maxLength="8"),
        column("digest", "BYTES"),
        column("price", "NUMERIC", precision="10", scale="2"),
        column("total", "NUMERIC"),
        column("huge", "BIGNUMERIC"),
        column("day", "DATE"),
        column("clock", "TIME"),
        column("instant", "TIMESTAMP"),
        column(
            "lines", "RECORD", "REPEATED", fields=[column("tags", "STRING", "REPEATED", description="Any")]
        ),
    ],
    "rows": [
        {
            "id": "-9223372036854775808",
            "ratio": "-Infinity",
            "is_open": False,
            "code": "Zürich\n",
            "digest": "AP8=",
            "price": "-99999999.99",
            "total": "99999999999999999999999999999.999999999",
            "huge": "12345678901234567890123456789012345678.12345678901234567890123456789012345678",
            "day": "0001-01-01",
            "clock": "23:59:59.999999",
            "instant": "9999-12-31T23:59:59.999999Z",
            "lines": [{"tags": ["b", "a", "b"]}, {"tags": []}],
        },
        {"id": 2},
        {"id": 2},
    ],
}

VISIT = [column("at", "DATETIME", description="Local time"), column("order", "INTEGER")]
RESTORED = {
    "schema": [
        column("local", "DATETIME", "REQUIRED", description="As the shop's clock showed it"),
        column("payload", "JSON"),
        column("place", "GEOGRAPHY"),
        column("rate", "BIGNUMERIC", precision="12", scale="4"),
        column("instant", "TIMESTAMP"),
        column("last", "RECORD", fields=VISIT),
        column("times", "DATETIME", "REPEATED"),
        column("routes", "RECORD", "REPEATED", fields=[column("stops", "RECORD", "REPEATED", fields=VISIT)]),
    ],
    "rows": [
        {
            "local": "2024-03-31T02:30:00.000001",
            "payload": '{"a":[1,null,"é"]}',
            "place": "POINT(2.35 48.85)",
            "rate": "12345678.1234",
            "instant": "2024-03-31T00:30:00Z",
            "last": {"at": "2024-01-01T00:00:00", "order": 1},
            "times": ["2024-03-03T00:00:00", "2024-01-01T00:00:00", "2024-02-02T00:00:00"],
            "routes": [
                {"stops": [{"at": "2024-05-05T10:00:00", "order": 2}, {"at": None, "order": 1}]},
                {"stops": []},
            ],
        },
        {"local": "0001-01-01T00:00:00", "last": None},
        {"local": "9999-12-31T23:59:59.999999", "last": {"at": None, "order": None}},
    ],
}
BY_DAY = {"type": "DAY", "field": "service_date"}


def definition(cloud, name):
    table = cloud.table(name)["resource"]
    return {key: table.get(key) or None for key in ("schema", *LAYOUT, "expirationTime")}


def assert_identical(copies, run):
    copies.assert_copied(run)
    for pair in copies.pairs:
        assert definition(copies.cloud, pair.target) == definition(copies.cloud, pair.source)


@pytest.mark.both_airflows
def test_types_that_avro_carries_are_loaded_with_no_scan(copies, cloud):
    copies.add(**CARRIED_BY_AVRO)

    assert_identical(copies, copies.run())
    assert cloud.jobs("query", mentioning="INSERT") == []


@pytest.mark.parametrize("is_annotated", [True, False], ids=["tagged", "untagged"])
def test_other_types_are_restored_with_null_structs_and_array_order(copies, cloud, is_annotated):
    # Google does not document whether an extract tags JSON and GEOGRAPHY, so both must work.
    cloud.configure_extracts(annotateAvro=is_annotated)
    copies.add(**RESTORED, timePartitioning={"type": "MONTH", "field": "local"})

    assert_identical(copies, copies.run())


def test_the_restoring_statement_says_what_the_emulator_takes_for_granted(copies, cloud):
    cloud.configure_extracts(annotateAvro=False)
    schema = [column("area", "GEOGRAPHY"), column("notes", "JSON"), column("times", "DATETIME", "REPEATED")]
    copies.add([{}], schema=schema)

    assert_identical(copies, copies.run())

    [job] = cloud.jobs("query", mentioning="INSERT")
    assert re.sub(r"_copy_staging_\w+", "T", job["configuration"]["query"]["query"]) == (
        "INSERT INTO `test-project.sales_eu.T` (`area`, `notes`, `times`) SELECT "
        "ST_GEOGFROMTEXT(landed.`area`, oriented => TRUE) AS `area`, "
        "PARSE_JSON(landed.`notes`, wide_number_mode => 'round') AS `notes`, "
        "ARRAY(SELECT CAST(item_1 AS DATETIME) FROM UNNEST(landed.`times`) AS item_1 "
        "WITH OFFSET AS place_1 ORDER BY place_1) AS `times` "
        "FROM `test-project.sales_eu.T` AS landed"
    )


@pytest.mark.both_airflows
def test_layout_empty_tables_and_odd_names_arrive_as_they_are(copies):
    copies.add(
        description="Trips {{ by day }}",
        timePartitioning=BY_DAY | {"expirationMs": "999999999999999"},
        clustering={"fields": ["payment_type", "trip_id"]},
        requirePartitionFilter=True,
    )
    copies.add(
        rangePartitioning={"field": "trip_id", "range": {"start": "0", "end": "100", "interval": "10"}}
    )
    copies.add(0, timePartitioning=BY_DAY)
    copies.add(schema=RESTORED["schema"])
    copies.fill(copies.list("sales.Büro-Daten 2024", "sales_eu.Büro-Daten 2024"))

    run = copies.run()

    assert_identical(copies, run)
    assert [summary_of(run, pair)["rows"] for pair in copies.pairs] == [5, 5, 0, 0, 5]


def test_an_existing_target_is_replaced_in_place(copies, cloud):
    reshaped = copies.add(description="New")
    copies.give_old_target(reshaped, schema=[column("gone", "STRING")], rows=[{}], description="Old")
    reclustered = copies.add(timePartitioning=BY_DAY, clustering={"fields": ["trip_id"]})
    copies.give_old_target(
        reclustered,
        timePartitioning=BY_DAY | {"expirationMs": "999999999999999"},
        clustering={"fields": ["payment_type"]},
        requirePartitionFilter=True,
    )
    emptied = copies.add(0)
    copies.give_old_target(emptied, clustering={"fields": ["trip_id"]}, description="Old")
    created = [cloud.table(pair.target)["resource"]["creationTime"] for pair in copies.pairs]

    assert_identical(copies, copies.run())

    assert [cloud.table(pair.target)["resource"]["creationTime"] for pair in copies.pairs] == created
    assert all("_copy_staging_" in request["url"] for request in cloud.requests("bigquery.tables.delete"))
    for pair in copies.pairs:
        jobs = cloud.jobs("copy", mentioning=pair.name)
        [publishing] = [job for job in jobs if PUBLISHING in job["jobReference"]["jobId"]]
        assert publishing["configuration"]["copy"]["writeDisposition"] == "WRITE_TRUNCATE"
        assert cloud.jobs("load", mentioning=f'"tableId": "{pair.name}"') == []


def test_a_target_never_has_the_staging_tables_expiry(copies, cloud):
    pair = copies.add()
    copies.give_old_target(pair)
    expiries = []

    def look():
        expiries.append(cloud.table(pair.target)["resource"].get("expirationTime"))

    with cloud.while_held("bigquery.jobs.get", look, url=PUBLISHING, afterServing=True):
        run = copies.run()

    assert expiries == [None]
    assert_identical(copies, run)


def test_a_checksum_is_taken_only_when_asked_for(copies, regional_copies, cloud):
    copies.add()
    copies.assert_copied(copies.run())
    assert cloud.jobs("query", mentioning="FARM_FINGERPRINT") == []

    regional_copies.add(timePartitioning=BY_DAY, requirePartitionFilter=True)
    regional_copies.add(**RESTORED)
    regional_copies.add(0)
    regional_copies.assert_copied(regional_copies.run())
    assert len(cloud.jobs("query", mentioning="FARM_FINGERPRINT")) == 6
    # BigQuery, unlike the emulator, refuses any query of the first table that does not filter its partitions.
    queries = cloud.jobs("query", mentioning=regional_copies.pairs[0].source)
    assert [job["configuration"]["query"]["query"].partition(" WHERE ")[2] for job in queries] == [
        "`service_date` IS NULL",
        "`service_date` IS NULL OR `service_date` IS NOT NULL",
    ]


def test_old_partitions_survive_a_shorter_expiry_on_the_target_or_its_dataset(copies, cloud):
    dataset, a_week = f"/bigquery/v2/projects/{cloud.project}/datasets/sales_eu", str(7 * 86_400_000)
    copies.add(timePartitioning=BY_DAY)
    existing = copies.add(timePartitioning=BY_DAY)
    copies.give_old_target(existing, timePartitioning=BY_DAY | {"expirationMs": a_week})

    cloud.call("PATCH", dataset, {"defaultPartitionExpirationMs": a_week})

    assert_identical(copies, copies.run())


def test_a_target_keeps_its_own_encryption_key(copies, cloud):
    key = {"kmsKeyName": "projects/p/locations/europe/keyRings/r/cryptoKeys/k"}
    pair = copies.add()
    copies.give_old_target(pair, encryptionConfiguration=key)

    copies.assert_copied(copies.run())
    assert cloud.table(pair.target)["resource"]["encryptionConfiguration"] == key
