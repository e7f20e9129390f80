import { randomBytes } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { type Schema as AvscSchema, Type, types } from "avsc";
import crc32 from "crc-32";
import snappy from "snappyjs";
import { DataError } from "../../../data";

/**
 * Avro's object container files. avsc encodes the values; the framing is here because its own file writer
 * drops from the header the attributes, such as logicalType and sqlType, that a load depends on.
 */

export interface AvroField {
  readonly name: string;
  readonly type: AvroSchema;
  readonly doc?: string;
}

export interface AvroType {
  readonly type: string;
  readonly name?: string;
  readonly fields?: readonly AvroField[];
  readonly items?: AvroSchema;
  readonly logicalType?: string;
  readonly sqlType?: string;
  readonly precision?: number;
  readonly scale?: number;
}

/** A list is a union. */
export type AvroSchema = string | AvroType | AvroSchema[];

const RECORDS_PER_BLOCK = 2000;
const MAGIC = Buffer.from("Obj\x01");
const HEADER = Type.forSchema({
  type: "record",
  name: "Header",
  fields: [
    { name: "magic", type: { type: "fixed", name: "Magic", size: 4 } },
    { name: "meta", type: { type: "map", values: "bytes" } },
    { name: "sync", type: { type: "fixed", name: "Sync", size: 16 } },
  ],
});
const BLOCK = Type.forSchema({
  type: "record",
  name: "Block",
  fields: [
    { name: "count", type: "long" },
    { name: "data", type: "bytes" },
    { name: "sync", type: { type: "fixed", name: "Sync", size: 16 } },
  ],
});

function bytesOf(size: number, write: (bytes: Buffer) => void): Buffer {
  const bytes = Buffer.allocUnsafe(size);
  write(bytes);
  return bytes;
}

const CODECS: Record<string, { pack(data: Buffer): Buffer; unpack(data: Buffer): Buffer }> = {
  null: { pack: (data) => data, unpack: (data) => data },
  deflate: { pack: (data) => deflateRawSync(data), unpack: (data) => inflateRawSync(data) },
  snappy: {
    pack: (data) =>
      Buffer.concat([snappy.compress(data), bytesOf(4, (sum) => sum.writeInt32BE(crc32.buf(data)))]),
    unpack: (data) => snappy.uncompress(data.subarray(0, -4)),
  },
};

const BIGINT_LONG = types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (long: bigint) => bytesOf(8, (bytes) => bytes.writeBigInt64LE(long)),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (long: unknown) => typeof long === "bigint",
  compare: (a: bigint, b: bigint) => Math.sign(Number(a - b)),
});

function compile(schema: AvroSchema): Type {
  const isLong = (node: unknown): boolean => node === "long" || (node as AvroType).type === "long";
  return Type.forSchema(schema as AvscSchema, {
    typeHook: (node) => (isLong(node) ? BIGINT_LONG : undefined),
  });
}

let lastRead: { text: string; schema: AvroType; type: Type } | undefined;

/** The files of one load share a schema, and compiling it costs more than decoding a small file. */
function schemaFrom(text: string): { schema: AvroType; type: Type } {
  if (lastRead?.text === text) return lastRead;
  const schema = JSON.parse(text) as AvroType;
  lastRead = { text, schema, type: compile(schema) };
  return lastRead;
}

/** Gives a function that writes one file. Longs are bigints, and unions are bare values. */
export function containerWriter(schema: AvroSchema, codec: string): (records: Iterable<unknown>) => Buffer {
  const type = compile(schema);
  const meta = { "avro.schema": Buffer.from(JSON.stringify(schema)), "avro.codec": Buffer.from(codec) };
  return (records) => {
    const sync = randomBytes(16);
    const parts = [HEADER.toBuffer({ magic: MAGIC, meta, sync })];
    const encoded: Buffer[] = [];
    const endBlock = (): void => {
      const count = encoded.length;
      parts.push(
        BLOCK.toBuffer({ count, data: CODECS[codec]?.pack(Buffer.concat(encoded.splice(0))), sync }),
      );
    };
    for (const record of records) if (encoded.push(type.toBuffer(record)) === RECORDS_PER_BLOCK) endBlock();
    if (encoded.length > 0) endBlock();
    return Buffer.concat(parts);
  };
}

interface Cursor {
  readonly bytes: Buffer;
  offset: number;
}

function next<Decoded>(type: Type, cursor: Cursor): Decoded {
  const { value, offset } = type.decode(cursor.bytes, cursor.offset);
  if (offset < 0) throw new Error("the file ends too soon");
  cursor.offset = offset;
  return value as Decoded;
}

function reading<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw new DataError(`The Apache Avro library failed to read data: ${(error as Error).message}`);
  }
}

/** The records are decoded as they are taken, and can be taken once. */
export function readContainer(file: Buffer): { schema: AvroType; records: Iterable<object> } {
  const cursor = { bytes: file, offset: 0 };
  const { schema, type, codec, sync } = reading(() => {
    if (!file.subarray(0, MAGIC.length).equals(MAGIC)) throw new Error("this is not an Avro file");
    const { meta, sync } = next<{ meta: Record<string, Buffer>; sync: Buffer }>(HEADER, cursor);
    const compiled = schemaFrom(String(meta["avro.schema"]));
    const codec = CODECS[String(meta["avro.codec"] ?? "null")];
    if (!codec) throw new Error(`unknown codec ${meta["avro.codec"]}`);
    return { ...compiled, codec, sync };
  });
  const nextBlock = (): object[] => {
    const block = next<{ count: number; data: Buffer; sync: Buffer }>(BLOCK, cursor);
    if (!block.sync.equals(sync)) throw new Error("a block does not end with the sync marker");
    const inBlock = { bytes: codec.unpack(block.data), offset: 0 };
    const decoded: object[] = [];
    while (decoded.length < block.count) decoded.push(next(type, inBlock));
    return decoded;
  };
  const records = function* (): Generator<object> {
    while (cursor.offset < file.length) yield* reading(nextBlock);
  };
  return { schema, records: records() };
}
