import { Command, InvalidArgumentError, Option } from "commander";
import { z } from "zod";
import { UserError } from "../support/user-error";
import { AirflowClient, type DagRun, type TaskInstance } from "./airflow/client";
import { countStates, describeTask, followRun, waitForDag } from "./airflow/follow";
import { TaskLogs } from "./airflow/late-logs";
import { parseMoment, parseSeconds } from "./arguments";
import { GoogleClient } from "./google/client";
import { Patience } from "./google/patience";
import { deployedEnvironment, isServing } from "./stack/environment";
import { lastDagEdit } from "./stack/files";
import { configOption, openStack } from "./stack/open";
import { environmentOf } from "./stack/stack";

interface RunOptions {
  readonly config?: string;
  readonly conf?: object;
  readonly logicalDate?: Date;
  readonly task?: string;
  readonly unpause?: boolean;
  readonly wait: number;
  readonly timeout?: number;
  readonly json?: boolean;
}

const MOST_LOGS_SHOWN = 3;
/** The web server answers 502 or 504 while it restarts or is overloaded, and the run goes on meanwhile. */
const LONGEST_OUTAGE_SECONDS = 600;

function parseConf(text: string): object {
  try {
    return z.record(z.string(), z.unknown()).parse(JSON.parse(text));
  } catch {
    throw new InvalidArgumentError(`Give a JSON object, such as '{"force": true}'.`);
  }
}

async function connect(
  file: string | undefined,
  stackName: string,
  patience: Patience,
): Promise<{ airflow: AirflowClient; lastEdit?: Date }> {
  const { stack } = await openStack(stackName, { config: file });
  const google = await GoogleClient.fromEnvironment();
  const environment = await deployedEnvironment(google, stack);
  if (!isServing(environment)) {
    throw new UserError(
      `The environment ${environmentOf(stack).name} is ${environment.state}, and cannot run a DAG.`,
    );
  }
  const lastEdit = await lastDagEdit(google, environment.storageConfig.bucket);
  return { airflow: new AirflowClient(google.withPatience(patience), environment), lastEdit };
}

/** A task needs the results of those before it, so it is run again in a run that has them. */
async function clearTask(
  airflow: AirflowClient,
  dagId: string,
  taskId: string,
  logicalDate?: Date,
): Promise<{ run: DagRun; before: TaskInstance[] }> {
  const run = await airflow.findRun(dagId, logicalDate);
  if (!run) {
    const which = logicalDate ? ` of the logical date ${logicalDate.toISOString()}` : "";
    throw new UserError(`${dagId} has no run${which} in which to run ${taskId}. Run it once without --task.`);
  }
  const state = await airflow.runState(run);
  if (state !== "success" && state !== "failed")
    throw new UserError(
      `The run ${run.runId} is still ${state}. Wait for it, or pick another with --logical-date.`,
    );
  const before = await airflow.tasks(run);
  const taskIds = new Set(before.map((task) => task.taskId));
  if (!taskIds.has(taskId))
    throw new UserError(`The run ${run.runId} has no task ${taskId}. It has: ${[...taskIds].join(", ")}`);
  if (!(await airflow.clearTask(run, taskId)))
    throw new UserError(`${dagId} no longer has the task ${taskId}, though the run ${run.runId} had it.`);
  return { run, before };
}

async function runDag(stackName: string, dagId: string, options: RunOptions): Promise<void> {
  const say = options.json ? console.error : console.log;
  const patience = new Patience(Math.min(options.timeout ?? Infinity, LONGEST_OUTAGE_SECONDS), say);
  const { airflow, lastEdit } = await connect(options.config, stackName, patience);
  const dag = await waitForDag(airflow, dagId, {
    timeoutSeconds: options.wait,
    parsedAfter: lastEdit,
    onWait: (suspects) =>
      say([...suspects, `Waiting up to ${options.wait} s for Airflow to parse ${dagId}`].join("\n")),
  });
  if (dag.paused && !options.unpause) {
    throw new UserError(
      `${dagId} is paused, so a run would never start. --unpause also starts its schedule.`,
    );
  }
  if (dag.paused) await airflow.unpause(dagId);

  const { task: only } = options;
  const { run, before } = only
    ? await clearTask(airflow, dagId, only, options.logicalDate)
    : { run: await airflow.trigger(dagId, options), before: [] };
  say(only ? `Running ${only} again in ${run.runId}` : `Triggered ${dagId} as ${run.runId}`);
  // Airflow also runs the tasks that were added to the DAG after the run had ended.
  const untouched = new Set(before.filter(({ taskId }) => taskId !== only).map(({ label }) => label));
  const isWanted = ({ label }: TaskInstance): boolean => !untouched.has(label);
  const outcome = await followRun(airflow, run, {
    timeoutSeconds: options.timeout,
    onChange(task) {
      const line = isWanted(task) && describeTask(task);
      if (line) say(line);
    },
  });
  const [tasks, failedTasks] = [outcome.tasks.filter(isWanted), outcome.failedTasks.filter(isWanted)];
  const succeeded = only
    ? tasks.length > 0 && tasks.every(({ state }) => state === "success")
    : outcome.succeeded;
  const logs = new TaskLogs(airflow, run, say);
  for (const task of failedTasks.slice(0, MOST_LOGS_SHOWN)) {
    say(`\nLog of ${task.label}:\n${await logs.read(task)}\n`);
  }
  const verdict = succeeded ? "succeeded" : only && failedTasks.length === 0 ? "did not run" : "failed";
  say(`${only ?? dagId} ${verdict}. Tasks: ${countStates(tasks)}`);
  if (options.json) console.log(JSON.stringify({ ...run, succeeded, tasks }, null, 2));
  process.exitCode = succeeded ? 0 : 1;
}

export const command = new Command("run")
  .description("Trigger a DAG in a deployed stack, follow its tasks, and exit with its result")
  .argument("<stack>", "the stack's name in the config")
  .argument("<dag>", "the DAG's id")
  .addOption(configOption())
  .option("--conf <json>", "the run's parameters", parseConf)
  .option("--logical-date <date>", "the run's logical date (default: now)", parseMoment)
  .addOption(
    new Option(
      "--task <id>",
      "run only this task again, in the latest run or that of --logical-date",
    ).conflicts("conf"),
  )
  .option("--unpause", "unpause the DAG if it is paused")
  .option("--wait <seconds>", "how long to wait for Airflow to parse the DAG", parseSeconds, 300)
  .option("--timeout <seconds>", "stop following, and fail, after this long; the run goes on", parseSeconds)
  .option("--json", "print the result as JSON, and progress on standard error")
  .action(runDag);
