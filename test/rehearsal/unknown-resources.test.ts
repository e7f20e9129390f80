import { existsSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { PACKAGE_ROOT } from "../../support/package-root";
import { folderWith } from "../support/files";
import { expectSuccess, runCli, startCli } from "./harness";

/** An app whose stack has one of the library's buckets. `code` adds to it, with `add` for any resource. */
function appWith(code: string) {
  const resolve = (name: string) => JSON.stringify(require.resolve(name));
  return folderWith({
    "cdktf.json": JSON.stringify({
      language: "typescript",
      app: "node app.js",
      projectId: "test",
      sendCrashReports: "false",
    }),
    "app.js": `
      const { Bucket, keepState, projectApi } = require(${JSON.stringify(`${PACKAGE_ROOT}/bin/load.js`)})("index");
      const { App, TerraformStack } = require(${resolve("cdktf")});
      const { GoogleProvider } = require(${resolve("@cdktf/provider-google/lib/provider")});
      const project = "acme-dev";
      const app = new App();
      const stack = new TerraformStack(app, "own");
      const provider = new GoogleProvider(stack, "google", { project });
      keepState(stack, project);
      const raw = new Bucket(stack, "raw", { project, name: "acme-raw", location: "EU", disposable: true });
      const add = (address, block) => stack.addOverride("resource." + address, block);
      const ref = (text) => "$" + "{" + text + "}";
      ${code}
      app.synth();`,
  });
}

test.concurrent(
  "what the library does not know is stored or left out, and is listed either way",
  async () => {
    const folder = appWith(`
    const depends_on = [projectApi(stack, project, "pubsub").fqn];
    add("time_sleep.api", { create_duration: "1h", depends_on });
    add("google_pubsub_topic.events", { name: "events", depends_on: ["time_sleep.api"] });
    add("google_pubsub_subscription.pull", { name: "pull", topic: ref("google_pubsub_topic.events.id") });
    add("google_pubsub_topic_iam_member.publish", {
      topic: ref("google_pubsub_topic.events.name"),
      role: "roles/pubsub.publisher",
      member: "serviceAccount:" + ref("module.app.email"),
    });
    stack.addOverride("module.app", { source: "example.invalid/acme/app/google" });
    add("google_storage_bucket_acl.old", { bucket: raw.resource.name, predefined_acl: "private" });
    raw.resource.addOverride("labels.build", ref("module.app.build"));
    raw.resource.addOverride("provisioner", [{ "local-exec": { command: "touch " + __dirname + "/ran" } }]);

    const other = new TerraformStack(app, "other");
    const shared = new Bucket(other, "shared", { project, name: "acme-shared", location: "EU" });
    new GoogleProvider(other, "google", { project });
    raw.resource.addOverride("requester_pays", shared.resource.requesterPays);

    provider.accessToken = "not-the-rehearsals";
    provider.storageCustomEndpoint = "http://127.0.0.1:1/storage/v1/";`);
    const outcome = await runCli(["rehearse", "own", "--json"], folder);
    expectSuccess(outcome);
    const { onlyStored, notRehearsed, placeholders, summary } = JSON.parse(outcome.stdout);

    expect(onlyStored.sort()).toEqual([
      "google_pubsub_subscription.pull",
      "google_pubsub_topic.events",
      "google_pubsub_topic_iam_member.publish",
    ]);
    expect(notRehearsed.map(({ subject, reason }: any) => `${subject}: ${reason}`).sort()).toEqual([
      expect.stringMatching(/^data\.terraform_remote_state\.\S+: a rehearsal reads no other state$/),
      "google_storage_bucket.raw: its provisioners were not run",
      expect.stringMatching(/^google_storage_bucket_acl\.old: its deploy failed here: .* not support/),
      "module.app: a rehearsal installs no modules",
      "provider.google: these settings were not used: access_token, storage_custom_endpoint",
      "time_sleep.api: a rehearsal has the google provider only, not time",
    ]);
    expect(placeholders.map(({ argument, isOmitted }: any) => [argument, isOmitted]).sort()).toEqual([
      ["labels.build", false],
      ["member", false],
      ["requester_pays", true],
    ]);
    expect(summary).toEqual([
      ["Deployed", "1 bucket"],
      ["Second plan", "empty"],
      ["Destroy", "nothing left"],
    ]);
    expect(outcome.output).toMatch(/passed in \d+ s, with 6 items not rehearsed and 3 resources only stored/);
    expect(existsSync(path.join(folder, "ran"))).toBe(false);
  },
);

test.concurrent.each([
  [
    "a name that is used twice",
    `for (const id of "ab") add("google_logging_metric." + id, { name: "errors", filter: "severity>=ERROR" });`,
    /errors already exists/,
  ],
  ["an invalid argument", `add("google_pubsub_topic.a", { name: "events", lables: "a" });`, /lables/],
  [
    "a bad reference",
    `add("google_pubsub_topic.a", { name: ref("module.absent.name") });`,
    /undeclared module/,
  ],
  [
    "a failure of one of the library's kinds",
    `add("google_storage_bucket_acl.a", { bucket: raw.resource.name, predefined_acl: "private" });
    raw.resource.addOverride("name", "goog-reserved");`,
    /bucket name.*goog-reserved/,
  ],
])("%s still fails the rehearsal", async (_, code, error) => {
  const outcome = await runCli(["rehearse"], appWith(code));
  expect(outcome).toMatchObject({ exitCode: 1, output: expect.stringMatching(error) });
});

test.concurrent("local, which runs the app again, leaves out the same", async () => {
  const folder = appWith(`
    add("random_id.suffix", { byte_length: 2 });
    add("terraform_data.notify", { provisioner: [{ "local-exec": { command: "touch " + __dirname + "/ran" } }] });
    provider.accessToken = "not-the-rehearsals";`);
  const rehearsal = startCli(["rehearse", "--keep"], folder);
  await rehearsal.waitFor(/until you press Ctrl-C/);
  const app = path.join(folder, "app.js");
  writeFileSync(app, readFileSync(app, "utf8").replace("terraform_data.notify", "terraform_data.renamed"));
  const deploy = await runCli(["local", "--", "cdktf", "deploy", "--auto-approve"], folder);
  await rehearsal.stop();
  expectSuccess(deploy);
  expect(deploy.output).toMatch(/terraform_data\.renamed.*Creation complete/);
  expect(existsSync(path.join(folder, "ran"))).toBe(false);
});
