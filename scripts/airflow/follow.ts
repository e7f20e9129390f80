import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../support/user-error";
import type { AirflowClient, Dag, DagRun, ImportError, TaskInstance } from "./client";

export interface RunOutcome {
  readonly succeeded: boolean;
  readonly tasks: readonly TaskInstance[];
  /** The tasks that failed of themselves, earliest first. */
  readonly failedTasks: readonly TaskInstance[];
}

/** Listing thousands of tasks takes Airflow seconds, so a slow poll earns a rest this many times as long. */
const REST_PER_POLL = 9;
const LONGEST_REST_MS = 30_000;

function endOf({ startedAt, seconds = 0 }: TaskInstance): number {
  return (startedAt ? Date.parse(startedAt) : 0) + 1000 * seconds;
}

/** Counts polls from 1: quickly at first, and every few seconds once it is clear that the wait is long. */
async function* polls(timeoutSeconds: number, shortestRestMs = 250): AsyncGenerator<number> {
  const started = Date.now();
  let count = 0;
  do {
    const asked = Date.now();
    yield ++count;
    const waited = Date.now() - started;
    const earned = Math.min((Date.now() - asked) * REST_PER_POLL, waited / 10, LONGEST_REST_MS);
    await sleep(Math.max(Math.min(shortestRestMs + waited / 30, 5000), earned));
  } while (Date.now() - started < timeoutSeconds * 1000);
}

export interface WaitOptions {
  readonly timeoutSeconds: number;
  /** A parse that is older than this does not count. @default any */
  readonly parsedAfter?: Date;
  /** Called once, if the DAG is not ready at first, with a message for each file that may be the cause. */
  readonly onWait?: (suspects: readonly string[]) => void;
}

function describeImportError({ file, message }: ImportError): string {
  return `${file} does not import:\n${message.trim()}`;
}

/** Waits until Airflow has parsed the DAG. If it never does, says what Airflow has instead. */
export async function waitForDag(airflow: AirflowClient, dagId: string, options: WaitOptions): Promise<Dag> {
  const { timeoutSeconds, parsedAfter = new Date(0), onWait } = options;
  for await (const poll of polls(timeoutSeconds)) {
    const dag = await airflow.dag(dagId);
    if (dag?.usable && dag.lastParsed >= parsedAfter) return dag;
    // An older error may be one that the latest edit has fixed.
    const isBroken = dag !== undefined && !dag.usable;
    const errors =
      isBroken || poll === 1
        ? (await airflow.importErrors()).filter(({ seenAt }) => seenAt >= parsedAfter)
        : [];
    const own = errors.find(({ file }) => file === dag?.file);
    if (isBroken && own) throw new UserError(describeImportError(own));
    // Airflow cannot say which file would have defined a DAG that it has never seen.
    if (poll === 1) onWait?.(dag ? [] : errors.map(describeImportError));
  }
  const [dagIds, importErrors] = await Promise.all([airflow.dagIds(), airflow.importErrors()]);
  throw new UserError(
    [
      dagIds.includes(dagId)
        ? `Airflow has not parsed ${dagId} since the last upload, after ${timeoutSeconds} s`
        : `Airflow has no DAG ${dagId} after ${timeoutSeconds} s. It has: ${dagIds.join(", ") || "none"}`,
      ...importErrors.map(describeImportError),
    ].join("\n"),
  );
}

export interface FollowOptions {
  /** @default none */
  readonly timeoutSeconds?: number;
  /** Gives up once no task has changed its state for this long. @default never */
  readonly stallSeconds?: number;
  /** Between two looks, at first. @default 250 */
  readonly shortestRestMs?: number;
  /** Between two looks at the tasks of a run that has not ended. Listing them costs Airflow most. @default 0 */
  readonly taskRestMs?: number;
  /** Called whenever a task is seen in a new state, with all of the run's tasks. */
  readonly onChange?: (task: TaskInstance, tasks: readonly TaskInstance[]) => unknown;
}

/** Follows a run to its end. */
export async function followRun(
  airflow: AirflowClient,
  run: DagRun,
  options: FollowOptions = {},
): Promise<RunOutcome> {
  const {
    timeoutSeconds = Infinity,
    stallSeconds = Infinity,
    shortestRestMs,
    taskRestMs = 0,
    onChange,
  } = options;
  const seen = new Map<string, TaskInstance>();
  let tasks: TaskInstance[] = [];
  let [changedAt, listedAt] = [Date.now(), Date.now()];
  for (const timer = polls(timeoutSeconds, shortestRestMs); !(await timer.next()).done;) {
    // The state comes first, so that the tasks of a finished run are final too.
    const state = await airflow.runState(run);
    const hasEnded = state === "success" || state === "failed";
    if (!hasEnded && Date.now() - listedAt < taskRestMs) continue;
    tasks = await airflow.tasks(run);
    listedAt = Date.now();
    for (const task of tasks) {
      const key = `${task.taskId} ${task.mapIndex}`;
      const before = seen.get(key);
      if (before?.state === task.state && before.attempt === task.attempt) continue;
      seen.set(key, task);
      changedAt = Date.now();
      await onChange?.(task, tasks);
    }
    if (hasEnded) {
      const failedTasks = tasks.filter((task) => task.state === "failed").sort((a, b) => endOf(a) - endOf(b));
      return { succeeded: state === "success", tasks, failedTasks };
    }
    if (Date.now() - changedAt > stallSeconds * 1000) {
      throw new UserError(`${run.dagId} has made no progress for ${stallSeconds} s: ${unfinished(tasks)}`);
    }
  }
  throw new UserError(`${run.dagId} has not finished after ${timeoutSeconds} s: ${unfinished(tasks)}`);
}

/** A line for a task that has started, or has ended. Undefined while it is waiting to. */
export function describeTask({ label, state, attempt, seconds }: TaskInstance): string | undefined {
  if (["none", "scheduled", "queued"].includes(state)) return undefined;
  const took = ["success", "failed"].includes(state) && seconds ? ` in ${seconds.toFixed(1)} s` : "";
  return `  ${state.padEnd(15)} ${label}${took}${attempt > 1 ? ` (attempt ${attempt})` : ""}`;
}

function unfinished(tasks: readonly TaskInstance[]): string {
  const waiting = tasks.filter(({ state }) => !["success", "skipped", "none"].includes(state)).slice(0, 10);
  return waiting.map(({ label, state }) => `${label} is ${state}`).join(", ") || "no task has started";
}

/** "7 succeeded, 1 failed" */
export function countStates(tasks: readonly TaskInstance[]): string {
  const words: Record<string, string> = { success: "succeeded", upstream_failed: "not run", none: "to come" };
  const counts = new Map<string, number>();
  for (const { state } of tasks) counts.set(state, (counts.get(state) ?? 0) + 1);
  return [...counts].map(([state, count]) => `${count} ${words[state] ?? state}`).join(", ") || "no tasks";
}
