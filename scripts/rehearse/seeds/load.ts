import { readdirSync, statSync } from "node:fs";
import path from "node:path";
import { displayPath } from "../../../support/paths";
import { formatTableName, parseTableName, type TableName } from "../../../support/bigquery-names";
import type { TableData } from "../../../rehearsal/data";
import { ConfigSource, type KeyPath } from "../../../support/yaml/source";
import { refuse, UserError } from "../../../support/user-error";
import type { TriggerOptions } from "../../airflow/client";
import { parseSeedFile } from "./parse";
import { type LargeRows, readRows } from "./rows";
import type { ContentEntry, RowsEntry, SeedFile } from "./schema";
import type { Stack } from "../../stack/stack";

/** Puts "file:line: key" before a message about the entry. */
type Locate = (message: string) => string;

export interface ObjectName {
  readonly bucket: string;
  readonly name: string;
}

export type TableSeed = (TableData | LargeRows) & {
  /** project.dataset.table */
  readonly name: string;
  readonly location?: string;
};

export interface PlannedRun extends TriggerOptions {
  readonly dagId: string;
  readonly locate: Locate;
  readonly tables: readonly (RowsEntry & { readonly name: string; readonly locate: Locate })[];
  readonly objects: readonly (ContentEntry & ObjectName)[];
}

/** Every seed file's entries for one stack, with names in full. */
export interface Seeds {
  readonly tables: TableSeed[];
  readonly objects: (ContentEntry & ObjectName & { readonly public: boolean })[];
  readonly downloads: (ContentEntry & { readonly url: string })[];
  readonly secrets: { readonly project?: string; readonly secretId: string; readonly value: string }[];
  /** The runs of each file, which go in order. */
  readonly sequences: PlannedRun[][];
  readonly skip: string[];
}

export function seedsFolder(stack: Stack, given: string | undefined): string {
  const { dir, name } = path.parse(stack.config?.file ?? "composer-stack");
  return path.resolve(given ?? path.join(dir, `${name}.seeds`));
}

function seedFiles(stack: Stack, given: string | undefined): string[] {
  const folder = seedsFolder(stack, given);
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    if (given === undefined) return [];
    throw new UserError(`There is no folder of seeds at ${displayPath(folder)}`);
  }
  const files = readdirSync(folder).filter((file) => /^[^.].*\.ya?ml$/.test(file));
  return files.sort().map((file) => path.join(folder, file));
}

/** Reads the seeds in `folder`, or else those beside the config or in composer-stack.seeds. Throws every problem at once. */
export function loadSeeds(stack: Stack, folder?: string): Seeds {
  const seeds: Seeds = { tables: [], objects: [], downloads: [], secrets: [], sequences: [], skip: [] };
  const problems = seedFiles(stack, folder).flatMap((file) => {
    const source = new ConfigSource(file);
    const { data, problems } = parseSeedFile(source);
    if (!data) return problems;
    return (data.stacks?.includes(stack.name) ?? true) ? addFile(seeds, data, source, stack) : [];
  });
  refuse(problems);
  return seeds;
}

/** A problem that is found later names the entry, as one that is found now does. */
function located({ read }: LargeRows, locate: Locate): LargeRows {
  return {
    read: (onProgress) =>
      read(onProgress).catch((error: unknown) => {
        throw error instanceof UserError ? new UserError(locate(error.message)) : error;
      }),
  };
}

function addFile(seeds: Seeds, file: SeedFile, source: ConfigSource, stack: Stack): string[] {
  const { project } = stack;
  const problems: string[] = [];
  const at = (...keys: KeyPath): Locate => source.describe.bind(source, keys);
  const filled = (name: string): string => name.replaceAll("${project}", project);
  const tableName = (key: string): string =>
    formatTableName(parseTableName(filled(key)) as TableName, project);
  const objectName = (key: string): ObjectName => {
    const [bucket = "", ...parts] = filled(key).slice("gs://".length).split("/");
    return { bucket, name: parts.join("/") };
  };

  for (const [key, entry] of Object.entries(file.tables)) {
    const name = tableName(key);
    try {
      if (seeds.tables.some((table) => table.name === name)) throw new UserError("is seeded twice; keep one");
      const rows = readRows(entry);
      seeds.tables.push({
        name,
        location: entry.location,
        ...("read" in rows ? located(rows, at("tables", key)) : rows),
      });
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      problems.push(at("tables", key)(error.message));
    }
  }
  seeds.objects.push(
    ...Object.entries(file.objects).map(([key, entry]) => ({ ...entry, ...objectName(key) })),
  );
  seeds.downloads.push(...Object.entries(file.downloads).map(([url, entry]) => ({ ...entry, url })));
  for (const kind of ["variable", "connection"] as const) {
    for (const [key, value] of Object.entries(file.secrets[`${kind}s`])) {
      const secret = stack.secrets.find((candidate) => candidate.kind === kind && candidate.key === key);
      if (secret) seeds.secrets.push({ secretId: secret.secretId, value });
      else
        problems.push(
          at("secrets", `${kind}s`, key)(`is not under the stack's secrets.${kind}s; add it there`),
        );
    }
  }
  for (const [name, value] of Object.entries(file.secrets.existing)) {
    const wanted = name.includes("/") ? name : `projects/${stack.project}/secrets/${name}`;
    const { target } =
      stack.existing.find(
        ({ target: { kind, project, id } }) =>
          kind === "secret" && `projects/${project}/secrets/${id}` === wanted,
      ) ?? {};
    if (target) seeds.secrets.push({ project: target.project, secretId: target.id, value });
    else
      problems.push(
        at("secrets", "existing", name)("is not under the stack's secrets.existing; add it there"),
      );
  }
  seeds.skip.push(...file.skip);
  seeds.sequences.push(
    file.runs.map(({ dag, expect, ...trigger }, index) => ({
      ...trigger,
      dagId: dag,
      locate: at("runs", index, "dag"),
      tables: Object.entries(expect.tables).map(([key, entry]) => ({
        ...entry,
        name: tableName(key),
        locate: at("runs", index, "expect", "tables", key),
      })),
      objects: Object.entries(expect.objects).map(([key, entry]) => ({ ...entry, ...objectName(key) })),
    })),
  );
  return problems;
}
