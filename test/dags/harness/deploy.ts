import { mkdtempSync, readdirSync } from "node:fs";
import path from "node:path";
import { airflowVariables, createAirflowHome } from "../../../rehearsal/airflow";
import { composerVariables } from "../../../rehearsal/airflow/local-airflow";
import { BucketMount } from "../../../rehearsal/airflow/bucket-mount";
import { type AirflowMajor, ensureAirflow, ensureBigQueryEngine } from "../../../rehearsal/tools";
import { PACKAGE_ROOT } from "../../../support/package-root";
import { type MemoryAirflow, startTestCloud, TEST_PROJECT, type TestCloud } from "../../support/cloud";
import { serveCheckpoints } from "./checkpoints";

export const TEST_FOLDER = path.join(PACKAGE_ROOT, "test/dags");

/** Creates what the stack expects to exist before it is deployed, such as the datasets that it only grants on. */
export type Seed = (cloud: TestCloud) => void | Promise<void>;

/** Applies a config's only stack to a new local cloud with real Terraform, so that grants are the stack's own. */
export async function deployToTestCloud(config: string, seed?: Seed): Promise<TestCloud> {
  const cloud = await startTestCloud({ bigQueryEngine: ensureBigQueryEngine });
  try {
    serveCheckpoints(cloud);
    await seed?.(cloud);
    await applyStack(cloud, config);
  } catch (error) {
    await cloud.stop();
    throw error;
  }
  return cloud;
}

async function applyStack(cloud: TestCloud, config: string): Promise<void> {
  const outdir = path.join(cloud.folder, "cdktf.out");
  const env = { COMPOSER_STACK_CONFIG: config, GOOGLE_CLOUD_PROJECT: TEST_PROJECT, CDKTF_OUTDIR: outdir };
  const synth = await cloud.run(process.execPath, [path.join(PACKAGE_ROOT, "bin/synth.js")], { env });
  if (synth.exitCode !== 0) throw new Error(synth.output);
  const [stack = ""] = readdirSync(path.join(outdir, "stacks"));
  const folder = path.join(outdir, "stacks", stack);
  await cloud.terraform(folder, ["init"]);
  await cloud.terraform(folder, ["apply", "-auto-approve"]);
}

/** What the deploy told Composer, and the variables and pools that it set. */
export function deployedAirflow({ airflows: [airflow] }: TestCloud): MemoryAirflow {
  if (!airflow) throw new Error("No environment has been deployed");
  return airflow;
}

/** A Python that sees what the deployed environment's Airflow would: its files, its account and its settings. */
export async function pythonInEnvironment(cloud: TestCloud, major: AirflowMajor) {
  const { spec, variables, pools } = deployedAirflow(cloud);
  const install = await ensureAirflow(major, spec.pypiPackages);
  const folders = await createAirflowHome(major, mkdtempSync(path.join(cloud.folder, "airflow-")));
  new BucketMount(cloud.objects, spec.bucket, folders.gcs).stop();
  const airflow = airflowVariables(install, folders, spec.airflowConfigOverrides);
  const env = {
    ...spec.envVariables,
    ...airflow,
    ...composerVariables(spec, cloud),
    PYTHONPATH: [airflow.PYTHONPATH, airflow.DAGS_FOLDER, TEST_FOLDER].join(path.delimiter),
    DEPLOYER_TOKEN: cloud.credentials.issueToken(),
    DEPLOYED_VARIABLES: JSON.stringify(Object.fromEntries(variables)),
    DEPLOYED_POOLS: JSON.stringify(Object.fromEntries(pools)),
  };
  return { python: install.python, env };
}
