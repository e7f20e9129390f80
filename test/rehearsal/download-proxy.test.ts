import path from "node:path";
import { startDownloadProxy } from "../../rehearsal/airflow";
import { folderWith } from "../support/files";
import { statusOf } from "../support/http";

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
