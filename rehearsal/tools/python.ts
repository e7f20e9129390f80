import { existsSync, readdirSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { PACKAGE_ROOT } from "../../support/package-root";
import { UserError } from "../../support/user-error";
import { runProcess } from "../../support/processes";
import { claimFolder, ensureInstalled, type Installation } from "./cache";
import { condaCreateArguments, findConda } from "./conda";
import { findProgram } from "./programs";

const REQUIREMENTS = path.join(PACKAGE_ROOT, "rehearsal/tools/requirements");

/** By version, so that a conda which cannot supply one is asked once. */
const interpreters = new Map<string, Promise<string>>();

export interface PythonEnvironment {
  readonly python: string;
  readonly binDir: string;
}

export interface PythonTool {
  /** Names the compiled file in requirements/. */
  readonly name: string;
  readonly title: string;
  readonly pythonVersion: string;
  /** Requirements to install on top. As on Composer, they may move a pin but not break another package. */
  readonly additions?: readonly string[];
  /** Imported once after installing, which compiles the part of the packages that gets used. */
  readonly warmImports?: readonly string[];
}

function requirementsFile(name: string): string {
  return path.join(REQUIREMENTS, `${name}.txt`);
}

/** A compiled file without its hashes, which grow when a release gains a wheel and change nothing installed. */
export function pinsOf(name: string): string {
  return readFileSync(requirementsFile(name), "utf8").replace(/ \\\r?\n +--hash=\S+/g, "");
}

function environmentAt(folder: string): PythonEnvironment {
  return { python: path.join(folder, "bin/python"), binDir: path.join(folder, "bin") };
}

export async function ensurePythonTool(tool: PythonTool): Promise<PythonEnvironment> {
  const additions = tool.additions ?? [];
  const folder = await ensureInstalled({
    ...tool,
    pins: `${tool.pythonVersion}\n${pinsOf(tool.name)}${additions.join("\n")}`,
    // It is a link to a Python that may be the machine's own.
    stillWorks: (folder) => existsSync(environmentAt(folder).python),
    async install(installation) {
      const { python } = environmentAt(installation.folder);
      await createEnvironment(installation, tool.pythonVersion, tool.name);
      if (additions.length > 0) {
        // A run of its own, since hashes are required of all packages or of none.
        await runUv(installation, ["pip", "install", "--python", python, "--", ...additions]);
        await runUv(installation, ["pip", "check", "--python", python]);
      }
      if (!tool.warmImports) return;
      await installation.run(python, ["-c", `import ${tool.warmImports.join(", ")}`], {
        // Importing Airflow writes a home folder.
        env: { PATH: process.env.PATH, HOME: installation.folder },
      });
    },
  });
  return environmentAt(folder);
}

/** Makes the installation's folder a virtual environment that holds exactly what a compiled file lists. */
export async function createEnvironment(
  installation: Installation,
  pythonVersion: string,
  name: string,
): Promise<void> {
  if (!interpreters.has(pythonVersion)) interpreters.set(pythonVersion, ensureInterpreter(pythonVersion));
  const interpreter = await interpreters.get(pythonVersion)!;
  const { python } = environmentAt(installation.folder);
  await runUv(installation, ["venv", "--no-project", "--python", interpreter, installation.folder]);
  const pinned = ["--require-hashes", "--no-deps", "--requirement", requirementsFile(name)];
  // As a URL, since uv splits this option's value at spaces.
  const buildTools = ["--build-constraint", pathToFileURL(requirementsFile("build")).href];
  await runUv(installation, ["pip", "install", "--python", python, ...pinned, ...buildTools]);
}

/**
 * uv links each installed file to a copy in its cache. With that cache inside ours, the two are on one disk and
 * share their space, and it is pruned like a tool once the pins have moved on.
 */
async function runUv(installation: Installation, args: readonly string[]): Promise<void> {
  const compiled = readdirSync(REQUIREMENTS).filter((file) => file.endsWith(".txt"));
  const pins = compiled.sort().map((file) => pinsOf(path.basename(file, ".txt")));
  const downloads = await claimFolder({ name: "python-downloads", pins: pins.join("") });
  await installation.run(await ensureUv(), args, { env: { UV_CACHE_DIR: downloads, ...process.env } });
}

/** The user's own uv, else one from PyPI or conda-forge. */
async function ensureUv(): Promise<string> {
  const own = findProgram("uv");
  if (own && (await runProcess(own, ["--version"], { cwd: os.tmpdir() })).exitCode === 0) return own;
  const version = /^uv==(.+)$/m.exec(pinsOf("uv"))?.[1] ?? "";
  const folder = await ensureInstalled({
    name: "uv",
    title: `uv ${version}`,
    pins: version,
    async install({ folder, attempt, run }) {
      const { python } = environmentAt(folder);
      const pinned = ["--no-cache-dir", "--require-hashes", "--requirement", requirementsFile("uv")];
      const fromPyPi =
        (await attempt("python3", ["-m", "venv", folder])) &&
        (await attempt(python, ["-m", "pip", "install", ...pinned]));
      if (fromPyPi) return;
      const conda = findConda();
      if (!conda)
        throw new UserError("A rehearsal needs uv or micromamba to set up Airflow: install either.");
      await rm(folder, { recursive: true, force: true });
      await run(conda, condaCreateArguments(folder, [`uv=${version}`]));
    },
  });
  return path.join(folder, "bin/uv");
}

/**
 * A path or a version for `uv venv --python`. Given a version, uv takes the machine's or downloads it.
 * conda-forge's comes first, since a Python that was compiled in place, as pyenv does, runs Airflow a third slower.
 */
async function ensureInterpreter(version: string): Promise<string> {
  const conda = findConda();
  if (!conda) return version;
  const title = `Python ${version}`;
  try {
    const folder = await ensureInstalled({
      name: `python-${version}`,
      title,
      pins: version,
      async install({ folder, run }) {
        await run(conda, condaCreateArguments(folder, [`python=${version}`]));
        // A build can install and still not start on this system.
        await run(environmentAt(folder).python, ["--version"]);
      },
    });
    return environmentAt(folder).python;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    process.stderr.write(`${error.message}\nLeaving it to uv to find ${title}\n`);
    return version;
  }
}
