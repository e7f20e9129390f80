import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";

export type Files = Record<string, string | Buffer>;

export function writeFiles(folder: string, files: Files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), content);
  }
}

/** A temporary folder with these files, removed after the tests. */
export function folderWith(files: Files = {}) {
  const folder = realpathSync(mkdtempSync(path.join(tmpdir(), process.env.TEST_FOLDER_PREFIX!)));
  writeFiles(folder, files);
  return folder;
}
