import path from "node:path";
import { type LocalAirflow, LocalAirflowHost, signInUrl, startDownloadProxy } from "../../rehearsal/airflow";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { FOREIGN_HEADERS, statusOf } from "../support/http";
import { folderWith } from "../support/files";

describe.each([
  [2, "/api/v1/pools"],
  [3, "/api/v2/pools"],
] as const)("Airflow %i", (airflowMajor, api) => {
  let cloud: TestCloud;
  let airflow: LocalAirflow;

  beforeAll(async () => {
    cloud = await startTestCloud();
    const host = new LocalAirflowHost({
      workFolder: cloud.folder,
      logFolder: path.join(cloud.folder, "logs"),
    });
    const spec = {
      airflowMajor,
      project: TEST_PROJECT,
      location: "us-central1",
      environmentName: "door",
      uuid: "0",
      imageVersion: `composer-3-airflow-${airflowMajor}`,
      bucket: "door",
      serviceAccount: `worker@${TEST_PROJECT}.iam.gserviceaccount.com`,
      pypiPackages: {},
      envVariables: {},
      airflowConfigOverrides: {},
    };
    cloud.objects.createBucket(TEST_PROJECT, { name: spec.bucket });
    airflow = await host.start(spec, cloud);
  });
  afterAll(async () => {
    await airflow.stop();
    await cloud.stop();
  });

  test("only the printed link signs a browser in, and its cookie serves no other page", async () => {
    for (const url of [`${airflow.uri}/`, airflow.uri + api, signInUrl(airflow.uri, "guess")]) {
      const response = await fetch(url, { redirect: "manual" });
      expect([response.status, response.headers.get("set-cookie")]).toEqual([401, null]);
    }
    const link = signInUrl(airflow.uri, cloud.credentials.issueToken());
    const cookie = (await fetch(link, { redirect: "manual" })).headers.get("set-cookie")!.split(";")[0];
    const own = { cookie, origin: airflow.uri, "sec-fetch-site": "same-origin" };
    expect(await statusOf(airflow.uri + api, { headers: own })).toBe(200);
    for (const foreign of FOREIGN_HEADERS)
      expect(await statusOf(airflow.uri + api, { headers: { cookie, ...foreign } })).toBe(403);
  });

  test("the web server behind the front door answers nobody else", async () => {
    const behind = `http://127.0.0.1:${await (await airflow["supervisor"]).port}`;
    for (const headers of [{}, { "x-front-door-key": "guess" }, ...FOREIGN_HEADERS])
      expect(await statusOf(behind + api, { headers })).toBe(403);
    for (const headers of [{ host: "page.example" }, { origin: "https://page.example" }])
      expect(await statusOf(`${behind}/execution/health`, { headers })).toBe(403);
  });
});

test("the download proxy serves a seed to a proxy's client, and not to a page under the seed's host name", async () => {
  const folder = folderWith({ "rows.csv": "1\n" });
  const seed = "http://data.example/rows.csv";
  const proxy = await startDownloadProxy(new Map([[seed, path.join(folder, "rows.csv")]]), folder, []);
  const headers = { host: "data.example" };
  const statuses = [
    await statusOf(proxy.url, { path: seed, headers }),
    await statusOf(proxy.url, { path: "/rows.csv", headers }),
  ];
  await proxy.close();
  expect(statuses).toEqual([200, 403]);
});
