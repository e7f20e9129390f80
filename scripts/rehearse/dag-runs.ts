import path from "node:path";
import pLimit from "p-limit";
import { displayPath } from "../../support/paths";
import type { LocalCloud } from "../../rehearsal/cloud";
import { refuse, UserError } from "../../support/user-error";
import type { AirflowClient, DagRun, TaskInstance } from "../airflow/client";
import { countStates, type FollowOptions, followRun, waitForDag } from "../airflow/follow";
import { causeOfFailure } from "../airflow/task-log";
import { type Check, checkCopy, checkObject, checkTable, checkWritten } from "./checks";
import type { PlannedRun, Seeds } from "./seeds/load";
import { type DeclaredChecks, pickedBy } from "./pipeline-checks";

export interface RunContext {
  readonly cloud: LocalCloud;
  readonly airflow: AirflowClient;
  readonly project: string;
  /** By the id of the DAG that they follow. */
  readonly checks: ReadonlyMap<string, DeclaredChecks>;
  readonly taskLogFolder: string;
  /** How long a DAG may take to be parsed, and a run may go with no task changing its state. */
  readonly timeoutSeconds: number;
  readonly observer: RunObserver;
}

export interface RunObserver {
  /** How closely it needs each run followed. */
  readonly pace?: Pick<FollowOptions, "shortestRestMs" | "taskRestMs">;
  /** `failure` says why the task has just failed, in its last attempt or an earlier one. */
  onTask(
    run: DagRun,
    task: TaskInstance,
    tasks: readonly TaskInstance[],
    failure: () => Promise<string>,
  ): unknown;
  onFinished?(line: string): void;
  /** It has shown why tasks failed, so the error need not. */
  readonly showsFailures?: boolean;
}

export interface RunResult {
  readonly dagId: string;
  /** "8 succeeded" */
  readonly tasks: string;
  readonly checks: readonly Check[];
}

/** More than there are task slots, since a run holds none as it starts and ends. */
const DAGS_AT_ONCE = 10;
/** Each further run that is followed makes the looks at all of them rarer, which leaves the cores to the tasks. */
const REST_PER_RUN_MS = 80;
const MOST_PROBLEMS_SHOWN = 5;
const PROGRESS_EVERY_MS = 60_000;

/** The seeds' sequences of runs, and a run of its own for every other DAG. `only` narrows them to some DAGs. */
export function planRuns(dagIds: readonly string[], seeds: Seeds, only: readonly string[]): PlannedRun[][] {
  const listed = seeds.sequences.flat();
  const unknown = (id: string): string => `there is no DAG ${id}; there are: ${dagIds.join(", ") || "none"}`;
  refuse([
    ...listed.filter((run) => !dagIds.includes(run.dagId)).map((run) => run.locate(unknown(run.dagId))),
    ...only.filter((id) => !dagIds.includes(id)).map((id) => `--dag: ${unknown(id)}`),
  ]);
  const unlisted = dagIds
    .filter((id) => !listed.some((run) => run.dagId === id))
    .map((dagId) => [{ dagId, tables: [], objects: [], locate: String }]);
  const isWanted = ({ dagId }: PlannedRun): boolean =>
    only.length > 0 ? only.includes(dagId) : !seeds.skip.includes(dagId);
  return [...seeds.sequences, ...unlisted].map((runs) => runs.filter(isWanted));
}

export function dagIdsIn(sequences: readonly PlannedRun[][]): string[] {
  return [...new Set(sequences.flat().map(({ dagId }) => dagId))];
}

/** Runs the sequences side by side. Each stops at its first problem, and all the problems are thrown together. */
export async function runDags(context: RunContext, sequences: readonly PlannedRun[][]): Promise<RunResult[]> {
  const limit = pLimit(DAGS_AT_ONCE);
  const problems: string[] = [];
  const runInOrder = async (runs: readonly PlannedRun[]): Promise<RunResult[]> => {
    const results: RunResult[] = [];
    const earlier = new Map<string, DagRun>();
    try {
      for (const run of runs) results.push(await runOne(context, run, earlier));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      problems.push(error.message);
    }
    return results;
  };
  const results = await Promise.all(sequences.map((runs) => limit(runInOrder, runs)));
  refuse(problems);
  return results.flat();
}

async function runOne(
  context: RunContext,
  planned: PlannedRun,
  earlier: Map<string, DagRun>,
): Promise<RunResult> {
  const { airflow, cloud, timeoutSeconds, observer } = context;
  const { dagId, logicalDate } = planned;
  const dag = await waitForDag(airflow, dagId, { timeoutSeconds });
  if (dag.paused) await airflow.unpause(dagId);

  // Airflow keeps one run for each logical date.
  const key = `${dagId} ${logicalDate?.toISOString()}`;
  const sameDate = logicalDate && earlier.get(key);
  if (sameDate) await airflow.deleteRun(sameDate);
  const started = performance.now();
  const run = await airflow.trigger(dagId, planned);
  earlier.set(key, run);
  const { succeeded, tasks, failedTasks } = await followRun(airflow, run, {
    stallSeconds: timeoutSeconds,
    ...observer.pace,
    onChange: (task, all) => observer.onTask(run, task, all, () => describeFailure(context, run, task)),
  });
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  observer.onFinished?.(`${dagId} ${succeeded ? "succeeded" : "failed"} in ${seconds} s`);
  if (!succeeded) {
    const shown = failedTasks.slice(0, observer.showsFailures ? 0 : MOST_PROBLEMS_SHOWN);
    const causes = await Promise.all(shown.map((task) => describeFailure(context, run, task)));
    throw new UserError([`${dagId} failed. Tasks: ${countStates(tasks)}`, ...causes].join("\n"));
  }
  if (tasks.length === 0)
    throw new UserError(`${dagId} ran no task. Is its start_date after the logical date?`);

  const { copies = [], written = [] } = context.checks.get(dagId) ?? {};
  const checks = [
    ...written.map((table) => checkWritten(cloud, table)),
    ...pickedBy(planned.conf, copies, context.project).map((copy) => checkCopy(cloud, copy)),
    ...(await Promise.all(planned.tables.map((table) => checkTable(cloud, context.project, table)))),
    ...planned.objects.map((object) => checkObject(cloud, object)),
  ];
  const wrong = checks.filter(({ differences }) => differences.length > 0).slice(0, MOST_PROBLEMS_SHOWN);
  refuse(
    wrong.map(
      ({ subject, differences }) =>
        `After ${dagId}, ${subject} is wrong:\n${indented(differences.join("\n"))}`,
    ),
  );
  return { dagId, tasks: countStates(tasks), checks };
}

/** Says how each run ends, if there are several, and about once a minute how a long one stands. */
export function briefObserver(say: (line: string) => void, dagCount: number): RunObserver {
  const saidAt = new Map<DagRun, number>();
  return {
    pace: { shortestRestMs: REST_PER_RUN_MS * Math.min(dagCount, DAGS_AT_ONCE), taskRestMs: 5000 },
    onTask(run, _, tasks) {
      const last = saidAt.get(run);
      if (last !== undefined && Date.now() - last < PROGRESS_EVERY_MS) return;
      saidAt.set(run, Date.now());
      if (last !== undefined) say(`${run.dagId} so far: ${countStates(tasks)}`);
    },
    onFinished: dagCount > 1 ? say : undefined,
  };
}

async function describeFailure(context: RunContext, run: DagRun, task: TaskInstance): Promise<string> {
  const cause = causeOfFailure(await context.airflow.taskLog(run, task));
  const logFile = path.join(
    context.taskLogFolder,
    `dag_id=${run.dagId}/run_id=${run.runId}/task_id=${task.taskId}`,
    task.mapIndex < 0 ? "" : `map_index=${task.mapIndex}`,
    `attempt=${task.attempt}.log`,
  );
  return indented(`${task.label}: ${cause}\n  Log: ${displayPath(logFile)}`);
}

function indented(text: string): string {
  return text.replace(/^/gm, "  ");
}
