import { mkdtemp, rm } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { DATA_FOLDER } from "../../support/data-folder";
import { displayPath } from "../../support/paths";
import { importProblems, type Inspection } from "../../rehearsal/airflow";
import { contentFile } from "../rehearse/seeds/content";
import { loadSeeds } from "../rehearse/seeds/load";
import { excuseMissingModules, ownIndexNotes } from "../rehearse/own-index";
import { inspectStackDags } from "../rehearse/stack-airflow";
import { environmentFiles, environmentOf, type Stack } from "../stack/stack";

function isDeclared(stack: Stack, key: string): boolean {
  const { variables, envVariables } = environmentOf(stack);
  return (
    variables.some((variable) => variable.key === key) ||
    stack.secrets.some((secret) => secret.kind === "variable" && secret.key === key) ||
    Object.hasOwn(envVariables, `AIRFLOW_VAR_${key.toUpperCase()}`)
  );
}

/** A DAG file may read, as it is imported, a secret or a file that a task left under data/. Seeds stand in for those. */
async function inspectWithSeeds(stack: Stack, fresh: boolean): Promise<Inspection> {
  const seeds = loadSeeds(stack);
  const isInData = ({ bucket, name }: { bucket: string; name: string }): boolean =>
    bucket === environmentOf(stack).bucket &&
    name.startsWith(DATA_FOLDER) &&
    // Any other name is a legal object, but no file under the mount.
    path.posix.join(name, ".") === name;
  const workFolder = await mkdtemp(path.join(os.tmpdir(), "composer-stack-"));
  try {
    const files = [];
    for (const seed of seeds.objects.filter(isInData))
      files.push({ name: seed.name, source: await contentFile(seed, workFolder) });
    const secrets = new Map(seeds.secrets.map(({ secretId, value }) => [secretId, value]));
    const file = path.resolve(".composer-stack", "dag-checks", stack.name);
    return await inspectStackDags(stack, { files, secrets }, { file, fresh });
  } finally {
    await rm(workFolder, { recursive: true, force: true });
  }
}

export interface DagCheck {
  /** Their ids. */
  readonly dags: readonly string[];
  /** Counts of DAG files. */
  readonly imported: number;
  readonly reused: number;
  readonly importedEveryTime: readonly { readonly name: string; readonly reason: string }[];
  readonly problems: readonly string[];
  readonly notChecked: readonly string[];
}

/** Imports the files that the stack would upload: all if `fresh`, and otherwise those that a change touches. */
export async function checkDags(stack: Stack, fresh: boolean): Promise<DagCheck> {
  const { report: whole, imported } = await inspectWithSeeds(stack, fresh);
  const { report, notes } = excuseMissingModules(stack, whole);
  const files = environmentFiles(stack);
  const localName = (object: string): string => displayPath(files.get(object)?.file ?? object);
  const undeclared = report.variablesUsed
    .filter(({ key }) => !isDeclared(stack, key))
    .map(
      ({ key, file, line }) =>
        `${localName(file)}:${line}: the variable ${key} is not declared; ` +
        "add it under `variables` or `secrets.variables`, or read it with a default",
    );
  return {
    dags: [...new Set(report.dags.map(({ id }) => id))],
    imported,
    reused: Object.keys(report.inputs).length - imported,
    importedEveryTime: Object.entries(report.untracked).map(([name, reason]) => ({ name, reason })),
    problems: [...importProblems(report), ...new Set(undeclared)],
    notChecked: [...ownIndexNotes(stack), ...notes].map(({ subject, reason }) => `${subject}: ${reason}`),
  };
}
