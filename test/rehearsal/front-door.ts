import { type LocalAirflow, signInUrl } from "../../rehearsal/airflow";
import type { TestCloud } from "../support/cloud";
import { FOREIGN_HEADERS, statusOf } from "../support/http";

/** These change nothing, so they borrow an Airflow that run.test.ts has started. */
export function testFrontDoor(
  api: string,
  running: () => Promise<{ cloud: TestCloud; airflow: LocalAirflow }>,
) {
  test("only the printed link signs a browser in, and its cookie serves no other page", async () => {
    const { cloud, airflow } = await running();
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
    const { airflow } = await running();
    const behind = `http://127.0.0.1:${await (await airflow["supervisor"]).port}`;
    for (const headers of [{}, { "x-front-door-key": "guess" }, ...FOREIGN_HEADERS])
      expect(await statusOf(behind + api, { headers })).toBe(403);
    for (const headers of [{ host: "page.example" }, { origin: "https://page.example" }])
      expect(await statusOf(`${behind}/execution/health`, { headers })).toBe(403);
  });
}
