import { hash } from "node:crypto";
import type { Field, Rows, Schema, TableData } from "./schema";

const MAX_ROWS_NAMED = 3;

/**
 * How `actual` differs from `expected`, a line each; empty when they hold the same columns and the same
 * rows, in any order. A duplicate row counts as a difference.
 */
export function compareTables(expected: TableData, actual: TableData): string[] {
  const columns = compareSchemas(expected.schema, actual.schema);
  return columns.length > 0 ? columns : compareRows(expected.rows, actual.rows);
}

function describeType(field: Field): string {
  return field.mode === "NULLABLE" ? field.type : `${field.mode} ${field.type}`;
}

function compareSchemas(expected: Schema, actual: Schema, parent = ""): string[] {
  const names = (schema: Schema): string[] => schema.map((field) => parent + field.name);
  const differences = expected.flatMap((field) => {
    const name = parent + field.name;
    const found = actual.find((candidate) => candidate.name === field.name);
    if (!found) return [`column ${name} is missing`];
    if (describeType(found) !== describeType(field)) {
      return [`column ${name} is ${describeType(found)}, expected ${describeType(field)}`];
    }
    return compareSchemas(field.fields ?? [], found.fields ?? [], `${name}.`);
  });
  const surplus = names(actual).filter((name) => !names(expected).includes(name));
  differences.push(...surplus.map((name) => `column ${name} is not expected`));
  if (differences.length === 0 && names(actual).join() !== names(expected).join()) {
    return [
      `the columns are in the order ${names(actual).join(", ")}, expected ${names(expected).join(", ")}`,
    ];
  }
  return differences;
}

interface Unmatched {
  readonly count: number;
  /** The first few, as JSON. */
  readonly named: readonly string[];
}

/** The rows of `rows` that are left when each row of `others` has cancelled one equal row. */
function without(rows: Rows, others: Rows): Unmatched {
  // A digest stands for each row, so that a large table is never in memory as text.
  const keyOf = (json: string): string => hash("sha1", json, "binary");
  const counts = new Map<string, number>();
  for (const row of others) {
    const key = keyOf(JSON.stringify(row));
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  const named: string[] = [];
  let count = 0;
  for (const row of rows) {
    const json = JSON.stringify(row);
    const key = keyOf(json);
    const left = counts.get(key) ?? 0;
    if (left > 0) counts.set(key, left - 1);
    else if (++count <= MAX_ROWS_NAMED) named.push(json);
  }
  return { count, named };
}

/** The usual case after a copy, and one that needs no memory. */
function areSameInOrder(expected: Rows, actual: Rows): boolean {
  if (expected.length !== actual.length) return false;
  const others = actual[Symbol.iterator]();
  for (const row of expected) if (JSON.stringify(row) !== JSON.stringify(others.next().value)) return false;
  return true;
}

function compareRows(expected: Rows, actual: Rows): string[] {
  if (expected === actual || areSameInOrder(expected, actual)) return [];
  const missing = without(expected, actual);
  if (missing.count === 0 && expected.length === actual.length) return [];
  const surplus = without(actual, expected);
  return [
    `${actual.length} rows, expected ${expected.length}: ${missing.count} missing, ${surplus.count} unexpected`,
    ...missing.named.map((json) => `missing row: ${json}`),
    ...surplus.named.map((json) => `unexpected row: ${json}`),
  ];
}
