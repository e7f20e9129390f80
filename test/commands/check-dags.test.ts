import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { runCli } from "../rehearsal/harness";
import { type Files, folderWith, writeFiles } from "../support/synth";
import { dagFile } from "./support";

const READS_AS_IT_IS_IMPORTED = `
import subprocess
from pathlib import Path
from airflow.providers.common.compat.sdk import DAG, BaseHook, Variable

data = Path("/home/airflow/gcs/data")
crm = BaseHook.get_connection("crm")
words = [
    (data / "dbt/uploaded.txt").read_text(),
    subprocess.check_output('/bin/cat "$FILE"', shell=True, text=True, env={"FILE": f"{data}/seeded.txt"}),
    f"{crm.host}-{crm.port}-{crm.extra_dejson['retries']}",
    BaseHook.get_connection("vault").host,
    Variable.get("rate"),
]
dag = DAG("_".join(words))
`;

const check = (folder: string, ...args: string[]) =>
  runCli(["check", "--dags", ...args], folder, { GOOGLE_CLOUD_PROJECT: "", COMPOSER_STACK_CONFIG: "" });

test("the files are imported in each stack's Airflow, with its data, connections, variables and seeds", async () => {
  const reads = (key: string) => `    Variable.get("${key}")\n`;
  const legacy = 'from airflow import DAG\n\ndag = DAG("legacy", schedule_interval=None)\n';
  const folder = folderWith({
    "composer-stack.yaml": `
defaults:
  dags: dags
  data: { dbt: dbt }
  variables: { declared: "1" }
  variablesFile: variables.json
  connections: { crm: { type: http, host: crm.example.com, port: 8443, extra: { retries: 2 } } }
  secrets: { connections: [vault], variables: [hidden] }
  environment: { envVariables: { AIRFLOW_VAR_FROM_ENV: "1" } }
stacks:
  two:
    project: acme-two
    dags: old
    environment: { bucket: the-bucket, pipConf: pip.conf, pypiPackages: { acme-private: "" } }
  three: { project: acme-three, environment: { bucket: other, imageVersion: composer-3-airflow-3 } }`,
    "composer-stack.seeds/all.yaml": `
objects: { gs://the-bucket/data/seeded.txt: { text: two }, gs://other/data/seeded.txt: { text: three } }
secrets: { connections: { vault: "https://vault.example.com" } }`,
    "dbt/uploaded.txt": "uploaded",
    "variables.json": '{"rate": 1.0}',
    "pip.conf": "[global]\nindex-url = https://me:hunter2@example.com/simple/",
    "old/legacy.py": legacy,
    "old/private.py": `import acme_private\n${dagFile("private")}`,
    "old/reads.py": READS_AS_IT_IS_IMPORTED,
    "dags/legacy.py": legacy,
    "dags/reads.py": READS_AS_IT_IS_IMPORTED,
    "dags/first.py": dagFile("twice"),
    "dags/second.py": dagFile("twice"),
    "dags/lib/reads.py": `def read(Variable):\n${["declared", "hidden", "from_env", "forgotten"].map(reads).join("")}`,
  });
  const { exitCode, stdout } = await check(folder, "--json");
  const [two, three] = JSON.parse(stdout).stacks;
  const idWith = (seed: string) => `uploaded_${seed}_crm.example.com-8443-2_vault.example.com_1.0`;
  expect(two).toMatchObject({ dags: ["legacy", idWith("two")], problems: [] });
  expect(two.notChecked).toEqual([
    expect.stringMatching(/^the index example.com\/simple\//),
    expect.stringMatching(/^acme-private: not installed/),
    expect.stringMatching(/^dags\/private.py: it imports acme_private/),
  ]);
  expect(three.dags).toEqual(["twice", idWith("three")]);
  expect(three.importedEveryTime).toEqual([{ name: "dags/reads.py", reason: "starts a process" }]);
  expect(three.problems).toEqual([
    expect.stringMatching(/^dags\/legacy.py does not import:.*schedule_interval/s),
    "The DAG id twice is defined in dags/first.py and in dags/second.py; keep one.",
    expect.stringContaining(`${path.join("dags/lib/reads.py")}:5: the variable forgotten is not declared`),
  ]);
  expect(exitCode).toBe(1);
  expect(readFileSync(path.join(folder, ".composer-stack/dag-checks/two"), "latin1")).not.toContain("vault");
});

describe("after a check that passed", () => {
  const CONFIG = "stacks: { dev: { project: acme-dev, dags: dags, variables: { team: data } } }";
  const CACHE = ".composer-stack/dag-checks/dev";
  const dagNamed = (id: string, imports = "") =>
    `${imports}\nfrom pathlib import Path\nfrom airflow import DAG\nhere = Path(__file__).parent\ndag = DAG(${id})`;
  let checked: string;

  beforeAll(async () => {
    checked = folderWith({
      "composer-stack.yaml": CONFIG,
      "dags/plain.py": dagNamed('"plain"'),
      "dags/gone.py": dagNamed('"gone"'),
      "dags/helped.py": dagNamed("NAME", "from lib.names import NAME"),
      "dags/lib/names.py": 'NAME = "helped"',
      "dags/lists.py": dagNamed('"-".join(sorted(file.stem for file in here.glob("tables/*.sql")))'),
      "dags/tables/a.sql": "",
      "dags/looks.py": dagNamed('"found" if (here / "local.yaml").exists() else "absent"'),
      "dags/rows.csv": "1",
    });
    const { output } = await check(checked);
    expect(output).toContain("5 DAGs\n  imported 5 DAG files, reused 0 results\n");
  });

  function copyWith(files: Files = {}) {
    const folder = folderWith();
    cpSync(checked, folder, { recursive: true });
    writeFiles(folder, files);
    return folder;
  }
  const reportOf = async (folder: string, ...args: string[]) =>
    JSON.parse((await check(folder, "--json", ...args)).stdout).stacks[0];

  test("with nothing changed, every result is reused, and it says so", async () => {
    const { exitCode, output } = await check(copyWith());
    expect(output).toContain("5 DAGs\n  imported 0 DAG files, reused 5 results from the last check; --fresh");
    expect(exitCode).toBe(0);
  });

  test("the files that a change touches are imported, and then those that failed or cannot be tracked", async () => {
    const folder = copyWith({
      "dags/lib/names.py": "NAME = 1 / 0",
      "dags/tables/b.sql": "{{ var.value.forgotten }}",
      "dags/local.yaml": "",
      "dags/new.py": dagNamed('"plain"', 'import os\nos.system("true")'),
    });
    rmSync(path.join(folder, "dags/gone.py"));
    const expected = {
      dags: ["a-b", "found", "plain"],
      problems: [
        expect.stringMatching(/^dags\/helped.py does not import:.*ZeroDivisionError/s),
        "The DAG id plain is defined in dags/new.py and in dags/plain.py; keep one.",
        expect.stringContaining("b.sql:1: the variable forgotten is not declared"),
      ],
    };
    expect(await reportOf(folder)).toMatchObject({ ...expected, imported: 4, reused: 1 });
    expect(await reportOf(folder)).toMatchObject({ ...expected, imported: 2, reused: 3 });
  });

  test.each<[string, Files, string[]]>([
    ["--fresh", {}, ["--fresh"]],
    ["another variable", { "composer-stack.yaml": CONFIG.replace("data", "other") }, []],
    ["a change to a file that native code may read", { "dags/rows.csv": "2" }, []],
  ])("%s imports every file", async (_cause, files, flags) => {
    expect(await reportOf(copyWith(files), ...flags)).toMatchObject({ imported: 5, reused: 0 });
  });

  test("a damaged cache is not used", async () => {
    const folder = copyWith();
    const bytes = readFileSync(path.join(folder, CACHE));
    bytes[100] ^= 1;
    writeFileSync(path.join(folder, CACHE), bytes);
    expect(await reportOf(folder)).toMatchObject({ imported: 5, reused: 0, problems: [] });
  });
});
