import type { ChildProcess } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { CommandResult } from "../cloud";
import { lastLines, startProcess, stopProcess } from "../../support/processes";
import { UserError } from "../../support/user-error";

export interface SupervisorOptions {
  readonly python: string;
  readonly env: Readonly<Record<string, string>>;
  readonly cwd: string;
  /** Gets a log file for each of Airflow's components. */
  readonly logFolder: string;
}

export type Program =
  "airflow" | "inspect" | "parse" | "plugin-files" | "save-variables" | "restore-variables";

type Reply =
  { port: number } | { id: number; exitCode: number } | { readsPlugins: true } | { failedPart: string };

/** This side of local_airflow/supervisor.py, the process from which all of one Airflow is forked. */
export class Supervisor {
  /** The web server's port on loopback, once Airflow is loaded. */
  readonly port: Promise<number>;
  /** Rejects, with the cause, when Airflow ends. */
  readonly ended: Promise<never>;
  /** From then on, Airflow's components may have loaded the plugins, and would miss a change to them. */
  readsPlugins = false;
  private readonly child: ChildProcess;
  private readonly waiting = new Map<number, (exitCode: number) => void>();
  private lastId = 0;

  constructor(private readonly options: SupervisorOptions) {
    const { python, env, cwd, logFolder } = options;
    mkdirSync(logFolder, { recursive: true });
    const log = openSync(path.join(logFolder, "supervisor.log"), "a");
    this.child = startProcess(python, ["-m", "local_airflow.supervisor", logFolder], {
      env,
      cwd,
      stdio: ["pipe", log, log, "pipe"],
    });
    closeSync(log);
    this.child.stdin?.on("error", () => undefined);

    let failedPart = "supervisor";
    const listening = new Promise<number>((resolve) => {
      createInterface({ input: this.child.stdio[3] as Readable }).on("line", (line) => {
        const reply = JSON.parse(line) as Reply;
        if ("port" in reply) resolve(reply.port);
        else if ("id" in reply) this.waiting.get(reply.id)?.(reply.exitCode);
        else if ("readsPlugins" in reply) this.readsPlugins = true;
        else failedPart = reply.failedPart;
      });
    });
    this.ended = new Promise((_, reject) => {
      this.child.once("error", reject).once("close", () => reject(this.failure(failedPart)));
    });
    this.port = Promise.race([listening, this.ended]);
    this.port.catch(() => undefined);
  }

  /** Runs one of the PROGRAMS of supervisor.py in a forked process. */
  async run(program: Program, args: readonly string[]): Promise<CommandResult> {
    const id = ++this.lastId;
    const outputFile = path.join(this.options.cwd, `command-${id}.out`);
    const finished = new Promise<number>((resolve) => this.waiting.set(id, resolve));
    this.child.stdin?.write(`${JSON.stringify({ id, program, args, outputFile })}\n`);
    try {
      const exitCode = await Promise.race([finished, this.ended]);
      return { exitCode, output: readFileSync(outputFile, "utf8") };
    } finally {
      this.waiting.delete(id);
      rmSync(outputFile, { force: true });
    }
  }

  stop(): Promise<void> {
    return stopProcess(this.child);
  }

  private failure(component: string): Error {
    const logFile = path.join(this.options.logFolder, `${component}.log`);
    let log = "";
    try {
      log = lastLines(readFileSync(logFile, "utf8"), 15);
    } catch {
      // The logs went with the rest of the rehearsal.
    }
    return new UserError(`Airflow's ${component} stopped. The end of ${logFile}:\n${log}`);
  }
}
