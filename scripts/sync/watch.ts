import { existsSync, statSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { watch } from "chokidar";
import { isNeverUploaded } from "../../support/folders";
import { UserError } from "../../support/user-error";
import { cdktfSettings } from "../stack/app";
import type { Stack } from "../stack/stack";

/** An editor's save is several writes, and the watcher reports only the first of those within 50 ms. */
const SETTLE_MS = 55;

function inputsOf(stack: Stack): string[] {
  // Of the app's own source, only the files that its command names are known.
  const named = (cdktfSettings().app ?? "")
    .split(/\s+/)
    .filter((word) => /\.[cm]?[jt]s$/.test(word) && existsSync(word));
  const all = [
    ...stack.inputs,
    ...stack.files.flatMap(({ file }) => file ?? []),
    ...named.map((file) => path.resolve(file)),
  ];
  return all.filter((file) => !stack.inputs.some((folder) => file.startsWith(folder + path.sep)));
}

function versionOf(file: string): string {
  if (!existsSync(file)) return "absent";
  const stats = statSync(file, { bigint: true, throwIfNoEntry: false });
  return [stats?.ino, stats?.size, stats?.ctimeNs].join();
}

/** Notices edits to anything that a stack's files are made from. */
export class Edits {
  private readonly watched = new Set<string>();
  private readonly watcher = watch([], {
    ignoreInitial: true,
    ignored: (file) => !this.watched.has(file) && isNeverUploaded(path.basename(file)),
  });
  private pending = new Set<string>();
  /** Each file's version when it was last given as edited. The watcher can report one save twice, and late. */
  private readonly given = new Map<string, string>();
  private wake = (): void => {};
  private failure?: Error;

  constructor() {
    this.watcher
      .on("all", (_, file) => {
        this.pending.add(file);
        this.wake();
      })
      .on("error", (error) => {
        this.failure = error as Error;
        this.wake();
      });
  }

  /** Adds the stack's inputs, which may be more after each edit of the config. */
  async follow(stack: Stack, others: readonly string[] = []): Promise<void> {
    const isFirst = this.watched.size === 0;
    const added = [...inputsOf(stack), ...others].filter((input) => !this.watched.has(input));
    for (const input of added) this.watched.add(input);
    this.watcher.add(added);
    if (isFirst) await new Promise<void>((resolve) => this.watcher.once("ready", resolve));
  }

  /** Waits for an edit, unless one has come since the last call, and then for a pause. Gives the edited paths. */
  async next(): Promise<string[]> {
    for (;;) {
      const edited = (await this.reported()).filter((file) => {
        const before = this.given.get(file);
        this.given.set(file, versionOf(file));
        return this.given.get(file) !== before;
      });
      if (edited.length > 0) return edited;
    }
  }

  close(): Promise<void> {
    return this.watcher.close();
  }

  private async reported(): Promise<string[]> {
    if (this.pending.size === 0 && !this.failure) await new Promise<void>((resolve) => (this.wake = resolve));
    const edited = new Set<string>();
    do {
      for (const file of this.pending) edited.add(file);
      this.pending = new Set();
      await sleep(SETTLE_MS);
    } while ([...this.pending].some((file) => !edited.has(file)));
    if (this.failure) throw new UserError(`Cannot watch the files: ${this.failure.message}`);
    return [...edited];
  }
}
