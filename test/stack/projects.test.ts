import path from "node:path";
import { ensureTerraform } from "../../rehearsal/tools";
import { Checkout } from "../support/checkout";
import { startTestCloud } from "../support/cloud";

test("from one checkout: deploy to A, deploy to B, destroy A, and B is whole", async () => {
  const cloud = await startTestCloud({ projects: ["project-a", "project-b"] });
  try {
    const checkout = new Checkout(cloud);
    const { binary } = await ensureTerraform();
    const settings = (project: string) => ({
      TERRAFORM_BINARY_NAME: binary,
      COMPOSER_STACK_CONFIG: path.resolve("composer-stack.yaml"),
      GOOGLE_CLOUD_PROJECT: project,
    });
    const cdktf = async (project: string, command: string) => {
      const args = [path.resolve("node_modules/.bin/cdktf"), command, "--auto-approve"];
      const { exitCode, output } = await cloud.run("node", args, {
        cwd: checkout.folder,
        env: settings(project),
      });
      expect(output).not.toMatch(/migrat|Backend configuration changed/i);
      expect({ exitCode, output }).toMatchObject({ exitCode: 0 });
    };
    // Offline, cdktf cannot write the provider's lock file itself.
    await checkout.synth(undefined, settings("project-a"));
    await checkout.terraform("lab", ["init", "-backend=false"]);
    cloud.markExisting();

    await cdktf("project-a", "deploy");
    const ofA = cloud.leftovers();
    await cdktf("project-b", "deploy");
    const ofB = cloud.leftovers().filter((name) => !ofA.includes(name));
    expect(ofB).toHaveLength(ofA.length);
    await cdktf("project-a", "destroy");
    expect(cloud.leftovers()).toEqual(ofB);

    await checkout.synth(undefined, settings("project-b"));
    await checkout.terraform("lab", ["init"]);
    expect(await checkout.plannedChanges("lab")).toEqual([]);
  } finally {
    await cloud.stop();
  }
});
