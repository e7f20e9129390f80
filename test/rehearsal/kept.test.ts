import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import path from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";
import { ensureTerraform } from "../../rehearsal/tools";
import { emptyState } from "../../support/state/terraform-state";
import { writeFiles } from "../support/files";
import { ensureChromium } from "../support/chromium";
import { scriptOf } from "../support/manual";
import { PACKAGE_ROOT } from "../../support/package-root";
import { descendantsOf, expectSuccess, LAB_DAG, labWith, runCli, startCli, survivorsOf } from "./harness";

const app = `node ${JSON.stringify(path.join(PACKAGE_ROOT, "bin/synth.js"))}`;
const folder = labWith(() => {}, {
  "cdktf.json": JSON.stringify({ language: "typescript", app, sendCrashReports: "false", projectId: "test" }),
});
const local = (...args: string[]) => runCli(["local", ...args], folder, { USERS_SECRET: "x" });
let rehearsal: ReturnType<typeof startCli>;
let signInUrl: string;
let airflowUrl: string;

beforeAll(async () => {
  rehearsal = startCli(["rehearse", "--keep"], folder);
  const output = await rehearsal.waitFor(/Airflow is up at \S+ /);
  expect(output).toContain("The rehearsal passed");
  signInUrl = /Airflow is up at (\S+)/.exec(output)![1];
  airflowUrl = new URL(signInUrl).origin;
});

describe("the lab's own steps, in a browser", () => {
  let browser: Browser;
  let page: Page;

  beforeAll(async () => {
    const executablePath = await ensureChromium();
    const args = [
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--no-proxy-server",
      "--disable-quic",
    ];
    browser = await chromium.launch({ executablePath, args });
    page = await browser.newPage({ viewport: { width: 1500, height: 940 } });
    page.setDefaultTimeout(180_000);
    await page.goto(signInUrl);
  });
  afterAll(() => browser?.close());

  /** The newest run's tasks, asked for as the UI asks: with the browser's cookies and no token. */
  async function latestTasks() {
    const api = `${airflowUrl}/api/v1/dags/${LAB_DAG}/dagRuns`;
    const { dag_runs } = await (await page.request.get(`${api}?order_by=-execution_date`)).json();
    const tasks = await page.request.get(
      `${api}/${encodeURIComponent(dag_runs[0].dag_run_id)}/taskInstances`,
    );
    const states = (await tasks.json()).task_instances.map((task: any) => `${task.state} ${task.try_number}`);
    return { runs: dag_runs.length, runId: dag_runs[0].dag_run_id, states };
  }

  const runStatus = (state: string) => page.getByRole("row", { name: new RegExp(`^Status ${state}$`) });
  const open = (runId: string, view: string) =>
    page.goto(`${airflowUrl}/dags/${LAB_DAG}/grid?dag_run_id=${encodeURIComponent(runId)}&${view}`);

  test("Admin > Variables shows the three variables", async () => {
    await page.getByRole("link", { name: "Admin" }).hover();
    await page.getByRole("link", { name: "Variables" }).click();
    await page.getByText("List Variable").waitFor();
    const rows = await page.locator("table tbody tr").allInnerTexts();
    expect(rows.map((row) => /(\w+_\w+)\s+(\S+)/.exec(row)?.slice(1)).sort()).toEqual([
      ["gcs_dest_bucket", "rehearsal-eu"],
      ["gcs_source_bucket", "rehearsal-us"],
      ["table_list_file_path", "/home/airflow/gcs/dags/bq_copy_eu_to_us_sample.csv"],
    ]);
  });

  test("the DAG is triggered and succeeds", async () => {
    const { runs } = await latestTasks();
    await page.goto(`${airflowUrl}/dags/${LAB_DAG}/grid`);
    await page.getByLabel("Trigger DAG").first().click();
    await page.getByRole("button", { name: "Trigger", exact: true }).click();
    await page.getByText(`Triggered ${LAB_DAG}`).waitFor();
    await open((await latestTasks()).runId, "tab=details");
    await runStatus("success").waitFor();
    expect(await latestTasks()).toMatchObject({ runs: runs + 1, states: Array(8).fill("success 1") });
  });

  test("clearing start and what follows it runs the DAG again", async () => {
    const { runId, runs } = await latestTasks();
    await open(runId, "task_id=start&tab=details");
    await page.getByText("Clear task", { exact: true }).click();
    await page.getByText("Affected Tasks: 8").waitFor();
    const cleared = page.waitForResponse((response) => response.url().endsWith("/clear"));
    await page.getByRole("dialog").getByRole("button", { name: "Clear", exact: true }).click();
    await cleared;
    await open(runId, "tab=details");
    await runStatus("success").waitFor();
    expect(await latestTasks()).toMatchObject({ runs, states: Array(8).fill("success 2") });
  });

  test("the graph shows export, copy and load between start and end", async () => {
    await open((await latestTasks()).runId, "tab=graph");
    const graph = page.locator(".react-flow");
    await graph.getByText(/^table/).click();
    await graph.getByText(/^export/).waitFor();
    await page.getByLabel("fit view").click();
    await graph.getByText("end", { exact: true }).waitFor();
    const names = (await graph.getByTestId("node").allInnerTexts()).map((text) => /\w+/.exec(text)?.[0]);
    expect(names.sort()).toEqual(["copy", "end", "export", "load", "start", "table"]);
    if (!process.env.GRAPH_PICTURE) return;
    await page.mouse.move(0, 0);
    await page.waitForTimeout(1000);
    await page.screenshot({
      path: process.env.GRAPH_PICTURE,
      clip: { x: 0, y: 70, width: 1500, height: 700 },
    });
  });
});

test("the REST API refuses a call with no token, and any call for another host", async () => {
  expect((await fetch(`${airflowUrl}/api/v1/dags`)).status).toBe(401);
  const status = await new Promise((resolve) =>
    http.get(airflowUrl, { headers: { host: "example.com" } }, (response) =>
      resolve(response.resume().statusCode),
    ),
  );
  expect(status).toBe(403);
});

test("local --sql queries the copied tables, and reports a wrong query", async () => {
  const sql = "SELECT COUNT(*) AS trips, MAX(trip_id) AS last FROM nyc_tlc_EU.trips_2014";
  expect(await local("--sql", sql)).toMatchObject({ exitCode: 0, output: "trips  last\n2500   2500\n" });
  expect(JSON.parse((await local("--json", "--sql", sql)).stdout)).toEqual([{ trips: "2500", last: "2500" }]);
  expect(await local("--sql", "SELECT * FROM nyc_tlc_EU.nothing")).toMatchObject({
    exitCode: 1,
    output: expect.stringMatching(/^Not found: .*nothing.*\n$/),
  });
});

test("local passes on a command's exit code, and none of the user's environment", async () => {
  const script = "console.log(process.env.USERS_SECRET, process.env.GOOGLE_CLOUD_PROJECT); process.exit(7)";
  expect(await local("--", "node", "-e", script)).toMatchObject({
    exitCode: 7,
    output: "undefined rehearsal\n",
  });
});

test("a config edit is deployed with local, away from the real output folder and state", async () => {
  const config = path.join(folder, "composer-stack.yaml");
  writeFileSync(config, `${readFileSync(config, "utf8")}    variables: { team: data }\n`);
  const deploy = await local("--", "cdktf", "deploy", "--auto-approve");
  expectSuccess(deploy);
  expect(deploy.output).toContain("1 added, 0 changed, 1 destroyed");
  expect(existsSync(path.join(folder, "cdktf.out"))).toBe(false);
  expect(readdirSync(path.join(folder, ".composer-stack")).sort()).toEqual(["kept-rehearsal.json", "logs"]);

  const run = await local(
    "--",
    "composer-stack",
    "run",
    "lab",
    LAB_DAG,
    "--conf",
    '{"tables": ["nyc_tlc_EU.trips_2015"]}',
  );
  expectSuccess(run);
  expect(run.output).toMatch(/success +table.load\[.*trips_2015\]/);
});

test("local keeps every Terraform away from a real state", async () => {
  const resources = [
    {
      mode: "managed",
      type: "terraform_data",
      name: "real",
      provider: 'provider["terraform.io/builtin/terraform"]',
      instances: [{ attributes: { id: "1" } }],
    },
  ];
  const state = JSON.stringify({ ...emptyState(), resources });
  const file = path.join(folder, "real", "terraform.tfstate");
  const ownApp = `const { App, TerraformStack } = require(${JSON.stringify(require.resolve("cdktf"))});
    const app = new App();
    new TerraformStack(app, "own").addOverride("terraform.backend.local.path", ${JSON.stringify(file)});
    app.synth();`;
  writeFiles(folder, { "real/terraform.tfstate": state, "real/main.tf": "", "real/app.js": ownApp });
  const apply = ["-chdir=real", "apply", "-auto-approve"];
  const attempts: [string[], RegExp][] = [
    [["terraform", ...apply], /does not run Terraform in .*real, where it could erase real state/],
    [[(await ensureTerraform()).binary, ...apply], /local-runs-only-the-terraform-on-its-PATH/],
    [
      ["sh", "-c", 'cdktf deploy --auto-approve --app "node real/app.js" --output "$HOME/own"'],
      /may be real state/,
    ],
  ];
  for (const [command, refusal] of attempts) {
    expect(await local("--", ...command)).toMatchObject({
      exitCode: 1,
      output: expect.stringMatching(refusal),
    });
  }
  expect(readFileSync(file, "utf8")).toBe(state);
});

test("the manual's commands for a kept rehearsal work as written", async () => {
  const outcome = await local("--", "sh", "-c", scriptOf("docs/rehearsal.md", "local --sql"));
  expectSuccess(outcome);
  expect(outcome.output).toMatch(/^2500$.*No changes.*Tasks: 8 succeeded/ms);
});

test("Ctrl-C ends every process, after which local says how to start again", async () => {
  const processes = descendantsOf(rehearsal.pid);
  expect(processes.length).toBeGreaterThan(5);
  expectSuccess(await rehearsal.stop());
  expect(await survivorsOf(processes)).toEqual([]);
  expect(await local("--", "true")).toMatchObject({
    exitCode: 1,
    output: expect.stringContaining("rehearse --keep"),
  });
});
