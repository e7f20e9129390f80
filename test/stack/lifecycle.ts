import { stringify } from "yaml";
import { CLI_FILE } from "../../support/package-root";
import { existingAccount } from "../commands/support";
import { Checkout } from "../support/checkout";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";

// For a suite that takes one stack through the mistakes of a year, with `npx cdktf`. `withStack` sets these three.

export let cloud: TestCloud;
export let checkout: Checkout;
export let stack: any;

export const configure = (stacks: object) => checkout.write({ "composer-stack.yaml": stringify({ stacks }) });
export const deploy = (env = {}) => checkout.cdktf(["deploy", "--auto-approve"], env);
export const destroy = (env = {}) => checkout.cdktf(["destroy", "--auto-approve"], env);
export const cli = (...args: string[]) => cloud.run("node", [CLI_FILE, ...args], { cwd: checkout.folder });
export const passed = { exitCode: 0, output: expect.any(String) };

/** Gives the output of a command that must fail and leave the cloud as it was. */
export async function refused(command: () => Promise<{ exitCode: number; output: string }>) {
  const contents = () => [
    ...cloud.leftovers(),
    ...[...cloud.objects.buckets.values()]
      .flatMap(({ objects }) => [...objects.keys()])
      .filter((name) => name.startsWith("dags/")),
  ];
  const before = contents();
  const { exitCode, output } = await command();
  expect({ exitCode, output }).toMatchObject({ exitCode: 1 });
  expect(contents()).toEqual(before);
  return output;
}

export function withStack(settings: object) {
  beforeAll(async () => {
    cloud = await startTestCloud({ projects: [TEST_PROJECT, "other-project", "admin-project"] });
    cloud.objects.createBucket("admin-project", { name: "the-state", location: "US" });
    const data = { buckets: { exports: {} }, datasets: { reports: {} } };
    stack = { environment: existingAccount(cloud), dags: "dags", ...data, ...settings };
    cloud.markExisting();
    checkout = new Checkout(cloud, { "dags/a.py": "# a\n" });
  });
  afterAll(() => cloud.stop());
}
