import type { LocalCloud } from "../../rehearsal/cloud";
import { DEPLOYER } from "../../rehearsal/cloud";
import { checksumOf } from "../../support/data-folder";
import type { StepInputs, StepName } from "../../support/deploy-steps";
import { type FileEntry, isKnown } from "../../support/manifest";
import type { RecordedResource } from "../../support/state/terraform-state";
import { bytesOf } from "../stack/files";
import { environmentOf, type Stack } from "../stack/stack";
import type { Deployment } from "./deployment";
import { argumentsOf, type Block, type Json, listOf, splitBlocks } from "./unknown/blocks";
import { readConfiguration } from "./unknown/stack-files";

// A stack's contents are its files, variables, pools and connections, as far as they are known without Terraform.
// They can be put into a deployed local cloud directly. All the rest is its infrastructure.

type SettingsInputs = StepInputs["apply-airflow-settings"];

export function isContent({ bucket, name, isDeferred }: FileEntry): boolean {
  return !isDeferred && isKnown(bucket) && isKnown(name);
}

export function objectUri({ bucket, name }: Pick<FileEntry, "bucket" | "name">): string {
  return `gs://${bucket}/${name}`;
}

/** Whether the block is the deploy step that runs this subcommand as it is created. */
export function isStep(block: Block, name: StepName): boolean {
  return listOf(argumentsOf(block).provisioner)
    .flatMap((provisioner) => listOf(provisioner["local-exec"]))
    .some(({ command, when }) => command === name && when === undefined);
}

function stepIn(stack: Stack, name: StepName): Block | undefined {
  return splitBlocks(readConfiguration(stack.folder)).blocks.find((block) => isStep(block, name));
}

/** Writes those of the files that are missing or differ, and that Terraform would upload. */
export async function pushFiles({ objects }: LocalCloud, files: readonly FileEntry[]): Promise<void> {
  for (const file of files.filter((one) => isContent(one) && !one.isData)) {
    const bytes = bytesOf(file);
    if (objects.find(file.bucket, file.name)?.md5Hash !== checksumOf(bytes))
      objects.put(file.bucket, file.name, await objects.receive(bytes), {}, DEPLOYER);
  }
}

/** Runs the deploy's own step for the files under data/, which keeps their ledger. */
export async function pushData(deployment: Deployment, stack: Stack): Promise<void> {
  const step = stepIn(stack, "upload-data");
  if (!step) return;
  const { index } = argumentsOf(step).triggers_replace as StepInputs["upload-data"];
  await deployment.runStep("upload-data", { bucket: environmentOf(stack).bucket, index }, stack.folder);
}

/** What the deploy's step would be given. A value that only Terraform knows is the one in its state. */
export function settingsInputs(stack: Stack, recorded: readonly RecordedResource[]): SettingsInputs {
  const { variables, pools, connections } = environmentOf(stack);
  const address = stepIn(stack, "apply-airflow-settings")?.address;
  const { triggers_replace } = recorded.find((resource) => resource.address === address)?.attributes ?? {};
  const deployed = (triggers_replace as Json).value as SettingsInputs;
  return {
    environment: deployed.environment,
    variables: Object.fromEntries(
      variables.map(({ key, value = deployed.variables[key] as string }) => [key, value]),
    ),
    descriptions: Object.fromEntries(
      variables.flatMap(({ key, description }) => (description ? [[key, description]] : [])),
    ),
    pools: Object.fromEntries(pools.map(({ name, slots, description }) => [name, { slots, description }])),
    connections: Object.fromEntries(
      connections.flatMap(({ id, value = deployed.connections?.[id] }) => (value ? [[id, value]] : [])),
    ),
  };
}
