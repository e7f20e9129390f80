import { mkdirSync } from "node:fs";
import path from "node:path";
import { PassThrough } from "node:stream";
import { outputFolder } from "../../scripts/rehearse/deployment";
import { Progress } from "../../scripts/rehearse/progress";
import { Rehearsal } from "../../scripts/rehearse/rehearsal";
import { loadSeeds } from "../../scripts/rehearse/seeds/load";
import { runProcess, stopAllProcesses } from "../../support/processes";
import { scriptOf } from "../support/manual";
import { folderWith, manifestsOf } from "../support/synth";
import { expectSuccess, LAB_DAG, labWith } from "./harness";
import { withOwnState } from "../../scripts/rehearse/own-state";
import { PACKAGE_ROOT } from "../../support/package-root";

// The stages are called one by one here, so that the cloud can be changed between the deploy and a run.

const PROJECT = "my-project";
const TABLES = ["a", "b", "c"].map((name) => `nyc-tlc.green.${name},nyc_tlc_EU.${name}`);
const workFolder = folderWith();
let rehearsal: Rehearsal;

async function call(method: string, url: string, body?: object) {
  const { cloudUrl, env } = rehearsal.access!;
  const headers = { authorization: `Bearer ${env.GOOGLE_OAUTH_ACCESS_TOKEN}` };
  const response = await fetch(new URL(url, cloudUrl), { method, headers, body: JSON.stringify(body) });
  expect(response.status).toBe(200);
  return response.json() as any;
}

beforeAll(async () => {
  const folder = labWith(
    (lab) => Object.assign(lab.pipelines.tableCopy, { tables: "tables.csv", maxParallelTables: 2 }),
    { "tables.csv": TABLES.join("\n") },
  );
  const configFile = path.join(folder, "composer-stack.yaml");
  const logFolder = path.join(folder, "logs");
  mkdirSync(logFolder);
  const { lab } = manifestsOf(configFile, { project: PROJECT, outdir: outputFolder(workFolder) });
  rehearsal = new Rehearsal({
    configFile,
    stack: withOwnState(lab, workFolder),
    all: [lab],
    seeds: loadSeeds(lab),
    defaultProject: PROJECT,
    workFolder,
    logFolder,
    progress: new Progress(new PassThrough().resume() as any),
  });
  await rehearsal.start();
  await rehearsal.deploy();
});
afterEach(() => call("POST", "/_control/reset"));
afterAll(async () => {
  await stopAllProcesses();
  await rehearsal.stop();
});

test("the scheduler works on as many tables at once as maxParallelTables allows, and no more", async () => {
  await call("POST", "/_control/settings", { latencyMs: { "storage.objects.list": 500 } });
  await rehearsal.exercise([], 600);

  const url = `${rehearsal.access!.airflowUrl}/api/v1/dags/${LAB_DAG}/dagRuns/~/taskInstances`;
  const spans = (await call("GET", url)).task_instances.map((task: any) =>
    [task.start_date, task.end_date].map(Date.parse),
  );
  const runningAt = (time: number) => spans.filter(([start, end]) => start <= time && time < end).length;
  expect(spans).toHaveLength(TABLES.length * 3 + 2);
  expect(Math.max(...spans.map(([start]) => runningAt(start)))).toBe(2);
});

test("without the job role, the lab's run fails and the report names it", async () => {
  const project = `/cloudresourcemanager/v1/projects/${PROJECT}`;
  const { bindings } = await call("POST", `${project}:getIamPolicy`, {});
  const others = bindings.filter(({ role }: any) => role !== "roles/bigquery.jobUser");
  await call("POST", `${project}:setIamPolicy`, { policy: { bindings: others } });

  await expect(rehearsal.exercise([], 600)).rejects.toThrow(`${LAB_DAG} failed`);
  expect(rehearsal.hints()).toEqual([
    expect.stringMatching(
      /^Airflow was denied bigquery.jobs.create on projects\/my-project\n.*yaml:\d+: stacks.lab: .*jobUser/,
    ),
  ]);
  await call("POST", `${project}:setIamPolicy`, { policy: { bindings } });
});

test("without its dataset grant, the lab's run fails and the report names it", async () => {
  const dataset = `/bigquery/v2/projects/${PROJECT}/datasets/nyc_tlc_EU`;
  const { access } = await call("GET", dataset);
  await call("PATCH", dataset, { access: access.filter((entry: any) => !/worker/.test(entry.userByEmail)) });

  await expect(rehearsal.exercise([], 600)).rejects.toThrow(`${LAB_DAG} failed`);
  expect(rehearsal.hints()).toEqual([
    expect.stringMatching(
      /^Airflow was denied bigquery.tables.get on projects\/my-project\/datasets\/nyc_tlc_EU\n.*yaml:\d+: .*datasets: { nyc_tlc_EU/,
    ),
  ]);
  await call("PATCH", dataset, { access });
});

test("a run that stands still is given up, and the tasks that hang are named", async () => {
  await call("POST", "/_control/faults", { method: "job.extract", effect: "hold", times: TABLES.length });
  await expect(rehearsal.exercise([], 15)).rejects.toThrow(
    /has made no progress for 15 s: table.export\[.*\] is running/,
  );
});

test("the README's commands for a real deploy work as written", async () => {
  const { env } = rehearsal.access!;
  const app = `node ${JSON.stringify(path.join(PACKAGE_ROOT, "bin/synth.js"))}`;
  const outcome = await runProcess("sh", ["-c", scriptOf("README.md", "gcloud auth")], {
    cwd: folderWith({
      "cdktf.json": JSON.stringify({
        language: "typescript",
        app,
        projectId: "test",
        sendCrashReports: "false",
      }),
    }),
    env,
  });
  expectSuccess(outcome);
  expect(outcome.output).toMatch(/Billing.*No changes.*Tasks: 11 succeeded.*Destroy complete/s);
});
