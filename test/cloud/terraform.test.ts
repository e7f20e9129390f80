import { randomBytes } from "node:crypto";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { startTestCloud, TEST_PROJECT, type TestCloud } from "../support/cloud";
import { stepsInOrder } from "../support/steps";

// The cases follow one deployment through its life, in order.
describe("real Terraform against the local cloud", () => {
  const LOCK = "every-service/default.tflock";
  const largeFile = randomBytes(17 * 2 ** 20);
  let cloud: TestCloud;

  const terraform = (command: string, revision: number) =>
    cloud.terraform(cloud.folder, [...command.split(" "), `-var=revision=${revision}`]);
  const content = (name: string) => readFileSync(cloud.objects.find("test-environment", name)!.file);

  beforeAll(async () => {
    cloud = await startTestCloud();
    cloud.projects.add(TEST_PROJECT).enabledApis.add("iam.googleapis.com");
    cloud.projects.add("other-project");
    cloud.accounts.add(TEST_PROJECT, `worker@${TEST_PROJECT}.iam.gserviceaccount.com`);
    for (const name of ["test-state", "test-source", "test-sink"])
      cloud.objects.createBucket(TEST_PROJECT, { name });
    cloud.markExisting();
    copyFileSync(path.join(__dirname, "fixtures/every-service.tf"), path.join(cloud.folder, "main.tf"));
    writeFileSync(path.join(cloud.folder, "large.bin"), largeFile);
    await cloud.terraform(cloud.folder, ["init"]);
  });
  afterAll(() => cloud.stop());

  const step = stepsInOrder();

  step("applies every kind of resource, with its state in a bucket", async () => {
    await terraform("apply -auto-approve", 1);
    expect(content("dags/é + a.b?#%.py").toString()).toBe("revision 1");
    expect(content("data/large.bin").equals(largeFile)).toBe(true);
    expect(cloud.airflows[0].spec).toMatchObject({
      imageVersion: expect.stringMatching(/^composer-3-airflow-2\.11\.1-build\.\d+$/),
      envVariables: { REVISION_1: "yes" },
      pypiPackages: { scipy: "" },
    });
    expect(cloud.objects.list("test-state").map(({ name }) => name)).toEqual([
      "every-service/default.tfstate",
    ]);
    expect(cloud.leftovers()).toContain("projects/_/buckets/test-environment");
    expect(cloud.leftovers()).toEqual(
      expect.arrayContaining([
        "projects/_/buckets/test-archive: roles/storage.objectViewer for user:ann@example.com",
        `READER for group:team@example.com on projects/${TEST_PROJECT}/datasets/reports`,
        `projects/other-project: roles/pubsub.publisher for serviceAccount:worker@${TEST_PROJECT}.iam.gserviceaccount.com`,
      ]),
    );
  });

  step("a held lock stops a plan", async () => {
    await cloud.objects.write("test-state", LOCK, JSON.stringify({ ID: "other" }));
    await expect(terraform("plan", 1)).rejects.toThrow("Error acquiring the state lock");
    cloud.objects.delete("test-state", LOCK);
  });

  step("updates in place, and then plans nothing", async () => {
    const update = await terraform("apply -auto-approve", 2);
    expect(update.output).toMatch(/0 added, \d+ changed, 0 destroyed/);
    expect(content("dags/../dots").toString()).toBe("revision 2");
    expect(cloud.airflows).toHaveLength(1);
    expect(cloud.airflows[0].spec.envVariables).toEqual({ REVISION_2: "yes" });
    expect((await terraform("plan", 2)).output).toContain("No changes.");
  });

  step("destroys everything through short pages, having asked for nothing unsupported", async () => {
    cloud.paging.limit = 2;
    for (const name of "abcde") await cloud.objects.write("test-environment", `logs/${name}`, name);
    await terraform("destroy -auto-approve", 2);
    expect(cloud.leftovers()).toEqual([]);
    expect(cloud.airflows[0].stopped).toBe(true);
    expect(cloud.traffic.requests.filter((request) => request.unsupported)).toEqual([]);
    // The provider asks a fixed address who the user is, and carries on when the proxy refuses.
    expect(new Set(cloud.traffic.refusedHosts)).toEqual(new Set(["openidconnect.googleapis.com:443"]));
  });
});
