import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";

/** A reader sees the old content or the new, whenever the writer is killed. Only the owner may read it. */
export function writeWhole(file: string, content: string | Buffer): void {
  const draft = `${file}.${process.pid}.tmp`;
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(draft, content, { flush: true, mode: 0o600 });
  renameSync(draft, file);
}
