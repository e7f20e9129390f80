import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { lock } from "proper-lockfile";
import { PACKAGE_ROOT } from "../../support/package-root";
import { type Files, folderWith, writeFiles } from "../support/files";
import { expectSuccess, runCli } from "./harness";

export const CONFIG = `stacks:
  dev:
    project: acme-dev
    dags: dags
    buckets:
      drop: { name: partner-drop, existing: true }
      archive: {}
      results: { access: write }
    disposable: true
    data: data
    variables: { greeting: hello, dropped: soon }
`;

/** A DAG file with one task for each function in `tasks`, which are written at the left margin. */
export function dagWith(id: string, tasks: string, options = "") {
  const names = [...tasks.matchAll(/^def (\w+)/gm)].map(([, name]) => name);
  return `import os
from airflow.providers.common.compat.sdk import DAG, Variable, task
from google.cloud import bigquery, storage
${tasks}
with DAG("${id}", schedule=None, default_args={"retries": 0}${options}):
    ${names.map((name) => `task(${name})()`).join("; ")}
`;
}

/** It fails wherever an earlier run has left anything, and writes down what it finds. */
export const leavesTraces = (version: string) =>
  dagWith(
    "traces",
    `
def leave():
    folder = "/home/airflow/gcs/data"
    assert Variable.get("trace", None) is None
    Variable.set("trace", "left")
    os.mkdir(f"{folder}/made")
    open(f"{folder}/made/file", "x").close()
    seen = ["${version}", Variable.get("greeting"), Variable.get("dropped", "none"), *sorted(os.listdir("/home/airflow/gcs/dags"))]
    seen += [open(f"{folder}/rates.txt").read(), storage.Client().bucket("partner-drop").blob("in.txt").download_as_text()]
    open(f"{folder}/rates.txt", "w").write("rewritten")
    text = " ".join(word for word in seen if word[0] not in "._")
    storage.Client().bucket("acme-dev-results").blob("seen.txt").upload_from_string(text, if_generation_match=0)
`,
  );

export const seedsExpecting = (seen: string, seeded = "seeded") => `
objects: { gs://partner-drop/in.txt: { text: ${seeded} } }
runs: [{ dag: traces, logicalDate: 2024-01-01, expect: { objects: { gs://acme-dev-results/seen.txt: { text: "${seen} ${seeded}" } } } }]
`;

const FILES: Files = {
  "cdktf.json": JSON.stringify({
    language: "typescript",
    app: `node ${JSON.stringify(path.join(PACKAGE_ROOT, "bin/synth.js"))}`,
    projectId: "test",
    sendCrashReports: "false",
  }),
  "composer-stack.yaml": CONFIG,
  "dags/traces.py": leavesTraces("first"),
  "dags/old.txt": "",
  "data/rates.txt": "1.1",
  "composer-stack.seeds/seeds.yaml": seedsExpecting("first hello soon old.txt traces.py 1.1"),
};

/** A copy of a project whose full rehearsal has passed. That happens once, for all the test files. */
export async function rehearsedProject(changes: Files = {}) {
  const shared = path.join(tmpdir(), `${process.env.TEST_FOLDER_PREFIX}rehearsed`);
  const outcome = path.join(shared, "outcome.json");
  mkdirSync(shared, { recursive: true });
  const release = await lock(shared, {
    stale: 120_000,
    retries: { retries: 3000, factor: 1, minTimeout: 200 },
  });
  try {
    if (!existsSync(outcome)) {
      writeFiles(shared, FILES);
      writeFileSync(outcome, JSON.stringify(await runCli(["rehearse"], shared)));
    }
  } finally {
    await release();
  }
  expectSuccess(JSON.parse(readFileSync(outcome, "utf8")));
  const folder = folderWith();
  cpSync(shared, folder, { recursive: true });
  writeFiles(folder, changes);
  return folder;
}
