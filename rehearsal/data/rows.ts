import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Row, Rows } from "./schema";

/** Up to this many rows are an array. More are packed, which takes about a tenth of the memory. */
export const MOST_UNPACKED_ROWS = 10_000;
const ROWS_PER_BLOCK = 2000;

/** Compresses JSON into memory outside the heap, and gives the way back. */
export function packJson(json: string): () => Buffer {
  // The copy frees the rest of zlib's own buffer.
  const packed = Buffer.from(deflateRawSync(json, { level: 1 }));
  return () => inflateRawSync(packed, { chunkSize: 256 * 1024 });
}

interface Block {
  readonly length: number;
  /** The rows as a JSON array. */
  readonly json: () => Buffer;
}

function pack(rows: readonly Row[]): Block {
  return { length: rows.length, json: packJson(JSON.stringify(rows)) };
}

function unpack(block: Block): Row[] {
  return JSON.parse(block.json().toString()) as Row[];
}

class PackedRows implements Rows {
  readonly length: number;

  constructor(readonly blocks: readonly Block[]) {
    this.length = blocks.reduce((sum, block) => sum + block.length, 0);
  }

  *[Symbol.iterator](): Iterator<Row> {
    for (const block of this.blocks) yield* unpack(block);
  }

  slice(start: number, end: number): Row[] {
    let next = 0;
    return this.blocks.flatMap((block) => {
      const first = next;
      next += block.length;
      return first < end && next > start ? unpack(block).slice(Math.max(0, start - first), end - first) : [];
    });
  }

  toJSON(): Row[] {
    return [...this];
  }
}

function* inGroups(rows: Rows): Generator<Row[]> {
  for (let start = 0; start < rows.length; start += ROWS_PER_BLOCK)
    yield rows.slice(start, start + ROWS_PER_BLOCK);
}

function blocksOf(rows: Rows): readonly Block[] {
  return rows instanceof PackedRows ? rows.blocks : Array.from(inGroups(rows), pack);
}

/** Takes rows one at a time, and never holds many of them as objects. */
export class RowCollector {
  private readonly blocks: Block[] = [];
  private waiting: Row[] = [];

  add(row: Row): void {
    this.waiting.push(row);
    if (this.waiting.length < (this.blocks.length > 0 ? ROWS_PER_BLOCK : MOST_UNPACKED_ROWS + 1)) return;
    this.blocks.push(...blocksOf(this.waiting));
    this.waiting = [];
  }

  rows(): Rows {
    return this.blocks.length > 0
      ? new PackedRows([...this.blocks, ...blocksOf(this.waiting)])
      : this.waiting;
  }
}

/** A row for each item, but for those that `toRow` leaves out. */
export function collectRows<Item>(items: Iterable<Item>, toRow: (item: Item) => Row | undefined): Rows {
  const collector = new RowCollector();
  for (const item of items) {
    const row = toRow(item);
    if (row) collector.add(row);
  }
  return collector.rows();
}

export function filterRows(rows: Rows, keeps: (row: Row) => boolean): Rows {
  return collectRows(rows, (row) => (keeps(row) ? row : undefined));
}

/** Packed rows are shared, not copied. */
export function concatRows(parts: readonly Rows[]): Rows {
  const filled = parts.filter((part) => part.length > 0);
  if (filled.length <= 1) return filled[0] ?? [];
  const length = filled.reduce((sum, part) => sum + part.length, 0);
  return length > MOST_UNPACKED_ROWS
    ? new PackedRows(filled.flatMap(blocksOf))
    : filled.flatMap((part) => [...part]);
}

/** The rows as JSON arrays of a modest size, for another process. */
export function* jsonBlocks(rows: Rows): Generator<Buffer | string> {
  if (rows instanceof PackedRows) for (const block of rows.blocks) yield block.json();
  else for (const group of inGroups(rows)) yield JSON.stringify(group);
}
