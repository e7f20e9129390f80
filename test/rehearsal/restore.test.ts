import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { folderWith } from "../support/files";
import { descendantsOf, expectSuccess, runCli, startCli, survivorsOf } from "./harness";
import { CONFIG, dagWith, leavesTraces, rehearsedProject, seedsExpecting } from "./rehearsed";

const savedIn = (folder: string) => path.join(folder, ".composer-stack/rehearsed/dev");

/** What a rehearsal prints until it has chosen between a deploy and a restore. */
async function openingOf(folder: string, ...args: string[]) {
  const rehearsal = startCli(["rehearse", ...args], folder);
  const output = await rehearsal.waitFor(/Start the local cloud/);
  await rehearsal.stop();
  return output;
}

test.concurrent(
  "edited files, variables and seeds reach a restored cloud that has no trace of the last run",
  async () => {
    const folder = await rehearsedProject({
      "composer-stack.yaml": CONFIG.replace("hello, dropped: soon", "howdy"),
      "dags/traces.py": leavesTraces("second"),
      "dags/new.txt": "",
      "data/rates.txt": "2.2",
      "composer-stack.seeds/seeds.yaml": seedsExpecting("second howdy none new.txt traces.py 2.2", "again"),
    });
    rmSync(path.join(folder, "dags/old.txt"));
    const outcome = await runCli(["rehearse", "--json"], folder);
    expectSuccess(outcome);
    const { steps, summary, restoredFrom, logFolder } = JSON.parse(outcome.stdout);
    expect(steps.map(({ title }: any) => title)).toContain("Restore the last deployment");
    expect(summary.slice(2)).toEqual([
      ["Ran", "traces, tasks: 1 succeeded"],
      ["Checked", expect.stringMatching(/seen.txt: \d+ bytes, as expected/)],
      [
        "Not repeated",
        expect.stringMatching(/^the deploy, second plan and destroy, .* --fresh repeats them$/),
      ],
    ]);
    expect(Date.parse(restoredFrom)).toBeLessThan(Date.now());
    expect(outcome.output).toMatch(/passed in \d+ s on a restored deployment/);
    expect(readFileSync(path.join(logFolder, "terraform.log"), "utf8")).not.toContain("$ cdktf");
  },
);

/** The second DAG ends while the first one's callback keeps the file's processor busy. */
const CALLBACKS = `
import time
from pathlib import Path
from airflow.providers.common.compat.sdk import DAG, task

MARKS = Path("/home/airflow/gcs/data")

def wait_for(name):
    while not (MARKS / name).exists():
        time.sleep(0.1)

def linger(_context):
    (MARKS / "lingering").touch()
    wait_for("second ended")
    time.sleep(3)

with DAG("first", schedule=None, on_success_callback=linger):
    task(lambda: None, task_id="end")()

with DAG("second", schedule=None, on_success_callback=lambda _: (MARKS / "called").touch()):
    task(lambda: wait_for("lingering") or (MARKS / "second ended").touch(), task_id="end")()

with DAG("third", schedule=None):
    task(lambda: wait_for("called"), task_id="end")()
`;

test.concurrent("each of a file's DAGs has its callback called", async () => {
  const folder = await rehearsedProject({ "dags/callbacks.py": CALLBACKS });
  const dags = ["first", "second", "third"].flatMap((id) => ["--dag", id]);
  expectSuccess(await runCli(["rehearse", ...dags, "--timeout", "90"], folder));
});

test.concurrent("a task that changes what Terraform manages gets a full rehearsal, which fails", async () => {
  const task = `
def tamper():
    storage.Client().bucket(os.environ["GCS_BUCKET"]).blob("dags/old.txt").delete()
`;
  const folder = await rehearsedProject({ "dags/tamper.py": dagWith("tamper", task) });
  const { exitCode, output } = await runCli(["rehearse", "--dag", "tamper"], folder);
  expect(output).toMatch(
    /Restore the last.*changed gs:\/\/\S+dags\/old.txt, so the full rehearsal follows.*cdktf deploy.*plan straight after the deploy is not empty/s,
  );
  expect([exitCode, existsSync(savedIn(folder))]).toEqual([1, false]);
});

test.concurrent("a copy is not used once the infrastructure has changed", async () => {
  const folder = await rehearsedProject({
    "composer-stack.yaml": CONFIG.replace("access: write", "access: read"),
  });
  expect(await openingOf(folder)).toContain("Deploying afresh, as the infrastructure has changed");
});

test.concurrent("nor once the cdktf CLI is another", async () => {
  const folder = await rehearsedProject({ "node_modules/cdktf-cli/package.json": '{"version": "0.22.0"}' });
  expect(await openingOf(folder)).toContain("Deploying afresh, as composer-stack or its tools have changed");
});

test.concurrent("nor if one bit of it is wrong", async () => {
  const folder = await rehearsedProject();
  const bytes = readFileSync(savedIn(folder));
  bytes[bytes.length >> 1] ^= 1;
  writeFileSync(savedIn(folder), bytes);
  expect(await openingOf(folder)).toContain(
    "Deploying afresh, as the copy of the last deployment is damaged",
  );
});

test.concurrent(
  "--fresh deploys, and Ctrl-C then leaves no process, no work folder and no copy",
  async () => {
    const [folder, temporary] = [await rehearsedProject(), folderWith()];
    const rehearsal = startCli(["rehearse", "--fresh"], folder, { TMPDIR: temporary });
    await rehearsal.waitFor(/Start the local cloud/);
    const isBusy = (pattern: RegExp) =>
      descendantsOf(rehearsal.pid).some(({ command }) => pattern.test(command));
    while (!isBusy(/terraform.* apply/) || !isBusy(/terraform-provider-google/)) await sleep(500);
    const processes = descendantsOf(rehearsal.pid);

    const { exitCode } = await rehearsal.stop();
    expect(await survivorsOf(processes)).toEqual([]);
    expect([exitCode, existsSync(savedIn(folder))]).toEqual([130, false]);
    expect(readdirSync(temporary).filter((name) => name.startsWith("composer-stack-"))).toEqual([]);
  },
);
