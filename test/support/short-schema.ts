import { once } from "node:events";
import { connect, createServer, type ServerHttp2Stream } from "node:http2";
import { createConnection } from "node:net";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";

/** How the types that the tests use begin, after `google_`. Terraform refuses any other as not supported. */
const USED = [
  "bigquery_dataset",
  "bigquery_table",
  "composer_",
  "iam_workload_identity_",
  "kms_crypto_key",
  "kms_key_ring",
  "logging_metric",
  "monitoring_alert",
  "monitoring_notification",
  "project",
  "pubsub_subscription",
  "pubsub_topic",
  "secret_manager_secret",
  "service_account",
  "storage_bucket",
  "storage_project",
  "storage_transfer",
];
/** A call that is answered with the schemas of all the provider's types. */
const SCHEMA_CALL = /\/Get(Provider|ResourceIdentity)?Schemas?$/;
const GRPC_HEADER_BYTES = 5;

/** The message without those entries of its maps that are for other types. */
function shortened(frame: Buffer) {
  const message = frame.subarray(GRPC_HEADER_BYTES);
  const reader = new BinaryReader(message);
  const kept: Buffer[] = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const [, wireType] = reader.tag();
    const value = Buffer.from(reader.skip(wireType));
    // A map's entry begins with its length and then its key.
    const type =
      wireType === WireType.LengthDelimited && /^.{3,6}google_(\w+)/s.exec(value.toString("latin1", 0, 200));
    if (!type || USED.some((prefix) => type[1]!.startsWith(prefix)))
      kept.push(message.subarray(start, reader.pos));
  }
  const short = Buffer.concat([Buffer.alloc(GRPC_HEADER_BYTES), ...kept]);
  short.writeUInt32BE(short.length - GRPC_HEADER_BYTES, 1);
  return short;
}

/**
 * Passes Terraform's calls from `socket` on to the provider at `providerSocket`, but tells it of the used types
 * only. Reading the others' schemas is most of what a plan costs.
 */
export async function serveShortSchema(socket: string, providerSocket: string) {
  const provider = connect("http://provider", {
    createConnection: () => createConnection(providerSocket),
  }).on("error", () => {});
  const schemas = new Map<string, Buffer>();
  const server = createServer().on("stream", (call: ServerHttp2Stream, headers) => {
    const method = headers[":path"]!;
    let trailers: object = { "grpc-status": "0" };
    const respond = () => call.respond({ "content-type": "application/grpc" }, { waitForTrailers: true });
    call.on("error", () => {}).on("wantTrailers", () => call.sendTrailers(trailers as any));
    if (schemas.has(method)) {
      respond();
      call.resume().end(schemas.get(method));
      return;
    }
    const onward = provider.request(headers).on("error", () => call.destroy());
    call.on("close", () => onward.close()).pipe(onward);
    onward.on("trailers", (last) => (trailers = last));
    onward.on("response", async (first) => {
      if (call.destroyed) return;
      if (first["grpc-status"]) return call.respond(first, { endStream: true });
      respond();
      if (!SCHEMA_CALL.test(method)) return void onward.pipe(call);
      schemas.set(method, shortened(Buffer.concat(await onward.toArray())));
      call.end(schemas.get(method));
    });
  });
  await once(server.listen(socket), "listening");
  return () => (server.close(), provider.destroy());
}
