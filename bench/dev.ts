import { appendFileSync, mkdtempSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI_FILE } from "../support/package-root";
import { startProcess, stopProcess } from "../support/processes";
import { writeLabWithOwnDag } from "./support/lab";
import { type LargeStackDag, writeLargeStack } from "./support/large-stack";
import { median, printTable, secondsOf } from "./support/measure";
import { stockAirflow } from "./support/stock-airflow";

const RUNS = Number(process.env.RUNS ?? 7);
/** Lets whatever follows a run in `dev` end before the other side is timed. */
const PAUSE_MS = 1000;

/** The medians of `dev`, of stock Airflow, and of stock Airflow when it is told the DAG's file. */
async function measure(folder: string, { id, file }: LargeStackDag): Promise<number[]> {
  const airflow = await stockAirflow(folder);
  const dev = startProcess(process.execPath, [CLI_FILE, "dev"], {
    cwd: folder,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const lines = createInterface({ input: dev.stdout as Readable })[Symbol.asyncIterator]();
  const until = async (wanted: string): Promise<void> => {
    for (let line = await lines.next(); !line.value?.startsWith(wanted); line = await lines.next())
      if (line.done || line.value.startsWith("✗")) throw new Error(`dev did not print "${wanted}"`);
  };
  const sides = [
    () => (appendFileSync(file, "# edited\n"), until("✓ 1 DAG passed")),
    () => airflow("dags", "test", id),
    () => airflow("dags", "test", id, "--subdir", path.relative(folder, file)),
  ].map((work) => ({ work, times: [] as number[] }));
  try {
    await until("Watching for edits");
    // They take turns, and the first round only warms the caches.
    for (let round = 0; round <= RUNS; round++) {
      for (const { work, times } of sides) {
        await sleep(PAUSE_MS);
        times.push(await secondsOf(work));
      }
    }
    return sides.map(({ times }) => median(times.slice(1)));
  } finally {
    await stopProcess(dev);
  }
}

/** From saving a DAG of three tasks to its result, on Airflow 2. */
export async function run(root: string): Promise<void> {
  const rows = [];
  for (const [title, write] of Object.entries({
    "The lab": writeLabWithOwnDag,
    "200 DAG files": writeLargeStack,
  })) {
    const folder = mkdtempSync(path.join(root, "project-"));
    const [ours = NaN, ...stock] = await measure(folder, write(folder).dagToEdit);
    const cells = stock.flatMap((seconds) => [`${seconds.toFixed(2)} s`, `${(seconds / ours).toFixed(1)}x`]);
    rows.push([title, `${ours.toFixed(2)} s`, ...cells]);
  }
  printTable(["Project", "`dev`", "`airflow dags test`", "Ratio", "With `--subdir FILE`", "Ratio"], rows);
}
