import path from "node:path";
import type { AirflowHost, AirflowSpec, LocalCloud } from "../cloud";
import { type LaunchSpec, LocalAirflow, type LocalAirflowOptions } from "./local-airflow";

function keyOf({ project, location, environmentName, airflowMajor }: LaunchSpec): string {
  return [project, location, environmentName, airflowMajor].join("/");
}

/** Gives each Composer environment of a local cloud a real Airflow. */
export class LocalAirflowHost implements AirflowHost {
  private readonly prepared = new Map<string, Promise<LocalAirflow>>();
  private readonly started: LocalAirflow[] = [];
  private launches = 0;
  /** Added to the environment of each Airflow that is launched from now on. */
  env: Readonly<Record<string, string>> = {};
  publicPackages: LocalAirflowOptions["publicPackages"];

  constructor(private readonly options: Omit<LocalAirflowOptions, "env">) {}

  /**
   * Starts loading the Airflow of an environment that is about to be created. A wrong guess costs a restart.
   * That Airflow parses no DAG file until it is asked to.
   */
  prepare(expected: LaunchSpec, cloud: LocalCloud): void {
    const airflow = this.launch(expected, cloud, true);
    // A failure is reported when the environment is created.
    airflow.catch(() => undefined);
    this.prepared.set(keyOf(expected), airflow);
  }

  async start(spec: AirflowSpec, cloud: LocalCloud): Promise<LocalAirflow> {
    const launching = this.prepared.get(keyOf(spec)) ?? this.launch(spec, cloud);
    this.prepared.delete(keyOf(spec));
    const airflow = await launching;
    try {
      airflow.mountBucket(spec.bucket);
      await airflow.update(spec);
    } catch (error) {
      await airflow.stop();
      throw error;
    }
    this.started.push(airflow);
    return airflow;
  }

  /** The Airflow behind an environment's `airflowUri`. */
  airflowAt(uri: string): LocalAirflow {
    const airflow = this.started.findLast((candidate) => candidate.uri === uri);
    if (!airflow) throw new Error(`no Airflow was started at ${uri}`);
    return airflow;
  }

  /** Stops the prepared Airflows that no environment took. The cloud stops the others. */
  async stop(): Promise<void> {
    await Promise.allSettled([...this.prepared.values()].map(async (airflow) => (await airflow).stop()));
    this.prepared.clear();
  }

  private launch(spec: LaunchSpec, cloud: LocalCloud, parsesWhenAsked = false): Promise<LocalAirflow> {
    const name = `airflow-${++this.launches}`;
    return LocalAirflow.launch(spec, cloud, {
      env: this.env,
      parsesWhenAsked,
      publicPackages: this.publicPackages,
      workFolder: path.join(this.options.workFolder, name),
      logFolder: path.join(this.options.logFolder, name),
    });
  }
}
