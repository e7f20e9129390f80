import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { PIP_CONF } from "../../support/pip-conf";
import { Checkout } from "../support/checkout";
import { type RunOptions, startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { stepsInOrder } from "../support/steps";

const BUCKET = "acme-airflow";
const CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
const WITH_VARIABLE = "[global]\nindex-url = https://ci:${PIP_PASSWORD}@example.com/simple/\n";

let cloud: TestCloud;
let checkout: Checkout;
/** All that Terraform has printed. */
let printed = "";
/** The bucket's pip.conf at each request that makes Composer create the environment or install packages. */
const atInstalls: (string | undefined)[] = [];

function stored(name = PIP_CONF): string | undefined {
  const object = cloud.objects.list(BUCKET).find((one) => one.name === name);
  return object && readFileSync(object.file, "utf8");
}

const synth = (environment: object) =>
  checkout.synth({
    stacks: {
      dev: { project: TEST_PROJECT, disposable: true, environment: { bucket: BUCKET, ...environment } },
    },
  });

async function terraform(args: string[], env: RunOptions["env"] = {}) {
  const outcome = await checkout.tryTerraform("dev", args, { env });
  printed += outcome.output;
  return { exitCode: outcome.exitCode, output: outcome.output.replace(/\s+/g, " ") };
}
const apply = (env?: RunOptions["env"]) => terraform(["apply", "-auto-approve"], env);

beforeAll(async () => {
  cloud = await startTestCloud();
  cloud.objects.createBucket(TEST_PROJECT, { name: BUCKET, location: "us-central1" });
  await cloud.objects.write(BUCKET, "config/pip/by-hand.pem", "mine");
  const { requests } = cloud.traffic;
  const record = requests.push.bind(requests);
  requests.push = (request) => {
    if (/environments\.(create|patch)$/.test(request.method)) atInstalls.push(stored());
    return record(request);
  };
  checkout = new Checkout(cloud, {
    "pip.conf": WITH_VARIABLE,
    "requirements.txt": "acme-utils==1",
    "ca.pem": CERTIFICATE,
  });
});
afterAll(() => cloud.stop());

const KEYS = { pipConf: "pip.conf", requirements: "requirements.txt" };

const step = stepsInOrder();

step(
  "without the password nothing is built, and with it the file is there before Composer is called",
  async () => {
    await synth(KEYS);
    await checkout.terraform("dev", ["init"]);
    expect(await apply()).toEqual({
      exitCode: 1,
      output: expect.stringContaining("${PIP_PASSWORD}, which is not set"),
    });
    expect(atInstalls).toEqual([]);

    expect(await apply({ PIP_PASSWORD: "hunter2/@ $&" })).toMatchObject({ exitCode: 0 });
    const filled = expect.stringContaining("https://ci:hunter2%2F%40%20%24%26@example.com/simple/");
    expect(atInstalls.splice(0)).toEqual([filled, filled]);
  },
);

step("a plan needs no password, reads no pip.conf, and is empty", async () => {
  const before = cloud.traffic.requests.length;
  expect(await checkout.plannedChanges("dev")).toEqual([]);
  expect(JSON.stringify(cloud.traffic.requests.slice(before))).not.toMatch(/config(\/|%2F)pip/);
});

step("each install gets the password of its deploy, also the retry of one that failed", async () => {
  checkout.write({ "requirements.txt": "acme-utils==2" });
  await synth(KEYS);
  cloud.traffic.inject({ url: "pypiPackages", effect: "fail-operation", message: "Failed to install." });
  expect(await apply({ PIP_PASSWORD: "hunter2-mistyped" })).toMatchObject({ exitCode: 1 });
  expect(await apply({ PIP_PASSWORD: "hunter2-rotated" })).toMatchObject({ exitCode: 0 });
  expect(atInstalls.splice(0)).toEqual([
    expect.stringContaining(":hunter2-mistyped@"),
    expect.stringContaining(":hunter2-rotated@"),
  ]);
});

step("a password in the file is read at apply, and is in no plan, state, output or checksum", async () => {
  const written = "[global]\nindex-url = https://me:hunter2@example.com/simple/\ncert = /etc/pip/ca.pem\n";
  checkout.write({ "pip.conf": written });
  await synth(KEYS);
  await terraform(["plan", "-out=plan"]);
  await terraform(["show", "-json", "plan"]);
  expect(await terraform(["apply", "plan"])).toMatchObject({ exitCode: 0 });
  expect(stored()?.split(/(?<=^# .* [\da-f]{32}\n)/)[1]).toBe(written);
  expect(stored("config/pip/ca.pem")).toBe(CERTIFICATE);
  expect(atInstalls).toEqual([]);

  const folder = checkout.directoryOf("dev");
  const synthesized = readdirSync(folder).filter((name) => name.endsWith(".json"));
  const texts = synthesized.map((name) => readFileSync(path.join(folder, name), "utf8"));
  expect([...texts, checkout.stateText(), printed].join()).not.toContain("hunter2");
});

const pipFiles = () =>
  cloud.objects.list(BUCKET).flatMap(({ name }) => (name.startsWith("config/") ? name : []));

step("the files go with the key, and with the stack, and one that was uploaded by hand stays", async () => {
  await synth({});
  expect(await apply()).toMatchObject({ exitCode: 0 });
  expect(pipFiles()).toEqual(["config/pip/by-hand.pem"]);

  await synth({ pipConf: "pip.conf" });
  await cloud.objects.write(BUCKET, PIP_CONF, "the only copy");
  expect(await apply()).toMatchObject({
    exitCode: 1,
    output: expect.stringContaining("was uploaded by hand"),
  });
  expect(stored()).toBe("the only copy");
  await cloud.call("DELETE", `/storage/v1/b/${BUCKET}/o/${encodeURIComponent(PIP_CONF)}`);
  expect(await apply()).toMatchObject({ exitCode: 0 });
  expect(pipFiles()).toHaveLength(3);
  expect(await terraform(["destroy", "-auto-approve"])).toMatchObject({ exitCode: 0 });
  expect(pipFiles()).toEqual(["config/pip/by-hand.pem"]);
});
