import path from "node:path";
import { gzipSync } from "node:zlib";
import { collectRows, compareTables, concatRows, parseSchema, readSeedFile } from "../../rehearsal/data";
import { MOST_UNPACKED_ROWS } from "../../rehearsal/data/rows";
import { folderWith, problemsOf } from "../support/synth";
import { columns, table, useBigQuery } from "./client";

const bq = useBigQuery();
const COUNT = MOST_UNPACKED_ROWS + 2345;
const schema = parseSchema(columns("n:INTEGER", "note:STRING"));
// Characters of several bytes, and line breaks in quotes, fall on the edges of the readers' chunks.
const NOTES = ['€€€€€ "é"\n€€€€€', "", null];
const rows = Array.from({ length: COUNT }, (_, n) => ({ n: String(n), note: NOTES[n % 3] }));
const csvOf = (all: typeof rows) =>
  `n,note\r\n${all.map(({ n, note }) => `${n},${note === null ? "" : `"${note.replaceAll('"', '""')}"`}\r\n`).join("")}`;
const jsonOf = (all: object[]) => all.map((row) => JSON.stringify(row)).join("\n");
const seed = (name: string, text: string, given?: typeof schema) =>
  readSeedFile(path.join(folderWith({ [name]: text }), name), given);
const expectRows = (found: Iterable<object>, wanted: object[]) =>
  expect(JSON.stringify([...found]) === JSON.stringify(wanted)).toBe(true);

test("packed rows slice and join as an array does", () => {
  const packed = concatRows([rows.slice(0, 3), collectRows(rows, (row) => row), rows.slice(0, 5)]);
  const plain = [...rows.slice(0, 3), ...rows, ...rows.slice(0, 5)];
  expect([Array.isArray(packed), packed.length]).toEqual([false, plain.length]);
  for (const start of [0, 2, 2001, 10_002, COUNT, COUNT + 7, COUNT + 9])
    expect(packed.slice(start, start + 6)).toEqual(plain.slice(start, start + 6));
  expectRows(JSON.parse(JSON.stringify(packed)), plain);
});

test.each([
  ["t.csv", csvOf, COUNT + COUNT / 3 + 2],
  ["t.jsonl", jsonOf, COUNT + 1],
])("all of %s is read, and its last row counts for types and errors", (name, write, lastLine) => {
  expectRows(seed(name, write(rows), schema).rows, rows);
  const withFloat = write([...rows, { n: "0.5", note: null }]);
  expect(seed(name, withFloat).schema[0].type).toBe("FLOAT");
  expect(problemsOf(() => seed(name, withFloat, schema))).toEqual([
    `${name}: line ${lastLine}: Could not parse '0.5' as INTEGER for field n`,
  ]);
});

test("a comparison finds the one row that differs, in any order", () => {
  const packed = (all: typeof rows) => ({ schema, rows: collectRows(all, (row) => row) });
  expect(compareTables(packed(rows), packed(rows.toReversed()))).toEqual([]);
  expect(compareTables(packed(rows), packed(rows.with(COUNT - 1, rows[1])))).toEqual([
    `${COUNT} rows, expected ${COUNT}: 1 missing, 1 unexpected`,
    `missing row: {"n":"${COUNT - 1}","note":null}`,
    'unexpected row: {"n":"1","note":""}',
  ]);
});

test("SQL reads and changes every row, and never sees a table that is gone", async () => {
  bq.put("us.large", { schema, rows });
  const restore = bq.cloud.bigquery.checkpoint();
  await bq.sql("DELETE FROM us.large WHERE n = 0");
  expectRows(bq.read("us.large").rows, rows.slice(1));
  await restore();
  expectRows(await bq.sql("SELECT * FROM us.large ORDER BY n"), rows);
  await bq.sql("SELECT 1");
  expect(await bq.sql("SELECT COUNT(n) AS n FROM us.large")).toEqual([{ n: String(COUNT) }]);
  await bq.call("DELETE", "datasets/us/tables/large");
  await expect(bq.sql("SELECT n FROM us.large")).rejects.toThrow(/Not found: Table/);
});

test("a load, an extract of at most 100 files and a load of those keep every row", async () => {
  await bq.cloud.objects.write("files", "rows.csv.gz", gzipSync(csvOf(rows)));
  const csv = {
    sourceUris: ["gs://files/rows.csv.gz"],
    schema: { fields: schema },
    skipLeadingRows: 1,
    allowQuotedNewlines: true,
  };
  await bq.run({ load: { ...csv, destinationTable: table("us.source") } });
  const uris = ["gs://files/shard-*"];
  const { statistics } = await bq.run({
    extract: { sourceTable: table("us.source"), destinationUris: uris, destinationFormat: "AVRO" },
  });
  expect(statistics.extract.destinationUriFileCounts).toEqual(["100"]);
  await bq.run({ load: { sourceUris: uris, sourceFormat: "AVRO", destinationTable: table("us.target") } });
  expectRows(bq.read("us.target").rows, rows);
});
