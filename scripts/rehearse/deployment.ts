import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { stripVTControlCharacters } from "node:util";
import { lastLines, type ProcessResult, runProcess } from "../../support/processes";
import type { Terraform } from "../../rehearsal/tools";
import { writeLauncher } from "../../rehearsal/tools/programs";
import { PROTECTED_STACK } from "../../support/refusals";
import type { StepInputs, StepName } from "../../support/deploy-steps";
import { CLI_FILE, PACKAGE_ROOT } from "../../support/package-root";
import { commandLine } from "../../support/shell";
import { UserError } from "../../support/user-error";

export interface DeploymentOptions {
  readonly stackName: string;
  readonly configFile?: string;
  /** For a stack that names none. */
  readonly project: string;
  /** Gets the synthesized stack, the state and a home folder. */
  readonly workFolder: string;
  readonly logFile: string;
  readonly terraform: Terraform;
  /** What points Google's clients at the local cloud. */
  readonly cloudEnv: Readonly<Record<string, string>>;
}

/** The user's settings that a child may have. None of them can lead to a credential or to real state. */
const INHERITED = ["LANG", "LC_ALL", "TERM", "TMPDIR", "TZ"];
const PLAN_HAS_CHANGES = 2;

export function outputFolder(workFolder: string): string {
  return path.join(workFolder, "cdktf.out");
}

export function stateFolder(workFolder: string): string {
  return path.join(workFolder, "state");
}

/** An environment in which Terraform finds the local cloud, and none of the user's credentials. */
export function isolatedEnvironment({
  workFolder,
  terraform,
  cloudEnv,
  project,
}: Pick<DeploymentOptions, "workFolder" | "terraform" | "cloudEnv" | "project">): Record<string, string> {
  const programs = [
    path.join(workFolder, "bin"),
    path.dirname(terraform.binary),
    path.dirname(process.execPath),
  ];
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.includes(name))),
    ...terraform.env,
    ...cloudEnv,
    PATH: [...programs, process.env.PATH].join(path.delimiter),
    HOME: path.join(workFolder, "home"),
    GOOGLE_CLOUD_PROJECT: project,
  };
}

/** Terraform's own error blocks, without the frames and prefixes that it and cdktf draw around them. */
export function terraformErrors(output: string): string {
  const lines = stripVTControlCharacters(output).split(/\r?\n/);
  const framed = lines.flatMap((line) => /^[^│]*│ ?(.*)/.exec(line)?.[1]?.trimEnd() ?? []);
  const start = framed.findIndex((line) => line.startsWith("Error:"));
  if (start < 0) return lastLines(lines.join("\n"), 20);
  return framed.slice(start).filter(Boolean).slice(0, 40).join("\n");
}

/** The stock cdktf CLI and real Terraform, kept apart from the user's credentials, output folder and state. */
export class Deployment {
  /** The whole environment of each child. */
  private readonly env: Readonly<Record<string, string>>;
  private readonly stackFolder: string;

  private constructor(private readonly options: DeploymentOptions) {
    const { workFolder } = options;
    this.stackFolder = path.join(outputFolder(workFolder), "stacks", options.stackName);
    this.env = {
      ...isolatedEnvironment(options),
      CDKTF_OUTPUT: outputFolder(workFolder),
      ...(options.configFile && { COMPOSER_STACK_CONFIG: options.configFile }),
      COMPOSER_STACK_STATE_DIR: stateFolder(workFolder),
      COMPOSER_STACK_IAM_WAIT_SECONDS: "0",
      COMPOSER_STACK_PIP_CREDENTIALS: "omit",
    };
  }

  static async create(options: DeploymentOptions): Promise<Deployment> {
    const { workFolder } = options;
    const node = process.execPath;
    await writeLauncher(path.join(workFolder, "bin/cdktf"), [node, path.join(PACKAGE_ROOT, "bin/cdktf.js")]);
    await writeLauncher(path.join(workFolder, "bin/composer-stack"), [node, CLI_FILE]);
    mkdirSync(path.join(workFolder, "home"), { recursive: true });
    // The app has been run already, and its output has been made safe to rehearse.
    const settings = {
      language: "typescript",
      app: "false",
      projectId: "rehearsal",
      sendCrashReports: "false",
    };
    writeFileSync(path.join(workFolder, "cdktf.json"), JSON.stringify(settings));
    return new Deployment(options);
  }

  /**
   * The environment for a user's own commands. Its `terraform` keeps to the rehearsal's folders, and any other
   * Terraform stops at an option that does not exist.
   */
  environmentForUsers(): Record<string, string> {
    const { workFolder, terraform } = this.options;
    const load = JSON.stringify(path.join(PACKAGE_ROOT, "bin/load.js"));
    const check = [
      process.execPath,
      "--eval",
      `["check-folder", "leave-out"].forEach((step) => require(${load})("scripts/local/" + step))`,
      "--",
      workFolder,
    ];
    const launcher = path.join(workFolder, "bin", "terraform");
    const script = `${commandLine(...check)} "$@" || exit\nunset TF_CLI_ARGS\nexec ${commandLine(terraform.binary)} "$@"`;
    writeFileSync(launcher, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    return {
      ...this.env,
      // `ci` runs Terraform in a temporary folder.
      TMPDIR: workFolder,
      TERRAFORM_BINARY_NAME: launcher,
      TF_CLI_ARGS: "-local-runs-only-the-terraform-on-its-PATH",
    };
  }

  async deploy(): Promise<void> {
    this.check("cdktf deploy", await this.cdktf("deploy"));
  }

  async expectEmptyPlan(): Promise<void> {
    const plan = await this.terraform(["plan", "-detailed-exitcode", "-no-color"]);
    if (plan.exitCode !== PLAN_HAS_CHANGES) return this.check("terraform plan", plan);
    const changes = plan.stdout.slice(plan.stdout.search(/^(Terraform will perform|Changes to Outputs)/m));
    throw new UserError(`A plan straight after the deploy is not empty:\n${changes.trim()}`);
  }

  async destroy(): Promise<void> {
    this.check("cdktf destroy", await this.cdktf("destroy"));
  }

  async expectDestroyRefused(): Promise<void> {
    const result = await this.cdktf("destroy");
    if (result.exitCode === 0) throw new UserError("The stack is protected, but cdktf destroy went through.");
    if (!result.output.includes(PROTECTED_STACK)) this.check("cdktf destroy", result);
  }

  /** Runs one of the deploy's steps as Terraform would. */
  async runStep<Name extends StepName>(name: Name, inputs: StepInputs[Name], cwd: string): Promise<void> {
    const env = { ...this.env, COMPOSER_STACK_INPUTS: JSON.stringify(inputs) };
    const { logFile } = this.options;
    this.check(name, await runProcess(process.execPath, [CLI_FILE, name], { cwd, env, logFile }));
  }

  private cdktf(verb: string): Promise<ProcessResult> {
    const { stackName, workFolder, logFile } = this.options;
    const args = [verb, stackName, "--auto-approve", "--skip-synth"];
    return runProcess("cdktf", args, { cwd: workFolder, env: { ...this.env, CI: "1" }, logFile });
  }

  private terraform(args: readonly string[]): Promise<ProcessResult> {
    const { terraform, logFile } = this.options;
    return runProcess(terraform.binary, args, { cwd: this.stackFolder, env: this.env, logFile });
  }

  private check(what: string, { exitCode, output }: ProcessResult): void {
    if (exitCode !== 0) throw new UserError(`${what} failed:\n${terraformErrors(output)}`);
  }
}
