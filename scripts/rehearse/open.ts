import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { Option } from "commander";
import { displayPath } from "../../support/paths";
import { STOP_SIGNALS, stopAllProcesses } from "../../support/processes";
import { parseSeconds } from "../arguments";
import { runApp } from "../stack/app";
import { chooseStack } from "../stack/open";
import { createdBy, type Stack } from "../stack/stack";
import { outputFolder, stateFolder } from "./deployment";
import { recordKept } from "./kept";
import { withOwnState } from "./own-state";
import { createPrerequisitesOf } from "./prerequisites";
import type { Stages, StagesSetup } from "./stages";

// What `rehearse` and `dev` do before and after their own work.

export interface RehearsalOptions {
  readonly config?: string;
  readonly seeds?: string;
  readonly dag?: readonly string[];
  readonly fresh?: boolean;
  readonly timeout: number;
}

/** Stands in for GOOGLE_CLOUD_PROJECT, which a rehearsal does not read. */
const DEFAULT_PROJECT = "rehearsal";

export const rehearsalOptions: Readonly<Record<"seeds" | "dag" | "fresh" | "timeout", Option>> = {
  seeds: new Option(
    "--seeds <folder>",
    "the data and the checks (default: <config>.seeds beside the config)",
  ),
  dag: new Option("--dag <id>", "run only this DAG; may be repeated").argParser(
    (id, ids: string[] | undefined) => [...(ids ?? []), id],
  ),
  fresh: new Option("--fresh", "deploy with Terraform, even if the last deployment could be restored"),
  timeout: new Option("--timeout <seconds>", "how long a DAG run may go with no task changing its state")
    .argParser(parseSeconds)
    .default(600),
};

/** Resolves to the exit code that stands for the signal. Later signals are ignored, so that clean-up finishes. */
export function stopSignal(): Promise<number> {
  return new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) process.on(signal, () => resolve(128 + os.constants.signals[signal]));
    // The reader of a pipe has gone.
    process.stdout.on("error", () => resolve(128 + os.constants.signals.SIGPIPE));
  });
}

/** Runs the app so that its stacks keep their state in the work folder. */
export async function synthesize(
  stackName: string | undefined,
  config: string | undefined,
  workFolder: string,
): Promise<{ stack: Stack; all: Stack[] }> {
  const env = { COMPOSER_STACK_STATE_DIR: stateFolder(workFolder), GOOGLE_CLOUD_PROJECT: DEFAULT_PROJECT };
  const all = await runApp({ config, outdir: outputFolder(workFolder), env });
  return { stack: withOwnState(chooseStack(all, stackName), workFolder), all };
}

/** Synthesizes the stack into a new work folder, which goes when this process ends. */
export async function openWorkFolder(
  stackName: string | undefined,
  config: string | undefined,
): Promise<Omit<StagesSetup, "logFolder" | "progress">> {
  // The user's proxy has no way to this machine's loopback.
  process.env.NO_PROXY = [process.env.NO_PROXY ?? process.env.no_proxy, "127.0.0.1"].filter(Boolean).join();
  const workFolder = mkdtempSync(path.join(realpathSync(os.tmpdir()), "composer-stack-"));
  process.once("exit", () => rmSync(workFolder, { recursive: true, force: true, maxRetries: 3 }));
  const { stack, all } = await synthesize(stackName, config, workFolder);
  const configFile = all.find((each) => each.config)?.config?.file;
  return { stack, all, configFile, defaultProject: DEFAULT_PROJECT, workFolder };
}

export function announce({ stack, configFile, progress }: StagesSetup): void {
  const source = configFile && (stack.config || stack.bootstrap) ? displayPath(configFile) : "the app";
  progress.say(`Rehearsing the stack ${stack.name} of ${source} in a local cloud\n`);
}

/** Lets `local` reach the rehearsal, and says so. Gives false if nothing was deployed. */
export async function keepUp(rehearsal: Stages): Promise<boolean> {
  const { access, cloud, setup } = rehearsal;
  const { progress } = setup;
  if (!access || !cloud) return false;
  await rehearsal.beforeKeeping();
  const toCome = setup.all.flatMap(createdBy);
  for (const other of setup.all)
    if (other.name !== setup.stack.name && !other.bootstrap) createPrerequisitesOf(cloud, other, toCome);
  recordKept(access);
  const what = access.signInUrl ? `Airflow is up at ${access.signInUrl}` : "The local cloud is up";
  progress.say(`\n${what} until you press Ctrl-C.`);
  progress.say('In this folder, try: npx composer-stack local --sql "SELECT 1"');
  return true;
}

export async function shutDown(rehearsal: Stages): Promise<void> {
  await stopAllProcesses();
  await rehearsal.stop();
}
