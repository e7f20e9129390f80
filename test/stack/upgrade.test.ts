import { cpSync } from "node:fs";
import path from "node:path";
import { Checkout } from "../support/checkout";
import { startTestCloud, type TestCloud } from "../support/cloud";
import { folderWith } from "../support/files";
import { extractRelease } from "../support/release";

// What a release deployed, with its own code and its own examples, is upgraded by today's code.

const PROJECTS = ["lab-project", "acme-demo", "acme-data-prod", "acme-admin", "acme-network", "acme-keys"];
const MORE_PROJECTS = ["acme-data-dev", "acme-data-staging"];
/** These hold nothing, so an upgrade may make them anew. */
const STATELESS = /^terraform_data$|_iam_member$|_dataset_access$/;
const release = folderWith();

beforeAll(() => extractRelease(release));

async function stateOf(checkout: Checkout, stack: string) {
  const state = JSON.parse((await checkout.terraform(stack, ["state", "pull"])).stdout);
  const kept = state.resources.filter(({ mode, type }: any) => mode === "managed" && !STATELESS.test(type));
  const ids = Object.fromEntries(
    kept.map(({ type, name, instances }: any) => [`${type}.${name}`, instances[0].attributes.id]),
  );
  return { lineage: state.lineage, ids, kept };
}

/** Puts an object in each bucket and a table in each dataset, and gives a function that reads them back. */
async function plantData(cloud: TestCloud, resources: any[]) {
  const urls: string[] = [];
  for (const { type, instances } of resources) {
    const { name, project, dataset_id: dataset } = instances[0].attributes;
    if (type === "google_storage_bucket") {
      await cloud.call("POST", `/upload/storage/v1/b/${name}/o?uploadType=media&name=kept`, {
        synthetic: true,
      });
      urls.push(`/storage/v1/b/${name}/o/kept?alt=media`);
    } else if (type === "google_bigquery_dataset") {
      cloud.bigquery.putTable(`${project}.${dataset}.kept`, {
        schema: [{ name: "id", type: "INTEGER" }],
        rows: [{ id: 1 }],
      });
      urls.push(`/bigquery/v2/projects/${project}/datasets/${dataset}/tables/kept/data`);
    }
  }
  return () => Promise.all(urls.map((url) => cloud.call("GET", url)));
}

test.concurrent.each([
  ["composer-stack.yaml", ["lab"]],
  ["examples/all-pipelines.yaml", ["demo"]],
  ["examples/production/composer-stack.yaml", ["bootstrap", "dev", "prod"]],
])("%s: nothing is replaced, orphaned or restarted", async (config, stacks) => {
  const cloud = await startTestCloud({ projects: [...PROJECTS, ...MORE_PROJECTS] });
  try {
    cloud.bigquery.ensureDataset({ projectId: "acme-demo", datasetId: "onboarding" }, "US");
    const checkout = new Checkout(cloud);
    for (const name of ["composer-stack.yaml", "dags", "examples"])
      cpSync(path.join(release, name), path.join(checkout.folder, name), { recursive: true });
    const env = { COMPOSER_STACK_CONFIG: config, GOOGLE_CLOUD_PROJECT: "lab-project" };
    const synth = await cloud.run("node", [path.join(release, "bin/synth.js")], {
      cwd: checkout.folder,
      env,
    });
    expect(synth).toMatchObject({ exitCode: 0 });
    // The others keep their state in the bucket that the bootstrap stack makes.
    if (stacks.includes("bootstrap")) await checkout.applyBootstrap();
    await Promise.all(stacks.filter((stack) => stack !== "bootstrap").map((stack) => checkout.apply(stack)));
    const airflows = cloud.airflows.map(({ restarts, variables }) => ({
      stopped: false,
      restarts,
      variables: new Map(variables),
    }));

    const before = await Promise.all(stacks.map((stack) => stateOf(checkout, stack)));
    const readers = await Promise.all(before.map(({ kept }) => plantData(cloud, kept)));
    const readData = () => Promise.all(readers.map((read) => read()));
    const data = await readData();
    for (const ofStack of data) expect(new Set(ofStack.map(({ status }) => status))).toEqual(new Set([200]));

    const deploy = await checkout.cdktf(["deploy", ...stacks, "--auto-approve"], env);
    expect(deploy).toMatchObject({ exitCode: 0, output: expect.not.stringContaining("Warning") });
    expect(await readData()).toEqual(data);
    for (const [index, stack] of stacks.entries()) {
      const { lineage, ids } = before[index];
      expect(await stateOf(checkout, stack)).toMatchObject({ lineage, ids });
      expect(await checkout.plannedChanges(stack)).toEqual([]);
    }
    expect(cloud.airflows).toMatchObject(airflows);
  } finally {
    await cloud.stop();
  }
});
