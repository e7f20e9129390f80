import { Command } from "commander";
import { displayPath } from "../support/paths";
import { reportFailure } from "../support/user-error";
import { createLogFolder } from "./rehearse/logs";
import {
  announce,
  keepUp,
  openWorkFolder,
  type RehearsalOptions,
  rehearsalOptions,
  shutDown,
  stopSignal,
} from "./rehearse/open";
import { PlainRehearsal } from "./rehearse/plain-rehearsal";
import { Progress } from "./rehearse/progress";
import { NeedsFullRehearsal, ReusingRehearsal } from "./rehearse/restore/reusing-rehearsal";
import { loadSeeds } from "./rehearse/seeds/load";
import type { Stages } from "./rehearse/stages";
import { caveatFor, gapRows } from "./rehearse/unknown/gaps";
import { configOption } from "./stack/open";
import { findEnvironment } from "./stack/stack";

interface RehearseOptions extends RehearsalOptions {
  readonly keep?: boolean;
  readonly json?: boolean;
}

async function runStages(rehearsal: Stages, options: RehearseOptions): Promise<void> {
  await rehearsal.start();
  await rehearsal.deploy();
  await rehearsal.exercise(options.dag ?? [], options.timeout);
  await rehearsal.planAgain();
  if (!options.keep) await rehearsal.destroy();
}

async function rehearse(
  stackName: string | undefined,
  options: RehearseOptions,
  stopped = stopSignal(),
): Promise<void> {
  const opened = await openWorkFolder(stackName, options.config);
  const seeds = findEnvironment(opened.stack) && loadSeeds(opened.stack, options.seeds);
  const progress = new Progress(options.json ? process.stderr : process.stdout);
  const setup = { ...opened, logFolder: createLogFolder(), progress };
  announce(setup);
  const rehearsal = seeds ? new ReusingRehearsal({ ...setup, seeds }, options) : new PlainRehearsal(setup);
  const ending = await Promise.race([
    stopped.then((exitCode) => ({ exitCode })),
    runStages(rehearsal, options).then(
      () => ({ error: undefined }),
      (error: Error) => ({ error }),
    ),
  ]);

  if ("exitCode" in ending) {
    progress.close("Stopping");
    process.exitCode = ending.exitCode;
  } else if (ending.error instanceof NeedsFullRehearsal) {
    progress.say(`\n${ending.error.message}, so the full rehearsal follows.\n`);
    await shutDown(rehearsal);
    return rehearse(stackName, { ...options, fresh: true }, stopped);
  } else {
    report(rehearsal, ending.error, options.json);
    // Only now, so that what the other stacks need cannot change this one's result.
    if (options.keep && (await Promise.race([keepUp(rehearsal), stopped]))) await stopped;
  }
  await shutDown(rehearsal);
  // A stage that was interrupted may still be waiting.
  process.exit();
}

function report(rehearsal: Stages, error: Error | undefined, json = false): void {
  const { progress, logFolder } = rehearsal.setup;
  const hints = error ? rehearsal.hints() : [];
  const gaps = gapRows(error ? { ...rehearsal.gaps, onlyStored: [] } : rehearsal.gaps);
  const seconds = Math.round(process.uptime());
  if (error) {
    progress.say("");
    reportFailure(error);
    for (const hint of hints) console.error(`\n${hint}`);
    if (gaps.length > 0) progress.table(gaps);
    else progress.say("");
  } else {
    progress.table([...rehearsal.summary, ...gaps]);
  }
  const restoredFrom = rehearsal instanceof ReusingRehearsal ? rehearsal.restored?.passedAt : undefined;
  const verdict = `${error ? "failed" : "passed"} in ${seconds} s${restoredFrom ? " on a restored deployment" : ""}`;
  progress.say(
    `The rehearsal ${verdict}${error ? "" : caveatFor(rehearsal.gaps)}. Logs: ${displayPath(logFolder)}`,
  );
  if (!json) return;
  const { summary, access } = rehearsal;
  const outcome = { passed: !error, error: error?.message, hints, seconds, steps: progress.steps, summary };
  const links = { airflowUrl: access?.airflowUrl, signInUrl: access?.signInUrl };
  console.log(JSON.stringify({ ...outcome, restoredFrom, ...rehearsal.gaps, logFolder, ...links }));
}

export const command = new Command("rehearse")
  .description(
    "Deploy a stack to a local cloud, run its DAGs in real Airflow, check the rows, and destroy it",
  )
  .argument("[stack]", "the stack's name in the config, or bootstrap (default: the only one)")
  .addOption(configOption())
  .addOption(rehearsalOptions.seeds)
  .addOption(rehearsalOptions.dag)
  .addOption(rehearsalOptions.fresh)
  .option("--keep", "leave the local cloud and the Airflow UI up, even after a failed run")
  .addOption(rehearsalOptions.timeout)
  .option("--json", "print the result as JSON, and progress on standard error")
  .action((stackName: string | undefined, options: RehearseOptions) => rehearse(stackName, options));
