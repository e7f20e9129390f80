import { randomUUID } from "node:crypto";
import type { Pool } from "../../support/manifest";
import { airflowMajor } from "../../support/airflow-version";
import { ApiError, type GoogleClient, retrying } from "../google/client";
import type { Environment } from "../google/composer";
import type { Setting, ShownConnection } from "./settings";
import { logText, type LogReply } from "./task-log";

export interface Dag {
  readonly id: string;
  readonly paused: boolean;
  /** Its file still defines it, and imports. */
  readonly usable: boolean;
  readonly lastParsed: Date;
  /** As in `ImportError`. */
  readonly file: string;
}

export interface DagRun {
  readonly dagId: string;
  readonly runId: string;
}

export interface TaskInstance {
  readonly taskId: string;
  /** -1 for a task that is not mapped. */
  readonly mapIndex: number;
  /** The task's id, with the name or the number of a mapped instance. */
  readonly label: string;
  /** Airflow's word, such as `running`, `success` or `upstream_failed`; `none` until it is scheduled. */
  readonly state: string;
  readonly attempt: number;
  readonly startedAt?: string;
  readonly seconds?: number;
}

export interface ImportError {
  /** As an object of the environment's bucket: `dags/report.py`. */
  readonly file: string;
  readonly message: string;
  readonly seenAt: Date;
}

export interface TriggerOptions {
  readonly conf?: object;
  /** @default now */
  readonly logicalDate?: Date;
}

interface DagReply {
  readonly is_paused: boolean;
  /** Airflow 2's word; Airflow 3 has its opposite. */
  readonly is_active?: boolean;
  readonly is_stale?: boolean;
  readonly has_import_errors: boolean;
  readonly last_parsed_time: string;
  readonly fileloc: string;
}

interface TaskReply {
  readonly task_id: string;
  readonly map_index: number;
  readonly rendered_map_index: string | null;
  readonly state: string | null;
  readonly try_number: number;
  readonly start_date: string | null;
  readonly duration: number | null;
}

const PAGE_SIZE = 100;

/** Airflow gives either a file's whole path, or the part under the DAG folder. */
function objectName(file: string): string {
  return `dags/${file.replace(/^\/.*?\/gcs\/dags\//, "")}`;
}

/** Airflow's REST API in a Composer environment: version 1 of the API on Airflow 2, and 2 on Airflow 3. */
export class AirflowClient {
  readonly major: 2 | 3;
  private readonly base: string;

  constructor(
    readonly google: GoogleClient,
    readonly environment: Environment,
  ) {
    this.major = airflowMajor(environment.config.softwareConfig.imageVersion);
    this.base = `${environment.config.airflowUri.replace(/\/$/, "")}/api/v${this.major - 1}`;
  }

  /** Undefined until Airflow has parsed a file that defines it. */
  async dag(id: string): Promise<Dag | undefined> {
    const reply = await this.google.find<DagReply>(this.url("dags", id));
    if (!reply) return undefined;
    const usable = (reply.is_active ?? !reply.is_stale) && !reply.has_import_errors;
    return {
      id,
      paused: reply.is_paused,
      usable,
      lastParsed: new Date(reply.last_parsed_time),
      file: objectName(reply.fileloc),
    };
  }

  async dagIds(): Promise<string[]> {
    return (await this.list<{ dag_id: string }>(this.url("dags"), "dags")).map((dag) => dag.dag_id);
  }

  async unpause(dagId: string): Promise<void> {
    await this.google.call(this.url("dags", dagId), { method: "PATCH", body: { is_paused: false } });
  }

  async importErrors(): Promise<ImportError[]> {
    type Reply = { filename: string; stack_trace: string; timestamp: string };
    const errors = await this.list<Reply>(this.url("importErrors"), "import_errors");
    return errors.map(({ filename, stack_trace, timestamp }) => ({
      file: objectName(filename),
      seenAt: new Date(timestamp),
      message: stack_trace,
    }));
  }

  /** The rows under Admin > Variables. Airflow 3 gives `***` for a value whose key looks sensitive. */
  async variables(): Promise<Map<string, string>> {
    const rows = await this.list<{ key: string; value: string | null }>(this.url("variables"), "variables");
    return new Map(rows.map(({ key, value }) => [key, value ?? ""]));
  }

  async pools(): Promise<Map<string, Pool>> {
    type Reply = { name: string; slots: number; description: string | null };
    const rows = await this.list<Reply>(this.url("pools"), "pools");
    return new Map(
      rows.map(({ name, slots, description }) => [name, { slots, description: description ?? "" }]),
    );
  }

  /** The reply has no password, and `***` for each value in `extra` whose key looks sensitive. */
  connection(id: string): Promise<ShownConnection | undefined> {
    return this.google.find<ShownConnection>(this.url("connections", id));
  }

  /** Throws unless this caller can reach Airflow's settings of this kind. */
  async requireSettings(kind: Setting["kind"]): Promise<void> {
    await this.google.call(this.url(kind), { params: { limit: 1 } });
  }

  /** One that is not there is no error. */
  async deleteSetting(kind: Setting["kind"], key: string): Promise<void> {
    await this.google.find(this.url(kind, key), { method: "DELETE" });
  }

  /** Airflow 3 only. Gives whether they are all gone. */
  async deleteSettings(kind: Setting["kind"], keys: readonly string[]): Promise<boolean> {
    const body = { actions: [{ action: "delete", entities: keys, action_on_non_existence: "skip" }] };
    type Reply = { delete?: { errors?: readonly unknown[] } };
    const reply = await this.google.call<Reply>(this.url(kind), { method: "PATCH", body });
    return reply.delete?.errors?.length === 0;
  }

  async trigger(
    dagId: string,
    { conf = {}, logicalDate = new Date() }: TriggerOptions = {},
  ): Promise<DagRun> {
    // With an id of our own, a request that is retried cannot start a second run.
    const run = { dagId, runId: `manual__${logicalDate.toISOString()}_${randomUUID().slice(0, 8)}` };
    const body = { dag_run_id: run.runId, logical_date: logicalDate.toISOString(), conf };
    try {
      await this.google.call(this.url("dags", dagId, "dagRuns"), { body });
    } catch (error) {
      const isConflict = error instanceof ApiError && error.status === 409;
      if (!isConflict || !(await this.google.find(this.runUrl(run)))) throw error;
    }
    return run;
  }

  /** `queued`, `running`, `success` or `failed`. */
  async runState(run: DagRun): Promise<string> {
    return (await this.google.call<{ state: string }>(this.runUrl(run))).state;
  }

  /** Whether any run has succeeded or failed. False for a DAG that Airflow does not know. */
  async hasFinishedRun(dagId: string): Promise<boolean> {
    const url = `${this.url("dags", dagId, "dagRuns")}?state=success&state=failed&limit=1`;
    return ((await this.google.find<{ total_entries: number }>(url))?.total_entries ?? 0) > 0;
  }

  /** The one of that logical date, or else the one with the latest. */
  async findRun(dagId: string, logicalDate?: Date): Promise<DagRun | undefined> {
    const field = this.major === 2 ? "execution_date" : "logical_date";
    const date = logicalDate?.toISOString();
    const params = {
      order_by: this.major === 2 ? "-execution_date" : "-run_after",
      limit: 1,
      ...(date && { [`${field}_gte`]: date, [`${field}_lte`]: date }),
    };
    type Reply = { dag_runs: { dag_run_id: string }[] };
    const [run] = (await this.google.call<Reply>(this.url("dags", dagId, "dagRuns"), { params })).dag_runs;
    return run && { dagId, runId: run.dag_run_id };
  }

  /** Has the scheduler run one task of a run again, in all its mapped instances. Resolves to whether it will. */
  async clearTask({ dagId, runId }: DagRun, taskId: string): Promise<boolean> {
    const body = {
      dag_run_id: runId,
      task_ids: [taskId],
      dry_run: false,
      only_failed: false,
      reset_dag_runs: true,
      ...(this.major === 3 && { run_on_latest_version: true }),
    };
    const url = this.url("dags", dagId, "clearTaskInstances");
    return (await this.google.call<{ task_instances: unknown[] }>(url, { body })).task_instances.length > 0;
  }

  /** It may be gone already. */
  async deleteRun(run: DagRun): Promise<void> {
    await this.google.find(this.runUrl(run), { method: "DELETE" });
  }

  async tasks(run: DagRun): Promise<TaskInstance[]> {
    const replies = await this.list<TaskReply>(this.runUrl(run, "taskInstances"), "task_instances");
    return replies.map((task) => ({
      taskId: task.task_id,
      mapIndex: task.map_index,
      label: task.task_id + (task.map_index < 0 ? "" : `[${task.rendered_map_index ?? task.map_index}]`),
      state: task.state ?? "none",
      attempt: task.try_number,
      startedAt: task.start_date ?? undefined,
      seconds: task.duration ?? undefined,
    }));
  }

  /** The log of the task's latest attempt. */
  async taskLog(run: DagRun, { taskId, mapIndex, attempt }: TaskInstance): Promise<string> {
    const url = this.runUrl(run, "taskInstances", taskId, "logs", String(attempt));
    const params = { map_index: mapIndex, full_content: true };
    // Asked for JSON, Airflow 2 gives the log as the text of a Python list.
    const headers = { Accept: this.major === 2 ? "text/plain" : "application/json" };
    const read = () => this.google.auth.request<LogReply>({ url, params, headers, timeout: 120_000 });
    return logText((await retrying(`GET ${url}`, read, this.google.patience)).data);
  }

  private url(...parts: readonly string[]): string {
    return [this.base, ...parts.map(encodeURIComponent)].join("/");
  }

  private runUrl({ dagId, runId }: DagRun, ...parts: readonly string[]): string {
    return this.url("dags", dagId, "dagRuns", runId, ...parts);
  }

  private async list<Item>(url: string, field: string): Promise<Item[]> {
    const items: Item[] = [];
    for (;;) {
      const params = { limit: PAGE_SIZE, offset: items.length };
      const page = await this.google.call<Record<string, unknown>>(url, { params });
      const received = page[field] as Item[];
      items.push(...received);
      if (received.length === 0 || items.length >= Number(page.total_entries)) return items;
    }
  }
}
