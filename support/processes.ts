import { type ChildProcess, spawn, type StdioOptions } from "node:child_process";
import { appendFileSync } from "node:fs";

export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

export interface ProcessOptions {
  readonly cwd?: string;
  /** The whole environment. @default this process's own */
  readonly env?: NodeJS.ProcessEnv;
}

export interface RunOptions extends ProcessOptions {
  /** A file that gets the command line and then its output as it comes. */
  readonly logFile?: string;
  readonly input?: string;
  readonly timeoutMs?: number;
}

export interface ProcessResult {
  /** 127 when the program cannot be started, and 128 when a signal ended it. */
  readonly exitCode: number;
  readonly stdout: string;
  /** Standard output and standard error, interleaved. */
  readonly output: string;
}

const running = new Set<ChildProcess>();

function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (child.pid !== undefined) process.kill(-child.pid, signal);
  } catch {
    // The group has already ended.
  }
}

function signalAll(): void {
  for (const child of running) signalGroup(child, "SIGTERM");
}

export function isRunning(pid: number): boolean {
  try {
    // Signal 0 only asks whether the process is there.
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/** Starts a program in a process group of its own, which ends with the program or with this process. */
export function startProcess(
  command: string,
  args: readonly string[],
  options: ProcessOptions & { readonly stdio: StdioOptions },
): ChildProcess {
  const child = spawn(command, args, { ...options, detached: true });
  if (child.pid === undefined) return child;
  if (running.size === 0) process.once("exit", signalAll);
  running.add(child);
  child.once("exit", () => {
    signalGroup(child, "SIGKILL");
    running.delete(child);
    if (running.size === 0) process.off("exit", signalAll);
  });
  return child;
}

/** Asks a program from startProcess to end, and insists after a few seconds. */
export async function stopProcess(child: ChildProcess): Promise<void> {
  if (!running.has(child)) return;
  const exited = new Promise((resolve) => child.once("exit", resolve));
  signalGroup(child, "SIGTERM");
  const insist = setTimeout(() => signalGroup(child, "SIGKILL"), 5000);
  await exited;
  clearTimeout(insist);
}

export async function stopAllProcesses(): Promise<void> {
  await Promise.all([...running].map(stopProcess));
}

/** Runs a program to its end. Its failure is a result; a log that cannot be written is an exception. */
export async function runProcess(
  command: string,
  args: readonly string[],
  { logFile, input, timeoutMs, ...options }: RunOptions = {},
): Promise<ProcessResult> {
  let stdout = "";
  let output = "";
  let logError: Error | undefined;
  const log = (text: string): void => {
    try {
      if (logFile) appendFileSync(logFile, text);
    } catch (error) {
      // Kept until the program ends, which may be in the middle of a change.
      logError ??= Object.assign(error as Error, { path: logFile });
    }
  };
  const record = (text: string): void => {
    output += text;
    log(text);
  };
  log(`\n$ ${[command, ...args].join(" ")}\n`);
  if (logError) throw logError;
  const child = startProcess(command, args, { ...options, stdio: "pipe" });
  child.stdin?.on("error", () => undefined).end(input);
  child.stdout?.setEncoding("utf8").on("data", (text: string) => {
    stdout += text;
    record(text);
  });
  child.stderr?.setEncoding("utf8").on("data", record);
  const timer = timeoutMs === undefined ? undefined : setTimeout(() => void stopProcess(child), timeoutMs);
  const result = await new Promise<ProcessResult>((resolve) => {
    child.once("error", (error) => resolve({ exitCode: 127, stdout, output: error.message }));
    child.once("close", (code) => resolve({ exitCode: code ?? 128, stdout, output }));
  });
  clearTimeout(timer);
  if (logError) throw logError as Error;
  return result;
}

/** The end of a program's output, which is where it says what went wrong. */
export function lastLines(output: string, count: number): string {
  return output.trimEnd().split("\n").slice(-count).join("\n");
}
