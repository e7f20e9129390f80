import { execFileSync, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parse, stringify } from "yaml";
import { PACKAGE_ROOT } from "../../support/package-root";
import { type Files, folderWith } from "../support/files";

export const CLI = path.join(PACKAGE_ROOT, "bin/composer-stack.js");
export const LAB_CONFIG = path.join(PACKAGE_ROOT, "composer-stack.yaml");
export const LAB_DAG = "composer_sample_bq_copy_across_locations";

const started: { stop(): Promise<unknown> }[] = [];
afterAll(() => Promise.all(started.map((command) => command.stop())));

/** Starts the command line in a process group of its own, as a shell would. */
export function startCli(args: string[], cwd: string, env: Record<string, string> = {}) {
  const child = spawn(process.execPath, [CLI, ...args], {
    cwd,
    env: { ...process.env, ...env },
    detached: true,
  });
  let [stdout, output, ended] = ["", "", false];
  child.stdout.on("data", (chunk) => ((stdout += chunk), (output += chunk)));
  child.stderr.on("data", (chunk) => (output += chunk));
  const finished = new Promise<{ exitCode: number | null; stdout: string; output: string }>((resolve) =>
    child.once("close", (exitCode) => ((ended = true), resolve({ exitCode, stdout, output }))),
  );
  const command = {
    pid: child.pid as number,
    finished,
    /** Ctrl-C, which a terminal sends to the whole group. */
    stop() {
      if (!ended) process.kill(-command.pid, "SIGINT");
      return finished;
    },
    async waitFor(pattern: RegExp) {
      while (!pattern.test(output)) {
        if (ended) throw new Error(`It ended without printing ${pattern}:\n${output}`);
        await sleep(100);
      }
      return output;
    },
  };
  started.push(command);
  return command;
}

export function runCli(args: string[], cwd: string, env?: Record<string, string>) {
  return startCli(args, cwd, env).finished;
}

/** On a failure, shows all that the command printed. */
export function expectSuccess({ exitCode, output }: { exitCode: number | null; output: string }) {
  expect({ exitCode, output: exitCode === 0 ? "" : output }).toEqual({ exitCode: 0, output: "" });
}

/** A project folder with the shipped lab config, changed by `edit`. */
export function labWith(edit: (lab: any) => void, files: Files = {}) {
  const config = parse(readFileSync(LAB_CONFIG, "utf8"));
  const { tableCopy } = config.stacks.lab.pipelines;
  tableCopy.tables = path.join(PACKAGE_ROOT, tableCopy.tables);
  edit(config.stacks.lab);
  return folderWith({ ...files, "composer-stack.yaml": stringify(config) });
}

function livingProcesses() {
  const table = execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" });
  return [...table.matchAll(/^ *(\d+) +(\d+) +([^Z\s]\S*) +(.*)$/gm)].map(([, pid, parent, , command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    command,
  }));
}

export function descendantsOf(root: number) {
  const all = livingProcesses();
  const under = (pid: number): typeof all =>
    all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...under(child.pid)]);
  return under(root);
}

/** Those of the processes that are still there, once the ones that were signalled have had time to go. */
export async function survivorsOf(processes: { pid: number }[]) {
  const survivors = () => livingProcesses().filter(({ pid }) => processes.some((known) => known.pid === pid));
  for (let tries = 0; tries < 50 && survivors().length > 0; tries++) await sleep(100);
  return survivors();
}
