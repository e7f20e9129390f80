import { once } from "node:events";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { unescape } from "node:querystring";
import mask from "json-mask";
import { ServiceError, asServiceError, Unsupported } from "./errors";
import { refuseForeignRequest } from "./foreign-requests";
import type { Router } from "./router";
import type { LoggedRequest, Traffic } from "./traffic";
import { type Principal, Reply } from "./types";

export const CONTROL_PATH = "/_control/";
const CARRIES_SECRETS = /^oauth2\.|\.secrets\.addVersion$/;

export interface Listener {
  readonly url: string;
  close(): Promise<void>;
}

interface ServerOptions {
  readonly router: Router;
  readonly traffic: Traffic;
  /** The one caller who may use the control routes, which can act as anyone. */
  readonly controller: Principal;
  authenticate(authorization: string | undefined): Principal;
}

export async function listenOnLoopback(server: http.Server): Promise<Listener> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

async function* counted(stream: Readable, add: (bytes: number) => void): AsyncGenerator<Buffer> {
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    add(chunk.length);
    yield chunk;
  }
}

/** Uploads stream. Other bodies are small, and are read first so that a failure can match on them. */
async function readContent(incoming: IncomingMessage, entry: LoggedRequest): Promise<Readable> {
  const content = Readable.from(counted(incoming, (bytes) => (entry.bytesIn += bytes)));
  if (entry.url.startsWith("/upload/")) return content;
  const bytes = await buffer(content);
  if (bytes.length > 0 && !CARRIES_SECRETS.test(entry.method)) entry.body = bytes.toString();
  return Readable.from([bytes]);
}

function toReply(result: object | void, query: URLSearchParams): Reply {
  if (result instanceof Reply) return result;
  if (!result) return new Reply(204);
  const fields = query.get("fields")?.replaceAll(" ", "");
  return new Reply(200, fields ? ((mask(result, fields) as object | null) ?? {}) : result);
}

function refusal(error: unknown, entry: LoggedRequest): Reply {
  const refused = asServiceError(error, "request");
  entry.error = refused.message;
  if (refused instanceof Unsupported) entry.unsupported = true;
  return new Reply(refused.code, refused);
}

async function send(response: ServerResponse, reply: Reply, entry: LoggedRequest): Promise<void> {
  const { status, content, headers } = reply;
  entry.status = status;
  if (content instanceof Readable) {
    response.writeHead(status, headers);
    return pipeline(
      counted(content, (bytes) => (entry.bytesOut += bytes)),
      response,
    );
  }
  const json = content ? JSON.stringify(content) : "";
  entry.bytesOut = Buffer.byteLength(json);
  const type = content && { "content-type": "application/json; charset=UTF-8" };
  response.writeHead(status, { ...type, "content-length": entry.bytesOut, ...headers }).end(json);
}

async function serve(
  options: ServerOptions,
  incoming: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { router, traffic } = options;
  const { headers, url = "" } = incoming;
  // Not `new URL`, which would resolve the dot segments that an object's name may hold.
  const [pathname = "", ...search] = url.split("?");
  const verb = String(headers["x-http-method-override"] ?? incoming.method);
  const route = router.route(verb, pathname);
  const method = route?.id ?? "unknown";
  const entry: LoggedRequest = {
    method,
    verb,
    url: unescape(url),
    sentUrl: url,
    status: 0,
    bytesIn: 0,
    bytesOut: 0,
  };
  const isControl = pathname.startsWith(CONTROL_PATH);
  if (!isControl) traffic.requests.push(entry);

  const answer = async (): Promise<Reply | undefined> => {
    refuseForeignRequest(incoming);
    if (!route) throw new Unsupported(`${verb} ${pathname}`);
    const principal = route.anonymous ? "allUsers" : options.authenticate(headers.authorization);
    if (isControl && principal !== options.controller)
      throw new ServiceError(403, "Only the deployer may use the control routes.");
    entry.principal = principal;
    const content = await readContent(incoming, entry);
    const latency = traffic.latencyFor(method);
    if (latency > 0) await sleep(latency);

    const injected = isControl ? undefined : traffic.failureFor(entry);
    const { effect, afterServing, reason, message = "A failure was injected." } = injected?.rule ?? {};
    const operationFailure = effect === "fail-operation" ? message : undefined;
    const query = new URLSearchParams(search.join("?"));
    const act = async (): Promise<Reply> =>
      toReply(await route.serve({ principal, query, headers, content, operationFailure }), query);

    const served = afterServing ? await act() : undefined;
    if (typeof effect === "number") throw new ServiceError(effect, message, { reason });
    if (effect === "hold") await injected?.released;
    if (effect === "drop" || (effect === "hold" && response.destroyed)) return undefined;
    return served ?? act();
  };

  const reply = await answer().catch((error: unknown) =>
    incoming.errored ? undefined : refusal(error, entry),
  );
  if (reply) await send(response, reply, entry);
  else response.destroy();
}

export function startServer(options: ServerOptions): Promise<Listener> {
  // Idle connections stay open: closing one just as a client reuses it would be a failure that nobody asked for.
  const server = http.createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (incoming, response) => {
    serve(options, incoming, response).catch(() => response.destroy());
  });
  return listenOnLoopback(server);
}
