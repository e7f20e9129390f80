import fc from "fast-check";
import { AIRFLOW_API_METHOD } from "../../rehearsal/airflow";
import { Checkout } from "../support/checkout";
import { SKIP_PAUSES, startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { stepsInOrder } from "../support/steps";

// One deployment, changed step by step.

const AWKWARD = {
  spaces: "  two  words ",
  quotes: `it's "quoted" \\ \`id\` $(id)`,
  lines: "one\n\ntwo\n",
  dash: "--help",
  template: "${var.x} %{if true} $${y} $$${z} %%{w} {{ ds }} $",
  empty: "",
  unicode: "é 日本 😀 <&>",
  generated: fc
    .sample(
      fc.string({ unit: fc.constantFrom("$", "%", "{", "}", '"', "\\", "~", " ", "a"), maxLength: 8 }),
      {
        seed: 283,
        numRuns: 500,
      },
    )
    .join("|"),
};
const BUCKET = `${TEST_PROJECT}-composer-dev`;
const IMPORT = "variables import data/FILE";
const FILES = {
  "dags/a.b.py": "1",
  "dags/ab.py": "2",
  "dags/pkg/__init__.py": "",
  "dags/é ${x} %{y}#?.sql": "3",
};

let cloud: TestCloud;
let checkout: Checkout;
const stack: any = {
  project: TEST_PROJECT,
  disposable: true,
  dags: "dags",
  environment: { envVariables: { GENERATED: AWKWARD.generated } },
  variables: { ...AWKWARD, team: "data" },
  pools: { warehouse: { slots: 2, description: "-50% ${x}" } },
};
const synth = () => checkout.synth({ stacks: { dev: stack } });
const airflow = () => cloud.airflows.at(-1)!;

/** Applies the config, and returns the Airflow commands that this ran. */
async function commandsOfApply() {
  airflow().commands.length = 0;
  await synth();
  await checkout.terraform("dev", ["apply", "-auto-approve"], { env: SKIP_PAUSES });
  return commands();
}

function commands() {
  return airflow().commands.map((command) =>
    command.join(" ").replace(/\/home\/airflow\/gcs\/(\w+)\/[\w-]+\.json$/, "$1/FILE"),
  );
}

const importFiles = () => cloud.objects.list(BUCKET).filter(({ name }) => name.includes("-import-"));

async function objects() {
  const { body } = await cloud.call("GET", `/storage/v1/b/${BUCKET}/o?prefix=dags/`);
  return Object.fromEntries(body.items.map((item: any) => [item.name, Number(item.size)]));
}

beforeAll(async () => {
  cloud = await startTestCloud();
  cloud.markExisting();
  checkout = new Checkout(cloud, FILES);
  await synth();
  await checkout.apply("dev");
});
afterAll(() => cloud.stop());

const step = stepsInOrder(() => cloud.traffic.reset());

step("awkward values and file names arrive intact, and the next plan is empty", async () => {
  expect(Object.fromEntries(airflow().variables)).toEqual(stack.variables);
  expect(Object.fromEntries(airflow().pools)).toEqual({
    warehouse: { slots: "2", description: "-50% ${x}" },
  });
  expect(airflow().spec.envVariables).toEqual(stack.environment.envVariables);
  expect(await objects()).toMatchObject(
    Object.fromEntries(Object.entries(FILES).map(([name, text]) => [name, text.length])),
  );
  expect(await checkout.plannedChanges("dev")).toEqual([]);
});

step("two commands set them all, with no value among their parameters, and their files are deleted", () => {
  expect(commands()).toEqual([IMPORT, "pools import data/FILE"]);
  expect(importFiles()).toEqual([]);
});

step("no token is in the state", () => {
  const { GOOGLE_OAUTH_ACCESS_TOKEN } = cloud.clientEnv();
  expect(checkout.stateText()).toContain("composer-dev");
  expect(checkout.stateText()).not.toContain(GOOGLE_OAUTH_ACCESS_TOKEN.slice(0, 12));
});

step("one byte of one DAG updates one object in place", async () => {
  checkout.write({ "dags/ab.py": "9" });
  await synth();
  expect(await checkout.plannedChanges("dev")).toEqual(["update google_storage_bucket_object"]);
});

step("the plan shows the variable that changes, and only it is sent", async () => {
  stack.variables.team = "platform";
  await synth();
  const { stdout } = await checkout.terraform("dev", ["plan"]);
  expect(stdout).toMatch(/~ team +=.*"data" -> "platform"/);
  expect(stdout).not.toContain("two  words");
  const set = jest.spyOn(airflow().variables, "set");
  expect(await commandsOfApply()).toEqual([IMPORT]);
  expect(set.mock.calls).toEqual([["team", "platform"]]);
  set.mockRestore();
  expect(airflow().restarts).toBe(0);
});

step("a value that is altered on the way fails the deploy, and the next deploy retries it", async () => {
  const { variables } = airflow();
  const set = jest
    .spyOn(variables, "set")
    .mockImplementationOnce(() => Map.prototype.set.call(variables, "team", "two"));
  stack.variables.team = "two words";
  await expect(commandsOfApply()).rejects.toThrow(/variables\/team was not set: Airflow shows another value/);
  set.mockRestore();
  expect(await commandsOfApply()).toEqual([IMPORT]);
});

step(
  "a late file is waited for, and a deployer whom webAccess shuts out reads back by commands",
  async () => {
    let looks = 0;
    airflow().sees = () => ++looks > 2;
    cloud.traffic.inject({ method: AIRFLOW_API_METHOD, effect: 403, times: 9 });
    stack.variables.spaces = '{"a":1}';
    stack.pools.warehouse.slots = 3;
    expect(await commandsOfApply()).toEqual([
      ...Array(3).fill(IMPORT),
      "pools import data/FILE",
      "pools list --output=json",
      "variables get spaces",
    ]);
    expect(airflow().variables.get("spaces")).toBe('{"a":1}');
  },
);

step(
  "a command line that sees no file fails the deploy, and one that sees only plugins/ is served there",
  async () => {
    airflow().sees = () => false;
    stack.variables.spaces = "three more words";
    await expect(commandsOfApply()).rejects.toThrow(
      /After 5 minutes, Airflow's command line sees the variables file in neither/,
    );
    expect(importFiles()).toEqual([]);

    airflow().sees = (name) => name.startsWith("plugins/");
    stack.pools.warehouse.slots = 4;
    expect((await commandsOfApply()).slice(-2)).toEqual([
      "variables import plugins/FILE",
      "pools import plugins/FILE",
    ]);
    expect([airflow().variables.get("spaces"), importFiles()]).toEqual(["three more words", []]);
    airflow().sees = () => true;
  },
);

step("what leaves the config is deleted, and what was made by hand stays", async () => {
  airflow().variables.set("by_hand", "mine");
  stack.variables = { team: "two words" };
  stack.pools = {};
  await commandsOfApply();
  expect(Object.fromEntries(airflow().variables)).toEqual({ team: "two words", by_hand: "mine" });
  expect(airflow().pools.size).toBe(0);
});

step(
  "connections are set with no update of the environment, read back without the REST API, and deleted",
  async () => {
    const extra = { "${x}": "%{y}", verify: false, retries: 2 };
    stack.connections = { crm: { type: "http", host: "crm", port: 8443, extra }, old: { type: "fs" } };
    expect(await commandsOfApply()).toEqual(["connections import data/FILE"]);
    expect(JSON.parse(airflow().connections.get("crm")!.extra)).toEqual(extra);

    cloud.traffic.inject({ method: AIRFLOW_API_METHOD, effect: 403, times: 9 });
    stack.connections = { crm: { ...stack.connections.crm, host: "new" } };
    expect((await commandsOfApply()).sort()).toEqual([
      "connections delete old",
      "connections get crm --output=json",
      expect.stringMatching(/^connections import .* --overwrite$/),
    ]);
    expect([[...airflow().connections.keys()], airflow().restarts]).toEqual([["crm"], 0]);
  },
);

step("another major Airflow is a new environment, which gets every variable", async () => {
  stack.environment.imageVersion = "composer-3-airflow-3";
  await commandsOfApply();
  expect(cloud.airflows).toHaveLength(2);
  expect(Object.fromEntries(airflow().variables)).toEqual({ team: "two words" });
  expect(airflow().connections.get("crm")).toMatchObject({ host: "new", port: 8443 });
});

step("a broken environment can be destroyed, and nothing is left", async () => {
  cloud.traffic.inject({
    method: "composer.projects.locations.environments.executeAirflowCommand",
    effect: 400,
    times: 99,
  });
  await checkout.terraform("dev", ["destroy", "-auto-approve"]);
  expect(cloud.leftovers()).toEqual([]);
});
