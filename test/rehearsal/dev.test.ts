import { rmSync } from "node:fs";
import path from "node:path";
import { type Files, writeFiles } from "../support/files";
import { descendantsOf, expectSuccess, runCli, startCli, survivorsOf } from "./harness";
import { CONFIG, dagWith, leavesTraces, rehearsedProject, seedsExpecting } from "./rehearsed";

const uses = (id: string) =>
  dagWith(id, `from helper import WORD\ndef say():\n    assert WORD == "right", WORD\n`);

async function startDev(files: Files = {}) {
  const folder = await rehearsedProject(files);
  const dev = startCli(["dev"], folder);
  let seen = (await dev.waitFor(/Watching for edits/)).length;
  const opening = await dev.waitFor(/./);
  /** Gives all that it prints for the edit, up to its verdict. */
  const after = async (edit: () => void) => {
    edit();
    const output = await dev.waitFor(new RegExp(`^[^]{${seen}}[^]*\\n[✓✗-] .* \\([\\d.]+ s\\)\\n`));
    return output.slice(seen, (seen = output.length));
  };
  return { folder, dev, opening, after, save: (edits: Files) => after(() => writeFiles(folder, edits)) };
}

test.concurrent(
  "each save reruns the DAGs that it touches, on data that no earlier run has changed",
  async () => {
    const { folder, dev, opening, after, save } = await startDev({
      "dags/lib/.airflowignore": "",
      "dags/helper.py": 'WORD = "right"',
      "dags/one.py": uses("one"),
      "dags/two.py": uses("two"),
    });
    expect(opening).toMatch(
      /Restore the last deployment.*3 DAGs imported, and none run yet.*Airflow is up at http/s,
    );

    const one = await save({ "dags/one.py": `${uses("one")}# edited` });
    expect(one).toMatch(/^\nEdited: dags\/one.py\n.*success +one.say in [\d.]+ s\n.*✓ 1 DAG passed/ms);
    expect(one).not.toMatch(/two|traces/);
    // Of the same size, which Python's cache would miss.
    const both = await save({ "dags/helper.py": 'WORD = "wrong"' });
    expect(both).toMatch(/failed +one.say.*say: AssertionError: wrong\n +Log: .*✗ Failed/s);
    expect(both).toContain("two failed");

    expect(await save({ "dags/two.py": "import airflow\ndag = 1 / 0" })).toMatch(
      /two.py does not import.*ZeroDivision.*✗/s,
    );
    expect(await after(() => rmSync(path.join(folder, "dags/two.py")))).not.toContain("does not import");
    expect(await save({ "composer-stack.yaml": "stacks: [" })).toMatch(/composer-stack.yaml:1.*✗ Failed/s);
    expect(await save({ "composer-stack.yaml": CONFIG })).toContain("- Nothing that is deployed has changed");

    const seen = (version: string, greeting: string) =>
      `${version} ${greeting} soon helper.py lib old.txt one.py traces.py 1.1`;
    const failing = await save({ "dags/traces.py": leavesTraces("again") });
    expect(failing).toMatch(/success +traces.leave.*seen.txt is wrong.*"again hello soon.*✗ Failed/s);
    const seeds = { "composer-stack.seeds/seeds.yaml": seedsExpecting(seen("again", "hello"), "other") };
    expect(await save(seeds)).toMatch(
      /Seed 0 tables and 1 object.*seen.txt: \d+ bytes, as expected.*✓ 1 DAG passed/s,
    );
    const variable = await save({ "composer-stack.yaml": CONFIG.replace("hello", "howdy") });
    expect(variable).toContain(`it starts "${seen("again", "howdy")} other"`);
    expect(variable).not.toContain("cdktf deploy");

    const renamed = { "dags/traces.py": leavesTraces("again").replace('DAG("traces"', 'DAG("renamed"') };
    expect(await save(renamed)).toMatch(/seeds.yaml:\d+: .*there is no DAG traces.*✗ Failed/s);

    const processes = descendantsOf(dev.pid);
    expectSuccess(await dev.stop());
    expect(await survivorsOf(processes)).toEqual([]);
  },
);

test.concurrent("a denial is shown with its remedy, and the config that has it is deployed", async () => {
  const { folder, dev, save } = await startDev();
  const diff = await runCli(["local", "--", "cdktf", "diff"], folder);
  expect(diff.output).toContain("No changes");

  const count = dagWith(
    "count",
    `def count():\n    bigquery.Client().query("CREATE TABLE sales.totals AS SELECT 1 AS total").result()\n`,
  );
  expect(await save({ "dags/count.py": count })).toMatch(/denied bigquery.jobs.create.*jobUser.*✗ Failed/s);
  const granted = await save({
    "composer-stack.yaml": `${CONFIG}    datasets: { sales: { access: write } }\n`,
  });
  expect(granted).toMatch(/✓ cdktf deploy.*success +count.count.*✓ 1 DAG passed/s);
  expect(granted).not.toContain("denied");
  // The table is gone again, or this would fail.
  expect(await save({ "dags/count.py": `${count}# edited` })).toContain("✓ 1 DAG passed");
  expect((await runCli(["local", "--sql", "SELECT * FROM sales.totals"], folder)).output).toBe("total\n1\n");

  const plugin = { "plugins/words.py": "from helper import WORD", "dags/helper.py": 'WORD = "right"' };
  expect(await save({ ...plugin, "dags/count.py": uses("count") })).toMatch(/success +count.say/);
  expect(await save({ "dags/helper.py": 'WORD = "wrong"' })).toContain("AssertionError: wrong");
  await dev.stop();
});
