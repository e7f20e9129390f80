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
import { type Program, Supervisor } from "./supervisor";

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
  /** No DAG file is parsed before the first call of `parse`, so none sees half a deploy, nor again until it changes. */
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

const ROUTINE_PARSING_MS = 30_000;
const YEAR_IN_SECONDS = String(365 * 24 * 3600);
/** Airflow otherwise parses every file every 30 s, which for hundreds keeps a core busy. */
const NO_ROUTINE_PARSING = optionsAsVariables({
  "scheduler-min_file_process_interval": YEAR_IN_SECONDS,
  "dag_processor-min_file_process_interval": YEAR_IN_SECONDS,
  // Listing reads every file, and a rehearsal asks for the new ones by name.
  "scheduler-dag_dir_list_interval": "5",
  // Airflow 2 would drop a DAG that has not been parsed for ten minutes.
  "scheduler-dag_stale_not_seen_duration": YEAR_IN_SECONDS,
});

function startsAlike(a: LaunchSpec, b: LaunchSpec): boolean {
  const ignored = { uuid: "", imageVersion: "" };
  return isDeepStrictEqual({ ...a, ...ignored }, { ...b, ...ignored });
}

/** The Airflow of one Composer environment. */
export class LocalAirflow implements RunningAirflow {
  private supervisor!: Promise<Supervisor>;
  private latest?: Supervisor;
  /** The files under dags/ and plugins/ that have changed since `latest` could have loaded them. */
  private readonly changedCode = new Set<string>();
  /** The files that plugins made `latest` load, once that is known. */
  private loadedByPlugins?: readonly string[];
  private routineParsing?: NodeJS.Timeout;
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
    this.mount = new BucketMount(this.cloud.objects, bucket, this.folders.gcs, (name) => {
      if (this.latest?.readsPlugins) this.changedCode.add(name);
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

  /**
   * Starts Airflow again if a plugin, or a module that one imports, has changed since it was loaded: each task is
   * forked from a process that holds them. Resolves to whether it did.
   */
  async loadPlugins(): Promise<boolean> {
    const hasPlugins = this.cloud.objects.list(this.spec.bucket, "plugins/").length > 0;
    const isHeld = (name: string): boolean =>
      name.startsWith("plugins/") || (hasPlugins && (this.loadedByPlugins?.includes(name) ?? true));
    const isStale = [...this.changedCode].some(isHeld);
    if (isStale) this.restart();
    if (hasPlugins && (isStale || !this.loadedByPlugins))
      this.loadedByPlugins = await this.reportOf<string[]>("plugin-files");
    return isStale;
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
    await this.runProgram("parse", files);
  }

  /** Has every file parsed as often as Composer would, from now on. */
  parseRoutinely(): void {
    this.routineParsing = setInterval(() => this.mount?.reparseSoon(), ROUTINE_PARSING_MS);
  }

  /** Imports the DAG files, all or `only` some, as this Airflow does, with its variables and its account. */
  inspectDags(only: readonly string[] = []): Promise<DagReport> {
    return this.reportOf("inspect", only);
  }

  saveVariables(): Promise<void> {
    return this.runProgram("save-variables");
  }

  /** Puts them back as they were at the last `saveVariables`. */
  restoreVariables(): Promise<void> {
    return this.runProgram("restore-variables");
  }

  async stop(): Promise<void> {
    this.mount?.stop();
    clearInterval(this.routineParsing);
    await Promise.all([this.frontDoor.close(), (await this.supervisor).stop()]);
  }

  private async runProgram(program: Program, args: readonly string[] = []): Promise<void> {
    const { exitCode, output } = await (await this.supervisor).run(program, args);
    if (exitCode !== 0) throw new Error(`The local Airflow's "${program}" failed:\n${output}`);
  }

  private async reportOf<Report>(program: Program, args: readonly string[] = []): Promise<Report> {
    const file = path.join(this.folders.home, `${program}.json`);
    await this.runProgram(program, [file, ...args]);
    return JSON.parse(await readFile(file, "utf8")) as Report;
  }

  private restart(): void {
    this.latest = this.loadedByPlugins = undefined;
    this.changedCode.clear();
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
      ...(this.options.parsesWhenAsked && NO_ROUTINE_PARSING),
      ...this.options.env,
    };
    return (this.latest = new Supervisor({ python: install.python, env, cwd: folders.home, logFolder }));
  }
}
