import { readFileSync, renameSync, rmSync } from "node:fs";
import path from "node:path";
import { AIRFLOW_API_METHOD } from "../../rehearsal/airflow";
import { SKIP_PAUSES, startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { accountWith, BUCKET, CLI, existingAccount, Project, requests } from "./support";
import { stepsInOrder } from "../support/steps";

const ODD_NAMES = ["dags/team/ünï côde #1?.py", "dags/a+b%20c ${x}.sql", "dags/.airflowignore"];
let cloud: TestCloud;
let project: Project;
let author: ReturnType<typeof accountWith>;

const sync = async (...args: string[]) => {
  const { stdout, exitCode, output } = await project.cli(["sync", "dev", "--json", ...args]);
  if (exitCode !== 0) throw new Error(output);
  return JSON.parse(stdout);
};
const stored = (name: string) => {
  const object = cloud.objects.bucket(BUCKET).objects.get(name);
  return object && readFileSync(object.file, "utf8");
};
const airflow = () => cloud.airflows[0];
const remove = (name: string) => rmSync(path.join(project.folder, name));
const writes = () => cloud.traffic.requests.filter(({ verb }) => verb !== "GET");

beforeAll(async () => {
  cloud = await startTestCloud();
  cloud.objects.createBucket(cloud.projects.add("admin-project").id, { name: "the-state", location: "US" });
  project = new Project(
    cloud,
    {
      dags: "dags",
      plugins: "plugins",
      state: { bucket: "the-state" },
      environment: existingAccount(cloud),
      variables: { team: "data", tier: "gold" },
      pools: { warehouse: { slots: 2 } },
    },
    Object.fromEntries(
      ["dags/a.py", "dags/b.py", "dags/old.py", "dags/taken.py", "plugins/p.py"].map((name) => [
        name,
        `# ${name}\n`,
      ]),
    ),
  );
});
afterEach(() => cloud.traffic.reset());
afterAll(() => cloud.stop());

test("before a deploy it writes nothing, not even to a bucket of the right name", async () => {
  cloud.objects.createBucket("admin-project", { name: BUCKET, location: "US" });
  expect(await project.cli(["sync"])).toMatchObject({
    exitCode: 1,
    output: expect.stringContaining("Run `cdktf deploy dev` first"),
  });
  expect(writes()).toEqual([]);
  cloud.objects.buckets.delete(BUCKET);
});

describe("after a deploy", () => {
  beforeAll(async () => {
    await project.synth();
    await project.apply("dev");
    // The roles that the manual gives for syncing files, which reach neither the state nor Airflow's commands.
    author = accountWith(cloud, "composer.user");
    cloud.objects.bucket(BUCKET).policy.grant("roles/storage.objectUser", author.member);
    cloud.traffic.reset();
  });

  const step = stepsInOrder(() => cloud.traffic.reset());

  step("one edit makes one upload, and nothing is downloaded, however the listing is paged", async () => {
    cloud.paging.limit = 2;
    project.write({ "dags/a.py": "# edited\n", "dags/.env": "KEY=1", "dags/.a.py.swp": "" });
    expect(await project.cli(["sync"])).toMatchObject({
      exitCode: 0,
      output: `uploaded dags/a.py\ngs://${BUCKET}: 1 file uploaded, 0 deleted, 4 unchanged\n`,
    });
    expect([stored("dags/a.py"), writes().length, requests(cloud, "storage.objects.get")]).toEqual([
      "# edited\n",
      1,
      [],
    ]);
    expect(await sync()).toMatchObject({ uploaded: [], unchanged: 5 });
    cloud.paging.limit = 1000;
  });

  step("uploads run side by side, keep any name, and outlast 429, 5xx and a lost reply", async () => {
    project.write({ ...Object.fromEntries(ODD_NAMES.map((name) => [name, name])), "dags/empty.py": "" });
    const insert = { method: "storage.objects.insert" };
    const held = cloud.traffic.inject({ ...insert, url: "airflowignore", effect: "hold" });
    const problems = [
      cloud.traffic.inject({ ...insert, url: "empty", effect: 429 }),
      cloud.traffic.inject({ ...insert, url: "\\.sql", effect: 503 }),
      cloud.traffic.inject({ ...insert, url: "team", effect: "drop", afterServing: true }),
    ];
    const syncing = sync();
    await Promise.all([held, ...problems].map(({ reached }) => reached));
    held.release();
    expect((await syncing).uploaded).toHaveLength(4);
    expect([...ODD_NAMES, "dags/empty.py"].map(stored)).toEqual([...ODD_NAMES, ""]);
  });

  step("it deletes what a deploy or this checkout put there, and nothing else", async () => {
    project.write({ "dags/draft.py": "# never deployed\n", "dags/shared.py": "# mine\n" });
    await sync();
    const foreign = [
      "dags/airflow_monitoring.py",
      "dags/by_hand.py",
      "dags/shared.py",
      "dags/taken.py",
      "data/input.csv",
    ];
    for (const name of foreign) await cloud.objects.write(BUCKET, name, "# someone else's\n");
    for (const name of ["draft", "shared", "old", "taken"]) remove(`dags/${name}.py`);

    cloud.traffic.reset();
    expect((await project.cli(["sync", "--dry-run"])).output).toContain(
      "would delete dags/old.py\nwould delete dags/draft.py\n",
    );
    expect(writes()).toEqual([]);

    project.write({ "dags/a.py": "# by a DAG author\n" });
    const byAuthor = await project.cli(["sync", "--json"], author.env);
    expect(byAuthor.exitCode).toBe(0);
    const withoutState = JSON.parse(byAuthor.stdout);
    expect(requests(cloud, "storage.objects.insert")).toMatchObject([
      { principal: author.member, status: 200 },
    ]);
    expect(withoutState.deleted).toEqual(["dags/draft.py"]);
    expect(withoutState.left).toContainEqual({
      name: "dags/old.py",
      reason: expect.stringContaining("cannot be read"),
    });

    const { deleted, left } = await sync();
    expect(deleted).toEqual(["dags/old.py"]);
    expect(left.map(({ name }: any) => name)).toEqual(["dags/by_hand.py", "dags/shared.py", "dags/taken.py"]);
    expect(foreign.filter(stored)).toEqual(foreign);
  });

  step("a teammate's checkout leaves this one's new files alone", async () => {
    const stack = { dags: "dags", state: { bucket: "the-state" } };
    const teammate = new Project(cloud, stack, { "dags/b.py": "# dags/b.py\n" });
    const { stdout } = await teammate.cli(["sync", "--json", "--dry-run"]);
    expect(JSON.parse(stdout).left.map(({ name }: any) => name)).toEqual(
      expect.arrayContaining([...ODD_NAMES, "dags/a.py"]),
    );
  });

  step("a later deploy replaces no file, and leaves nothing to do", async () => {
    const file = "google_storage_bucket_object";
    await project.synth();
    // The four new files and sync's marker enter the state, and the one that someone overwrote leaves it.
    expect(await project.plannedChanges("dev")).toEqual([
      ...Array(5).fill(`create ${file}`),
      `delete ${file}`,
      "replace terraform_data",
    ]);
    await project.terraform("dev", ["apply", "-auto-approve"]);
    const deletions = requests(cloud, "storage.objects.delete").filter(({ url }) => url.includes(BUCKET));
    expect(deletions).toMatchObject([{ url: expect.stringContaining("dags/taken.py") }]);
    expect(await project.plannedChanges("dev")).toEqual([]);
    expect(await sync()).toMatchObject({ uploaded: [], deleted: [] });
  });

  step(
    "a file that was synced and removed again is deleted by the next deploy, from any checkout",
    async () => {
      const teammate = new Project(
        cloud,
        { dags: "dags" },
        { "dags/passing.py": "1", "dags/adopted.py": "" },
      );
      await teammate.cli(["sync"]);
      teammate.write({ "dags/passing.py": "2" });
      await teammate.cli(["sync"]);
      await cloud.objects.write(BUCKET, "dags/adopted.py", "# by hand");
      expect(stored("dags/passing.py")).toBe("2");

      await project.terraform("dev", ["apply", "-auto-approve"]);
      expect(["dags/passing.py", "dags/adopted.py", "dags/by_hand.py"].map(stored)).toEqual([
        undefined,
        "# by hand",
        "# someone else's\n",
      ]);
      expect(await sync()).toMatchObject({ uploaded: [], deleted: [] });
    },
  );

  step(
    "a refused upload fails, and a file that was renamed is not deleted before its new name is in",
    async () => {
      renameSync(path.join(project.folder, "dags/b.py"), path.join(project.folder, "dags/c.py"));
      cloud.traffic.inject({ method: "storage.objects.insert", effect: 403, message: "Not for you." });
      expect(await project.cli(["sync"])).toMatchObject({
        exitCode: 1,
        output: "Uploading dags/c.py failed with 403: Not for you.\n",
      });
      expect(stored("dags/b.py")).toBeDefined();
      expect(await sync()).toMatchObject({ uploaded: ["dags/c.py"], deleted: ["dags/b.py"] });
    },
  );

  step("a file that arrives as sync is killed is still known to be this checkout's", async () => {
    project.write({ "dags/cut short.py": "# killed\n" });
    const reply = cloud.traffic.inject({
      method: "storage.objects.insert",
      effect: "hold",
      afterServing: true,
    });
    const syncing = await project.start(process.execPath, [CLI, "sync"]);
    await reply.reached;
    while (!stored("dags/cut short.py")) await new Promise(setImmediate);
    await syncing.kill("SIGKILL");
    remove("dags/cut short.py");
    expect(await sync()).toMatchObject({ deleted: ["dags/cut short.py"] });
  });

  step(
    "the first release's journal is read, and a finished upload does not claim a later one like it",
    async () => {
      const earlier = new Project(cloud, { dags: "dags" }, { "dags/same.py": "# same\n" });
      const { generation } = await cloud.objects.write(BUCKET, "dags/from before.py", "");
      earlier.write({
        [`.composer-stack/state/${TEST_PROJECT}/dev.synced`]: `${generation} dags/from before.py\n`,
      });
      const deleted = async () => JSON.parse((await earlier.cli(["sync", "--json"])).stdout).deleted;
      expect(await deleted()).toEqual(["dags/from before.py"]);

      await cloud.objects.write(BUCKET, "dags/same.py", "# same\n");
      earlier.configure({ dags: undefined });
      expect(await deleted()).toEqual([]);
      cloud.objects.delete(BUCKET, "dags/same.py");
    },
  );

  step(
    "it puts back what was edited in Airflow, and fails for someone who may only push files, unless watching",
    async () => {
      airflow().variables.set("team", "hunter2").set("by_hand", "mine").delete("tier");
      airflow().pools.set("warehouse", { slots: "9", description: "" });
      expect((await project.cli(["sync", "--dry-run"])).output).toContain("would put back variables/team\n");
      expect(writes()).toEqual([]);

      project.write({ "dags/a.py": "# files only\n" });
      const filesOnly = await project.cli(["sync"], author.env);
      expect(filesOnly.output).toMatch(
        /not put back: variables\/team, variables\/tier, pools\/warehouse; .*roles\/composer.editor/,
      );
      expect(filesOnly.output).not.toContain("hunter2");
      expect([filesOnly.exitCode, stored("dags/a.py")]).toEqual([1, "# files only\n"]);

      const asAuthor = Object.entries(author.env).map((pair) => pair.join("="));
      const watching = await project.start("env", [...asAuthor, process.execPath, CLI, "sync", "--watch"]);
      try {
        expect(await watching.expectOutput("Watching")).toContain("not put back: variables/team");
        project.write({ "dags/a.py": "# still watched\n" });
        await watching.expectOutput("uploaded dags/a.py");
      } finally {
        await watching.kill("SIGKILL");
      }

      project.configure({ disposable: false });
      expect((await project.cli(["sync"])).output).toMatch(/would put back pools\/warehouse\n.*Add --yes/s);
      project.configure({});
      expect(airflow().variables.get("team")).toBe("hunter2");

      expect((await sync()).putBack).toEqual(["variables/team", "variables/tier", "pools/warehouse"]);
      expect(Object.fromEntries(airflow().variables)).toEqual({
        team: "data",
        tier: "gold",
        by_hand: "mine",
      });
      expect(airflow().pools.get("warehouse")?.slots).toBe("2");
      expect(cloud.objects.list(BUCKET, "data/").map(({ name }) => name)).toEqual(["data/input.csv"]);
    },
  );

  step(
    "a value that is not deployed yet is left to the deploy, which could not otherwise undo it",
    async () => {
      project.configure({ variables: { team: "platform", fresh: "1" } });
      const { putBack, left } = await sync();
      project.configure({});
      const reason = expect.stringContaining("only a deploy changes that");
      expect([putBack, left.slice(-2)]).toEqual([
        [],
        [
          { name: "variables/team", reason },
          { name: "variables/fresh", reason },
        ],
      ]);
      expect(Object.fromEntries(airflow().variables)).toEqual({
        team: "data",
        tier: "gold",
        by_hand: "mine",
      });
    },
  );

  step("files move while Airflow is down, and a variable that cannot be put back fails", async () => {
    const down = cloud.traffic.inject({ method: AIRFLOW_API_METHOD, effect: 502, times: 99 });
    project.write({ "dags/a.py": "# Airflow is down\n" });
    expect(await project.cli(["sync"], SKIP_PAUSES)).toMatchObject({
      exitCode: 0,
      output: expect.stringMatching(/^uploaded dags\/a.py\n.*left variables and pools: not checked.* 502/s),
    });
    down.release();

    airflow().variables.delete("tier");
    const set = jest.spyOn(airflow().variables, "set").mockReturnValueOnce(airflow().variables);
    expect(await project.cli(["sync"])).toMatchObject({
      exitCode: 1,
      output: expect.stringContaining("variables/tier was not put back"),
    });
    set.mockRestore();
    expect((await sync()).putBack).toEqual(["variables/tier"]);
  });

  step("under a customer-managed key, whose listings have no checksums, only the edit moves", async () => {
    const { settings } = cloud.objects.bucket(BUCKET);
    settings.encryption = { defaultKmsKeyName: "projects/p/locations/us-central1/keyRings/r/cryptoKeys/k" };
    const { items } = (await cloud.call("GET", `/storage/v1/b/${BUCKET}/o`)).body;
    expect(items.filter((item: any) => item.md5Hash ?? item.crc32c)).toEqual([]);
    project.write({ "dags/c.py": "# encrypted\n" });
    expect(await sync()).toMatchObject({ uploaded: ["dags/c.py"], deleted: [] });
    delete settings.encryption;
  });

  step("a protected stack is asked about on a terminal, and refused without one", async () => {
    const answering = (answer: string) => {
      const terminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
      const script = `echo ${answer} | python3 -c '${terminal}' "$@"`;
      return cloud.run("sh", ["-c", script, "sh", process.execPath, CLI, "sync"], { cwd: project.folder });
    };
    project.configure({ disposable: false });
    project.write({ "dags/a.py": "# for production\n" });
    expect(await project.cli(["sync"])).toMatchObject({
      exitCode: 1,
      output: expect.stringMatching(/would upload dags\/a.py\n.*Add --yes/s),
    });
    expect(await answering("no")).toMatchObject({
      exitCode: 1,
      output: expect.stringContaining(`Push this to ${TEST_PROJECT}`),
    });
    expect(writes()).toEqual([]);
    expect(await answering("yes")).toMatchObject({ exitCode: 0 });
    expect(stored("dags/a.py")).toBe("# for production\n");
    project.write({ "dags/a.py": "# again\n" });
    expect(await sync("--yes")).toMatchObject({ uploaded: ["dags/a.py"] });
    project.configure({});
  });

  step(
    "--watch pushes edits, new folders and removals, survives a broken config, and ends with its token",
    async () => {
      const watching = await project.start(process.execPath, [CLI, "sync", "--watch"]);
      try {
        await watching.expectOutput("Watching");
        project.write({ "dags/new/folder/d.py": "# new\n" });
        await watching.expectOutput("uploaded dags/new/folder/d.py");
        project.configure({ regoin: "typo" });
        await watching.expectOutput("Not in sync");
        project.write({ "tables.csv": "other-project.a.one,b.one\n" });
        project.configure({ pipelines: { tableCopy: { tables: "tables.csv" } } });
        await watching.expectOutput("files uploaded");
        project.write({ "tables.csv": "other-project.a.two,b.two\n" });
        await watching.expectOutput("1 file uploaded");
        expect(stored("dags/bq_copy_eu_to_us_sample.csv")).toContain("b.two");
        remove("dags/new/folder/d.py");
        await watching.expectOutput("deleted dags/new/folder/d.py");

        cloud.credentials.expireTokens();
        project.write({ "plugins/p.py": "# too late\n" });
        await watching.expectOutput("renew GOOGLE_OAUTH_ACCESS_TOKEN");
        expect(await watching.finished).toBe(1);
      } finally {
        await watching.kill("SIGKILL");
      }
    },
  );

  step("--watch stops when the config makes the stack protected", async () => {
    const watching = await project.start(process.execPath, [CLI, "sync", "--watch"]);
    try {
      await watching.expectOutput("Watching");
      project.configure({ disposable: false });
      await watching.expectOutput("start sync again");
      expect(await watching.finished).toBe(1);
    } finally {
      await watching.kill("SIGKILL");
    }
  });
});
