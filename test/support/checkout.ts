import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { PACKAGE_ROOT } from "../../support/package-root";
import type { RunOptions, TestCloud } from "./cloud";
import { writeFiles, type Files } from "./files";

/** A user's folder with a config in it, whose commands talk to `cloud`. */
export class Checkout {
  readonly folder: string;

  constructor(
    readonly cloud: TestCloud,
    files: Files = {},
  ) {
    this.folder = mkdtempSync(path.join(cloud.folder, "checkout-"));
    const app = `node ${JSON.stringify(path.join(PACKAGE_ROOT, "bin", "synth.js"))}`;
    const cdktf = { language: "typescript", app, projectId: "test", sendCrashReports: "false" };
    this.write({ "cdktf.json": JSON.stringify(cdktf), ...files });
    execFileSync(process.execPath, [path.join(PACKAGE_ROOT, "bin", "link-cdktf.js")], { cwd: this.folder });
  }

  write(files: Files) {
    writeFiles(this.folder, files);
  }

  /** Runs the app, after replacing the config if one is given. */
  async synth(config?: object, env: RunOptions["env"] = {}) {
    if (config) this.write({ "composer-stack.yaml": stringify(config) });
    const app = path.join(PACKAGE_ROOT, "bin", "synth.js");
    const { exitCode, output } = await this.cloud.run("node", [app], { cwd: this.folder, env });
    if (exitCode !== 0) throw new Error(output);
  }

  /** Runs what `npx cdktf` finds, with no terminal. */
  cdktf(args: string[], env: RunOptions["env"] = {}) {
    const program = path.join(this.folder, "node_modules", ".bin", "cdktf");
    return this.cloud.run(program, args, { cwd: this.folder, env: { CI: "1", ...env } });
  }

  directoryOf(stack: string) {
    return path.join(this.folder, "cdktf.out", "stacks", stack);
  }

  terraform(stack: string, args: string[], options?: RunOptions) {
    return this.cloud.terraform(this.directoryOf(stack), args, options);
  }

  tryTerraform(stack: string, args: string[], options?: RunOptions) {
    return this.cloud.tryTerraform(this.directoryOf(stack), args, options);
  }

  async apply(stack: string, options?: RunOptions) {
    await this.terraform(stack, ["init"], options);
    return this.terraform(stack, ["apply", "-auto-approve"], options);
  }

  /** Ten at a time, its many grants would take over a minute of the provider's pauses. */
  applyBootstrap() {
    return this.apply("bootstrap", { env: { TF_CLI_ARGS_apply: "-parallelism=100" } });
  }

  /** What a plan would do, as "ACTION TYPE", sorted. */
  async plannedChanges(stack: string): Promise<string[]> {
    const { stdout } = await this.terraform(stack, ["plan", "-json"]);
    return stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .filter((event) => event.type === "planned_change")
      .map(({ change }) => `${change.action} ${change.resource.resource_type}`)
      .sort();
  }

  /** Every local state file's text, joined. */
  stateText() {
    const root = path.join(this.folder, ".composer-stack", "state");
    const files = readdirSync(root, { recursive: true, encoding: "utf8" }).filter((name) =>
      name.includes(".tfstate"),
    );
    return files.map((name) => readFileSync(path.join(root, name), "utf8")).join("\n");
  }
}
