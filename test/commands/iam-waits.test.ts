import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI_FILE } from "../../support/package-root";
import { synthStack } from "../support/synth";

// Every deploy in the tests sets the waits to 0, so here each runs as Terraform would start it, and is cut short.

const stack = synthStack({
  pipelines: { bucketMirror: { from: { bucket: "live" }, to: { bucket: "archive" } } },
});
const waits = Object.entries<any>(stack.json.resource.terraform_data).filter(
  ([, step]) => step.provisioner?.[0]["local-exec"].command === "wait-for-grants",
);
const COMMAND = [CLI_FILE, "wait-for-grants"];
const envOf = (step: any) => ({
  PATH: process.env.PATH,
  COMPOSER_STACK_INPUTS: JSON.stringify(step.triggers_replace),
});

test("the account, the environment and the mirror each wait, again whenever a grant is made again", () => {
  expect(waits).toHaveLength(3);
  for (const [, { triggers_replace, depends_on }] of waits) {
    // A grant that may have been there before has a count.
    const ids = triggers_replace.after.map((id: string) => id.replace(/one\((.*)\[\*\]\.id\)/, "$1.id"));
    expect(ids).toEqual(depends_on.map((address: string) => `\${${address}.id}`));
  }
});

test.concurrent.each(waits)("%s waits two minutes", async (_, step) => {
  const child = spawn("node", COMMAND, { env: envOf(step) });
  try {
    expect(String(await once(child.stdout, "data"))).toMatch(/^Waiting 120 s /);
    await sleep(1000);
    expect(child.exitCode).toBeNull();
  } finally {
    child.kill();
  }
});

test("a wait that is not a number is refused, not skipped", () => {
  const env = { ...envOf(waits[0][1]), COMPOSER_STACK_IAM_WAIT_SECONDS: "5m" };
  expect(spawnSync("node", COMMAND, { env, encoding: "utf8" })).toMatchObject({
    status: 1,
    stderr: 'COMPOSER_STACK_IAM_WAIT_SECONDS is "5m"; set it to a number of seconds, such as 300\n',
  });
});
