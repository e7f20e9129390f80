import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { LocalCloud } from "../../rehearsal/cloud";
import { MANIFEST_FILE } from "../../support/manifest";
import { parseState, recordedIn, type RecordedResource } from "../../support/state/terraform-state";
import type { Stack } from "../stack/stack";
import { localStateFileOf, stateObjectName } from "../stack/state";
import { stateFolder } from "./deployment";
import { CONFIGURATION_FILE } from "./unknown/stack-files";

/**
 * Gives the rehearsal's copy of a stack a state of its own, unless `keepState` has. On the real one, Terraform would
 * find every resource gone, and would erase it. A state bucket needs no change, since the local cloud serves it.
 */
export function withOwnState(stack: Stack, workFolder: string): Stack {
  const { folder, ...manifest } = stack;
  if (stack.state.bucket || localStateFileOf(stack)?.startsWith(workFolder + path.sep)) return stack;

  const file = path.join(stateFolder(workFolder), stack.project, `${stack.stateName}.tfstate`);
  const state = { backend: "local", file };
  const configuration = path.join(folder, CONFIGURATION_FILE);
  const json = JSON.parse(readFileSync(configuration, "utf8")) as { terraform?: object };
  const backend = { local: { path: file } };
  writeFileSync(
    configuration,
    JSON.stringify({ ...json, terraform: { ...json.terraform, cloud: undefined, backend } }),
  );
  writeFileSync(path.join(folder, MANIFEST_FILE), JSON.stringify({ ...manifest, state }));
  return { ...stack, state };
}

export function readOwnState({ objects }: LocalCloud, stack: Stack): string {
  const { bucket } = stack.state;
  const file = bucket
    ? objects.find(bucket, stateObjectName(stack, "tfstate"))?.file
    : localStateFileOf(stack);
  return readFileSync(file as string, "utf8");
}

export async function writeOwnState({ objects }: LocalCloud, stack: Stack, text: string): Promise<void> {
  const { bucket } = stack.state;
  if (bucket) return void (await objects.write(bucket, stateObjectName(stack, "tfstate"), text));
  const file = localStateFileOf(stack) as string;
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, text);
}

export function recordedInOwnState(cloud: LocalCloud, stack: Stack): RecordedResource[] {
  return recordedIn(parseState(readOwnState(cloud, stack)));
}
