import re
from contextlib import contextmanager
from random import Random
from unittest.mock import Mock

import pytest
from google.api_core.exceptions import Forbidden

from composer_stack.clients import bigquery_client
from composer_stack.settings import read_settings
from composer_stack.split_report import column_types
from composer_stack.split_report.header import column_name
from composer_stack.split_report.parts import save_view, write_part
from composer_stack.split_report.retired import OWNER_LABEL, mark_as_own
from composer_stack.tables import align, get_table
from composer_stack.text_forms import DECLARED_FORMS, DETECTED_FORMS
from harness.runs import Run

HEADER = "Country,Year,Disease Name,Prevalence Rate (%),Code,Availability of Vaccines/Treatment\n"
HEALTH = (
    HEADER
    + "United Kingdom,2020,Asthma,9,007,No\n"
    + "United Kingdom,2021,Measles,0.5,12,Yes\n"
    + 'Côte d\'Ivoire,2019,"Malaria,\nsevere",21.25,13,No\n'
    + " Co\u0302te d'Ivoire ,2018,Dengue,,14,no\n"
    + "Brazil,2019,Zika,4.5,15,No\n"
    + ",2019,Zika,4.5,16,No\n"
)
VIEWS = {
    "united_kingdom_view": [{"year": "2020", "disease_name": "Asthma", "prevalence_rate": "9"}],
    "cote_d_ivoire_view": [
        {"year": "2018", "disease_name": "Dengue", "prevalence_rate": None},
        {"year": "2019", "disease_name": "Malaria,\nsevere", "prevalence_rate": "21.25"},
    ],
}
STAGING = "staging_dataset.global_data"


@pytest.fixture
def health(dags):
    return dags["health"]


def upload(cloud, content):
    data = content.encode() if isinstance(content, str) else content
    cloud.put_object(f"{cloud.project}-split-report", "health.csv", data)


def views(cloud):
    return {name: cloud.query(f"SELECT * FROM reporting_dataset.{name} ORDER BY year") for name in VIEWS}


@contextmanager
def views_authorized(cloud, names):
    path = f"/bigquery/v2/projects/{cloud.project}/datasets/transform_dataset"
    access = cloud.call("GET", path).json()["access"]
    reporting = {"projectId": cloud.project, "datasetId": "reporting_dataset"}
    cloud.call(
        "PATCH", path, {"access": access + [{"view": {**reporting, "tableId": name}} for name in names]}
    )
    try:
        yield
    finally:
        cloud.call("PATCH", path, {"access": access})


@pytest.mark.both_airflows
def test_it_waits_without_a_worker_then_splits_and_a_rerun_changes_nothing(cloud, health):
    run = Run.trigger(health)
    run.step()
    assert run.task("wait_for_file").state == "up_for_reschedule"

    upload(cloud, HEALTH)
    assert run.finish().state == "success", run.errors
    assert views(cloud) == VIEWS
    assert run.xcom("report") == {
        "rows": 6,
        "rows_by_value": {"United Kingdom": 2, "Côte d'Ivoire": 2},
        "unmatched_rows": 2,
        "commonest_unmatched": {"": 1, "Brazil": 1},
        "rows_cut": 0,
        "removed_views": [],
        "stale_views": [],
        "stale_tables": [],
        "types": {
            "country": "STRING",
            "year": "INT64",
            "disease_name": "STRING",
            "prevalence_rate": "FLOAT64",
            "code": "STRING",
            "availability_of_vaccines_treatment": "BOOL",
        },
    }
    assert cloud.table(STAGING)["resource"]["clustering"] == {"fields": ["country"]}
    assert {row["code"] for row in cloud.table("transform_dataset.united_kingdom_table")["rows"]} == {
        "007",
        "12",
    }
    texts = [job["configuration"]["query"]["query"] for job in cloud.jobs("query")]
    assert [text for text in texts if "Kingdom" in text or "Ivoire" in text] == []
    assert [name for name in cloud.table_names() if name.endswith("_as_text")] == []

    summary = run.xcom("report")
    with views_authorized(cloud, VIEWS):
        assert run.clear("wait_for_file").finish().state == "success", run.errors
    assert cloud.denials() == []
    assert views(cloud) == VIEWS
    assert run.xcom("report") == summary


def test_a_value_taken_out_of_the_config_loses_its_own_view_and_no_data(cloud, health):
    upload(cloud, HEALTH + "Chile,2019,Zika,4.5,17,No\n")
    staged, settings = Run.trigger(health).until("split").xcom("load"), read_settings(health.fileloc)
    names = ("dropped", "edited", "unlabelled", "neighbours")
    table, view = (
        {name: cloud.full_name(f"{dataset}_dataset.{name}_{kind}") for name in names}
        for dataset, kind in [("transform", "table"), ("reporting", "view")]
    )
    for name in names:
        write_part(settings, {"value": "Chile", "table": table[name], "view": view[name]}, staged)
    client = bigquery_client(cloud.project)
    cloud.query(
        f"CREATE OR REPLACE VIEW `{view['edited']}` AS SELECT MAX(year) AS y FROM `{table['edited']}`"
    )
    align(client, get_table(client, table["unlabelled"]), {"labels": {OWNER_LABEL: None}})
    mark_as_own(client, settings | {"stagingTable": "another.pipeline.rows"}, table["neighbours"])
    before = set(cloud.table_names())

    summary = Run.trigger(health).finish().xcom("report")

    gone, kept_rows = before - set(cloud.table_names()), cloud.table(table["dropped"])["rows"]
    assert (gone, len(kept_rows)) == ({view["dropped"]}, 1)
    assert summary["removed_views"] == [view["dropped"]]
    assert summary["stale_views"] == [view["edited"], view["unlabelled"]]
    assert summary["stale_tables"] == [table["dropped"], table["edited"], table["unlabelled"]]


def test_a_view_follows_its_columns_and_if_it_is_authorized_only_a_new_query_fails(cloud, dags, caplog):
    client, name = bigquery_client(cloud.project), cloud.full_name("reporting_dataset.own_view")
    source = f"`{cloud.project}.transform_dataset.own_table`"

    def save(column_type, query=f"SELECT a FROM {source}"):
        cloud.put_table("transform_dataset.own_table", schema=[{"name": "a", "type": column_type}])
        save_view(client, name, query, {"a": column_type})
        return client.get_table(name).schema[0].field_type

    assert [save("STRING"), save("DATE")] == ["STRING", "DATE"]
    with views_authorized(cloud, ["own_view"]):
        assert save("STRING") == "DATE"
        assert "lists its old column types" in caplog.text
        with pytest.raises(Forbidden, match=r"bigquery\.datasets\.update"):
            save("DATE", f"SELECT a FROM {source} WHERE a IS NULL")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEALTH + "Italy,2020\n", "`allowRaggedRows: true` accepts"),
        (HEALTH + "Italy,2020,Zika,1,17,No,surplus\n", "Too many values"),
        (HEALTH.replace("Year", "When"), "has no column 'Year'"),
        (HEALTH.replace("Code", "disease-name"), "would both be disease_name"),
        (HEALTH.replace("2021", "2021a"), "has '2021a' in year, which the config needs as INT64"),
        (HEALTH.replace("Yes", "Partly"), "has 'Partly' in availability_of_vaccines_treatment"),
        ("Health report\n\n" + HEALTH.replace(",", ";"), 'Set `headerRow: 3` and `delimiter: ";"`.'),
        (HEALTH.encode("utf-16"), "is not UTF-8 text"),
        (
            (HEADER + "Peru,2020,Zika,1,1,No\n" * 500 + "Perú,2020,Zika,1,1,No\n").encode("latin-1"),
            "in country. Save it",
        ),
        (HEALTH + HEALTH, "has its header again"),
        ("Country" + "," * 1000, "has 1,001 columns, and the limit is 1,000"),
        (HEALTH.replace("Code", "c" * 301), "a heading of over 300 characters"),
        pytest.param(HEADER, "has a header and no rows", marks=pytest.mark.both_airflows),
        ("", "has no row 1"),
    ],
    ids=lambda value: "" if len(value) > 70 else value[:30],
)
def test_a_bad_file_fails_at_once_with_its_cause_and_changes_no_table(cloud, health, content, cause):
    cloud.put_table(STAGING, schema=[{"name": "kept", "type": "STRING"}], rows=[{"kept": "yes"}])
    tables = cloud.table_names()
    upload(cloud, content)

    run = Run.trigger(health).until("split")

    assert (run.task("load").state, run.task("load").try_number) == ("failed", 1)
    assert cause in run.error("load")
    assert "-split-report/health.csv" in run.error("load")
    assert cloud.table(STAGING)["rows"] == [{"kept": "yes"}]
    assert cloud.table_names() == tables


def test_a_file_replaced_during_the_load_is_loaded_again_and_no_number_in_it_changes(
    cloud, health, monkeypatch
):
    replacement = (
        "Country,Year,Disease Name,Prevalence Rate,Availability of Vaccines Treatment,Phone,Lot,Sum,Beds\n"
        "Peru,+2020,Zika,0.30000000000000004,No,+4930123,12E3,123456789012345.678,1\n"
        "Peru,2021.0,Zika,1e-05,Yes,+4930124,13E3,1.5,2\n"
        "Peru,2022,Zika,,,,,,n/a\n"
    )
    warning = Mock()
    monkeypatch.setattr(column_types.log, "warning", warning)
    monkeypatch.setattr(column_types, "COLUMNS_PER_QUERY", 5)
    upload(cloud, HEALTH)
    run = Run.trigger(health).until("load")
    with cloud.while_held("job.load", lambda: upload(cloud, HEALTH.replace("Code", "Ward"))):
        run.step()
    assert "was replaced" in run.error("load")

    upload(cloud, replacement)
    run.until("split")

    assert run.task("load").try_number == 2
    rows = sorted(cloud.table(STAGING)["rows"], key=lambda row: row["year"])
    assert [row["year"] for row in rows] == ["2020", "2021", "2022"]
    assert [rows[0][name] for name in ("prevalence_rate", "phone", "lot", "sum")] == [
        "0.30000000000000004",
        "+4930123",
        "12E3",
        "123456789012345.678",
    ]
    assert rows[2]["availability_of_vaccines_treatment"] is None
    assert run.xcom("load")["types"]["prevalence_rate"] == "FLOAT64"
    assert [call.args[0] % call.args[1:] for call in warning.call_args_list] == [
        "beds is mostly numbers, but is kept as text for values such as 'n/a'."
    ]


def test_columns_with_the_longest_names_are_profiled_within_a_megabyte_of_sql():
    tried = {
        f"c{number:0299}": list(column_types.DETECTED) for number in range(column_types.COLUMNS_PER_QUERY)
    }
    settings = {"types": {}, "file": {"delimiter": ";", "encoding": "ISO-8859-1"}}
    assert len(column_types.profile_query(settings, STAGING, tried).encode()) < 2**20


def test_any_printed_float_is_detected_and_one_with_more_digits_must_be_declared():
    generator = Random(5)
    for _ in range(500):
        printed = repr(generator.uniform(-1, 1) * 10.0 ** generator.choice([-200, -7, -2, 0, 3, 14, 20]))
        assert re.search(DETECTED_FORMS["FLOAT64"], printed), printed
        digits, point = "".join(generator.choices("123456789", k=18)), generator.randrange(19)
        too_long = f"{digits[:point]}.{digits[point:]}"
        assert not re.search(DETECTED_FORMS["FLOAT64"], too_long), too_long
        assert re.search(DECLARED_FORMS["FLOAT64"], too_long), too_long


@pytest.mark.both_airflows
def test_ragged_rows_when_allowed_are_counted_and_odd_values_stay_values(cloud, dags):
    shop, note = '"{{ ds }} ""O\'Hara"" \\ --"', '"it\'s ""on"" \\"'
    lines = ["Shops", "", "Shop;Note;;2nd", f"{shop};{note};a;b", f"{shop};café", f"{shop};off;a;b;;lost"]
    cloud.put_object(
        f"{cloud.project}-split-report-loose", "in/shops.csv", "\r\n".join(lines).encode("latin-1")
    )

    run = Run.trigger(dags["split_report_loose"]).finish()

    assert run.state == "success", run.errors
    summary = run.xcom("report")
    assert (summary["rows"], summary["rows_cut"], summary["unmatched_rows"]) == (3, 1, 0)
    assert cloud.query(
        "SELECT note, column_3, _2nd FROM loose_reporting_dataset.ds_o_hara_view ORDER BY note"
    ) == [
        {"note": "café", "column_3": None, "_2nd": None},
        {"note": 'it\'s "on" \\', "column_3": "a", "_2nd": "b"},
    ]
    assert {job["jobReference"]["location"] for job in cloud.jobs()} == {"europe-west4"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            "Shop;Note;Sum\na;b;950\na;b;12.500".encode("latin-1"),
            "has '12.500' in sum. Its point may separate",
        ),
        ("Shop;Note\na;5 €".encode("cp1252"), "in note. Save it as UTF-8"),
    ],
    ids=["thousands", "windows-1252"],
)
def test_a_file_from_a_european_spreadsheet_is_not_misread(cloud, dags, content, cause):
    cloud.put_object(f"{cloud.project}-split-report-loose", "in/shops.csv", b"Shops\n\n" + content)
    assert cause in Run.trigger(dags["split_report_loose"]).until("split").error("load")


@pytest.mark.parametrize(
    ("table", "protection", "cause"),
    [
        (STAGING, {"rowAccessPolicies": ["own_rows"]}, "it has a row access policy"),
        (
            "transform_dataset.united_kingdom_table",
            {"schema": [{"name": "a", "type": "STRING", "policyTags": {"names": ["projects/p/tag"]}}]},
            "column a has a policy tag",
        ),
    ],
)
def test_a_table_that_someone_has_protected_is_not_replaced(cloud, health, table, protection, cause):
    cloud.put_table(table, **{"schema": [{"name": "a", "type": "STRING"}]} | protection)
    before = cloud.table(table)
    upload(cloud, HEALTH)

    run = Run.trigger(health).finish()

    assert cloud.table(table) == before
    assert f"Cannot replace {cloud.full_name(table)}: {cause}" in str(run.errors)


def test_tables_keep_their_own_encryption_key(cloud, health):
    key = {"kmsKeyName": "projects/p/locations/us-central1/keyRings/r/cryptoKeys/k"}
    tables, schema = [STAGING, "transform_dataset.united_kingdom_table"], [{"name": "a", "type": "STRING"}]
    for table in tables:
        cloud.put_table(table, schema=schema, encryptionConfiguration=key)
    upload(cloud, HEALTH)

    assert Run.trigger(health).finish().state == "success"
    assert [cloud.table(table)["resource"]["encryptionConfiguration"] for table in tables] == [key, key]


@pytest.mark.both_airflows
def test_a_file_that_never_comes_fails_the_run(cloud, health, monkeypatch):
    assert health.get_task("wait_for_file").timeout == 12 * 3600
    monkeypatch.setattr(health.get_task("wait_for_file"), "timeout", 0)
    run = Run.trigger(health).finish()
    assert run.state == "failed"
    assert "timed out" in run.error("wait_for_file")


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("diseaseName", "disease_name"),
        (" DALYs ", "dalys"),
        ("Größe (m²)", "große_m2"),
        ("दिशा", "दिशा"),
        ("a`; DROP", "a_drop"),
    ],
)
def test_headings_become_snake_case(heading, name):
    assert column_name(heading) == name
