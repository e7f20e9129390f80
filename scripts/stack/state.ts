import path from "node:path";
import { localStates, readLocalState } from "../../support/state/local-state";
import { recordedIn, type StateFile } from "../../support/state/terraform-state";
import {
  isSameState,
  type NamedState,
  reportUnnamedStates,
  type StateKey,
} from "../../support/state/unnamed-states";
import { UserError } from "../../support/user-error";
import { ApiError, type GoogleClient } from "../google/client";
import { objectUrl } from "../google/objects";
import { bucketStates } from "../terraform/bucket-states";
import type { Stack } from "./stack";

/** The attributes of each resource that Terraform has recorded, by its address. */
export type State = ReadonlyMap<string, Readonly<Record<string, unknown>>>;

export function localStateFileOf({ folder, state }: Stack): string | undefined {
  return state.file && path.resolve(folder, state.file);
}

/** Undefined for a backend other than a local file or a bucket. */
export function stateKeyOf(stack: Stack): NamedState | undefined {
  const place = stack.state.prefix ?? localStateFileOf(stack)?.replace(/\.tfstate$/, "");
  if (place === undefined) return undefined;
  const [name = "", project = ""] = place.split(/[\\/]/).reverse();
  return { stack: stack.name, project, name, bucket: stack.state.bucket };
}

export function namedStates(all: readonly Stack[]): NamedState[] {
  return all.flatMap((stack) => stateKeyOf(stack) ?? []);
}

/** The name of one of the objects that Terraform's gcs backend keeps for the stack. */
export function stateObjectName({ state }: Stack, extension: "tfstate" | "tflock"): string {
  return path.posix.join(state.prefix ?? "", `default.${extension}`);
}

/** That object's address, if the stack uses that backend. */
export function remoteStateUrl(stack: Stack, extension: "tfstate" | "tflock"): string | undefined {
  return stack.state.bucket && objectUrl(stack.state.bucket, stateObjectName(stack, extension));
}

export function canReadState({ state }: Stack): boolean {
  return Boolean(state.file ?? state.bucket);
}

/** Reads the stack's state without Terraform, and takes no lock. It is empty before the first deploy. */
export async function readState(google: GoogleClient, stack: Stack): Promise<State> {
  if (!canReadState(stack))
    throw new UserError(`State in the ${stack.state.backend} backend cannot be read here`);
  const url = remoteStateUrl(stack, "tfstate");
  const file = url
    ? await google.find<StateFile>(url, { params: { alt: "media" } })
    : readLocalState(localStateFileOf(stack) as string);
  // OpenTofu can encrypt it. Taken as empty, it would disown all that the stack has made.
  if (file !== undefined && !Array.isArray(file?.resources))
    throw new UserError("The stack's state is not in Terraform's plain format");
  return new Map(recordedIn(file).map(({ address, attributes }) => [address, attributes]));
}

/** Undefined if the caller may not read it, as is common among those who edit DAGs or verify. */
export async function readStateIfAllowed(google: GoogleClient, stack: Stack): Promise<State | undefined> {
  try {
    return await readState(google, stack);
  } catch (error) {
    if (error instanceof ApiError ? error.status === 403 : error instanceof UserError) return undefined;
    throw error;
  }
}

/** A message for each state in this checkout that no stack of the app uses. */
export function unnamedLocalStates(all: readonly Stack[]): string[] {
  return reportUnnamedStates(localStates(), namedStates(all));
}

/** The same for the stack's state bucket. */
export async function unnamedStatesInBucket(
  all: readonly Stack[],
  { state: { bucket } }: Stack,
  google: GoogleClient,
): Promise<string[]> {
  if (!bucket) return [];
  const named = namedStates(all);
  const isUnnamed = (key: StateKey): boolean => !named.some((one) => isSameState(one, key));
  return reportUnnamedStates(await bucketStates(google, bucket, isUnnamed), named);
}
