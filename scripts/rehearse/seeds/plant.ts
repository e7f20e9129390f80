import { createReadStream } from "node:fs";
import type { LocalCloud } from "../../../rehearsal/cloud";
import { ServiceError } from "../../../rehearsal/cloud/core/errors";
import type { ReadProgress } from "../../../rehearsal/data/seed-files";
import { counted } from "../../../support/counted";
import { UserError } from "../../../support/user-error";
import type { GoogleClient } from "../../google/client";
import { contentFile } from "./content";
import type { Seeds } from "./load";
import { allRows } from "./rows";

const PROGRESS_INTERVAL_MS = 3000;

function progressOf(table: string, say: (line: string) => void): (progress: ReadProgress) => void {
  let saidAt = Date.now();
  return ({ stage, rows }) => {
    if (Date.now() - saidAt < PROGRESS_INTERVAL_MS) return;
    saidAt = Date.now();
    say(`${table}: ${counted(rows, "row")} ${stage === "detecting" ? "scanned for their types" : "read"}`);
  };
}

/** Puts the seeds' tables, objects and secret values in place, once the stack has made room for them. */
export async function plantSeeds(
  cloud: LocalCloud,
  google: GoogleClient,
  project: string,
  seeds: Seeds,
  onProgress: (line: string) => void = () => {},
): Promise<void> {
  try {
    for (const seed of seeds.tables) {
      const data = await allRows(seed, progressOf(seed.name, onProgress));
      cloud.bigquery.putTable(seed.name, { ...data, location: seed.location });
    }
    for (const object of seeds.objects) {
      const content = createReadStream(await contentFile(object, cloud.workDir));
      await cloud.objects.write(object.bucket, object.name, content);
    }
  } catch (error) {
    throw error instanceof ServiceError ? new UserError(`A seed does not fit: ${error.message}`) : error;
  }
  for (const { project: owner = project, secretId, value } of seeds.secrets) {
    await google.call(`${cloud.url}/secretmanager/v1/projects/${owner}/secrets/${secretId}:addVersion`, {
      body: { payload: { data: Buffer.from(value).toString("base64") } },
    });
  }
}
