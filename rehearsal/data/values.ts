import { canonicalDecimal, decimalSize } from "./decimals";
import { collectRows } from "./rows";
import { DataError, type Field, findField, type Row, type Rows, type Schema, type Value } from "./schema";
import { canonicalTime } from "./times";

const TRUE = /^(true|t|yes|y|1)$/i;
const FALSE = /^(false|f|no|n|0)$/i;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

function canonicalFloat(text: string): string | undefined {
  if (/^nan$/i.test(text)) return "NaN";
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? "-Infinity" : "Infinity";
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) ? String(Number(text)) : undefined;
}

function canonicalInteger(text: string): string | undefined {
  if (/^(0|-?[1-9]\d{0,17})$/.test(text)) return text;
  if (!/^[+-]?\d+$/.test(text)) return undefined;
  const integer = BigInt(text);
  return BigInt.asIntN(64, integer) === integer ? String(integer) : undefined;
}

/** Drops the spaces between tokens, and leaves numbers as written: JSON.parse would round them. */
function canonicalJson(text: string): string | undefined {
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  return text.replace(/("(?:[^"\\]|\\.)*")|\s+/g, "$1");
}

/** The canonical form of a scalar written as text, or undefined if it is not of the field's type. */
export function canonicalScalar(field: Field, text: string): string | boolean | undefined {
  const trimmed = text.trim();
  switch (field.type) {
    case "INTEGER":
      return canonicalInteger(trimmed);
    case "FLOAT":
      return canonicalFloat(trimmed);
    case "NUMERIC":
    case "BIGNUMERIC":
      return canonicalDecimal(trimmed, decimalSize(field));
    case "BOOLEAN":
      return TRUE.test(trimmed) || (FALSE.test(trimmed) ? false : undefined);
    case "BYTES":
      return BASE64.test(trimmed) ? Buffer.from(trimmed, "base64").toString("base64") : undefined;
    case "JSON":
      return canonicalJson(trimmed);
    case "TIMESTAMP":
    case "DATETIME":
    case "DATE":
    case "TIME":
      return canonicalTime(field.type, trimmed);
    default:
      return text;
  }
}

function parseElement(field: Field, input: unknown): Value {
  if (field.type === "RECORD") return parseRow(field.fields ?? [], input);
  if (typeof input === "object" && field.type !== "JSON") {
    throw new DataError(`Field ${field.name} holds ${JSON.stringify(input)}, which is not a ${field.type}`);
  }
  if (field.type === "INTEGER" && Number.isInteger(input) && !Number.isSafeInteger(input)) {
    throw new DataError(`Field ${field.name} holds an integer too large for a JSON number; put it in quotes`);
  }
  const text = typeof input === "object" ? JSON.stringify(input) : String(input);
  const value = canonicalScalar(field, text);
  if (value === undefined) {
    throw new DataError(`Could not parse '${text}' as ${field.type} for field ${field.name}`);
  }
  return value;
}

function parseValue(field: Field, input: unknown): Value {
  // A CSV with every field in quotes has no other way to write a null number or date.
  const isBlank = input === "" && field.type !== "STRING" && field.type !== "BYTES";
  if (input === null || input === undefined || isBlank) {
    if (field.mode === "REQUIRED") throw new DataError(`Required field ${field.name} cannot be null`);
    return field.mode === "REPEATED" ? [] : null;
  }
  if (field.mode !== "REPEATED") return parseElement(field, input);
  if (!Array.isArray(input) || input.includes(null)) {
    throw new DataError(`Repeated field ${field.name} must be a list with no null in it`);
  }
  return input.map((element) => parseElement(field, element));
}

const blankRows = new WeakMap<Schema, object>();

/** Every column, as null. Filling a copy of one object is several times quicker than building each anew. */
export function blankRow(schema: Schema): Record<string, unknown> {
  let blank = blankRows.get(schema);
  if (!blank) blankRows.set(schema, (blank = Object.fromEntries(schema.map(({ name }) => [name, null]))));
  return { ...blank };
}

/** Checks a row against a schema and gives its canonical form, with every column, in the schema's order. */
export function parseRow(schema: Schema, input: unknown): Row {
  if (typeof input !== "object" || input === null || Array.isArray(input)) {
    throw new DataError(`Expected a record, found ${JSON.stringify(input)}`);
  }
  const row = blankRow(schema);
  for (const name of Object.keys(input)) {
    const column = Object.hasOwn(row, name) ? name : findField(schema, name)?.name;
    if (column === undefined) throw new DataError(`No such field: ${name}`);
    row[column] = (input as Record<string, unknown>)[name];
  }
  for (const field of schema) row[field.name] = parseValue(field, row[field.name]);
  return row as Row;
}

const parsedBy = new WeakMap<object, string>();

/** Notes that every row came from `parseRow` with this schema, so that `parseRows` need not read them again. */
export function markParsed(schema: Schema, rows: Rows): Rows {
  // Whoever holds an array can change it.
  if (!Array.isArray(rows)) parsedBy.set(rows, JSON.stringify(schema));
  return rows;
}

export function parseRows(schema: Schema, inputs: Iterable<unknown>): Rows {
  if (parsedBy.get(inputs) === JSON.stringify(schema)) return inputs as Rows;
  return markParsed(
    schema,
    collectRows(inputs, (input) => parseRow(schema, input)),
  );
}

/** Rebuilds a row with each scalar that is not null passed through `convert`. */
export function mapScalars(
  schema: Schema,
  row: object,
  convert: (field: Field, scalar: never) => unknown,
): Record<string, unknown> {
  const element = (field: Field, value: unknown): unknown => {
    if (value === null || value === undefined) return null;
    return field.fields ? mapScalars(field.fields, value, convert) : convert(field, value as never);
  };
  const mapped = blankRow(schema);
  for (const field of schema) {
    const value = (row as Record<string, unknown>)[field.name];
    mapped[field.name] =
      field.mode === "REPEATED"
        ? ((value ?? []) as unknown[]).map((item) => element(field, item))
        : element(field, value);
  }
  return mapped;
}
