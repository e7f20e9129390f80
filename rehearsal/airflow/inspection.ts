import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { UserError } from "../../support/user-error";
import { startLocalCloud } from "../cloud";
import { lastLines, runProcess } from "../../support/processes";
import { type AirflowInstall, ensureAirflow, ensureDiscoveryDocuments } from "../tools";
import { type DagReport, mergeReports } from "./dag-report";
import { createAirflowHome } from "./home";
import { type Digests, InspectionCache, outdatedFiles } from "./inspection-cache";
import { composerVariables, type LaunchSpec } from "./local-airflow";
import { type AirflowFolders, airflowVariables } from "./settings";

export type { DagReport };

export type BucketFile = { readonly name: string } & (
  { readonly source: string } | { readonly content: string }
);

/** Values by their keys. A connection is a URI, or JSON. */
export interface InspectionSettings {
  readonly variables: Readonly<Record<string, string>>;
  readonly connections: Readonly<Record<string, string>>;
}

function asEnvVariables(prefix: string, values: Readonly<Record<string, string>>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [prefix + key.toUpperCase(), value]),
  );
}

export interface CacheOptions {
  readonly file: string;
  /** Imports every file, whatever the cache holds. */
  readonly fresh: boolean;
}

export interface Inspection {
  readonly report: DagReport;
  /** How many of the report's DAG files were imported now. The others' results are from the cache. */
  readonly imported: number;
}

function digestOf(content: string | Buffer): string {
  return createHash("sha256").update(content).digest("base64");
}

function contentOf(file: BucketFile): string | Buffer {
  return "source" in file ? readFileSync(file.source) : file.content;
}

function digestsOf(files: readonly BucketFile[]): Digests {
  return Object.fromEntries(files.map((file) => [file.name, digestOf(contentOf(file))]));
}

/** Gives the digests of what it wrote, which differ from earlier ones if a file is being edited. */
function writeBucket(files: readonly BucketFile[], folder: string): Digests {
  const digests: Record<string, string> = {};
  for (const file of files) {
    const [target, content] = [path.join(folder, file.name), contentOf(file)];
    mkdirSync(path.dirname(target), { recursive: true });
    // A script that a DAG file runs must stay executable.
    writeFileSync(target, content, {
      mode: "source" in file ? statSync(file.source).mode | 0o600 : undefined,
    });
    digests[file.name] = digestOf(content);
  }
  return digests;
}

/** Imports `onlyFiles`, or with none named all, in the Airflow whose home and bucket are in `folders`. */
async function importFiles(
  install: AirflowInstall,
  folders: AirflowFolders,
  env: Readonly<Record<string, string>>,
  onlyFiles: readonly string[],
): Promise<DagReport> {
  const inHome = (name: string): string => path.join(folders.home, name);
  const [reportFile, namesFile] = [inHome("dag-report.json"), inHome("names.json")];
  const database = (): string[] =>
    ["airflow.db", "airflow.db-wal"]
      .map(inHome)
      .map((file) => digestOf(existsSync(file) ? readFileSync(file) : ""));
  const databaseBefore = database();
  writeFileSync(namesFile, JSON.stringify(onlyFiles));
  const args = ["-m", "local_airflow.inspection", reportFile, namesFile];
  const { exitCode, output } = await runProcess(install.python, args, { env, cwd: folders.home });
  if (exitCode !== 0) throw new UserError(`Importing the DAG files failed:\n${lastLines(output, 15)}`);
  const report = JSON.parse(readFileSync(reportFile, "utf8")) as DagReport;
  if (isDeepStrictEqual(database(), databaseBefore)) return report;
  const reason = "may read what an import writes to Airflow's database";
  return {
    ...report,
    untracked: Object.fromEntries(Object.keys(report.inputs).map((file) => [file, reason])),
  };
}

/**
 * Imports an environment's DAG files in its Airflow, with no deploy and no scheduler. With a cache, it imports only
 * those whose result may have changed.
 */
export async function inspectDagFiles(
  spec: LaunchSpec,
  files: readonly BucketFile[],
  settings: InspectionSettings,
  cacheOptions?: CacheOptions,
): Promise<Inspection> {
  const install = await ensureAirflow(spec.airflowMajor, spec.pypiPackages);
  const cache = cacheOptions && new InspectionCache(cacheOptions.file, install, [spec, settings]);
  const saved = cacheOptions?.fresh ? undefined : cache?.read();
  if (saved && outdatedFiles(saved, digestsOf(files))?.length === 0)
    return { report: saved.report, imported: 0 };

  const discoveryDir = await ensureDiscoveryDocuments();
  const workDir = await mkdtemp(path.join(os.tmpdir(), "composer-stack-"));
  // A file that calls Google as it is imported reaches an empty local cloud, and never the real one.
  const cloud = await startLocalCloud({ workDir, discoveryDir, projects: [spec.project] });
  try {
    const folders = await createAirflowHome(spec.airflowMajor, workDir);
    const digests = writeBucket(files, folders.gcs);
    const env = {
      ...asEnvVariables("AIRFLOW_VAR_", settings.variables),
      ...asEnvVariables("AIRFLOW_CONN_", settings.connections),
      ...spec.envVariables,
      ...airflowVariables(install, folders, spec.airflowConfigOverrides),
      ...composerVariables(spec, cloud),
    };
    const outdated = (saved && outdatedFiles(saved, digests)) ?? [];
    const latest = await importFiles(install, folders, env, outdated);
    const report = saved && outdated.length > 0 ? mergeReports(saved.report, latest, outdated) : latest;
    cache?.write({ digests, report });
    return { report, imported: Object.keys(latest.inputs).length };
  } finally {
    await cloud.stop();
    await rm(workDir, { recursive: true, force: true });
  }
}
