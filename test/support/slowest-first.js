const Sequencer = require("@jest/test-sequencer").default;

/**
 * By wall time, with the DAGs' busy suites beside the stacks' sleepy ones. The unit tests go last, since they are
 * short and keep both cores busy to the end.
 */
const SLOWEST = [
  "delivery/package",
  "delivery/ci.",
  "stack/upgrade",
  "dags/table-copy-airflow-2",
  "stack/lifecycle",
  "dags/",
  "commands/interrupted-deploy",
  "stack/",
  "rehearsal/run",
  "rehearsal/",
  "commands/doctor",
  "cloud/terraform",
  "commands/verify",
  "commands/sync",
  "commands/data",
  "commands/patience",
  "delivery/",
  "commands/",
  "bigquery/",
  "",
];

/** With no timings, as in CI, Jest goes by file size, and would start the longest suite last. */
module.exports = class extends Sequencer {
  sort(tests) {
    const rank = ({ path }) => SLOWEST.findIndex((part) => path.includes(`/test/${part}`));
    return tests.toSorted((a, b) => rank(a) - rank(b));
  }
};
