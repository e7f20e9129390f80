import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import type { StepInputs } from "../../../support/deploy-steps";
import { PACKAGE_ROOT } from "../../../support/package-root";
import { environmentOf, type Stack } from "../../stack/stack";
import { isContent, isStep } from "../contents";
import { argumentsOf, type Block, type Json, splitBlocks } from "../unknown/blocks";
import { readConfiguration } from "../unknown/stack-files";

/** All of the package that takes part in a rehearsal. Its dags/ are uploaded like any others. */
const PACKAGE_FOLDERS = ["bin", "constructs", "dist", "rehearsal", "scripts", "stacks", "support"];
const PACKAGE_FILE = /\.(ts|js|py|json|txt)$/;
/** Terraform's functions that read the disk. */
const READS_FILES = /\$\{.*\b(file\w*|templatefile)\(/;

function digestOf(parts: Iterable<string | Buffer>): string {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(`${part.length} `).update(part);
  return hash.digest("hex");
}

/** Changes with this package's code, Node, the cdktf CLI, and any of the programs or folders that are given. */
export function toolsFingerprint(tools: readonly string[]): string {
  const cli = require.resolve("cdktf-cli/package.json", { paths: [process.cwd(), PACKAGE_ROOT] });
  const code = PACKAGE_FOLDERS.map((folder) => path.join(PACKAGE_ROOT, folder))
    .filter((folder) => existsSync(folder))
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true, encoding: "utf8" }).map((file) => path.join(folder, file)),
    )
    .filter((file) => PACKAGE_FILE.test(file));
  return digestOf([
    process.version,
    ...tools.map((tool) => `${tool} ${statSync(tool).mtimeMs}`),
    ...[cli, path.join(PACKAGE_ROOT, "package.json"), ...code.sort()].flatMap((file) => [
      file,
      readFileSync(file),
    ]),
  ]);
}

function uploadsContent(block: Block, names: ReadonlySet<string>): boolean {
  const { bucket, name, source, ...others } = argumentsOf(block);
  return (
    block.keys[1] === "google_storage_bucket_object" &&
    String(bucket).startsWith("${local.") &&
    source !== undefined &&
    names.has(String(name).replace(/([$%])\1\{/g, "$1{")) &&
    Object.keys(others).length === 0
  );
}

/** The block's arguments, less the contents in them. */
function withoutContents(block: Block, stack: Stack): unknown {
  const { triggers_replace: inputs, ...others } = argumentsOf(block);
  if (isStep(block, "upload-data")) return [others, (inputs as Json).bucket];
  if (!isStep(block, "apply-airflow-settings")) return block.body;
  const given = inputs as StepInputs["apply-airflow-settings"];
  const { variables, connections } = environmentOf(stack);
  return [
    others,
    given.environment,
    variables.flatMap(({ key, value }) => (value === undefined ? [key, given.variables[key]] : [])),
    connections.flatMap(({ id, value }) => (value === undefined ? [id, given.connections?.[id]] : [])),
  ];
}

export interface Infrastructure {
  /** Changes with all that Terraform is given, apart from the stack's contents. */
  readonly fingerprint: string;
  /** Terraform would read other files too, so the fingerprint can miss a change. */
  readonly readsFiles: boolean;
}

export function infrastructureOf(stack: Stack, workFolder: string): Infrastructure {
  const { blocks, rest } = splitBlocks(readConfiguration(stack.folder));
  const names = new Set(stack.files.map(({ name }) => name));
  for (const file of stack.files) if (!isContent(file)) names.delete(file.name);
  const uploads = new Set(
    blocks.filter((block) => uploadsContent(block, names)).map(({ address }) => address),
  );
  const kept = blocks.filter(({ address }) => !uploads.has(address));

  const text = JSON.stringify(
    [rest, kept.map((block) => [block.address, withoutContents(block, stack)])],
    // Lists such as `depends_on` name the uploads too.
    (_, value: unknown) => (Array.isArray(value) ? value.filter((item) => !uploads.has(item)) : value),
  );
  const sources = kept
    .filter(({ keys }) => keys[1] === "google_storage_bucket_object")
    .flatMap((block) => (argumentsOf(block).source as string | undefined) ?? [])
    .map((source) => path.resolve(stack.folder, source));
  const found = sources.filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile());
  return {
    fingerprint: digestOf([text.replaceAll(workFolder, ""), ...found.map((file) => readFileSync(file))]),
    readsFiles: READS_FILES.test(text) || found.length < sources.length,
  };
}
