import { copyFile, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { UserError } from "../../support/user-error";
import { startLocalCloud } from "../cloud";
import { lastLines, runProcess } from "../../support/processes";
import { ensureAirflow, ensureDiscoveryDocuments } from "../tools";
import type { DagReport } from "./dag-report";
import { createAirflowHome } from "./home";
import { composerVariables, type LaunchSpec } from "./local-airflow";
import { airflowVariables } from "./settings";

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

/** Imports an environment's DAG files in its Airflow, with no deploy and no scheduler. */
export async function inspectDagFiles(
  spec: LaunchSpec,
  files: readonly BucketFile[],
  { variables, connections }: InspectionSettings,
): Promise<DagReport> {
  const install = await ensureAirflow(spec.airflowMajor, spec.pypiPackages);
  const discoveryDir = await ensureDiscoveryDocuments();
  const workDir = await mkdtemp(path.join(os.tmpdir(), "composer-stack-"));
  // A file that calls Google as it is imported reaches an empty local cloud, and never the real one.
  const cloud = await startLocalCloud({ workDir, discoveryDir, projects: [spec.project] });
  try {
    const folders = await createAirflowHome(spec.airflowMajor, workDir);
    for (const file of files) {
      const target = path.join(folders.gcs, file.name);
      await mkdir(path.dirname(target), { recursive: true });
      await ("source" in file ? copyFile(file.source, target) : writeFile(target, file.content));
    }
    const env = {
      ...asEnvVariables("AIRFLOW_VAR_", variables),
      ...asEnvVariables("AIRFLOW_CONN_", connections),
      ...spec.envVariables,
      ...airflowVariables(install, folders, spec.airflowConfigOverrides),
      ...composerVariables(spec, cloud),
    };
    const reportFile = path.join(folders.home, "dag-report.json");
    const namesFile = path.join(folders.home, "names.json");
    await writeFile(namesFile, "[]");
    const args = ["-m", "local_airflow.inspection", reportFile, namesFile];
    const { exitCode, output } = await runProcess(install.python, args, { env, cwd: folders.home });
    if (exitCode !== 0) throw new UserError(`Importing the DAG files failed:\n${lastLines(output, 15)}`);
    return JSON.parse(await readFile(reportFile, "utf8")) as DagReport;
  } finally {
    await cloud.stop();
    await rm(workDir, { recursive: true, force: true });
  }
}
