import { statSync } from "node:fs";
import path from "node:path";
import { setImmediate as otherWork } from "node:timers/promises";
import { CsvError } from "csv-parse";
import { counted } from "../../support/counted";
import { UserError } from "../../support/user-error";
import { SchemaDetector } from "./detect";
import { RowCollector } from "./rows";
import { DataError, type Schema, type TableData } from "./schema";
import { csvLines, decoded, fileChunks, type Line, textLines } from "./text-records";
import { markParsed, parseRow } from "./values";

const MAX_BYTES = 1024 ** 3;
const MAX_LINES = 5_000_000;
const ROWS_PER_STEP = 2000;

export interface ReadProgress {
  /** A file with no schema is read twice, first for its types. */
  readonly stage: "detecting" | "reading";
  readonly rows: number;
}

function checkedHeader(names: (string | null)[]): string[] {
  const unnamed = names.findIndex((name) => !name);
  if (unnamed >= 0) throw new DataError(`column ${unnamed + 1} of the header has no name`);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined) throw new DataError(`the header names ${repeated} twice`);
  if (names.length === 1 && /[;\t|]/.test(names.join())) {
    throw new DataError("the header has no comma; separate the columns with commas");
  }
  return names as string[];
}

function* jsonLines(texts: Iterable<string>): Generator<Line<unknown>> {
  for (const { number, record } of textLines(texts))
    yield { number, record: atLine(number, () => JSON.parse(record) as unknown) };
}

const READERS: Record<string, (texts: Iterable<string>) => Iterable<Line<unknown>>> = {
  ".csv": (texts) => csvLines(texts, { columns: checkedHeader, skip_empty_lines: true, trim: true }),
  ".jsonl": jsonLines,
  ".ndjson": jsonLines,
};

function atLine<Result>(number: number, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof DataError || error instanceof SyntaxError)) throw error;
    throw new DataError(`line ${number}: ${error.message}`);
  }
}

function hasTooManyLines(file: string): boolean {
  let lines = 0;
  for (const chunk of fileChunks(file)) {
    const lineEnd = (chunk.includes("\n") ? "\n" : "\r").charCodeAt(0);
    for (let at = chunk.indexOf(lineEnd); at >= 0; at = chunk.indexOf(lineEnd, at + 1)) lines++;
    // One more is a CSV's header.
    if (lines > MAX_LINES + 1) return true;
  }
  return false;
}

function checkSize(file: string): void {
  const { size } = statSync(file);
  const excess =
    size > MAX_BYTES ? "1 GB" : size > MAX_LINES && hasTooManyLines(file) && counted(MAX_LINES, "line");
  if (excess)
    throw new DataError(`is over the limit of ${excess} for a table's file; use a sample of its rows`);
}

/** Pauses every so many rows, so that a caller can stop early or let other work run. */
function* readInSteps(file: string, given?: Schema): Generator<ReadProgress, TableData> {
  const read = READERS[path.extname(file).toLowerCase()];
  if (!read) throw new UserError(`${file}: a table's file must end in ${Object.keys(READERS).join(", ")}`);
  const pass = function* (stage: ReadProgress["stage"], take: (line: Line<unknown>) => void) {
    let rows = 0;
    for (const line of read(decoded(fileChunks(file), "utf-8", true))) {
      take(line);
      if (++rows % ROWS_PER_STEP === 0) yield { stage, rows };
    }
  };
  try {
    checkSize(file);
    const detector = new SchemaDetector();
    if (!given) yield* pass("detecting", ({ record }) => detector.add(record));
    const schema = given ?? detector.schema();
    if (schema.length === 0) throw new DataError("no rows to take the columns from; give a schema");
    const collector = new RowCollector();
    yield* pass("reading", ({ number, record }) =>
      collector.add(atLine(number, () => parseRow(schema, record))),
    );
    return { schema, rows: markParsed(schema, collector.rows()) };
  } catch (error) {
    // Node marks a missing file and undecodable bytes with a code.
    const isFileError = error instanceof DataError || error instanceof CsvError || "code" in Object(error);
    throw isFileError ? new UserError(`${file}: ${(error as Error).message}`) : error;
  }
}

/** Reads a CSV with a header, or JSON with a row a line. With no schema, types are detected as in a load job. */
export function readSeedFile(file: string, schema?: Schema): TableData {
  const steps = readInSteps(file, schema);
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** The same, without holding up the rest of the process. */
export async function readSeedFileAsync(
  file: string,
  schema?: Schema,
  onProgress?: (progress: ReadProgress) => void,
): Promise<TableData> {
  const steps = readInSteps(file, schema);
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
    onProgress?.(step.value);
    await otherWork();
  }
}

/** Throws for a file that is past the limits, or whose first rows are wrong. */
export function checkSeedFileStart(file: string, schema?: Schema): void {
  // Leaving the loop closes the file.
  for (const { rows } of readInSteps(file, schema)) if (rows >= ROWS_PER_STEP) return;
}
