import { chmodSync } from "node:fs";
import path from "node:path";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { accountWith, messages, Project, requests, shellWords, WORKER } from "./support";

const KEY = "projects/key-project/locations/us-central1/keyRings/ring/cryptoKeys/key";
const schema = [{ name: "id", type: "INTEGER" }];
let cloud: TestCloud;
let project: Project;

beforeEach(async () => {
  cloud = await startTestCloud();
  for (const api of ["cloudresourcemanager", "composer"])
    cloud.projects.get(TEST_PROJECT).enabledApis.add(`${api}.googleapis.com`);
  cloud.bigquery.putTable("shop-data.sales.orders", { schema });
  project = new Project(
    cloud,
    { pipelines: { tableCopy: { tables: "tables.csv" } } },
    { "tables.csv": "shop-data.sales.orders,sales_eu.orders\n" },
  );
});
afterEach(() => cloud.stop());

test("a project that is ready passes, through short pages, 429 and 5xx, and nothing is changed", async () => {
  cloud.markExisting();
  cloud.paging.limit = 2;
  const problems = [
    cloud.traffic.inject({ method: "serviceusage", effect: 429, nth: 2 }),
    cloud.traffic.inject({ method: "bigquery.tables.get", effect: 503 }),
    cloud.traffic.inject({ method: "cloudbilling", effect: "drop" }),
  ];
  const { exitCode, output } = await project.cli(["doctor"]);
  expect(output.match(/^\S \w+/gm)).toEqual(
    "Terraform Credentials Project APIs Billing Permissions State Other Names Locations Existing Image Sources"
      .split(" ")
      .map((name) => `✓ ${name}`),
  );
  expect(output).toContain("composer-3-airflow-2 is offered, as composer-3-airflow-2.11.1-build.27");
  expect(output).not.toContain("\x1b");
  expect([exitCode, ...problems.map(({ hits }) => hits)]).toEqual([0, 1, 1, 1]);
  expect(requests(cloud, "composer.projects.locations.imageVersions.list").length).toBeGreaterThan(2);
  expect(cloud.leftovers()).toEqual([]);
});

test("a new project is told what to switch on, and an old Terraform is refused", async () => {
  const own = cloud.projects.get(TEST_PROJECT);
  for (const api of ["cloudresourcemanager", "composer"]) own.enabledApis.delete(`${api}.googleapis.com`);
  own.billingEnabled = false;
  project.write({ terraform: "#!/bin/sh\necho Terraform v1.5.7\n" });
  chmodSync(path.join(project.folder, "terraform"), 0o755);
  const { exitCode, output } = await project.cli(["doctor"], { TERRAFORM_BINARY_NAME: "./terraform" });
  expect(output).toMatch(
    /✗ Terraform +Terraform v1.5.7 is older than 1.7.0\n +→ unset TERRAFORM_BINARY_NAME/,
  );
  expect(output).toMatch(
    /✗ APIs .*\n +→ gcloud services enable cloudresourcemanager.googleapis.com --project test-project\n/,
  );
  expect(output).toMatch(/✗ Billing .*\n +→ gcloud billing projects link test-project/);
  expect(output).toMatch(
    /! Image .*\n +→ gcloud services enable composer.googleapis.com --project test-project\n/,
  );
  expect(output).toContain("dev: 3 checks failed, 1 with a warning.");
  expect(exitCode).toBe(1);
});

test("an expired token, a broken key and a missing Terraform end it early, with the way out", async () => {
  const expired = cloud.credentials.issueToken();
  cloud.credentials.expireTokens();
  const stale = await project.checks("doctor", {
    GOOGLE_OAUTH_ACCESS_TOKEN: expired,
    TERRAFORM_BINARY_NAME: "no-such-program",
  });
  expect(stale.failed).toEqual(["Terraform", "Credentials"]);
  expect(stale.Credentials.problems[0].fix).toContain("gcloud auth application-default login");
  expect(stale.Project).toBeUndefined();
  const broken = await project.checks("doctor", {
    GOOGLE_OAUTH_ACCESS_TOKEN: "",
    GOOGLE_CREDENTIALS: "{ not json",
  });
  expect(messages(broken.Credentials)).toEqual([expect.stringContaining("GOOGLE_CREDENTIALS is neither")]);
});

test("a project that does not exist, and an account that may not be impersonated", async () => {
  const refused = await project.checks("doctor", {
    ...cloud.clientEnv("user:guest@example.com"),
    ...accountWith(cloud).env,
  });
  expect(refused.Credentials.problems[0].fix).toMatch(
    /add-iam-policy-binding ci@.*serviceAccountTokenCreator/,
  );
  project.configure({ project: "no-such-project" });
  expect((await project.checks("doctor")).Project.problems[0].fix).toContain("gcloud projects list");
});

test("the printed grants are all that a deployer lacks: with them, the deploy goes through", async () => {
  const { member, env } = accountWith(cloud, "browser");
  cloud.projects.add("key-project");
  const shared = cloud.objects.createBucket(cloud.projects.add("other-project").id, {
    name: "shared-data",
    location: "US",
  });
  project.configure({
    buckets: { shared: { name: "shared-data", existing: true }, locked: { encryptionKey: KEY } },
    secrets: { variables: ["password"] },
    alerts: { emails: ["oncall@example.com"] },
  });

  const { Permissions } = await project.checks("doctor", env);
  expect(messages(Permissions)).toContain(
    "To run the environment as its service account, you lack iam.serviceAccounts.actAs on the project test-project",
  );
  const policies = {
    [TEST_PROJECT]: cloud.projects.get(TEST_PROJECT).policy,
    "gs://shared-data": shared.policy,
    [KEY]: cloud.keys.key(KEY).policy,
  };
  for (const command of Permissions.problems.flatMap(({ fix }: any) => fix.split(" && "))) {
    const words = await shellWords(cloud, command);
    const after = (word: string) => words[words.indexOf(word) + 1];
    expect(after("--member")).toBe(member);
    policies[after("add-iam-policy-binding")].grant(after("--role"), member);
  }
  expect((await project.checks("doctor", env)).failed).toEqual([]);
  await project.synth();
  await project.apply("dev", { env: cloud.clientEnv(member) });
  expect(await project.checks("doctor", env)).toMatchObject({
    failed: [],
    Names: { summary: "0 free, 11 already the stack's" },
  });
});

test("the buckets that exist for the state and for the environment are tested too", async () => {
  for (const name of ["the-state", "the-dags"])
    cloud.objects.createBucket(cloud.projects.add("other-project").id, { name, location: "US" });
  project.configure({ state: { bucket: "the-state" }, environment: { bucket: "the-dags" } });
  expect(messages((await project.checks("doctor", accountWith(cloud, "owner").env)).Permissions)).toEqual([
    expect.stringMatching(/^To upload files, you lack storage.objects.create.* on the bucket the-dags$/),
    "To keep and lock the state, you lack storage.objects.list on the bucket the-state",
  ]);
});

test("a state bucket that an environment's account can delete from fails", async () => {
  const admin = cloud.projects.add("admin-project");
  cloud.objects.createBucket(TEST_PROJECT, { name: "beside", location: "US" });
  const { policy } = cloud.objects.createBucket(admin.id, { name: "apart", location: "US" });
  const check = async (bucket: string, env?: Record<string, string>) => {
    project.configure({ state: { bucket }, environment: { serviceAccount: WORKER } });
    const { status, problems } = (await project.checks("doctor", env))["State bucket"];
    return [status, ...messages({ problems })];
  };
  const beside = [
    "failed",
    expect.stringContaining("gs://beside is in test-project, where the environment of dev"),
  ];
  expect(await check("beside")).toEqual(beside);
  policy.grant("roles/storage.objectViewer", `serviceAccount:${WORKER}`);
  expect(await check("apart")).toEqual(["ok"]);

  policy.grant("roles/storage.objectUser", `serviceAccount:${WORKER}`);
  admin.policy.grant("roles/composer.worker", "serviceAccount:theirs@admin-project.iam.gserviceaccount.com");
  expect(await check("apart")).toEqual([
    "failed",
    expect.stringMatching(/^theirs@.* has roles\/composer.worker on the state bucket's project/),
    `${WORKER} has roles/storage.objectUser on gs://apart, so the DAGs can delete the state`,
  ]);

  // With no right to read either bucket's settings.
  const { env } = accountWith(cloud, "browser", "iam.securityReviewer");
  expect(await check("beside", env)).toEqual(beside);
  expect(await check("apart", env)).toEqual([
    "warning",
    "Not tested: you may not see which project holds gs://apart",
    "Not tested: you may not read the grants on gs://apart",
  ]);
});

test("an Owner holds every permission that is tested", async () => {
  const { env } = accountWith(cloud, "owner");
  expect((await project.checks("doctor", env)).failed).toEqual([]);
});

test("names in use, missing data, a locked state, an image that is gone and wrong sources are each named", async () => {
  const other = cloud.projects.add("other-project").id;
  cloud.objects.createBucket(other, { name: `${TEST_PROJECT}-us`, location: "US" });
  cloud.objects.createBucket(other, { name: "the-state", location: "US" });
  const lock = await cloud.objects.write("the-state", `${TEST_PROJECT}/dev/default.tflock`, "{}");
  cloud.traffic.inject({ method: "storage.buckets.get", url: `${TEST_PROJECT}-eu`, effect: 403 });
  cloud.traffic.inject({ method: "bigquery.tables.get", url: "private", effect: 403 });
  cloud.bigquery.putTable("shop-data.abroad.orders", { schema, location: "EU" });
  cloud.bigquery.putTable("shop-data.sales.latest", { schema, view: { query: "SELECT 1 AS id" } });
  const sources = ["sales.orders", "sales.ordres", "abroad.orders", "sales.latest", "private.pay"];
  project.write({
    "tables.csv": sources.map((name, index) => `shop-data.${name},sales_eu.t${index}\n`).join(""),
  });
  project.configure({
    state: { bucket: "the-state" },
    buckets: { lost: { name: "lost-bucket", existing: true } },
    datasets: { legacy: { existing: true, location: "EU" } },
    environment: { imageVersion: "composer-3-airflow-2.11.1-build.2" },
  });

  const found = await project.checks("doctor");
  expect(found.failed).toEqual(["Permissions", "State", "Names", "Existing data", "Image", "Sources"]);
  expect(found.State.problems[0].fix).toMatch(
    new RegExp(` -chdir=cdktf.out/stacks/dev force-unlock ${lock.generation}$`),
  );
  expect(messages(found.Names)).toEqual([
    "The name gs://test-project-us is taken by a bucket in another project",
    "The name gs://test-project-eu is taken by a bucket that you may not see",
  ]);
  expect(found["Existing data"].problems.map(({ fix }: any) => fix.split("  #")[0])).toEqual([
    "gcloud storage buckets create --project=test-project gs://lost-bucket",
    "bq mk --dataset --location=EU test-project:legacy",
  ]);
  expect(found.Image.problems[0].fix).toMatch(
    /^composer-stack.yaml:\d+.*imageVersion: write composer-3-airflow-2.11.1-build.27$/,
  );
  expect(messages(found.Sources)).toEqual([
    "shop-data.sales.ordres does not exist",
    "shop-data.abroad.orders is in EU, not US",
    "shop-data.sales.latest is of the type VIEW, which BigQuery cannot export",
    "shop-data.private.pay is hidden from you, or does not exist",
  ]);
  expect(found.failed.flatMap((name: string) => found[name].problems).filter(({ fix }: any) => !fix)).toEqual(
    [],
  );
});

test("a check that Google keeps failing is no pass, and billing that may not be read is no failure", async () => {
  cloud.traffic.inject({ method: "composer.projects.locations.imageVersions", effect: 500, times: 99 });
  cloud.traffic.inject({ method: "cloudbilling", effect: 403 });
  const found = await project.checks("doctor");
  expect(found).toMatchObject({ failed: ["Image"], warned: ["Billing"], Sources: { status: "ok" } });
  expect(messages(found.Image)).toEqual([expect.stringMatching(/^Could not be checked: .* failed with 500/)]);
});
