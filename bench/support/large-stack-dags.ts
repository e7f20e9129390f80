// The synthetic Python of the large stack.

export interface DagSubject {
  readonly id: string;
  /** The file's name, without its suffix. */
  readonly name: string;
  readonly team: string;
  readonly topic: string;
  /** As Python. */
  readonly schedule: string;
  readonly variable: string;
}

interface DagKind {
  readonly name: string;
  /** The chance that a file is of this kind. */
  readonly percent: number;
  readonly tasks: number;
  source(subject: DagSubject): string;
  /** By their paths in the team's folder. */
  templates?(subject: DagSubject): Record<string, string>;
}

export const SHARED_MODULES: Readonly<Record<string, string>> = {
  "common/__init__.py": "",
  "common/defaults.py": `"""Settings that every team starts from."""

from datetime import timedelta

import pendulum

START = pendulum.datetime(2024, 1, 1, tz="UTC")


def default_args(team):
    return {"owner": team, "retries": 1, "retry_delay": timedelta(minutes=5)}
`,
  "common/quality.py": `"""Checks on a batch of rows."""


def require_columns(rows, *columns):
    missing = [column for column in columns if any(column not in row for row in rows)]
    if missing:
        raise ValueError(f"Rows lack {missing}")
    return len(rows)
`,
  "common/warehouse.py": `"""Builds the tasks that query the warehouse."""

from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator


def query(task_id, sql):
    configuration = {"query": {"query": sql, "useLegacySql": False}}
    return BigQueryInsertJobOperator(task_id=task_id, configuration=configuration, location="us-central1")
`,
};

function header({ team, topic }: DagSubject, purpose: string, imports: string): string {
  return `"""${purpose} ${topic} for the ${team} team."""

${imports}

from common.defaults import START, default_args
`;
}

function dagArguments({ id, team, topic, schedule }: DagSubject): string {
  return `(
    dag_id="${id}",
    schedule=${schedule},
    start_date=START,
    catchup=False,
    default_args=default_args("${team}"),
    tags=["${team}", "${topic}"],
)`;
}

const BASH = "from airflow import DAG\nfrom airflow.operators.bash import BashOperator";
const PYTHON = "from airflow import DAG\nfrom airflow.operators.python import PythonOperator";
const EMPTY = "from airflow.operators.empty import EmptyOperator";
const TASKFLOW = "from airflow.decorators import dag, task";
const GOOGLE = "from airflow.providers.google.cloud";

export const DAG_KINDS: readonly DagKind[] = [
  {
    name: "etl",
    percent: 20,
    tasks: 3,
    source: (dag) => `${header(dag, "Extracts, totals and reports", TASKFLOW)}

@dag${dagArguments(dag)}
def ${dag.name}():
    @task
    def extract():
        return [{"id": number, "amount": number * 10} for number in range(20)]

    @task
    def total(rows):
        return sum(row["amount"] for row in rows)

    @task
    def report(amount, setting):
        print(f"${dag.topic}: {amount} with {setting}")

    report(total(extract()), "{{ var.value.${dag.variable} }}")


${dag.name}()
`,
  },
  {
    name: "audit",
    percent: 14,
    tasks: 2,
    source: (dag) => `${header(dag, "Audits", TASKFLOW)}from common.quality import require_columns


@dag${dagArguments(dag)}
def ${dag.name}():
    @task
    def sample():
        return [{"id": 1, "status": "open"}, {"id": 2, "status": "closed"}]

    @task
    def audit(rows):
        return require_columns(rows, "id", "status")

    audit(sample())


${dag.name}()
`,
  },
  {
    name: "ping",
    percent: 16,
    tasks: 1,
    source: (dag) => `${header(dag, "Announces", BASH)}
with DAG${dagArguments(dag)}:
    BashOperator(task_id="announce", bash_command="echo ${dag.topic} {{ ds }} {{ var.value.${dag.variable} }}")
`,
  },
  {
    name: "cleanup",
    percent: 14,
    tasks: 3,
    source: (dag) => `${header(dag, "Cleans up", `${BASH}\n${EMPTY}`)}
with DAG${dagArguments(dag)}:
    clean = BashOperator(task_id="clean", bash_command="scripts/${dag.name}.sh")
    EmptyOperator(task_id="start") >> clean >> EmptyOperator(task_id="done")
`,
    templates: (dag) => ({
      [`scripts/${dag.name}.sh`]: `set -eu\necho "Keeping {{ var.value.${dag.variable} }} days of ${dag.topic} before {{ ds }}"\n`,
    }),
  },
  {
    name: "summary",
    percent: 20,
    tasks: 2,
    source: (dag) => `${header(dag, "Summarizes", `${PYTHON}\n${EMPTY}\nfrom airflow.models import Variable`)}

def summarize(ds):
    limit = int(Variable.get("${dag.variable}"))
    print(f"{ds}: {sum(range(limit))} ${dag.topic}")


with DAG${dagArguments(dag)}:
    PythonOperator(task_id="summarize", python_callable=summarize) >> EmptyOperator(task_id="done")
`,
  },
  {
    name: "rollup",
    percent: 7,
    tasks: 1,
    source: (dag) => `${header(dag, "Rolls up", "from airflow import DAG")}from common.warehouse import query

with DAG${dagArguments(dag)}:
    query("roll_up", "sql/${dag.name}.sql")
`,
    templates: (dag) => ({
      [`sql/${dag.name}.sql`]: `CREATE OR REPLACE TABLE \`{{ var.value.warehouse }}.${dag.id}\` AS
SELECT DATE '{{ ds }}' AS day, {{ var.value.${dag.variable} }} AS ${dag.topic}
`,
    }),
  },
  {
    name: "export",
    percent: 6,
    tasks: 2,
    source: (dag) => `${header(
      dag,
      "Exports",
      `${PYTHON}\n${GOOGLE}.hooks.gcs import GCSHook\n${GOOGLE}.operators.gcs import GCSListObjectsOperator`,
    )}
BUCKET = "{{ var.value.exports }}"


def export(bucket, ds):
    GCSHook().upload(bucket, f"${dag.id}/{ds}.csv", data="id,amount\\n1,10\\n")


with DAG${dagArguments(dag)}:
    write = PythonOperator(task_id="export", python_callable=export, op_kwargs={"bucket": BUCKET})
    write >> GCSListObjectsOperator(task_id="list", bucket=BUCKET, prefix="${dag.id}/")
`,
  },
  {
    name: "archive",
    percent: 3,
    tasks: 3,
    source: (dag) => `${header(
      dag,
      "Archives",
      `${PYTHON}\n${GOOGLE}.hooks.gcs import GCSHook\n${GOOGLE}.sensors.gcs import GCSObjectExistenceSensor\n` +
        `${GOOGLE}.transfers.gcs_to_gcs import GCSToGCSOperator`,
    )}
BUCKET = "{{ var.value.exports }}"
LATEST = "${dag.id}/latest.json"


def snapshot(bucket):
    GCSHook().upload(bucket, LATEST, data="{}")


with DAG${dagArguments(dag)}:
    write = PythonOperator(task_id="snapshot", python_callable=snapshot, op_kwargs={"bucket": BUCKET})
    wait = GCSObjectExistenceSensor(task_id="wait", bucket=BUCKET, object=LATEST)
    archive = GCSToGCSOperator(
        task_id="archive",
        source_bucket=BUCKET,
        source_object=LATEST,
        destination_bucket=BUCKET,
        destination_object="archive/${dag.id}/{{ ds }}.json",
    )
    write >> wait >> archive
`,
  },
];
