import { cpSync, readFileSync } from "node:fs";
import path from "node:path";
import { parse, stringify } from "yaml";
import { writeFiles } from "../support/files";
import { LAB_DAG } from "./harness";

// The example with every pipeline is the dearest thing to rehearse, so its two rehearsals serve other tests too:
// lab.test.ts has it on Airflow 2, and delivery/package.test.ts on Airflow 3, from the installed package.

export const EXAMPLE = "examples/all-pipelines.yaml";
const DAGS = [
  LAB_DAG,
  "daily_refresh_rc_bigquery",
  "hello",
  "ingest_meters",
  "load_and_transform_view",
  "nyc_taxi_gcs_to_bigquery",
];

/** Copies the example and the files that it names from the package at `root`, with the config that `around` gives. */
export function copyExample(root: string, folder: string, around: (demo: any) => object) {
  const config = parse(readFileSync(path.join(root, EXAMPLE), "utf8"));
  writeFiles(folder, { [EXAMPLE]: stringify(around(config.stacks.demo)) });
  for (const name of ["examples/all-pipelines.seeds", "examples/sql", "dags/bq_copy_eu_to_us_sample.csv"])
    cpSync(path.join(root, name), path.join(folder, name), { recursive: true });
}

/**
 * @param report what `rehearse --json` printed
 * @param airflow its version and environment, as in "2.11.1 in composer-lab"
 */
export function expectEveryPipelineToPass(report: string, airflow: string) {
  const { passed, summary, steps, logFolder } = JSON.parse(report);
  const lines: string[] = summary.map((cells: string[]) => cells.join(" "));
  const ran = lines.flatMap((line) => /^Ran (\w+),/.exec(line)?.[1] ?? []);
  expect([...new Set(ran)].sort()).toEqual(DAGS);
  expect(lines).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^Deployed .* 1 transfer job,/),
      expect.stringMatching(`^Airflow ${airflow.replaceAll(".", "\\.")}, \\d+ variables$`),
      "Checked nyc_tlc_EU.trips_2014: 2,500 rows in EU, equal to nyc-tlc.green.trips_2014",
      "Checked nyc_tlc_EU.trips_2015: 2,500 rows in EU, equal to nyc-tlc.green.trips_2015",
      "Checked compliance.compliance_analytics: 3 rows, as expected",
      "Checked nytaxi.yellow_tripdata: 5 rows, as expected",
      "Checked meters.readings: 2 rows, as expected",
      "Checked reporting_dataset.usa_view: 2 rows, as expected",
      "Second plan empty",
      "Destroy nothing left",
    ]),
  );
  expect(steps.at(-1).title).toBe("cdktf destroy");
  expect(passed).toBe(true);

  // The local cloud understood every request, and the sources were exported in several shards.
  const requests = readFileSync(path.join(logFolder, "requests.log"), "utf8");
  expect(requests).not.toContain("does not support");
  expect(requests).toMatch(/000000000001\.avro\/rewriteTo\//);
}
