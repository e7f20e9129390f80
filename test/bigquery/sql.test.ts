import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { compareTables, syntheticTrips } from "../../rehearsal/data";
import { runProcess } from "../../support/processes";
import { ensureBigQueryEngine } from "../../rehearsal/tools";
import { columns, PROJECT, table, useBigQuery } from "./client";
import { EVERY_TYPE } from "./every-type";

const bq = useBigQuery();
const numbers = (...values: number[]) => ({ schema: columns("n:INTEGER"), rows: values.map((n) => ({ n })) });
const query = (text: string, options = {}) => ({ query: { query: text, useLegacySql: false, ...options } });

test("every type passes through the engine unchanged", async () => {
  bq.put("us.all_types", EVERY_TYPE);
  expect(await bq.sql("SELECT * FROM us.all_types ORDER BY id DESC")).toEqual(bq.read("us.all_types").rows);
});

test("a BIGNUMERIC that the engine would round fails the query instead", async () => {
  bq.put("us.wide", { schema: columns("n:BIGNUMERIC"), rows: [{ n: "0.0000000000000000001" }] });
  await expect(bq.sql("SELECT * FROM us.wide")).rejects.toThrow(/does not support SQL on a BIGNUMERIC wider/);
  expect(await bq.sql("SELECT 'wide' AS word")).toEqual([{ word: "wide" }]);
});

test("a bare count needs no scan, so it works on any table", async () => {
  bq.put("us.counted", { schema: columns("n:BIGNUMERIC"), rows: [{ n: "1e30" }, {}] });
  const count = `SELECT COUNT(*) FROM \`${PROJECT}.us.counted\``;
  expect(await bq.sql(count)).toEqual([{ f0_: "2" }]);
  await expect(bq.run(query(count), { location: "EU" })).rejects.toThrow(/not found in location EU/);
});

test("named arguments that the emulator lacks are accepted", async () => {
  const sql = `SELECT ST_GEOGFROMTEXT('POINT(1 2)', oriented => TRUE) AS place,
    PARSE_JSON('[1]', wide_number_mode => 'round') AS doc`;
  expect(await bq.sql(sql)).toEqual([{ place: "POINT(1 2)", doc: "[1]" }]);
});

test("a query sees each new version of a table, and DML keeps its metadata", async () => {
  bq.put("us.trips", syntheticTrips({ rows: 5 }));
  expect(await bq.sql("SELECT COUNT(*) AS n FROM us.trips")).toEqual([{ n: "5" }]);
  bq.put("us.trips", { ...syntheticTrips({ rows: 30 }), labels: { team: "data" } });
  const before = bq.read("us.trips").resource;
  const job = await bq.run(query("DELETE FROM us.trips WHERE trip_id > 20"));
  expect(job.statistics.query.numDmlAffectedRows).toBe("10");
  const after = bq.read("us.trips");
  expect(compareTables(syntheticTrips({ rows: 20 }), after)).toEqual([]);
  expect(after.resource).toMatchObject({ labels: { team: "data" }, schema: before.schema });
  expect(Number(after.resource.lastModifiedTime)).toBeGreaterThan(Number(before.lastModifiedTime));
});

test("a failed transaction changes nothing; a failed script keeps its earlier statements", async () => {
  bq.put("us.kept", numbers(1));
  const { etag } = bq.read("us.kept").resource;
  const script = "TRUNCATE TABLE us.kept; INSERT INTO us.kept (n) SELECT ERROR('halfway');";
  await expect(bq.sql(`BEGIN TRANSACTION; ${script} COMMIT TRANSACTION;`)).rejects.toThrow(/halfway/);
  expect(bq.read("us.kept")).toMatchObject({ rows: [{ n: "1" }], resource: { etag } });
  await expect(bq.sql(script)).rejects.toThrow(/halfway/);
  expect(bq.read("us.kept").rows).toEqual([]);
});

test("MERGE and temporary tables work", async () => {
  bq.put("us.merged", numbers(1));
  await bq.sql(`CREATE TEMP TABLE fresh AS SELECT n FROM UNNEST([1, 2]) AS n;
    MERGE us.merged AS t USING fresh AS s ON t.n = s.n WHEN NOT MATCHED THEN INSERT (n) VALUES (s.n);`);
  expect(await bq.sql("SELECT n FROM us.merged ORDER BY n")).toEqual([{ n: "1" }, { n: "2" }]);
});

test("DDL makes, alters and drops tables", async () => {
  await bq.sql("CREATE TABLE us.made (day DATE NOT NULL, k STRING) PARTITION BY day CLUSTER BY k");
  await bq.sql("ALTER TABLE us.made ADD COLUMN extra INT64");
  expect(bq.read("us.made").resource).toMatchObject({
    schema: { fields: columns("day:DATE:REQUIRED", "k:STRING", "extra:INTEGER") },
    timePartitioning: { type: "DAY", field: "day" },
    clustering: { fields: ["k"] },
  });
  await expect(bq.sql("CREATE OR REPLACE TABLE us.made (k STRING)")).rejects.toThrow(
    /different partitioning/,
  );
  await bq.sql("DROP TABLE us.made");
  expect((await bq.call("GET", "datasets/us/tables/made")).status).toBe(404);
});

test("a view is checked when saved, and follows its table", async () => {
  bq.put("us.base", numbers(1, 5));
  const view = (sql: string) => ({
    tableReference: table("us.big"),
    view: { query: sql, useLegacySql: false },
  });
  expect((await bq.call("POST", "datasets/us/tables", view("SELECT nope FROM us.base"))).status).toBe(400);
  const made = await bq.call("POST", "datasets/us/tables", view("SELECT n AS big FROM us.base WHERE n > 2"));
  expect(made.body).toMatchObject({ type: "VIEW", schema: { fields: [{ name: "big" }] } });
  await bq.sql("CREATE VIEW us.doubled AS SELECT big * 2 AS twice FROM us.big");
  bq.put("us.base", numbers(1, 7));
  expect(await bq.sql("SELECT * FROM us.doubled")).toEqual([{ twice: "14" }]);
});

test("parameters are values, and results are paged", async () => {
  const name = "C\u00f4te d'Ivoire";
  const parameter = { name: "name", parameterType: { type: "STRING" }, parameterValue: { value: name } };
  const sql = "SELECT @name AS name, TIMESTAMP '1970-01-01 00:00:01.5' AS t FROM UNNEST([1, 2, 3])";
  const { jobReference } = await bq.run(query(sql, { queryParameters: [parameter] }));
  const first = await bq.call("GET", `queries/${jobReference.jobId}?maxResults=2`);
  expect(first.body).toMatchObject({
    totalRows: "3",
    rows: Array(2).fill({ f: [{ v: name }, { v: "1.5" }] }),
  });
  const rest = await bq.call("GET", `queries/${jobReference.jobId}?pageToken=${first.body.pageToken}`);
  expect(rest.body.rows).toHaveLength(1);
  expect(rest.body.pageToken).toBeUndefined();
});

test("a destination takes the result's schema on WRITE_TRUNCATE, and keeps its own on WRITE_TRUNCATE_DATA", async () => {
  const into = (writeDisposition: string) =>
    query("SELECT 2 AS n", { destinationTable: table("us.out"), writeDisposition });
  bq.put("us.out", { schema: columns("n:INTEGER:REQUIRED", "note:STRING"), rows: [{ n: 1 }] });
  await bq.run(into("WRITE_TRUNCATE_DATA"));
  expect(bq.read("us.out")).toMatchObject({
    schema: [{ mode: "REQUIRED" }, {}],
    rows: [{ n: "2", note: null }],
  });
  await bq.run(into("WRITE_TRUNCATE"));
  expect(bq.read("us.out").schema).toEqual(columns("n:INTEGER"));
});

test("a query cannot reach a dataset in another location", async () => {
  bq.put("eu.there", numbers(1));
  bq.put("us.here", numbers());
  await expect(bq.run(query("INSERT INTO us.here (n) SELECT n FROM eu.there"))).rejects.toThrow(
    `Dataset ${PROJECT}:eu was not found in location US`,
  );
  expect(await bq.sql("SELECT n FROM eu.there")).toEqual([{ n: "1" }]);
  expect(await bq.sql("SELECT n FROM us.here")).toEqual([]);
});

test("a job says when a row access policy applied", async () => {
  bq.put("us.guarded", { ...numbers(1), rowAccessPolicies: ["only_mine"] });
  const { statistics } = await bq.run(query("SELECT COUNT(*) FROM us.guarded"));
  expect(statistics.rowLevelSecurityStatistics).toEqual({ rowLevelSecurityApplied: true });
});

test("what the engine would do out of sight is refused", async () => {
  await expect(bq.run({ query: { query: "SELECT 1" } })).rejects.toThrow(/legacy SQL/);
  await expect(bq.sql("CREATE SCHEMA other")).rejects.toThrow(/does not support/);
  const exportData = "EXPORT DATA OPTIONS (uri = 'gs://files/x*', format = 'CSV') AS SELECT 1";
  await expect(bq.sql(exportData)).rejects.toThrow(/does not support/);
});

test("a query finds what it names indirectly, whichever datasets the one before it used", async () => {
  bq.put("logs.day_1", numbers(1));
  bq.put("logs.day_2", numbers(2));
  await bq.sql("CREATE FUNCTION logs.twice(n INT64) AS (n * 2)");
  await bq.sql("SELECT 1");
  expect(await bq.sql("SELECT logs.twice(SUM(n)) AS n FROM `logs.day_*`")).toEqual([{ n: "6" }]);
  expect(await bq.sql("SELECT table_name FROM logs.INFORMATION_SCHEMA.COLUMNS")).toHaveLength(2);
  expect(await bq.sql("EXECUTE IMMEDIATE 'SELECT n FROM lo' || 'gs.day_1'")).toEqual([{ n: "1" }]);
  await bq.run(
    query("DELETE FROM day_1 WHERE TRUE", { defaultDataset: { ...table("logs"), tableId: undefined } }),
  );
  expect(bq.read("logs.day_1").rows).toEqual([]);
  bq.cloud.bigquery.putTable("other-data.d.t", numbers(1));
  await expect(bq.sql("SELECT * FROM `other-data.absent.t`")).rejects.toThrow(/Not found: Dataset/);
});

test("time travel is answered back to a table's last change, and refused before it", async () => {
  bq.put("us.past", numbers(1));
  await bq.sql("SELECT * FROM us.past");
  const asOf = (time: string) => bq.sql(`SELECT n FROM us.past FOR SYSTEM_TIME AS OF ${time}`);
  expect(await asOf("CURRENT_TIMESTAMP()")).toEqual([{ n: "1" }]);
  await expect(asOf("TIMESTAMP '2020-01-01'")).rejects.toThrow(/does not support time travel/);
});

test("a checkpoint puts back datasets, tables, rows, routines and jobs, any number of times", async () => {
  const { bigquery, traffic } = bq.cloud;
  bq.put("us.noted", numbers(1));
  bq.put("us.dropped", numbers(2));
  await bq.sql("CREATE FUNCTION us.answer() AS (1)");
  const state = () => [bigquery.tableNames(), bq.read("us.noted"), bigquery.jobs()];
  const before = state();
  const restore = bigquery.checkpoint();

  for (const routines of [
    "",
    "CREATE OR REPLACE FUNCTION us.answer() AS (2); CREATE FUNCTION us.extra() AS (3)",
  ]) {
    bq.put("later.t", numbers(3));
    await bq.sql(`INSERT INTO us.noted (n) VALUES (5); DROP TABLE us.dropped; ${routines}`);
    const held = traffic.inject({ method: "job.query", body: "TRUNCATE", effect: "hold" });
    await bq.call("POST", "jobs", { configuration: query("TRUNCATE TABLE us.noted") });
    await restore();
    held.release();

    expect(state()).toEqual(before);
    expect(bigquery.hasDataset(table("later"))).toBe(false);
    expect(await bq.sql("SELECT n, us.answer() AS answer FROM us.noted")).toEqual([{ n: "1", answer: "1" }]);
    await expect(bq.sql("SELECT us.extra()")).rejects.toThrow(/extra/);
  }
});

describe("SQL cannot reach the user's files", () => {
  const REFUSED = /disabled|not allowed|Could not open GDAL/i;
  const folder = () => bq.cloud.workDir;
  beforeAll(() => {
    writeFileSync(`${folder()}/private.csv`, "word\nhidden\n");
    const place = { type: "Feature", properties: { word: "hidden" }, geometry: null };
    writeFileSync(`${folder()}/private.json`, JSON.stringify(place));
  });

  test.each([
    "SELECT content FROM read_text('FOLDER/private.csv')",
    "SELECT content FROM read_blob('../../private.csv')",
    "SELECT content FROM read_text('data/../../../private.csv')",
    "SELECT * FROM read_csv('FOLDER/private.csv')",
    "SELECT word FROM st_read('FOLDER/private.json')",
    "SELECT word FROM st_read('/vsisubfile/0,FOLDER/private.json')",
    `EXECUTE IMMEDIATE "SELECT content FROM read_text('FOLDER/private.csv')"`,
    "COPY (SELECT 1) TO 'FOLDER/written.csv'",
  ])("%s", async (text) => {
    const sql = text.replace("FOLDER", folder());
    await expect(bq.sql(sql)).rejects.toThrow(REFUSED);
    await expect(bq.run(query(sql))).rejects.toThrow(REFUSED);
    expect(existsSync(`${folder()}/written.csv`)).toBe(false);
  });
});

test("Parquet loads by BigQuery's conversions", async () => {
  const file = `${bq.cloud.workDir}/rows.parquet`;
  const script = `import sys, pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.table({"small": pa.array([1], pa.int8()), "a.b": pa.array([1500], pa.timestamp("ms"))}), sys.argv[1])`;
  await runProcess((await ensureBigQueryEngine()).python, ["-c", script, file]);
  await bq.cloud.objects.write("files", "rows.parquet", readFileSync(file));
  const load = {
    sourceUris: ["gs://files/rows.parquet"],
    sourceFormat: "PARQUET",
    destinationTable: table("us.pq"),
  };
  await expect(bq.run({ load })).rejects.toThrow(/Invalid field name "a.b"/);
  await bq.run({ load: { ...load, columnNameCharacterMap: "V2" } });
  expect(bq.read("us.pq").rows).toEqual([{ small: "1", a_b: "1970-01-01T00:00:01.500000Z" }]);
});
