import { stringify } from "yaml";
import { PACKAGE_ROOT } from "../../support/package-root";
import { folderWith } from "../support/files";
import { expectSuccess, runCli, startCli } from "./harness";

const PRODUCTION = `${PACKAGE_ROOT}/examples/production/composer-stack.yaml`;

test.concurrent(
  "the production example's bootstrap stack is rehearsed, and says what it did not try",
  async () => {
    const outcome = await runCli(["rehearse", "bootstrap", "--config", PRODUCTION], folderWith());
    expectSuccess(outcome);
    expect(outcome.output).toMatch(
      /1 bucket, 4 service accounts.*Not tried +signing in.*Second plan +empty.*refused/s,
    );
  },
);

test.concurrent(
  "beside a kept stack, local deploys the config's other stacks and the bootstrap stack",
  async () => {
    const app = `node ${JSON.stringify(`${PACKAGE_ROOT}/bin/synth.js`)}`;
    const existing = (project: string) => ({
      project,
      environment: { serviceAccount: `airflow@${project}.iam.gserviceaccount.com` },
    });
    const folder = folderWith({
      "cdktf.json": JSON.stringify({
        language: "typescript",
        app,
        sendCrashReports: "false",
        projectId: "test",
      }),
      "composer-stack.yaml": stringify({
        bootstrap: {
          project: "acme-admin",
          bucket: "acme-state",
          repository: "acme/data",
          stateInBucket: true,
        },
        defaults: {
          state: { bucket: "acme-state" },
          buckets: { raw: { name: "acme-lake", existing: true } },
        },
        stacks: { dev: existing("acme-dev"), prod: existing("acme-prod") },
      }),
    });
    const rehearsal = startCli(["rehearse", "dev", "--keep"], folder);
    await rehearsal.waitFor(/until you press Ctrl-C/);
    const deploy = await runCli(
      ["local", "--", "cdktf", "deploy", "prod", "bootstrap", "--auto-approve"],
      folder,
    );
    expectSuccess(deploy);
    expect(deploy.output).toMatch(/environment_bucket = acme-prod-composer-prod/);
    expect(deploy.output).toMatch(/identity_provider = projects/);
    expectSuccess(await runCli(["local", "--", "composer-stack", "ci", "drift", "prod"], folder));
    await rehearsal.stop();
  },
);
