"""The baseline: a plain chain of the Google provider's three transfer operators for each listed table.

It is the control of the tests and, deployed through `dagFile`, the yardstick of the benchmark.
"""

import csv
from datetime import UTC, datetime

from airflow.providers.common.compat.sdk import DAG, Variable
from airflow.providers.google.cloud.transfers.bigquery_to_gcs import BigQueryToGCSOperator
from airflow.providers.google.cloud.transfers.gcs_to_bigquery import GCSToBigQueryOperator
from airflow.providers.google.cloud.transfers.gcs_to_gcs import GCSToGCSOperator
from airflow.providers.standard.operators.empty import EmptyOperator

near_bucket = Variable.get("gcs_source_bucket")
far_bucket = Variable.get("gcs_dest_bucket")
with open(Variable.get("table_list_file_path"), encoding="utf-8", newline="") as table_list:
    pairs = list(csv.reader(table_list))[1:]

with DAG(
    "composer_sample_bq_copy_across_locations", start_date=datetime(2024, 1, 1, tzinfo=UTC), schedule=None
):
    start, end = EmptyOperator(task_id="start"), EmptyOperator(task_id="end")
    for number, (source, target) in enumerate(pairs):
        export = BigQueryToGCSOperator(
            task_id=f"export_{number}",
            source_project_dataset_table=source,
            destination_cloud_storage_uris=[f"gs://{near_bucket}/{target}/part-*.avro"],
            export_format="AVRO",
            location="US",
        )
        copy = GCSToGCSOperator(
            task_id=f"copy_{number}",
            source_bucket=near_bucket,
            source_object=f"{target}/",
            destination_bucket=far_bucket,
        )
        load = GCSToBigQueryOperator(
            task_id=f"load_{number}",
            bucket=far_bucket,
            source_objects=[f"{target}/part-*.avro"],
            destination_project_dataset_table=target,
            source_format="AVRO",
            write_disposition="WRITE_TRUNCATE",
            location="EU",
        )
        start >> export >> copy >> load >> end
