import { readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { parse, stringify } from "yaml";
import { AIRFLOW_API_METHOD, LocalAirflowHost } from "../../rehearsal/airflow";
import type { AirflowClient } from "../../scripts/airflow/client";
import { waitForParsing } from "../../scripts/verify/parsing";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { folderWith } from "../support/files";
import {
  accountWith,
  BUCKET,
  dagFile,
  ENVIRONMENT,
  existingAccount,
  messages,
  Project,
  WORKER,
} from "./support";
import { stepsInOrder } from "../support/steps";

const COPY = "composer_sample_bq_copy_across_locations";
const [SOURCE, TARGET] = ["shop-data.sales.orders", `${TEST_PROJECT}.sales_eu.orders`];
const id = { name: "id", type: "INTEGER" };
const schema = [id, { name: "buyer", type: "RECORD", fields: [{ name: "since", type: "DATE" }] }];
const rows = [{ id: 1, buyer: { since: "2024-01-01" } }, { id: 2 }];
const variables = { greeting: `-it's "$HOME"\nand more`, limits: { rows: 10 }, team: "data" };

let cloud: TestCloud;
let host: LocalAirflowHost;
let project: Project;

async function startCloud() {
  const workFolder = folderWith();
  host = new LocalAirflowHost({ workFolder, logFolder: path.join(workFolder, "logs") });
  cloud = await startTestCloud({ airflowHost: host });
}

async function airflowAt() {
  const uri = (await cloud.call("GET", `/composer/v1/${ENVIRONMENT}`)).body.config.airflowUri;
  const authorization = `Bearer ${cloud.credentials.issueToken()}`;
  const call = async (method: string, route: string, body?: object) => {
    const headers = { authorization, ...(body && { "content-type": "application/json" }) };
    const response = await fetch(`${uri}/api/${route}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    return text && JSON.parse(text);
  };
  return { local: host.airflowAt(uri), call };
}

function configureForCi() {
  const { dev } = parse(readFileSync(path.join(project.folder, "composer-stack.yaml"), "utf8")).stacks;
  const bootstrap = { project: "admin-project", bucket: "the-state", repository: "acme/data" };
  const stacks = { dev: { ...dev, state: { bucket: "the-state" } } };
  project.write({ "composer-stack.yaml": stringify({ bootstrap, stacks }) });
}

test("an Airflow that has found no DAG yet is waited for, though none of its DAGs is out of date", async () => {
  const fresh = { importErrors: async () => [], dagIds: async () => [] } as unknown as AirflowClient;
  expect(await waitForParsing(fresh, new Date(0), 0, [COPY])).toBe(`has no DAG ${COPY}`);
  expect(await waitForParsing(fresh, new Date(0), 0, [])).toBeUndefined();
});

describe("on Airflow 2, deployed by Terraform", () => {
  beforeAll(async () => {
    await startCloud();
    cloud.bigquery.putTable(SOURCE, { schema, rows });
    project = new Project(
      cloud,
      {
        environment: existingAccount(cloud),
        dags: "dags",
        variables,
        pools: { warehouse: { slots: 3 } },
        pipelines: { tableCopy: { tables: "tables.csv" } },
      },
      {
        "dags/report.py": dagFile("report"),
        "dags/old.py": "",
        "own.py": dagFile("any_id"),
        "dags/notes.txt": "",
        "tables.csv": `${SOURCE},sales_eu.orders\n`,
      },
    );
    await project.synth();
    await project.apply("dev");
  });
  afterAll(() => cloud.stop());

  const step = stepsInOrder(() => {
    cloud.traffic.reset();
    project.configure({});
  });

  step(
    "it passes before the copy has run, and then compares the tables, through 429, 5xx and short pages",
    async () => {
      expect(await project.checks("verify")).toMatchObject({
        failed: [],
        Tables: { summary: "1 table not copied yet" },
      });
      expect(await project.cli(["run", "dev", COPY])).toMatchObject({ exitCode: 0 });

      cloud.paging.limit = 5;
      const problems = [
        cloud.traffic.inject({ method: "storage.objects.list", effect: 503, nth: 3 }),
        cloud.traffic.inject({ method: AIRFLOW_API_METHOD, effect: 429 }),
      ];
      // The roles that the manual gives for verify.
      const reader = accountWith(
        cloud,
        "composer.user",
        "browser",
        "storage.bucketViewer",
        "iam.securityReviewer",
        "bigquery.metadataViewer",
        "secretmanager.viewer",
      );
      cloud.objects.bucket(BUCKET).policy.grant("roles/storage.objectViewer", reader.member);
      const { exitCode, output } = await project.cli(["verify", "dev"], reader.env);
      expect(output.match(/^\S \w+/gm)).toEqual(
        "Environment APIs Buckets Datasets Grants Files Variables Pools DAGs Tables"
          .split(" ")
          .map((name) => `✓ ${name}`),
      );
      expect(output).toContain("1 table with the source's schema and row count");
      expect([exitCode, ...problems.map(({ hits }) => hits)]).toEqual([0, 1, 1]);
    },
  );

  step("edits in Airflow show, and the printed command undoes them", async () => {
    const { call } = await airflowAt();
    await call("PATCH", "v1/variables/greeting", { key: "greeting", value: "hunter2" });
    await call("DELETE", "v1/variables/team");
    await call("POST", "v1/variables", { key: "by_hand", value: "is no problem" });
    await call("PATCH", "v1/pools/warehouse", { name: "warehouse", slots: 9, include_deferred: false });

    const found = await project.checks("verify");
    expect(found.failed).toEqual(["Variables", "Pools"]);
    expect([...messages(found.Variables), ...messages(found.Pools)]).toEqual([
      expect.stringMatching(/^greeting differs from the config: edited in Airflow/),
      expect.stringMatching(/^team is missing/),
      "warehouse differs from the config: edited in Airflow",
    ]);
    expect(JSON.stringify(found)).not.toContain("hunter2");

    const fixes = [...found.Variables.problems, ...found.Pools.problems].map(({ fix }) => fix);
    expect(fixes).toEqual(Array(3).fill("npx composer-stack sync dev"));
    expect(await project.cli(["sync", "dev"])).toMatchObject({ exitCode: 0 });
    expect((await project.checks("verify")).failed).toEqual([]);
  });

  step("a dropped row, a changed type, a newer source and a lost target each fail", async () => {
    const tableProblems = async () => messages((await project.checks("verify")).Tables);
    const retyped = [id, { name: "buyer", type: "RECORD", fields: [{ name: "since", type: "STRING" }] }];
    cloud.bigquery.putTable(TARGET, { schema: retyped, rows: rows.slice(1) });
    expect(await tableProblems()).toEqual([
      `${TARGET} has buyer.since STRING NULLABLE where the source has buyer.since DATE NULLABLE, and 1 row where the source has 2`,
    ]);
    project.configure({ pipelines: { tableCopy: { name: "own", tables: "tables.csv", dagFile: "own.py" } } });
    const withOwnDag = await project.checks("verify");
    expect([withOwnDag.DAGs.status, withOwnDag.Tables.problems]).toMatchObject([
      "ok",
      [{ level: "failed", fix: "Run the DAG in own.py" }],
    ]);
    project.configure({});
    cloud.bigquery.putTable(TARGET, { schema, rows });
    cloud.bigquery.putTable(SOURCE, { schema, rows: [...rows, { id: 3 }] });
    expect(await tableProblems()).toEqual([
      `${TARGET} has 2 rows where the source has 3; the source has changed since the copy`,
    ]);
    project.configure({ pipelines: { tableCopy: { tables: "tables.csv", schedule: "0 6 * * *" } } });
    expect((await project.checks("verify")).Tables.problems).toMatchObject([
      { level: "warning", message: expect.stringContaining("since the last scheduled copy") },
    ]);
    project.configure({});
    await cloud.call("DELETE", `/bigquery/v2/projects/${TEST_PROJECT}/datasets/sales_eu/tables/orders`);
    expect(await tableProblems()).toEqual([`${TARGET} does not exist, though the copy has run`]);
  });

  step(
    "in CI, a lost table is a warning, and the plan account loses the role that it was given",
    async () => {
      configureForCi();
      const verified = await project.cli(["ci", "verify", "dev", "--airflow"]);
      expect(verified.stdout).toMatch(/\*\*dev: no check failed, 1 with a warning\.\*\*.*✓ DAGs.*! Tables/s);
      expect(verified.exitCode).toBe(0);

      cloud.projects.add("admin-project");
      const { uniqueId } = cloud.accounts.add(
        "admin-project",
        "ci-plan@admin-project.iam.gserviceaccount.com",
      );
      const lockOut = async () => (await project.cli(["ci", "lock-out", "dev"])).output.trim();
      const done = "The plan account has no rights in the Airflow of dev.";
      expect(await lockOut()).toBe(done);
      const { local } = await airflowAt();
      await local.runCommand(["users", "add-role", "-u", `accounts.google.com:${uniqueId}`, "-r", "Op"]);
      expect(await lockOut()).toBe(`${done} It had signed in, and held Op until now.`);
    },
  );

  step("a shared account's other grants fail nothing, unless they have the stack's mark", async () => {
    const member = `serviceAccount:${WORKER}`;
    const { policy } = cloud.projects.get(TEST_PROJECT);
    const grant = (role: string, stack: string) => {
      const condition = { title: `composer-stack ${stack}`, expression: "true" };
      policy.bindings = [...policy.bindings, { role, members: [member], condition }];
    };
    policy.grant("roles/editor", member);
    grant("roles/composer.worker", "dev-2");
    expect((await project.checks("verify")).Grants).toMatchObject({
      status: "ok",
      summary: expect.stringContaining("the shared account has 2 more from others"),
    });

    const before = policy.bindings;
    grant("roles/bigquery.user", "dev");
    const theirs = cloud.objects.createBucket(TEST_PROJECT, { name: "theirs", location: "US" });
    theirs.policy.grant("roles/storage.objectViewer", member);
    const { problems } = (await project.checks("verify")).Grants;
    policy.bindings = before;
    cloud.objects.buckets.delete("theirs");
    expect(problems.map(({ level, message }: any) => `${level}: ${message}`)).toEqual([
      expect.stringMatching(/^failed: The project test-project grants roles\/bigquery.user/),
      expect.stringMatching(/^warning: The bucket theirs grants .* may be someone else's grant$/),
    ]);
  });

  step(
    "datasets that the caller cannot list are not checked, and DAGs that Airflow has not parsed fail",
    async () => {
      const reader = cloud.accounts.add(TEST_PROJECT, `narrow@${TEST_PROJECT}.iam.gserviceaccount.com`).email;
      for (const role of ["composer.user", "browser", "storage.admin"])
        cloud.projects.get(TEST_PROJECT).policy.grant(`roles/${role}`, `serviceAccount:${reader}`);
      const { Grants } = await project.checks("verify", { GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: reader });
      expect(messages(Grants)).toEqual([
        expect.stringMatching(
          /^Could not be checked: the grants on the dataset test-project.sales_eu: .*403/,
        ),
        expect.stringMatching(/^Not checked: datasets of test-project .* You lack bigquery.datasets.get/),
      ]);

      cloud.bigquery.putTable(TARGET, { schema, rows: [...rows, { id: 3 }] });
      const file = cloud.objects.bucket(BUCKET).objects.get("dags/report.py")!;
      const { updated } = file;
      Object.assign(file, { updated: "2999-01-01T00:00:00.000Z" });
      const byHand = await project.cli(["verify", "--wait", "1"]);
      configureForCi();
      const inCi = await project.cli(["ci", "verify", "dev", "--airflow", "--wait", "1"]);
      Object.assign(file, { updated });
      for (const { exitCode, stdout } of [byHand, inCi]) {
        expect(stdout).toMatch(/✗ DAGs +After 1 s, Airflow has not parsed/);
        expect([exitCode, stdout]).toEqual([1, expect.stringContaining("dev: 1 check failed.")]);
      }
    },
  );

  step(
    "an opened bucket, a lost grant, files that differ and a broken DAG are all reported at once",
    async () => {
      project.write({ "dags/draft.py": "" });
      await project.cli(["sync"]);
      for (const name of ["draft.py", "old.py"]) rmSync(path.join(project.folder, "dags", name));
      cloud.objects.delete(BUCKET, "dags/notes.txt");
      await cloud.objects.write(BUCKET, "dags/by_hand.txt", "");
      await cloud.objects.write(BUCKET, "dags/report.py", "import airflow\ndag = 1 / 0\n");
      await cloud.call("PATCH", `/storage/v1/b/${TEST_PROJECT}-eu`, {
        iamConfiguration: { publicAccessPrevention: "inherited" },
      });
      const dataset = `/bigquery/v2/projects/${TEST_PROJECT}/datasets/sales_eu`;
      const { access } = (await cloud.call("GET", dataset)).body;
      await cloud.call("PATCH", dataset, {
        access: access.filter((entry: any) => entry.userByEmail !== WORKER),
      });

      const found = await project.checks("verify");
      expect(messages(found.Buckets)).toEqual([
        `gs://${TEST_PROJECT}-eu does not enforce public access prevention`,
      ]);
      expect(messages(found.Grants)).toEqual([
        `The dataset ${TEST_PROJECT}.sales_eu does not grant roles/bigquery.dataEditor to ${WORKER}`,
      ]);
      expect(
        found.Files.problems.map(({ level, message, fix }: any) => `${level}: ${message} > ${fix}`),
      ).toEqual([
        "failed: dags/notes.txt is not in the bucket > npx cdktf deploy dev",
        "failed: dags/report.py differs from the local file > npx cdktf deploy dev",
        "failed: dags/old.py has left the config, but not the bucket > npx cdktf deploy dev",
        "failed: dags/draft.py was synced and has left the config; a deploy may not know of it > npx composer-stack sync dev",
        `warning: dags/by_hand.txt is in the bucket, but not in the config > gcloud storage rm gs://${BUCKET}/dags/by_hand.txt`,
      ]);
      expect(messages(found.DAGs)).toEqual([
        expect.stringMatching(/^dags\/report.py does not import:.*ZeroDivisionError/s),
      ]);
    },
  );

  step("what may not be read is no pass, and an expired token or a missing environment ends it", async () => {
    cloud.traffic.inject({ method: AIRFLOW_API_METHOD, url: "variables", effect: 403 });
    const found = await project.checks("verify");
    expect(messages(found.Variables)).toEqual([expect.stringMatching(/^Could not be checked: .*403/)]);
    expect(found.Pools.status).toBe("ok");

    const GOOGLE_OAUTH_ACCESS_TOKEN = cloud.credentials.issueToken();
    cloud.credentials.expireTokens();
    const expired = await project.checks("verify", { GOOGLE_OAUTH_ACCESS_TOKEN });
    expect([expired.failed, messages(expired.Environment)]).toEqual([
      ["Environment"],
      [expect.stringContaining("renew GOOGLE_OAUTH")],
    ]);
    project.configure({ environment: { name: "other" } });
    expect(messages((await project.checks("verify")).Environment)).toEqual([
      expect.stringContaining("Run `cdktf deploy dev` first"),
    ]);
  });
});

describe("on Airflow 3, built through the API", () => {
  async function build() {
    const config = {
      softwareConfig: { imageVersion: "composer-3-airflow-3" },
      nodeConfig: { serviceAccount: WORKER },
    };
    const environment = { name: ENVIRONMENT, storageConfig: { bucket: BUCKET }, config };
    await settled(await cloud.call("POST", `/composer/v1/${path.dirname(ENVIRONMENT)}`, environment));
  }
  async function settled({ body }: { body: { name: string } }) {
    expect(body).toHaveProperty("name");
    while (!(await cloud.call("GET", `/composer/v1/${body.name}`)).body.done);
  }

  beforeAll(async () => {
    await startCloud();
    project = new Project(cloud, {
      environment: existingAccount(cloud),
      variables: { ...variables, token_url: "https://example.com" },
    });
    cloud.projects.get(TEST_PROJECT).enabledApis.add("composer.googleapis.com");
    cloud.projects.get(TEST_PROJECT).policy.grant("roles/composer.worker", `serviceAccount:${WORKER}`);
    cloud.objects.createBucket(TEST_PROJECT, { name: BUCKET, location: "us-central1" });
  });
  afterAll(() => cloud.stop());

  test("an environment whose build failed is reported, and its Airflow is not asked", async () => {
    cloud.traffic.inject({
      method: "composer.projects.locations.environments.create",
      effect: "fail-operation",
    });
    await build();
    const found = await project.checks("verify");
    expect([messages(found.Environment), found.Variables]).toEqual([["composer-dev is ERROR"], undefined]);
    expect(await project.cli(["run", "dev", "any"])).toMatchObject({
      exitCode: 1,
      output: expect.stringContaining("is ERROR"),
    });
    expect(await project.cli(["sync"])).toMatchObject({
      exitCode: 0,
      output: expect.stringContaining("not checked, as the environment is ERROR"),
    });
    await settled(await cloud.call("DELETE", `/composer/v1/${ENVIRONMENT}`));
  });

  test("JSON that Airflow respells is equal, a masked value is a warning, and an edit fails", async () => {
    await build();
    const { call } = await airflowAt();
    const set = {
      ...variables,
      limits: JSON.stringify(variables.limits),
      token_url: "https://example.com",
      team: "edited",
    };
    for (const [key, value] of Object.entries(set)) await call("POST", "v2/variables", { key, value });
    const { Variables, DAGs } = await project.checks("verify");
    expect(Variables.problems.map(({ level, message }: any) => `${level}: ${message.split(" ")[0]}`)).toEqual(
      ["failed: team", "warning: token_url"],
    );
    expect(Variables.problems[0].fix).toBe("npx cdktf deploy dev");
    expect(DAGs.status).toBe("ok");
  });
});
