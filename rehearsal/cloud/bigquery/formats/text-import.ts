import { gunzipSync } from "node:zlib";
import { CsvError } from "csv-parse";
import { collectRows, DataError, parseRow, parseSchema, type Schema, type TableData } from "../../../data";
import { detectSchema, detectType } from "../../../data/detect";
import { findField } from "../../../data/schema";
import { chunksOf, csvLines, decoded, textLines } from "../../../data/text-records";
import { blankRow } from "../../../data/values";
import { Unsupported } from "../../core/errors";
import { mapColumnName } from "./column-names";

export interface TextLoadOptions {
  readonly autodetect?: boolean;
  readonly ignoreUnknownValues?: boolean;
  readonly encoding?: string;
  readonly fieldDelimiter?: string;
  readonly quote?: string;
  readonly nullMarker?: string;
  readonly skipLeadingRows?: number | string;
  readonly allowJaggedRows?: boolean;
  readonly allowQuotedNewlines?: boolean;
  readonly columnNameCharacterMap?: string;
  readonly sourceColumnMatch?: string;
}

export interface LoadedFile extends TableData {
  /** Why each record that is not among the rows was rejected. */
  readonly badRecords?: readonly string[];
}

type Cells = (string | null)[];

/** BigQuery detects a schema from this many rows, so a later row can fail to fit it. */
const SAMPLE_ROWS = 500;

/** Gives a function that reads the text from its start. */
function textOf(file: Buffer, { encoding = "UTF-8" }: TextLoadOptions): () => Iterable<string> {
  const bytes = file[0] === 0x1f && file[1] === 0x8b ? gunzipSync(file) : file;
  // TextDecoder would read it as windows-1252, as browsers do.
  if (encoding.toUpperCase() === "ISO-8859-1")
    return () => decoded(chunksOf(Buffer.from(bytes.toString("latin1"))), "utf-8");
  return () => decoded(chunksOf(bytes), encoding);
}

function first<Item>(count: number, items: Iterable<Item>): Item[] {
  const taken: Item[] = [];
  for (const item of items) if (taken.push(item) >= count) break;
  return taken;
}

function requireDetection({ autodetect }: TextLoadOptions): void {
  if (!autodetect) throw new DataError("No schema specified on job or table.");
}

function parseRecords<Item>(
  schema: Schema,
  records: Iterable<Item>,
  toObject: (record: Item) => unknown,
): LoadedFile {
  const badRecords: string[] = [];
  let number = 0;
  const rows = collectRows(records, (record) => {
    number++;
    try {
      return parseRow(schema, toObject(record));
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      badRecords.push(`${error.message}; data row: ${number}`);
      return undefined;
    }
  });
  return { schema, rows, badRecords };
}

function* csvRecords(text: Iterable<string>, options: TextLoadOptions): Generator<Cells> {
  const { fieldDelimiter = ",", quote = '"', nullMarker = "" } = options;
  const dialect = {
    delimiter: /^(\\t|tab)$/.test(fieldDelimiter) ? "\t" : fieldDelimiter,
    quote: quote || false,
    escape: quote || '"',
    relax_column_count: true,
  };
  try {
    for (const { record } of csvLines<Cells>(text, dialect, nullMarker)) {
      if (!options.allowQuotedNewlines && record.some((cell) => cell?.includes("\n")))
        throw new DataError(`Missing close quote character (${quote}).`);
      yield record;
    }
  } catch (error) {
    throw error instanceof CsvError ? new DataError(error.message) : error;
  }
}

function* dataRecords(records: Iterable<Cells>, skip: number): Generator<Cells> {
  let number = 0;
  for (const cells of records) {
    const isBlank = cells.length === 1 && cells[0] === null;
    if (++number > skip && !isBlank) yield cells;
  }
}

/** A first row counts as a header only if it is all text and the rows below it are not. */
function detectCsv(all: Iterable<Cells>, options: TextLoadOptions): { schema: Schema; skip: number } {
  requireDetection(options);
  const asked = options.skipLeadingRows === undefined ? undefined : Number(options.skipLeadingRows);
  const records = first((asked || 1) + SAMPLE_ROWS, all);
  const candidate = records[(asked || 1) - 1] ?? [];
  const typesFrom = (start: number): string[] =>
    candidate.map((_, index) =>
      detectType(records.slice(start, start + SAMPLE_ROWS).map((cells) => cells[index])),
    );
  const hasHeader =
    asked !== 0 &&
    candidate.every((cell) => detectType([cell]) === "STRING") &&
    typesFrom(asked ?? 1).some((type) => type !== "STRING");
  const skip = asked ?? (hasHeader ? 1 : 0);
  const fields = typesFrom(skip).map((type, index) => {
    const header = hasHeader && candidate[index];
    const generic = `${type.toLowerCase()}_field_${index}`;
    return { name: header ? mapColumnName(header, options.columnNameCharacterMap) : generic, type };
  });
  return { schema: parseSchema(fields), skip };
}

export function readCsv(file: Buffer, options: TextLoadOptions, given?: Schema): LoadedFile {
  if (options.sourceColumnMatch === "NAME") throw new Unsupported("matching CSV columns by name");
  const text = textOf(file, options);
  const { schema, skip } = given
    ? { schema: given, skip: Number(options.skipLeadingRows ?? 0) }
    : detectCsv(csvRecords(text(), options), options);
  return parseRecords(schema, dataRecords(csvRecords(text(), options), skip), (cells) => {
    const counts = `expected ${schema.length} column(s) but got ${cells.length} column(s)`;
    if (cells.length > schema.length && !options.ignoreUnknownValues) {
      throw new DataError(`Too many values in line: ${counts}`);
    }
    if (cells.length < schema.length && !options.allowJaggedRows) {
      throw new DataError(`Too few values in line: ${counts}`);
    }
    const record = blankRow(schema);
    schema.forEach(({ name }, index) => (record[name] = cells[index]));
    return record;
  });
}

export function readJsonLines(file: Buffer, options: TextLoadOptions, given?: Schema): LoadedFile {
  const text = textOf(file, options);
  const decode = ({ record: line }: { record: string }): object => {
    try {
      return JSON.parse(line) as object;
    } catch (error) {
      throw new DataError(`JSON parsing error: ${(error as Error).message}`);
    }
  };
  if (!given) requireDetection(options);
  const schema = given ?? detectSchema(first(SAMPLE_ROWS, textLines(text())).map(decode));
  const wanted = ([name]: [string, unknown]): unknown =>
    !options.ignoreUnknownValues || findField(schema, name);
  return parseRecords(schema, textLines(text()), (line) =>
    Object.fromEntries(Object.entries(decode(line) ?? {}).filter(wanted)),
  );
}
