import type { Field, Row, Rows, Schema, Value } from "../../data";
import type { JsonObject } from "../core/types";
import { type Table, tableType } from "./catalog";
import { tableLabel } from "./names";

const FIXED_SIZES: Record<string, number> = { BOOLEAN: 1, NUMERIC: 16, BIGNUMERIC: 32 };
const VARYING_SIZES = new Set(["STRING", "BYTES", "JSON", "GEOGRAPHY"]);

function valueBytes(field: Field, value: Value): number {
  if (value === null) return 0;
  if (Array.isArray(value)) return value.reduce((sum, item) => sum + valueBytes(field, item), 0);
  if (field.fields) return rowBytes(field.fields, value as Row);
  if (!VARYING_SIZES.has(field.type)) return FIXED_SIZES[field.type] ?? 8;
  return 2 + Buffer.byteLength(value as string, field.type === "BYTES" ? "base64" : "utf8");
}

function rowBytes(schema: Schema, row: Row): number {
  return schema.reduce((sum, field) => sum + valueBytes(field, row[field.name] ?? null), 0);
}

/** Every query and every tables.get asks for the size, and a table's rows never change. */
const measured = new WeakMap<Rows, number>();

/** The size that BigQuery bills; close to it for JSON and GEOGRAPHY. */
export function logicalBytes(schema: Schema, rows: Rows): number {
  let bytes = measured.get(rows);
  if (bytes !== undefined) return bytes;
  bytes = 0;
  for (const row of rows) bytes += rowBytes(schema, row);
  measured.set(rows, bytes);
  return bytes;
}

/** The table as tables.get gives it. */
export function tableResource(table: Table, location: string): JsonObject {
  const { name, schema, rows, settings, version } = table;
  return {
    kind: "bigquery#table",
    id: tableLabel(name),
    tableReference: name,
    type: tableType(table),
    schema: schema.length > 0 ? { fields: schema } : undefined,
    numRows: String(rows.length),
    numBytes: String(logicalBytes(schema, rows)),
    location,
    ...settings,
    ...version,
  };
}
