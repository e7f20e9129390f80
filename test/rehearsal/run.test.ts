import { readFileSync } from "node:fs";
import { createHash } from "node:crypto";
import path from "node:path";
import fc from "fast-check";
import { stringify } from "yaml";
import { AIRFLOW_API_METHOD, type LocalAirflowHost } from "../../rehearsal/airflow";
import { TEST_PROJECT, type TestCloud } from "../support/cloud";
import { folderWith, writeFiles } from "../support/files";
import { createEnvironment, ENVIRONMENTS, startCloudWithAirflow } from "./environments";
import { testFrontDoor } from "./front-door";
import { CLI, expectSuccess } from "./harness";

const DAGS = `
from airflow.providers.common.compat.sdk import DAG, get_current_context, task
from airflow.providers.standard.operators.empty import EmptyOperator

with DAG("greet", schedule=None, params={"name": "nobody"}):
    @task
    def check():
        name = get_current_context()["params"]["name"]
        print("looking at", name)
        if name == "nobody":
            raise ValueError("a name is needed")

    check() >> EmptyOperator(task_id="after")

with DAG("steps", schedule=None, default_args={"retries": 0}):
    @task
    def first():
        assert get_current_context()["ti"].try_number == 1, "only once"
        return 41

    @task
    def second(given):
        assert (given, get_current_context()["ti"].try_number) == (41, 2)

    second(first()) >> EmptyOperator(task_id="third")

with DAG("wide", schedule=None):
    for number in range(120):
        EmptyOperator(task_id=f"task_{number}")

with DAG("resting", schedule=None, is_paused_upon_creation=True):
    EmptyOperator(task_id="only")
`;

const USES_THE_BUCKET = `
import os
from pathlib import Path
from airflow.providers.common.compat.sdk import DAG, task
from airflow.providers.google.cloud.sensors.gcs import GCSObjectExistenceSensor

with DAG("mounted", schedule=None):
    @task
    def move():
        data = Path("/home/airflow/gcs/data")
        (data / "out").mkdir()
        (data / "out/copy.txt").write_text((data / "in.txt").read_text().upper())
        (data / "in.txt").unlink()

    GCSObjectExistenceSensor(task_id="wait", bucket=os.environ["GCS_BUCKET"], object="data/in.txt", deferrable=True) >> move()
`;

const VARIABLES = {
  compact: '{"a":1,"b":[1.10,12345678901234567890]}',
  wrapped: '{"value": "inner", "description": "as Airflow 3 exports it"}',
  quoted: '"text"',
  number: "1.10",
  huge: "1e999",
  nothing: "null",
  empty: "",
  lines: " one\r\n\ntwo\n",
  shell: `--it's "$HOME" \\ é 日本 😀`,
  token_url: "https://example.com",
  generated: fc.sample(fc.string({ maxLength: 8 }), { seed: 283, numRuns: 100 }).join("|"),
};
const POOLS = { warehouse: { slots: 2, description: `-"é" [bold]` }, idle: { slots: 0, description: "" } };

/** Fails unless tasks read each variable exactly as the run's parameters have it. */
const READS_VARIABLES = `
from airflow.providers.common.compat.sdk import DAG, Variable, get_current_context, task

with DAG("reads", schedule=None):
    @task
    def compare():
        expected = get_current_context()["dag_run"].conf
        assert {key: Variable.get(key) for key in expected} == expected

    compare()
`;

const READS_CONNECTIONS = `
from airflow.providers.common.compat.sdk import DAG, BaseHook, get_current_context, task

with DAG("connects", schedule=None):
    @task
    def compare():
        for conn_id, expected in get_current_context()["dag_run"].conf.items():
            found = BaseHook.get_connection(conn_id)
            assert [found.host, found.port, found.password, found.extra_dejson] == expected

    compare()
`;

let cloud: TestCloud;
let airflowHost: LocalAirflowHost;
let folder: string;

const run = (...args: string[]) => cloud.run(process.execPath, [CLI, "run", ...args], { cwd: folder });
const apiCalls = (verb: string, url: RegExp) =>
  cloud.traffic.requests.filter(
    (call) => call.method === AIRFLOW_API_METHOD && call.verb === verb && url.test(call.url),
  );

beforeAll(async () => {
  folder = folderWith({
    "composer-stack.yaml": `defaults: { project: ${TEST_PROJECT} }\nstacks: { two: {}, three: {}, absent: {} }`,
    "secrets.json": '{"in_secret": "hunter2"}',
  });
  ({ cloud, airflowHost } = await startCloudWithAirflow(folder));
  const files = { "dags/dags.py": DAGS, "dags/bad.py": "import airflow\ndag = 1 / 0\n" };
  const software = {
    envVariables: { AIRFLOW_VAR_IN_ENV: "other" },
    airflowConfigOverrides: {
      "logging-log_filename_template":
        "own/{{ ti.dag_id }}/{{ ti.run_id }}/{{ ti.task_id }}/{{ try_number }}.log",
      "secrets-backend": "airflow.secrets.local_filesystem.LocalFilesystemBackend",
      "secrets-backend_kwargs": JSON.stringify({ variables_file_path: path.join(folder, "secrets.json") }),
    },
  };
  await Promise.all([
    createEnvironment(cloud, "two", 2, files, software),
    createEnvironment(cloud, "three", 3, files, software),
  ]);
  // Both Airflows have parsed the files once this ends.
  await Promise.all(["two", "three"].map(async (stack) => expectSuccess(await run(stack, "wide"))));
  cloud.traffic.reset();
});
afterEach(() => cloud.traffic.reset());
afterAll(() => cloud.stop());

describe.each(["two", "three"])("on Airflow %s", (stack) => {
  testFrontDoor(`/api/${stack === "two" ? "v1" : "v2"}/pools`, async () => {
    const { body } = await cloud.call("GET", `/composer/v1/${ENVIRONMENTS}/composer-${stack}`);
    return { cloud, airflow: airflowHost.airflowAt(body.config.airflowUri) };
  });

  test("a run gets its parameters, shows its tasks and exits 0", async () => {
    const { exitCode, output } = await run(stack, "greet", "--conf", '{"name": "world"}');
    expect(output).toMatch(/success +check in [\d.]+ s\n/);
    expect(output).toContain("greet succeeded. Tasks: 2 succeeded");
    expect(exitCode).toBe(0);
  });

  test("a failed run prints the task's log and exits 1", async () => {
    const { exitCode, output } = await run(stack, "greet");
    expect(output).toMatch(/Log of check:\n.*\nValueError: a name is needed/s);
    expect(output).toContain("looking at nobody");
    expect(output).toMatch(/greet failed.*1 not run/);
    expect(exitCode).toBe(1);
  });

  test("--task runs one task again, with the results of those before it, and exits as it does", async () => {
    const date = ["--logical-date", "2024-03-01"];
    expect(await run(stack, "steps", "--task", "second", ...date)).toMatchObject({
      exitCode: 1,
      output: expect.stringMatching(/^steps has no run of the logical date 2024-03-01.* without --task/),
    });
    expect((await run(stack, "steps", ...date)).output).toMatch(/steps failed.*1 failed/);
    expect((await run(stack, "steps", "--task", "nothing")).output).toMatch(
      /no task nothing. It has: .*second/,
    );

    const second = await run(stack, "steps", "--task", "second", "--json", ...date);
    expectSuccess(second);
    expect(JSON.parse(second.stdout).tasks).toMatchObject([
      { taskId: "second", state: "success", attempt: 2 },
    ]);
    expect(second.output).not.toMatch(/ (first|third)/);
    expect(await run(stack, "steps", "--task", "first")).toMatchObject({
      exitCode: 1,
      output: expect.stringMatching(/Log of first:.*only once.*first failed/s),
    });
  });

  test("tasks beyond one page are all reported, and --json holds nothing else", async () => {
    const { stdout, exitCode } = await run(stack, "wide", "--json");
    expect(new Set(JSON.parse(stdout).tasks.map((task: any) => task.taskId)).size).toBe(120);
    expect(apiCalls("GET", /taskInstances.*offset=100/)).not.toEqual([]);
    expect(exitCode).toBe(0);
  });

  test("a DAG that never appears is reported with the DAGs and the import errors that there are", async () => {
    const { exitCode, output } = await run(stack, "gret", "--wait", "1");
    expect(output).toMatch(/Airflow has no DAG gret after 1 s. It has: .*greet, .*resting, .*wide/);
    expect(output).toMatch(/^dags\/bad.py does not import:\n.*ZeroDivisionError/ms);
    expect(exitCode).toBe(1);
  });

  test("a paused DAG runs only with --unpause", async () => {
    expect(await run(stack, "resting")).toMatchObject({
      exitCode: 1,
      output: expect.stringContaining("is paused"),
    });
    expect(apiCalls("POST", /dagRuns/)).toEqual([]);
    expect(await run(stack, "resting", "--unpause")).toMatchObject({ exitCode: 0 });
  });

  test("a deferred sensor is resumed, and data/ is shared with the bucket both ways", async () => {
    const bucket = `${stack}-bucket`;
    await cloud.objects.write(bucket, "dags/mounted.py", USES_THE_BUCKET);
    await cloud.objects.write(bucket, "data/in.txt", "from the bucket");
    // The sensor defers only if its first look finds nothing.
    cloud.traffic.inject({ method: "storage", url: "in\\.txt", effect: 404 });
    const result = await run(stack, "mounted");
    expectSuccess(result);
    expect(result.output).toMatch(/deferred +wait/);
    expect(
      cloud.objects.list(bucket, "data/").map(({ name, file }) => [name, readFileSync(file, "utf8")]),
    ).toEqual([["data/out/copy.txt", "FROM THE BUCKET"]]);
  });

  test("it waits for a DAG that is uploaded later", async () => {
    const asked = cloud.traffic.inject({ method: AIRFLOW_API_METHOD, url: "dags/late$", effect: 404 });
    const running = run(stack, "late");
    await asked.reached;
    const source =
      DAGS.split("\nwith ")[0] + '\nwith DAG("late", schedule=None):\n    EmptyOperator(task_id="t")\n';
    await cloud.objects.write(`${stack}-bucket`, "dags/late.py", source);
    expect(await running).toMatchObject({
      exitCode: 0,
      output: expect.stringContaining("Waiting up to 300 s"),
    });
  });

  test("straight after an edit it runs the new version, and a broken one ends the wait", async () => {
    const upload = (body: string) =>
      cloud.objects.write(`${stack}-bucket`, "dags/edited.py", `${DAGS.split("\nwith ")[0]}\n${body}\n`);
    await upload('with DAG("edited", schedule=None):\n    EmptyOperator(task_id="t")');
    expectSuccess(await run(stack, "edited"));
    await upload("dag = 1 / 0");
    const broken = await run(stack, "edited", "--json");
    expect(JSON.parse(broken.stdout)).toEqual({
      ok: false,
      problems: expect.arrayContaining(["dags/edited.py does not import:"]),
    });
    expect(broken.stdout).not.toContain("after 300 s");
    // It is slow to import, so that Airflow still has the old version when the command first looks.
    await upload(
      'import time\ntime.sleep(3)\nwith DAG("edited", schedule=None):\n    EmptyOperator(task_id="fixed")',
    );
    expect(await run(stack, "edited")).toMatchObject({
      exitCode: 0,
      output: expect.stringMatching(/success +fixed/),
    });
    await upload(
      'import time\ntime.sleep(3)\nwith DAG("edited", schedule=None):\n    EmptyOperator(task_id="newest")',
    );
    expect(await run(stack, "edited")).toMatchObject({
      exitCode: 0,
      output: expect.stringMatching(/success +newest/),
    });
    await upload('with DAG("edited", schedule=None):\n    EmptyOperator(task_id="other")');
    expect(await run(stack, "edited", "--task", "newest")).toMatchObject({
      exitCode: 1,
      output: expect.stringMatching(/no longer has the task newest|newest did not run/),
    });
    await upload("");
  });
});

describe.each([
  ["two", "v1"],
  ["three", "v2"],
])("variables and pools on Airflow %s", (stack, version) => {
  const [environment, bucket] = [`${ENVIRONMENTS}/composer-${stack}`, `${stack}-bucket`];
  const described = async () => (await cloud.call("GET", `/composer/v1/${environment}`)).body;
  const deployStep = (variables: object, pools: object = POOLS, more = {}) =>
    cloud.run(process.execPath, [CLI, "apply-airflow-settings"], {
      env: { COMPOSER_STACK_INPUTS: JSON.stringify({ environment, variables, pools, ...more }) },
    });
  const commands = () =>
    cloud.traffic.requests
      .filter(({ method }) => method.endsWith("executeAirflowCommand"))
      .map(({ body }) => JSON.parse(body!))
      .map(({ command, subcommand, parameters }) => `${command} ${subcommand} ${parameters}`);
  const api = async (method: string, route: string, body?: object) => {
    const { airflowUri } = (await described()).config;
    const headers = {
      authorization: `Bearer ${cloud.credentials.issueToken()}`,
      ...(body && { "content-type": "application/json" }),
    };
    const request = { method, headers, body: JSON.stringify(body) };
    return (await fetch(`${airflowUri}/api/${version}/${route}`, request)).status;
  };

  const deployAll = async () => {
    expectSuccess(await deployStep({ ...VARIABLES, kept: "hunter2" }));
    cloud.traffic.reset();
  };

  test("they arrive as they are spelled, and the first release's list of owned ones is read", async () => {
    for (const key of ["kept", "dropped", "by_hand"])
      await api("POST", "variables", { key, value: "hunter2" });
    const hash = createHash("sha256").update('["hunter2"]').digest("hex");
    const owned = { "variables/kept": hash, "variables/dropped": hash, "pools/never_made": null };
    const list = { environmentUuid: (await described()).uuid, owned };
    await cloud.objects.write(bucket, "composer-stack/owned-airflow-settings.json", JSON.stringify(list));
    await cloud.objects.write(bucket, "dags/reads.py", READS_VARIABLES);

    const descriptions = stack === "three" ? { wrapped: "why", quoted: "é" } : {};
    const result = await deployStep({ ...VARIABLES, kept: "hunter2" }, POOLS, { descriptions });
    expectSuccess(result);
    expect(result.output).not.toMatch(/hunter2|kept/);
    const onlyByCommand = stack === "three" ? ["variables get huge", "variables get token_url"] : [];
    expect(
      commands()
        .filter((command) => !/ import /.test(command))
        .sort(),
    ).toEqual(onlyByCommand);
    expect([await api("GET", "variables/dropped"), await api("GET", "variables/by_hand")]).toEqual([
      404, 200,
    ]);
    expectSuccess(await run(stack, "reads", "--conf", JSON.stringify(VARIABLES)));
  });

  test("sync puts back edits, also one that Airflow 3 masks, and then finds none", async () => {
    await deployAll();
    const { compact, token_url, empty } = VARIABLES;
    const variables = { compact, token_url, empty };
    const config = {
      project: TEST_PROJECT,
      disposable: true,
      environment: { bucket },
      variables,
      pools: POOLS,
    };
    writeFiles(folder, { "sync.yaml": stringify({ stacks: { [stack]: config } }) });
    const putBack = async () => {
      const result = await cloud.run(process.execPath, [CLI, "sync", "--config", "sync.yaml", "--json"], {
        cwd: folder,
      });
      expectSuccess(result);
      return JSON.parse(result.stdout).putBack;
    };
    await api("PATCH", "variables/token_url", { key: "token_url", value: "edited" });
    await api("DELETE", "variables/compact");
    await api("DELETE", "pools/warehouse");
    expect((await putBack()).sort()).toEqual(["pools/warehouse", "variables/compact", "variables/token_url"]);
    expect(await putBack()).toEqual([]);
  });

  test("connections are added, changed, put back and deleted, and none that was made by hand is touched", async () => {
    const made = { conn_type: "http", host: "h" };
    await api("POST", "connections", { ...made, connection_id: "by_hand", password: "hunter2" });
    await api("POST", "connections", { ...made, connection_id: "alike" });
    const extra = { verify: false, retries: 2, proxy: "http://proxy" };
    const fields = {
      host: "crm.example.com",
      port: 8443,
      schema: "https",
      login: "me",
      description: "[b] é",
    };
    const crm = { conn_type: "http", ...fields, extra: JSON.stringify(extra) };
    const deploy = (connections: object) =>
      deployStep({ ...VARIABLES, kept: "hunter2" }, POOLS, { connections });

    const first = await deploy({ crm, alike: made, by_hand: made });
    expect(first.output).toMatch(
      /connections\/by_hand was not set: .* may hold a password.* delete -- by_hand/,
    );
    expect(first.output).toMatch(/connections\/crm: set\nconnections\/alike: set/);
    expect([first.exitCode, first.output.includes("hunter2")]).toEqual([1, false]);
    expect(commands().filter((command) => command.startsWith("connections import"))).toHaveLength(1);

    await api("PATCH", "connections/crm", { ...crm, connection_id: "crm", extra: '{"proxy": "other"}' });
    await api("DELETE", "connections/alike");
    const connections = { crm: { type: "http", ...fields, extra }, alike: { type: "http", host: "h" } };
    const config = { project: TEST_PROJECT, disposable: true, environment: { bucket }, connections };
    writeFiles(folder, { "sync.yaml": stringify({ stacks: { [stack]: config } }) });
    const cli = (command: string, ...more: string[]) =>
      cloud.run(process.execPath, [CLI, command, "--config", "sync.yaml", ...more], { cwd: folder });
    expect((await cli("verify", "--wait", "1")).output).toMatch(
      /✗ Connections +crm differs from the config: edited in Airflow.*alike is missing: deleted/s,
    );
    expect((await cli("sync")).output).toContain("put back connections/crm\nput back connections/alike");

    await api("PATCH", "connections/crm", { ...crm, connection_id: "crm", password: "typed-in" });
    expectSuccess(await deploy({ crm: { conn_type: "http", host: "new" } }));
    const expected = { crm: ["new", null, "typed-in", {}], by_hand: ["h", null, "hunter2", {}] };
    await cloud.objects.write(bucket, "dags/connects.py", READS_CONNECTIONS);
    expectSuccess(await run(stack, "connects", "--conf", JSON.stringify(expected)));
    expect(await api("GET", "connections/alike")).toBe(404);
    expectSuccess(await deploy({}));
  });

  test("without the REST API, commands read them back", async () => {
    await deployAll();
    cloud.traffic.inject({ method: AIRFLOW_API_METHOD, effect: 403, times: 9 });
    const pools = { ...POOLS, warehouse: { ...POOLS.warehouse, slots: 5 } };
    expectSuccess(await deployStep({ ...VARIABLES, kept: "a\r\n\né " }, pools));
    expect(commands().slice(2)).toEqual(["pools list --output=json", "variables get kept"]);
  });

  test("one that a secret or an environment variable hides fails the deploy, and the secret is never read out", async () => {
    await deployAll();
    const { exitCode, output } = await deployStep({ ...VARIABLES, in_secret: "1", in_env: "2", kept: "3" });
    expect(output).toContain(
      "variables/in_secret was not set: a secret of that name in LocalFilesystemBackend",
    );
    expect(output).toContain(
      "variables/in_env was not set: the environment variable AIRFLOW_VAR_IN_ENV hides it",
    );
    expect(output).toContain("variables/kept: set");
    expect([exitCode, commands().filter((command) => command.includes(" get in_"))]).toEqual([1, []]);
  });
});

test("Airflow 3 takes many triggers at once, though SQLite has one writer", async () => {
  const { body } = await cloud.call("GET", `/composer/v1/${ENVIRONMENTS}/composer-three`);
  const trigger = (number: number) =>
    fetch(`${body.config.airflowUri}/api/v2/dags/greet/dagRuns`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${cloud.credentials.issueToken()}`,
        "content-type": "application/json",
      },
      body: JSON.stringify({ dag_run_id: `burst_${number}`, logical_date: null, conf: { name: "world" } }),
    });
  expect(await run("three", "greet", "--conf", '{"name": "world"}')).toMatchObject({ exitCode: 0 });
  const replies = await Promise.all(Array.from({ length: 12 }, (_, number) => trigger(number)));
  expect(replies.map(({ status }) => status)).toEqual(Array(12).fill(200));
});

test("429 and 5xx are retried, and start one run", async () => {
  const problems = [
    cloud.traffic.inject({ method: "composer", effect: 503 }),
    cloud.traffic.inject({ method: AIRFLOW_API_METHOD, url: "dagRuns$", effect: 429, times: 2 }),
    cloud.traffic.inject({ method: AIRFLOW_API_METHOD, url: "taskInstances", effect: 502 }),
  ];
  expect(await run("two", "wide")).toMatchObject({ exitCode: 0 });
  expect(problems.map((problem) => problem.hits)).toEqual([1, 2, 1]);
  expect(apiCalls("POST", /dagRuns$/).map((call) => call.status)).toEqual([429, 429, 200]);
});

test.each([
  ["Composer", "composer"],
  ["Airflow", AIRFLOW_API_METHOD],
])("a 403 from %s ends it at once, with no stack trace", async (_, method) => {
  const problem = cloud.traffic.inject({ method, effect: 403, times: 9, message: "Not for you." });
  const { exitCode, output } = await run("two", "greet");
  expect(output).toMatch(/^GET \S+ failed with 403: .*Not for you.\n$/);
  expect([exitCode, problem.hits]).toEqual([1, 1]);
});

test("an environment that is not there is told from a DAG that is not", async () => {
  expect(await run("absent", "greet")).toMatchObject({
    exitCode: 1,
    output: `There is no environment ${ENVIRONMENTS}/composer-absent. Run \`cdktf deploy absent\` first.\n`,
  });
});

test("a token that expires during a run ends it, with the way to a new one", async () => {
  const polled = cloud.traffic.inject({ method: AIRFLOW_API_METHOD, url: "dagRuns/manual", effect: 503 });
  const running = run("two", "wide");
  await polled.reached;
  cloud.credentials.expireTokens();
  expect(await running).toMatchObject({
    exitCode: 1,
    output: expect.stringMatching(/failed with 401.*renew GOOGLE_OAUTH_ACCESS_TOKEN/s),
  });
});

test.each([
  [["--conf", "[1]"], "Give a JSON object"],
  [["--logical-date", "01/02/2024"], "is not a date such as"],
  [["--wait", "soon"], "Give a number of seconds"],
])("%j is refused before any request", async (args, advice) => {
  expect(await run("two", "greet", ...args)).toMatchObject({
    exitCode: 1,
    output: expect.stringContaining(advice),
  });
  expect(cloud.traffic.requests).toEqual([]);
});
