import { syntheticTrips } from "../../../rehearsal/data";
import { TEST_PROJECT } from "../../support/cloud";
import type { DagSuite } from "../harness/suite";

/** The longest suite. Each Airflow has a Jest file to itself, so that the two can run at once. */
export const TABLE_COPY: DagSuite = {
  config: "table_copy/stack.yaml",
  tests: ["test_parsing.py", "table_copy"],
  seed({ bigquery }) {
    bigquery.putTable("nyc-tlc.green.trips_2014", syntheticTrips({ rows: 250, seed: 2014 }));
    bigquery.putTable(`${TEST_PROJECT}.sales.orders`, syntheticTrips({ rows: 120 }));
    bigquery.ensureDataset({ projectId: TEST_PROJECT, datasetId: "tokyo" }, "asia-northeast1");
    bigquery.ensureDataset({ projectId: TEST_PROJECT, datasetId: "frankfurt" }, "europe-west3");
  },
};
