import { statSync } from "node:fs";
import path from "node:path";
import { ingestOptions } from "../constructs/pipelines/ingest-options";
import { startDownloadProxy } from "../rehearsal/airflow/downloads";
import { startLocalCloud } from "../rehearsal/cloud";
import { runProcess } from "../support/processes";
import { ensureAirflow, ensureDiscoveryDocuments } from "../rehearsal/tools";
import { PACKAGE_ROOT } from "../support/package-root";
import { printTable } from "./support/measure";

const SIZES = [1_000_000, 10_000_000];
const PROJECT = "bench-project";
const BUCKET = "bench-ingest";
const SOURCE = "http://example.com/trips_{year}-{month}.parquet";
const SETTINGS = JSON.stringify({
  ...ingestOptions.parse({ url: SOURCE, table: "taxi.trips", timeZone: "America/New_York" }),
  project: PROJECT,
  format: "parquet",
  timestampFormat: null,
  bucket: BUCKET,
  folder: "trips",
  table: `${PROJECT}.taxi.trips`,
});

interface Cost {
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly peakMib: number;
  /** The share of the peak that was there before the step began. */
  readonly airflowMib: number;
}

const ownMib = ({ peakMib, airflowMib }: Cost): number => peakMib - airflowMib;

/** The ingest pipeline's own steps beside pandas, both from and to the local cloud's bucket, both with Snappy. */
export async function run(folder: string): Promise<void> {
  const [airflow, discoveryDir] = await Promise.all([ensureAirflow(2), ensureDiscoveryDocuments()]);
  const cloud = await startLocalCloud({
    workDir: path.join(folder, "cloud"),
    discoveryDir,
    projects: [PROJECT],
  });
  const file = path.join(folder, "trips.parquet");
  const url = SOURCE.replace("{year}-{month}", "2024-01");
  const publisher = await startDownloadProxy(new Map([[url, file]]), folder, []);
  const env = {
    ...cloud.clientEnv(),
    ...publisher.env,
    GOOGLE_CLOUD_PROJECT: PROJECT,
    AIRFLOW_HOME: folder,
    AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT: "google-cloud-platform://",
    PYTHONPATH: path.join(PACKAGE_ROOT, "dags"),
  };
  const python = async (...args: string[]): Promise<string> => {
    const script = path.join(PACKAGE_ROOT, "bench/support/ingest_steps.py");
    const { exitCode, stdout, output } = await runProcess(airflow.python, [script, ...args], { env });
    if (exitCode !== 0) throw new Error(output);
    return stdout.trimEnd().split("\n").at(-1) ?? "";
  };
  const measure = async (step: string): Promise<Cost> => JSON.parse(await python(step, SETTINGS)) as Cost;
  const stored = (prefix: string): string => cloud.objects.list(BUCKET, prefix)[0]?.file ?? "";

  const costs: string[][] = [];
  const ratios: string[][] = [];
  try {
    cloud.objects.createBucket(PROJECT, { name: BUCKET, location: "US" });
    for (const rows of SIZES) {
      await python("generate", file, String(rows));
      const download = await measure("download");
      const ours = await measure("convert");
      const pandas = await measure("pandas");
      await python("compare", stored("processed/"), stored("pandas"));
      const size = `${rows / 1e6} million, ${(statSync(file).size / 2 ** 20).toFixed(0)} MiB`;
      for (const [step, cost] of Object.entries({
        download,
        convert: ours,
        "convert, with pandas": pandas,
      })) {
        costs.push([
          size,
          step,
          cost.seconds.toFixed(1),
          cost.cpuSeconds.toFixed(1),
          cost.peakMib.toFixed(0),
          ownMib(cost).toFixed(0),
        ]);
      }
      const shares = [
        ours.seconds / pandas.seconds,
        ours.peakMib / pandas.peakMib,
        ownMib(ours) / ownMib(pandas),
      ];
      ratios.push([size, ...shares.map((share) => share.toFixed(3))]);
    }
  } finally {
    await Promise.all([publisher.close(), cloud.stop()]);
  }
  printTable(["Rows", "Step", "Seconds", "CPU seconds", "Peak MiB", "Beyond Airflow, MiB"], costs);
  printTable(["Rows", "Time, to pandas'", "Peak, to pandas'", "Beyond Airflow, to pandas'"], ratios);
}
