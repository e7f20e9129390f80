const Sequencer = require("@jest/test-sequencer").default;

/** By wall time. The unit tests go last, since they are short and keep both cores busy to the end. */
const SLOWEST = [
  "delivery/package",
  "delivery/ci.",
  "stack/upgrade",
  "rehearsal/lab",
  "stack/lifecycle",
  "dags/",
  "rehearsal/",
  "commands/interrupted-deploy",
  "stack/",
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
