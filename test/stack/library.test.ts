import { cpSync, readFileSync, symlinkSync } from "node:fs";
import path from "node:path";
import { PACKAGE_ROOT } from "../../support/package-root";
import { expectSuccess, runCli, startCli } from "../rehearsal/harness";
import { folderWith, writeFiles } from "../support/files";
import { runMainQuickly } from "../support/own-app";

// examples/library: an app with no config, a project role, a Pub/Sub topic and a pipeline of its own.

const folder = folderWith();
const local = async (...args: string[]) => {
  const outcome = await runCli(["local", "--", "composer-stack", ...args], folder);
  expectSuccess(outcome);
  return outcome.stdout;
};
let rehearsed: string;

beforeAll(async () => {
  const filter = (file: string) => !/cdktf\.out|\.composer-stack$/.test(file);
  cpSync(path.join(PACKAGE_ROOT, "examples/library"), folder, { recursive: true, filter });
  symlinkSync(path.join(PACKAGE_ROOT, "node_modules"), path.join(folder, "node_modules"));
  const main = readFileSync(path.join(folder, "main.ts"), "utf8");
  writeFiles(folder, { "main.ts": main.replace("../../index", path.join(PACKAGE_ROOT, "index")) });
  rehearsed = await startCli(["rehearse", "--keep"], folder).waitFor(/Airflow is up at/);
  // The rehearsal has run the app as the example's own cdktf.json says.
  runMainQuickly(folder);
});

test("rehearse runs its pipeline, makes the check that it declares, and says that the topic was only stored", () => {
  expect(rehearsed).toMatch(/Ran +order_totals, tasks: 1 succeeded/);
  expect(rehearsed).toContain("reports.order_totals: it exists");
  expect(rehearsed).toContain("reports.order_totals: 2 rows, as expected");
  expect(rehearsed).toMatch(/stored.*google_pubsub_topic\.events/i);
  expect(rehearsed).toContain("The rehearsal passed");
});

test("describe shows the role, the topic and the pipeline", async () => {
  const text = await local("describe");
  expect(text).toMatch(/pubsub\.publisher +on the project acme-data-dev/);
  expect(text).toMatch(/does not know.*\n +google_pubsub_topic\.events +from analytics\/events/);
  expect(text).toMatch(/pipeline DAGs +order_totals/);
});

test.each(["doctor", "verify"])("%s passes, and says that it did not check the topic", async (command) => {
  const text = await local(command);
  expect(text).toMatch(/! Other resources +Not checked: google_pubsub_topic\.events/);
  expect(text).toContain("analytics: no check failed");
  if (command === "verify") expect(text).toMatch(/✓ Tables +1 table written/);
});

test("ci plans nothing, and sync pushes an edit of the pipeline's DAG and deletes nothing", async () => {
  expect(await local("ci", "plan", "analytics")).toContain("No changes.");
  const dag = readFileSync(path.join(folder, "order_totals.py"), "utf8");
  writeFiles(folder, { "order_totals.py": `${dag}# edited\n` });
  expect(JSON.parse(await local("sync", "--yes", "--json"))).toMatchObject({
    uploaded: ["dags/order_totals.py"],
    deleted: [],
  });
});
