import { statSync } from "node:fs";
import {
  DataError,
  parseRows,
  parseSchema,
  readSeedFile,
  type Schema,
  type TableData,
} from "../../../rehearsal/data";
import { detectSchema } from "../../../rehearsal/data/detect";
import { checkSeedFileStart, type ReadProgress, readSeedFileAsync } from "../../../rehearsal/data/seed-files";
import { UserError } from "../../../support/user-error";
import type { RowsEntry } from "./schema";

/** A larger file takes long enough to need a progress line. */
const LARGE_FILE_BYTES = 4 * 1024 ** 2;

/** Rows that are read only when they are needed. */
export interface LargeRows {
  readonly read: (onProgress?: (progress: ReadProgress) => void) => Promise<TableData>;
}

function schemaOf({ schema }: RowsEntry): Schema | undefined {
  if (schema === undefined) return undefined;
  return parseSchema(
    Array.isArray(schema) ? schema : Object.entries(schema).map(([name, type]) => ({ name, type })),
  );
}

/**
 * An entry's rows, typed by its own schema, or else by `fallback`, or else as a load job would detect.
 * Of a large file, only the size and the first rows are checked for now.
 */
export function readRows(entry: RowsEntry, fallback?: Schema): TableData | LargeRows {
  try {
    const given = schemaOf(entry) ?? fallback;
    const { file, rows = [] } = entry;
    if (file && (statSync(file, { throwIfNoEntry: false })?.size ?? 0) > LARGE_FILE_BYTES) {
      checkSeedFileStart(file, given);
      return { read: (onProgress) => readSeedFileAsync(file, given, onProgress) };
    }
    if (file) return readSeedFile(file, given);
    const schema = given ?? detectSchema(rows);
    if (schema.length === 0) throw new DataError("has no rows to take the columns from; give a schema");
    return { schema, rows: parseRows(schema, rows) };
  } catch (error) {
    throw error instanceof DataError ? new UserError(error.message) : error;
  }
}

export async function allRows(
  rows: TableData | LargeRows,
  onProgress?: (progress: ReadProgress) => void,
): Promise<TableData> {
  return "read" in rows ? rows.read(onProgress) : { schema: rows.schema, rows: rows.rows };
}
