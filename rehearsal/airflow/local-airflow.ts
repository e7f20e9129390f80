import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { AirflowSpec, CommandResult, LocalCloud, RunningAirflow } from "../cloud";
import type { Listener } from "../cloud/core/server";
import { ensureAirflow } from "../tools";
import { startFrontDoor } from "./front-door";
import { createAirflowHome } from "./home";
import type { DagReport } from "./inspection";
import { withoutPrivatePackages } from "./own-index";
import { BucketMount } from "./bucket-mount";
import { type AirflowFolders, airflowVariables, optionsAsVariables } from "./settings";
import { Supervisor } from "./supervisor";

/** The part of an environment that decides how its Airflow is started. */
export type LaunchSpec = Omit<AirflowSpec, "uuid" | "imageVersion">;

export interface LocalAirflowOptions {
  /** Gets the database and the mounted bucket. */
  readonly workFolder: string;
  readonly logFolder: string;
  /** Variables that win over all others, such as those of a download proxy. */
  readonly env?: Readonly<Record<string, string>>;
  /** For an environment with an index of its own: the packages that may come from the public one instead. */
  readonly publicPackages?: readonly string[];
  /** No DAG file is parsed before the first call of `parse`, so none sees half a deploy. */
  readonly parsesWhenAsked?: boolean;
}

/** The variables that Composer sets for DAGs, and the account's credentials. */
export function composerVariables(spec: LaunchSpec, cloud: LocalCloud): Record<string, string> {
  return {
    ...cloud.clientEnv(`serviceAccount:${spec.serviceAccount}`),
    COMPOSER_ENVIRONMENT: spec.environmentName,
    COMPOSER_LOCATION: spec.location,
    GCS_BUCKET: spec.bucket,
    GCP_PROJECT: spec.project,
    GOOGLE_CLOUD_PROJECT: spec.project,
  };
}

function startsAlike(a: LaunchSpec, b: LaunchSpec): boolean {
  const ignored = { uuid: "", imageVersion: "" };
  return isDeepStrictEqual({ ...a, ...ignored }, { ...b, ...ignored });
}

/** The Airflow of one Composer environment. */
export class LocalAirflow implements RunningAirflow {
  private supervisor!: Promise<Supervisor>;
  private latest?: Supervisor;
  private withOldPlugins?: Supervisor;
  private frontDoor!: Listener;
  private readonly frontDoorKey = randomUUID();
  private mount?: BucketMount;
  private wasAskedToParse = false;

  private constructor(
    private spec: LaunchSpec,
    private readonly cloud: LocalCloud,
    private readonly folders: AirflowFolders,
    private readonly options: LocalAirflowOptions,
  ) {}

  /** Returns while Airflow is still loading. It needs neither the bucket nor the account to exist yet. */
  static async launch(
    spec: LaunchSpec,
    cloud: LocalCloud,
    options: LocalAirflowOptions,
  ): Promise<LocalAirflow> {
    const folders = await createAirflowHome(spec.airflowMajor, options.workFolder);
    const installable = withoutPrivatePackages(spec, cloud, options.publicPackages);
    const airflow = new LocalAirflow(installable, cloud, folders, options);
    airflow.frontDoor = await startFrontDoor(cloud, {
      key: airflow.frontDoorKey,
      port: async () => (await airflow.supervisor).port,
    });
    airflow.supervisor = airflow.startSupervisor();
    await airflow.supervisor.catch(async (error: unknown) => {
      await airflow.frontDoor.close();
      throw error;
    });
    return airflow;
  }

  get uri(): string {
    return this.frontDoor.url;
  }

  get taskLogFolder(): string {
    return path.join(this.options.logFolder, "tasks");
  }

  mountBucket(bucket: string): void {
    this.mount = new BucketMount(this.cloud.objects, bucket, this.folders.gcs, () => {
      if (this.latest?.readsPlugins) this.withOldPlugins = this.latest;
    });
  }

  async update(given: LaunchSpec): Promise<void> {
    const spec = withoutPrivatePackages(given, this.cloud, this.options.publicPackages);
    if (!startsAlike(spec, this.spec)) {
      // Packages that cannot be installed fail the update and leave Airflow as it was.
      await ensureAirflow(spec.airflowMajor, spec.pypiPackages);
      this.spec = spec;
      this.restart();
    }
    const supervisor = await this.supervisor;
    await supervisor.port;
  }

  /** Starts Airflow again if plugins/ has changed since it was loaded, since each task is forked from a process that has them. */
  async loadPlugins(): Promise<void> {
    if ((await this.supervisor) !== this.withOldPlugins) return;
    this.restart();
    await (
      await this.supervisor
    ).port;
  }

  async runCommand(args: readonly string[]): Promise<CommandResult> {
    const result = await (await this.supervisor).run("airflow", args);
    const [command = "", subcommand] = args;
    if (["variables", "connections"].includes(command) && subcommand !== "get") this.mount?.reparseSoon();
    return result;
  }

  /**
   * Resolves once the DAG processor has nothing left to do, and has parsed these files since the call. They take
   * the place of the pass over all files that the latest change to the bucket would have started.
   */
  async parse(files: readonly string[] = []): Promise<void> {
    this.mount?.cancelReparse();
    this.wasAskedToParse = true;
    const { exitCode, output } = await (await this.supervisor).run("parse", files);
    if (exitCode !== 0) throw new Error(`Asking Airflow to parse the DAG files failed:\n${output}`);
  }

  /** Imports the DAG files, all or `only` some, as this Airflow does, with its variables and its account. */
  async inspectDags(only: readonly string[] = []): Promise<DagReport> {
    const reportFile = path.join(this.folders.home, "dag-report.json");
    const { exitCode, output } = await (await this.supervisor).run("inspect", [reportFile, ...only]);
    if (exitCode !== 0) throw new Error(`Importing the DAG files ended the process:\n${output}`);
    return JSON.parse(await readFile(reportFile, "utf8")) as DagReport;
  }

  async stop(): Promise<void> {
    this.mount?.stop();
    await Promise.all([this.frontDoor.close(), (await this.supervisor).stop()]);
  }

  private restart(): void {
    this.supervisor = this.supervisor.then((previous) => previous.stop()).then(() => this.startSupervisor());
  }

  private async startSupervisor(): Promise<Supervisor> {
    const { spec, folders } = this;
    const { logFolder } = this.options;
    const install = await ensureAirflow(spec.airflowMajor, spec.pypiPackages);
    const env = {
      ...spec.envVariables,
      ...airflowVariables(install, folders, spec.airflowConfigOverrides),
      ...composerVariables(spec, this.cloud),
      ...optionsAsVariables({
        [spec.airflowMajor === 2 ? "webserver-base_url" : "api-base_url"]: this.uri,
        "logging-base_log_folder": this.taskLogFolder,
      }),
      LOCAL_AIRFLOW_FRONT_DOOR_KEY: this.frontDoorKey,
      LOCAL_AIRFLOW_SHORT_WAITS: "1",
      ...(this.options.parsesWhenAsked && !this.wasAskedToParse && { LOCAL_AIRFLOW_PARSE_WHEN_ASKED: "1" }),
      ...this.options.env,
    };
    return (this.latest = new Supervisor({ python: install.python, env, cwd: folders.home, logFolder }));
  }
}
