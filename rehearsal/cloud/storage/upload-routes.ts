import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { appendFile, rm } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { CloudContext } from "../context";
import { ServiceError, found } from "../core/errors";
import { mergePatch } from "../core/patches";
import type { Api } from "../core/router";
import { type ApiRequest, type JsonObject, Reply } from "../core/types";
import { parseJson } from "../core/validation";
import { checkWrite } from "./guards";
import { splitMultipart } from "./multipart";
import { checkObjectName, type ContentSource } from "./object-store";
import { objectJson, writableFields } from "./representation";

const CHUNK_MULTIPLE = 256 * 1024;
const SESSIONS_PATH = "/upload/sessions/";

/** Stores the content as the object that the opening request described. */
type Finish = (source: ContentSource, lastRequest: ApiRequest) => Promise<JsonObject>;

interface Session {
  readonly file: string;
  readonly finish: Finish;
  received: number;
  result?: JsonObject;
}

/** The checksums that a client sent, in the object's metadata or in the `x-goog-hash` header. */
function claimedHashes(metadata: JsonObject, { headers }: ApiRequest): Record<"md5Hash" | "crc32c", unknown> {
  const inHeader = (name: string): unknown =>
    new RegExp(`${name}=([^,\\s]+)`).exec(String(headers["x-goog-hash"]))?.[1];
  return { md5Hash: metadata.md5Hash ?? inHeader("md5"), crc32c: metadata.crc32c ?? inHeader("crc32c") };
}

function begin(cloud: CloudContext, request: ApiRequest, metadata: JsonObject, contentType: unknown): Finish {
  const bucket = request.param("bucket");
  const name = request.query.get("name") ?? String(metadata.name ?? "");
  checkObjectName(name);
  checkWrite(cloud, request, bucket, name);
  const given = {
    contentType,
    contentEncoding: request.query.get("contentEncoding"),
    ...writableFields(metadata),
  };

  return async (source, lastRequest) => {
    const content = await cloud.objects.receive(source);
    try {
      for (const [field, claimed] of Object.entries(claimedHashes(metadata, lastRequest))) {
        const actual = content[field as "md5Hash" | "crc32c"];
        if (claimed && claimed !== actual) {
          throw new ServiceError(
            400,
            `Provided ${field} "${String(claimed)}" doesn't match calculated "${actual}".`,
          );
        }
      }
      // Again, because another writer may have come first while the bytes arrived.
      checkWrite(cloud, request, bucket, name);
    } catch (error) {
      cloud.objects.discard(content);
      throw error;
    }
    const object = cloud.objects.put(bucket, name, content, mergePatch({}, given), request.principal);
    return objectJson(cloud, object);
  };
}

/** Appends what the session lacks of a chunk that starts at `offset`. A retry may repeat bytes. */
async function append(session: Session, offset: number, chunk: AsyncIterable<Buffer>): Promise<void> {
  if (offset > session.received) {
    throw new ServiceError(
      400,
      `The upload offset ${offset} exceeds the ${session.received} bytes received.`,
    );
  }
  let position = offset;
  for await (const piece of chunk) {
    const fresh = piece.subarray(Math.max(session.received - position, 0));
    position += piece.length;
    session.received += fresh.length;
    await appendFile(session.file, fresh);
  }
}

async function resume(session: Session, request: ApiRequest): Promise<object> {
  if (session.result) return session.result;
  const range = /^bytes (?:\*|(\d+)-(-?\d+|\*))\/(\d+|\*)$/.exec(
    request.headers["content-range"] ?? "bytes 0-*/*",
  );
  if (!range) throw new ServiceError(400, "Failed to parse Content-Range header.");
  const [, first, last, total] = range;
  if (first && request.upload) await append(session, Number(first), request.upload);

  if (last === "*" || Number(total) === session.received) {
    session.result = await session.finish(
      session.received > 0 ? createReadStream(session.file) : "",
      request,
    );
    await rm(session.file, { force: true });
    return session.result;
  }
  if (first && Number(last) + 1 - Number(first) < CHUNK_MULTIPLE) {
    throw new ServiceError(400, `Every chunk but the last must hold at least ${CHUNK_MULTIPLE} bytes.`);
  }
  const headers: Reply["headers"] = session.received > 0 ? { range: `bytes=0-${session.received - 1}` } : {};
  return request.headers["x-guploader-no-308"]
    ? new Reply(200, undefined, { ...headers, "x-http-status-code-override": 308 })
    : new Reply(308, undefined, headers);
}

export function serveUploads(cloud: CloudContext, api: Api): void {
  const sessions = new Map<string, Session>();
  const metadataIn = (bytes: Buffer): JsonObject => api.check("Object", parseJson(bytes));

  api.on("objects.insert", async (request) => {
    const { upload, headers, query } = request;
    const type = upload && query.get("uploadType");
    if (upload && type === "media")
      return begin(cloud, request, {}, headers["content-type"])(upload, request);
    if (upload && type === "multipart") {
      const [metadata, content] = splitMultipart(headers["content-type"], await buffer(upload));
      return begin(cloud, request, metadataIn(metadata.bytes), content.contentType)(content.bytes, request);
    }
    if (upload && type === "resumable") {
      const finish = begin(
        cloud,
        request,
        metadataIn(await buffer(upload)),
        headers["x-upload-content-type"],
      );
      const id = randomUUID();
      sessions.set(id, { file: cloud.objects.newFile(), finish, received: 0 });
      return new Reply(200, undefined, { location: `${cloud.url}${SESSIONS_PATH}${id}?upload_id=${id}` });
    }
    throw new ServiceError(
      400,
      "An upload needs an /upload/ path and an uploadType of media, multipart or resumable.",
    );
  });

  // As at Google, the session's address is its own credential.
  const route = {
    id: "storage.objects.resume",
    path: new RegExp(`^${SESSIONS_PATH}(?<id>.+)$`),
    anonymous: true,
  };
  const sessionOf = ({ param }: ApiRequest): Session => found(sessions.get(param("id")), "Upload session");
  for (const verb of ["PUT", "POST"]) {
    cloud.router.plain({ ...route, verb }, (request) => resume(sessionOf(request), request));
  }
  cloud.router.plain({ ...route, verb: "DELETE" }, async (request) => {
    await rm(sessionOf(request).file, { force: true });
    sessions.delete(request.param("id"));
    return new Reply(499);
  });
  // To cancel an upload, Python's client 3.1 deletes the address that began it, and ignores the answer.
  cloud.router.plain({ ...route, verb: "DELETE", path: /^\/upload\/storage\/v1\/b\/[^/]+\/o$/ }, () => {
    throw new ServiceError(400, "The request names no upload session.");
  });
}
