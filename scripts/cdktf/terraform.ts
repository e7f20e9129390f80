import { once } from "node:events";
import { existsSync, rmSync, unwatchFile, watchFile } from "node:fs";
import { connect } from "node:net";
import path from "node:path";
import { createStateIfAbsent, keepGoodCopy, protectLocalState } from "../../support/state/local-state";
import { STOP_SIGNALS } from "../../support/processes";
import { commandLine } from "../../support/shell";
import { terraformProgram } from "../../support/terraform-program";
import { reportFailure, UserError } from "../../support/user-error";
import { framed } from "../terraform/errors";
import { TerraformFolder } from "../terraform/folder";
import { needsPlanCheck, refuseUnsafeDeploy, refuseUnsafeDestroy } from "../terraform/guards";
import { retireMovedState } from "../terraform/other-states";
import { refuseHarmfulPlan } from "../terraform/plan-checks";
import { PROGRAM_VARIABLE, SOCKET_VARIABLE } from "../../support/stock-cli";
import { readStack, type Stack } from "../stack/stack";
import { localStateFileOf, stateKeyOf } from "../stack/state";

// What the stock CLI runs in Terraform's place. It checks what a plan cannot, then runs Terraform out of reach
// of the CLI's pseudo-terminal.

const TRIAL_PLAN = "trial.tfplan";

function refuseUnsavedState({ folder }: Stack): void {
  const unsaved = path.join(folder, "errored.tfstate");
  if (!existsSync(unsaved)) return;
  const push = commandLine(terraformProgram(), `-chdir=${folder}`, "state", "push", unsaved);
  throw new UserError(
    `An earlier run could not save its state, and left it in ${unsaved}. Save it first:\n` +
      `${push} && ${commandLine("rm", unsaved)}`,
  );
}

/** Plans once more than Terraform would, so it is only for the few deploys that need it. */
async function checkTrialPlan(terraform: TerraformFolder, args: readonly string[]): Promise<void> {
  const planArgs = args.filter((arg) => arg !== "-auto-approve");
  try {
    await terraform.run("plan", `-out=${TRIAL_PLAN}`, ...planArgs);
    refuseHarmfulPlan(await terraform.changesIn(TRIAL_PLAN));
  } finally {
    rmSync(path.join(terraform.path, TRIAL_PLAN), { force: true });
  }
}

async function runGuarded(terraform: TerraformFolder, argv: readonly string[]): Promise<number> {
  const [verb, ...args] = argv;
  const stack = readStack(terraform.path);
  // `init` has just locked the provider. This would download it again, past any mirror, for HCP Terraform's sake.
  if (stack && stateKeyOf(stack) && verb === "providers" && args[0] === "lock") return 0;
  if (!stack || (verb !== "apply" && verb !== "destroy" && verb !== "plan"))
    return terraform.passThrough(argv);

  const file = localStateFileOf(stack);
  refuseUnsavedState(stack);
  if (file) protectLocalState(file);
  const recorded = await terraform.recorded();
  retireMovedState(stack, recorded);
  if (verb === "destroy") await refuseUnsafeDestroy(stack, recorded);
  else await refuseUnsafeDeploy(stack, recorded);
  if (verb === "apply" && needsPlanCheck(stack, recorded)) await checkTrialPlan(terraform, args);
  if (!file || verb === "plan") return terraform.passThrough(argv);

  createStateIfAbsent(file);
  keepGoodCopy(file);
  watchFile(file, { interval: 500 }, () => tryToKeepGoodCopy(file));
  try {
    return await terraform.passThrough(argv);
  } finally {
    unwatchFile(file);
    keepGoodCopy(file);
  }
}

function tryToKeepGoodCopy(file: string): void {
  try {
    keepGoodCopy(file);
  } catch {
    // A full disk must not end this process while Terraform runs. The copy after the run reports it.
  }
}

async function main(): Promise<void> {
  process.env.TERRAFORM_BINARY_NAME = process.env[PROGRAM_VARIABLE];
  const socket = connect(process.env[SOCKET_VARIABLE] ?? "");
  await once(socket, "connect");

  // The CLI drops the last lines of a Terraform that ends, so errors go round it, as does all after an interrupt.
  let isStopping = false;
  const tell = (text: string): void => void socket.write(text);
  const terraform = new TerraformFolder(process.cwd(), {
    progress: (text) => (isStopping ? tell(text) : void process.stdout.write(text)),
    errors: tell,
  });
  const stop = (): void => {
    if (!isStopping && terraform.pid) {
      tell(
        "\nStopping. Terraform finishes what it has begun, which for an environment can take half an hour, and saves its state.\n" +
          `Ctrl-C will not hurry it. \`kill -INT ${terraform.pid}\` would, and would lose track of that work.\n`,
      );
    }
    isStopping = true;
    terraform.interrupt();
  };
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
  process.stdout.on("error", stop);
  socket.on("data", stop).on("close", stop).on("error", stop);

  try {
    process.exitCode = await runGuarded(terraform, process.argv.slice(2));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    if (!isStopping) tell(framed(error.message));
    process.exitCode = 1;
  } finally {
    socket.end();
  }
}

main().catch(reportFailure);
