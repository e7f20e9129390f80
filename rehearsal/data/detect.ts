import { type Field, type FieldType, parseSchema, type Schema } from "./schema";
import { canonicalScalar } from "./values";

/** In the order that BigQuery's schema detection prefers them. */
const CANDIDATES = (["INTEGER", "FLOAT", "BOOLEAN", "DATE", "TIME", "TIMESTAMP"] as const).map(
  (type): Field => ({ name: "", type, mode: "NULLABLE" }),
);

/** Finds the first type that every value fits. Empty values say nothing. */
class TypeDetector {
  private fitting?: readonly Field[];

  add(value: string | null | undefined): void {
    if (!value) return;
    this.fitting = (this.fitting ?? CANDIDATES).filter(
      (field) => canonicalScalar(field, value) !== undefined,
    );
  }

  type(): FieldType {
    return this.fitting?.[0]?.type ?? "STRING";
  }
}

export function detectType(values: readonly (string | null | undefined)[]): FieldType {
  const detector = new TypeDetector();
  for (const value of values) detector.add(value);
  return detector.type();
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

interface Column {
  readonly scalars: TypeDetector;
  mode: Field["mode"];
  records?: SchemaDetector;
}

/** Finds a schema for JSON rows, nested and repeated fields included, without keeping them. */
export class SchemaDetector {
  private readonly columns = new Map<string, Column>();

  add(row: unknown): void {
    if (!isRecord(row)) return;
    for (const name of Object.keys(row)) {
      const value = row[name];
      let column = this.columns.get(name);
      if (!column) this.columns.set(name, (column = { scalars: new TypeDetector(), mode: "NULLABLE" }));
      if (Array.isArray(value)) column.mode = "REPEATED";
      for (const element of Array.isArray(value) ? value : [value]) {
        if (isRecord(element)) (column.records ??= new SchemaDetector()).add(element);
        else column.scalars.add(String(element ?? ""));
      }
    }
  }

  schema(): Schema {
    const fields = Array.from(this.columns, ([name, { mode, scalars, records }]) =>
      records
        ? { name, mode, type: "RECORD", fields: records.schema() }
        : { name, mode, type: scalars.type() },
    );
    return parseSchema(fields);
  }
}

export function detectSchema(rows: readonly unknown[]): Schema {
  const detector = new SchemaDetector();
  for (const row of rows) detector.add(row);
  return detector.schema();
}
