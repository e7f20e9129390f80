import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { fullDiskMessage, UserError } from "../../support/user-error";
import { lastLines, type ProcessOptions, runProcess } from "../../support/processes";
import { installLog, lockTool, readyMarker } from "./folders";
import { pruneTools } from "./prune";
import { recordUse } from "./usage";

export interface Tool {
  /** Begins the name of the tool's folder. */
  readonly name: string;
  /** What the progress line calls it. */
  readonly title: string;
  /** Everything that decides what gets installed. Other pins give another folder. */
  readonly pins: string;
  /** Fills `folder`, which does not exist yet. */
  install(installation: Installation): Promise<void>;
  /** For a tool that rests on a program outside its folder: whether that is still there. */
  stillWorks?(folder: string): boolean | Promise<boolean>;
}

export interface Installation {
  readonly folder: string;
  /** Runs an installer, and fails with the end of its output. */
  run(command: string, args: readonly string[], options?: ProcessOptions): Promise<void>;
  /** Runs an installer for which there is an alternative. */
  attempt(command: string, args: readonly string[], options?: ProcessOptions): Promise<boolean>;
}

const FULL_DISK = /No space left on device|Disk quota exceeded/i;

let pruned: Promise<void> | undefined;

export function cacheFolder(): string {
  const { COMPOSER_STACK_CACHE, XDG_CACHE_HOME } = process.env;
  if (COMPOSER_STACK_CACHE) return path.resolve(COMPOSER_STACK_CACHE);
  const usual = path.join(os.homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache");
  return path.join(XDG_CACHE_HOME || usual, "composer-stack");
}

/** The folder for these pins in the cache, which is not pruned while this process runs. It may not exist yet. */
export async function claimFolder({ name, pins }: Pick<Tool, "name" | "pins">): Promise<string> {
  const digest = createHash("sha256").update(`${process.arch} ${pins}`).digest("hex");
  const folder = path.join(cacheFolder(), `${name}-${digest.slice(0, 10)}`);
  recordUse(folder);
  await (pruned ??= pruneTools(cacheFolder()));
  return folder;
}

/** Returns the tool's folder in the cache, after installing it if no process has yet, or if it no longer works. */
export async function ensureInstalled(tool: Tool): Promise<string> {
  const folder = await claimFolder(tool);
  const isReady = async (): Promise<boolean> =>
    existsSync(readyMarker(folder)) && ((await tool.stillWorks?.(folder)) ?? true);
  if (await isReady()) return folder;

  if (process.platform === "win32") throw new UserError("Airflow does not run on Windows: rehearse in WSL.");
  try {
    await mkdir(cacheFolder(), { recursive: true });
    const release = await lockTool(folder, { retries: 3600, factor: 1, minTimeout: 500 });
    try {
      // Again, since the lock's last holder may have pruned the record with the tool.
      recordUse(folder);
      if (!(await isReady())) await install(tool, folder);
    } finally {
      await release();
    }
  } catch (error) {
    throw fullDiskMessage(error) ? noRoomFor(tool.title) : error;
  }
  return folder;
}

async function install(tool: Tool, folder: string): Promise<void> {
  const reason = existsSync(readyMarker(folder))
    ? "again: a program that it needs has gone"
    : "first use only";
  process.stderr.write(`Setting up ${tool.title} (${reason})\n`);
  const started = Date.now();
  // Virtual environments cannot be moved, so they are built in place and marked when whole.
  await rm(readyMarker(folder), { force: true });
  await rm(folder, { recursive: true, force: true });
  try {
    await tool.install(installationInto(folder, tool.title));
    await writeFile(readyMarker(folder), "");
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    throw error;
  }
  process.stderr.write(`Set up ${tool.title} in ${Math.round((Date.now() - started) / 1000)} s\n`);
}

function noRoomFor(title: string): UserError {
  return new UserError(
    `Could not set up ${title}: the disk is full. A rehearsal's tools take about 2.9 GB in ${cacheFolder()}.\n` +
      "Free some space, or set COMPOSER_STACK_CACHE to a folder on a disk that has room.",
  );
}

function installationInto(folder: string, title: string): Installation {
  const logFile = installLog(folder);
  // Not the working folder, whose .python-version or uv.toml would steer the installers.
  const defaults = { cwd: cacheFolder(), logFile };
  const start = async (command: string, args: readonly string[], options?: ProcessOptions) => {
    const result = await runProcess(command, args, { ...defaults, ...options });
    if (result.exitCode !== 0 && FULL_DISK.test(result.output)) throw noRoomFor(title);
    return result;
  };
  return {
    folder,
    async run(command, args, options) {
      const { exitCode, output } = await start(command, args, options);
      if (exitCode === 0) return;
      throw new UserError(`Could not set up ${title}:\n${lastLines(output, 12)}\nFull log: ${logFile}`);
    },
    async attempt(command, args, options) {
      return (await start(command, args, options)).exitCode === 0;
    },
  };
}
