import {
  collectRows,
  type Field,
  parseRow,
  type Row,
  type Rows,
  type Schema,
  type TableData,
  type Value,
} from "../../data";
import { fromUnscaled } from "../../data/decimals";
import { fromMicros, toMicros } from "../../data/times";
import { blankRow } from "../../data/values";
import type { JsonObject } from "../core/types";

/** A row as BigQuery's REST API writes it: cells by position. */
export interface WireRow {
  readonly f: readonly { readonly v: unknown }[];
}

function toWireRow(schema: Schema, row: Row, int64Timestamps: boolean): WireRow {
  const element = (field: Field, value: Value): unknown => {
    if (value === null) return null;
    if (field.fields) return toWireRow(field.fields, value as Row, int64Timestamps);
    if (field.type !== "TIMESTAMP") return String(value);
    return fromUnscaled(toMicros("TIMESTAMP", value as string) ?? 0n, int64Timestamps ? 0 : 6);
  };
  const cell = (field: Field, value: Value): unknown =>
    Array.isArray(value) ? value.map((item) => ({ v: element(field, item) })) : element(field, value);
  return { f: schema.map((field) => ({ v: cell(field, row[field.name] ?? null) })) };
}

function named(schema: Schema, row: WireRow): JsonObject {
  const element = (field: Field, value: unknown): unknown => {
    if (value === null) return null;
    if (field.fields) return named(field.fields, value as WireRow);
    return field.type === "TIMESTAMP" ? fromMicros("TIMESTAMP", BigInt(value as string)) : value;
  };
  const cell = (field: Field, value: unknown): unknown =>
    Array.isArray(value) ? value.map(({ v }) => element(field, v)) : element(field, value);
  const record = blankRow(schema);
  schema.forEach((field, index) => (record[field.name] = cell(field, row.f[index]?.v)));
  return record;
}

/** Timestamps must be in microseconds. */
export function fromWireRows(schema: Schema, rows: Iterable<WireRow>): Rows {
  return collectRows(rows, (row) => parseRow(schema, named(schema, row)));
}

/** The page of rows that the query parameters of tabledata.list or jobs.getQueryResults ask for. */
export function pageOfRows({ schema, rows }: TableData, query: URLSearchParams, limit: number): JsonObject {
  const start = Number(query.get("pageToken") || query.get("startIndex"));
  const end = start + Math.min(Number(query.get("maxResults") ?? limit), limit);
  const int64Timestamps = query.get("formatOptions.useInt64Timestamp")?.toLowerCase() === "true";
  const page = rows.slice(start, end).map((row) => toWireRow(schema, row, int64Timestamps));
  return {
    totalRows: String(rows.length),
    rows: page.length > 0 ? page : undefined,
    pageToken: end > start && end < rows.length ? String(end) : undefined,
  };
}
