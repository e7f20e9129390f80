const { availableParallelism, totalmem } = require("node:os");

/** A suite with its Terraform, provider and Airflow. */
const BYTES_PER_WORKER = 2 * 2 ** 30;

// Workers inherit it, and the teardown removes the folders that begin with it.
process.env.TEST_FOLDER_PREFIX = `composer-stack-test-${process.pid}_`;

module.exports = {
  roots: ["<rootDir>/test"],
  testMatch: ["**/*.test.ts"],
  transform: { "\\.ts$": ["@swc/jest", { jsc: { target: "es2022" } }] },
  setupFiles: ["<rootDir>/test/support/lean-cdktf.js"],
  // The provider sleeps through much of each deploy, so more suites than cores can run at once.
  maxWorkers: Math.min(3 * availableParallelism(), Math.ceil(totalmem() / BYTES_PER_WORKER)),
  testSequencer: "<rootDir>/test/support/slowest-first.js",
  globalTeardown: "<rootDir>/test/support/remove-folders.js",
  testTimeout: 15 * 60_000,
};
