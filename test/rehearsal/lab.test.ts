import { readdirSync, readFileSync } from "node:fs";
import http from "node:http";
import path from "node:path";
import { listenOnLoopback } from "../../rehearsal/cloud/core/server";
import { ensureDatabaseTemplate } from "../../rehearsal/airflow";
import { ensureBigQueryEngine, ensureDiscoveryDocuments, ensureTerraform } from "../../rehearsal/tools";
import { PACKAGE_ROOT } from "../../support/package-root";
import { folderWith } from "../support/files";
import { copyExample, EXAMPLE, expectEveryPipelineToPass } from "./all-pipelines";
import { expectSuccess, LAB_CONFIG, LAB_DAG, runCli } from "./harness";

describe("the lab and the example with every pipeline, rehearsed at once in one folder under one name", () => {
  // No system gives out a process id this high.
  const ended = Array.from({ length: 30 }, (_, second) => `2020-01-01T0000${10 + second}-99999999`);
  const running = `2019-01-01T000000-${process.pid}`;
  const folder = folderWith(
    Object.fromEntries(
      [...ended, running, "notes"].map((name) => [`.composer-stack/logs/${name}/a.log`, ""]),
    ),
  );
  copyExample(PACKAGE_ROOT, folder, (demo) => ({ stacks: { lab: demo } }));
  const temporary = folderWith();
  const realState = folderWith();
  const strayRequests: string[] = [];
  let shipped: Awaited<ReturnType<typeof runCli>>;
  let example: typeof shipped;

  beforeAll(async () => {
    // Installing is the one thing that may use the proxy below.
    await ensureTerraform();
    await Promise.all([ensureBigQueryEngine(), ensureDiscoveryDocuments(), ensureDatabaseTemplate(2)]);

    const outside = await listenOnLoopback(
      http
        .createServer((request, response) => (strayRequests.push(`${request.url}`), response.destroy()))
        .on("connect", (request, socket) => (strayRequests.push(`${request.url}`), socket.destroy())),
    );
    const usersShell = {
      TMPDIR: temporary,
      GOOGLE_CLOUD_PROJECT: "the-real-project",
      GOOGLE_CREDENTIALS: "not a key",
      GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: "admin@the-real-project.iam.gserviceaccount.com",
      GOOGLE_COMPOSER_CUSTOM_ENDPOINT: `${outside.url}/v1/`,
      HTTP_PROXY: outside.url,
      HTTPS_PROXY: outside.url,
      COMPOSER_STACK_STATE_DIR: realState,
      AIRFLOW_HOME: realState,
      TF_CLI_ARGS: "-no-such-flag",
    };
    [shipped, example] = await Promise.all([
      runCli(["rehearse", "--config", LAB_CONFIG], folder, usersShell),
      runCli(["rehearse", "--config", EXAMPLE, "--json"], folder, usersShell),
    ]);
    await outside.close();
  });

  test("the shipped config deploys, copies both tables exactly, plans empty and leaves nothing", () => {
    expectSuccess(shipped);
    const lines = shipped.stdout.split("\n").map((line) => line.trim().replace(/ +/g, " "));
    expect(lines).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/^✓ cdktf deploy [\d.]+ s$/),
        expect.stringMatching(/^Deployed 1 environment, 3 buckets, 1 dataset, 1 service account, /),
        "Airflow 2.11.1 in airflow-advanced-lab, 3 variables",
        `Ran ${LAB_DAG}, tasks: 8 succeeded`,
        "Checked nyc_tlc_EU.trips_2014: 2,500 rows in EU, equal to nyc-tlc.green.trips_2014",
        "Checked nyc_tlc_EU.trips_2015: 2,500 rows in EU, equal to nyc-tlc.green.trips_2015",
        "Second plan empty",
        "Destroy nothing left",
      ]),
    );
  });

  test("piped output is plain", () => {
    expect(shipped.output).not.toMatch(/\r|\p{Cc}\[/u);
  });

  test("every pipeline deploys, runs, gives the expected rows and goes, as --json reports", () => {
    expectSuccess(example);
    expectEveryPipelineToPass(example.stdout, "2.11.1 in composer-lab");
  });

  test("the oldest logs are removed, but not a running rehearsal's or a folder of the user's", () => {
    const left = readdirSync(path.join(folder, ".composer-stack/logs"));
    expect(left).toEqual(expect.arrayContaining([running, "notes", ...ended.slice(-18)]));
    expect(left.filter((name) => ended.slice(0, 11).includes(name))).toEqual([]);
  });

  test("the user's project, credentials, proxy and state play no part, and only logs and the saved deployment stay", () => {
    expect(strayRequests).toEqual([]);
    expect(readdirSync(realState)).toEqual([]);
    expect(readdirSync(temporary).filter((name) => name.startsWith("composer-stack-"))).toEqual([]);
    expect(readdirSync(folder).sort()).toEqual([".composer-stack", "dags", "examples"]);
    expect(readdirSync(path.join(folder, ".composer-stack")).sort()).toEqual(["logs", "rehearsed"]);
    const logFolder = /Logs: (.+)/.exec(shipped.stdout)![1];
    const terraformLog = readFileSync(path.resolve(folder, logFolder, "terraform.log"), "utf8");
    expect(terraformLog).toContain("Apply complete!");
    expect(terraformLog).not.toContain("the-real-project");
  });
});
