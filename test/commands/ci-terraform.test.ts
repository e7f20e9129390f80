import { spawnSync } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import path from "node:path";
import { CLI_FILE, PACKAGE_ROOT } from "../../support/package-root";
import { emptyState } from "../../support/state/terraform-state";
import { folderWith } from "../support/files";

// Endings that real Terraform cannot be brought to on cue.

const CONFIG = "stacks: { dev: { project: acme-dev, disposable: true, state: { bucket: acme-state } } }";

const RESOURCES = [{ mode: "managed", type: "terraform_data", name: "one", instances: [{ attributes: {} }] }];
const STATE = JSON.stringify({ ...emptyState(), resources: RESOURCES });
/** Nothing here should call Google. Without a token, a client would look for one at the metadata address. */
const OFFLINE = {
  GOOGLE_OAUTH_ACCESS_TOKEN: "unused",
  GOOGLE_STORAGE_CUSTOM_ENDPOINT: "http://127.0.0.1:9/storage/v1/",
};

/** Runs `ci destroy` with a stand-in for Terraform whose `apply` is this shell text. */
function destroyWith(apply: string, program = "terraform") {
  const script = `#!/bin/sh\ncase $1 in\nversion) echo Terraform v1.15.5 ;;\nstate) echo '${STATE}' ;;\nshow) echo {} ;;\napply) ${apply} ;;\nesac\n`;
  const cwd = folderWith({ "composer-stack.yaml": CONFIG, terraform: script });
  chmodSync(path.join(cwd, "terraform"), 0o755);
  const env = { ...OFFLINE, PATH: process.env.PATH, TERRAFORM_BINARY_NAME: path.join(cwd, program) };
  return { cwd, ...spawnSync("node", [CLI_FILE, "ci", "destroy", "dev"], { cwd, env, encoding: "utf8" }) };
}

test("a cancelled job interrupts Terraform once, and waits for it", () => {
  const { status, stderr } = destroyWith(
    "trap 'echo stopping' INT; kill -INT $PPID; sleep 1; kill -TERM $PPID; sleep 1; echo unlocked",
  );
  expect(status).toBe(1);
  expect(stderr).toBe("stopping\nunlocked\nterraform apply was interrupted\n");
});

test("a state that Terraform could not save outlives the command", () => {
  const { cwd, status } = destroyWith("echo state > errored.tfstate; exit 1");
  expect(status).toBe(1);
  expect(readFileSync(path.join(cwd, "dev.errored.tfstate"), "utf8")).toBe("state\n");
});

test("without Terraform, the message says what to do", () => {
  expect(destroyWith("true", "absent").stderr).toMatch(
    /^\S+absent is not installed.*\nunset TERRAFORM_BINARY_NAME.*\n$/,
  );
});

test("cdktf does not take Cloud Shell's placeholder for a deploy", () => {
  const app = `node ${JSON.stringify(path.join(PACKAGE_ROOT, "bin/synth.js"))}`;
  const cwd = folderWith({
    "composer-stack.yaml": CONFIG,
    "cdktf.json": JSON.stringify({
      language: "typescript",
      app,
      projectId: "test",
      sendCrashReports: "false",
    }),
    terraform: "#!/bin/sh\necho Terraform is not installed here\n",
  });
  chmodSync(path.join(cwd, "terraform"), 0o755);
  const env = {
    ...OFFLINE,
    PATH: `${cwd}:${process.env.PATH}`,
    HOME: cwd,
    CHECKPOINT_DISABLE: "1",
    DISABLE_VERSION_CHECK: "true",
  };
  const args = [path.join(PACKAGE_ROOT, "bin/cdktf.js"), "deploy", "--auto-approve"];
  expect(spawnSync("node", args, { cwd, env, encoding: "utf8" })).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/only a placeholder.*\n.*curl/),
  });
});
