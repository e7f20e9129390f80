import type { FailureRule } from "../../rehearsal/cloud";
import { ensureTerraform } from "../../rehearsal/tools";
import { startTestCloud, type TestCloud } from "../support/cloud";
import { BUCKET, ENVIRONMENT, existingAccount, Project } from "./support";
import { stepsInOrder } from "../support/steps";

const ENVIRONMENTS = "composer.projects.locations.environments";
const APPLY = ["apply", "-auto-approve"];
let cloud: TestCloud;
let project: Project;

/** Deploys until a request has met each rule, and then signals Terraform and its children, as a terminal or a CI does. */
async function interruptAt(signal: NodeJS.Signals, ...rules: Omit<FailureRule, "effect">[]) {
  const held = rules.map((rule) => cloud.traffic.inject({ ...rule, effect: "hold" }));
  const deploy = await project.start((await ensureTerraform()).binary, APPLY, project.directoryOf("dev"));
  await Promise.race([Promise.all(held.map(({ reached }) => reached)), deploy.finished]);
  const ended = deploy.kill(signal);
  if (signal === "SIGINT") await deploy.expectOutput("Interrupt received");
  else await ended;
  for (const rule of held) rule.release();
  expect(held.map(({ hits }) => hits)).toEqual(rules.map(() => 1));
  expect(await ended).toBe(signal === "SIGINT" ? 1 : null);
}

/** Within a `describe`, gives its steps one stack, whose deploy goes wrong in each of their ways in turn. */
function withStack(settings: () => object) {
  beforeAll(async () => {
    cloud = await startTestCloud();
    const stack = { dags: "dags", datasets: { reports: {} }, variables: { one: "1", two: "2" } };
    project = new Project(cloud, { ...stack, ...settings() }, { "dags/a.py": "# a\n" });
    await project.synth();
    await project.terraform("dev", ["init"]);
  });
  afterAll(() => cloud.stop());
  return stepsInOrder(() => cloud.traffic.reset());
}

/** Runs the commands that `doctor` prints for the state and the names, and gives their verbs. */
async function followDoctor() {
  const { State, Names } = await project.checks("doctor");
  const commands: string[] = [...State.problems, ...Names.problems].map(({ fix }) => fix);
  for (const command of commands) {
    const outcome = await cloud.run("sh", ["-c", command.replace("force-unlock", "$& -force")], {
      cwd: project.folder,
    });
    expect(outcome).toMatchObject({ exitCode: 0 });
  }
  return commands.map((command) =>
    command
      .split(" ")
      .slice(2, 4)
      .join(" ")
      .replace(/\..*| \d+$/, ""),
  );
}

describe("with state in a bucket", () => {
  const step = withStack(() => {
    cloud.objects.createBucket(cloud.projects.add("admin-project").id, { name: "the-state", location: "US" });
    return { environment: existingAccount(cloud), state: { bucket: "the-state" } };
  });

  step("after Ctrl-C, and after a build that fails, the next deploy carries on by itself", async () => {
    await interruptAt("SIGINT", { method: "storage.buckets.insert" });
    cloud.traffic.inject({
      method: `${ENVIRONMENTS}.create`,
      effect: "fail-operation",
      message: "Out of quota.",
    });
    expect(await project.tryTerraform("dev", APPLY)).toMatchObject({
      exitCode: 1,
      output: expect.stringContaining("Out of quota."),
    });
    expect(cloud.objects.bucket(BUCKET).objects.has("dags/a.py")).toBe(true);
    expect(await followDoctor()).toEqual([]);
  });

  step(
    "a kill during the build leaves a lock and an environment outside the state, and doctor fixes both",
    async () => {
      await interruptAt("SIGKILL", { method: "composer.projects.locations.operations.get" });
      expect(await followDoctor()).toEqual(["force-unlock", "import google_composer_environment"]);
    },
  );

  step(
    "after a kill among the variables, the next deploy sets them all, in the same environment",
    async () => {
      const { uuid } = (await cloud.call("GET", `/composer/v1/${ENVIRONMENT}`)).body;
      await interruptAt("SIGKILL", { method: `${ENVIRONMENTS}.executeAirflowCommand`, body: "import" });
      expect(await followDoctor()).toEqual(["force-unlock"]);

      await project.terraform("dev", APPLY);
      expect(Object.fromEntries(cloud.airflows.at(-1)!.variables)).toEqual({
        one: "1",
        two: "2",
        reports: "test-project.reports",
      });
      expect((await cloud.call("GET", `/composer/v1/${ENVIRONMENT}`)).body.uuid).toBe(uuid);
      expect(await project.plannedChanges("dev")).toEqual([]);
    },
  );
});

describe("with local state", () => {
  const step = withStack(() => ({ secrets: { variables: ["api_key"] } }));

  step(
    "a kill while an account, a bucket, a dataset and a secret are made is fixed by doctor's imports",
    async () => {
      const creations = [
        "iam.projects.serviceAccounts.create",
        "storage.buckets.insert",
        "bigquery.datasets.insert",
        "secretmanager.projects.secrets.create",
      ];
      await interruptAt("SIGKILL", ...creations.map((method) => ({ method, afterServing: true })));
      expect((await followDoctor()).sort()).toEqual([
        "import google_bigquery_dataset",
        "import google_secret_manager_secret",
        "import google_service_account",
        "import google_storage_bucket",
      ]);
      await project.terraform("dev", APPLY);
      expect(await project.plannedChanges("dev")).toEqual([]);
    },
  );

  step(
    "an alert, its channel and a transfer job that a killed deploy made are imported, not made twice",
    async () => {
      const made = () =>
        cloud.leftovers().filter((name) => /alertPolicies|notificationChannels|transferJobs/.test(name));
      cloud.paging.limit = 1;
      project.configure({
        secrets: { variables: ["api_key"] },
        alerts: { emails: ["data@example.com"] },
        pipelines: { bucketMirror: { from: { bucket: "live" }, to: { bucket: "archive" } } },
      });
      await project.synth();
      const creations = [
        "monitoring.projects.notificationChannels.create",
        "storagetransfer.transferJobs.create",
      ];
      await interruptAt("SIGKILL", ...creations.map((method) => ({ method, afterServing: true })));
      expect(await followDoctor()).toEqual(
        expect.arrayContaining([
          "import google_monitoring_notification_channel",
          "import google_storage_transfer_job",
        ]),
      );
      await interruptAt("SIGKILL", {
        method: "monitoring.projects.alertPolicies.create",
        afterServing: true,
      });
      expect(await followDoctor()).toContain("import google_monitoring_alert_policy");

      await project.terraform("dev", APPLY);
      cloud.paging.limit = 1000;
      expect(made()).toHaveLength(5);
      expect(await project.plannedChanges("dev")).toEqual([]);
      const { alertPolicies } = (
        await cloud.call("GET", "/monitoring/v3/projects/test-project/alertPolicies")
      ).body;
      expect(JSON.stringify(alertPolicies)).toContain('resource.labels.job_id = \\"transferJobs/1\\"');
    },
  );

  step(
    "a kill among the files, the grants and the variables is finished by the next deploy alone",
    async () => {
      project.write({ "dags/b.py": "# b\n" });
      project.configure({ variables: { one: "1", three: "3" }, uiUsers: ["group:data@example.com"] });
      await project.synth();
      await interruptAt(
        "SIGKILL",
        { method: "storage.objects.insert", afterServing: true },
        { method: "cloudresourcemanager.projects.setIamPolicy", afterServing: true },
        { method: `${ENVIRONMENTS}.executeAirflowCommand`, body: "import", afterServing: true },
      );

      await project.terraform("dev", APPLY);
      expect([...cloud.airflows.at(-1)!.variables.keys()].sort()).toEqual(["one", "reports", "three"]);
      expect(await project.plannedChanges("dev")).toEqual([]);
      await project.terraform("dev", ["destroy", "-auto-approve"]);
      expect(cloud.leftovers()).toEqual([]);
    },
  );
});
