import {
  concatRows,
  type Field,
  filterRows,
  parseRows,
  type Rows,
  type Schema,
  type TableData,
} from "../../../data";
import { findField } from "../../../data/schema";
import { mergePatch } from "../../core/patches";
import type { Caller } from "../caller";
import { type Table, type TableSettings, tableType } from "../catalog";
import { alreadyExists, invalid, notFound, refusingBadData } from "../errors";
import { describeLayout, type Layout, layoutOf, partitionFilter } from "../layout";
import { requireTableName, tableLabel, type TableName } from "../names";
import { evolveSchema } from "../schema-changes";

/** What load, copy and query jobs all say about the table that they write. */
export interface Destination extends Layout {
  readonly destinationTable?: Partial<TableName>;
  readonly createDisposition?: string;
  readonly writeDisposition?: string;
  readonly destinationEncryptionConfiguration?: { readonly kmsKeyName?: string };
  readonly schemaUpdateOptions?: readonly string[];
}

/** A job's rows, and what a copy brings along from its source. */
interface Written extends TableData {
  readonly rowAccessPolicies?: readonly string[];
  readonly expirationTime?: string;
}

type JobType = "load" | "copy" | "query";

const DISPOSITIONS = ["WRITE_EMPTY", "WRITE_APPEND", "WRITE_TRUNCATE", "WRITE_TRUNCATE_DATA"];

/** The destination without its partition decorator, and the partition that the decorator names. */
export function destinationOf(config: Destination): { name: TableName; partitionId?: string } {
  const name = requireTableName(config.destinationTable);
  const [tableId = "", partitionId] = name.tableId.split("$");
  return { name: { ...name, tableId }, partitionId };
}

export function dispositionOf(type: JobType, config: Destination): string {
  const disposition = config.writeDisposition ?? (type === "load" ? "WRITE_APPEND" : "WRITE_EMPTY");
  if (!DISPOSITIONS.includes(disposition) || (type === "copy" && disposition === "WRITE_TRUNCATE_DATA")) {
    throw invalid(`Invalid write disposition for a ${type} job: ${disposition}`);
  }
  return disposition;
}

function checkSameLayout(type: JobType, config: Destination, existing: Table): void {
  const [expected, given] = [describeLayout(existing.settings), describeLayout(config)];
  // A load or a query that names no layout takes the table's; a copy always brings its source's.
  if (given === expected || (given === "none" && type !== "copy")) return;
  throw invalid(
    `Incompatible table partitioning specification. Expects partitioning specification ${expected}, but input partitioning specification is ${given}`,
  );
}

function keptSchema(type: JobType, config: Destination, existing: Table, incoming: Schema): Schema {
  const options = config.schemaUpdateOptions ?? [];
  // A query's columns are all nullable, so only its values can be held to a REQUIRED column.
  const unrelaxed = type === "query" ? "keep" : "refuse";
  return evolveSchema(existing.schema, incoming, {
    addition: options.includes("ALLOW_FIELD_ADDITION"),
    relaxation: options.includes("ALLOW_FIELD_RELAXATION") ? "change" : unrelaxed,
    prefix: `Provided Schema does not match Table ${tableLabel(existing.name)}.`,
  });
}

/** The worst reading of Google's docs: overwriting one partition keeps only what the job's schema states. */
function restated(schema: Schema, incoming: Schema): Schema {
  const unstated: Partial<Field> = {};
  return schema.map((field) => {
    const {
      policyTags,
      dataPolicies,
      description,
      fields = [],
    } = findField(incoming, field.name) ?? unstated;
    const nested = field.fields && restated(field.fields, fields);
    return { ...field, policyTags, dataPolicies, description, fields: nested };
  });
}

/** Writes a job's data as its dispositions say: all of it, or nothing. `settingsIfNew` go to a table it creates. */
export function writeDestination(
  caller: Caller,
  type: JobType,
  config: Destination,
  data: Written,
  settingsIfNew: TableSettings = {},
): void {
  const { name, partitionId } = destinationOf(config);
  const label = `Table ${tableLabel(name)}`;
  const disposition = dispositionOf(type, config);
  caller.dataset(name, "tables.updateData");
  const existing = caller.catalog.findTable(name);
  if (existing) {
    if (tableType(existing) !== "TABLE")
      throw invalid(`${label} is a ${tableType(existing)}, and cannot be written.`);
    if (disposition === "WRITE_EMPTY" && existing.rows.length > 0) throw alreadyExists(label);
    checkSameLayout(type, config, existing);
  } else {
    if (config.createDisposition === "CREATE_NEVER") throw notFound(label);
    caller.dataset(name, "tables.create");
  }

  const overwrites = disposition === "WRITE_TRUNCATE";
  const replacesTable = overwrites && partitionId === undefined;
  if (config.schemaUpdateOptions?.length && (replacesTable || disposition === "WRITE_EMPTY")) {
    throw invalid(
      "Schema update options should only be specified with WRITE_APPEND disposition, or with WRITE_TRUNCATE disposition on a table partition.",
    );
  }
  const keepsSchema = existing && existing.schema.length > 0 && !replacesTable;
  const schema = keepsSchema ? keptSchema(type, config, existing, data.schema) : data.schema;
  const fitted = (rows: Rows): Rows => refusingBadData(() => parseRows(schema, rows));
  const rows = schema === data.schema ? data.rows : fitted(data.rows);

  const { expirationTime } = data;
  const own = existing?.settings ?? mergePatch(settingsIfNew, layoutOf(config));
  const settings = expirationTime ? { ...own, expirationTime } : own;
  const inPartition = partitionId === undefined ? undefined : partitionFilter(settings, schema, partitionId);
  const outside = (all: Rows): Rows => (inPartition ? filterRows(all, (row) => !inPartition(row)) : []);
  if (outside(rows).length > 0) {
    throw invalid(
      `Some rows belong to different partitions rather than destination partition ${partitionId}`,
    );
  }
  const truncates = disposition.startsWith("WRITE_TRUNCATE");
  const staying = keepsSchema ? (truncates ? outside(existing.rows) : existing.rows) : [];
  const kept = JSON.stringify(existing?.schema) === JSON.stringify(schema) ? staying : fitted(staying);
  const keptPolicies = overwrites ? [] : (existing?.rowAccessPolicies ?? []);
  caller.catalog.saveTable(name, {
    schema: overwrites && keepsSchema ? restated(schema, data.schema) : schema,
    rows: concatRows([kept, rows]),
    settings: replacesTable
      ? mergePatch(settings, {
          tableConstraints: null,
          streamingBuffer: null,
          encryptionConfiguration: config.destinationEncryptionConfiguration ?? null,
        })
      : settings,
    rowAccessPolicies: [...keptPolicies, ...(data.rowAccessPolicies ?? [])],
  });
}
