import path from "node:path";
import { GoogleProvider } from "@cdktf/provider-google/lib/provider";
import { App, TerraformStack } from "cdktf";
import { SECRET } from "../../constructs/secret";
import { Grant } from "../../index";
import { PROVIDER_VERSION } from "../../support/versions";
import { accountWith, messages, Project } from "../commands/support";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { folderWith } from "../support/files";
import { stepsInOrder } from "../support/steps";

// One deployment with every key that grants or sets up data, among grants that others made first.

const JOBS = "jobs-project";
const SPARK = `spark-jobs@${JOBS}.iam.gserviceaccount.com`;
const AIRFLOW = `serviceAccount:composer-dev-worker@${TEST_PROJECT}.iam.gserviceaccount.com`;
const [ANALYSTS, ANN, DOMAIN] = ["group:analysts@example.com", "user:ann@example.com", "domain:example.com"];
const DATASETS = `/bigquery/v2/projects/${TEST_PROJECT}/datasets`;
const SECRETS = `/secretmanager/v1/projects/${TEST_PROJECT}/secrets`;
const OWN_BUCKET = `${TEST_PROJECT}-own`;

const people = { readers: [ANALYSTS, DOMAIN], writers: [ANN, `serviceAccount:${SPARK}`] };
const bucket = {
  storageClass: "NEARLINE",
  softDeleteDays: 30,
  versioning: true,
  lifecycle: [
    { action: "delete", ageDays: 0, matchesPrefix: ["tmp/"] },
    { action: "delete", isLive: false, numNewerVersions: 2 },
    { action: "setStorageClass", storageClass: "ARCHIVE", ageDays: 90 },
    { action: "abortIncompleteMultipartUpload", ageDays: 7 },
  ],
};
const dataset = { friendlyName: "Ours ${x}", expireTablesAfterDays: 0.25, expirePartitionsAfterDays: 90 };
const STACK = {
  apis: ["dataproc"],
  roles: [
    "dataproc.editor",
    { role: "pubsub.publisher", project: JOBS },
    { role: "iam.serviceAccountUser", serviceAccount: SPARK },
    { role: "iam.serviceAccountTokenCreator", serviceAccount: "self" },
  ],
  secrets: { existing: ["slack"] },
  buckets: {
    own: { ...bucket, readers: [ANALYSTS], writers: [DOMAIN] },
    lake: { name: "lake", existing: true, readers: [ANALYSTS] },
  },
  datasets: { ours: { ...dataset, ...people }, sales: { existing: true, ...people } },
};

let cloud: TestCloud;
let project: Project;

const accessOf = async (id: string): Promise<any[]> =>
  (await cloud.call("GET", `${DATASETS}/${id}`)).body.access;
const peopleOn = async (id: string) =>
  (await accessOf(id))
    .map((entry) => `${entry.role} ${entry.userByEmail ?? entry.groupByEmail ?? entry.domain}`)
    .filter((entry) => /^(READER|WRITER) .*(example.com|spark-jobs@)/.test(entry))
    .sort();
const grantsIn = (bindings: readonly any[] = []) =>
  bindings
    .flatMap(({ role, members, condition }) =>
      members.map((member: string) => `${role} ${member}${condition ? " (marked)" : ""}`),
    )
    .filter((grant) => /analysts@|ann@|domain:|spark-jobs@|composer-dev-worker/.test(grant))
    .sort();
const onBucket = (name: string) => grantsIn(cloud.objects.bucket(name).policy.bindings);
const onSecret = async (id = "slack") =>
  grantsIn(
    (await cloud.call("GET", `${SECRETS}/${id}:getIamPolicy?options.requestedPolicyVersion=3`)).body.bindings,
  );

async function deploy(changes: object) {
  project.configure(changes);
  await project.synth();
  await project.apply("dev");
}

beforeAll(async () => {
  cloud = await startTestCloud({ projects: [TEST_PROJECT, JOBS] });
  cloud.accounts.add(JOBS, SPARK);
  for (const api of ["bigquery", "secretmanager"])
    cloud.projects.get(TEST_PROJECT).enabledApis.add(`${api}.googleapis.com`);
  await cloud.call("POST", `${SECRETS}?secretId=slack`, { replication: { automatic: {} } });
  const access = [
    { role: "OWNER", specialGroup: "projectOwners" },
    { role: "READER", groupByEmail: "analysts@example.com" },
    { role: "READER", domain: "example.com" },
  ];
  await cloud.call("POST", DATASETS, { datasetReference: { datasetId: "sales" }, location: "US", access });
  // Without uniform access, it takes no grant with a condition.
  cloud.objects
    .createBucket(TEST_PROJECT, { name: "lake" })
    .policy.grant("roles/storage.objectViewer", ANALYSTS);
  project = new Project(cloud, STACK);
  await deploy({});
});
afterAll(() => cloud.stop());

const step = stepsInOrder();

step("it deploys as declared, plans empty and verifies", async () => {
  const { body } = await cloud.call("GET", `/storage/v1/b/${OWN_BUCKET}`);
  expect(body.storageClass).toBe("NEARLINE");
  expect(body.lifecycle.rule.map((rule: any) => rule.condition)).toEqual([
    { age: 0, matchesPrefix: ["tmp/"] },
    { isLive: false, numNewerVersions: 2 },
    { age: 90 },
    { age: 7 },
  ]);
  const { body: ours } = await cloud.call("GET", `${DATASETS}/ours`);
  expect([ours.friendlyName, +ours.defaultTableExpirationMs, +ours.defaultPartitionExpirationMs]).toEqual([
    "Ours ${x}",
    21_600_000,
    7_776_000_000,
  ]);
  for (const id of ["ours", "sales"]) {
    expect(await peopleOn(id)).toEqual([
      "READER analysts@example.com",
      "READER example.com",
      "WRITER ann@example.com",
      `WRITER ${SPARK}`,
    ]);
  }
  expect(onBucket(OWN_BUCKET)).toContain(`roles/storage.objectUser ${DOMAIN} (marked)`);
  expect(onBucket("lake")).toContain(`roles/storage.legacyBucketReader ${ANALYSTS}`);
  expect(cloud.projects.get(TEST_PROJECT).enabledApis).toContain("dataproc.googleapis.com");
  expect(await project.plannedChanges("dev")).toEqual([]);
  expect((await project.checks("verify")).failed).toEqual([]);
});

step("`verify` fails while a grant that has left the config is still deployed", async () => {
  project.configure({ roles: STACK.roles.slice(2), datasets: { ...STACK.datasets, ours: dataset } });
  const { Grants, failed } = await project.checks("verify");
  project.configure({});
  expect(failed).toEqual(["Grants"]);
  expect(messages(Grants)).toEqual(
    expect.arrayContaining([
      expect.stringContaining("roles/dataproc.editor has left the config"),
      expect.stringContaining("roles/pubsub.publisher has left the config"),
      expect.stringContaining(`grants roles/bigquery.dataViewer to ${ANALYSTS}, which the config does not`),
    ]),
  );
});

step("`describe` lists the grants, and `doctor` knows what they take", async () => {
  const { stdout } = await project.cli(["describe", "dev"]);
  for (const text of ["pubsub.publisher", SPARK, "slack", "analysts@example.com"])
    expect(stdout).toContain(text);
  expect((await project.checks("doctor")).failed).toEqual([]);

  const { env } = accountWith(cloud, "browser", "serviceusage.serviceUsageViewer");
  const { output } = await project.cli(["doctor", "dev"], env);
  expect(output).toMatch(`gcloud projects add-iam-policy-binding ${JOBS} `);
  expect(output).toMatch(`gcloud iam service-accounts add-iam-policy-binding ${SPARK} `);
  expect(output).toMatch(`gcloud secrets add-iam-policy-binding projects/${TEST_PROJECT}/secrets/slack `);
});

step("`verify` notices a rule, an expiry and a grant that were changed by hand", async () => {
  const rule = [{ action: { type: "Delete" }, condition: { age: 1 } }];
  await cloud.call("PATCH", `/storage/v1/b/${OWN_BUCKET}`, { lifecycle: { rule } });
  await cloud.call("PATCH", `${DATASETS}/ours`, { defaultTableExpirationMs: "3600000" });
  cloud.projects.get(JOBS).policy.revoke("roles/pubsub.publisher", AIRFLOW);
  const checks = await project.checks("verify");
  const found = checks.failed.flatMap((name: string) => messages(checks[name])).join("\n");
  for (const text of ["lifecycle rule 2", "default table expiry", "does not grant roles/pubsub.publisher"])
    expect(found).toContain(text);
});

step("what leaves the config is revoked, and what others granted stays", async () => {
  // The owners grant the same by hand, and then the config comes to list one more reader who has access already.
  const [audit, accessor] = ["group:audit@example.com", "roles/secretmanager.secretAccessor"];
  const { body: policy } = await cloud.call(
    "GET",
    `${SECRETS}/slack:getIamPolicy?options.requestedPolicyVersion=3`,
  );
  policy.bindings.push({ role: accessor, members: [AIRFLOW] });
  await cloud.call("POST", `${SECRETS}/slack:setIamPolicy`, { policy });
  cloud.objects.bucket(OWN_BUCKET).policy.grant("roles/storage.objectViewer", ANALYSTS);
  const access = [...(await accessOf("ours")), { role: "READER", groupByEmail: "audit@example.com" }];
  await cloud.call("PATCH", `${DATASETS}/ours`, { access });
  const readers = [...people.readers, audit];
  await deploy({ datasets: { ...STACK.datasets, ours: { ...STACK.datasets.ours, readers } } });

  // The dataset is updated in the same deploy, which makes the provider put its old entries back.
  await deploy({
    roles: [],
    secrets: {},
    buckets: { own: {}, lake: { name: "lake", existing: true } },
    datasets: { ours: {}, sales: { existing: true } },
  });
  expect(await peopleOn("ours")).toEqual(["READER audit@example.com"]);
  expect(await peopleOn("sales")).toEqual(["READER analysts@example.com", "READER example.com"]);
  for (const name of [OWN_BUCKET, "lake"])
    expect(onBucket(name).filter((grant) => !grant.includes(AIRFLOW))).toEqual([
      `roles/storage.objectViewer ${ANALYSTS}`,
    ]);
  expect(await onSecret()).toEqual([`${accessor} ${AIRFLOW}`]);
  expect(grantsIn(cloud.projects.get(JOBS).policy.bindings)).toEqual([]);
  expect(grantsIn(cloud.projects.get(TEST_PROJECT).policy.bindings).join()).not.toContain("dataproc");

  expect((await cloud.call("GET", `/storage/v1/b/${OWN_BUCKET}`)).body.lifecycle?.rule ?? []).toEqual([]);
  expect((await cloud.call("GET", `${DATASETS}/ours`)).body.defaultTableExpirationMs).toBeUndefined();
  expect(
    cloud.traffic.requests.filter(({ method }) => /environments\.(patch|delete)/.test(method ?? "")),
  ).toEqual([]);
  expect(await project.plannedChanges("dev")).toEqual([]);
});

test("on a kind that takes no conditions, an earlier grant outlives a destroy too", async () => {
  const role = "roles/secretmanager.viewer";
  await cloud.call("POST", `${SECRETS}?secretId=plain`, { replication: { automatic: {} } });
  await cloud.call("POST", `${SECRETS}/plain:setIamPolicy`, {
    policy: { bindings: [{ role, members: [ANN] }] },
  });
  const app = new App({ outdir: folderWith() });
  const stack = new TerraformStack(app, "plain");
  new GoogleProvider(stack, "google", { project: TEST_PROJECT });
  stack.addOverride("terraform.required_providers.google.version", PROVIDER_VERSION);
  stack.addOverride("terraform.backend.local.path", "terraform.tfstate");
  const kind = { ...SECRET, grants: { ...SECRET.grants, takesConditions: false } };
  const on = { kind, name: `projects/${TEST_PROJECT}/secrets/plain` };
  [ANN, ANALYSTS].forEach((to, index) => new Grant(stack, `grant_${index}`, { to, role, on }));
  app.synth();

  const terraform = (...args: string[]) => cloud.terraform(path.join(app.outdir, "stacks", "plain"), args);
  await terraform("init");
  await terraform("apply", "-auto-approve");
  expect(await onSecret("plain")).toEqual([`${role} ${ANALYSTS}`, `${role} ${ANN}`]);
  await terraform("plan", "-detailed-exitcode");
  await terraform("destroy", "-auto-approve");
  expect(await onSecret("plain")).toEqual([`${role} ${ANN}`]);
});
