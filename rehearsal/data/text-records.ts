import { closeSync, openSync, readSync } from "node:fs";
import { type Options, Parser } from "csv-parse";

/** Readers that hold only a chunk of their input at a time. */

export interface Line<Content> {
  /** The line on which the record ends, from 1. */
  readonly number: number;
  readonly record: Content;
}

const CHUNK_BYTES = 128 * 1024;

export function* fileChunks(file: string): Generator<Buffer> {
  const descriptor = openSync(file, "r");
  try {
    for (;;) {
      const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
      const size = readSync(descriptor, chunk);
      if (size === 0) return;
      yield chunk.subarray(0, size);
    }
  } finally {
    closeSync(descriptor);
  }
}

export function* chunksOf(bytes: Buffer): Generator<Buffer> {
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES)
    yield bytes.subarray(start, start + CHUNK_BYTES);
}

export function* decoded(chunks: Iterable<Buffer>, encoding: string, fatal = false): Generator<string> {
  const decoder = new TextDecoder(encoding, { fatal });
  for (const chunk of chunks) yield decoder.decode(chunk, { stream: true });
  yield decoder.decode();
}

/** The lines that are not blank. */
export function* textLines(texts: Iterable<string>): Generator<Line<string>> {
  let [number, unfinished] = [0, ""];
  for (const text of texts) {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const record of lines) {
      number++;
      if (record.trim()) yield { number, record };
    }
  }
  if (unfinished.trim()) yield { number: number + 1, record: unfinished };
}

interface ParserInternals {
  readonly api?: { __cast?: (value: string) => unknown };
  readonly state?: { readonly wasQuoting?: boolean };
}

/** As in a BigQuery load, `nullMarker` is null unless it is in quotes. Throws a CsvError. */
export function* csvLines<Content>(
  texts: Iterable<string>,
  options: Options,
  nullMarker = "",
): Generator<Line<Content>> {
  const cell = (value: string, quoted?: boolean): string | null =>
    value === nullMarker && !quoted ? null : value;
  const parser = new Parser({
    ...options,
    record_delimiter: ["\r\n", "\n", "\r"],
    cast: (value, { quoting }) => cell(value, quoting),
  });
  // For `cast`, the library builds a large context for each field, which takes most of the time.
  // A version with other internals gives the same records, slowly.
  const { api, state } = parser as ParserInternals;
  if (api && state?.wasQuoting === false) api.__cast = (value) => [undefined, cell(value, state.wasQuoting)];

  const lines: Line<Content>[] = [];
  parser.push = (record: Content) => lines.push({ number: parser.info.lines, record }) > 0;
  const rethrow = (error?: Error | null): void => {
    if (error) throw error;
  };
  for (const text of texts) {
    parser._transform(Buffer.from(text), "utf8", rethrow);
    yield* lines.splice(0);
  }
  parser._flush(rethrow);
  yield* lines;
}
