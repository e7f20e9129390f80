import path from "node:path";
import { LocalAirflowHost } from "../../rehearsal/airflow";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";

export const ENVIRONMENTS = `projects/${TEST_PROJECT}/locations/us-central1/environments`;
const WORKER = `worker@${TEST_PROJECT}.iam.gserviceaccount.com`;

/** A cloud whose project is ready for environments, each of which gets a real Airflow. */
export async function startCloudWithAirflow(folder: string) {
  const airflowHost = new LocalAirflowHost({ workFolder: folder, logFolder: path.join(folder, "logs") });
  const cloud = await startTestCloud({ airflowHost });
  const project = cloud.projects.get(TEST_PROJECT);
  project.enabledApis.add("composer.googleapis.com");
  cloud.accounts.add(TEST_PROJECT, WORKER);
  project.policy.grant("roles/composer.worker", `serviceAccount:${WORKER}`);
  return { cloud, airflowHost };
}

/** Makes a stack's environment straight through Composer's API, in seconds where a deploy takes most of a minute. */
export async function createEnvironment(
  cloud: TestCloud,
  stack: string,
  major: number,
  files: Record<string, string>,
  software: object = {},
) {
  const bucket = `${stack}-bucket`;
  cloud.objects.createBucket(TEST_PROJECT, { name: bucket, location: "us-central1" });
  for (const [name, text] of Object.entries(files)) await cloud.objects.write(bucket, name, text);
  const { body: operation } = await cloud.call("POST", `/composer/v1/${ENVIRONMENTS}`, {
    name: `${ENVIRONMENTS}/composer-${stack}`,
    storageConfig: { bucket },
    config: {
      softwareConfig: { imageVersion: `composer-3-airflow-${major}`, ...software },
      nodeConfig: { serviceAccount: WORKER },
    },
  });
  const poll = async () => (await cloud.call("GET", `/composer/v1/${operation.name}`)).body;
  while (!(await poll()).done);
  expect((await poll()).error).toBeUndefined();
}
