import { Command } from "commander";
import { reportFailure, reportStrayFailures, UserError } from "../support/user-error";

/** Each is a file beside this one that exports `command`. */
const SUBCOMMANDS: readonly string[] = [
  "init",
  "check",
  "describe",
  "rehearse",
  "dev",
  "local",
  "doctor",
  "run",
  "verify",
  "sync",
  "ci",
];
/** Files in provisioners/, run by Terraform during a deploy and left out of the help. */
const PROVISIONERS = [
  "apply-airflow-settings",
  "clear-removed-settings",
  "create-empty-state",
  "create-service-agent",
  "finish-revocations",
  "remove-synced-files",
  "upload-data",
  "wait-for-grants",
  "write-pip-conf",
];

async function main(): Promise<void> {
  const program = new Command("composer-stack")
    .description("Cloud Composer 3 and its data: check it, rehearse it locally, and work with a deployment")
    .enablePositionalOptions();
  // Loading only the subcommand that was asked for keeps the quick ones quick.
  const asked = [...SUBCOMMANDS, ...PROVISIONERS].filter((name) => name === process.argv[2]);
  for (const name of asked.length > 0 ? asked : SUBCOMMANDS) {
    const file = PROVISIONERS.includes(name) ? `./provisioners/${name}` : `./${name}`;
    // eslint-disable-next-line @typescript-eslint/no-require-imports
    program.addCommand((require(file) as { command: Command }).command);
  }
  let wantsJson = false;
  program.hook("preAction", (_, chosen) => void (wantsJson = chosen.opts().json === true));
  try {
    await program.parseAsync();
  } catch (error) {
    // A script that asked for JSON gets it, however early the command stops.
    if (wantsJson && error instanceof UserError)
      console.log(JSON.stringify({ ok: false, problems: error.message.split("\n") }));
    throw error;
  }
}

reportStrayFailures();
main().catch(reportFailure);
