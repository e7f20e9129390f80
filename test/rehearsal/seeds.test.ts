import { truncateSync } from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { stringify } from "yaml";
import { planRuns } from "../../scripts/rehearse/dag-runs";
import { loadSeeds } from "../../scripts/rehearse/seeds/load";
import { checkTable } from "../../scripts/rehearse/checks";
import { plantSeeds } from "../../scripts/rehearse/seeds/plant";
import { useBigQuery } from "../bigquery/client";
import { copiedTables } from "../../scripts/stack/pipeline-checks";
import { withCopySources } from "../../scripts/rehearse/pipeline-checks";
import { problemsOf, type Files, folderWith, manifestsOf, writeFiles } from "../support/synth";

const folder = folderWith({
  "config.yaml": "stacks: { dev: { project: acme-dev, pipelines: { tableCopy: { tables: list.csv } } } }",
  "list.csv":
    "Source,Target\nsales.seeded,eu.seeded\nsales.computed,eu.computed\nother-data.geo.bare,eu.bare\n",
});
const stack = manifestsOf(path.join(folder, "config.yaml")).dev;
const seedsOf = (files: Files) => loadSeeds(stack, folderWith(files));

test("the folder beside the config is found by its name, and is optional", () => {
  expect(loadSeeds(stack).tables).toEqual([]);
  writeFiles(folder, {
    "config.seeds/a.yaml":
      "tables: { d.t: { rows: [{ n: 1 }] } }\nobjects:\n  gs://${project}-raw/a/b: { text: x }",
    "config.seeds/prod-only.yaml": "stacks: [prod]\ntables: { d.u: { rows: [{ n: 1 }] } }",
    "config.seeds/empty.yml": "",
  });
  expect(loadSeeds(stack)).toMatchObject({
    tables: [{ name: "acme-dev.d.t", schema: [{ name: "n", type: "INTEGER" }], rows: [{ n: "1" }] }],
    objects: [{ bucket: "acme-dev-raw", name: "a/b", text: "x" }],
  });
  expect(problemsOf(() => loadSeeds(stack, "/no/such"))).toEqual(["There is no folder of seeds at /no/such"]);
});

test("every problem is reported at once, with its file, line and key", () => {
  const problems = problemsOf(() =>
    seedsOf({
      "a.yaml": [
        "tabels: {}",
        "tables:",
        "  just_a_name: { rows: [] }",
        "  d.both: { rows: [], file: rows.csv }",
        "objects:",
        "  gs://bucket/x: { file: absent.txt }",
        "runs:",
        "  - { dag: d, logicalDate: 01/02/2024 }",
      ].join("\n"),
      "b.yaml": [
        "tables:",
        "  d.typed: { file: rows.csv, schema: { n: INT64 } }",
        "  d.empty: { rows: [] }",
        "secrets: { variables: { api_key: x } }",
      ].join("\n"),
      "rows.csv": "n\n1\nmany\n",
    }),
  );
  expect(problems.sort()).toEqual([
    "a.yaml:1: tabels: is not a known key; did you mean tables?",
    "a.yaml:3: tables.just_a_name: is not dataset.table or project.dataset.table",
    "a.yaml:4: tables.d.both: needs exactly one of file, rows",
    expect.stringMatching(/^a.yaml:6: objects.gs:\/\/bucket\/x.file: there is no file at absent.txt/),
    "a.yaml:8: runs[0].logicalDate: is not a date such as 2024-02-01, or a time such as 2024-02-01T06:00:00Z",
    "b.yaml:2: tables.d.typed: rows.csv: line 3: Could not parse 'many' as INTEGER for field n",
    "b.yaml:3: tables.d.empty: has no rows to take the columns from; give a schema",
    "b.yaml:4: secrets.variables.api_key: is not under the stack's secrets.variables; add it there",
  ]);
});

test("a value is taken as it was typed, whatever YAML would make of it", () => {
  const yaml = `
tables:
  d.t:
    schema: { zip: STRING, total: NUMERIC, id: INT64 }
    rows: [{ zip: 01234, total: 123456789012.123456789, id: 9007199254740993 }]
objects:
  gs://bucket/version: { text: 1.10 }
runs:
  - { dag: d, conf: { limit: 5 } }`;
  expect(seedsOf({ "a.yaml": yaml })).toMatchObject({
    tables: [{ rows: [{ zip: "01234", total: "123456789012.123456789", id: "9007199254740993" }] }],
    objects: [{ text: "1.10" }],
    sequences: [[{ conf: { limit: 5 } }]],
  });
});

test("any text reaches an object or a row unchanged", () => {
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), (text) => {
      const table = { schema: { text: "STRING" }, rows: [{ text }] };
      const seeds = seedsOf({
        "a.yaml": stringify({ tables: { "d.t": table }, objects: { "gs://b1/x": { text } } }),
      });
      expect([seeds.tables[0].rows[0].text, seeds.objects[0].text]).toEqual([text, text]);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("only a copy's source that nothing seeds or computes is synthetic", () => {
  const seeds = seedsOf({
    "a.yaml": `
tables: { sales.seeded: { rows: [{ n: 1 }] } }
runs: [{ dag: d, expect: { tables: { sales.computed: { rowCount: 1 } } } }]`,
  });
  expect(
    withCopySources(seeds, copiedTables(stack)).map(({ name, location, rows }) => [
      name,
      location,
      rows.length,
    ]),
  ).toEqual([
    ["acme-dev.sales.seeded", "US", 1],
    ["other-data.geo.bare", "US", 5000],
  ]);
});

test("listed DAGs run in order, the others alone, and --dag or skip narrows them", () => {
  const seeds = seedsOf({ "a.yaml": "skip: [slow]\nruns:\n  - dag: b\n  - dag: a\n  - dag: b" });
  const plan = (dags: string[], only: string[] = []) =>
    planRuns(dags, seeds, only).flatMap((runs) => runs.map((run) => run.dagId).join(" > ") || []);
  expect(plan(["a", "b", "c", "slow"])).toEqual(["b > a > b", "c"]);
  expect(plan(["a", "b", "c", "slow"], ["a", "slow"])).toEqual(["a", "slow"]);
  expect(problemsOf(() => plan(["b"], ["z"]))).toEqual([
    "a.yaml:4: runs[1].dag: there is no DAG a; there are: b",
    "--dag: there is no DAG z; there are: b",
  ]);
});

describe("a large file", () => {
  const bq = useBigQuery();
  const yaml = `tables: { us.t: { file: t.csv, schema: { n: INT64, text: STRING } } }
runs: [{ dag: d, expect: { tables: { us.t: { file: t.csv } } } }]`;
  const lines = `1,${"x".repeat(1000)}\n`.repeat(4500);
  const seedsWith = (body: string) => seedsOf({ "a.yaml": yaml, "t.csv": `n,text\n${body}` });
  const plant = (body: string) => plantSeeds(bq.cloud, undefined, "acme-dev", seedsWith(body));

  test("is read as it is planted, with progress, and can be expected too", async () => {
    const seeds = seedsWith(lines);
    const said: string[] = [];
    let now = Date.now();
    const clock = jest.spyOn(Date, "now").mockImplementation(() => (now += 5000));
    await plantSeeds(bq.cloud, undefined, "acme-dev", seeds, (line) => said.push(line)).finally(() =>
      clock.mockRestore(),
    );
    expect(said).toEqual(["acme-dev.us.t: 2,000 rows read", "acme-dev.us.t: 4,000 rows read"]);
    expect(await checkTable(bq.cloud, "acme-dev", seeds.sequences[0][0].tables[0])).toMatchObject({
      finding: "4,500 rows, as expected",
      differences: [],
    });
  });

  test("has a bad first row reported at once, and a bad last row in the same words", async () => {
    expect(problemsOf(() => seedsWith(`many,\n${lines}`))).toEqual([
      "a.yaml:1: tables.us.t: t.csv: line 2: Could not parse 'many' as INTEGER for field n",
    ]);
    await expect(plant(`${lines}many,`)).rejects.toThrow(
      /a.yaml:1: tables.us.t: .*t.csv: line 4502: Could not parse 'many' as INTEGER for field n$/,
    );
  });

  test("is refused past either limit before any row is read", () => {
    const refusal = (limit: string) =>
      `a.yaml:1: tables.us.t: t.csv: is over the limit of ${limit} for a table's file; use a sample of its rows`;
    expect(problemsOf(() => seedsWith("x\n".repeat(5_000_001)))).toEqual([refusal("5,000,000 lines")]);
    const huge = folderWith({ "a.yaml": yaml, "t.csv": "" });
    truncateSync(path.join(huge, "t.csv"), 2 ** 30 + 1);
    expect(problemsOf(() => loadSeeds(stack, huge))).toEqual([refusal("1 GB")]);
  });
});
