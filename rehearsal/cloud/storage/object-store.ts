import { createHash, randomUUID } from "node:crypto";
import { createWriteStream, linkSync, mkdirSync, rmSync } from "node:fs";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import crc32c from "crc-32/crc32c";
import { ServiceError } from "../core/errors";
import type { JsonObject, Principal } from "../core/types";
import { Bucket, type BucketSettings } from "./bucket";

/** Bytes on disk. The file never changes, and goes when its object is replaced or deleted. */
export interface Content {
  readonly file: string;
  readonly size: number;
  readonly md5Hash: string;
  readonly crc32c: string;
}

/** The fields of an object that its writer chooses, such as `contentType` and `metadata`. */
export type ObjectSettings = JsonObject;

export interface StoredObject extends Content {
  readonly bucket: string;
  readonly name: string;
  readonly generation: number;
  readonly metageneration: number;
  readonly timeCreated: string;
  readonly updated: string;
  /** Its bucket's storage class when it was written. A later change of that leaves it as it is. */
  readonly defaultStorageClass: string;
  readonly settings: ObjectSettings;
  /** Who uploaded it, if anyone did. */
  readonly uploader?: Principal;
}

export interface ObjectChange {
  readonly bucket: string;
  readonly name: string;
  /** Absent when the object was deleted. */
  readonly object?: StoredObject;
}

export type ContentSource = string | Buffer | AsyncIterable<Buffer>;

export function checkObjectName(name: string): void {
  const reserved = name === "." || name === ".." || name.startsWith(".well-known/acme-challenge/");
  if (name === "" || reserved || /[\r\n]/.test(name) || Buffer.byteLength(name) > 1024) {
    throw new ServiceError(400, `The specified object name is not valid: ${JSON.stringify(name)}`);
  }
}

/** Buckets and objects. It checks no permissions: that is for whoever serves a request. */
export class ObjectStore {
  readonly buckets = new Map<string, Bucket>();
  /** The size of every object ever written, whether uploaded, copied or exported. */
  bytesWritten = 0;
  /** How far one rewrite call gets between two locations. A small value makes clients resume. */
  rewriteBytesPerCall = 256 * 2 ** 20;
  private readonly listeners = new Set<(change: ObjectChange) => void>();
  private lastGeneration = 0;

  /** Files get random names, so that an object's name never has to be a legal path. */
  constructor(private readonly folder: string) {
    mkdirSync(folder, { recursive: true });
  }

  createBucket(project: string, settings: BucketSettings): Bucket {
    const bucket = new Bucket(project, settings);
    if (this.buckets.has(bucket.name)) {
      throw new ServiceError(409, `The requested bucket name ${bucket.name} is not available.`);
    }
    this.buckets.set(bucket.name, bucket);
    return bucket;
  }

  /** Throws a 404 if there is no such bucket, as do the methods below. */
  bucket(name: string): Bucket {
    const bucket = this.buckets.get(name);
    if (!bucket) throw new ServiceError(404, `The specified bucket does not exist: ${name}`);
    return bucket;
  }

  find(bucket: string, name: string): StoredObject | undefined {
    return this.bucket(bucket).objects.get(name);
  }

  /** Those of every bucket. */
  all(): StoredObject[] {
    return [...this.buckets.values()].flatMap(({ objects }) => [...objects.values()]);
  }

  /** Sorted by name. */
  list(bucket: string, prefix = ""): StoredObject[] {
    const matches = [...this.bucket(bucket).objects.values()].filter(({ name }) => name.startsWith(prefix));
    return matches.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async write(
    bucket: string,
    name: string,
    source: ContentSource,
    settings: ObjectSettings = {},
  ): Promise<StoredObject> {
    return this.put(bucket, name, await this.receive(source), settings);
  }

  delete(bucket: string, name: string): void {
    const object = this.find(bucket, name);
    if (!object) return;
    this.bucket(bucket).objects.delete(name);
    this.announce({ bucket, name });
    this.discard(object);
  }

  /** Calls the listener synchronously after each write and delete. Returns the way to stop. */
  subscribe(listener: (change: ObjectChange) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  newFile(): string {
    return path.join(this.folder, randomUUID());
  }

  /** Streams bytes to disk. They belong to no object until they are `put`. */
  async receive(source: ContentSource): Promise<Content> {
    const file = this.newFile();
    const md5 = createHash("md5");
    let [size, crc] = [0, 0];
    async function* measured(): AsyncGenerator<Buffer> {
      const whole = typeof source === "string" || Buffer.isBuffer(source);
      for await (const chunk of whole ? [Buffer.from(source)] : source) {
        md5.update(chunk);
        crc = crc32c.buf(chunk, crc);
        size += chunk.length;
        yield chunk;
      }
    }
    await pipeline(measured, createWriteStream(file));
    const crcBytes = Buffer.alloc(4);
    crcBytes.writeInt32BE(crc);
    return { file, size, md5Hash: md5.digest("base64"), crc32c: crcBytes.toString("base64") };
  }

  /** The same bytes for a second object, at no cost. */
  duplicate({ file: original, size, md5Hash, crc32c }: Content): Content {
    const file = this.newFile();
    linkSync(original, file);
    return { file, size, md5Hash, crc32c };
  }

  discard(content: Content): void {
    rmSync(content.file, { force: true });
  }

  put(
    bucket: string,
    name: string,
    content: Content,
    settings: ObjectSettings,
    uploader?: Principal,
  ): StoredObject {
    checkObjectName(name);
    const generation = (this.lastGeneration = Math.max(this.lastGeneration + 1, Date.now() * 1000));
    const now = new Date().toISOString();
    const times = { timeCreated: now, updated: now };
    const defaultStorageClass = this.bucket(bucket).settings.storageClass ?? "STANDARD";
    this.bytesWritten += content.size;
    return this.place({
      ...content,
      ...times,
      bucket,
      name,
      generation,
      metageneration: 1,
      defaultStorageClass,
      settings,
      uploader,
    });
  }

  /** Stores an object as it is given, with its own generation and times. The store takes over its file. */
  place(object: StoredObject): StoredObject {
    const { bucket, name } = object;
    const replaced = this.find(bucket, name);
    this.bucket(bucket).objects.set(name, object);
    this.announce({ bucket, name, object });
    if (replaced) this.discard(replaced);
    return object;
  }

  changeSettings(object: StoredObject, settings: ObjectSettings): StoredObject {
    const updated = new Date().toISOString();
    const changed = { ...object, settings, updated, metageneration: object.metageneration + 1 };
    this.bucket(object.bucket).objects.set(object.name, changed);
    return changed;
  }

  private announce(change: ObjectChange): void {
    for (const listener of this.listeners) listener(change);
  }
}
