import { setTimeout as sleep } from "node:timers/promises";
import { TEST_PROJECT } from "../support/cloud";
import { stepsInOrder } from "../support/steps";
import { cdktfInTerminal } from "../support/terminal";
import {
  checkout,
  cli,
  cloud,
  configure,
  deploy,
  destroy,
  passed,
  refused,
  stack,
  withStack,
} from "./lifecycle";

// A protected stack, with its state in a bucket.

withStack({ project: TEST_PROJECT, state: { bucket: "the-state" }, uiUsers: ["group:data@example.com"] });
const isLocked = () => cloud.objects.bucket("the-state").objects.has(`${TEST_PROJECT}/prod/default.tflock`);

const step = stepsInOrder(() => cloud.traffic.reset());

step("Ctrl-C at the approval prompt ends the command, and leaves no lock", async () => {
  configure({ prod: stack });
  const terminal = await cdktfInTerminal(checkout, ["deploy"]);
  await terminal.waitFor("Dismiss");
  expect(isLocked()).toBe(true);
  terminal.type("\x03");
  expect(await terminal.ended).toMatchObject({ exitCode: 130 });
  expect(isLocked()).toBe(false);
});

step(
  "a build that is under way is recorded, though Ctrl-C is pressed again and the window is closed",
  async () => {
    const build = cloud.traffic.inject({
      method: "composer.projects.locations.operations.get",
      effect: "hold",
    });
    const terminal = await cdktfInTerminal(checkout, ["deploy"]);
    await terminal.waitFor("Dismiss");
    await sleep(500);
    terminal.type("\r");
    await build.reached;
    terminal.type("\x03");
    await terminal.waitFor("Stopping. Terraform finishes");
    terminal.type("\x03");
    await sleep(500);
    terminal.hangUp();
    await terminal.ended;
    build.release();
    while (isLocked()) await sleep(100);

    expect(await deploy()).toMatchObject(passed);
    expect(cloud.airflows).toHaveLength(1);
  },
);

step("each refusal says what to do, and never to switch the protection off", async () => {
  configure({ prod: { ...stack, datasets: { reports: { location: "EU" } } } });
  const replaced = await refused(deploy);
  expect(replaced).toMatch(/forces replacement.*dataset_reports_test-project is protected, and this change/s);
  configure({ prod: { ...stack, buckets: {} } });
  const removed = await refused(deploy);
  expect(removed).toContain("release: [google_storage_bucket.bucket_test-project-exports]");
  expect(replaced + removed).not.toMatch(/disable lifecycle|-target/);
});

step(
  "`disposable: true` lets nothing be deleted until it has been deployed, by cdktf or by Terraform",
  async () => {
    configure({ prod: { ...stack, disposable: true } });
    expect(await refused(destroy)).toContain("Deploy it, then destroy.");
    const plain = await refused(() => checkout.tryTerraform("prod", ["destroy", "-auto-approve"]));
    expect(plain).toContain("Deploy it, then destroy.");

    configure({ prod: { ...stack, disposable: true, buckets: {} } });
    expect(await refused(deploy)).toContain("bucket_test-project-exports is protected");
  },
);

step("under another name nothing is built, and doctor and Drift report the old state", async () => {
  configure({ production: stack });
  expect(await refused(deploy)).toContain("add `renamedFrom: prod`");
  expect(await refused(() => cli("ci", "plan", "production"))).toContain("add `renamedFrom: prod`");
  const report = /gs:\/\/the-state\/test-project\/prod\/default.tfstate holds \d+ resources/;
  expect((await cli("doctor")).output).toMatch(report);

  configure({ production: { ...stack, buckets: {}, datasets: {} } });
  expect(await refused(deploy)).toMatch(/would build a second Airflow.*`renamedFrom: prod`/s);

  configure({ production: { ...stack, project: "other-project", buckets: {}, datasets: {} } });
  expect(await cli("ci", "drift", "production")).toMatchObject({
    exitCode: 2,
    stdout: expect.stringMatching(report),
  });
});

step("with renamedFrom, the plan is empty and nothing is reported", async () => {
  configure({ production: { ...stack, renamedFrom: "prod" } });
  expect((await deploy()).output).toContain("0 added, 0 changed, 0 destroyed");
  expect(await cli("ci", "drift", "production")).toMatchObject({
    exitCode: 0,
    stdout: "## Drift in production\n\nNo changes.\n\n",
  });
});

step("a saved plan does not undo a change to a dataset's access that was made while it waited", async () => {
  configure({
    production: { ...stack, renamedFrom: "prod", datasets: { reports: { description: "New" } } },
  });
  expect(await cli("ci", "plan", "production", "--out", "saved")).toMatchObject(passed);
  const url = `/bigquery/v2/projects/${TEST_PROJECT}/datasets/reports`;
  const { access } = (await cloud.call("GET", url)).body;
  await cloud.call("PATCH", url, {
    access: [...access, { role: "READER", userByEmail: "analyst@example.com" }],
  });
  expect(await refused(() => cli("ci", "apply", "production", "--plan", "saved"))).toContain(
    "Saved plan is stale",
  );
});

step("taking a bucket over strips none of its settings", async () => {
  const iamConfiguration = { uniformBucketLevelAccess: { enabled: true } };
  const settings = {
    name: "acme-lake",
    location: "us-central1",
    iamConfiguration,
    versioning: { enabled: true },
  };
  const lake = cloud.objects.createBucket(TEST_PROJECT, {
    ...settings,
    retentionPolicy: { retentionPeriod: "86400" },
  });
  const takeOver = (entry: object) => {
    const buckets = { ...stack.buckets, lake: { name: "acme-lake", takeOver: true, ...entry } };
    configure({ production: { ...stack, renamedFrom: "prod", buckets } });
  };
  takeOver({});
  expect(await refused(deploy)).toContain("would change its retention_policy, versioning,");

  lake.settings = settings;
  takeOver({ versioning: true });
  expect(await cli("ci", "plan", "production")).toMatchObject(passed);
  cloud.objects.buckets.delete("acme-lake");
});

step("what is released survives a destroy, which waits until the release has been deployed", async () => {
  const disposable = { ...stack, renamedFrom: "prod", disposable: true };
  configure({ production: disposable });
  expect(await deploy()).toMatchObject(passed);

  const release = [`google_storage_bucket.bucket_${TEST_PROJECT}-exports`];
  configure({ production: { ...disposable, buckets: {}, release } });
  expect(await refused(destroy)).toContain("Deploy, then destroy.");
  await refused(() => checkout.tryTerraform("production", ["destroy", "-auto-approve"]));

  expect(await deploy()).toMatchObject(passed);
  expect(await destroy()).toMatchObject(passed);
  expect(cloud.leftovers().filter((name) => !name.includes("the-state"))).toEqual([
    expect.stringContaining("exports"),
  ]);
});
