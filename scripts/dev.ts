import path from "node:path";
import { Command } from "commander";
import { firstFew } from "../support/counted";
import { displayPath } from "../support/paths";
import { reportFailure, UserError } from "../support/user-error";
import { DevRehearsal } from "./dev/dev-rehearsal";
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
import { Progress } from "./rehearse/progress";
import { NeedsFullRehearsal } from "./rehearse/restore/reusing-rehearsal";
import { loadSeeds, seedsFolder } from "./rehearse/seeds/load";
import { gapRows } from "./rehearse/unknown/gaps";
import { configOption } from "./stack/open";
import { environmentOf } from "./stack/stack";
import { Edits } from "./sync/watch";

/** Ends in a line that starts with ✓, ✗, or - if there was nothing to do. A problem of the user's is shown, and the next edit may fix it. */
async function attempt(progress: Progress, work: () => Promise<string | undefined>): Promise<void> {
  const started = performance.now();
  const took = (): string => `(${((performance.now() - started) / 1000).toFixed(1)} s)`;
  try {
    const done = await work();
    progress.say(`${done ? `✓ ${done}` : "- Nothing that is deployed has changed"} ${took()}`);
  } catch (error) {
    // A file can vanish while it is being read.
    if (!(error instanceof UserError) && !(error instanceof Error && "syscall" in error)) throw error;
    progress.say(`${error.message}\n✗ Failed ${took()}`);
  }
}

async function watchAndRerun(rehearsal: DevRehearsal, options: RehearsalOptions): Promise<never> {
  const { stack, progress, logFolder } = rehearsal.setup;
  const seeds = seedsFolder(stack, options.seeds);
  const edits = new Edits();
  // Before the deploy, so that an edit during it is not missed.
  await edits.follow(stack, [seeds]);
  await rehearsal.start();
  await rehearsal.deploy();
  await attempt(progress, () => rehearsal.open());
  const gaps = gapRows(rehearsal.gaps);
  if (gaps.length > 0) progress.table(gaps);
  await keepUp(rehearsal);
  progress.say(`Logs: ${displayPath(logFolder)}\nWatching for edits.`);
  for (;;) {
    const edited = await edits.next();
    progress.say(`\nEdited: ${firstFew(edited.map(displayPath))}`);
    const isSeed = (file: string): boolean => (file + path.sep).startsWith(seeds + path.sep);
    await attempt(progress, () => rehearsal.update(edited.some(isSeed)));
    await edits.follow(rehearsal.setup.stack);
  }
}

async function dev(
  stackName: string | undefined,
  options: RehearsalOptions,
  stopped = stopSignal(),
): Promise<void> {
  const opened = await openWorkFolder(stackName, options.config);
  environmentOf(opened.stack);
  const seeds = loadSeeds(opened.stack, options.seeds);
  const progress = new Progress(process.stdout);
  const rehearsal = new DevRehearsal({ ...opened, seeds, logFolder: createLogFolder(), progress }, options);
  announce(rehearsal.setup);
  const error = await Promise.race([
    stopped.then(() => undefined),
    watchAndRerun(rehearsal, options).catch((cause: Error) => cause),
  ]);
  if (error instanceof NeedsFullRehearsal) progress.say(`\n${error.message}, so it is deployed afresh.\n`);
  else if (error) reportFailure(error);
  else progress.close("Stopping");
  await shutDown(rehearsal);
  if (error instanceof NeedsFullRehearsal) return dev(stackName, { ...options, fresh: true }, stopped);
  process.exit();
}

export const command = new Command("dev")
  .description(
    "Keep a rehearsal up with the Airflow UI, and on each save check and rerun the DAGs that it touches",
  )
  .argument("[stack]", "the stack's name in the config (default: the only one)")
  .addOption(configOption())
  .addOption(rehearsalOptions.seeds)
  .addOption(rehearsalOptions.dag)
  .addOption(rehearsalOptions.fresh)
  .addOption(rehearsalOptions.timeout)
  .action((stackName: string | undefined, options: RehearsalOptions) => dev(stackName, options));
