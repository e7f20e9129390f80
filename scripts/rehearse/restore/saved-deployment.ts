import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { deserialize, serialize } from "node:v8";
import { writeWhole } from "../../../support/write-whole";
import type { NotRehearsed } from "../unknown/gaps";
import type { Decisions } from "../unknown/stack-copy";
import type { CloudSnapshot } from "./snapshot";

/** What a full rehearsal that passed leaves for the next one. */
export interface SavedDeployment {
  readonly passedAt: Date;
  /** What its trial left out. */
  readonly decisions: Decisions;
  readonly cloud: CloudSnapshot;
  /** Terraform's state. */
  readonly state: string;
  /** The addresses that the local cloud and Airflow had, which the state holds. */
  readonly urls: readonly string[];
  readonly leftByDestroy: readonly NotRehearsed[];
}

export interface Fingerprints {
  readonly tools: string;
  readonly infrastructure: string;
}

const CHECKSUM_LENGTH = 64;
const checksumOf = (bytes: Buffer | string): string => createHash("sha256").update(bytes).digest("hex");

/** The one saved deployment of a stack: a checksum, a line of fingerprints, and the rest in V8's own format. */
export class SavedDeploymentFile {
  private readonly file: string;

  constructor(stackName: string) {
    this.file = path.resolve(".composer-stack", "rehearsed", encodeURIComponent(stackName));
  }

  /** Gives the deployment, or why the one that is there cannot be used, or nothing if there is none. */
  read(wanted: Fingerprints): SavedDeployment | string | undefined {
    if (!existsSync(this.file)) return undefined;
    const bytes = readFileSync(this.file);
    const content = bytes.subarray(CHECKSUM_LENGTH);
    if (bytes.toString("latin1", 0, CHECKSUM_LENGTH) !== checksumOf(content))
      return "the copy of the last deployment is damaged";
    const end = content.indexOf("\n");
    const [tools, infrastructure] = content.toString("latin1", 0, end).split(" ");
    if (tools !== wanted.tools)
      return "composer-stack or its tools have changed since the last full rehearsal";
    if (infrastructure !== wanted.infrastructure)
      return "the infrastructure has changed since the last full rehearsal";
    return deserialize(content.subarray(end + 1)) as SavedDeployment;
  }

  write({ tools, infrastructure }: Fingerprints, deployment: SavedDeployment): void {
    const content = Buffer.concat([Buffer.from(`${tools} ${infrastructure}\n`), serialize(deployment)]);
    try {
      writeWhole(this.file, Buffer.concat([Buffer.from(checksumOf(content)), content]));
    } catch (error) {
      // The rehearsal has passed all the same.
      console.error(`The deployment was not saved for the next rehearsal: ${(error as Error).message}`);
    }
  }

  remove(): void {
    rmSync(this.file, { force: true });
  }
}
