import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { parse } from "yaml";
import { reportedConfig } from "../../rehearsal/cloud/composer/environment";
import { WriteQuota } from "../../rehearsal/cloud/composer/quota";
import { effectOf } from "../../scripts/ci/effects";
import { Checkout } from "../support/checkout";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import RELEASED from "./fixtures/environment-0.1.0.json";
import { stepsInOrder } from "../support/steps";

// An environment with every setting that can change, deployed as version 0.1.0 wrote it, and then stripped.

const EVERY_SETTING = {
  size: "medium",
  resilience: "high",
  workloads: { triggerer: { count: 0 } },
  envVariables: { STAGE: "dev" },
  airflowConfig: { "core-parallelism": "8" },
  webServerPlugins: false,
  webAccess: ["203.0.113.0/24"],
  maintenance: { start: "01:00" },
  snapshots: {},
  metadataRetentionDays: 180,
  lineage: true,
  privateBuilds: true,
  network: { name: "vpc", subnetwork: "sub" },
  labels: { team: "data" },
};
const URL = `/composer/v1/projects/${TEST_PROJECT}/locations/us-central1/environments/composer-dev`;

let cloud: TestCloud;
let checkout: Checkout;

const synth = (environment: object) =>
  checkout.synth({ stacks: { dev: { project: TEST_PROJECT, disposable: true, environment } } });
const live = async () => (await cloud.call("GET", URL)).body;
const updates = () => cloud.traffic.requests.filter(({ method }) => method.endsWith("environments.patch"));

/** How Terraform ended, with its messages on one line. */
async function run(...args: string[]) {
  const { exitCode, output } = await checkout.tryTerraform("dev", args);
  return { exitCode, output: output.replace(/\s+/g, " ") };
}

async function deploy(environment: object) {
  await synth(environment);
  return run("apply", "-auto-approve");
}

beforeAll(async () => {
  // These updates come faster than the quota allows, which no real ones can.
  jest.spyOn(WriteQuota.prototype, "spend").mockReturnValue();
  cloud = await startTestCloud();
  cloud.markExisting();
  checkout = new Checkout(cloud);
  await synth(EVERY_SETTING);
  const file = path.join(checkout.directoryOf("dev"), "cdk.tf.json");
  const json = JSON.parse(readFileSync(file, "utf8"));
  json.resource.google_composer_environment.composer = RELEASED;
  delete json.resource.terraform_data.composer_clear_removed_settings_2E956327;
  delete json.resource.terraform_data.destroy_gate;
  writeFileSync(file, JSON.stringify(json));
  await checkout.apply("dev");
});
afterAll(() => cloud.stop());

const step = stepsInOrder();

step(
  "the same config plans no update, although Composer reports no CPU for its missing triggerer",
  async () => {
    expect((await live()).config.workloadsConfig.triggerer).toEqual({});
    await synth(EVERY_SETTING);
    expect(await checkout.plannedChanges("dev")).toEqual(["create terraform_data", "create terraform_data"]);
  },
);

let firstStep: object;

step("leaving high resilience is refused at plan, with what to write", async () => {
  const { exitCode, output } = await deploy({});
  expect(exitCode).toBe(1);
  expect(output).toContain("The environment is private, and the config no longer says so");
  expect(updates()).toEqual([]);
  const [, figures] = /Deploy twice: 1\. .*?`environment.workloads`: (.*?) 2\. With/.exec(output)!;
  firstStep = { private: true, workloads: parse(figures) };
});

step(
  "the first of the two deploys keeps it private, and the one error that the provider drops fails it",
  async () => {
    cloud.traffic.inject({ url: "EnablePrivateBuildsOnly", effect: "fail-operation", message: "Broken." });
    const { exitCode, output } = await deploy(firstStep);
    expect(exitCode).toBe(1);
    expect(output).toContain("Composer did not apply `environment.privateBuilds`");
    const { config } = await live();
    expect(config.resilienceMode).not.toBe("HIGH_RESILIENCE");
    expect(config.privateEnvironmentConfig.networkingType).toBe("PRIVATE");
  },
);

step("after the second, nothing of the old settings is left, and the plan is empty", async () => {
  expect(await deploy({ private: false })).toMatchObject({ exitCode: 0 });
  const { config, labels } = await live();
  expect(labels).not.toHaveProperty("team");
  const untouched: any = reportedConfig({});
  const byValue = (a: any, b: any) => a.value.localeCompare(b.value);
  for (const each of [config, untouched]) each.webServerNetworkAccessControl.allowedIpRanges.sort(byValue);
  expect(config).toEqual({
    ...untouched,
    nodeConfig: { ...untouched.nodeConfig, serviceAccount: expect.any(String) },
    softwareConfig: { ...untouched.softwareConfig, imageVersion: expect.any(String) },
    recoveryConfig: { scheduledSnapshotsConfig: { enabled: false } },
    resilienceMode: "RESILIENCE_MODE_UNSPECIFIED",
    airflowUri: expect.any(String),
    dagGcsPrefix: expect.any(String),
  });
  expect(cloud.airflows).toHaveLength(1);
  await synth({});
  expect(await checkout.plannedChanges("dev")).toEqual([]);
});

step(
  "a network that was attached by hand shows in the plan, and a deploy fails until it is gone",
  async () => {
    const composerNetworkAttachment = `projects/${TEST_PROJECT}/regions/us-central1/networkAttachments/link`;
    const { body } = await cloud.call(
      "PATCH",
      `${URL}?updateMask=config.nodeConfig.composerNetworkAttachment`,
      {
        config: { nodeConfig: { composerNetworkAttachment } },
      },
    );
    await cloud.call("GET", `/composer/v1/${body.name}`);
    await synth({ envVariables: { STAGE: "new" } });
    await checkout.terraform("dev", ["plan", "-out=plan"]);
    const plan = JSON.parse((await checkout.terraform("dev", ["show", "-json", "plan"])).stdout);
    expect(plan.resource_changes.flatMap((change: any) => effectOf(change) ?? [])).toEqual([
      "The change to `envVariables` ends running tasks.",
      "The environment loses what the config does not have: `network`.",
    ]);

    cloud.traffic.inject({ url: "nodeConfig.network", effect: "fail-operation", message: "Broken." });
    expect(await run("apply", "plan")).toEqual({
      exitCode: 1,
      output: expect.stringMatching(/Could not remove network from .*composer-dev: Broken\. Deploy again/),
    });
    expect(await run("apply", "-auto-approve")).toMatchObject({ exitCode: 0 });
    expect((await live()).config.nodeConfig).not.toHaveProperty("composerNetworkAttachment");
  },
);

step("a database cannot leave its zone, and that does not stop a destroy", async () => {
  const replaced = { imageVersion: "composer-3-airflow-3" };
  expect(await deploy({ ...replaced, databaseZone: "us-central1-a" })).toMatchObject({ exitCode: 0 });
  expect(await deploy(replaced)).toEqual({
    exitCode: 1,
    output: expect.stringContaining("Composer cannot move it. Write `databaseZone: us-central1-a`"),
  });
  expect(await run("destroy", "-auto-approve")).toMatchObject({ exitCode: 0 });
  expect(cloud.leftovers()).toEqual([]);
});
