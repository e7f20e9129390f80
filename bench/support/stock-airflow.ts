import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { airflowVariables, createAirflowHome } from "../../rehearsal/airflow";
import { ensureAirflow } from "../../rehearsal/tools";
import { runApp } from "../../scripts/stack/app";
import { bytesOf } from "../../scripts/stack/files";
import { offline } from "../../scripts/stack/open";
import { environmentFiles, environmentOf, type Stack } from "../../scripts/stack/stack";
import { outputOf } from "./measure";

/** Gives a function that runs Airflow 2's command line on a project's uploads, with none of our Python. */
export async function stockAirflow(folder: string): Promise<(...args: string[]) => Promise<string>> {
  const [stack] = (await runApp(offline(path.join(folder, "composer-stack.yaml")))) as [Stack];
  const folders = await createAirflowHome(2, path.join(folder, "stock"));
  for (const file of environmentFiles(stack).values()) {
    const target = path.join(folders.gcs, file.name);
    mkdirSync(path.dirname(target), { recursive: true });
    writeFileSync(target, bytesOf(file));
  }
  const install = await ensureAirflow(2);
  const variables = environmentOf(stack).variables.map(({ key, value }) => [
    `AIRFLOW_VAR_${key.toUpperCase()}`,
    value,
  ]);
  const env = {
    ...airflowVariables(install, folders),
    ...Object.fromEntries(variables),
    PYTHONPATH: undefined,
  };
  const airflow = (...args: string[]): Promise<string> =>
    outputOf(install.python, ["-m", "airflow", ...args], { env, cwd: folders.gcs });
  // It exits with 1 if there are any, which other commands do not.
  await airflow("dags", "list-import-errors");
  return airflow;
}
