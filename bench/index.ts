import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import path from "node:path";
import { reportFailure, UserError } from "../support/user-error";

/** Runs the benchmarks that are named, or all: each is a file here that exports `run`, which gets an empty folder. */
async function main(): Promise<void> {
  const all = readdirSync(__dirname)
    .filter((file) => file.endsWith(".ts") && file !== "index.ts")
    .map((file) => path.basename(file, ".ts"));
  const asked = process.argv.slice(2);
  if (asked.some((name) => !all.includes(name))) throw new UserError(`The benchmarks are ${all.join(", ")}`);
  console.log(
    `${cpus().length} x ${cpus()[0]?.model}, ${process.platform} ${process.arch}, Node ${process.version}`,
  );
  for (const name of asked.length > 0 ? asked : all) {
    console.log(`\n## ${name}\n`);
    // eslint-disable-next-line @typescript-eslint/no-require-imports
    const { run } = require(`./${name}`) as { run: (folder: string) => Promise<void> };
    const folder = mkdtempSync(path.join(tmpdir(), "composer-stack-bench-"));
    await run(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
  }
}

main().catch(reportFailure);
