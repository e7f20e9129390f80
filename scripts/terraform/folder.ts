import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { stripVTControlCharacters } from "node:util";
import { startProcess, STOP_SIGNALS } from "../../support/processes";
import { terraformProgram } from "../../support/terraform-program";
import { parseState, type RecordedResource, recordedIn } from "../../support/state/terraform-state";
import { judgeTerraform } from "../../support/terraform-version";
import { UserError } from "../../support/user-error";
import { explainErrors } from "./errors";
import type { ResourceChange } from "./plan-checks";

/** Where Terraform's words go. */
export interface Output {
  progress(text: string): void;
  /** Called once, when Terraform has ended. */
  errors(text: string): void;
}

const toStandardError = (text: string): void => void process.stderr.write(text);

/**
 * Terraform, or the program that TERRAFORM_BINARY_NAME names as it does for cdktf, at work in one folder.
 * It runs in a session of its own, so that no terminal's signal reaches it but through `interrupt`.
 */
export class TerraformFolder {
  private readonly running = new Set<ChildProcess>();
  private isInterrupted = false;

  /** @param output by default standard error: standard output is for a command's result */
  constructor(
    readonly path: string,
    private readonly output: Output = { progress: toStandardError, errors: toStandardError },
  ) {}

  /** The process id of the Terraform that is running. */
  get pid(): number | undefined {
    return [...this.running][0]?.pid;
  }

  /** One interrupt lets Terraform save its state and unlock it. A second would make it quit without. */
  readonly interrupt = (): void => {
    if (!this.isInterrupted) for (const child of this.running) child.kill("SIGINT");
    this.isInterrupted = true;
  };

  /** Runs a command that asks nothing, and shows its output as it comes. */
  async run(verb: string, ...args: readonly string[]): Promise<void> {
    await this.succeed([verb, "-no-color", "-input=false", ...args], this.output.progress);
  }

  /** What a command prints. */
  async read(...args: readonly string[]): Promise<string> {
    let text = "";
    await this.succeed(args, (more) => (text += more));
    return text;
  }

  /** What the state holds, whatever its backend. */
  async recorded(): Promise<RecordedResource[]> {
    return recordedIn(parseState(await this.read("state", "pull")));
  }

  /** What a saved plan would do. */
  async changesIn(planFile: string): Promise<ResourceChange[]> {
    const plan = JSON.parse(await this.read("show", "-json", planFile)) as {
      resource_changes?: ResourceChange[];
    };
    return plan.resource_changes ?? [];
  }

  /** Runs Terraform with exactly these arguments and this process's input, and gives its exit code. */
  passThrough(args: readonly string[]): Promise<number> {
    return this.spawn(args, this.output.progress, "inherit");
  }

  private async succeed(args: readonly string[], onOutput: (text: string) => void): Promise<void> {
    const exitCode = await this.spawn(args, onOutput, "ignore");
    if (this.isInterrupted) throw new UserError(`terraform ${args[0]} was interrupted`);
    if (exitCode !== 0) throw new UserError(`terraform ${args[0]} failed; its message is above`);
  }

  private async spawn(
    args: readonly string[],
    onOutput: (text: string) => void,
    input: "ignore" | "inherit",
  ): Promise<number> {
    // All work begins with `init`, which Cloud Shell's placeholder would let pass.
    const verdict = args[0] === "init" ? await judgeTerraform() : undefined;
    if (verdict && !verdict.usable)
      throw new UserError(`${verdict.problem}. To fix that, run:\n${verdict.fix}`);
    if (this.isInterrupted) throw new UserError(`terraform ${args[0]} was interrupted`);
    for (const signal of STOP_SIGNALS) process.on(signal, this.interrupt);
    const child = startProcess(terraformProgram(), args, {
      cwd: this.path,
      env: { ...process.env, TF_IN_AUTOMATION: "1" },
      stdio: [input, "pipe", "pipe"],
    });
    this.running.add(child);
    child.stdout?.setEncoding("utf8").on("data", onOutput);
    let errors = "";
    createInterface(child.stderr!).on("line", (line) => {
      if (errors || /^(╷|Error: )/.test(stripVTControlCharacters(line))) errors += `${line}\n`;
      else this.output.progress(`${line}\n`);
    });
    const [exitCode] = (await once(child, "close")) as [number | null];
    this.running.delete(child);
    for (const signal of STOP_SIGNALS) process.off(signal, this.interrupt);
    if (errors) this.output.errors(explainErrors(errors));
    return exitCode ?? 1;
  }
}
