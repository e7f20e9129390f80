import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer, type Socket } from "node:net";
import os from "node:os";
import path from "node:path";
import { STOP_SIGNALS } from "../../support/processes";
import { localStateFolder } from "../../support/state/local-state";
import { PACKAGE_ROOT } from "../../support/package-root";
import { terraformProgram } from "../../support/terraform-program";
import { reportFailure, UserError } from "../../support/user-error";
import { PROGRAM_VARIABLE, SOCKET_VARIABLE } from "../../support/stock-cli";

// The `cdktf` command: the stock CLI, with a Terraform that outlives it. On Ctrl-C the CLI interrupts Terraform
// and closes its pseudo-terminal at once, which kills Terraform while it is saving its state.

const CLI_PATIENCE_MS = 2000;
const PRELOADS = ["forward-ctrl-c.js", "lean-cdktf.js", "module-cache.js"];

/** The Terraforms that the CLI has started, each of which holds a connection for as long as it runs. */
class Terraforms {
  private readonly running = new Set<Socket>();
  private isStopping = false;
  /** What they said while the CLI was drawing on the terminal. Undefined once they may speak directly. */
  private held?: string[];

  constructor(holdOutput: boolean) {
    if (holdOutput) this.held = [];
  }

  add(socket: Socket): void {
    this.running.add(socket);
    socket.setEncoding("utf8").on("data", (text: string) => this.say(text));
    socket.on("error", () => undefined).once("close", () => this.running.delete(socket));
    if (this.isStopping) socket.write("stop");
  }

  stop(): void {
    this.isStopping = true;
    for (const socket of this.running) socket.write("stop");
  }

  async finish(): Promise<void> {
    const { held = [] } = this;
    this.held = undefined;
    this.say(held.join(""));
    this.stop();
    for (const socket of this.running) await new Promise((resolve) => socket.once("close", resolve));
  }

  private say(text: string): void {
    if (this.held) this.held.push(text);
    else process.stderr.write(text);
  }
}

function findStockCli(): string {
  try {
    return require.resolve("cdktf-cli/bundle/bin/cdktf.js", { paths: [process.cwd(), PACKAGE_ROOT] });
  } catch {
    throw new UserError("The cdktf CLI is not installed. Run `npx composer-stack init`, then `npm install`.");
  }
}

async function main(): Promise<void> {
  const stockCli = findStockCli();
  // Windows has neither signals nor a shell to run bin/terraform.
  if (process.platform === "win32") return void createRequire(__filename)(stockCli);

  const folder = mkdtempSync(path.join(os.tmpdir(), "cdktf-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  const terraforms = new Terraforms(!process.argv.includes("watch"));
  const server = createServer((socket) => terraforms.add(socket)).listen(path.join(folder, "socket"));
  await once(server, "listening");

  const preloads = PRELOADS.flatMap((name) => ["--require", path.join(PACKAGE_ROOT, "bin", name)]);
  const cli = spawn(process.execPath, [...preloads, stockCli, ...process.argv.slice(2)], {
    stdio: "inherit",
    env: {
      ...process.env,
      TERRAFORM_BINARY_NAME: path.join(PACKAGE_ROOT, "bin", "terraform"),
      [PROGRAM_VARIABLE]: terraformProgram(),
      [SOCKET_VARIABLE]: server.address() as string,
      COMPOSER_STACK_STATE_DIR: localStateFolder(),
    },
  });
  let stoppedBy: NodeJS.Signals | undefined;
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      stoppedBy ??= signal;
      terraforms.stop();
      cli.kill("SIGTERM");
      // The CLI does not always end by itself, and has nothing to save.
      setTimeout(() => cli.kill("SIGKILL"), CLI_PATIENCE_MS).unref();
    });
  }
  // The terminal may have gone, and Terraform must still be waited for.
  process.stderr.on("error", () => undefined);

  const [exitCode, killedBy] = (await once(cli, "exit")) as [number | null, NodeJS.Signals | null];
  // A CLI that was killed has left the cursor hidden.
  if (killedBy && process.stderr.isTTY) process.stderr.write("\x1b[?25h\n");
  await terraforms.finish();
  server.close();
  const signal = stoppedBy ?? killedBy;
  process.exitCode = signal ? 128 + os.constants.signals[signal] : (exitCode ?? 1);
}

main().catch(reportFailure);
