import { mkdtempSync, rmSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { DEPLOYER, type LocalCloud, startLocalCloud } from "../../rehearsal/cloud";
import { ensureBigQueryEngine, ensureDiscoveryDocuments } from "../../rehearsal/tools";

export const PROJECT = "acme-dev";

export function table(name: string) {
  const [datasetId, tableId] = name.split(".");
  return { projectId: PROJECT, datasetId, tableId };
}

/** Fields from `name:TYPE` or `name:TYPE:MODE`. */
export function columns(...specs: string[]) {
  return specs.map((spec) => {
    const [name, type, mode = "NULLABLE"] = spec.split(":");
    return { name, type, mode };
  });
}

/** One local cloud for a test file, with the datasets `us` and `eu` and the bucket `files`. No test sees another's tables. */
export function useBigQuery() {
  let cloud: LocalCloud;
  let restore: () => Promise<void>;

  beforeAll(async () => {
    cloud = await startLocalCloud({
      workDir: mkdtempSync(path.join(os.tmpdir(), "bigquery-test-")),
      discoveryDir: await ensureDiscoveryDocuments(),
      projects: [PROJECT],
      bigQueryEngine: ensureBigQueryEngine,
    });
    cloud.bigquery.ensureDataset({ projectId: PROJECT, datasetId: "us" }, "US");
    cloud.bigquery.ensureDataset({ projectId: PROJECT, datasetId: "eu" }, "europe-west4");
    cloud.objects.createBucket(PROJECT, { name: "files" });
    restore = cloud.bigquery.checkpoint();
  });

  afterEach(() => restore());

  afterAll(async () => {
    await cloud.stop();
    rmSync(cloud.workDir, { recursive: true, force: true });
  });

  async function call(verb: string, resource: string, body?: object, { as = DEPLOYER, headers = {} } = {}) {
    const response = await fetch(`${cloud.url}/bigquery/v2/projects/${PROJECT}/${resource}`, {
      method: verb,
      headers: { authorization: `Bearer ${cloud.credentials.issueToken(as)}`, ...headers },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, body: text ? JSON.parse(text) : undefined };
  }

  /** Runs a job to its end, as a client does, and throws its error. */
  async function run(configuration: object, { location = "US", as = DEPLOYER } = {}) {
    const inserted = await call("POST", "jobs", { jobReference: { location }, configuration }, { as });
    if (inserted.body.error) throw new Error(inserted.body.error.message);
    const { body } = await call(
      "GET",
      `jobs/${inserted.body.jobReference.jobId}?location=${location}`,
      undefined,
      { as },
    );
    if (body.status.errorResult) throw new Error(body.status.errorResult.message);
    return body;
  }

  return {
    get cloud() {
      return cloud;
    },
    call,
    run,
    put: (name: string, seed: any) => cloud.bigquery.putTable(`${PROJECT}.${name}`, seed),
    read: (name: string): any => cloud.bigquery.readTable(`${PROJECT}.${name}`),
    sql: async (text: string) => (await cloud.bigquery.query(text, { projectId: PROJECT })).rows,
  };
}
