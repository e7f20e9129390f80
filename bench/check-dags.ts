import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { parse, stringify } from "yaml";
import { airflowVariables, createAirflowHome } from "../rehearsal/airflow";
import { ensureAirflow } from "../rehearsal/tools";
import { runApp } from "../scripts/stack/app";
import { offline } from "../scripts/stack/open";
import { environmentFiles, type Stack } from "../scripts/stack/stack";
import { PACKAGE_ROOT } from "../support/package-root";
import { lastLines, type ProcessOptions, runProcess } from "../support/processes";
import { writeLargeStack } from "./support/large-stack";
import { median, printTable, secondsOf } from "./support/measure";

const RUNS = Number(process.env.RUNS ?? 5);
const CLI = path.join(PACKAGE_ROOT, "bin/composer-stack.js");

interface Project {
  readonly title: string;
  readonly folder: string;
  /** Paths of files, by what an edit of each is called. */
  readonly edits: Readonly<Record<string, string>>;
}

/** The lab's own files belong to the package, so it gets a DAG file to edit. */
function labProject(folder: string): Project {
  const config = parse(readFileSync(path.join(PACKAGE_ROOT, "composer-stack.yaml"), "utf8"));
  const { lab } = config.stacks;
  lab.pipelines.tableCopy.tables = path.join(PACKAGE_ROOT, lab.pipelines.tableCopy.tables);
  lab.dags = "dags";
  const dag = path.join(folder, "dags/own.py");
  mkdirSync(path.dirname(dag), { recursive: true });
  writeFileSync(dag, 'from airflow import DAG\n\ndag = DAG("own", schedule=None)\n');
  writeFileSync(path.join(folder, "composer-stack.yaml"), stringify(config));
  return { title: "The lab, and one DAG file more", folder, edits: { "After one edit": dag } };
}

function largeProject(folder: string): Project {
  const { dags, dagToEdit, sharedModule } = writeLargeStack(folder);
  const queries = dags.find(({ file }) => readFileSync(file, "utf8").includes("common.warehouse"));
  const edits = {
    "After one edit": dagToEdit.file,
    ...(queries && { "After one edit of a DAG that imports BigQuery's operators": queries.file }),
    "After an edit of a shared module": sharedModule,
  };
  return { title: `${dags.length} DAG files`, folder, edits };
}

async function outputOf(program: string, args: string[], options: ProcessOptions): Promise<string> {
  const { exitCode, stdout, output } = await runProcess(program, args, options);
  if (exitCode !== 0) throw new Error(`${args.join(" ")} failed:\n${lastLines(output, 20)}`);
  return stdout;
}

/** Gives a function that runs `airflow dags reserialize` on the project's uploads, with none of our Python. */
async function prepareStock({ folder }: Project): Promise<() => Promise<string>> {
  const [stack] = await runApp(offline(path.join(folder, "composer-stack.yaml")));
  const folders = await createAirflowHome(2, path.join(folder, "stock"));
  for (const { name, file, text = "" } of environmentFiles(stack as Stack).values()) {
    const target = path.join(folders.gcs, name);
    mkdirSync(path.dirname(target), { recursive: true });
    writeFileSync(target, file ? readFileSync(file) : text);
  }
  const install = await ensureAirflow(2);
  const env = { ...airflowVariables(install, folders), PYTHONPATH: undefined };
  const airflow = (...args: string[]): Promise<string> =>
    outputOf(install.python, ["-m", "airflow", ...args], { env, cwd: folders.home });
  // It exits with 1 if there are any, which `reserialize` does not.
  await airflow("dags", "list-import-errors");
  return () => airflow("dags", "reserialize");
}

async function measure(project: Project): Promise<void> {
  const check = async (...flags: string[]): Promise<number> => {
    const args = [CLI, "check", "--dags", "--json", ...flags];
    const report = await outputOf(process.execPath, args, { cwd: project.folder });
    return (JSON.parse(report) as { stacks: [{ imported: number }] }).stacks[0].imported;
  };
  const stock = await prepareStock(project);
  const edits = Object.entries(project.edits).map(
    ([title, file]) => [title, () => (appendFileSync(file, "# edited\n"), check())] as const,
  );
  const rows = [
    ["Stock `airflow dags reserialize`", () => stock().then(() => "all")] as const,
    ["`check --dags --fresh`", () => check("--fresh")] as const,
    ...edits,
    ["With nothing changed", () => check()] as const,
  ].map(([title, work]) => ({ title, work, imported: "", times: [] as number[] }));

  // They take turns, and the first round only warms the caches and fills Airflow's database.
  for (let round = 0; round <= RUNS; round++) {
    for (const row of rows) {
      const seconds = await secondsOf(async () => (row.imported = String(await row.work())));
      if (round > 0) row.times.push(seconds);
    }
  }
  const stockSeconds = median(rows[0]?.times ?? []);
  printTable(
    [project.title, "Files imported", "Time", "Faster than stock by"],
    rows.map(({ title, imported, times }) => [
      title,
      imported,
      `${median(times).toFixed(2)} s`,
      `${(stockSeconds / median(times)).toFixed(1)}x`,
    ]),
  );
}

export async function run(): Promise<void> {
  const folder = mkdtempSync(path.join(os.tmpdir(), "composer-stack-bench-"));
  try {
    await measure(labProject(path.join(folder, "lab")));
    await measure(largeProject(path.join(folder, "large")));
    console.log(`On Airflow 2. Each figure is the median of ${RUNS} runs.`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
