import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type * as Cloud from "../rehearsal/cloud";
import { type Row, syntheticTrips } from "../rehearsal/data";
import type * as Tools from "../rehearsal/tools";
import { counted } from "../support/counted";
import { PACKAGE_ROOT } from "../support/package-root";
import { runProcess } from "../support/processes";
import { extractRelease, RELEASE } from "../test/support/release";
import { median, printTable, secondsOf } from "./support/measure";

const ROWS = Number(process.env.ROWS ?? 1_000_000);
const PROJECT = "acme-seeds";
const DATASET_COUNTS = [1, 50];
const SAMPLE_MS = 500;

const TOTALS_DAG = `from datetime import datetime

from airflow import DAG
from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator

SQL = "CREATE TABLE taxi.totals AS SELECT COUNT(*) AS trips, SUM(fare_amount) AS fares FROM taxi.trips"
with DAG("totals", start_date=datetime(2024, 1, 1), schedule=None):
    BigQueryInsertJobOperator(task_id="total", configuration={"query": {"query": SQL, "useLegacySql": False}})
`;

function csvLine(row: Row): string {
  const cell = (text: string): string => (/^$|[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return Object.values(row)
    .map((value) => (value === null ? "" : cell(String(value))))
    .join();
}

function writeProject(folder: string, files: Record<string, string | object>): string {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  }
  return folder;
}

/** Two projects that seed the same synthetic trips: from CSV for a query, and from JSON for a table copy. */
function writeProjects(folder: string): { query: string; copy: string } {
  const { schema, rows } = syntheticTrips({ rows: ROWS });
  const [csv, json] = [path.join(folder, "trips.csv"), path.join(folder, "trips.jsonl")];
  const [csvOut, jsonOut] = [openSync(csv, "w"), openSync(json, "w")];
  writeSync(csvOut, `${schema.map(({ name }) => name).join()}\n`);
  for (const row of rows) {
    writeSync(csvOut, `${csvLine(row)}\n`);
    writeSync(jsonOut, `${JSON.stringify(row)}\n`);
  }
  [csvOut, jsonOut].forEach(closeSync);

  const stackWith = (keys: object): object => ({
    stacks: { dev: { project: PROJECT, disposable: true, ...keys } },
  });
  const query = writeProject(path.join(folder, "query"), {
    "composer-stack.yaml": stackWith({ dags: "dags", datasets: { taxi: { access: "write" } } }),
    "dags/totals.py": TOTALS_DAG,
    "composer-stack.seeds/trips.yaml": {
      tables: { "taxi.trips": { file: csv, schema } },
      runs: [
        {
          dag: "totals",
          expect: { tables: { "taxi.trips": { rowCount: ROWS }, "taxi.totals": { rowCount: 1 } } },
        },
      ],
    },
  });
  const copy = writeProject(path.join(folder, "copy"), {
    "composer-stack.yaml": stackWith({ pipelines: { tableCopy: { tables: "tables.csv" } } }),
    "tables.csv": "Source,Target\ntaxi.trips,taxi_eu.trips\n",
    "composer-stack.seeds/trips.yaml": { tables: { "taxi.trips": { file: json, schema } } },
  });
  return { query, copy };
}

/** Linux's proportional set size, in which a page that forked processes share counts once in all. */
function megabytesOf(pid: number | undefined): number {
  try {
    return Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1] ?? 0) / 1024;
  } catch {
    // It has just ended.
    return 0;
  }
}

/**
 * Megabytes of the process that runs `cli` with all that it started, and of it and the SQL engine alone.
 */
async function memoryNow(cli: string): Promise<{ tree: number; own: number }> {
  const { stdout } = await runProcess("ps", ["-Aww", "-o", "pid=,ppid=,args="]);
  const all = stdout.split("\n").map((line) => {
    const [pid, parent] = line.trim().split(/\s+/, 2).map(Number);
    return { pid, parent, line };
  });
  const tree = all.filter(({ parent, line }) => parent === process.pid && line.includes(cli));
  for (const { pid } of tree) tree.push(...all.filter(({ parent }) => parent === pid));
  const own = tree.filter(({ line }, index) => index === 0 || /engine[./]bridge/.test(line));
  const sum = (processes: typeof all): number =>
    processes.reduce((total, { pid }) => total + megabytesOf(pid), 0);
  return { tree: sum(tree), own: sum(own) };
}

const MEASURES = {
  own: "Peak memory of the command and the SQL engine, MB",
  tree: "Peak memory with Airflow and Terraform too, MB",
  data: "Reading the seed, the DAG's run and its checks, s",
  seconds: "The whole rehearsal, s",
};
type Figures = Record<keyof typeof MEASURES, number>;

async function rehearse(root: string, cwd: string): Promise<Figures> {
  const cli = path.join(root, "bin/composer-stack.js");
  writeProject(cwd, { "cdktf.json": { app: `node ${path.join(root, "bin/synth.js")}` } });
  const started = performance.now();
  const running = runProcess(process.execPath, [cli, "rehearse", "--json"], { cwd });
  const peak = { tree: 0, own: 0 };
  while (!(await Promise.race([running, sleep(SAMPLE_MS)]))) {
    const { tree, own } = await memoryNow(cli);
    [peak.tree, peak.own] = [Math.max(peak.tree, tree), Math.max(peak.own, own)];
  }
  const seconds = (performance.now() - started) / 1000;
  const { exitCode, stdout, output } = await running;
  if (exitCode !== 0) throw new Error(`The rehearsal by ${cli} failed:\n${output}`);
  // The release reads its seeds before the first step, so the other steps are taken away from the whole.
  const { steps } = JSON.parse(stdout) as { steps: { title: string; seconds: number }[] };
  const others = steps.filter(({ title }) => !/^(Seed|Run) /.test(title));
  return { ...peak, seconds, data: others.reduce((left, step) => left - step.seconds, seconds) };
}

/** Milliseconds for a statement, at each count of datasets. Each has a table that an earlier statement read. */
async function statementTimes(root: string, workDir: string): Promise<number[]> {
  const requireFromRoot = createRequire(path.join(root, "package.json"));
  const { startLocalCloud } = requireFromRoot("./rehearsal/cloud") as typeof Cloud;
  // Each version has an engine of its own.
  const { ensureBigQueryEngine, ensureDiscoveryDocuments } = requireFromRoot(
    "./rehearsal/tools",
  ) as typeof Tools;
  const discoveryDir = await ensureDiscoveryDocuments();
  const cloud = await startLocalCloud({
    workDir,
    discoveryDir,
    projects: [PROJECT],
    bigQueryEngine: ensureBigQueryEngine,
  });
  const run = (sql: string): Promise<unknown> => cloud.bigquery.query(sql, { projectId: PROJECT });
  try {
    const times = [];
    let datasets = 0;
    for (const count of DATASET_COUNTS) {
      for (; datasets < count; datasets++) {
        cloud.bigquery.putTable(`${PROJECT}.d${datasets}.t${datasets}`, syntheticTrips({ rows: 10 }));
        await run(`SELECT MAX(trip_id) FROM d${datasets}.t${datasets}`);
      }
      const rounds = [];
      for (let round = 0; round < 7; round++) {
        const seconds = await secondsOf(async () => {
          await run("CREATE OR REPLACE TABLE d0.made AS SELECT * FROM d0.t0");
          await run("DELETE FROM d0.made WHERE trip_id > 5");
          await run("SELECT SUM(fare_amount) FROM d0.made");
        });
        rounds.push((seconds * 1000) / 3);
      }
      times.push(median(rounds));
    }
    return times;
  } finally {
    await cloud.stop();
  }
}

function compared(title: string, then = NaN, today = NaN): string[] {
  return [title, then.toFixed(0), today.toFixed(0), (today / then).toFixed(2)];
}

/** Each rehearsal runs once, as the release's takes minutes. */
export async function run(folder: string): Promise<void> {
  const release = path.join(folder, "release");
  extractRelease(release);
  const projects = writeProjects(folder);
  const measures = Object.entries(MEASURES) as [keyof Figures, string][];

  const today = await rehearse(PACKAGE_ROOT, projects.query);
  const then = await rehearse(release, projects.query);
  printTable(
    [`${counted(ROWS, "row")} of CSV, and a query`, RELEASE, "Today", "Ratio"],
    measures.map(([key, title]) => compared(title, then[key], today[key])),
  );

  const copy = await rehearse(PACKAGE_ROOT, projects.copy);
  printTable(
    [`${counted(ROWS, "row")} of JSON, and a table copy`, "Today"],
    measures.map(([key, title]) => [title, copy[key].toFixed(0)]),
  );

  const before = await statementTimes(release, path.join(folder, "then"));
  const now = await statementTimes(PACKAGE_ROOT, path.join(folder, "today"));
  printTable(
    ["A statement, ms", RELEASE, "Today", "Ratio"],
    DATASET_COUNTS.map((count, index) =>
      compared(`With ${counted(count, "dataset")}`, before[index], now[index]),
    ),
  );
}
