import { appendFileSync, readFileSync } from "node:fs";
import path from "node:path";
import { CLI_FILE } from "../support/package-root";
import { writeLabWithOwnDag } from "./support/lab";
import { writeLargeStack } from "./support/large-stack";
import { median, outputOf, printTable, secondsOf } from "./support/measure";
import { stockAirflow } from "./support/stock-airflow";

const RUNS = Number(process.env.RUNS ?? 5);

interface Project {
  readonly title: string;
  readonly folder: string;
  /** Paths of files, by what an edit of each is called. */
  readonly edits: Readonly<Record<string, string>>;
}

function labProject(folder: string): Project {
  const { dagToEdit } = writeLabWithOwnDag(folder);
  return { title: "The lab, and one DAG file more", folder, edits: { "After one edit": dagToEdit.file } };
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

async function measure(project: Project): Promise<void> {
  const check = async (...flags: string[]): Promise<number> => {
    const args = [CLI_FILE, "check", "--dags", "--json", ...flags];
    const report = await outputOf(process.execPath, args, { cwd: project.folder });
    return (JSON.parse(report) as { stacks: [{ imported: number }] }).stacks[0].imported;
  };
  const airflow = await stockAirflow(project.folder);
  const stock = (): Promise<string> => airflow("dags", "reserialize");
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

export async function run(folder: string): Promise<void> {
  await measure(labProject(path.join(folder, "lab")));
  await measure(largeProject(path.join(folder, "large")));
  console.log(`On Airflow 2. Each figure is the median of ${RUNS} runs.`);
}
