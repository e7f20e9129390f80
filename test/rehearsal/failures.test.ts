import { existsSync } from "node:fs";
import path from "node:path";
import { labWith, runCli } from "./harness";
import { CONFIG, rehearsedProject } from "./rehearsed";

const LOSSY_COPY = `
from airflow import DAG
from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator

SQL = "CREATE OR REPLACE TABLE copies.orders AS SELECT * FROM \`partner-data.sales.orders\` WHERE id != 2"

with DAG("my_own_copy", schedule=None):
    BigQueryInsertJobOperator(task_id="copy", location="US", configuration={"query": {"query": SQL, "useLegacySql": False}})
`;

const READS_VARIABLES = `
from datetime import timedelta
from airflow import DAG
from airflow.providers.google.cloud.operators.gcs import GCSListObjectsOperator

with DAG("tidy", schedule=None, default_args={"retries": 10, "retry_delay": timedelta(hours=1)}):
    GCSListObjectsOperator(task_id="wrong_value", bucket="{{ var.value.attic }}")
    GCSListObjectsOperator(task_id="wrong_key", bucket="{{ var.value.atic }}")
`;

const READS_BIGQUERY = `
from airflow.decorators import dag, task

@dag(schedule=None)
def report():
    @task
    def count():
        from google.cloud import bigquery
        bigquery.Client().query("SELECT 1").result()

    @task
    def peek():
        from google.cloud import bigquery
        list(bigquery.Client().list_rows("sales.orders"))

    @task
    def save():
        from google.cloud import storage
        storage.Client().bucket("partner-drop").blob("out.txt").upload_from_string("x")

    count(), peek(), save()

report()
`;

const DELETES_QUIETLY = `
from contextlib import suppress
from airflow.decorators import dag, task

@dag(schedule=None)
def tidy():
    @task
    def delete():
        from google.cloud import storage
        archive = storage.Client().bucket("acme-dev-archive")
        assert archive.blob("old.txt").download_as_text() == "old"
        with suppress(Exception):
            archive.blob("old.txt").delete()

    delete()

tidy()
`;

test.concurrent(
  "a wrong variable and each missing grant fail a run, and are named with their remedy",
  async () => {
    const folder = await rehearsedProject({
      "composer-stack.yaml": CONFIG.replace("greeting: hello", "attic: misspelt-bucket"),
      "dags/tidy.py": READS_VARIABLES,
      "dags/report.py": READS_BIGQUERY,
      "composer-stack.seeds/sales.yaml": "tables: { sales.orders: { rows: [{ id: 1 }] } }",
    });
    const { exitCode, output } = await runCli(["rehearse", "--dag", "tidy", "--dag", "report"], folder);
    expect(output).toContain("tidy failed. Tasks: 2 failed");
    expect(output).toMatch(/wrong_value: .*NotFound.*misspelt-bucket/);
    expect(output).toMatch(/wrong_key: KeyError: 'Variable atic does not exist'/);
    expect(existsSync(path.resolve(folder, /Log: (.+)/.exec(output)![1]))).toBe(true);

    expect(output).toMatch(
      /denied bigquery.jobs.create on projects\/acme-dev\n.*yaml:2: .*roles\/bigquery.jobUser/,
    );
    expect(output).toMatch(
      /denied bigquery.tables.\w+ on projects\/acme-dev\/datasets\/sales\n.*datasets: { sales: { existing: true, access: read } }/,
    );
    expect(output).toMatch(
      /denied storage.objects.create on projects\/_\/buckets\/partner-drop\n.*yaml:6: stacks.dev.buckets.drop: set `access: write`\n.*would deny this too, unless the bucket is in acme-dev/,
    );
    expect(exitCode).toBe(1);
  },
);

test.concurrent("a DAG that does not import is named, with its line and its error", async () => {
  const folder = await rehearsedProject({
    "dags/mine.py": "from airflow import DAG\nimport no_such_package\n",
  });
  const { exitCode, output } = await runCli(["rehearse"], folder);
  expect(output).toContain("dags/mine.py does not import");
  expect(output).toMatch(/line 2.*No module named 'no_such_package'/s);
  expect(exitCode).toBe(1);
});

test.concurrent("a run that succeeds but drops a row fails, and the row is shown", async () => {
  const copy = { tables: "tables.csv", dagFile: "lossy.py", destinationLocation: "US" };
  const folder = labWith((lab) => (lab.pipelines.tableCopy = copy), {
    "tables.csv": "Source,Target\npartner-data.sales.orders,copies.orders\n",
    "lossy.py": LOSSY_COPY,
    "composer-stack.seeds/orders.yaml":
      "tables: { partner-data.sales.orders: { rows: [{ id: 1 }, { id: 2 }] } }",
  });
  const { exitCode, output } = await runCli(["rehearse"], folder);
  expect(output).toContain("rehearsal.copies.orders is wrong");
  expect(output).toContain('missing row: {"id":"2"}');
  expect(exitCode).toBe(1);
});

test.concurrent(
  "a DAG may not delete from the stack's own bucket with `access: read`, even quietly",
  async () => {
    const folder = await rehearsedProject({
      "dags/tidy.py": DELETES_QUIETLY,
      "composer-stack.seeds/old.yaml": "objects: { gs://acme-dev-archive/old.txt: { text: old } }",
    });
    const { exitCode, output } = await runCli(["rehearse", "--dag", "tidy"], folder);
    expect(output).toMatch(
      /denied storage.objects.delete on .*acme-dev-archive\n.*yaml:7: stacks.dev.buckets.archive: set `access: write`\n.*Google Cloud would allow this/,
    );
    expect(exitCode).toBe(1);
  },
);
