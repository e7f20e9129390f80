import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { folderWith } from "../support/files";
import { expectSuccess, runCli } from "./harness";

const CONFIG = `
defaults:
  state: { bucket: acme-state }
  environment:
    envVariables: { GREETING: hello }
    pypiPackages: { humanize: "==4.16.0" }
    airflowConfig: { core-max_active_runs_per_dag: "3" }
  dags: dags
  plugins: plugins
  variables: { motto: "- it's \\"\${quoted}\\"" }
  pools: { narrow: { slots: 1 } }
  secrets: { variables: [api_key], connections: [warehouse], existing: [projects/123456/secrets/slack] }
  apis: [dataproc]
  roles:
    - { role: pubsub.publisher, project: acme-events }
    - { role: iam.serviceAccountUser, serviceAccount: spark-jobs@acme-jobs.iam.gserviceaccount.com }
    - { role: somethingnew.user, unlisted: true }
    - organizations/1/roles/etl
  buckets:
    results: { access: write, takeOver: true }
    partner: { name: partner-drop, existing: true }
  datasets:
    sales: { existing: true, location: US }
    reports: { access: write, location: US, takeOver: true, readers: ["serviceAccount:acme-bi@appspot.gserviceaccount.com"] }
stacks:
  two: { project: acme-two, environment: { serviceAccount: airflow@acme-two.iam.gserviceaccount.com, bucket: acme-two-own,
    network: { name: vpc, subnetwork: airflow, hostProject: acme-host, grantOnHost: false } } }
  three: { project: acme-three, environment: { imageVersion: composer-3-airflow-3, serviceAccount: compute-default,
    requirements: requirements.txt, pipConf: pip.conf, publicPackages: ["human*"] } }
`;

const DAG = `
import gzip, io, os, urllib.request

from airflow.providers.common.compat.sdk import DAG, BaseHook, Variable, get_current_context, task
from airflow.providers.google.cloud.hooks.gcs import GCSHook
from airflow.providers.google.cloud.hooks.secret_manager import GoogleCloudSecretManagerHook
from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator
from airflow.providers.standard.operators.bash import BashOperator

import humanize, pendulum
from shouting import shout

# Read as the file is parsed, as Google's sample DAG does, so the first parse of a deploy fails.
BUCKET = Variable.get("results")

with DAG("everything", schedule="@daily", start_date=pendulum.datetime(2024, 1, 1), params={"note": ""}) as dag:
    @task(pool="narrow")
    def gather(from_bash):
        import pyarrow.parquet, requests

        reply = GoogleCloudSecretManagerHook().access_secret(project_id="123456", secret_id="slack")
        assert reply.payload.data == b"stand-in"
        context = get_current_context()
        parquet = requests.get("https://files.example.com/orders.parquet").content
        facts = [
            shout(os.environ["GREETING"]),
            humanize.intcomma(1000),
            dag.max_active_runs,
            Variable.get("motto"),
            Variable.get("api_key")[::-1],
            BaseHook.get_connection("warehouse").host,
            GCSHook().download("partner-drop", "in/rates.txt").decode(),
            pyarrow.parquet.read_table(io.BytesIO(parquet)).num_rows,
            gzip.decompress(urllib.request.urlopen("http://plain.example.com/a.gz").read()).decode(),
            requests.get("https://files.example.com/absent").status_code,
            open("/home/airflow/gcs/dags/note.txt").read(),
            from_bash,
            context["params"]["note"],
            context["ds"],
        ]
        GCSHook().upload(BUCKET, "facts.txt", data="|".join(map(str, facts)))

    gather(BashOperator(task_id="cat", bash_command="tr a-z A-Z < /home/airflow/gcs/dags/note.txt").output)
    BigQueryInsertJobOperator(
        task_id="total",
        location="US",
        configuration={"query": {"useLegacySql": False, "query":
            "CREATE OR REPLACE TABLE reports.totals AS SELECT country, SUM(total) AS total FROM sales.orders GROUP BY 1"}},
    )

with DAG("broken", schedule=None):
    BashOperator(task_id="fail", bash_command="false")
`;

/** Files are parsed side by side, and the two of these name the same new asset. */
const unlistedDag = (id: string) => `
from airflow.providers.common.compat.sdk import DAG, Asset
from airflow.providers.standard.operators.bash import BashOperator

with DAG("${id}", schedule=None, is_paused_upon_creation=True):
    BashOperator(task_id="pass", bash_command="test '{{ macros.loud.shout('a') }}' = 'A!'", outlets=[Asset("orders")])
`;

const SEEDS = `
tables:
  sales.orders: { file: orders.csv, schema: { country: STRING, total: NUMERIC } }
objects:
  gs://partner-drop/in/rates.txt: { text: "1.1" }
downloads:
  https://files.example.com/orders.parquet: { file: orders.csv, saveAs: parquet }
  http://plain.example.com/a.gz: { text: unzipped, saveAs: gzip }
secrets:
  variables: { api_key: stand-in }
  connections: { warehouse: "http://db.example.com" }
  existing: { projects/123456/secrets/slack: stand-in }
skip: [broken]
runs:
  - { dag: everything, logicalDate: 2024-02-01 }
  - dag: everything
    logicalDate: 2024-02-01
    conf: { note: again }
    expect:
      tables:
        reports.totals: { rows: [{ country: FR, total: 12.5 }, { country: DE, total: 1 }] }
        sales.orders: { rowCount: 3 }
      objects:
        gs://\${project}-results/facts.txt:
          text: HELLO!|1,000|3|- it's "\${quoted}"|ni-dnats|db.example.com|1.1|3|unzipped|404|mounted|MOUNTED|again|2024-02-01
`;

const folder = folderWith({
  "composer-stack.yaml": CONFIG,
  "dags/everything.py": DAG,
  "dags/unlisted_a.py": unlistedDag("unlisted_a"),
  "dags/unlisted_b.py": unlistedDag("unlisted_b"),
  "requirements.txt": "Humanize == 4.16.0\nacme_private==1.0\n",
  "pip.conf": "[global]\nindex-url = https://ci:${PIP_PASSWORD}@example.com/simple/\n",
  "dags/private.py":
    'import airflow  # Only this DAG needs the index.\nif airflow.__version__ > "3":\n    import acme_private\n',
  "dags/note.txt": "mounted",
  "plugins/shouting.py": `
from airflow.plugins_manager import AirflowPlugin

def shout(text):
    return text.upper() + "!"

class Shouting(AirflowPlugin):
    name, macros = "loud", [shout]
`,
  "composer-stack.seeds/seeds.yaml": SEEDS,
  "composer-stack.seeds/orders.csv": "country,total\nFR,10\nFR,2.5\nDE,1\n",
});

const NOT_REHEARSED = [
  /^the index example.com\/simple\/, .* From PyPI instead: humanize$/,
  /^acme-private: not installed/,
  /^dags\/private.py: it imports acme_private/,
];

test.concurrent.each(["two", "three"])(
  "a protected stack's own DAGs get all that it declares on Airflow %s, and it refuses destroy",
  async (stack) => {
    const result = await runCli(["rehearse", stack, "--json"], folder);
    expectSuccess(result);
    const { summary, logFolder, notRehearsed } = JSON.parse(result.stdout);
    expect(notRehearsed.map(({ subject, reason }: any) => `${subject}: ${reason}`)).toEqual(
      (stack === "three" ? NOT_REHEARSED : []).map((note) => expect.stringMatching(note)),
    );
    expect(result.output.includes("with 3 items not rehearsed")).toBe(stack === "three");
    expect(summary.slice(2)).toEqual([
      ["Ran", "everything, tasks: 3 succeeded"],
      ["Ran", "everything, tasks: 3 succeeded"],
      ["Checked", "reports.totals: 2 rows, as expected"],
      ["Checked", "sales.orders: 3 rows, as expected"],
      ["Checked", expect.stringMatching(/^gs:\/\/acme-\w+-results\/facts.txt: \d+ bytes, as expected$/)],
      ["Ran", "unlisted_a, tasks: 1 succeeded"],
      ["Ran", "unlisted_b, tasks: 1 succeeded"],
      ["Second plan", "empty"],
      ["Destroy", "refused, as the stack is protected; nothing deleted"],
    ]);

    const logs = readdirSync(logFolder, { recursive: true, encoding: "utf8" }).filter((file) =>
      file.endsWith(".log"),
    );
    expect(
      logs.filter((file) => readFileSync(path.join(logFolder, file), "utf8").includes("stand-in")),
    ).toEqual([]);
    if (stack === "three") return;

    // Its state is in a bucket, and it has secrets, imports and grants in other projects.
    const again = await runCli(["rehearse", stack, "--json"], folder);
    expectSuccess(again);
    expect(JSON.parse(again.stdout).summary).toEqual([
      ...summary.slice(0, -2),
      ["Not repeated", expect.anything()],
    ]);
    expect(readFileSync(path.join(folder, ".composer-stack/rehearsed/two"), "latin1")).not.toContain(
      "stand-in",
    );
  },
);
