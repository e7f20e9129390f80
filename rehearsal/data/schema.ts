import { z } from "zod";

const TYPES = [
  "STRING",
  "BYTES",
  "INTEGER",
  "FLOAT",
  "NUMERIC",
  "BIGNUMERIC",
  "BOOLEAN",
  "TIMESTAMP",
  "DATE",
  "TIME",
  "DATETIME",
  "GEOGRAPHY",
  "JSON",
  "INTERVAL",
  "RANGE",
  "RECORD",
] as const;
const MODES = ["NULLABLE", "REQUIRED", "REPEATED"] as const;

/** BigQuery accepts GoogleSQL's type names, and answers with the older ones. */
const ALIASES: Record<string, FieldType> = {
  INT64: "INTEGER",
  FLOAT64: "FLOAT",
  BOOL: "BOOLEAN",
  STRUCT: "RECORD",
  DECIMAL: "NUMERIC",
  BIGDECIMAL: "BIGNUMERIC",
};

export type FieldType = (typeof TYPES)[number];

/** A column, as in BigQuery's TableFieldSchema. Properties not named here are carried along. */
export interface Field {
  readonly name: string;
  readonly type: FieldType;
  readonly mode: (typeof MODES)[number];
  readonly fields?: Schema;
  readonly description?: string;
  readonly precision?: string;
  readonly scale?: string;
  readonly [property: string]: unknown;
}

export type Schema = readonly Field[];

/** Every scalar but BOOLEAN is canonical text, so that no digit is lost and equal values are equal strings. */
export type Value = string | boolean | null | Row | readonly Value[];

export interface Row {
  readonly [column: string]: Value;
}

/** An array, or for a large table the packed form that rows.ts makes. Never changed, so it can be shared. */
export interface Rows extends Iterable<Row> {
  readonly length: number;
  slice(start: number, end: number): Row[];
}

export interface TableData {
  readonly schema: Schema;
  readonly rows: Rows;
}

/** A schema or a value that BigQuery would not accept. */
export class DataError extends Error {}

const upperCase = z.string().transform((text) => text.toUpperCase());

const fieldShape: z.ZodType<Field> = z.looseObject({
  name: z.string().min(1),
  type: upperCase.transform((type): string => ALIASES[type] ?? type).pipe(z.enum(TYPES)),
  mode: upperCase.pipe(z.enum(MODES)).default("NULLABLE"),
  fields: z.lazy(() => z.array(fieldShape)).optional(),
  description: z
    .string()
    .nullish()
    .transform((text) => text ?? undefined),
  precision: z.coerce.string().optional(),
  scale: z.coerce.string().optional(),
});

/** Reads a list of fields in the form that `bq show --schema` prints. */
export function parseSchema(fields: unknown): Schema {
  const parsed = z.array(fieldShape).safeParse(fields);
  if (!parsed.success) {
    const problems = parsed.error.issues.map((issue) => `field ${issue.path.join(".")}: ${issue.message}`);
    throw new DataError(`Invalid schema: ${problems.join("; ")}`);
  }
  checkFields(parsed.data);
  return parsed.data;
}

/** The characters that even a flexible column name cannot hold. */
export const FORBIDDEN_IN_COLUMN_NAMES = /[!"$()*,./;?@[\\\]^`{}~\p{Cc}]/gu;
const RESERVED_PREFIX = /^(_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER)/i;

function checkFields(schema: Schema): void {
  for (const field of schema) {
    const { name } = field;
    if (name.length > 300 || name.search(FORBIDDEN_IN_COLUMN_NAMES) >= 0 || RESERVED_PREFIX.test(name)) {
      throw new DataError(
        `Invalid field name "${name}". Fields must contain the allowed characters, and be at most 300 characters long.`,
      );
    }
    if (findField(schema, name) !== field) throw new DataError(`Field ${name} already exists in schema`);
    if (field.type === "RECORD" && !field.fields?.length) {
      throw new DataError(`Field ${name} is type RECORD but has no schema`);
    }
    checkFields(field.fields ?? []);
  }
}

/** Column names ignore letter case. */
export function findField(schema: Schema, name: string): Field | undefined {
  const wanted = name.toLowerCase();
  return schema.find((field) => field.name.toLowerCase() === wanted);
}

/** Every field, nested ones included. */
export function allFields(schema: Schema): Field[] {
  return schema.flatMap((field) => [field, ...allFields(field.fields ?? [])]);
}
