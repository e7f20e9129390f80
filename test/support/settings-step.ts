import path from "node:path";
import { AIRFLOW_API_METHOD } from "../../rehearsal/airflow";
import { PACKAGE_ROOT } from "../../support/package-root";
import { type MemoryAirflow, SKIP_PAUSES, TEST_PROJECT, type TestCloud } from "./cloud";

const ENVIRONMENTS = `projects/${TEST_PROJECT}/locations/us-central1/environments`;
const WORKER = `worker@${TEST_PROJECT}.iam.gserviceaccount.com`;

/** `count` variables and a pool for each 40 of them, all with values that follow from `revision`. */
export function syntheticSettings(count: number, revision: number) {
  const many = <Value>(length: number, name: string, value: Value) =>
    Object.fromEntries(Array.from({ length }, (_, index) => [`${name}_${index}`, value]));
  return {
    variables: many(count, "setting", `value ${revision}`),
    pools: many(count / 40, "pool", { slots: revision, description: "" }),
  };
}

/** Makes an environment with an in-memory Airflow, on which the deploy's step for settings can run alone. */
export async function environmentForSettings(cloud: TestCloud, major: number) {
  const id = `settings-${cloud.airflows.length}`;
  const environment = `${ENVIRONMENTS}/${id}`;
  const project = cloud.projects.get(TEST_PROJECT);
  if (cloud.airflows.length === 0) {
    project.enabledApis.add("composer.googleapis.com");
    cloud.accounts.add(TEST_PROJECT, WORKER);
    project.policy.grant("roles/composer.worker", `serviceAccount:${WORKER}`);
  }
  cloud.objects.createBucket(TEST_PROJECT, { name: id, location: "us-central1" });
  const { body: operation } = await cloud.call("POST", `/composer/v1/${ENVIRONMENTS}`, {
    name: environment,
    storageConfig: { bucket: id },
    config: {
      softwareConfig: { imageVersion: `composer-3-airflow-${major}` },
      nodeConfig: { serviceAccount: WORKER },
    },
  });
  while (!(await cloud.call("GET", `/composer/v1/${operation.name}`)).body.done);

  /** `root` holds the version of composer-stack to run. `shutOut` refuses REST calls, as `webAccess` does. */
  async function apply(settings: object, { root = PACKAGE_ROOT, shutOut = false } = {}) {
    cloud.traffic.reset();
    const earlier = cloud.traffic.requests.length;
    if (shutOut) cloud.traffic.inject({ method: AIRFLOW_API_METHOD, effect: 403, times: Infinity });
    const cli = path.join(root, "bin/composer-stack.js");
    const env = { ...SKIP_PAUSES, COMPOSER_STACK_INPUTS: JSON.stringify({ environment, ...settings }) };
    const outcome = await cloud.run(process.execPath, [cli, "apply-airflow-settings"], { env });
    const calls = (name: string) =>
      cloud.traffic.requests.slice(earlier).filter(({ method }) => method.endsWith(name)).length;
    return { ...outcome, commands: calls(".executeAirflowCommand"), restCalls: calls(AIRFLOW_API_METHOD) };
  }
  return { airflow: cloud.airflows.at(-1) as MemoryAirflow, apply };
}
