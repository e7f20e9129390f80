import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "yaml";
import { Checkout } from "../support/checkout";
import { TEST_PROJECT } from "../support/cloud";
import { stepsInOrder } from "../support/steps";
import { cdktfInTerminal } from "../support/terminal";
import { checkout, cloud, configure, deploy, destroy, passed, refused, stack, withStack } from "./lifecycle";

// A disposable stack, with local state and the shell's project.

const encryptionKey = "projects/admin-project/locations/us-central1/keyRings/data/cryptoKeys/exports";
withStack({ disposable: true, buckets: { exports: { encryptionKey } } });
const here = { GOOGLE_CLOUD_PROJECT: TEST_PROJECT };
const stateFile = () => path.join(checkout.folder, ".composer-stack/state", TEST_PROJECT, "lab.tfstate");

const step = stepsInOrder(() => cloud.traffic.reset());

step("a grant that is being made at Ctrl-C is recorded, so destroy takes it away", async () => {
  configure({ lab: { ...stack, buckets: {}, datasets: {} } });
  const grant = cloud.traffic.inject({
    method: "cloudresourcemanager.projects.setIamPolicy",
    effect: "hold",
    afterServing: true,
  });
  const terminal = await cdktfInTerminal(checkout, ["deploy", "--auto-approve"], here);
  await grant.reached;
  terminal.type("\x03");
  await terminal.waitFor("Interrupt received");
  await sleep(500);
  grant.release();
  await terminal.ended;
  expect(await destroy(here)).toMatchObject(passed);
  expect(cloud.leftovers()).toEqual([]);
});

step("a name that is in use stops the deploy before the environment is built", async () => {
  configure({ lab: stack });
  cloud.objects.createBucket(TEST_PROJECT, { name: `${TEST_PROJECT}-exports`, location: "US" });
  expect(await deploy(here)).toMatchObject({ exitCode: 1, output: expect.stringContaining("renamedFrom") });
  expect(cloud.airflows).toEqual([]);

  await cloud.call("DELETE", `/storage/v1/b/${TEST_PROJECT}-exports`);
  expect(await deploy(here)).toMatchObject(passed);
});

step("a destroy in another project than the deployed one fails, and names that one", async () => {
  const output = await refused(() => destroy({ GOOGLE_CLOUD_PROJECT: "other-project" }));
  expect(output).toContain("nothing to destroy in other-project");
  expect(output).toContain(`set GOOGLE_CLOUD_PROJECT, or the stack's \`project\`, to ${TEST_PROJECT}`);
  expect(output).not.toContain("Destroy complete");
});

step("a destroy from a clone that has no state fails while the environment stands", async () => {
  const clone = new Checkout(cloud, {
    "dags/a.py": "# a\n",
    "composer-stack.yaml": stringify({ stacks: { lab: stack } }),
  });
  const output = await refused(() => clone.cdktf(["destroy", "--auto-approve"], here));
  expect(output).toContain("environments/composer-lab exists and is billed");
});

step("letting go of encrypted data does not revoke the grant on its key", async () => {
  const lab = { ...stack, buckets: { exports: { name: `${TEST_PROJECT}-exports`, existing: true } } };
  configure({ lab });
  const release = [/release: \[(.*)\]/.exec(await refused(() => deploy(here)))![1]];
  configure({ lab: { ...lab, release } });
  expect(await checkout.cdktf(["diff"], here)).toMatchObject({
    exitCode: 0,
    output: expect.stringMatching(/crypto_key_iam_member\S+.* will no longer be managed/),
  });
});

step("a mistyped `release` does not delete the data that it was meant to keep", async () => {
  configure({ lab: { ...stack, datasets: {}, release: ["google_bigquery_dataset.dataset_reports"] } });
  expect(await refused(() => deploy(here))).toContain(
    `would delete google_bigquery_dataset.dataset_reports_${TEST_PROJECT}`,
  );
  configure({ lab: stack });
});

step("an emptied state stops every deploy, and the printed command restores it", async () => {
  await checkout.synth(undefined, here);
  const state = readFileSync(stateFile(), "utf8");
  writeFileSync(stateFile(), "");
  rmSync(`${stateFile()}.backup`, { force: true });
  await refused(() => deploy(here));
  const output = await refused(() => checkout.cdktf(["deploy", "--auto-approve", "--skip-synth"], here));
  await cloud.run("sh", ["-c", /Restore the last good copy: (.*)/.exec(output)![1]]);
  expect(readFileSync(stateFile(), "utf8")).toBe(state);
});

step("the state moves to a bucket, after which destroy leaves nothing and nothing is reported", async () => {
  configure({ lab: { ...stack, state: { bucket: "the-state" } } });
  await checkout.synth(undefined, here);
  expect(
    await checkout.cdktf(["deploy", "--auto-approve", "--migrate-state"], { ...here, TF_INPUT: "1" }),
  ).toMatchObject({
    exitCode: 0,
    output: expect.stringContaining("No changes"),
  });
  expect(existsSync(`${stateFile()}.moved-to-bucket`)).toBe(true);
  expect(await destroy(here)).toMatchObject({
    exitCode: 0,
    output: expect.not.stringContaining("Warning"),
  });
  expect(cloud.leftovers().filter((name) => !name.includes("the-state"))).toEqual([]);
});
