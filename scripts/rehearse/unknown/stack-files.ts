import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { hasOwnService } from "../../../rehearsal/cloud/generic/apis";
import type { Target } from "../../../support/kinds";
import { isKnownTarget, type Manifest, unknown } from "../../../support/manifest";
import { kindOf, readStack, type Stack } from "../../stack/stack";
import { type Json, listOf } from "./blocks";
import { addressIn } from "./references";
import { type Decisions, type Ownership, StackCopy } from "./stack-copy";

// Reads and rewrites a synthesized stack in a rehearsal's own output folder.

export const CONFIGURATION_FILE = "cdk.tf.json";
/** The bootstrap stack's own, which the local cloud serves in full although they have no kind. */
const SIGN_IN_TYPE = /^google_iam_workload_identity_pool/;

const readJson = (file: string): Json => JSON.parse(readFileSync(file, "utf8")) as Json;
export const readConfiguration = (folder: string): Json => readJson(path.join(folder, CONFIGURATION_FILE));
const decisionsFile = (workFolder: string, stack: string): string =>
  path.join(workFolder, `left-out-of-${stack}.json`);

function ownershipIn(stack: Manifest | undefined): Ownership {
  if (!stack) return { isUnknown: () => false, isOurProvisioner: () => false };
  // A kind that a user defines is known to the commands, and still only stored by the local cloud.
  const isModelled = (target?: Target): boolean => !!target && hasOwnService(kindOf(stack, target).api);
  const unknownAddresses = new Set([
    ...stack.resources.flatMap(({ address, type, target }) =>
      isModelled(target) || (stack.bootstrap && SIGN_IN_TYPE.test(type)) ? [] : address,
    ),
    ...stack.grants.flatMap(({ address, on }) => (isModelled(on) ? [] : address)),
  ]);
  // The library looks up the policy of a resource that it grants on, which for such a kind does not exist here.
  const storedPolicies = Object.values(stack.kinds)
    .filter(({ api }) => !hasOwnService(api))
    .map(({ grants }) => grants?.type.replace(/_member$/, "_policy"));
  return {
    isUnknown: ({ address, keys }) =>
      keys[0] === "data"
        ? !stack.steps.includes(address) || storedPolicies.includes(keys[1])
        : unknownAddresses.has(address),
    isOurProvisioner: ({ address, keys }, provisioner) =>
      keys[1] === "terraform_data" &&
      !unknownAddresses.has(address) &&
      listOf(provisioner["local-exec"]).some(({ interpreter }) => [interpreter].flat()[0] === "node"),
  };
}

/** The stack in a folder, less what can never be rehearsed, and less what its trial has left out, if it had one. */
export function openCopy(folder: string, workFolder: string): StackCopy {
  const stack = readStack(folder);
  const file = stack && decisionsFile(workFolder, stack.name);
  const decisions = file && existsSync(file) ? (readJson(file) as unknown as Decisions) : undefined;
  return new StackCopy(readConfiguration(folder), ownershipIn(stack), decisions);
}

/** Makes the copy all that Terraform finds in the folder. */
export function writeCopy(copy: StackCopy, folder: string): void {
  const file = path.join(folder, CONFIGURATION_FILE);
  const text = JSON.stringify(copy, null, 2);
  if (!isDeepStrictEqual(JSON.parse(text), readJson(file))) writeFileSync(file, text);
}

/** For the commands of `local`, which run the app again. */
export function saveDecisions(decisions: Decisions, stack: Stack, workFolder: string): void {
  writeFileSync(decisionsFile(workFolder, stack.name), JSON.stringify(decisions));
}

export function forgetDecisions(stack: Stack, workFolder: string): void {
  rmSync(decisionsFile(workFolder, stack.name), { force: true });
}

/** The cdktf CLI would insist on the stacks whose states this one reads, and on those that read its state. */
export function detachFromOtherStacks(outputFolder: string): void {
  const file = path.join(outputFolder, "manifest.json");
  const json = readJson(file) as { stacks: Record<string, { dependencies: string[] }> };
  for (const stack of Object.values(json.stacks)) stack.dependencies = [];
  writeFileSync(file, JSON.stringify(json, null, 2));
}

/** The manifest with the values that stand in for references, so that what those name is made to exist. */
export function withStandInValues(stack: Stack, copy: StackCopy): Stack {
  let text = JSON.stringify(stack);
  for (const [reference, value] of copy.render().values) {
    const address = addressIn(reference);
    const attribute = reference.slice(address.length + 1).replace(/\W+/g, "_");
    const marker = unknown(attribute, address.replace(/^data\./, ""));
    text = text.replaceAll(marker, () => JSON.stringify(value).slice(1, -1));
  }
  const filled = JSON.parse(text) as Stack;
  const grantedOn = filled.grants
    .filter((_, index) => stack.grants[index] && !isKnownTarget(stack.grants[index].on))
    .map(({ on, origin }) => ({ target: on, origin }));
  return { ...filled, existing: [...filled.existing, ...grantedOn] };
}
