import { cpSync, readFileSync } from "node:fs";
import path from "node:path";
import { PACKAGE_ROOT } from "../../support/package-root";
import { folderWith } from "../support/files";
import { expectSuccess, LAB_DAG, runCli } from "./harness";

const EXAMPLE = "examples/all-pipelines.yaml";
const DAGS = [
  LAB_DAG,
  "daily_refresh_rc_bigquery",
  "hello",
  "ingest_meters",
  "load_and_transform_view",
  "nyc_taxi_gcs_to_bigquery",
];

/** The example and the files that it names, with nothing changed but its image. */
function exampleOn(major: number) {
  const config = readFileSync(path.join(PACKAGE_ROOT, EXAMPLE), "utf8");
  const folder = folderWith({
    [EXAMPLE]: config.replace("composer-3-airflow-2", `composer-3-airflow-${major}`),
  });
  for (const name of ["examples/all-pipelines.seeds", "examples/sql", "dags/bq_copy_eu_to_us_sample.csv"]) {
    cpSync(path.join(PACKAGE_ROOT, name), path.join(folder, name), { recursive: true });
  }
  return folder;
}

test.each([2, 3])(
  "every pipeline deploys, runs, gives the expected rows and goes, on Airflow %i",
  async (major) => {
    const rehearsal = await runCli(["rehearse", "--config", EXAMPLE, "--json"], exampleOn(major));
    expectSuccess(rehearsal);
    const lines: string[] = JSON.parse(rehearsal.stdout).summary.map((cells) => cells.join(" "));

    const ran = lines.flatMap((line) => /^Ran (\w+),/.exec(line)?.[1] ?? []);
    expect([...new Set(ran)].sort()).toEqual(DAGS);
    expect(lines).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/^Deployed .* 1 transfer job,/),
        expect.stringMatching(`^Airflow ${major}\\.`),
        "Checked nyc_tlc_EU.trips_2014: 2,500 rows in EU, equal to nyc-tlc.green.trips_2014",
        "Checked compliance.compliance_analytics: 3 rows, as expected",
        "Checked nytaxi.yellow_tripdata: 5 rows, as expected",
        "Checked meters.readings: 2 rows, as expected",
        "Checked reporting_dataset.usa_view: 2 rows, as expected",
        "Second plan empty",
        "Destroy nothing left",
      ]),
    );
  },
);
