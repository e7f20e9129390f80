import { setTimeout as sleep } from "node:timers/promises";
import { ServiceError, found } from "./errors";
import type { JsonObject } from "./types";

const LONGEST_POLL_MS = 30_000;
const RPC_CODES: Record<string, number> = { INVALID_ARGUMENT: 3, FAILED_PRECONDITION: 9 };
const RPC_INTERNAL = 13;

interface Work {
  readonly name: string;
  readonly metadata?: JsonObject;
  /** Resolves to the operation's response. */
  run(): Promise<JsonObject> | JsonObject;
}

/** Waits for the promise, but no longer than the time given. */
export async function waitAtMost(milliseconds: number, promise: Promise<unknown>): Promise<void> {
  await Promise.race([promise, sleep(milliseconds, undefined, { ref: false })]);
}

/** Long-running operations. None is done when it is first returned, so a client has to poll. */
export class Operations {
  private readonly byName = new Map<string, { json: JsonObject; ended: Promise<unknown> }>();

  start({ name, metadata, run }: Work): JsonObject {
    const json: JsonObject = { name, metadata };
    const ended = Promise.resolve()
      .then(run)
      .then(
        (response) => Object.assign(json, { done: true, response }),
        (error: Error) => {
          const code = (error instanceof ServiceError && RPC_CODES[error.status]) || RPC_INTERNAL;
          return Object.assign(json, { done: true, error: { code, message: error.message } });
        },
      );
    this.byName.set(name, { json, ended });
    return { ...json };
  }

  /** Resolves once all that have been started have ended. */
  async settled(): Promise<void> {
    await Promise.all([...this.byName.values()].map(({ ended }) => ended));
  }

  /** Answers as soon as the work ends. Answering "not yet" at once would cost Terraform a 10-second pause. */
  async poll(name: string): Promise<JsonObject> {
    const { json, ended } = found(this.byName.get(name), `Operation ${name}`);
    await waitAtMost(LONGEST_POLL_MS, ended);
    return json;
  }
}
