import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { PACKAGE_ROOT } from "../../support/package-root";

export const RELEASE = "b419182";

/** Puts the last release's files in `folder`, with today's dependencies. */
export function extractRelease(folder: string): void {
  // A shallow clone lacks the commit: git fetch --unshallow.
  const archive = execFileSync("git", ["archive", RELEASE], { cwd: PACKAGE_ROOT, maxBuffer: Infinity });
  mkdirSync(folder, { recursive: true });
  execFileSync("tar", ["-x"], { cwd: folder, input: archive });
  symlinkSync(path.join(PACKAGE_ROOT, "node_modules"), path.join(folder, "node_modules"));
}
