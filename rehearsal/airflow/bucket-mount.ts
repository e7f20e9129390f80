import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  utimesSync,
} from "node:fs";
import path from "node:path";
import type { ObjectChange, ObjectStore } from "../cloud/storage/object-store";
import { DataWriteBack } from "./data-write-back";
import { MOUNTED_FOLDERS } from "./home";

const SETTLE_MS = 200;

/** Keeps a folder equal to the mounted part of an environment's bucket. As on Composer, only data/ flows back. */
export class BucketMount {
  private readonly unsubscribe: () => void;
  private readonly dataWriter: DataWriteBack;
  private reparseTimer?: NodeJS.Timeout;

  constructor(
    objects: ObjectStore,
    bucket: string,
    private readonly folder: string,
    private readonly onCodeChange?: (name: string) => void,
  ) {
    this.dataWriter = new DataWriteBack(objects, bucket, folder);
    for (const object of objects.list(bucket)) this.apply({ bucket, name: object.name, object });
    this.unsubscribe = objects.subscribe((change) => {
      if (change.bucket === bucket) this.apply(change);
    });
  }

  /**
   * Airflow parses a file again at once if it looks modified, and otherwise after half a minute. A DAG
   * also depends on its modules, its settings and perhaps variables, so any change touches every file.
   */
  reparseSoon(): void {
    clearTimeout(this.reparseTimer);
    this.reparseTimer = setTimeout(() => {
      const dags = path.join(this.folder, "dags");
      const now = new Date();
      for (const file of readdirSync(dags, { recursive: true, encoding: "utf8" })) {
        if (/\.(py|zip)$/.test(file)) utimesSync(path.join(dags, file), now, now);
      }
    }, SETTLE_MS);
  }

  cancelReparse(): void {
    clearTimeout(this.reparseTimer);
  }

  stop(): void {
    this.unsubscribe();
    this.dataWriter.stop();
    this.cancelReparse();
  }

  private apply({ name, object }: ObjectChange): void {
    const [top, ...rest] = name.split("/");
    // A name such as `dags/` or `dags/../x` is a legal object, but no file under the mount.
    const isFile = rest.length > 0 && rest.every((part) => !["", ".", ".."].includes(part));
    if (!isFile || !MOUNTED_FOLDERS.some((mounted) => mounted === top)) return;
    if (this.dataWriter.isWriting(name)) return;
    const file = path.join(this.folder, name);
    try {
      if (object) this.write(object.file, file);
      else this.remove(name);
    } catch (error) {
      // Nor is a name that is too long for a file, or that is another object's folder.
      process.emitWarning(`Airflow will not see the object ${name}: ${(error as Error).message}`);
    }
    if (top === "dags") this.reparseSoon();
    if (top !== "data") this.onCodeChange?.(name);
    if (top === "data") this.dataWriter.markInStep(name);
  }

  /** With the folders that it leaves empty, since a bucket has none. */
  private remove(name: string): void {
    rmSync(path.join(this.folder, name), { force: true });
    for (let up = path.dirname(name); up.includes("/"); up = path.dirname(up)) {
      const folder = path.join(this.folder, up);
      if (!existsSync(folder) || readdirSync(folder).length > 0) return;
      rmdirSync(folder);
    }
  }

  /** By way of a rename, so that Airflow never reads half a file. */
  private write(source: string, file: string): void {
    const incoming = path.join(this.folder, ".incoming");
    mkdirSync(path.dirname(file), { recursive: true });
    copyFileSync(source, incoming);
    renameSync(incoming, file);
    // Python's cache misses an edit within the same second that keeps the size.
    if (file.endsWith(".py"))
      rmSync(path.join(file, "../__pycache__"), { recursive: true, force: true, maxRetries: 3 });
  }
}
