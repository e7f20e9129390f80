import { readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { DATA_LEDGER } from "../../scripts/data/ledger";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { BUCKET, CLI, existingAccount, messages, Project, requests } from "./support";
import { stepsInOrder } from "../support/steps";

// One deployment, changed step by step, in a bucket that is not the stack's own.

const ODD = "models/é ${x} #1? 😀.sql";
const MODELS = Array.from({ length: 1200 }, (_, index) => `models/m${index}.sql`);
const TASKS_FILES = ["data/models/by_task.sql", "data/target/manifest.json", "data/zzz.csv"];

let cloud: TestCloud;
let project: Project;

const stored = (name: string) => {
  const object = cloud.objects.find(BUCKET, name);
  return object ? readFileSync(object.file, "utf8") : undefined;
};
const byTask = (name: string) => cloud.objects.write(BUCKET, name, "a task's");
const remove = (name: string) => rmSync(path.join(project.folder, name), { recursive: true });
const sync = async (...args: string[]) => JSON.parse((await project.cli(["sync", "--json", ...args])).stdout);
const aboutData = () => cloud.traffic.requests.filter(({ url }) => /(\/o\/|=)data(%2F|\/)/.test(url));

async function deploy() {
  await project.synth();
  return (await project.terraform("dev", ["apply", "-auto-approve"])).stdout;
}

async function verified() {
  const { Files } = await project.checks("verify");
  return Files.problems.map(({ level, message }: any) => `${level}: ${message}`);
}

beforeAll(async () => {
  cloud = await startTestCloud();
  cloud.objects.createBucket(TEST_PROJECT, { name: BUCKET, location: "us-central1" });
  const local = [
    "dbt_project.yml",
    "lock.yml",
    "old.sql",
    "taken.sql",
    "target/manifest.json",
    ODD,
    ...MODELS,
  ];
  project = new Project(
    cloud,
    { data: "dbt", environment: { ...existingAccount(cloud), bucket: BUCKET } },
    { ...Object.fromEntries(local.map((name) => [`dbt/${name}`, `# ${name}`])), "dbt/empty.txt": "" },
  );
  for (const name of TASKS_FILES) await byTask(name);
  await cloud.objects.write(BUCKET, "data/dbt_project.yml", "# dbt_project.yml");
  await project.synth();
  await project.apply("dev");
});
afterAll(() => cloud.stop());

const step = stepsInOrder(() => {
  cloud.traffic.reset();
  expect(TASKS_FILES.map(stored)).toEqual(TASKS_FILES.map(() => "a task's"));
});

step(
  "the files arrive, and among thousands of a task's, a plan makes no request for them and verify three",
  async () => {
    expect([`data/${ODD}`, "data/models/m1199.sql", "data/empty.txt"].map(stored)).toEqual([
      `# ${ODD}`,
      "# models/m1199.sql",
      "",
    ]);
    await Promise.all(Array.from({ length: 4000 }, (_, index) => byTask(`data/exports/${index}.csv`)));
    cloud.traffic.reset();
    expect(await project.plannedChanges("dev")).toEqual([]);
    expect(aboutData()).toEqual([]);
    expect((await project.checks("verify")).Files).toMatchObject({
      status: "ok",
      summary: "1,206 files, with equal checksums",
    });
    expect(aboutData()).toHaveLength(3);
  },
);

step("a deploy shows and moves what changed, and leaves what a task has rewritten", async () => {
  for (const name of ["data/lock.yml", "data/taken.sql"]) await byTask(name);
  remove("dbt/models");
  project.write({ "dbt/models/m1.sql": "edited", "dbt/models/m2.sql": "# models/m2.sql" });
  for (const name of ["old.sql", "taken.sql"]) remove(`dbt/${name}`);
  cloud.traffic.inject({ method: "storage.objects.insert", url: "m1", effect: "drop", afterServing: true });

  const output = await deploy();
  expect(output).toMatch(/~ "data\/models\/m1.sql" += ".*" -> ".*"/);
  expect(output).toContain("left data/lock.yml: a task or a person has rewritten it since its upload");
  expect(output).toContain("left data/taken.sql: it has left the config");
  expect(output).toContain("data/: 1 file uploaded, 1200 deleted, 3 unchanged");
  expect(["models/m1.sql", "old.sql", "lock.yml", "taken.sql"].map((name) => stored(`data/${name}`))).toEqual(
    ["edited", undefined, "a task's", "a task's"],
  );
  expect(await verified()).toEqual([expect.stringMatching(/^warning: data\/lock.yml differs/)]);
});

step(
  "a file that both a task and the config have written stops the upload, until sync is told to overwrite",
  async () => {
    project.write({ "dbt/lock.yml": "newer", "dbt/taken.sql": "back", "dbt/models/m1.sql": "again" });
    await expect(deploy()).rejects.toThrow(
      /data\/lock.yml was not uploaded: .*local file has changed too.*data\/taken.sql was not uploaded: the bucket has another/s,
    );
    expect(stored("data/models/m1.sql")).toBe("edited");
    expect(await project.cli(["sync"])).toMatchObject({
      exitCode: 1,
      output: expect.stringMatching(
        /^uploaded data\/models\/m1.sql\n.*lock.yml was not uploaded.*--overwrite/s,
      ),
    });
    expect(stored("data/lock.yml")).toBe("a task's");
    expect((await sync("--overwrite")).uploaded).toEqual(["data/lock.yml", "data/taken.sql"]);
    expect(await deploy()).toContain("data/: 0 files uploaded, 0 deleted, 6 unchanged");
  },
);

step(
  "sync puts back a deleted file, however the listing is paged, and under a key that hides checksums",
  async () => {
    const { settings } = cloud.objects.bucket(BUCKET);
    settings.encryption = { defaultKmsKeyName: "projects/p/locations/us-central1/keyRings/r/cryptoKeys/k" };
    cloud.paging.limit = 2;
    cloud.objects.delete(BUCKET, "data/taken.sql");
    expect(await verified()).toEqual([
      "failed: data/taken.sql has been deleted from the bucket since its upload",
    ]);
    expect(requests(cloud, "storage.objects.get").filter(({ url }) => url.includes("/o/data"))).toEqual([]);
    expect(await sync()).toMatchObject({ uploaded: ["data/taken.sql"], unchanged: 5 });
    cloud.paging.limit = 1000;
    delete settings.encryption;
  },
);

step("a task that writes a file while it is being uploaded keeps it", async () => {
  project.write({ "dbt/raced.csv": "ours" });
  const held = cloud.traffic.inject({ method: "storage.objects.insert", url: "raced", effect: "hold" });
  const syncing = project.cli(["sync"]);
  await held.reached;
  await byTask("data/raced.csv");
  held.release();
  expect(await syncing).toMatchObject({ exitCode: 1, output: expect.stringContaining("during the upload") });
  remove("dbt/raced.csv");
  expect([(await sync()).deleted, stored("data/raced.csv")]).toEqual([[], "a task's"]);
});

step(
  "what sync added is deleted once it is dropped: by this checkout's sync, even a killed one's, or by any deploy",
  async () => {
    project.write({ "dbt/draft.sql": "draft" });
    const upload = { method: "storage.objects.insert", url: "draft", afterServing: true };
    const reply = cloud.traffic.inject({ ...upload, effect: "hold" });
    const syncing = await project.start(process.execPath, [CLI, "sync"]);
    await reply.reached;
    while (!stored("data/draft.sql")) await new Promise(setImmediate);
    await syncing.kill("SIGKILL");
    remove("dbt/draft.sql");

    const teammate = new Project(
      cloud,
      { data: "dbt", environment: { bucket: BUCKET } },
      { "dbt/theirs.sql": "1" },
    );
    expect((await teammate.cli(["sync"])).output).toContain("left data/draft.sql");
    expect(await sync()).toMatchObject({ deleted: ["data/draft.sql"], left: [{ name: "data/theirs.sql" }] });
    expect(await deploy()).toContain("data/: 0 files uploaded, 1 deleted, 6 unchanged");
  },
);

step("the files go when the key is removed, and when the stack is destroyed", async () => {
  const ours = () => [DATA_LEDGER, "data/lock.yml", "data/models/m1.sql"].filter((name) => stored(name));
  project.configure({ data: undefined });
  expect(messages((await project.checks("verify")).Files)).toContain(
    "data/lock.yml has left the config, but not the bucket",
  );
  await deploy();
  expect(ours()).toEqual([]);

  project.configure({});
  await deploy();
  expect(ours()).toHaveLength(3);
  await project.terraform("dev", ["destroy", "-auto-approve"]);
  expect(ours()).toEqual([]);
});
