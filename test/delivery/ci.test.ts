import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import { parse, stringify } from "yaml";
import { listenOnLoopback } from "../../rehearsal/cloud/core/server";
import { CLI_FILE, PACKAGE_ROOT } from "../../support/package-root";
import { Checkout } from "../support/checkout";
import { startTestCloud, type Outcome, type RunOptions, type TestCloud } from "../support/cloud";
import { stepsInOrder } from "../support/steps";

// The production example, bootstrapped by a person and from then on worked only by CI's own accounts.

const BUCKET = "acme-admin-composer-state";
const [DEV, PROD] = ["acme-data-dev", "acme-data-prod"];
const PLAN = "serviceAccount:ci-plan@acme-admin.iam.gserviceaccount.com";
const applyAccount = (stack: string) => `serviceAccount:ci-apply-${stack}@acme-admin.iam.gserviceaccount.com`;

let cloud: TestCloud;
let checkout: Checkout;
let config: any;
/** Where apply jobs run: it has no config and no DAGs. */
let elsewhere: string;
let savedPlans = 0;

function ci(as: string, args: string[], options: RunOptions & { cli?: string } = {}) {
  const settings = { cwd: checkout.folder, ...options, env: { ...cloud.clientEnv(as), ...options.env } };
  return cloud.run("node", [options.cli ?? CLI_FILE, "ci", ...args], settings);
}

function succeeded(outcome: Outcome) {
  if (outcome.exitCode !== 0) throw new Error(outcome.output.slice(-4000));
  return outcome.stdout;
}

async function plan(stack: string, cli?: string) {
  const saved = path.join(cloud.folder, `saved-${++savedPlans}`);
  return { saved, summary: succeeded(await ci(PLAN, ["plan", stack, "--out", saved], { cli })) };
}

const apply = (stack: string, saved: string) =>
  ci(applyAccount(stack), ["apply", stack, "--plan", saved], {
    cwd: elsewhere,
    env: { PIP_PASSWORD: "hunter2" },
  });

function editConfig(change: (config: any) => void = () => {}) {
  const edited = structuredClone(config);
  change(edited);
  checkout.write({ "composer-stack.yaml": stringify(edited) });
}

const objectUrl = (bucket: string, name: string) => `/storage/v1/b/${bucket}/o/${encodeURIComponent(name)}`;
const upload = (bucket: string, name: string, as?: string) =>
  cloud.call(
    "POST",
    `/upload/storage/v1/b/${bucket}/o?uploadType=media&name=${encodeURIComponent(name)}`,
    { text: "synthetic" },
    as,
  );
const airflowOf = (project: string) => cloud.airflows.find(({ spec }) => spec.project === project)!;
const stateOf = async (project: string, stack: string) =>
  (await cloud.call("GET", `${objectUrl(BUCKET, `${project}/${stack}/default.tfstate`)}?alt=media`)).body;

beforeAll(async () => {
  cloud = await startTestCloud({
    projects: [DEV, PROD, "acme-admin", "acme-network", "acme-keys", "acme-lake"],
  });
  cloud.objects.createBucket("acme-lake", { name: "acme-lake-raw", location: "EU" });
  cloud.bigquery.ensureDataset({ projectId: "acme-lake", datasetId: "events" }, "EU");
  cloud.accounts.add(DEV, `airflow@${DEV}.iam.gserviceaccount.com`);
  checkout = new Checkout(cloud);
  elsewhere = new Checkout(cloud).folder;
  cpSync("examples/production", checkout.folder, { recursive: true });
  config = parse(readFileSync("examples/production/composer-stack.yaml", "utf8"));
  delete config.stacks.staging;
  // With these, the two stacks between them have every kind of resource.
  Object.assign(config.stacks.dev, {
    environment: { serviceAccount: `airflow@${DEV}.iam.gserviceaccount.com`, pipConf: "pip.conf" },
    buckets: { raw: { name: "acme-lake-raw", existing: true } },
    datasets: { events: { project: "acme-lake", existing: true } },
    pipelines: {
      bucketMirror: { from: { bucket: "acme-lake-raw", existing: true }, to: { bucket: `${DEV}-exports` } },
    },
  });
  checkout.write({ "pip.conf": "[global]\nindex-url = https://ci:${PIP_PASSWORD}@example.com/simple/" });
  // Its bucket has a customer-managed key, and the plan account may read nothing under data/.
  config.stacks.prod.data = { copies: "dags" };
  config.stacks.sandbox = { disposable: true, state: null };
  await checkout.synth(config, { GOOGLE_CLOUD_PROJECT: "someones-sandbox" });
  await checkout.applyBootstrap();
});
afterAll(() => cloud.stop());
afterEach(() => editConfig());

const step = stepsInOrder(() => editConfig());

step(
  "the bootstrap stack moves its own state into the private, versioned bucket, and plans empty",
  async () => {
    expect((await cloud.call("GET", `/storage/v1/b/${BUCKET}`)).body).toMatchObject({
      versioning: { enabled: true },
      iamConfiguration: { publicAccessPrevention: "enforced", uniformBucketLevelAccess: { enabled: true } },
    });
    config.bootstrap.stateInBucket = true;
    await checkout.synth(config, { GOOGLE_CLOUD_PROJECT: "someones-sandbox" });
    await checkout.terraform("bootstrap", ["init", "-migrate-state", "-force-copy"]);
    expect(await checkout.plannedChanges("bootstrap")).toEqual([]);
    expect((await stateOf("acme-admin", "bootstrap")).outputs.identity_provider.value).toMatch(
      /^projects\/\d+\/locations\/global\/workloadIdentityPools\/ci-github\/providers\/github$/,
    );
  },
);

step("the reviewed plan is applied on another machine, with the files that it was made with", async () => {
  // The planning job has its own copy of the package, at another depth, and is gone before the apply.
  const copy = path.join(cloud.folder, "runner/work/package");
  mkdirSync(copy, { recursive: true });
  for (const name of [
    "bin",
    "constructs",
    "dags",
    "rehearsal",
    "scripts",
    "stacks",
    "support",
    "package.json",
  ]) {
    cpSync(path.join(PACKAGE_ROOT, name), path.join(copy, name), { recursive: true });
  }
  symlinkSync(path.join(PACKAGE_ROOT, "node_modules"), path.join(copy, "node_modules"));
  checkout.write({ "dags/reviewed.json": '{ "version": "reviewed" }' });
  const [dev, prod] = await Promise.all([
    plan("dev", path.join(copy, "bin/composer-stack.js")),
    plan("prod"),
  ]);
  rmSync(copy, { recursive: true });
  expect(prod.summary).toMatch(/^## Plan for prod\n\n\*\*\d+ to create\.\*\*/);
  expect(prod.summary).toContain("| create | `google_composer_environment.composer` |");

  checkout.write({ "dags/reviewed.json": '{ "version": "later" }' });
  (await Promise.all([apply("dev", dev.saved), apply("prod", prod.saved)])).forEach(succeeded);
  checkout.write({ "dags/reviewed.json": '{ "version": "reviewed" }' });

  const uploaded = await cloud.call(
    "GET",
    `${objectUrl(`${DEV}-composer-dev`, "dags/reviewed.json")}?alt=media`,
  );
  expect(uploaded.body).toEqual({ version: "reviewed" });
  const inData = objectUrl(`${PROD}-composer-prod`, "data/copies/reviewed.json");
  expect((await cloud.call("GET", `${inData}?alt=media`)).body).toEqual({ version: "reviewed" });
  expect(airflowOf(DEV).variables.get("report_currency")).toBe("EUR");
  expect(cloud.access.denials).toEqual([]);

  const pipConf = objectUrl(`${DEV}-composer-dev`, "config/pip/pip.conf");
  expect((await cloud.call("GET", pipConf)).status).toBe(200);
  expect((await cloud.call("GET", pipConf, undefined, PLAN)).status).toBe(403);
  cloud.access.denials.length = 0;
});

step("both accounts verify every grant; what they cannot check is listed, and fails nothing", async () => {
  // Google's proxy, for an address that `webAccess` does not allow.
  let airflowCalls = 0;
  const proxy = await listenOnLoopback(
    createServer((_, response) => {
      airflowCalls += 1;
      response.writeHead(403).end();
    }),
  );
  const moved = [DEV, PROD].map((project) =>
    jest.replaceProperty<{ uri: string }, "uri">(airflowOf(project), "uri", proxy.url),
  );
  const marks = (summary: string) => summary.match(/(?<=^ {4})\S \w+/gm)!.join(", ");
  // The two stacks have different kinds of resources.
  const expected =
    /^✓ Environment, (✓ \w+, )*✓ Buckets, ✓ Datasets, ✓ Secrets, (✓ \w+, )*✓ Grants, ✓ Files, \? Variables, \? Pools, \? DAGs, \? Tables$/;
  try {
    const env = { GITHUB_ACTIONS: "true" };
    for (const outcome of await Promise.all(
      ["dev", "prod"].map((name) => ci(PLAN, ["verify", name], { env })),
    )) {
      expect(marks(succeeded(outcome))).toMatch(expected);
      expect(outcome.stdout).toContain("Not checked, or not in full: Variables, Pools, DAGs, Tables.**");
      expect(outcome.output).toMatch(/^::warning title=Not fully verified::/m);
    }
    expect(airflowCalls).toBe(0);

    const applied = ["dev", "prod"].map((name) => ci(applyAccount(name), ["verify", name, "--airflow"]));
    for (const summary of (await Promise.all(applied)).map(succeeded)) {
      expect(marks(summary)).toMatch(expected);
      expect(summary).toContain("Not checked: Airflow answered 403; `webAccess` may not allow");
    }
    expect(cloud.access.denials).toEqual([]);
  } finally {
    for (const uri of moved) uri.restore();
    await proxy.close();
  }
});

step(
  "a grant lost on a key, a secret or the host fails, as does one left over, which no plan shows",
  async () => {
    const key = cloud.keys.key(config.stacks.prod.environment.encryptionKey).policy;
    const [host, project] = [cloud.projects.get("acme-network").policy, cloud.projects.get(PROD).policy];
    const bucket = cloud.objects.createBucket(PROD, { name: "left-the-config", location: "EU" }).policy;
    const before = [key, host, project].map((policy) => [policy, policy.bindings] as const);
    const email = `composer-prod-worker@${PROD}.iam.gserviceaccount.com`;
    const worker = `serviceAccount:${email}`;
    const secret = `/secretmanager/v1/projects/${PROD}/secrets/composer-prod-connections-crm`;
    const { bindings } = (await cloud.call("GET", `${secret}:getIamPolicy`)).body;

    await cloud.call("POST", `${secret}:setIamPolicy`, { policy: {} });
    const mark = { title: "composer-stack prod", expression: "true" };
    const role = "roles/cloudkms.cryptoKeyEncrypterDecrypter";
    // Composer's agent gives way to that of a stack with the same name in another project.
    const stranger = "serviceAccount:service-1@cloudcomposer-accounts.iam.gserviceaccount.com";
    key.bindings = key.bindings.map((one) =>
      one.role === role
        ? { ...one, members: one.members.map((who) => (who.includes("cloudcomposer") ? stranger : who)) }
        : one,
    );
    host.bindings = host.bindings.map((one) =>
      one.role.endsWith("sharedVpcAgent") ? { ...one, condition: { ...mark, expression: "false" } } : one,
    );
    project.bindings = [
      ...project.bindings,
      { role: "roles/composer.user", members: ["user:left@example.com"], condition: mark },
      { role: "roles/dataproc.editor", members: [worker] },
    ];
    bucket.grant("roles/storage.objectUser", worker);
    cloud.bigquery.ensureDataset({ projectId: PROD, datasetId: "old" }, "EU");
    const dataset = `/bigquery/v2/projects/${PROD}/datasets/old`;
    const { access } = (await cloud.call("GET", dataset)).body;
    await cloud.call("PATCH", dataset, { access: [...access, { role: "WRITER", userByEmail: email }] });

    const { exitCode, stdout } = await ci(PLAN, ["verify", "prod"]);
    for (const [policy, kept] of before) policy.bindings = kept;
    await cloud.call("POST", `${secret}:setIamPolicy`, { policy: { bindings } });
    expect(exitCode).toBe(1);
    expect(stdout.match(/The (project|bucket|dataset|secret|key) .*/g)!.sort()).toEqual([
      `The bucket left-the-config grants roles/storage.objectUser to ${email}, which the config does not`,
      `The dataset ${PROD}.old grants roles/bigquery.dataEditor to ${email}, which the config does not`,
      expect.stringMatching(
        /^The key .*composer does not grant roles\/cloudkms.* with the condition "composer-stack prod"$/,
      ),
      expect.stringMatching(
        /^The project acme-data-prod grants roles\/composer.user to user:left.*the config does not$/,
      ),
      expect.stringMatching(
        /^The project acme-data-prod grants roles\/dataproc.editor .* if it is meant, add it there$/,
      ),
      expect.stringMatching(
        /^The project acme-network grants .*sharedVpcAgent .* its expression has been changed$/,
      ),
      expect.stringMatching(
        /^The secret .*connections-crm does not grant roles\/secretmanager.secretAccessor/,
      ),
    ]);
    expect(stdout).toContain(`remove-iam-policy-binding gs://left-the-config --member ${worker} --role`);
  },
);

step(
  "the apply account may lock the plan account out of Airflow, and fails if that does not hold",
  async () => {
    const username = `accounts.google.com:${cloud.accounts.byEmail.get(PLAN.split(":")[1])!.uniqueId}`;
    const output = JSON.stringify([{ username, roles: ["Op"] }]);
    const unmoved = jest.spyOn(airflowOf(PROD), "runCommand").mockResolvedValue({ exitCode: 0, output });
    const outcome = await ci(applyAccount("prod"), ["lock-out", "prod"]);
    unmoved.mockRestore();
    expect(outcome).toMatchObject({
      exitCode: 1,
      output: expect.stringContaining("could still use the Airflow"),
    });
    expect(cloud.access.denials).toEqual([]);
  },
);

step("the plan account refreshes all that the stacks hold, and drift is found", async () => {
  await cloud.call("DELETE", objectUrl(`${DEV}-composer-dev`, "dags/report_heartbeat.py"));
  const [dev, prod] = await Promise.all([ci(PLAN, ["drift", "dev"]), ci(PLAN, ["drift", "prod"])]);
  expect(succeeded(prod)).toContain("No changes.");
  expect(dev.exitCode).toBe(2);
  expect(dev.stdout).toMatch(/\*\*1 to create\.\*\*[^]*report_heartbeat/);
  expect(cloud.access.denials).toEqual([]);
});

step("the plan account cannot write state, or read secrets, rows or exported data", async () => {
  const secret = `/secretmanager/v1/projects/${PROD}/secrets/composer-prod-connections-crm`;
  await cloud.call("POST", `${secret}:addVersion`, { payload: { data: "c3ludGhldGlj" } });
  cloud.bigquery.putTable(`${PROD}.reports.sales`, {
    schema: [{ name: "id", type: "INTEGER" }],
    rows: [{ id: 1 }],
  });
  await upload(`${PROD}-exports`, "sales.avro");
  await upload(`${PROD}-composer-prod`, "data/sales.csv");

  expect((await upload(BUCKET, `${PROD}/prod/default.tflock`, PLAN)).status).toBe(403);
  for (const target of [
    `${secret}/versions/latest:access`,
    `/bigquery/v2/projects/${PROD}/datasets/reports/tables/sales/data`,
    objectUrl(`${PROD}-exports`, "sales.avro"),
    objectUrl(`${PROD}-composer-prod`, "data/sales.csv"),
  ]) {
    const statuses = [await cloud.call("GET", target), await cloud.call("GET", target, undefined, PLAN)].map(
      ({ status }) => status,
    );
    expect([target, ...statuses]).toEqual([target, 200, 403]);
  }
});

step(
  "dev's apply account reaches neither prod nor other states, and cannot make itself an owner",
  async () => {
    const dev = applyAccount("dev");
    expect((await upload(BUCKET, `${PROD}/prod/default.tflock`, dev)).status).toBe(403);
    expect((await upload(BUCKET, "acme-admin/bootstrap/default.tflock", dev)).status).toBe(403);
    expect((await upload(`${PROD}-composer-prod`, "dags/new.py", dev)).status).toBe(403);

    const project = `/cloudresourcemanager/v1/projects/${DEV}`;
    const { body: policy } = await cloud.call(
      "POST",
      `${project}:getIamPolicy`,
      { options: { requestedPolicyVersion: 3 } },
      dev,
    );
    policy.bindings.push({ role: "roles/owner", members: [dev] });
    expect((await cloud.call("POST", `${project}:setIamPolicy`, { policy }, dev)).status).toBe(403);
  },
);

step(
  "a saved plan that is incomplete, altered, for another stack or stale fails, and changes nothing",
  async () => {
    const currency = (value: string) =>
      editConfig((edited) => (edited.defaults.variables.report_currency = value));
    currency("CHF");
    const older = await plan("dev");
    currency("GBP");
    const newer = await plan("dev");

    const damaged = path.join(cloud.folder, "damaged");
    cpSync(newer.saved, damaged, { recursive: true });
    rmSync(path.join(damaged, ".terraform.lock.hcl"));
    writeFileSync(path.join(damaged, "plan.tfplan"), readFileSync(path.join(older.saved, "plan.tfplan")));
    const { output } = await apply("prod", damaged);
    expect(output).toContain("holds a plan for dev, not for prod");
    expect(output).toContain(".terraform.lock.hcl is missing");
    expect(output).toContain("plan.tfplan is not as it was planned");

    succeeded(await apply("dev", newer.saved));
    const stale = await apply("dev", older.saved);
    expect(stale.exitCode).toBe(1);
    expect(stale.output).toContain("Saved plan is stale");
    expect(airflowOf(DEV).variables.get("report_currency")).toBe("GBP");
  },
);

step("a state that exists is never replaced by the empty first one", async () => {
  const before = await stateOf(DEV, "dev");
  const env = { COMPOSER_STACK_INPUTS: JSON.stringify({ bucket: BUCKET, prefix: `${DEV}/dev` }) };
  succeeded(await cloud.run("node", [CLI_FILE, "create-empty-state"], { env }));
  expect(before.resources).not.toEqual([]);
  expect(await stateOf(DEV, "dev")).toEqual(before);
});

test.each([
  ["plan sandbox", /stacks\.sandbox: keeps its state in a local file/],
  ["drift sandbox", /stacks\.sandbox: keeps its state in a local file/],
  ["destroy sandbox", /stacks\.sandbox: keeps its state in a local file/],
  ["verify sandbox", /stacks\.sandbox: keeps its state in a local file/],
  ["stacks --only=sandbox", /stacks\.sandbox: keeps its state in a local file/],
  ["stacks --all --only=prd", /There is no stack "prd"/],
  ["plan bootstrap", /a person deploys it/],
  ["destroy prod", /stacks\.prod: is protected/],
  ["stacks --to-destroy=prod", /stacks\.prod: is protected/],
  ["plan dev --out dags", /dags is in use/],
  ["apply dev --plan dags", /dags holds no saved plan/],
])("`ci %s` is refused in one line, before any request", async (words, message) => {
  cloud.traffic.reset();
  const { exitCode, output } = await ci(PLAN, words.split(" "));
  expect(exitCode).toBe(1);
  expect(output.trim().split("\n")).toEqual([expect.stringMatching(message)]);
  expect(cloud.traffic.requests).toEqual([]);
});

test("every protected stack needs approval, whatever its name, and a run can be for one stack", async () => {
  const listed = async (...flags: string[]) =>
    JSON.parse(succeeded(await ci(PLAN, ["stacks", ...flags]))).map((one: any) => [
      one.name,
      one.needsApproval,
    ]);
  const addStack = (edited: any) => (edited.stacks["live-eu"] = { project: "acme-live" });
  editConfig(addStack);
  expect(await listed("--only=")).toEqual([
    ["dev", false],
    ["prod", true],
    ["live-eu", true],
  ]);
  editConfig((edited) => (addStack(edited), (edited.bootstrap.needApproval = ["prod"])));
  expect(await listed("--only=live-eu")).toEqual([["live-eu", false]]);
});

step("calling a deployed stack disposable is not enough to destroy it", async () => {
  const before = cloud.leftovers();
  editConfig((edited) => (edited.stacks.prod.disposable = true));
  const { exitCode, output } = await ci(applyAccount("prod"), ["destroy", "prod"]);
  expect(exitCode).toBe(1);
  expect(output).toContain("is protected as it was last deployed");
  expect(cloud.leftovers()).toEqual(before);
});

step("a disposable stack is destroyed by the account that `ci stacks` names", async () => {
  const stacks = JSON.parse(succeeded(await ci(PLAN, ["stacks"])));
  expect(stacks).toMatchObject([
    { name: "dev", needsApproval: false, planAccount: PLAN.split(":")[1] },
    { name: "prod", needsApproval: true },
  ]);
  const summary = succeeded(await ci(`serviceAccount:${stacks[0].applyAccount}`, ["destroy", "dev"]));
  expect(summary).toContain("| destroy | `google_composer_environment.composer` |");
  expect((await stateOf(DEV, "dev")).resources).toEqual([]);
  expect([airflowOf(DEV).stopped, airflowOf(PROD).stopped]).toEqual([true, false]);
});
