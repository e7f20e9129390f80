import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { DEPLOYER } from "../../rehearsal/cloud";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { writeFiles } from "../support/files";

// The deploy steps must act as whoever Terraform acts as.

const CI = `ci@${TEST_PROJECT}.iam.gserviceaccount.com`;
let cloud: TestCloud;

beforeAll(async () => {
  cloud = await startTestCloud();
  cloud.accounts.add(TEST_PROJECT, CI);
});
afterAll(() => cloud.stop());

async function callerWith(env: Record<string, string | undefined>) {
  cloud.traffic.reset();
  const inputs = { environment: `projects/${TEST_PROJECT}/locations/us-central1/environments/none` };
  const { output } = await cloud.run(
    "node",
    [path.resolve("bin/composer-stack.js"), "apply-airflow-settings"],
    {
      env: { COMPOSER_STACK_INPUTS: JSON.stringify(inputs), ...env },
    },
  );
  return {
    output,
    caller: cloud.traffic.requests.find(({ method }) => method.startsWith("composer"))?.principal,
  };
}

test("an access token comes before default credentials", async () => {
  const GOOGLE_OAUTH_ACCESS_TOKEN = cloud.credentials.issueToken(`serviceAccount:${CI}`);
  expect((await callerWith({ GOOGLE_OAUTH_ACCESS_TOKEN })).caller).toBe(`serviceAccount:${CI}`);
});

test("impersonation is honoured", async () => {
  expect((await callerWith({})).caller).toBe(DEPLOYER);
  expect((await callerWith({ GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: CI })).caller).toBe(`serviceAccount:${CI}`);
});

test("without a token, default credentials or GOOGLE_CREDENTIALS are used", async () => {
  // Keyless credentials, as CI writes them, name the address at which they are exchanged.
  const exchange = createServer((_, response) => {
    const token = cloud.credentials.issueToken(`serviceAccount:${CI}`);
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ access_token: token, token_type: "Bearer", expires_in: 3600 }));
  });
  await once(exchange.listen(0, "127.0.0.1"), "listening");
  const credentials = JSON.stringify({
    type: "external_account",
    audience: "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `http://127.0.0.1:${(exchange.address() as AddressInfo).port}/`,
    credential_source: { file: path.join(cloud.folder, "subject") },
  });
  writeFiles(cloud.folder, { subject: "synthetic", "default.json": credentials });
  const file = path.join(cloud.folder, "default.json");
  try {
    for (const env of [
      { GOOGLE_APPLICATION_CREDENTIALS: file },
      { GOOGLE_CREDENTIALS: credentials },
      { GOOGLE_CREDENTIALS: file },
    ]) {
      expect((await callerWith({ GOOGLE_OAUTH_ACCESS_TOKEN: undefined, ...env })).caller).toBe(
        `serviceAccount:${CI}`,
      );
    }
  } finally {
    exchange.close();
  }
});

test("a broken key is refused without being shown", async () => {
  const { output } = await callerWith({
    GOOGLE_OAUTH_ACCESS_TOKEN: undefined,
    GOOGLE_CREDENTIALS: '{"private_key": hunter2',
  });
  expect(output).toMatch(/^GOOGLE_CREDENTIALS is neither[^\n]*\n$/);
  expect(output).not.toContain("hunter2");
});
