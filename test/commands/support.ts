import { spawn } from "node:child_process";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "yaml";
import { PACKAGE_ROOT } from "../../support/package-root";
import { Checkout } from "../support/checkout";
import { type Outcome, type RunOptions, TEST_PROJECT, type TestCloud } from "../support/cloud";
import type { Files } from "../support/files";

export const CLI = path.join(PACKAGE_ROOT, "bin/composer-stack.js");
export const WORKER = `worker@${TEST_PROJECT}.iam.gserviceaccount.com`;
export const BUCKET = `${TEST_PROJECT}-composer-dev`;
export const ENVIRONMENT = `projects/${TEST_PROJECT}/locations/us-central1/environments/composer-dev`;

export function dagFile(id: string) {
  return `from airflow.providers.common.compat.sdk import DAG\n\nwith DAG("${id}", schedule=None):\n    pass\n`;
}

/** A user's folder with one stack, `dev`, whose commands run as processes against the cloud. */
export class Project extends Checkout {
  constructor(
    cloud: TestCloud,
    private readonly stack: Record<string, unknown>,
    files: Files = {},
  ) {
    super(cloud, files);
    this.configure({});
  }

  /** Writes the config as it was first given, with these keys replaced. */
  configure(changes: object) {
    const dev = { project: TEST_PROJECT, disposable: true, ...this.stack, ...changes };
    this.write({ "composer-stack.yaml": stringify({ stacks: { dev } }) });
  }

  cli(args: string[], env?: RunOptions["env"]) {
    return this.cloud.run(process.execPath, [CLI, ...args], { cwd: this.folder, env });
  }

  /** Runs `doctor` or `verify`, and gives its checks by name, and the names of those that are not ok. */
  async checks(command: string, env?: RunOptions["env"]) {
    const { exitCode, stdout, output } = await this.cli([command, "dev", "--json"], env);
    if (!stdout) throw new Error(output);
    const { ok, checks } = JSON.parse(stdout);
    expect(exitCode).toBe(ok ? 0 : 1);
    const having = (status: string) =>
      checks.filter((one: any) => one.status === status).map((one: any) => one.name);
    const byName = Object.fromEntries(checks.map((one: any) => [one.name, one]));
    return { ...byName, failed: having("failed"), warned: having("warning") } as Record<string, any>;
  }

  /** Starts a program in a process group of its own, which `kill` ends. */
  async start(program: string, args: string[], cwd = this.folder) {
    const child = spawn(program, args, { cwd, env: await this.cloud.env(), detached: true });
    let [unread, ended] = ["", false];
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (unread += chunk));
    const finished = new Promise((resolve) => child.once("close", (code) => ((ended = true), resolve(code))));
    return {
      finished,
      kill(signal: NodeJS.Signals) {
        if (!ended) process.kill(-(child.pid as number), signal);
        return finished;
      },
      /** Waits for this text, and gives what was printed since the last call. */
      async expectOutput(text: string) {
        for (let tries = 0; !unread.includes(text); tries++) {
          if (ended || tries > 2400) throw new Error(`It did not print "${text}":\n${unread}`);
          await sleep(50);
        }
        const seen = unread;
        unread = "";
        return seen;
      },
    };
  }
}

/** An account that exists spares the deploy the provider's ten-second pause after creating one. */
export function existingAccount(cloud: TestCloud) {
  cloud.accounts.add(TEST_PROJECT, WORKER);
  return { serviceAccount: WORKER };
}

/** A new account with these roles on the project, and the variables that make a command act as it. */
export function accountWith(cloud: TestCloud, ...roles: string[]) {
  const { email } = cloud.accounts.add(TEST_PROJECT, `ci@${TEST_PROJECT}.iam.gserviceaccount.com`);
  const member = `serviceAccount:${email}`;
  for (const role of roles) cloud.projects.get(TEST_PROJECT).policy.grant(`roles/${role}`, member);
  return { member, env: { GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: email } };
}

export function messages(check: { problems: { message: string }[] }) {
  return check.problems.map(({ message }) => message);
}

/** The words that a shell makes of a printed command. */
export async function shellWords(cloud: TestCloud, commandLine: string): Promise<string[]> {
  const { stdout }: Outcome = await cloud.run("sh", ["-c", `printf '%s\\0' ${commandLine}`]);
  return stdout.split("\0").slice(0, -1);
}

export function requests(cloud: TestCloud, method: string) {
  return cloud.traffic.requests.filter((request) => request.method === method);
}
