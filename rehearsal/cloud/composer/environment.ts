import { airflowMajor } from "../../../support/airflow-version";
import { applyMask, maskPaths, mergePatch } from "../core/patches";
import type { AirflowSpec, RunningAirflow } from "./airflow-host";
import { DEFAULT_IMAGE, resolveImage } from "./images";

type StringMap = Readonly<Record<string, string>>;

/** One component's figures. The API leaves out those that are zero. */
export interface Workload {
  readonly cpu?: number;
  readonly count?: number;
  readonly minCount?: number;
}

export type Workloads = Readonly<Record<keyof typeof DEFAULT_CONFIG.workloadsConfig, Workload>>;

/** An environment as the API writes it. Fields that nothing here acts on are kept as they came. */
export interface EnvironmentJson {
  readonly name?: string;
  readonly storageConfig?: { readonly bucket?: string };
  readonly config?: {
    readonly softwareConfig?: {
      readonly imageVersion?: string;
      readonly envVariables?: StringMap;
      readonly airflowConfigOverrides?: StringMap;
      readonly pypiPackages?: StringMap;
    };
    readonly nodeConfig?: {
      readonly serviceAccount?: string;
      readonly network?: string;
      readonly subnetwork?: string;
      readonly composerNetworkAttachment?: string;
    };
    readonly encryptionConfig?: { readonly kmsKeyName?: string };
    readonly resilienceMode?: string;
    readonly workloadsConfig?: Partial<Workloads>;
  };
}

const CONNECTION = ["network", "subnetwork", "composerNetworkAttachment"]
  .map((field) => `config.nodeConfig.${field}`)
  .join();

/** What a real environment reports for the settings that were left out. */
const DEFAULT_CONFIG = {
  environmentSize: "ENVIRONMENT_SIZE_SMALL",
  dataRetentionConfig: {
    airflowMetadataRetentionConfig: { retentionMode: "RETENTION_MODE_ENABLED", retentionDays: 60 },
  },
  encryptionConfig: {},
  nodeConfig: { composerInternalIpv4CidrBlock: "100.64.128.0/20", ipAllocationPolicy: {} },
  privateEnvironmentConfig: { networkingConfig: {}, networkingType: "PUBLIC" },
  softwareConfig: { cloudDataLineageIntegration: {}, webServerPluginsMode: "PLUGINS_ENABLED" },
  webServerNetworkAccessControl: {
    allowedIpRanges: [
      { value: "0.0.0.0/0", description: "Allows access from all IPv4 addresses (default value)" },
      { value: "::0/0", description: "Allows access from all IPv6 addresses (default value)" },
    ],
  },
  workloadsConfig: {
    scheduler: { cpu: 0.5, memoryGb: 2, storageGb: 1, count: 1 },
    dagProcessor: { cpu: 1, memoryGb: 4, storageGb: 1, count: 1 },
    triggerer: { cpu: 1, memoryGb: 2, count: 1 },
    webServer: { cpu: 1, memoryGb: 4, storageGb: 1 },
    worker: { cpu: 0.5, memoryGb: 2, storageGb: 10, minCount: 1, maxCount: 3 },
  },
};

/** The components as Composer reports them. */
export function workloadsOf(settings: EnvironmentJson): Workloads {
  // A component is replaced whole: within one, a missing number is zero.
  const workloads: Workloads = { ...DEFAULT_CONFIG.workloadsConfig, ...settings.config?.workloadsConfig };
  return workloads.triggerer.count ? workloads : { ...workloads, triggerer: {} };
}

/** The settings after an update. A new VPC connection, or none, takes the place of the old one of either kind. */
export function updated(settings: EnvironmentJson, patch: EnvironmentJson, mask: string): EnvironmentJson {
  const isConnection = maskPaths(mask).some((path) => path.startsWith("config.nodeConfig."));
  return applyMask(isConnection ? applyMask(settings, {}, CONNECTION) : settings, patch, mask);
}

/** The `config` that Composer reports for these settings. */
export function reportedConfig(settings: EnvironmentJson): object {
  return { ...mergePatch(DEFAULT_CONFIG, settings.config ?? {}), workloadsConfig: workloadsOf(settings) };
}

export function specOf(settings: EnvironmentJson, uuid: string): AirflowSpec {
  const [, project = "", , location = "", , environmentName = ""] = settings.name?.split("/") ?? [];
  const { softwareConfig: software, nodeConfig } = settings.config ?? {};
  const imageVersion = resolveImage(software?.imageVersion ?? DEFAULT_IMAGE);
  return {
    project,
    location,
    environmentName,
    uuid,
    imageVersion,
    airflowMajor: airflowMajor(imageVersion),
    bucket: settings.storageConfig?.bucket ?? "",
    serviceAccount: nodeConfig?.serviceAccount?.split("/").pop() ?? "",
    envVariables: software?.envVariables ?? {},
    airflowConfigOverrides: software?.airflowConfigOverrides ?? {},
    pypiPackages: software?.pypiPackages ?? {},
  };
}

export class Environment {
  state: "CREATING" | "RUNNING" | "UPDATING" | "DELETING" | "ERROR" = "CREATING";
  airflow?: RunningAirflow;
  /** Settles when the operation under way, if any, has ended. */
  busy: Promise<unknown> = Promise.resolve();
  readonly createTime = new Date().toISOString();
  updateTime = this.createTime;

  constructor(
    readonly name: string,
    readonly uuid: string,
    public settings: EnvironmentJson,
  ) {}

  get spec(): AirflowSpec {
    return specOf(this.settings, this.uuid);
  }

  toJSON(): Record<string, unknown> {
    const { uuid, state, createTime, updateTime } = this;
    const { imageVersion, bucket } = this.spec;
    const config = mergePatch(reportedConfig(this.settings), {
      softwareConfig: { imageVersion },
      dagGcsPrefix: `gs://${bucket}/dags`,
      airflowUri: this.airflow?.uri,
    });
    return { ...this.settings, uuid, state, createTime, updateTime, config };
  }
}
