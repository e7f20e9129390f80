import { columns, PROJECT, table, useBigQuery } from "./client";

const bq = useBigQuery();
const withEtag = (etag: string) => ({ headers: { "if-match": etag } });

test("a dataset's access list is kept in BigQuery's spelling, and guarded by its etag", async () => {
  const { body: made } = await bq.call("POST", "datasets", {
    datasetReference: { datasetId: "d" },
    location: "eu",
  });
  expect(made.location).toBe("EU");
  const added = [
    { role: "roles/bigquery.dataViewer", iamMember: "group:A@example.com" },
    { role: "WRITER", iamMember: "domain:example.com" },
    { role: "READER", userByEmail: "Ann@Example.com" },
    { view: table("us.v") },
  ];
  const patch = { access: [...made.access, ...added] };
  const { body } = await bq.call("PATCH", "datasets/d", patch, withEtag(made.etag));
  expect(body.access.slice(-4)).toEqual([
    { role: "READER", groupByEmail: "a@example.com" },
    { role: "WRITER", domain: "example.com" },
    { role: "READER", userByEmail: "ann@example.com" },
    { view: table("us.v") },
  ]);
  expect((await bq.call("PATCH", "datasets/d", patch, withEtag(made.etag))).status).toBe(412);
});

test.each([
  [{ access: [{ role: "READER", specialGroup: "projectReaders" }] }, /at least one OWNER/],
  [{ access: [{ role: "OWNER", userByEmail: `gone@${PROJECT}.iam.gserviceaccount.com` }] }, /gone@/],
  [{ access: [{ role: "OWNER", groupByEmail: "analysts" }] }, /unknown type/],
  [
    {
      access: [
        { role: "OWNER", domain: "example.com" },
        { role: "roles/bigquery.jobUser", domain: "example.com" },
      ],
    },
    /not supported/,
  ],
  [
    { access: [{ role: "OWNER", domain: "example.com", condition: { expression: "true &&" } }] },
    /compilation failed/,
  ],
  [{ defaultTableExpirationMs: "3599999" }, /at least 3600000/],
  [{ location: "EU" }, /cannot be changed/],
  [{ labels: { Team: "x" } }, /invalid characters/],
])("a dataset refuses %j", async (patch, refusal) => {
  expect((await bq.call("PATCH", "datasets/us", patch)).body.error.message).toMatch(refusal);
});

test("new tables take their dataset's default expiry, until it is set to 0", async () => {
  const [hour, day] = [3_600_000, 86_400_000];
  const defaults = { defaultTableExpirationMs: hour, defaultPartitionExpirationMs: day };
  await bq.call("POST", "datasets", { datasetReference: { datasetId: "brief" }, ...defaults });
  const create = async (id: string, settings: object = {}) => {
    const sent = {
      tableReference: table(`brief.${id}`),
      schema: { fields: columns("day:DATE") },
      ...settings,
    };
    const { body } = await bq.call("POST", "datasets/brief/tables", sent);
    return [
      body.expirationTime && Math.round((body.expirationTime - body.creationTime) / hour),
      body.timePartitioning?.expirationMs,
    ];
  };
  const timePartitioning = { type: "DAY", field: "day" };
  expect(await create("plain")).toEqual([1, undefined]);
  expect(await create("own", { expirationTime: String(Date.now() + day) })).toEqual([24, undefined]);
  expect(await create("daily", { timePartitioning })).toEqual([undefined, String(day)]);
  await bq.run({ copy: { sourceTable: table("brief.daily"), destinationTable: table("brief.twin") } });
  expect(bq.read("brief.twin").resource.timePartitioning.expirationMs).toBe(String(day));

  const { body } = await bq.call("PATCH", "datasets/brief", {
    defaultTableExpirationMs: 0,
    defaultPartitionExpirationMs: null,
  });
  expect(body).not.toHaveProperty("defaultTableExpirationMs");
  expect(await create("later", { timePartitioning })).toEqual([undefined, undefined]);
  expect(bq.read("brief.plain").resource.expirationTime).toBeDefined();
});

test("a dataset with tables is deleted only with deleteContents", async () => {
  bq.put("full.t", { schema: columns("n:INTEGER") });
  expect((await bq.call("DELETE", "datasets/full")).body.error.errors[0].reason).toBe("resourceInUse");
  expect((await bq.call("DELETE", "datasets/full?deleteContents=true")).status).toBe(204);
  expect((await bq.call("GET", "datasets/full")).status).toBe(404);
});

test("a table's patch adds columns and clears settings, but drops no column and changes no partitioning", async () => {
  bq.put("us.t", { schema: columns("day:DATE"), rows: [{ day: "2024-01-01" }], description: "Old" });
  const patch = async (body: object) => (await bq.call("PATCH", "datasets/us/tables/t", body)).body;
  expect(
    await patch({ description: null, schema: { fields: columns("day:DATE", "n:INT64") } }),
  ).not.toHaveProperty("description");
  expect((await bq.call("GET", "datasets/us/tables/t/data")).body.rows).toEqual([
    { f: [{ v: "2024-01-01" }, { v: null }] },
  ]);
  expect((await patch({ schema: { fields: columns("day:DATE") } })).error.code).toBe(400);
  expect((await patch({ timePartitioning: { field: "day" } })).error.message).toMatch(/partitioning spec/);
  await patch({ expirationTime: "1" });
  expect((await bq.call("GET", "datasets/us/tables/t")).status).toBe(404);
});

describe("an account", () => {
  let as: string;
  let accounts = 0;
  const query = (sql: string) => bq.run({ query: { query: sql, useLegacySql: false } }, { as });

  async function grant(dataset: string, entry: object) {
    const { access } = (await bq.call("GET", `datasets/${dataset}`)).body;
    const { status } = await bq.call("PATCH", `datasets/${dataset}`, { access: [...access, entry] });
    expect(status).toBe(200);
  }
  const role = (name: string) => ({ role: name, iamMember: as });

  beforeEach(() => {
    as = `serviceAccount:airflow-${++accounts}@${PROJECT}.iam.gserviceaccount.com`;
    bq.cloud.accounts.addAgent(as.split(":")[1]);
  });

  test("needs each permission of an extract and a load", async () => {
    bq.put("source.t", { schema: columns("n:INTEGER"), rows: [{ n: 1 }] });
    bq.put("target.t", { schema: columns("n:INTEGER") });
    const { policy } = bq.cloud.objects.bucket("files");
    const uris = ["gs://files/x-*"];
    const extract = {
      extract: { sourceTable: table("source.t"), destinationUris: uris, destinationFormat: "AVRO" },
    };
    const load = { load: { destinationTable: table("target.t"), sourceUris: uris, sourceFormat: "AVRO" } };
    const steps: [object, string, () => unknown][] = [
      [
        extract,
        "bigquery.jobs.create",
        () => bq.cloud.projects.get(PROJECT).policy.grant("roles/bigquery.jobUser", as),
      ],
      [extract, "bigquery.tables.export", () => grant("source", role("READER"))],
      [extract, "storage.objects.create", () => policy.grant("roles/storage.objectUser", as)],
      [load, "bigquery.tables.updateData", () => grant("target", role("WRITER"))],
      [load, "storage.buckets.get", () => policy.grant("roles/storage.legacyBucketReader", as)],
    ];
    for (const [job, permission, fix] of steps) {
      await expect(bq.run(job, { as })).rejects.toThrow(permission);
      expect(bq.cloud.access.denials.at(-1)).toMatchObject({ principal: as, permission });
      await fix();
    }
    await bq.run(extract, { as });
    await bq.run(load, { as });
    expect(bq.read("target.t").rows).toEqual([{ n: "1" }]);
  });

  test("cannot write what it only reads, or read through a view that is not authorized", async () => {
    bq.cloud.projects.get(PROJECT).policy.grant("roles/bigquery.jobUser", as);
    bq.put("secret.t", { schema: columns("n:INTEGER"), rows: [{ n: 1 }] });
    bq.put("shown.t", { schema: columns("n:INTEGER"), rows: [{ n: 1 }] });
    await bq.sql("CREATE VIEW shown.v AS SELECT n FROM secret.t");
    await grant("shown", role("READER"));
    await expect(query("DELETE FROM shown.t WHERE TRUE")).rejects.toThrow("bigquery.tables.updateData");
    expect(await bq.sql("SELECT n FROM shown.t")).toEqual([{ n: "1" }]);
    await expect(query("SELECT * FROM shown.v")).rejects.toThrow(
      `getData denied on table ${PROJECT}:secret.t`,
    );
    await grant("secret", { view: table("shown.v") });
    await query("SELECT * FROM shown.v");

    await grant("secret", role("READER"));
    await grant("shown", role("WRITER"));
    await query("CREATE OR REPLACE VIEW shown.plain AS SELECT n FROM secret.t");
    await expect(query("CREATE OR REPLACE VIEW shown.v AS SELECT n FROM secret.t")).rejects.toThrow(
      `datasets.update denied on dataset ${PROJECT}:shown`,
    );
    await expect(query(`SELECT 1 -- ${"x".repeat(2 ** 20)}`)).rejects.toThrow("The query is too large");
  });
});
