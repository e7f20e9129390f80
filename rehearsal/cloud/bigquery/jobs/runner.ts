import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import type { CloudContext } from "../../context";
import { type ServiceError, asServiceError, Unsupported } from "../../core/errors";
import type { Traffic } from "../../core/traffic";
import type { JsonObject, Principal } from "../../core/types";
import { Caller } from "../caller";
import type { Catalog } from "../catalog";
import type { SqlEngine } from "../engine/sql-engine";
import { alreadyExists, bigQueryError, invalid, notFound } from "../errors";
import { canonicalLocation, checkLabels, type DatasetName } from "../names";
import type { JobContext, JobOutcome } from "./context";
import { type CopyConfig, runCopy } from "./copy";
import { type ExtractConfig, type ExtractSettings, runExtract } from "./extract";
import { type LoadConfig, runLoad } from "./load";
import { type QueryConfig, runQuery } from "./query";
import { reachOf } from "./reach";

export interface JobConfiguration extends JsonObject {
  readonly query?: QueryConfig;
  readonly load?: LoadConfig;
  readonly copy?: CopyConfig;
  readonly extract?: ExtractConfig;
  readonly dryRun?: boolean;
}

export interface JobReference {
  readonly projectId: string;
  readonly jobId: string;
  readonly location: string;
}

export interface JobRequest {
  readonly principal: Principal;
  readonly reference: Pick<JobReference, "projectId"> & Partial<JobReference>;
  readonly configuration: JobConfiguration;
  /** The message of an injected failure. */
  readonly failure?: string;
}

export interface Job {
  readonly principal: Principal;
  readonly reference: JobReference;
  readonly type: string;
  readonly configuration: JobConfiguration;
  readonly times: { creationTime: string; startTime?: string; endTime?: string };
  /** Resolves when the job is done, or when a failure holds it. */
  settled: Promise<unknown>;
  outcome?: JobOutcome;
  error?: ServiceError;
  cancel(): void;
}

const JOB_TYPES = ["query", "load", "copy", "extract"] as const;

/** Runs jobs in the background, one at a time, so that each sees and leaves whole tables. */
export class JobRunner {
  readonly extractSettings: ExtractSettings = { rowsPerShard: 100, annotateAvro: true };
  private jobs = new Map<string, Job>();
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly cloud: CloudContext,
    private readonly traffic: Traffic,
    private readonly catalog: Catalog,
    private readonly engine: SqlEngine,
  ) {}

  all(): Job[] {
    return [...this.jobs.values()];
  }

  /** Notes the jobs and all that they can change, and gives a function that puts it back. */
  checkpoint(): () => Promise<void> {
    const jobs = new Map(this.jobs);
    const restoreCatalog = this.catalog.checkpoint();
    const restoreRoutines = this.engine.checkpoint();
    return () => {
      // No job that is still to finish may write afterwards.
      for (const job of this.all()) if (!job.times.endTime) job.cancel();
      this.jobs = new Map(jobs);
      return this.inTurn(async () => {
        await restoreRoutines();
        restoreCatalog();
      });
    };
  }

  /** Only jobs in the US and EU multi-regions can be found without their location. */
  find(projectId: string, jobId: string, location: string | null): Job {
    const locations = location ? [canonicalLocation(location)] : ["US", "EU"];
    const job = locations.map((place) => this.jobs.get(`${projectId}:${place}.${jobId}`)).find(Boolean);
    if (!job) throw notFound(`Job ${projectId}:${jobId}`);
    return job;
  }

  submit({ principal, reference: given, configuration, failure }: JobRequest): Job {
    const { projectId } = given;
    new Caller(this.cloud, this.catalog, principal).project(projectId, "jobs.create");
    const [type, ...others] = JOB_TYPES.filter((name) => configuration[name]);
    if (!type || others.length > 0)
      throw invalid("Job configuration must contain exactly one job-specific object.");
    if (configuration.dryRun && type !== "query") throw new Unsupported(`dry runs of ${type} jobs`);
    checkLabels(configuration.labels);
    const jobId = given.jobId ?? `job_${randomUUID()}`;
    if (!/^[\w-]{1,1024}$/.test(jobId)) throw invalid(`Invalid job ID "${jobId}".`);
    const location = canonicalLocation(given.location || this.impliedLocation(configuration));
    const key = `${projectId}:${location}.${jobId}`;
    if (this.jobs.has(key)) throw alreadyExists(`Job ${key}`);

    const reference = { projectId, jobId, location };
    const times = { creationTime: this.catalog.now() };
    const job: Job = {
      principal,
      reference,
      type,
      configuration,
      times,
      settled: Promise.resolve(),
      cancel() {},
    };
    if (!configuration.dryRun) this.jobs.set(key, job);
    this.start(job, failure);
    return job;
  }

  /** To an injected failure, a job's work is a request to the method `job.<type>` with its configuration as body. */
  private start(job: Job, failure: string | undefined): void {
    const work = {
      method: `job.${job.type}`,
      verb: "",
      url: job.reference.jobId,
      body: JSON.stringify(job.configuration),
      status: 0,
      bytesIn: 0,
      bytesOut: 0,
    };
    const injected = this.traffic.failureFor(work);
    const { effect, reason = "invalid", message = "A failure was injected." } = injected?.rule ?? {};
    const fails = failure ?? (injected && effect !== "hold" ? message : undefined);
    let stop = fails === undefined ? undefined : bigQueryError(reason, fails);
    const finish = (): Promise<unknown> => (job.settled = this.inTurn(() => this.finish(job, stop)));

    job.cancel = (): void => {
      stop = bigQueryError("stopped", "Job execution was cancelled: User requested cancellation");
      void finish();
    };
    if (effect === "hold") void injected?.released.then(finish);
    else void finish();
  }

  private async finish(job: Job, stop: ServiceError | undefined): Promise<void> {
    if (job.times.endTime) return;
    job.times.startTime = this.catalog.now();
    try {
      if (stop) throw stop;
      job.outcome = await this.run(job);
    } catch (error) {
      job.error = asServiceError(error, "job");
    }
    job.times.endTime = this.catalog.now();
  }

  private run({ principal, reference, configuration }: Job): JobOutcome | Promise<JobOutcome> {
    const caller = new Caller(this.cloud, this.catalog, principal, reference.location);
    const context: JobContext = { caller, engine: this.engine, projectId: reference.projectId };
    const { query, load, copy, extract = {}, dryRun } = configuration;
    if (query) return runQuery(context, query, dryRun);
    if (load) return runLoad(context, load);
    return copy ? runCopy(context, copy) : runExtract(context, extract, this.extractSettings);
  }

  /** A job that names no location runs where its datasets are. */
  private impliedLocation({ query, load, copy, extract }: JobConfiguration): string {
    const sql = query?.query ?? "";
    const { tables, datasets: mentioned } = reachOf(this.catalog, sql);
    const named = [
      extract?.sourceTable ?? (query ?? load ?? copy)?.destinationTable ?? query?.defaultDataset,
      ...tables.map((table) => table.name).filter((name) => sql.includes(name.datasetId)),
      ...mentioned.filter((name) => sql.includes(`${name.datasetId}.`)),
    ];
    const datasets = named.map((name) => name && this.catalog.findDataset(name as DatasetName));
    return datasets.find(Boolean)?.location ?? "US";
  }
}
