import type { Bucket } from "@google-cloud/storage";
import { type GoogleClient, retrying } from "./client";
import { endpoint } from "../../support/endpoints";

export interface UploadOptions {
  readonly metadata?: Readonly<Record<string, string>>;
  /** It fails with 412 unless the object has this generation, where "0" stands for no object. */
  readonly ifGenerationMatch?: string;
}

/** Uploads bytes with their checksum, and gives the object's new generation. */
export type Upload = (name: string, bytes: Buffer, options?: UploadOptions) => Promise<string>;

function openBucket(google: GoogleClient, name: string): Bucket {
  // Loaded late, since it is slow to load and many runs upload nothing.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { Storage } = require("@google-cloud/storage") as typeof import("@google-cloud/storage");
  return new Storage({
    // Objects need no project, but without one the library would look for it.
    projectId: "-",
    authClient: google.auth,
    apiEndpoint: endpoint("storage").replace(/\/storage\/v1\/$/, ""),
    useAuthWithCustomEndpoint: true,
    // The library retries no upload that may overwrite, but sending the same bytes again is harmless.
    retryOptions: { autoRetry: false },
  }).bucket(name);
}

export function uploadsTo(google: GoogleClient, bucketName: string): Upload {
  let bucket: Bucket | undefined;
  return async (name, bytes, { metadata, ifGenerationMatch } = {}) => {
    const file = (bucket ??= openBucket(google, bucketName)).file(name);
    await retrying(`Uploading ${name}`, () =>
      file.save(bytes, {
        resumable: false,
        validation: "md5",
        metadata: metadata ? { metadata } : {},
        preconditionOpts: ifGenerationMatch ? { ifGenerationMatch } : {},
      }),
    );
    return String(file.metadata.generation);
  };
}
