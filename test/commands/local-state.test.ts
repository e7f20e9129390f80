import { spawnSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { explainErrors } from "../../scripts/terraform/errors";
import { PACKAGE_ROOT } from "../../support/package-root";
import { emptyState, parseState } from "../../support/state/terraform-state";
import { problemsOf, folderWith, synthConfig, synthStack, writeFiles } from "../support/synth";

const FILE = ".composer-stack/state/acme-dev/dev.tfstate";
const CONFIG = "stacks: { dev: { project: acme-dev } }";

function stateText(serial: number, outputs = {}) {
  const instances = [{ attributes: { name: "acme-dev-raw", project: "acme-dev" } }];
  const resources = [{ mode: "managed", type: "google_storage_bucket", name: "raw", instances }];
  return JSON.stringify({ ...emptyState(), serial, outputs, resources }, null, 2);
}

function synth(cwd: string, env = {}) {
  return spawnSync(process.execPath, [path.join(PACKAGE_ROOT, "bin/synth.js")], {
    cwd,
    env,
    encoding: "utf8",
  });
}

test.each([
  ["empty", ""],
  ["damaged", stateText(8).slice(0, 200)],
  ["missing", undefined],
])("a state that is %s stops synth, which names the copy that it kept", (damage, text) => {
  const folder = folderWith({
    "composer-stack.yaml": CONFIG,
    [FILE]: stateText(7),
    [`${FILE}.backup`]: stateText(6),
  });
  const good = readFileSync(path.join(folder, FILE), "utf8");
  expect(synth(folder)).toMatchObject({ status: 0, stdout: "" });
  if (text === undefined) rmSync(path.join(folder, FILE));
  else writeFiles(folder, { [FILE]: text });

  const { status, stderr } = synth(folder);
  expect(status).toBe(1);
  expect(stderr).toContain(`dev.tfstate is ${damage}`);
  expect(readFileSync(/copy: cp (\S+)/.exec(stderr)![1], "utf8")).toBe(good);

  spawnSync("sh", ["-c", /no state: (.*)/.exec(stderr)![1]]);
  expect(synth(folder).status).toBe(0);
});

test("a state that was emptied before there was a copy of ours is restored from Terraform's backup", () => {
  const folder = folderWith({ "composer-stack.yaml": CONFIG, [FILE]: "", [`${FILE}.backup`]: stateText(6) });
  expect(synth(folder).stderr).toMatch(/cp \S+dev.tfstate.backup \S+dev.tfstate\n/);
});

test("no beginning of a state passes for a state", () => {
  const text = stateText(1);
  fc.assert(
    fc.property(fc.nat(text.length - 1), (length) => parseState(text.slice(0, length)) === undefined),
    { seed: 283 },
  );
});

test.each([
  [
    "{ other: { project: acme-dev } }",
    /holds 1 resource in acme-dev.*\nIf you renamed .* `renamedFrom: dev`/,
  ],
  ["{ dev: { project: acme-new } }", /now points at the project acme-new/],
  ["{ dev: { project: acme-dev, state: { bucket: acme-state } } }", /cdktf deploy dev --migrate-state/],
  ["{ other: { project: acme-dev, renamedFrom: dev } }", /^$/],
])("synth reports a local state that no stack uses: %s", (stacks, report) => {
  const folder = folderWith({ "composer-stack.yaml": `stacks: ${stacks}`, [FILE]: stateText(1) });
  expect(synth(folder)).toMatchObject({ status: 0, stdout: expect.stringMatching(report) });
});

test("the state of an app of the user's own is not reported", () => {
  const files = { [FILE.replace("/dev.", "/own.")]: stateText(1, { mine: { value: 1 } }) };
  expect(synth(folderWith({ "composer-stack.yaml": CONFIG, ...files }))).toMatchObject({
    status: 0,
    stdout: "",
  });
});

test("two stacks cannot share a state, whatever their resources are called", () => {
  const stacks = { a: {}, b: { renamedFrom: "a", environment: { name: "other" } } };
  expect(problemsOf(() => synthConfig({ defaults: { project: "acme-dev" }, stacks }))).toEqual([
    expect.stringMatching(/stacks\.b\.renamedFrom: .*would share the state of a/),
  ]);
});

test("synth warns when the stock CLI runs it without the wrapper", () => {
  const folder = folderWith({ "composer-stack.yaml": CONFIG });
  expect(synth(folder, { SYNTH_HCL_OUTPUT: "false" }).stdout).toContain("without composer-stack's wrapper");
});

test("an error that is not about protection or a name passes unchanged, and OpenTofu's refusal is reworded", () => {
  const other = "\x1b[31m╷\x1b[0m\n│ Error: Out of quota\n╵\n";
  expect(explainErrors(other)).toBe(other);
  const refusal =
    "╷\n│ Error: Resource instance cannot be destroyed\n│ \n│ Resource instance\n│ google_storage_bucket.raw has prevent_destroy set, but\n╵\n";
  expect(explainErrors(other + refusal)).toMatch(
    /^╷\n│ Error: Out of quota\n╵\n╷\n│ Error: google_storage_bucket.raw is protected/,
  );
});

test("what is still in the config cannot be released", () => {
  const dev = { project: "acme-dev", release: ["google_composer_environment.composer"] };
  expect(problemsOf(() => synthConfig({ stacks: { dev } }))).toEqual([
    expect.stringMatching(/release\[0\]: is still in the config/),
  ]);
});

test("a stack that lets go of its own account goes on owning that account's grants", () => {
  const data = {
    buckets: { raw: { name: "acme-lake", existing: true } },
    datasets: { sales: { existing: true } },
  };
  const grantsWith = (environment: object) => {
    const { resource } = synthStack({ ...data, environment }).json;
    return [resource.google_storage_bucket_iam_member, resource.google_bigquery_dataset_access].flatMap(
      (blocks) => Object.entries<any>(blocks).map(([id, block]) => [id, block.count, block.deletion_policy]),
    );
  };
  expect(grantsWith({ serviceAccount: "composer-dev-worker@acme-dev.iam.gserviceaccount.com" })).toEqual(
    grantsWith({}),
  );
});
